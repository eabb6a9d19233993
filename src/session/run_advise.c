/* ADVISE: which keys would serve some queries best. */
#include "exec/result.h"
#include "optimize/advise/filter_trial.h"
#include "session/run.h"
#include "sql/grammar.h"
#include "table/keys.h"

enum { MOST_FILTERS = 10000 };

typedef struct {
    Run *run;
    const Snapshot *table;
    FilterList filters;
    size_t *uses; /* for each of the schema's paths */
} FilterReading;

static Status add_filter(FilterReading *workload, const Expr *where, const char *qualifier, Error *error)
{
    const TableSchema *schema = &workload->table->schema;
    Arena *arena = workload->run->arena;
    Scope scope = {.env = workload->run->env,
                   .tables = &(ScopeTable){.qualifier = qualifier, .schema = schema->logical},
                   .table_count = 1};
    const BoundExpr *filter = NULL;
    Pruner pruner;
    if (workload->filters.count == MOST_FILTERS)
        return FAIL(error, STATUS_UNSUPPORTED, "there are over %d filters; give a sample of them", MOST_FILTERS);
    TRY(expr_bind_predicate(&filter, where, &scope, arena, error));
    TRY(pruner_init(&pruner, filter, arena, error));
    for (size_t i = 0; i < pruner.leaf_count; i++)
        if (path_of_leaf(schema, &pruner.leaves[i]) >= 0)
            workload->uses[path_of_leaf(schema, &pruner.leaves[i])]++;
    PUSH(workload->filters, arena, error, filter);
    return STATUS_OK;
}

/* Whatever name follows FROM is taken to be the table. */
static Status add_query(FilterReading *workload, const Query *query, Error *error)
{
    const Relation *from = query->kind == QUERY_SELECT ? query->select.from : NULL;
    if (from && from->kind == RELATION_QUERY)
        return add_query(workload, from->query, error);
    if (!from || from->kind != RELATION_TABLE)
        return FAIL(error, STATUS_UNSUPPORTED, "it is no plain SELECT from the table; give its filter alone");
    return query->select.where
               ? add_filter(workload, query->select.where, from->alias ? from->alias : from->table.name, error)
               : STATUS_OK;
}

static Status read_queries(FilterReading *workload, const char *text, Error *error)
{
    Parser parser = parser_on(text_of(text), workload->run->arena, error);
    for (size_t number = 1;; number++) {
        while (parser_accept(&parser, ";"))
            ;
        if (parser.token.kind == TOKEN_END)
            return STATUS_OK;
        const Query *query = NULL;
        const Expr *where = NULL;
        parser_accept(&parser, "WHERE");
        Status status = parser_at_query(&parser) ? parse_query(&parser, &query) : parse_expr(&parser, &where);
        if (!status)
            status = query ? add_query(workload, query, error) : add_filter(workload, where, NULL, error);
        TRY_IN(status, error, "query %zu", number);
    }
}

Status run_advise(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    FilterReading workload = {.run = run};
    FilterSample sample;
    Advice advice;
    ResultBuilder *result = NULL;
    TRY(run_target(&workload.table, &place, run, &statement->table, error));
    if (statement->log.path)
        return FAIL(error, STATUS_UNSUPPORTED, "give the queries as text");
    ALLOC(workload.uses, workload.table->schema.paths.count, run->arena, error);
    TRY(read_queries(&workload, statement->log.text, error));
    TRY(filter_sample_take(&sample, workload.table, workload.uses, run->arena, error));
    TRY(advice_work_out(&advice, &sample, workload.filters, run->context->settings, run->arena, error));
    if (!advice.trials.count)
        return FAIL(error, STATUS_INVALID,
                    "the table is empty, or no filter names a column with statistics, so no keys would help");
    if (advice.file_count == 1)
        runtime_notice(run->context->runtime, "the table fits one file, so keys make no difference yet");
    if (workload.table->schema.partition_count)
        runtime_notice(run->context->runtime, "keys would take the place of the partitions; see DESCRIBE HEALTH");
    TRY(result_new(&result, "keys array<string>, bytesRead bigint, shareRead double, shareReadNow double", run->arena,
                   error));
    for (const FilterTrial *trial = advice.trials.items; trial < advice.trials.items + advice.trials.count; trial++) {
        StringList names;
        TRY(keys_names(&names, &trial->keys, run->arena, error));
        result_strings(result, names.items, names.count);
        result_integer(result, (int64_t)(trial->share_read * (double)snapshot_size_bytes(workload.table)));
        result_ratio(result, trial->share_read);
        result_ratio(result, advice.share_read_now);
    }
    return result_finish(result, &run->result, error);
}
