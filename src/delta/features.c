#include "delta/features.h"

#include <stdlib.h>
#include <strings.h>

#include "delta/manifest.h"

enum { READER_FEATURES_VERSION = 3, WRITER_FEATURES_VERSION = 7 };

static bool any_field(const Type *type, bool (*test)(const Type *parent, const Field *field, const char *key),
                      const char *key)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (test(type, &type->fields[i], key) || any_field(type->fields[i].type, test, key))
            return true;
    return false;
}

static bool has_key(const Type *parent, const Field *field, const char *key)
{
    return parent->id == TYPE_STRUCT && field_metadata_has(field, key);
}

static bool is_constrained(const Type *parent, const Field *field, const char *key)
{
    return type_has_columns(parent) && (!field->nullable || field_metadata_has(field, key));
}

static bool is_ntz(const Type *parent, const Field *field, const char *key)
{
    (void)parent, (void)key;
    return field->type->id == TYPE_TIMESTAMP_NTZ;
}

static bool has_constraints(const Snapshot *snapshot)
{
    const StringMap *configuration = &snapshot->metadata.configuration;
    for (size_t i = 0; i < configuration->count; i++)
        if (strncasecmp(configuration->items[i].key, PROPERTY_CONSTRAINT_PREFIX, strlen(PROPERTY_CONSTRAINT_PREFIX)) ==
            0)
            return true;
    return false;
}

#define USED_WHEN(name, condition)      \
    static bool name(const Snapshot *s) \
    {                                   \
        return condition;               \
    }

USED_WHEN(is_append_only, s->properties.append_only)
USED_WHEN(has_invariants, any_field(s->schema.logical, is_constrained, "delta.invariants"))
USED_WHEN(has_change_feed, s->properties.change_data_feed)
USED_WHEN(has_generated, any_field(s->schema.logical, has_key, "delta.generationExpression"))
USED_WHEN(has_mapping, s->properties.column_mapping != MAPPING_NONE)
USED_WHEN(has_identity, any_field(s->schema.logical, has_key, "delta.identity.start"))
USED_WHEN(has_defaults, any_field(s->schema.logical, has_key, "CURRENT_DEFAULT"))
USED_WHEN(has_collations, type_holds_collation(s->schema.logical))
USED_WHEN(has_vectors, s->properties.deletion_vectors)
USED_WHEN(has_ntz, any_field(s->schema.logical, is_ntz, NULL))
USED_WHEN(has_row_tracking, s->properties.row_tracking)
USED_WHEN(has_v2_checkpoints, s->properties.v2_checkpoints)
USED_WHEN(has_commit_timestamps, s->properties.in_commit_timestamps)
USED_WHEN(has_iceberg_v1, s->properties.iceberg_v1)
USED_WHEN(has_iceberg_v2, s->properties.iceberg_v2)
USED_WHEN(has_iceberg_v3, s->properties.iceberg_v3)
USED_WHEN(has_shredding, s->properties.variant_shredding)
USED_WHEN(has_variants, type_holds_variant(s->schema.logical))
USED_WHEN(materializes_partitions, s->properties.materializes_partitions)
USED_WHEN(has_widening, s->properties.type_widening)

typedef struct {
    const char *name;
    bool for_readers;
    int legacy_writer_version;                 /* the lowest that implies it; 0 for none */
    bool (*is_used)(const Snapshot *snapshot); /* NULL: whenever the protocol has it, and never added unasked */
    bool shapes_files;                         /* data files that were written without it don't meet its rules */
    const char *needs;
} Feature;

static const Feature FEATURES[] = {
    {"deletionVectors", true, .is_used = has_vectors},
    {"timestampNtz", true, .is_used = has_ntz},
    {"v2Checkpoint", true, .is_used = has_v2_checkpoints},
    {"typeWidening", true, .is_used = has_widening},
    {"typeWidening-preview", .for_readers = true},
    {"vacuumProtocolCheck", .for_readers = true},
    {"variantType", true, .is_used = has_variants},
    {"variantType-preview", .for_readers = true},
    {"variantShredding", true, .is_used = has_shredding, .needs = "variantType"},
    {"variantShredding-preview", .for_readers = true},
    {.name = "domainMetadata"},
    {"clustering", .needs = "domainMetadata"},
    {"inCommitTimestamp", .is_used = has_commit_timestamps},
    {.name = "checkpointProtection"},
    {"rowTracking", .is_used = has_row_tracking, .needs = "domainMetadata"},
    {"allowColumnDefaults", .is_used = has_defaults},
    {"collations", .is_used = has_collations, .needs = "domainMetadata"},
    {"collations-preview", .needs = "domainMetadata"},
    {"icebergCompatV1", .is_used = has_iceberg_v1, .shapes_files = true},
    {"icebergCompatV2", .is_used = has_iceberg_v2, .shapes_files = true},
    {"icebergCompatV3", .is_used = has_iceberg_v3, .shapes_files = true},
    {"materializePartitionColumns", .is_used = materializes_partitions, .shapes_files = true},
    /* These come last: on a table that lists its features, they are added without those of lower versions. */
    {"appendOnly", false, 2, .is_used = is_append_only},
    {"invariants", false, 2, .is_used = has_invariants},
    {"checkConstraints", false, 3, .is_used = has_constraints},
    {"changeDataFeed", false, 4, .is_used = has_change_feed},
    {"generatedColumns", false, 4, .is_used = has_generated},
    {"columnMapping", true, 5, .is_used = has_mapping},
    {"identityColumns", false, 6, .is_used = has_identity},
};

static const Feature *find_feature(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(FEATURES); i++)
        if (strcasecmp(name, FEATURES[i].name) == 0)
            return &FEATURES[i];
    return NULL;
}

static bool is_listed(const StringList *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcasecmp(list->items[i], name) == 0)
            return true;
    return false;
}

static bool is_implied(const Protocol *protocol, const Feature *feature)
{
    if (!feature || !feature->legacy_writer_version || protocol->writer_version >= WRITER_FEATURES_VERSION)
        return false;
    return protocol->writer_version >= feature->legacy_writer_version &&
           (!feature->for_readers || protocol->reader_version >= 2);
}

bool protocol_has(const Protocol *protocol, const char *feature)
{
    return is_listed(&protocol->writer_features, feature) || is_listed(&protocol->reader_features, feature) ||
           is_implied(protocol, find_feature(feature));
}

const char *protocol_gained_file_rule(const Protocol *before, const Protocol *after)
{
    for (const Feature *feature = FEATURES; feature < FEATURES + COUNT_OF(FEATURES); feature++)
        if (feature->shapes_files && protocol_has(after, feature->name) && !protocol_has(before, feature->name))
            return feature->name;
    return NULL;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Never in place: protocols are copied by value. */
static Status list_feature(StringList *list, const char *name, Arena *arena, Error *error)
{
    if (is_listed(list, name))
        return STATUS_OK;
    list->capacity = list->count;
    PUSH(*list, arena, error, name);
    qsort((void *)list->items, list->count, sizeof *list->items, by_name);
    return STATUS_OK;
}

Status protocol_features(StringList *out, const Protocol *protocol, Arena *arena, Error *error)
{
    *out = (StringList){0};
    for (size_t i = 0; i < protocol->writer_features.count; i++)
        TRY(list_feature(out, protocol->writer_features.items[i], arena, error));
    for (size_t i = 0; i < protocol->reader_features.count; i++)
        TRY(list_feature(out, protocol->reader_features.items[i], arena, error));
    for (size_t i = 0; i < COUNT_OF(FEATURES); i++)
        if (is_implied(protocol, &FEATURES[i]))
            TRY(list_feature(out, FEATURES[i].name, arena, error));
    return STATUS_OK;
}

static Status refuse_version(const Protocol *protocol, const char *verb, Error *error)
{
    return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_INVALID_PROTOCOL_VERSION",
                      "cannot %s a table of protocol version (reader %lld, writer %lld): Shoal supports reader "
                      "versions 1 to 3 and writer versions 1 to 7",
                      verb, (long long)protocol->reader_version, (long long)protocol->writer_version);
}

Status protocol_check_readable(const Protocol *protocol, Error *error)
{
    if (protocol->reader_version < 1 || protocol->reader_version > READER_FEATURES_VERSION)
        return refuse_version(protocol, "read", error);
    for (size_t i = 0; i < protocol->reader_features.count; i++) {
        const Feature *feature = find_feature(protocol->reader_features.items[i]);
        if (!feature)
            return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_UNSUPPORTED_FEATURES_FOR_READ",
                              "the table has the reader feature %s, which Shoal does not support; use an engine that "
                              "does",
                              protocol->reader_features.items[i]);
    }
    return STATUS_OK;
}

static Status refuse_feature(const char *name, TableAccess access, Error *error)
{
    static const char *const deeds[] = {
        [ACCESS_METADATA] = "commit to",
        [ACCESS_REWRITE] = "rewrite the files of",
        [ACCESS_APPEND] = "add rows to",
        [ACCESS_CHANGE] = "change or remove the rows of",
    };
    return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_UNSUPPORTED_FEATURES_FOR_WRITE",
                      "Shoal cannot %s a table that uses the feature %s; use an engine that supports it", deeds[access],
                      name);
}

/* A rewrite needs every column. New rows can leave one out, unless it is nested or tells their partition. */
static Status check_types_known(const TableSchema *schema, TableAccess access, Error *error)
{
    for (size_t i = 0; schema->logical && i < schema->logical->field_count; i++) {
        const Field *column = &schema->logical->fields[i];
        if (access == ACCESS_REWRITE || schema_partition_index(schema, i) >= 0 ||
            (access == ACCESS_APPEND && type_is_nested(column->type)))
            TRY(column_check_known(column, error));
    }
    return STATUS_OK;
}

Status features_check(const Snapshot *snapshot, TableAccess access, Error *error)
{
    const Protocol *protocol = &snapshot->protocol;
    TRY(protocol_check_readable(protocol, error));
    if (access == ACCESS_READ)
        return STATUS_OK;
    if (protocol->writer_version < 1 || protocol->writer_version > WRITER_FEATURES_VERSION)
        return refuse_version(protocol, "write", error);
    for (size_t i = 0; i < protocol->writer_features.count; i++)
        if (!find_feature(protocol->writer_features.items[i]))
            return refuse_feature(protocol->writer_features.items[i], access, error);
    if (access == ACCESS_CHANGE && snapshot->properties.append_only)
        return FAIL_CLASS(
            error, STATUS_INVALID, "DELTA_CANNOT_MODIFY_APPEND_ONLY",
            "the table only allows appends; to change or remove rows, first set delta.appendOnly to false");
    if (access == ACCESS_METADATA)
        return STATUS_OK;
    TRY(check_types_known(&snapshot->schema, access, error));
    if (snapshot->properties.symlink_manifests)
        TRY(manifests_check(snapshot, &(AddFileList){0}, error));
    if (snapshot->properties.problem)
        return FAIL(error, STATUS_INVALID, "the table property %s. Mend it with ALTER TABLE SET TBLPROPERTIES",
                    snapshot->properties.problem);
    return STATUS_OK;
}

/* At the versions that list their features, what the old ones implied has to be listed. */
static Status raise_versions(Protocol *protocol, int64_t reader, int64_t writer, Arena *arena, Error *error)
{
    if (reader >= READER_FEATURES_VERSION)
        writer = WRITER_FEATURES_VERSION;
    if (writer >= WRITER_FEATURES_VERSION && protocol->writer_version < writer) {
        StringList implied;
        TRY(protocol_features(&implied, protocol, arena, error));
        protocol->writer_features = implied;
    }
    if (reader >= READER_FEATURES_VERSION && protocol->reader_version < reader &&
        protocol_has(protocol, "columnMapping"))
        TRY(list_feature(&protocol->reader_features, "columnMapping", arena, error));
    protocol->reader_version = MAX(protocol->reader_version, reader);
    protocol->writer_version = MAX(protocol->writer_version, writer);
    return STATUS_OK;
}

Status protocol_add(Protocol *protocol, const char *name, Arena *arena, Error *error)
{
    const Feature *feature = find_feature(name);
    if (!feature)
        return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_UNSUPPORTED_FEATURES_IN_CONFIG",
                          "the table feature %s is unknown, or not supported by Shoal", name);
    if (feature->needs)
        TRY(protocol_add(protocol, feature->needs, arena, error));
    if (protocol_has(protocol, name))
        return STATUS_OK;
    int legacy = feature->legacy_writer_version;
    int reader = !feature->for_readers ? 1 : legacy ? 2 : READER_FEATURES_VERSION;
    TRY(raise_versions(protocol, reader, legacy ? legacy : WRITER_FEATURES_VERSION, arena, error));
    if (protocol->writer_version >= WRITER_FEATURES_VERSION)
        TRY(list_feature(&protocol->writer_features, feature->name, arena, error));
    if (protocol->reader_version >= READER_FEATURES_VERSION && feature->for_readers)
        TRY(list_feature(&protocol->reader_features, feature->name, arena, error));
    return STATUS_OK;
}

bool feature_is_legacy(const char *name)
{
    const Feature *feature = find_feature(name);
    return feature && feature->legacy_writer_version;
}

const char *protocol_dependent(const Protocol *protocol, const char *name)
{
    for (const Feature *feature = FEATURES; feature < FEATURES + COUNT_OF(FEATURES); feature++)
        if (feature->needs && strcasecmp(feature->needs, name) == 0 && protocol_has(protocol, feature->name))
            return feature->name;
    return NULL;
}

static bool implies_exactly(const Protocol *legacy, const StringList *features)
{
    size_t count = 0;
    for (const Feature *feature = FEATURES; feature < FEATURES + COUNT_OF(FEATURES); feature++) {
        if (is_implied(legacy, feature) != is_listed(features, feature->name))
            return false;
        count += is_implied(legacy, feature);
    }
    return count == features->count;
}

Status protocol_remove(Protocol *protocol, const char *name, Arena *arena, Error *error)
{
    StringList kept = {0};
    for (size_t i = 0; i < protocol->writer_features.count; i++)
        if (strcasecmp(protocol->writer_features.items[i], name) != 0)
            PUSH(kept, arena, error, protocol->writer_features.items[i]);
    protocol->writer_features = kept;
    Protocol legacy = {.reader_version = protocol->reader_version, .writer_version = 1};
    while (legacy.writer_version < WRITER_FEATURES_VERSION && !implies_exactly(&legacy, &kept))
        legacy.writer_version++;
    if (legacy.reader_version < READER_FEATURES_VERSION && legacy.writer_version < WRITER_FEATURES_VERSION)
        *protocol = legacy;
    return STATUS_OK;
}

static Status honour_requests(Protocol *protocol, StringMap *configuration, Arena *arena, Error *error)
{
    const StringMap given = *configuration;
    const size_t prefix_size = strlen(PROPERTY_FEATURE_PREFIX);
    int64_t reader = 1, writer = 2;
    for (size_t i = 0; i < given.count; i++) {
        const char *key = given.items[i].key;
        int64_t *version = strcasecmp(key, "delta.minReaderVersion") == 0   ? &reader
                           : strcasecmp(key, "delta.minWriterVersion") == 0 ? &writer
                                                                            : NULL;
        if (!property_is_protocol_request(key) ||
            (version && (!given.items[i].value || !parse_int64(text_of(given.items[i].value), version))))
            continue;
        if (strncasecmp(key, PROPERTY_FEATURE_PREFIX, prefix_size) == 0)
            TRY(protocol_add(protocol, key + prefix_size, arena, error));
        TRY(string_map_remove(configuration, key, arena, error));
    }
    return configuration->count < given.count ? raise_versions(protocol, reader, writer, arena, error) : STATUS_OK;
}

Status protocol_serve(Snapshot *snapshot, Arena *arena, Error *error)
{
    Protocol *protocol = &snapshot->protocol;
    TRY(honour_requests(protocol, &snapshot->metadata.configuration, arena, error));
    for (const Feature *feature = FEATURES; feature < FEATURES + COUNT_OF(FEATURES); feature++) {
        const char *preview = arena_printf(arena, "%s-preview", feature->name);
        NEED(preview, arena, error);
        if (feature->is_used && feature->is_used(snapshot) && !protocol_has(protocol, preview))
            TRY(protocol_add(protocol, feature->name, arena, error));
    }
    return STATUS_OK;
}
