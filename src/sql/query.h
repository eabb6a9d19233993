/* A query as it was written, and the parts that queries and commands share. Immutable, in an arena. */
#pragma once

#include "base/json.h"
#include "exec/join/kind.h"
#include "expr/tree.h"

/* Either `path` (from delta.`path` or 'path') or `name`, with `schema` if one was written. */
typedef struct {
    const char *path;
    const char *schema, *name;
} TableName;

/* A property or an option. A value that was written as a number or a boolean is its text. */
typedef StringPair Option;

/* No two keys are the same. */
typedef StringMap OptionList;

/* At most one is set. */
typedef struct {
    const Expr *version, *timestamp;
} AsOf;

typedef struct Query Query;
typedef struct Relation Relation;
typedef struct Statement Statement;

typedef enum {
    RELATION_TABLE,    /* table, as_of; a bare name may also be a WITH query, a view or a bound stream */
    RELATION_FILES,    /* name ("parquet", "csv" or "json"), table.path */
    RELATION_FUNCTION, /* name (lower case), arguments */
    RELATION_QUERY,    /* query */
    RELATION_REPORT,   /* report: a DESCRIBE or a SHOW */
    RELATION_JOIN,     /* join */
} RelationKind;

/* In one FROM. */
enum { MAX_JOINED_TABLES = 100 };

/* With none of `on`, `using` and `is_natural`, every pair of rows matches. */
typedef struct {
    JoinKind kind;
    const Relation *left, *right;
    const Expr *on;
    StringList using;
    bool is_natural;
    bool is_lateral; /* `right` is a function of the left's columns, and `kind` is inner or left */
} JoinClause;

/* What follows FROM, or MERGE's USING. */
struct Relation {
    RelationKind kind;
    TableName table;
    AsOf as_of;
    const char *name;
    ExprList arguments;
    const Query *query;
    const Statement *report;
    JoinClause join;
    OptionList options; /* WITH (k = v) */
    const char *alias;  /* or NULL */
    StringList column_aliases;
};

typedef struct {
    const Expr *expr;
    const char *alias;  /* or NULL */
    StringList except;  /* of a star */
    StringList aliases; /* AS (a, b), of a function that gives several columns */
} SelectItem;

typedef struct {
    const Expr *expr;
    bool descending, nulls_last;
} OrderItem;

typedef LIST_OF(OrderItem) OrderList;

typedef struct {
    bool distinct;
    LIST_OF(SelectItem) items;
    const Relation *from; /* NULL: one row without columns */
    const Expr *where, *having, *qualify;
    ExprList group_by;
    bool group_by_all;
    ExprList windows; /* of the WINDOW clause: each an EXPR_ALIAS of its definition */
} Select;

/* One of the queries that WITH names. */
typedef struct {
    const char *name;
    StringList columns;
    const Query *query;
} NamedQuery;

typedef LIST_OF(NamedQuery) NamedQueryList;

typedef enum {
    QUERY_SELECT,    /* select */
    QUERY_VALUES,    /* rows, all of one length */
    QUERY_UNION,     /* parts: two or more, end to end */
    QUERY_INTERSECT, /* parts: two; keeps_repeats */
    QUERY_EXCEPT,    /* the same */
} QueryKind;

struct Query {
    QueryKind kind;
    NamedQueryList with;
    Select select;
    LIST_OF(ExprList) rows;
    LIST_OF(const Query *) parts;
    bool keeps_repeats; /* ALL */
    /* Only a QUERY_SELECT has these. */
    OrderList order_by;
    const Expr *limit, *offset; /* or NULL */
};
