/* A layout that is fitted to some queries flatters itself when it is judged by them, and the more so the freer it is.
 * So the choice is made on queries that the candidates have not seen:
 *
 * 1. Hold back every third of the queries that differ only in their literals. One that has no such fellows can't be
 *    spared, and is used on both sides.
 * 2. From the others, find the best plain keys (trial.h), and make a summary (summarize.h).
 * 3. Cut a sample of the table into pages by each, and by the table's present layout, and judge all three by the
 *    queries that were held back.
 * 4. Take the keys unless the summary is clearly better, since every engine can maintain those.
 * 5. Keep the present layout unless the winner is clearly better, and the log's queries would together have saved more
 *    than it costs to rewrite the files that are clustered already.
 * 6. Make the summary that is stored from all the queries.
 */
#include "optimize/advise/learn.h"

#include <math.h>
#include <stdlib.h>

#include "delta/clustering.h"
#include "optimize/advise/summarize.h"
#include "optimize/advise/trial.h"
#include "optimize/tags.h"
#include "table/ranks.h"

enum { HELD_BACK_ONE_IN = 3, MOST_JUDGED_QUERIES = 1000 };
/* A rewrite costs as much as two full scans, since it reads and writes the table. */
static const double REWRITE_COST = 2;
/* The most that a layout may read, as a share of what its rival does, to count as clearly better. */
static const double AGAINST_KEYS = 0.95, AGAINST_PRESENT = 0.9;

typedef struct {
    const Snapshot *table;
    const Workload *all;
    Workload seen, held_back;
    double total_weight; /* of the scans that have a filter */
    KeySample sample;
    RankQueryList judges; /* made of those held back */
    LearnedLayout present;
    Arena *scratch;
    Error *error;
} Learner;

/* ---- Step 1 ---- */

/* A query that reads the table twice has two scans, which stay together. Both sides keep the shape's whole weight. */
static Status divide_shape(Learner *self, const WorkloadScan *const *scans, size_t count)
{
    double weights[2] = {0};
    bool *is_held = NULL;
    ALLOC(is_held, count, self->scratch, self->error);
    for (size_t i = 0, number = 0; i < count; i++) {
        number += !i || scans[i]->query_number != scans[i - 1]->query_number;
        is_held[i] = number % HELD_BACK_ONE_IN == 0;
        weights[is_held[i]] += scans[i]->weight;
    }
    self->total_weight += weights[0] + weights[1];
    bool is_divided = weights[0] > 0 && weights[1] > 0;
    for (size_t i = 0; i < count; i++) {
        WorkloadScan scan = *scans[i];
        scan.weight *= is_divided ? (weights[0] + weights[1]) / weights[is_held[i]] : 1;
        if (!is_divided || !is_held[i])
            PUSH(self->seen.scans, self->scratch, self->error, scan);
        if (!is_divided || is_held[i])
            PUSH(self->held_back.scans, self->scratch, self->error, scan);
    }
    return STATUS_OK;
}

static Status hold_back(Learner *self)
{
    LIST_OF(const WorkloadScan *) scans = {0};
    for (size_t i = 0; i < self->all->scans.count; i++)
        if (self->all->scans.items[i].alternatives.count)
            PUSH(scans, self->scratch, self->error, &self->all->scans.items[i]);
    if (scans.count)
        qsort((void *)scans.items, scans.count, sizeof(const WorkloadScan *), scan_pointers_by_shape);
    for (size_t start = 0, end = 0; start < scans.count; start = end) {
        while (end < scans.count && scans.items[end]->shape == scans.items[start]->shape)
            end++;
        TRY(divide_shape(self, scans.items + start, end - start));
    }
    return STATUS_OK;
}

/* ---- The sample ---- */

static Status read_present(Learner *self, Arena *arena)
{
    Clustering clustering;
    TRY(clustering_read(&clustering, self->table, arena, self->error));
    self->present.keys = clustering.keys;
    TRY(ranks_read(&self->present.ranked, self->table, &clustering.keys, arena, self->error));
    return workload_read(&self->present.workload, self->table, &clustering.keys, true, arena, self->error);
}

/* The present layout can be tried only if its columns are sampled, so they get a scan that counts for next to nothing.
 */
static Status take_sample(Learner *self, const Settings *settings, int64_t target_bytes)
{
    const ColumnPathList *paths = &self->table->schema.paths;
    const ColumnPathList *present = self->present.workload ? &self->present.workload->columns : &self->present.keys;
    WorkloadScan extra = {.run_count = 1, .weight = self->total_weight / 1e6, .example = ""};
    WorkloadTerms terms = {0};
    Workload wanted = {0};
    TableSizes *sizes = NULL;
    for (size_t path = 0; path < paths->count; path++)
        if (keys_hold(present, &paths->items[path]))
            PUSH(terms, self->scratch, self->error,
                 (WorkloadTerm){.kind = TERM_UNKNOWN_VALUES, .path = path, .value_count = 1});
    for (size_t i = 0; i < self->all->scans.count; i++)
        PUSH(wanted.scans, self->scratch, self->error, self->all->scans.items[i]);
    extra.reads = self->all->scans.items->reads;
    if (terms.count)
        PUSH(extra.alternatives, self->scratch, self->error, terms);
    PUSH(wanted.scans, self->scratch, self->error, extra);
    ALLOC(sizes, 1, self->scratch, self->error);
    TRY(table_sizes_measure(sizes, self->table, settings, self->scratch, self->error));
    sizes->limits.target_bytes = target_bytes ? target_bytes : sizes->limits.target_bytes;
    return key_sample_take(&self->sample, sizes, &wanted, self->scratch, self->error);
}

/* ---- Steps 2 and 3 ---- */

/* Each trial takes time for each query, so a long log is thinned. A query's odds of staying follow its weight. */
static Status make_judges(RankQueryList *out, const Learner *self, const Workload *workload)
{
    TRY(rank_queries_make(out, &self->sample, workload, self->scratch, self->error));
    double step = self->total_weight / MOST_JUDGED_QUERIES, passed = step / 2;
    if (out->count <= MOST_JUDGED_QUERIES || step <= 0)
        return STATUS_OK;
    size_t kept_count = 0;
    for (size_t i = 0; i < out->count; i++) {
        RankQuery query = out->items[i];
        passed += query.weight;
        query.weight = floor(passed / step) * step;
        passed -= query.weight;
        if (query.weight > 0)
            out->items[kept_count++] = query;
    }
    out->count = kept_count;
    return STATUS_OK;
}

static Status judge_pages(double *out, const Learner *self, const TrialKeys *keys)
{
    Arena scratch = arena_on(self->scratch->budget);
    TrialCells pages;
    CellBounds bounds;
    Status status = runtime_check(self->table->table.runtime, self->error);
    if (!status)
        status = trial_pages(&pages, &self->sample, keys, &scratch, self->error);
    if (!status)
        status =
            cell_bounds_of_rows(&bounds, &self->sample, pages.cell_of_row, pages.cell_count, &scratch, self->error);
    for (size_t k = 0; !status && k < self->sample.columns.count; k++)
        status = cell_bounds_as_logged(&bounds, &self->sample, k, true, &scratch, self->error);
    *out = status ? 1 : judge_queries(&bounds, self->judges);
    arena_release(&scratch);
    return status;
}

/* out->count is 0 if no column can be a key. */
static Status find_best_keys(TrialKeys *out, const Learner *self)
{
    RankQueryList queries;
    KeyTrialList trials;
    TRY(make_judges(&queries, self, &self->seen));
    TRY(trials_search_keys(&trials, &self->sample, queries, self->scratch, self->error));
    *out = trials.count ? trials.items->keys : (TrialKeys){0};
    return STATUS_OK;
}

static Status judge_present(double *out, const Learner *self)
{
    const LearnedLayout *present = &self->present;
    ColumnPathList ordered;
    TRY(ranks_order_keys(&ordered, &present->keys, &present->ranked, self->scratch, self->error));
    TrialKeys keys = trial_keys_of(&self->sample, &ordered, present->ranked.count);
    if (present->workload && workload_is_sampled(present->workload, &self->sample))
        keys.workload = present->workload;
    *out = 1;
    return keys.count || keys.workload ? judge_pages(out, self, &keys) : STATUS_OK;
}

/* ---- Steps 4 to 6 ---- */

static double share_clustered(const Snapshot *table)
{
    double size_bytes = 0;
    for (size_t i = 0; i < table->files.count; i++)
        size_bytes += tags_layout_keys(&table->files.items[i]) ? (double)table->files.items[i].size_bytes : 0;
    return size_bytes / (double)MAX(snapshot_size_bytes(table), 1);
}

/* The shares of the rows that the queries which were held back would read. */
typedef struct {
    double by_keys, by_workload, now;
} LayoutShares;

static void announce(const Learner *self, const LearnedLayout *layout, const char *keys, LayoutShares shares)
{
    Runtime *runtime = self->table->table.runtime;
    if (layout->workload)
        runtime_notice(runtime,
                       "cutting by the workload, on %zu columns: queries like these should read %.1f%% of the rows, "
                       "against %.1f%% with the best keys (%s)",
                       layout->workload->columns.count, 100 * shares.by_workload, 100 * shares.by_keys, keys);
    else
        runtime_notice(runtime,
                       "clustering by the keys %s, since cuts by the workload would do no better: queries like these "
                       "should read %.1f%% of the rows",
                       keys, 100 * shares.by_keys);
}

/* Steps 3, 4 and 6. layout->workload is NULL if the keys do as well. */
static Status choose_winner(LearnedLayout *layout, LayoutShares *shares, Learner *self, TrialKeys keys, Arena *arena)
{
    Error *error = self->error;
    TrialKeys by_workload = {0};
    ColumnPathList paths;
    TRY(trial_key_paths(&paths, &self->sample, &keys, self->scratch, error));
    TRY(keys_in_schema_order(&layout->keys, &paths, arena, error));
    TRY(workload_summarize(&by_workload.workload, &self->sample, &self->seen, &layout->keys, self->scratch, error));
    TRY(make_judges(&self->judges, self, &self->held_back));
    TRY(judge_pages(&shares->by_keys, self, &keys));
    if (!by_workload.workload || by_workload.workload->columns.count == 1) /* nothing beats a sort then */
        return STATUS_OK;
    TRY(judge_pages(&shares->by_workload, self, &by_workload));
    if (shares->by_workload >= AGAINST_KEYS * shares->by_keys)
        return STATUS_OK;
    return workload_summarize(&layout->workload, &self->sample, self->all, &layout->keys, arena, error);
}

static Status decide(OptimizeRequest *request, Learner *self, TrialKeys keys, Arena *arena)
{
    Error *error = self->error;
    LearnedLayout layout = {0};
    LayoutShares shares = {0};
    TRY(choose_winner(&layout, &shares, self, keys, arena));
    double best = layout.workload ? shares.by_workload : shares.by_keys;
    double cost = self->present.keys.count ? REWRITE_COST * share_clustered(self->table) : 0;
    if (cost > 0 && !request->full) {
        TRY(judge_present(&shares.now, self));
        if (best >= AGAINST_PRESENT * shares.now || (shares.now - best) * self->total_weight < cost) {
            runtime_notice(self->table->table.runtime,
                           "the layout stays, since a new one would not repay the rewrite: queries like these should "
                           "read %.1f%% of the rows with it, against %.1f%% now. FULL changes it all the same",
                           100 * best, 100 * shares.now);
            return STATUS_OK;
        }
    }
    const char *names = NULL;
    TRY(keys_joined(&names, &layout.keys, self->scratch, error));
    announce(self, &layout, names, shares);
    request->learned = layout;
    request->full |= share_clustered(self->table) > 0;
    return STATUS_OK;
}

static Status learn(OptimizeRequest *request, Learner *self, const Settings *settings, Arena *arena)
{
    TrialKeys keys = {0};
    TRY(read_present(self, arena));
    TRY(hold_back(self));
    if (self->seen.scans.count)
        TRY(take_sample(self, settings, request->target_bytes));
    if (self->sample.row_count)
        TRY(find_best_keys(&keys, self));
    if (keys.count)
        return decide(request, self, keys, arena);
    runtime_notice(self->table->table.runtime, "the layout stays, since %s",
                   self->seen.scans.count && !self->table->files.count
                       ? "the table has no rows to try the queries on"
                       : "no query has a filter on this table that a layout could serve");
    return STATUS_OK;
}

Status learn_layout(OptimizeRequest *request, const Snapshot *table, const Workload *workload, const Settings *settings,
                    Arena *arena, Error *error)
{
    Arena scratch = arena_on(arena->budget);
    Learner self = {.table = table, .all = workload, .scratch = &scratch, .error = error};
    Status status = learn(request, &self, settings, arena);
    arena_release(&scratch);
    return status;
}

Status learn_on_sample(LearnedLayout *out, const KeySample *sample, const Workload *workload, Arena *arena,
                       Error *error)
{
    Learner self = {
        .table = sample->sizes->table, .all = workload, .sample = *sample, .scratch = arena, .error = error};
    TrialKeys keys = {0};
    *out = (LearnedLayout){0};
    TRY(hold_back(&self));
    TRY(find_best_keys(&keys, &self));
    return keys.count ? choose_winner(out, &(LayoutShares){0}, &self, keys, arena) : STATUS_OK;
}
