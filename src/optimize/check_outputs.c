#include "optimize/check_outputs.h"

#include "delta/deletion_vector.h"
#include "delta/stats.h"
#include "optimize/scope.h"
#include "store/requests.h"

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

Status outputs_check_row_counts(const AddFileList *inputs, const AddFileList *outputs, Error *error)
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
    TRY(outputs_check_row_counts(&task->inputs, outputs, error));
    if (!plan->unpartitions)
        TRY(check_one_partition(&plan->snapshot->schema, &task->inputs, outputs, arena->budget, error));
    return STATUS_OK;
}

typedef struct {
    const AddFile *file;
    size_t task;
} CheckedOutput;

typedef struct {
    const DeltaTable *table;
    LIST_OF(CheckedOutput) outputs;
} StoredCheck;

static Status check_item(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const StoredCheck *check = context;
    CheckedOutput output = check->outputs.items[item];
    Arena scratch = arena_on(check->table->runtime->budget);
    Status status = check_stored(check->table, output.file, &scratch, error);
    arena_release(&scratch);
    TRY_IN(status, error, "checking task %zu", output.task);
    return STATUS_OK;
}

Status outputs_check(const OptimizePlan *plan, const TaskOutcome *outcomes, Arena *arena, Error *error)
{
    const DeltaTable *table = &plan->snapshot->table;
    StoredCheck check = {.table = table};
    for (size_t task = 0; task < plan->tasks.count; task++) {
        const AddFileList *files = &outcomes[task].files;
        if (outcomes[task].loss)
            continue;
        TRY_IN(check_task(plan, &plan->tasks.items[task], files, arena, error), error, "checking task %zu", task);
        for (size_t i = 0; i < files->count; i++)
            PUSH(check.outputs, arena, error, (CheckedOutput){.file = &files->items[i], .task = task});
    }
    return requests_run_each(table->store, table->path, table->runtime, check.outputs.count, check_item, &check, error);
}
