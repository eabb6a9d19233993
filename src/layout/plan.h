/* Chooses the files that one OPTIMIZE rewrites, and groups them into bins. The files of a bin are rewritten together,
 * as one task. Planning does no I/O, so DRY RUN and the tests see exactly what a real run would do.
 *
 * plan_layout gives each file a Reason to be rewritten, or none, and then fills the bins: clustering.c does that for a
 * table with clustering keys, a partition at a time (partitions.c), and compaction.c for any other. If that is more
 * than the budget allows, budget.c holds some files back, and the rest are planned again.
 *
 * 1. A file is in at most one bin, and all the files of a bin are in one partition.
 * 2. Planning again after the bins are rewritten gives no bins, except with ZORDER BY, with FULL, or when incremental
 *    clustering is off. A rewrite may leave several small files in a partition; the caller then marks them as settled
 *    (see `settled_target_bytes`), or they would be selected again.
 * 3. The time is O(n log n) in the number of files.
 */
#pragma once

#include "column/value.h"
#include "layout/file_shape.h"
#include "layout/sizing.h"

typedef enum {
    FILE_UNCLUSTERED,
    FILE_CURRENT_KEYS, /* in a cube whose keys, in any order, are the table's */
    FILE_OTHER_KEYS,   /* clustered by other keys or ranks, or by another provider */
} FileClustering;

typedef struct {
    int64_t size_bytes;
    int64_t row_count; /* deleted rows included; negative when unknown */
    int64_t deleted_row_count;
    size_t partition;         /* files with the same partition values have the same number */
    int64_t own_target_bytes; /* the target size that it was written for, or 0 */
    /* Set when a rewrite could not make the file any larger, to the target size of that rewrite; otherwise 0. The file
     * is "settled" while the target stays the same.
     */
    int64_t settled_target_bytes;
    bool is_crowding; /* a write clustered it onto levels that OPTIMIZE would have merged it with */
    bool is_held;     /* this run must leave it alone, though it counts towards its cube and its level */
    bool is_vordered;
    bool has_outdated_columns; /* dropped ones, or ones without their bloom filter; needed only when purging */

    FileClustering clustering;
    bool keys_as_declared;      /* its cube spells the keys as the table does, so new files may join it */
    bool has_cut_pages;         /* its pages follow the keys too, and not only its row groups */
    const char *cube_id;        /* with FILE_CURRENT_KEYS */
    int64_t level, clock_bytes; /* levels.c explains these */
} LayoutFile;

/* The files in scope, in the order that their rows arrived. */
typedef struct {
    const LayoutFile *items;
    size_t count;

    /* For clustering: the keys' types, and a callback that gives the files' minimum and maximum keys. Those are costly
     * to parse from the log and often not needed, so they are loaded on demand.
     * `load_bounds` fills out[i * key_count + k], which starts zeroed, with the bounds of key k in items[files[i]].
     */
    const Type *const *key_types;
    size_t key_count;
    Status (*load_bounds)(void *context, const size_t *files, size_t count, Bounds *out, Error *error);
    void *context;
} LayoutFiles;

typedef enum {
    MODE_COMPACT,
    MODE_ZORDER,
    MODE_CLUSTER,
} LayoutMode;

typedef struct {
    LayoutMode mode;
    bool full;
    bool takes_all;   /* with `full`: recluster every file that is not held, even in a sealed cube */
    bool add_vorder;  /* also select the files that lack V-Order */
    bool purge;       /* select the files that have deleted rows or outdated columns, and no others */
    bool automatic;   /* select small files only, where there are `auto_min_files` of them */
    bool only_places; /* the files that are not held have been clustered by a write, and only need a cube and a level */
    int64_t auto_min_files;
    int64_t budget_bytes; /* the most that the selected files may add up to; 0 for no limit */

    SizeTarget target;
    bool file_level_targets;
    double max_deleted_ratio;

    bool fast;
    int64_t fast_min_files;
    double fast_coefficient;

    bool incremental, auto_recluster;
    int64_t min_offending_files;
    double min_overlap;
    int64_t seal_bytes, max_bin_bytes;
} LayoutRules;

typedef enum {
    REASON_NONE, /* not selected */
    REASON_UNCLUSTERED,
    REASON_SMALL,
    REASON_DELETED_ROWS,
    REASON_OVERLAPPING,
    REASON_OTHER_KEYS,
    REASON_REQUESTED,
    REASON_COUNT,
} Reason;

/* The cube that new output joins. */
typedef struct {
    const char *id; /* NULL when there is none */
    int64_t size_bytes, seal_bytes;
} OpenCube;

/* What the tags of one partition's newly clustered files start from. */
typedef struct {
    OpenCube open;       /* its size leaves out the selected files */
    int64_t level;       /* the level that the new files get */
    int64_t clock_bytes; /* the partition's clock before this run */
    bool is_crowding;    /* with `only_places`: the level is one too many, so the next OPTIMIZE should merge it */
} CubePlan;

typedef struct {
    const size_t *files; /* in arrival order */
    size_t file_count;
    int64_t live_bytes;
    CubePlan cubes; /* for clustering; the same in all the bins of a partition */
} Bin;

/* Why a plan has no bins. When several causes apply, the one that is listed last here is reported. */
typedef enum {
    IDLE_NO_FILES,
    IDLE_NO_DELETED_ROWS,
    IDLE_WELL_SIZED,
    IDLE_CLUSTERED,
    IDLE_ALL_SEALED,
    IDLE_NOTHING_TO_MERGE_WITH,
    IDLE_OTHER_KEYS_REMAIN,
    IDLE_FAST_OPTIMIZE,
    IDLE_OVER_BUDGET,
} IdleCause;

typedef struct {
    LIST_OF(Bin) bins;          /* those of a partition are next to each other */
    size_t partition_count;     /* the partitions that have bins */
    Reason *reasons;            /* for each file; REASON_NONE unless it is in a bin */
    IdleCause idle_cause;       /* when there are no bins */
    size_t deferred_file_count; /* in bins that fast optimize skipped */
    int64_t deferred_bytes;
    size_t cube_count; /* that have the current keys */
} LayoutPlan;

MUST_CHECK Status plan_layout(LayoutPlan *out, const LayoutFiles *files, const LayoutRules *rules, Arena *arena,
                              Error *error);

/* Adds the bytes that a bin wrote to the open cube. Returns true when the cube was already full (sealed), in which case
 * these bytes start a new cube and the caller gives it a new id.
 */
bool open_cube_take(OpenCube *cube, int64_t written_bytes);

/* The bytes that a typical query would no longer read once these files have been rewritten. */
double rewrite_gain_bytes(size_t file_count, int64_t size_bytes, int64_t live_bytes, int64_t target_bytes,
                          bool has_keys);

/* "unclustered", "deletedRows" and so on. */
const char *reason_name(Reason reason);
/* The text that follows "nothing to do: " in a message. */
const char *idle_cause_text(IdleCause cause);
