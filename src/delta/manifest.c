/* Manifests are written in rounds. A round makes one list with a line for each live file, and a line without a file for
 * each folder whose manifest may have to change. Sorting the list by folder brings each manifest's lines together, and
 * the manifests that are due are then written in parallel, or deleted if they would be empty. If the log has gained a
 * commit meanwhile, another round follows.
 */
#include "delta/manifest.h"

#include <stdlib.h>

#include "delta/log.h"
#include "delta/partition.h"
#include "store/path.h"
#include "store/requests.h"

#define MANIFEST_FOLDER "_symlink_format_manifest"
#define MANIFEST_NAME "manifest"

enum { MAX_ROUNDS = 10 };

/* One line of a manifest. Without a file, it only says that the manifest is due. */
typedef struct {
    const char *folder; /* whole */
    const AddFile *file;
} ManifestLine;

typedef struct {
    const Snapshot *snapshot;
    const char *root;
    LIST_OF(ManifestLine) lines; /* by folder, with those that have no file first */
    LIST_OF(size_t) due;         /* the first line of each manifest to write */
    Arena *arena;
} Manifests;

Status manifests_check(const Snapshot *snapshot, const AddFileList *files, Error *error)
{
    if (snapshot->schema.mapping != MAPPING_NONE)
        return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_UNSUPPORTED_MANIFEST_GENERATION_WITH_COLUMN_MAPPING",
                          "a symlink manifest's readers don't know column mapping, so a table can't have both. Leave "
                          "out " PROPERTY_MANIFESTS " or " PROPERTY_MAPPING_MODE);
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].deletion_vector)
            return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_UNSUPPORTED_GENERATE_WITH_DELETION_VECTORS",
                              "%s has a deletion vector, and a symlink manifest's readers would see the deleted rows. "
                              "Run REORG TABLE ... APPLY (PURGE) first",
                              files->items[i].path);
    return STATUS_OK;
}

static Status add_line(Manifests *manifests, const StringMap *partition, const AddFile *file, Error *error)
{
    const char *folder = NULL;
    TRY(partition_folder(&folder, &manifests->snapshot->schema, partition, manifests->arena, error));
    NEED(folder = *folder ? path_join(manifests->arena, manifests->root, folder) : manifests->root, manifests->arena,
         error);
    PUSH(manifests->lines, manifests->arena, error, (ManifestLine){.folder = folder, .file = file});
    return STATUS_OK;
}

/* Makes every manifest that exists due. */
static Status add_existing(Manifests *manifests, Error *error)
{
    Store *store = manifests->snapshot->table.store;
    Arena *arena = manifests->arena;
    StringList folders = {0};
    PUSH(folders, arena, error, manifests->root);
    StoreEntryList *level = NULL;
    for (size_t i = 0, first = 0, end = 0; i < folders.count; i++) {
        if (i == end) {
            first = i;
            end = folders.count;
            ALLOC(level, end - first, arena, error);
            TRY(store_list_each(level, store, folders.items + first, end - first, arena, error));
        }
        StoreEntryList entries = level[i - first];
        for (size_t j = 0; j < entries.count; j++) {
            const StoreEntry *entry = &entries.items[j];
            if (!entry->is_folder && strcmp(entry->name, MANIFEST_NAME) == 0)
                PUSH(manifests->lines, arena, error, (ManifestLine){.folder = folders.items[i]});
            if (!entry->is_folder || entry->is_link)
                continue;
            const char *inner = path_join(arena, folders.items[i], entry->name);
            NEED(inner, arena, error);
            PUSH(folders, arena, error, inner);
        }
    }
    return STATUS_OK;
}

static Status add_changed(Manifests *manifests, const Actions *changes, Error *error)
{
    for (size_t i = 0; i < changes->adds.count; i++)
        TRY(add_line(manifests, &changes->adds.items[i].partition_values, NULL, error));
    for (size_t i = 0; i < changes->removes.count; i++)
        TRY(add_line(manifests, &changes->removes.items[i].partition_values, NULL, error));
    return STATUS_OK;
}

static int by_folder(const void *a, const void *b)
{
    const ManifestLine *x = a, *y = b;
    int order = strcmp(x->folder, y->folder);
    return order ? order : COMPARE((uintptr_t)x->file, (uintptr_t)y->file);
}

static Status format_manifest(Buffer *out, const Manifests *manifests, size_t first, Arena *arena, Error *error)
{
    const ManifestLine *lines = manifests->lines.items;
    for (size_t i = first; i < manifests->lines.count && strcmp(lines[i].folder, lines[first].folder) == 0; i++) {
        const char *path = NULL;
        if (!lines[i].file)
            continue;
        TRY(manifests_check(manifests->snapshot, &(AddFileList){.items = (AddFile *)lines[i].file, .count = 1}, error));
        TRY(table_file_path(&path, &manifests->snapshot->table, lines[i].file->path, arena, error));
        if (strpbrk(path, "\r\n"))
            return FAIL(error, STATUS_UNSUPPORTED, "a manifest can't list %s, whose name has a line break", path);
        buffer_printf(out, "%s%s\n", store_traits(manifests->snapshot->table.store, path)->uri_prefix, path);
    }
    return buffer_check(out, error);
}

static Status write_manifest(const Manifests *manifests, size_t first, Arena *arena, Error *error)
{
    Store *store = manifests->snapshot->table.store;
    const char *folder = manifests->lines.items[first].folder;
    const char *path = path_join(arena, folder, MANIFEST_NAME);
    const char *checksum = path_join(arena, folder, "." MANIFEST_NAME ".crc");
    NEED(path && checksum, arena, error);
    Buffer *content = NULL;
    TRY(buffer_in(&content, arena, error));
    TRY(format_manifest(content, manifests, first, arena, error));
    /* Hadoop keeps that beside a local file, and would reject the new content by it. */
    TRY(store_remove(store, checksum, error));
    if (content->size || (!manifests->snapshot->schema.partition_count && strcmp(folder, manifests->root) == 0))
        return store_write_all(store, path, WRITE_REPLACE, buffer_view(content), arena->budget, error);
    TRY(store_remove(store, path, error));
    Error ignored;
    (void)store->remove_folder(store, folder, &ignored); /* it stays if anything else is in it */
    return STATUS_OK;
}

static Status write_due(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const Manifests *manifests = context;
    Arena scratch = arena_on(manifests->arena->budget);
    Status status = write_manifest(manifests, manifests->due.items[item], &scratch, error);
    arena_release(&scratch);
    return status;
}

static Status write_round(const Snapshot *snapshot, const Actions *changes, Arena *arena, Error *error)
{
    const DeltaTable *table = &snapshot->table;
    Manifests manifests = {
        .snapshot = snapshot, .root = path_join(arena, table->path, MANIFEST_FOLDER), .arena = arena};
    NEED(manifests.root, arena, error);
    StoreEntry entry;
    Status status = table->store->stat(table->store, manifests.root, &entry, error);
    if (status && status != STATUS_NOT_FOUND)
        return status;
    bool writes_all = !changes || status == STATUS_NOT_FOUND;
    TRY(writes_all ? add_existing(&manifests, error) : add_changed(&manifests, changes, error));
    if (!snapshot->schema.partition_count)
        PUSH(manifests.lines, arena, error, (ManifestLine){.folder = manifests.root});
    for (size_t i = 0; i < snapshot->files.count; i++)
        TRY(add_line(&manifests, &snapshot->files.items[i].partition_values, &snapshot->files.items[i], error));
    const ManifestLine *lines = manifests.lines.items;
    if (manifests.lines.count)
        qsort(manifests.lines.items, manifests.lines.count, sizeof *lines, by_folder);
    for (size_t i = 0; i < manifests.lines.count; i++)
        if ((writes_all || !lines[i].file) && (!i || strcmp(lines[i - 1].folder, lines[i].folder) != 0))
            PUSH(manifests.due, arena, error, i);
    return requests_run_each(table->store, table->path, table->runtime, manifests.due.count, write_due, &manifests,
                             error);
}

/* A later commit's writer may have finished first, and its manifests would then be replaced by these older ones. So
 * they are written again until the log has stood still meanwhile.
 */
static Status write_until_current(const Snapshot *snapshot, const Actions *changes, Arena *arena, Error *error)
{
    for (int round = 0; round < MAX_ROUNDS; round++) {
        LogFileList later;
        TRY(manifests_check(snapshot, &(AddFileList){0}, error));
        TRY(write_round(snapshot, changes, arena, error));
        TRY(log_list(&later, &snapshot->table, snapshot->version + 1, arena, error));
        if (log_latest_version(&later) < 0)
            break;
        TRY(snapshot_refresh(&snapshot, snapshot, LATEST_VERSION, arena, error));
    }
    return STATUS_OK;
}

Status manifests_write(const Snapshot *snapshot, const Actions *changes, Error *error)
{
    Arena scratch = arena_on(snapshot->table.runtime->budget);
    Status status = write_until_current(snapshot, changes, &scratch, error);
    arena_release(&scratch);
    return status;
}
