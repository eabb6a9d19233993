/* Finds the table that a column belongs to, although the columns of some tables are unknown.
 *
 * A source that surely has the name wins. Failing that, it goes to the unknown table whose name fits the column's
 * prefix, as `orders` does `o_custkey`, or else to the first unknown table. A subquery's column is looked for in the
 * queries around it before any such guess only if it is compared with another column, since that is how subqueries are
 * usually correlated.
 */
#include "querylog/filters/scopes.h"

#include "base/hash.h"

static const Expr VARYING = {.kind = EXPR_STAR, .depth = 1, .node_count = 1};
static const Expr ONE_VALUE = {.kind = EXPR_PARAMETER, .name = UNKNOWN_FUNCTION, .depth = 1, .node_count = 1};
static const Expr SOME_VALUES = {.kind = EXPR_PARAMETER, .name = LIST_PARAMETER, .depth = 1, .node_count = 1};

#define NO_POSITION SIZE_MAX

/* How well a source fits a column. Higher is better. */
enum { FIT_NONE, FIT_LIST, FIT_UNKNOWN, FIT_PREFIX, FIT_SURE = 1000 };

static StringList names_after(StringList names, size_t count)
{
    return (StringList){.items = names.items + count, .count = names.count - count};
}

/* The letters before the column's "_" come in that order in the table's name. A shorter name fits better. */
static int fit_by_prefix(const char *table, const char *column)
{
    size_t size = strcspn(column, "_"), matched = 0;
    if (!column[size] || (*table | 0x20) != (*column | 0x20))
        return FIT_UNKNOWN;
    for (const char *at = table; *at && matched < size; at++)
        matched += (*at | 0x20) == (column[matched] | 0x20);
    return matched < size ? FIT_UNKNOWN : FIT_PREFIX + 256 - (int)MIN(strlen(table), 256);
}

static size_t position_among(StringList aliases, const char *name)
{
    for (size_t i = 0; i < aliases.count; i++)
        if (names_match(aliases.items[i], name))
            return i;
    return NO_POSITION;
}

static size_t item_named(const LoggedSelect *select, const char *name)
{
    for (size_t i = 0; i < select->items.count; i++)
        if (select->items.items[i].name && names_match(select->items.items[i].name, name))
            return i;
    return NO_POSITION;
}

static bool star_includes(const Expr *star, const NamedSource *source)
{
    return star->kind == EXPR_STAR &&
           (!star->path.count || (source->alias && names_match(star->path.items[star->path.count - 1], source->alias)));
}

static bool is_under_star(const LoggedSelect *select, const NamedSource *source)
{
    for (size_t i = 0; i < select->items.count; i++)
        if (star_includes(select->items.items[i].expr, source))
            return true;
    return false;
}

static int source_fit(Flattening *self, const NamedSource *source, StringList names);

/* The source that fits best, of those in [first, end). */
static int best_fit(const NamedSource **out, Flattening *self, const SelectUse *within, size_t first, size_t end,
                    StringList names, bool needs_star)
{
    int best = FIT_NONE;
    for (size_t i = first; i < end && best < FIT_SURE; i++) {
        const NamedSource *source = &within->sources.items[i];
        int fit = needs_star && !is_under_star(within->select, source) ? FIT_NONE : source_fit(self, source, names);
        *out = fit > best ? source : *out;
        best = MAX(best, fit);
    }
    return best;
}

static int source_fit(Flattening *self, const NamedSource *source, StringList names)
{
    self->step_count += 1 + source->column_aliases.count / 16;
    if (position_among(source->column_aliases, names.items[0]) != NO_POSITION)
        return FIT_SURE;
    if (source->table_use >= 0) {
        const TableUse *use = &self->flat->uses.items[source->table_use];
        uint64_t hash = hash_name(names.items[0]);
        for (size_t path = 0; use->table && path < use->table->snapshot->schema.paths.count; path++)
            if (known_path_starts_with(use->table, path, names.items, names.count, hash))
                return FIT_SURE;
        return use->table ? FIT_NONE : fit_by_prefix(use->name, names.items[0]);
    }
    const SelectUse *use = source->select;
    const NamedSource *ignored = NULL;
    if (!use)
        return FIT_LIST;
    while (use->parts.count)
        use = use->parts.items[0];
    self->step_count += use->select->items.count / 16;
    if (item_named(use->select, names.items[0]) != NO_POSITION)
        return FIT_SURE;
    return best_fit(&ignored, self, use, 0, use->sources.count, names, true);
}

static Status resolve_in_table(const Expr **out, Flattening *self, size_t number, StringList names)
{
    const TableUse *use = &self->flat->uses.items[number];
    const ColumnPathList *paths = use->table ? &use->table->snapshot->schema.paths : NULL;
    Expr column = {.kind = EXPR_COLUMN, .value.integer = (int64_t)number, .path = names_after(names, names.count - 1)};
    uint64_t hash = hash_name(names.items[0]);
    *out = NULL;
    for (size_t i = 0; paths && i < paths->count; i++) {
        if (!known_path_starts_with(use->table, i, names.items, names.count, hash))
            continue;
        const ColumnPath *path = &paths->items[i];
        use->reads[i] = true;
        *out = &VARYING;
        if (path->depth == names.count && !type_is_nested(path->type)) {
            column.query = path;
            column.path.items = (const char **)&path->dotted;
        }
    }
    return column.query || !paths ? expr_new(out, column, self->arena, self->error) : STATUS_OK;
}

static Status resolve_in_source(const Expr **out, Flattening *self, const NamedSource *source, StringList names)
{
    if (source->table_use >= 0)
        return resolve_in_table(out, self, (size_t)source->table_use, names);
    *out = &SOME_VALUES;
    size_t position = position_among(source->column_aliases, names.items[0]);
    return source->select ? resolve_output(out, self, source->select, position, names) : STATUS_OK;
}

Status resolve_among(const Expr **out, Flattening *self, const SelectUse *within, size_t first, size_t end,
                     StringList names)
{
    const NamedSource *source = NULL;
    *out = NULL;
    return best_fit(&source, self, within, first, end, names, false) ? resolve_in_source(out, self, source, names)
                                                                     : STATUS_OK;
}

static bool is_extreme(const Expr *expr)
{
    return expr->kind == EXPR_CALL && (!strcmp(expr->name, "min") || !strcmp(expr->name, "max"));
}

static Status resolve_item(const Expr **out, Flattening *self, SelectUse *use, size_t position, StringList names)
{
    const Expr *written = use->select->items.items[position].expr;
    if (names.count > 1 && written->kind == EXPR_COLUMN) { /* a field of a struct that was passed on */
        Expr field = {.kind = EXPR_COLUMN};
        for (size_t i = 0; i < written->path.count + names.count - 1; i++)
            PUSH(field.path, self->arena, self->error,
                 i < written->path.count ? written->path.items[i] : names.items[i - written->path.count + 1]);
        return resolve_expr(out, self, use, &field);
    }
    if (!use->items[position]) {
        bool is_in_condition = self->is_in_condition;
        self->is_in_condition = false;
        TRY(resolve_expr(&use->items[position], self, use, written));
        self->is_in_condition = is_in_condition;
    }
    *out = names.count > 1                                     ? &VARYING
           : is_extreme(written) && !use->select->others.count ? &ONE_VALUE
                                                               : use->items[position];
    return STATUS_OK;
}

static Status resolve_in_parts(const Expr **out, Flattening *self, SelectUse *use, size_t position, StringList names)
{
    const SelectUse *first = use;
    ExprList columns = {0};
    while (first->parts.count)
        first = first->parts.items[0];
    if (position == NO_POSITION && !use->select->unites_by_name)
        position = item_named(first->select, names.items[0]);
    for (size_t i = 0; i < use->parts.count; i++) {
        TRY(resolve_output(out, self, use->parts.items[i], position, names));
        PUSH(columns, self->arena, self->error, *out ? *out : &VARYING);
    }
    Expr column = {
        .kind = EXPR_CALL, .name = UNION_FUNCTION, .query = use, .args = columns.items, .arg_count = columns.count};
    return columns.count > 1 ? expr_new(out, column, self->arena, self->error) : STATUS_OK;
}

Status resolve_output(const Expr **out, Flattening *self, SelectUse *use, size_t position, StringList names)
{
    const LoggedSelect *select = use->select;
    const NamedSource *source = NULL;
    TRY(flattening_enter(self));
    /* After a star, places aren't known. */
    for (size_t i = 0; !use->parts.count && position != NO_POSITION && i <= position; i++)
        if (i == select->items.count || select->items.items[i].expr->kind == EXPR_STAR)
            position = NO_POSITION;
    if (position == NO_POSITION && names.count)
        position = item_named(select, names.items[0]);
    *out = select->from ? NULL : &SOME_VALUES;
    if (use->parts.count)
        TRY(resolve_in_parts(out, self, use, position, names));
    else if (position != NO_POSITION)
        TRY(resolve_item(out, self, use, position, names));
    else if (names.count && best_fit(&source, self, use, 0, use->sources.count, names, true))
        TRY(resolve_in_source(out, self, source, names));
    *out = *out && select->blocks_filters ? &VARYING : *out;
    self->depth--;
    return STATUS_OK;
}

Status resolve_all_outputs(Flattening *self, SelectUse *use)
{
    const LoggedSelect *select = use->select;
    const Expr *ignored = NULL;
    TRY(flattening_enter(self));
    for (size_t i = 0; i < use->parts.count; i++)
        TRY(resolve_all_outputs(self, use->parts.items[i]));
    for (size_t i = 0; i < select->items.count; i++)
        TRY(resolve_item(&ignored, self, use, i, (StringList){0}));
    for (size_t i = 0; i < use->sources.count; i++) {
        const NamedSource *source = &use->sources.items[i];
        const TableUse *table = source->table_use < 0 ? NULL : &self->flat->uses.items[source->table_use];
        if (!is_under_star(select, source))
            continue;
        if (table && table->table)
            memset(table->reads, true, table->table->snapshot->schema.paths.count);
        if (source->select)
            TRY(resolve_all_outputs(self, source->select));
    }
    self->depth--;
    return STATUS_OK;
}

/* The source that one of the path's names is the alias of. `names` becomes what follows that. */
static const NamedSource *find_qualified(const SelectUse *within, size_t source_count, StringList *names)
{
    for (size_t at = 0; at + 1 < names->count; at++) {
        for (size_t i = 0; i < source_count; i++) {
            const NamedSource *source = &within->sources.items[i];
            bool fits_schema = !at || !source->schema || names_match(source->schema, names->items[at - 1]);
            if (fits_schema && source->alias && names_match(source->alias, names->items[at])) {
                *names = names_after(*names, at + 1);
                return source;
            }
        }
    }
    return NULL;
}

static Status resolve_column(const Expr **out, Flattening *self, SelectUse *within, const Expr *column,
                             bool may_correlate)
{
    const NamedSource *source = NULL, *found = NULL;
    const SelectUse *owner = within;
    StringList names = column->path;
    int best = FIT_NONE;
    size_t source_count = within->sources.count;
    for (const SelectUse *scope = within; scope && best < FIT_SURE; scope = scope->outer) {
        int fit = FIT_SURE;
        if (!(found = find_qualified(scope, source_count, &names)))
            fit = best_fit(&found, self, scope, 0, source_count, names, false);
        source_count = scope->outer_source_count;
        bool is_qualified = names.count < column->path.count;
        if (is_qualified || (fit > best && (!best || may_correlate))) {
            source = found;
            best = fit;
            owner = scope;
        }
    }
    if (column->name && best < FIT_SURE)
        return expr_literal(out, type_of(TYPE_STRING), (Value){.text = text_of(names.items[0])}, self->arena,
                            self->error);
    for (; source && within != owner; within = within->outer)
        within->is_correlated = true;
    *out = NULL;
    if (source)
        TRY(resolve_in_source(out, self, source, names));
    self->step_count += *out ? 0 : owner->select->items.count / 16;
    TRY(flattening_enter(self));
    self->depth--;
    if (!*out && self->is_in_condition && item_named(owner->select, names.items[0]) == NO_POSITION)
        self->flat->missing_column = names.items[0];
    *out = *out ? *out : &VARYING;
    return STATUS_OK;
}

static Status resolve_subquery(const Expr **out, Flattening *self, SelectUse *within, const Expr *expr)
{
    SelectUse *use = NULL;
    TRY(flatten_select(&use, self, expr->query, within, &within->definitions, NULL));
    if (!expr->name)
        TRY(resolve_all_outputs(self, use));
    if (expr->arg_count)
        TRY(resolve_expr(out, self, within, expr->args[0]));
    *out = use->is_correlated || expr->arg_count ? &VARYING : &ONE_VALUE;
    return STATUS_OK;
}

Status resolve_expr(const Expr **out, Flattening *self, SelectUse *within, const Expr *expr)
{
    *out = expr;
    if (expr->kind == EXPR_COLUMN)
        return resolve_column(out, self, within, expr, false);
    if (expr->kind == EXPR_SUBQUERY)
        return resolve_subquery(out, self, within, expr);
    if (!expr->arg_count)
        return STATUS_OK;
    bool compares_columns = expr->kind == EXPR_OPERATOR && expr->arg_count == 2 && expr->args[0]->kind == EXPR_COLUMN &&
                            expr->args[1]->kind == EXPR_COLUMN;
    const Expr **args = NULL;
    ALLOC(args, expr->arg_count, self->arena, self->error);
    TRY(flattening_enter(self));
    for (size_t i = 0; i < expr->arg_count; i++)
        TRY(compares_columns ? resolve_column(&args[i], self, within, expr->args[i], true)
                             : resolve_expr(&args[i], self, within, expr->args[i]));
    self->depth--;
    self->step_count += expr->arg_count;
    Expr copy = *expr;
    copy.args = args;
    return expr_new(out, copy, self->arena, self->error);
}
