/* A listing protects files by never reaching them: it doesn't enter a link, a shortcut, a hidden folder or another
 * table. A path in the log can lead into any of these, so here each part of the path is examined instead.
 *
 * 1. Merge the mentions of each path, and note each folder on the way to it. Hidden paths are dropped.
 * 2. Choose the files to examine: those that no mention needs, and the needed ones that have the name of such a file.
 *    The survey keeps every file of that name unless it finds the needed one in its place.
 * 3. Examine the folders above the chosen files from the top down, so that none is reached through a barred one.
 * 4. Examine the chosen files in the folders that may be entered. Many are gone, deleted by an earlier VACUUM.
 *
 * The requests therefore grow with the files that the log has removed, and not with the size of the table. Only the
 * folders are held in memory. The files are numbered in the order of their paths, and read again for each step.
 */
#include "maintenance/vacuum/logged_tree.h"

#include "delta/log.h"
#include "maintenance/vacuum/mentions.h"
#include "store/path.h"
#include "store/requests.h"

enum { FILES_AT_ONCE = 4096 };

/* A file or a folder. */
typedef struct {
    const char *path;
    StoreEntry entry;
    size_t parent, depth;
    bool is_file;
    bool is_needed; /* this, and the next two, are true of a folder if they are of a file below it */
    bool is_chosen;
    bool holds_file; /* one that was found */
    bool is_found;   /* it was examined, and is an ordinary file, or a folder that may be entered */
} LoggedNode;

typedef struct {
    const DeltaTable *root;
    const StoreTraits *traits;
    HiddenTest is_hidden;
    const void *context;
    LIST_OF(LoggedNode) folders; /* the table's own is the first, and a folder comes before those that it holds */
    RecordSet *files;            /* the path of each, and the number of its folder */
    size_t file_count;
    uint8_t *is_chosen;        /* for each file */
    LIST_OF(LoggedNode *) due; /* the nodes that are being examined */
    Arena *arena;
} LoggedSearch;

/* *folder is where the previous path ended. Sorted paths never come back to a folder that they have left, so each
 * folder gets one node.
 */
static Status add_path(bool *is_added, LoggedSearch *search, size_t *folder, const char *path, Error *error)
{
    const char *rest = NULL;
    *is_added = false;
    while (!(rest = path_within(path, search->folders.items[*folder].path)) && *folder)
        *folder = search->folders.items[*folder].parent;
    for (const char *slash = NULL; rest && (slash = strchr(rest, '/')); rest = slash + 1) {
        Arena scratch = arena_on(search->arena->budget);
        const char *name = arena_copy(&scratch, rest, (size_t)(slash - rest));
        NEED(name, &scratch, error);
        bool is_hidden = search->is_hidden(search->context, name);
        arena_release(&scratch);
        if (is_hidden)
            return STATUS_OK;
        LoggedNode node = {.parent = *folder, .depth = search->folders.items[*folder].depth + 1};
        NEED(node.path = arena_copy(search->arena, path, (size_t)(slash - path)), search->arena, error);
        PUSH(search->folders, search->arena, error, node);
        *folder = search->folders.count - 1;
    }
    if (!rest || search->is_hidden(search->context, path_name(path)))
        return STATUS_OK;
    *is_added = true;
    search->file_count++;
    return record_set_add(search->files, record_key(path), (Text){(const char *)folder, sizeof *folder}, error);
}

static Status choose_files(LoggedSearch *search, RecordSet *mentions, Arena *scratch, Error *error)
{
    RecordSet *unneeded = NULL, *bearers = NULL;
    RecordCursor *cursor = NULL;
    Buffer *previous = NULL;
    TRY(record_set_new(&unneeded, search->root->runtime, scratch, error));
    TRY(record_set_new(&bearers, search->root->runtime, scratch, error));
    TRY(record_set_read(&cursor, mentions, scratch, error));
    TRY(buffer_in(&previous, scratch, error));
    bool is_added = false;
    for (size_t folder = 0;;) {
        Mention mention;
        TRY(mention_next(cursor, &mention, error));
        if (!mention.path)
            break;
        const char *name = path_name(mention.path);
        bool is_first = !previous->size || strcmp(previous->data, mention.path) != 0;
        if (is_first) {
            previous->size = 0;
            buffer_append(previous, mention.path, strlen(mention.path) + 1);
            TRY(buffer_check(previous, error));
            TRY(add_path(&is_added, search, &folder, mention.path, error));
        }
        if (!is_added)
            continue;
        search->folders.items[folder].is_needed |= mention.is_needed;
        if (is_first && !mention.is_needed)
            TRY(record_set_add(unneeded, record_key(name), (Text){0}, error));
        if (is_first)
            TRY(name_bearer_add(bearers, name, search->file_count - 1, error));
        if (strcmp(mention.spelled_name, name) != 0)
            TRY(name_bearer_add(bearers, mention.spelled_name, search->file_count - 1, error));
    }
    ALLOC(search->is_chosen, search->file_count, search->arena, error);
    return name_bearers_flag(search->is_chosen, true, bearers, unneeded, scratch, error);
}

static Status next_file(LoggedNode *out, RecordCursor *cursor, Error *error)
{
    Text record;
    TRY(record_next(cursor, &record, error));
    ASSERT(record.data);
    *out = (LoggedNode){.path = record.data, .is_file = true};
    memcpy(&out->parent, record_tail(record), sizeof out->parent);
    return STATUS_OK;
}

static Status choose_folders(LoggedSearch *search, Arena *scratch, Error *error)
{
    LoggedNode *folders = search->folders.items;
    RecordCursor *cursor = NULL;
    TRY(record_set_read(&cursor, search->files, scratch, error));
    for (size_t i = 0; i < search->file_count; i++) {
        LoggedNode file;
        TRY(next_file(&file, cursor, error));
        folders[file.parent].is_chosen |= search->is_chosen[i] != 0;
    }
    for (size_t i = search->folders.count; i-- > 1;) {
        ASSERT(folders[i].parent < i);
        folders[folders[i].parent].is_chosen |= folders[i].is_chosen;
        folders[folders[i].parent].is_needed |= folders[i].is_needed;
    }
    return STATUS_OK;
}

/* Whether the node is in the store, as the kind of thing that the log takes it for, and is no link. */
static Status find_entry(bool *out, Store *store, LoggedNode *node, Error *error)
{
    Status status = store->stat_entry(store, node->path, &node->entry, error);
    *out = !status && !node->entry.is_link && node->entry.is_folder == !node->is_file;
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

static Status examine_folder(const LoggedSearch *search, LoggedNode *node, Arena *scratch, Error *error)
{
    Store *store = search->root->store;
    bool is_real = true, is_shortcut = false, is_table = false;
    if (search->traits->has_links || search->traits->keeps_empty_folders)
        TRY(find_entry(&is_real, store, node, error));
    if (is_real)
        TRY(store->is_shortcut(store, node->path, &is_shortcut, error));
    if (!is_real || is_shortcut)
        return STATUS_OK;
    StoreEntry entry;
    const char *log = NULL;
    NEED(log = path_join(scratch, node->path, LOG_FOLDER), scratch, error);
    TRY(stat_if_present(&is_table, &entry, store, log, error));
    node->is_found = !is_table;
    return STATUS_OK;
}

static Status examine_due(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const LoggedSearch *search = context;
    LoggedNode *node = search->due.items[item];
    TRY(runtime_check(search->root->runtime, error));
    if (node->is_file)
        return find_entry(&node->is_found, search->root->store, node, error);
    Arena scratch = arena_on(search->arena->budget);
    Status status = examine_folder(search, node, &scratch, error);
    arena_release(&scratch);
    return status;
}

static Status examine_all_due(LoggedSearch *search, Error *error)
{
    const DeltaTable *root = search->root;
    return requests_run_each(root->store, root->path, root->runtime, search->due.count, examine_due, search, error);
}

static Status examine_folders(LoggedSearch *search, Error *error)
{
    LoggedNode *folders = search->folders.items;
    for (size_t depth = 1;; depth++) {
        search->due.count = 0;
        for (size_t i = 1; i < search->folders.count; i++)
            if (folders[i].depth == depth && folders[i].is_chosen && folders[folders[i].parent].is_found)
                PUSH(search->due, search->arena, error, &folders[i]);
        if (!search->due.count)
            return STATUS_OK;
        TRY(examine_all_due(search, error));
    }
}

static Status examine_files(Inventory *inventory, LoggedSearch *search, Arena *scratch, Error *error)
{
    RecordCursor *cursor = NULL;
    LoggedNode *files = NULL;
    Arena *paths = NULL;
    TRY(record_set_read(&cursor, search->files, scratch, error));
    TRY(arena_child(&paths, scratch, error));
    ALLOC_RAW(files, FILES_AT_ONCE, scratch, error);
    for (size_t next = 0; next < search->file_count; arena_release(paths)) {
        for (search->due.count = 0; next < search->file_count && search->due.count < FILES_AT_ONCE; next++) {
            LoggedNode *file = &files[search->due.count];
            TRY(next_file(file, cursor, error));
            if (!search->is_chosen[next] || !search->folders.items[file->parent].is_found)
                continue;
            NEED(file->path = arena_strdup(paths, file->path), paths, error);
            PUSH(search->due, search->arena, error, file);
        }
        TRY(examine_all_due(search, error));
        for (size_t i = 0; i < search->due.count; i++) {
            search->folders.items[files[i].parent].holds_file |= files[i].is_found;
            if (files[i].is_found)
                TRY(inventory_add(inventory, files[i].path, &files[i].entry, error));
        }
    }
    return STATUS_OK;
}

/* Counts them all, and gives those that may become empty. */
static Status gather_folders(FolderTree *out, int64_t *folder_count, const LoggedSearch *search, Arena *arena,
                             Error *error)
{
    LoggedNode *folders = search->folders.items;
    bool *is_barred = NULL;
    ALLOC(is_barred, search->folders.count, search->arena, error);
    for (size_t i = search->folders.count; i-- > 1;)
        folders[folders[i].parent].holds_file |= folders[i].holds_file;
    for (size_t i = 1; i < search->folders.count; i++) {
        const LoggedNode *node = &folders[i];
        is_barred[i] = is_barred[node->parent] || (node->is_chosen && !node->is_found);
        ASSERT(!(is_barred[i] && node->is_found));
        bool exists = node->is_found && (node->holds_file || search->traits->keeps_empty_folders);
        *folder_count += exists || (node->is_needed && !is_barred[i]);
        if (!exists || node->is_needed)
            continue;
        const char *path = arena_strdup(arena, node->path);
        NEED(path, arena, error);
        PUSH(*out, arena, error, (TreeItem){.path = path});
    }
    folder_tree_sort(out);
    return STATUS_OK;
}

Status logged_tree_find(Inventory *inventory, int64_t *folder_count, RecordSet *mentions, const DeltaTable *root,
                        HiddenTest is_hidden, const void *context, Arena *arena, Error *error)
{
    *folder_count = 0;
    LoggedSearch search = {
        .root = root, .traits = store_traits(root->store, root->path), .is_hidden = is_hidden, .context = context};
    Arena *scratch = NULL;
    TRY(arena_child(&search.arena, arena, error));
    TRY(arena_child(&scratch, search.arena, error));
    TRY(record_set_new(&search.files, root->runtime, search.arena, error));
    PUSH(search.folders, search.arena, error, (LoggedNode){.path = root->path, .is_found = true});
    TRY(choose_files(&search, mentions, scratch, error));
    arena_release(scratch);
    TRY(choose_folders(&search, scratch, error));
    TRY(examine_folders(&search, error));
    TRY(examine_files(inventory, &search, scratch, error));
    TRY(gather_folders(&inventory->folders, folder_count, &search, arena, error));
    arena_release(search.arena);
    return STATUS_OK;
}
