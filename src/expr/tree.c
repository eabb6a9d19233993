/* Building and comparing trees. */
#include "expr/tree.h"

Status expr_new(const Expr **out, Expr shape, Arena *arena, Error *error)
{
    int64_t node_count = 1 + (shape.filter ? shape.filter->node_count : 0);
    int below = shape.filter ? shape.filter->depth : 0;
    for (size_t i = 0; i < shape.arg_count; i++) {
        below = MAX(below, shape.args[i]->depth);
        node_count += shape.args[i]->node_count;
    }
    if (below >= MAX_EXPR_DEPTH || node_count > MAX_EXPR_NODES)
        return FAIL(error, STATUS_INVALID,
                    "an expression is at most %d levels deep and has at most %d parts; write it more simply",
                    MAX_EXPR_DEPTH, MAX_EXPR_NODES);
    Expr *expr;
    const Expr **args;
    ALLOC(expr, 1, arena, error);
    ALLOC(args, shape.arg_count, arena, error);
    for (size_t i = 0; i < shape.arg_count; i++)
        args[i] = shape.args[i];
    *expr = shape;
    expr->args = args;
    if (!shape.place.line && shape.arg_count)
        expr->place = args[0]->place;
    expr->depth = below + 1;
    expr->node_count = (int)node_count;
    *out = expr;
    return STATUS_OK;
}

Status expr_column(const Expr **out, const char *qualifier, const char *name, Arena *arena, Error *error)
{
    Expr shape = {.kind = EXPR_COLUMN};
    if (qualifier)
        PUSH(shape.path, arena, error, qualifier);
    PUSH(shape.path, arena, error, name);
    return expr_new(out, shape, arena, error);
}

Status expr_literal(const Expr **out, const Type *type, Value value, Arena *arena, Error *error)
{
    return expr_new(out, (Expr){.kind = EXPR_LITERAL, .type = type, .value = value}, arena, error);
}

Status expr_operator(const Expr **out, const char *name, const Expr *const *args, size_t count, Arena *arena,
                     Error *error)
{
    return expr_new(out, (Expr){.kind = EXPR_OPERATOR, .name = name, .args = args, .arg_count = count}, arena, error);
}

bool expr_is_operator(const Expr *expr, const char *name)
{
    return expr->kind == EXPR_OPERATOR && strcmp(expr->name, name) == 0;
}

Status expr_conjuncts(ExprList *out, const Expr *expr, Arena *arena, Error *error)
{
    if (!expr_is_operator(expr, "and")) {
        PUSH(*out, arena, error, expr);
        return STATUS_OK;
    }
    for (size_t i = 0; i < expr->arg_count; i++)
        TRY(expr_conjuncts(out, expr->args[i], arena, error));
    return STATUS_OK;
}

Status expr_all_of(const Expr **out, const Expr *const *terms, size_t count, Arena *arena, Error *error)
{
    if (count == 0)
        return expr_literal(out, type_of(TYPE_BOOLEAN), (Value){.integer = 1}, arena, error);
    if (count > 1)
        return expr_operator(out, "and", terms, count, arena, error);
    *out = terms[0];
    return STATUS_OK;
}

static bool same_value(const Expr *a, const Expr *b)
{
    switch (a->kind) {
    case EXPR_LITERAL:
        return value_compare(a->type, a->value, b->value) == 0;
    case EXPR_TYPED:
    case EXPR_SUBQUERY:
        return text_equal(a->value.text, b->value.text);
    case EXPR_INTERVAL:
    case EXPR_COMPUTED:
        return a->value.integer == b->value.integer;
    default:
        return true;
    }
}

bool expr_same_node(const Expr *a, const Expr *b)
{
    if (a->kind != b->kind || a->arg_count != b->arg_count || a->is_distinct != b->is_distinct ||
        a->ignores_nulls != b->ignores_nulls || a->path.count != b->path.count || !a->name != !b->name ||
        !a->filter != !b->filter)
        return false;
    for (size_t i = 0; i < a->path.count; i++)
        if (!names_match(a->path.items[i], b->path.items[i]))
            return false;
    return (!a->name || names_match(a->name, b->name)) && (!a->type || type_equal(a->type, b->type)) &&
           same_value(a, b);
}

bool expr_equal(const Expr *a, const Expr *b)
{
    if (!expr_same_node(a, b) || (a->filter && !expr_equal(a->filter, b->filter)))
        return false;
    for (size_t i = 0; i < a->arg_count; i++)
        if (!expr_equal(a->args[i], b->args[i]))
            return false;
    return true;
}
