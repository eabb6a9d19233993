/* Checks of a task's new files, which may have come from another machine. None reads a data file. */
#pragma once

#include "optimize/optimize.h"

/* By the log, the outputs have as many live rows as the inputs; or no fewer, if an input has no row count. */
MUST_CHECK Status outputs_check_row_counts(const AddFileList *inputs, const AddFileList *outputs, Error *error);
/* For each task that isn't lost: that, and that they lie in the inputs' partition, and are in the store with the size
 * that was reported.
 */
MUST_CHECK Status outputs_check(const OptimizePlan *plan, const TaskOutcome *outcomes, Arena *arena, Error *error);
