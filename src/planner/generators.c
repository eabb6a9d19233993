#include "planner/generators.h"

#include "exec/explode.h"
#include "planner/lookups.h"

typedef struct {
    const char *name;
    bool has_position, is_inline, is_outer;
} Generator;

static const Generator *find_generator(const char *name)
{
    static const Generator generators[] = {
        {"explode", false, false, false},   {"explode_outer", false, false, true},
        {"posexplode", true, false, false}, {"posexplode_outer", true, false, true},
        {"inline", false, true, false},     {"inline_outer", false, true, true},
    };
    for (size_t i = 0; i < COUNT_OF(generators); i++)
        if (strcmp(generators[i].name, name) == 0)
            return &generators[i];
    return NULL;
}

bool names_generator(const char *name)
{
    return find_generator(name) != NULL;
}

/* The step. Its input's last column is the array or map. */

typedef struct {
    Plan plan;
    const Plan *input;
    Explosion explosion;
} ExplodeStep;

static Status build_explode(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    const ExplodeStep *step = (const ExplodeStep *)plan;
    Arena *arena = planner->arena;
    size_t passed_count = step->input->schema->field_count - 1, column_count = plan->schema->field_count;
    Explosion explosion = step->explosion;
    FieldList fields = {0};
    bool *has;
    ALLOC(has, column_count, arena, error);
    for (size_t i = 0; i < column_count; i++) {
        has[i] = i >= passed_count || demand.columns[i];
        if (has[i])
            PUSH(fields, arena, error, plan->schema->fields[i]);
    }
    Demand below = {.columns = has}; /* the input has its lists where the first new column will be */
    for (size_t i = 0; i < demand.filters.count; i++) {
        bool *used;
        ALLOC(used, column_count, arena, error);
        bound_mark_columns(demand.filters.items[i], used);
        if (!memchr(used + passed_count, true, column_count - passed_count))
            PUSH(below.filters, arena, error, demand.filters.items[i]);
    }
    TRY(step->input->build(out, step->input, below, planner, error));
    TRY(type_struct(&explosion.schema, fields.items, fields.count, arena, error));
    TRY(source_explode(out, *out, explosion, planner->context->runtime, arena, error));
    return source_narrow(out, plan->schema, has, demand.columns, planner, error);
}

static Status plan_explode(const Plan **plan, const BoundExpr *lists, Explosion explosion, Planner *planner,
                           Error *error)
{
    const Type *below = (*plan)->schema, *type = bound_type(lists);
    Projection input = {0};
    FieldList fields = {0};
    ExplodeStep *step;
    for (size_t i = 0; i < below->field_count; i++)
        PUSH(fields, planner->arena, error, below->fields[i]);
    if (explosion.has_position)
        PUSH(fields, planner->arena, error, (Field){.name = "pos", .type = type_of(TYPE_INT), .nullable = true});
    for (size_t i = 0; i < type->field_count; i++) {
        const char *name = type->id == TYPE_ARRAY ? "col" : i ? "value" : "key";
        PUSH(fields, planner->arena, error, (Field){.name = name, .type = type->fields[i].type, .nullable = true});
    }
    TRY(projection_pass(&input, below, below->field_count, planner, error));
    TRY(projection_add(&input, "lists", lists, planner, error));
    TRY(plan_project(plan, &input, planner, error));
    ALLOC(step, 1, planner->arena, error);
    *step = (ExplodeStep){
        .plan = {.build = build_explode, .size_bytes = (*plan)->size_bytes}, .input = *plan, .explosion = explosion};
    *plan = &step->plan;
    return type_struct(&step->plan.schema, fields.items, fields.count, planner->arena, error);
}

/* Replaces the last column, a struct, by its fields. */
static Status spread_last_column(const Plan **plan, Planner *planner, Error *error)
{
    size_t last = (*plan)->schema->field_count - 1;
    const Type *type = (*plan)->schema->fields[last].type;
    const BoundExpr *whole, *field;
    Projection projection = {0};
    TRY(projection_pass(&projection, (*plan)->schema, last, planner, error));
    TRY(bound_column(&whole, last, type, planner->arena, error));
    for (size_t i = 0; i < type->field_count; i++) {
        TRY(bound_field(&field, whole, i, planner->arena, error));
        TRY(projection_add(&projection, type->fields[i].name, field, planner, error));
    }
    return plan_project(plan, &projection, planner, error);
}

/* Calls */

static Status bind_lists(const BoundExpr **out, const Generator *generator, const Expr *call, const Scope *scope,
                         Arena *arena, Error *error)
{
    if (call->arg_count != 1 || call->is_distinct || call->filter)
        return FAIL_CLASS(error, STATUS_INVALID, "WRONG_NUM_ARGS", "%s takes one argument, and nothing else",
                          call->name);
    TRY(expr_bind(out, call->args[0], scope, arena, error));
    const Type *type = bound_type(*out);
    if (type->id == TYPE_ARRAY ? !generator->is_inline || type_has_columns(type->fields->type)
                               : !generator->is_inline && type->id == TYPE_MAP)
        return STATUS_OK;
    return FAIL_CLASS(error, STATUS_INVALID, "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                      "%s takes %s, not %s; split or from_json makes one of a string", call->name,
                      generator->is_inline ? "an array of structs" : "an array or a map", type_name(type).text);
}

/* *added is the new columns, under `names` if there are any. */
static Status plan_generator(const Type **added, const Plan **plan, const Scope *scope, const Expr *call, bool is_outer,
                             StringList names, Planner *planner, Error *error)
{
    const Generator *generator = find_generator(call->name);
    size_t first = (*plan)->schema->field_count;
    Explosion explosion = {.has_position = generator->has_position, .is_outer = is_outer || generator->is_outer};
    const BoundExpr *lists;
    Field *fields;
    TRY(planner_count_stacked(planner, error));
    TRY(bind_lists(&lists, generator, call, scope, planner->arena, error));
    TRY(plan_explode(plan, lists, explosion, planner, error));
    if (generator->is_inline)
        TRY(spread_last_column(plan, planner, error));
    size_t count = (*plan)->schema->field_count - first;
    if (names.count && names.count != count)
        return FAIL_CLASS(error, STATUS_INVALID, "UDTF_ALIAS_NUMBER_MISMATCH",
                          "this %s gives %zu columns, but %zu are named; name each once, in a SELECT as in AS (a, b)",
                          call->name, count, names.count);
    ALLOC(fields, count, planner->arena, error);
    for (size_t i = 0; i < count; i++) {
        fields[i] = (*plan)->schema->fields[first + i];
        fields[i].name = names.count ? names.items[i] : fields[i].name;
    }
    return type_struct(added, fields, count, planner->arena, error);
}

Status plan_lateral_view(const Plan **plan, Scope *scope, const Relation *function, bool is_outer, Planner *planner,
                         Error *error)
{
    if (!names_generator(function->name))
        return FAIL_CLASS(error, STATUS_UNSUPPORTED, "UNSUPPORTED_GENERATOR",
                          "%s is not supported after LATERAL; there are explode, posexplode and inline, each also with "
                          "_outer",
                          function->name);
    Expr call = {.kind = EXPR_CALL,
                 .name = function->name,
                 .args = function->arguments.items,
                 .arg_count = function->arguments.count};
    ScopeTable table = {.qualifier = function->alias};
    TRY(plan_generator(&table.schema, plan, scope, &call, is_outer, function->column_aliases, planner, error));
    return scope_add(scope, table, planner, error);
}

static Status plan_generated_output(OutputList *out, const Plan **plan, Scope *scope, const Output *output,
                                    Planner *planner, Error *error)
{
    const Expr *call = output->expr;
    TRY(plan_lookups(plan, scope, &call, planner, error));
    size_t first = (*plan)->schema->field_count;
    const Type *added;
    TRY(plan_generator(&added, plan, scope, call, false, output->generated_names, planner, error));
    for (size_t i = 0; i < added->field_count; i++) {
        Output column = {.name = added->fields[i].name, .input_column = -1};
        Expr shape = {.kind = EXPR_COMPUTED,
                      .place = output->expr->place,
                      .type = added->fields[i].type,
                      .value.integer = (int64_t)(first + i),
                      .query = output->expr};
        TRY(expr_new(&column.expr, shape, planner->arena, error));
        PUSH(*out, planner->arena, error, column);
    }
    return scope_add_unnamed(scope, *plan, added->field_count, planner, error);
}

Status plan_generated_outputs(const Plan **plan, Scope *scope, OutputList *outputs, Planner *planner, Error *error)
{
    enum { MAX_GENERATORS = 100 };
    OutputList all = {0};
    for (size_t i = 0, generator_count = 0; i < outputs->count; i++) {
        if (!expr_is_generator(outputs->items[i].expr))
            PUSH(all, planner->arena, error, outputs->items[i]);
        else if (++generator_count > MAX_GENERATORS)
            return FAIL(error, STATUS_UNSUPPORTED, "a SELECT has at most %d calls of explode and its kin",
                        MAX_GENERATORS);
        else
            TRY(plan_generated_output(&all, plan, scope, &outputs->items[i], planner, error));
    }
    *outputs = all;
    return STATUS_OK;
}
