#include "dml/edit/join_keys.h"

static Status bind_part(const BoundExpr **out, const void *clauses, const Expr *expr, bool is_condition, Error *error)
{
    TRY(clauses_bind(out, clauses, expr, SIDE_BOTH, is_condition, error));
    if (bound_is_deterministic(*out))
        return STATUS_OK;
    return FAIL_CLASS(error, STATUS_INVALID, "DELTA_NON_DETERMINISTIC_FUNCTION_NOT_SUPPORTED",
                      "MERGE's ON can't use random values. Compute them in the source instead");
}

Status join_conditions_bind(JoinConditions *out, const Clauses *clauses, const Expr *on, Error *error)
{
    JoinBinder binder = {.bind = bind_part,
                         .context = clauses,
                         .env = clauses->env,
                         .left_count = clauses->layout.target_count,
                         .column_count = clauses->layout.schema->field_count,
                         .alternatives =
                             clauses_allow_several_matches(clauses) ? ALTERNATIVES_OVERLAPPING : ALTERNATIVES_DISJOINT,
                         .arena = clauses->write->transaction.arena};
    return join_on_bind(out, &binder, on, error);
}

void join_condition_mark(const JoinCondition *condition, PairColumns *columns)
{
    join_condition_mark_columns(condition, columns->has);
}
