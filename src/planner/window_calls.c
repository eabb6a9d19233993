/* One call of a window function: its arguments and its frame. */
#include "expr/window_tree.h"
#include "planner/windows.h"

/* Takes back the column that was added last, if it is a copy of another. Returns the one that has its values. */
static size_t settle_last_column(Projection *columns)
{
    ptrdiff_t copied = bound_as_column(columns->exprs.items[columns->exprs.count - 1]);
    if (copied < 0)
        return columns->exprs.count - 1;
    columns->exprs.count--;
    columns->fields.count--;
    return (size_t)copied;
}

Status window_input_add(size_t *column, WindowInput *input, const Expr *expr, Error *error)
{
    const BoundExpr *bound;
    TRY(expr_bind(&bound, expr, input->scope, input->planner->arena, error));
    TRY(projection_add(&input->columns, "operand", bound, input->planner, error));
    *column = settle_last_column(&input->columns);
    return STATUS_OK;
}

static const Type *column_type(const WindowInput *input, size_t column)
{
    return input->columns.fields.items[column].type;
}

static Status cast_to(const Expr **expr, const Type *type, Arena *arena, Error *error)
{
    return expr_new(expr, (Expr){.kind = EXPR_CAST, .name = "cast", .type = type, .args = expr, .arg_count = 1}, arena,
                    error);
}

static Status read_int(int32_t *out, const Expr *expr, int32_t least, const char *what, Planner *planner, Error *error)
{
    int64_t value;
    TRY(planner_count(&value, planner, expr, what, error));
    if (value < least || value > INT32_MAX)
        return FAIL_CLASS(error, STATUS_INVALID, "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
                          "%s must be from %d to %d, not %lld", what, least, INT32_MAX, (long long)value);
    *out = (int32_t)value;
    return STATUS_OK;
}

/* Frames */

/* The limit is the sort key plus or minus the offset. */
static Status bind_value_edge(FrameEdge *out, WindowInput *input, const Expr *order, const Expr *bound, Error *error)
{
    Arena *arena = input->planner->arena;
    if (order->arg_count != 1)
        return FAIL_CLASS(error, STATUS_INVALID, "DATATYPE_MISMATCH.RANGE_FRAME_MULTI_ORDER",
                          "RANGE with an offset needs exactly one ORDER BY expression; otherwise use ROWS");
    const Expr *key = order->args[0]->args[0], *offset = bound->args[0], *limit;
    const char *sign =
        part_is(bound, "PRECEDING") == text_starts_with(text_of(order->args[0]->name), "ASC") ? "-" : "+";
    const BoundExpr *bound_key;
    TRY(expr_bind(&bound_key, key, input->scope, arena, error));
    const Type *type = bound_type(bound_key);
    if ((!type_is_numeric(type) && !type_is_temporal(type)) || (offset->kind == EXPR_LITERAL && offset->value.is_null))
        return FAIL_CLASS(error, STATUS_INVALID, "DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_UNACCEPTED_TYPE",
                          "RANGE with an offset needs numbers, dates or timestamps in ORDER BY, and an offset that "
                          "isn't NULL; otherwise use ROWS");
    if (type_is_integer(type) || type_is_floating(type))
        TRY(cast_to(&offset, type_is_integer(type) ? type_of(TYPE_LONG) : type, arena, error));

    Vector sample;
    TRY(expr_literal(&limit, type, NULL_VALUE, arena, error));
    TRY(expr_operator(&limit, sign, (const Expr *[]){limit, offset}, 2, arena, error));
    TRY_IN(expr_constant(&sample, limit, input->planner->env, arena, error), error,
           "the offset of a RANGE must be a constant that can be added to a %s", type_name(type).text);
    TRY(expr_operator(&limit, sign, (const Expr *[]){key, offset}, 2, arena, error));
    if (!type_equal(type, sample.type))
        TRY(cast_to(&key, sample.type, arena, error));
    out->kind = EDGE_VALUE;
    TRY(window_input_add(&out->key_column, input, key, error));
    return window_input_add(&out->limit_column, input, limit, error);
}

static Status bind_edge(FrameEdge *out, WindowInput *input, const Expr *window, size_t side, Error *error)
{
    const Expr *frame = window->args[WINDOW_FRAME];
    if (!frame->arg_count) {
        out->kind = side ? EDGE_PEERS : EDGE_PARTITION;
        return STATUS_OK;
    }
    const Expr *bound = frame->args[side];
    bool is_rows = part_is(frame, "ROWS");
    out->kind = !bound->arg_count && !part_is(bound, "CURRENT ROW") ? EDGE_PARTITION : is_rows ? EDGE_ROWS : EDGE_PEERS;
    if (!bound->arg_count)
        return STATUS_OK;
    if (!is_rows)
        return bind_value_edge(out, input, window->args[WINDOW_ORDER_BY], bound, error);
    TRY(read_int(&out->offset, bound->args[0], -INT32_MAX, "the offset of ROWS", input->planner, error));
    out->offset *= part_is(bound, "PRECEDING") ? -1 : 1;
    return STATUS_OK;
}

static Status bind_frame(WindowFunction *out, WindowInput *input, const Expr *window, Error *error)
{
    TRY(bind_edge(&out->start, input, window, 0, error));
    return bind_edge(&out->end, input, window, 1, error);
}

/* Functions */

typedef struct {
    const char *name;
    WindowKind kind;
    size_t least_arguments, most_arguments;
} OrderedFunction;

static const OrderedFunction ordered_functions[] = {
    {"row_number", WINDOW_ROW_NUMBER, 0, 0},
    {"rank", WINDOW_RANK, 0, 0},
    {"dense_rank", WINDOW_DENSE_RANK, 0, 0},
    {"percent_rank", WINDOW_PERCENT_RANK, 0, 0},
    {"cume_dist", WINDOW_CUME_DIST, 0, 0},
    {"ntile", WINDOW_NTILE, 1, 1},
    {"lag", WINDOW_PICK, 1, 3},
    {"lead", WINDOW_PICK, 1, 3},
    {"nth_value", WINDOW_PICK, 2, 2},
};

/* The row that is n before the current one is the nth from the end of a frame that holds all the earlier rows. */
static Status bind_shift(WindowFunction *out, WindowInput *input, const Expr *call, Error *error)
{
    int32_t offset = 1;
    if (call->arg_count > 1)
        TRY(read_int(&offset, call->args[1], -INT32_MAX, "the offset of lag or lead", input->planner, error));
    out->from_end = (offset < 0) != part_is(call, "lag");
    out->number = (uint64_t)MAX(MAX(offset, -offset), 1);
    out->ignores_nulls &= offset != 0;
    if (out->from_end)
        out->end = (FrameEdge){.kind = EDGE_ROWS, .offset = offset ? -1 : 0};
    else
        out->start = (FrameEdge){.kind = EDGE_ROWS, .offset = offset ? 1 : 0};
    out->has_default = call->arg_count > 2;
    if (!out->has_default)
        return STATUS_OK;
    const Expr *fallback = call->args[2];
    TRY(cast_to(&fallback, out->aggregate.input, input->planner->arena, error));
    return window_input_add(&out->default_column, input, fallback, error);
}

/* The frame that Spark gives a ranking function by itself, and so allows to be written. */
static bool is_running_frame(const Expr *frame)
{
    return part_is(frame->args[0], "UNBOUNDED PRECEDING") && part_is(frame->args[1], "CURRENT ROW");
}

static Status check_ordered_call(const OrderedFunction *function, const Expr *call, const Expr *window, Error *error)
{
    const Expr *frame = window->args[WINDOW_FRAME];
    if (call->arg_count < function->least_arguments || call->arg_count > function->most_arguments)
        return FAIL_CLASS(error, STATUS_INVALID, "WRONG_NUM_ARGS", "%s takes from %zu to %zu arguments, not %zu",
                          call->name, function->least_arguments, function->most_arguments, call->arg_count);
    if (call->is_distinct || call->filter)
        return FAIL_CLASS(error, STATUS_INVALID, "INVALID_SQL_SYNTAX",
                          "DISTINCT and FILTER belong to aggregates, which %s is not", call->name);
    if (!window->args[WINDOW_ORDER_BY]->arg_count)
        return FAIL(error, STATUS_INVALID, "%s needs an order of the rows; add ORDER BY to its window", call->name);
    if (frame->arg_count && !part_is(call, "nth_value") && !is_running_frame(frame))
        return FAIL(error, STATUS_INVALID, "%s takes no frame; leave out its %s", call->name, frame->name);
    return STATUS_OK;
}

static Status bind_ordered(WindowFunction *out, WindowInput *input, const Expr *call, const Expr *window, Error *error)
{
    int32_t number = 0;
    if (out->kind == WINDOW_NTILE)
        TRY(read_int(&number, call->args[0], 1, "the number of tiles", input->planner, error));
    if (part_is(call, "nth_value"))
        TRY(read_int(&number, call->args[1], 1, "the second argument of nth_value", input->planner, error));
    out->number = (uint64_t)number;
    if (out->kind != WINDOW_PICK)
        return STATUS_OK;
    out->ignores_nulls = call->ignores_nulls;
    out->aggregate.kind = AGGREGATE_FIRST;
    TRY(window_input_add(&out->aggregate.column, input, call->args[0], error));
    TRY(type_without_limits(&out->aggregate.input, column_type(input, out->aggregate.column), input->planner->arena,
                            error));
    return number ? bind_frame(out, input, window, error) : bind_shift(out, input, call, error);
}

static Status bind_over_frame(WindowFunction *out, WindowInput *input, const Expr *call, const Expr *window,
                              Error *error)
{
    Aggregate *aggregate = &out->aggregate;
    if (!expr_is_aggregate(call))
        return FAIL_CLASS(error, STATUS_INVALID, "UNSUPPORTED_EXPR_FOR_WINDOW",
                          "%s is neither a window function nor an aggregate that Shoal has; docs/expressions.md lists "
                          "those that OVER may follow",
                          call->name);
    TRY(bind_aggregate(aggregate, &input->columns, call, input->scope, input->planner, error));
    if (aggregate->input)
        aggregate->column = settle_last_column(&input->columns);
    if (aggregate->is_distinct && aggregate->kind != AGGREGATE_COUNT && aggregate->kind != AGGREGATE_COLLECT)
        return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DISTINCT_WINDOW_FUNCTION_UNSUPPORTED",
                          "%s(DISTINCT ...) is not supported over a window; use GROUP BY and a join", call->name);
    bool picks = aggregate->kind == AGGREGATE_FIRST || aggregate->kind == AGGREGATE_LAST;
    out->kind = picks ? WINDOW_PICK : WINDOW_AGGREGATE;
    out->number = 1;
    out->from_end = aggregate->kind == AGGREGATE_LAST;
    out->ignores_nulls = true; /* where NULLs count, the input is a struct around the value */
    return bind_frame(out, input, window, error);
}

Status bind_window_call(WindowFunction *out, const Type **type, WindowInput *input, const Expr *expr, Error *error)
{
    const OrderedFunction *function = ordered_functions, *end = function + COUNT_OF(ordered_functions);
    const Expr *window = window_of(expr);
    Expr call = window_call(expr);
    while (function < end && !part_is(&call, function->name))
        function++;
    *out = (WindowFunction){.kind = function < end ? function->kind : WINDOW_AGGREGATE};
    if (function < end)
        TRY(check_ordered_call(function, &call, window, error));
    TRY((function < end ? bind_ordered : bind_over_frame)(out, input, &call, window, error));
    *type = type_of(out->kind == WINDOW_PERCENT_RANK || out->kind == WINDOW_CUME_DIST ? TYPE_DOUBLE : TYPE_INT);
    return out->kind < WINDOW_PICK ? STATUS_OK
                                   : aggregate_result_type(type, &out->aggregate, input->planner->arena, error);
}
