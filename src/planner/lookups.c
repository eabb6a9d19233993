/* `x IN (subquery)` has three values, and takes three joins that each mark the outer rows: for an equal row, for a row
 * with a NULL that might have been equal, and for any row that a NULL in x might have equalled.
 */
#include "planner/lookups.h"

#include "exec/stored_set.h"

/* ---- Writing expressions ---- */

typedef struct {
    Arena *arena;
    Error *error;
} ExprWriter;

#define OPERATOR(out, name, writer, ...)                         \
    expr_operator(out, name, (const Expr *const[]){__VA_ARGS__}, \
                  sizeof((const Expr *const[]){__VA_ARGS__}) / sizeof(const Expr *), (writer).arena, (writer).error)

static Status write_truth(const Expr **out, Value value, ExprWriter writer)
{
    return expr_literal(out, type_of(TYPE_BOOLEAN), value, writer.arena, writer.error);
}

static Status write_case(const Expr **out, const Expr *const *args, size_t count, ExprWriter writer)
{
    return expr_new(out, (Expr){.kind = EXPR_CASE, .args = args, .arg_count = count}, writer.arena, writer.error);
}

static Status write_any_null(const Expr **out, ExprList values, ExprWriter writer)
{
    const Expr **tests;
    ALLOC(tests, values.count, writer.arena, writer.error);
    for (size_t i = 0; i < values.count; i++)
        TRY(OPERATOR(&tests[i], "is null", writer, values.items[i]));
    *out = tests[0];
    return values.count > 1 ? expr_operator(out, "or", tests, values.count, writer.arena, writer.error) : STATUS_OK;
}

static Status write_equal(const Expr **out, ExprList a, ExprList b, ExprWriter writer)
{
    const Expr **tests;
    ALLOC(tests, a.count, writer.arena, writer.error);
    for (size_t i = 0; i < a.count; i++)
        TRY(OPERATOR(&tests[i], "=", writer, a.items[i], b.items[i]));
    return expr_all_of(out, tests, a.count, writer.arena, writer.error);
}

static bool has_width(const Expr *tested, size_t width)
{
    return width == 1 || (tested->kind == EXPR_CALL && !strcmp(tested->name, "struct") && tested->arg_count == width);
}

/* What stands before IN, as `width` values. */
static Status list_tested(ExprList *out, const Expr *tested, size_t width, ExprWriter writer)
{
    *out = (ExprList){0};
    if (!has_width(tested, width))
        return FAIL_CLASS(writer.error, STATUS_INVALID, "DATATYPE_MISMATCH",
                          "the subquery has %zu columns, so as many values must stand before IN, as in (a, b)", width);
    for (size_t i = 0; i < width; i++)
        PUSH(*out, writer.arena, writer.error, width > 1 ? tested->args[i] : tested);
    return STATUS_OK;
}

static Status new_qualifier(ScopeTable *out, Planner *planner, Error *error)
{
    out->needs_qualifier = true;
    NEED(out->qualifier = arena_printf(planner->arena, "subquery %zu", ++planner->lookup_count), planner->arena, error);
    return STATUS_OK;
}

Status lookup_column(const Expr **out, const Lookup *lookup, size_t column, Arena *arena, Error *error)
{
    const char *name;
    NEED(name = arena_printf(arena, "%zu", column + 1), arena, error);
    return expr_column(out, lookup->table.qualifier, name, arena, error);
}

Status lookup_name_columns(Lookup *out, size_t first_value, Planner *planner, Error *error)
{
    const Type *schema = out->rows->schema;
    Field *fields;
    ALLOC(fields, schema->field_count, planner->arena, error);
    for (size_t i = 0; i < schema->field_count; i++) {
        fields[i] = (Field){.type = schema->fields[i].type, .nullable = true};
        if (i >= first_value) /* as in Spark, a subquery's CHAR is not padded to be compared */
            TRY(type_without_limits(&fields[i].type, fields[i].type, planner->arena, error));
        NEED(fields[i].name = arena_printf(planner->arena, "%zu", i + 1), planner->arena, error);
    }
    return type_struct(&out->table.schema, fields, schema->field_count, planner->arena, error);
}

/* ---- Finding ---- */

static Lookup *lookup_of(const Lookups *self, const Expr *expr)
{
    for (size_t i = 0; expr->kind == EXPR_SUBQUERY && i < self->found.count; i++)
        if (self->found.items[i].subquery == expr)
            return &self->found.items[i];
    return NULL;
}

bool lookups_occur_in(const Lookups *self, const Expr *expr)
{
    for (size_t i = 0; self->found.count && i < expr->arg_count; i++)
        if (lookups_occur_in(self, expr->args[i]))
            return true;
    return lookup_of(self, expr) || (expr->filter && lookups_occur_in(self, expr->filter));
}

static bool is_grouped_part(const Scope *scope, const Expr *expr)
{
    for (size_t i = 0; scope->grouped_schema && i < scope->grouped_schema->field_count; i++)
        if (expr_same_meaning(expr, scope->grouped[i], scope))
            return true;
    return false;
}

/* Runs the subquery of an IN, and makes it a lookup if its values can't be hashed. A join evaluates what is tested on
 * every row, so that must be safe: it can't fail, or the IN is a term of WHERE.
 */
static Status plan_spilled_in(Lookup *out, Lookups *self, bool is_term, Error *error)
{
    Planner *planner = self->planner;
    const Expr *tested = out->subquery->args[0];
    Subquery *subquery = planner_find_subquery(planner, out->subquery->query);
    size_t width = subquery->schema->field_count;
    const BoundExpr *value;
    SubqueryResult result;
    Source *rows;
    if (planner->mode != PLANNER_RUNS || !has_width(tested, width) || lookups_occur_in(self, tested) ||
        expr_bind(&value, tested, self->scope, planner->arena, error))
        return STATUS_OK; /* any error comes again when the whole is bound */
    TRY(subquery_run_for_in(&result, subquery, bound_type(value), planner->arena, error));
    if (result.has_rows || !bound_is_deterministic(value) || (bound_can_fail(value) && !is_term))
        return STATUS_OK;
    out->set = result.set;
    TRY(stored_set_source(&rows, result.set, planner->arena, error));
    TRY(plan_of_sized_source(&out->rows, rows, planner_subquery_bytes(subquery), planner, error));
    TRY(lookup_name_columns(out, 0, planner, error));
    for (size_t i = 0; i < width; i++) {
        const Expr *column;
        TRY(lookup_column(&column, out, i, planner->arena, error));
        PUSH(out->values, planner->arena, error, column);
    }
    return STATUS_OK;
}

static bool holds_subquery(const Expr *expr)
{
    for (size_t i = 0; i < expr->arg_count; i++)
        if (holds_subquery(expr->args[i]))
            return true;
    return expr->kind == EXPR_SUBQUERY || (expr->filter && holds_subquery(expr->filter));
}

/* `is_term` says that only ANDs and NOTs lie above it. */
static Status find_in(Lookups *self, const Expr *expr, bool is_term, Error *error)
{
    if (!holds_subquery(expr) || is_grouped_part(self->scope, expr) || lookup_of(self, expr))
        return STATUS_OK;
    bool has_terms = is_term && (expr_is_operator(expr, "and") ||
                                 (expr_is_operator(expr, "not") && expr->args[0]->kind == EXPR_SUBQUERY));
    for (size_t i = 0; i < expr->arg_count; i++)
        TRY(find_in(self, expr->args[i], has_terms, error));
    if (expr->filter)
        TRY(find_in(self, expr->filter, false, error));
    if (expr->kind != EXPR_SUBQUERY)
        return STATUS_OK;
    Lookup lookup = {.subquery = expr};
    TRY(new_qualifier(&lookup.table, self->planner, error));
    size_t earlier_joins = self->planner->join_count;
    Status status = plan_correlated(&lookup, self->scope, self->planner, error);
    lookup.join_count = self->planner->join_count - earlier_joins;
    if (!status && !lookup.rows && expr->arg_count)
        status = plan_spilled_in(&lookup, self, is_term, error);
    if (status)
        expr_locate_error(expr, self->planner->arena->budget, error);
    else if (lookup.rows)
        PUSH(self->found, self->planner->arena, error, lookup);
    return status;
}

Status lookups_find(Lookups *self, const Expr *expr, bool is_condition, Error *error)
{
    return find_in(self, expr, is_condition && !self->scope->grouped_schema, error);
}

/* ---- Joining ---- */

/* `more` is a further term of the join's condition, or NULL. */
static Status join_rows(Lookups *self, const Lookup *lookup, JoinKind kind, const Expr *more, Error *error)
{
    Planner *planner = self->planner;
    Scope both = *self->scope;
    ExprList terms = lookup->on;
    const Expr *on;
    terms.capacity = terms.count;
    if (more)
        PUSH(terms, planner->arena, error, more);
    TRY(expr_all_of(&on, terms.items, terms.count, planner->arena, error));
    TRY(scope_add(&both, lookup->table, planner, error));
    TRY(plan_join(self->plan, lookup->rows, kind, on, &both, planner, error));
    if (kind == JOIN_LEFT || kind == JOIN_SINGLE)
        *self->scope = both;
    return STATUS_OK;
}

/* *out is whether the row has a match. */
static Status join_mark(const Expr **out, Lookups *self, const Lookup *lookup, const Expr *more, Error *error)
{
    Planner *planner = self->planner;
    ScopeTable table = {0};
    TRY(join_rows(self, lookup, JOIN_MARK, more, error));
    const Type *schema = (*self->plan)->schema;
    TRY(new_qualifier(&table, planner, error));
    TRY(type_struct(&table.schema, &schema->fields[schema->field_count - 1], 1, planner->arena, error));
    TRY(scope_add(self->scope, table, planner, error));
    return expr_column(out, table.qualifier, table.schema->fields->name, planner->arena, error);
}

/* *out is whether an IN without an equal row is NULL rather than false. */
static Status join_unknown(const Expr **out, Lookups *self, const Lookup *lookup, ExprList tested, const Expr *equal,
                           Error *error)
{
    ExprWriter writer = {self->planner->arena, error};
    const Expr *marks[2], *undecided;
    TRY(OPERATOR(&undecided, "is null", writer, equal));
    for (size_t i = 0; i < 2; i++) {
        const Expr *term;
        TRY(write_any_null(&term, i ? tested : lookup->values, writer));
        if (tested.count > 1)
            TRY(OPERATOR(&term, "and", writer, term, undecided));
        self->planner->join_count += lookup->join_count; /* the rows are computed again */
        TRY(join_mark(&marks[i], self, lookup, term, error));
    }
    return OPERATOR(out, "or", writer, marks[0], marks[1]);
}

/* `in` is the subquery, with any lookups in what it tests replaced. */
static Status join_in(const Expr **out, Lookups *self, const Lookup *lookup, const Expr *in, Error *error)
{
    ExprWriter writer = {self->planner->arena, error};
    const Expr *equal, *yes, *no, *unknown, *found, *is_open;
    ExprList tested;
    TRY(list_tested(&tested, in->args[0], lookup->values.count, writer));
    TRY(write_equal(&equal, tested, lookup->values, writer));
    TRY(write_truth(&yes, (Value){.integer = 1}, writer));
    TRY(write_truth(&no, (Value){.integer = 0}, writer));
    TRY(write_truth(&unknown, NULL_VALUE, writer));
    if (lookup->has_one_row) {
        TRY(join_rows(self, lookup, JOIN_LEFT, NULL, error));
        return write_case(out, (const Expr *[]){lookup->having ? lookup->having : yes, equal, no}, 3, writer);
    }
    TRY(join_mark(&found, self, lookup, equal, error));
    if (!lookup->set)
        TRY(join_unknown(&is_open, self, lookup, tested, equal, error));
    else if (lookup->set->has_null)
        is_open = yes;
    else
        TRY(write_any_null(&is_open, tested, writer));
    /* The set itself knows whether a NULL in one of several columns leaves the answer open. */
    return write_case(out, (const Expr *[]){found, yes, is_open, lookup->set && tested.count > 1 ? in : unknown, no}, 5,
                      writer);
}

static Status join_exists(const Expr **out, Lookups *self, const Lookup *lookup, Error *error)
{
    ExprWriter writer = {self->planner->arena, error};
    if (!lookup->has_one_row)
        return join_mark(out, self, lookup, NULL, error);
    TRY(write_truth(out, (Value){.integer = 1}, writer));
    if (!lookup->having)
        return STATUS_OK;
    TRY(join_rows(self, lookup, JOIN_LEFT, NULL, error));
    return OPERATOR(out, "<=>", writer, lookup->having, *out);
}

static Status join_value(const Expr **out, Lookups *self, const Lookup *lookup, Error *error)
{
    if (lookup->values.count != 1)
        return FAIL_CLASS(error, STATUS_INVALID, "INVALID_SUBQUERY_EXPRESSION",
                          "a subquery used as a value needs one column, not %zu", lookup->values.count);
    TRY(join_rows(self, lookup, lookup->has_one_row ? JOIN_LEFT : JOIN_SINGLE, NULL, error));
    *out = lookup->values.items[0];
    return lookup->having
               ? write_case(out, (const Expr *[]){lookup->having, *out}, 2, (ExprWriter){self->planner->arena, error})
               : STATUS_OK;
}

Status lookups_join(Lookups *self, const Expr **expr, Error *error)
{
    Lookup *lookup = lookup_of(self, *expr);
    if (!lookups_occur_in(self, *expr) || is_grouped_part(self->scope, *expr))
        return STATUS_OK;
    if (lookup && lookup->replacement) {
        *expr = lookup->replacement;
        return STATUS_OK;
    }
    Expr shape = **expr;
    const Expr **args;
    ALLOC(args, shape.arg_count, self->planner->arena, error);
    for (size_t i = 0; i < shape.arg_count; i++) {
        args[i] = shape.args[i];
        TRY(lookups_join(self, &args[i], error));
    }
    if (shape.filter)
        TRY(lookups_join(self, &shape.filter, error));
    shape.args = args;
    TRY(expr_new(expr, shape, self->planner->arena, error));
    if (!lookup)
        return STATUS_OK;
    TRY(shape.arg_count ? join_in(expr, self, lookup, *expr, error)
        : shape.name    ? join_exists(expr, self, lookup, error)
                        : join_value(expr, self, lookup, error));
    lookup->replacement = *expr;
    return STATUS_OK;
}

/* ---- WHERE ---- */

/* A filter that drops no row, and only lets the scans below it skip. */
typedef struct {
    Plan plan;
    const Plan *input;
    const BoundExpr *term;
} SkipStep;

static Status build_skip(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    const SkipStep *step = (const SkipStep *)plan;
    demand.filters.capacity = demand.filters.count;
    PUSH(demand.filters, planner->arena, error, step->term);
    return step->input->build(out, step->input, demand, planner, error);
}

static Status skip_by(Lookups *self, const Expr *term, Error *error)
{
    const Plan *input = *self->plan;
    SkipStep *step;
    ALLOC(step, 1, self->planner->arena, error);
    *step = (SkipStep){.plan = {.schema = input->schema, .build = build_skip, .size_bytes = input->size_bytes},
                       .input = input};
    *self->plan = &step->plan;
    return expr_bind_predicate(&step->term, term, self->scope, self->planner->arena, error);
}

/* Joins a term that is EXISTS, NOT EXISTS or IN, and sets *term to NULL. It leaves any other alone. */
static Status join_term(const Expr **term, Lookups *self, Error *error)
{
    ExprWriter writer = {self->planner->arena, error};
    bool is_negated = expr_is_operator(*term, "not");
    const Expr *subquery = is_negated ? (*term)->args[0] : *term, *equal = NULL;
    const Lookup *lookup = lookup_of(self, subquery);
    if (!lookup || lookup->has_one_row || !(subquery->name || (subquery->arg_count && !is_negated)))
        return STATUS_OK;
    if (subquery->arg_count) {
        const Expr *value = subquery->args[0];
        ExprList tested;
        TRY(lookups_join(self, &value, error));
        TRY(list_tested(&tested, value, lookup->values.count, writer));
        TRY(write_equal(&equal, tested, lookup->values, writer));
    }
    if (lookup->set)
        TRY(skip_by(self, subquery, error));
    *term = NULL;
    return join_rows(self, lookup, is_negated ? JOIN_ANTI : JOIN_SEMI, equal, error);
}

static Status flush_terms(BoundList *terms, const Lookups *self, Error *error)
{
    if (terms->count)
        TRY(plan_filter(self->plan, *terms, self->planner, error));
    *terms = (BoundList){0};
    return STATUS_OK;
}

/* The terms are applied in their order, except that a plain one goes before the lookups if that can't make it fail. */
Status lookups_filter(Lookups *self, const Expr *condition, Error *error)
{
    Arena *arena = self->planner->arena;
    ExprList terms = {0}, later = {0};
    BoundList bound = {0};
    const BoundExpr *term;
    /* A grouping key may itself be an AND, which must not be taken apart. */
    if (self->scope->grouped_schema)
        PUSH(terms, arena, error, condition);
    else
        TRY(expr_conjuncts(&terms, condition, arena, error));
    for (size_t i = 0; i < terms.count; i++) {
        bool is_plain = !lookups_occur_in(self, terms.items[i]);
        if (is_plain)
            TRY(expr_bind_predicate(&term, terms.items[i], self->scope, arena, error));
        if (is_plain && (!later.count || (!bound_can_fail(term) && bound_is_deterministic(term))))
            PUSH(bound, arena, error, term);
        else
            PUSH(later, arena, error, terms.items[i]);
    }
    for (const Expr **next = later.items; next && next < later.items + later.count; next++) {
        if (lookups_occur_in(self, *next)) {
            TRY(flush_terms(&bound, self, error));
            TRY(join_term(next, self, error));
        }
        if (!*next)
            continue;
        TRY(lookups_join(self, next, error));
        TRY(expr_bind_predicate(&term, *next, self->scope, arena, error));
        PUSH(bound, arena, error, term);
    }
    return flush_terms(&bound, self, error);
}

Status plan_lookups(const Plan **plan, Scope *scope, const Expr **expr, Planner *planner, Error *error)
{
    Lookups lookups = {.planner = planner, .plan = plan, .scope = scope};
    TRY(lookups_find(&lookups, *expr, false, error));
    return lookups_join(&lookups, expr, error);
}

Status plan_where(const Plan **plan, Scope *scope, const Expr *condition, Planner *planner, Error *error)
{
    Lookups lookups = {.planner = planner, .plan = plan, .scope = scope};
    TRY(lookups_find(&lookups, condition, true, error));
    return lookups_filter(&lookups, condition, error);
}
