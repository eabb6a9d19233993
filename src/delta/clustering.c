#include "delta/clustering.h"

#include "delta/features.h"

/* A key is a list of physical names; the protocol's own example has a bare name instead. */
static Status parse_keys(ColumnPathList *out, json_object *keys, const TableSchema *schema, Arena *arena, Error *error)
{
    if (keys && !json_object_is_type(keys, json_type_array))
        return FAIL(error, STATUS_CORRUPT, "they are not a list");
    for (size_t i = 0; i < json_length(keys); i++) {
        json_object *key = json_object_array_get_idx(keys, i);
        StringList names = {0};
        if (json_object_is_type(key, json_type_string))
            PUSH(names, arena, error, json_as_text(key).data);
        else
            TRY(json_as_strings(&names, key, arena, error));
        ColumnPath path;
        Status status = schema_find_path(&path, schema, &names, true, arena, error);
        if (status)
            return status == STATUS_NOT_FOUND ? (error->status = STATUS_INVALID) : status;
        PUSH(*out, arena, error, path);
    }
    return STATUS_OK;
}

Status clustering_read(Clustering *out, const Snapshot *snapshot, Arena *arena, Error *error)
{
    *out = (Clustering){.has_feature = protocol_has(&snapshot->protocol, "clustering")};
    const char *json = out->has_feature
                           ? snapshot_domain(snapshot, CLUSTERING_DOMAIN)
                           : string_map_get(&snapshot->metadata.configuration, PROPERTY_CLUSTERING_COLUMNS);
    if (!json)
        return STATUS_OK;
    json_object *root;
    Status status = json_parse(&root, text_of(json), arena, error);
    if (!status)
        status = parse_keys(&out->keys, out->has_feature ? json_member(root, "clusteringColumns") : root,
                            &snapshot->schema, arena, error);
    if (status)
        error_add_context(error, "the table's clustering keys (ALTER TABLE CLUSTER BY sets new ones)");
    return status;
}

static Status format_keys(const char **out, const ColumnPathList *keys, bool as_domain, Arena *arena, Error *error)
{
    Buffer buffer = buffer_on(arena->budget);
    if (as_domain)
        json_open(&buffer, NULL, '{');
    json_open(&buffer, as_domain ? "clusteringColumns" : NULL, '[');
    for (size_t i = 0; i < keys->count; i++) {
        json_open(&buffer, NULL, '[');
        for (size_t j = 0; j < keys->items[i].depth; j++)
            json_put_string(&buffer, NULL, keys->items[i].physical_names[j]);
        json_close(&buffer, ']');
    }
    json_close(&buffer, ']');
    if (as_domain) {
        json_put_string(&buffer, "domainName", CLUSTERING_DOMAIN);
        json_close(&buffer, '}');
    }
    return json_finish(out, &buffer, arena, error);
}

Status clustering_write(Transaction *transaction, const ColumnPathList *keys, bool portable, Error *error)
{
    Arena *arena = transaction->arena;
    bool as_domain = protocol_has(&transaction->pending.protocol, "clustering") || (!portable && keys->count);
    if (as_domain && keys->count && transaction->pending.schema.partition_count)
        return FAIL_CLASS(
            error, STATUS_INVALID,
            transaction->base->schema.partition_count ? "DELTA_ALTER_TABLE_CLUSTER_BY_ON_PARTITIONED_TABLE_NOT_ALLOWED"
                                                      : "SPECIFY_CLUSTER_BY_WITH_PARTITIONED_BY_IS_NOT_ALLOWED",
            "a partitioned table can't have Spark's clustering feature. To cluster inside its partitions, "
            "use portable keys: run `shoal optimize --cluster-by`, or set the table "
            "property " PROPERTY_CLUSTERING_PORTABLE " to true. To drop the partitions, use ALTER TABLE ... REPLACE "
            "PARTITIONED BY WITH CLUSTER BY");
    const char *json;
    TRY(format_keys(&json, keys, as_domain, arena, error));
    Metadata metadata = transaction->pending.metadata;
    StringMap *configuration = &metadata.configuration;
    if (!as_domain && keys->count) {
        TRY(string_map_set(configuration, PROPERTY_CLUSTERING_PORTABLE, "true", arena, error));
        TRY(string_map_set(configuration, PROPERTY_CLUSTERING_COLUMNS, json, arena, error));
        return transaction_set_metadata(transaction, &metadata, NULL, error);
    }
    TRY(string_map_remove(configuration, PROPERTY_CLUSTERING_COLUMNS, arena, error));
    if (as_domain) {
        TRY(string_map_remove(configuration, PROPERTY_CLUSTERING_PORTABLE, arena, error));
        TRY(transaction_require_feature(transaction, "clustering", error));
        TRY(transaction_set_domain(transaction, CLUSTERING_DOMAIN, json, error));
    }
    if (configuration->count == transaction->pending.metadata.configuration.count)
        return STATUS_OK;
    return transaction_set_metadata(transaction, &metadata, NULL, error);
}
