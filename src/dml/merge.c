/* MERGE. merge_rows, at the end, goes through these steps:
 *
 * 1. Bind. The table's schema evolves if that was asked for, and the clauses and the ON condition are bound.
 * 2. Keep the source. It is read once (edit/merge_source.h).
 * 3. Skip files. Those that the source's keys can't match are left alone (edit/join.h, which drives steps 3 to 5).
 * 4. Join. Only the columns that conditions use are read.
 * 5. Record edits. Each target row that a clause changes is noted, and nothing is written yet (edit/edits.h).
 * 6. Apply. Edits become deletion vectors or rewritten files, and the rows to insert are written (edit/apply.h).
 *
 * The caller then commits, and edit/reconcile.h deals with the commits that came first.
 */
#include "base/system.h"
#include "delta/features.h"
#include "dml/change.h"
#include "dml/edit/join.h"
#include "dml/edit/reconcile.h"
#include "dml/edit/report.h"

/* A struct with only what `path` leads to within `type`; NULL when it leads nowhere. */
static Status narrow_to_path(const Type **out, const Type *type, StringList path, Arena *arena, Error *error)
{
    ASSUME(type);
    *out = path.count ? NULL : type;
    ptrdiff_t index = path.count && type->id == TYPE_STRUCT ? type_find_field(type, path.items[0]) : -1;
    if (index < 0)
        return STATUS_OK;
    Field field = type->fields[index];
    StringList rest = {.items = path.items + 1, .count = path.count - 1};
    TRY(narrow_to_path(&field.type, field.type, rest, arena, error));
    return field.type ? type_struct(out, &field, 1, arena, error) : STATUS_OK;
}

/* The table gains those of the source's columns and fields that a clause assigns. */
static Status evolve_schema(ChangeTarget target, const MergeRequest *request, Error *error)
{
    Transaction *transaction = &target.write->transaction;
    ScopeTable named = {.qualifier = target.qualifier, .schema = transaction->base->schema.logical};
    FieldIndex columns;
    TRY(field_index_init(&columns, named.schema, transaction->arena, error));
    for (const MergeClause *clause = request->clauses.items; clause < request->clauses.items + request->clauses.count;
         clause++) {
        if (clause->star)
            TRY(table_write_merge_schema(target.write, request->source->schema, error));
        for (size_t i = 0; i < clause->set.count; i++) {
            const Type *assigned = NULL;
            TRY(narrow_to_path(&assigned, request->source->schema,
                               clauses_target_path(&named, &columns, clause->set.items[i].path), transaction->arena,
                               error));
            if (assigned)
                TRY(table_write_merge_schema(target.write, assigned, error));
        }
    }
    return STATUS_OK;
}

static Status report_clauses(Transaction *transaction, const MergeRequest *request, MergeWhen when, Error *error)
{
    static const char *const names[] = {"matchedPredicates", "notMatchedPredicates", "notMatchedBySourcePredicates"};
    static const char *const actions[] = {"update", "delete", "insert"};
    Buffer *json = NULL;
    Text text;
    TRY(buffer_in(&json, transaction->arena, error));
    json_open(json, NULL, '[');
    for (size_t i = 0; i < request->clauses.count; i++) {
        const MergeClause *clause = &request->clauses.items[i];
        const char *condition = NULL;
        if (clause->when != when)
            continue;
        json_open(json, NULL, '{');
        if (clause->condition) {
            TRY(expr_text(&condition, clause->condition, transaction->arena, error));
            json_put_string(json, "predicate", condition);
        }
        json_put_string(json, "actionType", actions[clause->action]);
        json_close(json, '}');
    }
    json_close(json, ']');
    TRY(buffer_take_text(json, &text, transaction->arena, error));
    return transaction_parameter(transaction, names[when], text.data, error);
}

static Status report_rows(const MergeSource *source, const ChangeCounts *counts, int64_t source_ms, Error *error)
{
    const Clauses *clauses = source->clauses;
    const struct {
        const char *name;
        int64_t value;
    } metrics[] = {
        {"numSourceRows", source->row_count},
        {"numOutputRows", clauses->write->written.row_count},
        {"numTargetRowsInserted", counts->inserted_rows},
        {"numTargetRowsUpdated", counts->updated_rows},
        {"numTargetRowsDeleted", counts->deleted_rows},
        {"numTargetRowsMatchedUpdated", clauses_row_count(clauses, WHEN_MATCHED, MERGE_UPDATE)},
        {"numTargetRowsMatchedDeleted", clauses_row_count(clauses, WHEN_MATCHED, MERGE_DELETE)},
        {"numTargetRowsNotMatchedBySourceUpdated",
         clauses_row_count(clauses, WHEN_NOT_MATCHED_BY_SOURCE, MERGE_UPDATE)},
        {"numTargetRowsNotMatchedBySourceDeleted",
         clauses_row_count(clauses, WHEN_NOT_MATCHED_BY_SOURCE, MERGE_DELETE)},
        {"materializeSourceTimeMs", source_ms},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        TRY(transaction_metric(&clauses->write->transaction, metrics[i].name, metrics[i].value, error));
    return STATUS_OK;
}

static Status bind_clauses(Clauses **out, ChangeTarget target, const MergeRequest *request, Error *error)
{
    TableWrite *write = target.write;
    bool only_inserts = true, evolves = request->schema_evolution || write->context->settings->schema_auto_merge;
    for (size_t i = 0; i < request->clauses.count; i++)
        only_inserts &= request->clauses.items[i].action == MERGE_INSERT;
    TRY(features_check(write->transaction.base, only_inserts ? ACCESS_APPEND : ACCESS_CHANGE, error));
    if (evolves)
        TRY(evolve_schema(target, request, error));
    ALLOC(*out, 1, write->transaction.arena, error);
    **out = (Clauses){.write = write,
                      .env = target.env,
                      .target.qualifier = target.qualifier,
                      .source = {.qualifier = request->source_qualifier, .schema = request->source->schema},
                      .evolves = evolves};
    TRY(table_write_load_filler(write, error));
    TRY(clauses_init(*out, error));
    for (size_t i = 0; i < request->clauses.count; i++)
        TRY(clauses_add(*out, &request->clauses.items[i], error));
    return STATUS_OK;
}

Status merge_rows(AffectedRows *out, ChangeTarget target, const MergeRequest *request, Error *error)
{
    TableWrite *write = target.write;
    ChangeTimes times = {.start_ms = clock_now_ms()};
    Clauses *clauses = NULL;
    JoinConditions on;
    MergeSource *source = NULL;
    Edits *edits = NULL;
    Source *inserts = NULL;
    ChangeCounts counts;
    TRY(bind_clauses(&clauses, target, request, error));
    TRY(join_conditions_bind(&on, clauses, request->on, error));
    TRY(merge_source_keep(&source, request->source, clauses, on, error));
    int64_t source_ms = clock_now_ms() - times.start_ms;

    TRY(edits_new(&edits, clauses, error));
    TRY(join_find_matches(edits, source, on, error));
    if (clauses_have(clauses, WHEN_NOT_MATCHED_BY_SOURCE))
        TRY(edits_add_unmatched(edits, error));
    times.found_ms = clock_now_ms();
    if (clauses_have(clauses, WHEN_NOT_MATCHED))
        TRY(merge_source_inserts(&inserts, source, error));
    TRY(edits_apply(&counts, edits, inserts, write->context->settings->low_shuffle_merge, error));

    *out = (AffectedRows){
        .updated = counts.updated_rows, .deleted = counts.deleted_rows, .inserted = counts.inserted_rows};
    TRY(report_predicate(&write->transaction, request->on, error));
    for (MergeWhen when = WHEN_MATCHED; when <= WHEN_NOT_MATCHED_BY_SOURCE; when++)
        TRY(report_clauses(&write->transaction, request, when, error));
    TRY(report_rows(source, &counts, source_ms, error));
    TRY(report_files(write, &counts, times, true, error));
    return reconcile_by_rows((FirstPass){.edits = edits, .source = source, .on = on}, &counts, error);
}
