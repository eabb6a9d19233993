#include "delta/log.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json_scan.h"
#include "store/path.h"

enum { VERSION_DIGITS = 20, PART_DIGITS = 10, UUID_LETTERS = 36, INFO_HEAD_BYTES = 16 << 10 };

static bool take_number(const char **at, size_t digits, int64_t *out)
{
    if (strspn(*at, "0123456789") != digits || !parse_int64((Text){*at, digits}, out) || *out > INT64_MAX / 2)
        return false;
    *at += digits;
    return true;
}

static bool take_word(const char **at, const char *word)
{
    bool found = strncmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

/* What follows "checkpoint.": a classic, a UUID-named or a multi-part checkpoint. */
static bool parse_checkpoint_name(LogFile *file, const char *at)
{
    if (strcmp(at, "parquet") == 0)
        return true;
    if (strcspn(at, ".") == UUID_LETTERS)
        return strcmp(at + UUID_LETTERS, ".json") == 0 || strcmp(at + UUID_LETTERS, ".parquet") == 0;
    return take_number(&at, PART_DIGITS, &file->part) && take_word(&at, ".") &&
           take_number(&at, PART_DIGITS, &file->part_count) && strcmp(at, ".parquet") == 0 && file->part >= 1 &&
           file->part <= file->part_count;
}

bool log_file_parse(LogFile *out, const char *name)
{
    *out = (LogFile){.name = name, .part = 1, .part_count = 1};
    const char *at = name;
    if (!take_number(&at, VERSION_DIGITS, &out->version) || !take_word(&at, "."))
        return false;
    out->last_version = out->version;
    if (strcmp(at, "json") == 0 || strcmp(at, "crc") == 0) {
        out->kind = *at == 'j' ? LOG_COMMIT : LOG_CHECKSUM;
        return true;
    }
    if (take_word(&at, "checkpoint.")) {
        out->kind = LOG_CHECKPOINT;
        return parse_checkpoint_name(out, at);
    }
    out->kind = LOG_COMPACTION;
    return take_number(&at, VERSION_DIGITS, &out->last_version) && strcmp(at, ".compacted.json") == 0 &&
           out->last_version >= out->version;
}

char *log_path(Arena *arena, const DeltaTable *table, const char *name)
{
    return arena_printf(arena, "%s/" LOG_FOLDER "%s%s", table->path, *name ? "/" : "", name);
}

char *log_version_path(Arena *arena, const DeltaTable *table, int64_t version, const char *suffix)
{
    return arena_printf(arena, "%s/" LOG_FOLDER "/%020" PRId64 "%s", table->path, version, suffix);
}

Status log_list(LogFileList *out, const DeltaTable *table, int64_t first_version, Arena *arena, Error *error)
{
    *out = (LogFileList){0};
    char after[VERSION_DIGITS + 1];
    (void)snprintf(after, sizeof after, "%020" PRId64, first_version);
    const char *folder = log_path(arena, table, "");
    NEED(folder, arena, error);
    StoreEntryList entries;
    TRY(table->store->list(table->store, folder, first_version ? after : NULL, &entries, arena, error));
    return log_files_among(out, &entries, arena, error);
}

Status log_files_among(LogFileList *out, const StoreEntryList *entries, Arena *arena, Error *error)
{
    *out = (LogFileList){0};
    for (size_t i = 0; i < entries->count; i++) {
        const StoreEntry *entry = &entries->items[i];
        LogFile file;
        if (entry->is_folder || !log_file_parse(&file, entry->name))
            continue;
        /* Only a commit is written atomically by all; any other file may be what a crash left. */
        if (!entry->size_bytes && file.kind != LOG_COMMIT)
            continue;
        file.size_bytes = entry->size_bytes;
        file.modified_ms = entry->modified_ms;
        PUSH(*out, arena, error, file);
    }
    return STATUS_OK;
}

int64_t log_checkpoint_hint(const DeltaTable *table)
{
    Arena scratch = arena_on(table->runtime->budget);
    const char *path = log_path(&scratch, table, LAST_CHECKPOINT_NAME);
    Error ignored;
    Text content;
    StoreEntry entry;
    int64_t version;
    if (!path || table->store->stat_entry(table->store, path, &entry, &ignored) ||
        store_read_sized(table->store, path, entry.size_bytes, &content, &scratch, &ignored) ||
        !parse_int64(json_scan_find(content, "version"), &version))
        version = 0;
    arena_release(&scratch);
    return MAX(version, 0);
}

/* The place of the first file of `version` or later. */
static size_t first_of_version(const LogFileList *listing, int64_t version)
{
    size_t low = 0, high = listing->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (listing->items[middle].version < version)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const LogFile *find_file(const LogFileList *listing, int64_t version, LogFileKind kind)
{
    for (size_t i = first_of_version(listing, version); i < listing->count && listing->items[i].version == version; i++)
        if (listing->items[i].kind == kind)
            return &listing->items[i];
    return NULL;
}

const LogFile *log_find_commit(const LogFileList *listing, int64_t version)
{
    return find_file(listing, version, LOG_COMMIT);
}

const LogFile *log_find_checksum(const LogFileList *listing, int64_t version)
{
    return find_file(listing, version, LOG_CHECKSUM);
}

static bool is_part_of(const LogFile *file, const LogFile *last_part)
{
    if (last_part->part_count == 1)
        return file == last_part;
    return file->kind == LOG_CHECKPOINT && file->version == last_part->version &&
           file->part_count == last_part->part_count;
}

int64_t log_find_checkpoint(const LogFileList *listing, int64_t version, const LogFile **last_part)
{
    for (size_t i = version == INT64_MAX ? listing->count : first_of_version(listing, version + 1); i-- > 0;) {
        const LogFile *file = &listing->items[i];
        if (file->kind != LOG_CHECKPOINT || file->part != file->part_count)
            continue;
        int64_t parts = 0;
        for (size_t j = first_of_version(listing, file->version); j <= i; j++)
            parts += is_part_of(&listing->items[j], file);
        if (parts != file->part_count)
            continue;
        if (last_part)
            *last_part = file;
        return file->version;
    }
    return -1;
}

int64_t log_latest_version(const LogFileList *listing)
{
    int64_t latest = log_find_checkpoint(listing, INT64_MAX, NULL);
    for (size_t i = 0; i < listing->count; i++)
        if (listing->items[i].kind == LOG_COMMIT || listing->items[i].kind == LOG_COMPACTION)
            latest = MAX(latest, listing->items[i].last_version);
    return latest;
}

int64_t log_earliest_version(const LogFileList *listing)
{
    if (log_find_commit(listing, 0))
        return 0;
    int64_t earliest = -1;
    for (int64_t found = INT64_MAX; (found = log_find_checkpoint(listing, found - 1, NULL)) >= 0;)
        earliest = found;
    return earliest;
}

Status log_has_commit(bool *out, const DeltaTable *table, int64_t version, Arena *arena, Error *error)
{
    StoreEntry entry;
    const char *path = log_version_path(arena, table, version, ".json");
    NEED(path, arena, error);
    Status status = table->store->stat(table->store, path, &entry, error);
    *out = status == STATUS_OK;
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

Status log_check_no_lost_end(const LogFileList *listing, const DeltaTable *table, Arena *arena, Error *error)
{
    const LogFile *last = listing->count ? &listing->items[listing->count - 1] : NULL;
    bool is_there = !last || last->kind != LOG_CHECKSUM || last->version <= log_latest_version(listing);
    if (!is_there)
        TRY(log_has_commit(&is_there, table, last->version, arena, error));
    if (is_there)
        return STATUS_OK;
    return FAIL_CLASS(error, STATUS_CORRUPT, "DELTA_VERSIONS_NOT_CONTIGUOUS",
                      "the commit of version %" PRId64 " is missing from %s/" LOG_FOLDER ", though its checksum is "
                      "there. Restore it from a copy or, if it was deleted on purpose, delete %s too",
                      last->version, table->path, last->name);
}

static bool has_all_commits(const LogFileList *listing, const LogFile *compaction)
{
    int64_t version = compaction->version;
    while (version <= compaction->last_version && log_find_commit(listing, version))
        version++;
    return version > compaction->last_version;
}

/* Some writers have left the actions in a compaction unreconciled, so one only stands in for commits that are gone. */
Status log_segment_extend(LogSegment *segment, const LogFileList *listing, int64_t first, int64_t last, Arena *arena,
                          Error *error)
{
    for (int64_t next = first; next <= last;) {
        const LogFile *longest = log_find_commit(listing, next);
        for (size_t i = first_of_version(listing, next); i < listing->count && listing->items[i].version == next; i++) {
            const LogFile *file = &listing->items[i];
            if (file->kind == LOG_COMPACTION && file->last_version <= last &&
                (!longest || file->last_version > longest->last_version) && !has_all_commits(listing, file))
                longest = file;
        }
        if (!longest)
            return FAIL(error, STATUS_NOT_FOUND, "the commit of version %" PRId64 " is missing", next);
        PUSH(segment->files, arena, error, *longest);
        next = longest->last_version + 1;
    }
    return STATUS_OK;
}

Status log_segment_find(LogSegment *out, const LogFileList *listing, int64_t version, int64_t checkpoint_limit,
                        Arena *arena, Error *error)
{
    const LogFile *last_part = NULL;
    *out = (LogSegment){.checkpoint_version = log_find_checkpoint(listing, MIN(version, checkpoint_limit), &last_part)};
    for (const LogFile *file = listing->items; last_part && file <= last_part; file++)
        if (is_part_of(file, last_part))
            PUSH(out->files, arena, error, *file);
    ASSERT(!last_part || (int64_t)out->files.count == last_part->part_count);
    return log_segment_extend(out, listing, out->checkpoint_version + 1, version, arena, error);
}

Status log_read_json(Actions *actions, const DeltaTable *table, const char *path, Arena *arena, Error *error)
{
    return log_read_sized(actions, table, path, -1, arena, error);
}

Status log_read_sized(Actions *actions, const DeltaTable *table, const char *path, int64_t size_bytes, Arena *arena,
                      Error *error)
{
    Arena scratch = arena_on(arena->budget);
    Text lines;
    Status status = store_read_sized(table->store, path, size_bytes, &lines, &scratch, error);
    if (!status && (status = actions_parse(actions, lines, arena, error)))
        error_add_context(error, "%s", path);
    arena_release(&scratch);
    return status;
}

void log_expect(const DeltaTable *table, const LogFile *files, size_t count, LogFileKind kind)
{
    if (!store_traits(table->store, table->path)->reads_ahead)
        return;
    Arena scratch = arena_on(table->runtime->budget);
    for (size_t i = 0; i < count; i++) {
        const char *path = files[i].kind == kind ? log_path(&scratch, table, files[i].name) : NULL;
        if (path)
            table->store->expect(table->store, path, 0, files[i].size_bytes);
    }
    arena_release(&scratch);
}

void log_expect_commits(const DeltaTable *table, const LogFileList *listing, int64_t first, int64_t last)
{
    size_t start = first_of_version(listing, first), end = first_of_version(listing, last + 1);
    if (start < end)
        log_expect(table, listing->items + start, end - start, LOG_COMMIT);
}

void log_expect_commit_infos(const DeltaTable *table, const LogFile *commits, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        LogFile head = commits[i];
        head.size_bytes = MIN(head.size_bytes, INFO_HEAD_BYTES);
        log_expect(table, &head, 1, LOG_COMMIT);
    }
}

Status log_read_commit(Actions *out, const DeltaTable *table, int64_t version, int64_t size_bytes, Arena *arena,
                       Error *error)
{
    *out = (Actions){0};
    const char *path = log_version_path(arena, table, version, ".json");
    NEED(path, arena, error);
    return log_read_sized(out, table, path, size_bytes, arena, error);
}

/* The first line that is a commitInfo; empty for none. */
static Text find_commit_info(Text lines)
{
    for (size_t at = 0; at < lines.size;) {
        const char *start = lines.data + at, *end = memchr(start, '\n', lines.size - at);
        Text line = {start, end ? (size_t)(end - start) : lines.size - at};
        if (memmem(line.data, line.size, "commitInfo", strlen("commitInfo")) &&
            !json_scan_is_null(json_scan_find(line, "commitInfo")))
            return line;
        at += line.size + 1;
    }
    return (Text){0};
}

/* Most writers put it first, so the file's head is tried before the whole. */
static Status read_commit_info_line(Text *out, const DeltaTable *table, const LogFile *commit, Arena *arena,
                                    Error *error)
{
    const char *path = log_path(arena, table, commit->name);
    NEED(path, arena, error);
    size_t size = (size_t)MIN(commit->size_bytes, INFO_HEAD_BYTES);
    char *head;
    ALLOC_RAW(head, size, arena, error);
    TRY(table->store->read(table->store, path, 0, size, head, error));
    *out = find_commit_info((Text){head, size});
    if (size == (size_t)commit->size_bytes || (out->size && out->data + out->size < head + size))
        return STATUS_OK;
    Text lines;
    TRY(store_read_all(table->store, path, &lines, arena, error));
    *out = find_commit_info(lines);
    return STATUS_OK;
}

Status log_read_commit_info(CommitInfo *out, const DeltaTable *table, const LogFile *commit, Arena *arena, Error *error)
{
    Arena scratch = arena_on(arena->budget);
    Actions actions = {0};
    Text line;
    Status status = read_commit_info_line(&line, table, commit, &scratch, error);
    if (!status)
        status = actions_parse(&actions, line, arena, error);
    arena_release(&scratch);
    *out = actions.commit_info ? *actions.commit_info : (CommitInfo){0};
    return status;
}
