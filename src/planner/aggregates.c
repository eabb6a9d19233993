/* Aggregate calls. Each becomes a fold over one column that passes over NULLs, so FILTER and second arguments are
 * written into that column's expression.
 */
#include "expr/cast.h"
#include "planner/plan.h"

/* What a function's arguments may be. */
typedef enum {
    TAKES_ANY,
    TAKES_ROW,       /* count: *, or values that must all be there */
    TAKES_CONDITION, /* count_if */
    TAKES_NUMBER,
    TAKES_DOUBLE,
    TAKES_INTEGER,
    TAKES_BOOLEAN,
    TAKES_PICK,    /* first(value, ignore_nulls) */
    TAKES_PICK_BY, /* min_by(value, order) */
} AggregateArguments;

typedef struct {
    const char *name;
    AggregateKind kind;
    AggregateArguments takes;
    bool is_distinct;
} AggregateFunction;

static const AggregateFunction functions[] = {
    {"count", AGGREGATE_COUNT, TAKES_ROW, false},
    {"count_if", AGGREGATE_COUNT, TAKES_CONDITION, false},
    {"approx_count_distinct", AGGREGATE_COUNT, TAKES_ANY, true},
    {"sum", AGGREGATE_SUM, TAKES_NUMBER, false},
    {"avg", AGGREGATE_AVG, TAKES_NUMBER, false},
    {"mean", AGGREGATE_AVG, TAKES_NUMBER, false},
    {"min", AGGREGATE_MIN, TAKES_ANY, false},
    {"max", AGGREGATE_MAX, TAKES_ANY, false},
    {"min_by", AGGREGATE_MIN, TAKES_PICK_BY, false},
    {"max_by", AGGREGATE_MAX, TAKES_PICK_BY, false},
    {"first", AGGREGATE_FIRST, TAKES_PICK, false},
    {"first_value", AGGREGATE_FIRST, TAKES_PICK, false},
    {"any_value", AGGREGATE_FIRST, TAKES_PICK, false},
    {"last", AGGREGATE_LAST, TAKES_PICK, false},
    {"last_value", AGGREGATE_LAST, TAKES_PICK, false},
    {"bool_and", AGGREGATE_MIN, TAKES_BOOLEAN, false},
    {"every", AGGREGATE_MIN, TAKES_BOOLEAN, false},
    {"bool_or", AGGREGATE_MAX, TAKES_BOOLEAN, false},
    {"any", AGGREGATE_MAX, TAKES_BOOLEAN, false},
    {"some", AGGREGATE_MAX, TAKES_BOOLEAN, false},
    {"variance", AGGREGATE_VAR_SAMP, TAKES_DOUBLE, false},
    {"var_samp", AGGREGATE_VAR_SAMP, TAKES_DOUBLE, false},
    {"var_pop", AGGREGATE_VAR_POP, TAKES_DOUBLE, false},
    {"std", AGGREGATE_STDDEV_SAMP, TAKES_DOUBLE, false},
    {"stddev", AGGREGATE_STDDEV_SAMP, TAKES_DOUBLE, false},
    {"stddev_samp", AGGREGATE_STDDEV_SAMP, TAKES_DOUBLE, false},
    {"stddev_pop", AGGREGATE_STDDEV_POP, TAKES_DOUBLE, false},
    {"bit_and", AGGREGATE_BIT_AND, TAKES_INTEGER, false},
    {"bit_or", AGGREGATE_BIT_OR, TAKES_INTEGER, false},
    {"bit_xor", AGGREGATE_BIT_XOR, TAKES_INTEGER, false},
    {"collect_list", AGGREGATE_COLLECT, TAKES_ANY, false},
    {"array_agg", AGGREGATE_COLLECT, TAKES_ANY, false},
    {"collect_set", AGGREGATE_COLLECT, TAKES_ANY, true},
};

static const AggregateFunction *find_function(const Expr *expr)
{
    for (size_t i = 0; expr->kind == EXPR_CALL && i < COUNT_OF(functions); i++)
        if (strcmp(functions[i].name, expr->name) == 0)
            return &functions[i];
    return NULL;
}

bool expr_is_aggregate(const Expr *expr)
{
    return find_function(expr) != NULL;
}

static bool holds_aggregate(const Expr *expr)
{
    for (size_t i = 0; i < expr->arg_count; i++)
        if (expr_has_aggregate(expr->args[i]))
            return true;
    return expr->filter && expr_has_aggregate(expr->filter);
}

bool expr_has_aggregate(const Expr *expr)
{
    return expr_is_aggregate(expr) || holds_aggregate(expr);
}

Status aggregate_of_no_rows(const Expr **out, const Expr *call, Arena *arena, Error *error)
{
    AggregateKind kind = find_function(call)->kind;
    *out = NULL;
    if (kind == AGGREGATE_COLLECT)
        return expr_new(out, (Expr){.kind = EXPR_CALL, .name = "array"}, arena, error);
    return kind == AGGREGATE_COUNT ? expr_literal(out, type_of(TYPE_LONG), (Value){0}, arena, error) : STATUS_OK;
}

Status collect_aggregates(ExprList *calls, const Expr *expr, Planner *planner, Error *error)
{
    if (!expr_is_aggregate(expr)) {
        for (size_t i = 0; i < expr->arg_count; i++)
            TRY(collect_aggregates(calls, expr->args[i], planner, error));
        return expr->filter ? collect_aggregates(calls, expr->filter, planner, error) : STATUS_OK;
    }
    if (holds_aggregate(expr))
        return FAIL_CLASS(error, STATUS_INVALID, "NESTED_AGGREGATE_FUNCTION",
                          "%s holds another aggregate; compute the inner one in a subquery", expr->name);
    for (size_t i = 0; i < calls->count; i++)
        if (expr_equal(calls->items[i], expr))
            return STATUS_OK;
    PUSH(*calls, planner->arena, error, expr);
    return STATUS_OK;
}

/* Writing the column's expression */

/* CASE WHEN condition THEN value END */
static Status only_where(const Expr **value, const Expr *condition, Arena *arena, Error *error)
{
    const Expr *args[] = {condition, *value};
    return expr_new(value, (Expr){.kind = EXPR_CASE, .args = args, .arg_count = 2}, arena, error);
}

static Status only_with(const Expr **value, const Expr *other, Arena *arena, Error *error)
{
    TRY(expr_operator(&other, "is null", &other, 1, arena, error));
    TRY(expr_operator(&other, "not", &other, 1, arena, error));
    return only_where(value, other, arena, error);
}

/* A struct is never NULL, whatever it holds. */
static Status wrap(const Expr **out, const Expr *const *values, size_t count, Arena *arena, Error *error)
{
    return expr_new(out, (Expr){.kind = EXPR_CALL, .name = "struct", .args = values, .arg_count = count}, arena, error);
}

static Status check_argument_count(const AggregateFunction *function, const Expr *call, Error *error)
{
    size_t least = function->takes == TAKES_PICK_BY ? 2 : 1;
    size_t most = function->takes == TAKES_ROW ? SIZE_MAX : function->takes >= TAKES_PICK ? 2 : 1;
    if (call->arg_count < least || call->arg_count > most)
        return FAIL_CLASS(error, STATUS_INVALID, "WRONG_NUM_ARGS", "%s takes %s, not %zu", call->name,
                          least == 2 ? "two arguments" : "one argument", call->arg_count);
    if (call->args[0]->kind == EXPR_STAR && (function->takes != TAKES_ROW || call->is_distinct || call->arg_count > 1))
        return FAIL_CLASS(error, STATUS_INVALID, "INVALID_USAGE_OF_STAR_OR_REGEX",
                          "of the aggregates only a plain count(*) takes *; name the columns");
    const Expr *second = call->args[call->arg_count - 1];
    if (function->takes == TAKES_PICK && call->arg_count == 2 &&
        (second->kind != EXPR_LITERAL || second->type->id != TYPE_BOOLEAN))
        return FAIL(error, STATUS_INVALID, "the second argument of %s is true, to pass over NULLs, or false",
                    call->name);
    return STATUS_OK;
}

/* *out is NULL for a count of all rows. */
static Status write_input(const Expr **out, Aggregate *aggregate, const AggregateFunction *function, const Expr *call,
                          Arena *arena, Error *error)
{
    const Expr *const *args = call->args;
    bool counts_rows = args[0]->kind == EXPR_STAR;
    *out = counts_rows ? NULL : args[0];
    if ((counts_rows && call->filter) || function->takes == TAKES_CONDITION)
        TRY(expr_literal(out, type_of(TYPE_BOOLEAN), (Value){.integer = 1}, arena, error));
    if (function->takes == TAKES_CONDITION)
        TRY(only_where(out, args[0], arena, error));
    if (function->takes == TAKES_ROW && call->arg_count > 1) {
        TRY(wrap(out, args, call->arg_count, arena, error));
        for (size_t i = 0; i < call->arg_count; i++)
            TRY(only_with(out, args[i], arena, error));
    }
    if (function->takes == TAKES_PICK && (call->arg_count == 1 || !args[1]->value.integer)) {
        aggregate->unwraps = true;
        TRY(wrap(out, args, 1, arena, error));
    }
    if (function->takes == TAKES_PICK_BY) {
        aggregate->unwraps = true;
        TRY(wrap(out, (const Expr *[]){args[1], args[0]}, 2, arena, error));
        TRY(only_with(out, args[1], arena, error));
    }
    return call->filter ? only_where(out, call->filter, arena, error) : STATUS_OK;
}

/* The type that the function folds, or NULL when it can't take this one. */
static const Type *folded_type(AggregateArguments takes, const Type *type)
{
    bool is_void = type->id == TYPE_VOID;
    if (takes == TAKES_NUMBER && type_is_numeric(type) && !type_is_floating(type))
        return type;
    if (takes == TAKES_NUMBER || takes == TAKES_DOUBLE)
        return type_is_numeric(type) || type->id == TYPE_STRING || is_void ? type_of(TYPE_DOUBLE) : NULL;
    if (takes == TAKES_INTEGER)
        return is_void ? type_of(TYPE_INT) : type_is_integer(type) ? type : NULL;
    if (takes == TAKES_BOOLEAN)
        return is_void || type->id == TYPE_BOOLEAN ? type_of(TYPE_BOOLEAN) : NULL;
    return type;
}

Status bind_aggregate(Aggregate *out, Projection *inputs, const Expr *call, const Scope *scope, Planner *planner,
                      Error *error)
{
    const AggregateFunction *function = find_function(call);
    const Expr *input;
    const BoundExpr *bound;
    *out = (Aggregate){.kind = function->kind,
                       .column = inputs->exprs.count,
                       .is_distinct = function->is_distinct || call->is_distinct};
    TRY(check_argument_count(function, call, error));
    TRY(write_input(&input, out, function, call, planner->arena, error));
    if (!input)
        return STATUS_OK;
    TRY(expr_bind(&bound, input, scope, planner->arena, error));
    if (out->is_distinct || out->kind == AGGREGATE_MIN || out->kind == AGGREGATE_MAX)
        TRY(type_check_comparable(bound_type(bound), call->name, error));
    out->input = folded_type(function->takes, bound_type(bound));
    if (!out->input)
        return FAIL_CLASS(error, STATUS_INVALID, "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                          "%s can't take values of type %s; cast them to %s", call->name,
                          type_name(bound_type(bound)).text,
                          function->takes == TAKES_BOOLEAN   ? "boolean"
                          : function->takes == TAKES_INTEGER ? "bigint"
                                                             : "a number");
    if (!type_equal(out->input, bound_type(bound)))
        TRY(bound_cast(&bound, bound, out->input, planner->context->zone, planner->arena, error));
    return projection_add(inputs, call->name, bound, planner, error);
}

Status plan_aggregates(const Plan **plan, const ExprList *grouped, size_t key_count, const Scope *scope,
                       Planner *planner, Error *error)
{
    Projection inputs = {0};
    Aggregate *aggregates;
    Field *fields;
    ALLOC(aggregates, grouped->count - key_count, planner->arena, error);
    ALLOC(fields, grouped->count, planner->arena, error);
    for (size_t i = 0; i < grouped->count; i++) {
        const Expr *expr = grouped->items[i];
        fields[i].nullable = true;
        TRY(expr_output_name(&fields[i].name, expr, planner->arena, error));
        if (i < key_count) {
            const BoundExpr *key;
            TRY(expr_bind(&key, expr, scope, planner->arena, error));
            TRY(projection_add(&inputs, fields[i].name, key, planner, error));
            fields[i].type = bound_type(bound_unpadded(key));
        } else {
            TRY(bind_aggregate(&aggregates[i - key_count], &inputs, expr, scope, planner, error));
            TRY(aggregate_result_type(&fields[i].type, &aggregates[i - key_count], planner->arena, error));
        }
    }
    Grouping grouping = {
        .key_count = key_count, .aggregates = aggregates, .aggregate_count = grouped->count - key_count};
    TRY(type_struct(&grouping.schema, fields, grouped->count, planner->arena, error));
    TRY(plan_project(plan, &inputs, planner, error));
    return plan_group(plan, grouping, planner, error);
}
