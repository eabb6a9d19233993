/* DROP TABLE first makes sure that it would delete nothing but the table. The folder must lie in the warehouse without
 * the help of a link, must not be behind a OneLake shortcut, and must hold neither a shortcut nor another table. A name
 * that is itself a link is removed alone.
 *
 * The table must then vanish before any of its data does. So its folder is renamed to a hidden name and emptied there,
 * or, where folders can't be renamed, its log is deleted first.
 */
#include "ddl/drop.h"

#include "base/system.h"
#include "delta/log.h"
#include "store/local/link.h"
#include "store/path.h"
#include "store/requests.h"
#include "table/folder_tree.h"

static Status check_inside(const char *path, const char *warehouse, Arena *arena, Error *error)
{
    const char *parent = NULL;
    const char *real_warehouse = NULL;
    const char *real = NULL;
    NEED(parent = path_parent(arena, path), arena, error);
    TRY(link_resolve(&parent, parent, arena, error));
    NEED(real = path_join(arena, parent, path_name(path)), arena, error);
    TRY(link_resolve(&real_warehouse, warehouse, arena, error));
    const char *as_written = path_within(path, warehouse);
    const char *as_found = path_within(real, real_warehouse);
    if (as_found && (!as_written || strcmp(as_found, as_written) == 0))
        return STATUS_OK;
    return FAIL(error, STATUS_INVALID,
                "DROP TABLE deletes only tables inside the warehouse, %s, and follows no link, but this one lies at "
                "%s. Delete the folder yourself if you mean to",
                warehouse, real);
}

static Status delete_folder(const DeltaTable *folder, Arena *arena, Error *error)
{
    FolderTree tree;
    TRY(folder_tree_list(&tree, folder, NULL, NULL, arena, error));
    for (size_t i = tree.count; i-- > 0;)
        TRY(store_remove(folder->store, tree.items[i].path, error));
    return store_remove(folder->store, folder->path, error);
}

/* The newest commit goes last. Until then the table is whole or unreadable, and never falls back to an older version.
 */
static Status delete_log(const DeltaTable *table, StringList files, Error *error)
{
    const char *newest = NULL;
    for (size_t i = files.count; !newest && i-- > 0;) {
        LogFile file;
        if (log_file_parse(&file, path_within(files.items[i], table->path) + strlen(LOG_FOLDER "/")) &&
            file.kind == LOG_COMMIT) {
            newest = files.items[i];
            files.items[i] = files.items[--files.count];
        }
    }
    TRY(table->store->remove(table->store, files.items, files.count, error));
    return newest ? store_remove(table->store, newest, error) : STATUS_OK;
}

/* The log goes first, so that no reader finds a table that lacks its files. Real folders go last. */
static Status delete_in_place(const DeltaTable *table, const FolderTree *tree, Arena *arena, Error *error)
{
    StringList log = {0}, others = {0}, folders = {0};
    PUSH(folders, arena, error, table->path);
    for (size_t i = 0; i < tree->count; i++) {
        const TreeItem *item = &tree->items[i];
        StringList *list =
            text_starts_with(text_of(path_within(item->path, table->path)), LOG_FOLDER "/") ? &log : &others;
        list = item->entry.is_folder ? &folders : list;
        PUSH(*list, arena, error, item->path);
    }
    TRY_IN(delete_log(table, log, error), error, "%s may be partly dropped; run DROP TABLE again", table->path);
    TRY_IN(table->store->remove(table->store, others.items, others.count, error), error,
           "the table is dropped, but some of its files remain in %s", table->path);
    store_remove_folders(table->store, folders.items, folders.count, table->runtime);
    return STATUS_OK;
}

Status drop_refuse_shortcut(const DeltaTable *folder, Arena *arena, Error *error)
{
    const char *shortcut = NULL;
    TRY(find_enclosing_shortcut(&shortcut, folder, arena, error));
    if (!shortcut)
        return STATUS_OK;
    return FAIL(error, STATUS_INVALID,
                "%s is a OneLake shortcut, so DROP TABLE would delete files that belong elsewhere. Delete the shortcut "
                "in Fabric, or drop the table where the shortcut points",
                shortcut);
}

Status table_drop(const DeltaTable *table, const char *warehouse, Arena *arena, Error *error)
{
    StoreEntry entry;
    TRY(check_inside(table->path, warehouse, arena, error));
    TRY(table->store->stat(table->store, table->path, &entry, error));
    if (entry.is_link) {
        TRY(store_remove(table->store, table->path, error));
        runtime_notice(table->runtime, "only the name was dropped: the table's files stay at its location");
        return STATUS_OK;
    }
    FolderTree tree;
    TRY(drop_refuse_shortcut(table, arena, error));
    TRY(folder_tree_list(&tree, table, NULL, NULL, arena, error));
    TRY(folder_tree_refuse_tables(&tree, error));
    if (!store_traits(table->store, table->path)->renames_folders)
        return delete_in_place(table, &tree, arena, error);
    Uuid id;
    DeltaTable doomed = *table;
    TRY(uuid_random(&id, error));
    int parent_size = (int)(path_name(table->path) - table->path);
    NEED(doomed.path = arena_printf(arena, "%.*s.shoal-dropped-%s", parent_size, table->path, id.text), arena, error);
    TRY(table->store->rename_folder(table->store, table->path, doomed.path, error));
    TRY_IN(delete_folder(&doomed, arena, error), error, "the table is dropped, but some of its files remain in %s",
           doomed.path);
    return STATUS_OK;
}
