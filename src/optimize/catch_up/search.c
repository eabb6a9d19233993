/* The outputs are searched side by side, each in these steps:
 *
 * 1. Choose candidates: the pages that the keys' ranges reach, the places that were worked out, or all the rows.
 * 2. Read the sieve's column of those, and keep the rows whose value some sought row may have.
 * 3. Read what remains whole, and take each row that is sought and not hidden yet.
 * 4. Read the rows that were taken again, by their positions alone, for the caller to compare with the deleted ones.
 */
#include "optimize/catch_up/search.h"

#include "base/hash.h"
#include "column/order.h"
#include "parquet/read/skipping.h"
#include "store/requests.h"

enum { MOST_SIEVED_ROWS = 1 << 16, SIEVE_BITS_PER_ROW = 256, LEAST_SIEVE_BITS = 1 << 20, MASK_ROWS = 4096 };

void row_tally_add(RowTally *tally, const uint64_t *hashes, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += hash_word(hashes[i]);
    tally->sum += sum;
    tally->row_count += count;
}

/* absent[i] becomes 0 where `set` has positions[i], and 1 elsewhere. The positions ascend. */
static void mask_positions(uint8_t *absent, const DeletedRows *set, const int64_t *positions, size_t count)
{
    if (count && positions[count - 1] - positions[0] == (int64_t)count - 1) {
        deleted_rows_mask(set, (uint64_t)positions[0], count, absent);
        return;
    }
    for (size_t i = 0; i < count; i++)
        absent[i] = !deleted_rows_contain(set, (uint64_t)positions[i]);
}

/* A scan may give more rows than were asked for. */
static Status keep_positions(Vector *rows, const DeletedRows *positions, Arena *arena, Error *error)
{
    const int64_t *at = rows->children[rows->type->field_count - 1].int64s;
    uint8_t *keep;
    size_t kept_count = 0;
    ALLOC_RAW(keep, rows->count, arena, error);
    mask_positions(keep, positions, at, rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        keep[i] ^= 1;
        kept_count += keep[i];
    }
    return kept_count == rows->count ? STATUS_OK : vector_filter(rows, rows, keep, arena, error);
}

Status visit_rows_at(const DataFile *file, const DeletedRows *positions, const size_t *column, PlacedRowsVisitor visit,
                     void *context, Arena *scratch, Error *error)
{
    if (positions && !deleted_rows_count(positions))
        return STATUS_OK;
    ScanSpec spec = {.columns = column,
                     .column_count = 1,
                     .with_row_ids = !column && file->snapshot->schema.row_id_fields,
                     .with_positions = true};
    DataFileRange range = {.row_count = file->parquet->metadata.num_rows, .needed_rows = positions};
    Arena *reading, *working;
    Stream *stream;
    TRY(arena_child(&reading, scratch, error));
    TRY(data_file_read(&stream, file, spec, range, reading, error));
    TRY(arena_child(&working, reading, error));
    for (PlacedRows batch = {.arena = working}; !batch.is_last; arena_release(working)) {
        TRY(runtime_check(file->snapshot->table.runtime, error));
        TRY(stream->next(stream, &batch.rows, working, error));
        if (!batch.rows.count)
            break;
        if (positions)
            TRY(keep_positions(&batch.rows, positions, working, error));
        Type values = *batch.rows.type;
        uint64_t *hashes;
        batch.positions = batch.rows.children[values.field_count - 1].int64s;
        values.field_count -= 2;
        batch.rows.type = &values;
        ALLOC(hashes, batch.rows.count, working, error);
        vector_hash_exact(column ? batch.rows.children : &batch.rows, hashes);
        batch.hashes = hashes;
        TRY(visit(context, &batch, error));
    }
    arena_release(reading);
    return STATUS_OK;
}

/* A column that takes few bytes has few values, and one that takes many is slow to read. About eight a row is best. */
static Status choose_sieve_column(size_t *out, const Snapshot *snapshot, const AddFile *output, Arena *scratch,
                                  Error *error)
{
    const TableSchema *schema = &snapshot->schema;
    ParquetReadOptions options = {.schema = schema->physical, .match_by_id = schema->mapping == MAPPING_ID};
    DataFile file;
    TRY(data_file_open(&file, snapshot, output, scratch, error));
    const RowGroupList *groups = &file.parquet->metadata.row_groups;
    double best_worth = 0;
    for (size_t i = 0; groups->count && i < schema->data->field_count; i++) {
        ParquetLeaf leaf = {0};
        if (!type_is_nested(schema->data->fields[i].type))
            TRY(parquet_find_leaf(&leaf, file.parquet, options, &schema->data_columns[i], 1, error));
        if (!leaf.field)
            continue;
        double row_bytes = (double)groups->items->columns.items[leaf.field->leaf].total_compressed_size /
                           (double)MAX(groups->items->num_rows, 1);
        double worth = row_bytes <= 8 ? row_bytes : 64 / row_bytes;
        if (worth > best_worth) {
            best_worth = worth;
            *out = schema->data_columns[i];
        }
    }
    return STATUS_OK;
}

Status sieve_init(Sieve *out, const Snapshot *snapshot, const AddFile *output, size_t row_count, Arena *arena,
                  Error *error)
{
    *out = (Sieve){.column = SIZE_MAX, .bit_count = MAX(row_count * SIEVE_BITS_PER_ROW, LEAST_SIEVE_BITS)};
    if (row_count > MOST_SIEVED_ROWS)
        return STATUS_OK;
    Arena scratch = arena_on(arena->budget);
    Status status = choose_sieve_column(&out->column, snapshot, output, &scratch, error);
    arena_release(&scratch);
    if (!status && out->column != SIZE_MAX)
        ALLOC(out->bits, out->bit_count / 8, arena, error);
    return status;
}

static size_t sieve_bit(const Sieve *sieve, uint64_t hash)
{
    return (size_t)((hash >> 32) * sieve->bit_count >> 32);
}

void sieve_add(Sieve *sieve, const uint64_t *hashes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t bit = sieve_bit(sieve, hashes[i]);
        sieve->bits[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
}

typedef struct {
    RowSearch *search;
    const DeletedRows *hidden;
    DeletedRows *sifted, *taken;
} OutputSearch;

static Status sift_rows(void *context, PlacedRows *batch, Error *error)
{
    const OutputSearch *self = context;
    const Sieve *sieve = &self->search->sieve;
    for (size_t i = 0; i < batch->rows.count; i++) {
        size_t bit = sieve_bit(sieve, batch->hashes[i]);
        if (sieve->bits[bit / 8] >> bit % 8 & 1)
            TRY(deleted_rows_add(self->sifted, (uint64_t)batch->positions[i], error));
    }
    batch->is_last = !sought_rows_count(self->search->sought);
    return STATUS_OK;
}

static Status take_rows(void *context, PlacedRows *batch, Error *error)
{
    const OutputSearch *self = context;
    uint8_t *is_taken;
    ALLOC_RAW(is_taken, batch->rows.count, batch->arena, error);
    mask_positions(is_taken, self->hidden, batch->positions, batch->rows.count);
    TRY(sought_rows_take(self->search->sought, &batch->rows, batch->hashes, is_taken, batch->arena, error));
    for (size_t i = 0; i < batch->rows.count; i++)
        if (is_taken[i])
            TRY(deleted_rows_add(self->taken, (uint64_t)batch->positions[i], error));
    batch->is_last = !sought_rows_count(self->search->sought);
    return STATUS_OK;
}

static Status tally_rows(void *tally, PlacedRows *batch, Error *error)
{
    (void)error;
    row_tally_add(tally, batch->hashes, batch->rows.count);
    return STATUS_OK;
}

static Status add_groups_of(DeletedRows *rows, const DeletedRows *places, const ParquetFile *file, Error *error)
{
    for (size_t group = 0; group < file->metadata.row_groups.count; group++) {
        uint64_t first = (uint64_t)file->first_rows[group], end = (uint64_t)file->first_rows[group + 1];
        uint8_t mask[MASK_ROWS];
        bool has_place = false;
        for (uint64_t row = first; !has_place && row < end; row += MASK_ROWS)
            has_place = deleted_rows_mask(places, row, MIN(end - row, MASK_ROWS), mask) > 0;
        for (uint64_t row = first; has_place && row < end; row++)
            TRY(deleted_rows_add(rows, row, error));
    }
    return STATUS_OK;
}

/* NULL stands for all the rows. */
static Status choose_candidates(const DeletedRows **out, const RowSearch *search, size_t output, const DataFile *file,
                                Arena *scratch, Error *error)
{
    DeletedRows *rows;
    *out = search->places ? search->places[output] : NULL;
    if (!search->key_ranges && !(*out && search->widens_places))
        return STATUS_OK;
    TRY(deleted_rows_new(&rows, scratch, error));
    TRY(*out ? add_groups_of(rows, *out, file->parquet, error)
             : key_ranges_match_pages(rows, search->key_ranges, file, scratch, error));
    *out = rows;
    return STATUS_OK;
}

static Status search_file(RowSearch *search, size_t output, Arena *scratch, Error *error)
{
    const AddFile *add = &search->outputs.items[output];
    bool may_hold = sought_rows_count(search->sought) && (!search->places || search->places[output]);
    if (may_hold && search->key_ranges)
        TRY(key_ranges_match_file(&may_hold, search->key_ranges, add, scratch, error));
    if (!may_hold)
        return STATUS_OK;
    OutputSearch self = {.search = search, .hidden = search->hidden[output]};
    DataFile file;
    const DeletedRows *candidates;
    TRY(data_file_open(&file, search->snapshot, add, scratch, error));
    TRY(choose_candidates(&candidates, search, output, &file, scratch, error));
    if (search->sieve.bits && (!search->places || search->widens_places)) {
        TRY(deleted_rows_new(&self.sifted, scratch, error));
        TRY(visit_rows_at(&file, candidates, &search->sieve.column, sift_rows, &self, scratch, error));
        candidates = self.sifted;
    }
    TRY(deleted_rows_new(&self.taken, scratch, error));
    TRY(visit_rows_at(&file, candidates, NULL, take_rows, &self, scratch, error));
    TRY(visit_rows_at(&file, self.taken, NULL, tally_rows, search->found, scratch, error));
    return deleted_rows_union(search->hidden[output], self.taken, error);
}

static Status search_item(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    RowSearch *search = context;
    Arena scratch = arena_on(search->snapshot->table.runtime->budget);
    Status status = search_file(search, item, &scratch, error);
    arena_release(&scratch);
    return status;
}

Status search_outputs(RowSearch *search, Error *error)
{
    ASSERT(!search->key_ranges || !search->places);
    const DeltaTable *table = &search->snapshot->table;
    size_t count = search->outputs.count;
    size_t lanes = transfer_lanes(table->store, table->path, table->runtime, count, files_size_bytes(&search->outputs));
    return requests_run(table->runtime, count, lanes, search_item, search, error);
}
