/* The local disk.
 *
 * 1. A file is synced before any name that others trust points to it, and then so is each folder that was changed.
 * 2. A write that fails or is abandoned takes its file, and the folders made for it, away again.
 *
 * Every kind of write opens a file, appends to it and syncs it. They differ in how the file gets its name. A new file
 * has it from the start. A replacement is written under a temporary name, and renamed over the old file. A commit is
 * also written under a temporary name, but gets its own by a hard link, which fails if a rival has taken that name.
 */
#include "store/local/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/platform.h"
#include "base/system.h"
#include "store/local/link.h"
#include "store/local/mount.h"
#include "store/path.h"

enum {
    WRITE_BACK_BYTES = 4 << 20, /* handed to the disk at a time, so that little is left for the final sync */
    OPEN_ATTEMPTS = 8,          /* a concurrent VACUUM may remove an empty folder just after it is made */
};

static void describe(StoreEntry *entry, const struct stat *info)
{
    entry->size_bytes = info->st_size;
    entry->modified_ms = (int64_t)info->st_mtim.tv_sec * 1000 + info->st_mtim.tv_nsec / 1000000;
    entry->is_folder = S_ISDIR(info->st_mode);
}

/* Returns 0 or an errno value, as do the other functions here that return an int. */
static int stat_at(int folder, const char *name, StoreEntry *entry)
{
    struct stat info;
    if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return errno;
    describe(entry, &info);
    entry->is_link = S_ISLNK(info.st_mode);
    if (entry->is_link && fstatat(folder, name, &info, 0) == 0)
        describe(entry, &info);
    return 0;
}

static Status local_stat(Store *store, const char *path, StoreEntry *out, Error *error)
{
    (void)store;
    *out = (StoreEntry){.name = path_name(path)};
    int code = stat_at(AT_FDCWD, path, out);
    return code ? error_from_errno(error, code == ENOTDIR ? ENOENT : code, "cannot open %s", path) : STATUS_OK;
}

static Status local_stat_entry(Store *store, const char *path, StoreEntry *out, Error *error)
{
    (void)store;
    *out = (StoreEntry){.name = path_name(path)};
    int code = stat_at(AT_FDCWD, path, out);
    bool is_missing = code == ENOTDIR || code == ENAMETOOLONG;
    return code ? error_from_errno(error, is_missing ? ENOENT : code, "cannot examine %s", path) : STATUS_OK;
}

static Status read_entries(DIR *stream, const char *folder, const char *after, EntryVisitor visit, void *context,
                           Error *error)
{
    for (;;) {
        errno = 0;
        const struct dirent *found = readdir(stream);
        if (!found)
            return errno ? error_from_errno(error, errno, "cannot list %s", folder) : STATUS_OK;
        const char *name = found->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || (after && strcmp(name, after) <= 0))
            continue;
        StoreEntry entry = {0};
        int code = stat_at(dirfd(stream), name, &entry);
        if (code == ENOENT)
            continue;
        if (code)
            return error_from_errno(error, code, "cannot examine %s/%s", folder, name);
        entry.name = name;
        TRY(visit(context, &entry, error));
    }
}

static Status visit_entries(const char *folder, const char *after, EntryVisitor visit, void *context, Error *error)
{
    DIR *stream = opendir(folder);
    if (!stream)
        return errno == ENOENT || errno == ENOTDIR ? STATUS_OK
                                                   : error_from_errno(error, errno, "cannot list %s", folder);
    Status status = read_entries(stream, folder, after, visit, context, error);
    closedir(stream);
    return status;
}

static Status local_visit_folder(Store *store, const char *folder, EntryVisitor visit, void *context, Error *error)
{
    (void)store;
    return visit_entries(folder, NULL, visit, context, error);
}

typedef struct {
    StoreEntryList *entries;
    Arena *arena;
} EntryKeeper;

static Status keep_entry(void *context, const StoreEntry *entry, Error *error)
{
    EntryKeeper *keeper = context;
    StoreEntry copy = *entry;
    NEED(copy.name = arena_strdup(keeper->arena, entry->name), keeper->arena, error);
    PUSH(*keeper->entries, keeper->arena, error, copy);
    return STATUS_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const StoreEntry *)a)->name, ((const StoreEntry *)b)->name);
}

static Status local_list(Store *store, const char *folder, const char *after, StoreEntryList *out, Arena *arena,
                         Error *error)
{
    (void)store;
    *out = (StoreEntryList){0};
    Status status = visit_entries(folder, after, keep_entry, &(EntryKeeper){.entries = out, .arena = arena}, error);
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, by_name);
    return status;
}

static Status read_range(int file, const char *path, int64_t offset, size_t size_bytes, char *out, Error *error)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t got = pread(file, out + done, MIN(size_bytes - done, (size_t)GIB), offset + (off_t)done);
        if (got == 0)
            return FAIL(error, STATUS_CORRUPT, "%s is truncated: it ends before byte %zu. Restore it from a copy", path,
                        (size_t)offset + size_bytes);
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return error_from_errno(error, errno, "cannot read %s", path);
    }
    return STATUS_OK;
}

static Status local_read(Store *store, const char *path, int64_t offset, size_t size_bytes, void *out, Error *error)
{
    (void)store;
    /* O_NONBLOCK keeps a named pipe from hanging the open. But a file server's lease on a file is worth waiting for. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0 && errno == EWOULDBLOCK)
        file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_from_errno(error, errno == ENOTDIR ? ENOENT : errno, "cannot open %s", path);
    Status status = read_range(file, path, offset, size_bytes, out, error);
    close(file);
    return status;
}

typedef struct {
    Upload upload;
    int file;            /* -1 when closed */
    bool is_disposable;  /* `written` is ours, and nobody relies on it yet */
    bool has_failed;     /* a sync can't be retried: the kernel forgets the pages that it failed to write */
    size_t folders_made; /* the innermost ones above the file */
    int64_t size_bytes, written_back_bytes;
    char path[PATH_MAX];
    char written[PATH_MAX]; /* `path`, or a temporary name beside it */
} LocalUpload;

static int make_folders(const char *path, size_t *made_count)
{
    char folder[PATH_MAX];
    memcpy(folder, path, strlen(path) + 1);
    size_t made = 0;
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool is_new = access(folder, F_OK) != 0;
        if (is_new && mkdir(folder, 0777) != 0 && errno != EEXIST)
            return errno;
        *slash = '/';
        made += made || is_new;
    }
    *made_count = MAX(*made_count, made);
    return 0;
}

/* The file's folder, and the parent of each folder that was made. */
static int sync_folders(const LocalUpload *upload)
{
    char folder[PATH_MAX];
    memcpy(folder, upload->path, sizeof folder);
    for (size_t i = 0; i <= upload->folders_made; i++) {
        path_cut_to_parent(folder);
        int file = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (file < 0)
            return errno;
        int code = platform_sync(file);
        close(file);
        /* Some file systems have no such operation, and keep names durable by other means. */
        if (code && code != EINVAL && code != ENOTSUP)
            return code;
    }
    return 0;
}

static void discard(void *object)
{
    LocalUpload *upload = object;
    if (upload->file >= 0)
        close(upload->file);
    upload->file = -1;
    if (!upload->is_disposable)
        return;
    upload->is_disposable = false;
    unlink(upload->written);
    for (size_t i = 0; i < upload->folders_made; i++) {
        path_cut_to_parent(upload->written);
        if (rmdir(upload->written) != 0)
            break;
    }
}

static Status write_failed(LocalUpload *upload, int code, Error *error)
{
    upload->has_failed = true;
    return error_from_errno(error, code, "cannot write %s", upload->path);
}

static Status local_append(Upload *base, const void *data, size_t size_bytes, Error *error)
{
    LocalUpload *upload = (LocalUpload *)base;
    ASSERT(upload->file >= 0);
    for (size_t done = 0; done < size_bytes;) {
        ssize_t put = write(upload->file, (const char *)data + done, MIN(size_bytes - done, (size_t)WRITE_BACK_BYTES));
        if (put < 0 && errno == EINTR)
            continue;
        if (put <= 0)
            return write_failed(upload, put ? errno : ENOSPC, error);
        done += (size_t)put;
        upload->size_bytes += put;
        /* Whole pages only, since a page being written back can't be added to. */
        int64_t ready = (upload->size_bytes - upload->written_back_bytes) / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
        if (ready)
            platform_start_write_back(upload->file, upload->written_back_bytes, ready);
        upload->written_back_bytes += ready;
    }
    return STATUS_OK;
}

static Status sync_and_close(LocalUpload *upload, Error *error)
{
    int code = upload->has_failed ? EIO : platform_sync(upload->file);
    if (close(upload->file) != 0 && !code && errno != EINTR)
        code = errno;
    upload->file = -1;
    return code ? write_failed(upload, code, error) : STATUS_OK;
}

static Status local_finish(Upload *base, Error *error)
{
    LocalUpload *upload = (LocalUpload *)base;
    TRY(sync_and_close(upload, error));
    if (strcmp(upload->written, upload->path) != 0 && rename(upload->written, upload->path) != 0)
        return write_failed(upload, errno, error);
    int code = sync_folders(upload);
    if (code)
        return write_failed(upload, code, error);
    upload->is_disposable = false;
    return STATUS_OK;
}

static Status begin(LocalUpload *upload, const char *path, bool is_temporary, Error *error)
{
    *upload = (LocalUpload){.upload = {.append = local_append, .finish = local_finish}, .file = -1};
    int size = snprintf(upload->path, PATH_MAX, "%s", path);
    memcpy(upload->written, upload->path, PATH_MAX);
    if (is_temporary) {
        Uuid id;
        TRY(uuid_random(&id, error));
        int folder_size = (int)(path_name(path) - path);
        size = MAX(size, snprintf(upload->written, PATH_MAX, "%.*s.shoal-%s.tmp", folder_size, path, id.text));
    }
    if (size >= PATH_MAX || !*path)
        return write_failed(upload, *path ? ENAMETOOLONG : ENOENT, error);
    int code = ENOENT;
    for (int attempt = 0; attempt < OPEN_ATTEMPTS && code == ENOENT; attempt++) {
        code = attempt ? make_folders(path, &upload->folders_made) : 0;
        if (!code && (upload->file = open(upload->written, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0)
            code = errno;
    }
    upload->is_disposable = !code;
    return code ? write_failed(upload, code, error) : STATUS_OK;
}

static Status local_write(Store *store, const char *path, WriteMode mode, Upload **out, Arena *arena, Error *error)
{
    (void)store;
    LocalUpload *upload;
    ALLOC_RAW(upload, 1, arena, error);
    TRY(begin(upload, path, mode == WRITE_REPLACE, error));
    *out = &upload->upload;
    return arena_defer(arena, discard, upload, error);
}

static int look_then_rename(const char *from, const char *to)
{
    struct stat info;
    if (lstat(to, &info) == 0)
        return EEXIST;
    return errno == ENOENT && rename(from, to) == 0 ? 0 : errno;
}

/* The kernel can't vouch for the rename of a FUSE mount. */
static int claim_name_by_renaming(const LocalUpload *upload, bool may_be_unsafe)
{
    Mount mount;
    Error ignored;
    if (!may_be_unsafe && (mount_find_above(&mount, upload->written, &ignored) || mount.is_fuse))
        return ENOTSUP;
    int code = platform_rename_unless_taken(upload->written, upload->path);
    return may_be_unsafe && mount_lacks_operation(code) ? look_then_rename(upload->written, upload->path) : code;
}

/* Gives the written file its name, unless that is taken. A plain rename would replace another writer's commit. */
static int claim_name(const LocalUpload *upload, bool may_be_unsafe)
{
    if (link(upload->written, upload->path) == 0)
        return 0;
    int code = errno;
    /* NFS repeats a request whose answer was lost, and then reports that the link it has just made exists. */
    struct stat info;
    if (stat(upload->written, &info) == 0 && info.st_nlink == 2)
        return 0;
    return mount_lacks_operation(code) ? claim_name_by_renaming(upload, may_be_unsafe) : code;
}

static Status publish(LocalUpload *upload, Text content, bool may_be_unsafe, bool *may_exist, Error *error)
{
    TRY(local_append(&upload->upload, content.data, content.size, error));
    TRY(sync_and_close(upload, error));
    ASSERT(upload->file < 0 && !upload->has_failed);
    int code = claim_name(upload, may_be_unsafe);
    if (code == EEXIST)
        return FAIL(error, STATUS_EXISTS, "%s already exists", upload->path);
    if (mount_lacks_operation(code))
        return FAIL(error, STATUS_UNSUPPORTED,
                    "cannot create %s atomically: its file system allows neither hard links nor a rename that spares "
                    "an existing file. Keep the table on one that does",
                    upload->path);
    *may_exist = code != ENOSPC && code != EDQUOT && code != EACCES && code != EROFS && code != ENOENT;
    if (!code)
        code = sync_folders(upload);
    return code ? write_failed(upload, code, error) : STATUS_OK;
}

static Status create(const char *path, Text content, bool may_be_unsafe, bool *may_exist, Error *error)
{
    *may_exist = false;
    LocalUpload upload;
    Status status = begin(&upload, path, true, error);
    if (status) /* a file in the place of a folder is not the name being taken */
        return status == STATUS_EXISTS ? (error->status = STATUS_IO) : status;
    status = publish(&upload, content, may_be_unsafe, may_exist, error);
    discard(&upload);
    return status;
}

static Status local_create(Store *store, const char *path, Text content, bool *may_exist, Error *error)
{
    (void)store;
    return create(path, content, false, may_exist, error);
}

Status local_create_unsafely(const char *path, Text content, bool *may_exist, Error *error)
{
    return create(path, content, true, may_exist, error);
}

static Status local_remove(Store *store, const char *const *paths, size_t count, Error *error)
{
    (void)store;
    for (size_t i = 0; i < count; i++)
        if (remove(paths[i]) != 0 && errno != ENOENT)
            return error_from_errno(error, errno, "cannot delete %s", paths[i]);
    return STATUS_OK;
}

static Status local_remove_folder(Store *store, const char *folder, Error *error)
{
    return local_remove(store, &folder, 1, error);
}

/* A folder that still holds something refuses to go. A link to a folder would not refuse, so it ends the climb. */
static void discard_file(const char *file, const char *top)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s", file) >= PATH_MAX)
        return;
    while (remove(path) == 0 || errno == ENOENT) {
        StoreEntry entry = {0};
        path_cut_to_parent(path);
        if (!path_within(path, top) || stat_at(AT_FDCWD, path, &entry) || entry.is_link)
            return;
    }
}

static void local_discard(Store *store, const char *const *paths, size_t count, const char *top)
{
    (void)store;
    for (size_t i = 0; i < count; i++)
        discard_file(paths[i], top);
}

static Status local_link(Store *store, const char *path, const char *target, Arena *scratch, Error *error)
{
    (void)store;
    char *folder = NULL;
    NEED(folder = arena_strdup(scratch, path), scratch, error);
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(folder, F_OK) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
            return error_from_errno(error, errno, "cannot make the folder %s", folder);
        *slash = '/';
    }
    return symlink(target, path) == 0 ? STATUS_OK : error_from_errno(error, errno, "cannot make the link %s", path);
}

static Status local_rename_folder(Store *store, const char *from, const char *to, Error *error)
{
    (void)store;
    return rename(from, to) == 0 ? STATUS_OK : error_from_errno(error, errno, "cannot move %s", from);
}

/* The kernel reads ahead by itself. */
static void local_expect(Store *store, const char *path, int64_t offset, int64_t size_bytes)
{
    (void)store, (void)path, (void)offset, (void)size_bytes;
}

static Status local_is_shortcut(Store *store, const char *folder, bool *out, Error *error)
{
    (void)store, (void)folder, (void)error;
    *out = false;
    return STATUS_OK;
}

static Status local_identify(Store *store, const char *path, const char **out, Arena *arena, Error *error)
{
    (void)store;
    TRY(link_resolve(&path, path, arena, error));
    TRY(path_encode_uri(&path, path, arena, error));
    NEED(*out = arena_printf(arena, "file:%s", path), arena, error);
    return STATUS_OK;
}

static const StoreTraits *local_traits(Store *store, const char *path)
{
    (void)store, (void)path;
    static const StoreTraits TRAITS = {.has_links = true,
                                       .keeps_empty_folders = true,
                                       .may_keep_empty_folders = true,
                                       .renames_folders = true,
                                       .removal_batch_files = 1,
                                       .parallel_requests = 1,
                                       .uri_prefix = "file:"};
    return &TRAITS;
}

Store *store_local(void)
{
    static const Store local = {.traits = local_traits,
                                .list = local_list,
                                .visit_folder = local_visit_folder,
                                .stat = local_stat,
                                .stat_entry = local_stat_entry,
                                .read = local_read,
                                .write = local_write,
                                .create = local_create,
                                .remove = local_remove,
                                .remove_folder = local_remove_folder,
                                .discard = local_discard,
                                .link = local_link,
                                .rename_folder = local_rename_folder,
                                .expect = local_expect,
                                .is_shortcut = local_is_shortcut,
                                .identify = local_identify};
    return (Store *)&local;
}
