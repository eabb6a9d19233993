/* Which keys suit some queries is found by experiment. For each set of keys:
 *
 * 1. Work out how many files each partition would make. That depends on how well the layout lets the columns compress,
 *    so it takes a first round of the next steps.
 * 2. Divide the sample's rows among those files, with the cuts that clustering would make (layout/cuts.h).
 * 3. Work out each file's bounds as the log would give them, and judge the queries by those (judge.h).
 *
 * Pages are tried in the same way, as smaller cells.
 */
#include "optimize/advise/trial.h"

#include <math.h>
#include <stdlib.h>

#include "optimize/advise/summarize.h"

enum {
    MOST_CANDIDATES = 6,
    MOST_SEARCHED_COLUMNS = 16,
    EXTENDED_SETS = 2,    /* of each size, in a search */
    LEAST_FILE_ROWS = 16, /* of the sample */
    MOST_PAGE_CELLS = 1024,
    PAGE_CUT_ROWS = 32,
    LEAST_ROWS_PER_ENTRY = 4, /* a column whose values repeat less often in the sample gets no dictionary */
};

typedef struct {
    const KeySample *sample;
    const TrialKeys *keys;
    size_t partition;
    FileShape shape;
    size_t step; /* the cuts are placed by every so many of the rows */
} PartitionCut;

static Status build_cuts(Cuts *out, const PartitionCut *cut, Arena *arena, Error *error)
{
    const size_t *starts = &cut->sample->partition_starts[0][cut->partition];
    CutSample rows = {.key_count = cut->keys->count,
                      .ranked_count = cut->keys->ranked_count,
                      .row_count = DIV_UP(starts[1] - starts[0], cut->step),
                      .file_count = cut->shape.file_count,
                      .cells_per_file = cut->shape.groups_per_file,
                      .curve = cut->keys->count > 1 ? CURVE_HILBERT : CURVE_Z};
    for (size_t key = 0; key < rows.key_count; key++) {
        const uint32_t *places = cut->sample->columns.items[cut->keys->columns[key]].partition_places + starts[0];
        uint32_t *ranks = NULL;
        ALLOC_RAW(ranks, rows.row_count, arena, error);
        for (size_t i = 0; i < rows.row_count; i++)
            ranks[i] = places[i * cut->step] / 2;
        rows.ranks[key] = ranks;
    }
    TRY(tie_breakers_make(&rows.tie_breakers, 0, rows.row_count, arena, error));
    return cuts_build(out, &rows, arena, error);
}

/* Turns places among a partition's values into places among the split values, which are some of those. */
static Status place_among_splits(const uint32_t **out, const uint32_t *places, size_t count, const KeyCuts *splits,
                                 Arena *arena, Error *error)
{
    uint32_t last = splits->count ? 2 * splits->ranks[splits->count - 1] + 2 : 0, *table = NULL, *found = NULL;
    ALLOC_RAW(table, (size_t)last + 1, arena, error);
    ALLOC_RAW(found, count, arena, error);
    for (uint32_t place = 0, below = 0; place <= last; place++) {
        bool is_split = below < splits->count && place == 2 * splits->ranks[below] + 1;
        table[place] = 2 * below + is_split;
        below += is_split;
    }
    for (size_t i = 0; i < count; i++)
        found[i] = table[MIN(places[i], last)];
    *out = found;
    return STATUS_OK;
}

/* Gives each of the partition's rows its file, numbered on from cells->cell_count. */
static Status cut_partition(TrialCells *cells, const PartitionCut *cut, Arena *arena, Error *error)
{
    Cuts cuts = {0};
    if (cut->shape.file_count > 1 && cut->keys->workload)
        TRY(workload_cut_partition(cells->cell_of_row, cut->keys->workload, cut->sample, cut->partition, cut->shape,
                                   arena, error));
    else if (cut->shape.file_count > 1)
        TRY(build_cuts(&cuts, cut, arena, error));
    for (size_t part = 0; part < 2; part++) {
        const size_t *starts = &cut->sample->partition_starts[part][cut->partition];
        CutRows rows = {.count = starts[1] - starts[0]};
        uint32_t *own = cells->cell_of_row + starts[0];
        for (size_t key = 0; key < cuts.key_count; key++)
            TRY(place_among_splits(&rows.places[key],
                                   cut->sample->columns.items[cut->keys->columns[key]].partition_places + starts[0],
                                   rows.count, &cuts.keys[key], arena, error));
        if (cuts.needs_tie_breakers)
            TRY(tie_breakers_make(&rows.tie_breakers, 0, rows.count, arena, error));
        if (cuts.key_count)
            cuts_locate(&cuts, &rows, own);
        for (size_t i = 0; i < rows.count; i++)
            own[i] = (uint32_t)(cells->cell_count + own[i] / cut->shape.groups_per_file);
    }
    cells->cell_count += cut->shape.file_count;
    return STATUS_OK;
}

/* Into files, or with a `cell_rows`, into cells of that many rows. */
typedef struct {
    double growth;
    int64_t target_bytes, cell_rows;
} CellSize;

static Status cut_table(TrialCells *out, const KeySample *sample, const TrialKeys *keys, CellSize size, Arena *arena,
                        Error *error)
{
    const TableSizes *sizes = sample->sizes;
    Arena *scratch = NULL;
    *out = (TrialCells){0};
    ALLOC(out->cell_of_row, sample->total_count, arena, error);
    TRY(arena_child(&scratch, arena, error));
    for (size_t p = 0; p < sizes_partition_count(sizes); p++, arena_release(scratch)) {
        size_t sampled = sample->partition_starts[0][p + 1] - sample->partition_starts[0][p];
        PartitionCut cut = {.sample = sample, .keys = keys, .partition = p, .step = 1};
        cut.shape = sizes_shape(sizes, p, size.growth, size.target_bytes);
        if (size.cell_rows) {
            const size_t *files = &sizes->partitions.items[p];
            int64_t row_count = sizes->first_rows[files[1]] - sizes->first_rows[files[0]];
            cut.shape = (FileShape){.file_count = MAX((size_t)(row_count / size.cell_rows), cut.shape.file_count),
                                    .groups_per_file = 1};
            cut.step = MAX(sampled / cut.shape.file_count / PAGE_CUT_ROWS, 1);
        }
        cut.shape.file_count = CLAMP(sampled / LEAST_FILE_ROWS, 1, cut.shape.file_count);
        cut.shape.groups_per_file =
            CLAMP(sampled / LEAST_FILE_ROWS / cut.shape.file_count, 1, cut.shape.groups_per_file);
        TRY(cut_partition(out, &cut, scratch, error));
    }
    return STATUS_OK;
}

int64_t trial_page_rows(const TableSizes *sizes)
{
    return MAX(sizes->page_rows, sizes->row_count / MOST_PAGE_CELLS);
}

Status trial_pages(TrialCells *out, const KeySample *sample, const TrialKeys *keys, Arena *arena, Error *error)
{
    return cut_table(out, sample, keys, (CellSize){.growth = 1, .cell_rows = trial_page_rows(sample->sizes)}, arena,
                     error);
}

/* A dictionary's codes need as many bits as tell a cell's values apart. This is the share of the bits that remain. */
static double share_of_bits(const KeySample *sample, const CellBounds *bounds, size_t k)
{
    const SampledColumn *column = &sample->columns.items[k];
    uint32_t distinct_count = 0;
    double bits = 0;
    for (size_t rank = 0; rank < column->key.values.count; rank++)
        distinct_count += column->rows_below[rank + 1] > column->rows_below[rank];
    if (distinct_count < 2 || distinct_count > sample->row_count / LEAST_ROWS_PER_ENTRY)
        return 1;
    for (size_t cell = 0; cell < bounds->cell_count; cell++) {
        const PlaceBounds *own = &bounds->bounds[cell * bounds->column_count + k];
        if (own->min < own->max)
            bits += bounds->shares[cell] * log2(MIN((own->max - own->min) / 2.0 + 1, distinct_count));
    }
    return bits / log2(distinct_count);
}

/* The share of the table's rows that stay in the same cell as the next row. */
static double share_of_neighbours(const KeySample *sample, TrialCells cells)
{
    double pair_count = 0, kept = 0;
    for (size_t row = 0, witness = sample->row_count; row + 1 < sample->row_count; row++) {
        while (witness < sample->total_count && sample->positions[witness] <= sample->positions[row])
            witness++;
        size_t next = sample->row_count < sample->total_count ? MIN(witness, sample->total_count - 1) : row + 1;
        if (sample->positions[next] == sample->positions[row] + 1) {
            pair_count++;
            kept += cells.cell_of_row[row] == cells.cell_of_row[next];
        }
    }
    return pair_count > 0 ? kept / pair_count : 1;
}

/* How far apart a cell's rows now lie: from 0 if they are one run, to 1 if they come from all over the table. Distances
 * count by their logarithms, as the bits that tell their values apart do.
 */
static Status measure_spread(double *out, const KeySample *sample, TrialCells cells, const CellBounds *bounds,
                             Arena *arena, Error *error)
{
    int64_t *firsts = NULL, *lasts = NULL;
    ALLOC(firsts, cells.cell_count, arena, error);
    ALLOC(lasts, cells.cell_count, arena, error);
    for (size_t row = 0, back = sample->row_count - 1; row < sample->row_count; row++, back--) {
        lasts[cells.cell_of_row[row]] = sample->positions[row] + 1;
        firsts[cells.cell_of_row[back]] = sample->positions[back];
    }
    double bits = 0, most_bits = 0;
    for (size_t cell = 0; cell < cells.cell_count; cell++) {
        double share = bounds->shares[cell];
        double span = (double)(lasts[cell] - firsts[cell]) / (double)sample->sizes->row_count;
        bits += share > 0 ? share * log2(MAX(span / share, 1)) : 0;
        most_bits -= share > 0 ? share * log2(share) : 0;
    }
    *out = most_bits > 0 ? bits / most_bits : 0;
    return STATUS_OK;
}

Status trial_row_bytes(double **out, const KeySample *sample, TrialCells cells, const CellBounds *bounds, Arena *arena,
                       Error *error)
{
    const TableSizes *sizes = sample->sizes;
    double spread = 0;
    TRY(measure_spread(&spread, sample, cells, bounds, arena, error));
    double parted = 1 - share_of_neighbours(sample, cells);
    ALLOC(*out, sizes->table->schema.paths.count, arena, error);
    for (size_t path = 0; path < sizes->table->schema.paths.count; path++) {
        ptrdiff_t k = sample_find_path(sample, path);
        double ordered = sizes->ordered_bytes[path], scattered = sizes->scattered_bytes[path];
        double narrowed = k < 0 ? scattered : scattered * share_of_bits(sample, bounds, (size_t)k);
        (*out)[path] = ordered + spread * MIN(narrowed - ordered, parted * (scattered - ordered));
    }
    return STATUS_OK;
}

static Status find_growth(double *out, const KeySample *sample, TrialCells cells, const CellBounds *bounds,
                          Arena *arena, Error *error)
{
    double *row_bytes = NULL, before = 0, after = 0;
    TRY(trial_row_bytes(&row_bytes, sample, cells, bounds, arena, error));
    for (size_t path = 0; path < sample->sizes->table->schema.paths.count; path++) {
        before += sample->sizes->ordered_bytes[path];
        after += row_bytes[path];
    }
    *out = before > 0 ? after / before : 1;
    return STATUS_OK;
}

bool trial_has_key(const TrialKeys *keys, size_t column)
{
    for (size_t key = 0; key < keys->count; key++)
        if (keys->columns[key] == column)
            return true;
    return false;
}

TrialKeys trial_keys_of(const KeySample *sample, const ColumnPathList *paths, size_t ranked_count)
{
    TrialKeys keys = {0};
    for (size_t i = 0; i < MIN(paths->count, MAX_CLUSTERING_KEYS); i++) {
        ptrdiff_t k = sample_find_column(sample, &paths->items[i]);
        if (k >= 0 && sample->columns.items[k].can_be_key) {
            keys.columns[keys.count++] = (size_t)k;
            keys.ranked_count += i < ranked_count;
        }
    }
    return keys;
}

bool trial_keys_are(const TrialKeys *keys, const KeySample *sample, const ColumnPathList *paths)
{
    for (size_t key = 0; key < keys->count; key++)
        if (!keys_hold(paths, sample->columns.items[keys->columns[key]].column))
            return false;
    return keys->count == paths->count;
}

/* Chance can decide which key a cut falls on, so that one file more or less changes what a query reads by a large
 * factor. The number of files therefore comes from the writer's own estimate for these keys.
 */
Status trial_files(CellBounds *out, const KeySample *given, const TrialKeys *keys, int64_t target_bytes,
                   bool indexes_all, Arena *arena, Error *error)
{
    TableSizes keyed_sizes = *given->sizes, *sizes = &keyed_sizes;
    KeySample keyed_sample = *given, *sample = &keyed_sample;
    CellSize size = {.growth = 1, .target_bytes = target_bytes};
    TrialCells cells;
    ColumnPathList paths;
    TRY(trial_key_paths(&paths, given, keys, arena, error));
    TRY(sizes_with_keys(&sizes->written_row_bytes, given->sizes, &paths, keys->ranked_count, arena, error));
    sample->sizes = sizes;
    TRY(cut_table(&cells, sample, keys, size, arena, error));
    TRY(cell_bounds_of_rows(out, sample, cells.cell_of_row, cells.cell_count, arena, error));
    TRY(find_growth(&size.growth, sample, cells, out, arena, error));
    size.growth *= given->sizes->written_row_bytes / sizes->written_row_bytes;
    bool differs = false;
    for (size_t p = 0; p < sizes_partition_count(sizes); p++)
        differs |= sizes_shape(sizes, p, 1, target_bytes).file_count !=
                   sizes_shape(sizes, p, size.growth, target_bytes).file_count;
    if (differs) {
        TRY(cut_table(&cells, sample, keys, size, arena, error));
        TRY(cell_bounds_of_rows(out, sample, cells.cell_of_row, cells.cell_count, arena, error));
    }
    for (size_t k = 0; k < sample->columns.count; k++)
        TRY(cell_bounds_as_logged(out, sample, k,
                                  indexes_all || sample->columns.items[k].has_statistics || trial_has_key(keys, k),
                                  arena, error));
    return STATUS_OK;
}

Status trial_key_paths(ColumnPathList *out, const KeySample *sample, const TrialKeys *keys, Arena *arena, Error *error)
{
    *out = (ColumnPathList){0};
    for (size_t key = 0; key < keys->count; key++)
        PUSH(*out, arena, error, *sample->columns.items[keys->columns[key]].column);
    return STATUS_OK;
}

typedef struct {
    const KeySample *sample;
    RankQueryList queries;
    KeyTrialList trials;
    bool by_pages;
} Trials;

static Status try_keys(KeyTrial *trial, const Trials *trials, Arena *arena, Error *error)
{
    CellBounds bounds;
    TrialCells pages;
    if (trials->by_pages) {
        TRY(trial_pages(&pages, trials->sample, &trial->keys, arena, error));
        TRY(cell_bounds_of_rows(&bounds, trials->sample, pages.cell_of_row, pages.cell_count, arena, error));
    } else {
        TRY(trial_files(&bounds, trials->sample, &trial->keys, 0, false, arena, error));
    }
    /* Rounded, so that sets which skip the same files tie whatever the order of the sums. */
    trial->share_read = round(judge_queries(&bounds, trials->queries) * 1e9) / 1e9;
    trial->file_count = bounds.cell_count;
    return STATUS_OK;
}

static Status run_trial(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const Trials *trials = context;
    Runtime *runtime = trials->sample->sizes->table->table.runtime;
    Arena scratch = arena_on(runtime->budget);
    TRY(runtime_check(runtime, error));
    Status status = try_keys(&trials->trials.items[item], trials, &scratch, error);
    arena_release(&scratch);
    return status;
}

static int by_share(const void *a, const void *b)
{
    const KeyTrial *x = a, *y = b;
    if (x->share_read != y->share_read)
        return COMPARE(x->share_read, y->share_read);
    return x->keys.count != y->keys.count ? COMPARE(x->keys.count, y->keys.count)
                                          : memcmp(x->keys.columns, y->keys.columns, sizeof x->keys.columns);
}

static Status run_trials(Trials *trials, Error *error)
{
    TRY(pool_run(trials->sample->sizes->table->table.runtime->pool, trials->trials.count, 0, run_trial, trials, error));
    if (trials->trials.count)
        qsort(trials->trials.items, trials->trials.count, sizeof *trials->trials.items, by_share);
    return STATUS_OK;
}

static Status list_single_keys(KeyTrialList *out, const KeySample *sample, Arena *arena, Error *error)
{
    for (size_t k = 0; sample->row_count && k < sample->columns.count; k++)
        if (sample->columns.items[k].can_be_key)
            PUSH(*out, arena, error, (KeyTrial){.keys = {.columns = {k}, .count = 1}});
    return STATUS_OK;
}

/* Lists the keys with one more column, unless they have it or that set is listed. A set's columns ascend. */
static Status extend_keys(KeyTrialList *out, TrialKeys keys, size_t column, Arena *arena, Error *error)
{
    if (trial_has_key(&keys, column))
        return STATUS_OK;
    size_t at = keys.count++;
    for (; at && keys.columns[at - 1] > column; at--)
        keys.columns[at] = keys.columns[at - 1];
    keys.columns[at] = column;
    for (size_t i = 0; i < out->count; i++)
        if (!memcmp(out->items[i].keys.columns, keys.columns, sizeof keys.columns))
            return STATUS_OK;
    PUSH(*out, arena, error, (KeyTrial){.keys = keys});
    return STATUS_OK;
}

Status trials_search_keys(KeyTrialList *out, const KeySample *sample, RankQueryList queries, Arena *arena, Error *error)
{
    Trials round = {.sample = sample, .queries = queries, .by_pages = true};
    TRY(list_single_keys(&round.trials, sample, arena, error));
    KeyTrialList alone = round.trials;
    *out = (KeyTrialList){0};
    for (double least = INFINITY; round.trials.count;) {
        TRY(run_trials(&round, error));
        KeyTrialList tried = round.trials;
        for (size_t i = 0; i < tried.count; i++)
            PUSH(*out, arena, error, tried.items[i]);
        if (tried.items->share_read >= least || tried.items->keys.count == MAX_CLUSTERING_KEYS)
            break;
        least = tried.items->share_read;
        round.trials = (KeyTrialList){0};
        for (size_t i = 0; i < MIN(tried.count, EXTENDED_SETS); i++)
            for (size_t k = 0; k < MIN(alone.count, MOST_SEARCHED_COLUMNS); k++)
                TRY(extend_keys(&round.trials, tried.items[i].keys, alone.items[k].keys.columns[0], arena, error));
    }
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, by_share);
    return STATUS_OK;
}

/* Where there are too many columns, the candidates are those of the best sets that a search finds. The columns that
 * are best alone would not do, since they often serve the same queries.
 */
Status trials_rank_keys(KeyTrialList *out, const KeySample *sample, RankQueryList queries, Arena *arena, Error *error)
{
    Trials sets = {.sample = sample, .queries = queries};
    KeyTrialList found = {0};
    TRY(list_single_keys(&found, sample, arena, error));
    if (found.count > MOST_CANDIDATES)
        TRY(trials_search_keys(&found, sample, queries, arena, error));
    size_t candidates[MOST_CANDIDATES], count = 0;
    bool is_candidate[MOST_SAMPLED_COLUMNS] = {0};
    for (size_t i = 0; i < found.count; i++) {
        for (size_t key = 0; key < found.items[i].keys.count && count < MOST_CANDIDATES; key++) {
            size_t column = found.items[i].keys.columns[key];
            if (!is_candidate[column])
                candidates[count++] = column;
            is_candidate[column] = true;
        }
    }
    for (unsigned set = 1; set < 1U << count; set++) {
        KeyTrial trial = {0};
        if (__builtin_popcount(set) > MAX_CLUSTERING_KEYS)
            continue;
        for (size_t i = 0; i < count; i++)
            if (set >> i & 1)
                trial.keys.columns[trial.keys.count++] = candidates[i];
        PUSH(sets.trials, arena, error, trial);
    }
    TRY(run_trials(&sets, error));
    *out = sets.trials;
    return STATUS_OK;
}
