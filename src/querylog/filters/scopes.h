/* Private to flatten.c and scopes.c: what the names within a query stand for. */
#pragma once

#include "querylog/filters/flatten.h"

typedef struct SelectUse SelectUse;

/* One of the sources in a FROM. With neither a table nor a select, it is a list. */
typedef struct {
    const char *alias;  /* or NULL */
    const char *schema; /* that the query gives a table without an alias; or NULL */
    StringList column_aliases;
    ptrdiff_t table_use; /* or -1 */
    SelectUse *select;
} NamedSource;

/* The first `count` of a WITH's definitions, and then those around it. */
typedef struct DefinitionScope {
    const LoggedDefinition *items;
    size_t count;
    const struct DefinitionScope *outer;
} DefinitionScope;

/* One use of a SELECT. One that WITH names has a use for each time that it is read. */
struct SelectUse {
    const LoggedSelect *select;
    SelectUse *outer;          /* whose columns it may name */
    size_t outer_source_count; /* those of its sources that came before this SELECT */
    DefinitionScope definitions;
    LIST_OF(NamedSource) sources;
    LIST_OF(SelectUse *) parts;
    const Expr **items; /* NULL until each is first wanted */
    size_t first, end;  /* the table uses in its FROM, or in its parts */
    bool is_correlated;
};

typedef struct {
    FlatQuery *flat;
    KnownTables *tables;
    size_t depth, step_count;
    bool is_in_condition;
    Arena *arena;
    Error *error;
} Flattening;

/* A call of this on a column of each part stands for a UNION's column. Its `query` is the union's SelectUse. */
#define UNION_FUNCTION "|"

/* flatten.c */

/* A rule that can contain itself calls this first, and afterwards lowers `depth`. */
MUST_CHECK Status flattening_enter(Flattening *self);
/* With `semi_first`, the conditions of its WHERE also restrict the table uses from that one on. */
MUST_CHECK Status flatten_select(SelectUse **out, Flattening *self, const LoggedSelect *select, SelectUse *outer,
                                 const DefinitionScope *definitions, const size_t *semi_first);

/* scopes.c */

/* Follows the expression's columns to their tables, marks them as read, and flattens its subqueries. */
MUST_CHECK Status resolve_expr(const Expr **out, Flattening *self, SelectUse *within, const Expr *expr);
/* A column of sources [first, end) of a FROM; NULL if none can have it. */
MUST_CHECK Status resolve_among(const Expr **out, Flattening *self, const SelectUse *within, size_t first, size_t end,
                                StringList names);
/* One of the columns that a SELECT gives, by its place or else by `names`, which may be empty. */
MUST_CHECK Status resolve_output(const Expr **out, Flattening *self, SelectUse *use, size_t position, StringList names);
/* Marks all that a SELECT gives as read. */
MUST_CHECK Status resolve_all_outputs(Flattening *self, SelectUse *use);
