/* An OPTIMIZE that commits more than once: in batches, or again after it has lost some tasks. */
#pragma once

#include "optimize/optimize.h"

/* A copy of `task` without inputs, to which task_keep_input adds some. */
MUST_CHECK Status task_without_inputs(OptimizeTask *out, const OptimizeTask *task, Arena *arena, Error *error);
/* `file` is input number `input` of `task`, maybe as a later version has it. */
void task_keep_input(OptimizeTask *copy, const OptimizeTask *task, size_t input, const AddFile *file);
/* Each task's inputs, as catch_up/ takes them. */
MUST_CHECK Status plan_inputs(AddFileList **out, const OptimizePlan *plan, Arena *arena, Error *error);
/* The number after the last task of the batch that begins with task `first`. */
size_t plan_batch_end(const OptimizePlan *plan, size_t first);

/* Adds a commit, if it was made. */
MUST_CHECK Status progress_add(OptimizeProgress *progress, const OptimizeCommit *commit, Error *error);
/* What the plan would do, by estimate. */
OptimizeProgress progress_estimate(const OptimizePlan *plan);

/* Takes out of a rerun's plan what the statement has done already, since ZORDER BY and FULL would do it again. */
MUST_CHECK Status progress_narrow_plan(OptimizePlan *plan, const OptimizeProgress *progress, Arena *arena,
                                       Error *error);
/* Makes a conflict's message say what the statement has committed, if anything. Returns STATUS_CONFLICT. */
MUST_CHECK Status progress_explain_conflict(const OptimizeProgress *progress, Error *error);
