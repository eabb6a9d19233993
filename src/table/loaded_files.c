#include "table/loaded_files.h"

#include <stdlib.h>

#include "base/system.h"

#define ID_PREFIX "shoal.copyInto:"
#define LAST_MS_OF_9999 INT64_C(253402300799999)

enum { SIZE_BITS = 31, NOT_LOADED = -1 };

Status loaded_file_record(AppTransaction *out, Store *store, const char *path, int64_t size_bytes, int64_t modified_ms,
                          Arena *arena, Error *error)
{
    const char *uri = NULL;
    Arena scratch = arena_on(arena->budget);
    Status status = store->identify(store, path, &uri, &scratch, error);
    uint32_t seconds = (uint32_t)floor_div(modified_ms, 1000);
    *out = (AppTransaction){.app_id = status ? NULL : arena_printf(arena, ID_PREFIX "%s", uri),
                            .version = (int64_t)seconds << SIZE_BITS | (size_bytes & INT32_MAX),
                            .updated_ms = LAST_MS_OF_9999};
    arena_release(&scratch);
    TRY(status);
    NEED(out->app_id, arena, error);
    return STATUS_OK;
}

static int by_app_id(const void *a, const void *b)
{
    return strcmp(((const AppTransaction *)a)->app_id, ((const AppTransaction *)b)->app_id);
}

Status loaded_files_of(LoadedFiles *out, const AppTransactionList *actions, Arena *arena, Error *error)
{
    AppTransactionList records = {0};
    ALLOC_RAW(records.items, actions->count, arena, error);
    for (size_t i = 0; i < actions->count; i++)
        if (actions->items[i].version >= 0 && text_starts_with(text_of(actions->items[i].app_id), ID_PREFIX))
            records.items[records.count++] = actions->items[i];
    qsort(records.items, records.count, sizeof *records.items, by_app_id);
    out->records = records;
    return STATUS_OK;
}

const AppTransaction *loaded_files_find(const LoadedFiles *files, const char *app_id)
{
    return bsearch(&(AppTransaction){.app_id = app_id}, files->records.items, files->records.count,
                   sizeof *files->records.items, by_app_id);
}

/* A `txn` action can't be removed, so a file is forgotten by another, which is allowed to expire. */
Status loaded_files_adopt(Transaction *transaction, const Snapshot *origin, Error *error)
{
    Arena *arena = transaction->arena;
    AppTransactionList *actions = &transaction->actions.app_transactions;
    LoadedFiles before, after;
    int64_t now_ms = clock_now_ms();
    TRY(loaded_files_of(&before, &transaction->base->app_transactions, arena, error));
    TRY(loaded_files_of(&after, origin ? &origin->app_transactions : &(AppTransactionList){0}, arena, error));
    for (size_t i = 0; i < before.records.count; i++) {
        const char *id = before.records.items[i].app_id;
        if (!loaded_files_find(&after, id))
            PUSH(*actions, arena, error, (AppTransaction){.app_id = id, .version = NOT_LOADED, .updated_ms = now_ms});
    }
    for (size_t i = 0; i < after.records.count; i++) {
        const AppTransaction *record = &after.records.items[i], *old = loaded_files_find(&before, record->app_id);
        if (!old || old->version != record->version)
            PUSH(*actions, arena, error, *record);
    }
    return STATUS_OK;
}
