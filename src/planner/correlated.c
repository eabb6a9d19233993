/* Rewrites a correlated subquery as a query that stands alone, and a condition on which to join it.
 *
 * The terms of its WHERE that refer to the outer query are taken out and become that condition. The subquery instead
 * selects what those terms need of it. If it groups its rows, the terms have to be equalities, and their inner sides
 * become further grouping keys:
 *
 *     (SELECT max(v) + 1 FROM u WHERE u.k = t.k AND v > 0)
 *     rows: SELECT k, max(v) FROM u WHERE v > 0 GROUP BY k        on: `1` = t.k        value: `2` + 1
 *
 * Without a GROUP BY of its own, such a subquery has a row even where no group matches. So only the aggregates are
 * computed before the join, and the rest after it, with a missing count taken as 0.
 */
#include "expr/cast.h"
#include "planner/lookups.h"
#include "planner/windows.h"

enum { USES_INNER = 1, USES_OUTER = 2, USES_SUBQUERY = 4 };

typedef struct {
    Planner *planner;
    Lookup *lookup;
    const Query *written;
    const Scope *outer;
    PlannedFrom from;
    Query *query; /* as it is rewritten */
} Decorrelation;

static Status refuse(const char *form, const char *remedy, Error *error)
{
    return FAIL_CLASS(error, STATUS_UNSUPPORTED, "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY",
                      "a correlated subquery %s is not supported; %s", form, remedy);
}

/* A bare name such as current_date. */
static bool is_constant_name(const Expr *name, const Planner *planner)
{
    Arena scratch = arena_on(planner->arena->budget);
    Error ignored;
    Vector value;
    bool is_constant = expr_constant(&value, name, NULL, &scratch, &ignored) != STATUS_INVALID;
    arena_release(&scratch);
    return is_constant;
}

/* A name is the subquery's own if it can be. So is one that means nothing, which the subquery then reports. */
static unsigned uses_of(const Decorrelation *self, const Expr *expr)
{
    size_t column;
    unsigned uses = expr->kind == EXPR_SUBQUERY ? USES_SUBQUERY : expr->kind == EXPR_STAR ? USES_INNER : 0;
    if (expr->kind == EXPR_COLUMN && scope_find_column(&column, &self->from.scope, &expr->path))
        return USES_INNER;
    if (expr->kind == EXPR_COLUMN && scope_find_column(&column, self->outer, &expr->path))
        return USES_OUTER;
    if (expr->kind == EXPR_COLUMN && !is_constant_name(expr, self->planner))
        return USES_INNER;
    for (size_t i = 0; i < expr->arg_count; i++)
        uses |= uses_of(self, expr->args[i]);
    return uses;
}

/* Makes the subquery select *expr, which is replaced by that column. */
static Status export(const Expr **expr, Decorrelation *self, Error *error)
{
    Select *select = &self->query->select;
    PUSH(select->items, self->planner->arena, error, (SelectItem){.expr = *expr, .alias = ""});
    return lookup_column(expr, self->lookup, select->items.count - 1, self->planner->arena, error);
}

typedef Status (*Rewrite)(const Expr **expr, Decorrelation *self, Error *error);

static Status rewrite_arguments(const Expr **expr, Rewrite rewrite, Decorrelation *self, Error *error)
{
    Expr shape = **expr;
    const Expr **args;
    ALLOC(args, shape.arg_count, self->planner->arena, error);
    for (size_t i = 0; i < shape.arg_count; i++) {
        args[i] = shape.args[i];
        TRY(rewrite(&args[i], self, error));
    }
    shape.args = args;
    return expr_new(expr, shape, self->planner->arena, error);
}

static Status export_columns(const Expr **expr, Decorrelation *self, Error *error)
{
    if ((*expr)->kind == EXPR_STAR)
        return refuse("with a * in its condition", "name the columns", error);
    if ((*expr)->kind == EXPR_COLUMN && uses_of(self, *expr) == USES_INNER)
        return export(expr, self, error);
    return rewrite_arguments(expr, export_columns, self, error);
}

/* Values that differ may be equal once they are cast for the comparison, so the key is what they are cast to. */
static Status export_key(const Expr **term, Decorrelation *self, Error *error)
{
    Arena *arena = self->planner->arena;
    bool is_equality = expr_is_operator(*term, "=") || expr_is_operator(*term, "<=>");
    size_t inner = is_equality && uses_of(self, (*term)->args[0]) != USES_INNER;
    if (!is_equality || uses_of(self, (*term)->args[inner]) != USES_INNER ||
        uses_of(self, (*term)->args[!inner]) != USES_OUTER)
        return refuse("that aggregates, and is tied to the outer query by anything but equalities,",
                      "write a join and GROUP BY", error);
    const Expr *args[] = {(*term)->args[inner], (*term)->args[!inner]};
    const BoundExpr *own, *other;
    const Type *type;
    TRY(expr_bind(&own, args[0], &self->from.scope, arena, error));
    TRY(expr_bind(&other, args[1], self->outer, arena, error));
    TRY(type_common(&type, bound_type(own), bound_type(other), arena, error));
    if (!type_equal(type, bound_type(own)))
        TRY(expr_new(args, (Expr){.kind = EXPR_CAST, .name = "cast", .type = type, .args = args, .arg_count = 1}, arena,
                     error));
    TRY(export(args, self, error));
    return expr_operator(term, (*term)->name, args, 2, arena, error);
}

static Status export_aggregates(const Expr **expr, Decorrelation *self, Error *error)
{
    Arena *arena = self->planner->arena;
    if (expr_is_aggregate(*expr)) {
        const Expr *args[2] = {*expr};
        TRY(aggregate_of_no_rows(&args[1], *expr, arena, error));
        TRY(export(args, self, error));
        *expr = args[0];
        return args[1] ? expr_new(expr, (Expr){.kind = EXPR_CALL, .name = "coalesce", .args = args, .arg_count = 2},
                                  arena, error)
                       : STATUS_OK;
    }
    if ((*expr)->kind == EXPR_SUBQUERY)
        return refuse("with another subquery beside its aggregates", "move that one to the outer query", error);
    const BoundExpr *unused;
    if ((*expr)->kind == EXPR_COLUMN && uses_of(self, *expr) == USES_INNER)
        TRY(expr_bind(&unused, *expr, &self->from.scope, arena, error));
    if (!(*expr)->arg_count && uses_of(self, *expr) == USES_INNER)
        return FAIL_CLASS(error, STATUS_INVALID, "MISSING_AGGREGATION",
                          "the subquery has a column that is neither grouped nor aggregated; wrap it in any_value()");
    return rewrite_arguments(expr, export_aggregates, self, error);
}

/* In HAVING, the name of a selected column. */
static Status expand_aliases(const Expr **expr, Decorrelation *self, Error *error)
{
    const Select *select = &self->written->select;
    for (size_t i = 0; (*expr)->kind == EXPR_COLUMN && (*expr)->path.count == 1 && i < select->items.count; i++) {
        if (select->items.items[i].alias && names_match(select->items.items[i].alias, (*expr)->path.items[0])) {
            *expr = select->items.items[i].expr;
            return STATUS_OK;
        }
    }
    return expr_is_aggregate(*expr) ? STATUS_OK : rewrite_arguments(expr, expand_aliases, self, error);
}

static Status select_aggregates(Decorrelation *self, Error *error)
{
    const Select *written = &self->written->select;
    Lookup *lookup = self->lookup;
    for (size_t i = 0; i < written->items.count; i++) {
        const Expr *value = written->items.items[i].expr;
        TRY(export_aggregates(&value, self, error));
        PUSH(lookup->values, self->planner->arena, error, value);
    }
    lookup->having = written->having;
    self->query->select.having = NULL;
    self->query->select.distinct = false;
    if (!lookup->having)
        return STATUS_OK;
    TRY(expand_aliases(&lookup->having, self, error));
    TRY(export_aggregates(&lookup->having, self, error));
    /* This makes the rows one group even if nothing else would. */
    return expr_literal(&self->query->select.having, type_of(TYPE_BOOLEAN), (Value){.integer = 1}, self->planner->arena,
                        error);
}

/* The subquery's own columns follow the exported ones, so the positions in its GROUP BY move. */
static Status select_as_written(Decorrelation *self, Error *error)
{
    const Select *written = &self->written->select;
    Select *select = &self->query->select;
    Arena *arena = self->planner->arena;
    for (size_t i = 0; i < written->group_by.count; i++) {
        const Expr *key = written->group_by.items[i];
        if (key->kind == EXPR_LITERAL && key->type->id == TYPE_INT && key->value.integer > 0)
            TRY(expr_literal(&key, key->type,
                             (Value){.integer = MIN(key->value.integer + (int64_t)select->items.count, INT32_MAX)},
                             arena, error));
        PUSH(select->group_by, arena, error, key);
    }
    for (size_t i = 0; i < written->items.count; i++)
        PUSH(select->items, arena, error, written->items.items[i]);
    return STATUS_OK;
}

static Status check_form(const Decorrelation *self, Error *error)
{
    const Query *query = self->written;
    const Expr *limit = query->limit;
    bool is_exists = self->lookup->subquery->name != NULL;
    bool limit_is_idle = !limit || (is_exists && limit->kind == EXPR_LITERAL && type_is_integer(limit->type) &&
                                    limit->value.integer > 0);
    if (!limit_is_idle || query->offset)
        return refuse("with LIMIT or OFFSET", "choose a row with min_by or max_by", error);
    bool has_window = query->select.qualify != NULL;
    for (size_t i = 0; i < query->select.items.count; i++)
        has_window |= expr_has_window(query->select.items.items[i].expr);
    if (has_window)
        return refuse("with a window function", "compute the window in a subquery of its FROM", error);
    return query->select.group_by_all ? refuse("with GROUP BY ALL", "name the keys", error) : STATUS_OK;
}

static bool aggregates(const Select *select)
{
    bool does = select->having || select->group_by.count;
    for (size_t i = 0; i < select->items.count; i++)
        does |= expr_has_aggregate(select->items.items[i].expr);
    return does;
}

/* Moves the terms to the lookup's condition. */
static Status export_terms(Decorrelation *self, ExprList terms, bool needs_keys, Error *error)
{
    for (size_t i = 0; i < terms.count; i++) {
        unsigned uses = uses_of(self, terms.items[i]);
        if (uses & USES_SUBQUERY)
            return refuse("with another subquery in the same term as an outer column", "write a join", error);
        if (uses & USES_INNER)
            TRY((needs_keys ? export_key : export_columns)(&terms.items[i], self, error));
    }
    self->lookup->on = terms;
    return STATUS_OK;
}

static Status rewrite_query(size_t *exported_count, Decorrelation *self, ExprList own_terms, ExprList tied_terms,
                            Error *error)
{
    const Select *written = &self->written->select;
    const Expr *subquery = self->lookup->subquery;
    Arena *arena = self->planner->arena;
    ALLOC(self->query, 1, arena, error);
    *self->query = (Query){.kind = QUERY_SELECT, .with = self->written->with, .select = *written};
    Select *select = &self->query->select;
    select->items.count = select->items.capacity = select->group_by.count = select->group_by.capacity = 0;
    select->distinct &= !subquery->name && !subquery->arg_count;
    select->where = NULL;
    if (own_terms.count)
        TRY(expr_all_of(&select->where, own_terms.items, own_terms.count, arena, error));
    TRY(export_terms(self, tied_terms, aggregates(written) || select->distinct, error));
    *exported_count = select->items.count;
    for (size_t i = 0; i < select->items.count && aggregates(written); i++)
        PUSH(select->group_by, arena, error, select->items.items[i].expr);
    self->lookup->has_one_row = aggregates(written) && !written->group_by.count;
    return self->lookup->has_one_row ? select_aggregates(self, error) : select_as_written(self, error);
}

static Status plan_inner_from(Decorrelation *self, Error *error)
{
    Planner *planner = self->planner;
    WithScope with = {.queries = self->written->with.items, .count = self->written->with.count, .outer = planner->with};
    planner->with = &with;
    Status status = plan_select_input(&self->from.plan, &self->from.scope, self->written, planner, error);
    planner->with = with.outer;
    self->from.relation = self->written->select.from;
    return status;
}

static Status plan_rewritten(Decorrelation *self, Error *error)
{
    Planner *planner = self->planner;
    Lookup *lookup = self->lookup;
    ExprList terms = {0}, own_terms = {0}, tied_terms = {0};
    TRY(plan_inner_from(self, error));
    TRY(expr_conjuncts(&terms, self->written->select.where, planner->arena, error));
    for (size_t i = 0; i < terms.count; i++) {
        ExprList *list = uses_of(self, terms.items[i]) & USES_OUTER ? &tied_terms : &own_terms;
        PUSH(*list, planner->arena, error, terms.items[i]);
    }
    planner->planned_from = &self->from;
    if (!tied_terms.count) {
        Subquery *unused;
        return planner_subquery(&unused, planner, lookup->subquery, error);
    }
    size_t exported_count;
    TRY(check_form(self, error));
    TRY(rewrite_query(&exported_count, self, own_terms, tied_terms, error));
    TRY(plan_query(&lookup->rows, self->query, planner, error));
    for (size_t i = exported_count; !lookup->has_one_row && i < lookup->rows->schema->field_count; i++) {
        const Expr *value;
        TRY(lookup_column(&value, lookup, i, planner->arena, error));
        PUSH(lookup->values, planner->arena, error, value);
    }
    return lookup_name_columns(lookup, exported_count, planner, error);
}

Status plan_correlated(Lookup *out, const Scope *outer, Planner *planner, Error *error)
{
    const Query *query = out->subquery->query;
    Decorrelation self = {.planner = planner, .lookup = out, .written = query, .outer = outer};
    OuterScope around = {.scope = outer, .next = planner->outer_scope};
    Subquery *unused;
    bool may_be_tied = query->kind == QUERY_SELECT && query->select.from && query->select.where &&
                       !planner_find_subquery(planner, query);
    planner->outer_scope = &around;
    Status status =
        may_be_tied ? plan_rewritten(&self, error) : planner_subquery(&unused, planner, out->subquery, error);
    planner->outer_scope = around.next;
    planner->planned_from = NULL;
    return status;
}
