/* What the planners for compaction and clustering share. */
#pragma once

#include "layout/plan.h"

typedef struct {
    LayoutPlan *plan;
    const LayoutFiles *files;
    const LayoutRules *rules;
    Arena *arena;
    CubePlan cubes; /* while one partition's clustering is planned */
} LayoutPlanner;

/* Indexes into LayoutFiles.items. */
typedef LIST_OF(size_t) FileNumbers;

/* The file's size, less the share of its deleted rows. */
int64_t file_live_bytes(const LayoutFile *file);
bool file_is_small(const LayoutFile *file, const LayoutRules *rules);
/* Whether a rewrite with the current target size has already failed to make the file larger. */
bool file_is_settled(const LayoutFile *file, const LayoutRules *rules);
/* True when the file is over the deleted-rows ratio, or has deleted rows and an unknown row count. */
bool file_has_too_many_deleted(const LayoutFile *file, const LayoutRules *rules);
Reason purge_reason(const LayoutFile *file);
/* Sorts file numbers by partition, and within one by arrival. */
void sort_by_partition(size_t *numbers, size_t count, const LayoutFile *files);

/* Deselects all of `group` if its files were selected only for being small and merging them is pointless: it would not
 * give fewer files, or they are all settled. Auto compaction also deselects them unless at least `auto_min_files` are
 * not settled.
 */
void drop_pointless_merge(LayoutPlanner *planner, const size_t *group, size_t count);
/* Adds a bin of these selected files, unless fast optimize skips it. It borrows `files`. */
MUST_CHECK Status add_bin(LayoutPlanner *planner, const size_t *files, size_t count, Error *error);

MUST_CHECK Status plan_compaction(LayoutPlanner *planner, Error *error);
MUST_CHECK Status plan_clustering_by_partition(LayoutPlanner *planner, Error *error);
/* All the planner's files must be in one partition. */
MUST_CHECK Status plan_clustering(LayoutPlanner *planner, Error *error);
/* A copy of the planner's files, in which all are held but the most useful part of its plan that fits the budget. */
MUST_CHECK Status hold_past_budget(const LayoutFile **out, const LayoutPlanner *planner, Error *error);
/* Sets the level of the output. `incoming` are the files selected so far, and `unselected` the other files of open
 * cubes. With `may_merge`, it also selects those of `unselected` that auto recluster should rewrite.
 */
MUST_CHECK Status plan_levels(LayoutPlanner *planner, const FileNumbers *incoming, const FileNumbers *unselected,
                              bool may_merge, Error *error);
