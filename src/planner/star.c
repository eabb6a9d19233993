/* What a * in SELECT stands for. */
#include "planner/plan.h"

static bool is_spread(const ScopeTable *table, const StringList *path)
{
    if (table->is_hidden)
        return false;
    if (!path->count)
        return !table->needs_qualifier;
    /* In x.t.*, t is a field if there is a column x. */
    return table->qualifier && path->count <= 2 && names_match(path->items[path->count - 1], table->qualifier) &&
           (path->count == 1 || type_find_field(table->schema, table->qualifier) < 0);
}

static Status spread_tables(OutputList *out, const StringList *path, const Scope *scope, Arena *arena, Error *error)
{
    size_t first = 0;
    for (const ScopeTable *table = scope->tables; table < scope->tables + scope->table_count; table++) {
        for (size_t i = 0; i < table->schema->field_count && is_spread(table, path); i++) {
            Output output = {.name = table->schema->fields[i].name, .input_column = (ptrdiff_t)(first + i)};
            TRY(expr_column(&output.expr, scope->table_count > 1 ? table->qualifier : NULL, output.name, arena, error));
            PUSH(*out, arena, error, output);
        }
        first += table->schema->field_count;
    }
    return STATUS_OK;
}

static Status spread_struct(OutputList *out, const StringList *path, const Scope *scope, Arena *arena, Error *error)
{
    const Expr *whole;
    const BoundExpr *bound;
    TRY(expr_new(&whole, (Expr){.kind = EXPR_COLUMN, .path = *path}, arena, error));
    TRY(expr_bind(&bound, whole, scope, arena, error));
    const Type *type = bound_type(bound);
    if (type->id != TYPE_STRUCT)
        return FAIL_CLASS(error, STATUS_INVALID, "CANNOT_RESOLVE_STAR_EXPAND",
                          "%s is of type %s; .* follows only a table or a struct", path->items[path->count - 1],
                          type_name(type).text);
    for (size_t i = 0; i < type->field_count; i++) {
        Output output = {.name = type->fields[i].name, .input_column = -1};
        Expr column = {.kind = EXPR_COLUMN};
        for (size_t part = 0; part < path->count; part++)
            PUSH(column.path, arena, error, path->items[part]);
        PUSH(column.path, arena, error, output.name);
        TRY(expr_new(&output.expr, column, arena, error));
        PUSH(*out, arena, error, output);
    }
    return STATUS_OK;
}

static bool is_listed(const StringList *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (names_match(names->items[i], name))
            return true;
    return false;
}

Status spread_star(OutputList *out, const SelectItem *item, const Scope *scope, Planner *planner, Error *error)
{
    const StringList *path = &item->expr->path;
    OutputList all = {0};
    if (!scope->table_count)
        return FAIL_CLASS(error, STATUS_INVALID, "INVALID_USAGE_OF_STAR_OR_REGEX", "SELECT * needs a FROM");
    TRY(spread_tables(&all, path, scope, planner->arena, error));
    if (!all.count && path->count)
        TRY(spread_struct(&all, path, scope, planner->arena, error));
    for (size_t i = 0; i < item->except.count; i++) {
        bool is_found = false;
        for (size_t column = 0; column < all.count; column++)
            is_found |= names_match(all.items[column].name, item->except.items[i]);
        if (!is_found)
            return FAIL_CLASS(error, STATUS_INVALID, "UNRESOLVED_COLUMN",
                              "EXCEPT names %s, which is not one of the columns that the * stands for",
                              item->except.items[i]);
    }
    for (size_t i = 0; i < all.count; i++)
        if (!is_listed(&item->except, all.items[i].name))
            PUSH(*out, planner->arena, error, all.items[i]);
    return STATUS_OK;
}
