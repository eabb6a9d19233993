/* A clone takes its source's definition, and names the source's data files and deletion vectors by absolute URIs. As
 * in Delta Spark, its rows get new row ids, and of the source's domains it takes only the clustering keys.
 *
 * Whatever deletes a table's files deletes only within that table's folder. So the source is safe as long as none of
 * its files lies in the clone's folder, which is checked here with links followed. Links are also followed in the
 * source's own path, because dropping a name in the warehouse removes its link.
 */
#include "maintenance/clone.h"

#include <inttypes.h>

#include "delta/deletion_vector.h"
#include "delta/features.h"
#include "maintenance/difference.h"
#include "maintenance/restore_marks.h"
#include "store/local/link.h"
#include "store/path.h"
#include "table/borrow.h"
#include "table/loaded_files.h"
#include "table/location.h"

typedef struct {
    DeltaTable source, clone; /* with links followed */
    bool replaces;            /* otherwise the clone's folder is known to hold no files */
    const char *last_folder;  /* that was found to lie outside the clone */
    Arena *scratch, *arena;
} Relocation;

static Status check_outside_clone(Relocation *relocation, const char *path, Error *error)
{
    const char *folder = NULL, *real = NULL, *clone = relocation->clone.path;
    NEED(folder = path_parent(relocation->scratch, path), relocation->scratch, error);
    if (relocation->last_folder && strcmp(folder, relocation->last_folder) == 0)
        return STATUS_OK;
    TRY(link_resolve(&real, folder, relocation->scratch, error));
    if (strcmp(real, clone) == 0 || path_within(real, clone))
        return FAIL(error, STATUS_INVALID,
                    "the source needs %s, which lies in the folder of the table to be replaced, whose VACUUM could "
                    "delete it. Use RESTORE to go back to a version, or INSERT OVERWRITE to copy the rows",
                    path);
    NEED(relocation->last_folder = arena_strdup(relocation->arena, folder), relocation->arena, error);
    return STATUS_OK;
}

static Status absolute_uri(const char **out, Relocation *relocation, const char *path, Error *error)
{
    Text root = path_root(path);
    const char *encoded = NULL;
    if (relocation->replaces)
        TRY(check_outside_clone(relocation, path, error));
    TRY(path_encode_as_hadoop(&encoded, path + root.size, relocation->scratch, error));
    NEED(*out = arena_printf(relocation->arena, "%s%.*s%s", store_traits(relocation->source.store, path)->uri_prefix,
                             TEXT_ARG(root), encoded),
         relocation->arena, error);
    return STATUS_OK;
}

static Status relocate_file(AddFile *file, Relocation *relocation, Error *error)
{
    const char *path = NULL;
    file->row_ids = (RowIds){0};
    TRY(table_file_path(&path, &relocation->source, file->path, relocation->scratch, error));
    TRY(absolute_uri(&file->path, relocation, path, error));
    if (!file->deletion_vector)
        return STATUS_OK;
    TRY(deletion_vector_path(&path, &relocation->source, file->deletion_vector, relocation->scratch, error));
    if (!path)
        return STATUS_OK;
    DeletionVector *vector = NULL;
    ALLOC(vector, 1, relocation->arena, error);
    *vector = *file->deletion_vector;
    vector->storage_type = 'p';
    file->deletion_vector = vector;
    return absolute_uri(&vector->path_or_inline, relocation, path, error);
}

static Status relocate_files(AddFileList *out, const Snapshot *source, const Snapshot *base, Arena *arena, Error *error)
{
    Relocation relocation = {
        .source = source->table, .clone = base->table, .replaces = base->version >= 0, .arena = arena};
    TRY(link_resolve(&relocation.source.path, source->table.path, arena, error));
    TRY(link_resolve(&relocation.clone.path, base->table.path, arena, error));
    if (strcmp(relocation.source.path, relocation.clone.path) == 0)
        return FAIL(error, STATUS_INVALID, "a table can't be a clone of itself. Use RESTORE to go back to a version");
    TRY(arena_child(&relocation.scratch, arena, error));
    *out = (AddFileList){.count = source->files.count, .capacity = source->files.count};
    ALLOC_RAW(out->items, out->count, arena, error);
    for (size_t i = 0; i < out->count; i++) {
        out->items[i] = source->files.items[i];
        TRY(relocate_file(&out->items[i], &relocation, error));
        arena_release(relocation.scratch);
    }
    return STATUS_OK;
}

static Status check_places(const Snapshot *base, const Snapshot *source, Arena *arena, Error *error)
{
    if (!path_root(base->table.path).size != !path_root(source->table.path).size)
        return FAIL(error, STATUS_UNSUPPORTED,
                    "a clone and its source must both be on a disk, or both in object stores. To copy the rows, use "
                    "CREATE TABLE ... LIKE, and then INSERT");
    return base->version < 0 ? site_check_free(&base->table, arena, error) : features_check(base, ACCESS_CHANGE, error);
}

static Status check_files_suit(const Transaction *transaction, const Snapshot *source, Error *error)
{
    const Snapshot *base = transaction->base, *clone = &transaction->pending;
    if (clone->schema.mapping != source->schema.mapping ||
        (base->version >= 0 && base->schema.mapping != source->schema.mapping))
        return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE",
                          "a clone must have its source's " PROPERTY_MAPPING_MODE ", and so must a table that it "
                          "replaces. Leave that property out, or choose another place");
    const char *rule = protocol_gained_file_rule(&source->protocol, &clone->protocol);
    if (rule)
        return FAIL(error, STATUS_UNSUPPORTED,
                    "the clone would have the feature %s, whose rules the source's files don't follow. Copy the rows "
                    "with CREATE TABLE ... AS SELECT",
                    rule);
    if (protocol_has(&clone->protocol, "icebergCompatV3"))
        return FAIL(error, STATUS_UNSUPPORTED,
                    "Shoal can't clone a table with the feature icebergCompatV3, whose files would show the source's "
                    "row ids. Copy the rows with CREATE TABLE ... LIKE, and then INSERT");
    return STATUS_OK;
}

static Status define(Transaction *transaction, const CloneRequest *request, Error *error)
{
    Snapshot source = *request->source;
    if (transaction->base->version >= 0) { /* identities that the replaced table gave out are not given again */
        source.version = transaction->base->version;
        TRY(restore_identity_marks(&source.schema.logical, &source, transaction->base, transaction->arena, error));
    }
    BorrowedDefinition borrowed = {
        .source = &source, .comment = request->comment, .properties = request->properties, .with_files = true};
    TRY(definition_borrow(transaction, &borrowed, error));
    return check_files_suit(transaction, &source, error);
}

static Status report(Source **out, Transaction *transaction, const CloneRequest *request, Error *error)
{
    const DifferenceFigure figures[] = {
        {"sourceTableSize", snapshot_size_bytes(request->source)},
        {"sourceNumOfFiles", (int64_t)request->source->files.count},
        {"numRemovedFiles", (int64_t)transaction->actions.removes.count},
        {"numCopiedFiles", 0},
        {"removedFilesSize", actions_removed_bytes(&transaction->actions)},
        {"copiedFilesSize", 0},
    };
    TRY(transaction_parameter(transaction, "source", request->source_name, error));
    TRY(transaction_parameter_number(transaction, "sourceVersion", request->source->version, error));
    return difference_report(out, transaction,
                             "source_table_size bigint, source_num_of_files bigint, num_removed_files bigint, "
                             "num_copied_files bigint, removed_files_size bigint, copied_files_size bigint",
                             figures, COUNT_OF(figures), error);
}

Status table_clone(Source **out, const Snapshot *base, const CloneRequest *request, Arena *arena, Error *error)
{
    const Snapshot *source = request->source;
    Transaction transaction;
    AddFileList files;
    const char *lost = NULL;
    TRY(check_places(base, source, arena, error));
    TRY(relocate_files(&files, source, base, arena, error));
    transaction_begin(&transaction, base, "CLONE", arena);
    TRY(define(&transaction, request, error));
    TRY(difference_stage(&transaction, &files, error));
    TRY(loaded_files_adopt(&transaction, source, error));
    if (!request->is_latest)
        TRY(difference_find_lost(&lost, &transaction, error));
    if (lost)
        return FAIL(error, STATUS_NOT_FOUND,
                    "version %" PRId64 " needs %s, which is gone, most likely by VACUUM. Clone a later version",
                    source->version, lost);
    CommitResult result;
    TRY(report(out, &transaction, request, error));
    TRY(transaction_commit(&transaction, &result, error));
    if (files.count)
        runtime_notice(base->table.runtime,
                       "the clone reads the files of %s, which doesn't know of it. A VACUUM or DROP of that table can "
                       "delete files that the clone needs. Polars can't read such files, and delta-rs can't change "
                       "them. To give the clone files of its own, use INSERT OVERWRITE clone SELECT * FROM clone",
                       request->source_name);
    return STATUS_OK;
}
