/* A clustered file is a box in the space of its keys, and so are its row groups and pages. Deleting a row, or updating
 * one without changing its keys, leaves every other row in the right box. So the file is written again one for one
 * (writer/revise.h), and its successor gets its tags.
 *
 * 1. The keys are those that the files' tags name and the table's own, and the partition columns count as keys too.
 * 2. Each file's updated rows are computed as a stream, in the order of their positions. If a clause assigns a key, the
 *    key's old value is read too. A row in which the two differ has to move.
 * 3. As the writer reads that stream, the rows that move are set aside in buckets, and it gets the others as patches.
 */
#include "dml/edit/in_place.h"

#include "column/identical.h"
#include "delta/clustering.h"
#include "exec/operators.h"
#include "optimize/tags.h"
#include "table/keys.h"

/* A file counts as V-Ordered while a statement updates at most one in this many of its rows. */
enum { VORDER_ROWS_PER_UPDATE = 10 };

/* The columns that follow those of an updated row. */
enum { PLACE_BUCKET, PLACE_POSITION };
enum { STAYS = -1 };

typedef struct {
    Edits *edits;
    TargetFileNumbers files;
    Arena *arena;
    int32_t *bucket_of;  /* for each of the table's files, its place among `files` */
    bool *is_assigned;   /* for each column */
    ColumnPathList keys; /* those that are assigned */
    const Type *placed;  /* an updated row, then its bucket or STAYS, and then its position */
    Buckets *moved;
} Placer;

static bool has_updates(const Clauses *clauses)
{
    return clauses_row_count(clauses, WHEN_MATCHED, MERGE_UPDATE) ||
           clauses_row_count(clauses, WHEN_NOT_MATCHED_BY_SOURCE, MERGE_UPDATE);
}

bool in_place_suits(const Edits *edits, size_t file, int64_t live_row_count)
{
    const AddFile *add = &edits->table->files.items[file];
    int64_t changed_count = (int64_t)deleted_rows_count(edits->files[file].changed);
    if (!has_updates(edits->clauses))
        return changed_count < live_row_count && (tags_layout_keys(add) || tags_show_vorder(add));
    return tags_layout_keys(add) || (tags_show_vorder(add) && changed_count <= live_row_count / VORDER_ROWS_PER_UPDATE);
}

/* ---- Keys ---- */

static Status add_key(Placer *placer, const ColumnPath *key, Error *error)
{
    if (placer->is_assigned[key->fields[0]] && !keys_hold(&placer->keys, key))
        PUSH(placer->keys, placer->arena, error, *key);
    return STATUS_OK;
}

/* A tag or a list of keys that makes no sense names no key, and is no reason to fail. */
static Status unless_nonsense(Status status)
{
    return status == STATUS_NO_MEMORY ? status : STATUS_OK;
}

static Status add_tagged_keys(Placer *placer, const char *tag, Error *error)
{
    StringList names = {0};
    TRY(json_parse_strings(&names, tag, placer->arena, error));
    for (size_t i = 0; i < names.count; i++) {
        ColumnPathList keys = {0};
        TRY(schema_find_listed(&keys, &placer->edits->table->schema, names.items[i], false, placer->arena, error));
        for (size_t k = 0; k < keys.count; k++)
            TRY(add_key(placer, &keys.items[k], error));
    }
    return STATUS_OK;
}

static Status find_keys(Placer *placer, Error *error)
{
    const Snapshot *table = placer->edits->table;
    Clustering own;
    TRY(unless_nonsense(clustering_read(&own, table, placer->arena, error)));
    for (size_t k = 0; k < own.keys.count; k++)
        TRY(add_key(placer, &own.keys.items[k], error));
    for (size_t i = 0; i < table->schema.partition_count; i++) {
        const char *name = table->schema.logical->fields[table->schema.partition_columns[i]].name;
        ColumnPath column;
        TRY(schema_find_path(&column, &table->schema, &(StringList){.items = &name, .count = 1}, false, placer->arena,
                             error));
        TRY(add_key(placer, &column, error));
    }
    const char *last_tag = "";
    for (size_t i = 0; i < placer->files.count; i++) {
        const char *tag = tags_layout_keys(&table->files.items[placer->files.items[i]]);
        if (tag && strcmp(tag, last_tag) != 0)
            TRY(unless_nonsense(add_tagged_keys(placer, last_tag = tag, error)));
    }
    return STATUS_OK;
}

/* ---- Updated rows ---- */

/* clauses_make_rows gives the rows clause by clause. This puts them back in the order of `chosen`. */
static Status restore_order(Vector *rows, const Clauses *clauses, const Vector *chosen, Arena *arena, Error *error)
{
    uint32_t *next = NULL, *order = NULL;
    ALLOC(next, clauses->list.count + 1, arena, error);
    ALLOC_RAW(order, rows->count, arena, error);
    for (size_t i = 0; i < rows->count; i++)
        next[chosen->int32s[i] + 1]++;
    if (next[chosen->int32s[0] + 1] == rows->count)
        return STATUS_OK;
    for (size_t clause = 0; clause < clauses->list.count; clause++)
        next[clause + 1] += next[clause];
    for (size_t i = 0; i < rows->count; i++)
        order[i] = next[chosen->int32s[i]]++;
    return vector_take(rows, rows, order, rows->count, arena, error);
}

static Status choose_buckets(Vector *out, const Placer *placer, const Vector *pairs, const Vector *rows, Arena *arena,
                             Error *error)
{
    int32_t bucket = placer->bucket_of[vector_get(pair_extra(pairs, PAIR_FILE), 0).integer];
    TRY(vector_repeat(out, type_of(TYPE_INT), (Value){.integer = STAYS}, rows->count, arena, error));
    for (const ColumnPath *key = placer->keys.items; key != placer->keys.items + placer->keys.count; key++) {
        const Vector *old = schema_path_values(&pairs->children[key->fields[0]], key);
        const Vector *new = schema_path_values(&rows->children[key->fields[0]], key);
        for (size_t i = 0; i < rows->count; i++)
            if (!vector_identical(old, i, new, i))
                out->int32s[i] = bucket;
    }
    return STATUS_OK;
}

/* Turns pairs of one file into rows of the type `placed`. */
static Status make_placed(void *context, Vector *batch, Arena *arena, Error *error)
{
    const Placer *placer = context;
    const Clauses *clauses = placer->edits->clauses;
    Vector pairs, chosen;
    uint8_t *is_update = NULL;
    ALLOC_RAW(is_update, batch->count, arena, error);
    for (size_t i = 0; i < batch->count; i++)
        is_update[i] =
            clauses->list.items[vector_get(pair_extra(batch, PAIR_CLAUSE), i).integer].action == MERGE_UPDATE;
    TRY(pairs_filter(&pairs, NULL, batch, is_update, arena, error));
    if (!pairs.count)
        return vector_init(batch, placer->placed, 0, arena, error);
    Vector rows = pairs;
    TRY(clauses_make_rows(clauses, &rows, arena, error));
    TRY(vector_flatten(&chosen, pair_extra(&pairs, PAIR_CLAUSE), arena, error));
    TRY(restore_order(&rows, clauses, &chosen, arena, error));

    *batch = (Vector){.type = placer->placed, .count = rows.count};
    ALLOC(batch->children, placer->placed->field_count, arena, error);
    copy_bytes(batch->children, rows.children, clauses->written->field_count * sizeof(Vector));
    Vector *place = batch->children + clauses->written->field_count;
    TRY(choose_buckets(&place[PLACE_BUCKET], placer, &pairs, &rows, arena, error));
    return vector_flatten(&place[PLACE_POSITION], pair_extra(&pairs, PAIR_POSITION), arena, error);
}

static Status placed_rows(Source **out, Placer *placer, Error *error)
{
    Clauses *clauses = placer->edits->clauses;
    Arena *arena = placer->arena;
    FieldList fields = {.items = (Field *)clauses->written->fields, .count = clauses->written->field_count};
    PUSH(fields, arena, error, (Field){.name = "_bucket", .type = type_of(TYPE_INT)});
    PUSH(fields, arena, error, (Field){.name = "_position", .type = type_of(TYPE_LONG)});
    TRY(type_struct(&placer->placed, fields.items, fields.count, arena, error));

    PairColumns *columns = NULL;
    ALLOC(columns, 1, arena, error);
    TRY(pair_columns_init(columns, &clauses->layout, arena, error));
    clauses_mark_values(clauses, MERGE_UPDATE, columns);
    for (size_t k = 0; k < placer->keys.count; k++)
        columns->has[placer->keys.items[k].fields[0]] = true;
    pair_columns_add_extra(columns, PAIR_FILE);
    pair_columns_add_extra(columns, PAIR_POSITION);
    if (placer->edits->table->schema.row_id_fields)
        pair_columns_add_extra(columns, PAIR_ROW_VERSION);
    TRY(pair_columns_settle(columns, SIDE_TARGET, arena, error));
    EditScan scan = {.files = placer->files, .columns = columns, .is_rewrite = true, .in_order = true};
    TRY(edits_read_records(out, placer->edits, scan, arena, error));
    return source_map(out, *out, placer->placed, make_placed, placer, true, arena, error);
}

static Status drop_place(void *written, Vector *rows, Arena *arena, Error *error)
{
    (void)arena, (void)error;
    rows->type = written;
    return STATUS_OK;
}

/* Leaves the rows that stay. */
static Status set_aside_moved(void *context, Vector *rows, Arena *arena, Error *error)
{
    const Placer *placer = context;
    const Type *written = placer->edits->clauses->written;
    const Vector *place = rows->children + written->field_count;
    uint8_t *mask = NULL;
    size_t count = 0;
    ALLOC_RAW(mask, rows->count, arena, error);
    for (size_t i = 0; i < rows->count; i++)
        count += mask[i] = place[PLACE_BUCKET].int32s[i] != STAYS;
    if (!count)
        return STATUS_OK;
    SourceBatch moved = {.first_row = (uint64_t)place[PLACE_POSITION].int64s[0], .arena = arena};
    TRY(vector_filter(&moved.rows, rows, mask, arena, error));
    const int32_t *buckets = moved.rows.children[written->field_count + PLACE_BUCKET].int32s;
    moved.rows.type = written;
    TRY(buckets_scatter(placer->moved, &moved, (const uint32_t *)buckets, error));
    for (size_t i = 0; i < rows->count; i++)
        mask[i] ^= 1;
    return vector_filter(rows, rows, mask, arena, error);
}

/* As in apply.c, rows that also go into change files are computed once and kept. */
static Status make_patches(Source **out, UpdatedRows *updated, Placer *placer, Error *error)
{
    Clauses *clauses = placer->edits->clauses;
    const Snapshot *table = placer->edits->table;
    Arena *arena = placer->arena;
    StringList assigned;
    TRY(clauses_updated_columns(&assigned, clauses, error));
    ALLOC(placer->is_assigned, clauses->layout.target_count, arena, error);
    for (size_t column = 0, i = 0; i < assigned.count; column++)
        i += placer->is_assigned[column] = assigned.items[i] == clauses->written->fields[column].name;
    ALLOC_RAW(placer->bucket_of, table->files.count, arena, error);
    for (size_t i = 0; i < placer->files.count; i++)
        placer->bucket_of[placer->files.items[i]] = (int32_t)i;
    TRY(find_keys(placer, error));
    TRY(placed_rows(out, placer, error));
    TRY(table_write_enforce(out, clauses->write, &assigned, error));
    if (table->properties.change_data_feed) {
        TRY(source_keep(out, *out, table->table.runtime, arena, error));
        TRY(source_map(&updated->all, *out, clauses->written, drop_place, (void *)clauses->written, true, arena,
                       error));
    }
    if (!placer->keys.count)
        return STATUS_OK;
    Reservation *memory = NULL;
    TRY(clauses_reserve_for_rows(&memory, clauses, error));
    TRY(buckets_new(&placer->moved, clauses->written, memory->size_bytes, table->table.runtime, arena, error));
    return source_map(out, *out, placer->placed, set_aside_moved, placer, false, arena, error);
}

/* ---- Files ---- */

static Status add_successors(TableWrite *write, RevisedFile *file, Error *error)
{
    bool keeps_vorder = file->patched_count <= file->written.row_count / VORDER_ROWS_PER_UPDATE;
    for (size_t i = 0; i < file->written.files.count; i++)
        TRY(tags_pass_on(&file->written.files.items[i], file->add, keeps_vorder, write->transaction.arena, error));
    return table_write_add(write, &file->written, error);
}

Status in_place_rewrite(UpdatedRows *out, Edits *edits, TargetFileNumbers files, Error *error)
{
    TableWrite *write = edits->clauses->write;
    Arena *arena = write->transaction.arena;
    Placer *placer = NULL;
    Revision revision = {.file_count = files.count};
    int64_t size_bytes = 0;
    *out = (UpdatedRows){0};
    ALLOC(placer, 1, arena, error);
    *placer = (Placer){.edits = edits, .files = files, .arena = arena};
    ALLOC(revision.files, files.count, arena, error);
    for (size_t i = 0; i < files.count; i++) {
        const AddFile *add = &edits->table->files.items[files.items[i]];
        revision.files[i] = (RevisedFile){
            .add = add, .changed = edits->files[files.items[i]].changed, .is_vordered = tags_show_vorder(add)};
        size_bytes += add->size_bytes;
    }
    if (has_updates(edits->clauses))
        TRY(make_patches(&revision.patches, out, placer, error));
    revision.is_assigned = placer->is_assigned;
    runtime_begin_stage(edits->table->table.runtime, "writing", (uint64_t)size_bytes);
    TRY(table_write_revise(write, &revision, error));
    for (size_t i = 0; i < files.count; i++)
        TRY(add_successors(write, &revision.files[i], error));
    if (!placer->moved)
        return STATUS_OK;
    TRY(buckets_seal(placer->moved, error));
    return buckets_count(placer->moved) ? buckets_source(&out->moved, placer->moved, 0, files.count, arena, error)
                                        : STATUS_OK;
}
