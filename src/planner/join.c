/* A join as a step of a plan. */
#include "planner/plan.h"

Status plan_join(const Plan **plan, const Plan *right, JoinKind kind, const Expr *on, const Scope *scope,
                 Planner *planner, Error *error)
{
    (void)plan, (void)right, (void)kind, (void)on, (void)scope, (void)planner;
    return FAIL_CLASS(error, STATUS_UNSUPPORTED, "UNSUPPORTED_FEATURE",
                      "joins are not supported; run the query in DuckDB");
}
