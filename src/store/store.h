/* Where tables live. All of Shoal's I/O but spilling passes through these operations, from any thread.
 * Paths are whole and unescaped, with "/" between their parts. A missing file is STATUS_NOT_FOUND.
 */
#pragma once

#include "base/arena.h"
#include "base/text.h"

typedef struct Store Store;
typedef struct Upload Upload;

typedef struct {
    const char *name; /* the last part of the path */
    int64_t size_bytes;
    int64_t modified_ms;
    bool is_folder;
    bool is_link; /* the other fields then describe what it points to, if that exists */
} StoreEntry;

typedef LIST_OF(StoreEntry) StoreEntryList;

/* The entry lasts until the visitor returns. */
typedef Status (*EntryVisitor)(void *context, const StoreEntry *entry, Error *error);

/* A file being written. Unless it is finished, it is deleted when its arena is released. */
struct Upload {
    Status (*append)(Upload *upload, const void *data, size_t size_bytes, Error *error);
    /* Once this returns, the file and its name survive a power cut. */
    Status (*finish)(Upload *upload, Error *error);
};

typedef enum {
    WRITE_NEW,     /* a name that nothing else uses; the file may be seen half written */
    WRITE_REPLACE, /* readers see the old file or the whole new one */
} WriteMode;

/* What a place can do, and how it is best used. Code above the store asks these, and never what kind of place it is. */
typedef struct {
    bool has_links;              /* a symbolic link can lie here, and can lead here */
    bool keeps_empty_folders;    /* otherwise a folder may exist only while there is a file below it */
    bool may_keep_empty_folders; /* it does, or it is on Azure, where that depends on the account */
    bool lists_flat;             /* it has `visit_below` */
    bool renames_folders;        /* in one step */
    bool reads_ahead;            /* `expect` does something, so it is worth working out what will be read */
    bool may_hide_parents;       /* permission for a folder often comes with none to read the folders above it */
    size_t removal_batch_files;  /* how many files are best given to one `remove` */
    size_t parallel_requests;    /* the most small requests, such as `stat`, that are worth making at once */
    int64_t time_slack_ms;       /* how far a file's time in a listing may lie from that which `stat` gives */
    const char *uri_prefix;      /* what goes before a path to give it a scheme; empty if it has one */
} StoreTraits;

struct Store {
    /* Of the place where `path` lies or would lie. It does no I/O. */
    const StoreTraits *(*traits)(Store *store, const char *path);
    /* One folder's entries whose names sort after `after` (NULL: all), by name. A missing folder has none. */
    Status (*list)(Store *store, const char *folder, const char *after, StoreEntryList *out, Arena *arena,
                   Error *error);
    /* The same without holding the entries, in no particular order. A name may come twice, and is then a folder's if
     * either entry says so.
     */
    Status (*visit_folder)(Store *store, const char *folder, EntryVisitor visit, void *context, Error *error);
    /* Only where the store lists flat. The same for all that lies below the folder, at any depth, whose path from there
     * begins with `prefix`. That path is the entry's name, and its parts may be any text, even empty. A folder may have
     * no entry of its own.
     */
    Status (*visit_below)(Store *store, const char *folder, const char *prefix, EntryVisitor visit, void *context,
                          Error *error);
    Status (*stat)(Store *store, const char *path, StoreEntry *out, Error *error);
    /* The same, but it doesn't search for a folder that exists only through the files below it, which takes a listing.
     * Such a folder may be STATUS_NOT_FOUND, and so is a name too long for any file to have.
     */
    Status (*stat_entry)(Store *store, const char *path, StoreEntry *out, Error *error);
    /* Exactly `size_bytes`; a file that ends before them is STATUS_CORRUPT. */
    Status (*read)(Store *store, const char *path, int64_t offset, size_t size_bytes, void *out, Error *error);
    /* Makes the folders above the file as needed. */
    Status (*write)(Store *store, const char *path, WriteMode mode, Upload **out, Arena *arena, Error *error);
    /* Whole, durable and atomic; STATUS_EXISTS when the name is taken. After any other failure, *may_exist says
     * whether the file may have been made all the same.
     */
    Status (*create)(Store *store, const char *path, Text content, bool *may_exist, Error *error);
    /* Files or links, or on the disk empty folders, all in one place. One that is already gone is no error. In a bucket
     * they go in no particular order.
     */
    Status (*remove)(Store *store, const char *const *paths, size_t count, Error *error);
    /* Fails unless the folder is empty. Where empty folders aren't kept it does nothing. */
    Status (*remove_folder)(Store *store, const char *folder, Error *error);
    /* Removes files, and the folders below `top` that this leaves empty. It is for clearing up after a failure, so what
     * can't be removed stays, with no error.
     */
    void (*discard)(Store *store, const char *const *paths, size_t count, const char *top);
    /* Makes `path` a link to `target`, and the folders above it as needed; STATUS_EXISTS when the name is taken. Both
     * places must have links.
     */
    Status (*link)(Store *store, const char *path, const char *target, Arena *scratch, Error *error);
    /* Only where folders can be renamed. */
    Status (*rename_folder)(Store *store, const char *from, const char *to, Error *error);
    /* Only a hint: these bytes, of a file that never changes, are about to be read. */
    void (*expect)(Store *store, const char *path, int64_t offset, int64_t size_bytes);
    /* Whether a folder is a OneLake shortcut, which list and stat show as an ordinary one. A missing folder is none.
     * Where there may be shortcuts but there is no telling, it is STATUS_UNSUPPORTED.
     */
    Status (*is_shortcut)(Store *store, const char *folder, bool *out, Error *error);
    /* A URI that is the same for every spelling of a file's path, and through any link to it. It makes no request.
     * Tables store these, so their form must not change.
     */
    Status (*identify)(Store *store, const char *path, const char **out, Arena *arena, Error *error);
};

static inline const StoreTraits *store_traits(Store *store, const char *path)
{
    return store->traits(store, path);
}

/* How many of `count` small requests are best made at once. A new connection costs several requests' time, so a few
 * requests share fewer.
 */
static inline size_t store_parallel_requests(const StoreTraits *traits, size_t count)
{
    return MIN(traits->parallel_requests, MAX(count / 8, 32));
}

static inline Status store_remove(Store *store, const char *path, Error *error)
{
    return store->remove(store, &path, 1, error);
}

/* The local disk, without the router's checks of FUSE mounts. It has no state and needs no freeing. */
Store *store_local(void);

/* In a list that is sorted by name. NULL when it isn't there. */
const StoreEntry *store_entries_find(const StoreEntryList *entries, const char *name);

/* The whole file, with a NUL after it. */
MUST_CHECK Status store_read_all(Store *store, const char *path, Text *out, Arena *arena, Error *error);
/* The same for one whose size is known, unless that is negative. */
MUST_CHECK Status store_read_sized(Store *store, const char *path, int64_t size_bytes, Text *out, Arena *arena,
                                   Error *error);
MUST_CHECK Status store_write_all(Store *store, const char *path, WriteMode mode, Text content, Budget *budget,
                                  Error *error);
