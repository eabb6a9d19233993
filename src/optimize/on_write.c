/* A file's level depends on the files that it overlaps, so it is known only once the file has been written. The table
 * is then put together as it will be after the commit, and an OPTIMIZE of just the new files is planned for it. That
 * plan is never run: its tasks' inputs are tagged as if they were their outputs.
 *
 * A write never rewrites other files. Where OPTIMIZE would have merged levels, the new files go on top all the same,
 * with a tag that makes the next OPTIMIZE do that merge.
 */
#include "optimize/on_write.h"

#include <stdlib.h>

#include "delta/clustering.h"
#include "delta/features.h"
#include "layout/cuts.h"
#include "optimize/tags.h"
#include "table/keys.h"
#include "table/ranks.h"
#include "table/workload.h"
#include "writer/policy.h"

/* Keys that OPTIMIZE would refuse are no reason to refuse a write. */
static Status read_keys(Clustering *out, const Snapshot *table, Arena *arena, Error *error)
{
    Status status = clustering_read(out, table, arena, error);
    if (!status)
        status = keys_check_not_partitions(table, &out->keys, error);
    if (!status)
        status = features_check(table, ACCESS_REWRITE, error);
    if (status || out->keys.count > CUTS_MAX_KEYS || (out->has_feature && table->schema.partition_count))
        out->keys.count = 0;
    return status == STATUS_NO_MEMORY ? status : STATUS_OK;
}

static bool is_on(const Snapshot *table, const Settings *settings)
{
    Toggle session = settings->clustering.on_write;
    return session == TOGGLE_UNSET ? table->properties.clusters_on_write : session == TOGGLE_ON;
}

bool on_write_needs_files(const Snapshot *table, const Settings *settings)
{
    return is_on(table, settings) && string_map_get(&table->metadata.configuration, PROPERTY_CLUSTERING_WORKLOAD);
}

Status on_write_clustering(WriteClustering *out, const Snapshot *table, const Settings *settings, Arena *arena,
                           Error *error)
{
    *out = (WriteClustering){0};
    Clustering own = {0};
    if (is_on(table, settings))
        TRY(read_keys(&own, table, arena, error));
    if (!own.keys.count)
        return STATUS_OK;
    ColumnPathList ranked;
    SizeRules sizes = policy_size_rules(settings, table, SIZED_OPTIMIZE);
    TRY(ranks_read(&ranked, table, &own.keys, arena, error));
    *out = (WriteClustering){.ranked_count = ranked.count,
                             .fixed_curve = settings->clustering.curve == CURVE_SETTING_FIXED,
                             .target = size_target(&sizes),
                             .bin_bytes = settings->clustering.target_cube_bytes};
    const TableWorkload *workload = NULL;
    TRY(workload_read(&workload, table, &own.keys, true, arena, error));
    if (!workload)
        return ranks_order_keys(&out->keys, &own.keys, &ranked, arena, error);
    out->keys = workload->columns;
    out->summary = &workload->summary;
    return STATUS_OK;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Appends the table's files that the transaction doesn't remove. */
static Status list_remaining(AddFileList *out, const Transaction *transaction, Arena *arena, Error *error)
{
    const Snapshot *base = NULL;
    const char **removed = NULL;
    size_t count = transaction->actions.removes.count;
    TRY(snapshot_with_files(&base, transaction->base, arena, error));
    ALLOC_RAW(removed, count + 1, arena, error);
    for (size_t i = 0; i < count; i++)
        removed[i] = transaction->actions.removes.items[i].path;
    qsort(removed, count, sizeof *removed, compare_paths);
    for (size_t i = 0; i < base->files.count; i++)
        if (!bsearch(&base->files.items[i].path, removed, count, sizeof *removed, compare_paths))
            PUSH(*out, arena, error, base->files.items[i]);
    return STATUS_OK;
}

typedef LIST_OF(AddFile *) AddFilePointers;

static int compare_files(const void *a, const void *b)
{
    return strcmp((*(const AddFile *const *)a)->path, (*(const AddFile *const *)b)->path);
}

static Status tag_arrived(AddFilePointers arrived, const Snapshot *after, const Settings *settings, Arena *arena,
                          Arena *scratch, Error *error)
{
    OptimizePlan plan;
    AddFileList *outputs = NULL;
    TRY(optimize_plan(&plan, after, &(OptimizeRequest){.placed_count = arrived.count, .is_quiet = true}, settings,
                      scratch, error));
    ALLOC(outputs, plan.tasks.count, scratch, error);
    for (size_t task = 0; task < plan.tasks.count; task++) {
        OpenCube *cube = &plan.tasks.items[task].cubes.open;
        if (cube->id) /* it is borrowed from a file of `after` */
            NEED(cube->id = arena_strdup(arena, cube->id), arena, error);
        outputs[task] = plan.tasks.items[task].inputs;
    }
    TRY(tags_mark_outputs(outputs, &plan, protocol_has(&after->protocol, "clustering"), arena, error));
    qsort(arrived.items, arrived.count, sizeof(AddFile *), compare_files);
    for (const AddFileList *files = outputs; files != outputs + plan.tasks.count; files++) {
        for (const AddFile *tagged = files->items; tagged != files->items + files->count; tagged++) {
            AddFile **own = bsearch(&tagged, arrived.items, arrived.count, sizeof(AddFile *), compare_files);
            ASSUME(own);
            **own = *tagged;
        }
    }
    return STATUS_OK;
}

static bool has_arrived(const AddFile *file)
{
    return string_map_get(&file->tags, TAG_PAGES) && !tags_layout_keys(file) && !file->deletion_vector;
}

static Status tag_files(Transaction *transaction, const Settings *settings, Arena *scratch, Error *error)
{
    const AddFileList *adds = &transaction->actions.adds;
    AddFilePointers arrived = {0};
    for (size_t i = 0; i < adds->count; i++)
        if (has_arrived(&adds->items[i]))
            PUSH(arrived, scratch, error, &adds->items[i]);
    if (!arrived.count)
        return STATUS_OK;
    Snapshot after = transaction->pending;
    after.files = (AddFileList){0};
    after.lacks_files = false;
    TRY(list_remaining(&after.files, transaction, scratch, error));
    for (size_t i = 0; i < adds->count; i++)
        if (!has_arrived(&adds->items[i]))
            PUSH(after.files, scratch, error, adds->items[i]);
    for (size_t i = 0; i < arrived.count; i++)
        PUSH(after.files, scratch, error, *arrived.items[i]);
    return tag_arrived(arrived, &after, settings, transaction->arena, scratch, error);
}

Status on_write_tag_files(Transaction *transaction, const Settings *settings, Error *error)
{
    Arena scratch = arena_on(transaction->arena->budget);
    Status status = tag_files(transaction, settings, &scratch, error);
    arena_release(&scratch);
    return status;
}
