#include "table/find_tables.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "store/path.h"
#include "table/folder_tree.h"

static Status list_all(FoundTableList *out, const DeltaTable *root, Arena *arena, Error *error)
{
    FoundTable top = {.path = root->path, .name = path_name(root->path)};
    bool is_table = false;
    FolderTree tree;
    TRY(find_enclosing_shortcut(&top.shortcut, root, arena, error));
    if (!top.shortcut)
        TRY(table_exists(&is_table, root, error));
    if (top.shortcut || is_table) {
        PUSH(*out, arena, error, top);
        return STATUS_OK;
    }
    TRY(folder_tree_seek_tables(&tree, root, arena, error));
    for (size_t i = 0; i < tree.count; i++) {
        const TreeItem *item = &tree.items[i];
        if (item->is_table || item->is_shortcut)
            PUSH(*out, arena, error,
                 (FoundTable){.path = item->path,
                              .name = path_within(item->path, root->path),
                              .shortcut = item->is_shortcut ? item->path : NULL});
    }
    return STATUS_OK;
}

/* A folder's own name may have brackets, and SQL writes finance/invoices as finance.invoices. */
static bool spells(const char *pattern, const char *folders)
{
    for (; *pattern && (*pattern == *folders || (*pattern == '.' && *folders == '/')); pattern++)
        folders++;
    return !*pattern && !*folders;
}

/* A pattern matches any run of folders in the table's path that ends below the root. So under /srv/lake, the table
 * raw/events is matched by "events", "raw", "lake/raw" and "/srv/lake/raw/ev*", whichever the user happens to type.
 * `path` is a copy, which is cut short at each folder in turn.
 */
static bool pattern_matches(const char *pattern, char *path, size_t name_start)
{
    bool matches = false;
    for (char *end = path + name_start; !matches && *end;) {
        end += 1 + strcspn(end + 1, "/");
        char kept = *end;
        *end = '\0';
        for (const char *start = path; !matches && start < end; start += strcspn(start, "/") + 1)
            matches = spells(pattern, start) || fnmatch(pattern, start, FNM_PATHNAME | FNM_CASEFOLD) == 0;
        *end = kept;
    }
    return matches;
}

/* A copy in one letter case, with each accent spelled one way. What is not UTF-8 stays as it is. NULL without memory.
 */
static char *fold(Arena *arena, const char *text)
{
    char *folded = (char *)utf8proc_NFKC_Casefold((const uint8_t *)text);
    char *copy = arena_strdup(arena, folded ? folded : text);
    free(folded);
    return copy;
}

/* Without the "./" before it and the "/" after it that a shell's completion adds. */
static char *trim_pattern(Arena *arena, const char *pattern)
{
    Text text = text_of(pattern);
    while (text_starts_with(text, "./") || text_starts_with(text, "../"))
        text = text_of(strchr(text.data, '/') + 1);
    while (text_ends_with(text, "/"))
        text.size--;
    return arena_copy(arena, text.data, text.size);
}

/* Sets is_chosen[i] to `value` for each table that one of the patterns matches. */
static Status mark_matches(bool *is_chosen, bool value, const FoundTableList *tables, const StringList *patterns,
                           const DeltaTable *root, Arena *scratch, Error *error)
{
    for (size_t p = 0; p < patterns->count; p++, arena_release(scratch)) {
        char *pattern = NULL, *path = NULL, *name = NULL;
        bool is_used = false;
        TRY(runtime_check(root->runtime, error));
        NEED(pattern = fold(scratch, patterns->items[p]), scratch, error);
        NEED(pattern = trim_pattern(scratch, pattern), scratch, error);
        for (size_t i = 0; i < tables->count; i++) {
            NEED(path = fold(scratch, tables->items[i].path), scratch, error);
            NEED(name = fold(scratch, tables->items[i].name), scratch, error);
            if (pattern_matches(pattern, path, strlen(path) - MIN(strlen(name), strlen(path)))) {
                is_chosen[i] = value;
                is_used = true;
            }
        }
        if (!is_used)
            runtime_notice(root->runtime, "the pattern '%s' matches no table. It should match a path such as %s%s",
                           patterns->items[p], tables->items[0].name,
                           strchr(pattern, ',') ? ". Commas don't separate patterns: give each by itself" : "");
    }
    return STATUS_OK;
}

static Status apply_filter(FoundTableList *tables, const DeltaTable *root, const TableFilter *filter, Arena *arena,
                           Error *error)
{
    bool *is_chosen = NULL;
    Arena *scratch = NULL;
    size_t found_count = tables->count;
    ALLOC_RAW(is_chosen, found_count, arena, error);
    memset(is_chosen, !filter->include.count, found_count);
    TRY(arena_child(&scratch, arena, error));
    TRY(mark_matches(is_chosen, true, tables, &filter->include, root, scratch, error));
    TRY(mark_matches(is_chosen, false, tables, &filter->exclude, root, scratch, error));
    tables->count = 0;
    for (size_t i = 0; i < found_count; i++)
        if (is_chosen[i])
            tables->items[tables->count++] = tables->items[i];
    if (!tables->count)
        return FAIL_CLASS(error, STATUS_NOT_FOUND, "PATH_NOT_FOUND",
                          "the patterns leave none of the %s under %s; check those to include and exclude",
                          format_count((int64_t)found_count, "table").text, root->path);
    return STATUS_OK;
}

Status find_tables(FoundTableList *out, const DeltaTable *root, const TableFilter *filter, Arena *arena, Error *error)
{
    *out = (FoundTableList){0};
    TRY(list_all(out, root, arena, error));
    if (!out->count)
        return FAIL_CLASS(error, STATUS_NOT_FOUND, "PATH_NOT_FOUND", "there are no tables under %s; check the path",
                          root->path);
    return filter ? apply_filter(out, root, filter, arena, error) : STATUS_OK;
}
