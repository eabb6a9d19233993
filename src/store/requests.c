#include "store/requests.h"

#include <stdlib.h>

enum {
    MOST_THREADS = 128, /* of a loop and those within it. They start as they are needed */
    SMALL_ITEM_BYTES = 1 << 20,
    PAGE_BYTES = 8 << 20, /* what a full page of a listing takes once it is parsed */
};

size_t request_lanes(Store *store, const char *path, const Runtime *runtime, size_t count)
{
    return MAX(store_parallel_requests(store_traits(store, path), count), pool_thread_count(runtime->pool));
}

size_t transfer_lanes(Store *store, const char *path, const Runtime *runtime, size_t count, int64_t size_bytes)
{
    bool are_small = (uint64_t)size_bytes / SMALL_ITEM_BYTES < count;
    return are_small ? request_lanes(store, path, runtime, count) : pool_thread_count(runtime->pool);
}

/* The pool of the loop of requests whose item this thread is running. Loops within that item use it too, since
 * otherwise their threads would multiply.
 */
static _Thread_local Pool *enclosing_pool;

typedef struct {
    Pool *pool;
    PoolItem run;
    void *context;
} RequestLoop;

static Status run_enclosed(void *context, size_t item, size_t lane, Error *error)
{
    const RequestLoop *loop = context;
    Pool *before = enclosing_pool;
    enclosing_pool = loop->pool;
    Status status = loop->run(loop->context, item, lane, error);
    enclosing_pool = before;
    return status;
}

static Status run_loop(RequestLoop loop, size_t count, size_t lanes, Budget *budget, bool heeds_budget, Error *error)
{
    loop.pool = enclosing_pool;
    if (loop.pool)
        return pool_run(loop.pool, count, lanes, run_enclosed, &loop, error);
    if (!(loop.pool = pool_new(MAX(lanes, MOST_THREADS))))
        return FAIL_NO_MEMORY(error, budget);
    pool_set_budget(loop.pool, heeds_budget ? budget : NULL);
    Status status = pool_run(loop.pool, count, lanes, run_enclosed, &loop, error);
    pool_free(loop.pool);
    return status;
}

Status requests_run(Runtime *runtime, size_t count, size_t lanes, PoolItem run, void *context, Error *error)
{
    if (MIN(lanes, count) <= pool_thread_count(runtime->pool))
        return pool_run(runtime->pool, count, lanes, run, context, error);
    return run_loop((RequestLoop){.run = run, .context = context}, count, lanes, runtime->budget, true, error);
}

Status requests_run_apart(size_t count, size_t lanes, PoolItem run, void *context, Budget *budget, Error *error)
{
    return run_loop((RequestLoop){.run = run, .context = context}, count, lanes, budget, false, error);
}

Status requests_run_each(Store *store, const char *path, Runtime *runtime, size_t count, PoolItem run, void *context,
                         Error *error)
{
    return requests_run(runtime, count, request_lanes(store, path, runtime, count), run, context, error);
}

typedef struct {
    Store *store;
    Runtime *runtime;
    const char *const *folders;
    StoreEntryList *entries;
    Arena *arenas; /* for each lane */
} FolderRequests;

static Status list_item(void *context, size_t item, size_t lane, Error *error)
{
    const FolderRequests *self = context;
    return self->store->list(self->store, self->folders[item], NULL, &self->entries[item], &self->arenas[lane], error);
}

size_t listing_lanes(size_t lanes, const Budget *budget)
{
    return CLAMP(budget_limit(budget) / 4 / PAGE_BYTES, 1, lanes);
}

Status store_list_each(StoreEntryList *out, Store *store, const char *const *folders, size_t count, Arena *arena,
                       Error *error)
{
    FolderRequests requests = {.store = store, .folders = folders, .entries = out};
    size_t lanes =
        count ? listing_lanes(store_parallel_requests(store_traits(store, *folders), count), arena->budget) : 1;
    requests.arenas = arena;
    if (MIN(lanes, count) > 1)
        TRY(arena_children(&requests.arenas, lanes, arena, error));
    return requests_run_apart(count, lanes, list_item, &requests, arena->budget, error);
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static int deepest_first(const void *a, const void *b)
{
    return COMPARE(depth_of(*(const char *const *)b), depth_of(*(const char *const *)a));
}

static Status remove_item(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const FolderRequests *self = context;
    (void)self->store->remove_folder(self->store, self->folders[item], error);
    return runtime_check(self->runtime, error);
}

void store_remove_folders(Store *store, const char **folders, size_t count, Runtime *runtime)
{
    if (!count || !store_traits(store, *folders)->may_keep_empty_folders)
        return;
    qsort((void *)folders, count, sizeof *folders, deepest_first);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && depth_of(folders[end]) == depth_of(folders[first]))
            end++;
        Error ignored;
        FolderRequests requests = {.store = store, .runtime = runtime, .folders = folders + first};
        if (requests_run_each(store, *folders, runtime, end - first, remove_item, &requests, &ignored))
            return;
    }
}
