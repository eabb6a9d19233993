/* DESCRIBE WORKLOAD: what a query log is understood to ask of a table. */
#include "exec/result.h"
#include "session/query_logs.h"

static void put_end(Buffer *out, const ColumnPath *column, const WorkloadTerm *term, bool is_high)
{
    RangeEnd end = is_high ? term->high : term->low;
    if (!end.is_set)
        return;
    buffer_printf(out, "%s%s %c%s ", is_high && term->low.is_set ? " AND " : "", column->dotted, is_high ? '<' : '>',
                  end.is_included ? "=" : "");
    if (term->kind == TERM_RANGE)
        sql_format_literal(column->type, end.value, out);
    else
        buffer_append_byte(out, '?');
}

static void put_term(Buffer *out, const ColumnPath *column, const WorkloadTerm *term)
{
    switch (term->kind) {
    case TERM_VALUES:
    case TERM_UNKNOWN_VALUES:
        buffer_printf(out, "%s %s", column->dotted, term->value_count > 1 ? "IN (" : "= ");
        for (size_t i = 0; i < term->value_count; i++) {
            buffer_append_string(out, i ? ", " : "");
            if (term->kind == TERM_VALUES)
                sql_format_literal(column->type, term->values[i], out);
            else
                buffer_append_byte(out, '?');
        }
        buffer_append_string(out, term->value_count > 1 ? ")" : "");
        return;
    case TERM_RANGE:
    case TERM_UNKNOWN_RANGE:
        put_end(out, column, term, false);
        put_end(out, column, term, true);
        return;
    case TERM_IS_NULL:
        buffer_printf(out, "%s IS NULL", column->dotted);
        return;
    case TERM_JOIN:
        buffer_printf(out, "%s JOINS %.2g%% %s", column->dotted, 100 * term->share,
                      term->is_scattered ? "SCATTERED" : "ADJACENT");
    }
}

static Status put_scan(ResultBuilder *result, const WorkloadScan *scan, const ColumnPathList *paths, Buffer *filter,
                       Error *error)
{
    bool is_relative = false;
    filter->size = 0;
    for (size_t i = 0; i < scan->alternatives.count; i++) {
        WorkloadTerms terms = scan->alternatives.items[i];
        for (size_t k = 0; k < terms.count; k++) {
            buffer_append_string(filter, k ? " AND " : i ? " OR " : "");
            put_term(filter, &paths->items[terms.items[k].path], &terms.items[k]);
            is_relative |= terms.items[k].is_relative;
        }
    }
    buffer_append_byte(filter, '\0');
    TRY(buffer_check(filter, error));
    result_integer(result, scan->query_number);
    result_integer(result, (int64_t)MIN(scan->run_count + 0.5, 1e18));
    result_ratio(result, scan->weight);
    result_string(result, scan->alternatives.count ? filter->data : NULL);
    result_boolean(result, is_relative);
    result_begin(result);
    for (size_t i = 0; i < paths->count; i++)
        if (scan->reads[i])
            result_string(result, paths->items[i].dotted);
    result_end(result);
    result_string(result, scan->example);
    return STATUS_OK;
}

Status run_describe_workload(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    const Snapshot *table = NULL;
    QueryLog *log = NULL;
    Workload workload;
    ResultBuilder *result = NULL;
    Buffer *filter = NULL;
    TRY(run_target(&table, &place, run, &statement->table, error));
    TRY(run_read_query_log(&log, run, &statement->log, error));
    TRY(run_find_workload(&workload, run, log, table, true, error));
    run_report_query_log(run, log);
    TRY(buffer_in(&filter, run->arena, error));
    TRY(result_new(&result,
                   "queryNumber bigint, numRuns bigint, weight double, filter string, movesWithTime boolean, "
                   "columnsRead array<string>, query string",
                   run->arena, error));
    for (size_t i = 0; i < workload.scans.count; i++)
        TRY(put_scan(result, &workload.scans.items[i], &table->schema.paths, filter, error));
    return result_finish(result, &run->result, error);
}
