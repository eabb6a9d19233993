/* Chooses the part of a plan to keep when it would rewrite more bytes than the budget allows.
 *
 * 1. The bins are ranked by what queries gain for each byte rewritten, and each that still fits is kept whole.
 * 2. What is left goes to the best bin that did not fit. Of its files, the run of neighbours with the largest gain is
 *    kept. Neighbours in order of arrival tend to hold nearby dates and ids, so merging them keeps their ranges narrow.
 * 3. Files that auto recluster added to that bin come last. They are kept only if all the bin's other files were, a
 *    whole level at a time and from the top.
 *
 * All other files are held, and the caller plans again. So the levels and cubes are those of the work that is done.
 */
#include <stdlib.h>

#include "layout/selection.h"

/* The cost of opening a file, as the bytes that a reader could have read in that time. */
#define OPENING_BYTES (4.0 * MIB)

/* Three things count: each file fewer to open, the deleted rows that are purged and, with keys, the new files that a
 * lookup can skip, which is all but one.
 */
double rewrite_gain_bytes(size_t file_count, int64_t size_bytes, int64_t live_bytes, int64_t target_bytes,
                          bool has_keys)
{
    double new_count = (double)expected_file_count(live_bytes, target_bytes);
    double gain = MAX((double)file_count - new_count, 0) * OPENING_BYTES + (double)(size_bytes - live_bytes);
    return gain + (has_keys ? (double)live_bytes * (1 - 1 / new_count) : 0);
}

typedef struct {
    const LayoutPlanner *planner;
    LayoutFile *files;
    int64_t left_bytes;
} Spending;

static void spend_on(Spending *spending, const size_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        spending->files[numbers[i]].is_held = false;
        spending->left_bytes -= spending->files[numbers[i]].size_bytes;
    }
    ASSERT(spending->left_bytes >= 0);
}

static double file_gain_bytes(const Spending *spending, size_t number)
{
    const LayoutFile *file = &spending->files[number];
    bool is_unclustered = spending->planner->plan->reasons[number] == REASON_UNCLUSTERED;
    return OPENING_BYTES + (double)(file->size_bytes - (is_unclustered ? 0 : file_live_bytes(file)));
}

/* Step 2. Among equals it takes the latest, since recent rows are read most. Returns how many files it kept. */
static size_t spend_on_best_run(Spending *spending, const FileNumbers *candidates)
{
    size_t start = 0, best_start = 0, best_count = 0;
    int64_t size_bytes = 0;
    double gain = 0, best_gain = 0;
    for (size_t end = 0; end < candidates->count; end++) {
        size_bytes += spending->files[candidates->items[end]].size_bytes;
        gain += file_gain_bytes(spending, candidates->items[end]);
        for (; size_bytes > spending->left_bytes; start++) {
            size_bytes -= spending->files[candidates->items[start]].size_bytes;
            gain -= file_gain_bytes(spending, candidates->items[start]);
        }
        if (gain >= best_gain) {
            best_gain = gain;
            best_start = start;
            best_count = end + 1 - start;
        }
    }
    if (best_count)
        spend_on(spending, candidates->items + best_start, best_count);
    return best_count;
}

static int compare_top_level_first(const void *a, const void *b, void *context)
{
    const LayoutFile *files = context;
    return COMPARE(files[*(const size_t *)b].level, files[*(const size_t *)a].level);
}

/* Step 3. levels.c doesn't merge a level of which only a part was paid for. */
static void spend_on_levels(Spending *spending, FileNumbers *overlapping)
{
    qsort_r(overlapping->items, overlapping->count, sizeof *overlapping->items, compare_top_level_first,
            spending->files);
    for (size_t i = 0;
         i < overlapping->count && spending->files[overlapping->items[i]].size_bytes <= spending->left_bytes; i++)
        spend_on(spending, &overlapping->items[i], 1);
}

static Status spend_on_part(Spending *spending, const Bin *bin, Error *error)
{
    const LayoutPlanner *planner = spending->planner;
    FileNumbers candidates = {0}, overlapping = {0};
    for (size_t i = 0; i < bin->file_count; i++) {
        size_t number = bin->files[i];
        if (planner->plan->reasons[number] == REASON_OVERLAPPING)
            PUSH(overlapping, planner->arena, error, number);
        else if (spending->files[number].size_bytes <= spending->left_bytes)
            PUSH(candidates, planner->arena, error, number);
    }
    size_t kept_count = spend_on_best_run(spending, &candidates);
    if (overlapping.count && kept_count + overlapping.count == bin->file_count)
        spend_on_levels(spending, &overlapping);
    return STATUS_OK;
}

typedef struct {
    const Bin *bin;
    int64_t size_bytes;
    double gain; /* for each byte */
} RankedBin;

static int compare_best_first(const void *a, const void *b)
{
    const RankedBin *left = a, *right = b;
    return left->gain != right->gain ? COMPARE(right->gain, left->gain) : COMPARE(right->bin, left->bin);
}

static RankedBin rank_bin(const Bin *bin, const LayoutPlanner *planner)
{
    RankedBin ranked = {.bin = bin};
    for (size_t i = 0; i < bin->file_count; i++)
        ranked.size_bytes += planner->files->items[bin->files[i]].size_bytes;
    ranked.gain = rewrite_gain_bytes(bin->file_count, ranked.size_bytes, bin->live_bytes,
                                     planner->rules->target.target_bytes, planner->rules->mode != MODE_COMPACT) /
                  (double)MAX(ranked.size_bytes, 1);
    return ranked;
}

Status hold_past_budget(const LayoutFile **out, const LayoutPlanner *planner, Error *error)
{
    Spending spending = {.planner = planner, .left_bytes = planner->rules->budget_bytes};
    size_t bin_count = planner->plan->bins.count;
    RankedBin *bins = NULL;
    ALLOC_RAW(spending.files, planner->files->count, planner->arena, error);
    ALLOC_RAW(bins, bin_count, planner->arena, error);
    for (size_t i = 0; i < planner->files->count; i++) {
        spending.files[i] = planner->files->items[i];
        spending.files[i].is_held = true;
    }
    *out = spending.files;
    for (size_t i = 0; i < bin_count; i++)
        bins[i] = rank_bin(&planner->plan->bins.items[i], planner);
    qsort(bins, bin_count, sizeof *bins, compare_best_first);

    const Bin *too_large = NULL;
    for (const RankedBin *ranked = bins; ranked < bins + bin_count; ranked++) {
        if (ranked->size_bytes <= spending.left_bytes)
            spend_on(&spending, ranked->bin->files, ranked->bin->file_count);
        else if (!too_large)
            too_large = ranked->bin;
    }
    return too_large ? spend_on_part(&spending, too_large, error) : STATUS_OK;
}
