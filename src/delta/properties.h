/* Table properties, typed. Keys match without case. */
#pragma once

#include "delta/schema.h"
#include "parquet/metadata.h"

typedef enum { FLAG_UNSET, FLAG_FALSE, FLAG_TRUE } PropertyFlag;

#define PROPERTY_ADAPTIVE_FILE_SIZE "delta.targetFileSize.adaptive"
#define PROPERTY_CLUSTERING_PORTABLE "shoal.clustering.portable"
#define PROPERTY_CLUSTERING_AUTO "shoal.clustering.auto"
#define PROPERTY_CLUSTERING_COLUMNS "shoal.clustering.columns"
#define PROPERTY_CLUSTERING_RANKED "shoal.clustering.ranked"
#define PROPERTY_DATABRICKS_RANKED "delta.liquid.hierarchicalClusteringColumns"
#define PROPERTY_BLOOM_COLUMNS "shoal.bloomFilter.columns"
#define PROPERTY_STATS_COLUMNS "delta.dataSkippingStatsColumns"
#define PROPERTY_MAPPING_MODE "delta.columnMapping.mode"
#define PROPERTY_MAX_COLUMN_ID "delta.columnMapping.maxColumnId"
#define PROPERTY_TIMESTAMPS_SINCE_VERSION "delta.inCommitTimestampEnablementVersion"
#define PROPERTY_TIMESTAMPS_SINCE_MS "delta.inCommitTimestampEnablementTimestamp"
#define PROPERTY_ROW_ID_COLUMN "delta.rowTracking.materializedRowIdColumnName"
#define PROPERTY_ROW_VERSION_COLUMN "delta.rowTracking.materializedRowCommitVersionColumnName"
#define PROPERTY_UNIVERSAL_FORMATS "delta.universalFormat.enabledFormats"
#define PROPERTY_MANIFESTS "delta.compatibility.symlinkFormatManifest.enabled"
#define PROPERTY_STORED_PARTITIONS "delta.writePartitionColumnsToParquet"
#define PROPERTY_IGNORE_DEFAULTS "delta.ignoreProtocolDefaults"
#define PROPERTY_FEATURE_PREFIX "delta.feature."
#define PROPERTY_CONSTRAINT_PREFIX "delta.constraints."

/* The bounds of a limit on a row group's rows. Smaller row groups would be mostly footer. */
enum { LEAST_ROW_GROUP_LIMIT = 1000, MOST_ROW_GROUP_LIMIT = 100 * 1000 * 1000 };

/* Each holds Delta's default when its property is absent. */
typedef struct {
    bool append_only;
    bool change_data_feed;
    bool deletion_vectors; /* new ones may be written */
    bool row_tracking, row_tracking_suspended;
    bool type_widening, variant_shredding;
    bool iceberg_v1, iceberg_v2, iceberg_v3;
    const char *universal_formats; /* UniForm's list, such as "iceberg"; NULL or empty for none */
    bool symlink_manifests;
    bool materializes_partitions, stores_partitions; /* by the table feature, and without it */
    bool write_serializable;                         /* delta.isolationLevel */
    ColumnMapping column_mapping;
    int64_t max_column_id;

    bool in_commit_timestamps;
    int64_t in_commit_timestamps_since_version, in_commit_timestamps_since_ms; /* 0: since the table began */

    int64_t checkpoint_interval;
    bool v2_checkpoints; /* delta.checkpointPolicy */
    bool checkpoint_stats_as_json;
    PropertyFlag checkpoint_stats_as_struct;
    int64_t checkpoints_protected_before_version;
    bool expired_log_cleanup;
    int64_t log_retention_ms, deleted_file_retention_ms;
    int64_t app_transaction_retention_ms; /* -1: for ever */

    int64_t indexed_column_count; /* -1: all */
    const char *stats_columns;    /* NULL when unset */
    int64_t string_prefix_length;
    bool randomize_file_prefixes;
    int64_t random_prefix_length;
    int64_t codec; /* see properties_codec */

    int64_t target_file_size_bytes, adaptive_file_size_bytes; /* 0 when unset */
    PropertyFlag auto_optimize;                               /* the legacy delta.autoOptimize */
    PropertyFlag optimize_write, auto_compact, vorder;
    PropertyFlag maintained; /* false opts out of MAINTAIN */
    bool portable_clustering, auto_clustering, clusters_on_write;
    const char *ranked_keys, *bloom_columns; /* lists of columns; NULL when unset */
    int64_t row_group_rows;                  /* the most; 0 when unset */

    /* What is wrong with a stored value, whose default then stands in; NULL when nothing is. Such a table can be read
     * and its properties mended, but features_check lets nothing else be written.
     */
    const char *problem;
} TableProperties;

MUST_CHECK Status properties_parse(TableProperties *out, const StringMap *configuration, Arena *arena, Error *error);

/* Replaces *codec with the one that delta.parquet.compression.codec names. False when it names none that Shoal has. */
bool properties_codec(const TableProperties *properties, Codec *codec);
static inline bool properties_checkpoint_is_due(const TableProperties *properties, int64_t version)
{
    return version > 0 && version % properties->checkpoint_interval == 0;
}

/* Whether the key asks for a protocol version or a feature, and so is never stored. */
bool property_is_protocol_request(const char *key);

/* Sets a property for a user, under the key's proper spelling. Refuses a bad value (naming the allowed ones), an
 * unknown key under "delta." or "shoal.", and a key that only the engine may set, such as a constraint.
 */
MUST_CHECK Status properties_set(StringMap *configuration, const char *key, const char *value, Arena *arena,
                                 Error *error);
/* Removes one for a user. *was_set says whether it was there. */
MUST_CHECK Status properties_unset(StringMap *configuration, const char *key, bool *was_set, Arena *arena,
                                   Error *error);
