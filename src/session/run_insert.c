#include "dml/insert.h"
#include "dml/write/options.h"
#include "expr/parser.h"
#include "optimize/on_write.h"
#include "session/run.h"
#include "writer/policy.h"

static Status evaluate_partition(InsertRequest *request, const Run *run, const Insert *insert, Error *error)
{
    for (size_t i = 0; i < insert->partition.count; i++) {
        PartitionValue given = insert->partition.items[i];
        Vector *value = NULL;
        if (given.value) {
            ALLOC(value, 1, run->arena, error);
            TRY(expr_constant(value, given.value, run->env, run->arena, error));
        }
        PUSH(request->partition, run->arena, error, (PartitionSpec){.column = given.column, .value = value});
    }
    return STATUS_OK;
}

/* The column that value number `index` of a row goes into; NULL when there is none. */
static const Field *target_of(const Insert *insert, const Type *schema, size_t index)
{
    if (insert->columns.count) {
        ptrdiff_t column = index < insert->columns.count ? type_find_field(schema, insert->columns.items[index]) : -1;
        return column < 0 ? NULL : &schema->fields[column];
    }
    for (size_t column = 0; column < schema->field_count; column++) {
        bool is_fixed = false;
        for (size_t i = 0; i < insert->partition.count; i++)
            is_fixed |= insert->partition.items[i].value &&
                        names_match(insert->partition.items[i].column, schema->fields[column].name);
        if (!is_fixed && !index--)
            return &schema->fields[column];
    }
    return NULL;
}

static Status default_value(const Expr **out, const Field *column, Arena *arena, Error *error)
{
    const char *text = NULL;
    if (field_metadata_has(column, GENERATED_KEY) || field_metadata_has(column, IDENTITY_START_KEY))
        return FAIL(error, STATUS_INVALID,
                    "the table computes %s. Leave it out of the list of columns, instead of giving DEFAULT",
                    column->name);
    TRY(field_metadata_get(&text, column, DEFAULT_KEY, arena, error));
    TRY(expr_parse(out, text_of(text ? text : "NULL"), arena, error));
    return expr_new(out, (Expr){.kind = EXPR_CAST, .name = "cast", .type = column->type, .args = out, .arg_count = 1},
                    arena, error);
}

static bool is_literal_of(const Expr *value, TypeId id)
{
    return value->kind == EXPR_LITERAL && value->type->id == id;
}

static bool mixes_strings(const Query *query, size_t column)
{
    bool has_string = false, has_other = false;
    for (const ExprList *row = query->rows.items; row < query->rows.items + query->rows.count; row++) {
        has_string |= is_literal_of(row->items[column], TYPE_STRING);
        has_other |= !is_literal_of(row->items[column], TYPE_STRING) && !is_literal_of(row->items[column], TYPE_VOID);
    }
    return has_string && has_other;
}

/* The rows of VALUES get a common type before they are stored, and that of '007' and 2 is a number. So where strings
 * are mixed with other values, each goes straight to a column of strings or decimals, which may hold more than that
 * type.
 */
static Status cast_mixed_values(Query *query, const Insert *insert, const Type *schema, Arena *arena, Error *error)
{
    for (size_t i = 0; i < query->rows.items[0].count; i++) {
        const Field *column = target_of(insert, schema, i);
        if (!column || (column->type->id != TYPE_STRING && column->type->id != TYPE_DECIMAL) ||
            !mixes_strings(query, i))
            continue;
        const Type *type = NULL;
        TRY(type_without_limits(&type, column->type, arena, error));
        for (size_t row = 0; row < query->rows.count; row++) {
            const Expr **value = &query->rows.items[row].items[i];
            TRY(expr_new(value, (Expr){.kind = EXPR_CAST, .name = "cast", .type = type, .args = value, .arg_count = 1},
                         arena, error));
        }
    }
    return STATUS_OK;
}

/* In VALUES, puts each column's default in place of the word DEFAULT, and casts what has to be. */
static Status prepare_values(Query *query, const Insert *insert, const Type *schema, Arena *arena, Error *error)
{
    *query = *insert->query;
    if (query->kind != QUERY_VALUES || insert->by_name)
        return STATUS_OK;
    ALLOC(query->rows.items, query->rows.count, arena, error);
    for (size_t row = 0; row < query->rows.count; row++) {
        const ExprList *written = &insert->query->rows.items[row];
        for (size_t i = 0; i < written->count; i++) {
            const Expr *value = written->items[i];
            const Field *column = expr_is_default(value, type_of(TYPE_VOID)) ? target_of(insert, schema, i) : NULL;
            if (column)
                TRY(default_value(&value, column, arena, error));
            PUSH(query->rows.items[row], arena, error, value);
        }
    }
    return cast_mixed_values(query, insert, schema, arena, error);
}

/* A plain append needs no list of the table's files, unless a workload cuts its rows, or auto compaction or
 * manifests will follow it.
 */
Status run_load_for_append(const Snapshot **out, Run *run, const TablePlace *place, Error *error)
{
    TRY(run_load_latest(out, run, place, NEEDS_TOTALS, error));
    const Settings *settings = run->context->settings;
    if ((*out)->properties.symlink_manifests || on_write_needs_files(*out, settings) ||
        (policy_auto_compact(settings, *out) && !settings->auto_compact.on_checkpoint_only))
        TRY(run_load_latest(out, run, place, NEEDS_FILES, error));
    return STATUS_OK;
}

static Status load_target(const Snapshot **out, Run *run, const Statement *statement, Error *error)
{
    const Insert *insert = &statement->insert;
    TablePlace place;
    WriteOptions options;
    TRY(run_find_table(&place, run, &statement->table, error));
    TRY(write_options_parse(&options, &insert->options, run->context->settings, error));
    bool replaces = insert->overwrite || insert->replace_where || options.replace_where;
    return replaces ? run_load_latest(out, run, &place, NEEDS_FILES, error)
                    : run_load_for_append(out, run, &place, error);
}

Status run_insert(Run *run, const Statement *statement, Error *error)
{
    const Insert *insert = &statement->insert;
    InsertRequest request = {.overwrite = insert->overwrite,
                             .options = insert->options,
                             .columns = insert->columns,
                             .by_name = insert->by_name,
                             .replace_where = insert->replace_where,
                             .env = run->env,
                             .qualifier = statement->table.name};
    const Snapshot *table = NULL;
    TRY(load_target(&table, run, statement, error));
    TRY(evaluate_partition(&request, run, insert, error));
    Query query;
    TRY(prepare_values(&query, insert, table->schema.logical, run->arena, error));
    FieldList targets = {0};
    for (const Field *field; (field = target_of(insert, table->schema.logical, targets.count));)
        PUSH(targets, run->arena, error, *field);
    TRY(type_struct(&run->planner.target_columns, targets.items, targets.count, run->arena, error));
    run->planner.overwritten = insert->overwrite || insert->replace_where ? table : NULL;
    TRY(planner_query(&request.rows, &run->planner, &query, error));
    request.reads_table = planner_has_read(&run->planner, table);
    return insert_rows(table, &request, run->context, run->arena, error);
}
