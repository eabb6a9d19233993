/* The tags on add actions that carry layout from one OPTIMIZE to the next. docs/clustering.md gives their format. */
#pragma once

#include "optimize/scope.h"

/* What the planner needs to know of each file in scope, under the plan's keys. */
MUST_CHECK Status tags_describe_files(LayoutFile **out, const OptimizePlan *plan, const OptimizeScope *scope,
                                      Arena *arena, Error *error);
/* Whether one of Microsoft's engines V-Ordered the file. */
bool tags_show_microsoft_vorder(const AddFile *file);

/* Tags the new files in place. `outputs` has a list of files for each task, in the plan's order. `with_provider` also
 * sets the clusteringProvider of clustered files, which only a table with the clustering feature may have.
 */
MUST_CHECK Status tags_mark_outputs(AddFileList *outputs, const OptimizePlan *plan, bool with_provider, Arena *arena,
                                    Error *error);
/* The open cube and the clock that those tagged files leave in the partition of the plan's last task. */
CubePlan tags_cubes_after(const AddFileList *outputs, const OptimizePlan *plan);
/* Whether the file is V-Ordered, by one of Microsoft's engines or by Shoal. */
bool tags_show_vorder(const AddFile *file);

/* The keys that the file was clustered or Z-ordered by, as a JSON array of dotted names; NULL if it was neither. */
const char *tags_layout_keys(const AddFile *file);
/* Gives `file`, which has the rows of `old` in the same places, what `old` says of that layout. It borrows from `old`.
 * Tags that Shoal doesn't know may not hold for it, and Microsoft's V-Order becomes Shoal's.
 */
MUST_CHECK Status tags_pass_on(AddFile *file, const AddFile *old, bool keeps_vorder, Arena *arena, Error *error);
