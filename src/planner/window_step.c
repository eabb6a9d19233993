/* The step that runs a window operator.
 *
 * A function's result depends on the other rows of its partition, so a filter goes down only if it keeps or drops whole
 * partitions. A filter on the results, such as `row_number() = 1`, is also given to the operator, whose threads can so
 * drop rows before they are put in one stream.
 */
#include "planner/windows.h"

typedef struct {
    Plan plan;
    const Plan *input;
    Windowing windowing;
} WindowStep;

enum { MOST_FUNCTION_COLUMNS = 6 };

/* Finds the fields of the function that hold numbers of input columns, and returns how many there are. */
static size_t columns_of(size_t *out[MOST_FUNCTION_COLUMNS], WindowFunction *function)
{
    FrameEdge *edges[] = {&function->start, &function->end};
    size_t count = 0;
    if (function->aggregate.input)
        out[count++] = &function->aggregate.column;
    if (function->has_default)
        out[count++] = &function->default_column;
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        if (edges[i]->kind == EDGE_VALUE) {
            out[count++] = &edges[i]->key_column;
            out[count++] = &edges[i]->limit_column;
        }
    }
    return count;
}

static size_t passed_count(const Windowing *windowing)
{
    return windowing->schema->field_count - windowing->function_count;
}

/* Floats don't count, since a filter can tell 0.0 from -0.0 and a partition holds both. */
static bool is_alike_in_partition(const Windowing *windowing, size_t column)
{
    const Type *type = windowing->schema->fields[column].type;
    for (size_t i = 0; column < passed_count(windowing) && i < windowing->partition_key_count; i++)
        if (windowing->keys[i].column == column)
            return !type_is_floating(type) && !type_is_nested(type);
    return false;
}

static Status divide_filters(BoundList *below, BoundList *within, const Windowing *windowing, Demand demand,
                             Arena *arena, Error *error)
{
    for (size_t f = 0; f < demand.filters.count; f++) {
        const BoundExpr *filter = demand.filters.items[f];
        bool *used, goes_down = true, reads_result = false, is_available = true;
        ALLOC(used, windowing->schema->field_count, arena, error);
        bound_mark_columns(filter, used);
        for (size_t i = 0; i < windowing->schema->field_count; i++) {
            goes_down &= !used[i] || is_alike_in_partition(windowing, i);
            reads_result |= used[i] && i >= passed_count(windowing);
            is_available &= !used[i] || demand.columns[i];
        }
        if (goes_down)
            PUSH(*below, arena, error, filter);
        else if (reads_result && is_available && !bound_can_fail(filter))
            PUSH(*within, arena, error, filter);
    }
    return STATUS_OK;
}

/* Keeps the functions that are wanted, and marks in `read` the input's columns that they need. */
static Status choose_functions(Windowing *windowing, const bool *wanted, bool *read, Arena *arena, Error *error)
{
    LIST_OF(WindowFunction) chosen = {0};
    for (size_t i = 0; i < windowing->function_count; i++) {
        WindowFunction function = windowing->functions[i];
        size_t *columns[MOST_FUNCTION_COLUMNS];
        if (!wanted[i])
            continue;
        for (size_t count = columns_of(columns, &function); count--;)
            read[*columns[count]] = true;
        PUSH(chosen, arena, error, function);
    }
    for (size_t i = 0; chosen.count && i < windowing->key_count; i++)
        read[windowing->keys[i].column] = true;
    windowing->functions = chosen.items;
    windowing->function_count = chosen.count;
    return STATUS_OK;
}

static Status renumber_columns(Windowing *windowing, const size_t *places, Arena *arena, Error *error)
{
    SortColumn *keys;
    WindowFunction *functions;
    ALLOC(keys, windowing->key_count, arena, error);
    ALLOC(functions, windowing->function_count, arena, error);
    for (size_t i = 0; i < windowing->key_count; i++) {
        keys[i] = windowing->keys[i];
        keys[i].column = places[keys[i].column];
    }
    for (size_t i = 0; i < windowing->function_count; i++) {
        size_t *columns[MOST_FUNCTION_COLUMNS];
        functions[i] = windowing->functions[i];
        for (size_t count = columns_of(columns, &functions[i]); count--;)
            *columns[count] = places[*columns[count]];
    }
    windowing->keys = keys;
    windowing->functions = functions;
    return STATUS_OK;
}

/* Gives the result the columns in `has`, and the filters. */
static Status shape_result(Windowing *windowing, const bool *has, BoundList filters, Planner *planner, Error *error)
{
    const Type *whole = windowing->schema;
    FieldList fields = {0};
    size_t *places;
    for (size_t i = 0; i < whole->field_count; i++)
        if (has[i])
            PUSH(fields, planner->arena, error, whole->fields[i]);
    TRY(type_struct(&windowing->schema, fields.items, fields.count, planner->arena, error));
    if (!filters.count)
        return STATUS_OK;
    TRY(find_places(&places, whole, has, planner, error));
    TRY(bound_all_of(&windowing->filter, filters.items, filters.count, planner->arena, error));
    return bound_remap(&windowing->filter, windowing->filter, places, planner->arena, error);
}

static Status build_window(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    const WindowStep *step = (const WindowStep *)plan;
    Arena *arena = planner->arena;
    Windowing windowing = step->windowing;
    size_t passed = passed_count(&windowing), *places;
    bool *read, *has;
    BoundList within = {0};
    ALLOC(read, step->input->schema->field_count, arena, error);
    Demand below = {.columns = read};
    copy_bytes(read, demand.columns, passed);
    TRY(divide_filters(&below.filters, &within, &windowing, demand, arena, error));
    TRY(choose_functions(&windowing, demand.columns + passed, read, arena, error));
    TRY(step->input->build(out, step->input, below, planner, error));
    if (!windowing.function_count)
        return STATUS_OK;

    ALLOC(has, plan->schema->field_count, arena, error);
    for (size_t i = 0; i < plan->schema->field_count; i++)
        has[i] = i < passed ? read[i] : demand.columns[i];
    TRY(find_places(&places, step->input->schema, read, planner, error));
    TRY(renumber_columns(&windowing, places, arena, error));
    TRY(shape_result(&windowing, has, within, planner, error));
    TRY(source_window(out, *out, windowing, planner->context->runtime, arena, error));
    return source_narrow(out, plan->schema, has, demand.columns, planner, error);
}

Status plan_window_step(const Plan **plan, Windowing windowing, Planner *planner, Error *error)
{
    WindowStep *step;
    ALLOC(step, 1, planner->arena, error);
    *step = (WindowStep){.plan = {.schema = windowing.schema, .build = build_window, .size_bytes = (*plan)->size_bytes},
                         .input = *plan,
                         .windowing = windowing};
    *plan = &step->plan;
    return STATUS_OK;
}
