/* A query with its names and types resolved, as a tree of steps. Building it pushes the columns that are wanted, and
 * the filters that can skip files, down to the scans, and gives the source that runs it. All is in the planner's arena.
 */
#pragma once

#include "exec/operators.h"
#include "planner/planner.h"

typedef struct {
    const bool *columns; /* for each of the plan's: whether the source is to have it */
    BoundList filters;   /* on the plan's schema. Rows that fail one will be dropped, so they may be left out */
} Demand;

typedef struct Plan Plan;

/* A kind of step puts this first in a struct of its own. */
struct Plan {
    const Type *schema;
    Status (*build)(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error);
    uint64_t size_bytes;  /* a rough guess at its rows, by which a join picks the side to read first; 0 for none */
    bool applies_filters; /* it is a join, which drops the rows that fail a demand's filters early, as far as it can */
};

/* The columns that a step computes. */
typedef struct {
    FieldList fields;
    BoundList exprs;
} Projection;

/* steps.c */

MUST_CHECK Status projection_add(Projection *projection, const char *name, const BoundExpr *expr, Planner *planner,
                                 Error *error);
/* Adds the first `count` columns of `schema`, as they are. */
MUST_CHECK Status projection_pass(Projection *projection, const Type *schema, size_t count, Planner *planner,
                                  Error *error);
/* From a source with the columns of `schema` that are in `has` (NULL: all), one with those in `wanted`. */
MUST_CHECK Status source_narrow(Source **source, const Type *schema, const bool *has, const bool *wanted,
                                Planner *planner, Error *error);
/* Where each column lies in a source that has only those in `has` (NULL: all). */
MUST_CHECK Status find_places(size_t **out, const Type *schema, const bool *has, Planner *planner, Error *error);
/* With all its columns. */
MUST_CHECK Status plan_build(Source **out, const Plan *plan, Planner *planner, Error *error);

MUST_CHECK Status plan_of_source(const Plan **out, Source *source, Planner *planner, Error *error);
/* The same, with a guess at its size. */
MUST_CHECK Status plan_of_sized_source(const Plan **out, Source *source, uint64_t size_bytes, Planner *planner,
                                       Error *error);
/* The parts all have the same schema. */
MUST_CHECK Status plan_concat(const Plan **out, const Plan *const *parts, size_t count, Planner *planner, Error *error);

/* Each of these puts a step on top of *plan. */
MUST_CHECK Status plan_project(const Plan **plan, const Projection *projection, Planner *planner, Error *error);
MUST_CHECK Status plan_filter(const Plan **plan, BoundList terms, Planner *planner, Error *error);
MUST_CHECK Status plan_group(const Plan **plan, Grouping grouping, Planner *planner, Error *error);
MUST_CHECK Status plan_sort(const Plan **plan, Ordering ordering, Planner *planner, Error *error);
MUST_CHECK Status plan_limit(const Plan **plan, uint64_t offset, uint64_t limit, Planner *planner, Error *error);
/* Gives each row as many times as its last column, a bigint, says. That column is dropped. */
MUST_CHECK Status plan_repeat(const Plan **plan, Planner *planner, Error *error);

/* join.c */

enum { MAX_JOINS = 500 }; /* in a statement. It bounds the depth of a plan */

/* Joins *plan with `right`. `scope` names the columns of both, end to end. `on` may be NULL. */
MUST_CHECK Status plan_join(const Plan **plan, const Plan *right, JoinKind kind, const Expr *on, const Scope *scope,
                            Planner *planner, Error *error);

/* plan.c */

/* The names that one WITH has defined so far. */
struct WithScope {
    const NamedQuery *queries;
    size_t count;
    const WithScope *outer;
};

MUST_CHECK Status plan_query(const Plan **out, const Query *query, Planner *planner, Error *error);
/* Counts a window or a generator against the statement's limit. */
MUST_CHECK Status planner_count_stacked(Planner *planner, Error *error);
/* Gives the columns other names, unless `names` is empty. */
MUST_CHECK Status plan_rename(const Plan **plan, const StringList *names, Planner *planner, Error *error);

/* sets.c */

/* INTERSECT or EXCEPT of two plans with the same schema. */
MUST_CHECK Status plan_set_operation(const Plan **out, const Query *query, const Plan *const parts[2], Planner *planner,
                                     Error *error);

/* planner.c */

/* Starts the stage in which the scans from `first_scan` on report their progress, in bytes. */
void planner_begin_reading(Planner *planner, size_t first_scan);
/* planner_constant for a count that affects neither columns nor scans, and so is 1 if its subquery is not run. */
MUST_CHECK Status planner_count(int64_t *out, Planner *planner, const Expr *expr, const char *what, Error *error);

/* streams.c */

MUST_CHECK Status plan_stream(const Plan **out, Entry *entry, Planner *planner, Error *error);

/* scans.c */

MUST_CHECK Status plan_table(const Plan **out, const Relation *relation, Planner *planner, Error *error);
MUST_CHECK Status plan_files(const Plan **out, const Relation *relation, Planner *planner, Error *error);
/* Whether a SELECT, which has a FROM, may use _metadata or input_file_name(). */
bool select_names_file(const Query *query);
/* If *plan reads files, gives it those two after its own columns, and names them in *added. Otherwise that is NULL. */
MUST_CHECK Status plan_add_file_columns(const Plan **plan, const Type **added, Planner *planner, Error *error);

/* from.c */

MUST_CHECK Status plan_relation(const Plan **out, const Relation *relation, Planner *planner, Error *error);

/* scopes.c */

/* All that follows FROM, and the names by which expressions see its columns. NULL gives one row without columns. */
MUST_CHECK Status plan_from(const Plan **out, Scope *scope, const Relation *from, Planner *planner, Error *error);
/* A join as one table, with the columns that * stands for. */
MUST_CHECK Status plan_joined_relation(const Plan **out, const Relation *relation, Planner *planner, Error *error);
/* Names further columns, which follow those that the scope's batch has so far, whether that is grouped or not. */
MUST_CHECK Status scope_add(Scope *scope, ScopeTable table, Planner *planner, Error *error);
/* The same for the last `count` columns of `plan`, which no name is to find. */
MUST_CHECK Status scope_add_unnamed(Scope *scope, const Plan *plan, size_t count, Planner *planner, Error *error);

/* star.c */

/* A column that a SELECT gives. */
typedef struct {
    const Expr *expr;
    const char *name;
    ptrdiff_t input_column;     /* for one that * stands for, whose name may be ambiguous; otherwise -1 */
    StringList generated_names; /* the aliases of a generator, which stands for several columns */
} Output;

typedef LIST_OF(Output) OutputList;

/* Appends the columns that *, t.* or a struct's .* stands for. */
MUST_CHECK Status spread_star(OutputList *out, const SelectItem *item, const Scope *scope, Planner *planner,
                              Error *error);

/* subqueries.c */

/* NULL unless planner_subquery has planned it. */
Subquery *planner_find_subquery(const Planner *planner, const Query *query);
/* As Plan.size_bytes. */
uint64_t planner_subquery_bytes(const Subquery *subquery);

/* select.c */

/* A subquery's FROM is planned early, to tell its own columns from the outer query's. This hands it to the SELECT. */
struct PlannedFrom {
    const Relation *relation;
    const Plan *plan;
    Scope scope;
};

/* The FROM of a SELECT that has one. */
MUST_CHECK Status plan_select_input(const Plan **out, Scope *scope, const Query *query, Planner *planner, Error *error);
MUST_CHECK Status plan_select(const Plan **out, const Query *query, Planner *planner, Error *error);

/* aggregates.c */

bool expr_is_aggregate(const Expr *expr);
bool expr_has_aggregate(const Expr *expr);
/* What an aggregate call gives for no rows; NULL if that is NULL. */
MUST_CHECK Status aggregate_of_no_rows(const Expr **out, const Expr *call, Arena *arena, Error *error);
/* Appends the aggregate calls in `expr` that `calls` lacks. */
MUST_CHECK Status collect_aggregates(ExprList *calls, const Expr *expr, Planner *planner, Error *error);
/* Adds the column that the call folds, if it has one, to `inputs`. */
MUST_CHECK Status bind_aggregate(Aggregate *out, Projection *inputs, const Expr *call, const Scope *scope,
                                 Planner *planner, Error *error);
/* Groups *plan, whose columns `scope` names. `grouped` is the keys and then the calls, and so are the new columns. */
MUST_CHECK Status plan_aggregates(const Plan **plan, const ExprList *grouped, size_t key_count, const Scope *scope,
                                  Planner *planner, Error *error);
