/* Setting a transaction's new metadata. Every change of a table's schema or properties comes through here.
 *
 * 1. Check the columns' names, and parse the properties.
 * 2. Under column mapping, give new fields an id and a physical name. With row tracking, name the hidden columns.
 * 3. Raise the protocol to have the features that the new schema and properties use.
 * 4. Derive the schema and properties as loading the table would, and check that the result is usable.
 *
 * All this is done on a copy, so a failure leaves the transaction's `pending` as it was.
 */
#include <inttypes.h>

#include "base/system.h"
#include "delta/features.h"
#include "delta/iceberg.h"
#include "delta/manifest.h"
#include "delta/string_types.h"
#include "delta/transaction.h"

#define UNMAPPED_FORBIDS " ,;{}()\n\t="

static const char *find_forbidden_name(const Type *type)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const Field *field = &type->fields[i];
        const char *found = strpbrk(field->name, UNMAPPED_FORBIDS) ? field->name : find_forbidden_name(field->type);
        if (found)
            return found;
    }
    return NULL;
}

static Status check_fields(const Type *type, const char *name, Error *error)
{
    if (type->id == TYPE_STRUCT && !type->field_count)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_EMPTY_DATA", "%s needs at least one column", name);
    for (size_t i = 0; i < type->field_count; i++) {
        const Field *field = &type->fields[i];
        if (!*field->name || !text_is_utf8(text_of(field->name)))
            return FAIL(error, STATUS_INVALID, "column %zu of %s needs a name, in UTF-8", i + 1, name);
        for (size_t j = 0; j < i; j++)
            if (names_match(field->name, type->fields[j].name))
                return FAIL_CLASS(error, STATUS_INVALID, "DELTA_DUPLICATE_COLUMNS_FOUND",
                                  "%s has the column %s twice (letter case makes no difference); rename one", name,
                                  field->name);
        TRY(check_fields(field->type, field->name, error));
    }
    return STATUS_OK;
}

static Status check_names(const Snapshot *next, const Snapshot *before, Error *error)
{
    static const char *const change_columns[] = {"_change_type", "_commit_version", "_commit_timestamp"};
    const Type *schema = next->schema.logical, *old = before->schema.logical;
    const char *forbidden = next->properties.column_mapping == MAPPING_NONE ? find_forbidden_name(schema) : NULL;
    /* Some engines allow such names, and their tables stay usable. */
    if (forbidden && !(old && find_forbidden_name(old)))
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES",
                          "the column name '%s' holds white space or one of ,;{}()=. Rename it, or set the table "
                          "property " PROPERTY_MAPPING_MODE " to 'name'",
                          forbidden);
    for (size_t i = 0; i < COUNT_OF(change_columns) && next->properties.change_data_feed; i++)
        if (type_find_field(schema, change_columns[i]) >= 0)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_TABLE_ALREADY_CONTAINS_CDC_COLUMNS",
                              "the change data feed reserves the column name %s; rename the column", change_columns[i]);
    return STATUS_OK;
}

typedef enum {
    MAP_REMOVE,  /* the table has no mapping */
    MAP_CREATE,  /* a new table: what the fields bring from another is replaced */
    MAP_UPGRADE, /* existing files know the columns by their logical names */
    MAP_EXTEND,  /* only new fields lack a mapping */
} MapAction;

typedef struct {
    MapAction action;
    int64_t max_id;
    LIST_OF(int64_t) ids;
    Arena *arena;
    bool numbers_lists;
} Mapper;

static Status find_ids(Mapper *mapper, const Type *type, Error *error)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const char *text;
        int64_t id;
        TRY(field_metadata_get(&text, &type->fields[i], MAPPING_ID_KEY, mapper->arena, error));
        if (text && parse_int64(text_of(text), &id)) {
            for (size_t j = 0; j < mapper->ids.count; j++)
                if (mapper->ids.items[j] == id)
                    return FAIL_CLASS(error, STATUS_INVALID, "DELTA_DUPLICATE_COLUMN_ID",
                                      "the column %s has the mapping id %s of another", type->fields[i].name, text);
            PUSH(mapper->ids, mapper->arena, error, id);
            mapper->max_id = MAX(mapper->max_id, MIN(id, INT32_MAX));
        }
        TRY(find_ids(mapper, type->fields[i].type, error));
    }
    return STATUS_OK;
}

static Status map_field(Mapper *mapper, Field *field, Error *error)
{
    Arena *arena = mapper->arena;
    if (mapper->action == MAP_EXTEND && field_metadata_has(field, MAPPING_NAME_KEY))
        return STATUS_OK;
    const char *id = NULL, *name = NULL;
    if (mapper->action != MAP_REMOVE) {
        Uuid uuid;
        TRY(uuid_random(&uuid, error));
        NEED(id = arena_printf(arena, "%" PRId64, ++mapper->max_id), arena, error);
        NEED(name = mapper->action == MAP_UPGRADE ? field->name : arena_printf(arena, "col-%s", uuid.text), arena,
             error);
        TRY(json_format_string(&name, name, arena, error));
    }
    TRY(field_metadata_set(field, MAPPING_ID_KEY, id, arena, error));
    return field_metadata_set(field, MAPPING_NAME_KEY, name, arena, error);
}

static Status map_type(Mapper *mapper, const Type **type, Error *error)
{
    if (!type_is_nested(*type) || (*type)->is_variant || (*type)->annotation_json)
        return STATUS_OK;
    Type *mapped;
    Field *fields;
    ALLOC(mapped, 1, mapper->arena, error);
    ALLOC(fields, (*type)->field_count, mapper->arena, error);
    *mapped = **type;
    for (size_t i = 0; i < mapped->field_count; i++) {
        fields[i] = mapped->fields[i];
        if (mapped->id == TYPE_STRUCT)
            TRY(map_field(mapper, &fields[i], error));
        if (mapped->id == TYPE_STRUCT && mapper->numbers_lists)
            TRY(iceberg_number_field(&fields[i], &mapper->max_id, mapper->arena, error));
        TRY(map_type(mapper, &fields[i].type, error));
    }
    mapped->fields = fields;
    *type = mapped;
    return STATUS_OK;
}

static Status map_columns(Snapshot *next, const Snapshot *before, Arena *arena, Error *error)
{
    Mapper mapper = {.action = MAP_EXTEND,
                     .max_id = MAX(before->properties.max_column_id, next->properties.max_column_id),
                     .arena = arena};
    if (next->properties.column_mapping == MAPPING_NONE)
        mapper.action = MAP_REMOVE;
    else if (before->schema.mapping == MAPPING_NONE)
        mapper.action = before->schema.logical ? MAP_UPGRADE : MAP_CREATE;
    mapper.numbers_lists = mapper.action != MAP_REMOVE && iceberg_version(&next->properties) > 1;
    if (mapper.action == MAP_EXTEND)
        TRY(find_ids(&mapper, next->schema.logical, error));
    TRY(map_type(&mapper, &next->schema.logical, error));
    if (mapper.action == MAP_REMOVE)
        return STATUS_OK;
    const char *max_id = arena_printf(arena, "%" PRId64, mapper.max_id);
    NEED(max_id, arena, error);
    return string_map_set(&next->metadata.configuration, PROPERTY_MAX_COLUMN_ID, max_id, arena, error);
}

/* The hidden columns in which rewritten files keep their rows' ids and versions. */
static Status name_row_tracking_columns(StringMap *configuration, Arena *arena, Error *error)
{
    static const StringPair columns[] = {{PROPERTY_ROW_ID_COLUMN, "_row-id-col-"},
                                         {PROPERTY_ROW_VERSION_COLUMN, "_row-commit-version-col-"}};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (string_map_get(configuration, columns[i].key))
            continue;
        Uuid uuid;
        TRY(uuid_random(&uuid, error));
        const char *name = arena_printf(arena, "%s%s", columns[i].value, uuid.text);
        NEED(name, arena, error);
        TRY(string_map_set(configuration, columns[i].key, name, arena, error));
    }
    return STATUS_OK;
}

static Status check_stats_columns(const Snapshot *next, Arena *arena, Error *error)
{
    ColumnPathList listed;
    TRY(schema_find_listed(&listed, &next->schema, next->properties.stats_columns, true, arena, error));
    for (size_t i = 0; i < listed.count; i++)
        if (schema_partition_index(&next->schema, listed.items[i].fields[0]) >= 0)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_COLUMN_DATA_SKIPPING_NOT_SUPPORTED_PARTITIONED_COLUMN",
                              "%s is a partition column, which needs no statistics; leave it out",
                              listed.items[i].dotted);
    return STATUS_OK;
}

static Status check_bloom_columns(const Snapshot *next, Arena *arena, Error *error)
{
    ColumnPathList listed;
    TRY(schema_find_listed(&listed, &next->schema, next->properties.bloom_columns, true, arena, error));
    for (size_t i = 0; i < listed.count; i++) {
        const ColumnPath *path = &listed.items[i];
        if (schema_partition_index(&next->schema, path->fields[0]) >= 0)
            return FAIL(error, STATUS_INVALID, "%s is a partition column, which needs no filter; leave it out",
                        path->dotted);
        if (type_is_nested(path->type) || type_storage(path->type) == STORAGE_BYTE)
            return FAIL(error, STATUS_INVALID,
                        "%s is of type %s, which can't have a bloom filter. Name columns or fields of structs that "
                        "hold numbers, dates, timestamps, strings or bytes",
                        path->dotted, type_name(path->type).text);
    }
    return STATUS_OK;
}

static bool is_new_value(const char *value, const char *old_value)
{
    return value && (!old_value || strcmp(value, old_value) != 0);
}

/* What was wrong before may stay wrong, so that a table can be mended one property at a time. */
static Status check_described(Snapshot *next, const Snapshot *before, Arena *arena, Error *error)
{
    const TableSchema *schema = &next->schema;
    if (next->properties.problem && !before->properties.problem)
        return FAIL(error, STATUS_INVALID, "the table property %s", next->properties.problem);
    if (!schema->data->field_count)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CANNOT_USE_ALL_COLUMNS_FOR_PARTITION",
                          "every column is a partition column; leave at least one for the data files");
    if (schema->partition_count && protocol_has(&next->protocol, "clustering") &&
        !protocol_has(&before->protocol, "clustering"))
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_ALTER_TABLE_CLUSTER_BY_ON_PARTITIONED_TABLE_NOT_ALLOWED",
                          "a partitioned table can't have Spark's clustering feature. Leave out "
                          "delta.feature.clustering, and cluster inside the partitions with `shoal optimize "
                          "--cluster-by`");
    if (is_new_value(next->properties.stats_columns, before->properties.stats_columns))
        TRY_IN(check_stats_columns(next, arena, error), error, PROPERTY_STATS_COLUMNS);
    if (is_new_value(next->properties.bloom_columns, before->properties.bloom_columns))
        TRY_IN(check_bloom_columns(next, arena, error), error, PROPERTY_BLOOM_COLUMNS);
    /* Other engines match these by their exact spelling. */
    next->metadata.partition_columns = (StringList){0};
    for (size_t i = 0; i < schema->partition_count; i++)
        PUSH(next->metadata.partition_columns, arena, error,
             schema->logical->fields[schema->partition_columns[i]].name);
    return STATUS_OK;
}

static Status check_manifests(const Snapshot *next, const Snapshot *before, Error *error)
{
    const TableProperties *old = &before->properties;
    if (!next->properties.symlink_manifests)
        return STATUS_OK;
    if (next->properties.deletion_vectors && !(old->symlink_manifests && old->deletion_vectors))
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_VIOLATE_TABLE_PROPERTY_VALIDATION_FAILED",
                          "a symlink manifest's readers don't know deletion vectors, so " PROPERTY_MANIFESTS
                          " and delta.enableDeletionVectors can't both be true");
    return manifests_check(next, &(AddFileList){0}, error);
}

static Status fill_identity(Metadata *metadata, const Metadata *before, Arena *arena, Error *error)
{
    if (!metadata->id && !(metadata->id = before->id)) {
        Uuid uuid;
        TRY(uuid_random(&uuid, error));
        NEED(metadata->id = arena_strdup(arena, uuid.text), arena, error);
    }
    if (!metadata->format_provider)
        metadata->format_provider = "parquet";
    if (!metadata->created_ms)
        metadata->created_ms = before->created_ms ? before->created_ms : clock_now_ms();
    if (!metadata->schema_json)
        metadata->schema_json = before->schema_json;
    return STATUS_OK;
}

Status transaction_set_metadata(Transaction *transaction, const Metadata *metadata, const Type *schema, Error *error)
{
    Arena *arena = transaction->arena;
    const Snapshot *before = &transaction->pending;
    Snapshot next = *before;
    next.metadata = *metadata;
    TRY(fill_identity(&next.metadata, &before->metadata, arena, error));
    if (schema) {
        TRY(check_fields(schema, "the table", error));
        TRY(string_types_store(&schema, arena, error));
    } else if (next.metadata.schema_json) {
        TRY(schema_from_json(&schema, next.metadata.schema_json, arena, error));
    } else {
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_SCHEMA_NOT_SET", "a new table needs a schema");
    }
    next.schema = (TableSchema){.logical = schema};
    TRY(properties_parse(&next.properties, &next.metadata.configuration, arena, error));
    TRY(check_names(&next, before, error));
    TRY(map_columns(&next, before, arena, error));
    TRY(schema_to_json(&next.metadata.schema_json, next.schema.logical, arena, error));
    if (next.properties.row_tracking)
        TRY(name_row_tracking_columns(&next.metadata.configuration, arena, error));
    TRY(protocol_serve(&next, arena, error));
    TRY(snapshot_describe(&next, arena, error));
    TRY(check_described(&next, before, arena, error));
    TRY(iceberg_check(&next, before, error));
    TRY(check_manifests(&next, before, error));

    Metadata *action;
    ALLOC(action, 1, arena, error);
    *action = next.metadata;
    transaction->actions.metadata = action;
    transaction->pending = next;
    return STATUS_OK;
}
