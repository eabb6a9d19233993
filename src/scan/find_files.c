#include "scan/find_files.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "delta/log.h"
#include "delta/partition.h"
#include "scan/managed_folders.h"
#include "store/path.h"
#include "store/requests.h"

#define GLOB_CHARACTERS "*?[{"

enum { MAX_FOLDER_DEPTH = 32, MAX_GLOB_ALTERNATIVES = 1024, FOLDERS_PER_LANE = 8 };
enum { FILES_AHEAD = 128, MOST_WHOLE_BYTES = 1 << 20 };

typedef struct {
    const char *path;
    StringMap partition_values;
    const char *table_folder;
    size_t depth;
    const char *glob; /* the rest of the path, below the folder; NULL if all that it holds is wanted */
} SearchedFolder;

typedef struct {
    Store *store;
    FoundFileList *files;
    LIST_OF(SearchedFolder) due; /* the folders that are yet to be listed */
    Arena *arena;
    Error *error;
} SourceSearch;

static bool is_hidden(const StoreEntry *entry)
{
    return entry->name[0] == '.' || (entry->name[0] == '_' && !(entry->is_folder && strchr(entry->name, '=')));
}

static Status enter(SearchedFolder *out, SearchedFolder folder, const StoreEntry *entry, const SourceSearch *search)
{
    *out = (SearchedFolder){
        .partition_values = folder.partition_values, .table_folder = folder.table_folder, .depth = folder.depth + 1};
    NEED(out->path = path_join(search->arena, folder.path, entry->name), search->arena, search->error);
    if (out->depth > MAX_FOLDER_DEPTH)
        return FAIL(search->error, STATUS_UNSUPPORTED,
                    "%s lies over %d folders deep; look for a link that leads in a circle", out->path,
                    MAX_FOLDER_DEPTH);
    const char *equals = strchr(entry->name, '='), *name, *value;
    if (!entry->is_folder || !equals || equals == entry->name)
        return STATUS_OK;
    TRY(path_decode_uri(&name, (Text){entry->name, (size_t)(equals - entry->name)}, search->arena, search->error));
    TRY(path_decode_uri(&value, text_of(equals + 1), search->arena, search->error));
    bool is_null = !*value || strcmp(value, HIVE_NULL_PARTITION) == 0;
    return string_map_set(&out->partition_values, name, is_null ? NULL : value, search->arena, search->error);
}

static Status add_place(SourceSearch *search, SearchedFolder place, const StoreEntry *entry)
{
    if (entry->is_folder)
        PUSH(search->due, search->arena, search->error, place);
    else
        PUSH(*search->files, search->arena, search->error,
             (FoundFile){.path = place.path,
                         .size_bytes = entry->size_bytes,
                         .modified_ms = entry->modified_ms,
                         .partition_values = place.partition_values,
                         .table_folder = place.table_folder});
    return STATUS_OK;
}

/* The patterns that one with {a,b} stands for. */
static Status expand_braces(StringList *out, const char *pattern, Arena *arena, Error *error)
{
    StringList pending = {0};
    PUSH(pending, arena, error, pattern);
    for (size_t i = 0; i < pending.count; i++) {
        const char *text = pending.items[i], *close = strchr(text, '}');
        const char *open = close ? memrchr(text, '{', (size_t)(close - text)) : NULL;
        if (!open) {
            PUSH(*out, arena, error, text);
            continue;
        }
        for (const char *choice = open + 1; choice <= close; choice += strcspn(choice, ",}") + 1) {
            const char *expanded = arena_printf(arena, "%.*s%.*s%s", (int)(open - text), text,
                                                (int)strcspn(choice, ",}"), choice, close + 1);
            NEED(expanded, arena, error);
            PUSH(pending, arena, error, expanded);
            if (pending.count > MAX_GLOB_ALTERNATIVES)
                return FAIL(error, STATUS_INVALID, "a glob has over %d alternatives; use * or [a-z]",
                            MAX_GLOB_ALTERNATIVES);
        }
    }
    return STATUS_OK;
}

static bool matches_any(const StringList *patterns, const StoreEntry *entry)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        if (strcmp(pattern, entry->name) == 0 ||
            ((!is_hidden(entry) || pattern[0] == entry->name[0]) && fnmatch(pattern, entry->name, 0) == 0))
            return true;
    }
    return false;
}

static Status add_entries(SourceSearch *search, SearchedFolder folder, const StoreEntryList *entries)
{
    const char *glob = folder.glob, *rest = glob ? strchr(glob, '/') : NULL, *part = NULL;
    StringList patterns = {0};
    if (glob) {
        NEED(part = arena_copy(search->arena, glob, strcspn(glob, "/")), search->arena, search->error);
        TRY(expand_braces(&patterns, part, search->arena, search->error));
    }
    const StoreEntry *log = store_entries_find(entries, LOG_FOLDER);
    if (log && log->is_folder)
        folder.table_folder = folder.path;
    for (size_t i = 0; i < entries->count; i++) {
        const StoreEntry *entry = &entries->items[i];
        SearchedFolder inside;
        if (glob ? !matches_any(&patterns, entry) || (rest && !entry->is_folder) : is_hidden(entry))
            continue;
        TRY(enter(&inside, folder, entry, search));
        inside.glob = rest ? rest + 1 : NULL;
        TRY(add_place(search, inside, entry));
    }
    return STATUS_OK;
}

/* Lists many folders at once. The newest go first, so that links that lead in a circle soon reach the limit of depth.
 */
static Status search_from(SourceSearch *search, SearchedFolder top)
{
    Arena *arena = search->arena;
    Error *error = search->error;
    size_t most = store_traits(search->store, top.path)->parallel_requests * FOLDERS_PER_LANE;
    SearchedFolder *folders = NULL;
    const char **paths = NULL;
    StoreEntryList *entries = NULL;
    ALLOC_RAW(folders, most, arena, error);
    ALLOC_RAW(paths, most, arena, error);
    ALLOC_RAW(entries, most, arena, error);
    PUSH(search->due, arena, error, top);
    while (search->due.count) {
        size_t count = MIN(search->due.count, most);
        search->due.count -= count;
        for (size_t i = 0; i < count; i++) {
            folders[i] = search->due.items[search->due.count + i];
            paths[i] = folders[i].path;
        }
        TRY(store_list_each(entries, search->store, paths, count, arena, error));
        for (size_t i = 0; i < count; i++)
            TRY(add_entries(search, folders[i], &entries[i]));
    }
    return STATUS_OK;
}

/* Starts at the innermost folder that exists as it is spelled, since its name too may hold a glob's characters. */
static Status add_glob(SourceSearch *search, const char *path)
{
    const char *folder = path;
    Status status;
    do {
        StoreEntry entry;
        NEED(folder = path_parent(search->arena, folder), search->arena, search->error);
        status = strpbrk(folder, GLOB_CHARACTERS) ? search->store->stat(search->store, folder, &entry, search->error)
                                                  : STATUS_OK;
    } while (status == STATUS_NOT_FOUND);
    TRY(status);
    const char *glob = path + strlen(folder);
    return search_from(search, (SearchedFolder){.path = folder, .glob = glob + (*glob == '/')});
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const FoundFile *)a)->path, ((const FoundFile *)b)->path);
}

void found_files_sort(FoundFileList *files)
{
    if (files->count)
        qsort(files->items, files->count, sizeof *files->items, by_path);
}

const FoundFile *found_files_find(FoundFileList files, const char *path)
{
    return files.count ? bsearch(&(FoundFile){.path = path}, files.items, files.count, sizeof *files.items, by_path)
                       : NULL;
}

/* A pattern must not bring back what a reading of the whole folder would leave out. */
static Status add_current_matches(SourceSearch *search, const char *folder, const char *pattern)
{
    FoundFileList current, *files = search->files;
    size_t kept_count = 0;
    TRY(find_any_source_files(&current, search->store, folder, NULL, search->arena, search->error));
    TRY(search_from(search, (SearchedFolder){.path = folder, .glob = pattern}));
    for (size_t i = 0; i < files->count; i++)
        if (found_files_find(current, files->items[i].path))
            files->items[kept_count++] = files->items[i];
    files->count = kept_count;
    return STATUS_OK;
}

Status find_any_source_files(FoundFileList *out, Store *store, const char *location, const char *pattern, Arena *arena,
                             Error *error)
{
    const char *path;
    StoreEntry entry;
    *out = (FoundFileList){0};
    TRY(path_locate(&path, location, arena, error));
    SourceSearch search = {.store = store, .files = out, .arena = arena, .error = error};
    Status status = store->stat(store, path, &entry, error);
    if (status == STATUS_OK && pattern)
        TRY(add_current_matches(&search, path, pattern));
    else if (status == STATUS_OK && entry.is_folder)
        TRY(search_from(&search, (SearchedFolder){.path = path}));
    else if (status == STATUS_OK)
        TRY(add_place(&search, (SearchedFolder){.path = path}, &entry));
    else if (status != STATUS_NOT_FOUND)
        return status;
    else if (strpbrk(path, GLOB_CHARACTERS) && pattern)
        return FAIL(error, STATUS_INVALID, "%s is a glob already, so it takes no PATTERN; keep one", path);
    else if (strpbrk(path, GLOB_CHARACTERS))
        TRY(add_glob(&search, path));
    if (status == STATUS_OK && entry.is_folder && !pattern)
        TRY(keep_current_files(out, store, path, arena, error));
    found_files_sort(out);
    return STATUS_OK;
}

Status find_source_files(FoundFileList *out, Store *store, const char *location, Arena *arena, Error *error)
{
    const char *path;
    TRY(path_locate(&path, location, arena, error));
    TRY(find_any_source_files(out, store, path, NULL, arena, error));
    if (!out->count)
        return FAIL_CLASS(error, STATUS_NOT_FOUND, "PATH_NOT_FOUND", "there are no files at %s; check the path", path);
    return STATUS_OK;
}

Status fail_file_changed(const FoundFile *file, Error *error)
{
    return FAIL(error, STATUS_IO, "%s changed while it was being read; try again", file->path);
}

Status found_file_check_unchanged(const FoundFile *file, Store *store, Error *error)
{
    StoreEntry now;
    TRY(store->stat(store, file->path, &now, error));
    int64_t slack_ms = store_traits(store, file->path)->time_slack_ms;
    bool is_same = now.size_bytes == file->size_bytes && llabs(now.modified_ms - file->modified_ms) <= slack_ms;
    return is_same ? STATUS_OK : fail_file_changed(file, error);
}

typedef struct {
    FoundFileList files;
    Store *store;
} ChangeCheck;

static Status check_item(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const ChangeCheck *check = context;
    return found_file_check_unchanged(&check->files.items[item], check->store, error);
}

Status found_files_check_unchanged(FoundFileList files, Store *store, Runtime *runtime, Error *error)
{
    ChangeCheck check = {.files = files, .store = store};
    return files.count ? requests_run_each(store, files.items->path, runtime, files.count, check_item, &check, error)
                       : STATUS_OK;
}

void found_files_look_ahead(FoundFileList files, size_t number, Store *store)
{
    if (number % (FILES_AHEAD / 2) == 0)
        for (size_t i = number ? number + FILES_AHEAD / 2 : 0; i < MIN(number + FILES_AHEAD, files.count); i++)
            store->expect(store, files.items[i].path, 0,
                          files.items[i].size_bytes <= MOST_WHOLE_BYTES ? files.items[i].size_bytes : 0);
}
