/* A logged statement, reduced to what decides which rows it reads.
 *
 * Expressions are Spark's (expr/tree.h), into which other dialects' spellings have been translated. A placeholder is an
 * EXPR_PARAMETER, and the `query` of an EXPR_SUBQUERY is a LoggedSelect. What isn't understood is a call of
 * UNKNOWN_FUNCTION on the columns and subqueries within it.
 */
#pragma once

#include "expr/tree.h"

#define UNKNOWN_FUNCTION "?"
/* The `name` of an EXPR_COLUMN such as "a", which in Spark would be a string. */
#define MAYBE_STRING "\""

enum { MAX_LOGGED_NESTING = 100 };

typedef struct LoggedSelect LoggedSelect;
typedef struct LoggedSource LoggedSource;

/* For a path, these are its last part without any extension, and the part before it. */
typedef struct {
    const char *schema; /* or NULL */
    const char *name;
} LoggedName;

typedef LIST_OF(LoggedName) LoggedNames;

typedef enum {
    SOURCE_NAME,   /* name */
    SOURCE_SELECT, /* select */
    SOURCE_LIST,   /* VALUES, or a function such as unnest */
    SOURCE_JOIN,   /* sides, and the members after it */
} LoggedSourceKind;

struct LoggedSource {
    LoggedSourceKind kind;
    LoggedName name;
    bool is_path;
    const LoggedSelect *select;
    const char *alias; /* or NULL */
    StringList column_aliases;
    const LoggedSource *sides[2];
    bool is_preserved[2]; /* a row of that side matters even if it has no match */
    bool is_natural;
    bool is_merge; /* sides[0] is a batch of changes to sides[1] */
    const Expr *on;
    StringList using;
};

typedef struct {
    LoggedName name;
    bool is_view; /* entries.c puts the log's views before a query, as WITH VIEW schema.name AS (...) */
    StringList columns;
    const LoggedSelect *select;
} LoggedDefinition;

/* A name with a schema never means what a query's own WITH defines. */
static inline bool source_is_defined_by(const LoggedSource *source, const LoggedDefinition *definition)
{
    LoggedName own = source->name, defined = definition->name;
    return !source->is_path && names_match(own.name, defined.name) &&
           (!own.schema || (definition->is_view && (!defined.schema || names_match(own.schema, defined.schema))));
}

typedef struct {
    const Expr *expr;
    const char *name; /* or NULL */
} LoggedItem;

struct LoggedSelect {
    LIST_OF(LoggedDefinition) with;
    LIST_OF(const LoggedSelect *) parts; /* of a UNION or the like, which then has none of the rest */
    bool unites_by_name;
    LIST_OF(LoggedItem) items;
    const LoggedSource *from; /* or NULL */
    ExprList filters;         /* WHERE and HAVING */
    ExprList others;          /* what GROUP BY, ORDER BY and QUALIFY read */
    bool has_subtotals;       /* by ROLLUP, CUBE or GROUPING SETS */
    bool blocks_filters;      /* a filter above it says nothing of its sources, as with a limit or a window */
};

typedef struct {
    const LoggedSelect *select;
    LoggedNames tables; /* every name or path that it reads, but for those that WITH defines */
} LoggedQuery;

/* T-SQL writes the date 2024-02-29 as 20240229. Any other text is left as it is. */
MUST_CHECK Status date_add_dashes(Text *text, Arena *arena, Error *error);

/* STATUS_INVALID, with a reason that fits after "skipped because", when nothing can be made of it. A bare filter
 * becomes a SELECT from a table whose name is empty.
 */
MUST_CHECK Status logged_query_parse(LoggedQuery *out, Text statement, bool is_filter, Arena *arena, Error *error);
