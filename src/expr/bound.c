/* Making nodes, folding constants, and asking about bound expressions. */
#include "expr/bound.h"

static const Function column_function = {.form = FORM_COLUMN, .flags = NEVER_FAILS};
static const Function constant_function = {.form = FORM_CONSTANT, .flags = NEVER_FAILS};
static const Function field_function = {.form = FORM_FIELD, .flags = NEVER_FAILS};

Status node_init(BoundExpr *node, const Function *function, const BoundExpr *const *args, size_t count, Binder *binder)
{
    const BoundExpr **copy;
    ALLOC(copy, count, binder->arena, binder->error);
    for (size_t i = 0; i < count; i++)
        copy[i] = args[i];
    *node = (BoundExpr){.function = function,
                        .args = copy,
                        .arg_count = count,
                        .zone = time_zone_is_utc(binder->env.zone) ? NULL : binder->env.zone,
                        .source = binder->source,
                        .variant = function->variant,
                        .is_try = function->flags & IS_TRY,
                        .can_fail = !(function->flags & (NEVER_FAILS | IS_TRY)),
                        .is_random = function->flags & IS_RANDOM};
    return STATUS_OK;
}

/* Replaces a node whose arguments are all constants by its value. If evaluating it fails, the node is left as it is,
 * since it may lie in a branch that no row takes.
 */
static Status fold(BoundExpr *node, Binder *binder)
{
    Error error;
    Vector *value, no_columns = {.count = 1};
    ALLOC(value, 1, binder->arena, binder->error);
    Frame frame = {.rows = &no_columns, .count = 1, .arena = binder->arena, .error = &error};
    if (evaluate_flat(value, node, &frame) == STATUS_OK)
        *node = (BoundExpr){.function = &constant_function,
                            .type = node->type,
                            .state = value,
                            .node_count = 1,
                            .interval = node->interval};
    return STATUS_OK;
}

Status node_finish(const BoundExpr **out, BoundExpr node, Binder *binder)
{
    bool is_foldable = !node.is_random && !bound_is(&node, FORM_COLUMN) && !bound_is(&node, FORM_CONSTANT) &&
                       !bound_is(&node, FORM_UNKNOWN);
    int64_t node_count = 1;
    for (size_t i = 0; i < node.arg_count; i++) {
        is_foldable &= bound_is(node.args[i], FORM_CONSTANT);
        node.is_random |= node.args[i]->is_random;
        node.can_fail |= node.args[i]->can_fail;
        node_count += node.args[i]->node_count;
    }
    if (node_count > MAX_EXPR_NODES)
        return FAIL(binder->error, STATUS_INVALID, "an expression has at most %d parts; write it more simply",
                    MAX_EXPR_NODES);
    node.node_count = (int)node_count;
    if (is_foldable)
        TRY(fold(&node, binder));
    BoundExpr *copy;
    ALLOC_RAW(copy, 1, binder->arena, binder->error);
    *copy = node;
    *out = copy;
    return STATUS_OK;
}

Status bind_constant(const BoundExpr **out, Vector value, Binder *binder)
{
    ASSERT(value.count == 1);
    Vector *copy;
    ALLOC(copy, 1, binder->arena, binder->error);
    TRY(vector_flatten(copy, &value, binder->arena, binder->error));
    return node_finish(out, (BoundExpr){.function = &constant_function, .type = value.type, .state = copy}, binder);
}

Status bound_literal(const BoundExpr **out, const Type *type, Value value, Arena *arena, Error *error)
{
    Vector vector;
    TRY(vector_repeat(&vector, type, value, 1, arena, error));
    return bound_constant(out, vector, arena, error);
}

Status bind_value(const BoundExpr **out, TypeId id, Value value, Binder *binder)
{
    return bound_literal(out, type_of(id), value, binder->arena, binder->error);
}

Status bound_column(const BoundExpr **out, size_t column, const Type *type, Arena *arena, Error *error)
{
    Binder binder = binder_on(NULL, arena, error);
    return node_finish(out, (BoundExpr){.function = &column_function, .type = type, .index = column}, &binder);
}

Status bind_field(const BoundExpr **out, const BoundExpr *parent, size_t index, Binder *binder)
{
    ASSERT(parent->type->id == TYPE_STRUCT && index < parent->type->field_count);
    BoundExpr node;
    TRY(node_init(&node, &field_function, &parent, 1, binder));
    node.type = parent->type->fields[index].type;
    node.index = index;
    return node_finish(out, node, binder);
}

Status bound_constant(const BoundExpr **out, Vector value, Arena *arena, Error *error)
{
    Binder binder = binder_on(NULL, arena, error);
    return bind_constant(out, value, &binder);
}

Status bound_field(const BoundExpr **out, const BoundExpr *parent, size_t index, Arena *arena, Error *error)
{
    Binder binder = binder_on(NULL, arena, error);
    return bind_field(out, parent, index, &binder);
}

Status bound_call(const BoundExpr **out, const char *name, const BoundExpr *const *args, size_t count, Arena *arena,
                  Error *error)
{
    Binder binder = binder_on(NULL, arena, error);
    return bind_call(out, name, args, count, &binder);
}

Status bound_in(const BoundExpr **out, const BoundExpr *value, Vector rows, Arena *arena, Error *error)
{
    Binder binder = binder_on(NULL, arena, error);
    return bind_in_rows(out, value, rows, &binder);
}

Status bound_all_of(const BoundExpr **out, const BoundExpr *const *terms, size_t count, Arena *arena, Error *error)
{
    return count ? bound_call(out, "and", terms, count, arena, error)
                 : bound_literal(out, type_of(TYPE_BOOLEAN), (Value){.integer = 1}, arena, error);
}

Status node_constant(Value *out, const BoundExpr *node, size_t index, const char *what, Binder *binder)
{
    *out = bound_value(node->args[index]);
    return out->is_null ? MISMATCH(binder, "%s must be a constant, and not NULL", what) : STATUS_OK;
}

const Type *bound_type(const BoundExpr *expr)
{
    return expr->type;
}

bool bound_is_deterministic(const BoundExpr *expr)
{
    return !expr->is_random;
}

bool bound_can_fail(const BoundExpr *expr)
{
    return expr->can_fail;
}

const char *bound_operator(const BoundExpr *expr)
{
    return expr->source && expr->source->kind == EXPR_OPERATOR ? expr->source->name : "";
}

bool bound_as_equality(const BoundExpr *term, const BoundExpr *operands[2], bool *is_null_safe)
{
    /* a <=> b is defined as (b IS NOT NULL AND a = b AND a IS NOT NULL) OR (both are NULL). */
    *is_null_safe = bound_is(term, FORM_OR) && !strcmp(bound_operator(term), "<=>") && term->arg_count == 2 &&
                    bound_is(term->args[0], FORM_AND) && term->args[0]->arg_count == 3;
    if (*is_null_safe)
        term = term->args[0]->args[1];
    if (!bound_is(term, FORM_COMPARE) || term->variant != WHEN_EQUAL)
        return false;
    operands[0] = term->args[0];
    operands[1] = term->args[1];
    return true;
}

ptrdiff_t bound_as_column(const BoundExpr *expr)
{
    return bound_is(expr, FORM_COLUMN) ? (ptrdiff_t)expr->index : -1;
}

void bound_mark_columns(const BoundExpr *expr, bool *used)
{
    if (bound_is(expr, FORM_COLUMN))
        used[expr->index] = true;
    for (size_t i = 0; i < expr->arg_count; i++)
        bound_mark_columns(expr->args[i], used);
}

Status bound_remap(const BoundExpr **out, const BoundExpr *expr, const size_t *new_column, Arena *arena, Error *error)
{
    BoundExpr *copy;
    ALLOC_RAW(copy, 1, arena, error);
    *copy = *expr;
    if (bound_is(expr, FORM_COLUMN))
        copy->index = new_column[expr->index];
    ALLOC(copy->args, expr->arg_count, arena, error);
    for (size_t i = 0; i < expr->arg_count; i++)
        TRY(bound_remap(&copy->args[i], expr->args[i], new_column, arena, error));
    *out = copy;
    return STATUS_OK;
}
