/* Each sought row has a box, which is a range on every key. When there are many rows, neighbours share a box. Files,
 * row groups and pages are tested in turn, each against only the boxes that reach into the one around it.
 *
 * Strings are cut short, in the boxes and in the bounds alike. That keeps their order, so no match is missed.
 */
#include "optimize/catch_up/key_ranges.h"

#include "delta/stats.h"
#include "parquet/read/skipping.h"

enum { MOST_BOXES = 16384, MOST_KEYS = 4, TEXT_BYTES = 64 };

typedef struct {
    Value min, max;
    bool has_null, has_value;
    char min_text[TEXT_BYTES], max_text[TEXT_BYTES];
} SoughtRange;

struct KeyRanges {
    const TableSchema *schema;
    const ColumnPath *keys[MOST_KEYS];
    size_t leaves[MOST_KEYS];
    size_t key_count;
    SoughtRange *ranges; /* for each box, one for each key */
    size_t box_count, rows_per_box;
};

typedef LIST_OF(uint32_t) BoxNumbers;

static void add_key(KeyRanges *self, const ColumnPath *leaf)
{
    if (self->key_count == MOST_KEYS || !leaf || type_is_nested(leaf->type) || leaf->type->id == TYPE_VOID ||
        schema_partition_index(self->schema, leaf->fields[0]) >= 0)
        return;
    for (size_t k = 0; k < self->key_count; k++)
        if (self->leaves[k] == leaf->leaf)
            return;
    self->leaves[self->key_count] = leaf->leaf;
    self->keys[self->key_count++] = leaf;
}

Status key_ranges_new(KeyRanges **out, const TableSchema *schema, const ColumnPathList *keys, size_t row_count,
                      Arena *arena, Error *error)
{
    KeyRanges *self;
    ALLOC(self, 1, arena, error);
    *self = (KeyRanges){.schema = schema, .rows_per_box = DIV_UP(MAX(row_count, 1), MOST_BOXES)};
    self->box_count = DIV_UP(row_count, self->rows_per_box);
    for (size_t i = 0; i < keys->count; i++)
        add_key(self, schema_path_of_leaf(schema, keys->items[i].leaf)); /* a struct sorts by its first leaf */
    /* Keys with few values rule out little, and a table's first columns often follow the order of arrival. */
    for (size_t i = 0; i < schema->paths.count; i++)
        add_key(self, &schema->paths.items[i]);
    ALLOC(self->ranges, self->box_count * self->key_count, arena, error);
    *out = self->key_count ? self : NULL;
    return STATUS_OK;
}

static Value cut_short(const Type *type, Value value)
{
    if (type_storage(type) == STORAGE_TEXT)
        value.text.size = MIN(value.text.size, TEXT_BYTES);
    return value;
}

static Value keep_value(const Type *type, Value value, char *room)
{
    if (type_storage(type) == STORAGE_TEXT) {
        copy_bytes(room, value.text.data, value.text.size);
        value.text.data = room;
    }
    return value;
}

static void widen(SoughtRange *range, const Type *type, Value value)
{
    range->has_null |= value.is_null;
    if (value.is_null)
        return;
    value = cut_short(type, value);
    if (!range->has_value || value_compare(type, value, range->min) < 0)
        range->min = keep_value(type, value, range->min_text);
    if (!range->has_value || value_compare(type, value, range->max) > 0)
        range->max = keep_value(type, value, range->max_text);
    range->has_value = true;
}

void key_ranges_add(KeyRanges *ranges, const Vector *rows, size_t first)
{
    ASSERT(first + rows->count <= ranges->box_count * ranges->rows_per_box);
    for (size_t k = 0; k < ranges->key_count; k++) {
        const ColumnPath *key = ranges->keys[k];
        const Vector *values = schema_path_values(&rows->children[key->fields[0]], key);
        for (size_t i = 0; i < rows->count; i++)
            widen(&ranges->ranges[(first + i) / ranges->rows_per_box * ranges->key_count + k], key->type,
                  vector_get(values, i));
    }
}

static bool range_reaches(const SoughtRange *range, const Type *type, const Bounds *bounds)
{
    if (range->has_null && !bounds->no_nulls)
        return true;
    return range->has_value && !bounds->only_nulls &&
           (!bounds->has_min || value_compare(type, range->max, cut_short(type, bounds->min)) >= 0) &&
           (!bounds->has_max || value_compare(type, range->min, cut_short(type, bounds->max)) <= 0);
}

static bool box_reaches(const KeyRanges *self, size_t box, const Bounds *bounds)
{
    for (size_t k = 0; k < self->key_count; k++)
        if (!range_reaches(&self->ranges[box * self->key_count + k], self->keys[k]->type, &bounds[k]))
            return false;
    return true;
}

static Status find_file_boxes(BoxNumbers *out, const KeyRanges *self, const AddFile *file, size_t most, Arena *scratch,
                              Error *error)
{
    Bounds bounds[MOST_KEYS] = {0};
    TRY(stats_read(NULL, bounds, file, self->schema, self->leaves, self->key_count, scratch, error));
    *out = (BoxNumbers){0};
    for (uint32_t box = 0; box < self->box_count && out->count < most; box++)
        if (box_reaches(self, box, bounds))
            PUSH(*out, scratch, error, box);
    return STATUS_OK;
}

Status key_ranges_match_file(bool *out, const KeyRanges *ranges, const AddFile *file, Arena *scratch, Error *error)
{
    BoxNumbers boxes;
    TRY(find_file_boxes(&boxes, ranges, file, 1, scratch, error));
    *out = boxes.count > 0;
    return STATUS_OK;
}

/* Keys may end their pages at different rows, so the row group is cut wherever a page of any key ends. */
static Status match_group(DeletedRows *rows, const KeyRanges *self, const ParquetFile *file, const ParquetLeaf *leaves,
                          size_t group, BoxNumbers in_file, Arena *scratch, Error *error)
{
    Bounds bounds[MOST_KEYS] = {0};
    PageBoundsList pages[MOST_KEYS] = {0};
    BoxNumbers boxes = {0};
    for (size_t k = 0; k < self->key_count; k++)
        bounds[k] = parquet_leaf_bounds(&leaves[k], group);
    for (size_t i = 0; i < in_file.count; i++)
        if (box_reaches(self, in_file.items[i], bounds))
            PUSH(boxes, scratch, error, in_file.items[i]);
    if (!boxes.count)
        return STATUS_OK;
    for (size_t k = 0; k < self->key_count; k++)
        TRY(parquet_page_bounds(&pages[k], &leaves[k], group, scratch, error));
    const int64_t *first_rows = file->first_rows;
    for (int64_t first = first_rows[group], end; first < first_rows[group + 1]; first = end) {
        end = first_rows[group + 1];
        for (size_t k = 0; k < self->key_count; k++) {
            pages[k].items += pages[k].items->end_row == first;
            bounds[k] = pages[k].items->bounds;
            end = MIN(end, pages[k].items->end_row);
        }
        bool is_reached = false;
        for (size_t i = 0; !is_reached && i < boxes.count; i++)
            is_reached = box_reaches(self, boxes.items[i], bounds);
        for (int64_t row = first; is_reached && row < end; row++)
            TRY(deleted_rows_add(rows, (uint64_t)row, error));
    }
    return STATUS_OK;
}

Status key_ranges_match_pages(DeletedRows *rows, const KeyRanges *ranges, const DataFile *file, Arena *scratch,
                              Error *error)
{
    ParquetReadOptions options = {.schema = ranges->schema->physical,
                                  .match_by_id = ranges->schema->mapping == MAPPING_ID};
    ParquetLeaf leaves[MOST_KEYS] = {0};
    BoxNumbers boxes;
    Arena *working;
    for (size_t k = 0; k < ranges->key_count; k++)
        TRY(parquet_find_leaf(&leaves[k], file->parquet, options, ranges->keys[k]->fields, ranges->keys[k]->depth,
                              error));
    TRY(find_file_boxes(&boxes, ranges, file->add, SIZE_MAX, scratch, error));
    TRY(arena_child(&working, scratch, error));
    for (size_t group = 0; group < file->parquet->metadata.row_groups.count; group++, arena_release(working))
        TRY(match_group(rows, ranges, file->parquet, leaves, group, boxes, working, error));
    return STATUS_OK;
}
