/* From a tree to a bound expression: names, groups, parameters and subqueries. */
#include "expr/bound.h"
#include "expr/parser.h"

static Status bind_tree(const BoundExpr **out, const Expr *expr, Binder *binder);

/* ---- Columns ---- */

/* What a dotted name means. */
typedef struct {
    size_t match_count;
    size_t column;
    const Type *type;
    const char *const *members; /* the rest of the path */
    size_t member_count;
} Reference;

static bool qualifies(const ScopeTable *table, const StringList *path, size_t length)
{
    return length ? table->qualifier && names_match(table->qualifier, path->items[length - 1])
                  : !table->needs_qualifier;
}

/* Reads the path's first `length` names as a qualifier. */
static Reference resolve_qualified(const Scope *scope, const StringList *path, size_t length)
{
    Reference found = {.members = path->items + length + 1, .member_count = path->count - length - 1};
    size_t column = 0;
    for (const ScopeTable *table = scope->tables; table != scope->tables + scope->table_count; table++) {
        for (size_t i = 0; i < table->schema->field_count; i++, column++) {
            if (qualifies(table, path, length) && names_match(table->schema->fields[i].name, path->items[length])) {
                found.match_count++;
                found.column = column;
                found.type = table->schema->fields[i].type;
            }
        }
    }
    return found;
}

static Reference resolve(const Scope *scope, const StringList *path)
{
    Reference found = {0};
    for (size_t length = MIN(path->count, 4); scope->table_count && length-- && !found.match_count;)
        found = resolve_qualified(scope, path, length);
    return found;
}

size_t scope_find_column(size_t *column, const Scope *scope, const StringList *path)
{
    Reference found = resolve(scope, path);
    *column = found.column;
    return found.match_count;
}

/* A hint stays within the table that the name was qualified by, since a namesake in another means something else. */
static Status reject_unknown_column(const Expr *expr, Binder *binder)
{
    const StringList *path = &expr->path;
    const Scope *scope = binder->scope;
    for (const OuterScope *outer = binder->env.outer ? *binder->env.outer : NULL; outer; outer = outer->next)
        if (resolve(outer->scope, path).match_count)
            return REJECT(
                binder, "UNRESOLVED_COLUMN",
                "this column belongs to an outer query, and such a correlated subquery is not supported. A subquery "
                "may use the columns of the query just around it, in its own WHERE, and not within a MERGE's clauses "
                "or a join's ON. Write a join instead");
    if (scope->hidden && resolve(&(Scope){.tables = scope->hidden, .table_count = 1}, path).match_count)
        return REJECT(binder, "UNRESOLVED_COLUMN",
                      "this column belongs to the side of the MERGE that has no row in this kind of clause");
    const char *name = path->items[path->count - 1], *nearest = NULL;
    bool has_table = false;
    for (size_t t = 0; t < scope->table_count; t++) {
        const ScopeTable *table = &scope->tables[t];
        if (!qualifies(table, path, path->count - 1))
            continue;
        has_table = true;
        for (size_t i = 0; i < table->schema->field_count; i++) {
            const char *known = table->schema->fields[i].name;
            if (name_is_misspelling(name, known) &&
                (!nearest || names_distance(name, known) < names_distance(name, nearest)))
                nearest = known;
        }
    }
    if (nearest)
        return REJECT(binder, "UNRESOLVED_COLUMN", "there is no column of this name; did you mean `%s`?", nearest);
    if (path->count > 1 && !has_table)
        return REJECT(binder, "UNRESOLVED_COLUMN", "there is no table, alias or column `%s` here", path->items[0]);
    return REJECT(binder, "UNRESOLVED_COLUMN",
                  "there is no column `%s` here. DESCRIBE lists a table's columns, and a string needs quotes", name);
}

/* Whether `inner` is `outer`, or a field at some depth within it. */
static bool reference_within(Reference inner, Reference outer)
{
    if (inner.match_count != 1 || outer.match_count != 1 || inner.column != outer.column ||
        inner.member_count < outer.member_count)
        return false;
    for (size_t i = 0; i < outer.member_count; i++)
        if (!names_match(inner.members[i], outer.members[i]))
            return false;
    return true;
}

/* Points a reference at the grouped column that holds it. */
static Status regroup(Reference *reference, Binder *binder)
{
    const Scope *scope = binder->scope;
    for (size_t i = 0; i < scope->grouped_schema->field_count; i++) {
        Reference key =
            scope->grouped[i]->kind == EXPR_COLUMN ? resolve(scope, &scope->grouped[i]->path) : (Reference){0};
        if (reference_within(*reference, key)) {
            *reference = (Reference){.match_count = 1,
                                     .column = i,
                                     .type = scope->grouped_schema->fields[i].type,
                                     .members = reference->members + key.member_count,
                                     .member_count = reference->member_count - key.member_count};
            return STATUS_OK;
        }
    }
    return REJECT(binder, "MISSING_AGGREGATION",
                  "this column is neither grouped nor aggregated; add it to GROUP BY, or wrap it in any_value()");
}

static Status bind_column(const BoundExpr **out, const Expr *expr, Binder *binder)
{
    static const char *const bare_functions[] = {"current_date", "current_timestamp", "localtimestamp"};
    Reference reference = resolve(binder->scope, &expr->path);
    for (size_t i = 0; !reference.match_count && expr->path.count == 1 && i < COUNT_OF(bare_functions); i++)
        if (names_match(expr->path.items[0], bare_functions[i]))
            return bind_call(out, bare_functions[i], NULL, 0, binder);
    if (!reference.match_count)
        return reject_unknown_column(expr, binder);
    if (reference.match_count > 1)
        return REJECT(binder, "AMBIGUOUS_REFERENCE",
                      "%zu columns have this name; put its table's name or alias before it, or rename one",
                      reference.match_count);
    if (reference.member_count > MAX_EXPR_DEPTH)
        return FAIL(binder->error, STATUS_INVALID, "a name has at most %d parts", MAX_EXPR_DEPTH);
    if (binder->scope->grouped_schema)
        TRY(regroup(&reference, binder));
    TRY(bound_column(out, reference.column, reference.type, binder->arena, binder->error));
    for (size_t i = 0; i < reference.member_count; i++)
        TRY(bind_member(out, *out, reference.members[i], binder));
    const Type *unknown = type_find_unknown((*out)->type);
    return unknown ? REFUSE(binder, "the type %s is not supported; leave this column out, or use Spark",
                            unknown->annotation_json)
                   : bind_padding(out, !reference.member_count, binder);
}

bool expr_same_meaning(const Expr *a, const Expr *b, const Scope *scope)
{
    if (a->kind == EXPR_COLUMN && b->kind == EXPR_COLUMN) {
        Reference x = resolve(scope, &a->path), y = resolve(scope, &b->path);
        if (x.match_count)
            return x.member_count == y.member_count && reference_within(x, y);
    }
    if (!expr_same_node(a, b) || (a->filter && !expr_same_meaning(a->filter, b->filter, scope)))
        return false;
    for (size_t i = 0; i < a->arg_count; i++)
        if (!expr_same_meaning(a->args[i], b->args[i], scope))
            return false;
    return true;
}

/* ---- Calls ---- */

static Status expand_struct_star(ExprList *out, const Expr *star, Binder *binder)
{
    const Expr *whole, *field;
    const BoundExpr *bound;
    TRY(expr_new(&whole, (Expr){.kind = EXPR_COLUMN, .path = star->path}, binder->arena, binder->error));
    TRY(bind_tree(&bound, whole, binder));
    for (size_t i = 0; type_has_columns(bound->type) && i < bound->type->field_count; i++) {
        Expr shape = {.kind = EXPR_FIELD, .name = bound->type->fields[i].name, .args = &whole, .arg_count = 1};
        TRY(expr_new(&field, shape, binder->arena, binder->error));
        PUSH(*out, binder->arena, binder->error, field);
    }
    return STATUS_OK;
}

/* The columns of * or t.*, or the fields of a struct's .*, within a call. */
static Status expand_star(ExprList *out, const Expr *star, Binder *binder)
{
    size_t before = out->count;
    for (size_t t = 0; t < binder->scope->table_count; t++) {
        const ScopeTable *table = &binder->scope->tables[t];
        bool is_spread = !table->is_hidden && qualifies(table, &star->path, star->path.count);
        for (size_t i = 0; is_spread && i < table->schema->field_count; i++) {
            const Expr *column;
            TRY(expr_column(&column, table->qualifier, table->schema->fields[i].name, binder->arena, binder->error));
            PUSH(*out, binder->arena, binder->error, column);
        }
    }
    if (out->count == before && star->path.count && resolve(binder->scope, &star->path).match_count)
        TRY(expand_struct_star(out, star, binder));
    return out->count > before ? STATUS_OK
                               : REJECT(binder, "CANNOT_RESOLVE_STAR_EXPAND", "the * matches no table or struct");
}

static Status bind_field_name(const BoundExpr **out, const Expr *value, size_t number, Binder *binder)
{
    const char *name;
    if (value->kind == EXPR_COLUMN || value->kind == EXPR_FIELD || value->kind == EXPR_ALIAS)
        TRY(expr_output_name(&name, value, binder->arena, binder->error));
    else
        NEED(name = arena_printf(binder->arena, "col%zu", number), binder->arena, binder->error);
    return bind_value(out, TYPE_STRING, (Value){.text = text_of(name)}, binder);
}

static Status bind_application(const BoundExpr **out, const char *name, const Expr *expr, Binder *binder)
{
    if (expr->is_distinct || expr->filter)
        return REJECT(binder, "INVALID_SQL_SYNTAX", "DISTINCT and FILTER belong to aggregates in SELECT or HAVING");
    bool is_struct = strcmp(name, "struct") == 0;
    ExprList written = {0};
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (expr->kind == EXPR_CALL && expr->args[i]->kind == EXPR_STAR)
            TRY(expand_star(&written, expr->args[i], binder));
        else
            PUSH(written, binder->arena, binder->error, expr->args[i]);
    }
    BoundList args = {0};
    for (size_t i = 0; i < written.count; i++) {
        const BoundExpr *arg;
        if (is_struct) {
            TRY(bind_field_name(&arg, written.items[i], i + 1, binder));
            PUSH(args, binder->arena, binder->error, arg);
        }
        TRY(bind_tree(&arg, written.items[i], binder));
        PUSH(args, binder->arena, binder->error, arg);
    }
    if (!binder->arguments)
        TRY(bind_padded_comparison(name, args.items, args.count, binder));
    return bind_call(out, is_struct ? "named_struct" : name, args.items, args.count, binder);
}

/* ---- What comes from outside ---- */

static Status bind_parameter(const BoundExpr **out, const char *name, Binder *binder)
{
    if (binder->arguments) {
        *out = binder->arguments[name[0] - 'a'];
        return STATUS_OK;
    }
    Vector value;
    if (!binder->env.find_parameter || !binder->env.find_parameter(binder->env.context, name, &value))
        return REJECT(binder, "UNBOUND_SQL_PARAMETER", "no value is bound to :%s; bind one before running this", name);
    return bind_constant(out, value, binder);
}

static Status bind_subquery(const BoundExpr **out, const Expr *expr, Binder *binder)
{
    if (!binder->env.plan_subquery)
        return REFUSE(binder, "a subquery can't be used here");
    Subquery *subquery;
    OuterScope outer = {.scope = binder->scope, .next = *binder->env.outer};
    *binder->env.outer = &outer;
    Status status = binder->env.plan_subquery(binder->env.context, expr, &subquery, binder->error);
    *binder->env.outer = outer.next;
    TRY(status);
    if (!expr->arg_count)
        return expr->name ? bind_exists(out, subquery, binder) : bind_subquery_value(out, subquery, binder);
    TRY(bind_tree(out, expr->args[0], binder));
    return bind_in_subquery(out, *out, subquery, binder);
}

/* ---- Any node ---- */

static Status bind_interval(const BoundExpr **out, const Expr *expr, Binder *binder)
{
    TRY(bind_value(out, TYPE_LONG, expr->value, binder));
    BoundExpr node = **out;
    node.interval = strcmp(expr->name, "month") == 0 ? INTERVAL_MONTHS
                    : strcmp(expr->name, "day") == 0 ? INTERVAL_DAYS
                                                     : INTERVAL_TIME;
    return node_finish(out, node, binder);
}

static Status bind_input_file(const BoundExpr **out, Binder *binder)
{
    const Expr *column;
    TRY(expr_column(&column, NULL, INPUT_FILE_COLUMN, binder->arena, binder->error));
    size_t count = resolve(binder->scope, &column->path).match_count;
    if (count > 1)
        return REJECT(binder, "MULTI_SOURCES_UNSUPPORTED_FOR_EXPRESSION",
                      "the query reads several tables; say which, as in t._metadata.file_path");
    if (!count)
        return REJECT(binder, "UNRESOLVED_COLUMN",
                      "this works only in a SELECT whose own FROM names a table or files; move it into that one");
    return bind_column(out, column, binder);
}

static Status bind_node(const BoundExpr **out, const Expr *expr, Binder *binder)
{
    switch (expr->kind) {
    case EXPR_LITERAL:
        return bound_literal(out, expr->type, expr->value, binder->arena, binder->error);
    case EXPR_TYPED:
        TRY(bind_value(out, TYPE_STRING, expr->value, binder));
        return bind_cast(out, expr->type, false, binder);
    case EXPR_INTERVAL:
        return bind_interval(out, expr, binder);
    case EXPR_COLUMN:
        return bind_column(out, expr, binder);
    case EXPR_PARAMETER:
        return bind_parameter(out, expr->name, binder);
    case EXPR_OPERATOR:
    case EXPR_CALL:
        if (expr_is_input_file(expr))
            return bind_input_file(out, binder);
        return bind_application(out, expr->name, expr, binder);
    case EXPR_CASE:
        return bind_application(out, "case", expr, binder);
    case EXPR_CAST:
        TRY(bind_tree(out, expr->args[0], binder));
        return bind_cast(out, expr->type, strcmp(expr->name, "try_cast") == 0, binder);
    case EXPR_FIELD:
        TRY(bind_tree(out, expr->args[0], binder));
        return bind_member(out, *out, expr->name, binder);
    case EXPR_ALIAS:
        return bind_tree(out, expr->args[0], binder);
    case EXPR_SUBQUERY:
        return bind_subquery(out, expr, binder);
    case EXPR_COMPUTED:
        return bound_column(out, (size_t)expr->value.integer, expr->type, binder->arena, binder->error);
    case EXPR_WINDOW:
        return REJECT(binder, "UNSUPPORTED_EXPR_FOR_OPERATOR",
                      "a window function belongs in a SELECT's columns, QUALIFY or ORDER BY, and not within an "
                      "aggregate, a generator or another window function. Use QUALIFY, or compute it in a subquery");
    default:
        return REJECT(binder, "INVALID_USAGE_OF_STAR_OR_REGEX", "a * can't be used here; name the columns");
    }
}

static Status bind_tree(const BoundExpr **out, const Expr *expr, Binder *binder)
{
    if (binder->arguments)
        return bind_node(out, expr, binder);
    const Type *groups = expr->kind == EXPR_LITERAL ? NULL : binder->scope->grouped_schema;
    for (size_t i = 0; groups && i < groups->field_count; i++)
        if (expr_same_meaning(expr, binder->scope->grouped[i], binder->scope))
            return bound_read_column(out, i, groups->fields[i].type, binder->arena, binder->error);
    const Expr *outer = binder->source;
    binder->source = expr;
    Status status = bind_node(out, expr, binder);
    binder->source = outer;
    if (status && !binder->is_located)
        expr_locate_error(expr, binder->arena->budget, binder->error);
    binder->is_located |= status != STATUS_OK;
    return status;
}

Status node_define(BoundExpr *node, const char *sql, Binder *binder)
{
    Binder inner = *binder;
    inner.arguments = node->args;
    const Expr *definition;
    const BoundExpr *bound;
    TRY(expr_parse(&definition, text_of(sql), binder->arena, binder->error));
    TRY(bind_tree(&bound, definition, &inner));
    *node = *bound;
    return STATUS_OK;
}

static Status bind_whole(const BoundExpr **out, const Expr *expr, bool is_predicate, Binder *binder)
{
    TRY(bind_tree(out, expr, binder));
    TypeId id = (*out)->type->id;
    Status status = STATUS_OK;
    if ((*out)->interval)
        status = REFUSE(binder, "an interval can't be a result; add it to a date, or use datediff or timestampdiff");
    else if (is_predicate && id != TYPE_BOOLEAN && id != TYPE_VOID)
        status = MISMATCH(binder, "a condition must be a boolean, not %s; compare it with something",
                          type_name((*out)->type).text);
    if (status)
        expr_locate_error(expr, binder->arena->budget, binder->error);
    return status || !is_predicate ? status : bind_cast_to(out, TYPE_BOOLEAN, binder);
}

static Binder binder_in(const Scope *scope, Arena *arena, Error *error)
{
    return (Binder){.scope = scope, .env = scope->env ? *scope->env : (ExprEnv){0}, .arena = arena, .error = error};
}

Status expr_bind(const BoundExpr **out, const Expr *expr, const Scope *scope, Arena *arena, Error *error)
{
    Binder binder = binder_in(scope, arena, error);
    return bind_whole(out, expr, false, &binder);
}

Status expr_bind_predicate(const BoundExpr **out, const Expr *expr, const Scope *scope, Arena *arena, Error *error)
{
    Binder binder = binder_in(scope, arena, error);
    return bind_whole(out, expr, true, &binder);
}
