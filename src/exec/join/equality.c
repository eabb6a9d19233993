/* There are too many ways to write a null-safe equality to list them, so a term is tried out instead.
 *
 * 1. Its first comparison between the two sides gives a and b.
 * 2. The two can be related in five ways: equal, unequal, or with one or both NULL. For each way, the term's
 *    comparisons of a with b, and its tests of them for NULL, are replaced by their answers.
 * 3. If that leaves a constant each time, the five results are all that the term can do. It is a key when it is true
 *    for equal values, and otherwise at most for two NULLs.
 */
#include "exec/join/equality.h"

#include "expr/cast.h"

typedef struct {
    const Expr *written[2]; /* the left's, then the right's; NULL until found */
    const BoundExpr *bound[2];
} Operands;

typedef struct {
    bool is_null[2], are_equal; /* two NULLs count as equal */
} OperandRelation;

static bool is_named(const Expr *expr, const char *name, size_t arg_count)
{
    return (expr->kind == EXPR_OPERATOR || expr->kind == EXPR_CALL) && expr->arg_count == arg_count &&
           strcmp(expr->name, name) == 0;
}

static bool is_null_safe(const Expr *expr)
{
    return is_named(expr, "<=>", 2) || is_named(expr, "equal_null", 2);
}

static bool is_comparison(const Expr *expr)
{
    return is_named(expr, "=", 2) || is_named(expr, "!=", 2) || is_null_safe(expr);
}

/* A part of a valid term can be refused by itself only for being an interval. The term is then evaluated whole. */
static Status bind_operands(Operands *out, const JoinBinder *binder, const Expr *comparison, Error *error)
{
    const BoundExpr *bound[2];
    unsigned sides[2];
    for (size_t i = 0; i < 2; i++) {
        Status status = binder->bind(&bound[i], binder->context, comparison->args[i], false, error);
        if (status)
            return status == STATUS_UNSUPPORTED ? STATUS_OK : status;
        TRY(join_sides_read(&sides[i], binder, bound[i], error));
    }
    size_t left = sides[0] != READS_LEFT;
    if (sides[left] == READS_LEFT && sides[!left] == READS_RIGHT)
        *out = (Operands){.written = {comparison->args[left], comparison->args[!left]},
                          .bound = {bound[left], bound[!left]}};
    return STATUS_OK;
}

static Status find_operands(Operands *out, const JoinBinder *binder, const Expr *expr, Error *error)
{
    if (is_comparison(expr))
        TRY(bind_operands(out, binder, expr, error));
    for (size_t i = 0; !out->written[0] && i < expr->arg_count; i++)
        TRY(find_operands(out, binder, expr->args[i], error));
    return STATUS_OK;
}

/* Whether a node with two arguments has the operands, in either order. */
static bool has_operands(const Expr *expr, const Operands *operands)
{
    size_t first = !expr_equal(expr->args[0], operands->written[0]);
    return expr_equal(expr->args[first], operands->written[0]) && expr_equal(expr->args[!first], operands->written[1]);
}

/* False unless the relation alone settles the node's value. */
static bool answer(Value *out, const Expr *expr, const Operands *operands, OperandRelation relation)
{
    if (is_comparison(expr) && has_operands(expr, operands)) {
        bool is_unknown = !is_null_safe(expr) && (relation.is_null[0] || relation.is_null[1]);
        *out = is_unknown ? NULL_VALUE : (Value){.integer = relation.are_equal != is_named(expr, "!=", 2)};
        return true;
    }
    bool is_negated = is_named(expr, "isnotnull", 1);
    if (!is_negated && !is_named(expr, "is null", 1) && !is_named(expr, "isnull", 1))
        return false;
    const Expr *tested = expr->args[0];
    for (size_t i = 0; i < 2; i++) {
        *out = (Value){.integer = relation.is_null[i] != is_negated};
        if (expr_equal(tested, operands->written[i]))
            return true;
    }
    *out = (Value){.integer = (relation.is_null[0] && relation.is_null[1]) != is_negated};
    return (is_named(tested, "coalesce", 2) || is_named(tested, "nvl", 2) || is_named(tested, "ifnull", 2)) &&
           has_operands(tested, operands);
}

/* Gives NULL if the expression depends on more than the relation. */
static Status substitute(const Expr **out, const Expr *expr, const Operands *operands, OperandRelation relation,
                         Arena *arena, Error *error)
{
    Value value;
    *out = NULL;
    if (answer(&value, expr, operands, relation))
        return expr_literal(out, type_of(value.is_null ? TYPE_VOID : TYPE_BOOLEAN), value, arena, error);
    if (expr->kind == EXPR_COLUMN || expr->kind == EXPR_STAR || expr->kind == EXPR_SUBQUERY)
        return STATUS_OK;
    const Expr **args = NULL;
    ALLOC(args, expr->arg_count, arena, error);
    for (size_t i = 0; i < expr->arg_count; i++) {
        TRY(substitute(&args[i], expr->args[i], operands, relation, arena, error));
        if (!args[i])
            return STATUS_OK;
    }
    Expr shape = *expr;
    shape.args = args;
    return expr_new(out, shape, arena, error);
}

typedef enum { MEANS_OTHER, MEANS_EQUAL, MEANS_NULL_SAFE } Meaning;

/* A term that is invalid for some relation, say by dividing by zero, is left to fail on the rows that have it. */
static Status try_out(Meaning *out, const Expr *term, const Operands *operands, const ExprEnv *env, Arena *scratch,
                      Error *error)
{
    static const OperandRelation relations[] = {{.are_equal = true},
                                                {.is_null = {true, true}, .are_equal = true},
                                                {.are_equal = false},
                                                {.is_null = {true, false}},
                                                {.is_null = {false, true}}};
    unsigned true_for = 0;
    *out = MEANS_OTHER;
    for (size_t i = 0; i < COUNT_OF(relations); i++) {
        const Expr *constant = NULL;
        Vector result;
        TRY(substitute(&constant, term, operands, relations[i], scratch, error));
        if (!constant)
            return STATUS_OK;
        Status status = expr_constant(&result, constant, env, scratch, error);
        if (status)
            return status == STATUS_INVALID ? STATUS_OK : status;
        true_for |= (unsigned)(!vector_is_null(&result, 0) && vector_get(&result, 0).integer) << i;
    }
    *out = true_for == 1 ? MEANS_EQUAL : true_for == 3 ? MEANS_NULL_SAFE : MEANS_OTHER;
    return STATUS_OK;
}

Status equality_bind(JoinKey *out, const JoinBinder *binder, const Expr *term, Error *error)
{
    Arena *arena = binder->arena;
    Operands operands = {0};
    Meaning meaning = MEANS_OTHER;
    *out = (JoinKey){0};
    TRY(find_operands(&operands, binder, term, error));
    if (!operands.written[0])
        return STATUS_OK;
    Arena scratch = arena_on(arena->budget);
    Status status = try_out(&meaning, term, &operands, binder->env, &scratch, error);
    arena_release(&scratch);
    if (status || meaning == MEANS_OTHER)
        return status;
    const Type *type = NULL;
    out->null_matches = meaning == MEANS_NULL_SAFE;
    TRY(bound_pad_to_compare(operands.bound, 2, arena, error));
    TRY(type_common(&type, bound_type(operands.bound[0]), bound_type(operands.bound[1]), arena, error));
    TRY(bound_cast(&out->sides[LEFT_SIDE], operands.bound[0], type, binder->env->zone, arena, error));
    TRY(bound_cast(&out->sides[RIGHT_SIDE], operands.bound[1], type, binder->env->zone, arena, error));
    return expr_text(&out->name, operands.written[0], arena, error);
}
