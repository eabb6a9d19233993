/* Finds the window functions of a SELECT, and gives those with the same PARTITION BY and ORDER BY to one operator. */
#include "planner/windows.h"

#include "expr/window_tree.h"
#include "planner/lookups.h"

/* Each different window is an operator on top of the last, and shares the memory with it. */
enum { MAX_WINDOWS = 64 };

bool expr_has_window(const Expr *expr)
{
    for (size_t i = 0; i < expr->arg_count; i++)
        if (expr_has_window(expr->args[i]))
            return true;
    return expr->kind == EXPR_WINDOW || (expr->filter && expr_has_window(expr->filter));
}

/* Replaces *expr, which is an EXPR_WINDOW. */
typedef Status (*WindowRewrite)(const Expr **expr, void *context, Arena *arena, Error *error);

static Status rewrite_windows(const Expr **expr, WindowRewrite rewrite, void *context, Arena *arena, Error *error)
{
    if (!*expr || !expr_has_window(*expr))
        return STATUS_OK;
    if ((*expr)->kind == EXPR_WINDOW)
        return rewrite(expr, context, arena, error);
    Expr shape = **expr;
    const Expr **args;
    ALLOC(args, shape.arg_count, arena, error);
    for (size_t i = 0; i < shape.arg_count; i++) {
        args[i] = shape.args[i];
        TRY(rewrite_windows(&args[i], rewrite, context, arena, error));
    }
    shape.args = args;
    return expr_new(expr, shape, arena, error);
}

/* Named windows */

static Status write_out_window(const Expr **expr, void *context, Arena *arena, Error *error)
{
    const ExprList *definitions = context;
    const Expr *window = window_of(*expr), **args;
    for (size_t step = 0; window->path.count; step++) {
        const char *name = window->path.items[0];
        size_t i = 0;
        while (i < definitions->count && !names_match(definitions->items[i]->name, name))
            i++;
        if (i == definitions->count || step == definitions->count)
            return FAIL_CLASS(error, STATUS_INVALID, "MISSING_WINDOW_SPECIFICATION",
                              "the window %s is not defined; add WINDOW %s AS (PARTITION BY ...) to its SELECT", name,
                              name);
        window = definitions->items[i]->args[0];
    }
    Expr shape = **expr;
    ALLOC(args, shape.arg_count, arena, error);
    for (size_t i = 0; i < shape.arg_count; i++)
        args[i] = i + 1 < shape.arg_count ? shape.args[i] : window;
    shape.args = args;
    return expr_new(expr, shape, arena, error);
}

Status write_out_windows(const Query **query, Planner *planner, Error *error)
{
    Arena *arena = planner->arena;
    Query *copy;
    ALLOC(copy, 1, arena, error);
    *copy = **query;
    Select *select = &copy->select;
    ALLOC(select->items.items, select->items.count, arena, error);
    for (size_t i = 0; i < select->items.count; i++) {
        select->items.items[i] = (*query)->select.items.items[i];
        TRY(rewrite_windows(&select->items.items[i].expr, write_out_window, &select->windows, arena, error));
    }
    ALLOC(copy->order_by.items, copy->order_by.count, arena, error);
    for (size_t i = 0; i < copy->order_by.count; i++) {
        copy->order_by.items[i] = (*query)->order_by.items[i];
        TRY(rewrite_windows(&copy->order_by.items[i].expr, write_out_window, &select->windows, arena, error));
    }
    *query = copy;
    return rewrite_windows(&select->qualify, write_out_window, &select->windows, arena, error);
}

/* Operators */

typedef struct {
    const Plan *plan;
    Scope *scope;
    Planner *planner;
    LIST_OF(Expr *) calls; /* of EXPR_COMPUTED, each without a type until it has been planned */
} WindowPlanner;

static Status note_call(const Expr **expr, void *context, Arena *arena, Error *error)
{
    WindowPlanner *self = context;
    for (size_t i = 0; i < self->calls.count; i++) {
        if (expr_same_meaning(self->calls.items[i]->query, *expr, self->scope)) {
            *expr = self->calls.items[i];
            return STATUS_OK;
        }
    }
    TRY(expr_new(expr, (Expr){.kind = EXPR_COMPUTED, .place = (*expr)->place, .query = *expr}, arena, error));
    PUSH(self->calls, arena, error, (Expr *)*expr);
    return STATUS_OK;
}

static bool sorts_alike(const Expr *a, const Expr *b, const Scope *scope)
{
    return expr_same_meaning(a->args[WINDOW_PARTITION_BY], b->args[WINDOW_PARTITION_BY], scope) &&
           expr_same_meaning(a->args[WINDOW_ORDER_BY], b->args[WINDOW_ORDER_BY], scope);
}

static Status bind_keys(Windowing *out, WindowInput *input, const Expr *window, Error *error)
{
    const Expr *partition = window->args[WINDOW_PARTITION_BY], *order = window->args[WINDOW_ORDER_BY];
    SortColumn *keys;
    out->partition_key_count = partition->arg_count;
    out->key_count = partition->arg_count + order->arg_count;
    ALLOC(keys, out->key_count, input->planner->arena, error);
    out->keys = keys;
    for (size_t i = 0; i < out->key_count; i++) {
        bool is_sorted = i >= partition->arg_count;
        const Expr *key = is_sorted ? order->args[i - partition->arg_count] : partition->args[i];
        keys[i].descending = is_sorted && text_starts_with(text_of(key->name), "DESC");
        keys[i].nulls_last = is_sorted && text_ends_with(text_of(key->name), "LAST");
        TRY(window_input_add(&keys[i].column, input, is_sorted ? key->args[0] : key, error));
        TRY(type_check_comparable(input->columns.fields.items[keys[i].column].type, "a window", error));
    }
    return STATUS_OK;
}

/* Plans all the calls that sort as `window` does. */
static Status plan_window(WindowPlanner *self, const Expr *window, Error *error)
{
    Planner *planner = self->planner;
    const Type *below = self->plan->schema;
    WindowInput input = {.scope = self->scope, .planner = planner};
    Windowing windowing = {0};
    LIST_OF(WindowFunction) functions = {0};
    FieldList fields = {0};
    TRY(planner_count_stacked(planner, error));
    TRY(projection_pass(&input.columns, below, below->field_count, planner, error));
    TRY(bind_keys(&windowing, &input, window, error));
    for (size_t i = 0; i < below->field_count; i++)
        PUSH(fields, planner->arena, error, below->fields[i]);
    for (size_t i = 0; i < self->calls.count; i++) {
        Expr *call = self->calls.items[i];
        WindowFunction function;
        if (call->type || !sorts_alike(window, window_of(call->query), self->scope))
            continue;
        TRY(bind_window_call(&function, &call->type, &input, call->query, error));
        call->value.integer = (int64_t)fields.count;
        PUSH(functions, planner->arena, error, function);
        PUSH(fields, planner->arena, error, (Field){.name = "", .type = call->type, .nullable = true});
    }
    windowing.functions = functions.items;
    windowing.function_count = functions.count;
    TRY(type_struct(&windowing.schema, fields.items, fields.count, planner->arena, error));
    TRY(plan_project(&self->plan, &input.columns, planner, error));
    TRY(plan_window_step(&self->plan, windowing, planner, error));
    return scope_add_unnamed(self->scope, self->plan, functions.count, planner, error);
}

Status plan_windows(const Plan **plan, Scope *scope, OutputList *outputs, const Expr **condition, Planner *planner,
                    Error *error)
{
    WindowPlanner self = {.plan = *plan, .scope = scope, .planner = planner};
    for (size_t i = 0; i < outputs->count; i++)
        TRY(rewrite_windows(&outputs->items[i].expr, note_call, &self, planner->arena, error));
    TRY(rewrite_windows(condition, note_call, &self, planner->arena, error));
    for (size_t i = 0; i < self.calls.count; i++) {
        const Expr *call = self.calls.items[i]->query;
        TRY(plan_lookups(&self.plan, scope, &call, planner, error));
        self.calls.items[i]->query = call;
    }
    for (size_t i = 0, window_count = 0; i < self.calls.count; i++) {
        if (self.calls.items[i]->type)
            continue;
        if (++window_count > MAX_WINDOWS)
            return FAIL(error, STATUS_UNSUPPORTED,
                        "a SELECT has at most %d windows that differ in PARTITION BY or ORDER BY; store a part of the "
                        "result as a table",
                        MAX_WINDOWS);
        TRY(plan_window(&self, window_of(self.calls.items[i]->query), error));
    }
    *plan = self.plan;
    return STATUS_OK;
}
