/* The tree is listed from the top down, a level at a time, and the folders of a level side by side.
 *
 * That takes a request for each folder, which is too many for a table with thousands of partitions. So at the first
 * level that is wide, the rest of the tree is listed flat, where the store can do that. The level's folders are divided
 * into groups whose names begin alike, and each group is one listing of all the keys with that prefix. Unlike ranges of
 * keys, prefixes need the store neither to sort nor to start at a key. No group covers a hidden folder of that level,
 * so a table's log is not listed with its partitions.
 *
 * A flat listing does run into tables and hidden folders further down. Hidden paths are dropped as they come, and the
 * folders inside tables at the end.
 */
#include "table/folder_walk.h"

#include <stdlib.h>

#include "delta/log.h"
#include "store/path.h"
#include "store/requests.h"

enum {
    WIDE_LEVEL_FOLDERS = 64,
    LEAST_GROUPS = 16,
    SMALL_GROUP_FOLDERS = 16, /* a group of so few is not worth dividing */
};

typedef struct {
    const char *key; /* its name and a slash, so that no key begins with another */
    bool is_hidden;
} Subfolder;

typedef struct TreeWalk TreeWalk;

typedef struct {
    TreeWalk *walk;
    TreeItem folder;
    const char *prefix; /* of a flat listing; NULL for one of the folder's own entries */
    LIST_OF(Subfolder) subfolders;
    Buffer *path, *previous; /* while it runs: those of this entry and of the one before */
} WalkListing;

typedef LIST_OF(WalkListing) WalkListings;

struct TreeWalk {
    FolderWalk spec;
    WalkListings due;
    pthread_mutex_t lock; /* guards the visitor, and what follows */
    FolderTree folders;   /* a folder may be here several times, and is a table if it is one in any */
    Arena *arena, *scratch;
};

static bool is_hidden(const TreeWalk *walk, const char *name)
{
    return walk->spec.is_hidden && walk->spec.is_hidden(walk->spec.context, name);
}

static Status set_path(WalkListing *listing, const char *name, Error *error)
{
    const char *folder = listing->folder.path;
    listing->path->size = 0;
    buffer_append_string(listing->path, folder);
    if (!text_ends_with(text_of(folder), "/"))
        buffer_append_byte(listing->path, '/');
    buffer_append(listing->path, name, strlen(name) + 1);
    return buffer_check(listing->path, error);
}

static Status add_file(WalkListing *listing, const StoreEntry *entry, Error *error)
{
    const FolderWalk *spec = &listing->walk->spec;
    return spec->visit_file ? spec->visit_file(spec->visitor, listing->path->data, entry, error) : STATUS_OK;
}

static Status add_own_entry(WalkListing *listing, const StoreEntry *entry, Error *error)
{
    TreeWalk *walk = listing->walk;
    listing->folder.is_table |= strcmp(entry->name, LOG_FOLDER) == 0;
    if (!is_real_folder(entry))
        return is_hidden(walk, entry->name) ? STATUS_OK : add_file(listing, entry, error);
    Subfolder subfolder = {.is_hidden = is_hidden(walk, entry->name)};
    NEED(subfolder.key = arena_printf(walk->scratch, "%s/", entry->name), walk->scratch, error);
    PUSH(listing->subfolders, walk->scratch, error, subfolder);
    return STATUS_OK;
}

static Status name_folder(TreeItem *out, Text path, Arena *arena, Error *error)
{
    NEED(path.data = arena_copy(arena, path.data, path.size), arena, error);
    *out = (TreeItem){.path = path.data, .entry = {.name = path_name(path.data), .is_folder = true}};
    return STATUS_OK;
}

static Status add_folder(TreeWalk *walk, Text path, bool is_table, Error *error)
{
    TreeItem item;
    TRY(name_folder(&item, path, walk->arena, error));
    item.is_table = is_table;
    PUSH(walk->folders, walk->arena, error, item);
    return STATUS_OK;
}

/* Notes the folders on the way to the entry, but for those that the entry before it has passed through as well. */
static Status add_deep_entry(WalkListing *listing, const StoreEntry *entry, Error *error)
{
    TreeWalk *walk = listing->walk;
    char *path = listing->path->data, *name = path + strlen(path) - strlen(entry->name);
    if (!strchr(name, '/') && !entry->is_folder)
        return STATUS_OK; /* the listing of the folder's own entries has given it */
    for (bool is_first = true;; is_first = false) {
        char *end = name + strcspn(name, "/");
        bool is_last = !*end;
        size_t size = (size_t)(end - path);
        bool is_new =
            is_last || listing->previous->size <= size || memcmp(listing->previous->data, path, size + 1) != 0;
        *end = '\0';
        bool is_log = strcmp(name, LOG_FOLDER) == 0, is_left_out = !path_is_name(name) || is_hidden(walk, name);
        *end = is_last ? '\0' : '/';
        if (is_log && is_new && !is_first)
            TRY(add_folder(walk, (Text){path, (size_t)(name - 1 - path)}, true, error));
        if (is_left_out)
            return STATUS_OK;
        if (is_last && !entry->is_folder)
            return add_file(listing, entry, error);
        if (is_new)
            TRY(add_folder(walk, (Text){path, size}, false, error));
        if (is_last)
            return STATUS_OK;
        name = end + 1;
    }
}

static Status add_entry(void *context, const StoreEntry *entry, Error *error)
{
    WalkListing *listing = context;
    Buffer *spare = listing->previous;
    listing->previous = listing->path;
    listing->path = spare;
    TRY(set_path(listing, entry->name, error));
    pthread_mutex_lock(&listing->walk->lock);
    Status status = (listing->prefix ? add_deep_entry : add_own_entry)(listing, entry, error);
    pthread_mutex_unlock(&listing->walk->lock);
    return status;
}

static Status stop_at_file(void *context, const StoreEntry *entry, Error *error)
{
    (void)context;
    return entry->is_folder || entry->name[0] == '.' ? STATUS_OK : FAIL(error, STATUS_EXISTS, "the log has a file");
}

static bool is_root(const WalkListing *listing)
{
    return listing->folder.path == listing->walk->spec.root->path;
}

static Status run_listing(WalkListing *listing, Arena *scratch, Error *error)
{
    const FolderWalk *spec = &listing->walk->spec;
    Store *store = spec->root->store;
    TreeItem *folder = &listing->folder;
    TRY(runtime_check(spec->root->runtime, error));
    TRY(buffer_in(&listing->path, scratch, error));
    TRY(buffer_in(&listing->previous, scratch, error));
    if (listing->prefix)
        return store->visit_below(store, folder->path, listing->prefix, add_entry, listing, error);
    if (!is_root(listing))
        TRY(store->is_shortcut(store, folder->path, &folder->is_shortcut, error));
    if ((folder->entry.is_link = folder->is_shortcut))
        return STATUS_OK;
    TRY(store->visit_folder(store, folder->path, add_entry, listing, error));
    folder->is_table &= !is_root(listing);
    if (!folder->is_table || !spec->seeks_tables)
        return STATUS_OK;
    /* A log that can't be listed counts too, so that the failure is reported as that table's own. */
    TRY(set_path(listing, LOG_FOLDER, error));
    folder->is_table = store->visit_folder(store, listing->path->data, stop_at_file, NULL, error) != STATUS_OK;
    return STATUS_OK;
}

static Status run_item(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    TreeWalk *walk = context;
    Arena scratch = arena_on(walk->spec.root->runtime->budget);
    Status status = run_listing(&walk->due.items[item], &scratch, error);
    arena_release(&scratch);
    return status;
}

static Status run_due(TreeWalk *walk, Error *error)
{
    const DeltaTable *root = walk->spec.root;
    size_t most_lanes = request_lanes(root->store, root->path, root->runtime, walk->due.count);
    size_t lanes = listing_lanes(most_lanes, root->runtime->budget);
    return requests_run(root->runtime, walk->due.count, lanes, run_item, walk, error);
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const Subfolder *)a)->key, ((const Subfolder *)b)->key);
}

/* Leaves those that are to be entered or avoided, sorted and each once. Returns how many are to be entered. */
static size_t settle_subfolders(WalkListing *listing)
{
    Subfolder *items = listing->subfolders.items;
    size_t count = listing->folder.is_table ? 0 : listing->subfolders.count, kept_count = 0, visible_count = 0;
    if (count)
        qsort(items, count, sizeof *items, by_key);
    for (size_t i = 0; i < count; i++) {
        if (kept_count && strcmp(items[kept_count - 1].key, items[i].key) == 0)
            continue;
        visible_count += !items[i].is_hidden;
        items[kept_count++] = items[i];
    }
    listing->subfolders.count = kept_count;
    return visible_count;
}

static Status plan_subfolders(TreeWalk *walk, const WalkListing *parent, Error *error)
{
    for (size_t i = 0; i < parent->subfolders.count; i++) {
        if (parent->subfolders.items[i].is_hidden)
            continue;
        WalkListing listing = {.walk = walk};
        const char *path = path_join(walk->scratch, parent->folder.path, parent->subfolders.items[i].key);
        NEED(path, walk->scratch, error);
        TRY(name_folder(&listing.folder, (Text){path, strlen(path) - 1}, walk->arena, error));
        PUSH(walk->due, walk->scratch, error, listing);
    }
    return STATUS_OK;
}

static bool is_within_letter(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/* Makes these neighbours one group, or else divides them by the first letter in which they differ. A prefix that ends
 * in a dot is avoided, since some stores take it for a step in a path.
 */
static Status plan_groups(TreeWalk *walk, const TreeItem *parent, const Subfolder *items, size_t count,
                          size_t most_count, Error *error)
{
    size_t hidden_count = 0, shared_bytes = 0;
    for (size_t i = 0; i < count; i++)
        hidden_count += items[i].is_hidden;
    if (hidden_count == count)
        return STATUS_OK;
    const char *key = items[0].key, *last_key = items[count - 1].key;
    while (key[shared_bytes] && key[shared_bytes] == last_key[shared_bytes])
        shared_bytes++;
    while (shared_bytes && is_within_letter(key[shared_bytes]))
        shared_bytes--;
    if (!hidden_count && count <= most_count && !text_ends_with((Text){key, shared_bytes}, ".")) {
        WalkListing listing = {.walk = walk, .folder = *parent};
        NEED(listing.prefix = arena_copy(walk->scratch, key, shared_bytes), walk->scratch, error);
        PUSH(walk->due, walk->scratch, error, listing);
        if (count > 1)
            return STATUS_OK;
        /* This prefix ends in a slash, so the listing would not show the folder if it is empty. */
        const char *path = path_join(walk->scratch, parent->path, key);
        NEED(path, walk->scratch, error);
        return add_folder(walk, (Text){path, strlen(path) - 1}, false, error);
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t size = shared_bytes + 1;
        while (is_within_letter(items[first].key[size]))
            size++;
        while (end < count && strncmp(items[first].key, items[end].key, size) == 0)
            end++;
        TRY(plan_groups(walk, parent, items + first, end - first, most_count, error));
    }
    return STATUS_OK;
}

static Status list_levels(TreeWalk *walk, Error *error)
{
    const DeltaTable *root = walk->spec.root;
    PUSH(walk->due, walk->scratch, error, (WalkListing){.walk = walk, .folder = {.path = root->path}});
    for (bool is_flat = false; walk->due.count;) {
        TRY(run_due(walk, error));
        if (is_flat)
            break;
        WalkListings level = walk->due;
        size_t width = 0;
        walk->due = (WalkListings){0};
        for (size_t i = 0; i < level.count; i++) {
            width += settle_subfolders(&level.items[i]);
            if (!is_root(&level.items[i]))
                PUSH(walk->folders, walk->arena, error, level.items[i].folder);
        }
        is_flat =
            width > WIDE_LEVEL_FOLDERS && !walk->spec.seeks_tables && store_traits(root->store, root->path)->lists_flat;
        for (const WalkListing *parent = level.items; parent < level.items + level.count; parent++)
            TRY(is_flat ? plan_groups(walk, &parent->folder, parent->subfolders.items, parent->subfolders.count,
                                      MAX(width / LEAST_GROUPS, SMALL_GROUP_FOLDERS), error)
                        : plan_subfolders(walk, parent, error));
    }
    return STATUS_OK;
}

Status folder_walk(FolderTree *out, FolderWalk spec, Arena *arena, Error *error)
{
    Arena scratch = arena_on(arena->budget);
    TreeWalk walk = {.spec = spec, .lock = PTHREAD_MUTEX_INITIALIZER, .arena = arena, .scratch = &scratch};
    Status status = list_levels(&walk, error);
    arena_release(&scratch);
    TRY(status);
    folder_tree_sort(&walk.folders);
    *out = (FolderTree){.items = walk.folders.items, .capacity = walk.folders.capacity};
    for (size_t i = 0; i < walk.folders.count; i++) {
        TreeItem item = walk.folders.items[i];
        if (out->count && strcmp(out->items[out->count - 1].path, item.path) == 0)
            out->items[out->count - 1].is_table |= item.is_table;
        else if (folder_tree_owns(out, spec.root->path, item.path))
            out->items[out->count++] = item;
    }
    return STATUS_OK;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const TreeItem *)a)->path, ((const TreeItem *)b)->path);
}

void folder_tree_sort(FolderTree *tree)
{
    if (tree->count)
        qsort(tree->items, tree->count, sizeof *tree->items, by_path);
}

static int text_to_item(const void *path, const void *item)
{
    return text_compare(*(const Text *)path, text_of(((const TreeItem *)item)->path));
}

const TreeItem *folder_tree_find(const FolderTree *tree, Text path)
{
    return tree->count ? bsearch(&path, tree->items, tree->count, sizeof *tree->items, text_to_item) : NULL;
}

const TreeItem *folder_tree_find_parent(const FolderTree *tree, const char *path)
{
    return folder_tree_find(tree, (Text){path, (size_t)(path_name(path) - 1 - path)});
}

bool folder_tree_owns(const FolderTree *tree, const char *root, const char *path)
{
    if (path_within(path, root) == path_name(path))
        return true;
    const TreeItem *parent = folder_tree_find_parent(tree, path);
    return parent && !parent->is_table && !parent->is_shortcut;
}
