#include "table/borrow.h"

#include <strings.h>

#include "delta/clustering.h"
#include "delta/features.h"
#include "delta/iceberg.h"
#include "table/filler.h"
#include "table/keys.h"
#include "table/ranks.h"
#include "table/widening.h"

bool property_is_bound_to_table(const char *key)
{
    static const char *const PREFIXES[] = {
        "delta.coordinatedCommits.",
        "delta.inCommitTimestampEnablement",
        "delta.redirect",
        "delta.requireCheckpointProtectionBeforeVersion",
        "delta.rowTracking",
        "delta.universalFormat.",
        PROPERTY_CLUSTERING_COLUMNS,
        PROPERTY_MAX_COLUMN_ID,
    };
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        if (strncasecmp(key, PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return true;
    return false;
}

static Status forget_files(const Type **type, Arena *arena, Error *error)
{
    static const char *const KEYS[] = {MAPPING_ID_KEY, MAPPING_NAME_KEY, NESTED_IDS_KEY, TYPE_CHANGES_KEY,
                                       IDENTITY_MARK_KEY};
    if (!type_is_nested(*type) || (*type)->is_variant || (*type)->annotation_json)
        return STATUS_OK;
    Field *fields = NULL;
    ALLOC(fields, (*type)->field_count, arena, error);
    for (size_t i = 0; i < (*type)->field_count; i++) {
        fields[i] = (*type)->fields[i];
        for (size_t key = 0; key < COUNT_OF(KEYS); key++)
            TRY(field_metadata_set(&fields[i], KEYS[key], NULL, arena, error));
        TRY(forget_files(&fields[i].type, arena, error));
    }
    return type_with_fields(type, *type, fields, (*type)->field_count, arena, error);
}

/* A table that is replaced keeps its features, since its earlier versions may need them. */
static Status borrow_protocol(Transaction *transaction, const Snapshot *source, Error *error)
{
    StringList features;
    if (transaction->base->version < 0)
        transaction->pending.protocol = source->protocol;
    TRY(protocol_features(&features, &source->protocol, transaction->arena, error));
    for (size_t i = 0; i < features.count; i++)
        TRY(transaction_require_feature(transaction, features.items[i], error));
    return STATUS_OK;
}

static Status borrow_metadata(Metadata *out, const Snapshot *base, const BorrowedDefinition *borrowed, Arena *arena,
                              Error *error)
{
    const StringMap *given = &borrowed->source->metadata.configuration;
    *out = base->metadata;
    out->description = borrowed->comment;
    out->partition_columns = borrowed->source->metadata.partition_columns;
    out->configuration = (StringMap){0};
    for (size_t i = 0; i < given->count; i++)
        if (!property_is_bound_to_table(given->items[i].key))
            PUSH(out->configuration, arena, error, given->items[i]);
    TRY(definition_carry_properties(&out->configuration, base, arena, error));
    /* The files may hold the source's row ids, which new names for those columns hide. */
    if (borrowed->with_files) {
        TRY(string_map_remove(&out->configuration, PROPERTY_ROW_ID_COLUMN, arena, error));
        TRY(string_map_remove(&out->configuration, PROPERTY_ROW_VERSION_COLUMN, arena, error));
    }
    return definition_set_properties(out, &borrowed->properties, arena, error);
}

static Status borrow_keys(Transaction *transaction, const BorrowedDefinition *borrowed, Error *error)
{
    const Snapshot *table = &transaction->pending;
    Arena *arena = transaction->arena;
    bool has_feature = protocol_has(&table->protocol, "clustering");
    if (has_feature && table->schema.partition_count)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CLUSTERING_REPLACE_TABLE_WITH_PARTITIONED_TABLE_NOT_ALLOWED",
                          "%s is partitioned, which a table with the clustering feature can't be. Choose another "
                          "place, or first use ALTER TABLE ... DROP FEATURE clustering",
                          borrowed->source->table.path);
    NamePathList names;
    ColumnPathList keys = {0};
    TRY(definition_keys(&names, borrowed->source, arena, error));
    for (size_t i = 0; i < names.count; i++) {
        ColumnPath key;
        TRY(schema_find_path(&key, &table->schema, &names.items[i], false, arena, error));
        PUSH(keys, arena, error, key);
    }
    if (borrowed->properties.count)
        TRY(keys_check_statistics(table, &keys, arena, error));
    if (has_feature || keys.count)
        TRY(clustering_write(transaction, &keys, true, error));
    return ranks_check(transaction, borrowed->source->properties.ranked_keys, error);
}

Status definition_borrow(Transaction *transaction, const BorrowedDefinition *borrowed, Error *error)
{
    const Snapshot *source = borrowed->source;
    Snapshot *pending = &transaction->pending;
    const Type *schema = source->schema.logical;
    Metadata metadata;
    TRY_IN(features_check(source, ACCESS_METADATA, error), error, "the new table would be like %s", source->table.path);
    TRY(borrow_protocol(transaction, source, error));
    TRY(borrow_metadata(&metadata, transaction->base, borrowed, transaction->arena, error));
    if (borrowed->with_files) { /* new metadata is judged as a change to what these files were written for */
        pending->schema = source->schema;
        pending->properties = source->properties;
        pending->files = source->files;
    } else {
        TRY(forget_files(&schema, transaction->arena, error));
    }
    TRY(transaction_set_metadata(transaction, &metadata, schema, error));
    return borrow_keys(transaction, borrowed, error);
}
