/* Binding and evaluating expressions, as Spark 4 does in ANSI mode.
 *
 * A BoundExpr has its columns numbered, its types settled and its constants folded. It is immutable, so any number of
 * threads may evaluate it at once. It borrows from its tree, from the scope's types and from the zone, but not from the
 * Scope or ExprEnv themselves.
 */
#pragma once

#include "base/time.h"
#include "column/vector.h"
#include "expr/subquery.h"
#include "expr/tree.h"

typedef struct BoundExpr BoundExpr;
typedef LIST_OF(const BoundExpr *) BoundList;

typedef struct OuterScope OuterScope;

/* What a statement gives all its expressions. Zeroed is UTC with no parameters or subqueries. */
typedef struct {
    const TimeZone *zone;
    int64_t now_us; /* current_timestamp() */
    void *context;
    /* The value of :name, as a vector of one row that outlives the statement; false when none is bound. */
    bool (*find_parameter)(void *context, const char *name, Vector *out);
    /* Plans an EXPR_SUBQUERY. Called while binding. */
    Status (*plan_subquery)(void *context, const Expr *expr, Subquery **out, Error *error);
    const OuterScope **outer; /* with `plan_subquery`: a place for the binder's use, which starts as NULL */
} ExprEnv;

typedef struct {
    const char *qualifier; /* the t of t.x; NULL for none. schema.t.x matches it too */
    const Type *schema;
    bool needs_qualifier; /* its columns are no part of a plain *, and a bare name doesn't find them */
    bool is_hidden;       /* its columns are no part of any * */
} ScopeTable;

/* The hidden column that input_file_name() reads. */
#define INPUT_FILE_COLUMN "input_file_name()"

static inline bool expr_is_input_file(const Expr *expr)
{
    return expr->kind == EXPR_CALL && !expr->arg_count && !strcmp(expr->name, "input_file_name");
}

/* The names that an expression can use. The batch that it is evaluated on has the tables' columns end to end. */
typedef struct {
    const ExprEnv *env; /* may be NULL */
    const ScopeTable *tables;
    size_t table_count;
    const ScopeTable *hidden; /* for messages: the side of a MERGE that this clause can't use; may be NULL */
    /* For what follows GROUP BY. When `grouped_schema` is set, the batch has that schema instead, and its column i
     * holds the value of grouped[i], a grouping expression or an aggregate call. A part of the tree that equals one of
     * them (t.x equals x) becomes that column. Any other use of the tables' columns is a MISSING_AGGREGATION error.
     */
    const Type *grouped_schema;
    const Expr *const *grouped;
} Scope;

/* The scopes of the queries around the subquery that is being planned, from the nearest. */
struct OuterScope {
    const Scope *scope;
    const OuterScope *next;
};

/* How many of the tables' columns a dotted name could start with. If one, *column is its number. */
size_t scope_find_column(size_t *column, const Scope *scope, const StringList *path);
/* As expr_equal, but t.x also equals x where both name one column. */
bool expr_same_meaning(const Expr *a, const Expr *b, const Scope *scope);

MUST_CHECK Status expr_bind(const BoundExpr **out, const Expr *expr, const Scope *scope, Arena *arena, Error *error);
/* The same, and the result must be a boolean. */
MUST_CHECK Status expr_bind_predicate(const BoundExpr **out, const Expr *expr, const Scope *scope, Arena *arena,
                                      Error *error);
/* Binds and evaluates an expression that uses no columns. `out` has one row. */
MUST_CHECK Status expr_constant(Vector *out, const Expr *expr, const ExprEnv *env, Arena *arena, Error *error);
/* Column number `column` of the batch. */
MUST_CHECK Status bound_column(const BoundExpr **out, size_t column, const Type *type, Arena *arena, Error *error);
/* The same as a statement sees it, with each CHAR padded. */
MUST_CHECK Status bound_read_column(const BoundExpr **out, size_t column, const Type *type, Arena *arena, Error *error);
/* The column as stored, when `expr` is nothing but a CHAR column; otherwise `expr`. */
const BoundExpr *bound_unpadded(const BoundExpr *expr);
/* Pads operands to one length, if they are all CHAR columns, or one such column and constants. */
MUST_CHECK Status bound_pad_to_compare(const BoundExpr **operands, size_t count, Arena *arena, Error *error);
/* Refuses a type that holds a collated string. `use`, such as "ORDER BY", says what would compare its values. */
MUST_CHECK Status type_check_comparable(const Type *type, const char *use, Error *error);
/* NULL_VALUE suits any type. */
MUST_CHECK Status bound_literal(const BoundExpr **out, const Type *type, Value value, Arena *arena, Error *error);
/* `value` has one row, and outlives the result. */
MUST_CHECK Status bound_constant(const BoundExpr **out, Vector value, Arena *arena, Error *error);
MUST_CHECK Status bound_field(const BoundExpr **out, const BoundExpr *parent, size_t index, Arena *arena, Error *error);
/* A function or operator that doesn't depend on the zone, by its name in SQL. */
MUST_CHECK Status bound_call(const BoundExpr **out, const char *name, const BoundExpr *const *args, size_t count,
                             Arena *arena, Error *error);
/* `value IN rows`, where both have one type. */
MUST_CHECK Status bound_in(const BoundExpr **out, const BoundExpr *value, Vector rows, Arena *arena, Error *error);
/* The AND of boolean terms: TRUE for none. */
MUST_CHECK Status bound_all_of(const BoundExpr **out, const BoundExpr *const *terms, size_t count, Arena *arena,
                               Error *error);

const Type *bound_type(const BoundExpr *expr);
/* The operator that it was written with, as expr_operator names it; otherwise empty. */
const char *bound_operator(const BoundExpr *expr);
/* False when it calls rand, randn or uuid, even with a seed. */
bool bound_is_deterministic(const BoundExpr *expr);
/* Whether some row could make evaluating it an error. */
bool bound_can_fail(const BoundExpr *expr);
/* Whether the term was written as a = b or a <=> b. If so, `operands` gets the two, cast to one type. */
bool bound_as_equality(const BoundExpr *term, const BoundExpr *operands[2], bool *is_null_safe);
/* The column's number when the expression is nothing but a column, else -1. */
ptrdiff_t bound_as_column(const BoundExpr *expr);
/* Sets used[i] for each column i that it reads, and leaves the rest alone. */
void bound_mark_columns(const BoundExpr *expr, bool *used);
/* A copy for another batch, in which each used column i lies at new_column[i]. */
MUST_CHECK Status bound_remap(const BoundExpr **out, const BoundExpr *expr, const size_t *new_column, Arena *arena,
                              Error *error);

/* Where a batch lies in its source, as in SourceBatch. Random values depend on this and not on the thread. */
typedef struct {
    size_t split;
    uint64_t first_row;
} BatchPlace;

/* One flat value for each row of the batch; it may share memory with `rows` and `expr`. Only `rows->count` and the
 * columns that the expression uses are looked at, and those may be flat or coded.
 */
MUST_CHECK Status bound_evaluate(Vector *out, const BoundExpr *expr, const Vector *rows, BatchPlace place, Arena *arena,
                                 Error *error);
/* (*keep)[i] is 1 where the predicate is true, and 0 where it is false or NULL. The caller may change the bytes. */
MUST_CHECK Status bound_select(uint8_t **keep, const BoundExpr *predicate, const Vector *rows, BatchPlace place,
                               Arena *arena, Error *error);
