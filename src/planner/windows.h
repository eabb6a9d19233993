/* Window functions in a SELECT. */
#pragma once

#include "exec/window.h"
#include "planner/plan.h"

/* windows.c */

bool expr_has_window(const Expr *expr);
/* Replaces *query by one with the definitions of its WINDOW clause in place of their names. */
MUST_CHECK Status write_out_windows(const Query **query, Planner *planner, Error *error);
/* Adds a column to *plan and its scope for each window function in the outputs and in *condition, which may be NULL.
 * Those expressions are rewritten to read the new columns.
 */
MUST_CHECK Status plan_windows(const Plan **plan, Scope *scope, OutputList *outputs, const Expr **condition,
                               Planner *planner, Error *error);

/* window_calls.c */

/* The rows that one window operator reads: the columns of a plan, and then whatever its functions need besides. */
typedef struct {
    Projection columns;
    const Scope *scope;
    Planner *planner;
} WindowInput;

/* Finds or adds the column with the values of `expr`. */
MUST_CHECK Status window_input_add(size_t *column, WindowInput *input, const Expr *expr, Error *error);
MUST_CHECK Status bind_window_call(WindowFunction *out, const Type **type, WindowInput *input, const Expr *expr,
                                   Error *error);

/* window_step.c */

/* Puts the operator on top of *plan. Of that plan's columns, it passes on those that `windowing.schema` starts with. */
MUST_CHECK Status plan_window_step(const Plan **plan, Windowing windowing, Planner *planner, Error *error);
