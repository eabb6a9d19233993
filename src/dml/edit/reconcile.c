/* A statement may follow other commits if, run after them, it would do just what it did. That holds when
 *
 * 1. it would not have found any row that has come into the table: by an append, as the new version of an updated row,
 *    or because a deletion vector no longer hides it;
 * 2. every row that it changes is still live, in the same place; and
 * 3. no row has left the table that kept a MERGE from inserting. Such a row matched the source, so rule 2 covers it,
 *    unless the MERGE can leave a matched row unchanged.
 *
 * Only the net effect of those commits matters, so they are merely noted (followed_files.h) until the next attempt.
 * Then the files' vectors are compared, and the rows that came or left are read (recheck.h). A commit with
 * dataChange=false only moves rows, so it can break rule 2 alone. The same goes for a blind append under
 * WriteSerializable, which counts as coming after this statement.
 *
 * If all is well, the statement removes each of its files as that now stands in the log, and adds it with the union of
 * both sides' hidden rows. Its new data and change files stay as they are, since they hold the same rows.
 */
#include "dml/edit/reconcile.h"

#include "delta/conflicts.h"
#include "delta/likeness.h"
#include "delta/log.h"
#include "delta/stats.h"
#include "dml/edit/followed_files.h"
#include "dml/edit/report.h"

typedef struct {
    FirstPass pass;
    Transaction *transaction;
    ChangeCounts counts;
    bool minds_lost_matches; /* rule 3 needs a check of its own */
    FollowedFiles files;     /* set up at the first winner, as is what follows */
    /* For each of the snapshot's files, the state that the transaction removes; NULL if it doesn't remove the file. */
    const AddFile **removed;
    int64_t *row_counts; /* of those that it adds again with a vector, hidden rows included; otherwise 0 */
} RowReconciler;

static Status begin_following(RowReconciler *self, Error *error)
{
    const Edits *edits = self->pass.edits;
    const AddFileList *adds = &self->transaction->actions.adds;
    Arena *arena = self->transaction->arena;
    size_t count = edits->table->files.count, number = NO_FILE;
    TRY(followed_files_init(&self->files, edits->table, arena, error));
    ALLOC(self->row_counts, count, arena, error);
    ALLOC(self->removed, count, arena, error);
    for (size_t i = 0; i < count; i++)
        if (edits->files[i].is_dropped || edits->files[i].changed)
            self->removed[i] = &edits->table->files.items[i];
    for (size_t i = 0; i < adds->count; i++) {
        TRY(followed_files_find(&number, &self->files, adds->items[i].path, error));
        if (number < count)
            self->row_counts[number] = stats_row_count(&adds->items[i]);
    }
    return STATUS_OK;
}

static bool is_edited(const RowReconciler *self, size_t number)
{
    return number < self->pass.edits->table->files.count && self->removed[number];
}

/* ---- Judging ---- */

typedef struct {
    bool moves_rows; /* what seems to have come or left doesn't count */
    Suspects came, left;
    const FollowedFile *clash; /* a file that breaks rule 2 */
    Arena *arena;
} Findings;

enum { VECTORS_AHEAD = 256 };

static Status read_hidden(DeletedRows **out, const RowReconciler *self, const AddFile *file, Arena *arena, Error *error)
{
    *out = NULL;
    return file->deletion_vector
               ? deleted_rows_read(out, &self->pass.edits->table->table, file->deletion_vector, arena, error)
               : STATUS_OK;
}

static Status add_suspect(Suspects *suspects, Suspect suspect, Arena *arena, Error *error)
{
    if (suspect.rows && !deleted_rows_count(suspect.rows))
        return STATUS_OK;
    if (suspect.rows) {
        DeletedRows *copy = NULL;
        TRY(deleted_rows_difference(&copy, suspect.rows, NULL, arena, error));
        suspect.rows = copy;
    }
    PUSH(*suspects, arena, error, suspect);
    return STATUS_OK;
}

static Status examine(Findings *found, const RowReconciler *self, size_t number, Arena *scratch, Error *error)
{
    const Edits *edits = self->pass.edits;
    const FollowedFile *file = &self->files.all.items[number];
    const AddFile *before = file->before, *after = file->after;
    bool is_own = is_edited(self, number), stays = before && after && files_read_alike(before, after);
    if (stays && deletion_vector_same(before->deletion_vector, after->deletion_vector))
        return STATUS_OK;
    bool seeks_came = false, seeks_left = false, clashes = is_own && !stays;
    if (!found->moves_rows && after && (!stays || before->deletion_vector))
        TRY(edits_could_find(&seeks_came, edits, after, error));
    if (!found->moves_rows && before && self->minds_lost_matches)
        TRY(edits_could_find(&seeks_left, edits, before, error));

    DeletedRows *old = NULL, *new = NULL, *came = NULL, *left = NULL;
    if (stays && (is_own || seeks_came || seeks_left)) {
        TRY(read_hidden(&old, self, before, scratch, error));
        TRY(read_hidden(&new, self, after, scratch, error));
        TRY(deleted_rows_difference(&came, old, new, scratch, error));
        TRY(deleted_rows_difference(&left, new, old, scratch, error));
        if (is_own && self->row_counts[number])
            clashes = deleted_rows_overlap(left, edits->files[number].changed) ||
                      deleted_rows_end(left) > (uint64_t)self->row_counts[number];
        else if (is_own)
            clashes = deleted_rows_count(came) || deleted_rows_count(left);
    }
    if (clashes && !found->clash)
        found->clash = file;
    if (seeks_came)
        TRY(add_suspect(&found->came, (Suspect){.file = after, .rows = came, .number = number}, found->arena, error));
    if (seeks_left)
        TRY(add_suspect(&found->left, (Suspect){.file = before, .rows = left, .number = number}, found->arena, error));
    return STATUS_OK;
}

/* Those that `examine` may read next, of the files that have stayed. */
static void expect_vectors(const RowReconciler *self, size_t first)
{
    const AddFile *before[VECTORS_AHEAD], *after[VECTORS_AHEAD];
    size_t count = 0;
    for (size_t i = first; i < MIN(first + VECTORS_AHEAD, self->files.touched.count); i++) {
        const FollowedFile *file = &self->files.all.items[self->files.touched.items[i]];
        before[count] = file->before;
        after[count] = file->after;
        count += file->before && file->after;
    }
    deletion_vectors_expect(&self->pass.edits->table->table, before, count);
    deletion_vectors_expect(&self->pass.edits->table->table, after, count);
}

static Status check_rules(const RowReconciler *self, bool moves_rows, Arena *arena, Error *error)
{
    Findings found = {.moves_rows = moves_rows, .arena = arena};
    const FollowedFile *files = self->files.all.items;
    const Suspect *suspect = NULL;
    Arena *scratch = NULL;
    TRY(arena_child(&scratch, arena, error));
    for (size_t i = 0; i < self->files.touched.count; i++) {
        TRY(runtime_check(self->pass.edits->table->table.runtime, error));
        if (i % VECTORS_AHEAD == 0)
            expect_vectors(self, i);
        TRY(examine(&found, self, self->files.touched.items[i], scratch, error));
        arena_release(scratch);
    }
    TRY(recheck_rows(&suspect, &self->pass, found.came, FIND_ANY, error));
    if (suspect)
        return followed_file_conflict(&files[suspect->number], "ConcurrentAppendException",
                                      "added rows that this statement would have read, in ", error);
    if (found.clash)
        return followed_file_conflict(found.clash, "ConcurrentDeleteReadException",
                                      moves_rows ? "moved rows that this statement changes, out of "
                                                 : "changed rows that this statement changes, in ",
                                      error);
    if (found.left.count)
        TRY(recheck_rows(&suspect, &self->pass, found.left, FIND_MATCHED, error));
    return suspect ? followed_file_conflict(&files[suspect->number], "ConcurrentDeleteReadException",
                                            "changed rows that this statement matched, in ", error)
                   : STATUS_OK;
}

/* The statement may have failed on another writer's rows, or not have had the memory or the files to read them. A rerun
 * finds out whether that is so of the table as it now stands.
 */
static Status conflict_if_in_doubt(Status status, Error *error)
{
    if (!status || status == STATUS_CONFLICT || status == STATUS_CANCELLED || status == STATUS_IO ||
        status == STATUS_INTERNAL)
        return status;
    Error cause = *error;
    return FAIL_CLASS(error, STATUS_CONFLICT, "ConcurrentAppendException",
                      "the rows that concurrent commits changed could not be checked against this statement (%.700s). "
                      "Nothing was committed; run the statement again",
                      cause.message);
}

static Status judge(RowReconciler *self, bool moves_rows, Error *error)
{
    Arena scratch = arena_on(self->transaction->arena->budget);
    Status status = check_rules(self, moves_rows, &scratch, error);
    arena_release(&scratch);
    followed_files_settle(&self->files);
    return conflict_if_in_doubt(status, error);
}

/* A commit that only removes files has lost their rows, whatever it says. */
static bool only_moves_rows(const Actions *actions)
{
    for (size_t i = 0; i < actions->removes.count; i++)
        if (actions->removes.items[i].data_change)
            return false;
    for (size_t i = 0; i < actions->adds.count; i++)
        if (actions->adds.items[i].data_change)
            return false;
    return actions->adds.count > 0;
}

static Status pass_winner(void *context, Winner winner, Error *error)
{
    RowReconciler *self = context;
    if (!winner.actions->adds.count && !winner.actions->removes.count)
        return STATUS_OK;
    if (!self->removed)
        TRY(conflict_if_in_doubt(begin_following(self, error), error));
    if (!only_moves_rows(winner.actions) && !transaction_precedes_append(self->transaction, winner))
        return followed_files_apply(&self->files, winner, error);
    TRY(judge(self, false, error));
    TRY(followed_files_apply(&self->files, winner, error));
    return judge(self, true, error);
}

/* ---- Changing the actions ---- */

/* *out is set if the transaction removes this file in a state that it no longer has. */
static Status find_stale(const AddFile **out, size_t *number, const RowReconciler *self, const char *path, Error *error)
{
    TRY(followed_files_find(number, &self->files, path, error));
    const AddFile *now = is_edited(self, *number) ? self->files.all.items[*number].after : NULL;
    *out = now && now != self->removed[*number] ? now : NULL;
    return STATUS_OK;
}

/* Takes out the adds of the stale files, and plans their new vectors. A file that is left with no row isn't added. */
static Status replan_adds(RowReconciler *self, Error *error)
{
    const Edits *edits = self->pass.edits;
    AddFileList *adds = &self->transaction->actions.adds;
    size_t kept_count = 0, number = NO_FILE;
    for (size_t i = 0; i < adds->count; i++) {
        const AddFile *now = NULL;
        TRY(find_stale(&now, &number, self, adds->items[i].path, error));
        if (!now) {
            adds->items[kept_count++] = adds->items[i];
            continue;
        }
        DeletedRows *changed = edits->files[number].changed;
        self->counts.vectors_updated -= self->removed[number]->deletion_vector != NULL;
        if (file_hidden_row_count(now) + (int64_t)deleted_rows_count(changed) < self->row_counts[number]) {
            self->counts.vectors_updated += now->deletion_vector != NULL;
            TRY(new_vectors_add(edits->vectors, now, changed, self->row_counts[number], error));
        } else {
            self->row_counts[number] = 0;
            self->counts.vectors_added--;
            self->counts.removed_files++;
            self->counts.removed_bytes += now->size_bytes;
        }
    }
    adds->count = kept_count;
    return STATUS_OK;
}

static Status renew_removes(RowReconciler *self, Error *error)
{
    RemoveFileList *removes = &self->transaction->actions.removes;
    size_t number = NO_FILE;
    for (size_t i = 0; i < removes->count; i++) {
        RemoveFile *remove = &removes->items[i];
        const AddFile *now = NULL;
        TRY(find_stale(&now, &number, self, remove->path, error));
        if (!now)
            continue;
        self->counts.vectors_removed += (now->deletion_vector != NULL) - (remove->deletion_vector != NULL);
        *remove = remove_of(now, remove->deleted_ms, true);
        self->removed[number] = now;
    }
    return STATUS_OK;
}

/* Vectors that were written for a version which has been taken meanwhile would probably be written in vain. */
static Status check_version_is_free(const Snapshot *rebased, Error *error)
{
    bool is_taken = false;
    Arena scratch = arena_on(rebased->table.runtime->budget);
    Status status = log_has_commit(&is_taken, &rebased->table, rebased->version + 1, &scratch, error);
    arena_release(&scratch);
    return !status && is_taken ? FAIL(error, STATUS_EXISTS, "another writer took the next version") : status;
}

static Status settle(void *context, const Snapshot *rebased, Error *error)
{
    RowReconciler *self = context;
    const Edits *edits = self->pass.edits;
    if (!self->removed)
        return STATUS_OK;
    TRY(judge(self, false, error));
    TRY(check_version_is_free(rebased, error));
    TRY(replan_adds(self, error));
    TRY(renew_removes(self, error));
    TRY(new_vectors_write(edits->vectors, error));
    new_vectors_discard_unused(edits->vectors);
    return report_counts(edits->clauses->write, &self->counts, self->pass.source != NULL, error);
}

Status reconcile_by_rows(FirstPass pass, const ChangeCounts *counts, Error *error)
{
    const Clauses *clauses = pass.edits->clauses;
    Transaction *transaction = &clauses->write->transaction;
    bool is_possible = table_allows_new_vectors(pass.edits->table), changes_every_match = false;
    for (const Clause *clause = clauses->list.items; clause < clauses->list.items + clauses->list.count; clause++) {
        /* What a random condition says of a row in a trial doesn't tell what it would say in the statement. */
        is_possible &= !clause->condition || bound_is_deterministic(clause->condition);
        changes_every_match |= clause->when == WHEN_MATCHED && !clause->condition;
    }
    if (!is_possible)
        return STATUS_OK;
    RowReconciler *self = NULL;
    ALLOC(self, 1, transaction->arena, error);
    *self = (RowReconciler){.pass = pass,
                            .transaction = transaction,
                            .counts = *counts,
                            .minds_lost_matches = clauses_have(clauses, WHEN_NOT_MATCHED) && !changes_every_match};
    transaction->reconciler = (Reconciler){.pass = pass_winner, .settle = settle, .context = self};
    return STATUS_OK;
}
