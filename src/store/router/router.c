/* A path's scheme decides where an operation goes. A bucket is set up when it is first used, and kept for as long as
 * the storage options stay the same.
 *
 * Before anything that is part of a table is written, the router also checks that the place can commit safely: that a
 * FUSE mount has hard links, and that a bucket refuses to create an object twice. A statement therefore fails before it
 * has written data that it could never commit.
 */
#include "store/router/router.h"

#include "store/local/local.h"
#include "store/local/mount.h"
#include "store/path.h"
#include "store/remote/credentials.h"
#include "store/remote/objects.h"
#include "store/remote/onelake.h"
#include "store/remote/read_ahead.h"
#include "store/router/scope.h"

typedef struct {
    Store store;
    Network network;
    TrustedDevice trusted_device;
    pthread_mutex_t lock; /* guards what follows */
    Arena *arena;
    ReadAhead *ahead; /* NULL until a bucket is first used */
    StringMap options;
    BucketList buckets; /* under these options. Earlier ones last, for the results that still read them */
    Arena *bucket_arenas;
} Router;

static Status find_whole_bucket(Bucket **out, Router *router, Text root, Error *error)
{
    if ((*out = scope_find(root, &router->buckets)))
        return STATUS_OK;
    /* The threads come last, so that they end first. */
    if (!router->network.http)
        TRY(http_new(&router->network.http, router->arena, error));
    if (!router->ahead)
        TRY(read_ahead_new(&router->ahead, router->arena, error));
    if (!router->network.background)
        TRY(background_new(&router->network.background, router->arena, error));
    Arena *arena = NULL;
    TRY(arena_child(&arena, router->bucket_arenas, error));
    TRY(bucket_new(out, &router->network, root, &router->options, arena, error));
    return scope_insert(&router->buckets, *out, router->arena, error);
}

static Status find_locked(Bucket **out, Router *router, const char *path, Error *error)
{
    TRY(find_whole_bucket(out, router, path_root(path), error));
    if (!router->network.callback.is_per_table)
        return STATUS_OK;
    Text scope;
    const Bucket *whole = *out;
    if ((*out = scope_find_table(&scope, &router->buckets, path)))
        return STATUS_OK;
    Arena *arena = NULL;
    TRY(arena_child(&arena, router->bucket_arenas, error));
    TRY(bucket_narrow(out, whole, scope, arena, error));
    (*out)->is_table = scope_shows_table(&router->buckets, path);
    return scope_insert(&router->buckets, *out, router->arena, error);
}

/* NULL for a local path. */
static Status find_bucket(Bucket **out, Store *store, const char *path, Error *error)
{
    Router *router = (Router *)store;
    *out = NULL;
    if (!path_is_remote(path))
        return STATUS_OK;
    pthread_mutex_lock(&router->lock);
    Status status = find_locked(out, router, path, error);
    pthread_mutex_unlock(&router->lock);
    return status;
}

/* Returns from the function: with `local` on the disk, or else with `remote`, which may use `bucket` and `scratch`. */
#define ROUTE(path, local, remote)                   \
    Bucket *bucket = NULL;                           \
    TRY(find_bucket(&bucket, store, path, error));   \
    if (!bucket)                                     \
        return (local);                              \
    Arena scratch = arena_on(bucket->arena->budget); \
    Status status = (remote);                        \
    arena_release(&scratch);                         \
    return status

/* Until a bucket has been used, they are those of any bucket. */
static const StoreTraits *route_traits(Store *store, const char *path)
{
    if (!path_is_remote(path))
        return store_local()->traits(store, path);
    Router *router = (Router *)store;
    pthread_mutex_lock(&router->lock);
    const Bucket *bucket = scope_find(path_root(path), &router->buckets);
    pthread_mutex_unlock(&router->lock);
    return objects_traits(bucket);
}

/* The listed files may be new ones with old names, as in the log of a table that was dropped and made again. */
static Status list_afresh(ReadAhead *ahead, Bucket *bucket, const char *folder, const char *after, StoreEntryList *out,
                          Arena *arena, Error *error)
{
    TRY(objects_list(bucket, folder, after, out, arena, error));
    read_ahead_forget(ahead, folder);
    return STATUS_OK;
}

static Status route_list(Store *store, const char *folder, const char *after, StoreEntryList *out, Arena *arena,
                         Error *error)
{
    ROUTE(folder, store_local()->list(store, folder, after, out, arena, error),
          list_afresh(((Router *)store)->ahead, bucket, folder, after, out, arena, error));
}

static Status route_visit_folder(Store *store, const char *folder, EntryVisitor visit, void *context, Error *error)
{
    ROUTE(folder, store_local()->visit_folder(store, folder, visit, context, error),
          objects_visit_folder(bucket, folder, visit, context, &scratch, error));
}

static Status route_visit_below(Store *store, const char *folder, const char *prefix, EntryVisitor visit, void *context,
                                Error *error)
{
    ROUTE(folder, FAIL(error, STATUS_INTERNAL, "a disk has no flat listing"),
          objects_visit_below(bucket, folder, prefix, visit, context, &scratch, error));
}

static Status route_stat(Store *store, const char *path, StoreEntry *out, Error *error)
{
    ROUTE(path, store_local()->stat(store, path, out, error), objects_stat(bucket, path, out, &scratch, error));
}

static Status route_stat_entry(Store *store, const char *path, StoreEntry *out, Error *error)
{
    ROUTE(path, store_local()->stat_entry(store, path, out, error),
          objects_stat_entry(bucket, path, out, &scratch, error));
}

static Status route_read(Store *store, const char *path, int64_t offset, size_t size_bytes, void *out, Error *error)
{
    ROUTE(path, store_local()->read(store, path, offset, size_bytes, out, error),
          read_ahead_read(((Router *)store)->ahead, bucket, path, offset, size_bytes, out, error));
}

/* Such a file is refused wherever a commit would be. A new name is a data file, which is of no use without one, and
 * what is replaced in a log is a checkpoint. Any other file, such as a query's result, can go anywhere.
 */
static bool is_part_of_table(const char *path, WriteMode mode)
{
    return mode == WRITE_NEW || strstr(path, "/_delta_log/");
}

static Status write_object(Bucket *bucket, const char *path, WriteMode mode, Upload **out, Arena *arena, Error *error)
{
    if (is_part_of_table(path, mode))
        TRY(objects_probe(bucket, path, arena, error));
    return objects_write(bucket, path, out, arena, error);
}

typedef Status (*MountCheck)(const Mount *, const StorageOptions *, TrustedDevice *, Error *);

/* Runs `check` if the mount is FUSE, and says whether a commit to it may be unsafe. */
static Status check_mount(bool *may_be_unsafe, Router *router, const Mount *mount, MountCheck check, Error *error)
{
    *may_be_unsafe = false;
    if (!mount->is_fuse)
        return STATUS_OK;
    StorageOptions options;
    Arena scratch = arena_on(router->network.runtime->budget);
    pthread_mutex_lock(&router->lock);
    Status status = storage_options_read(&options, CLOUD_MOUNT, &router->options, true, &scratch, error);
    pthread_mutex_unlock(&router->lock);
    *may_be_unsafe = option_is_on(options.allow_unsafe_rename);
    if (!status)
        status = check(mount, &options, &router->trusted_device, error);
    arena_release(&scratch);
    return status;
}

static Status check_local_commit(bool *may_be_unsafe, Store *store, const char *path, Error *error)
{
    Mount mount;
    TRY(mount_find_above(&mount, path, error));
    return check_mount(may_be_unsafe, (Router *)store, &mount, mount_check_commits, error);
}

static Status write_local(Store *store, const char *path, WriteMode mode, Upload **out, Arena *arena, Error *error)
{
    bool may_be_unsafe = false;
    if (is_part_of_table(path, mode))
        TRY(check_local_commit(&may_be_unsafe, store, path, error));
    return store_local()->write(store, path, mode, out, arena, error);
}

static Status route_write(Store *store, const char *path, WriteMode mode, Upload **out, Arena *arena, Error *error)
{
    ROUTE(path, write_local(store, path, mode, out, arena, error), write_object(bucket, path, mode, out, arena, error));
}

static Status create_object(Bucket *bucket, const char *path, Text content, bool *may_exist, Arena *scratch,
                            Error *error)
{
    TRY(objects_probe(bucket, path, scratch, error));
    return objects_create(bucket, path, content, may_exist, scratch, error);
}

static Status create_local(Store *store, const char *path, Text content, bool *may_exist, Error *error)
{
    bool may_be_unsafe = false;
    TRY(check_local_commit(&may_be_unsafe, store, path, error));
    return may_be_unsafe ? local_create_unsafely(path, content, may_exist, error)
                         : store_local()->create(store, path, content, may_exist, error);
}

static Status route_create(Store *store, const char *path, Text content, bool *may_exist, Error *error)
{
    *may_exist = false;
    ROUTE(path, create_local(store, path, content, may_exist, error),
          create_object(bucket, path, content, may_exist, &scratch, error));
}

static Status route_remove(Store *store, const char *const *paths, size_t count, Error *error)
{
    if (!count)
        return STATUS_OK;
    for (size_t i = 1; i < count; i++)
        ASSERT(text_equal(path_root(paths[i]), path_root(*paths)));
    ROUTE(*paths, store_local()->remove(store, paths, count, error),
          objects_remove(bucket, paths, count, &scratch, error));
}

static Status route_remove_folder(Store *store, const char *folder, Error *error)
{
    ROUTE(folder, store_local()->remove_folder(store, folder, error),
          objects_remove_folder(bucket, folder, &scratch, error));
}

static void route_discard(Store *store, const char *const *paths, size_t count, const char *top)
{
    Error ignored;
    if (path_is_remote(top))
        (void)route_remove(store, paths, count, &ignored);
    else
        store_local()->discard(store, paths, count, top);
}

static Status route_link(Store *store, const char *path, const char *target, Arena *scratch, Error *error)
{
    ASSERT(store_traits(store, path)->has_links && store_traits(store, target)->has_links);
    return store_local()->link(store, path, target, scratch, error);
}

static Status route_rename_folder(Store *store, const char *from, const char *to, Error *error)
{
    ASSERT(store_traits(store, from)->renames_folders && store_traits(store, to)->renames_folders);
    return store_local()->rename_folder(store, from, to, error);
}

static void route_expect(Store *store, const char *path, int64_t offset, int64_t size_bytes)
{
    Bucket *bucket = NULL;
    Error ignored;
    if (!find_bucket(&bucket, store, path, &ignored) && bucket)
        read_ahead_expect(((Router *)store)->ahead, bucket, path, offset, size_bytes);
}

/* A mount can't say that a folder is one. */
static Status rule_out_local_shortcut(Store *store, const char *folder, Error *error)
{
    Mount mount;
    bool ignored = false;
    TRY(mount_find(&mount, folder, error));
    bool is_missing = strcmp(mount.folder, folder) != 0;
    return is_missing ? STATUS_OK : check_mount(&ignored, (Router *)store, &mount, mount_rule_out_shortcut, error);
}

static Status route_is_shortcut(Store *store, const char *folder, bool *out, Error *error)
{
    *out = false;
    ROUTE(folder, rule_out_local_shortcut(store, folder, error),
          onelake_is_shortcut(bucket, folder, out, &scratch, error));
}

static Status identify_object(const Bucket *bucket, const char *path, const char **out, Arena *arena, Error *error)
{
    const char *key = NULL;
    TRY(path_encode_uri(&key, bucket_key(bucket, path), arena, error));
    if (bucket->cloud == CLOUD_AZURE)
        *out = arena_printf(arena, "az://%s@%s/%s", bucket->name, bucket->options.account, key);
    else
        *out = arena_printf(arena, "%s://%s/%s", bucket->cloud == CLOUD_S3 ? "s3" : "gs", bucket->name, key);
    NEED(*out, arena, error);
    return STATUS_OK;
}

static Status route_identify(Store *store, const char *path, const char **out, Arena *arena, Error *error)
{
    ROUTE(path, store_local()->identify(store, path, out, arena, error),
          identify_object(bucket, path, out, arena, error));
}

Status router_new(Store **out, Runtime *runtime, Arena *arena, Error *error)
{
    Router *router = NULL;
    ALLOC(router, 1, arena, error);
    *router = (Router){.store = {.traits = route_traits,
                                 .list = route_list,
                                 .visit_folder = route_visit_folder,
                                 .visit_below = route_visit_below,
                                 .stat = route_stat,
                                 .stat_entry = route_stat_entry,
                                 .read = route_read,
                                 .write = route_write,
                                 .create = route_create,
                                 .remove = route_remove,
                                 .remove_folder = route_remove_folder,
                                 .discard = route_discard,
                                 .link = route_link,
                                 .rename_folder = route_rename_folder,
                                 .expect = route_expect,
                                 .is_shortcut = route_is_shortcut,
                                 .identify = route_identify},
                       .network = {.runtime = runtime, .signing_in = PTHREAD_MUTEX_INITIALIZER},
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    *out = &router->store;
    TRY(arena_child(&router->bucket_arenas, arena, error));
    return arena_child(&router->arena, arena, error);
}

static Status take_options(Router *router, const StringMap *options, Error *error)
{
    bool is_same = options->count == router->options.count;
    for (size_t i = 0; is_same && i < options->count; i++)
        is_same = !strcmp(options->items[i].key, router->options.items[i].key) &&
                  !strcmp(options->items[i].value, router->options.items[i].value);
    StringMap copy = {0};
    for (size_t i = 0; !is_same && i < options->count; i++) {
        StringPair pair = {arena_strdup(router->arena, options->items[i].key),
                           arena_strdup(router->arena, options->items[i].value)};
        NEED(pair.key && pair.value, router->arena, error);
        PUSH(copy, router->arena, error, pair);
    }
    if (!is_same) {
        router->options = copy;
        router->buckets.count = 0;
    }
    return STATUS_OK;
}

Status router_begin(Store *store, const StringMap *options, Error *error)
{
    Router *router = (Router *)store;
    router_end(store);
    router->trusted_device = 0; /* another mount may have its number by now */
    pthread_mutex_lock(&router->lock);
    Status status = take_options(router, options, error);
    pthread_mutex_unlock(&router->lock);
    return status;
}

Status router_add_defaults(Store *store, StringMap defaults, Arena *scratch, Error *error)
{
    const StringMap *given = &((Router *)store)->options; /* only the statement's own thread changes them */
    for (size_t i = 0; i < given->count; i++)
        PUSH(defaults, scratch, error, given->items[i]);
    return router_begin(store, &defaults, error);
}

void router_end(Store *store)
{
    Router *router = (Router *)store;
    pthread_mutex_lock(&router->lock);
    if (router->ahead)
        read_ahead_forget(router->ahead, NULL);
    if (router->network.http)
        http_rest(router->network.http);
    pthread_mutex_unlock(&router->lock);
}

void router_set_callback(Store *store, CredentialCallback callback)
{
    Router *router = (Router *)store;
    ASSERT(!router->buckets.count);
    router->network.callback = callback;
}

Status router_sign_in(StoreAccess *out, Store *store, const char *path, Arena *arena, Error *error)
{
    Router *router = (Router *)store;
    Bucket *bucket = NULL;
    const Credential *credential = NULL;
    const char *log = path_join(arena, path, "_delta_log");
    NEED(log, arena, error);
    TRY(find_bucket(&bucket, store, log, error));
    *out = (StoreAccess){0};
    if (bucket) {
        TRY(credential_hand_over(&credential, &out->options, bucket, arena, error));
        out->way = credential->way;
        out->expires_ms = credential->expires_ms;
        return STATUS_OK;
    }
    StorageOptions options;
    pthread_mutex_lock(&router->lock);
    Status status = storage_options_read(&options, CLOUD_MOUNT, &router->options, true, arena, error);
    pthread_mutex_unlock(&router->lock);
    return status ? status : storage_options_list(&out->options, CLOUD_MOUNT, &options, arena, error);
}
