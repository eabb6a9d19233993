/* Choosing the columns that have statistics, and writing their JSON. A bound is rounded outwards when it is shortened,
 * and left out when it can't be spelled, so it is true even for a reader that takes it at face value.
 */
#include <math.h>

#include "base/json_scan.h"
#include "column/value_text.h"
#include "delta/clustering.h"
#include "delta/features.h"
#include "delta/stats.h"

/* 0001-01-01 and 10000-01-01. */
enum { FIRST_DAY = -719162, END_DAY = 2932897 };

bool stats_has_bounds(const Type *type)
{
    return type->id >= TYPE_BYTE && type->id <= TYPE_STRING && !type->annotation_json;
}

static bool lies_under(const ColumnPath *path, const StringList *names)
{
    size_t shared = 0;
    while (shared < MIN(path->depth, names->count) && names_match(path->names[shared], names->items[shared]))
        shared++;
    return shared == names->count;
}

Status stats_indexed_paths(bool **out, const Snapshot *snapshot, Arena *arena, Error *error)
{
    const TableSchema *schema = &snapshot->schema;
    const TableProperties *properties = &snapshot->properties;
    NamePathList listed = {0};
    if (properties->stats_columns)
        TRY_IN(schema_parse_names(&listed, properties->stats_columns, arena, error), error,
               "delta.dataSkippingStatsColumns");
    ALLOC(*out, schema->paths.count, arena, error);
    int64_t seen = 0;
    for (size_t i = 0; i < schema->paths.count; i++) {
        const ColumnPath *path = &schema->paths.items[i];
        if (schema_partition_index(schema, path->fields[0]) >= 0)
            continue;
        if (!properties->stats_columns)
            (*out)[i] = properties->indexed_column_count < 0 || seen++ < properties->indexed_column_count;
        for (size_t j = 0; j < listed.count && !(*out)[i]; j++)
            (*out)[i] = lies_under(path, &listed.items[j]);
    }
    return STATUS_OK;
}

/* Keys that can't be read are for OPTIMIZE to complain of; they don't stop a write. */
Status stats_covered_paths(bool **out, const Snapshot *snapshot, Arena *arena, Error *error)
{
    TRY(stats_indexed_paths(out, snapshot, arena, error));
    Clustering clustering;
    Status status = clustering_read(&clustering, snapshot, arena, error);
    for (size_t k = 0; !status && k < clustering.keys.count; k++) {
        const ColumnPath *key = &clustering.keys.items[k];
        StringList names = {.items = (const char **)key->names, .count = key->depth};
        for (size_t i = 0;
             schema_partition_index(&snapshot->schema, key->fields[0]) < 0 && i < snapshot->schema.paths.count; i++)
            (*out)[i] |= lies_under(&snapshot->schema.paths.items[i], &names);
    }
    return status == STATUS_NO_MEMORY ? status : STATUS_OK;
}

Status stats_cover(bool *out, const Snapshot *snapshot, const ColumnPath *path, Arena *arena, Error *error)
{
    bool *covered;
    TRY(stats_indexed_paths(&covered, snapshot, arena, error));
    size_t end = path->leaf + type_leaf_count(path->type);
    *out = true;
    for (size_t i = 0; i < snapshot->schema.paths.count; i++)
        if (snapshot->schema.paths.items[i].leaf >= path->leaf && snapshot->schema.paths.items[i].leaf < end)
            *out &= covered[i];
    return STATUS_OK;
}

void stats_put_value(Buffer *out, const char *key, const Type *type, Value value)
{
    ASSERT(stats_has_bounds(type));
    ValueText space;
    if (type->id == TYPE_STRING) {
        if (text_is_utf8(value.text))
            json_put_text(out, key, value.text);
    } else if (type_is_numeric(type)) {
        if (!type_is_floating(type) || isfinite(value.real))
            json_put_raw(out, key, value_format(&space, type, value, NULL));
    } else {
        int64_t day = type->id == TYPE_DATE ? value.integer : floor_div(value.integer, MICROS_PER_DAY);
        if (day < FIRST_DAY || day >= END_DAY)
            return;
        json_put_text(out, key,
                      type->id == TYPE_DATE
                          ? value_format(&space, type, value, NULL)
                          : timestamp_format_iso(&space, type->id, value.integer, value.integer % 1000 ? 6 : 3, NULL));
    }
}

typedef enum { SECTION_MIN, SECTION_MAX, SECTION_NULLS } Section;

/* One walk over the physical schema, in the order of schema.paths. */
typedef struct {
    const Snapshot *snapshot;
    const bool *covered;
    const LeafStats *leaves;
    Buffer *out, *scratch;
    Section section;
    size_t path, leaf;
} StatsWalk;

size_t stats_prefix_size(Text text, int64_t count)
{
    size_t size = 0;
    for (; size < text.size && count > 0; count--)
        for (size++; size < text.size && (text.data[size] & 0xC0) == 0x80;)
            size++;
    return size;
}

/* Replaces a long string by a shorter one that sorts after it: its first `length` characters, and then a character
 * above the one that came next. The prefix grows while there is no such character. Returns false if it would pass twice
 * `length`.
 */
static bool shorten_maximum(Text *text, int64_t length, Buffer *scratch)
{
    size_t size = stats_prefix_size(*text, length), limit = stats_prefix_size(*text, 2 * length);
    while (size < text->size && text_starts_with((Text){text->data + size, text->size - size}, HIGHEST_CHARACTER))
        size += strlen(HIGHEST_CHARACTER);
    if (size > limit || size == text->size)
        return size <= limit;
    scratch->size = 0;
    buffer_append(scratch, text->data, size);
    buffer_append_string(scratch, (unsigned char)text->data[size] < 0x7F ? "\x7F" : HIGHEST_CHARACTER);
    Text whole = *text;
    *text = buffer_view(scratch);
    return !scratch->failed && text_compare(*text, whole) > 0;
}

/* The format promises only milliseconds, so a minimum is rounded down and a maximum up. The last millisecond of the
 * year 9999 is always rounded down, because the year 10000 can't be written.
 */
static int64_t round_timestamp(int64_t micros, bool up)
{
    if (micros < FIRST_DAY * MICROS_PER_DAY || micros >= END_DAY * MICROS_PER_DAY)
        return micros;
    int64_t down = micros - floor_mod(micros, 1000);
    return up && down != micros && down + 1000 < END_DAY * MICROS_PER_DAY ? down + 1000 : down;
}

static void put_leaf(const StatsWalk *walk, const Field *field, const LeafStats *stats)
{
    const Type *type = field->type;
    bool is_max = walk->section == SECTION_MAX;
    if (walk->section == SECTION_NULLS) {
        /* A user-defined struct counts as one column, but its leaves' NULLs are not its own. */
        if (stats->null_count >= 0 && type->id != TYPE_VOID && !(type->id == TYPE_STRUCT && type->annotation_json))
            json_put_int64(walk->out, field->name, stats->null_count);
        return;
    }
    if (!stats_has_bounds(type) || !stats->has_bounds || (is_max && stats->has_nan))
        return;
    Value value = is_max ? stats->max : stats->min;
    int64_t length = walk->snapshot->properties.string_prefix_length;
    if (type->id == TYPE_TIMESTAMP || type->id == TYPE_TIMESTAMP_NTZ)
        value.integer = round_timestamp(value.integer, is_max);
    else if (type->id == TYPE_STRING && !is_max)
        value.text.size = stats_prefix_size(value.text, length);
    else if (type->id == TYPE_STRING && !shorten_maximum(&value.text, length, walk->scratch))
        return;
    stats_put_value(walk->out, field->name, type, value);
}

/* A struct with nothing to say is left out. A path that is not covered keeps its value in `old`, which may be empty. */
static void put_struct(StatsWalk *walk, const char *key, const Type *type, Text old)
{
    const TableSchema *schema = &walk->snapshot->schema;
    size_t start = walk->out->size;
    json_open(walk->out, key, '{');
    size_t opened = walk->out->size;
    for (size_t i = 0; i < type->field_count; i++) {
        const Field *field = &type->fields[i];
        Text kept = old.size ? json_scan_find(old, field->name) : old;
        if (type_has_columns(field->type)) {
            put_struct(walk, field->name, field->type, kept);
            continue;
        }
        size_t leaf_count = type_leaf_count(field->type);
        if (walk->covered[walk->path++] && leaf_count)
            put_leaf(walk, field, &walk->leaves[walk->leaf]);
        else if (!json_scan_is_null(kept))
            json_put_raw(walk->out, field->name, kept);
        if (type != schema->physical || schema_partition_index(schema, i) < 0)
            walk->leaf += leaf_count;
    }
    if (walk->out->size == opened && type != schema->physical)
        walk->out->size = start;
    else
        json_close(walk->out, '}');
}

Status stats_fill_gaps(Text *out, const Snapshot *snapshot, const AddFile *file, const bool *gaps, int64_t row_count,
                       const LeafStats *leaves, Arena *arena, Error *error)
{
    static const char *const keys[] = {"minValues", "maxValues", "nullCount", "numRecords", "tightBounds"};
    Buffer buffer = buffer_on(arena->budget), scratch = buffer_on(arena->budget);
    json_open(&buffer, NULL, '{');
    json_put_int64(&buffer, "numRecords", row_count);
    size_t counted = buffer.size;
    Text old = file->stats;
    if (old.size && !json_copy_members(&buffer, old, keys, COUNT_OF(keys))) {
        buffer.size = counted;
        old.size = 0;
    }
    for (Section section = SECTION_MIN; section <= SECTION_NULLS; section++) {
        StatsWalk walk = {.snapshot = snapshot,
                          .covered = gaps,
                          .leaves = leaves,
                          .out = &buffer,
                          .scratch = &scratch,
                          .section = section};
        put_struct(&walk, keys[section], snapshot->schema.physical,
                   old.size ? json_scan_find(old, keys[section]) : old);
        ASSERT(walk.path == snapshot->schema.paths.count);
    }
    bool is_wide =
        file->deletion_vector || (old.size && text_equal(json_scan_find(old, "tightBounds"), text_of("false")));
    if (is_wide || protocol_has(&snapshot->protocol, "deletionVectors"))
        json_put_bool(&buffer, "tightBounds", !is_wide);
    json_close(&buffer, '}');
    Status status = buffer_take_text(&buffer, out, arena, error);
    buffer_release(&buffer);
    buffer_release(&scratch);
    return status;
}

Status stats_format(Text *out, const Snapshot *snapshot, int64_t row_count, const LeafStats *leaves, Arena *arena,
                    Error *error)
{
    bool *covered;
    TRY(stats_covered_paths(&covered, snapshot, arena, error));
    return stats_fill_gaps(out, snapshot, &(AddFile){0}, covered, row_count, leaves, arena, error);
}

Status stats_widen(Text *out, const AddFile *file, int64_t row_count, Arena *arena, Error *error)
{
    static const char *const replaced[] = {"numRecords", "tightBounds"};
    Buffer buffer = buffer_on(arena->budget);
    json_open(&buffer, NULL, '{');
    json_put_int64(&buffer, "numRecords", row_count);
    size_t kept = buffer.size;
    if (!json_copy_members(&buffer, file->stats, replaced, COUNT_OF(replaced)))
        buffer.size = kept;
    json_put_bool(&buffer, "tightBounds", false);
    json_close(&buffer, '}');
    Status status = buffer_take_text(&buffer, out, arena, error);
    buffer_release(&buffer);
    return status;
}
