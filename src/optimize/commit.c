/* Committing an OPTIMIZE.
 *
 * 1. Check each task's new files before trusting them (check_outputs.h).
 * 2. Put the plan's changes to the table's definition into the transaction (record.h).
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
 *    left out. The live rows are counted again, so the commit still changes no row.
 */
#include "delta/clustering.h"
#include "delta/conflicts.h"
#include "delta/stats.h"
#include "optimize/catch_up/catch_up.h"
#include "optimize/check_outputs.h"
#include "optimize/progress.h"
#include "optimize/record.h"
#include "optimize/tags.h"
#include "store/requests.h"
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
    LIST_OF(size_t) unverified;        /* places among the tasks that are done, while they are staged */
} Committer;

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
        TRY(task_without_inputs(&task, planned, arena, error));
        for (size_t i = 0; i < tracked->input_count; i++)
            if (!tracked->inputs[i].is_removed)
                task_keep_input(&task, planned, i, tracked->inputs[i].current);
        TRY(outputs_check_row_counts(&task.inputs, &added, error));
        /* Doing this before every attempt would take so long that a busy table could never be committed to. */
        if (self->plan->verify && !self->is_verified[number])
            PUSH(self->unverified, arena, error, out->done.tasks.count);
        self->is_verified[number] = true;
    }
    out->outputs[out->done.tasks.count] = added;
    PUSH(out->done.tasks, arena, error, task);
    return STATUS_OK;
}

static Status verify_task(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const Committer *self = context;
    const Snapshot *table = self->plan->snapshot;
    size_t task = self->unverified.items[item];
    return verify_same_rows(table, self->out->done.tasks.items[task].inputs, table, self->out->outputs[task], error);
}

static Status verify_tasks(Committer *self, Error *error)
{
    const DeltaTable *table = &self->plan->snapshot->table;
    size_t count = self->unverified.count;
    int64_t size_bytes = 0;
    for (size_t i = 0; i < count; i++)
        size_bytes += files_size_bytes(&self->out->outputs[self->unverified.items[i]]);
    size_t lanes = transfer_lanes(table->store, table->path, table->runtime, count, size_bytes);
    return requests_run(table->runtime, count, lanes, verify_task, self, error);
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
    self->unverified.count = self->unverified.capacity = 0;
    ALLOC(out->outputs, self->plan->tasks.count, self->staging, error);

    DeletionVector *vectors;
    TRY(write_vectors(&vectors, self, error));
    for (size_t task = 0; task < self->plan->tasks.count; task++)
        TRY(list_task(self, task, &vectors, error));
    TRY(verify_tasks(self, error));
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
    return optimize_record_metrics(transaction, self->staging, error);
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
    }
    TRY(catch_up_tasks(ledger, self->outputs, self->transaction.arena, error));
    for (size_t task = 0; task < ledger->task_count; task++) {
        const TrackedTask *tracked = &ledger->tasks[task];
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
    }
    TRY(outputs_check(plan, outcomes, arena, error));
    return arena_child(&self->staging, arena, error);
}

static Status stage_and_commit(Committer *self, Error *error)
{
    const OptimizePlan *plan = self->plan;
    Transaction *transaction = &self->transaction;
    TRY(optimize_record_plan(transaction, plan, error));
    if (plan->tasks.count)
        TRY(stage_files(self, error));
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
