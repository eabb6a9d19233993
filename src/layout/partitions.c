/* Clustering inside partitions. Rows never move between partitions, so each has cubes, levels and a clock of its own,
 * and is planned as if it were a whole table (clustering.c). This file makes that smaller table, and translates the
 * numbers of its files back.
 */
#include "layout/selection.h"

typedef struct {
    const LayoutFiles *table;
    const size_t *numbers; /* in the table, of each of the partition's files */
    Arena *scratch;
} PartitionFiles;

static Status translate(size_t **out, const PartitionFiles *partition, const size_t *files, size_t count, Arena *arena,
                        Error *error)
{
    ALLOC_RAW(*out, count, arena, error);
    for (size_t i = 0; i < count; i++)
        (*out)[i] = partition->numbers[files[i]];
    return STATUS_OK;
}

static Status load_bounds(void *context, const size_t *files, size_t count, Bounds *out, Error *error)
{
    const PartitionFiles *partition = context;
    size_t *numbers = NULL;
    TRY(translate(&numbers, partition, files, count, partition->scratch, error));
    return partition->table->load_bounds(partition->table->context, numbers, count, out, error);
}

static Status add_to_plan(LayoutPlanner *planner, const LayoutPlan *own, const PartitionFiles *partition,
                          size_t file_count, Error *error)
{
    LayoutPlan *plan = planner->plan;
    for (size_t i = 0; i < file_count; i++)
        plan->reasons[partition->numbers[i]] = own->reasons[i];
    for (size_t i = 0; i < own->bins.count; i++) {
        Bin bin = own->bins.items[i];
        size_t *numbers = NULL;
        TRY(translate(&numbers, partition, bin.files, bin.file_count, planner->arena, error));
        bin.files = numbers;
        PUSH(plan->bins, planner->arena, error, bin);
    }
    /* Not every file is in a sealed cube if another partition has an open one. */
    bool is_mixed = MIN(plan->idle_cause, own->idle_cause) == IDLE_CLUSTERED &&
                    MAX(plan->idle_cause, own->idle_cause) == IDLE_ALL_SEALED;
    plan->idle_cause = is_mixed ? IDLE_CLUSTERED : MAX(plan->idle_cause, own->idle_cause);
    plan->deferred_file_count += own->deferred_file_count;
    plan->deferred_bytes += own->deferred_bytes;
    plan->cube_count += own->cube_count;
    return STATUS_OK;
}

static Status plan_partition(LayoutPlanner *planner, PartitionFiles *partition, size_t file_count, Error *error)
{
    LayoutFile *items = NULL;
    LayoutPlan own = {0};
    ALLOC_RAW(items, file_count, partition->scratch, error);
    ALLOC(own.reasons, file_count, partition->scratch, error);
    for (size_t i = 0; i < file_count; i++)
        items[i] = planner->files->items[partition->numbers[i]];
    LayoutFiles files = {.items = items,
                         .count = file_count,
                         .key_types = planner->files->key_types,
                         .key_count = planner->files->key_count,
                         .load_bounds = load_bounds,
                         .context = partition};
    TRY(plan_clustering(
        &(LayoutPlanner){.plan = &own, .files = &files, .rules = planner->rules, .arena = partition->scratch}, error));
    return add_to_plan(planner, &own, partition, file_count, error);
}

Status plan_clustering_by_partition(LayoutPlanner *planner, Error *error)
{
    const LayoutFiles *files = planner->files;
    PartitionFiles partition = {.table = files};
    size_t *order = NULL;
    ALLOC_RAW(order, files->count, planner->arena, error);
    for (size_t i = 0; i < files->count; i++)
        order[i] = i;
    sort_by_partition(order, files->count, files->items);
    TRY(arena_child(&partition.scratch, planner->arena, error));
    for (size_t start = 0, end = 0; start < files->count; start = end, arena_release(partition.scratch)) {
        while (end < files->count && files->items[order[end]].partition == files->items[order[start]].partition)
            end++;
        partition.numbers = order + start;
        TRY(plan_partition(planner, &partition, end - start, error));
    }
    return STATUS_OK;
}
