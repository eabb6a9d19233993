/* What a statement that changes rows tells the table's history, under Delta Spark's names. */
#pragma once

#include "dml/edit/apply.h"

typedef struct {
    int64_t start_ms, found_ms; /* the statement's start, and when it had found its rows */
} ChangeTimes;

/* The parameter `predicate`: a list of one text, or of none for NULL. */
MUST_CHECK Status report_predicate(Transaction *transaction, const Expr *predicate, Error *error);
/* The metrics of files, deletion vectors and times. MERGE's names say "Target". */
MUST_CHECK Status report_files(TableWrite *write, const ChangeCounts *counts, ChangeTimes times, bool is_merge,
                               Error *error);
/* The same without the times. A later call replaces the figures. */
MUST_CHECK Status report_counts(TableWrite *write, const ChangeCounts *counts, bool is_merge, Error *error);
