/* COPY INTO. */
#include "dml/copy_into.h"
#include "exec/result.h"
#include "scan/folder_columns.h"
#include "session/run.h"

static bool lacks_header(const Relation *files)
{
    bool has_header = true;
    for (size_t i = 0; i < files->options.count; i++)
        if (names_match(files->options.items[i].key, "header"))
            (void)parse_bool(text_of(files->options.items[i].value), &has_header);
    return !has_header;
}

static bool selects_all(const Query *query)
{
    return !query || (query->select.items.count == 1 && query->select.items.items[0].expr->kind == EXPR_STAR);
}

static bool is_column(const Expr *expr, const char *name)
{
    return expr->kind == EXPR_COLUMN && names_match(expr->path.items[expr->path.count - 1], name);
}

/* Whether the files' column of this name goes into the table as it is, and so should be read as the table's type. */
static bool is_passed_on(const Query *query, const char *name)
{
    bool has_star = !query;
    for (size_t i = 0; query && i < query->select.items.count; i++) {
        const SelectItem *item = &query->select.items.items[i];
        bool is_same = is_column(item->expr, name);
        if (item->alias ? names_match(item->alias, name) : is_same)
            return is_same;
        has_star |= item->expr->kind == EXPR_STAR;
    }
    return has_star;
}

/* The same where the SELECT's columns go to the table's by position. */
static bool is_passed_on_at(const Query *query, size_t position, const char *name)
{
    for (size_t i = 0; i < query->select.items.count; i++)
        if (query->select.items.items[i].expr->kind == EXPR_STAR)
            return false;
    return position < query->select.items.count && is_column(query->select.items.items[position].expr, name);
}

/* The columns that the rows are meant for, which are those listed or else all that the table doesn't compute. */
static Status find_targets(FileLoad *load, Alignment *how, const CopyInto *copy, const Type *table, Arena *arena,
                           Error *error)
{
    bool is_unnamed = lacks_header(copy->files);
    bool by_position = copy->by_position || copy->columns.count || (is_unnamed && selects_all(copy->query));
    FieldList targets = {0};
    *how = (Alignment){.mode = by_position ? ALIGN_BY_POSITION : ALIGN_BY_NAME, .columns = copy->columns};
    for (size_t i = 0; i < (copy->columns.count ? copy->columns.count : table->field_count); i++) {
        ptrdiff_t column = copy->columns.count ? type_find_field(table, copy->columns.items[i]) : (ptrdiff_t)i;
        const Field *field = column < 0 ? NULL : &table->fields[column];
        if (!field || (!copy->columns.count &&
                       (field_metadata_has(field, GENERATED_KEY) || field_metadata_has(field, IDENTITY_START_KEY))))
            continue;
        if (by_position && !copy->columns.count)
            PUSH(how->columns, arena, error, field->name);
        /* What a SELECT makes of columns without names is not known, so only a folder's column has a target then. */
        bool is_known = !is_unnamed || selects_all(copy->query) || folder_gives(&load->files.items[0], field->name);
        size_t position = copy->columns.count ? i : how->columns.count - 1;
        if (is_known && (by_position && !selects_all(copy->query) ? is_passed_on_at(copy->query, position, field->name)
                                                                  : is_passed_on(copy->query, field->name)))
            PUSH(targets, arena, error, *field);
    }
    return type_struct(&load->target, targets.items, targets.count, arena, error);
}

static Status load_files(Run *run, CopyJob *job, const CopyInto *copy, const Snapshot *table, Error *error)
{
    FileLoad *load = NULL;
    Alignment how;
    Source *rows = NULL;
    ALLOC(load, 1, run->arena, error);
    *load = (FileLoad){.relation = copy->files,
                       .files = job->files,
                       .extends_target = job->write->options.merge_schema,
                       .rejected_count = &job->rejected_count};
    TRY(find_targets(load, &how, copy, table->schema.logical, run->arena, error));
    run->planner.load = load;
    TRY(copy->query ? planner_query(&rows, &run->planner, copy->query, error)
                    : planner_relation(&rows, &run->planner, copy->files, error));
    return copy_commit(job, rows, how, planner_has_read(&run->planner, table), error);
}

Status run_copy_into(Run *run, const Statement *statement, Error *error)
{
    const CopyInto *copy = &statement->copy;
    CopyRequest request = {
        .location = copy->files->table.path, .pattern = copy->pattern, .names = copy->names, .options = copy->options};
    TablePlace place;
    const Snapshot *table = NULL;
    CopyJob *job = NULL;
    ResultBuilder *result = NULL;
    if ((copy->by_position || copy->columns.count) && selects_all(copy->query) && !lacks_header(copy->files))
        return FAIL(error, STATUS_INVALID,
                    "columns that have names may come in another order in each file, so they can't be matched by "
                    "position. List them, as in FROM (SELECT a, b FROM 'folder'), or for CSV pass over the names with "
                    "FORMAT_OPTIONS (header = false, skipRows = 1)");
    TRY(run_find_table(&place, run, &statement->table, error));
    TRY(run_load_for_append(&table, run, &place, error));
    TRY(copy_begin(&job, table, request, run->context, run->arena, error));
    if (job->files.count)
        TRY(load_files(run, job, copy, table, error));
    TRY(result_new(&result,
                   "num_affected_rows bigint, num_inserted_rows bigint, num_rejected_rows bigint, "
                   "num_loaded_files bigint, num_skipped_files bigint, num_changed_files bigint",
                   run->arena, error));
    result_integer(result, job->write->written.row_count);
    result_integer(result, job->write->written.row_count);
    result_integer(result, job->rejected_count);
    result_integer(result, (int64_t)job->files.count);
    result_integer(result, job->skipped_count);
    result_integer(result, job->changed_count);
    return result_finish(result, &run->result, error);
}
