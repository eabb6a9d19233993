/* A wrong statistic in the log makes every engine lose rows, so a footer is believed only where a query would skip by
 * it (parquet/read/bounds.c). That rules out INT96, orders that the writer didn't declare or is known to have got
 * wrong, and a float's maximum unless the writer counted NaNs. It gives bounds in the table's type, even if that was
 * widened.
 *
 * A count of NULLs is taken from the footer only for a top-level column. Writers disagree on the fields of structs, and
 * for an array or a map they count something else. Whatever the footer leaves open is found by reading that column.
 */
#include "writer/file_stats.h"

#include "delta/stats.h"
#include "parquet/read/skipping.h"
#include "writer/leaf_stats.h"

bool file_stats_can_count(const Type *type)
{
    return type->id != TYPE_VOID && type_leaf_count(type) && !type_find_unknown(type) &&
           !(type->id == TYPE_STRUCT && type->annotation_json);
}

static ParquetReadOptions read_options(const TableSchema *schema, const Type *type)
{
    return (ParquetReadOptions){
        .schema = type, .match_by_id = schema->mapping == MAPPING_ID, .nanoseconds = NANOSECONDS_CUT};
}

/* The path's place among the leaves of schema->data, which has no partition columns. */
static size_t data_leaf(const TableSchema *schema, const ColumnPath *path)
{
    size_t leaf = path->leaf;
    for (size_t i = 0; i < schema->partition_count; i++)
        if (schema->partition_columns[i] < path->fields[0])
            leaf -= type_leaf_count(schema->logical->fields[schema->partition_columns[i]].type);
    return leaf;
}

/* -1 when unknown. */
static int64_t group_null_count(const ParquetLeaf *leaf, const RowGroup *group, const Bounds *bounds)
{
    if (bounds->only_nulls || bounds->no_nulls)
        return bounds->only_nulls ? group->num_rows : 0;
    const ParquetStatistics *stated = &group->columns.items[leaf->field->leaf].statistics;
    bool is_sound =
        leaf->is_column && stated->has_null_count && stated->null_count >= 0 && stated->null_count < group->num_rows;
    return is_sound ? stated->null_count : -1;
}

/* A writer may have cut a string in the middle of a character, and the log can't hold that. */
static bool has_both_bounds(const Bounds *bounds, const Type *type)
{
    return bounds->has_min && bounds->has_max &&
           (type->id != TYPE_STRING || (text_is_utf8(bounds->min.text) && text_is_utf8(bounds->max.text)));
}

/* Returns whether the footer told everything. */
static bool leaf_from_footer(LeafStats *out, const ParquetLeaf *leaf, const Type *type)
{
    bool is_bounded = stats_has_bounds(type);
    *out = (LeafStats){0};
    for (size_t g = 0; g < leaf->file->metadata.row_groups.count; g++) {
        const RowGroup *group = &leaf->file->metadata.row_groups.items[g];
        if (!group->num_rows)
            continue;
        Bounds bounds = parquet_leaf_bounds(leaf, g);
        int64_t null_count = group_null_count(leaf, group, &bounds);
        out->null_count = null_count < 0 || out->null_count < 0 ? -1 : out->null_count + null_count;
        if (bounds.only_nulls)
            continue;
        is_bounded = is_bounded && has_both_bounds(&bounds, type);
        if (is_bounded && (!out->has_bounds || value_compare(type, bounds.min, out->min) < 0))
            out->min = bounds.min;
        if (is_bounded && (!out->has_bounds || value_compare(type, bounds.max, out->max) > 0))
            out->max = bounds.max;
        out->has_bounds = is_bounded;
    }
    if (type_is_floating(type)) {
        out->min.real = out->min.real == 0 ? -0.0 : out->min.real;
        out->max.real = out->max.real == 0 ? 0.0 : out->max.real;
    }
    return out->null_count >= 0 && (is_bounded || !stats_has_bounds(type));
}

Status file_stats_from_footer(FileMeasure *out, const Snapshot *table, const ParquetFile *file, const bool *wanted,
                              Arena *arena, Error *error)
{
    const TableSchema *schema = &table->schema;
    size_t leaf_count = type_leaf_count(schema->data);
    *out = (FileMeasure){0};
    ALLOC(out->leaves, leaf_count, arena, error);
    ALLOC(out->is_unknown, schema->paths.count, arena, error);
    for (size_t leaf = 0; leaf < leaf_count; leaf++)
        out->leaves[leaf].null_count = -1;
    for (size_t i = 0; i < schema->paths.count; i++) {
        const ColumnPath *path = &schema->paths.items[i];
        if (!wanted[i] || !file_stats_can_count(path->type))
            continue;
        ASSERT(schema_partition_index(schema, path->fields[0]) < 0);
        out->is_unknown[i] = type_is_nested(path->type);
        if (!out->is_unknown[i]) {
            ParquetLeaf leaf;
            TRY(parquet_blame(parquet_find_leaf(&leaf, file, read_options(schema, schema->physical), path->fields,
                                                path->depth, error),
                              file->path, error));
            out->is_unknown[i] = !leaf_from_footer(&out->leaves[data_leaf(schema, path)], &leaf, path->type);
        }
        out->has_unknown |= out->is_unknown[i];
    }
    return STATUS_OK;
}

/* The struct with only the fields that lead to unknown paths, maybe none. *path numbers schema.paths. */
static Status keep_unknown(const Type **out, const Type *type, const bool *is_unknown, size_t *path, Arena *arena,
                           Error *error)
{
    FieldList kept = {0};
    for (size_t i = 0; i < type->field_count; i++) {
        Field field = type->fields[i];
        bool has_columns = type_has_columns(field.type);
        if (has_columns)
            TRY(keep_unknown(&field.type, field.type, is_unknown, path, arena, error));
        if (has_columns ? field.type->field_count > 0 : is_unknown[(*path)++])
            PUSH(kept, arena, error, field);
    }
    return type_struct(out, kept.items, kept.count, arena, error);
}

typedef struct {
    LeafStats **next; /* the totals of the paths that are read, in order */
    size_t most_text_bytes;
    Arena *batch, *arena;
} ValueWalk;

/* Each new bound is copied, so strings are cut first: otherwise a sorted column of long ones would all pile up. */
static Status add_values(ValueWalk *walk, const Vector *values, Error *error)
{
    const Type *type = values->type;
    if (type_has_columns(type)) {
        for (size_t i = 0; i < type->field_count; i++)
            TRY(add_values(walk, &values->children[i], error));
        return STATUS_OK;
    }
    LeafStats *total = *walk->next++, part = {0};
    if (!stats_has_bounds(type)) {
        total->null_count += (int64_t)vector_null_count(values);
        return STATUS_OK;
    }
    TRY(leaf_stats_add_rows(&part, values, walk->batch, error));
    if (type->id == TYPE_STRING) {
        part.min.text.size = MIN(part.min.text.size, walk->most_text_bytes);
        part.max.text.size = MIN(part.max.text.size, walk->most_text_bytes);
    }
    return leaf_stats_merge(total, &part, type, walk->arena, error);
}

Status file_stats_from_values(FileMeasure *measure, const Snapshot *table, const ParquetFile *file, Arena *arena,
                              Error *error)
{
    const TableSchema *schema = &table->schema;
    LIST_OF(LeafStats *) totals = {0};
    for (size_t i = 0; i < schema->paths.count; i++) {
        if (!measure->is_unknown[i])
            continue;
        LeafStats *total = &measure->leaves[data_leaf(schema, &schema->paths.items[i])];
        *total = (LeafStats){0};
        PUSH(totals, arena, error, total);
    }
    if (!totals.count)
        return STATUS_OK;
    /* The log keeps at most twice the prefix length, and looks at one character more. A character has up to 4 bytes. */
    size_t most_characters = 2 * (size_t)CLAMP(table->properties.string_prefix_length, 0, INT32_MAX) + 2;
    ValueWalk walk = {.most_text_bytes = 4 * most_characters, .arena = arena};
    const Type *type = NULL;
    Stream *stream = NULL;
    TRY(keep_unknown(&type, schema->physical, measure->is_unknown, &(size_t){0}, arena, error));
    TRY(parquet_read(&stream, file, 0, file->metadata.num_rows, read_options(schema, type), arena, error));
    TRY(arena_child(&walk.batch, arena, error));
    for (;; arena_release(walk.batch)) {
        Vector rows;
        TRY(runtime_check(table->table.runtime, error));
        TRY(stream->next(stream, &rows, walk.batch, error));
        if (!rows.count)
            return STATUS_OK;
        walk.next = totals.items;
        TRY(add_values(&walk, &rows, error));
        ASSERT(walk.next == totals.items + totals.count);
        pool_note_round(table->table.runtime->pool);
    }
}
