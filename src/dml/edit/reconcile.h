/* Lets UPDATE, DELETE and MERGE conflict with other writers only over rows, on a table that has deletion vectors. */
#pragma once

#include "dml/edit/apply.h"
#include "dml/edit/recheck.h"

/* Call it once the edits have been applied and reported. It gives the transaction a Reconciler, unless the table or the
 * statement allows none, in which case conflicts are judged by files.
 */
MUST_CHECK Status reconcile_by_rows(FirstPass pass, const ChangeCounts *counts, Error *error);
