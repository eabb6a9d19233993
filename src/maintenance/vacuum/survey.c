/* The survey is the marking half of a mark and sweep.
 *
 * A full survey lists the table's folder into an inventory. It reads the snapshot, its tombstones and every commit in
 * the log, and notes each mention of a file. It then settles the files' fates, by reading the mentions and the
 * inventory side by side in the order of their paths. Both can spill. A fate only ever rises, from unknown to expired
 * to needed, so the order of the mentions doesn't matter, and one reason to keep a file outweighs any number of reasons
 * to delete it.
 *
 * A lite survey reads the log first. The mentions tell logged_tree.c which paths to examine, and are then settled
 * against the inventory that it gives, by the same rules.
 *
 * A needed file that the inventory lacks may be in it under another spelling. Its path is then followed through any
 * links. The name that this ends at and the name in the log are strays, which protect every file of those names.
 */
#include "maintenance/vacuum/survey.h"

#include <inttypes.h>

#include "delta/deletion_vector.h"
#include "delta/log_stream.h"
#include "delta/tombstones.h"
#include "maintenance/vacuum/logged_tree.h"
#include "maintenance/vacuum/mentions.h"
#include "maintenance/vacuum/mirrors.h"
#include "store/local/link.h"
#include "store/path.h"

enum { COMMITS_AHEAD = 256 };

static bool is_hidden(const void *context, const char *name)
{
    const TableSchema *schema = context;
    if (name[0] != '_')
        return name[0] == '.' || strcmp(name, ICEBERG_METADATA_FOLDER) == 0;
    if (strcmp(name, "_change_data") == 0 || strcmp(name, "_delta_index") == 0)
        return false;
    /* Any column may have been a partition column before the table was unpartitioned. */
    for (size_t i = 0; i < schema->physical->field_count; i++) {
        const char *column = schema->physical->fields[i].name;
        if (text_starts_with(text_of(name), column) && name[strlen(column)] == '=')
            return false;
    }
    return true;
}

static Status add_stray_name(VacuumSurvey *survey, const char *path, Error *error)
{
    return record_set_add(survey->stray_names, record_key(path_name(path)), (Text){0}, error);
}

static Status note_missing(VacuumSurvey *survey, const Mention *mention, Arena *scratch, Error *error)
{
    const char *path = mention->path;
    if (!link_is_absent(path))
        TRY(link_resolve(&path, path, scratch, error));
    TRY(add_stray_name(survey, path, error));
    bool is_same = strcmp(path_name(path), mention->spelled_name) == 0;
    return is_same ? STATUS_OK : add_stray_name(survey, mention->spelled_name, error);
}

static Status settle_mentions(VacuumSurvey *survey, Arena *arena, Error *error)
{
    RecordCursor *mentions = NULL;
    InventoryCursor found;
    Arena *scratch = NULL;
    TRY(arena_child(&scratch, arena, error));
    TRY(record_set_read(&mentions, survey->mentions, arena, error));
    TRY(inventory_read(&found, &survey->inventory, arena, error));
    for (;; arena_release(scratch)) {
        Mention mention;
        TRY(mention_next(mentions, &mention, error));
        if (!mention.path)
            return STATUS_OK;
        while (found.file.path && strcmp(found.file.path, mention.path) < 0)
            TRY(inventory_next(&found, error));
        if (found.file.path && strcmp(found.file.path, mention.path) == 0) {
            uint8_t *known = &survey->fates[found.file.number];
            *known = mention.is_needed || *known == FATE_NEEDED ? FATE_NEEDED : FATE_EXPIRED;
        } else if (mention.is_needed) {
            TRY(note_missing(survey, &mention, scratch, error));
        }
    }
}

static Status settle_strays(VacuumSurvey *survey, Arena *scratch, Error *error)
{
    RecordSet *bearers = NULL;
    InventoryCursor found;
    TRY(record_set_new(&bearers, survey->table->table.runtime, scratch, error));
    TRY(inventory_read(&found, &survey->inventory, scratch, error));
    while (found.file.path) {
        if (survey->fates[found.file.number] != FATE_NEEDED)
            TRY(name_bearer_add(bearers, path_name(found.file.path), found.file.number, error));
        TRY(inventory_next(&found, error));
    }
    return name_bearers_flag(survey->fates, FATE_NEEDED, bearers, survey->stray_names, scratch, error);
}

static Status clear_unsettled(VacuumSurvey *survey, Error *error)
{
    Runtime *runtime = survey->table->table.runtime;
    arena_release(survey->unsettled);
    TRY(record_set_new(&survey->mentions, runtime, survey->unsettled, error));
    return record_set_new(&survey->stray_names, runtime, survey->unsettled, error);
}

static Status settle(VacuumSurvey *survey, Error *error)
{
    if (!survey->fates)
        ALLOC(survey->fates, survey->inventory.file_count, survey->arena, error);
    if (survey->inventory.file_count && !record_set_is_empty(survey->mentions))
        TRY(settle_mentions(survey, survey->unsettled, error));
    if (!record_set_is_empty(survey->stray_names))
        TRY(settle_strays(survey, survey->unsettled, error));
    return clear_unsettled(survey, error);
}

/* `spelling` is the log's own, which a writer may have failed to encode. */
static Status mark_path(VacuumSurvey *survey, const char *path, const char *spelling, Fate fate, Arena *scratch,
                        Error *error)
{
    ASSERT(fate != FATE_UNKNOWN);
    Mention mention = {.path = path, .spelled_name = path_name(spelling), .is_needed = fate == FATE_NEEDED};
    return mention_add(survey->mentions, mention, scratch, error);
}

/* A file in a store that Shoal can't reach is not in this folder, unless the folder is a copy: its name is kept. */
static Status mark_file(VacuumSurvey *survey, const char *uri, const DeletionVector *vector, Fate fate, Arena *scratch,
                        Error *error)
{
    const DeltaTable *table = &survey->table->table;
    const char *path = NULL;
    Status status = table_file_path(&path, table, uri, scratch, error);
    if (status && status != STATUS_UNSUPPORTED)
        return status;
    if (!status)
        TRY(mark_path(survey, path, uri, fate, scratch, error));
    else if (fate == FATE_NEEDED)
        TRY(add_stray_name(survey, uri, error));
    if (!vector)
        return STATUS_OK;
    TRY(deletion_vector_path(&path, table, vector, scratch, error));
    return path ? mark_path(survey, path, path, fate, scratch, error) : STATUS_OK;
}

static Fate fate_at(const VacuumSurvey *survey, int64_t time_ms)
{
    return time_ms > survey->cutoff_ms ? FATE_NEEDED : FATE_EXPIRED;
}

static Status mark_one(VacuumSurvey *survey, const char *uri, const DeletionVector *vector, Fate fate, Error *error)
{
    Arena scratch = arena_on(survey->arena->budget);
    Status status = mark_file(survey, uri, vector, fate, &scratch, error);
    arena_release(&scratch);
    return status;
}

static Status mark_live(VacuumSurvey *survey, const AddFileList *files, Error *error)
{
    for (size_t i = 0; i < files->count; i++)
        TRY(mark_one(survey, files->items[i].path, files->items[i].deletion_vector, FATE_NEEDED, error));
    return STATUS_OK;
}

/* `commit_ms` stands in for a removal time that the log leaves out. */
static Status mark_removed(VacuumSurvey *survey, const RemoveFileList *files, int64_t commit_ms, Error *error)
{
    for (size_t i = 0; i < files->count; i++) {
        const RemoveFile *file = &files->items[i];
        Fate fate = fate_at(survey, file->deleted_ms ? file->deleted_ms : commit_ms);
        TRY(mark_one(survey, file->path, file->deletion_vector, fate, error));
    }
    return STATUS_OK;
}

static Status mark_tombstones(void *survey, const RemoveFileList *tombstones, Error *error)
{
    return mark_removed(survey, tombstones, INT64_MIN, error);
}

typedef struct {
    VacuumSurvey *survey;
    int64_t commit_ms;
} CommitMarking;

static Status note_commit_time(void *context, const LogPiece *piece, Error *error)
{
    (void)error;
    const CommitInfo *info = piece->actions.commit_info;
    if (info && info->timestamp_ms)
        ((CommitMarking *)context)->commit_ms = info->timestamp_ms;
    return STATUS_OK;
}

static Status mark_piece(void *context, const LogPiece *piece, Error *error)
{
    CommitMarking *marking = context;
    VacuumSurvey *survey = marking->survey;
    const Actions *actions = &piece->actions;
    TRY(note_commit_time(marking, piece, error));
    if (piece->is_first && !piece->is_last && !actions->commit_info) /* some writers put it last */
        TRY(log_stream(&survey->table->table, piece->file, 1, COLUMNS_ALL, note_commit_time, marking, error));
    if (piece->file->version > survey->table->version)
        TRY(mark_live(survey, &actions->adds, error));
    for (size_t i = 0; i < actions->changes.count; i++)
        TRY(mark_one(survey, actions->changes.items[i].path, NULL, fate_at(survey, marking->commit_ms), error));
    return mark_removed(survey, &actions->removes, marking->commit_ms, error);
}

static Status consult_commit(VacuumSurvey *survey, const LogFile *commit, Error *error)
{
    CommitMarking marking = {.survey = survey, .commit_ms = commit->modified_ms};
    TRY(log_stream(&survey->table->table, commit, 1, COLUMNS_ALL, mark_piece, &marking, error));
    if (commit->version != survey->next_version)
        survey->reaches_cutoff = false;
    if (marking.commit_ms <= survey->cutoff_ms)
        survey->reaches_cutoff = true;
    survey->next_version = commit->version + 1;
    return STATUS_OK;
}

/* Every commit is read, since a checkpoint drops the tombstones that were past the retention of its day. */
static Status consult_commits(VacuumSurvey *survey, Error *error)
{
    Arena *scratch = NULL;
    LogFileList commits;
    TRY(arena_child(&scratch, survey->arena, error));
    TRY(log_list(&commits, &survey->table->table, survey->next_version, scratch, error));
    for (size_t i = 0; i < commits.count; i++) {
        if (i % COMMITS_AHEAD == 0)
            log_expect(&survey->table->table, commits.items + i, MIN(commits.count - i, COMMITS_AHEAD), LOG_COMMIT);
        if (commits.items[i].kind != LOG_COMMIT)
            continue;
        Status status = consult_commit(survey, &commits.items[i], error);
        if (status && status != STATUS_NOT_FOUND) /* log clean-up may have just taken it */
            return status;
    }
    arena_release(scratch);
    if (survey->next_version <= survey->table->version)
        survey->reaches_cutoff = false;
    return STATUS_OK;
}

Status survey_catch_up(VacuumSurvey *survey, Error *error)
{
    TRY(consult_commits(survey, error));
    return settle(survey, error);
}

static Status consult_log(VacuumSurvey *survey, Error *error)
{
    TRY(mark_live(survey, &survey->table->files, error));
    TRY(tombstones_visit(survey->table, (TombstoneVisitor){.visit = mark_tombstones, .context = survey}, error));
    return consult_commits(survey, error);
}

static Status survey_init(VacuumSurvey *out, const Snapshot *table, int64_t cutoff_ms, Arena *arena, Error *error)
{
    *out = (VacuumSurvey){.table = table, .cutoff_ms = cutoff_ms, .reaches_cutoff = true, .arena = arena};
    TRY(inventory_init(&out->inventory, table->table.runtime, arena, error));
    TRY(arena_child(&out->unsettled, arena, error));
    return clear_unsettled(out, error);
}

Status survey_begin(VacuumSurvey *out, const Snapshot *table, int64_t cutoff_ms, Arena *arena, Error *error)
{
    TRY(survey_init(out, table, cutoff_ms, arena, error));
    TRY(inventory_list(&out->inventory, &table->table, is_hidden, &table->schema, arena, error));
    out->folder_count = (int64_t)inventory_own_folder_count(&out->inventory);
    TRY(consult_log(out, error));
    return settle(out, error);
}

Status survey_begin_lite(VacuumSurvey *out, const Snapshot *table, int64_t cutoff_ms, Arena *arena, Error *error)
{
    TRY(survey_init(out, table, cutoff_ms, arena, error));
    TRY(consult_log(out, error));
    TRY(logged_tree_find(&out->inventory, &out->folder_count, out->mentions, &table->table, is_hidden, &table->schema,
                         arena, error));
    return settle(out, error);
}

Status survey_count_garbage(GarbageTally *out, const VacuumSurvey *survey, bool with_unknown, Error *error)
{
    Arena scratch = arena_on(survey->arena->budget);
    InventoryCursor found;
    *out = (GarbageTally){0};
    Status status = inventory_read(&found, &survey->inventory, &scratch, error);
    for (; !status && found.file.path; status = inventory_next(&found, error)) {
        if (!survey_is_garbage(survey, &found.file, with_unknown))
            continue;
        out->file_count++;
        out->size_bytes += found.file.size_bytes;
    }
    arena_release(&scratch);
    return status;
}

Status survey_spare_mirrored(VacuumSurvey *survey, bool with_unknown, Error *error)
{
    MirrorList mirrors;
    TRY(mirrors_find(&mirrors, survey->table, survey->arena, error));
    for (size_t i = 0; i < mirrors.count; i++) {
        const Mirror *mirror = &mirrors.items[i];
        GarbageTally before, after;
        TRY(survey_count_garbage(&before, survey, with_unknown, error));
        if (mirror->snapshot)
            TRY(mark_live(survey, &mirror->snapshot->files, error));
        else
            memset(survey->fates, FATE_NEEDED, survey->inventory.file_count);
        TRY(settle(survey, error));
        TRY(survey_count_garbage(&after, survey, with_unknown, error));
        size_t spared = (size_t)(before.file_count - after.file_count);
        if (spared && mirror->snapshot)
            runtime_notice(survey->table->table.runtime,
                           "keeping %s, because the table's %s metadata still shows version %" PRId64
                           ". What that version has can go once Spark or XTable has brought it up to date",
                           format_count((int64_t)spared, "file").text, mirror->format, mirror->snapshot->version);
        else if (spared)
            runtime_notice(
                survey->table->table.runtime,
                "keeping %s that the table's %s metadata may list: it shows no version "
                "that the log holds. Bring it up to date with Spark or XTable, or remove it if nothing reads it",
                format_count((int64_t)spared, "file").text, mirror->format);
    }
    return STATUS_OK;
}

bool survey_is_garbage(const VacuumSurvey *survey, const InventoryFile *file, bool with_unknown)
{
    ASSERT(file->number < survey->inventory.file_count);
    ASSERT(record_set_is_empty(survey->mentions) && record_set_is_empty(survey->stray_names));
    Fate fate = survey->fates[file->number];
    return fate == FATE_EXPIRED || (fate == FATE_UNKNOWN && with_unknown && file->modified_ms <= survey->cutoff_ms);
}
