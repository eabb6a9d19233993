/* For an UPDATE or a DELETE whose rows are found by a query that joins the target with others. The statement is run as
 * a MERGE whose source is that query's result, in which each row already names the target row that it matches.
 */
#pragma once

#include "column/source.h"
#include "expr/expr.h"
#include "table/declarations.h"

typedef struct {
    /* The target's rows for which `predicate` may be true, with the chosen `columns` and then each row's file and
     * position. The predicate lasts as long as the statement's run.
     */
    Status (*read)(Source **out, void *context, const bool *columns, const BoundExpr *predicate, Error *error);
    void *context;
} TargetReader;

typedef struct RowQuery RowQuery;

struct RowQuery {
    ScopeTable values; /* that the query computes for the SET */
    SetClauseList set; /* on the target and `values` */
    /* Gives one row for each that is to change: the values, its file and its position. */
    Status (*run)(Source **out, RowQuery *query, TargetReader reader, Error *error);
};
