/* The steps of a plan that have an input, and how each passes a demand down to it. */
#include "planner/plan.h"

/* For guessing sizes: how many times smaller a filter or a grouping leaves its input, and the size of a row. */
enum { SHRINKING = 4, GUESSED_ROW_BYTES = 32 };

Status projection_add(Projection *projection, const char *name, const BoundExpr *expr, Planner *planner, Error *error)
{
    Field field = {.name = name, .type = bound_type(bound_unpadded(expr)), .nullable = true};
    PUSH(projection->fields, planner->arena, error, field);
    PUSH(projection->exprs, planner->arena, error, expr);
    return STATUS_OK;
}

Status projection_pass(Projection *projection, const Type *schema, size_t count, Planner *planner, Error *error)
{
    for (size_t i = 0; i < count; i++) {
        const BoundExpr *column;
        TRY(bound_column(&column, i, schema->fields[i].type, planner->arena, error));
        TRY(projection_add(projection, schema->fields[i].name, column, planner, error));
    }
    return STATUS_OK;
}

static Status compute(Source **source, const Projection *projection, const BoundExpr *predicate, Planner *planner,
                      Error *error)
{
    const Type *schema;
    TRY(type_struct(&schema, projection->fields.items, projection->fields.count, planner->arena, error));
    return source_compute(source, *source, schema, projection->exprs.items, predicate, planner->context->runtime,
                          planner->arena, error);
}

Status find_places(size_t **out, const Type *schema, const bool *has, Planner *planner, Error *error)
{
    ALLOC(*out, schema->field_count, planner->arena, error);
    for (size_t i = 1; i < schema->field_count; i++)
        (*out)[i] = (*out)[i - 1] + (!has || has[i - 1]);
    return STATUS_OK;
}

Status source_narrow(Source **source, const Type *schema, const bool *has, const bool *wanted, Planner *planner,
                     Error *error)
{
    Projection projection = {0};
    size_t *places;
    TRY(find_places(&places, schema, has, planner, error));
    for (size_t i = 0; i < schema->field_count; i++) {
        const BoundExpr *column;
        if (!wanted[i])
            continue;
        TRY(bound_column(&column, places[i], schema->fields[i].type, planner->arena, error));
        TRY(projection_add(&projection, schema->fields[i].name, column, planner, error));
    }
    if (projection.exprs.count == (*source)->schema->field_count)
        return STATUS_OK;
    return compute(source, &projection, NULL, planner, error);
}

Status plan_build(Source **out, const Plan *plan, Planner *planner, Error *error)
{
    bool *all;
    ALLOC(all, plan->schema->field_count, planner->arena, error);
    memset(all, true, plan->schema->field_count);
    return plan->build(out, plan, (Demand){.columns = all}, planner, error);
}

typedef struct {
    Plan plan;
    const Plan *input;
    union {
        Source *source;
        struct {
            const Plan *const *parts;
            size_t part_count;
        };
        struct {
            Projection projection;
            BoundList terms;
        };
        Grouping grouping;
        Ordering ordering;
        struct {
            uint64_t offset, limit;
        };
    };
} Step;

static Status step_new(const Plan **out, Step step, Planner *planner, Error *error)
{
    Step *copy;
    ALLOC(copy, 1, planner->arena, error);
    *copy = step;
    if (step.input && !step.plan.size_bytes)
        copy->plan.size_bytes = step.input->size_bytes;
    *out = &copy->plan;
    return STATUS_OK;
}

static Status build_source(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    *out = ((const Step *)plan)->source;
    return source_narrow(out, plan->schema, NULL, demand.columns, planner, error);
}

Status plan_of_sized_source(const Plan **out, Source *source, uint64_t size_bytes, Planner *planner, Error *error)
{
    Step step = {.plan = {.schema = source->schema, .build = build_source, .size_bytes = size_bytes}, .source = source};
    return step_new(out, step, planner, error);
}

Status plan_of_source(const Plan **out, Source *source, Planner *planner, Error *error)
{
    return plan_of_sized_source(out, source, 0, planner, error);
}

static Status build_concat(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    const Step *step = (const Step *)plan;
    Source **parts;
    ALLOC(parts, step->part_count, planner->arena, error);
    for (size_t i = 0; i < step->part_count; i++)
        TRY(step->parts[i]->build(&parts[i], step->parts[i], demand, planner, error));
    return source_concat(out, parts[0]->schema, parts, step->part_count, planner->arena, error);
}

Status plan_concat(const Plan **out, const Plan *const *parts, size_t count, Planner *planner, Error *error)
{
    Step step = {.plan = {.schema = parts[0]->schema, .build = build_concat}, .parts = parts, .part_count = count};
    for (size_t i = 0; i < count; i++)
        step.plan.size_bytes += parts[i]->size_bytes;
    return step_new(out, step, planner, error);
}

/* A filter goes down when all that it reads are columns passed on unchanged. */
static Status push_filter(BoundList *pushed, const BoundExpr *filter, const BoundList *columns, Planner *planner,
                          Error *error)
{
    bool *used;
    size_t *below;
    ALLOC(used, columns->count, planner->arena, error);
    ALLOC(below, columns->count, planner->arena, error);
    bound_mark_columns(filter, used);
    for (size_t i = 0; i < columns->count; i++) {
        ptrdiff_t column = bound_as_column(bound_unpadded(columns->items[i]));
        if (used[i] && column < 0)
            return STATUS_OK;
        below[i] = (size_t)MAX(column, 0);
    }
    TRY(bound_remap(&filter, filter, below, planner->arena, error));
    PUSH(*pushed, planner->arena, error, filter);
    return STATUS_OK;
}

static Status demand_of_compute(Demand *out, const Step *step, Demand demand, Planner *planner, Error *error)
{
    const BoundList *columns = &step->projection.exprs;
    bool *used, is_deterministic = true;
    ALLOC(used, step->input->schema->field_count, planner->arena, error);
    *out = (Demand){.columns = used};
    for (size_t i = 0; i < columns->count; i++) {
        if (demand.columns[i]) {
            bound_mark_columns(columns->items[i], used);
            is_deterministic &= bound_is_deterministic(columns->items[i]);
        }
    }
    for (size_t i = 0; i < step->terms.count; i++) {
        bound_mark_columns(step->terms.items[i], used);
        if (bound_is_deterministic(step->terms.items[i]))
            PUSH(out->filters, planner->arena, error, step->terms.items[i]);
        else
            is_deterministic = false;
    }
    /* A random value depends on its row's place, which skipping would change. */
    for (size_t i = 0; is_deterministic && i < demand.filters.count; i++)
        TRY(push_filter(&out->filters, demand.filters.items[i], columns, planner, error));
    return STATUS_OK;
}

static Status build_compute(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    const Step *step = (const Step *)plan;
    Demand below;
    size_t *places;
    TRY(demand_of_compute(&below, step, demand, planner, error));
    TRY(step->input->build(out, step->input, below, planner, error));
    TRY(find_places(&places, step->input->schema, below.columns, planner, error));

    Projection wanted = {0};
    for (size_t i = 0; i < plan->schema->field_count; i++) {
        const BoundExpr *column;
        if (!demand.columns[i])
            continue;
        TRY(bound_remap(&column, step->projection.exprs.items[i], places, planner->arena, error));
        TRY(projection_add(&wanted, plan->schema->fields[i].name, column, planner, error));
    }
    const BoundExpr *predicate = NULL;
    if (step->terms.count) {
        TRY(bound_all_of(&predicate, step->terms.items, step->terms.count, planner->arena, error));
        TRY(bound_remap(&predicate, predicate, places, planner->arena, error));
    }
    return compute(out, &wanted, predicate, planner, error);
}

Status plan_project(const Plan **plan, const Projection *projection, Planner *planner, Error *error)
{
    Step step = {.plan.build = build_compute, .input = *plan, .projection = *projection, .terms = {0}};
    step.plan.applies_filters = (*plan)->applies_filters;
    TRY(type_struct(&step.plan.schema, projection->fields.items, projection->fields.count, planner->arena, error));
    return step_new(plan, step, planner, error);
}

Status plan_filter(const Plan **plan, BoundList terms, Planner *planner, Error *error)
{
    const Type *schema = (*plan)->schema;
    Step step = {.plan = {.schema = schema, .build = build_compute}, .input = *plan, .terms = terms};
    step.plan.size_bytes = DIV_UP((*plan)->size_bytes, SHRINKING);
    TRY(projection_pass(&step.projection, schema, schema->field_count, planner, error));
    return step_new(plan, step, planner, error);
}

/* A filter on the keys drops whole groups, so it may drop their rows. */
static Status demand_of_group(Demand *out, const Step *step, Demand demand, Planner *planner, Error *error)
{
    size_t key_count = step->grouping.key_count, column_count = step->plan.schema->field_count;
    bool *all, *used;
    ALLOC(all, step->input->schema->field_count, planner->arena, error);
    ALLOC(used, column_count, planner->arena, error);
    memset(all, true, step->input->schema->field_count);
    *out = (Demand){.columns = all};
    for (size_t i = 0; key_count && i < demand.filters.count; i++) {
        bool reads_only_keys = true;
        memset(used, false, column_count);
        bound_mark_columns(demand.filters.items[i], used);
        /* 0.0 and -0.0 are one key, and a filter could tell them apart. */
        for (size_t column = 0; column < column_count; column++) {
            const Type *type = step->plan.schema->fields[column].type;
            reads_only_keys &=
                !used[column] || (column < key_count && !type_is_floating(type) && !type_is_nested(type));
        }
        if (reads_only_keys)
            PUSH(out->filters, planner->arena, error, demand.filters.items[i]);
    }
    return STATUS_OK;
}

static Status build_group(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    const Step *step = (const Step *)plan;
    Demand below;
    TRY(demand_of_group(&below, step, demand, planner, error));
    TRY(step->input->build(out, step->input, below, planner, error));
    TRY(source_group(out, *out, step->grouping, planner->context->runtime, planner->arena, error));
    return source_narrow(out, plan->schema, NULL, demand.columns, planner, error);
}

Status plan_group(const Plan **plan, Grouping grouping, Planner *planner, Error *error)
{
    for (size_t i = 0; i < grouping.key_count; i++)
        TRY(type_check_comparable(grouping.schema->fields[i].type, "GROUP BY or DISTINCT", error));
    Step step = {.plan = {.schema = grouping.schema, .build = build_group}, .input = *plan, .grouping = grouping};
    step.plan.size_bytes = grouping.key_count ? DIV_UP((*plan)->size_bytes, SHRINKING) : GUESSED_ROW_BYTES;
    return step_new(plan, step, planner, error);
}

static Status build_sort(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    const Step *step = (const Step *)plan;
    Ordering ordering = step->ordering;
    bool *has;
    size_t *places;
    SortColumn *keys;
    ALLOC(has, plan->schema->field_count, planner->arena, error);
    ALLOC(keys, ordering.key_count, planner->arena, error);
    copy_bytes(has, demand.columns, plan->schema->field_count);
    for (size_t i = 0; i < ordering.key_count; i++)
        has[ordering.keys[i].column] = true;
    TRY(find_places(&places, plan->schema, has, planner, error));
    for (size_t i = 0; i < ordering.key_count; i++) {
        keys[i] = ordering.keys[i];
        keys[i].column = places[keys[i].column];
    }
    ordering.keys = keys;
    TRY(step->input->build(out, step->input, (Demand){.columns = has, .filters = demand.filters}, planner, error));
    TRY(source_sort(out, *out, ordering, planner->context->runtime, planner->arena, error));
    return source_narrow(out, plan->schema, has, demand.columns, planner, error);
}

Status plan_sort(const Plan **plan, Ordering ordering, Planner *planner, Error *error)
{
    for (size_t i = 0; i < ordering.key_count; i++)
        TRY(type_check_comparable((*plan)->schema->fields[ordering.keys[i].column].type, "ORDER BY", error));
    return step_new(
        plan, (Step){.plan = {.schema = (*plan)->schema, .build = build_sort}, .input = *plan, .ordering = ordering},
        planner, error);
}

static Status build_limit(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    const Step *step = (const Step *)plan;
    TRY(step->input->build(out, step->input, (Demand){.columns = demand.columns}, planner, error));
    return source_limit(out, *out, step->offset, step->limit, planner->context->runtime, planner->arena, error);
}

Status plan_limit(const Plan **plan, uint64_t offset, uint64_t limit, Planner *planner, Error *error)
{
    Step step = {
        .plan = {.schema = (*plan)->schema, .build = build_limit}, .input = *plan, .offset = offset, .limit = limit};
    if (limit < (*plan)->size_bytes / GUESSED_ROW_BYTES)
        step.plan.size_bytes = (limit + 1) * GUESSED_ROW_BYTES;
    return step_new(plan, step, planner, error);
}

static Status build_repeat(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    TRY(plan_build(out, ((const Step *)plan)->input, planner, error));
    TRY(source_repeat(out, *out, plan->schema, planner->arena, error));
    return source_narrow(out, plan->schema, NULL, demand.columns, planner, error);
}

Status plan_repeat(const Plan **plan, Planner *planner, Error *error)
{
    const Type *counted = (*plan)->schema;
    Step step = {.plan.build = build_repeat, .input = *plan};
    TRY(type_struct(&step.plan.schema, counted->fields, counted->field_count - 1, planner->arena, error));
    return step_new(plan, step, planner, error);
}
