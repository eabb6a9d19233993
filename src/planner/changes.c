/* An UPDATE or a DELETE whose subqueries are joins (lookups.h). Its rows are found by a query of the target, which
 * gives the place of each and the new values that come from those subqueries.
 */
#include "planner/lookups.h"

typedef struct {
    Plan plan; /* the target's columns, and then a row's file and position */
    TargetReader reader;
} TargetScan;

typedef struct {
    RowQuery query;
    Planner *planner;
    TargetScan scan;
    const Plan *plan;
} ChangePlan;

static Status build_target(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    const TargetReader *reader = &((const TargetScan *)plan)->reader;
    const BoundExpr *predicate;
    ASSERT(demand.columns[plan->schema->field_count - 1] && demand.columns[plan->schema->field_count - 2]);
    TRY(bound_all_of(&predicate, demand.filters.items, demand.filters.count, planner->arena, error));
    return reader->read(out, reader->context, demand.columns, predicate, error);
}

static Status run_row_query(Source **out, RowQuery *query, TargetReader reader, Error *error)
{
    ChangePlan *self = (ChangePlan *)query;
    self->scan.reader = reader;
    return plan_build(out, self->plan, self->planner, error);
}

static Status plan_target(ChangePlan *self, Scope *scope, const Snapshot *table, const char *qualifier, Error *error)
{
    Planner *planner = self->planner;
    const Type *columns = table->schema.logical;
    ScopeTable place = {.needs_qualifier = true};
    FieldList fields = {0};
    for (size_t i = 0; i < columns->field_count; i++)
        PUSH(fields, planner->arena, error, columns->fields[i]);
    PUSH(fields, planner->arena, error, (Field){.name = "file", .type = type_of(TYPE_INT), .nullable = true});
    PUSH(fields, planner->arena, error, (Field){.name = "position", .type = type_of(TYPE_LONG), .nullable = true});
    self->scan.plan = (Plan){.build = build_target, .size_bytes = (uint64_t)snapshot_size_bytes(table)};
    self->plan = &self->scan.plan;
    TRY(type_struct(&self->scan.plan.schema, fields.items, fields.count, planner->arena, error));
    TRY(type_struct(&place.schema, fields.items + columns->field_count, 2, planner->arena, error));
    TRY(scope_add(scope, (ScopeTable){.qualifier = qualifier, .schema = columns}, planner, error));
    return scope_add(scope, place, planner, error);
}

/* Computes the values that have lookups, and makes the SET take them from the query. */
static Status plan_values(Projection *values, RowQuery *query, Lookups *lookups, SetClauseList set, Error *error)
{
    Planner *planner = lookups->planner;
    query->values = (ScopeTable){.qualifier = "subquery", .needs_qualifier = true};
    for (size_t i = 0; i < set.count; i++) {
        SetClause clause = set.items[i];
        if (lookups_occur_in(lookups, clause.value)) {
            const BoundExpr *value;
            const char *name;
            NEED(name = arena_printf(planner->arena, "value %zu", i + 1), planner->arena, error);
            TRY(lookups_join(lookups, &clause.value, error));
            TRY(expr_bind(&value, clause.value, lookups->scope, planner->arena, error));
            TRY(projection_add(values, name, value, planner, error));
            TRY(expr_column(&clause.value, query->values.qualifier, name, planner->arena, error));
        }
        PUSH(query->set, planner->arena, error, clause);
    }
    return type_struct(&query->values.schema, values->fields.items, values->fields.count, planner->arena, error);
}

Status planner_change(RowQuery **out, Planner *planner, const Snapshot *table, const char *qualifier,
                      const RowChange *change, Error *error)
{
    ChangePlan *self;
    Scope scope = {.env = planner->env};
    Projection result = {0};
    ALLOC(self, 1, planner->arena, error);
    *self = (ChangePlan){.query.run = run_row_query, .planner = planner};
    Lookups lookups = {.planner = planner, .plan = &self->plan, .scope = &scope};
    TRY(plan_target(self, &scope, table, qualifier, error));
    if (change->where)
        TRY(lookups_find(&lookups, change->where, true, error));
    for (size_t i = 0; i < change->set.count; i++)
        TRY(lookups_find(&lookups, change->set.items[i].value, false, error));
    *out = lookups.found.count ? &self->query : NULL;
    if (!*out)
        return STATUS_OK;
    if (change->where)
        TRY(lookups_filter(&lookups, change->where, error));
    TRY(plan_values(&result, &self->query, &lookups, change->set, error));
    for (size_t i = table->schema.logical->field_count; i < self->scan.plan.schema->field_count; i++) {
        const Field *field = &self->scan.plan.schema->fields[i];
        const BoundExpr *column;
        TRY(bound_column(&column, i, field->type, planner->arena, error));
        TRY(projection_add(&result, field->name, column, planner, error));
    }
    return plan_project(&self->plan, &result, planner, error);
}
