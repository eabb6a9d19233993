/* Committing an OPTIMIZE. The outcomes may have come from other machines, so they are checked before they are trusted.
 *
 * 1. Check each task: its new files hold as many rows as the log gives its inputs, lie in the inputs' partition, and
 *    are in the store with the size that was reported.
 * 2. Put new clustering keys and a new adaptive file size, if any, into the transaction. If no file is rewritten, the
 *    commit is named after that change, as if ALTER TABLE had made it.
 * 3. Tag the new files (tags.c). This waits until now because the tags depend on the sizes of all tasks' files.
 * 4. Remove the inputs and add the new files, all with dataChange = false. That tells streaming readers to skip the
 *    commit, and lets it follow a concurrent append without a conflict (delta/conflicts.c).
 *
 * When other commits have changed some inputs, then before each attempt:
 *
 * 5. Each of those tasks catches up (catch_up/catch_up.h), or is lost and left out.
 * 6. The rows that the new files must hide are written as deletion vectors, all into one file. The file of the attempt
 *    before is deleted, since that attempt has certainly failed.
 * 7. Steps 3 and 4 are done again, with the inputs as the log now has them. A new file whose rows are all hidden is
 * left out. The live rows are counted again, so the commit still changes no row.
 */
#include <stdlib.h>

#include "delta/clustering.h"
#include "delta/conflicts.h"
#include "delta/stats.h"
#include "optimize/catch_up/catch_up.h"
#include "optimize/progress.h"
#include "optimize/tags.h"
#include "optimize/unpartition.h"
#include "table/keys.h"
#include "table/ranks.h"
#include "writer/policy.h"
#include "writer/verify.h"

/* A task whose inputs change before each of this many attempts is lost, so that the other tasks can be committed. */
enum { MOST_CATCH_UPS = 200 };

typedef struct {
    const OptimizePlan *plan;
    OptimizeCommit *out;
    Transaction transaction;
    Ledger ledger;
    TaskOutputs *outputs; /* for each task */
    bool *is_verified;    /* likewise: it has been compared in full since it first caught up */
    size_t catch_up_count;
    const DeletionVector *vector_file; /* one of the vectors in the file that the actions name, or NULL */
    Arena *staging;                    /* holds that, and what `out` points to, until the files are staged again */
} Committer;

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
            *out += (int128)row_count - file_hidden_row_count(file);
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

static Status put_metrics(Transaction *transaction, Arena *scratch, Error *error)
{
    const AddFileList *adds = &transaction->actions.adds;
    const RemoveFileList *removes = &transaction->actions.removes;
    int64_t *sizes, added_bytes = 0, removed_bytes = 0, vector_count = 0, new_vector_count = 0;
    ALLOC(sizes, adds->count + 1, scratch, error);
    for (size_t i = 0; i < adds->count; i++) {
        sizes[i] = adds->items[i].size_bytes;
        added_bytes += sizes[i];
        new_vector_count += adds->items[i].deletion_vector != NULL;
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
    transaction->metrics = (StringMap){0};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        TRY(transaction_metric(transaction, metrics[i].name, metrics[i].value, error));
    return new_vector_count ? transaction_metric(transaction, "numDeletionVectorsAdded", new_vector_count, error)
                            : STATUS_OK;
}

/* ---- The files ---- */

static void discard_vector_file(Committer *self)
{
    const DeltaTable *table = &self->plan->snapshot->table;
    Arena scratch = arena_on(table->runtime->budget);
    const char *path;
    Error ignored;
    if (self->vector_file && !deletion_vector_path(&path, table, self->vector_file, &scratch, &ignored))
        (void)!store_remove(table->store, path, &ignored); /* otherwise it is left for VACUUM */
    self->vector_file = NULL;
    arena_release(&scratch);
}

static int64_t hidden_row_count(const TaskOutputs *outputs, size_t file)
{
    return outputs->hidden ? (int64_t)deleted_rows_count(outputs->hidden[file]) : 0;
}

static bool is_wholly_hidden(const TaskOutputs *outputs, size_t file)
{
    int64_t count = hidden_row_count(outputs, file);
    return count && count == stats_row_count(&outputs->files.items[file]);
}

/* One for each new file that needs one, in the order of the tasks and their files. */
static Status write_vectors(DeletionVector **out, Committer *self, Error *error)
{
    LIST_OF(DeletedRows *) hidden = {0};
    for (size_t task = 0; task < self->plan->tasks.count; task++) {
        const TaskOutputs *outputs = &self->outputs[task];
        for (size_t i = 0; !self->ledger.tasks[task].loss && i < outputs->files.count; i++)
            if (hidden_row_count(outputs, i) && !is_wholly_hidden(outputs, i))
                PUSH(hidden, self->staging, error, outputs->hidden[i]);
    }
    ALLOC(*out, hidden.count, self->staging, error);
    TRY(deletion_vectors_write(*out, &self->plan->snapshot->table, hidden.items, hidden.count, self->staging, error));
    self->vector_file = hidden.count ? *out : NULL;
    return STATUS_OK;
}

/* Puts a task among those that are done, or else its files among the unused. It takes its vectors from *vectors on. */
static Status list_task(Committer *self, size_t number, DeletionVector **vectors, Error *error)
{
    OptimizeCommit *out = self->out;
    Arena *arena = self->staging;
    const TrackedTask *tracked = &self->ledger.tasks[number];
    const TaskOutputs *outputs = &self->outputs[number];
    AddFileList added = {0};
    for (size_t i = 0; i < outputs->files.count; i++) {
        AddFile file = outputs->files.items[i];
        file.data_change = false;
        if (tracked->loss || is_wholly_hidden(outputs, i)) {
            PUSH(out->unused, arena, error, file);
            continue;
        }
        if (hidden_row_count(outputs, i)) {
            file.deletion_vector = (*vectors)++;
            TRY(stats_widen(&file.stats, &outputs->files.items[i], stats_row_count(&file), arena, error));
        }
        PUSH(added, arena, error, file);
    }
    out->loss = out->loss ? out->loss : tracked->loss;
    if (tracked->loss)
        return STATUS_OK;
    const OptimizeTask *planned = &self->plan->tasks.items[number];
    OptimizeTask task = *planned;
    if (tracked->last_event) {
        const Snapshot *table = self->plan->snapshot;
        TRY(task_without_inputs(&task, planned, arena, error));
        for (size_t i = 0; i < tracked->input_count; i++)
            if (!tracked->inputs[i].is_removed)
                task_keep_input(&task, planned, i, tracked->inputs[i].current);
        TRY(check_row_counts(&task.inputs, &added, error));
        /* Doing this before every attempt would take so long that a busy table could never be committed to. */
        if (self->plan->verify && !self->is_verified[number])
            TRY(verify_same_rows(table, task.inputs, table, added, error));
        self->is_verified[number] = true;
    }
    out->outputs[out->done.tasks.count] = added;
    PUSH(out->done.tasks, arena, error, task);
    return STATUS_OK;
}

/* Replaces the transaction's file actions. STATUS_CONFLICT if every task is lost. */
static Status stage_files(Committer *self, Error *error)
{
    OptimizeCommit *out = self->out;
    Transaction *transaction = &self->transaction;
    transaction->actions.adds.count = transaction->actions.removes.count = transaction->read_paths.count = 0;
    discard_vector_file(self);
    arena_release(self->staging);
    out->done.tasks.count = out->done.tasks.capacity = 0;
    out->unused = (AddFileList){0};
    out->loss = NULL;
    ALLOC(out->outputs, self->plan->tasks.count, self->staging, error);

    DeletionVector *vectors;
    TRY(write_vectors(&vectors, self, error));
    for (size_t task = 0; task < self->plan->tasks.count; task++)
        TRY(list_task(self, task, &vectors, error));
    if (!out->done.tasks.count)
        return fail_for_loss(out->loss, error);
    Clustering clustering;
    TRY(clustering_read(&clustering, &transaction->pending, self->staging, error));
    TRY(tags_mark_outputs(out->outputs, &out->done, clustering.has_feature, self->staging, error));
    for (size_t task = 0; task < out->done.tasks.count; task++) {
        const AddFileList *inputs = &out->done.tasks.items[task].inputs;
        for (size_t i = 0; i < inputs->count; i++) {
            TRY(transaction_read_file(transaction, &inputs->items[i], error));
            TRY(transaction_remove(transaction, &inputs->items[i], false, error));
        }
        for (size_t i = 0; i < out->outputs[task].count; i++)
            TRY(transaction_add(transaction, &out->outputs[task].items[i], error));
    }
    ASSERT(transaction_access(transaction) == ACCESS_REWRITE); /* no action claims to change rows */
    return put_metrics(transaction, self->staging, error);
}

/* ---- Following other commits ---- */

static Status pass_winner(void *context, Winner winner, Error *error)
{
    Committer *self = context;
    return ledger_pass(&self->ledger, winner, error);
}

static Status settle_tasks(void *context, const Snapshot *rebased, Error *error)
{
    Committer *self = context;
    Ledger *ledger = &self->ledger;
    size_t kept_count = 0;
    bool was_behind = false;
    for (size_t task = 0; task < ledger->task_count; task++) {
        TrackedTask *tracked = &ledger->tasks[task];
        TRY(ledger_judge(ledger, task, rebased, error));
        if (!tracked->loss && tracked->is_behind && self->catch_up_count >= MOST_CATCH_UPS)
            TRY(ledger_lose(ledger, task, "other writers delete rows faster than it can follow them", error));
        was_behind |= !tracked->loss && tracked->is_behind;
        TRY(catch_up_task(ledger, task, &self->outputs[task], self->transaction.arena, error));
        ASSERT(tracked->loss || !self->outputs[task].hidden_count || table_allows_new_vectors(rebased));
        kept_count += !tracked->loss;
    }
    self->catch_up_count += was_behind;
    return was_behind || kept_count != self->out->done.tasks.count ? stage_files(self, error) : STATUS_OK;
}

/* ---- The whole ---- */

static Status take_outcomes(Committer *self, const TaskOutcome *outcomes, Arena *arena, Error *error)
{
    const OptimizePlan *plan = self->plan;
    AddFileList *inputs;
    TRY(plan_inputs(&inputs, plan, arena, error));
    TRY(ledger_init(&self->ledger, inputs, plan->tasks.count, plan->snapshot->version, arena, error));
    ALLOC(self->outputs, plan->tasks.count, arena, error);
    ALLOC(self->is_verified, plan->tasks.count, arena, error);
    for (size_t task = 0; task < plan->tasks.count; task++) {
        const TaskOutcome *outcome = &outcomes[task];
        ASSERT(!outcome->files.count || outcome->task == task);
        ASSERT(!outcome->loss || !plan->unpartitions);
        self->ledger.tasks[task].loss = outcome->loss;
        self->outputs[task] = (TaskOutputs){
            .snapshot = plan->snapshot, .files = outcome->files, .keys = plan->keys, .is_vordered = plan->vorder};
        if (!outcome->loss)
            TRY_IN(check_task(plan, &plan->tasks.items[task], &outcome->files, arena, error), error,
                   "checking task %zu", task);
    }
    return arena_child(&self->staging, arena, error);
}

static Status stage_and_commit(Committer *self, Error *error)
{
    const OptimizePlan *plan = self->plan;
    Transaction *transaction = &self->transaction;
    if (plan->sets_keys)
        TRY(stage_keys(transaction, plan, error));
    if (plan->adaptive_bytes)
        TRY(stage_adaptive_size(transaction, plan, error));
    if (plan->tasks.count) {
        TRY(stage_files(self, error));
        TRY(put_parameters(transaction, plan, error));
    }
    if (plan->tasks.count && !plan->unpartitions)
        transaction->reconciler = (Reconciler){.pass = pass_winner, .settle = settle_tasks, .context = self};
    TRY(runtime_check(plan->snapshot->table.runtime, error));
    return transaction_commit(transaction, &self->out->result, error);
}

Status optimize_commit(OptimizeCommit *out, const OptimizePlan *plan, const TaskOutcome *outcomes, Arena *arena,
                       Error *error)
{
    *out = (OptimizeCommit){.result = {.outcome = COMMIT_NOT_MADE}, .done = *plan};
    Committer self = {.plan = plan, .out = out};
    TRY(take_outcomes(&self, outcomes, arena, error));
    if (!plan->tasks.count && !plan->sets_keys && !plan->adaptive_bytes)
        return STATUS_OK;
    transaction_begin(&self.transaction, plan->snapshot, plan->purge ? "REORG" : "OPTIMIZE", arena);
    Status status = stage_and_commit(&self, error);
    if (out->result.outcome == COMMIT_NOT_MADE)
        discard_vector_file(&self);
    bool has_lost_all = status == STATUS_CONFLICT && out->loss && !out->done.tasks.count;
    return has_lost_all ? STATUS_OK : status;
}
