/* What an OPTIMIZE's commit records besides its files. */
#pragma once

#include "optimize/optimize.h"

/* New clustering keys and a new adaptive file size, if any, and the operation's parameters. If no file is rewritten,
 * the commit is named after that change, as if ALTER TABLE had made it.
 */
MUST_CHECK Status optimize_record_plan(Transaction *transaction, const OptimizePlan *plan, Error *error);
/* If the plan's keys or its workload's columns lack statistics, sets `adds_statistics`, and makes `output` the table as
 * it will be once they have them.
 */
MUST_CHECK Status optimize_preview_statistics(OptimizePlan *plan, Arena *arena, Error *error);
/* Replaces the transaction's metrics with those of its file actions. */
MUST_CHECK Status optimize_record_metrics(Transaction *transaction, Arena *scratch, Error *error);
