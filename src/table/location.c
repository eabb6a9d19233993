#include "table/location.h"

#include "base/system.h"
#include "delta/log.h"
#include "delta/partition.h"
#include "store/local/link.h"
#include "store/path.h"
#include "table/folder_tree.h"

#define CLAIM_PREFIX ".shoal-creating-"

static Status check_ancestors(const DeltaTable *site, const char *path, Arena *arena, Error *error)
{
    DeltaTable above = *site;
    for (above.path = path; !path_is_top(above.path);) {
        NEED(above.path = path_parent(arena, above.path), arena, error);
        bool exists = false;
        Status status = table_exists(&exists, &above, error);
        if (status)
            return status == STATUS_IO && store_traits(site->store, path)->may_hide_parents ? STATUS_OK : status;
        if (exists)
            return FAIL(error, STATUS_INVALID,
                        "%s lies inside the table %s, whose VACUUM could delete its files. Choose a place outside it",
                        site->path, above.path);
    }
    return STATUS_OK;
}

Status site_check_outside_tables(const DeltaTable *site, Arena *arena, Error *error)
{
    const char *real = NULL;
    TRY(check_ancestors(site, site->path, arena, error));
    TRY(link_resolve(&real, site->path, arena, error));
    return strcmp(real, site->path) == 0 ? STATUS_OK : check_ancestors(site, real, arena, error);
}

/* When the oldest unfinished create began; INT64_MAX when there is none. */
static Status first_claim_ms(int64_t *out, const DeltaTable *site, Arena *arena, Error *error)
{
    const char *log = NULL;
    StoreEntryList entries;
    NEED(log = path_join(arena, site->path, LOG_FOLDER), arena, error);
    TRY(site->store->list(site->store, log, NULL, &entries, arena, error));
    *out = INT64_MAX;
    for (size_t i = 0; i < entries.count; i++)
        if (text_starts_with(text_of(entries.items[i].name), CLAIM_PREFIX))
            *out = MIN(*out, entries.items[i].modified_ms);
    return STATUS_OK;
}

static bool is_leftover(const StoreEntry *entry, int64_t claim_ms)
{
    return !entry->is_link && entry->modified_ms >= claim_ms && strstr(entry->name, OWN_FILE_MARK);
}

static Status fail_occupied(const DeltaTable *site, const TreeItem *item, Error *error)
{
    bool exists = false;
    TRY(table_exists(&exists, site, error));
    if (exists)
        return FAIL_CLASS(error, STATUS_CONFLICT, "ProtocolChangedException",
                          "another writer has just created a table at %s. Run the statement again", site->path);
    if (item->is_table)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION",
                          "%s holds the table %s, and one table never lies inside another. Choose an empty folder",
                          site->path, item->path);
    return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION",
                      "%s holds other files, such as %s, which VACUUM would delete. Choose an empty folder, or make "
                      "Parquet files a table with CONVERT TO DELTA parquet.`%s`",
                      site->path, path_within(item->path, site->path), site->path);
}

Status site_check_free(const DeltaTable *site, Arena *arena, Error *error)
{
    TRY(site_check_outside_tables(site, arena, error));
    bool is_present = false;
    StoreEntry entry;
    TRY(stat_if_present(&is_present, &entry, site->store, site->path, error));
    if (is_present && !entry.is_folder)
        return FAIL(error, STATUS_INVALID, "%s is %s, but a table is a folder. Remove it, or choose another place",
                    site->path, entry.is_link ? "a link to no folder" : "a file");
    FolderTree tree;
    int64_t claim_ms = 0;
    TRY(folder_tree_list(&tree, site, is_hidden_name, NULL, arena, error));
    TRY(first_claim_ms(&claim_ms, site, arena, error));
    for (size_t i = 0; i < tree.count; i++) {
        const TreeItem *item = &tree.items[i];
        if (item->is_table || (!is_real_folder(&item->entry) && !is_leftover(&item->entry, claim_ms)))
            return fail_occupied(site, item, error);
    }
    return STATUS_OK;
}

typedef struct {
    Store *store;
    StringList paths; /* the mark, then each folder that was made for it, innermost first */
} Claim;

static void withdraw(void *object)
{
    const Claim *claim = object;
    Error ignored;
    for (size_t i = 0; i < claim->paths.count; i++)
        if ((i ? claim->store->remove_folder : store_remove)(claim->store, claim->paths.items[i], &ignored))
            break;
}

Status site_claim(const DeltaTable *site, Arena *arena, Error *error)
{
    Claim *claim = NULL;
    Uuid id;
    const char *path = NULL;
    ALLOC(claim, 1, arena, error);
    claim->store = site->store;
    TRY(uuid_random(&id, error));
    NEED(path = arena_printf(arena, "%s/" LOG_FOLDER "/" CLAIM_PREFIX "%s", site->path, id.text), arena, error);
    bool leaves_folders = store_traits(site->store, site->path)->may_keep_empty_folders;
    for (bool is_present = false; !is_present;) {
        StoreEntry entry;
        PUSH(claim->paths, arena, error, path);
        if (!leaves_folders)
            break;
        NEED(path = path_parent(arena, path), arena, error);
        TRY(stat_if_present(&is_present, &entry, site->store, path, error));
    }
    TRY(arena_defer(arena, withdraw, claim, error));
    return store_write_all(site->store, claim->paths.items[0], WRITE_NEW, text_of(""), arena->budget, error);
}
