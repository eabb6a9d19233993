/* Each commit's removes and then its adds are looked up among the inputs, so a commit costs only as much as it has
 * actions. Only the net effect counts: a file that gained five deletion vectors in turn just has the last.
 *
 * A commit that removes an input as a change of data has deleted its rows, or written them to other files. Either way
 * the outputs must hide them. One that removes it with dataChange = false is another OPTIMIZE, whose work this task
 * only repeats, so the task is lost at once. That is also what stops one set of outcomes from being committed twice.
 */
#include "optimize/catch_up/ledger.h"

#include <inttypes.h>

#include "delta/action_layout.h"
#include "delta/likeness.h"
#include "delta/stats.h"

Status ledger_init(Ledger *out, const AddFileList *inputs, size_t task_count, int64_t version, Arena *arena,
                   Error *error)
{
    size_t count = 0;
    for (size_t task = 0; task < task_count; task++)
        count += inputs[task].count;
    *out = (Ledger){.task_count = task_count, .version = version, .arena = arena};
    ALLOC(out->tasks, task_count, arena, error);
    ALLOC(out->inputs, count, arena, error);
    ALLOC(out->task_of, count, arena, error);
    TRY(file_index_init(&out->index, count, arena, error));
    for (size_t task = 0, number = 0; task < task_count; task++) {
        out->tasks[task] = (TrackedTask){.inputs = &out->inputs[number], .input_count = inputs[task].count};
        for (size_t i = 0; i < inputs[task].count; i++, number++) {
            const AddFile *file = &inputs[task].items[i];
            FileKey key;
            TRY(file_index_key(&key, &out->index, file->path, error));
            *file_index_put(&out->index, key, NULL) = number;
            out->inputs[number] = (TrackedInput){.planned = file, .current = file, .followed = file};
            out->task_of[number] = task;
        }
    }
    return STATUS_OK;
}

Status ledger_lose(Ledger *ledger, size_t task, const char *why, Error *error)
{
    TrackedTask *lost = &ledger->tasks[task];
    ASSERT(lost->last_event);
    if (!lost->loss)
        NEED(lost->loss = arena_printf(ledger->arena, "%s, and %s", lost->last_event, why), ledger->arena, error);
    return STATUS_OK;
}

Status fail_for_loss(const char *loss, Error *error)
{
    return FAIL_CLASS(error, STATUS_CONFLICT, "ConcurrentDeleteReadException",
                      "%s. Nothing was committed; run the statement again", loss);
}

/* Finds the input that an action names, and notes the event. *number is NO_FILE unless its task is still in play. */
static Status touch_input(size_t *number, Ledger *ledger, const char *path, Winner winner, Arena *scratch, Error *error)
{
    FileKey key;
    TRY(file_key(&key, path, scratch, error));
    *number = file_index_get(&ledger->index, key, NULL);
    if (*number == NO_FILE)
        return STATUS_OK;
    TrackedTask *task = &ledger->tasks[ledger->task_of[*number]];
    if (task->loss) {
        *number = NO_FILE;
        return STATUS_OK;
    }
    const CommitInfo *info = winner.actions->commit_info;
    task->is_behind = true;
    NEED(task->last_event = arena_printf(
             ledger->arena, "a concurrent %.100s (version %" PRId64 ") removed a file that this statement read, %.300s",
             info && info->operation ? info->operation : "commit", winner.version, path),
         ledger->arena, error);
    return STATUS_OK;
}

#define LOSS_ODD_LOG "that commit doesn't agree with the file's earlier entry in the log"

static Status pass_remove(Ledger *ledger, size_t number, const RemoveFile *remove, Error *error)
{
    TrackedInput *input = &ledger->inputs[number];
    if (!deletion_vector_same(input->current->deletion_vector, remove->deletion_vector))
        return ledger_lose(ledger, ledger->task_of[number], LOSS_ODD_LOG, error);
    input->is_removed = true;
    return STATUS_OK;
}

static Status pass_add(Ledger *ledger, size_t number, const AddFile *add, Error *error)
{
    TrackedInput *input = &ledger->inputs[number];
    if (!files_read_alike(input->planned, add))
        return ledger_lose(ledger, ledger->task_of[number],
                           "added it again with other row ids, partition values or size", error);
    if (!input->is_removed && !deletion_vector_same(input->current->deletion_vector, add->deletion_vector))
        return ledger_lose(ledger, ledger->task_of[number], LOSS_ODD_LOG, error);
    const Layout *layout = action_layout(ACTION_ADD);
    AddFile *copy;
    char *room;
    ALLOC_RAW(copy, 1, ledger->arena, error);
    ALLOC_RAW(room, record_pointed_bytes(layout, add), ledger->arena, error);
    *copy = *add;
    record_move_pointed(layout, copy, room);
    input->current = copy;
    input->is_removed = false;
    return STATUS_OK;
}

static Status pass_actions(Ledger *ledger, Winner winner, Arena *scratch, Error *error)
{
    const RemoveFileList *removes = &winner.actions->removes;
    const AddFileList *adds = &winner.actions->adds;
    LIST_OF(size_t) moved = {0};
    size_t number;
    for (size_t i = 0; i < removes->count; i++) {
        TRY(touch_input(&number, ledger, removes->items[i].path, winner, scratch, error));
        if (number == NO_FILE)
            continue;
        TRY(pass_remove(ledger, number, &removes->items[i], error));
        if (!removes->items[i].data_change)
            PUSH(moved, scratch, error, number);
    }
    for (size_t i = 0; i < adds->count; i++) {
        TRY(touch_input(&number, ledger, adds->items[i].path, winner, scratch, error));
        if (number != NO_FILE)
            TRY(pass_add(ledger, number, &adds->items[i], error));
    }
    for (size_t i = 0; i < moved.count; i++)
        if (ledger->inputs[moved.items[i]].is_removed)
            TRY(ledger_lose(ledger, ledger->task_of[moved.items[i]], "has rewritten it already", error));
    return STATUS_OK;
}

Status ledger_pass(Ledger *ledger, Winner winner, Error *error)
{
    if (winner.version <= ledger->version)
        return STATUS_OK;
    ASSERT(winner.version == ledger->version + 1);
    Arena scratch = arena_on(ledger->arena->budget);
    Status status = pass_actions(ledger, winner, &scratch, error);
    arena_release(&scratch);
    ledger->version = winner.version;
    return status;
}

/* NULL if the task may be able to catch up. */
static const char *find_loss(const TrackedTask *task, const Snapshot *table)
{
    int128 read_count = 0, gone_count = 0;
    size_t removed_count = 0;
    bool are_counts_known = true;
    for (size_t i = 0; i < task->input_count; i++) {
        const TrackedInput *input = &task->inputs[i];
        int64_t row_count = stats_row_count(input->planned), hidden_count = file_hidden_row_count(input->planned);
        if (!input->is_removed && (input->is_removal_followed ||
                                   file_hidden_row_count(input->current) < file_hidden_row_count(input->followed)))
            return LOSS_ROWS_RETURNED;
        are_counts_known &= row_count >= 0;
        removed_count += input->is_removed;
        read_count += (int128)row_count - hidden_count;
        if (!input->is_removed)
            gone_count += (int128)file_hidden_row_count(input->current) - hidden_count;
        else
            gone_count += row_count < 0 ? 1 : (int128)row_count - hidden_count;
    }
    if (gone_count && !table_allows_new_vectors(table))
        return LOSS_NO_VECTORS;
    return removed_count == task->input_count || (are_counts_known && 2 * gone_count > read_count) ? LOSS_MOST_ROWS
                                                                                                   : NULL;
}

Status ledger_judge(Ledger *ledger, size_t task, const Snapshot *table, Error *error)
{
    const TrackedTask *judged = &ledger->tasks[task];
    const char *why = judged->last_event && !judged->loss ? find_loss(judged, table) : NULL;
    return why ? ledger_lose(ledger, task, why, error) : STATUS_OK;
}
