/* Tables are numbered as they are met, so those of any part of a query have neighbouring numbers, and each condition
 * restricts one run of them:
 *
 * - WHERE and HAVING restrict all that is in their FROM. Only a SELECT's limit or window stops them (scopes.c).
 * - ON restricts each side of its join that isn't preserved.
 * - An IN or an EXISTS that a whole WHERE depends on is a join, so its subquery restricts the query around it too.
 * - A condition on a UNION becomes a condition on each part.
 */
#include "querylog/filters/scopes.h"

enum { MOST_DEPTH = 4 * MAX_LOGGED_NESTING, MOST_STEPS = 2000000, MOST_JOINS = 1000 };

static Status fail_too_large(const Flattening *self)
{
    return FAIL(self->error, STATUS_INVALID, TOO_LARGE_REASON);
}

Status flattening_enter(Flattening *self)
{
    return ++self->depth > MOST_DEPTH || ++self->step_count > MOST_STEPS ? fail_too_large(self) : STATUS_OK;
}

static const SelectUse *find_union(const Expr *expr)
{
    const SelectUse *found = expr->kind == EXPR_CALL && !strcmp(expr->name, UNION_FUNCTION) ? expr->query : NULL;
    for (size_t i = 0; !found && i < expr->arg_count; i++)
        found = find_union(expr->args[i]);
    return found;
}

static Status take_part(const Expr **out, Flattening *self, const Expr *expr, const SelectUse *whole, size_t part)
{
    Expr copy = *expr;
    const Expr **args = NULL;
    *out = expr->query == whole ? expr->args[part] : expr;
    if (*out != expr || !expr->arg_count)
        return STATUS_OK;
    ALLOC(args, expr->arg_count, self->arena, self->error);
    for (size_t i = 0; i < expr->arg_count; i++)
        TRY(take_part(&args[i], self, expr->args[i], whole, part));
    copy.args = args;
    return expr_new(out, copy, self->arena, self->error);
}

static Status add_restriction(Flattening *self, Restriction added)
{
    self->step_count += (size_t)added.condition->node_count;
    TRY(flattening_enter(self));
    const SelectUse *whole = added.first < added.end ? find_union(added.condition) : NULL;
    for (size_t i = 0; whole && i < whole->parts.count; i++) {
        const SelectUse *part = whole->parts.items[i];
        Restriction narrowed = {.first = MAX(added.first, part->first), .end = MIN(added.end, part->end)};
        TRY(take_part(&narrowed.condition, self, added.condition, whole, i));
        TRY(add_restriction(self, narrowed));
    }
    if (!whole && added.first < added.end)
        PUSH(self->flat->restrictions, self->arena, self->error, added);
    self->depth--;
    return STATUS_OK;
}

static Status add_equality(Flattening *self, const Expr *a, const Expr *b, size_t first, size_t end)
{
    Restriction added = {.first = first, .end = end};
    if (!a || !b)
        return STATUS_OK;
    TRY(expr_operator(&added.condition, "=", (const Expr *[]){a, b}, 2, self->arena, self->error));
    return add_restriction(self, added);
}

static Status add_semi_join(Flattening *self, SelectUse *within, const Expr *test, size_t first)
{
    SelectUse *inner = NULL;
    const Expr *value = NULL, *listed = NULL;
    TRY(flatten_select(&inner, self, test->query, within, &within->definitions, test->arg_count ? NULL : &first));
    if (!test->arg_count)
        return STATUS_OK;
    TRY(resolve_expr(&value, self, within, test->args[0]));
    TRY(resolve_all_outputs(self, inner));
    TRY(resolve_output(&listed, self, inner, 0, (StringList){0}));
    return add_equality(self, value, listed, first, self->flat->uses.count);
}

static bool requires_join(const Expr *condition, const Expr *join)
{
    const Expr *const *a = condition->args, *const *b = join->args;
    if (is_join(condition))
        return (same_column(a[0], b[0]) && same_column(a[1], b[1])) ||
               (same_column(a[0], b[1]) && same_column(a[1], b[0]));
    bool is_required = false;
    for (size_t i = 0; expr_is_operator(condition, "and") && !is_required && i < condition->arg_count; i++)
        is_required = requires_join(a[i], join);
    return is_required;
}

/* Adds the joins that every alternative of an OR repeats. */
static Status add_common_joins(Flattening *self, Restriction any)
{
    const Expr *const *alternatives = any.condition->args;
    ExprList first = {0};
    TRY(expr_conjuncts(&first, alternatives[0], self->arena, self->error));
    for (size_t i = 0; i < first.count; i++) {
        const Expr *join = first.items[i];
        bool is_common = is_join(join);
        for (size_t k = 1; is_common && k < any.condition->arg_count; k++) {
            self->step_count += (size_t)alternatives[k]->node_count;
            is_common = requires_join(alternatives[k], join);
        }
        TRY(is_common ? add_equality(self, join->args[0], join->args[1], any.first, any.end) : STATUS_OK);
    }
    return STATUS_OK;
}

static Status add_conditions(Flattening *self, SelectUse *within, const Expr *condition, size_t first, size_t end)
{
    ExprList terms = {0};
    bool was_in_condition = self->is_in_condition;
    TRY(expr_conjuncts(&terms, condition, self->arena, self->error));
    for (size_t i = 0; i < terms.count; i++) {
        const Expr *term = terms.items[i];
        Restriction added = {.first = first, .end = end};
        self->is_in_condition = true;
        if (term->kind == EXPR_SUBQUERY && (term->name || term->arg_count) && end >= within->end && first < end) {
            TRY(add_semi_join(self, within, term, first));
        } else {
            TRY(resolve_expr(&added.condition, self, within, term));
            TRY(add_restriction(self, added));
            if (expr_is_operator(added.condition, "or"))
                TRY(add_common_joins(self, added));
        }
    }
    self->is_in_condition = was_in_condition;
    return STATUS_OK;
}

/* A definition sees only those before it, so a recursive one reads a table of its own name. */
static const LoggedDefinition *find_definition(DefinitionScope *scope, const LoggedSource *source)
{
    for (;; *scope = *scope->outer) {
        while (scope->count)
            if (source_is_defined_by(source, &scope->items[--scope->count]))
                return &scope->items[scope->count];
        if (!scope->outer)
            return NULL;
    }
}

static Status add_named(NamedSource *out, Flattening *self, const SelectUse *within, const LoggedSource *source)
{
    DefinitionScope *before = NULL;
    TableUse use = {.name = source->name.name};
    ALLOC(before, 1, self->arena, self->error);
    *before = within->definitions;
    const LoggedDefinition *definition = find_definition(before, source);
    out->schema = out->alias ? NULL : source->name.schema;
    out->alias = out->alias ? out->alias : use.name;
    if (definition) {
        out->column_aliases = definition->columns;
        return flatten_select(&out->select, self, definition->select, NULL, before, NULL);
    }
    if (self->flat->uses.count == MAX_TABLE_USES)
        return fail_too_large(self);
    TRY(known_tables_find(&use.table, self->tables, source->name, self->error));
    if (use.table)
        ALLOC(use.reads, use.table->snapshot->schema.paths.count, self->arena, self->error);
    out->table_use = (ptrdiff_t)self->flat->uses.count;
    PUSH(self->flat->uses, self->arena, self->error, use);
    return STATUS_OK;
}

static Status add_source(Flattening *self, SelectUse *within, const LoggedSource *source);

/* The columns of a natural join are those of a known table on its right that a known one on its left also has. */
static Status find_shared_columns(StringList *out, Flattening *self, const size_t uses[3])
{
    for (size_t right = uses[1]; right < uses[2]; right++) {
        for (size_t left = uses[0]; left < uses[1]; left++) {
            const KnownTable *a = self->flat->uses.items[left].table, *b = self->flat->uses.items[right].table;
            const Type *columns = a && b ? b->snapshot->schema.logical : NULL;
            for (size_t i = 0; columns && i < columns->field_count; i++)
                if (type_find_field(a->snapshot->schema.logical, columns->fields[i].name) >= 0)
                    PUSH(*out, self->arena, self->error, columns->fields[i].name);
        }
    }
    return STATUS_OK;
}

static Status add_join(Flattening *self, SelectUse *within, const LoggedSource *join)
{
    size_t uses[3], sources[3];
    for (size_t side = 0; side < 3; side++) {
        uses[side] = self->flat->uses.count;
        sources[side] = within->sources.count;
        if (side < 2)
            TRY(add_source(self, within, join->sides[side]));
    }
    for (size_t i = uses[0]; i < uses[2]; i++) {
        self->flat->uses.items[i].is_nullable |= join->is_preserved[i < uses[1]];
        self->flat->uses.items[i].is_batch |= join->is_merge && i < uses[1];
    }
    size_t first = uses[join->is_preserved[0]], end = uses[2 - join->is_preserved[1]];
    StringList shared = join->is_natural ? (StringList){0} : join->using;
    if (join->is_natural)
        TRY(find_shared_columns(&shared, self, uses));
    for (size_t i = 0; i < shared.count; i++) {
        const Expr *keys[2];
        for (size_t side = 0; side < 2; side++)
            TRY(resolve_among(&keys[side], self, within, sources[side], sources[side + 1],
                              (StringList){.items = &shared.items[i], .count = 1}));
        TRY(add_equality(self, keys[0], keys[1], first, end));
    }
    within->end = uses[2];
    return join->on ? add_conditions(self, within, join->on, first, end) : STATUS_OK;
}

static Status add_source(Flattening *self, SelectUse *within, const LoggedSource *source)
{
    NamedSource named = {.alias = source->alias, .column_aliases = source->column_aliases, .table_use = -1};
    TRY(flattening_enter(self));
    if (source->kind == SOURCE_JOIN)
        TRY(add_join(self, within, source));
    else if (source->kind == SOURCE_NAME)
        TRY(add_named(&named, self, within, source));
    else if (source->kind == SOURCE_SELECT) /* it may be lateral */
        TRY(flatten_select(&named.select, self, source->select, within, &within->definitions, NULL));
    if (source->kind != SOURCE_JOIN)
        PUSH(within->sources, self->arena, self->error, named);
    self->depth--;
    return STATUS_OK;
}

Status flatten_select(SelectUse **out, Flattening *self, const LoggedSelect *select, SelectUse *outer,
                      const DefinitionScope *definitions, const size_t *semi_first)
{
    SelectUse *use = NULL, *part = NULL;
    const Expr *ignored = NULL;
    bool was_in_condition = self->is_in_condition;
    TRY(flattening_enter(self));
    ALLOC(use, 1, self->arena, self->error);
    *use = (SelectUse){.select = select,
                       .outer = outer,
                       .outer_source_count = outer ? outer->sources.count : 0,
                       .definitions = {.items = select->with.items, .count = select->with.count, .outer = definitions},
                       .first = self->flat->uses.count};
    ALLOC(use->items, select->items.count, self->arena, self->error);
    for (size_t i = 0; i < select->parts.count; i++) {
        TRY(flatten_select(&part, self, select->parts.items[i], outer, &use->definitions, NULL));
        PUSH(use->parts, self->arena, self->error, part);
        use->is_correlated |= part->is_correlated;
    }
    if (select->from)
        TRY(add_source(self, use, select->from));
    use->end = self->flat->uses.count;
    for (size_t i = 0; i < select->filters.count; i++)
        TRY(add_conditions(self, use, select->filters.items[i], semi_first ? *semi_first : use->first, use->end));
    self->is_in_condition = false;
    for (size_t i = 0; i < select->others.count; i++)
        TRY(resolve_expr(&ignored, self, use, select->others.items[i]));
    self->is_in_condition = was_in_condition;
    self->depth--;
    *out = use;
    return STATUS_OK;
}

Status query_flatten(FlatQuery *out, const LoggedSelect *select, KnownTables *tables, Arena *arena, Error *error)
{
    Flattening self = {.flat = out, .tables = tables, .arena = arena, .error = error};
    SelectUse *top = NULL;
    *out = (FlatQuery){0};
    TRY(flatten_select(&top, &self, select, NULL, NULL, NULL));
    TRY(resolve_all_outputs(&self, top));
    /* Every condition will be looked at for each table, and again for each of its joins. */
    size_t join_count = 0, node_count = 0;
    for (size_t i = 0; i < out->restrictions.count; i++) {
        join_count += is_join(out->restrictions.items[i].condition);
        node_count += (size_t)out->restrictions.items[i].condition->node_count;
    }
    return join_count > MOST_JOINS || (out->uses.count + join_count) * node_count > 10 * (size_t)MOST_STEPS
               ? fail_too_large(&self)
               : STATUS_OK;
}
