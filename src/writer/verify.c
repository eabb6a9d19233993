#include "writer/verify.h"

#include "base/hash.h"
#include "column/order.h"
#include "scan/scan.h"
#include "store/requests.h"

typedef struct {
    const Snapshot *snapshot;
    AddFileList files;
    atomic_uint_least64_t row_count, sum;
} Checksum;

static Status add_rows(Checksum *checksum, const AddFile *add, Arena *arena, Error *error)
{
    DataFile file;
    Stream *stream = NULL;
    Arena *batch_arena = NULL;
    TRY(data_file_open(&file, checksum->snapshot, add, arena, error));
    DataFileRange all = {.row_count = file.parquet->metadata.num_rows};
    TRY(data_file_read(&stream, &file, (ScanSpec){.with_row_ids = checksum->snapshot->schema.row_id_fields != NULL},
                       all, arena, error));
    TRY(arena_child(&batch_arena, arena, error));
    for (;; arena_release(batch_arena)) {
        Vector rows;
        uint64_t *hashes = NULL, sum = 0;
        TRY(runtime_check(checksum->snapshot->table.runtime, error));
        TRY(stream->next(stream, &rows, batch_arena, error));
        if (!rows.count)
            return STATUS_OK;
        ALLOC(hashes, rows.count, batch_arena, error);
        vector_hash_exact(&rows, hashes);
        for (size_t i = 0; i < rows.count; i++)
            sum += hash_word(hashes[i]);
        checksum->sum += sum;
        checksum->row_count += rows.count;
    }
}

static Status add_file(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    Checksum *checksum = context;
    Arena arena = arena_on(checksum->snapshot->table.runtime->budget);
    Status status = add_rows(checksum, &checksum->files.items[item], &arena, error);
    arena_release(&arena);
    return status;
}

static Status add_files(Checksum *checksum, Error *error)
{
    const DeltaTable *table = &checksum->snapshot->table;
    size_t count = checksum->files.count;
    size_t lanes = transfer_lanes(table->store, table->path, table->runtime, count, files_size_bytes(&checksum->files));
    return requests_run(table->runtime, count, lanes, add_file, checksum, error);
}

Status verify_same_rows(const Snapshot *old_table, AddFileList before, const Snapshot *new_table, AddFileList after,
                        Error *error)
{
    Checksum old = {.snapshot = old_table, .files = before}, new = {.snapshot = new_table, .files = after};
    TRY(add_files(&old, error));
    TRY(add_files(&new, error));
    if (old.row_count == new.row_count && old.sum == new.sum)
        return STATUS_OK;
    return FAIL(error, STATUS_INTERNAL,
                "the new files don't hold the same rows as the old ones, so nothing was committed; check the disk and "
                "the memory of this machine, and please report this");
}
