/* One SELECT, in the order in which it runs: FROM, WHERE, GROUP BY, HAVING, generators, windows, QUALIFY, the
 * columns, DISTINCT, ORDER BY, LIMIT.
 */
#include "planner/generators.h"
#include "planner/lookups.h"
#include "planner/windows.h"

typedef struct {
    const Query *query;
    Planner *planner;
    const Plan *plan;
    Scope scope;
    OutputList outputs; /* those selected, then those that only ORDER BY uses */
    size_t selected_count;
    ExprList grouped; /* the keys, then the aggregate calls */
    bool is_grouping;
    LIST_OF(SortColumn) order;
} SelectPlanner;

Status plan_select_input(const Plan **out, Scope *scope, const Query *query, Planner *planner, Error *error)
{
    const PlannedFrom *planned = planner->planned_from;
    planner->planned_from = NULL;
    if (planned && planned->relation == query->select.from) {
        *out = planned->plan;
        *scope = planned->scope;
        return STATUS_OK;
    }
    bool outer_names_files = planner->names_files;
    planner->names_files = query->select.from && select_names_file(query);
    Status status = plan_from(out, scope, query->select.from, planner, error);
    planner->names_files = outer_names_files;
    return status;
}

static bool is_input_name(const SelectPlanner *self, const char *name)
{
    size_t column;
    return scope_find_column(&column, &self->scope, &(StringList){.items = &name, .count = 1}) > 0;
}

static bool is_same(const SelectPlanner *self, const Expr *a, const Expr *b)
{
    return expr_equal(a, b) || expr_same_meaning(a, b, &self->scope);
}

/* The selected columns */

static Status list_outputs(SelectPlanner *self, Error *error)
{
    const Select *select = &self->query->select;
    for (const SelectItem *item = select->items.items; item < select->items.items + select->items.count; item++) {
        Output output = {.expr = item->expr, .name = item->alias, .input_column = -1};
        if (item->expr->kind == EXPR_STAR) {
            TRY(spread_star(&self->outputs, item, &self->scope, self->planner, error));
            continue;
        }
        if (item->aliases.count && !expr_is_generator(item->expr))
            return FAIL(error, STATUS_INVALID, "%s gives one column, so it takes one name, without parentheses",
                        item->expr->name);
        output.generated_names = item->aliases;
        if (item->alias && expr_is_generator(item->expr))
            PUSH(output.generated_names, self->planner->arena, error, item->alias);
        if (!output.name)
            TRY(expr_output_name(&output.name, item->expr, self->planner->arena, error));
        PUSH(self->outputs, self->planner->arena, error, output);
    }
    self->selected_count = self->outputs.count;
    return self->selected_count ? STATUS_OK
                                : FAIL(error, STATUS_INVALID, "the query selects no column; keep at least one");
}

/* References to selected columns, by name or position */

static const char *bare_name(const Expr *expr)
{
    return expr->kind == EXPR_COLUMN && expr->path.count == 1 ? expr->path.items[0] : NULL;
}

/* *out is NULL unless `expr` is the name of a selected column. */
static Status find_named(const Output **out, const SelectPlanner *self, const Expr *expr, Error *error)
{
    const char *name = bare_name(expr);
    *out = NULL;
    for (const Output *output = self->outputs.items; name && output < self->outputs.items + self->selected_count;
         output++) {
        if (!names_match(output->name, name))
            continue;
        if (*out && !is_same(self, (*out)->expr, output->expr))
            return FAIL_CLASS(error, STATUS_INVALID, "AMBIGUOUS_REFERENCE",
                              "two selected columns are named %s; rename one, or give its position", name);
        *out = output;
    }
    return STATUS_OK;
}

/* The same for a position, too. */
static Status find_output(const Output **out, const SelectPlanner *self, const Expr *expr, const char *error_class,
                          Error *error)
{
    if (expr->kind != EXPR_LITERAL || expr->type->id != TYPE_INT)
        return find_named(out, self, expr, error);
    if (expr->value.integer < 1 || (size_t)expr->value.integer > self->selected_count)
        return FAIL_CLASS(error, STATUS_INVALID, error_class, "there is no column %lld; positions run from 1 to %zu",
                          (long long)expr->value.integer, self->selected_count);
    *out = &self->outputs.items[expr->value.integer - 1];
    return STATUS_OK;
}

static bool is_grouped(const SelectPlanner *self, const Expr *expr)
{
    for (size_t i = 0; i < self->grouped.count; i++)
        if (is_same(self, self->grouped.items[i], expr))
            return true;
    return false;
}

/* Writes out the names of selected columns in HAVING, QUALIFY or ORDER BY. Aggregates and grouping keys go on reading
 * the input, and so do all its columns if it isn't grouped, except that in ORDER BY a selected column hides them.
 */
static Status expand_names(const Expr **expr, const SelectPlanner *self, bool is_order, Error *error)
{
    if (expr_is_aggregate(*expr) || (is_grouped(self, *expr) && !(is_order && bare_name(*expr))))
        return STATUS_OK;
    if (!is_order && !self->is_grouping && bare_name(*expr) && is_input_name(self, bare_name(*expr)))
        return STATUS_OK;
    const Output *output;
    TRY(find_named(&output, self, *expr, error));
    if (output)
        *expr = output->expr;
    if (output || !(*expr)->arg_count)
        return STATUS_OK;
    Expr shape = **expr;
    const Expr **args;
    ALLOC(args, shape.arg_count, self->planner->arena, error);
    for (size_t i = 0; i < shape.arg_count; i++) {
        args[i] = shape.args[i];
        TRY(expand_names(&args[i], self, is_order, error));
    }
    shape.args = args;
    return expr_new(expr, shape, self->planner->arena, error);
}

/* GROUP BY and ORDER BY */

static Status list_keys(SelectPlanner *self, Error *error)
{
    const Select *select = &self->query->select;
    for (size_t i = 0; select->group_by_all && i < self->selected_count; i++) {
        const Expr *expr = self->outputs.items[i].expr;
        if (!expr_has_aggregate(expr) && !expr_has_window(expr) && !expr_is_generator(expr) &&
            expr->kind != EXPR_LITERAL)
            PUSH(self->grouped, self->planner->arena, error, expr);
    }
    for (size_t i = 0; i < select->group_by.count; i++) {
        const Expr *key = select->group_by.items[i];
        const Output *output = NULL;
        if (!bare_name(key) || !is_input_name(self, bare_name(key)))
            TRY(find_output(&output, self, key, "GROUP_BY_POS_OUT_OF_RANGE", error));
        key = output ? output->expr : key;
        if (expr_has_aggregate(key))
            return FAIL_CLASS(error, STATUS_INVALID, "GROUP_BY_AGGREGATE",
                              "key %zu of GROUP BY holds an aggregate; group by the other columns", i + 1);
        PUSH(self->grouped, self->planner->arena, error, key);
    }
    return STATUS_OK;
}

static ptrdiff_t find_equal_output(const SelectPlanner *self, const Expr *expr)
{
    ASSUME(!self->outputs.count || self->outputs.items);
    for (size_t i = 0; i < self->outputs.count; i++)
        if (is_same(self, self->outputs.items[i].expr, expr))
            return (ptrdiff_t)i;
    return -1;
}

static Status find_order_column(size_t *out, SelectPlanner *self, const Expr *expr, Error *error)
{
    const Output *output;
    TRY(find_output(&output, self, expr, "ORDER_BY_POS_OUT_OF_RANGE", error));
    ptrdiff_t column = output ? output - self->outputs.items : find_equal_output(self, expr);
    *out = column >= 0 ? (size_t)column : self->outputs.count;
    if (column >= 0)
        return STATUS_OK;
    if (self->query->select.distinct)
        return FAIL_CLASS(error, STATUS_INVALID, "UNRESOLVED_COLUMN",
                          "with SELECT DISTINCT, ORDER BY takes only selected columns; select it too, or sort in an "
                          "outer query");
    TRY(expand_names(&expr, self, true, error));
    PUSH(self->outputs, self->planner->arena, error, (Output){.expr = expr, .name = "order", .input_column = -1});
    return STATUS_OK;
}

static Status list_order(SelectPlanner *self, Error *error)
{
    const OrderList *items = &self->query->order_by;
    const char *only = items->count == 1 ? bare_name(items->items[0].expr) : NULL;
    const Output *named = NULL;
    if (only)
        TRY(find_named(&named, self, items->items[0].expr, error));
    bool by_all = only && !named && names_match(only, "ALL") && !is_input_name(self, only);
    for (size_t i = 0; i < (by_all ? self->selected_count : items->count); i++) {
        const OrderItem *item = &items->items[by_all ? 0 : i];
        SortColumn key = {.column = i, .descending = item->descending, .nulls_last = item->nulls_last};
        if (!by_all)
            TRY(find_order_column(&key.column, self, item->expr, error));
        PUSH(self->order, self->planner->arena, error, key);
    }
    return STATUS_OK;
}

/* The steps */

static Status add_grouping(SelectPlanner *self, Error *error)
{
    const Select *select = &self->query->select;
    const Expr *having = select->having;
    size_t key_count = self->grouped.count;
    self->is_grouping = having != NULL;
    if (having) {
        TRY(expand_names(&having, self, false, error));
        TRY(collect_aggregates(&self->grouped, having, self->planner, error));
    }
    for (size_t i = 0; i < self->outputs.count; i++)
        TRY(collect_aggregates(&self->grouped, self->outputs.items[i].expr, self->planner, error));
    for (size_t i = 0; i < self->query->order_by.count; i++)
        TRY(collect_aggregates(&self->grouped, self->query->order_by.items[i].expr, self->planner, error));
    if (select->qualify)
        TRY(collect_aggregates(&self->grouped, select->qualify, self->planner, error));
    self->is_grouping |= self->grouped.count > 0;
    if (!self->is_grouping)
        return STATUS_OK;
    ExprList inputs = {0};
    for (size_t i = 0; i < self->grouped.count; i++) {
        PUSH(inputs, self->planner->arena, error, self->grouped.items[i]);
        TRY(plan_lookups(&self->plan, &self->scope, &inputs.items[i], self->planner, error));
    }
    TRY(plan_aggregates(&self->plan, &inputs, key_count, &self->scope, self->planner, error));
    self->scope.grouped_schema = self->plan->schema;
    self->scope.grouped = self->grouped.items;
    return having ? plan_where(&self->plan, &self->scope, having, self->planner, error) : STATUS_OK;
}

static Status add_generators(SelectPlanner *self, Error *error)
{
    TRY(plan_generated_outputs(&self->plan, &self->scope, &self->outputs, self->planner, error));
    self->selected_count = self->outputs.count;
    return STATUS_OK;
}

static Status add_windows(SelectPlanner *self, Error *error)
{
    const Expr *qualify = self->query->select.qualify;
    const Plan *below = self->plan;
    if (qualify)
        TRY(expand_names(&qualify, self, false, error));
    TRY(plan_windows(&self->plan, &self->scope, &self->outputs, &qualify, self->planner, error));
    if (qualify && self->plan == below)
        return FAIL(error, STATUS_INVALID,
                    "QUALIFY chooses rows by a window function, and this SELECT has none; use WHERE or HAVING");
    return qualify ? plan_where(&self->plan, &self->scope, qualify, self->planner, error) : STATUS_OK;
}

static Status add_outputs(SelectPlanner *self, Error *error)
{
    Projection projection = {0};
    for (size_t i = 0; i < self->outputs.count; i++)
        TRY(plan_lookups(&self->plan, &self->scope, &self->outputs.items[i].expr, self->planner, error));
    for (const Output *output = self->outputs.items; output < self->outputs.items + self->outputs.count; output++) {
        const BoundExpr *bound;
        if (output->input_column >= 0 && !self->scope.grouped_schema)
            TRY(bound_read_column(&bound, (size_t)output->input_column,
                                  self->plan->schema->fields[output->input_column].type, self->planner->arena, error));
        else
            TRY(expr_bind(&bound, output->expr, &self->scope, self->planner->arena, error));
        TRY(projection_add(&projection, output->name, bound, self->planner, error));
    }
    TRY(plan_project(&self->plan, &projection, self->planner, error));
    if (!self->query->select.distinct)
        return STATUS_OK;
    Grouping by_all = {.schema = self->plan->schema, .key_count = self->selected_count};
    return plan_group(&self->plan, by_all, self->planner, error);
}

/* Leaves *out alone without an expression. */
static Status read_row_count(uint64_t *out, const Expr *expr, const char *clause, Planner *planner, Error *error)
{
    int64_t count = 0;
    if (!expr)
        return STATUS_OK;
    TRY(planner_count(&count, planner, expr, clause, error));
    if (count < 0)
        return FAIL_CLASS(error, STATUS_INVALID, "INVALID_LIMIT_LIKE_EXPRESSION", "%s must be at least 0, not %lld",
                          clause, (long long)count);
    *out = (uint64_t)count;
    return STATUS_OK;
}

static Status add_order_and_limit(SelectPlanner *self, Error *error)
{
    const Query *query = self->query;
    Planner *planner = self->planner;
    uint64_t offset = 0, limit = UINT64_MAX;
    TRY(read_row_count(&limit, query->limit, "LIMIT", planner, error));
    TRY(read_row_count(&offset, query->offset, "OFFSET", planner, error));
    Ordering ordering = {.keys = self->order.items,
                         .key_count = self->order.count,
                         .wanted_rows = query->limit ? offset + limit : UINT64_MAX};
    if (ordering.key_count)
        TRY(plan_sort(&self->plan, ordering, planner, error));
    if (query->limit || query->offset)
        TRY(plan_limit(&self->plan, offset, limit, planner, error));
    if (self->outputs.count == self->selected_count)
        return STATUS_OK;
    Projection selected = {0};
    TRY(projection_pass(&selected, self->plan->schema, self->selected_count, planner, error));
    return plan_project(&self->plan, &selected, planner, error);
}

Status plan_select(const Plan **out, const Query *query, Planner *planner, Error *error)
{
    TRY(write_out_windows(&query, planner, error));
    SelectPlanner self = {.query = query, .planner = planner};
    const Expr *where = query->select.where;
    TRY(plan_select_input(&self.plan, &self.scope, query, planner, error));
    if (where && expr_has_aggregate(where))
        return FAIL_CLASS(error, STATUS_INVALID, "INVALID_WHERE_CONDITION",
                          "WHERE chooses rows before they are grouped, so it can't hold an aggregate; use HAVING");
    if (where)
        TRY(plan_where(&self.plan, &self.scope, where, planner, error));
    TRY(list_outputs(&self, error));
    TRY(list_keys(&self, error));
    TRY(add_grouping(&self, error));
    TRY(add_generators(&self, error));
    TRY(list_order(&self, error));
    TRY(add_windows(&self, error));
    TRY(add_outputs(&self, error));
    TRY(add_order_and_limit(&self, error));
    *out = self.plan;
    return STATUS_OK;
}
