/* Reading a file's statistics from the log.
 *
 * Queries skip files by these bounds, so a bound that is too tight loses rows, while one that is too loose only costs
 * time. Other writers' bounds are often slightly too tight: they truncate timestamps and strings, round decimals, and
 * ignore NaN. Each widen_ function loosens the bounds of one type until they are true whichever writer made them, or
 * else gives them up as unknown. Shoal's own files, which their names identify, need less of this.
 *
 * The JSON is scanned in place and not parsed into a tree, because a query usually wants few of its columns.
 */
#include <float.h>
#include <math.h>

#include "base/json_scan.h"
#include "column/value_text.h"
#include "delta/partition.h"
#include "delta/stats.h"
#include "store/path.h"

/* An object of columns, which are mostly asked for in their order. */
typedef struct {
    Text json;
    JsonScan rest;
} Columns;

typedef struct {
    int64_t row_count;
    Columns minima, maxima, null_counts;
    bool is_own; /* Shoal wrote the file */
} FileStats;

static int64_t parse_count(Text json)
{
    int64_t count;
    return parse_int64(json, &count) && count >= 0 ? count : -1;
}

int64_t stats_row_count(const AddFile *file)
{
    return parse_count(json_scan_find(file->stats, "numRecords"));
}

static Columns columns_of(Text json)
{
    return (Columns){.json = json, .rest = json_scan(json, '{')};
}

static FileStats split_stats(const AddFile *file)
{
    FileStats stats = {.row_count = -1, .is_own = strstr(path_name(file->path), OWN_FILE_MARK) != NULL};
    JsonScan scan = json_scan(file->stats, '{');
    for (Text key, value; json_scan_next(&scan, &key, &value);) {
        if (json_scan_equals(key, "numRecords"))
            stats.row_count = parse_count(value);
        else if (json_scan_equals(key, "minValues"))
            stats.minima = columns_of(value);
        else if (json_scan_equals(key, "maxValues"))
            stats.maxima = columns_of(value);
        else if (json_scan_equals(key, "nullCount"))
            stats.null_counts = columns_of(value);
    }
    return scan.failed ? (FileStats){.row_count = stats_row_count(file)} : stats;
}

static Text find_column(Columns *columns, const char *name)
{
    for (Text key, value; columns->json.size && json_scan_next(&columns->rest, &key, &value);)
        if (json_scan_equals(key, name))
            return value;
    *columns = columns_of(columns->json);
    return json_scan_find(columns->json, name);
}

static Text find_path(Columns *columns, const ColumnPath *path)
{
    Text json = path->depth == 1 ? find_column(columns, path->physical_names[0]) : columns->json;
    for (size_t i = 0; path->depth > 1 && i < path->depth && json.size; i++)
        json = json_scan_find(json, path->physical_names[i]);
    return json;
}

int64_t stats_null_count(const AddFile *file, const ColumnPath *path)
{
    Columns counts = columns_of(json_scan_find(file->stats, "nullCount"));
    return parse_count(find_path(&counts, path));
}

bool stats_find_gaps(bool *gaps, const AddFile *file, const TableSchema *schema, const bool *wanted)
{
    FileStats stats = split_stats(file);
    bool has_gap = stats.row_count < 0, is_final = stats.is_own || string_map_get(&file->tags, TAG_ANALYZED);
    for (size_t i = 0; i < schema->paths.count && (gaps || !has_gap); i++) {
        const ColumnPath *path = &schema->paths.items[i];
        bool is_gap = wanted[i] && stats.row_count != 0;
        int64_t null_count = is_gap && stats.row_count > 0 ? parse_count(find_path(&stats.null_counts, path)) : -1;
        if (null_count >= 0)
            is_gap = !is_final && null_count != stats.row_count && stats_has_bounds(path->type) &&
                     json_scan_is_null(find_path(&stats.minima, path)) &&
                     json_scan_is_null(find_path(&stats.maxima, path));
        has_gap |= is_gap;
        if (gaps)
            gaps[i] = is_gap;
    }
    return has_gap;
}

/* One bound being read. */
typedef struct {
    const TableSchema *schema;
    const ColumnPath *path;
    bool is_own;
    int direction; /* -1 for a minimum, 1 for a maximum */
    Text text;     /* its JSON, without quotes */
} BoundText;

/* delta-rs passes decimals through a double, and whole ones then through a 64-bit integer that saturates. */
static bool widen_decimal(Value *value, const BoundText *bound)
{
    int128 size = value->decimal < 0 ? -value->decimal : value->decimal;
    if (bound->is_own || size < power_of_ten(DBL_DIG))
        return true;
    int128 whole = value->decimal / power_of_ten(bound->path->type->scale);
    value->decimal += bound->direction * ((size >> 48) + 1);
    return whole != INT64_MAX && whole != INT64_MIN;
}

static bool was_widened(const BoundText *bound)
{
    const Type *type = bound->schema->logical;
    for (size_t i = 0; i + 1 < bound->path->depth; i++)
        type = type->fields[bound->path->fields[i]].type;
    return field_metadata_has(&type->fields[bound->path->fields[bound->path->depth - 1]], "delta.typeChanges");
}

/* Most writers leave NaN, the highest value, out of a maximum; some let it spoil a minimum. */
static bool widen_real(Value *value, const BoundText *bound)
{
    if (isnan(value->real) || (bound->direction > 0 && !bound->is_own))
        return false;
    /* The digits that spelled a float mean a slightly different double. */
    if (isfinite(value->real) && bound->path->type->id == TYPE_DOUBLE && was_widened(bound))
        value->real += bound->direction * (fabs(value->real) * FLT_EPSILON + FLT_TRUE_MIN);
    return true;
}

/* Timestamps are cut to milliseconds. Spark has also cut the seconds off zone offsets, which had them until 1972. */
static bool widen_timestamp(Value *value, const BoundText *bound)
{
    int64_t slack_us = bound->direction > 0 ? 999 : 0;
    if (bound->path->type->id == TYPE_TIMESTAMP && value->integer < 1096 * MICROS_PER_DAY &&
        !text_ends_with(bound->text, "Z"))
        slack_us += MICROS_PER_MINUTE;
    return !__builtin_add_overflow(value->integer, bound->direction * slack_us, &value->integer);
}

/* A long maximum may be a bare prefix, and old Sparks ended theirs with U+FFFD, which an emoji is above. */
static Status widen_string_maximum(Text *text, Arena *arena, Error *error)
{
    enum { SHORTEST_PREFIX_BYTES = 32 };
    const Text replacement = text_of("\xEF\xBF\xBD"), highest = text_of(HIGHEST_CHARACTER HIGHEST_CHARACTER);
    if (text_ends_with(*text, replacement.data))
        text->size -= replacement.size;
    else if (text->size < SHORTEST_PREFIX_BYTES)
        return STATUS_OK;
    char *longer;
    ALLOC_RAW(longer, text->size + highest.size, arena, error);
    copy_bytes(longer, text->data, text->size);
    copy_bytes(longer + text->size, highest.data, highest.size);
    *text = (Text){longer, text->size + highest.size};
    return STATUS_OK;
}

static Status read_bound(bool *known, Value *out, BoundText bound, Text json, Arena *arena, Error *error)
{
    const Type *type = bound.path->type;
    if (json_scan_is_null(json))
        return STATUS_OK;
    bool is_quoted = json_scan_is_string(json);
    if (type->id == TYPE_STRING) {
        Status status = is_quoted ? json_scan_text(&out->text, json, arena, error) : STATUS_CORRUPT;
        *known = !status;
        if (status)
            return status == STATUS_CORRUPT ? STATUS_OK : status;
        return bound.direction > 0 && !bound.is_own ? widen_string_maximum(&out->text, arena, error) : STATUS_OK;
    }
    bound.text = is_quoted ? (Text){json.data + 1, json.size - 2} : json;
    if ((!is_quoted && !type_is_numeric(type)) || !value_parse(out, type, bound.text, NULL))
        return STATUS_OK;
    if (type->id == TYPE_DECIMAL)
        *known = widen_decimal(out, &bound);
    else if (type_is_floating(type))
        *known = widen_real(out, &bound);
    else
        *known = (type->id != TYPE_TIMESTAMP && type->id != TYPE_TIMESTAMP_NTZ) || widen_timestamp(out, &bound);
    return STATUS_OK;
}

static Status read_data_bounds(Bounds *out, FileStats *stats, const TableSchema *schema, const ColumnPath *path,
                               Arena *arena, Error *error)
{
    if (stats_has_bounds(path->type)) {
        BoundText bound = {.schema = schema, .path = path, .is_own = stats->is_own, .direction = -1};
        TRY(read_bound(&out->has_min, &out->min, bound, find_path(&stats->minima, path), arena, error));
        bound.direction = 1;
        TRY(read_bound(&out->has_max, &out->max, bound, find_path(&stats->maxima, path), arena, error));
    }
    int64_t null_count = parse_count(find_path(&stats->null_counts, path));
    out->no_nulls = null_count == 0;
    out->only_nulls = null_count >= 0 && null_count == stats->row_count && !out->has_min && !out->has_max;
    if (out->has_min && out->has_max && value_compare(path->type, out->min, out->max) > 0)
        out->has_min = out->has_max = false;
    return STATUS_OK;
}

static Status read_partition_bounds(Bounds *out, const AddFile *file, const TableSchema *schema, size_t index,
                                    Error *error)
{
    Value value;
    Status status = partition_value(&value, schema, &file->partition_values, index, error);
    if (status)
        return status == STATUS_CORRUPT ? STATUS_OK : status;
    *out = value.is_null ? (Bounds){.only_nulls = true}
                         : (Bounds){.has_min = true, .has_max = true, .min = value, .max = value, .no_nulls = true};
    return STATUS_OK;
}

Status stats_read(int64_t *row_count, Bounds *bounds, const AddFile *file, const TableSchema *schema,
                  const size_t *leaves, size_t leaf_count, Arena *arena, Error *error)
{
    FileStats stats;
    bool is_split = false;
    for (size_t i = 0; i < leaf_count; i++) {
        bounds[i] = (Bounds){0};
        const ColumnPath *path = schema_path_of_leaf(schema, leaves[i]);
        if (!path)
            continue;
        ptrdiff_t partition = schema_partition_index(schema, path->fields[0]);
        if (partition >= 0) {
            TRY(read_partition_bounds(&bounds[i], file, schema, (size_t)partition, error));
            continue;
        }
        if (!is_split)
            stats = split_stats(file);
        is_split = true;
        TRY(read_data_bounds(&bounds[i], &stats, schema, path, arena, error));
    }
    if (row_count)
        *row_count = stats_row_count(file);
    return STATUS_OK;
}
