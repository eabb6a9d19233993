/* The second pass of UPDATE, DELETE and MERGE. Data files never change, so changing a row means taking it out of its
 * file and, for an update, writing its new version to another.
 *
 * 1. Every file with a changed row is removed from the table. If some of its rows stay, the file is either added again
 *    with a deletion vector that hides the changed ones or, if the table allows no new vectors, the rows that stay are
 *    copied to new files. A file that OPTIMIZE has laid out is instead written again by itself, with its updated rows
 *    in their places (in_place.c).
 * 2. The other copied, updated and inserted rows are written. Updated and inserted rows are checked against the table's
 *    constraints, while copied rows need not be.
 * 3. If the table has a change data feed, its files are written (change_data.c). A statement that only inserts, or only
 *    drops whole files, needs none.
 * 4. The deletion vectors are written, all into one file (new_vectors.c).
 * 5. The rows that were taken out and written are counted against what the first pass found. A difference would be a
 *    fault in Shoal, and fails the statement before it can commit.
 */
#include "dml/edit/apply.h"

#include <inttypes.h>

#include "dml/edit/change_data.h"
#include "dml/edit/in_place.h"
#include "exec/operators.h"
#include "scan/prefetch.h"

typedef struct {
    Edits *edits;
    TableWrite *write;
    Arena *arena;
    ChangeCounts counts;
    int64_t lost_rows; /* live rows taken out of their files, by a delete or an update */
    bool keeps_layout;
    /* The files with changed rows, except those dropped unread: those that are rewritten in place, and the others. */
    TargetFileNumbers in_place, edited;
    int64_t copied_rows, copied_bytes; /* of the others */
} Applier;

static Status remove_file(Applier *applier, size_t number, Error *error)
{
    const Snapshot *table = applier->edits->table;
    const FileEdits *edits = &applier->edits->files[number];
    const AddFile *file = &table->files.items[number];
    int64_t row_count = 0;
    TRY(file_row_count(&row_count, table, file, error));
    int64_t live = row_count - file_hidden_row_count(file);
    int64_t lost = edits->is_dropped ? live : (int64_t)deleted_rows_count(edits->changed);
    ASSERT(!edits->is_dropped || !edits->changed);
    ASSERT(lost <= live);
    applier->lost_rows += lost;
    applier->counts.deleted_rows += edits->is_dropped ? live : 0;
    applier->counts.vectors_removed += file->deletion_vector != NULL;
    TRY(transaction_remove(&applier->write->transaction, file, true, error));
    bool gets_vector = lost < live && table_allows_new_vectors(table);
    if (!edits->is_dropped && !gets_vector && applier->keeps_layout && in_place_suits(applier->edits, number, live)) {
        PUSH(applier->in_place, applier->arena, error, number);
    } else if (!edits->is_dropped) {
        PUSH(applier->edited, applier->arena, error, number);
        applier->copied_rows += gets_vector ? 0 : live - lost;
        applier->copied_bytes += gets_vector ? 0 : file->size_bytes;
    }
    if (gets_vector) {
        applier->counts.vectors_added++;
        applier->counts.vectors_updated += file->deletion_vector != NULL;
        return new_vectors_add(applier->edits->vectors, file, edits->changed, row_count, error);
    }
    applier->counts.copied_rows += live - lost;
    applier->counts.removed_files++;
    applier->counts.removed_bytes += file->size_bytes;
    return STATUS_OK;
}

static Status remove_files(Applier *applier, Error *error)
{
    const Edits *edits = applier->edits;
    const AddFile *all = edits->table->files.items;
    LIST_OF(const AddFile *) files = {0};
    for (size_t i = 0; i < edits->table->files.count; i++)
        if (edits->files[i].is_dropped || edits->files[i].changed)
            PUSH(files, applier->arena, error, &all[i]);
    for (size_t i = 0; i < files.count; i++) {
        look_ahead_for_counts(&edits->table->table, files.items, files.count, i);
        TRY(remove_file(applier, (size_t)(files.items[i] - all), error));
    }
    return STATUS_OK;
}

/* ---- Rows ---- */

/* Settles `columns` on the target's side. A scan gives a row's id and commit version together, so asking for the id
 * brings the version too.
 */
static Status settle_target_columns(PairColumns *columns, Arena *arena, Error *error)
{
    if (columns->has[pair_column(columns->layout->schema, PAIR_ROW_ID)])
        pair_columns_add_extra(columns, PAIR_ROW_VERSION);
    return pair_columns_settle(columns, SIDE_TARGET, arena, error);
}

static Status make_updated(void *clauses, Vector *rows, Arena *arena, Error *error)
{
    return clauses_make_rows(clauses, rows, arena, error);
}

static Status updated_rows(Source **out, const Applier *applier, Error *error)
{
    Clauses *clauses = applier->edits->clauses;
    PairColumns *columns = NULL;
    ALLOC(columns, 1, applier->arena, error);
    TRY(pair_columns_init(columns, &clauses->layout, applier->arena, error));
    clauses_mark_values(clauses, MERGE_UPDATE, columns);
    pair_columns_add_extra(columns, PAIR_FILE);
    pair_columns_add_extra(columns, PAIR_POSITION);
    TRY(settle_target_columns(columns, applier->arena, error));
    TRY(edits_read_records(out, applier->edits,
                           (EditScan){.files = applier->edited, .columns = columns, .is_rewrite = true}, applier->arena,
                           error));
    return source_map(out, *out, clauses->written, make_updated, clauses, true, applier->arena, error);
}

static Status copied_rows(Source **out, const Applier *applier, Error *error)
{
    const Edits *edits = applier->edits;
    PairColumns *columns = NULL;
    ALLOC(columns, 1, applier->arena, error);
    TRY(pair_columns_init(columns, &edits->clauses->layout, applier->arena, error));
    memset(columns->has, true, columns->layout->target_count);
    if (edits->table->schema.row_id_fields)
        pair_columns_add_extra(columns, PAIR_ROW_ID);
    TRY(settle_target_columns(columns, applier->arena, error));
    return edits_scan(
        out, edits, (EditScan){.files = applier->edited, .columns = columns, .is_rewrite = true, .hides = HIDE_CHANGED},
        applier->arena, error);
}

/* Makes *rows check the table's constraints. Rows that also go into change files are computed once and kept, so that
 * both copies have the same values, even from rand() or an identity column.
 */
static Status enforce_and_keep(Source **rows, const Applier *applier, const StringList *changed,
                               bool writes_change_data, Error *error)
{
    if (!*rows)
        return STATUS_OK;
    TRY(table_write_enforce(rows, applier->write, changed, error));
    return writes_change_data ? source_keep(rows, *rows, applier->write->context->runtime, applier->arena, error)
                              : STATUS_OK;
}

/* Rows that are about to be written together. */
typedef struct {
    Source *rows;
    RowOrigins origins;
} PendingRows;

/* Appends `more` to the gathered rows, so that they can share files. If they must stay `apart`, or have different
 * columns, the gathered rows are written first. Only the rows that are appended last may lack origins.
 */
static Status gather(PendingRows *gathered, PendingRows more, bool apart, const Applier *applier, Error *error)
{
    Source *rows = gathered->rows;
    if (!more.rows)
        return STATUS_OK;
    if (rows && !apart && rows->schema->field_count == more.rows->schema->field_count) {
        ASSERT(!more.origins.count || gathered->origins.count == rows->split_count);
        for (size_t i = 0; i < more.origins.count; i++)
            PUSH(gathered->origins, applier->arena, error, more.origins.items[i]);
        return source_concat(&gathered->rows, more.rows->schema, (Source *[]){rows, more.rows}, 2, applier->arena,
                             error);
    }
    if (rows)
        TRY(table_write_rows(applier->write, rows, gathered->origins, error));
    *gathered = more;
    return STATUS_OK;
}

static Status write_change_data(const Applier *applier, Source *updates, Source *in_place_updates, Source *inserts,
                                Error *error)
{
    TargetFileNumbers files = applier->edited;
    for (size_t i = 0; i < applier->in_place.count; i++)
        PUSH(files, applier->arena, error, applier->in_place.items[i]);
    if (updates && in_place_updates)
        TRY(source_concat(&updates, updates->schema, (Source *[]){updates, in_place_updates}, 2, applier->arena,
                          error));
    return change_data_write(applier->edits, files, updates ? updates : in_place_updates, inserts, error);
}

static Status write_rows(Applier *applier, Source *inserts, bool keeps_apart, Error *error)
{
    const Snapshot *table = applier->edits->table;
    bool writes_change_data = table->properties.change_data_feed && (applier->edited.count || applier->in_place.count);
    Source *updates = NULL;
    PendingRows gathered = {0};
    RowOrigins edited = {0};
    StringList changed;
    UpdatedRows in_place = {0};
    if (applier->in_place.count)
        TRY(in_place_rewrite(&in_place, applier->edits, applier->in_place, error));
    PendingRows moved = {.rows = in_place.moved};
    TRY(edits_add_origins(&moved.origins, applier->edits, applier->in_place, applier->arena, error));
    TRY(edits_add_origins(&edited, applier->edits, applier->edited, applier->arena, error));
    TRY(clauses_updated_columns(&changed, applier->edits->clauses, error));
    if (applier->counts.updated_rows && applier->edited.count)
        TRY(updated_rows(&updates, applier, error));
    TRY(enforce_and_keep(&updates, applier, &changed, writes_change_data, error));
    TRY(enforce_and_keep(&inserts, applier, NULL, writes_change_data, error));
    if (applier->copied_rows) {
        gathered.origins = edited;
        TRY(copied_rows(&gathered.rows, applier, error));
    }
    if (!applier->in_place.count || gathered.rows)
        runtime_begin_stage(table->table.runtime, "writing", (uint64_t)(gathered.rows ? applier->copied_bytes : 0));
    if (gathered.rows && updates && !keeps_apart)
        TRY(source_chain_splits(&gathered.rows, gathered.rows, updates, applier->arena, error));
    else
        TRY(gather(&gathered, (PendingRows){.rows = updates, .origins = edited}, true, applier, error));
    TRY(gather(&gathered, moved, keeps_apart && !updates, applier, error));
    TRY(gather(&gathered, (PendingRows){.rows = inserts}, keeps_apart && !updates && !moved.rows, applier, error));
    if (gathered.rows)
        TRY(table_write_rows(applier->write, gathered.rows, gathered.origins, error));
    return writes_change_data ? write_change_data(applier, updates, in_place.all, inserts, error) : STATUS_OK;
}

static int64_t rows_with(const Clauses *clauses, MergeAction action)
{
    return clauses_row_count(clauses, WHEN_MATCHED, action) +
           clauses_row_count(clauses, WHEN_NOT_MATCHED_BY_SOURCE, action);
}

Status edits_apply(ChangeCounts *out, Edits *edits, Source *inserts, bool keeps_apart, Error *error)
{
    Clauses *clauses = edits->clauses;
    TableWrite *write = clauses->write;
    Applier *applier = NULL;
    ALLOC(applier, 1, write->transaction.arena, error);
    *applier = (Applier){.edits = edits,
                         .write = write,
                         .arena = write->transaction.arena,
                         .keeps_layout = keeps_apart || !clauses->source.schema};
    ChangeCounts *counts = &applier->counts;
    counts->updated_rows = rows_with(clauses, MERGE_UPDATE);
    counts->deleted_rows = rows_with(clauses, MERGE_DELETE);
    TRY(edits_seal(edits, error));
    TRY(remove_files(applier, error));
    TRY(write_rows(applier, inserts, keeps_apart, error));
    TRY(new_vectors_write(edits->vectors, error));

    counts->inserted_rows = write->written.row_count - counts->copied_rows - counts->updated_rows;
    bool inserts_own_rows = inserts && !clauses->source.schema;
    *out = *counts;
    if (applier->lost_rows == counts->updated_rows + counts->deleted_rows && counts->inserted_rows >= 0 &&
        (inserts_own_rows || counts->inserted_rows == clauses_row_count(clauses, WHEN_NOT_MATCHED, MERGE_INSERT)))
        return STATUS_OK;
    return FAIL(error, STATUS_INTERNAL,
                "%" PRId64 " rows were taken out and %" PRId64 " written, which is not what the statement found, so "
                "nothing was committed; please report this",
                applier->lost_rows, write->written.row_count);
}
