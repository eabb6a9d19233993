/* Advice is the cheapest of some layouts, by the bytes that the queries would read under each (costs.h):
 *
 * 1. Every set of keys that trial.h tries, and the table's present keys.
 * 2. Some or all of the best keys with one more, for a column that arrives in order and suffers from losing it.
 * 3. The best so far with one of its keys ranked, and then another. A single key is tried ranked above each other
 * column.
 * 4. Cuts by the workload.
 *
 * Each gets the bloom filters that pay. A more elaborate layout has to be clearly better than a simpler one, since a
 * small gain may be only sampling error. The winner must be clearly better than leaving the rows in their order too.
 * Last, the size of files is chosen for it.
 */
#include "optimize/advise/advice.h"

#include <stdlib.h>

#include "delta/clustering.h"
#include "optimize/advise/costs.h"
#include "optimize/advise/learn.h"
#include "optimize/advise/summarize.h"
#include "table/ranks.h"
#include "writer/data_writer.h"

enum { LEAST_TARGET_BYTES = 16 << 20, MOST_TARGET_BYTES = 1 << 30, LEAST_FILTERS_FOR_CUTS = 20 };
/* The most that a change may leave of the cost, for it to be advised. */
static const double FOR_KEY = 0.97, FOR_RANK = 0.95, FOR_WORKLOAD_CUTS = 0.95, FOR_REWRITE = 0.9, FOR_FILE_SIZE = 0.8;
static const double SLOWER = 1.25;

typedef struct {
    TrialKeys keys;
    LayoutCost cost;
} Candidate;

typedef struct {
    Advice *advice;
    const KeySample *sample;
    CostModel model;
    CellBounds files; /* as they are now */
    LIST_OF(Candidate) candidates;
    Arena *arena;
} Advising;

/* ---- Choosing keys ---- */

static Status weigh(Candidate *candidate, const Advising *advising, Arena *arena, Error *error)
{
    TrialCells pages;
    TRY(trial_pages(&pages, advising->sample, &candidate->keys, arena, error));
    return cost_of_pages(&candidate->cost, &advising->model, pages, arena, error);
}

/* Keeps only the total. */
static Status weigh_item(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const Advising *advising = context;
    Candidate *candidate = &advising->candidates.items[item];
    Runtime *runtime = advising->sample->sizes->table->table.runtime;
    Arena scratch = arena_on(runtime->budget);
    TRY(runtime_check(runtime, error));
    Status status = weigh(candidate, advising, &scratch, error);
    candidate->cost = (LayoutCost){.cost = candidate->cost.cost};
    arena_release(&scratch);
    return status;
}

static double cost_with_keys(const Candidate *candidate)
{
    double cost = candidate->cost.cost;
    for (size_t key = 0; key < candidate->keys.count; key++)
        cost /= key < candidate->keys.ranked_count ? FOR_KEY * FOR_RANK : FOR_KEY;
    return cost;
}

/* Weighs the candidates, replaces *best if one is better or it has no keys, and empties the list. */
static Status take_best(Candidate *best, Advising *advising, Error *error)
{
    TRY(pool_run(advising->sample->sizes->table->table.runtime->pool, advising->candidates.count, 0, weigh_item,
                 advising, error));
    for (size_t i = 0; i < advising->candidates.count; i++)
        if (!best->keys.count || cost_with_keys(&advising->candidates.items[i]) < cost_with_keys(best))
            *best = advising->candidates.items[i];
    advising->candidates.count = 0;
    return STATUS_OK;
}

/* Adds a candidate for each subset of the keys, with one more. */
static Status add_with_key(Advising *advising, const TrialKeys *keys, size_t column, Error *error)
{
    for (unsigned set = 1; set < 1U << keys->count; set++) {
        TrialKeys some = {0};
        for (size_t key = 0; key < keys->count; key++)
            if (set >> key & 1)
                some.columns[some.count++] = keys->columns[key];
        if (some.count == MAX_CLUSTERING_KEYS)
            continue;
        some.columns[some.count++] = column;
        PUSH(advising->candidates, advising->arena, error, (Candidate){.keys = some});
    }
    return STATUS_OK;
}

static Status choose_keys(Candidate *best, Advising *advising, KeyTrialList trials, Error *error)
{
    const KeySample *sample = advising->sample;
    for (size_t i = 0; i < trials.count; i++)
        PUSH(advising->candidates, advising->arena, error, (Candidate){.keys = trials.items[i].keys});
    TRY(take_best(best, advising, error));
    for (size_t k = 0; k < sample->columns.count; k++) {
        const SampledColumn *column = &sample->columns.items[k];
        if (column->can_be_key && !trial_has_key(&best->keys, k) &&
            sample->sizes->scattered_bytes[column->path] > SLOWER * sample->sizes->ordered_bytes[column->path])
            TRY(add_with_key(advising, &best->keys, k, error));
    }
    for (size_t k = 0; best->keys.count == 1 && k < sample->columns.count; k++) {
        TrialKeys pair = {.columns = {best->keys.columns[0], k}, .count = 2, .ranked_count = 1};
        if (sample->columns.items[k].can_be_key && k != pair.columns[0])
            PUSH(advising->candidates, advising->arena, error, (Candidate){.keys = pair});
    }
    TRY(take_best(best, advising, error));
    for (size_t rank = 0; rank == best->keys.ranked_count && rank + 1 < best->keys.count; rank++) {
        for (size_t key = rank; key < best->keys.count; key++) {
            TrialKeys keys = best->keys;
            keys.columns[rank] = best->keys.columns[key];
            keys.columns[key] = best->keys.columns[rank];
            keys.ranked_count++;
            PUSH(advising->candidates, advising->arena, error, (Candidate){.keys = keys});
        }
        TRY(take_best(best, advising, error));
    }
    return best->keys.count ? weigh(best, advising, advising->arena, error) : STATUS_OK;
}

/* Only if OPTIMIZE would choose them too, since that is the statement which applies them. A handful of queries can't
 * show that cuts fitted to them would suit the next ones.
 */
static Status try_workload_cuts(Candidate *best, Advising *advising, Error *error)
{
    const Workload *workload = advising->model.workload;
    LearnedLayout learned;
    size_t filtered_count = 0;
    for (size_t i = 0; i < workload->scans.count; i++)
        filtered_count += workload->scans.items[i].alternatives.count > 0;
    if (filtered_count < LEAST_FILTERS_FOR_CUTS)
        return STATUS_OK;
    TRY(learn_on_sample(&learned, advising->sample, workload, advising->arena, error));
    if (!learned.workload)
        return STATUS_OK;
    Candidate cuts = {.keys = trial_keys_of(advising->sample, &learned.keys, 0)};
    cuts.keys.workload = learned.workload;
    TRY(weigh(&cuts, advising, advising->arena, error));
    if (cuts.cost.cost < FOR_WORKLOAD_CUTS * best->cost.cost)
        *best = cuts;
    return STATUS_OK;
}

/* The table's own layout. It has no keys unless the queries filter on all of its columns. */
static Status weigh_present_keys(Candidate *out, Advising *advising, Error *error)
{
    const KeySample *sample = advising->sample;
    Clustering clustering;
    ColumnPathList ranked, ordered;
    TRY(clustering_read(&clustering, sample->sizes->table, advising->arena, error));
    TRY(ranks_read(&ranked, sample->sizes->table, &clustering.keys, advising->arena, error));
    TRY(ranks_order_keys(&ordered, &clustering.keys, &ranked, advising->arena, error));
    TrialKeys keys = trial_keys_of(sample, &ordered, ranked.count);
    TRY(workload_read(&keys.workload, sample->sizes->table, &clustering.keys, true, advising->arena, error));
    if (!keys.count || keys.count != ordered.count || (keys.workload && !workload_is_sampled(keys.workload, sample)))
        return STATUS_OK;
    out->keys = keys;
    return weigh(out, advising, advising->arena, error);
}

/* Whether the files already follow the keys about as well as new ones would. */
static Status follows_keys(bool *out, const Advising *advising, const TrialKeys *keys, Error *error)
{
    const AddFileList *files = &advising->sample->sizes->files;
    double paged_share = 0;
    CellBounds fresh;
    TRY(trial_files(&fresh, advising->sample, keys, 0, false, advising->arena, error));
    for (size_t i = 0; i < files->count; i++)
        paged_share += string_map_get(&files->items[i].tags, TAG_PAGES) ? advising->files.shares[i] : 0;
    *out = paged_share >= FOR_REWRITE &&
           advising->advice->share_read_now <=
               SLOWER * judge_queries(&fresh, advising->model.queries) + 1 / (double)fresh.cell_count;
    return STATUS_OK;
}

/* ---- The rest of the layout ---- */

static void note_files(Advising *advising, const CellBounds *files)
{
    advising->advice->file_count = files->cell_count;
    advising->advice->share_read = judge_queries(files, advising->model.queries);
}

/* A size that the table's owner has set is never raised, since there may be reasons for it that the log doesn't show.
 */
static Status choose_file_size(Advising *advising, const Candidate *layout, Error *error)
{
    const TableSizes *sizes = advising->sample->sizes;
    int64_t own_bytes = sizes->table->properties.target_file_size_bytes;
    CellBounds files;
    Arena *scratch = NULL;
    TRY(arena_child(&scratch, advising->arena, error));
    TRY(trial_files(&files, advising->sample, &layout->keys, 0, true, scratch, error));
    note_files(advising, &files);
    double least_cost = FOR_FILE_SIZE * cost_of_files(&advising->model, &layout->cost, &files);
    for (int64_t size = LEAST_TARGET_BYTES; size <= MOST_TARGET_BYTES && (!own_bytes || size < own_bytes); size *= 2) {
        arena_release(scratch);
        TRY(trial_files(&files, advising->sample, &layout->keys, size, true, scratch, error));
        double cost = cost_of_files(&advising->model, &layout->cost, &files);
        if (cost < least_cost) {
            least_cost = cost;
            advising->advice->target_bytes = size;
            note_files(advising, &files);
        }
        if (files.cell_count == sizes_partition_count(sizes))
            break;
    }
    return STATUS_OK;
}

static Status list_columns(ColumnPathList *out, const Advising *advising, ColumnSet columns, Error *error)
{
    for (size_t k = 0; k < advising->sample->columns.count; k++)
        if (columns >> k & 1)
            PUSH(*out, advising->arena, error, *advising->sample->columns.items[k].column);
    return STATUS_OK;
}

static Status advise_keys(Advising *advising, const Candidate *layout, Error *error)
{
    Advice *advice = advising->advice;
    const KeySample *sample = advising->sample;
    advice->action = layout->keys.workload ? ADVICE_WORKLOAD_CUTS : ADVICE_CLUSTER;
    TRY(trial_key_paths(&advice->keys, sample, &layout->keys, advising->arena, error));
    advice->ranked = (ColumnPathList){.items = advice->keys.items, .count = layout->keys.ranked_count};
    for (const SampledColumn *column = sample->columns.items; column < sample->columns.items + sample->columns.count;
         column++)
        if (column->can_be_key && !column->has_statistics)
            PUSH(advice->statistics_columns, advising->arena, error, *column->column);
    return choose_file_size(advising, layout, error);
}

/* ---- Leaving the rows in their order ---- */

static bool is_unknown(const PlaceBounds *bounds)
{
    return bounds->min == 0 && bounds->max == UINT32_MAX;
}

/* Lists the columns whose missing statistics would skip files, and gives the files' bounds with those filled in. */
static Status fill_in_statistics(CellBounds *out, ColumnSet *columns, const Advising *advising, Error *error)
{
    const KeySample *sample = advising->sample;
    const TableSizes *sizes = sample->sizes;
    size_t width = sample->columns.count;
    uint32_t *file_of_row = NULL;
    CellBounds sampled;
    ALLOC_RAW(file_of_row, sample->total_count, advising->arena, error);
    for (size_t row = 0, file = 0; row < sample->total_count; row++) {
        for (file = row == sample->row_count ? 0 : file; sizes->first_rows[file + 1] <= sample->positions[row];)
            file++;
        file_of_row[row] = (uint32_t)file;
    }
    TRY(cell_bounds_of_rows(&sampled, sample, file_of_row, sizes->files.count, advising->arena, error));
    TRY(cell_bounds_of_log(out, sample, advising->arena, error));
    double share = advising->advice->share_read_now;
    for (size_t k = 0; k < width; k++) {
        TRY(cell_bounds_as_logged(&sampled, sample, k, true, advising->arena, error));
        for (size_t file = 0; sample->columns.items[k].can_be_key && file < out->cell_count; file++)
            if (is_unknown(&out->bounds[file * width + k]) && sampled.shares[file] > 0)
                out->bounds[file * width + k] = sampled.bounds[file * width + k];
        double filled_share = judge_queries(out, advising->model.queries);
        if (filled_share < FOR_REWRITE * share) {
            share = filled_share;
            *columns |= (ColumnSet)1 << k;
            continue;
        }
        for (size_t file = 0; file < out->cell_count; file++)
            out->bounds[file * width + k] = advising->files.bounds[file * width + k];
    }
    return STATUS_OK;
}

/* Adding bloom filters writes the files again, which merges small ones. */
static Status advise_in_order(Advising *advising, bool adds_bloom_filters, Error *error)
{
    const KeySample *sample = advising->sample;
    CellBounds files;
    ColumnSet columns = 0;
    size_t group_count = 0, file_count = sizes_file_count(sample->sizes, &group_count);
    TRY(fill_in_statistics(&files, &columns, advising, error));
    TRY(list_columns(&advising->advice->statistics_columns, advising, columns, error));
    advising->advice->action = columns || adds_bloom_filters ? ADVICE_INDEX : ADVICE_KEEP;
    if (adds_bloom_filters && files.cell_count > 2 * file_count) {
        TrialCells merged;
        TRY(present_cells(&merged, sample, DIV_UP(sample->sizes->row_count, (int64_t)file_count), advising->arena,
                          error));
        TRY(cell_bounds_of_rows(&files, sample, merged.cell_of_row, merged.cell_count, advising->arena, error));
        for (size_t k = 0; k < sample->columns.count; k++)
            TRY(cell_bounds_as_logged(&files, sample, k, sample->columns.items[k].has_statistics || columns >> k & 1,
                                      advising->arena, error));
    }
    note_files(advising, &files);
    return STATUS_OK;
}

/* ---- Who gains and who loses ---- */

static int by_loss(const void *a, const void *b)
{
    const QueryShapeCost *x = a, *y = b;
    double x_loss = x->run_count * (x->bytes - x->bytes_now), y_loss = y->run_count * (y->bytes - y->bytes_now);
    return x_loss != y_loss ? COMPARE(y_loss, x_loss) : COMPARE(x->first, y->first);
}

static QueryShapeCost for_one_run(QueryShapeCost total)
{
    total.bytes /= total.run_count;
    total.bytes_now /= total.run_count;
    return total;
}

/* A query that reads the table twice has two scans, which are neighbours in the workload. */
static Status compare_queries(Advising *advising, const LayoutCost *advised, const LayoutCost *now, Error *error)
{
    Advice *advice = advising->advice;
    const Workload *workload = advising->model.workload;
    LIST_OF(const WorkloadScan *) scans = {0};
    QueryShapeCost all = {0};
    for (size_t i = 0; i < workload->scans.count; i++)
        PUSH(scans, advising->arena, error, &workload->scans.items[i]);
    ASSUME(scans.count > 0);
    qsort((void *)scans.items, scans.count, sizeof(const WorkloadScan *), scan_pointers_by_shape);
    for (size_t i = 0; i < scans.count;) {
        QueryShapeCost shape = {.first = scans.items[i]};
        double effort = 0;
        for (int64_t number = -1; i < scans.count && scans.items[i]->shape == shape.first->shape; i++) {
            const WorkloadScan *scan = scans.items[i];
            shape.run_count += scan->query_number == number ? 0 : scan->run_count;
            shape.bytes += scan->run_count * advised->scans[scan - workload->scans.items].bytes;
            shape.bytes_now += scan->run_count * now->scans[scan - workload->scans.items].bytes;
            effort += scan->run_count * advised->scans[scan - workload->scans.items].effort;
            number = scan->query_number;
        }
        all.run_count += shape.run_count;
        all.bytes += shape.bytes;
        all.bytes_now += shape.bytes_now;
        if (effort > SLOWER * shape.bytes_now)
            PUSH(advice->slower, advising->arena, error, for_one_run(shape));
    }
    advice->all = for_one_run(all);
    if (advice->slower.count)
        qsort(advice->slower.items, advice->slower.count, sizeof *advice->slower.items, by_loss);
    return STATUS_OK;
}

/* For a workload that filters on nothing. */
static QueryShapeCost read_whole(const TableSizes *sizes, const Workload *workload)
{
    QueryShapeCost all = {0};
    for (size_t i = 0; i < workload->scans.count; i++) {
        const WorkloadScan *scan = &workload->scans.items[i];
        all.run_count += i && scan[-1].query_number == scan->query_number ? 0 : scan->run_count;
        for (size_t path = 0; path < sizes->table->schema.paths.count; path++)
            all.bytes +=
                scan->reads[path] ? scan->run_count * sizes->ordered_bytes[path] * (double)sizes->row_count : 0;
    }
    all.bytes_now = all.bytes;
    return for_one_run(all);
}

static Status choose(Advising *advising, KeyTrialList trials, Error *error)
{
    const CostModel *model = &advising->model;
    Candidate best = {0}, present = {0};
    LayoutCost now, in_order;
    bool is_settled = false;
    TRY(cost_of_present(&now, model, &advising->files, advising->arena, error));
    TRY(choose_keys(&best, advising, trials, error));
    if (trials.count > 1)
        TRY(try_workload_cuts(&best, advising, error));
    TRY(weigh_present_keys(&present, advising, error));
    if (present.keys.count)
        TRY(follows_keys(&is_settled, advising, &present.keys, error));
    /* Runs of rows straddle the real pages of a clustered table, so its keys give the better estimate. But its files
     * may still follow an earlier layout that did better.
     */
    if (is_settled)
        TRY(cost_within_files(&now, model, present.cost, &advising->files, advising->arena, error));
    TRY(cost_with_bloom_filters(&in_order, model, &now, advising->arena, error));
    if (present.keys.count && best.cost.cost > FOR_REWRITE * present.cost.cost)
        best = present;
    bool clusters = best.keys.count && best.cost.cost <= FOR_REWRITE * in_order.cost;
    const LayoutCost *advised = clusters ? &best.cost : &in_order;
    ColumnSet added = advised->bloom_columns & ~model->bloom_columns;
    TRY(list_columns(&advising->advice->bloom_columns, advising, added, error));
    TRY(clusters ? advise_keys(advising, &best, error) : advise_in_order(advising, added != 0, error));
    return compare_queries(advising, advised, &now, error);
}

Status advice_work_out(Advice *out, const Snapshot *table, const Workload *workload, const Settings *settings,
                       Arena *arena, Error *error)
{
    TableSizes sizes;
    KeySample sample;
    KeyTrialList trials;
    Advising advising = {.advice = out, .sample = &sample, .arena = arena};
    *out = (Advice){.share_read_now = 1, .share_read = 1, .file_count = table->files.count};
    if (!workload->scans.count)
        return STATUS_OK;
    TRY(table_sizes_measure(&sizes, table, settings, arena, error));
    TRY(key_sample_take(&sample, &sizes, workload, arena, error));
    if (!sample.row_count) {
        out->all = read_whole(&sizes, workload);
        return STATUS_OK;
    }
    TRY(cost_model_init(&advising.model, &sample, workload, arena, error));
    TRY(cell_bounds_of_log(&advising.files, &sample, arena, error));
    out->share_read_now = judge_queries(&advising.files, advising.model.queries);
    TRY(trials_rank_keys(&trials, &sample, advising.model.queries, arena, error));
    for (size_t i = 0; i < trials.count; i++) {
        RankedKeySet set = {.share_read = trials.items[i].share_read};
        TRY(trial_key_paths(&set.keys, &sample, &trials.items[i].keys, arena, error));
        PUSH(out->key_sets, arena, error, set);
    }
    return choose(&advising, trials, error);
}
