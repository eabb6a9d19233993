/* Many small requests at once. A request to a bucket mostly waits, so a loop that makes one for each file runs on more
 * threads than the statement has for computing. On a disk it runs on the statement's own.
 */
#pragma once

#include "base/runtime.h"
#include "store/store.h"

/* How many of `count` items that wait for the place of `path` are best run at once. At least 1. */
size_t request_lanes(Store *store, const char *path, const Runtime *runtime, size_t count);
/* The same for items that also decode or encode `size_bytes` between them. Only small ones mostly wait. */
size_t transfer_lanes(Store *store, const char *path, const Runtime *runtime, size_t count, int64_t size_bytes);
/* pool_run, where `lanes` may be more than the statement's threads. */
MUST_CHECK Status requests_run(Runtime *runtime, size_t count, size_t lanes, PoolItem run, void *context, Error *error);
/* The same outside the statement's pool, for items whose memory is small, or bounded by the caller. */
MUST_CHECK Status requests_run_apart(size_t count, size_t lanes, PoolItem run, void *context, Budget *budget,
                                     Error *error);
/* requests_run, with as many lanes as request_lanes gives. */
MUST_CHECK Status requests_run_each(Store *store, const char *path, Runtime *runtime, size_t count, PoolItem run,
                                    void *context, Error *error);

/* `lanes`, or as many fewer as the memory limit asks of listings, each of which holds a page. */
size_t listing_lanes(size_t lanes, const Budget *budget);
/* out[i] gets the entries of folders[i], as from `list`. They must all lie in one place. */
MUST_CHECK Status store_list_each(StoreEntryList *out, Store *store, const char *const *folders, size_t count,
                                  Arena *arena, Error *error);
/* Removes folders that should be empty by now, the deepest first. It reorders them. One that holds anything, or can't
 * be removed, stays with no error.
 */
void store_remove_folders(Store *store, const char **folders, size_t count, Runtime *runtime);
