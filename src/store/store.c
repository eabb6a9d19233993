#include "store/store.h"

#include <stdlib.h>

static int by_name(const void *name, const void *entry)
{
    return strcmp(name, ((const StoreEntry *)entry)->name);
}

const StoreEntry *store_entries_find(const StoreEntryList *entries, const char *name)
{
    return entries->count ? bsearch(name, entries->items, entries->count, sizeof *entries->items, by_name) : NULL;
}

Status store_read_all(Store *store, const char *path, Text *out, Arena *arena, Error *error)
{
    return store_read_sized(store, path, -1, out, arena, error);
}

/* Another process may swap the file between the two steps; the length read then no longer fits, and it fails. */
Status store_read_sized(Store *store, const char *path, int64_t size_bytes, Text *out, Arena *arena, Error *error)
{
    StoreEntry entry = {.size_bytes = size_bytes};
    if (size_bytes < 0)
        TRY(store->stat(store, path, &entry, error));
    if (entry.is_folder)
        return FAIL(error, STATUS_INVALID, "%s is a folder, not a file", path);
    size_t size = (size_t)entry.size_bytes;
    char *data;
    ALLOC_RAW(data, size + 1, arena, error);
    TRY(store->read(store, path, 0, size, data, error));
    data[size] = '\0';
    *out = (Text){data, size};
    return STATUS_OK;
}

Status store_write_all(Store *store, const char *path, WriteMode mode, Text content, Budget *budget, Error *error)
{
    Arena scratch = arena_on(budget);
    Upload *upload;
    Status status = store->write(store, path, mode, &upload, &scratch, error);
    if (!status)
        status = upload->append(upload, content.data, content.size, error);
    if (!status)
        status = upload->finish(upload, error);
    arena_release(&scratch);
    return status;
}
