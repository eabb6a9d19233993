/* The names that FROM gives to its columns.
 *
 * A join has the tables of its left side and then those of its right. USING rearranges them as Spark does. First come
 * the sides' own copies of the shared columns, which only a qualified name reaches, then the shared columns themselves,
 * and then the rest. A table may so be in the scope several times, each time with some of its columns.
 */
#include "planner/generators.h"

typedef LIST_OF(ScopeTable) ScopeTableList;

static Status append_tables(Scope *scope, const ScopeTable *tables, size_t count, Planner *planner, Error *error)
{
    ScopeTable *all;
    ALLOC(all, scope->table_count + count, planner->arena, error);
    copy_bytes(all, scope->tables, scope->table_count * sizeof *all);
    copy_bytes(all + scope->table_count, tables, count * sizeof *all);
    scope->tables = all;
    scope->table_count += count;
    return STATUS_OK;
}

Status scope_add(Scope *scope, ScopeTable table, Planner *planner, Error *error)
{
    const Type *grouped = scope->grouped_schema;
    if (!grouped)
        return append_tables(scope, &table, 1, planner, error);
    FieldList fields = {0};
    ExprList exprs = {0};
    for (size_t i = 0; i < grouped->field_count; i++) {
        PUSH(fields, planner->arena, error, grouped->fields[i]);
        PUSH(exprs, planner->arena, error, scope->grouped[i]);
    }
    for (size_t i = 0; i < table.schema->field_count; i++) {
        const Expr *column;
        TRY(expr_column(&column, table.qualifier, table.schema->fields[i].name, planner->arena, error));
        PUSH(fields, planner->arena, error, table.schema->fields[i]);
        PUSH(exprs, planner->arena, error, column);
    }
    scope->grouped = exprs.items;
    TRY(type_struct(&scope->grouped_schema, fields.items, fields.count, planner->arena, error));
    return append_tables(scope, &table, 1, planner, error);
}

Status scope_add_unnamed(Scope *scope, const Plan *plan, size_t count, Planner *planner, Error *error)
{
    ScopeTable table = {.needs_qualifier = true};
    Field *fields;
    ALLOC(fields, count, planner->arena, error);
    for (size_t i = 0; i < count; i++)
        fields[i] = (Field){.name = "", .type = plan->schema->fields[plan->schema->field_count - count + i].type};
    TRY(type_struct(&table.schema, fields, count, planner->arena, error));
    return scope_add(scope, table, planner, error);
}

/* USING */

typedef struct {
    const Plan *plan;
    Scope scope;
    size_t *shared; /* the number of the column for each name after USING */
} JoinedSide;

/* The columns of a join with USING, as they are put together. */
typedef struct {
    Planner *planner;
    Projection projection;
    ScopeTableList tables;
} Arrangement;

static Status arrange(Arrangement *self, ScopeTable owner, const char *name, const BoundExpr *value, Error *error)
{
    Arena *arena = self->planner->arena;
    ScopeTable *last = self->tables.count ? &self->tables.items[self->tables.count - 1] : NULL;
    TRY(projection_add(&self->projection, name, value, self->planner, error));
    Type *run;
    ALLOC(run, 1, arena, error);
    bool goes_on = last && last->qualifier == owner.qualifier && last->needs_qualifier == owner.needs_qualifier &&
                   last->is_hidden == owner.is_hidden;
    run->id = TYPE_STRUCT;
    run->field_count = 1 + (goes_on ? last->schema->field_count : 0);
    run->fields = self->projection.fields.items + self->projection.fields.count - run->field_count;
    owner.schema = run;
    self->tables.count -= goes_on;
    PUSH(self->tables, arena, error, owner);
    return STATUS_OK;
}

static ScopeTable owner_of(const Scope *scope, size_t column)
{
    const ScopeTable *table = scope->tables;
    for (; column >= table->schema->field_count; table++)
        column -= table->schema->field_count;
    return *table;
}

static bool is_shown(ScopeTable table)
{
    return !table.needs_qualifier && !table.is_hidden;
}

/* `first` is the place of the side's first column in the joined rows. */
static Status arrange_column(Arrangement *self, const JoinedSide *side, size_t first, size_t column, bool hides,
                             Error *error)
{
    const Field *field = &side->plan->schema->fields[column];
    ScopeTable owner = owner_of(&side->scope, column);
    const BoundExpr *value;
    owner.needs_qualifier |= hides;
    TRY(bound_column(&value, first + column, field->type, self->planner->arena, error));
    return arrange(self, owner, field->name, value, error);
}

static Status arrange_rest(Arrangement *self, const JoinedSide *side, size_t first, size_t shared_count, Error *error)
{
    for (size_t column = 0; column < side->plan->schema->field_count; column++) {
        bool is_shared = false;
        for (size_t i = 0; i < shared_count; i++)
            is_shared |= side->shared[i] == column;
        if (!is_shared)
            TRY(arrange_column(self, side, first, column, false, error));
    }
    return STATUS_OK;
}

static const char *const side_names[] = {"left", "right"};

/* A scope of both sides in which only the shared columns have names: left.k and right.k. */
static Status name_shared(Scope *out, JoinedSide sides[2], const StringList *names, Planner *planner, Error *error)
{
    *out = (Scope){.env = planner->env};
    for (size_t s = 0; s < 2; s++) {
        const Type *schema = sides[s].plan->schema;
        ScopeTable table = {.qualifier = side_names[s]};
        Field *fields;
        ALLOC(fields, schema->field_count, planner->arena, error);
        ALLOC(sides[s].shared, names->count, planner->arena, error);
        for (size_t i = 0; i < schema->field_count; i++)
            fields[i] = (Field){.name = "", .type = schema->fields[i].type};
        for (size_t i = 0; i < names->count; i++) {
            size_t count = scope_find_column(&sides[s].shared[i], &sides[s].scope,
                                             &(StringList){.items = names->items + i, .count = 1});
            if (count != 1)
                return FAIL_CLASS(error, STATUS_INVALID,
                                  count ? "AMBIGUOUS_REFERENCE" : "UNRESOLVED_USING_COLUMN_FOR_JOIN",
                                  "the %s side of the join has %s column %s; write the condition with ON",
                                  side_names[s], count ? "more than one" : "no", names->items[i]);
            fields[sides[s].shared[i]].name = names->items[i];
        }
        TRY(type_struct(&table.schema, fields, schema->field_count, planner->arena, error));
        TRY(scope_add(out, table, planner, error));
    }
    return STATUS_OK;
}

/* `shape` of left.name and right.name. */
static Status of_both_sides(const Expr **out, Expr shape, const char *name, Planner *planner, Error *error)
{
    const Expr *args[2];
    for (size_t s = 0; s < 2; s++)
        TRY(expr_column(&args[s], side_names[s], name, planner->arena, error));
    shape.args = args;
    shape.arg_count = 2;
    return expr_new(out, shape, planner->arena, error);
}

static Status arrange_shared(Arrangement *self, const JoinedSide sides[2], JoinKind kind, const StringList *names,
                             const Scope *shared, Error *error)
{
    size_t firsts[] = {0, sides[0].plan->schema->field_count}, shown = kind == JOIN_RIGHT;
    for (size_t s = 0; s < 2 && kind != JOIN_SEMI && kind != JOIN_ANTI; s++)
        for (size_t i = 0; i < names->count && (s != shown || kind == JOIN_FULL); i++)
            TRY(arrange_column(self, &sides[s], firsts[s], sides[s].shared[i], true, error));
    for (size_t i = 0; i < names->count; i++) {
        const Expr *either;
        const BoundExpr *value;
        if (kind != JOIN_FULL) {
            TRY(arrange_column(self, &sides[shown], firsts[shown], sides[shown].shared[i], false, error));
            continue;
        }
        TRY(of_both_sides(&either, (Expr){.kind = EXPR_CALL, .name = "coalesce"}, names->items[i], self->planner,
                          error));
        TRY(expr_bind(&value, either, shared, self->planner->arena, error));
        TRY(arrange(self, (ScopeTable){0}, sides[0].plan->schema->fields[sides[0].shared[i]].name, value, error));
    }
    return STATUS_OK;
}

static Status plan_using(const Plan **out, Scope *scope, JoinedSide sides[2], JoinKind kind, const StringList *names,
                         Planner *planner, Error *error)
{
    Scope shared;
    ExprList terms = {0};
    const Expr *on;
    Arrangement columns = {.planner = planner};
    TRY(name_shared(&shared, sides, names, planner, error));
    for (size_t i = 0; i < names->count; i++) {
        TRY(of_both_sides(&on, (Expr){.kind = EXPR_OPERATOR, .name = "="}, names->items[i], planner, error));
        PUSH(terms, planner->arena, error, on);
    }
    TRY(expr_all_of(&on, terms.items, terms.count, planner->arena, error));
    *out = sides[0].plan;
    TRY(plan_join(out, sides[1].plan, kind, on, &shared, planner, error));
    TRY(arrange_shared(&columns, sides, kind, names, &shared, error));
    TRY(arrange_rest(&columns, &sides[0], 0, names->count, error));
    if (kind != JOIN_SEMI && kind != JOIN_ANTI)
        TRY(arrange_rest(&columns, &sides[1], sides[0].plan->schema->field_count, names->count, error));
    *scope = (Scope){.env = planner->env, .tables = columns.tables.items, .table_count = columns.tables.count};
    return plan_project(out, &columns.projection, planner, error);
}

/* For NATURAL. */
static Status list_common_names(StringList *out, const JoinedSide sides[2], Planner *planner, Error *error)
{
    const Type *schema = sides[0].plan->schema;
    for (size_t i = 0, ignored; i < schema->field_count; i++) {
        const char *name = schema->fields[i].name;
        if (is_shown(owner_of(&sides[0].scope, i)) &&
            scope_find_column(&ignored, &sides[1].scope, &(StringList){.items = &name, .count = 1}))
            PUSH(*out, planner->arena, error, name);
    }
    return STATUS_OK;
}

/* Joins and tables */

static Status plan_both_sides(const Plan **out, Scope *scope, const JoinClause *join, Planner *planner, Error *error)
{
    JoinedSide sides[2] = {0};
    StringList names = join->using;
    if (join->is_lateral) {
        TRY(plan_from(out, scope, join->left, planner, error));
        return plan_lateral_view(out, scope, join->right, join->kind == JOIN_LEFT, planner, error);
    }
    TRY(plan_from(&sides[0].plan, &sides[0].scope, join->left, planner, error));
    TRY(plan_from(&sides[1].plan, &sides[1].scope, join->right, planner, error));
    if (join->is_natural)
        TRY(list_common_names(&names, sides, planner, error));
    if (names.count)
        return plan_using(out, scope, sides, join->kind, &names, planner, error);
    if (join->on && expr_has_aggregate(join->on))
        return FAIL_CLASS(error, STATUS_INVALID, "UNSUPPORTED_EXPR_FOR_OPERATOR",
                          "a join's ON can't hold an aggregate; compute it in a subquery");
    Scope both = sides[0].scope;
    TRY(append_tables(&both, sides[1].scope.tables, sides[1].scope.table_count, planner, error));
    *scope = join->kind == JOIN_SEMI || join->kind == JOIN_ANTI ? sides[0].scope : both;
    *out = sides[0].plan;
    return plan_join(out, sides[1].plan, join->kind, join->on, &both, planner, error);
}

/* Joins are counted once their sides have been planned, which is too late to save the stack. */
static Status plan_join_clause(const Plan **out, Scope *scope, const JoinClause *join, Planner *planner, Error *error)
{
    if (planner->join_depth >= MAX_JOINS)
        return FAIL(error, STATUS_UNSUPPORTED,
                    "with its views and WITH queries written out, the statement has over %d joins or LATERAL VIEWs; "
                    "store a part as a table",
                    MAX_JOINS);
    planner->join_depth++;
    Status status = plan_both_sides(out, scope, join, planner, error);
    planner->join_depth--;
    return status;
}

static Status plan_one_row(const Plan **out, Scope *scope, Planner *planner, Error *error)
{
    Source *source;
    Vector *row;
    ALLOC(row, 1, planner->arena, error);
    TRY(type_struct(&row->type, NULL, 0, planner->arena, error));
    TRY(vector_init(row, row->type, 1, planner->arena, error));
    TRY(source_of_batches(&source, row->type, row, 1, planner->arena, error));
    *scope = (Scope){.env = planner->env};
    return plan_of_source(out, source, planner, error);
}

Status plan_from(const Plan **out, Scope *scope, const Relation *from, Planner *planner, Error *error)
{
    if (!from || (from->kind == RELATION_FUNCTION && names_generator(from->name))) {
        TRY(plan_one_row(out, scope, planner, error));
        return from ? plan_lateral_view(out, scope, from, false, planner, error) : STATUS_OK;
    }
    if (from->kind == RELATION_JOIN && !from->alias)
        return plan_join_clause(out, scope, &from->join, planner, error);
    TRY(plan_relation(out, from, planner, error));
    *scope = (Scope){.env = planner->env};
    ScopeTable table = {.qualifier = from->alias ? from->alias : from->table.name, .schema = (*out)->schema};
    ScopeTable hidden = {.qualifier = table.qualifier, .is_hidden = true};
    TRY(scope_add(scope, table, planner, error));
    if (planner->names_files)
        TRY(plan_add_file_columns(out, &hidden.schema, planner, error));
    return hidden.schema ? scope_add(scope, hidden, planner, error) : STATUS_OK;
}

Status plan_joined_relation(const Plan **out, const Relation *relation, Planner *planner, Error *error)
{
    Scope scope;
    Projection shown = {0};
    TRY(plan_join_clause(out, &scope, &relation->join, planner, error));
    for (size_t i = 0; i < (*out)->schema->field_count; i++) {
        const Field *field = &(*out)->schema->fields[i];
        const BoundExpr *column;
        if (!is_shown(owner_of(&scope, i)))
            continue;
        TRY(bound_column(&column, i, field->type, planner->arena, error));
        TRY(projection_add(&shown, field->name, column, planner, error));
    }
    return plan_project(out, &shown, planner, error);
}
