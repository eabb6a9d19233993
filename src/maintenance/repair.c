#include "maintenance/repair.h"

#include <inttypes.h>

#include "delta/deletion_vector.h"
#include "delta/features.h"
#include "delta/stats.h"
#include "delta/transaction.h"
#include "exec/result.h"
#include "store/path.h"
#include "store/requests.h"
#include "table/folder_tree.h"

typedef struct {
    bool has_data, has_vector;
} Presence;

typedef struct {
    const Snapshot *table;
    Presence *files;
} LostFileSearch;

/* A file is lost only when the store says that it isn't there. Any other failure ends the statement. */
static Status look_for_file(Presence *out, const DeltaTable *table, const AddFile *file, Arena *arena, Error *error)
{
    StoreEntry entry;
    const char *path = NULL, *vector_path = NULL;
    *out = (Presence){.has_vector = true};
    TRY(table_file_path(&path, table, file->path, arena, error));
    TRY(stat_if_present(&out->has_data, &entry, table->store, path, error));
    if (file->deletion_vector)
        TRY(deletion_vector_path(&vector_path, table, file->deletion_vector, arena, error));
    if (vector_path)
        TRY(stat_if_present(&out->has_vector, &entry, table->store, vector_path, error));
    if (out->has_data || !strchr(file->path, '%'))
        return STATUS_OK;
    bool is_misspelled = false;
    const char *literal = path_join(arena, table->path, file->path);
    NEED(literal, arena, error);
    TRY(stat_if_present(&is_misspelled, &entry, table->store, literal, error));
    if (is_misspelled)
        return FAIL(error, STATUS_INVALID,
                    "%s is not lost: its writer didn't escape the name in the log. Rename the file to %s", literal,
                    path);
    return STATUS_OK;
}

static Status look_for_item(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const LostFileSearch *search = context;
    const DeltaTable *table = &search->table->table;
    TRY(runtime_check(table->runtime, error));
    Arena scratch = arena_on(table->runtime->budget);
    Status status = look_for_file(&search->files[item], table, &search->table->files.items[item], &scratch, error);
    arena_release(&scratch);
    runtime_advance(table->runtime, 1);
    return status;
}

static Status put_file(ResultBuilder *result, const Snapshot *table, const AddFile *file, Presence presence,
                       Arena *arena, Error *error)
{
    const char *vector_path = NULL;
    if (file->deletion_vector)
        TRY(deletion_vector_path(&vector_path, &table->table, file->deletion_vector, arena, error));
    result_string(result, file->path);
    result_boolean(result, !presence.has_data);
    result_string(result, vector_path);
    result_boolean(result, !presence.has_vector);
    int64_t row_count = stats_row_count(file);
    if (row_count < 0)
        result_null(result);
    else
        result_integer(
            result, row_count - (file->deletion_vector ? CLAMP(file->deletion_vector->cardinality, 0, row_count) : 0));
    return STATUS_OK;
}

Status table_repair(Source **out, const Snapshot *table, bool dry_run, Arena *arena, Error *error)
{
    Runtime *runtime = table->table.runtime;
    LostFileSearch search = {.table = table};
    ALLOC(search.files, table->files.count, arena, error);
    runtime_begin_stage(runtime, "looking for files", table->files.count);
    TRY(requests_run_each(table->table.store, table->table.path, runtime, table->files.count, look_for_item, &search,
                          error));

    Transaction transaction;
    ResultBuilder *result = NULL;
    transaction_begin(&transaction, table, "FSCK", arena);
    TRY(result_new(&result,
                   "dataFilePath string, dataFileMissing boolean, deletionVectorPath string, "
                   "deletionVectorFileMissing boolean, numRecords bigint",
                   arena, error));
    for (size_t i = 0; i < table->files.count; i++) {
        const AddFile *file = &table->files.items[i];
        Presence presence = search.files[i];
        if (presence.has_data && !presence.has_vector && !dry_run)
            return FAIL(error, STATUS_UNSUPPORTED,
                        "the deletion vector of %s is lost. Keeping the file would bring deleted rows back, and "
                        "removing it would lose live ones, so nothing was changed. Restore the vector from a copy, "
                        "RESTORE a version from before the delete, or move the file away and repair again",
                        file->path);
        if (!presence.has_data || !presence.has_vector)
            TRY(put_file(result, table, file, presence, arena, error));
        if (!presence.has_data)
            TRY(transaction_remove(&transaction, file, true, error));
    }
    TRY(result_finish(result, out, error));
    size_t lost_count = transaction.actions.removes.count;
    if (dry_run || !lost_count)
        return STATUS_OK;
    CommitResult commit;
    TRY(features_check(table, ACCESS_CHANGE, error));
    TRY(transaction_metric(&transaction, "numRemovedFiles", (int64_t)lost_count, error));
    TRY(transaction_commit(&transaction, &commit, error));
    runtime_notice(runtime,
                   "the rows of %s are no longer part of the table. If they turn up, RESTORE version "
                   "%" PRId64 " brings them back",
                   format_count((int64_t)lost_count, "lost file").text, commit.version - 1);
    return STATUS_OK;
}
