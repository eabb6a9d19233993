#include "dml/edit/edits.h"

#include "scan/file_stream.h"
#include "scan/prefetch.h"

enum { LOCKS_PER_THREAD = 16 };

Status edits_could_find(bool *out, const Edits *edits, const AddFile *file, Error *error)
{
    Arena scratch = arena_on(edits->table->table.runtime->budget);
    Status status = STATUS_OK;
    Match match = MATCH_NONE;
    for (size_t i = 0; !status && match == MATCH_NONE && i < edits->searches.count; i++)
        status = file_pruner_match(&match, &edits->searches.items[i].pruner, file, &scratch, error);
    arena_release(&scratch);
    *out = match != MATCH_NONE;
    return status;
}

static Status could_match(void *edits, const AddFile *file, bool *out, Error *error)
{
    return edits_could_find(out, edits, file, error);
}

Status edits_new(Edits **out, Clauses *clauses, Error *error)
{
    ASSERT(clauses->list.count > 0);
    Transaction *transaction = &clauses->write->transaction;
    Arena *arena = transaction->arena;
    Runtime *runtime = clauses->write->context->runtime;
    Edits *edits = NULL;
    ALLOC(edits, 1, arena, error);
    *edits = (Edits){.clauses = clauses, .table = &transaction->pending};
    ALLOC(edits->files, edits->table->files.count, arena, error);
    edits->lock_count = MIN(edits->table->files.count, LOCKS_PER_THREAD * pool_thread_count(runtime->pool));
    ALLOC(edits->locks, edits->lock_count, arena, error);
    for (size_t i = 0; i < edits->lock_count; i++) {
        edits->locks[i] = (BitmapLock){.lock = PTHREAD_MUTEX_INITIALIZER};
        TRY(arena_child(&edits->locks[i].arena, arena, error));
    }
    TRY(pair_columns_init(&edits->recorded, &clauses->layout, arena, error));
    clauses_mark_values(clauses, MERGE_UPDATE, &edits->recorded);
    pair_columns_add_extra(&edits->recorded, PAIR_FILE);
    pair_columns_add_extra(&edits->recorded, PAIR_POSITION);
    pair_columns_add_extra(&edits->recorded, PAIR_CLAUSE);
    TRY(pair_columns_settle(&edits->recorded, SIDE_SOURCE, arena, error));
    TRY(new_vectors_new(&edits->vectors, clauses->write, error));
    transaction_read_where(transaction, could_match, edits);
    *out = edits;
    TRY(clauses_reserve_for_rows(&edits->record_memory, clauses, error));
    return buckets_new(&edits->records, edits->recorded.dense, edits->record_memory->size_bytes, runtime, arena, error);
}

Status edits_seal(Edits *edits, Error *error)
{
    reservation_shrink(edits->record_memory, buckets_size_bytes(edits->records));
    return buckets_seal(edits->records, error);
}

Status edits_search(PrunedFiles *out, Edits *edits, const BoundExpr *predicate, Arena *arena, Error *error)
{
    Transaction *transaction = &edits->clauses->write->transaction;
    FilePruner pruner;
    TRY(file_pruner_init(&pruner, edits->table, predicate, transaction->arena, error));
    PUSH(edits->searches, transaction->arena, error, (TargetSearch){.predicate = predicate, .pruner = pruner});
    TRY(scan_prune(out, edits->table, predicate, arena, error));
    for (size_t i = 0; i < out->files.count; i++) {
        size_t number = out->numbers[i];
        if (!edits->files[number].is_read)
            TRY(transaction_read_file(transaction, &edits->table->files.items[number], error));
        edits->files[number].is_read = true;
    }
    runtime_begin_stage(edits->table->table.runtime, "finding rows", (uint64_t)out->size_bytes);
    return STATUS_OK;
}

/* ---- Scanning ---- */

typedef struct {
    Source source;
    const Edits *edits;
    EditScan scan;
    ScanSpec spec;
    LookAhead *ahead;
} EditSource;

static AheadPart file_at(const void *context, size_t split)
{
    const EditSource *self = context;
    size_t number = self->scan.files.items[split];
    const FileEdits *file = &self->edits->files[number];
    return (AheadPart){.add = &self->edits->table->files.items[number],
                       .needed_rows = self->scan.needs_only_changed ? file->changed : file->sought};
}

static Status open_file(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    const EditSource *self = (const EditSource *)source;
    const Snapshot *table = self->edits->table;
    size_t number = self->scan.files.items[split];
    const FileEdits *edits = &self->edits->files[number];
    const DeletedRows *hidden = self->scan.hides == HIDE_MATCHED   ? edits->matched
                                : self->scan.hides == HIDE_CHANGED ? edits->changed
                                                                   : NULL;
    DataFile file;
    look_ahead_from(self->ahead, split);
    TRY(data_file_open(&file, table, &table->files.items[number], arena, error));
    if (hidden)
        TRY(data_file_hide(&file, hidden, arena, error));
    DataFileRange range = {.row_count = file.parquet->metadata.num_rows,
                           .file_number = (int32_t)number,
                           .allow_coded = allow_coded,
                           .needed_rows = file_at(self, split).needed_rows};
    TRY(data_file_read(out, &file, self->spec, range, arena, error));
    return scan_stream_report(out, table->table.runtime, file.add->size_bytes, arena, error);
}

Status edits_scan(Source **out, const Edits *edits, EditScan scan, Arena *arena, Error *error)
{
    const PairLayout *layout = &edits->clauses->layout;
    const bool *has = scan.columns->has;
    size_t *columns = NULL;
    ALLOC(columns, layout->target_count, arena, error);
    ScanSpec spec = {.columns = columns,
                     .with_row_ids = has[pair_column(layout->schema, PAIR_ROW_ID)],
                     .with_positions = has[pair_column(layout->schema, PAIR_POSITION)],
                     .predicate = scan.predicate,
                     .is_rewrite = scan.is_rewrite};
    for (size_t i = 0; i < layout->target_count; i++)
        if (has[i])
            columns[spec.column_count++] = i;
    ASSERT(scan.columns->dense->field_count ==
           spec.column_count + (spec.with_row_ids ? 2 : 0) + (spec.with_positions ? 2 : 0));
    EditSource *self = NULL;
    ALLOC(self, 1, arena, error);
    *self = (EditSource){.source = {.schema = scan.columns->dense, .split_count = scan.files.count, .open = open_file},
                         .edits = edits,
                         .scan = scan,
                         .spec = spec,
                         .ahead = NULL};
    *out = &self->source;
    return look_ahead_new(&self->ahead, edits->table, &self->spec, scan.files.count, file_at, self, arena, error);
}

Status edits_add_origins(RowOrigins *origins, const Edits *edits, TargetFileNumbers files, Arena *arena, Error *error)
{
    for (size_t i = 0; i < files.count; i++)
        PUSH(*origins, arena, error, &edits->table->files.items[files.items[i]]);
    return STATUS_OK;
}

/* ---- Adding ---- */

/* Adds rows [start, end), which are of one file, to its `matched` if `is_first` is given, and otherwise to `changed`.
 */
static Status mark_run(FileEdits *file, const Vector *positions, size_t start, size_t end, uint8_t *is_first,
                       Arena *arena, Error *error)
{
    DeletedRows **rows = is_first ? &file->matched : &file->changed;
    if (!*rows)
        TRY(deleted_rows_new(rows, arena, error));
    for (size_t i = start; i < end; i++) {
        uint64_t position = (uint64_t)vector_get(positions, i).integer;
        if (is_first)
            is_first[i] = !deleted_rows_contain(*rows, position);
        ASSERT(is_first || !deleted_rows_contain(*rows, position)); /* no row is changed twice */
        TRY(deleted_rows_add(*rows, position, error));
    }
    return STATUS_OK;
}

Status edits_add_matches(Edits *edits, const Vector *pairs, uint8_t *is_first, Error *error)
{
    const Vector *files = pair_extra(pairs, PAIR_FILE), *positions = pair_extra(pairs, PAIR_POSITION);
    ASSERT(files->type && positions->type);
    for (size_t start = 0, end = 0; start < pairs->count; start = end) {
        int64_t number = vector_get(files, start).integer;
        while (end < pairs->count && vector_get(files, end).integer == number)
            end++;
        BitmapLock *guard = &edits->locks[(size_t)number % edits->lock_count];
        pthread_mutex_lock(&guard->lock);
        Status status = mark_run(&edits->files[number], positions, start, end, is_first, guard->arena, error);
        pthread_mutex_unlock(&guard->lock);
        TRY(status);
    }
    return STATUS_OK;
}

/* Stores the records of these changed rows. A deleted row needs one only if the table has a change data feed. */
static Status record(Edits *edits, Vector pairs, Arena *arena, Error *error)
{
    const Clause *clauses = edits->clauses->list.items;
    const int32_t *chosen = pair_extra(&pairs, PAIR_CLAUSE)->int32s;
    uint8_t *is_needed = NULL;
    ALLOC_RAW(is_needed, pairs.count, arena, error);
    for (size_t i = 0; i < pairs.count; i++)
        is_needed[i] = edits->table->properties.change_data_feed || clauses[chosen[i]].action == MERGE_UPDATE;
    TRY(pairs_filter(&pairs, NULL, &pairs, is_needed, arena, error));
    if (!pairs.count)
        return STATUS_OK;
    for (size_t i = 0; i < pairs.type->field_count; i++)
        if (edits->recorded.has[i] && !pairs.children[i].type)
            TRY(vector_repeat(&pairs.children[i], pairs.type->fields[i].type, NULL_VALUE, pairs.count, arena, error));
    Vector files;
    SourceBatch batch = {.first_row = pairs_place(&pairs).first_row, .arena = arena};
    TRY(vector_flatten(&files, pair_extra(&pairs, PAIR_FILE), arena, error));
    TRY(pairs_to_dense(&batch.rows, &pairs, &edits->recorded, arena, error));
    return buckets_scatter(edits->records, &batch, (const uint32_t *)files.int32s, error);
}

Status edits_add(Edits *edits, MergeWhen when, Vector pairs, Arena *arena, Error *error)
{
    ASSERT(when != WHEN_NOT_MATCHED);
    TRY(clauses_choose(edits->clauses, when, &pairs, arena, error));
    TRY(edits_add_matches(edits, &pairs, NULL, error));
    return record(edits, pairs, arena, error);
}

/* ---- Rows without a match ---- */

typedef struct {
    Edits *edits;
    PairColumns columns;
} UnmatchedPass;

static Status visit_unmatched(void *context, SourceBatch *batch, Error *error)
{
    UnmatchedPass *pass = context;
    Vector pairs;
    TRY(pairs_from_dense(&pairs, &batch->rows, &pass->columns, batch->arena, error));
    return edits_add(pass->edits, WHEN_NOT_MATCHED_BY_SOURCE, pairs, batch->arena, error);
}

/* The OR of the conditions of the clauses WHEN NOT MATCHED BY SOURCE; NULL if one of them has no condition. */
static Status any_unmatched_condition(const BoundExpr **out, const Clauses *clauses, Arena *arena, Error *error)
{
    LIST_OF(const BoundExpr *) conditions = {0};
    *out = NULL;
    for (size_t i = 0; i < clauses->list.count; i++) {
        const Clause *clause = &clauses->list.items[i];
        if (clause->when != WHEN_NOT_MATCHED_BY_SOURCE)
            continue;
        if (!clause->condition)
            return STATUS_OK;
        PUSH(conditions, arena, error, clause->condition);
    }
    return bound_call(out, "or", conditions.items, conditions.count, arena, error);
}

/* Whether a file in which every row matches a DELETE can be removed without being read. With a change data feed, that
 * needs all the files found to be such files. Readers can derive the changes of a commit that only removes whole files,
 * but once a commit has any change file, they read nothing else of it.
 */
static bool can_drop_files(const Edits *edits, const PrunedFiles *found)
{
    const Clauses *clauses = edits->clauses;
    bool can = !clauses->source.schema && clauses->list.items->action == MERGE_DELETE;
    for (size_t i = 0; edits->table->properties.change_data_feed && i < found->files.count; i++)
        can &= found->all_match[i];
    return can;
}

static Status find_unmatched(Edits *edits, Arena *arena, Error *error)
{
    Clauses *clauses = edits->clauses;
    UnmatchedPass pass = {.edits = edits};
    EditScan scan = {.columns = &pass.columns, .hides = HIDE_MATCHED};
    PrunedFiles found;
    TRY(any_unmatched_condition(&scan.predicate, clauses, clauses->write->transaction.arena, error));
    TRY(edits_search(&found, edits, scan.predicate, arena, error));
    bool can_drop = can_drop_files(edits, &found);
    for (size_t i = 0; i < found.files.count; i++) {
        if (can_drop && found.all_match[i])
            edits->files[found.numbers[i]].is_dropped = true;
        else
            PUSH(scan.files, arena, error, found.numbers[i]);
    }
    TRY(pair_columns_init(&pass.columns, &clauses->layout, arena, error));
    clauses_mark_conditions(clauses, WHEN_NOT_MATCHED_BY_SOURCE, &pass.columns);
    pair_columns_add_extra(&pass.columns, PAIR_FILE);
    pair_columns_add_extra(&pass.columns, PAIR_POSITION);
    TRY(pair_columns_settle(&pass.columns, SIDE_TARGET, arena, error));
    edits->is_unordered |= clauses_have(clauses, WHEN_MATCHED);
    Source *rows = NULL;
    TRY(edits_scan(&rows, edits, scan, arena, error));
    return source_visit(rows, (SourceVisitor){.visit = visit_unmatched, .context = &pass, .allow_coded = true},
                        edits->table->table.runtime, error);
}

Status edits_add_unmatched(Edits *edits, Error *error)
{
    Arena scratch = arena_on(edits->table->table.runtime->budget);
    Status status = find_unmatched(edits, &scratch, error);
    arena_release(&scratch);
    return status;
}
