/* A file's level depends on the files that it overlaps, so it is known only once the file has been written. The table is
 * then put together as it will be after the commit, and an OPTIMIZE of just the new files is planned for it. That plan is
 * never run: its tasks' inputs are tagged as if they were their outputs.
 *
 * A write never rewrites other files. Where OPTIMIZE would have merged levels, the new files go on top all the same, with
 * a tag that makes the next OPTIMIZE do that merge.
 */
#include "optimize/on_write.h"

#include <stdlib.h>

#include "delta/clustering.h"
#include "delta/features.h"
#include "layout/cuts.h"
#include "optimize/tags.h"
#include "table/keys.h"
#include "table/ranks.h"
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

Status on_write_clustering(WriteClustering *out, const Snapshot *table, const Settings *settings, Arena *arena, Error *error)
{
    *out = (WriteClustering){0};
    Toggle session = settings->clustering.on_write;
    Clustering own = {0};
    if (session == TOGGLE_UNSET ? table->properties.clusters_on_write : session == TOGGLE_ON)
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
    return ranks_order_keys(&out->keys, &own.keys, &ranked, arena, error);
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

/* `adds` are the transaction's, without the `arrived` ones. The tagged files are appended to them. */
static Status place(AddFileList *adds, AddFileList arrived, const Transaction *transaction, const Settings *settings,
                    Arena *scratch, Error *error)
{
    Snapshot after = transaction->pending;
    after.files = (AddFileList){0};
    after.lacks_files = false;
    TRY(list_remaining(&after.files, transaction, scratch, error));
    for (size_t i = 0; i < adds->count + arrived.count; i++)
        PUSH(after.files, scratch, error, i < adds->count ? adds->items[i] : arrived.items[i - adds->count]);
    OptimizePlan plan;
    AddFileList *outputs = NULL;
    TRY(optimize_plan(&plan, &after, &(OptimizeRequest){.placed_count = arrived.count, .is_quiet = true}, settings, scratch, error));
    ALLOC(outputs, plan.tasks.count, scratch, error);
    for (size_t task = 0; task < plan.tasks.count; task++)
        outputs[task] = plan.tasks.items[task].inputs;
    /* The open cube's id is borrowed from a file of `after`, which is about to be freed. */
    for (OptimizeTask *task = plan.tasks.items; task != plan.tasks.items + plan.tasks.count; task++)
        if (task->cubes.open.id)
            NEED(task->cubes.open.id = arena_strdup(transaction->arena, task->cubes.open.id), transaction->arena, error);
    TRY(tags_mark_outputs(outputs, &plan, protocol_has(&after.protocol, "clustering"), transaction->arena, error));
    for (size_t task = 0; task < plan.tasks.count; task++)
        for (size_t i = 0; i < outputs[task].count; i++)
            PUSH(*adds, transaction->arena, error, outputs[task].items[i]);
    return STATUS_OK;
}

static Status tag_files(Transaction *transaction, const Settings *settings, Arena *scratch, Error *error)
{
    const AddFileList *all = &transaction->actions.adds;
    AddFileList adds = {0}, arrived = {0};
    for (size_t i = 0; i < all->count; i++) {
        if (string_map_get(&all->items[i].tags, TAG_PAGES) && !tags_layout_keys(&all->items[i]) && !all->items[i].deletion_vector)
            PUSH(arrived, scratch, error, all->items[i]);
        else
            PUSH(adds, transaction->arena, error, all->items[i]);
    }
    if (!arrived.count)
        return STATUS_OK;
    TRY(place(&adds, arrived, transaction, settings, scratch, error));
    if (adds.count != all->count)
        return FAIL(error, STATUS_INTERNAL, "%zu files were written but %zu placed, so nothing was committed; please report this", all->count, adds.count);
    transaction->actions.adds = adds;
    return STATUS_OK;
}

Status on_write_tag_files(Transaction *transaction, const Settings *settings, Error *error)
{
    Arena scratch = arena_on(transaction->arena->budget);
    Status status = tag_files(transaction, settings, &scratch, error);
    arena_release(&scratch);
    return status;
}
