/* A hint splits the bytes that no listed range covers into new ranges, lists them, and has background threads fetch
 * them. A read copies what the listed ranges hold, waiting for one that is on its way, and fetches any gaps itself.
 *
 * A range leaves the list when it has been read, when its fetch fails, or when it is spare and its room is needed. Its
 * job or a reader may still be using it then, so it counts its holders, and the last one frees it.
 */
#include "store/remote/read_ahead.h"

#include "base/hash.h"
#include "base/system.h"
#include "store/path.h"
#include "store/remote/objects.h"

enum {
    MOST_RANGES = 2048,
    RANGE_BYTES = 4 << 20,
    KEPT_RANGE_BYTES = 64 << 10, /* one this small, such as a footer, stays once read, until its room is needed */
    STALE_MS = 10000,            /* after this, a range that is still awaited may lose its room too */
};

typedef struct {
    BackgroundJob job;
    ReadAhead *ahead;
    Bucket *bucket;
    const char *path;
    uint64_t path_hash;
    int64_t start, end, read_bytes, used_ms;
    size_t holder_count; /* the list, the job and each reader */
    size_t block_bytes;
    bool is_listed, is_fetched, has_failed;
    char bytes[];
} FetchedRange;

struct ReadAhead {
    Budget *budget;
    pthread_mutex_t lock;
    pthread_cond_t fetched;
    FetchedRange *ranges[MOST_RANGES];
    size_t count, size_bytes;
};

/* All the static functions but `fetch` are called with the lock held. */

static void let_go(FetchedRange *range)
{
    ASSERT(range->holder_count > range->is_listed);
    if (!--range->holder_count)
        budget_give_back(range->ahead->budget, range, range->block_bytes);
}

static void unlist(ReadAhead *ahead, FetchedRange *range)
{
    if (!range->is_listed)
        return;
    size_t at = 0;
    while (ahead->ranges[at] != range)
        at++;
    ahead->ranges[at] = ahead->ranges[--ahead->count];
    ahead->size_bytes -= range->block_bytes;
    range->is_listed = false;
    let_go(range);
}

void read_ahead_forget(ReadAhead *ahead, const char *folder)
{
    pthread_mutex_lock(&ahead->lock);
    for (size_t i = ahead->count; i-- > 0;)
        if (!folder || path_within(ahead->ranges[i]->path, folder))
            unlist(ahead, ahead->ranges[i]);
    pthread_mutex_unlock(&ahead->lock);
}

static void release(void *ahead)
{
    read_ahead_forget(ahead, NULL);
}

Status read_ahead_new(ReadAhead **out, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    (*out)->budget = arena->budget;
    pthread_mutex_init(&(*out)->lock, NULL);
    pthread_cond_init(&(*out)->fetched, NULL);
    return arena_defer(arena, release, *out, error);
}

static void fetch(BackgroundJob *job)
{
    FetchedRange *range = (FetchedRange *)job;
    ReadAhead *ahead = range->ahead;
    Error ignored;
    pthread_mutex_lock(&ahead->lock);
    bool is_wanted = range->is_listed;
    pthread_mutex_unlock(&ahead->lock);
    bool has_failed = !is_wanted || objects_read(range->bucket, range->path, range->start,
                                                 (size_t)(range->end - range->start), range->bytes, true, &ignored);
    pthread_mutex_lock(&ahead->lock);
    range->is_fetched = true;
    range->has_failed = has_failed;
    if (has_failed)
        unlist(ahead, range);
    let_go(range);
    pthread_cond_broadcast(&ahead->fetched);
    pthread_mutex_unlock(&ahead->lock);
}

/* The range that holds byte `at`. Without one, *end is cut back to where the next begins. */
static FetchedRange *find(const ReadAhead *ahead, const char *path, int64_t at, int64_t *end)
{
    uint64_t path_hash = hash_text(text_of(path));
    for (size_t i = 0; i < ahead->count; i++) {
        FetchedRange *range = ahead->ranges[i];
        if (range->path_hash != path_hash || range->end <= at || strcmp(range->path, path) != 0)
            continue;
        if (range->start <= at)
            return range;
        *end = MIN(*end, range->start);
    }
    return NULL;
}

static bool make_room(ReadAhead *ahead, size_t size_bytes)
{
    int64_t now_ms = clock_now_ms();
    size_t most_bytes = MIN(budget_limit(ahead->budget) / 8, (size_t)GIB);
    while (ahead->count == MOST_RANGES || ahead->size_bytes + size_bytes > most_bytes) {
        FetchedRange *oldest = NULL;
        for (size_t i = 0; i < ahead->count; i++) {
            FetchedRange *range = ahead->ranges[i];
            bool is_spare =
                range->read_bytes >= (range->end - range->start) / 4 * 3 || now_ms - range->used_ms > STALE_MS;
            if (is_spare && (!oldest || range->used_ms < oldest->used_ms))
                oldest = range;
        }
        if (!oldest)
            return false;
        unlist(ahead, oldest);
    }
    return true;
}

static FetchedRange *add_range(ReadAhead *ahead, Bucket *bucket, const char *path, int64_t start, int64_t end)
{
    size_t size_bytes = (size_t)(end - start), block_bytes = sizeof(FetchedRange) + size_bytes + strlen(path) + 1;
    FetchedRange *range = make_room(ahead, block_bytes) ? budget_take(ahead->budget, &block_bytes) : NULL;
    if (!range)
        return NULL;
    *range = (FetchedRange){.job = {.run = fetch},
                            .ahead = ahead,
                            .bucket = bucket,
                            .path = range->bytes + size_bytes,
                            .path_hash = hash_text(text_of(path)),
                            .start = start,
                            .end = end,
                            .used_ms = clock_now_ms(),
                            .holder_count = 2,
                            .block_bytes = block_bytes,
                            .is_listed = true};
    memcpy(range->bytes + size_bytes, path, strlen(path) + 1);
    ASSERT(ahead->count < MOST_RANGES);
    ahead->ranges[ahead->count++] = range;
    ahead->size_bytes += block_bytes;
    return range;
}

void read_ahead_expect(ReadAhead *ahead, Bucket *bucket, const char *path, int64_t offset, int64_t size_bytes)
{
    for (int64_t at = offset, end = 0; at < offset + size_bytes; at = end) {
        end = MIN(at + RANGE_BYTES, offset + size_bytes);
        pthread_mutex_lock(&ahead->lock);
        const FetchedRange *known = find(ahead, path, at, &end);
        end = known ? known->end : end;
        FetchedRange *range = known ? NULL : add_range(ahead, bucket, path, at, end);
        pthread_mutex_unlock(&ahead->lock);
        if (!known && !range)
            return;
        if (range)
            background_start(bucket->network->background, &range->job);
    }
}

/* Copies from byte `at` on, up to *end or less, which it sets. False when those bytes aren't here. */
static bool copy_held(ReadAhead *ahead, const char *path, int64_t at, int64_t *end, char *out)
{
    int64_t gap_end = *end;
    FetchedRange *range = find(ahead, path, at, &gap_end);
    *end = range ? MIN(*end, range->end) : gap_end;
    if (!range)
        return false;
    range->holder_count++;
    while (!range->is_fetched)
        pthread_cond_wait(&ahead->fetched, &ahead->lock);
    bool is_held = !range->has_failed;
    pthread_mutex_unlock(&ahead->lock);
    if (is_held)
        memcpy(out, range->bytes + (at - range->start), (size_t)(*end - at));
    pthread_mutex_lock(&ahead->lock);
    range->used_ms = clock_now_ms();
    range->read_bytes += *end - at;
    if (range->read_bytes >= range->end - range->start && range->end - range->start > KEPT_RANGE_BYTES)
        unlist(ahead, range);
    let_go(range);
    return is_held;
}

Status read_ahead_read(ReadAhead *ahead, Bucket *bucket, const char *path, int64_t offset, size_t size_bytes, char *out,
                       Error *error)
{
    for (int64_t at = offset, end = 0; at < offset + (int64_t)size_bytes; at = end) {
        end = offset + (int64_t)size_bytes;
        pthread_mutex_lock(&ahead->lock);
        bool is_held = copy_held(ahead, path, at, &end, out + (at - offset));
        pthread_mutex_unlock(&ahead->lock);
        if (!is_held)
            TRY(objects_read(bucket, path, at, (size_t)(end - at), out + (at - offset), false, error));
    }
    return STATUS_OK;
}
