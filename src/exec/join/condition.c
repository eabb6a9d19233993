#include "exec/join/condition.h"

#include "exec/join/equality.h"

/* Each alternative of an OR costs a pass over the keys. */
enum { MOST_ALTERNATIVES = 64 };

/* Terms that are ANDed together. */
typedef struct {
    JoinCondition condition;
    ExprList unhashed; /* condition.of_both as it was written */
    bool is_guarded;   /* a further term has to be evaluated only on the pairs that pass others */
} Terms;

Status join_sides_read(unsigned *out, const JoinBinder *binder, const BoundExpr *expr, Error *error)
{
    Arena scratch = arena_on(binder->arena->budget);
    bool *used;
    ALLOC(used, binder->column_count, &scratch, error);
    bound_mark_columns(expr, used);
    *out = (memchr(used, true, binder->left_count) ? READS_LEFT : 0) |
           (memchr(used + binder->left_count, true, binder->column_count - binder->left_count) ? READS_RIGHT : 0);
    arena_release(&scratch);
    return STATUS_OK;
}

static BoundList *filters_of(JoinCondition *condition, unsigned sides)
{
    return sides == READS_BOTH ? &condition->of_both : &condition->of_side[sides == READS_RIGHT];
}

/* Appends the parts that `joiner`, "and" or "or", joins at the top of `expr`, looking through any NOT. */
static Status split(ExprList *out, const Expr *expr, const char *joiner, bool is_negated, Arena *arena, Error *error)
{
    if (expr_is_operator(expr, "not"))
        return split(out, expr->args[0], joiner, !is_negated, arena, error);
    if (expr_is_operator(expr, (strcmp(joiner, "and") == 0) != is_negated ? "and" : "or")) {
        for (size_t i = 0; i < expr->arg_count; i++)
            TRY(split(out, expr->args[i], joiner, is_negated, arena, error));
        return STATUS_OK;
    }
    if (is_negated)
        TRY(expr_operator(&expr, "not", &expr, 1, arena, error));
    PUSH(*out, arena, error, expr);
    return STATUS_OK;
}

static bool is_plain_equality(const Expr *expr)
{
    return expr_is_operator(expr, "=") || expr_is_operator(expr, "<=>");
}

/* `is_outermost` says that only ANDs lie above it in ON. */
static Status add_term(Terms *terms, const JoinBinder *binder, const Expr *expr, bool is_outermost, Error *error)
{
    Arena *arena = binder->arena;
    const BoundExpr *term = NULL;
    unsigned sides = 0;
    JoinKey key = {0};
    ExprList parts = {0};
    TRY(binder->bind(&term, binder->context, expr, true, error));
    TRY(join_sides_read(&sides, binder, term, error));
    if (sides == READS_BOTH)
        TRY(split(&parts, expr, "and", false, arena, error));
    if (parts.count > 1) {
        for (size_t i = 0; i < parts.count; i++)
            TRY(add_term(terms, binder, parts.items[i], false, error));
        return STATUS_OK;
    }
    bool is_plain = is_outermost && (sides != READS_BOTH || is_plain_equality(expr));
    if (terms->is_guarded && bound_can_fail(term) && !is_plain)
        sides = READS_BOTH;
    else if (sides == READS_BOTH)
        TRY(equality_bind(&key, binder, expr, error));
    terms->is_guarded |= sides == READS_BOTH;
    if (key.sides[LEFT_SIDE]) {
        PUSH(terms->condition.keys, arena, error, key);
        return STATUS_OK;
    }
    BoundList *filters = filters_of(&terms->condition, sides);
    PUSH(*filters, arena, error, term);
    if (sides == READS_BOTH)
        PUSH(terms->unhashed, arena, error, expr);
    return STATUS_OK;
}

/* A plain equality guards even the terms that are written before it. */
static Status add_outermost_terms(Terms *terms, const JoinBinder *binder, const Expr *on, Error *error)
{
    ExprList written = {0};
    TRY(expr_conjuncts(&written, on, binder->arena, error));
    for (size_t i = 0; !terms->is_guarded && i < written.count; i++) {
        Terms alone = {0};
        if (is_plain_equality(written.items[i]))
            TRY(add_term(&alone, binder, written.items[i], true, error));
        terms->is_guarded = alone.condition.keys.count > 0;
    }
    for (size_t i = 0; i < written.count; i++)
        TRY(add_term(terms, binder, written.items[i], true, error));
    return STATUS_OK;
}

/* ANDs `more` to `all`. */
static Status append(JoinCondition *all, JoinCondition more, Arena *arena, Error *error)
{
    for (unsigned sides = READS_LEFT; sides <= READS_BOTH; sides++) {
        BoundList *to = filters_of(all, sides), *from = filters_of(&more, sides);
        for (size_t i = 0; i < from->count; i++)
            PUSH(*to, arena, error, from->items[i]);
    }
    for (size_t i = 0; i < more.keys.count; i++)
        PUSH(all->keys, arena, error, more.keys.items[i]);
    return STATUS_OK;
}

/* The terms of each alternative, or NULL if joining them one by one would gain nothing. */
static Status bind_alternatives(Terms **out, const JoinBinder *binder, ExprList written, bool has_common_keys,
                                bool is_guarded, Error *error)
{
    Terms *alternatives = NULL;
    bool has_keys = false;
    *out = NULL;
    if (written.count < 2 || written.count > MOST_ALTERNATIVES)
        return STATUS_OK;
    ALLOC(alternatives, written.count, binder->arena, error);
    for (size_t i = 0; i < written.count; i++) {
        alternatives[i].is_guarded = is_guarded;
        /* A part of a valid OR is refused by itself if it has to be cast to a boolean. */
        Status status = add_term(&alternatives[i], binder, written.items[i], false, error);
        if (status)
            return status == STATUS_INVALID ? STATUS_OK : status;
        if (!alternatives[i].condition.keys.count && alternatives[i].unhashed.count)
            return STATUS_OK;
        has_keys |= alternatives[i].condition.keys.count > 0;
    }
    *out = has_keys || !has_common_keys ? alternatives : NULL;
    return STATUS_OK;
}

/* Adds the term that `expr` is false or NULL. */
static Status exclude(JoinCondition *condition, const JoinBinder *binder, const Expr *expr, Error *error)
{
    Arena *arena = binder->arena;
    const BoundExpr *operands[2], *holds = NULL, *term = NULL;
    unsigned sides = 0;
    TRY(binder->bind(&operands[0], binder->context, expr, true, error));
    TRY(bound_literal(&operands[1], type_of(TYPE_BOOLEAN), (Value){.integer = 0}, arena, error));
    TRY(bound_call(&holds, "coalesce", operands, 2, arena, error));
    TRY(bound_call(&term, "not", &holds, 1, arena, error));
    TRY(join_sides_read(&sides, binder, term, error));
    BoundList *filters = filters_of(condition, sides);
    PUSH(*filters, arena, error, term);
    return STATUS_OK;
}

/* One condition for each alternative of whole->of_both.items[term]. */
static Status divide(JoinConditions *out, const JoinBinder *binder, const JoinCondition *whole, size_t term,
                     ExprList written, const Terms *alternatives, Error *error)
{
    Arena *arena = binder->arena;
    bool can_fail = bound_can_fail(whole->of_both.items[term]);
    JoinCondition earlier = *whole, common = {0};
    JoinCondition later = {
        .of_both = {.items = whole->of_both.items + term + 1, .count = whole->of_both.count - term - 1}};
    earlier.of_both.count = term;
    TRY(append(&common, earlier, arena, error));
    for (size_t i = 0; i < written.count; i++) {
        JoinCondition condition = {0};
        if (i && (can_fail || binder->alternatives == ALTERNATIVES_DISJOINT))
            TRY(exclude(&common, binder, written.items[i - 1], error));
        TRY(append(&condition, common, arena, error));
        TRY(append(&condition, alternatives[i].condition, arena, error));
        TRY(append(&condition, later, arena, error));
        PUSH(*out, arena, error, condition);
    }
    out->undivided = can_fail ? whole : NULL;
    return STATUS_OK;
}

Status join_on_bind(JoinConditions *out, const JoinBinder *binder, const Expr *on, Error *error)
{
    Terms *whole;
    ALLOC(whole, 1, binder->arena, error);
    *out = (JoinConditions){0};
    TRY(add_outermost_terms(whole, binder, on, error));
    bool has_keys = whole->condition.keys.count > 0;
    for (size_t term = 0; binder->alternatives != ALTERNATIVES_NONE && term < whole->unhashed.count; term++) {
        ExprList written = {0};
        Terms *alternatives = NULL;
        TRY(split(&written, whole->unhashed.items[term], "or", false, binder->arena, error));
        TRY(bind_alternatives(&alternatives, binder, written, has_keys, has_keys || term, error));
        if (alternatives)
            return divide(out, binder, &whole->condition, term, written, alternatives, error);
    }
    PUSH(*out, binder->arena, error, whole->condition);
    return STATUS_OK;
}

Status join_condition_try_key(bool *is_key, JoinCondition *condition, const JoinBinder *binder, const BoundExpr *term,
                              Error *error)
{
    const BoundExpr *operands[2];
    unsigned sides[2];
    JoinKey key = {0};
    *is_key = false;
    if (!bound_as_equality(term, operands, &key.null_matches))
        return STATUS_OK;
    for (size_t i = 0; i < 2; i++) {
        TRY(join_sides_read(&sides[i], binder, operands[i], error));
        key.sides[sides[i] == READS_RIGHT] = operands[i];
    }
    *is_key = sides[0] && sides[1] && (sides[0] ^ sides[1]) == READS_BOTH;
    if (*is_key)
        PUSH(condition->keys, binder->arena, error, key);
    return STATUS_OK;
}

void join_condition_mark_columns(const JoinCondition *condition, bool *used)
{
    const BoundList *lists[] = {&condition->of_side[LEFT_SIDE], &condition->of_side[RIGHT_SIDE], &condition->of_both};
    for (size_t k = 0; k < COUNT_OF(lists); k++)
        for (size_t i = 0; i < lists[k]->count; i++)
            bound_mark_columns(lists[k]->items[i], used);
    for (size_t i = 0; i < condition->keys.count; i++)
        for (size_t side = 0; side < 2; side++)
            bound_mark_columns(condition->keys.items[i].sides[side], used);
}
