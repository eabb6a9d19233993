/* Notes the rows that a RowQuery finds. */
#pragma once

#include "dml/edit/edits.h"
#include "dml/edit/row_query.h"

/* The edits have one clause, WHEN MATCHED, and the query's values as their source. */
MUST_CHECK Status edits_add_queried(Edits *edits, RowQuery *query, Error *error);
