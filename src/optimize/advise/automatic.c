/* How CLUSTER BY AUTO chooses keys, when an OPTIMIZE or MAINTAIN starts:
 *
 * 1. Read the records that recent scans have left, as a workload without values (scan_records.c).
 * 2. Sample the columns that it filters on (sample.c).
 * 3. Draw the missing values from the sample (judge.c).
 * 4. Estimate how much of the table those filters would read under each set of keys (trial.c).
 * 5. Change to the best keys only if they are clearly better than the present ones, and if the recorded scans would
 *    together have saved more than the rewrite costs. Otherwise the keys could flip back and forth.
 */
#include "optimize/advise/automatic.h"

#include "delta/clustering.h"
#include "optimize/advise/trial.h"
#include "table/keys.h"
#include "table/workload.h"

/* A rewrite costs as much as two full scans, since it reads and writes the table. New keys must cut what is read to 80%
 * or less, because a smaller gain may only be sampling error.
 */
static const double REWRITE_COST = 2, MOST_SHARE_KEPT = 0.8;

Status automatic_choose_keys(OptimizeRequest *request, const Snapshot *table, const Context *context, Arena *arena,
                             Error *error)
{
    return automatic_choose_keys_after(request, table, (LogRecords){0}, context, arena, error);
}

Status automatic_choose_keys_after(OptimizeRequest *request, const Snapshot *table, LogRecords pending,
                                   const Context *context, Arena *arena, Error *error)
{
    if (!table->properties.auto_clustering || table->schema.partition_count || request->purge ||
        request->cluster_by.count || request->ranked.count || request->zorder_by.count || request->where)
        return STATUS_OK;
    /* Keys could do no better than cuts that a query log has chosen. */
    if (string_map_get(&table->metadata.configuration, PROPERTY_CLUSTERING_WORKLOAD))
        return STATUS_OK;
    Workload workload;
    TableSizes sizes;
    KeySample sample;
    RankQueryList queries;
    KeyTrialList trials;
    CellBounds files;
    Clustering current;
    ColumnPathList keys;
    TRY(records_read(&workload, table, pending, arena, error));
    if (!workload.scans.count)
        return STATUS_OK;
    TRY(table_sizes_measure(&sizes, table, context->settings, arena, error));
    TRY(key_sample_take(&sample, &sizes, &workload, arena, error));
    if (!sample.row_count)
        return STATUS_OK;
    TRY(rank_queries_make(&queries, &sample, &workload, arena, error));
    TRY(trials_rank_keys(&trials, &sample, queries, arena, error));
    TRY(cell_bounds_of_log(&files, &sample, arena, error));
    TRY(clustering_read(&current, table, arena, error));
    /* New rows that the present keys would soon put in order are no reason to change them. */
    double share_now = judge_queries(&files, queries);
    for (size_t i = 0; i < trials.count; i++)
        if (trial_keys_are(&trials.items[i].keys, &sample, &current.keys))
            share_now = MIN(share_now, trials.items[i].share_read);
    const KeyTrial *best = trials.items;
    if (!best || best->share_read > MOST_SHARE_KEPT * share_now ||
        (share_now - best->share_read) * (double)workload.scans.count < REWRITE_COST)
        return STATUS_OK;
    TRY(trial_key_paths(&keys, &sample, &best->keys, arena, error));
    for (const ColumnPath *key = keys.items; key < keys.items + keys.count; key++)
        PUSH(request->cluster_by, arena, error,
             (StringList){.items = (const char **)key->names, .count = key->depth, .capacity = key->depth});
    request->full = true;
    if (!request->is_quiet)
        runtime_notice(context->runtime, "recent queries would read less under other keys, so AUTO changes them");
    return STATUS_OK;
}
