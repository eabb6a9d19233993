/* A query without its nesting: the tables that it reads, and the conditions that their rows must meet.
 *
 * In a condition, each column has been followed through aliases, views and subqueries to a table. It is an EXPR_COLUMN
 * with one name, whose `value.integer` is the number of its TableUse, and whose `query` is its ColumnPath if that table
 * is known. Any other value that changes from row to row is an EXPR_STAR, and one that doesn't is an EXPR_PARAMETER.
 */
#pragma once

#include "querylog/filters/known_tables.h"

/* The name of an EXPR_PARAMETER that stands for several values, as a column of VALUES does. */
#define LIST_PARAMETER "list"

#define TOO_LARGE_REASON "it has too many tables, views or conditions"

enum { MAX_TABLE_USES = 256 };

typedef struct {
    const char *name;
    KnownTable *table; /* NULL when it isn't known */
    bool *reads;       /* of a known table, for each path */
    bool is_nullable;  /* an outer join may put NULLs in its place */
    bool is_batch;     /* it is the source of a MERGE */
} TableUse;

/* A row of the uses numbered [first, end) matters only if it can meet the condition. */
typedef struct {
    const Expr *condition;
    size_t first, end;
} Restriction;

typedef struct {
    LIST_OF(TableUse) uses;
    LIST_OF(Restriction) restrictions;
    const char *missing_column; /* one that a condition names, and that no table has; or NULL */
} FlatQuery;

/* STATUS_INVALID when the query is too large. */
MUST_CHECK Status query_flatten(FlatQuery *out, const LoggedSelect *select, KnownTables *tables, Arena *arena,
                                Error *error);

static inline bool restriction_covers(const Restriction *restriction, size_t use)
{
    return restriction->first <= use && use < restriction->end;
}

static inline size_t column_use(const Expr *column)
{
    return (size_t)column->value.integer;
}

static inline bool same_column(const Expr *a, const Expr *b)
{
    return column_use(a) == column_use(b) && names_match(a->path.items[0], b->path.items[0]);
}

static inline bool is_join(const Expr *condition)
{
    return expr_is_operator(condition, "=") && condition->args[0]->kind == EXPR_COLUMN &&
           condition->args[1]->kind == EXPR_COLUMN;
}
