#include "layout/vorder_sample.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"

enum {
    LANES = VORDER_MAX_KEYS,
    /* From n rows, this times sqrt(n) are drawn. If all rows come in pairs, about 32 whole pairs are then drawn. */
    SAMPLE_PER_ROOT = 8,
    MOST_SAMPLE_ROWS = 60000,
    SMALL_SIZES = 4,                 /* groups of up to this many sample rows have a class for each size */
    SIZE_CLASSES = SMALL_SIZES + 15, /* the others have one for each power of two */
};

/* The low bits of a row's digits, which tell nearly all values apart. A loop over lanes becomes a few vector steps. */
typedef struct {
    uint16_t lanes[LANES];
} RowDigest;

typedef struct {
    const Vector *vector;
    double packed_bits; /* bits per row when the codes are bit-packed */
    double run_bits;    /* of one run */
    double least_bits;  /* bits per row at best, with one run for each value */
    uint32_t *digits;   /* of the sample's rows */
} VorderSampledColumn;

struct SampleRows {
    VorderSampledColumn *columns;
    double rate; /* the share of all rows that were drawn */
    RowDigest *digests;
    uint16_t *slots; /* a hash table of each group's first row, plus 1 */
    unsigned slot_bits;
    uint16_t *sizes, *last_rows; /* by a group's first row */
};

static VorderSampledColumn measure_column(const Vector *vector)
{
    unsigned width = vector->dictionary ? bit_width((vector->dictionary->count - 1) | 1) : 1;
    double null_share = (double)vector_null_count(vector) / (double)vector->count;
    double level_bits = MIN(1, 32 * MIN(null_share, 1 - null_share));
    unsigned run_bits = 8 + 8 * DIV_UP(width, 8U);
    return (VorderSampledColumn){.vector = vector,
                                 .packed_bits = width * (1 - null_share) + level_bits,
                                 .run_bits = run_bits,
                                 .least_bits = run_bits * vorder_digit_count(vector) / (double)vector->count};
}

static int compare_costs(const void *a, const void *b)
{
    const VorderSampledColumn *x = a, *y = b;
    return x->packed_bits != y->packed_bits ? COMPARE(y->packed_bits, x->packed_bits) : COMPARE(x->vector, y->vector);
}

/* A column whose values hardly repeat has no runs to give. */
static Status pick_columns(VorderSample *sample, const Vector *columns, size_t column_count, const Vector *first,
                           Arena *arena, Error *error)
{
    VorderSampledColumn *picked = NULL;
    ALLOC(picked, column_count + 1, arena, error);
    size_t fixed_count = first != NULL, count = fixed_count;
    picked[0].vector = first;
    for (size_t i = 0; i < column_count; i++) {
        uint32_t digit_count = vorder_digit_count(&columns[i]);
        if (digit_count > 1 && digit_count < columns[i].count)
            picked[count++] = measure_column(&columns[i]);
    }
    qsort(picked + fixed_count, count - fixed_count, sizeof *picked, compare_costs);
    sample->rows->columns = picked;
    sample->column_count = MIN(count, LANES);
    for (size_t i = 0; i < sample->column_count; i++)
        sample->columns[i] = picked[i].vector;
    return STATUS_OK;
}

/* Takes each row with the same chance, whether or not its neighbours are taken. */
static Status draw_rows(VorderSample *sample, size_t all_rows, Arena *arena, Error *error)
{
    double rate = MIN(1, MIN(SAMPLE_PER_ROOT * sqrt((double)all_rows), MOST_SAMPLE_ROWS) / (double)all_rows);
    double gap_scale = rate < 1 ? 1 / log1p(-rate) : 0;
    LIST_OF(uint32_t) drawn = {0};
    uint64_t seed = 0;
    for (size_t row = 0; row < all_rows && drawn.count < UINT16_MAX;) {
        PUSH(drawn, arena, error, (uint32_t)row);
        row += 1 + (size_t)(log((double)((random_next(&seed) >> 32) + 1) * 0x1p-32) * gap_scale);
    }
    SampleRows *rows = sample->rows;
    sample->row_count = drawn.count;
    rows->rate = (double)drawn.count / (double)all_rows;
    ALLOC(rows->digests, drawn.count, arena, error);
    for (size_t lane = 0; lane < sample->column_count; lane++) {
        VorderSampledColumn *column = &rows->columns[lane];
        ALLOC_RAW(column->digits, drawn.count, arena, error);
        for (size_t i = 0; i < drawn.count; i++) {
            column->digits[i] = vorder_digit(column->vector, drawn.items[i]);
            rows->digests[i].lanes[lane] = (uint16_t)column->digits[i];
        }
    }
    return STATUS_OK;
}

Status vorder_sample(VorderSample *out, const Vector *columns, size_t column_count, const Vector *first, Arena *arena,
                     Error *error)
{
    SampleRows *rows = NULL;
    ALLOC(rows, 1, arena, error);
    *out = (VorderSample){.rows = rows};
    TRY(pick_columns(out, columns, column_count, first, arena, error));
    TRY(draw_rows(out, columns[0].count, arena, error));
    rows->slot_bits = bit_width(out->row_count) + 3;
    ALLOC_RAW(rows->slots, (size_t)1 << rows->slot_bits, arena, error);
    ALLOC_RAW(rows->sizes, out->row_count, arena, error);
    ALLOC_RAW(rows->last_rows, out->row_count, arena, error);
    return STATUS_OK;
}

/* Fills the groups' sizes, and counts the rows that differ from the one before them in their group. */
static RowDigest count_changes(const VorderSample *sample, const uint16_t *groups)
{
    const SampleRows rows = *sample->rows;
    RowDigest changes = {0};
    memset(rows.sizes, 0, sample->row_count * sizeof *rows.sizes);
    for (size_t row = 0; row < sample->row_count; row++) {
        size_t group = groups[row];
        rows.last_rows[row] = (uint16_t)row;
        const RowDigest *here = &rows.digests[row], *previous = &rows.digests[rows.last_rows[group]];
        for (size_t lane = 0; lane < LANES; lane++)
            changes.lanes[lane] += here->lanes[lane] != previous->lanes[lane];
        rows.last_rows[group] = (uint16_t)row;
        rows.sizes[group]++;
    }
    return changes;
}

/* The groups of about one size in the sample. */
typedef struct {
    size_t group_count, row_count;
    double true_size;
} SizeClass;

/* Sorts the sample's groups into classes by size, and estimates the true size of each class's groups. Class 0 collects
 * the rows that are not first in their group, and gets no estimate.
 *
 * Scaling up by the sampling rate would be wrong for small groups, since most of those are missed altogether. So this
 * uses the Good-Turing estimate. If rows(k) rows were seen with k others, then in a sample of this size such a row has
 * on average (k + 1) * rows(k + 1) / rows(k) companions. For a large group that is k.
 */
static void classify_sizes(SizeClass *classes, const VorderSample *sample)
{
    const SampleRows *rows = sample->rows;
    for (size_t row = 0; row < sample->row_count; row++) {
        size_t size = rows->sizes[row];
        SizeClass *class = &classes[size <= SMALL_SIZES ? size : SMALL_SIZES + bit_width(size / SMALL_SIZES)];
        class->group_count++;
        class->row_count += size;
    }
    for (size_t i = 1; i < SIZE_CLASSES; i++) {
        double size = (double)classes[i].row_count / (double)MAX(classes[i].group_count, 1), companions = size - 1;
        if (i < SMALL_SIZES && classes[i].row_count) {
            companions = size * (double)classes[i + 1].row_count / (double)classes[i].row_count;
            companions = CLAMP(companions, (size - 1) / 4, size);
        }
        classes[i].true_size = size + companions * (1 / rows->rate - 1);
    }
}

/* Accounts for `share` of the rows, which lie in groups of `true_size`. */
static void add_class(SampleGrouping *total, const VorderSample *sample, const double *change_rates, double share,
                      double true_size)
{
    total->halvings_left += share * log2(true_size);
    for (size_t lane = 0; lane < sample->column_count; lane++) {
        const VorderSampledColumn *column = &sample->rows->columns[lane];
        double runs = change_rates[lane] + (1 - change_rates[lane]) / true_size;
        total->bits[lane] += share * MIN(column->packed_bits, runs * column->run_bits);
    }
}

/* Lowers grouping->bits to what its groups give: a later key never breaks the runs that an earlier one made. */
static void estimate_bits(SampleGrouping *grouping, const VorderSample *sample)
{
    RowDigest changes = count_changes(sample, grouping->groups);
    SizeClass classes[SIZE_CLASSES] = {0};
    classify_sizes(classes, sample);
    double pairs = (double)classes[0].group_count, change_rates[LANES];
    for (size_t lane = 0; lane < LANES; lane++) /* a few pairs that agree prove little */
        change_rates[lane] = (changes.lanes[lane] + 1.0) / (pairs + 1);
    SampleGrouping found = {0};
    for (const SizeClass *class = classes + 1; class < classes + SIZE_CLASSES; class ++) {
        double share = (double)class->row_count / (double)sample->row_count, size = class->true_size;
        if (class == classes + 1 && class->row_count) {
            /* Rows that were seen alone are a mix of truly small groups and middling ones. */
            add_class(&found, sample, change_rates, share / 2, cbrt(size));
            add_class(&found, sample, change_rates, share / 2, 2 * size - cbrt(size));
        } else if (class->row_count) {
            add_class(&found, sample, change_rates, share, size);
        }
    }
    grouping->halvings_left = found.halvings_left;
    grouping->total_bits = 0;
    for (size_t lane = 0; lane < sample->column_count; lane++) {
        grouping->bits[lane] = MIN(grouping->bits[lane], MAX(found.bits[lane], sample->rows->columns[lane].least_bits));
        grouping->total_bits += grouping->bits[lane];
    }
}

Status grouping_init(SampleGrouping *out, const VorderSample *sample, Arena *arena, Error *error)
{
    ALLOC(out->groups, sample->row_count, arena, error);
    for (size_t lane = 0; lane < sample->column_count; lane++)
        out->bits[lane] = sample->rows->columns[lane].packed_bits;
    estimate_bits(out, sample);
    return STATUS_OK;
}

void grouping_divide(SampleGrouping *out, const SampleGrouping *before, const VorderSample *sample, size_t column)
{
    const uint16_t *groups = before->groups;
    const uint32_t *digits = sample->rows->columns[column].digits;
    uint16_t *slots = sample->rows->slots;
    size_t mask = ((size_t)1 << sample->rows->slot_bits) - 1;
    memset(slots, 0, (mask + 1) * sizeof *slots);
    for (size_t row = 0; row < sample->row_count; row++) {
        /* An empty slot is claimed first, so that new and known groups take the same branch. */
        for (size_t at = hash_word((uint64_t)groups[row] << 32 | digits[row]) & mask;; at = (at + 1) & mask) {
            size_t first = slots[at] + (row + 1) * (slots[at] == 0) - 1;
            slots[at] = (uint16_t)(first + 1);
            out->groups[row] = (uint16_t)first;
            if (groups[first] == groups[row] && digits[first] == digits[row])
                break;
        }
    }
    memcpy(out->bits, before->bits, sizeof out->bits);
    estimate_bits(out, sample);
}
