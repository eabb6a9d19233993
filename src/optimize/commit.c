/* Committing an OPTIMIZE. The outcomes may have come from other machines, so they are checked before they are trusted.
 *
 * 1. Check each task: its new files hold as many rows as the log gives its inputs, lie in the inputs' partition, and
 *    are in the store with the size that was reported.
 * 2. Put new clustering keys and a new adaptive file size, if any, into the transaction. If no file is rewritten, the
 *    commit is named after that change, as if ALTER TABLE had made it.
 * 3. Tag the new files (tags.c). This waits until now because the tags depend on the sizes of all tasks' files.
 * 4. Remove the inputs and add the new files, all with dataChange = false. That tells streaming readers to skip the
 *    commit, and lets it follow a concurrent append without a conflict (delta/conflicts.c).
 */
#include <stdlib.h>

#include "delta/clustering.h"
#include "delta/conflicts.h"
#include "delta/stats.h"
#include "optimize/tags.h"
#include "optimize/unpartition.h"
#include "table/keys.h"
#include "table/ranks.h"
#include "writer/policy.h"

/* Copies the outcomes' files, as a list for each task, so that they can be tagged without changing the outcomes. */
static Status collect_outputs(AddFileList **out, const OptimizePlan *plan, const TaskOutcome *outcomes, Arena *arena,
                              Error *error)
{
    ALLOC(*out, plan->tasks.count, arena, error);
    for (size_t task = 0; task < plan->tasks.count; task++) {
        ASSERT(!outcomes[task].files.count || outcomes[task].task == task);
        for (size_t i = 0; i < outcomes[task].files.count; i++) {
            AddFile file = outcomes[task].files.items[i];
            file.data_change = false;
            PUSH((*out)[task], arena, error, file);
        }
    }
    return STATUS_OK;
}

/* Sums the live rows of the files whose statistics give a row count. Returns whether all of them do. */
static bool count_live_rows(int128 *out, const AddFileList *files)
{
    bool is_exact = true;
    *out = 0;
    for (size_t i = 0; i < files->count; i++) {
        const AddFile *file = &files->items[i];
        int64_t row_count = stats_row_count(file);
        if (row_count < 0)
            is_exact = false;
        else
            *out += (int128)row_count - (file->deletion_vector ? file->deletion_vector->cardinality : 0);
    }
    return is_exact;
}

static Status check_row_counts(const AddFileList *inputs, const AddFileList *outputs, Error *error)
{
    int128 read, written;
    bool read_is_exact = count_live_rows(&read, inputs);
    if (!count_live_rows(&written, outputs))
        return FAIL(error, STATUS_INVALID, "a new file has no row count");
    if (written < read || (read_is_exact && written != read))
        return FAIL(error, STATUS_CORRUPT,
                    "the new files hold %lld rows, but by the log the old ones hold %s%lld. Nothing was committed",
                    (long long)written, read_is_exact ? "" : "at least ", (long long)read);
    return STATUS_OK;
}

/* A task may have run long ago, or on a machine that doesn't share this storage. */
static Status check_stored(const DeltaTable *table, const AddFile *file, Arena *arena, Error *error)
{
    const char *path;
    StoreEntry entry;
    TRY(table_file_path(&path, table, file->path, arena, error));
    TRY(table->store->stat(table->store, path, &entry, error));
    if (entry.is_folder || entry.size_bytes != file->size_bytes)
        return FAIL(error, STATUS_CORRUPT, "%s has %lld bytes, not the %lld that were written. Run the task again",
                    path, (long long)entry.size_bytes, (long long)file->size_bytes);
    return STATUS_OK;
}

static Status check_task(const OptimizePlan *plan, const OptimizeTask *task, const AddFileList *outputs, Arena *arena,
                         Error *error)
{
    TRY(check_row_counts(&task->inputs, outputs, error));
    if (!plan->unpartitions)
        TRY(check_one_partition(&plan->snapshot->schema, &task->inputs, outputs, arena->budget, error));
    for (size_t i = 0; i < outputs->count; i++)
        TRY(check_stored(&plan->snapshot->table, &outputs->items[i], arena, error));
    return STATUS_OK;
}

static Status stage_keys(Transaction *transaction, const OptimizePlan *plan, Error *error)
{
    if (plan->unpartitions)
        TRY(unpartition_stage(transaction, error));
    TRY(clustering_write(transaction, &plan->keys, plan->portable, error));
    TRY(ranks_write(transaction, &plan->ranked, error));
    if (plan->tasks.count)
        return STATUS_OK;
    Clustering before;
    const char *old_keys, *new_keys;
    TRY(clustering_read(&before, plan->snapshot, transaction->arena, error));
    TRY(keys_joined(&old_keys, &before.keys, transaction->arena, error));
    TRY(keys_joined(&new_keys, &plan->keys, transaction->arena, error));
    transaction->operation = plan->unpartitions ? transaction->operation : "CLUSTER BY";
    TRY(transaction_parameter(transaction, "oldClusteringColumns", old_keys, error));
    return transaction_parameter(transaction, "newClusteringColumns", new_keys, error);
}

static Status stage_adaptive_size(Transaction *transaction, const OptimizePlan *plan, Error *error)
{
    TRY(policy_record_adaptive_size(transaction, plan->adaptive_bytes, error));
    if (plan->tasks.count || plan->sets_keys)
        return STATUS_OK;
    Arena *arena = transaction->arena;
    const char *properties;
    NEED(properties =
             arena_printf(arena, "{\"%s\":\"%lld\"}", PROPERTY_ADAPTIVE_FILE_SIZE, (long long)plan->adaptive_bytes),
         arena, error);
    transaction->operation = "SET TBLPROPERTIES";
    return transaction_parameter(transaction, "properties", properties, error);
}

static Status put_parameters(Transaction *transaction, const OptimizePlan *plan, Error *error)
{
    StringList predicates = {0}, keys, none = {0};
    if (plan->predicate)
        PUSH(predicates, transaction->arena, error, plan->predicate);
    TRY(transaction_parameter_list(transaction, "predicate", &predicates, error));
    if (plan->purge)
        return transaction_parameter_bool(transaction, "applyPurge", true, error);
    TRY(keys_names(&keys, &plan->keys, transaction->arena, error));
    TRY(transaction_parameter_list(transaction, "zOrderBy", plan->mode == MODE_ZORDER ? &keys : &none, error));
    TRY(transaction_parameter_list(transaction, "clusterBy", plan->mode == MODE_CLUSTER ? &keys : &none, error));
    TRY(transaction_parameter_bool(transaction, "auto", plan->automatic, error));
    if (plan->mode == MODE_CLUSTER)
        TRY(transaction_parameter_bool(transaction, "isFull", plan->full, error));
    return STATUS_OK;
}

static int compare_sizes(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static Status put_metrics(Transaction *transaction, Error *error)
{
    const AddFileList *adds = &transaction->actions.adds;
    const RemoveFileList *removes = &transaction->actions.removes;
    int64_t *sizes, added_bytes = 0, removed_bytes = 0, vector_count = 0;
    ALLOC(sizes, adds->count + 1, transaction->arena, error);
    for (size_t i = 0; i < adds->count; i++) {
        sizes[i] = adds->items[i].size_bytes;
        added_bytes += sizes[i];
    }
    for (size_t i = 0; i < removes->count; i++) {
        removed_bytes += removes->items[i].size_bytes;
        vector_count += removes->items[i].deletion_vector != NULL;
    }
    qsort(sizes, adds->count, sizeof *sizes, compare_sizes);
    const struct {
        const char *name;
        int64_t value;
    } metrics[] = {
        {"numAddedFiles", (int64_t)adds->count},
        {"numRemovedFiles", (int64_t)removes->count},
        {"numAddedBytes", added_bytes},
        {"numRemovedBytes", removed_bytes},
        {"minFileSize", sizes[0]},
        {"p25FileSize", sizes[adds->count / 4]},
        {"p50FileSize", sizes[adds->count / 2]},
        {"p75FileSize", sizes[adds->count * 3 / 4]},
        {"maxFileSize", sizes[MAX(adds->count, 1) - 1]},
        {"numDeletionVectorsRemoved", vector_count},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        TRY(transaction_metric(transaction, metrics[i].name, metrics[i].value, error));
    return STATUS_OK;
}

static Status stage_files(Transaction *transaction, const OptimizePlan *plan, AddFileList *outputs, Error *error)
{
    Clustering clustering;
    TRY(clustering_read(&clustering, &transaction->pending, transaction->arena, error));
    TRY(tags_mark_outputs(outputs, plan, clustering.has_feature, transaction->arena, error));
    for (size_t task = 0; task < plan->tasks.count; task++) {
        const AddFileList *inputs = &plan->tasks.items[task].inputs;
        for (size_t i = 0; i < inputs->count; i++) {
            TRY(transaction_read_file(transaction, &inputs->items[i], error));
            TRY(transaction_remove(transaction, &inputs->items[i], false, error));
        }
        for (size_t i = 0; i < outputs[task].count; i++)
            TRY(transaction_add(transaction, &outputs[task].items[i], error));
    }
    ASSERT(transaction_access(transaction) == ACCESS_REWRITE); /* no action claims to change rows */
    TRY(put_parameters(transaction, plan, error));
    return put_metrics(transaction, error);
}

Status optimize_commit(CommitResult *out, const OptimizePlan *plan, const TaskOutcome *outcomes, Arena *arena,
                       Error *error)
{
    *out = (CommitResult){.outcome = COMMIT_NOT_MADE};
    AddFileList *outputs;
    TRY(collect_outputs(&outputs, plan, outcomes, arena, error));
    for (size_t task = 0; task < plan->tasks.count; task++)
        TRY_IN(check_task(plan, &plan->tasks.items[task], &outputs[task], arena, error), error, "checking task %zu",
               task);
    if (!plan->tasks.count && !plan->sets_keys && !plan->adaptive_bytes)
        return STATUS_OK;

    Runtime *runtime = plan->snapshot->table.runtime;
    Transaction transaction;
    transaction_begin(&transaction, plan->snapshot, plan->purge ? "REORG" : "OPTIMIZE", arena);
    if (plan->sets_keys)
        TRY(stage_keys(&transaction, plan, error));
    if (plan->adaptive_bytes)
        TRY(stage_adaptive_size(&transaction, plan, error));
    if (plan->tasks.count)
        TRY(stage_files(&transaction, plan, outputs, error));
    TRY(runtime_check(runtime, error));
    return transaction_commit(&transaction, out, error);
}
