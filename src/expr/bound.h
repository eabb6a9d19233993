/* Private to src/expr: what a bound expression is, and how operators and functions are described.
 *
 * Text becomes a tree (parser.h). Binding turns the tree into BoundExpr nodes, by resolving names, adding casts and
 * folding constants (bind.c, functions.c). The nodes are then evaluated on batches of rows (evaluate.c), or on the
 * bounds of a file (prune.c).
 *
 * 1. Every node is a Function applied to arguments, which binding has already cast to the types that it takes.
 * 2. During evaluation, a vector of one row stands for that value in every row, and any vector may be coded.
 * 3. An interval is a bigint of months or microseconds, in a node whose `interval` says which. It can't be the result
 *    of a whole expression.
 */
#pragma once

#include "expr/expr.h"

typedef struct Function Function;

typedef enum {
    INTERVAL_NONE,
    INTERVAL_MONTHS,
    INTERVAL_DAYS, /* microseconds that are whole days */
    INTERVAL_TIME,
} IntervalKind;

struct BoundExpr {
    const Function *function;
    const Type *type;
    const BoundExpr **args;
    size_t arg_count;
    size_t index;      /* of a column or a struct's field */
    const void *state; /* what binding prepared; for a constant, a Vector of one row */
    const TimeZone *zone;
    const Expr *source; /* for messages; may be NULL */
    int variant;        /* which of several operations a shared function does; starts as Function.variant */
    int node_count;
    IntervalKind interval;
    bool is_subquery;         /* a constant that a subquery gave */
    bool is_try;              /* a row that fails is NULL */
    bool is_random, can_fail; /* true of this node, or of any node below it */
};

typedef struct {
    const Scope *scope;
    ExprEnv env;
    const Expr *source;                /* the part being bound */
    const BoundExpr *const *arguments; /* of the definition being bound, if any */
    bool is_located;                   /* the error already says where in the text it is */
    Arena *arena;
    Error *error;
} Binder;

/* The rows being evaluated: some or all of a batch. */
typedef struct {
    const Vector *rows;
    const uint32_t *selection; /* NULL for all */
    size_t count;
    BatchPlace place;
    Arena *arena;
    Error *error;
} Frame;

/* One function at work on one frame. */
typedef struct {
    const BoundExpr *expr;
    const Frame *frame;
    const Vector *args; /* flat */
    size_t count, row;
    Buffer *buffer; /* empty at the start of each row */
    void *scratch;  /* the function's own, NULL at first; it lasts for all the rows */
    Arena *arena;
    Error *error;
} Call;

/* The functions that evaluation or pruning treats in a way of their own. */
typedef enum {
    FORM_CALL,
    FORM_COLUMN,
    FORM_CONSTANT,
    FORM_FIELD,
    FORM_AND,
    FORM_OR,
    FORM_CASE,
    FORM_COALESCE,
    FORM_NOT,
    FORM_IS_NULL,
    FORM_COMPARE,
    FORM_IN,
    FORM_CAST,
    FORM_NESTED_CAST,
    FORM_STARTS_WITH,
    FORM_PAD,
    FORM_STRUCT,
    FORM_UNKNOWN, /* the result of a subquery that has not run */
} Form;

enum {
    SEES_NULLS = 1,  /* otherwise a NULL argument gives NULL */
    NEVER_FAILS = 2, /* except for lack of memory */
    IS_TRY = 4,
    IS_RANDOM = 8,
    TAKES_INTERVALS = 16,
    /* In UTC and with the other arguments fixed, the result never falls as the first rises, and is never NULL. */
    IS_MONOTONE = 32,
    TAKES_COLLATED = 64, /* no collation would change its result */
};

/* A signature is a letter for each argument, ">" and a letter for the result: "si|i>s". Arguments after "|" are
 * optional, and "." allows more of the one before.
 *
 *   B boolean   i int   l bigint   d double   s string   b binary   D date   T timestamp   W timestamp_ntz
 *   n any number   I any integer   t string or binary   S either timestamp   a array   m map   * anything
 *   c the common type of all the c's
 *
 * The result may also be 0 for the first argument's type, or ? when `bind` or `definition` decides.
 */
struct Function {
    const char *names; /* with spaces between. Functions may share a name if they take different numbers of arguments */
    const char *signature;
    /* One of these three gives the result. `out` starts zeroed; of a nested argument, a Value tells only if it is NULL
     */
    Status (*row)(Value *out, const Value *args, Call *call);
    Status (*batch)(Vector *out, const Vector *args, Call *call); /* every argument has call->count rows */
    const char *definition;                                       /* in SQL, with :a, :b... for the arguments */
    /* Fills out->values for all rows at once, whatever it leaves in NULL ones. False leaves the work to `row`. */
    bool (*fast)(Vector *out, const Vector *args, const BoundExpr *expr);
    /* Finishes the node after the signature is applied, or replaces it with another. */
    Status (*bind)(BoundExpr *node, Binder *binder);
    int variant;
    unsigned flags;
    Form form;
};

/* ---- Building (bound.c, functions.c, bind.c) ---- */

static inline Binder binder_on(const TimeZone *zone, Arena *arena, Error *error)
{
    return (Binder){.env.zone = zone, .arena = arena, .error = error};
}

/* A node with its own copy of `args`, not yet finished. */
MUST_CHECK Status node_init(BoundExpr *node, const Function *function, const BoundExpr *const *args, size_t count,
                            Binder *binder);
/* A lasting copy of the node, or its value when that is constant. */
MUST_CHECK Status node_finish(const BoundExpr **out, BoundExpr node, Binder *binder);
/* `value` has one row, and outlives the node. */
MUST_CHECK Status bind_constant(const BoundExpr **out, Vector value, Binder *binder);
MUST_CHECK Status bind_value(const BoundExpr **out, TypeId id, Value value, Binder *binder);
MUST_CHECK Status bind_field(const BoundExpr **out, const BoundExpr *parent, size_t index, Binder *binder);
/* parent.name, for a struct, a map, or an array of structs. */
MUST_CHECK Status bind_member(const BoundExpr **out, const BoundExpr *parent, const char *name, Binder *binder);

MUST_CHECK Status bind_function(const BoundExpr **out, const Function *function, const BoundExpr *const *args,
                                size_t count, Binder *binder);
MUST_CHECK Status bind_call(const BoundExpr **out, const char *name, const BoundExpr *const *args, size_t count,
                            Binder *binder);
#define BIND_CALL(out, name, binder, ...)                         \
    bind_call(out, name, (const BoundExpr *const[]){__VA_ARGS__}, \
              sizeof((const BoundExpr *const[]){__VA_ARGS__}) / sizeof(const BoundExpr *), binder)
/* Replaces the node by SQL in which :a, :b... are its arguments. */
MUST_CHECK Status node_define(BoundExpr *node, const char *sql, Binder *binder);
/* Casts every `step`th of the arguments from `first` on to the type that they have in common. */
MUST_CHECK Status node_unify(BoundExpr *node, size_t first, size_t step, Binder *binder);
/* Casts argument `index` as a signature's letter says. */
MUST_CHECK Status node_coerce(BoundExpr *node, size_t index, char letter, Binder *binder);

/* Replaces *expr by its cast. */
MUST_CHECK Status bind_cast(const BoundExpr **expr, const Type *to, bool is_try, Binder *binder);
MUST_CHECK Status bind_cast_to(const BoundExpr **expr, TypeId id, Binder *binder);
/* Pads each CHAR in *expr, which reads a column or a part of one. */
MUST_CHECK Status bind_padding(const BoundExpr **expr, bool is_column, Binder *binder);
/* Applies bound_pad_to_compare to the arguments of the function `name`, if it is one that Spark does that for. */
MUST_CHECK Status bind_padded_comparison(const char *name, const BoundExpr **args, size_t count, Binder *binder);
/* `value IN rows`. */
MUST_CHECK Status bind_in_rows(const BoundExpr **out, const BoundExpr *value, Vector rows, Binder *binder);

/* The state of FORM_IN. It has `set`, `stored` or both. */
typedef struct {
    Vector sorted; /* with `set`: its rows, without NULLs */
    bool has_null;
    bool by_fields; /* the values are rows of a subquery, in which a NULL field is unknown */
    struct RowSet *set;
    StoredSet *stored; /* a subquery's */
} InList;

/* The same, compared as `type`, which the rows have. With NULL for `rows`, list.stored is searched. */
MUST_CHECK Status bind_in_list(const BoundExpr **out, const BoundExpr *value, const Type *type, const Vector *rows,
                               InList list, Binder *binder);
MUST_CHECK Status bind_in_subquery(const BoundExpr **out, const BoundExpr *value, Subquery *subquery, Binder *binder);
MUST_CHECK Status bind_exists(const BoundExpr **out, Subquery *subquery, Binder *binder);
MUST_CHECK Status bind_subquery_value(const BoundExpr **out, Subquery *subquery, Binder *binder);

static inline bool bound_is(const BoundExpr *expr, Form form)
{
    return expr->function->form == form;
}

/* A constant's value; NULL_VALUE for anything else. For primitive types. */
static inline Value bound_value(const BoundExpr *expr)
{
    return bound_is(expr, FORM_CONSTANT) ? vector_get(expr->state, 0) : NULL_VALUE;
}

/* The same, where anything but a constant that isn't NULL is an error. `what` names the argument. */
MUST_CHECK Status node_constant(Value *out, const BoundExpr *node, size_t index, const char *what, Binder *binder);

/* These suit a Binder, a Call or a Frame. */
#define REJECT(context, error_class, ...) FAIL_CLASS((context)->error, STATUS_INVALID, error_class, __VA_ARGS__)
#define MISMATCH(context, ...) REJECT(context, "DATATYPE_MISMATCH", __VA_ARGS__)
#define REFUSE(context, ...) FAIL_CLASS((context)->error, STATUS_UNSUPPORTED, "UNSUPPORTED_FEATURE", __VA_ARGS__)
/* For "%.*s" in a message: the start of a value, which may be long. */
#define SHOWN(text) TEXT_ARG(((Text){(text).data, MIN((text).size, 100)}))

/* ---- Evaluating (evaluate.c, branches.c, apply.c) ---- */

MUST_CHECK Status evaluate(Vector *out, const BoundExpr *expr, const Frame *frame);
/* The same, flat and with a row for each of the frame's. */
MUST_CHECK Status evaluate_flat(Vector *out, const BoundExpr *expr, const Frame *frame);
/* AND or OR. With `null_is_false`, which suits only an AND that filters, no row of the result is NULL. */
MUST_CHECK Status evaluate_chain(Vector *out, const BoundExpr *expr, bool null_is_false, const Frame *frame);
/* CASE or COALESCE. */
MUST_CHECK Status evaluate_choice(Vector *out, const BoundExpr *expr, const Frame *frame);
/* Runs the node's function on evaluated arguments, which it may overwrite. */
MUST_CHECK Status apply_function(Vector *out, const BoundExpr *expr, Vector *args, const Frame *frame);
/* Makes a vector flat, and repeats a single row `count` times. */
MUST_CHECK Status vector_expand(Vector *vector, size_t count, Arena *arena, Error *error);
/* Leaves an array or map with only the children that its rows use, and offsets that start at 0. */
MUST_CHECK Status vector_trim_list(Vector *list, Arena *arena, Error *error);

/* Refuses a map with a NULL key, or with the same key twice. */
MUST_CHECK Status check_map_keys(const Vector *map, Call *call);

/* The row of argument `index` that a `row` function is being called for. */
static inline size_t call_row(const Call *call, size_t index)
{
    return call->args[index].count == 1 ? 0 : call->row;
}

/* Gives the contents of call->buffer, or a copy of `text`, as the result. */
MUST_CHECK Status call_return_buffer(Value *out, Call *call);
MUST_CHECK Status call_return_copy(Value *out, Text text, Call *call);

/* ---- What pruning reads ---- */

/* A comparison's variant is the outcomes for which it is true. */
enum { WHEN_LESS = 1, WHEN_EQUAL = 2, WHEN_GREATER = 4, WHEN_ANY = 7 };

/* Whether casting keeps the order of values, and never makes a NULL. */
bool cast_is_monotone(const BoundExpr *cast);

/* ---- The tables of functions. Each ends with a zeroed entry. ---- */

extern const Function comparison_functions[], arithmetic_functions[], conditional_functions[], interval_functions[],
    math_functions[], string_functions[], encoding_functions[], pattern_functions[], datetime_functions[],
    datetime_text_functions[], hash_functions[], array_functions[], map_functions[], variant_functions[],
    collation_functions[], from_json_functions[], json_path_functions[];
extern const Function variant_to_string;
