/* UPDATE, DELETE, TRUNCATE and MERGE. */
#include "dml/change.h"
#include "exec/result.h"
#include "optimize/advise/scan_records.h"
#include "session/run.h"

static Status run_merge(AffectedRows *out, Run *run, ChangeTarget target, const Merge *merge, Error *error)
{
    const Relation *source = merge->source;
    MergeRequest request = {.schema_evolution = merge->schema_evolution,
                            .source_qualifier = source->alias ? source->alias : source->table.name,
                            .on = merge->on,
                            .clauses = merge->clauses};
    TRY(planner_relation(&request.source, &run->planner, source, error));
    return merge_rows(out, target, &request, error);
}

/* The condition that the rows were searched by; NULL if all had to be read. */
static const Expr *search_condition(const Statement *statement)
{
    if (statement->kind != STATEMENT_MERGE)
        return statement->kind == STATEMENT_TRUNCATE ? NULL : statement->change.where;
    for (size_t i = 0; i < statement->merge.clauses.count; i++)
        if (statement->merge.clauses.items[i].when == WHEN_NOT_MATCHED_BY_SOURCE)
            return NULL;
    return statement->merge.on;
}

static Status return_counts(Run *run, bool is_merge, AffectedRows rows, Error *error)
{
    ResultBuilder *result = NULL;
    TRY(result_new(&result,
                   is_merge ? "num_affected_rows bigint, num_updated_rows bigint, num_deleted_rows bigint, "
                              "num_inserted_rows bigint"
                            : "num_affected_rows bigint",
                   run->arena, error));
    result_integer(result, rows.updated + rows.deleted + rows.inserted);
    if (is_merge) {
        result_integer(result, rows.updated);
        result_integer(result, rows.deleted);
        result_integer(result, rows.inserted);
    }
    return result_finish(result, &run->result, error);
}

Status run_change(Run *run, const Statement *statement, Error *error)
{
    static const char *const operations[] = {[STATEMENT_UPDATE] = "UPDATE",
                                             [STATEMENT_DELETE] = "DELETE",
                                             [STATEMENT_TRUNCATE] = "TRUNCATE",
                                             [STATEMENT_MERGE] = "MERGE"};
    bool is_merge = statement->kind == STATEMENT_MERGE, is_truncate = statement->kind == STATEMENT_TRUNCATE;
    const RowChange *change = is_truncate ? &(RowChange){0} : &statement->change;
    const char *alias = is_merge ? statement->merge.alias : change->alias;
    ChangeTarget target = {.env = run->env, .qualifier = alias ? alias : statement->table.name};
    TablePlace place;
    const Snapshot *table = NULL;
    AffectedRows rows = {0};
    TRY(run_target(&table, &place, run, &statement->table, error));
    TRY(table_write_begin(&target.write, table, operations[statement->kind], &(StringMap){0}, run->context, run->arena,
                          error));
    run->planner.target_columns = table->schema.logical;
    if (!table_write_is_repeat(target.write)) {
        if (!is_merge)
            TRY(planner_change(&target.query, &run->planner, table, target.qualifier, change, error));
        TRY(is_merge ? run_merge(&rows, run, target, &statement->merge, error)
                     : change_rows(&rows, target, change, error));
        if (planner_has_read(&run->planner, table))
            transaction_read_whole_table(&target.write->transaction);
        TRY(table_write_commit(target.write, error));
        records_add_change(table, target.qualifier, search_condition(statement));
    }
    return is_truncate ? STATUS_OK : return_counts(run, is_merge, rows, error);
}
