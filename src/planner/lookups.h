/* Subqueries that are run as joins. There are two sorts: those whose WHERE refers to the outer query, and those after
 * IN whose values are too many to hash in memory. Any other is run once, while it is bound (subqueries.c).
 *
 * The outer rows are joined with the subquery's, which gives them further columns, and an expression on those takes
 * the subquery's place. An EXISTS or an IN that is a whole term of WHERE becomes a semi or an anti join instead.
 */
#pragma once

#include "planner/plan.h"

typedef struct {
    const Expr *subquery;
    const Plan *rows;
    size_t join_count; /* within `rows` */
    ScopeTable table;  /* names the columns of `rows`, under a qualifier of its own */
    /* These three are on the outer scope and `table`. */
    ExprList on;
    ExprList values;    /* that the subquery selects */
    const Expr *having; /* with has_one_row; may be NULL */
    /* The subquery aggregates without GROUP BY, so `values` hold even where `rows` has no match. */
    bool has_one_row;
    const StoredSet *set;    /* for one that isn't correlated */
    const Expr *replacement; /* once it has been joined */
} Lookup;

/* The lookups of some expressions on one input. The caller sets the first three, and joining changes what they point
 * to. */
typedef struct {
    Planner *planner;
    const Plan **plan;
    Scope *scope;
    LIST_OF(Lookup) found;
} Lookups;

/* lookups.c */

/* Adds the lookups in `expr`, which is for lookups_filter if `is_condition`. In a grouped scope, those within a key or
 * an aggregate are passed over. */
MUST_CHECK Status lookups_find(Lookups *lookups, const Expr *expr, bool is_condition, Error *error);
bool lookups_occur_in(const Lookups *lookups, const Expr *expr);
/* These two take an expression that has been given to lookups_find. */
MUST_CHECK Status lookups_join(Lookups *lookups, const Expr **expr, Error *error);
MUST_CHECK Status lookups_filter(Lookups *lookups, const Expr *condition, Error *error);

/* Both steps at once. */
MUST_CHECK Status plan_lookups(const Plan **plan, Scope *scope, const Expr **expr, Planner *planner, Error *error);
MUST_CHECK Status plan_where(const Plan **plan, Scope *scope, const Expr *condition, Planner *planner, Error *error);

/* Sets out->table for out->rows, whose columns become `1`, `2` and so on. Those from `first_value` on are what the
 * subquery selects. */
MUST_CHECK Status lookup_name_columns(Lookup *out, size_t first_value, Planner *planner, Error *error);
/* The expression for one of them, counting from 0. `lookup->table` need only have its qualifier. */
MUST_CHECK Status lookup_column(const Expr **out, const Lookup *lookup, size_t column, Arena *arena, Error *error);

/* correlated.c */

/* Fills in the rest of a lookup that has its `subquery` and its qualifier. If the subquery's WHERE doesn't refer to
 * `outer`, out->rows stays NULL, and the subquery is planned as one that runs once.
 */
MUST_CHECK Status plan_correlated(Lookup *out, const Scope *outer, Planner *planner, Error *error);
