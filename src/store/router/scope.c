/* The store is not told which table a path belongs to, but a statement reads a table's log before its other files. So
 * a path in a log makes its table known, and any other path belongs to the nearest known table above it. What is left
 * is a source, a result, the warehouse, or a shallow clone's file in a table whose log has not been read.
 */
#include "store/router/scope.h"

#include "store/path.h"

#define LOG_FOLDER "/_delta_log"

static const char *find_log(const char *path)
{
    path += path_root(path).size;
    const char *log = strstr(path, LOG_FOLDER "/");
    return log || !text_ends_with(text_of(path), LOG_FOLDER) ? log : path + strlen(path) - strlen(LOG_FOLDER);
}

/* Of the first whose scope doesn't sort before `scope`. */
static size_t position_of(Text scope, const BucketList *buckets)
{
    size_t low = 0, high = buckets->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strncmp(buckets->items[middle]->scope, scope.data, scope.size) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Status scope_insert(BucketList *buckets, Bucket *bucket, Arena *arena, Error *error)
{
    size_t position = position_of(text_of(bucket->scope), buckets);
    PUSH(*buckets, arena, error, bucket);
    for (size_t i = buckets->count - 1; i > position; i--)
        buckets->items[i] = buckets->items[i - 1];
    buckets->items[position] = bucket;
    return STATUS_OK;
}

static bool holds_table(const BucketList *buckets, Text folder)
{
    for (size_t i = position_of(folder, buckets); i < buckets->count; i++) {
        const char *scope = buckets->items[i]->scope;
        if (strncmp(scope, folder.data, folder.size) != 0 || (unsigned char)scope[folder.size] > '/')
            break;
        if (buckets->items[i]->is_table && scope[folder.size] == '/')
            return true;
    }
    return false;
}

/* CREATE TABLE looks for a log in each folder above the new table, which doesn't make those tables. */
bool scope_shows_table(const BucketList *buckets, const char *path)
{
    const char *log = find_log(path);
    return log && !holds_table(buckets, (Text){path, (size_t)(log - path)});
}

Bucket *scope_find(Text scope, const BucketList *buckets)
{
    size_t position = position_of(scope, buckets);
    Bucket *bucket = position < buckets->count ? buckets->items[position] : NULL;
    return bucket && text_equal(text_of(bucket->scope), scope) ? bucket : NULL;
}

/* A place that the callback has refused, such as a folder that was mistaken for a table, speaks for nothing in it. */
static Bucket *find_nearest(const BucketList *buckets, const char *path, bool must_be_table)
{
    for (size_t size = strlen(path), root_size = path_root(path).size; size >= root_size; size--) {
        Bucket *bucket = !path[size] || path[size] == '/' ? scope_find((Text){path, size}, buckets) : NULL;
        if (bucket && bucket->credential && (bucket->is_table || !must_be_table))
            return bucket;
    }
    return NULL;
}

/* The folder of a data file, above any folders of partitions. */
static Text folder_of_data(const char *path)
{
    const char *top = path + path_root(path).size, *end = path_name(path) - 1;
    while (end > top) {
        const char *start = end - 1;
        while (*start != '/')
            start--;
        if (!memchr(start, '=', (size_t)(end - start)))
            break;
        end = start;
    }
    return (Text){path, (size_t)(end - path)};
}

Bucket *scope_find_table(Text *scope, const BucketList *buckets, const char *path)
{
    const char *log = find_log(path);
    *scope = log ? (Text){path, (size_t)(log - path)} : text_of(path);
    Bucket *found = log ? scope_find(*scope, buckets) : find_nearest(buckets, path, true);
    if (found && !found->is_table)
        found->is_table = scope_shows_table(buckets, path);
    if (found || log)
        return found;
    if (!path_is_top(path) && (text_ends_with(*scope, ".parquet") || text_ends_with(*scope, ".bin"))) {
        *scope = folder_of_data(path);
    } else if ((found = find_nearest(buckets, path, false)) && !holds_table(buckets, text_of(found->scope))) {
        return found; /* such as the folder of a source's files */
    }
    return scope_find(*scope, buckets);
}
