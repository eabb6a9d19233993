/* UPDATE, DELETE and REPLACE WHERE. Each is run as a MERGE without a source, whose one clause is WHEN NOT MATCHED BY
 * SOURCE: no row has a match, so the clause applies wherever its condition holds. That way all the statements that
 * change rows share the code that finds them (edit/edits.c) and the code that writes the result (edit/apply.c).
 */
#include "dml/change.h"

#include "base/system.h"
#include "delta/features.h"
#include "dml/edit/queried_rows.h"
#include "dml/edit/reconcile.h"
#include "dml/edit/report.h"
#include "table/row_rules.h"

static Status find_rows(Edits **out, ChangeTarget target, const MergeClause *clause, Error *error)
{
    Clauses *clauses = NULL;
    TRY(features_check(target.write->transaction.base, ACCESS_CHANGE, error));
    ALLOC(clauses, 1, target.write->transaction.arena, error);
    *clauses = (Clauses){.write = target.write, .env = target.env, .target.qualifier = target.qualifier};
    if (target.query)
        clauses->source = target.query->values;
    TRY(table_write_load_filler(target.write, error));
    TRY(clauses_init(clauses, error));
    TRY(clauses_add(clauses, clause, error));
    TRY(edits_new(out, clauses, error));
    return target.query ? edits_add_queried(*out, target.query, error) : edits_add_unmatched(*out, error);
}

Status change_rows(AffectedRows *out, ChangeTarget target, const RowChange *change, Error *error)
{
    Transaction *transaction = &target.write->transaction;
    bool is_update = change->set.count > 0;
    MergeClause clause = {.when = WHEN_NOT_MATCHED_BY_SOURCE,
                          .condition = change->where,
                          .action = is_update ? MERGE_UPDATE : MERGE_DELETE,
                          .set = change->set};
    if (target.query)
        clause = (MergeClause){.when = WHEN_MATCHED, .action = clause.action, .set = target.query->set};
    ChangeTimes times = {.start_ms = clock_now_ms()};
    ChangeCounts counts;
    Edits *edits = NULL;
    TRY(find_rows(&edits, target, &clause, error));
    times.found_ms = clock_now_ms();
    TRY(edits_apply(&counts, edits, NULL, false, error));
    *out = (AffectedRows){.updated = counts.updated_rows, .deleted = counts.deleted_rows, .inserted = 0};
    TRY(report_predicate(transaction, change->where, error));
    TRY(transaction_metric(transaction, is_update ? "numUpdatedRows" : "numDeletedRows", out->updated + out->deleted,
                           error));
    TRY(report_files(target.write, &counts, times, false, error));
    /* A query can't be asked about another writer's rows, so its conflicts go by files. */
    return target.query ? STATUS_OK : reconcile_by_rows((FirstPass){.edits = edits}, &counts, error);
}

Status change_replace_where(ChangeTarget target, const Expr *where, Source *rows, Error *error)
{
    TableWrite *write = target.write;
    Transaction *transaction = &write->transaction;
    Condition *bounds = NULL;
    ChangeCounts counts;
    Edits *edits = NULL;
    TRY(find_rows(&edits, target,
                  &(MergeClause){.when = WHEN_NOT_MATCHED_BY_SOURCE, .condition = where, .action = MERGE_DELETE},
                  error));
    ALLOC(bounds, 1, transaction->arena, error);
    *bounds = (Condition){.kind = CONDITION_REPLACE_WHERE, .condition = edits->clauses->list.items->condition};
    TRY(expr_text(&bounds->text, where, transaction->arena, error));
    write->extra_rule = bounds;
    TRY(edits_apply(&counts, edits, rows, true, error));
    TRY(transaction_parameter(transaction, "predicate", bounds->text, error));
    TRY(transaction_metric(transaction, "numDeletedRows", counts.deleted_rows, error));
    TRY(transaction_metric(transaction, "numCopiedRows", counts.copied_rows, error));
    return transaction_metric(transaction, "numAddedChangeFiles", (int64_t)transaction->actions.changes.count, error);
}
