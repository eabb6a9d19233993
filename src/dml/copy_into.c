/* A file is loaded if the table has no record of it (table/loaded_files.h). The rows and the records go into one
 * commit, so a run that is killed has loaded either all its files or none. Of two runs that chose the same file, the
 * second to commit meets a conflict, and chooses again. Runs that share no file both commit, as appends do.
 *
 * A file that is still being written must not be recorded, since the rest of it would never be loaded. So files that
 * are empty or have a temporary name are left for a later run, and the folder is listed again just before the commit.
 */
#include "dml/copy_into.h"

#include <inttypes.h>
#include <strings.h>

#include "delta/conflicts.h"
#include "delta/digest_set.h"
#include "delta/features.h"
#include "store/path.h"

static Status take_options(CopyJob *job, StringMap *writer_options, Arena *arena, Error *error)
{
    for (size_t i = 0; i < job->request.options.count; i++) {
        StringPair option = job->request.options.items[i];
        if (names_match(option.key, "replaceWhere") || names_match(option.key, "overwriteSchema") ||
            names_match(option.key, "partitionOverwriteMode"))
            return FAIL(error, STATUS_INVALID, "COPY INTO only adds rows, so it doesn't take %s", option.key);
        if (!names_match(option.key, "force"))
            PUSH(*writer_options, arena, error, option);
        else if (!parse_bool(text_of(option.value), &job->is_forced))
            return FAIL(error, STATUS_INVALID, "the option force is true or false, not '%s'", option.value);
    }
    return STATUS_OK;
}

static Status list_files(FoundFileList *out, const CopyJob *job, Arena *arena, Error *error)
{
    return find_any_source_files(out, job->write->context->store, job->request.location, job->request.pattern, arena,
                                 error);
}

static Status keep_named(FoundFileList *files, const CopyRequest *request, Arena *arena, Error *error)
{
    FoundFileList named = {0};
    for (size_t i = 0; i < request->names.count; i++) {
        const char *path = path_join(arena, request->location, request->names.items[i]);
        NEED(path, arena, error);
        TRY(path_locate(&path, path, arena, error));
        const FoundFile *file = found_files_find(*files, path);
        if (!file)
            return FAIL_CLASS(error, STATUS_NOT_FOUND, "PATH_NOT_FOUND",
                              "FILES names '%s', but %s has no such file, or it is hidden", request->names.items[i],
                              request->location);
        PUSH(named, arena, error, *file);
    }
    found_files_sort(&named);
    if (named.count)
        *files = named;
    return STATUS_OK;
}

/* An empty folder is no error, but where it would still exist, a missing one is most likely misspelled. */
static Status check_folder_exists(const char *location, const Context *context, Error *error)
{
    StoreEntry entry;
    if (strpbrk(location, "*?[{") || !store_traits(context->store, location)->keeps_empty_folders)
        return STATUS_OK;
    Status status = context->store->stat(context->store, location, &entry, error);
    if (status == STATUS_NOT_FOUND)
        return FAIL_CLASS(error, status, "PATH_NOT_FOUND", "there is no folder or file %s; check the path", location);
    return status;
}

/* Programs give a file such a name while they write it. Under its final name it would be loaded a second time. */
static bool is_unfinished(const FoundFile *file)
{
    static const char *const ENDINGS[] = {".tmp",        ".temp",     ".part",       ".partial",
                                          ".crdownload", ".filepart", ".inprogress", "._COPYING_"};
    const char *name = path_name(file->path), *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < COUNT_OF(ENDINGS); i++)
        if (!strcasecmp(ending, ENDINGS[i]))
            return true;
    return !file->size_bytes || text_starts_with(text_of(name), "~$");
}

static Status choose_files(CopyJob *job, FoundFileList found, Arena *arena, Error *error)
{
    const Context *context = job->write->context;
    AppTransactionList *actions = &job->write->transaction.actions.app_transactions;
    const char *unfinished = NULL, *changed = NULL;
    size_t unfinished_count = 0;
    LoadedFiles loaded;
    DigestSet *seen = NULL;
    TRY(loaded_files_of(&loaded, &job->write->transaction.base->app_transactions, arena, error));
    TRY(digest_set_new(&seen, arena, error));
    for (size_t i = 0; i < found.count; i++) {
        const FoundFile *file = &found.items[i];
        AppTransaction record;
        bool is_new = false;
        if (is_unfinished(file)) {
            unfinished = unfinished_count++ ? unfinished : file->path;
            continue;
        }
        TRY(runtime_check(context->runtime, error));
        TRY(loaded_file_record(&record, context->store, file->path, file->size_bytes, file->modified_ms, arena, error));
        TRY(digest_set_add(seen, digest_append((TextDigest){0}, text_of(record.app_id)), &is_new, error));
        if (!is_new)
            continue;
        const AppTransaction *earlier = job->is_forced ? NULL : loaded_files_find(&loaded, record.app_id);
        job->skipped_count += earlier != NULL;
        if (earlier && earlier->version != record.version)
            changed = job->changed_count++ ? changed : file->path;
        if (earlier)
            continue;
        PUSH(job->files, arena, error, *file);
        PUSH(*actions, arena, error, record);
    }
    if (unfinished)
        runtime_notice(context->runtime,
                       "left %s for a later run, for being empty or having a temporary name, such as %s",
                       format_count((int64_t)unfinished_count, "file").text, unfinished);
    if (changed)
        runtime_notice(context->runtime,
                       "skipped %s whose size or time has changed since loading, such as %s. "
                       "To add all the rows of one again, name it in FILES, with COPY_OPTIONS (force = true)",
                       format_count(job->changed_count, "file").text, changed);
    return loaded_files_of(&job->records, actions, arena, error);
}

/* A table writes a row again, in a file with a new name, whenever it is changed or optimized. */
static Status refuse_files_of_tables(FoundFileList files, const Snapshot *table, Error *error)
{
    for (size_t i = 0; i < files.count; i++) {
        const FoundFile *file = &files.items[i];
        if (path_within(file->path, table->table.path))
            return FAIL(error, STATUS_INVALID, "%s lies in the table's own folder. Keep the files to load elsewhere",
                        file->path);
        if (file->table_folder)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_INVALID_FORMAT",
                              "%s is a Delta table, whose folder may hold files that it has removed. Leave it out with "
                              "PATTERN, and add its rows with INSERT",
                              file->table_folder);
    }
    return STATUS_OK;
}

Status copy_begin(CopyJob **out, const Snapshot *table, CopyRequest request, const Context *context, Arena *arena,
                  Error *error)
{
    CopyJob *job = NULL;
    StringMap writer_options = {0};
    FoundFileList found;
    ALLOC(job, 1, arena, error);
    *out = job;
    TRY(path_locate(&request.location, request.location, arena, error));
    job->request = request;
    TRY(take_options(job, &writer_options, arena, error));
    TRY(table_write_begin(&job->write, table, "COPY INTO", &writer_options, context, arena, error));
    if (table_write_is_repeat(job->write))
        return STATUS_OK;
    TRY(features_check(table, ACCESS_APPEND, error));
    TRY(refuse_delta_folder(request.location, context, arena, error));
    TRY(list_files(&found, job, arena, error));
    TRY(keep_named(&found, &request, arena, error));
    TRY(refuse_files_of_tables(found, table, error));
    if (!found.count) {
        TRY(check_folder_exists(request.location, context, error));
        runtime_notice(context->runtime, "there are no files to load at %s", request.location);
    }
    return choose_files(job, found, arena, error);
}

static Status check_unchanged(const CopyJob *job, Arena *scratch, Error *error)
{
    FoundFileList found;
    TRY(list_files(&found, job, scratch, error));
    for (const FoundFile *file = job->files.items; file < job->files.items + job->files.count; file++) {
        const FoundFile *now = found_files_find(found, file->path);
        if (!now || now->size_bytes != file->size_bytes || now->modified_ms != file->modified_ms)
            return FAIL(error, STATUS_IO,
                        "%s changed while it was being read, so nothing was loaded. Run the statement again once it is "
                        "whole. Until then, a file's name should start with . or _",
                        file->path);
    }
    return STATUS_OK;
}

static Status pass_winner(void *context, Winner winner, Error *error)
{
    const CopyJob *job = context;
    for (size_t i = 0; i < winner.actions->app_transactions.count; i++) {
        const char *id = winner.actions->app_transactions.items[i].app_id;
        if (loaded_files_find(&job->records, id))
            return conflict_with(winner, "ConcurrentTransactionException", "also loaded ", strchr(id, ':') + 1, error);
    }
    return STATUS_OK;
}

Status copy_commit(CopyJob *job, Source *rows, Alignment how, bool reads_table, Error *error)
{
    TableWrite *write = job->write;
    Transaction *transaction = &write->transaction;
    TRY(table_write_align(&rows, write, rows, how, error));
    TRY(table_write_enforce(&rows, write, NULL, error));
    TRY(table_write_rows(write, rows, (RowOrigins){0}, error));

    Arena scratch = arena_on(transaction->arena->budget);
    Status status = check_unchanged(job, &scratch, error);
    arena_release(&scratch);
    TRY(status);
    if (reads_table) {
        transaction_read_whole_table(transaction);
        transaction->is_exclusive = true;
    } else if (!job->is_forced) {
        transaction->reconciler = (Reconciler){.pass = pass_winner, .context = job};
    }
    TRY(transaction_parameter(transaction, "source", job->request.location, error));
    TRY(table_write_metrics(write, error));
    TRY(transaction_metric(transaction, "numLoadedFiles", (int64_t)job->files.count, error));
    TRY(transaction_metric(transaction, "numRejectedRows", job->rejected_count, error));
    return table_write_commit(write, error);
}
