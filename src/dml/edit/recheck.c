/* The first pass is run again as a trial: on a copy of the statement, whose table has only the suspects' files, and
 * whose clauses all delete. A row that the trial would delete is one that the statement would have found.
 *
 * 1. The trial of a DELETE by the statement's search predicates. For UPDATE and DELETE that is the answer. For MERGE
 * they sum up the source's keys, so most rows are cleared without reading the source again.
 * 2. If any row is left, the trial of the join itself.
 */
#include "dml/edit/recheck.h"

#include "dml/edit/join.h"

typedef struct {
    TableWrite write;
    Clauses clauses;
    Suspects suspects;
    Edits *edits;
} Trial;

static Status trial_new(Trial **out, const Clauses *clauses, Suspects suspects, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    Trial *trial = *out;
    const TableWrite *write = clauses->write;
    trial->suspects = suspects;
    trial->write = (TableWrite){.context = write->context, .table = write->table};
    trial->clauses = *clauses;
    trial->clauses.write = &trial->write;
    memset(&trial->clauses.list, 0, sizeof trial->clauses.list);

    Snapshot *table = NULL;
    ALLOC(table, 1, arena, error);
    *table = write->transaction.pending;
    table->properties.change_data_feed = false; /* so that the rows found aren't recorded */
    table->files = (AddFileList){0};
    for (size_t i = 0; i < suspects.count; i++)
        PUSH(table->files, arena, error, *suspects.items[i].file);
    transaction_begin(&trial->write.transaction, table, write->transaction.operation, arena);
    return STATUS_OK;
}

static Status trial_delete(Trial *trial, MergeWhen when, const BoundExpr *condition, Error *error)
{
    PUSH(trial->clauses.list, trial->write.transaction.arena, error,
         (Clause){.when = when, .action = MERGE_DELETE, .condition = condition});
    return STATUS_OK;
}

static Status trial_begin(Trial *trial, Error *error)
{
    TRY(edits_new(&trial->edits, &trial->clauses, error));
    for (size_t i = 0; i < trial->suspects.count; i++)
        trial->edits->files[i].sought = trial->suspects.items[i].rows;
    return STATUS_OK;
}

static const Suspect *trial_finding(const Trial *trial)
{
    for (size_t i = 0; i < trial->suspects.count; i++) {
        const FileEdits *file = &trial->edits->files[i];
        if (file->is_dropped || (file->changed && (!file->sought || deleted_rows_overlap(file->changed, file->sought))))
            return &trial->suspects.items[i];
    }
    return NULL;
}

/* A summary of keys may be NULL for a row that has a match, as when a key is NULL and ON compares it by <=>. */
static Status true_unless_false(const BoundExpr **predicate, Arena *arena, Error *error)
{
    const BoundExpr *operands[2] = {*predicate};
    TRY(bound_literal(&operands[1], type_of(TYPE_BOOLEAN), (Value){.integer = 1}, arena, error));
    return bound_call(predicate, "coalesce", operands, 2, arena, error);
}

static Status try_searches(const Suspect **out, const FirstPass *pass, Suspects suspects, Arena *arena, Error *error)
{
    Trial *trial = NULL;
    TRY(trial_new(&trial, pass->edits->clauses, suspects, arena, error));
    trial->clauses.source.schema = NULL;
    for (size_t i = 0; i < pass->edits->searches.count; i++) {
        const BoundExpr *predicate = pass->edits->searches.items[i].predicate;
        if (predicate && pass->source)
            TRY(true_unless_false(&predicate, arena, error));
        TRY(trial_delete(trial, WHEN_NOT_MATCHED_BY_SOURCE, predicate, error));
    }
    TRY(trial_begin(trial, error));
    TRY(edits_add_unmatched(trial->edits, error));
    *out = trial_finding(trial);
    return STATUS_OK;
}

static Status try_join(const Suspect **out, const FirstPass *pass, Suspects suspects, RecheckGoal goal, Arena *arena,
                       Error *error)
{
    const Clauses *clauses = pass->edits->clauses;
    Trial *trial = NULL;
    TRY(trial_new(&trial, clauses, suspects, arena, error));
    TRY(trial_delete(trial, WHEN_MATCHED, NULL, error));
    for (size_t i = 0; goal == FIND_ANY && i < clauses->list.count; i++)
        if (clauses->list.items[i].when == WHEN_NOT_MATCHED_BY_SOURCE)
            TRY(trial_delete(trial, WHEN_NOT_MATCHED_BY_SOURCE, clauses->list.items[i].condition, error));
    TRY(trial_begin(trial, error));
    MergeSource source = *pass->source;
    source.clauses = &trial->clauses;
    TRY(join_find_matches(trial->edits, &source, pass->on, error));
    if (clauses_have(&trial->clauses, WHEN_NOT_MATCHED_BY_SOURCE))
        TRY(edits_add_unmatched(trial->edits, error));
    *out = trial_finding(trial);
    return STATUS_OK;
}

Status recheck_rows(const Suspect **out, const FirstPass *pass, Suspects suspects, RecheckGoal goal, Error *error)
{
    ASSERT(pass->edits->searches.count > 0 && (pass->source || goal == FIND_ANY));
    *out = NULL;
    if (!suspects.count)
        return STATUS_OK;
    Arena scratch = arena_on(pass->edits->table->table.runtime->budget);
    Status status = try_searches(out, pass, suspects, &scratch, error);
    arena_release(&scratch);
    /* A summary can fail on a row that the rest of ON would have kept from it. */
    if (pass->source && (status ? status == STATUS_INVALID : *out != NULL))
        status = try_join(out, pass, suspects, goal, &scratch, error);
    arena_release(&scratch);
    return status;
}
