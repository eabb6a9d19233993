/* ANALYZE works in three steps.
 *
 * 1. Find the files whose statistics have gaps, from the log alone.
 * 2. Measure those columns of each file, in parallel: from its footer, or else by reading them (writer/file_stats.c).
 *    Deleted rows are measured too, so a file that has a deletion vector gets wide bounds.
 * 3. Add each file again, as Delta Spark does: with dataChange false, without a remove, and with the same tags, row ids
 *    and deletion vector. The new add takes the old one's place.
 *
 * Such an add would bring back a file that another writer has removed meanwhile, or the rows that it deleted. So each
 * file that a concurrent commit names is left out of this one, and the others go ahead.
 */
#include "maintenance/statistics/analyze.h"

#include <inttypes.h>

#include "delta/clustering.h"
#include "delta/features.h"
#include "delta/file_index.h"
#include "delta/stats.h"
#include "delta/transaction.h"
#include "exec/result.h"
#include "scan/prefetch.h"
#include "writer/file_stats.h"

enum { FILES_PER_ITEM = 1024 };

/* For each of table->schema.paths, whether it is or lies within one of `keys`, and can have bounds. */
static Status key_paths(bool **out, const Snapshot *table, ColumnPathList keys, Arena *arena, Error *error)
{
    const TableSchema *schema = &table->schema;
    ALLOC(*out, schema->paths.count, arena, error);
    for (size_t i = 0; i < schema->paths.count; i++) {
        const ColumnPath *path = &schema->paths.items[i];
        if (!stats_has_bounds(path->type) || schema_partition_index(schema, path->fields[0]) >= 0)
            continue;
        for (size_t k = 0; k < keys.count; k++)
            (*out)[i] |= path->leaf >= keys.items[k].leaf &&
                         path->leaf < keys.items[k].leaf + type_leaf_count(keys.items[k].type);
    }
    return STATUS_OK;
}

static Status wanted_paths(bool **out, const Snapshot *table, GapScope scope, Arena *arena, Error *error)
{
    if (scope == GAPS_IN_KEYS) {
        Clustering clustering;
        TRY(clustering_read(&clustering, table, arena, error));
        return key_paths(out, table, clustering.keys, arena, error);
    }
    TRY(stats_covered_paths(out, table, arena, error));
    for (size_t i = 0; i < table->schema.paths.count; i++) {
        const Type *type = table->schema.paths.items[i].type;
        (*out)[i] &= scope == GAPS_IN_ANY ? file_stats_can_count(type) : stats_has_bounds(type);
    }
    return STATUS_OK;
}

typedef struct {
    const Snapshot *table;
    const bool *wanted;
    bool *has_gap; /* for each file */
} GapSearch;

static Status search_some_files(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const GapSearch *search = context;
    const AddFileList *files = &search->table->files;
    for (size_t i = item * FILES_PER_ITEM; i < MIN((item + 1) * FILES_PER_ITEM, files->count); i++)
        search->has_gap[i] = stats_find_gaps(NULL, &files->items[i], &search->table->schema, search->wanted);
    return runtime_check(search->table->table.runtime, error);
}

static Status find_files(AddFileList *out, const Snapshot *table, const bool *wanted, Arena *arena, Error *error)
{
    ASSERT(!table->lacks_files);
    GapSearch search = {.table = table, .wanted = wanted};
    *out = (AddFileList){0};
    ALLOC(search.has_gap, table->files.count, arena, error);
    TRY(pool_run(table->table.runtime->pool, DIV_UP(table->files.count, FILES_PER_ITEM), 0, search_some_files, &search,
                 error));
    for (size_t i = 0; i < table->files.count; i++)
        if (search.has_gap[i])
            PUSH(*out, arena, error, table->files.items[i]);
    return STATUS_OK;
}

Status analyze_find_files(AddFileList *out, const Snapshot *table, GapScope scope, Arena *arena, Error *error)
{
    bool *wanted = NULL;
    TRY(wanted_paths(&wanted, table, scope, arena, error));
    return find_files(out, table, wanted, arena, error);
}

typedef struct {
    AddFile add;
    bool was_read;
    bool is_taken; /* a concurrent commit named it */
} Analyzed;

typedef struct {
    const Snapshot *table;
    AddFileList files;
    bool *wanted;
    Analyzed *results; /* for each of `files` */
    LookAhead *ahead;
    Arena *lanes;

    Transaction transaction;
    FileIndex index; /* of `files`, by path alone */
    Analysis totals;
} Analyzer;

static Status analyze_file(Analyzed *out, const Analyzer *self, const AddFile *add, Arena *scratch, Arena *arena,
                           Error *error)
{
    const Snapshot *table = self->table;
    AddFile whole = *add;
    DataFile file;
    FileMeasure measure;
    bool *gaps = NULL;
    whole.deletion_vector = NULL; /* so that it isn't loaded */
    ALLOC(gaps, table->schema.paths.count, scratch, error);
    stats_find_gaps(gaps, add, &table->schema, self->wanted);
    TRY(data_file_open(&file, table, &whole, scratch, error));
    if (add->deletion_vector && add->deletion_vector->cardinality > file.live_row_count)
        return FAIL(error, STATUS_CORRUPT,
                    "the deletion vector of %s has more rows than the file. Restore the table from a copy",
                    file.parquet->path);
    TRY(file_stats_from_footer(&measure, table, file.parquet, gaps, scratch, error));
    if (measure.has_unknown)
        TRY(file_stats_from_values(&measure, table, file.parquet, scratch, error));

    *out = (Analyzed){.add = *add, .was_read = measure.has_unknown};
    out->add.data_change = false;
    TRY(stats_fill_gaps(&out->add.stats, table, add, gaps, file.live_row_count, measure.leaves, arena, error));
    /* A column of NaNs, say, has no bound that the log can hold. The tag keeps the next run from looking again. */
    if (stats_find_gaps(NULL, &out->add, &table->schema, self->wanted))
        TRY(string_map_set(&out->add.tags, TAG_ANALYZED, "true", arena, error));
    return STATUS_OK;
}

static Status analyze_item(void *context, size_t item, size_t lane, Error *error)
{
    const Analyzer *self = context;
    Runtime *runtime = self->table->table.runtime;
    TRY(runtime_check(runtime, error));
    look_ahead_from(self->ahead, item);
    Arena scratch = arena_on(runtime->budget);
    Status status =
        analyze_file(&self->results[item], self, &self->files.items[item], &scratch, &self->lanes[lane], error);
    arena_release(&scratch);
    runtime_advance(runtime, 1);
    return status;
}

static Status pass_winner(void *context, Winner winner, Error *error)
{
    const Analyzer *self = context;
    const RemoveFileList *removes = &winner.actions->removes;
    const AddFileList *adds = &winner.actions->adds;
    for (size_t i = 0; i < removes->count + adds->count; i++) {
        FileKey key;
        const char *path = i < removes->count ? removes->items[i].path : adds->items[i - removes->count].path;
        TRY(file_index_key(&key, &self->index, path, error));
        size_t number = file_index_get(&self->index, key, NULL);
        if (number != NO_FILE)
            self->results[number].is_taken = true;
    }
    return STATUS_OK;
}

/* Makes the transaction add the files that nobody has taken. */
static Status settle(void *context, const Snapshot *rebased, Error *error)
{
    (void)rebased;
    Analyzer *self = context;
    self->transaction.actions.adds.count = 0;
    self->totals = (Analysis){0};
    for (const Analyzed *result = self->results; result < self->results + self->files.count; result++) {
        if (result->is_taken)
            continue;
        TRY(transaction_add(&self->transaction, &result->add, error));
        self->totals.file_count++;
        self->totals.read_count += result->was_read;
    }
    if (!self->totals.file_count)
        return FAIL_CLASS(error, STATUS_CONFLICT, "ConcurrentDeleteReadException",
                          "other writers changed every file that lacked statistics. Nothing was committed; run the "
                          "statement again");
    return transaction_metric(&self->transaction, "numAnalyzedFiles", self->totals.file_count, error);
}

static Status commit_results(Analyzer *self, Arena *arena, Error *error)
{
    TRY(file_index_init(&self->index, self->files.count, arena, error));
    for (size_t i = 0; i < self->files.count; i++) {
        FileKey key;
        TRY(file_index_key(&key, &self->index, self->files.items[i].path, error));
        *file_index_put(&self->index, key, NULL) = i;
    }
    CommitResult result;
    Transaction *transaction = &self->transaction;
    transaction_begin(transaction, self->table, "COMPUTE STATS", arena);
    transaction_read_whole_table(transaction);
    transaction->reconciler = (Reconciler){.pass = pass_winner, .settle = settle, .context = self};
    TRY(transaction_parameter_list(transaction, "predicate", &(StringList){0}, error));
    TRY(settle(self, self->table, error));
    return transaction_commit(transaction, &result, error);
}

Status analyze_table(Analysis *out, const Snapshot *table, GapScope scope, Arena *arena, Error *error)
{
    Runtime *runtime = table->table.runtime;
    Analyzer *self = NULL;
    *out = (Analysis){0};
    ALLOC(self, 1, arena, error);
    self->table = table;
    TRY(features_check(table, ACCESS_REWRITE, error));
    TRY(analyze_find_files(&self->files, table, scope, arena, error));
    if (!self->files.count)
        return STATUS_OK;
    TRY(wanted_paths(&self->wanted, table, GAPS_IN_ANY, arena, error));
    ALLOC(self->results, self->files.count, arena, error);
    TRY(arena_children(&self->lanes, pool_thread_count(runtime->pool), arena, error));
    TRY(look_ahead_new(&self->ahead, table, NULL, self->files.count, look_ahead_file_at, &self->files, arena, error));
    runtime_begin_stage(runtime, "analyzing", self->files.count);
    TRY(pool_run(runtime->pool, self->files.count, 0, analyze_item, self, error));
    TRY(commit_results(self, arena, error));
    *out = self->totals;
    return STATUS_OK;
}

Status table_analyze(Source **out, const Snapshot *table, Arena *arena, Error *error)
{
    Analysis analysis;
    ResultBuilder *result = NULL;
    TRY(result_new(&result, "path string, numFiles bigint, numFilesAnalyzed bigint, numFilesRead bigint", arena,
                   error));
    TRY(analyze_table(&analysis, table, GAPS_IN_ANY, arena, error));
    if (!analysis.file_count)
        runtime_notice_outcome(table->table.runtime, true,
                               "nothing to do: every file has statistics on the indexed columns");
    result_string(result, table->table.path);
    result_integer(result, (int64_t)table->files.count);
    result_integer(result, analysis.file_count);
    result_integer(result, analysis.read_count);
    return result_finish(result, out, error);
}

/* The old snapshot is searched first, so that a table without gaps costs no further request to the store. */
static Status analyze_keys(Analysis *out, const Snapshot *before, ColumnPathList keys, Arena *arena, Error *error)
{
    bool *wanted = NULL;
    AddFileList files;
    const Snapshot *latest = NULL;
    TRY(snapshot_with_files(&before, before, arena, error));
    TRY(key_paths(&wanted, before, keys, arena, error));
    TRY(find_files(&files, before, wanted, arena, error));
    if (!files.count)
        return STATUS_OK;
    TRY(snapshot_refresh(&latest, before, LATEST_VERSION, arena, error));
    return analyze_table(out, latest, GAPS_IN_KEYS, arena, error);
}

void analyze_after_clustering(const Snapshot *before, ColumnPathList keys)
{
    Runtime *runtime = before->table.runtime;
    Arena scratch = arena_on(runtime->budget);
    Analysis analysis = {0};
    Error problem;
    if (analyze_keys(&analysis, before, keys, &scratch, &problem))
        runtime_notice(runtime,
                       "files may still lack statistics on a key, until ANALYZE TABLE ... COMPUTE DELTA STATISTICS is "
                       "run: %s",
                       problem.message);
    else if (analysis.file_count)
        runtime_notice(runtime, "gave statistics on a key to %s that lacked them, without a rewrite",
                       format_count(analysis.file_count, "file").text);
    arena_release(&scratch);
}
