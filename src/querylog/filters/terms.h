/* Turns a flattened query's conditions into terms on the columns of one of its tables. */
#pragma once

#include "expr/expr.h"
#include "querylog/filters/alternatives.h"
#include "querylog/filters/flatten.h"

/* A column of another table that a chain of joins makes equal to one of this table's. */
typedef struct {
    const Expr *column;
    size_t path;
} EqualColumn;

typedef struct {
    const FlatQuery *query;
    size_t use; /* whose table is known */
    LIST_OF(EqualColumn) equals;
    const Restriction *restriction; /* that is being turned into terms */
    KnownTables *tables;
    const ExprEnv *env;
    FilterMaker maker;
} TermFinder;

/* What the query's conditions say of the table's own columns, and of those that are equal to them (terms.c). */
MUST_CHECK Status find_terms(TermFilter *out, TermFinder *finder);
/* Adds a term for each join to a filtered table (joins.c). */
MUST_CHECK Status find_join_terms(TermFilter *out, TermFinder *finder);
/* Fills in `equals` (joins.c). */
MUST_CHECK Status find_equal_columns(TermFinder *finder);

/* comparisons.c */

typedef enum { SIGN_EQUAL, SIGN_LESS, SIGN_AT_MOST, SIGN_MORE, SIGN_AT_LEAST } ComparisonSign;

/* `subject`, an expression of `column` alone, is compared with any one of `values`, which name no column. */
typedef struct {
    const Expr *subject, *column;
    size_t path;
    ComparisonSign sign;
    const Expr *const *values;
    size_t value_count;
} LoggedComparison;

/* Leaves *out alone when min/max can't judge the comparison. */
MUST_CHECK Status comparison_filter(TermFilter *out, const TermFinder *finder, LoggedComparison comparison);
/* The same for strings that start with `prefix`. */
MUST_CHECK Status prefix_filter(TermFilter *out, const TermFinder *finder, size_t path, Text prefix);
bool expr_uses_the_clock(const Expr *expr);

/* Whether a failure is the query's own, so that the work can go on without the part that failed. */
static inline bool is_query_fault(Status status)
{
    return status && status != STATUS_NO_MEMORY && status != STATUS_CANCELLED;
}
