/* Which keys suit some filters is found by experiment, with the same code that OPTIMIZE and queries use. For each set
 * of the sampled columns that is small enough to be clustering keys:
 *
 * 1. Divide the sample's rows among imaginary files, with the cuts that clustering would make (layout/cuts.h).
 * 2. Work out each file's minimum and maximum in every sampled column, as its statistics would give them.
 * 3. Prune those files with each filter, and count the rows in the files that are left.
 *
 * The sets are ranked by the share of rows that is read, and in a tie the one with fewer keys wins.
 */
#include "optimize/advise/filter_trial.h"

#include <stdlib.h>

#include "base/hash.h"
#include "layout/cuts.h"
#include "layout/file_shape.h"
#include "table/keys.h"
#include "writer/policy.h"

enum { LEAST_FILE_ROWS = 64 };

typedef struct {
    const FilterSample *sample;
    Advice *advice;
    const Pruner *pruners;
    size_t filter_count, file_count;
    const uint32_t *tie_breakers;
} FilterTrials;

/* One file of a trial. */
typedef struct {
    size_t row_count;
    Bounds bounds[MOST_FILTER_COLUMNS];
} TrialFile;

static size_t column_of(const FilterSample *sample, const ColumnPath *path)
{
    size_t k = 0;
    while (k < sample->columns.count && !keys_same_column(&sample->columns.items[k], path))
        k++;
    return k;
}

static Status locate_rows(uint32_t *files, const FilterTrials *trials, const ColumnPathList *keys, Arena *arena,
                          Error *error)
{
    const FilterSample *sample = trials->sample;
    CutSample cut = {.key_count = keys->count,
                     .row_count = sample->row_count,
                     .tie_breakers = trials->tie_breakers,
                     .file_count = trials->file_count,
                     .cells_per_file = 1};
    CutRows rows = {.count = sample->row_count, .tie_breakers = trials->tie_breakers};
    Cuts cuts;
    for (size_t key = 0; key < keys->count; key++)
        cut.ranks[key] = sample->ranks[column_of(sample, &keys->items[key])];
    TRY(cuts_build(&cuts, &cut, arena, error));
    for (size_t key = 0; key < keys->count; key++) {
        const KeyCuts *split_values = &cuts.keys[key];
        const uint32_t *order = sample->order[column_of(sample, &keys->items[key])];
        uint32_t *places = NULL;
        ALLOC_RAW(places, sample->row_count, arena, error);
        for (size_t i = 0, below = 0; i < sample->row_count; i++) {
            uint32_t rank = cut.ranks[key][order[i]];
            while (below < split_values->count && split_values->ranks[below] < rank)
                below++;
            places[order[i]] =
                (uint32_t)(2 * below + (below < split_values->count && split_values->ranks[below] == rank));
        }
        rows.places[key] = places;
    }
    cuts_locate(&cuts, &rows, files);
    return STATUS_OK;
}

/* Sets each file's bounds for column `k`. The rows are visited in order of value, so the first of a file's rows gives
 * its minimum, and the last its maximum.
 */
static void bound_files(TrialFile *files, const uint32_t *file_of, const FilterSample *sample, size_t k)
{
    for (size_t i = 0; i < sample->row_count; i++) {
        uint32_t row = sample->order[k][i];
        Bounds *bounds = &files[file_of[row]].bounds[k];
        Value value = vector_get(&sample->values[k], row);
        files[file_of[row]].row_count += !k;
        if (value.is_null)
            bounds->only_nulls = true;
        else if (bounds->has_min)
            bounds->max = value;
        else
            *bounds =
                (Bounds){.has_min = true, .has_max = true, .min = value, .max = value, .no_nulls = !bounds->only_nulls};
    }
}

static Status try_keys(FilterTrial *trial, const FilterTrials *trials, Arena *arena, Error *error)
{
    const FilterSample *sample = trials->sample;
    const TableSchema *schema = &sample->table->schema;
    uint32_t *file_of = NULL;
    TrialFile *files = NULL;
    ALLOC(file_of, sample->row_count, arena, error);
    ALLOC(files, trials->file_count, arena, error);
    TRY(locate_rows(file_of, trials, &trial->keys, arena, error));
    for (size_t k = 0; k < sample->columns.count; k++)
        bound_files(files, file_of, sample, k);
    for (const Pruner *pruner = trials->pruners; pruner < trials->pruners + trials->filter_count; pruner++) {
        Bounds *bounds = NULL;
        size_t *columns = NULL;
        ALLOC(bounds, pruner->leaf_count, arena, error);
        ALLOC(columns, pruner->leaf_count, arena, error);
        for (size_t i = 0; i < pruner->leaf_count; i++) {
            ptrdiff_t path = path_of_leaf(schema, &pruner->leaves[i]);
            columns[i] = path < 0 ? sample->columns.count : column_of(sample, &schema->paths.items[path]);
        }
        for (const TrialFile *file = files; file < files + trials->file_count; file++) {
            for (size_t i = 0; i < pruner->leaf_count; i++)
                bounds[i] = columns[i] < sample->columns.count ? file->bounds[columns[i]] : (Bounds){0};
            trial->share_read +=
                pruner_match(pruner, bounds, arena->budget) == MATCH_NONE ? 0 : (double)file->row_count;
        }
    }
    trial->share_read /= (double)sample->row_count * (double)trials->filter_count;
    return STATUS_OK;
}

static Status run_trial(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const FilterTrials *trials = context;
    Runtime *runtime = trials->sample->table->table.runtime;
    Arena scratch = arena_on(runtime->budget);
    TRY(runtime_check(runtime, error));
    Status status = try_keys(&trials->advice->trials.items[item], trials, &scratch, error);
    arena_release(&scratch);
    return status;
}

static int by_share(const void *a, const void *b)
{
    const FilterTrial *x = a, *y = b;
    return x->share_read != y->share_read ? COMPARE(x->share_read, y->share_read)
                                          : COMPARE(x->keys.count, y->keys.count);
}

static Status read_filters(FilterTrials *trials, FilterList filters, Arena *arena, Error *error)
{
    Pruner *pruners = NULL;
    Arena *scratch = NULL;
    ALLOC(pruners, filters.count, arena, error);
    TRY(arena_child(&scratch, arena, error));
    for (size_t i = 0; i < filters.count; i++, arena_release(scratch)) {
        PrunedFiles now;
        TRY(pruner_init(&pruners[i], filters.items[i], arena, error));
        TRY(scan_prune(&now, trials->sample->table, filters.items[i], scratch, error));
        trials->advice->share_read_now +=
            (double)now.size_bytes / (double)MAX(now.total_size_bytes, 1) / (double)filters.count;
    }
    trials->pruners = pruners;
    return STATUS_OK;
}

Status advice_work_out(Advice *out, const FilterSample *sample, FilterList filters, const Settings *settings,
                       Arena *arena, Error *error)
{
    SizeRules rules = policy_size_rules(settings, sample->table, SIZED_OPTIMIZE);
    *out = (Advice){.file_count =
                        expected_file_count(snapshot_size_bytes(sample->table), size_target(&rules).target_bytes)};
    if (!sample->row_count || !filters.count)
        return STATUS_OK;
    uint32_t *tie_breakers = NULL;
    ALLOC_RAW(tie_breakers, sample->row_count, arena, error);
    for (size_t i = 0; i < sample->row_count; i++)
        tie_breakers[i] = (uint32_t)hash_word(i);
    FilterTrials trials = {.sample = sample,
                           .advice = out,
                           .pruners = NULL,
                           .filter_count = filters.count,
                           .file_count = MIN(out->file_count, sample->row_count / LEAST_FILE_ROWS + 1),
                           .tie_breakers = tie_breakers};
    TRY(read_filters(&trials, filters, arena, error));
    for (unsigned set = 1; set < 1U << sample->columns.count; set++) {
        FilterTrial trial = {0};
        for (size_t k = 0; k < sample->columns.count; k++)
            if (set >> k & 1)
                PUSH(trial.keys, arena, error, sample->columns.items[k]);
        if (trial.keys.count <= MAX_CLUSTERING_KEYS)
            PUSH(out->trials, arena, error, trial);
    }
    TRY(pool_run(sample->table->table.runtime->pool, out->trials.count, 0, run_trial, &trials, error));
    if (out->trials.count)
        qsort(out->trials.items, out->trials.count, sizeof *out->trials.items, by_share);
    return STATUS_OK;
}
