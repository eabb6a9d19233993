#include "table/workload.h"

#include "base/system.h"
#include "delta/stats.h"
#include "table/keys.h"

enum { WORKLOAD_VERSION = 1, MOST_JSON_BYTES = 1 << 20 };
#define MOST_KNOT_VALUE (INT64_C(1) << 50)

static const char *const KIND_NAMES[SHAPE_KIND_COUNT] = {
    [SHAPE_VALUE] = "value", [SHAPE_BETWEEN] = "between", [SHAPE_FROM] = "from",
    [SHAPE_UP_TO] = "upTo",  [SHAPE_NULL] = "null",
};

/* ---- Writing ---- */

static void put_paths(Buffer *out, const char *name, const ColumnPathList *paths)
{
    json_open(out, name, '[');
    for (const ColumnPath *path = paths->items; path < paths->items + paths->count; path++)
        json_put_strings(out, NULL, &(StringList){.items = (const char **)path->physical_names, .count = path->depth});
    json_close(out, ']');
}

static void put_distribution(Buffer *out, const char *name, const Distribution *distribution)
{
    json_open(out, name, '[');
    for (size_t i = 0; i < distribution->count; i++) {
        json_open(out, NULL, '[');
        json_put_int64(out, NULL, distribution->knots[i].share);
        json_put_int64(out, NULL, distribution->knots[i].value);
        json_close(out, ']');
    }
    json_close(out, ']');
}

/* The path's place in `paths`, or their number. */
static size_t place_of(const ColumnPathList *paths, const ColumnPath *path)
{
    size_t place = 0;
    while (place < paths->count && !keys_same_column(&paths->items[place], path))
        place++;
    return place;
}

static void put_shape(Buffer *out, const QueryShape *shape, const ColumnPathList *columns, const ColumnPathList *used)
{
    json_open(out, NULL, '{');
    json_put_int64(out, "weight", shape->weight);
    json_open(out, "terms", '[');
    for (const ShapeTerm *term = shape->terms; term < shape->terms + shape->term_count; term++) {
        json_open(out, NULL, '{');
        json_put_int64(out, "column", (int64_t)place_of(used, &columns->items[term->column]));
        json_put_string(out, "kind", KIND_NAMES[term->kind]);
        json_put_bool(out, "moves", term->moves);
        json_put_int64(out, "anywhere", term->anywhere);
        put_distribution(out, "place", &term->place);
        put_distribution(out, "width", &term->width);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

/* The result is read back from the text, so that the first run follows just what later ones will. */
Status workload_new(const TableWorkload **out, const Summary *summary, const ColumnPathList *columns,
                    const ColumnPathList *keys, const TableSchema *schema, Arena *arena, Error *error)
{
    Uuid id;
    const char *json = NULL;
    ColumnPathList used = {0};
    for (const QueryShape *shape = summary->shapes.items; shape < summary->shapes.items + summary->shapes.count;
         shape++)
        for (size_t t = 0; t < shape->term_count; t++)
            if (!keys_hold(&used, &columns->items[shape->terms[t].column]))
                PUSH(used, arena, error, columns->items[shape->terms[t].column]);
    TRY(uuid_random(&id, error));
    Buffer buffer = buffer_on(arena->budget);
    json_open(&buffer, NULL, '{');
    json_put_int64(&buffer, "version", WORKLOAD_VERSION);
    json_put_string(&buffer, "id", id.text);
    put_paths(&buffer, "keys", keys);
    put_paths(&buffer, "columns", &used);
    json_open(&buffer, "shapes", '[');
    for (size_t i = 0; i < summary->shapes.count; i++)
        put_shape(&buffer, &summary->shapes.items[i], columns, &used);
    json_close(&buffer, ']');
    json_close(&buffer, '}');
    TRY(json_finish(&json, &buffer, arena, error));
    return workload_parse(out, json, schema, arena, error);
}

Status workload_write(Transaction *transaction, const TableWorkload *workload, Error *error)
{
    Metadata metadata = transaction->pending.metadata;
    StringMap *configuration = &metadata.configuration;
    if (workload)
        TRY(string_map_set(configuration, PROPERTY_CLUSTERING_WORKLOAD, workload->json, transaction->arena, error));
    else if (string_map_get(configuration, PROPERTY_CLUSTERING_WORKLOAD))
        TRY(string_map_remove(configuration, PROPERTY_CLUSTERING_WORKLOAD, transaction->arena, error));
    else
        return STATUS_OK;
    return transaction_set_metadata(transaction, &metadata, NULL, error);
}

/* ---- Reading ---- */

typedef struct {
    TableWorkload *workload;
    json_object *columns;
    const TableSchema *schema;
    size_t term_count;
    Arena *arena;
    Error *error;
} WorkloadReader;

static Status fail_member(const char *name, Error *error)
{
    return FAIL(error, STATUS_CORRUPT, "\"%s\" is missing or out of range", name);
}

static bool as_number(int64_t *out, json_object *value, int64_t least, int64_t most)
{
    return json_as_int64(value, out) && *out >= least && *out <= most;
}

static Status get_number(int64_t *out, json_object *object, const char *name, int64_t least, int64_t most, Error *error)
{
    return as_number(out, json_member(object, name), least, most) ? STATUS_OK : fail_member(name, error);
}

static Status get_distribution(Distribution *out, json_object *term, const char *name, Error *error)
{
    json_object *knots = json_member(term, name);
    Knot last = {.share = 0, .value = -MOST_KNOT_VALUE};
    out->count = json_length(knots);
    bool is_valid = out->count >= 2 && out->count <= MOST_KNOTS;
    for (size_t i = 0; is_valid && i < out->count; i++) {
        json_object *pair = json_object_array_get_idx(knots, i);
        is_valid = json_length(pair) == 2 &&
                   as_number(&last.share, json_object_array_get_idx(pair, 0), last.share, i ? SUMMARY_WHOLE : 0) &&
                   as_number(&last.value, json_object_array_get_idx(pair, 1), last.value, MOST_KNOT_VALUE);
        out->knots[i] = last;
    }
    return is_valid && last.share == SUMMARY_WHOLE ? STATUS_OK : fail_member(name, error);
}

/* out->type is NULL if the table has no such column that files can be cut by. */
static Status find_path(ColumnPath *out, const WorkloadReader *reader, json_object *paths, size_t index)
{
    StringList names = {0};
    TRY(json_as_strings(&names, json_object_array_get_idx(paths, index), reader->arena, reader->error));
    Status status = names.count ? schema_find_path(out, reader->schema, &names, true, reader->arena, reader->error)
                                : STATUS_NOT_FOUND;
    if (status || !stats_has_bounds(out->type) || schema_partition_index(reader->schema, out->fields[0]) >= 0)
        *out = (ColumnPath){0};
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* Adds the term to the shape, unless its column has gone. */
static Status get_term(QueryShape *shape, WorkloadReader *reader, json_object *object)
{
    Error *error = reader->error;
    ShapeTerm *term = &shape->terms[shape->term_count];
    int64_t column = 0;
    *term = (ShapeTerm){0};
    while (term->kind < SHAPE_KIND_COUNT &&
           !text_equal(json_as_text(json_member(object, "kind")), text_of(KIND_NAMES[term->kind])))
        term->kind++;
    TRY(json_get_bool(&term->moves, object, "moves", error));
    if (term->kind == SHAPE_KIND_COUNT || (term->moves && (term->kind == SHAPE_VALUE || term->kind == SHAPE_NULL)))
        return fail_member("kind", error);
    TRY(get_number(&column, object, "column", 0, (int64_t)json_length(reader->columns) - 1, error));
    TRY(get_number(&term->anywhere, object, "anywhere", 0, SUMMARY_WHOLE, error));
    TRY(get_distribution(&term->place, object, "place", error));
    TRY(get_distribution(&term->width, object, "width", error));

    ColumnPath path;
    ColumnPathList *used = &reader->workload->columns;
    TRY(find_path(&path, reader, reader->columns, (size_t)column));
    if (!path.type || (term->moves && !type_has_ages(path.type)))
        return STATUS_OK;
    term->column = place_of(used, &path);
    if (term->column == used->count)
        PUSH(*used, reader->arena, error, path);
    shape->term_count++;
    return STATUS_OK;
}

static Status get_shape(WorkloadReader *reader, json_object *object)
{
    json_object *terms = json_member(object, "terms");
    size_t count = json_length(terms);
    QueryShape shape = {0};
    reader->term_count += count;
    if (!count || count > SHAPE_MOST_TERMS || reader->term_count > SUMMARY_MOST_TERMS)
        return fail_member("terms", reader->error);
    TRY(get_number(&shape.weight, object, "weight", 1, SUMMARY_WHOLE, reader->error));
    ALLOC_RAW(shape.terms, count, reader->arena, reader->error);
    for (size_t i = 0; i < count; i++)
        TRY(get_term(&shape, reader, json_object_array_get_idx(terms, i)));
    if (shape.term_count)
        PUSH(reader->workload->summary.shapes, reader->arena, reader->error, shape);
    return STATUS_OK;
}

Status workload_parse(const TableWorkload **out, const char *json, const TableSchema *schema, Arena *arena,
                      Error *error)
{
    json_object *root = NULL;
    int64_t version = 0;
    WorkloadReader reader = {.schema = schema, .arena = arena, .error = error};
    *out = NULL;
    if (strlen(json) > MOST_JSON_BYTES)
        return FAIL(error, STATUS_CORRUPT, "it is over %s long", format_size(MOST_JSON_BYTES).text);
    ALLOC(reader.workload, 1, arena, error);
    reader.workload->json = json;
    TRY(json_parse(&root, text_of(json), arena, error));
    TRY(get_number(&version, root, "version", 1, INT32_MAX, error));
    if (version != WORKLOAD_VERSION)
        return FAIL(error, STATUS_CORRUPT, "a later release of Shoal wrote it");
    TRY(json_get_string(&reader.workload->id, root, "id", arena, error));
    json_object *keys = json_member(root, "keys"), *shapes = json_member(root, "shapes");
    reader.columns = json_member(root, "columns");
    /* Every new file gets the id as a tag. */
    if (!reader.workload->id || strlen(reader.workload->id) + 1 != sizeof(Uuid){0}.text)
        return fail_member("id", error);
    if (!json_length(shapes))
        return fail_member("shapes", error);
    if (json_length(reader.columns) > CUTS_MAX_KEYS)
        return fail_member("columns", error);
    for (size_t i = 0; i < json_length(keys); i++) {
        ColumnPath key;
        TRY(find_path(&key, &reader, keys, i));
        if (!key.type)
            return STATUS_OK;
        PUSH(reader.workload->keys, arena, error, key);
    }
    for (size_t i = 0; i < json_length(shapes); i++)
        TRY(get_shape(&reader, json_object_array_get_idx(shapes, i)));
    *out = reader.workload->columns.count ? reader.workload : NULL;
    return STATUS_OK;
}

Status workload_read(const TableWorkload **out, const Snapshot *table, const ColumnPathList *keys, bool is_quiet,
                     Arena *arena, Error *error)
{
    const char *json = string_map_get(&table->metadata.configuration, PROPERTY_CLUSTERING_WORKLOAD);
    *out = NULL;
    if (!json)
        return STATUS_OK;
    Status status = workload_parse(out, json, &table->schema, arena, error);
    if (status == STATUS_NO_MEMORY)
        return status;
    if (*out && keys->count && keys_equal(&(*out)->keys, keys) && !table->properties.ranked_keys)
        return STATUS_OK;
    *out = NULL;
    if (!is_quiet)
        runtime_notice(table->table.runtime,
                       "the table's " PROPERTY_CLUSTERING_WORKLOAD " is not followed, because %s%s. Give OPTIMIZE a "
                       "query log again, or unset that property",
                       status ? "it can't be read: " : "the keys or their ranks have changed since it was made",
                       status ? error->message : "");
    return STATUS_OK;
}
