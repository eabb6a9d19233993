/* explode and its kin, which make several rows of one. */
#pragma once

#include "planner/plan.h"

bool names_generator(const char *name);

static inline bool expr_is_generator(const Expr *expr)
{
    return expr->kind == EXPR_CALL && names_generator(expr->name);
}

/* Each of these adds the generated columns to *plan and its scope. */

/* `function` is a RELATION_FUNCTION, whose arguments may read the scope. */
MUST_CHECK Status plan_lateral_view(const Plan **plan, Scope *scope, const Relation *function, bool is_outer,
                                    Planner *planner, Error *error);
/* Replaces each output that is a generator by its columns. */
MUST_CHECK Status plan_generated_outputs(const Plan **plan, Scope *scope, OutputList *outputs, Planner *planner,
                                         Error *error);
