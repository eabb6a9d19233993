#include "delta/properties.h"

#include <strings.h>

#define DAY_MS INT64_C(86400000)

typedef enum {
    KIND_BOOL,
    KIND_FLAG,     /* PropertyFlag */
    KIND_COMPACT,  /* the same, or Databricks' "auto" and "legacy" for true */
    KIND_NUMBER,   /* int64_t, from `min` to `max` */
    KIND_SIZE,     /* int64_t bytes */
    KIND_INTERVAL, /* int64_t milliseconds */
    KIND_CHOICE,   /* bool: whether it is the second of the choices */
    KIND_MAPPING,
    KIND_CODEC, /* int64_t: the number of the choice */
    KIND_TEXT,
} PropertyKind;

#define UNREAD SIZE_MAX /* checked and kept for the engines that act on it */
#define AT(field) offsetof(TableProperties, field)

typedef struct {
    const char *key;
    PropertyKind kind;
    bool is_internal;
    size_t offset;
    int64_t min, max;
    const char *choices;   /* "a, b, c" */
    const char *yields_to; /* of an old spelling: the key that wins when a table has both */
    const char *refusal;   /* why Shoal doesn't set it; a table that has it from another engine keeps it */
} Property;

#define CODEC_NAMES "uncompressed, none, snappy, gzip, lz4, lz4_raw, zstd, brotli"
static const Codec CODECS[] = {CODEC_UNCOMPRESSED, CODEC_UNCOMPRESSED, CODEC_SNAPPY, CODEC_GZIP,
                               CODEC_LZ4_RAW,      CODEC_LZ4_RAW,      CODEC_ZSTD,   CODEC_BROTLI};

#define NO_UNIFORM "Shoal writes no Iceberg or Hudi metadata"
#define NO_COORDINATOR "Shoal doesn't commit through a coordinator"
#define NO_REDIRECT "Shoal doesn't follow a redirect to another table"

static const Property PROPERTIES[] = {
    {"delta.appendOnly", KIND_BOOL, .offset = AT(append_only)},
    {"delta.enableChangeDataFeed", KIND_BOOL, .offset = AT(change_data_feed)},
    {"delta.enableChangeDataCapture", KIND_BOOL, .offset = AT(change_data_feed),
     .yields_to = "delta.enableChangeDataFeed"},
    {"delta.enableDeletionVectors", KIND_BOOL, .offset = AT(deletion_vectors)},
    {"delta.enableRowTracking", KIND_BOOL, .offset = AT(row_tracking)},
    {"delta.rowTrackingSuspended", KIND_BOOL, true, .offset = AT(row_tracking_suspended)},
    {PROPERTY_ROW_ID_COLUMN, KIND_TEXT, true, .offset = UNREAD},
    {PROPERTY_ROW_VERSION_COLUMN, KIND_TEXT, true, .offset = UNREAD},
    {"delta.enableTypeWidening", KIND_BOOL, .offset = AT(type_widening)},
    {"delta.enableIcebergCompatV1", KIND_BOOL, .offset = AT(iceberg_v1)},
    {"delta.enableIcebergCompatV2", KIND_BOOL, .offset = AT(iceberg_v2)},
    {"delta.enableIcebergCompatV3", KIND_BOOL, .offset = AT(iceberg_v3)},
    {PROPERTY_UNIVERSAL_FORMATS, KIND_TEXT, .offset = AT(universal_formats), .refusal = NO_UNIFORM},
    {"delta.universalFormat.iceberg.atomicConversion.supported", KIND_BOOL, .offset = UNREAD},
    {"delta.castIcebergTimeType", KIND_BOOL, .offset = UNREAD},
    {"delta.ignoreIcebergBucketPartition", KIND_BOOL, .offset = UNREAD},
    {PROPERTY_MANIFESTS, KIND_BOOL, .offset = AT(symlink_manifests)},
    {"delta.enableMaterializePartitionColumnsFeature", KIND_BOOL, .offset = AT(materializes_partitions)},
    {PROPERTY_STORED_PARTITIONS, KIND_BOOL, .offset = AT(stores_partitions)},
    {"delta.coordinatedCommits.commitCoordinator-preview", KIND_TEXT, .offset = UNREAD, .refusal = NO_COORDINATOR},
    {"delta.coordinatedCommits.commitCoordinatorConf-preview", KIND_TEXT, .offset = UNREAD, .refusal = NO_COORDINATOR},
    {"delta.coordinatedCommits.tableConf-preview", KIND_TEXT, .offset = UNREAD, .refusal = NO_COORDINATOR},
    {"delta.redirectReaderWriter-preview", KIND_TEXT, .offset = UNREAD, .refusal = NO_REDIRECT},
    {"delta.redirectWriterOnly-preview", KIND_TEXT, .offset = UNREAD, .refusal = NO_REDIRECT},
    {"delta.enableVariantShredding", KIND_BOOL, .offset = AT(variant_shredding)},
    {"delta.isolationLevel", KIND_CHOICE, .offset = AT(write_serializable),
     .choices = "Serializable, WriteSerializable"},
    {PROPERTY_MAPPING_MODE, KIND_MAPPING, .offset = AT(column_mapping), .choices = "none, name, id"},
    {PROPERTY_MAX_COLUMN_ID, KIND_NUMBER, true, AT(max_column_id), .max = INT32_MAX},
    {"delta.enableInCommitTimestamps", KIND_BOOL, .offset = AT(in_commit_timestamps)},
    {PROPERTY_TIMESTAMPS_SINCE_VERSION, KIND_NUMBER, true, AT(in_commit_timestamps_since_version), .max = INT64_MAX},
    {PROPERTY_TIMESTAMPS_SINCE_MS, KIND_NUMBER, true, AT(in_commit_timestamps_since_ms), .max = INT64_MAX},
    {"delta.checkpointInterval", KIND_NUMBER, .offset = AT(checkpoint_interval), .min = 1, .max = INT32_MAX},
    {"delta.checkpointPolicy", KIND_CHOICE, .offset = AT(v2_checkpoints), .choices = "classic, v2"},
    {"delta.checkpoint.writeStatsAsJson", KIND_BOOL, .offset = AT(checkpoint_stats_as_json)},
    {"delta.checkpoint.writeStatsAsStruct", KIND_FLAG, .offset = AT(checkpoint_stats_as_struct)},
    {"delta.requireCheckpointProtectionBeforeVersion", KIND_NUMBER, true, AT(checkpoints_protected_before_version),
     .max = INT64_MAX},
    {"delta.enableExpiredLogCleanup", KIND_BOOL, .offset = AT(expired_log_cleanup)},
    {"delta.logRetentionDuration", KIND_INTERVAL, .offset = AT(log_retention_ms)},
    {"delta.deletedFileRetentionDuration", KIND_INTERVAL, .offset = AT(deleted_file_retention_ms)},
    {"delta.setTransactionRetentionDuration", KIND_INTERVAL, .offset = AT(app_transaction_retention_ms)},
    {"delta.checkpointRetentionDuration", KIND_INTERVAL, .offset = UNREAD},
    {"delta.sampleRetentionDuration", KIND_INTERVAL, .offset = UNREAD},
    {"delta.dropFeatureTruncateHistory.retentionDuration", KIND_INTERVAL, .offset = UNREAD},
    {"delta.enableFullRetentionRollback", KIND_BOOL, .offset = UNREAD},
    {"delta.dataSkippingNumIndexedCols", KIND_NUMBER, .offset = AT(indexed_column_count), .min = -1, .max = INT32_MAX},
    {PROPERTY_STATS_COLUMNS, KIND_TEXT, .offset = AT(stats_columns)},
    {"delta.dataSkippingStringPrefixLength", KIND_NUMBER, .offset = AT(string_prefix_length), .max = INT32_MAX},
    {"delta.stats.extended.collect", KIND_BOOL, .offset = UNREAD},
    {"delta.stats.extended.inject", KIND_BOOL, .offset = UNREAD},
    {"delta.randomizeFilePrefixes", KIND_BOOL, .offset = AT(randomize_file_prefixes)},
    {"delta.randomPrefixLength", KIND_NUMBER, .offset = AT(random_prefix_length), .min = 1, .max = INT32_MAX},
    {"delta.targetFileSize", KIND_SIZE, .offset = AT(target_file_size_bytes)},
    {PROPERTY_ADAPTIVE_FILE_SIZE, KIND_SIZE, .offset = AT(adaptive_file_size_bytes)},
    {"delta.tuneFileSizesForRewrites", KIND_BOOL, .offset = UNREAD},
    {"delta.autoOptimize", KIND_FLAG, .offset = AT(auto_optimize)},
    {"delta.autoOptimize.optimizeWrite", KIND_FLAG, .offset = AT(optimize_write)},
    {"delta.autoOptimize.autoCompact", KIND_COMPACT, .offset = AT(auto_compact)},
    {"delta.parquet.vorder.enabled", KIND_FLAG, .offset = AT(vorder)},
    {"delta.parquet.compression.codec", KIND_CODEC, .offset = AT(codec), .choices = CODEC_NAMES},
    {"delta.parquet.format.version", KIND_TEXT, .offset = UNREAD},
    {"delta.minReaderVersion", KIND_NUMBER, .offset = UNREAD, .min = 1, .max = 3},
    {"delta.minWriterVersion", KIND_NUMBER, .offset = UNREAD, .min = 1, .max = 7},
    {PROPERTY_IGNORE_DEFAULTS, KIND_BOOL, .offset = UNREAD},
    {PROPERTY_CLUSTERING_AUTO, KIND_BOOL, .offset = AT(auto_clustering)},
    {PROPERTY_CLUSTERING_PORTABLE, KIND_BOOL, .offset = AT(portable_clustering)},
    {"shoal.clustering.onWrite", KIND_BOOL, .offset = AT(clusters_on_write)},
    {PROPERTY_CLUSTERING_COLUMNS, KIND_TEXT, true, .offset = UNREAD},
    {"shoal.clustering.workload", KIND_TEXT, .offset = UNREAD},
    {PROPERTY_CLUSTERING_RANKED, KIND_TEXT, .offset = AT(ranked_keys)},
    {PROPERTY_DATABRICKS_RANKED, KIND_TEXT, .offset = AT(ranked_keys), .yields_to = PROPERTY_CLUSTERING_RANKED},
    {PROPERTY_BLOOM_COLUMNS, KIND_TEXT, .offset = AT(bloom_columns)},
    {"shoal.maintain.enabled", KIND_FLAG, .offset = AT(maintained)},
    {"shoal.rowGroup.rows", KIND_NUMBER, .offset = AT(row_group_rows), .min = LEAST_ROW_GROUP_LIMIT,
     .max = MOST_ROW_GROUP_LIMIT},
};

static const TableProperties DEFAULTS = {
    .checkpoint_interval = 10,
    .checkpoint_stats_as_json = true,
    .expired_log_cleanup = true,
    .log_retention_ms = 30 * DAY_MS,
    .deleted_file_retention_ms = 7 * DAY_MS,
    .app_transaction_retention_ms = -1,
    .indexed_column_count = 32,
    .string_prefix_length = 32,
    .random_prefix_length = 2,
    .codec = -1,
};

static const Property *find_property(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(PROPERTIES); i++)
        if (strcasecmp(key, PROPERTIES[i].key) == 0)
            return &PROPERTIES[i];
    return NULL;
}

static bool has_prefix(const char *key, const char *prefix)
{
    return strncasecmp(key, prefix, strlen(prefix)) == 0;
}

static bool is_word(Text text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

static Text next_word(const char **at, const char *separators)
{
    *at += strspn(*at, separators);
    Text word = {*at, strcspn(*at, separators)};
    *at += word.size;
    return word;
}

/* The number of the choice that `value` is, with its proper spelling; or -1. */
static int find_choice(const char *choices, const char *value, Text *spelling)
{
    for (int i = 0; (*spelling = next_word(&choices, ", ")).size; i++)
        if (is_word(*spelling, value))
            return i;
    return -1;
}

/* "interval 1 week 2 days"; the first word is optional. Months and years have no fixed length. */
static bool parse_interval(const char *at, int64_t *out_ms)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {{"week", 7 * DAY_MS * 1000000},
                 {"day", DAY_MS * 1000000},
                 {"hour", INT64_C(3600000000000)},
                 {"minute", INT64_C(60000000000)},
                 {"second", 1000000000},
                 {"millisecond", 1000000},
                 {"microsecond", 1000},
                 {"nanosecond", 1}};
    int128 total_ns = 0;
    Text number = next_word(&at, " \t");
    if (is_word(number, "interval"))
        number = next_word(&at, " \t");
    do {
        Text unit = next_word(&at, " \t");
        unit.size -= text_ends_with(unit, "s") || text_ends_with(unit, "S");
        size_t i = 0;
        while (i < COUNT_OF(units) && !is_word(unit, units[i].name))
            i++;
        int64_t count;
        if (i == COUNT_OF(units) || !parse_int64(number, &count) || count < 0)
            return false;
        total_ns += (int128)count * units[i].ns;
        if (total_ns / 1000000 > INT64_MAX / 2)
            return false;
    } while ((number = next_word(&at, " \t")).size);
    *out_ms = (int64_t)(total_ns / 1000000);
    return true;
}

/* Flags and choices come out as their number. */
static Status parse_value(int64_t *out, const Property *property, const char *value, Error *error)
{
    Text text = text_of(value), spelling;
    bool flag = true;
    const char *allowed = property->choices;
    switch (property->kind) {
    case KIND_BOOL:
    case KIND_FLAG:
    case KIND_COMPACT:
        allowed = "true or false";
        if (!parse_bool(text, &flag) &&
            (property->kind != KIND_COMPACT || find_choice("auto, legacy", value, &spelling) < 0))
            break;
        *out = flag;
        return STATUS_OK;
    case KIND_NUMBER:
        if (parse_int64(text, out) && *out >= property->min && *out <= property->max)
            return STATUS_OK;
        return FAIL(error, STATUS_INVALID, "%s is '%s', but must be a whole number from %lld to %lld", property->key,
                    value, (long long)property->min, (long long)property->max);
    case KIND_SIZE:
        allowed = "a size over 0 and up to 1t, such as 1073741824b, 1048576k, 1024m or 1g";
        if (parse_size(text, 1, out) && *out > 0 && *out <= TIB)
            return STATUS_OK;
        break;
    case KIND_INTERVAL:
        allowed = "an interval in weeks, days, hours, minutes, seconds or milliseconds, such as 'interval 7 days'";
        if (parse_interval(value, out))
            return STATUS_OK;
        break;
    case KIND_CHOICE:
    case KIND_MAPPING:
    case KIND_CODEC:
        if ((*out = find_choice(property->choices, value, &spelling)) >= 0)
            return STATUS_OK;
        break;
    case KIND_TEXT:
        return STATUS_OK;
    }
    return FAIL(error, STATUS_INVALID, "%s is '%s', but must be %s%s", property->key, value,
                property->choices ? "one of " : "", allowed);
}

static void store_value(TableProperties *properties, const Property *property, const char *value, int64_t number)
{
    if (property->offset == UNREAD)
        return;
    void *field = (char *)properties + property->offset;
    if (property->kind == KIND_BOOL || property->kind == KIND_CHOICE)
        *(bool *)field = number == 1;
    else if (property->kind == KIND_FLAG || property->kind == KIND_COMPACT)
        *(PropertyFlag *)field = number ? FLAG_TRUE : FLAG_FALSE;
    else if (property->kind == KIND_MAPPING)
        *(ColumnMapping *)field = (ColumnMapping)number;
    else if (property->kind == KIND_TEXT)
        *(const char **)field = value;
    else
        *(int64_t *)field = number;
}

static bool is_set(const StringMap *configuration, const char *key)
{
    for (size_t i = 0; i < configuration->count; i++)
        if (configuration->items[i].value && strcasecmp(configuration->items[i].key, key) == 0)
            return true;
    return false;
}

/* The default isolation is the strictest level there is, and the protocol lets a writer choose another codec. */
static bool has_safe_default(const Property *property)
{
    return property->offset == AT(write_serializable) || property->kind == KIND_CODEC;
}

Status properties_parse(TableProperties *out, const StringMap *configuration, Arena *arena, Error *error)
{
    *out = DEFAULTS;
    for (size_t i = 0; i < configuration->count; i++) {
        const StringPair *pair = &configuration->items[i];
        const Property *property = find_property(pair->key);
        if (!property || !pair->value || property->offset == UNREAD ||
            (property->yields_to && is_set(configuration, property->yields_to)))
            continue;
        int64_t number = 0;
        if (!parse_value(&number, property, pair->value, error))
            store_value(out, property, pair->value, number);
        else if (property->kind == KIND_MAPPING) /* no default could stand in: it decides what the files mean */
            return error->status;
        else if (!has_safe_default(property))
            NEED(out->problem = arena_strdup(arena, error->message), arena, error);
    }
    return STATUS_OK;
}

bool properties_codec(const TableProperties *properties, Codec *codec)
{
    if (properties->codec >= 0)
        *codec = CODECS[properties->codec];
    return properties->codec >= 0;
}

bool property_is_protocol_request(const char *key)
{
    return has_prefix(key, PROPERTY_FEATURE_PREFIX) || strcasecmp(key, "delta.minReaderVersion") == 0 ||
           strcasecmp(key, "delta.minWriterVersion") == 0 || strcasecmp(key, PROPERTY_IGNORE_DEFAULTS) == 0;
}

static Status refuse_unknown(const char *key, Error *error)
{
    const char *nearest = PROPERTIES[0].key;
    for (size_t i = 1; i < COUNT_OF(PROPERTIES); i++)
        if (!PROPERTIES[i].is_internal && names_distance(key, PROPERTIES[i].key) < names_distance(key, nearest))
            nearest = PROPERTIES[i].key;
    if (names_distance(key, nearest) <= 4)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_UNKNOWN_CONFIGURATION",
                          "unknown table property %s; did you mean %s?", key, nearest);
    return FAIL_CLASS(error, STATUS_INVALID, "DELTA_UNKNOWN_CONFIGURATION",
                      "the table property %s is unknown or not supported. Keys of your own must not begin with "
                      "\"delta.\" or \"shoal.\"",
                      key);
}

Status properties_unset(StringMap *configuration, const char *key, bool *was_set, Arena *arena, Error *error)
{
    const Property *property = find_property(key);
    if (has_prefix(key, PROPERTY_CONSTRAINT_PREFIX))
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CANNOT_MODIFY_TABLE_PROPERTY",
                          "%s can't be changed as a property; use ALTER TABLE ADD or DROP CONSTRAINT", key);
    if (property && property->is_internal)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CANNOT_MODIFY_TABLE_PROPERTY",
                          "%s is kept by the engine, and can't be changed by hand", property->key);
    const StringMap before = *configuration;
    for (size_t i = 0; i < before.count; i++)
        if ((property ? strcasecmp : strcmp)(before.items[i].key, key) == 0)
            TRY(string_map_remove(configuration, before.items[i].key, arena, error));
    *was_set = configuration->count < before.count;
    return STATUS_OK;
}

Status properties_set(StringMap *configuration, const char *key, const char *value, Arena *arena, Error *error)
{
    const Property *property = find_property(key);
    StringMap others = *configuration;
    bool was_set;
    TRY(properties_unset(&others, key, &was_set, arena, error));
    Text spelling;
    if (property && property->refusal)
        return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_UNKNOWN_CONFIGURATION",
                          "%s, so it doesn't set %s. Set it with Spark", property->refusal, property->key);
    if (property) {
        int64_t number;
        TRY(parse_value(&number, property, value, error));
        key = property->key;
        /* delta-rs matches these by their exact spelling. */
        if (property->choices && find_choice(property->choices, value, &spelling) >= 0)
            NEED(value = arena_copy(arena, spelling.data, spelling.size), arena, error);
        bool flag;
        if (property->kind <= KIND_COMPACT && parse_bool(text_of(value), &flag))
            value = flag ? "true" : "false";
    } else if (has_prefix(key, PROPERTY_FEATURE_PREFIX)) {
        if (find_choice("supported, enabled", value, &spelling) < 0)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_UNSUPPORTED_FEATURE_STATUS",
                              "%s is '%s', but must be 'supported'", key, value);
    } else if (has_prefix(key, "delta.") || has_prefix(key, "shoal.")) {
        return refuse_unknown(key, error);
    }
    if (!string_map_get(configuration, key))
        *configuration = others;
    return string_map_set(configuration, key, value, arena, error);
}
