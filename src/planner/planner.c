#include "planner/planner.h"

#include "expr/cast.h"
#include "planner/plan.h"

void planner_begin_reading(Planner *planner, size_t first_scan)
{
    uint64_t size_bytes = 0;
    for (size_t i = first_scan; i < planner->scans.count; i++)
        size_bytes += (uint64_t)planner->scans.items[i].scanned_bytes;
    if (size_bytes)
        runtime_begin_stage(planner->context->runtime, "reading", size_bytes);
}

static Status build_with_progress(Source **out, const Plan *plan, Planner *planner, Error *error)
{
    size_t first_scan = planner->scans.count;
    TRY(plan_build(out, plan, planner, error));
    planner_begin_reading(planner, first_scan);
    return STATUS_OK;
}

Status planner_define(Planner *planner, const NamedQueryList *with, Error *error)
{
    WithScope *scope;
    ALLOC(scope, 1, planner->arena, error);
    *scope = (WithScope){.queries = with->items, .count = with->count};
    planner->with = scope;
    return STATUS_OK;
}

Status planner_query(Source **out, Planner *planner, const Query *query, Error *error)
{
    const Plan *plan;
    TRY(plan_query(&plan, query, planner, error));
    return build_with_progress(out, plan, planner, error);
}

Status planner_relation(Source **out, Planner *planner, const Relation *relation, Error *error)
{
    const Plan *plan;
    TRY(plan_relation(&plan, relation, planner, error));
    return build_with_progress(out, plan, planner, error);
}

/* Whether planning may have failed only because a constant, such as a version, was to come from a subquery. */
static bool may_lack_a_value(const Planner *planner, Status status, const Error *error)
{
    return status == STATUS_INVALID && planner->has_unknown_values &&
           (!error->error_class || !text_starts_with(text_of(error->error_class), "UNRESOLVED_"));
}

/* Plans without running subqueries, unless that turns out to need their values. */
static Status plan_unread(const Plan **out, Planner *planner, const Relation *relation, PlannerMode mode, Error *error)
{
    planner->mode = mode;
    Status status = plan_relation(out, relation, planner, error);
    planner->mode = PLANNER_RUNS;
    if (!may_lack_a_value(planner, status, error))
        return status;
    planner->subqueries.count = planner->scans.count = planner->query_count = planner->join_count = 0;
    planner->stacked_count = 0;
    planner->has_unknown_values = false;
    return plan_relation(out, relation, planner, error);
}

Status planner_schema(const Type **out, Planner *planner, const Relation *relation, Error *error)
{
    const Plan *plan;
    TRY(plan_unread(&plan, planner, relation, PLANNER_CHECKS, error));
    *out = plan->schema;
    return STATUS_OK;
}

Status planner_explain(Planner *planner, const Query *query, Error *error)
{
    const Plan *plan;
    Source *unread;
    TRY(plan_unread(&plan, planner, &(Relation){.kind = RELATION_QUERY, .query = query}, PLANNER_EXPLAINS, error));
    planner->mode = PLANNER_EXPLAINS;
    return plan_build(&unread, plan, planner, error);
}

bool planner_has_read(const Planner *planner, const Snapshot *table)
{
    for (size_t i = 0; i < planner->tables_read.count; i++)
        if (snapshot_is_same_table(planner->tables_read.items[i], table))
            return true;
    return false;
}

Status planner_constant(int64_t *out, Planner *planner, const Expr *expr, TypeId type, const char *what, Error *error)
{
    Vector value;
    bool had_unknown_values = planner->has_unknown_values;
    planner->has_unknown_values = false;
    Status status = expr_constant(&value, expr, planner->env, planner->arena, error);
    if (!status && planner->has_unknown_values) /* plan_unread then starts over */
        status = FAIL(error, STATUS_INVALID, "its subquery was not run");
    planner->has_unknown_values |= had_unknown_values;
    TRY_IN(status, error, "%s", what);
    bool suits = type == TYPE_LONG ? type_is_integer(value.type)
                                   : value.type->id >= TYPE_DATE && value.type->id <= TYPE_TIMESTAMP_NTZ;
    if (vector_is_null(&value, 0) || (!suits && value.type->id != TYPE_STRING))
        return FAIL(error, STATUS_INVALID, "%s must be %s, not %s", what,
                    type == TYPE_LONG ? "a whole number" : "a timestamp or a date",
                    vector_is_null(&value, 0) ? "NULL" : type_name(value.type).text);
    TRY_IN(vector_cast(&value, &value, type_of(type), planner->context->zone, planner->arena, error), error, "%s",
           what);
    *out = value.int64s[0];
    return STATUS_OK;
}

Status planner_count(int64_t *out, Planner *planner, const Expr *expr, const char *what, Error *error)
{
    bool had_unknown_values = planner->has_unknown_values;
    planner->has_unknown_values = false;
    const BoundExpr *bound;
    TRY_IN(expr_bind(&bound, expr, &(Scope){.env = planner->env}, planner->arena, error), error, "%s", what);
    bool is_unknown = planner->has_unknown_values;
    planner->has_unknown_values = had_unknown_values;
    *out = 1;
    return is_unknown ? STATUS_OK : planner_constant(out, planner, expr, TYPE_LONG, what, error);
}
