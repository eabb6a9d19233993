/* What follows FROM: tables, files, views and table functions. */
#include "dml/table_changes.h"
#include "planner/generators.h"
#include "sql/statement.h"

enum { MAX_RANGE_SPLITS = 100000 };

/* Named queries */

/* Its names mean what they did where it was written. */
static Status plan_named(const Plan **out, const NamedQuery *named, const WithScope *with, const char *default_schema,
                         Planner *planner, Error *error)
{
    const WithScope *outer_with = planner->with;
    const char *outer_schema = planner->default_schema;
    planner->with = with;
    planner->default_schema = default_schema;
    Status status = plan_query(out, named->query, planner, error);
    planner->with = outer_with;
    planner->default_schema = outer_schema;
    return status ? status : plan_rename(out, &named->columns, planner, error);
}

static Status plan_view(const Plan **out, Entry *entry, Planner *planner, Error *error)
{
    NamedQuery view = {.columns = entry->view.columns};
    TRY(entry_hold(entry, planner->arena, error));
    TRY(query_parse(&view.query, entry->view.query, planner->arena, error));
    return plan_named(out, &view, NULL, entry->view.default_schema, planner, error);
}

/* Also gives the names that the query itself can see. */
static const NamedQuery *find_with(WithScope *visible, const WithScope *scope, const TableName *table)
{
    for (; scope && !table->path && !table->schema; scope = scope->outer) {
        for (size_t i = 0; i < scope->count; i++) {
            *visible = (WithScope){.queries = scope->queries, .count = i, .outer = scope->outer};
            if (names_match(scope->queries[i].name, table->name))
                return &scope->queries[i];
        }
    }
    return NULL;
}

static Status plan_name(const Plan **out, const Relation *relation, Planner *planner, Error *error)
{
    const TableName *table = &relation->table;
    WithScope visible;
    const NamedQuery *named = find_with(&visible, planner->with, table);
    const char *new_view = planner->new_view;
    if (!named && new_view && !table->path && !table->schema && names_match(table->name, new_view))
        return FAIL_CLASS(error, STATUS_INVALID, "RECURSIVE_VIEW",
                          "the view %s would read itself; give it another name, or write a table as schema.%s",
                          new_view, new_view);
    Entry *entry = catalog_find_source(planner->catalog, table);
    if (!named && !entry)
        return plan_table(out, relation, planner, error);
    if (relation->as_of.version || relation->as_of.timestamp || relation->options.count)
        return FAIL_CLASS(error, STATUS_INVALID, "UNSUPPORTED_FEATURE.TIME_TRAVEL",
                          "%s is not a table, so it has no versions and takes no options; leave them out", table->name);
    if (named)
        return plan_named(out, named, &visible, planner->default_schema, planner, error);
    return entry->kind == ENTRY_VIEW ? plan_view(out, entry, planner, error) : plan_stream(out, entry, planner, error);
}

/* Table functions */

static Status plan_range(const Plan **out, const ExprList *arguments, Planner *planner, Error *error)
{
    int64_t start = 0, end = 0, step = 1, split_count = 1;
    int64_t *const places[] = {arguments->count == 1 ? &end : &start, &end, &step, &split_count};
    if (!arguments->count || arguments->count > COUNT_OF(places))
        return FAIL_CLASS(error, STATUS_INVALID, "WRONG_NUM_ARGS",
                          "write range(end), or range(start, end), maybe followed by a step and a number of parts");
    for (size_t i = 0; i < arguments->count; i++)
        TRY(planner_count(places[i], planner, arguments->items[i], "an argument of range", error));
    if (!step || split_count < 1 || split_count > MAX_RANGE_SPLITS)
        return FAIL(error, STATUS_INVALID, "range takes a step other than 0, and from 1 to %d parts", MAX_RANGE_SPLITS);
    Source *source;
    Range range = {.start = start,
                   .end = end,
                   .step = step,
                   .split_count = arguments->count == COUNT_OF(places) ? (size_t)split_count : 0};
    TRY(source_range(&source, range, planner->arena, error));
    int128 row_count = CLAMP(((int128)end - start) / step, 1, (int128)1 << 40);
    return plan_of_sized_source(out, source, (uint64_t)row_count * sizeof(int64_t), planner, error);
}

/* A number is a version, and anything else a time. */
static Status evaluate_bound(ChangeBound *out, const Expr *expr, Planner *planner, Error *error)
{
    Vector value;
    TRY(expr_constant(&value, expr, planner->env, planner->arena, error));
    bool is_version = type_is_integer(value.type);
    TRY(planner_constant(&out->value, planner, expr, is_version ? TYPE_LONG : TYPE_TIMESTAMP,
                         "a bound of table_changes", error));
    *out = is_version ? (ChangeBound){.kind = BOUND_VERSION, .value = out->value}
                      : (ChangeBound){.kind = BOUND_TIME, .value = floor_div(out->value, 1000)};
    return STATUS_OK;
}

static Status plan_changes(const Plan **out, const ExprList *arguments, bool by_path, Planner *planner, Error *error)
{
    Vector given = {0};
    if (arguments->count == 2 || arguments->count == 3)
        TRY(expr_constant(&given, arguments->items[0], planner->env, planner->arena, error));
    if (!given.count || given.type->id != TYPE_STRING || vector_is_null(&given, 0))
        return FAIL_CLASS(error, STATUS_INVALID, "WRONG_NUM_ARGS",
                          "write table_changes('table', start), maybe followed by an end; each is a version or a time");
    TableName name = {.path = arena_copy(planner->arena, given.texts->data, given.texts->size)};
    ChangeBound bounds[2] = {0};
    const char *shown_name;
    const Snapshot *table;
    Source *source;
    NEED(name.path, planner->arena, error);
    if (!by_path)
        TRY(table_name_parse(&name, text_of(name.path), planner->arena, error));
    for (size_t i = 1; i < arguments->count; i++)
        TRY(evaluate_bound(&bounds[i - 1], arguments->items[i], planner, error));
    TRY(planner->load_table(planner->loader, &name, NULL, &table, &shown_name, error));
    PUSH(planner->tables_read, planner->arena, error, table);
    TRY(table_changes(&source, table, bounds[0], bounds[1], planner->arena, error));
    return plan_of_source(out, source, planner, error);
}

static Status plan_function(const Plan **out, const Relation *relation, Planner *planner, Error *error)
{
    if (names_generator(relation->name))
        return plan_from(out, &(Scope){0}, relation, planner, error);
    bool is_range = strcmp(relation->name, "range") == 0,
         by_path = strcmp(relation->name, "table_changes_by_path") == 0;
    if (!is_range && !by_path && strcmp(relation->name, "table_changes") != 0)
        return FAIL_CLASS(error, STATUS_UNSUPPORTED, "UNRESOLVABLE_TABLE_VALUED_FUNCTION",
                          "the table function %s is not supported; there are range, table_changes and explode with its "
                          "kin. Parquet files are read as "
                          "parquet.`path`, and a table as delta.`path`",
                          relation->name);
    if (relation->options.count)
        return FAIL(error, STATUS_INVALID, "%s takes no options; leave them out", relation->name);
    return is_range ? plan_range(out, &relation->arguments, planner, error)
                    : plan_changes(out, &relation->arguments, by_path, planner, error);
}

/* DESCRIBE of a query or a view uses this planner too, in another mode. */
static Status plan_report(const Plan **out, const Statement *report, Planner *planner, Error *error)
{
    Source *source = NULL;
    PlannerMode mode = planner->mode;
    bool has_unknown_values = planner->has_unknown_values;
    TRY(planner->run_report(planner->loader, report, &source, error));
    planner->mode = mode;
    planner->has_unknown_values = has_unknown_values;
    return plan_of_source(out, source, planner, error);
}

Status plan_relation(const Plan **out, const Relation *relation, Planner *planner, Error *error)
{
    if (relation->kind == RELATION_TABLE)
        TRY(plan_name(out, relation, planner, error));
    else if (relation->kind == RELATION_FILES)
        TRY(plan_files(out, relation, planner, error));
    else if (relation->kind == RELATION_FUNCTION)
        TRY(plan_function(out, relation, planner, error));
    else if (relation->kind == RELATION_REPORT)
        TRY(plan_report(out, relation->report, planner, error));
    else if (relation->kind == RELATION_JOIN)
        TRY(plan_joined_relation(out, relation, planner, error));
    else
        TRY(plan_query(out, relation->query, planner, error));
    return plan_rename(out, &relation->column_aliases, planner, error);
}
