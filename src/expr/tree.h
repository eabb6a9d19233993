/* An expression as it was written, before names and types are resolved. Immutable, in an arena. */
#pragma once

#include "column/value.h"

/* No tree is deeper, so recursion over one is safe. A chain of ANDs or ORs, or an IN list, is one level. */
enum { MAX_EXPR_DEPTH = 256 };
/* Nor does one have more nodes, counting a shared part each time that it is used. */
enum { MAX_EXPR_NODES = 4000000 };

typedef enum {
    EXPR_LITERAL,   /* type, value; NULL is of TYPE_VOID */
    EXPR_TYPED,     /* type, value.text: TIMESTAMP '...', whose value depends on the session's zone */
    EXPR_INTERVAL,  /* name ("month", "day" or "second"), value.integer (months, or else microseconds) */
    EXPR_COLUMN,    /* path: a qualifier, a column and struct fields, not yet told apart */
    EXPR_STAR,      /* path: the qualifier, or empty */
    EXPR_PARAMETER, /* name */
    EXPR_OPERATOR,  /* name, args: see expr_operator */
    EXPR_CALL,      /* name (lower case), args, is_distinct, filter; count(*) has one EXPR_STAR argument */
    EXPR_CAST,      /* name ("cast" or "try_cast"), args[0], type */
    EXPR_FIELD,     /* args[0].name */
    EXPR_ALIAS,     /* args[0] AS name, within struct(...) */
    EXPR_CASE,      /* args: condition, result, ..., and the ELSE result if their number is odd */
    EXPR_SUBQUERY, /* query, value.text (its source). With args[0], it is `args[0] IN (query)`; name "exists" for EXISTS
                    */
    EXPR_WINDOW,   /* like EXPR_CALL, with what follows OVER as one more argument */
    EXPR_WINDOW_PART, /* name, path, args: see window_tree.h */
    EXPR_COMPUTED,    /* the planner's stand-in for the Expr in `query`: the batch's column value.integer, of `type` */
} ExprKind;

/* In a statement's text, counting from 1. Zeroed is nowhere. */
typedef struct {
    uint32_t line, column;
    bool is_in_script; /* and not in other text, such as a view or a stored constraint */
} TextPlace;

typedef struct Expr Expr;
typedef LIST_OF(const Expr *) ExprList;

struct Expr {
    ExprKind kind;
    int depth, node_count;
    TextPlace place; /* where it starts */
    const char *name;
    StringList path;
    const Type *type;
    Value value;
    const Expr *const *args;
    size_t arg_count;
    bool is_distinct, ignores_nulls;
    const Expr *filter; /* FILTER (WHERE ...), or NULL */
    const void *query;
};

/* A node like `shape`, with its depth and size worked out and its own copy of the `args` array. */
MUST_CHECK Status expr_new(const Expr **out, Expr shape, Arena *arena, Error *error);
/* `qualifier` may be NULL. */
MUST_CHECK Status expr_column(const Expr **out, const char *qualifier, const char *name, Arena *arena, Error *error);
MUST_CHECK Status expr_literal(const Expr **out, const Type *type, Value value, Arena *arena, Error *error);
/* Two operands:  = != < <= > >= <=> + - * / % div & | ^ << >> >>> || rlike [] (a subscript)
 * One:           not - + ~ "is null"
 * Other:         and, or (two or more); in (the value, then the list); between (three); like, ilike (maybe an escape)
 */
MUST_CHECK Status expr_operator(const Expr **out, const char *name, const Expr *const *args, size_t count, Arena *arena,
                                Error *error);
bool expr_is_operator(const Expr *expr, const char *name);

/* Appends the terms that are ANDed together at the top of `expr`, or `expr` itself. */
MUST_CHECK Status expr_conjuncts(ExprList *out, const Expr *expr, Arena *arena, Error *error);
/* The AND of the terms: TRUE for none, the term itself for one. */
MUST_CHECK Status expr_all_of(const Expr **out, const Expr *const *terms, size_t count, Arena *arena, Error *error);

/* The same tree, with names compared without case. */
bool expr_equal(const Expr *a, const Expr *b);
/* The same for the two top nodes alone, whatever their arguments and filters are. */
bool expr_same_node(const Expr *a, const Expr *b);

/* SQL that Spark and expr_parse read back with the same meaning: "((a + 1) > 2)". */
void expr_format(const Expr *expr, Buffer *out);
MUST_CHECK Status expr_text(const char **out, const Expr *expr, Arena *arena, Error *error);
/* The name of a result column without an alias: a column's or field's last name, or else the text. */
MUST_CHECK Status expr_output_name(const char **out, const Expr *expr, Arena *arena, Error *error);
/* Puts the expression's place and the start of its text before the error's message. The innermost place in
 * the script becomes the error's own.
 */
void expr_locate_error(const Expr *expr, Budget *budget, Error *error);
/* Appends a name, in backticks if it needs them. */
void sql_format_name(const char *name, Buffer *out);
/* Appends a literal of a primitive type, such as 'it\'s' or DATE '2024-02-29'. */
void sql_format_literal(const Type *type, Value value, Buffer *out);
