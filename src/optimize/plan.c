/* Planning an OPTIMIZE: from a request and a snapshot to a list of tasks.
 *
 * The policy, which files are worth rewriting and with which others, is in layout/plan.h. That code knows nothing of
 * Delta and does no I/O, so that it can be tested on made-up tables. This file translates for it, in these steps:
 *
 * 1. Choose the mode: cluster if the table has or is given clustering keys, Z-order if the statement says ZORDER BY,
 *    and otherwise compact. To drop the partitioning, the files count as unclustered and as of one partition.
 * 2. Fix the target file size and the Parquet options. They are copied into the plan, so that the settings of the
 *    session that runs a task can't change them.
 * 3. Find the files in scope, and their partitions (scope.c).
 * 4. Describe each as a LayoutFile, from its size, its deleted rows and its tags (tags.c). REORG also reads footers, to
 *    find dropped columns and missing bloom filters (purge.c).
 * 5. Call plan_layout. Parsing statistics is costly, so the keys' minima and maxima are read only for the files that it
 *    asks about, through load_bounds.
 * 6. Make a task of each bin of files that it returns.
 */
#include "base/system.h"
#include "delta/clustering.h"
#include "delta/features.h"
#include "delta/stats.h"
#include "layout/cuts.h"
#include "optimize/purge.h"
#include "optimize/record.h"
#include "optimize/tags.h"
#include "optimize/unpartition.h"
#include "table/keys.h"
#include "table/ranks.h"
#include "table/workload.h"
#include "writer/policy.h"

enum { FILES_PER_STATS_ITEM = 512 };

/* Naming keys or ranks asks for plain keys, even if they are the ones that the table has. */
static Status choose_workload(bool *has_changed, OptimizePlan *plan, const OptimizeRequest *request,
                              const ColumnPathList *current_keys, Arena *arena, Error *error)
{
    bool is_replaced = request->learned.keys.count || request->cluster_by.count || request->ranked.count;
    plan->workload = request->learned.workload;
    if (!is_replaced)
        return workload_read(&plan->workload, plan->snapshot, current_keys, request->is_quiet || plan->automatic, arena,
                             error);
    /* One that is not followed is removed too. */
    bool is_stored = string_map_get(&plan->snapshot->metadata.configuration, PROPERTY_CLUSTERING_WORKLOAD) != NULL;
    *has_changed = plan->workload || is_stored;
    if (!request->learned.keys.count)
        return STATUS_OK;
    plan->keys = request->learned.keys;
    plan->ranked = request->learned.ranked;
    TRY(optimize_preview_statistics(plan, arena, error));
    if (plan->adds_statistics && !request->is_quiet)
        runtime_notice(plan->snapshot->table.runtime,
                       "the queries filter on columns that have no statistics, so %s will take them in",
                       plan->snapshot->properties.stats_columns ? PROPERTY_STATS_COLUMNS
                                                                : "delta.dataSkippingNumIndexedCols");
    return STATUS_OK;
}

static Status choose_clustering_keys(OptimizePlan *plan, const OptimizeRequest *request, const Settings *settings,
                                     Arena *arena, Error *error)
{
    Clustering current;
    TRY(clustering_read(&current, plan->snapshot, arena, error));
    plan->keys = current.keys;
    if (request->cluster_by.count)
        TRY(keys_for_clustering(&plan->keys, plan->output, request->cluster_by.items, request->cluster_by.count,
                                settings->clustering.complex_types, arena, error));
    ColumnPathList current_ranks;
    TRY(ranks_read(&current_ranks, plan->snapshot, &plan->keys, arena, error));
    plan->ranked = current_ranks;
    if (request->ranked.count)
        TRY(ranks_find(&plan->ranked, plan->snapshot, &request->ranked, &plan->keys, arena, error));
    bool changes_workload = false;
    TRY(choose_workload(&changes_workload, plan, request, &current.keys, arena, error));
    plan->portable = !request->upgrade_protocol;
    plan->sets_keys = !keys_equal(&plan->keys, &current.keys) || !keys_equal(&plan->ranked, &current_ranks) ||
                      (request->upgrade_protocol && !current.has_feature) || plan->unpartitions || changes_workload ||
                      plan->adds_statistics;
    if (!plan->sets_keys)
        return STATUS_OK;
    /* What the commit would refuse is refused now, before any file is written. */
    Transaction trial;
    transaction_begin(&trial, plan->output, "CLUSTER BY", arena);
    return clustering_write(&trial, &plan->keys, plan->portable, error);
}

static Status choose_mode(OptimizePlan *plan, const OptimizeRequest *request, const Settings *settings, Arena *arena,
                          Error *error)
{
    TRY(choose_clustering_keys(plan, request, settings, arena, error));
    if (!plan->keys.count) {
        if (request->full)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_OPTIMIZE_FULL_NOT_SUPPORTED",
                              "FULL needs a table with clustering keys. Leave it out, or first run ALTER TABLE ... "
                              "CLUSTER BY");
        plan->mode = request->zorder_by.count ? MODE_ZORDER : MODE_COMPACT;
        return keys_for_zorder(&plan->keys, plan->snapshot, request->zorder_by.items, request->zorder_by.count, arena,
                               error);
    }
    plan->mode = MODE_CLUSTER;
    if (plan->output->schema.partition_count && protocol_has(&plan->snapshot->protocol, "clustering"))
        return FAIL(error, STATUS_UNSUPPORTED,
                    "the table's log gives it both partitions and the clustering feature, which Delta doesn't allow. "
                    "Remove the keys with ALTER TABLE ... CLUSTER BY NONE");
    TRY(keys_check_not_partitions(plan->output, &plan->keys, error));
    if (request->zorder_by.count)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CLUSTERING_WITH_ZORDER_BY",
                          "a clustered table takes no ZORDER BY. Leave it out, or change the keys with ALTER TABLE "
                          "... CLUSTER BY");
    if (request->where && !request->full && !plan->snapshot->schema.partition_count)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CLUSTERING_WITH_PARTITION_PREDICATE",
                          "the table has no partitions for WHERE to choose. Leave it out, or recluster a range of "
                          "keys with OPTIMIZE ... FULL WHERE");
    if (plan->keys.count > CUTS_MAX_KEYS)
        return FAIL(error, STATUS_UNSUPPORTED,
                    "the table has %zu clustering keys, and at most %d can be used. Choose fewer with ALTER TABLE ... "
                    "CLUSTER BY",
                    plan->keys.count, CUTS_MAX_KEYS);
    return STATUS_OK;
}

static void choose_output(OptimizePlan *plan, const OptimizeRequest *request, const Settings *settings)
{
    SizeRules sizes =
        policy_size_rules(settings, plan->snapshot, plan->automatic ? SIZED_AUTO_COMPACT : SIZED_OPTIMIZE);
    if (request->target_bytes)
        sizes.property_bytes = request->target_bytes;
    if (!plan->automatic && !plan->purge)
        plan->adaptive_bytes = adaptive_size_to_record(&sizes);
    if (plan->adaptive_bytes)
        sizes.recorded_bytes = plan->adaptive_bytes;
    plan->target = size_target(&sizes);
    plan->vorder = policy_vorder(settings, plan->snapshot, request->vorder, SWITCH_UNSET);
    plan->parquet = policy_parquet(settings, plan->snapshot, plan->vorder);
    plan->fixed_curve = settings->clustering.curve == CURVE_SETTING_FIXED;
    plan->verify = settings->optimize.verify;
    plan->batch_bytes = plan->unpartitions ? 0 : settings->optimize.batch_bytes;
    plan->file_level_targets = settings->optimize.file_level_target;
}

static LayoutRules layout_rules(const OptimizePlan *plan, const OptimizeRequest *request, const OptimizeScope *scope,
                                const Settings *settings)
{
    return (LayoutRules){
        .mode = plan->mode,
        .full = plan->full || plan->unpartitions,
        .takes_all = scope->range != NULL,
        .budget_bytes = request->budget_bytes,
        .add_vorder = request->vorder,
        .purge = plan->purge,
        .automatic = plan->automatic,
        .only_places = request->placed_count > 0,
        .auto_min_files = settings->auto_compact.min_num_files,
        .target = plan->target,
        .file_level_targets = plan->file_level_targets,
        .max_deleted_ratio = settings->optimize.max_deleted_rows_ratio,
        .fast = settings->fast_optimize.enabled && !request->placed_count,
        .fast_min_files = settings->fast_optimize.min_num_files,
        .fast_coefficient = settings->fast_optimize.parquet_coefficient,
        .incremental = settings->clustering.incremental,
        .auto_recluster = settings->clustering.auto_recluster,
        .min_offending_files = settings->clustering.min_offending_files,
        .min_overlap = settings->clustering.min_overlap_threshold,
        .seal_bytes = settings->clustering.min_cube_bytes,
        .max_bin_bytes = settings->clustering.target_cube_bytes,
    };
}

typedef struct {
    const Snapshot *snapshot;
    const OptimizeScope *scope;
    size_t leaves[CUTS_MAX_KEYS], leaf_count;
    const Type *types[CUTS_MAX_KEYS];
    Arena **arenas; /* one a lane */

    const size_t *files;
    size_t file_count;
    Bounds *bounds;
} BoundsReader;

/* Finds the leaf columns whose bounds stand for the keys. A struct key is represented by its first leaf, by which it
 * sorts first. Arrays and maps have no bounds, and are left out.
 */
static Status bounds_reader_init(BoundsReader *out, const OptimizePlan *plan, const OptimizeScope *scope, Arena *arena,
                                 Error *error)
{
    *out = (BoundsReader){.snapshot = plan->snapshot, .scope = scope};
    ColumnPathList keys;
    TRY(keys_in_schema_order(&keys, &plan->keys, arena, error));
    for (size_t i = 0; i < keys.count; i++) {
        const ColumnPath *leaf = schema_path_of_leaf(&plan->snapshot->schema, keys.items[i].leaf);
        if (leaf && !type_is_nested(leaf->type)) {
            out->leaves[out->leaf_count] = leaf->leaf;
            out->types[out->leaf_count++] = leaf->type;
        }
    }
    size_t lanes = pool_thread_count(plan->snapshot->table.runtime->pool);
    ALLOC(out->arenas, lanes, arena, error);
    for (size_t lane = 0; lane < lanes; lane++)
        TRY(arena_child(&out->arenas[lane], arena, error));
    return STATUS_OK;
}

static Status read_some_bounds(void *context, size_t item, size_t lane, Error *error)
{
    const BoundsReader *reader = context;
    size_t start = item * FILES_PER_STATS_ITEM, end = MIN(start + FILES_PER_STATS_ITEM, reader->file_count);
    for (size_t i = start; i < end; i++)
        TRY(stats_read(NULL, &reader->bounds[i * reader->leaf_count], reader->scope->files[reader->files[i]],
                       &reader->snapshot->schema, reader->leaves, reader->leaf_count, reader->arenas[lane], error));
    return runtime_check(reader->snapshot->table.runtime, error);
}

static Status load_bounds(void *context, const size_t *files, size_t count, Bounds *out, Error *error)
{
    BoundsReader *reader = context;
    reader->files = files;
    reader->file_count = count;
    reader->bounds = out;
    return pool_run(reader->snapshot->table.runtime->pool, DIV_UP(count, FILES_PER_STATS_ITEM), 0, read_some_bounds,
                    reader, error);
}

static void tally_add(FileTally *tally, const LayoutFile *file)
{
    tally->file_count++;
    tally->size_bytes += file->size_bytes;
}

static void fill_report(PlanReport *report, const LayoutPlan *layout, const LayoutFiles *files)
{
    report->cube_count = (int64_t)layout->cube_count;
    report->partition_count = (int64_t)layout->partition_count;
    report->deferred =
        (FileTally){.file_count = (int64_t)layout->deferred_file_count, .size_bytes = layout->deferred_bytes};
    for (size_t i = 0; i < files->count; i++) {
        const LayoutFile *file = &files->items[i];
        tally_add(file->clustering == FILE_CURRENT_KEYS ? &report->in_cubes : &report->outside_cubes, file);
        tally_add(&report->by_reason[layout->reasons[i]], file);
    }
}

static bool lies_in_one_partition(const Bin *bin, const OptimizeScope *scope)
{
    for (size_t i = 0; i < bin->file_count; i++)
        if (bin->files[i] >= scope->count || scope->partition_of[bin->files[i]] != scope->partition_of[bin->files[0]])
            return false;
    return true;
}

static Status make_tasks(OptimizePlan *plan, const LayoutPlan *layout, const OptimizeScope *scope, Arena *arena,
                         Error *error)
{
    for (size_t b = 0; b < layout->bins.count; b++) {
        const Bin *bin = &layout->bins.items[b];
        ASSERT(bin->file_count > 0 && lies_in_one_partition(bin, scope));
        OptimizeTask task = {.inputs = {.count = bin->file_count},
                             .live_bytes = bin->live_bytes,
                             .partition = (int64_t)scope->partition_of[bin->files[0]],
                             .cubes = bin->cubes};
        ALLOC_RAW(task.inputs.items, bin->file_count, arena, error);
        ALLOC_RAW(task.reasons, bin->file_count, arena, error);
        for (size_t i = 0; i < bin->file_count; i++) {
            task.inputs.items[i] = *scope->files[bin->files[i]];
            task.reasons[i] = layout->reasons[bin->files[i]];
        }
        PUSH(plan->tasks, arena, error, task);
    }
    return STATUS_OK;
}

static void give_notices(const OptimizePlan *plan, const LayoutPlan *layout, const LayoutFiles *files,
                         const OptimizeScope *scope)
{
    Runtime *runtime = plan->snapshot->table.runtime;
    size_t microsoft_count = 0, other_keys_count = 0;
    for (size_t i = 0; i < files->count; i++) {
        bool is_selected = layout->reasons[i] != REASON_NONE;
        microsoft_count += is_selected && tags_show_microsoft_vorder(scope->files[i]);
        other_keys_count += !is_selected && files->items[i].clustering == FILE_OTHER_KEYS;
    }
    if (microsoft_count)
        runtime_notice(runtime, "%zu of the files to rewrite have Microsoft's V-Order; the new files have %s",
                       microsoft_count,
                       plan->vorder ? "Shoal's open counterpart instead" : "none (VORDER gives Shoal's counterpart)");
    if (plan->unpartitions)
        unpartition_give_notices(plan->snapshot, plan->output);
    if (plan->automatic)
        return;
    if (!plan->tasks.count)
        runtime_notice_outcome(runtime, true, "nothing to %s: %s",
                               plan->sets_keys || plan->adaptive_bytes ? "rewrite" : "do", plan->report.idle_cause);
    else if (plan->sets_keys && other_keys_count)
        runtime_notice(runtime, "%zu files stay clustered by other keys; OPTIMIZE FULL rewrites them",
                       other_keys_count);
}

/* `runtime` is for a notice, and may be NULL. */
static void hold_microsoft_vorder(LayoutFile *files, const OptimizeScope *scope, Runtime *runtime)
{
    size_t count = 0;
    for (size_t i = 0; i < scope->count; i++) {
        bool is_kept = tags_show_microsoft_vorder(scope->files[i]);
        files[i].is_held |= is_kept;
        count += is_kept;
    }
    if (count && runtime)
        runtime_notice(runtime, "leaving %s with Microsoft's V-Order alone", format_count((int64_t)count, "file").text);
}

/* Steps 3 to 6. The tasks go into `arena`, and all else into `scratch`. */
static Status select_files(OptimizePlan *plan, const OptimizeRequest *request, const Settings *settings, Arena *arena,
                           Arena *scratch, Error *error)
{
    OptimizeScope scope;
    LayoutFile *described;
    BoundsReader reader;
    TRY(optimize_scope(&scope, plan->snapshot, request, scratch, error));
    TRY(scope_narrow(&scope, plan, scratch, error));
    TRY(tags_describe_files(&described, plan, &scope, scratch, error));
    if (plan->purge)
        TRY(purge_mark_outdated(described, plan->snapshot, &scope, scratch, error));
    for (size_t i = 0; request->placed_count && i < scope.count - request->placed_count; i++)
        described[i].is_held = true;
    if (request->keeps_vorder)
        hold_microsoft_vorder(described, &scope, request->is_quiet ? NULL : plan->snapshot->table.runtime);
    TRY(bounds_reader_init(&reader, plan, &scope, scratch, error));

    LayoutFiles files = {.items = described,
                         .count = scope.count,
                         .key_types = reader.types,
                         .key_count = reader.leaf_count,
                         .load_bounds = load_bounds,
                         .context = &reader};
    LayoutRules rules = layout_rules(plan, request, &scope, settings);
    LayoutPlan layout;
    TRY(plan_layout(&layout, &files, &rules, scratch, error));
    TRY(make_tasks(plan, &layout, &scope, arena, error));
    fill_report(&plan->report, &layout, &files);
    if (!plan->tasks.count)
        plan->report.idle_cause = idle_cause_text(scope.range ? IDLE_NO_FILES : layout.idle_cause);
    if (!request->is_quiet)
        give_notices(plan, &layout, &files, &scope);
    return STATUS_OK;
}

Status optimize_plan(OptimizePlan *out, const Snapshot *snapshot, const OptimizeRequest *request,
                     const Settings *settings, Arena *arena, Error *error)
{
    *out = (OptimizePlan){.snapshot = snapshot,
                          .output = snapshot,
                          .unpartitions = request->unpartition && snapshot->schema.partition_count,
                          .full = request->full,
                          .purge = request->purge,
                          .automatic = request->written != NULL,
                          .report = {.start_ms = clock_now_ms()}};
    TRY(features_check(snapshot, ACCESS_REWRITE, error));
    Uuid id;
    TRY(uuid_random(&id, error));
    NEED(out->id = arena_strdup(arena, id.text), arena, error);
    if (request->where)
        TRY(expr_text(&out->predicate, request->where, arena, error));
    if (out->unpartitions)
        TRY(unpartition_preview(&out->output, snapshot, arena, error));
    TRY(choose_mode(out, request, settings, arena, error));
    choose_output(out, request, settings);
    ASSERT((out->mode == MODE_COMPACT) == (out->keys.count == 0));
    ASSERT(out->keys.count <= CUTS_MAX_KEYS);
    ASSERT(!out->sets_keys || out->mode == MODE_CLUSTER);
    ASSERT(!out->unpartitions || (out->sets_keys && !request->where && !request->budget_bytes));
    ASSERT(out->target.target_bytes > 0);

    Arena scratch = arena_on(arena->budget);
    Status status = select_files(out, request, settings, arena, &scratch, error);
    arena_release(&scratch);
    return status;
}
