/* A probing batch looks its keys up once. Its candidates, which may be far more than a batch holds, are then listed,
 * tested and given a batch at a time. After the last of them come its rows that had no match.
 */
#include "exec/join/streams.h"

typedef struct {
    Stream stream;
    JoinPass pass;
    Arena *batch_arena, *scratch;
    uint64_t first_row; /* of the batch, among the input's */
    Vector batch;       /* it has no rows once it is done with */
    uint8_t *has_match; /* for each of its rows */
    const Probe *probe; /* the alternative whose pairs are being listed; NULL if the join gives none */
    KeyedRows keyed;
    uint32_t *entries; /* for each keyed row, the next of the hash table's rows to pair it with */
    size_t next_keyed;
    size_t list_rows; /* the room in a list of candidates. It doubles whenever one is filled */
} PassStream;

static bool is_in_order(const uint32_t *rows, size_t count)
{
    uint32_t differences = 0;
    for (uint32_t i = 0; i < count; i++)
        differences |= rows[i] ^ i;
    return !differences;
}

/* A side without a batch gives NULLs. The mark of a JOIN_MARK is left to the caller. */
static Status give_rows(Vector *out, const RowJoin *join, const RowPairs *pairs, Arena *arena, Error *error)
{
    *out = (Vector){.type = join->schema, .count = pairs->count};
    ALLOC(out->children, join->schema->field_count, arena, error);
    Vector *column = out->children;
    for (size_t side = 0; side < 2; side++) {
        const Vector *batch = pairs->batches[side];
        const Type *schema = join->hash.sides[side].schema;
        bool is_whole = batch && batch->count == pairs->count && is_in_order(pairs->rows[side], pairs->count);
        for (size_t i = 0; i < schema->field_count; i++) {
            if (!join->is_given[side][i])
                continue;
            if (is_whole)
                *column++ = batch->children[i];
            else if (batch)
                TRY(vector_take(column++, &batch->children[i], pairs->rows[side], pairs->count, arena, error));
            else
                TRY(vector_repeat(column++, schema->fields[i].type, NULL_VALUE, pairs->count, arena, error));
        }
    }
    return STATUS_OK;
}

/* What the join wants of a batch's rows by themselves, which may be none. */
static Status give_alone(Vector *out, const RowJoin *join, size_t side, const Vector *batch, uint8_t *has_match,
                         Arena *arena, Error *error)
{
    RowPairs alone = {0};
    alone.batches[side] = batch;
    ALLOC_RAW(alone.rows[side], batch->count, arena, error);
    for (uint32_t row = 0; row < batch->count; row++) {
        alone.rows[side][alone.count] = row;
        alone.count += join->kind == JOIN_MARK || has_match[row] == (join->kind == JOIN_SEMI);
    }
    TRY(give_rows(out, join, &alone, arena, error));
    if (join->kind == JOIN_MARK)
        out->children[join->schema->field_count - 1] =
            (Vector){.type = type_of(TYPE_BOOLEAN), .count = batch->count, .bytes = has_match};
    return STATUS_OK;
}

/* ---- Pairs ---- */

static size_t varying_bytes(const Vector *column, const uint32_t *rows, size_t count)
{
    size_t size_bytes = 0;
    if (type_is_nested(column->type)) {
        for (size_t i = 0; i < count; i++)
            size_bytes += vector_range_size_bytes(column, rows[i], rows[i] + 1);
    } else if (type_storage(column->type) == STORAGE_TEXT) {
        const Text *texts = column->dictionary ? column->dictionary->texts : column->texts;
        for (size_t i = 0; i < count; i++)
            size_bytes += texts[column->dictionary ? column->codes[rows[i]] : rows[i]].size;
    }
    return size_bytes;
}

/* One large row may be in every pair, so averages don't tell. */
static size_t pairs_bytes(const RowJoin *join, const RowPairs *pairs)
{
    size_t size_bytes = 0;
    for (size_t side = 0; side < 2; side++) {
        const JoinInput *input = &join->hash.sides[side];
        for (size_t i = 0; i < input->schema->field_count; i++)
            if (join->is_given[side][i] || input->is_tested[i])
                size_bytes += pairs->count * type_width(input->schema->fields[i].type) +
                              varying_bytes(&pairs->batches[side]->children[i], pairs->rows[side], pairs->count);
    }
    return size_bytes;
}

/* Lists at most `most` of the next candidates, without moving past them. `entries` gets each one's entry, and
 * `keyed_rows` its keyed row; one more of each says where the next list starts.
 */
static void list_candidates(RowPairs *pairs, uint32_t *keyed_rows, uint32_t *entries, const PassStream *self,
                            size_t most)
{
    const Probe *probe = self->probe;
    uint32_t *probing = pairs->rows[!probe->part.side], *hashed = pairs->rows[probe->part.side];
    size_t count = 0;
    for (size_t row = self->next_keyed; row < self->keyed.keys.count; row++) {
        for (uint32_t entry = self->entries[row]; entry != NO_ROW; entry = probe->next_entries[entry]) {
            keyed_rows[count] = (uint32_t)row;
            entries[count] = entry;
            if (count == most) {
                pairs->count = count;
                return;
            }
            probing[count] = self->keyed.rows[row];
            hashed[count++] = probe->part.places[entry];
        }
    }
    keyed_rows[count] = (uint32_t)self->keyed.keys.count;
    pairs->count = count;
}

static Status next_candidates(RowPairs *pairs, PassStream *self, Error *error)
{
    const HashedPart *part = &self->probe->part;
    size_t most = MIN(self->probe->most_pairs, MAX(self->list_rows, self->batch.count));
    uint32_t *keyed_rows, *entries;
    pairs->batches[part->side] = &part->rows;
    pairs->batches[!part->side] = &self->batch;
    ALLOC_RAW(keyed_rows, most + 1, self->scratch, error);
    ALLOC_RAW(entries, most + 1, self->scratch, error);
    for (size_t side = 0; side < 2; side++)
        ALLOC_RAW(pairs->rows[side], most, self->scratch, error);
    list_candidates(pairs, keyed_rows, entries, self, most);
    if (keyed_rows[pairs->count] < self->keyed.keys.count)
        self->list_rows = 2 * most;
    for (size_t size_bytes;
         pairs->count > 1 && (size_bytes = pairs_bytes(self->pass.join, pairs)) > 2 * (size_t)BATCH_BYTES;)
        pairs->count = MAX(pairs->count * BATCH_BYTES / size_bytes, 1);
    self->next_keyed = keyed_rows[pairs->count];
    if (self->next_keyed < self->keyed.keys.count)
        self->entries[self->next_keyed] = entries[pairs->count];
    return STATUS_OK;
}

static Status drop_mismatches(RowPairs *pairs, const HashJoin *join, Arena *arena, Error *error)
{
    uint8_t *holds;
    size_t count = 0;
    TRY(join_test_pairs(&holds, join, pairs, arena, error));
    for (size_t i = 0; i < pairs->count; i++) {
        pairs->rows[LEFT_SIDE][count] = pairs->rows[LEFT_SIDE][i];
        pairs->rows[RIGHT_SIDE][count] = pairs->rows[RIGHT_SIDE][i];
        count += holds[i];
    }
    pairs->count = count;
    return STATUS_OK;
}

static Status next_pairs(Vector *out, PassStream *self, Error *error)
{
    const RowJoin *join = self->pass.join;
    const Probe *probe = self->probe;
    RowPairs pairs = {0};
    TRY(next_candidates(&pairs, self, error));
    if (pairs.count && probe->join->of_both)
        TRY(drop_mismatches(&pairs, probe->join, self->scratch, error));
    const uint32_t *probing = pairs.rows[!probe->part.side], *hashed = pairs.rows[probe->part.side];
    uint8_t has_two = 0;
    for (size_t i = 0; i < pairs.count; i++) {
        has_two |= self->has_match[probing[i]];
        self->has_match[probing[i]] = 1;
    }
    if (has_two && join->kind == JOIN_SINGLE)
        return FAIL_CLASS(error, STATUS_INVALID, "SCALAR_SUBQUERY_TOO_MANY_ROWS",
                          "a subquery used as a value gave more than one row for a row of the outer query; aggregate "
                          "them, or use IN");
    for (size_t i = 0; probe->marks && i < pairs.count; i++)
        row_mark(probe->marks, hashed[i]);
    return give_rows(out, join, &pairs, self->scratch, error);
}

/* ---- A pass ---- */

static Status look_up(PassStream *self, const Probe *probe, Error *error)
{
    self->probe = probe;
    self->next_keyed = 0;
    TRY(join_keyed_rows(&self->keyed, probe->join, !probe->part.side, &self->batch, self->batch_arena, error));
    return join_table_find(&self->entries, probe->part.table, &self->keyed.keys, self->batch_arena, error);
}

static Status begin_batch(PassStream *self, Error *error)
{
    const JoinPass *pass = &self->pass;
    Arena *arena = self->batch_arena;
    arena_release(arena);
    self->keyed = (KeyedRows){0};
    self->next_keyed = 0;
    TRY(pass->input->next(pass->input, &self->batch, arena, error));
    if (!self->batch.count)
        return STATUS_OK;
    ALLOC(self->has_match, self->batch.count, arena, error);
    for (size_t row = 0; pass->earlier && row < self->batch.count; row++)
        self->has_match[row] = row_is_marked(pass->earlier, self->first_row + row);
    return join_gives_pairs(pass->join->kind)
               ? look_up(self, pass->probe, error)
               : probe_alternatives(self->has_match, pass->probe, &self->batch, arena, error);
}

static Status end_batch(Vector *out, PassStream *self, Error *error)
{
    const JoinPass *pass = &self->pass;
    size_t side = !pass->probe->part.side;
    Vector batch = self->batch;
    for (size_t row = 0; pass->has_more_parts && row < batch.count; row++)
        if (self->has_match[row])
            row_mark(pass->earlier, self->first_row + row);
    self->first_row += batch.count;
    self->batch.count = out->count = 0;
    if (pass->has_more_parts || !join_gives_alone(pass->join->kind, side))
        return STATUS_OK;
    return give_alone(out, pass->join, side, &batch, self->has_match, self->scratch, error);
}

static Status next_of_pass(Stream *stream, Vector *rows, Arena *arena, Error *error)
{
    PassStream *self = (PassStream *)stream;
    do {
        arena_release(self->scratch);
        TRY(runtime_check(self->pass.join->hash.runtime, error));
        if (!self->batch.count)
            TRY(begin_batch(self, error));
        if (!self->batch.count)
            return vector_init(rows, self->pass.join->schema, 0, arena, error);
        while (self->next_keyed == self->keyed.keys.count && self->probe && self->probe->alternative)
            TRY(look_up(self, self->probe->alternative, error));
        TRY(self->next_keyed < self->keyed.keys.count ? next_pairs(rows, self, error) : end_batch(rows, self, error));
    } while (!rows->count);
    arena_adopt(arena, self->scratch);
    return STATUS_OK;
}

Status join_pass_open(Stream **out, JoinPass pass, Arena *arena, Error *error)
{
    ASSERT(pass.join->kind != JOIN_SINGLE || pass.probe->part.side == RIGHT_SIDE);
    PassStream *self;
    ALLOC(self, 1, arena, error);
    *self = (PassStream){.stream = {.next = next_of_pass}, .pass = pass};
    *out = &self->stream;
    TRY(arena_child(&self->batch_arena, arena, error));
    return arena_child(&self->scratch, arena, error);
}

/* ---- The hashed rows ---- */

typedef struct {
    Stream stream;
    const RowJoin *join;
    const Probe *probe;
    size_t next, end;
    Arena *scratch;
} MarkedStream;

static Status next_marked(Stream *stream, Vector *rows, Arena *arena, Error *error)
{
    MarkedStream *self = (MarkedStream *)stream;
    const HashedPart *part = &self->probe->part;
    do {
        size_t count = MIN(self->end - self->next, self->probe->most_pairs);
        uint8_t *has_match;
        Vector batch;
        arena_release(self->scratch);
        if (!count)
            return vector_init(rows, self->join->schema, 0, arena, error);
        while (count > 1 &&
               vector_range_size_bytes(&part->rows, self->next, self->next + count) > 2 * (size_t)BATCH_BYTES)
            count /= 2;
        ALLOC_RAW(has_match, count, self->scratch, error);
        for (size_t i = 0; i < count; i++)
            has_match[i] = row_is_marked(self->probe->marks, self->next + i);
        TRY(vector_slice(&batch, &part->rows, self->next, count, self->scratch, error));
        TRY(give_alone(rows, self->join, part->side, &batch, has_match, self->scratch, error));
        self->next += count;
    } while (!rows->count);
    arena_adopt(arena, self->scratch);
    return STATUS_OK;
}

Status join_marked_open(Stream **out, const RowJoin *join, const Probe *probe, size_t first, size_t end, Arena *arena,
                        Error *error)
{
    MarkedStream *self;
    ALLOC(self, 1, arena, error);
    *self = (MarkedStream){.stream = {.next = next_marked}, .join = join, .probe = probe, .next = first, .end = end};
    *out = &self->stream;
    return arena_child(&self->scratch, arena, error);
}
