/* An even sample shows where most rows lie, but a file is read for a single row. A query for the last few values of a
 * column, for a rare value or for NULL finds rows in most files, and none in the sample. So there are two passes:
 *
 * 1. The values that the workload names divide each column into places: one for each value, and one for each gap. The
 *    first pass counts the table's rows in each place.
 * 2. The second takes the even sample, and also a quota of witnesses from each place, or all its rows if it has fewer.
 *    The quotas are a few rows for each file, shared out by the queries' weights when there are many places.
 *
 * Rows are chosen by their position, so the threads' timing changes nothing.
 */
#include "optimize/advise/sample.h"

#include <stdatomic.h>

#include "base/hash.h"
#include "column/order.h"
#include "delta/stats.h"
#include "table/keys.h"

enum {
    ROWS_PER_FILE = 64,
    MOST_ROWS = 1 << 19,
    MOST_READ_ROWS = 1 << 28,
    WITNESSES_PER_FILE = 12,
    LEAST_WITNESSED_FILES = 128,
    WITNESS_BUDGET = 1 << 16,
    NEIGHBOUR_ODDS = 32,
    LEAST_ROWS_IN_LITTLE_MEMORY = 4096,
    BYTES_PER_VALUE = 32, /* besides those of a string */
};

/* A column while it is being sampled. */
typedef struct {
    size_t read_as;
    Vector named;             /* NULL, and then the values that the workload names, ascending */
    double *weights;          /* of the queries that name each */
    _Atomic uint64_t *counts; /* of the rows in each place */
    uint64_t *witness_hashes; /* for each place: a row is a witness if its hash is below this. NULL if none is */
} ColumnSampling;

/* The rows that one batch gave to one of the sample's two parts. */
typedef struct {
    int64_t *positions;
    Vector *columns;
} SamplePiece;

typedef LIST_OF(SamplePiece) SamplePieces;

typedef struct {
    KeySample *sample;
    ColumnSampling columns[MOST_SAMPLED_COLUMNS];
    size_t read_columns[MOST_SAMPLED_COLUMNS], read_count;
    AddFileList files;
    LIST_OF(int64_t) first_rows;
    size_t most_rows; /* that the memory limit allows */
    uint64_t stride;
    double total_weight;
    SamplePieces *pieces[2]; /* of the even sample and of the witnesses, for each file */
    pthread_mutex_t lock;    /* guards `arena` */
    Arena *arena;
} Sampling;

typedef struct {
    const WorkloadTerm *term;
    const WorkloadScan *scan;
} ScanTerm;

typedef LIST_OF(ScanTerm) ScanTerms;

static Status list_terms(ScanTerms *out, const Workload *workload, Arena *arena, Error *error)
{
    for (size_t i = 0; i < workload->scans.count; i++) {
        const WorkloadScan *scan = &workload->scans.items[i];
        for (size_t a = 0; a < scan->alternatives.count; a++)
            for (size_t t = 0; t < scan->alternatives.items[a].count; t++)
                PUSH(*out, arena, error, (ScanTerm){.term = &scan->alternatives.items[a].items[t], .scan = scan});
    }
    return STATUS_OK;
}

static Status choose_columns(KeySample *sample, ScanTerms terms, Arena *arena, Error *error)
{
    const TableSchema *schema = &sample->sizes->table->schema;
    bool *is_covered = NULL;
    double *uses = NULL;
    TRY(stats_covered_paths(&is_covered, sample->sizes->table, arena, error));
    ALLOC(uses, schema->paths.count, arena, error);
    for (size_t t = 0; t < terms.count; t++) {
        const WorkloadTerm *term = terms.items[t].term;
        const WorkloadScan *scan = terms.items[t].scan;
        const Type *type = schema->paths.items[term->path].type;
        if (!type_is_nested(type) && type->id != TYPE_VOID)
            uses[term->path] += scan->weight / (double)scan->alternatives.count;
    }
    while (sample->columns.count < MIN(MOST_SAMPLED_COLUMNS, schema->paths.count)) {
        size_t best = 0;
        for (size_t i = 0; i < schema->paths.count; i++)
            best = uses[i] > uses[best] ? i : best;
        if (uses[best] <= 0)
            break;
        uses[best] = 0;
        const ColumnPath *path = &schema->paths.items[best];
        bool is_partition = schema_partition_index(schema, path->fields[0]) >= 0;
        PUSH(sample->columns, arena, error,
             (SampledColumn){.path = best,
                             .column = path,
                             .can_be_key = !is_partition && stats_has_bounds(path->type),
                             .has_statistics = is_partition || is_covered[best]});
    }
    return STATUS_OK;
}

typedef struct {
    Value value;
    double weight;
} NamedValue;

static Status list_named_values(Sampling *sampling, size_t k, ScanTerms terms, Error *error)
{
    const SampledColumn *column = &sampling->sample->columns.items[k];
    Arena *arena = sampling->arena;
    LIST_OF(NamedValue) named = {0};
    PUSH(named, arena, error, (NamedValue){.value = NULL_VALUE});
    for (size_t t = 0; t < terms.count; t++) {
        const WorkloadTerm *term = terms.items[t].term;
        const WorkloadScan *scan = terms.items[t].scan;
        if (term->path != column->path)
            continue;
        named.items[0].weight += term->kind == TERM_IS_NULL ? scan->weight : 0;
        for (size_t i = 0; term->kind == TERM_VALUES && i < term->value_count; i++)
            PUSH(named, arena, error, (NamedValue){term->values[i], scan->weight / (double)term->value_count});
        if (term->kind == TERM_RANGE && term->low.is_set)
            PUSH(named, arena, error, (NamedValue){term->low.value, scan->weight});
        if (term->kind == TERM_RANGE && term->high.is_set)
            PUSH(named, arena, error, (NamedValue){term->high.value, scan->weight});
    }
    Vector values;
    RankedKey ranked;
    TRY(vector_init_nullable(&values, column->column->type, named.count, arena, error));
    for (size_t i = 0; i < named.count; i++)
        vector_set(&values, i, named.items[i].value);
    TRY(key_rank(&ranked, &values, arena, error));
    ColumnSampling *own = &sampling->columns[k];
    own->named = ranked.values;
    ALLOC(own->weights, own->named.count, arena, error);
    ALLOC(own->counts, 2 * own->named.count + 1, arena, error);
    for (size_t i = 0; i < named.count; i++) {
        own->weights[ranked.ranks[i]] += named.items[i].weight;
        sampling->total_weight += named.items[i].weight;
    }
    while (own->read_as < sampling->read_count && sampling->read_columns[own->read_as] != column->column->fields[0])
        own->read_as++;
    sampling->read_columns[own->read_as] = column->column->fields[0];
    sampling->read_count = MAX(sampling->read_count, own->read_as + 1);
    return STATUS_OK;
}

/* A string is held twice: as it was sampled, and among its column's distinct values. */
static size_t affordable_rows(const KeySample *sample, const Budget *budget)
{
    double text_bytes = 0;
    for (size_t k = 0; k < sample->columns.count; k++)
        if (type_storage(sample->columns.items[k].column->type) == STORAGE_TEXT)
            text_bytes += MOST_SAMPLED_TEXT_BYTES;
    size_t row_bytes =
        sample->columns.count * BYTES_PER_VALUE + 2 * (size_t)MIN(text_bytes, sample->sizes->decoded_row_bytes);
    return MAX(budget_limit(budget) / MAX(row_bytes, 1), LEAST_ROWS_IN_LITTLE_MEMORY);
}

/* The vector is flat, and shares its `texts` with no other. */
static void cut_texts_short(Vector *values)
{
    for (size_t i = 0; type_storage(values->type) == STORAGE_TEXT && i < values->count; i++)
        values->texts[i].size = MIN(values->texts[i].size, MOST_SAMPLED_TEXT_BYTES);
}

/* All the files, or as many as hold MOST_READ_ROWS, spread evenly. While a table makes few files, chance in the sample
 * decides which key is cut first. So it then gets the very sample that OPTIMIZE would take.
 */
static Status choose_files(Sampling *sampling, size_t file_count, size_t group_count, Error *error)
{
    const TableSizes *sizes = sampling->sample->sizes;
    size_t step = (size_t)(sizes->row_count / MOST_READ_ROWS) + 1;
    uint64_t row_count = 0;
    for (size_t i = 0; i < sizes->files.count; i += step) {
        PUSH(sampling->files, sampling->arena, error, sizes->files.items[i]);
        PUSH(sampling->first_rows, sampling->arena, error, sizes->first_rows[i]);
        row_count += (uint64_t)(sizes->first_rows[i + 1] - sizes->first_rows[i]);
    }
    size_t wanted = MIN(cuts_sample_rows(group_count), CUTS_LARGE_SAMPLE_ROWS);
    wanted = CLAMP(file_count * ROWS_PER_FILE, wanted, MOST_ROWS);
    sampling->most_rows = affordable_rows(sampling->sample, sampling->arena->budget);
    sampling->stride = MAX(MAX(row_count / wanted, DIV_UP(row_count, sampling->most_rows)), 1);
    for (size_t part = 0; part < 2; part++)
        ALLOC(sampling->pieces[part], sampling->files.count, sampling->arena, error);
    return STATUS_OK;
}

static const Vector *batch_column(const Sampling *sampling, const SourceBatch *batch, size_t k)
{
    return schema_path_values(&batch->rows.children[sampling->columns[k].read_as],
                              sampling->sample->columns.items[k].column);
}

static Status count_batch(void *context, SourceBatch *batch, Error *error)
{
    Sampling *sampling = context;
    uint32_t *places = NULL, *counts = NULL;
    ALLOC_RAW(places, batch->rows.count, batch->arena, error);
    for (size_t k = 0; k < sampling->sample->columns.count; k++) {
        ColumnSampling *column = &sampling->columns[k];
        ALLOC(counts, 2 * column->named.count + 1, batch->arena, error);
        TRY(vector_places(places, batch_column(sampling, batch, k), &column->named, batch->arena, error));
        for (size_t row = 0; row < batch->rows.count; row++)
            counts[places[row]]++;
        for (size_t place = 0; place <= 2 * column->named.count; place++)
            if (counts[place])
                atomic_fetch_add(&column->counts[place], counts[place]);
    }
    return STATUS_OK;
}

/* A gap has the weight of the heavier value beside it. */
static Status set_quotas(Sampling *sampling, ColumnSampling *column, size_t file_count, Error *error)
{
    double most = WITNESSES_PER_FILE * (double)MAX(file_count, LEAST_WITNESSED_FILES);
    double budget = (double)MIN(WITNESS_BUDGET, sampling->most_rows / 2);
    for (size_t place = 1; place <= 2 * column->named.count; place++) {
        double weight = MAX(column->weights[(place - 1) / 2], column->weights[MIN(place / 2, column->named.count - 1)]);
        double quota = MIN(most, budget * weight / sampling->total_weight);
        double count = (double)atomic_load(&column->counts[place]);
        if (count == 0 || count / (double)sampling->stride >= quota)
            continue;
        if (!column->witness_hashes)
            ALLOC(column->witness_hashes, 2 * column->named.count + 1, sampling->arena, error);
        column->witness_hashes[place] = quota >= count ? UINT64_MAX : (uint64_t)(quota / count * 0x1p63) * 2;
    }
    return STATUS_OK;
}

typedef enum { ROW_LEFT, ROW_EVEN, ROW_WITNESS } RowChoice;

static Status keep_rows(Sampling *sampling, const SourceBatch *batch, const uint8_t *choices, RowChoice choice,
                        Error *error)
{
    LIST_OF(uint32_t) rows = {0};
    for (uint32_t row = 0; row < batch->rows.count; row++)
        if (choices[row] == choice)
            PUSH(rows, batch->arena, error, row);
    if (!rows.count)
        return STATUS_OK;
    SamplePiece piece;
    ALLOC(piece.positions, rows.count, sampling->arena, error);
    ALLOC(piece.columns, sampling->sample->columns.count, sampling->arena, error);
    for (size_t i = 0; i < rows.count; i++)
        piece.positions[i] = sampling->first_rows.items[batch->split] + (int64_t)batch->first_row + rows.items[i];
    for (size_t k = 0; k < sampling->sample->columns.count; k++) {
        TRY(vector_take(&piece.columns[k], batch_column(sampling, batch, k), rows.items, rows.count, batch->arena,
                        error));
        TRY(vector_flatten(&piece.columns[k], &piece.columns[k], batch->arena, error));
        cut_texts_short(&piece.columns[k]);
        TRY(vector_clone(&piece.columns[k], &piece.columns[k], sampling->arena, error));
    }
    PUSH(sampling->pieces[choice == ROW_WITNESS][batch->split], sampling->arena, error, piece);
    return STATUS_OK;
}

static Status sample_batch(void *context, SourceBatch *batch, Error *error)
{
    Sampling *sampling = context;
    uint64_t start = (uint64_t)sampling->first_rows.items[batch->split] + batch->first_row,
             end = start + batch->rows.count;
    uint8_t *choices = NULL;
    uint32_t *places = NULL;
    ALLOC(choices, batch->rows.count, batch->arena, error);
    ALLOC_RAW(places, batch->rows.count, batch->arena, error);
    for (size_t k = 0; k < sampling->sample->columns.count; k++) {
        const ColumnSampling *column = &sampling->columns[k];
        if (!column->witness_hashes)
            continue;
        TRY(vector_places(places, batch_column(sampling, batch, k), &column->named, batch->arena, error));
        for (size_t row = 0; row < batch->rows.count; row++)
            if (column->witness_hashes[places[row]] && hash_word(~(start + row)) < column->witness_hashes[places[row]])
                choices[row] = ROW_WITNESS;
    }
    for (uint64_t stratum = start / sampling->stride; stratum * sampling->stride < end; stratum++) {
        uint64_t position = stratum * sampling->stride + hash_word(stratum + 1) % sampling->stride;
        if (position >= start && position < end)
            choices[position - start] = ROW_EVEN;
        if (position >= start && position + 1 < end && stratum % NEIGHBOUR_ODDS == 0)
            choices[position + 1 - start] = ROW_WITNESS;
    }
    pthread_mutex_lock(&sampling->lock);
    Status status = keep_rows(sampling, batch, choices, ROW_EVEN, error);
    if (!status)
        status = keep_rows(sampling, batch, choices, ROW_WITNESS, error);
    pthread_mutex_unlock(&sampling->lock);
    return status;
}

static Status read_pass(Sampling *sampling, Status (*visit)(void *, SourceBatch *, Error *), Error *error)
{
    const Snapshot *table = sampling->sample->sizes->table;
    ScanSpec spec = {.columns = sampling->read_columns, .column_count = sampling->read_count};
    Source *source = NULL;
    TRY(scan_files(&source, table, sampling->files, spec, sampling->arena, error));
    return source_visit(source, (SourceVisitor){.visit = visit, .context = sampling, .allow_coded = true},
                        table->table.runtime, error);
}

/* Puts the pieces in the sample's order, and finds where each partition's rows start. */
static Status join_pieces(SamplePieces *all, Sampling *sampling, Arena *arena, Error *error)
{
    KeySample *sample = sampling->sample;
    const TableSizes *sizes = sample->sizes;
    size_t partition_count = sizes_partition_count(sizes);
    LIST_OF(int64_t) positions = {0};
    for (size_t part = 0; part < 2; part++) {
        size_t row = sample->row_count = positions.count;
        for (size_t file = 0; file < sampling->files.count; file++) {
            for (size_t i = 0; i < sampling->pieces[part][file].count; i++) {
                SamplePiece piece = sampling->pieces[part][file].items[i];
                PUSH(*all, sampling->arena, error, piece);
                for (size_t j = 0; j < piece.columns->count; j++)
                    PUSH(positions, arena, error, MIN(piece.positions[j], sizes->row_count - 1));
            }
        }
        ALLOC(sample->partition_starts[part], partition_count + 1, arena, error);
        for (size_t p = 0; p <= partition_count; p++) {
            while (row < positions.count && positions.items[row] < sizes->first_rows[sizes->partitions.items[p]])
                row++;
            sample->partition_starts[part][p] = row;
        }
    }
    sample->positions = positions.items;
    sample->total_count = positions.count;
    return STATUS_OK;
}

/* Goes through the rows in order of value, with those of the even sample first among equals, and counts each
 * partition's distinct values on the way.
 */
static Status place_in_partitions(SampledColumn *column, const KeySample *sample, Arena *arena, Arena *scratch,
                                  Error *error)
{
    size_t partition_count = sizes_partition_count(sample->sizes);
    uint64_t *words = NULL;
    uint32_t *order = NULL, *places = NULL;
    struct {
        uint32_t count, last_rank;
    } *seen = NULL;
    ALLOC_RAW(words, sample->total_count, scratch, error);
    ALLOC_RAW(order, sample->total_count, scratch, error);
    ALLOC(seen, partition_count, scratch, error);
    ALLOC_RAW(places, sample->total_count, arena, error);
    for (size_t part = 0; part < 2; part++) {
        for (uint32_t p = 0; p < partition_count; p++) {
            for (size_t row = sample->partition_starts[part][p]; row < sample->partition_starts[part][p + 1]; row++) {
                words[row] = column->key.ranks[row];
                order[row] = (uint32_t)row;
                places[row] = p;
            }
        }
    }
    TRY(sort_words(words, order, sample->total_count, scratch->budget, error));
    for (size_t i = 0; i < sample->total_count; i++) {
        __typeof__(seen) own = &seen[places[order[i]]];
        if (order[i] < sample->row_count && (!own->count || own->last_rank != words[i])) {
            own->count++;
            own->last_rank = (uint32_t)words[i];
        }
        places[order[i]] = 2 * own->count - (own->count && own->last_rank == words[i]);
    }
    column->partition_places = places;
    return STATUS_OK;
}

static Status rank_column(Sampling *sampling, size_t k, SamplePieces pieces, Arena *arena, Arena *scratch, Error *error)
{
    const KeySample *sample = sampling->sample;
    SampledColumn *column = &sample->columns.items[k];
    VectorList parts = {0};
    Vector values;
    uint32_t *rows_below = NULL;
    for (size_t i = 0; i < pieces.count; i++)
        PUSH(parts, scratch, error, pieces.items[i].columns[k]);
    cut_texts_short(&sampling->columns[k].named);
    PUSH(parts, scratch, error, sampling->columns[k].named);
    TRY(vector_concat(&values, column->column->type, parts.items, parts.count, scratch, error));
    TRY(key_rank(&column->key, &values, arena, error));
    TRY(vector_clone(&column->key.values, &column->key.values, arena, error));
    ALLOC(rows_below, column->key.values.count + 1, arena, error);
    for (size_t row = 0; row < sample->row_count; row++)
        rows_below[column->key.ranks[row] + 1]++;
    for (size_t rank = 0; rank < column->key.values.count; rank++)
        rows_below[rank + 1] += rows_below[rank];
    column->rows_below = rows_below;
    column->places.low = UINT32_MAX;
    for (size_t row = 0; row < sample->total_count; row++) {
        uint32_t place = 2 * column->key.ranks[row] + 1;
        if (column->key.ranks[row])
            column->places = (PlaceRange){MIN(column->places.low, place), MAX(column->places.high, place)};
    }
    return place_in_partitions(column, sample, arena, scratch, error);
}

static Status take(Sampling *sampling, ScanTerms terms, Arena *arena, Error *error)
{
    size_t column_count = sampling->sample->columns.count, group_count = 0;
    size_t file_count = sizes_file_count(sampling->sample->sizes, &group_count);
    SamplePieces pieces = {0};
    Arena *scratch = NULL;
    TRY(arena_init_lock(&sampling->lock, sampling->arena, error));
    TRY(choose_files(sampling, file_count, group_count, error));
    for (size_t k = 0; k < column_count; k++)
        TRY(list_named_values(sampling, k, terms, error));
    if (sampling->stride > 1 && sampling->total_weight > 0) {
        TRY(read_pass(sampling, count_batch, error));
        for (size_t k = 0; k < column_count; k++)
            TRY(set_quotas(sampling, &sampling->columns[k], file_count, error));
    }
    TRY(read_pass(sampling, sample_batch, error));
    TRY(join_pieces(&pieces, sampling, arena, error));
    TRY(arena_child(&scratch, sampling->arena, error));
    for (size_t k = 0; k < column_count; k++, arena_release(scratch))
        TRY(rank_column(sampling, k, pieces, arena, scratch, error));
    return STATUS_OK;
}

Status key_sample_take(KeySample *out, const TableSizes *sizes, const Workload *workload, Arena *arena, Error *error)
{
    *out = (KeySample){.sizes = sizes};
    ScanTerms terms = {0};
    TRY(list_terms(&terms, workload, arena, error));
    TRY(choose_columns(out, terms, arena, error));
    if (!out->columns.count || !sizes->row_count)
        return STATUS_OK;
    Arena scratch = arena_on(arena->budget);
    Sampling sampling = {.sample = out, .arena = &scratch};
    Status status = take(&sampling, terms, arena, error);
    arena_release(&scratch);
    return status;
}

ptrdiff_t sample_find_path(const KeySample *sample, size_t path)
{
    for (size_t k = 0; k < sample->columns.count; k++)
        if (sample->columns.items[k].path == path)
            return (ptrdiff_t)k;
    return -1;
}

ptrdiff_t sample_find_column(const KeySample *sample, const ColumnPath *column)
{
    for (size_t k = 0; k < sample->columns.count; k++)
        if (keys_same_column(sample->columns.items[k].column, column))
            return (ptrdiff_t)k;
    return -1;
}

uint32_t sample_place(const SampledColumn *column, Value value)
{
    const Vector *values = &column->key.values;
    if (!value.is_null && type_storage(values->type) == STORAGE_TEXT)
        value.text.size = MIN(value.text.size, MOST_SAMPLED_TEXT_BYTES);
    size_t first = 0;
    for (size_t end = values->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        int order = value_compare(values->type, vector_get(values, middle), value);
        if (!order)
            return (uint32_t)(2 * middle + 1);
        if (order < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return (uint32_t)(2 * first);
}

/* From the chance that two rows of the sample have the same value. */
double sample_rows_per_value(const KeySample *sample, const SampledColumn *column)
{
    double pairs = 0, row_count = (double)sample->row_count;
    for (size_t rank = 1; rank < column->key.values.count; rank++) {
        double count = column->rows_below[rank + 1] - column->rows_below[rank];
        pairs += count * (count - 1);
    }
    return 1 + (double)(sample->sizes->row_count - 1) * pairs / MAX(row_count * (row_count - 1), 1);
}
