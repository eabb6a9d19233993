/* What follows OVER, as a tree of EXPR_WINDOW_PART nodes, so that whatever walks an expression also finds the
 * expressions in its windows. A part's name is the words that it was written with:
 *
 *   "OVER"                     the three parts of WindowClause. Or, with a path and no arguments, the name of a window
 *   "PARTITION BY"             any number of expressions
 *   "ORDER BY"                 any number of sort keys
 *   "ASC NULLS FIRST", ...     a sort key, with its expression
 *   "ROWS", "RANGE"            two bounds; a frame that was not written is "RANGE" with none
 *   "PRECEDING", "FOLLOWING"   a bound, with its offset
 *   "UNBOUNDED PRECEDING", "CURRENT ROW", "UNBOUNDED FOLLOWING"
 */
#pragma once

#include "expr/parser.h"

typedef enum { WINDOW_PARTITION_BY, WINDOW_ORDER_BY, WINDOW_FRAME, WINDOW_CLAUSE_COUNT } WindowClause;

static inline bool part_is(const Expr *part, const char *name)
{
    return strcmp(part->name, name) == 0;
}

/* These take an EXPR_WINDOW apart. */
static inline const Expr *window_of(const Expr *expr)
{
    return expr->args[expr->arg_count - 1];
}

static inline Expr window_call(const Expr *expr)
{
    Expr call = *expr;
    call.kind = EXPR_CALL;
    call.arg_count--;
    return call;
}

/* A window's name, or its definition in parentheses. */
MUST_CHECK Status parse_window(Parser *parser, const Expr **out);
/* Takes any IGNORE NULLS or RESPECT NULLS. For first, last and any_value, that is the same as a second argument. */
MUST_CHECK Status parse_null_treatment(Parser *parser, Expr *call, ExprList *args);
