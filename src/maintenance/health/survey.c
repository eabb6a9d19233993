/* Measuring a table's health. The figures come from five places:
 *
 * - The snapshot gives the sizes of files and partitions, the deleted rows, how far the files' bounds overlap,
 *   and which files lack statistics.
 * - OPTIMIZE's planner says what it would rewrite, so that the advice can't disagree with the command.
 * - A sample of footers gives the row groups and the encodings (footers.c).
 * - VACUUM's survey of the folder says what it would delete.
 * - The recent commits give the write amplification, and the rows that MERGEs copied (commits.c).
 *
 * The last three mostly wait for the store, so they run side by side with the first two.
 */
#include "maintenance/health/survey.h"

#include <math.h>

#include "base/system.h"
#include "delta/clustering.h"
#include "delta/stats.h"
#include "maintenance/health/partitions.h"
#include "maintenance/statistics/analyze.h"
#include "maintenance/vacuum/survey.h"
#include "optimize/scope.h"
#include "optimize/tags.h"
#include "table/ranks.h"
#include "table/workload.h"
#include "writer/policy.h"

enum { FILES_PER_ITEM = 1024 };
#define AIMED_PARTITION_BYTES INT64_C(1000000000)

typedef struct {
    const Snapshot *table;
    size_t leaves[MOST_HEALTH_COLUMNS], leaf_count;
    SpreadFile *out;
    Arena *lanes;
} BoundsWork;

static Status read_some_bounds(void *context, size_t item, size_t lane, Error *error)
{
    const BoundsWork *work = context;
    const AddFileList *files = &work->table->files;
    TRY(runtime_check(work->table->table.runtime, error));
    for (size_t i = item * FILES_PER_ITEM; i < MIN((item + 1) * FILES_PER_ITEM, files->count); i++) {
        Bounds bounds[MOST_HEALTH_COLUMNS] = {0};
        int64_t row_count = 0;
        TRY(stats_read(&row_count, bounds, &files->items[i], &work->table->schema, work->leaves, work->leaf_count,
                       &work->lanes[lane], error));
        for (size_t k = 0; k < work->leaf_count; k++)
            work->out[k * files->count + i] =
                (SpreadFile){.bounds = bounds[k], .row_count = row_count, .size_bytes = files->items[i].size_bytes};
    }
    return STATUS_OK;
}

Status health_read_bounds(SpreadFile **out, const Snapshot *table, ColumnPathList columns, Arena *arena, Error *error)
{
    ASSERT(columns.count <= MOST_HEALTH_COLUMNS);
    Pool *pool = table->table.runtime->pool;
    BoundsWork work = {.table = table, .leaf_count = columns.count};
    for (size_t k = 0; k < columns.count; k++)
        work.leaves[k] = columns.items[k].leaf;
    ALLOC(work.out, columns.count * table->files.count, arena, error);
    TRY(arena_children(&work.lanes, pool_thread_count(pool), arena, error));
    *out = work.out;
    return pool_run(pool, DIV_UP(table->files.count, FILES_PER_ITEM), 0, read_some_bounds, &work, error);
}

static Status choose_columns(ColumnPathList *out, const Snapshot *table, ColumnPathList keys, Arena *arena,
                             Error *error)
{
    ColumnPathList candidates = keys.count ? keys : table->schema.paths;
    *out = (ColumnPathList){0};
    for (size_t i = 0; i < candidates.count && out->count < MOST_HEALTH_COLUMNS; i++)
        if (stats_has_bounds(candidates.items[i].type))
            PUSH(*out, arena, error, candidates.items[i]);
    return STATUS_OK;
}

static Status measure_mean_lookup(FileTally *out, const Snapshot *table, ColumnPathList keys, Arena *scratch,
                                  Error *error)
{
    ColumnPathList columns;
    SpreadFile *files = NULL;
    size_t count = table->files.count;
    double depth = 0, share = 0;
    TRY(choose_columns(&columns, table, keys, scratch, error));
    TRY(health_read_bounds(&files, table, columns, scratch, error));
    for (size_t k = 0; k < columns.count; k++) {
        Spread spread;
        TRY(spread_measure(&spread, columns.items[k].type, files + k * count, count, scratch, error));
        depth += spread.mean_depth / (double)columns.count;
        share += spread.share_read / (double)columns.count;
    }
    *out = (FileTally){.file_count = llround(depth), .size_bytes = llround(share * (double)snapshot_size_bytes(table))};
    return STATUS_OK;
}

FileTally health_mean_lookup(const Snapshot *table, ColumnPathList keys)
{
    FileTally mean = {0};
    Error ignored;
    Arena scratch = arena_on(table->table.runtime->budget);
    (void)measure_mean_lookup(&mean, table, keys, &scratch, &ignored);
    arena_release(&scratch);
    return mean;
}

static Status measure_columns(Health *health, Arena *arena, Arena *scratch, Error *error)
{
    const Snapshot *table = health->table;
    Clustering clustering;
    SpreadFile *files = NULL;
    MeasuredPartitions partitions = {0};
    TRY(clustering_read(&clustering, table, arena, error));
    health->is_clustered = clustering.keys.count > 0;
    TRY(choose_columns(&health->columns, table, clustering.keys, arena, error));
    TRY(health_read_bounds(&files, table, health->columns, scratch, error));
    if (health->is_clustered && table->schema.partition_count)
        TRY(list_partition_files(&partitions, table, scratch, error));
    for (size_t k = 0; k < health->columns.count; k++)
        TRY(spread_within_partitions(&health->spreads[k], health->columns.items[k].type, files + k * table->files.count,
                                     table->files.count, partitions, scratch, error));
    return STATUS_OK;
}

static Status measure_uncut(Health *health, const OptimizeScope *scope, Arena *scratch, Error *error)
{
    Clustering clustering;
    LayoutFile *files = NULL;
    TRY(clustering_read(&clustering, health->table, scratch, error));
    OptimizePlan plan = {.snapshot = health->table, .mode = MODE_CLUSTER, .keys = clustering.keys};
    Status status = ranks_read(&plan.ranked, health->table, &plan.keys, scratch, error);
    if (status && status != STATUS_INVALID) /* the planner reports that as its refusal */
        return status;
    TRY(workload_read(&plan.workload, health->table, &plan.keys, true, scratch, error));
    TRY(tags_describe_files(&files, &plan, scope, scratch, error));
    for (size_t i = 0; i < scope->count; i++) {
        bool is_uncut = files[i].clustering == FILE_CURRENT_KEYS && !files[i].has_cut_pages;
        health->uncut.file_count += is_uncut;
        health->uncut.size_bytes += is_uncut ? CLAMP(files[i].size_bytes, 0, TIB) : 0;
    }
    return STATUS_OK;
}

static Status measure_files(Health *health, Arena *scratch, Error *error)
{
    OptimizeScope scope;
    int64_t *sizes = NULL, *partitions = NULL;
    size_t partition_count = 0;
    TRY(optimize_scope(&scope, health->table, &(OptimizeRequest){0}, scratch, error));
    ALLOC(sizes, scope.count, scratch, error);
    ALLOC(partitions, scope.count, scratch, error);
    for (size_t i = 0; i < scope.count; i++) {
        const AddFile *file = scope.files[i];
        int64_t row_count = MIN(stats_row_count(file), TIB);
        int64_t deleted = file->deletion_vector ? CLAMP(file->deletion_vector->cardinality, 0, TIB) : 0;
        partitions[scope.partition_of[i]] += sizes[i] = CLAMP(file->size_bytes, 0, TIB);
        partition_count = MAX(partition_count, scope.partition_of[i] + 1);
        health->row_count =
            row_count < 0 || health->row_count < 0 ? -1 : health->row_count + MAX(row_count - deleted, 0);
        health->deleted_row_count += deleted;
        health->small_file_count += sizes[i] < health->target.small_bytes;
        health->vordered_bytes += tags_show_vorder(file) ? sizes[i] : 0;
    }
    health->file_bytes = size_spread_of(sizes, scope.count);
    health->partition_count = health->table->schema.partition_count ? (int64_t)partition_count : 0;
    health->partition_bytes = size_spread_of(partitions, (size_t)health->partition_count);
    for (int64_t i = 0; i < health->partition_count; i++)
        health->tiny_partition_count += partitions[i] < AIMED_PARTITION_BYTES;
    return health->is_clustered ? measure_uncut(health, &scope, scratch, error) : STATUS_OK;
}

static Health blank_health(const Snapshot *table, const Settings *settings)
{
    SizeRules rules = policy_size_rules(settings, table, SIZED_OPTIMIZE);
    return (Health){.table = table, .size_bytes = snapshot_size_bytes(table), .target = size_target(&rules)};
}

static Status measure_layout(Health *health, const Settings *settings, Arena *arena, Error *error)
{
    Arena *scratch = NULL;
    TRY(arena_child(&scratch, arena, error));
    TRY(measure_columns(health, arena, scratch, error));
    arena_release(scratch);
    TRY(measure_files(health, scratch, error));
    arena_release(scratch);
    health->is_for_direct_lake = health->vordered_bytes || policy_vorder(settings, health->table, false, SWITCH_UNSET);
    return engines_shut_out(&health->shut_out, health->table, arena, error);
}

static Status measure_garbage(Health *health, Arena *scratch, Error *error)
{
    VacuumSurvey survey;
    int64_t cutoff_ms = clock_now_ms() - health->table->properties.deleted_file_retention_ms;
    TRY(survey_begin(&survey, health->table, cutoff_ms, scratch, error));
    GarbageTally garbage;
    TRY(survey_count_garbage(&garbage, &survey, true, error));
    health->garbage.file_count += garbage.file_count;
    health->garbage.size_bytes += garbage.size_bytes;
    return STATUS_OK;
}

/* A list of indexed columns that can't be read is for the statements that need it to report. */
static Status count_without_statistics(Health *health, Arena *arena, Error *error)
{
    AddFileList files = {0};
    Arena scratch = arena_on(arena->budget);
    Status status = analyze_find_files(&files, health->table, GAPS_IN_BOUNDED, &scratch, error);
    health->without_statistics = (int64_t)files.count;
    arena_release(&scratch);
    return status == STATUS_INVALID ? STATUS_OK : status;
}

static Status try_plan(const OptimizePlan **out, Health *health, bool full, const Settings *settings, Arena *arena,
                       Error *error)
{
    OptimizePlan *plan = NULL;
    ALLOC(plan, 1, arena, error);
    Status status =
        optimize_plan(plan, health->table, &(OptimizeRequest){.full = full, .is_quiet = true}, settings, arena, error);
    *out = status ? NULL : plan;
    if (status != STATUS_UNSUPPORTED && status != STATUS_INVALID)
        return status;
    NEED(health->refusal = arena_strdup(arena, error->message), arena, error);
    return STATUS_OK;
}

typedef struct {
    Health *health;
    const Settings *settings;
    Arena *arenas; /* for each half */
} Halves;

/* One half waits for the store, and the other works on the snapshot. They fill different members. */
static Status measure_half(void *context, size_t half, size_t lane, Error *error)
{
    (void)lane;
    const Halves *halves = context;
    Health *health = halves->health;
    Arena *arena = &halves->arenas[half];
    if (half == 0) {
        TRY(measure_garbage(health, arena, error));
        arena_release(arena);
        TRY(commits_measure(&health->commits, health->table, arena, error));
        return footers_sample(&health->footers, health->table, arena, error);
    }
    TRY(measure_layout(health, halves->settings, arena, error));
    TRY(count_without_statistics(health, arena, error));
    TRY(try_plan(&health->plan, health, false, halves->settings, arena, error));
    if (!health->plan || !health->is_clustered)
        return STATUS_OK;
    return try_plan(&health->full, health, true, halves->settings, arena, error);
}

Status health_measure(Health *out, const Snapshot *table, const Settings *settings, Arena *arena, Error *error)
{
    Halves halves = {.health = out, .settings = settings, .arenas = NULL};
    *out = blank_health(table, settings);
    TRY(arena_children(&halves.arenas, 2, arena, error));
    return pool_run(table->table.runtime->pool, 2, 0, measure_half, &halves, error);
}

FileTally health_rewritten(const OptimizePlan *plan)
{
    FileTally tally = {0};
    for (size_t i = 0; plan && i < plan->tasks.count; i++) {
        tally.file_count += (int64_t)plan->tasks.items[i].inputs.count;
        tally.size_bytes += files_size_bytes(&plan->tasks.items[i].inputs);
    }
    return tally;
}

int64_t health_gain_bytes(const OptimizePlan *plan)
{
    double gain = 0;
    for (size_t i = 0; plan && i < plan->tasks.count; i++) {
        const OptimizeTask *task = &plan->tasks.items[i];
        gain += rewrite_gain_bytes(task->inputs.count, files_size_bytes(&task->inputs), task->live_bytes,
                                   plan->target.target_bytes, plan->keys.count > 0);
    }
    return (int64_t)CLAMP(gain, 0, 0x1p62);
}
