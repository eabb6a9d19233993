/* The rows are kept in a tree (row_tree.h). What remains is SQL's rule for several columns: a row that isn't found is
 * unknown, and not false, if a row of the set agrees with it wherever neither is NULL.
 *
 * 1. A mask says which of a row's columns are NULL. The set notes the masks of its own rows.
 * 2. For each mask among the rows that are looked up, a second tree is made when it is first needed, of the set's rows
 *    with those columns made NULL.
 * 3. For each of the set's own masks, those columns are made NULL in the rows too, which are then sought in that tree.
 *
 * Many columns can have a great many masks. Past MOST_MASKS on either side, the set is read through instead.
 */
#include "exec/stored_set.h"

#include "base/reservation.h"
#include "column/order.h"
#include "column/row_set.h"
#include "exec/row_tree.h"

enum { MOST_MASKS = 32, HASHED_ROW_BYTES = 64, LEAST_HASHING_BYTES = 64 << 10 };

typedef struct {
    const char *mask; /* a byte for each column */
    RowTree *tree;
} MaskedTree;

typedef struct {
    StoredSet set;
    Runtime *runtime;
    RowTree *tree;
    Reservation *hashing;

    pthread_mutex_t lock; /* guards what follows; `masks` only until the set is made */
    Arena *arena;
    RowSet *masks; /* stops growing past MOST_MASKS */
    MaskedTree masked[MOST_MASKS];
    size_t masked_count;
} Set;

/* A binary value for each row. */
static Status masks_of(Vector *out, const Vector *rows, Arena *arena, Error *error)
{
    size_t width = rows->type->field_count;
    char *bytes;
    TRY(vector_init(out, type_of(TYPE_BINARY), rows->count, arena, error));
    ALLOC_RAW(bytes, rows->count * width, arena, error);
    for (size_t row = 0; row < rows->count; row++, bytes += width) {
        for (size_t i = 0; i < width; i++)
            bytes[i] = (char)vector_is_null(&rows->children[i], row);
        out->texts[row] = (Text){bytes, width};
    }
    return STATUS_OK;
}

static Status apply_mask(void *mask, Vector *rows, Arena *arena, Error *error)
{
    const Vector *given = rows->children;
    ALLOC_RAW(rows->children, rows->type->field_count, arena, error);
    for (size_t i = 0; i < rows->type->field_count; i++) {
        rows->children[i] = given[i];
        if (((const char *)mask)[i])
            TRY(vector_repeat(&rows->children[i], given[i].type, NULL_VALUE, rows->count, arena, error));
    }
    return STATUS_OK;
}

static bool masks_any(Text mask)
{
    return memchr(mask.data, 1, mask.size) != NULL;
}

static Status note_masks(void *context, Vector *rows, Arena *arena, Error *error)
{
    Set *self = context;
    Vector masks = *rows;
    uint32_t *numbers;
    bool has_null = false;
    for (size_t i = 0; i < rows->type->field_count; i++)
        has_null |= vector_null_count(&rows->children[i]) > 0;
    masks.count = has_null ? rows->count : 1;
    TRY(masks_of(&masks, &(Vector){.type = rows->type, .count = masks.count, .children = rows->children}, arena,
                 error));
    RowSet *distinct;
    ALLOC_RAW(numbers, masks.count, arena, error);
    TRY(row_set_new(&distinct, masks.type, arena, error));
    TRY(row_set_add(distinct, &masks, numbers, error));
    TRY(row_set_rows(distinct, &masks, arena, error));
    masks.count = MIN(masks.count, MOST_MASKS + 1);
    pthread_mutex_lock(&self->lock);
    self->set.has_null |= has_null;
    Status status =
        row_set_count(self->masks) > MOST_MASKS ? STATUS_OK : row_set_add(self->masks, &masks, numbers, error);
    pthread_mutex_unlock(&self->lock);
    return status;
}

/* Called with the lock held. *out is NULL when there are too many trees already. */
static Status find_masked_tree(const RowTree **out, Set *self, Text mask, Error *error)
{
    *out = NULL;
    for (size_t i = 0; !*out && i < self->masked_count; i++)
        if (memcmp(self->masked[i].mask, mask.data, mask.size) == 0)
            *out = self->masked[i].tree;
    if (*out || self->masked_count == MOST_MASKS)
        return STATUS_OK;
    char *kept;
    Source *rows;
    RowTree *tree;
    NEED(kept = arena_copy(self->arena, mask.data, mask.size), self->arena, error);
    TRY(row_tree_source(&rows, self->tree, self->arena, error));
    TRY(source_map(&rows, rows, rows->schema, apply_mask, kept, false, self->arena, error));
    TRY(row_tree_new(&tree, rows, self->runtime, self->arena, error));
    self->masked[self->masked_count++] = (MaskedTree){.mask = kept, .tree = tree};
    *out = tree;
    return STATUS_OK;
}

/* Rows that have one mask, and which of them might match so far. */
typedef struct {
    Vector rows;
    uint8_t *might;
} Candidates;

static Status compare_with_batch(void *context, SourceBatch *batch, Error *error)
{
    (void)error;
    Candidates *candidates = context;
    const Vector *rows = &candidates->rows;
    for (size_t row = 0; row < rows->count; row++) {
        for (size_t other = 0; !candidates->might[row] && other < batch->rows.count; other++) {
            bool agrees = true;
            for (size_t i = 0; agrees && i < rows->type->field_count; i++) {
                const Vector *a = &rows->children[i], *b = &batch->rows.children[i];
                agrees = vector_is_null(a, row) || vector_is_null(b, other) || !vector_compare(a, row, b, other);
            }
            candidates->might[row] = agrees;
        }
    }
    return STATUS_OK;
}

static Status read_through(const Set *self, Candidates *candidates, Arena *scratch, Error *error)
{
    Source *rows;
    TRY(row_tree_source(&rows, self->tree, scratch, error));
    return source_visit(rows, (SourceVisitor){.visit = compare_with_batch, .context = candidates, .lanes = 1},
                        self->runtime, error);
}

static Status match_candidates(Set *self, Candidates *candidates, Text mask, Arena *scratch, Error *error)
{
    const RowTree *tree = row_set_count(self->masks) > MOST_MASKS ? NULL : self->tree;
    if (tree && masks_any(mask)) {
        pthread_mutex_lock(&self->lock);
        Status status = find_masked_tree(&tree, self, mask, error);
        pthread_mutex_unlock(&self->lock);
        TRY(status);
    }
    if (!tree)
        return read_through(self, candidates, scratch, error);
    Vector own_masks;
    uint8_t *found;
    Arena *step;
    TRY(row_set_rows(self->masks, &own_masks, scratch, error));
    ALLOC_RAW(found, candidates->rows.count, scratch, error);
    TRY(arena_child(&step, scratch, error));
    for (size_t i = 0; i < own_masks.count; i++, arena_release(step)) {
        Vector rows = candidates->rows;
        if (!masks_any(mask) && !masks_any(own_masks.texts[i]))
            continue;
        char *own;
        NEED(own = arena_copy(step, own_masks.texts[i].data, mask.size), step, error);
        TRY(apply_mask(own, &rows, step, error));
        TRY(row_tree_find(tree, &rows, found, step, error));
        for (size_t row = 0; row < rows.count; row++)
            candidates->might[row] |= found[row];
    }
    return STATUS_OK;
}

static Status might_match(StoredSet *set, const Vector *rows, uint8_t *is_open, Arena *scratch, Error *error)
{
    Vector masks;
    uint32_t *order;
    Arena *step;
    size_t count = 0;
    TRY(masks_of(&masks, rows, scratch, error));
    ALLOC_RAW(order, rows->count, scratch, error);
    TRY(sort_rows(order, rows->count, &(SortKey){.vector = &masks}, 1, scratch->budget, error));
    for (size_t i = 0; i < rows->count; i++)
        if (is_open[order[i]])
            order[count++] = order[i];
    TRY(arena_child(&step, scratch, error));
    for (size_t first = 0, end = 0; first < count; first = end, arena_release(step)) {
        Text mask = masks.texts[order[first]];
        while (end < count && text_equal(masks.texts[order[end]], mask))
            end++;
        Candidates candidates;
        TRY(vector_take(&candidates.rows, rows, order + first, end - first, step, error));
        ALLOC(candidates.might, end - first, step, error);
        TRY(match_candidates((Set *)set, &candidates, mask, step, error));
        for (size_t i = first; i < end; i++)
            is_open[order[i]] = candidates.might[i - first];
    }
    return STATUS_OK;
}

static Status find(StoredSet *set, const Vector *rows, uint8_t *found, Arena *scratch, Error *error)
{
    return row_tree_find(((Set *)set)->tree, rows, found, scratch, error);
}

static Status between(StoredSet *set, Bounds bounds, size_t most_rows, Vector *out, Arena *arena, Error *error)
{
    const Type *type = set->schema->fields->type;
    Vector low, high;
    TRY(vector_repeat(&low, type, bounds.has_min ? bounds.min : NULL_VALUE, 1, arena, error));
    TRY(vector_repeat(&high, type, bounds.has_max ? bounds.max : NULL_VALUE, 1, arena, error));
    RowWindow window = {.low = &low,
                        .high = bounds.has_max ? &high : NULL,
                        .width = 1,
                        .omits_low = !bounds.has_min,
                        .most_rows = most_rows};
    return row_tree_read(out, ((Set *)set)->tree, window, arena, error);
}

Status stored_set_new(StoredSet **out, Source *input, Runtime *runtime, Arena *arena, Error *error)
{
    Set *self;
    ALLOC(self, 1, arena, error);
    *self = (Set){.set = {.schema = input->schema, .find = find, .might_match = might_match, .between = between},
                  .runtime = runtime};
    *out = &self->set;
    TRY(arena_init_lock(&self->lock, arena, error));
    TRY(arena_child(&self->arena, arena, error));
    TRY(reservation_new(&self->hashing, arena, error));
    TRY(row_set_new(&self->masks, type_of(TYPE_BINARY), self->arena, error));
    TRY(source_map(&input, input, input->schema, note_masks, self, false, arena, error));
    return row_tree_new(&self->tree, input, runtime, arena, error);
}

bool stored_set_reserve_for_hashing(StoredSet *set, Vector *rows)
{
    Set *self = (Set *)set;
    const Vector *held = row_tree_held_rows(self->tree);
    if (!held)
        return false;
    size_t size_bytes = 4 * vector_size_bytes(held) + held->count * HASHED_ROW_BYTES;
    *rows = *held;
    if (reservation_share(self->hashing, MIN(size_bytes, LEAST_HASHING_BYTES), size_bytes) == size_bytes)
        return true;
    reservation_shrink(self->hashing, 0);
    return false;
}

Status stored_set_source(Source **out, const StoredSet *set, Arena *arena, Error *error)
{
    return row_tree_source(out, ((const Set *)set)->tree, arena, error);
}
