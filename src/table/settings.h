/* The session's settings as operations see them: checked, typed, and with the resource profile already applied.
 * Their names, defaults and ranges are in session/setting_table.c. A size of 0 means "unset".
 */
#pragma once

#include "base/common.h"

typedef enum { TOGGLE_UNSET, TOGGLE_OFF, TOGGLE_ON } Toggle;

typedef enum { OVERWRITE_STATIC, OVERWRITE_DYNAMIC } PartitionOverwriteMode;
typedef enum { CURVE_SETTING_ADAPTIVE, CURVE_SETTING_FIXED } CurveSetting;
typedef enum { ENCODINGS_SETTING_PORTABLE, ENCODINGS_SETTING_COMPACT } EncodingsSetting;

typedef enum {
    CODEC_SETTING_UNCOMPRESSED,
    CODEC_SETTING_SNAPPY,
    CODEC_SETTING_GZIP,
    CODEC_SETTING_BROTLI,
    CODEC_SETTING_LZ4_RAW,
    CODEC_SETTING_ZSTD,
} CodecSetting;

typedef struct {
    const char *name;
    int value;
} SettingChoice;

/* The words that both a setting and a writer option take. Each list ends with a NULL name. */
extern const SettingChoice CODEC_CHOICES[], OVERWRITE_CHOICES[];

typedef enum {
    PROFILE_UNSET,
    PROFILE_WRITE_HEAVY,
    PROFILE_READ_HEAVY_FOR_SPARK,
    PROFILE_READ_HEAVY,
    PROFILE_READ_HEAVY_FOR_PBI,
} ResourceProfile;

typedef struct {
    const char *key, *value;
} DefaultProperty;

typedef struct {
    struct {
        bool incremental, auto_recluster;
        int64_t min_offending_files;
        double min_overlap_threshold;
        bool complex_types;
        int64_t min_cube_bytes, target_cube_bytes;
        CurveSetting curve;
        Toggle on_write;
    } clustering;

    struct {
        int64_t max_file_bytes, min_file_bytes;
        int64_t batch_bytes;
        double max_deleted_rows_ratio;
        bool file_level_target;
        bool verify;
    } optimize;

    struct {
        bool enabled;
        int64_t min_num_files;
        double parquet_coefficient;
    } fast_optimize;

    struct {
        Toggle enabled;
        int64_t min_file_bytes, max_file_bytes; /* never unset, and in order */
        bool stop_at_max_size;
    } adaptive_size;

    struct {
        Toggle enabled;
        int64_t min_num_files;
        int64_t max_file_bytes, min_file_bytes;
        bool on_checkpoint_only;
    } auto_compact;

    struct {
        Toggle enabled, partitioned;
        bool was_reset; /* `enabled` was RESET by name, which turns the default from on to off */
        int64_t bin_bytes;
    } optimize_write;

    struct {
        bool vorder;
        bool drops_nanoseconds;
        CodecSetting codec;
        EncodingsSetting encodings;
        int64_t row_group_rows; /* the most; 0 for no limit */
    } parquet;

    ResourceProfile profile;
    PartitionOverwriteMode partition_overwrite_mode;
    bool schema_auto_merge;
    const char *txn_app_id;    /* NULL: unset */
    int64_t txn_version;       /* -1: unset */
    const char *user_metadata; /* NULL: unset */
    bool low_shuffle_merge;
    bool retention_check, refuses_damaged_log;
    bool writes_checksums;
    int64_t max_reruns; /* -1: unset */
    int64_t rerun_seconds;

    /* For new tables, as "delta.X" with X as the user spelled it. */
    const DefaultProperty *default_properties;
    size_t default_property_count;

    bool csv_escapes_formulas;
    const char *time_zone;
    const char *default_schema; /* empty: tables lie directly in the warehouse */
    int64_t threads, memory_limit_bytes;
    const char *spill_directory;
} Settings;
