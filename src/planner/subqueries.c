/* Subqueries in expressions (expr/subquery.h). Each is a plan of its own, which is run at most once however often its
 * expression is bound. EXISTS reads up to one row, a value up to two, and IN fills a set that can spill. Correlated
 * subqueries are joins instead (lookups.h).
 */
#include "exec/stored_set.h"
#include "expr/cast.h"
#include "planner/plan.h"

struct SubqueryPlan {
    Subquery subquery;
    const Query *query;
    const Plan *plan;
    Planner *planner;
    bool is_built;
    const Type *wanted; /* of an IN's rows */
    SubqueryResult result;
};

static Status build(Source **out, SubqueryPlan *self, SubqueryUse use, Error *error)
{
    Planner *planner = self->planner;
    size_t first_scan = planner->scans.count;
    bool *columns;
    ALLOC(columns, self->plan->schema->field_count, planner->arena, error);
    memset(columns, use != SUBQUERY_EXISTS, self->plan->schema->field_count);
    planner->subquery_depth++;
    Status status = self->plan->build(out, self->plan, (Demand){.columns = columns}, planner, error);
    planner->subquery_depth--;
    TRY(status);
    if (planner->mode == PLANNER_RUNS)
        planner_begin_reading(planner, first_scan);
    return STATUS_OK;
}

typedef struct {
    const Type *type;
    const TimeZone *zone;
} RowCast;

static Status cast_rows(void *context, Vector *rows, Arena *arena, Error *error)
{
    const RowCast *cast = context;
    Vector *columns;
    ALLOC(columns, cast->type->field_count, arena, error);
    for (size_t i = 0; i < cast->type->field_count; i++)
        TRY(vector_cast(&columns[i], &rows->children[i], cast->type->fields[i].type, cast->zone, arena, error));
    *rows = (Vector){.type = cast->type, .count = rows->count, .children = columns};
    return STATUS_OK;
}

static Status fill_set(SubqueryPlan *self, Source *rows, Error *error)
{
    Planner *planner = self->planner;
    SubqueryResult *result = &self->result;
    RowCast cast = {.type = self->wanted, .zone = planner->context->zone};
    TRY(source_map(&rows, rows, self->wanted, cast_rows, &cast, false, planner->arena, error));
    TRY(stored_set_new(&result->set, rows, planner->context->runtime, planner->arena, error));
    result->has_rows = stored_set_reserve_for_hashing(result->set, &result->rows);
    return STATUS_OK;
}

static Status run_subquery(Subquery *subquery, SubqueryUse use, const Type *wanted, SubqueryResult *out, Error *error)
{
    SubqueryPlan *self = (SubqueryPlan *)subquery;
    Planner *planner = self->planner;
    *out = self->result;
    planner->has_unknown_values |= planner->mode != PLANNER_RUNS;
    if (planner->mode == PLANNER_CHECKS || (self->is_built && (!wanted || type_equal(wanted, self->wanted))))
        return STATUS_OK;
    Source *rows;
    self->is_built = false;
    self->result = (SubqueryResult){.has_run = planner->mode == PLANNER_RUNS};
    if (wanted)
        TRY(type_clone(&self->wanted, wanted, planner->arena, error));
    TRY(build(&rows, self, use, error));
    if (self->result.has_run && use == SUBQUERY_IN) {
        TRY(fill_set(self, rows, error));
    } else if (self->result.has_run) {
        self->result.has_rows = true;
        TRY(source_any_rows(&self->result.rows, rows, use == SUBQUERY_EXISTS ? 1 : 2, planner->context->runtime,
                            planner->arena, error));
    }
    self->is_built = true;
    *out = self->result;
    return STATUS_OK;
}

Subquery *planner_find_subquery(const Planner *planner, const Query *query)
{
    for (size_t i = 0; i < planner->subqueries.count; i++)
        if (planner->subqueries.items[i]->query == query)
            return &planner->subqueries.items[i]->subquery;
    return NULL;
}

uint64_t planner_subquery_bytes(const Subquery *subquery)
{
    return ((const SubqueryPlan *)subquery)->plan->size_bytes;
}

Status planner_subquery(Subquery **out, Planner *planner, const Expr *expr, Error *error)
{
    if ((*out = planner_find_subquery(planner, expr->query)))
        return STATUS_OK;
    SubqueryPlan *self;
    ALLOC(self, 1, planner->arena, error);
    *self = (SubqueryPlan){.subquery.run = run_subquery, .query = expr->query, .planner = planner};
    TRY(plan_query(&self->plan, self->query, planner, error));
    self->subquery.schema = self->plan->schema;
    PUSH(planner->subqueries, planner->arena, error, self);
    *out = &self->subquery;
    return STATUS_OK;
}
