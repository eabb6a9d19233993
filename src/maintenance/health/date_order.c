/* Appends in date order share no dates, so auto recluster finds that they don't overlap, and never merges them. A
 * lookup on another key then reads from every one of them.
 *
 * The fix is OPTIMIZE FULL, so each task of that plan is judged by itself. That leaves out sealed cubes, and keeps
 * partitions apart. With k keys, a lookup reads about n^(-1/k) of n files that were clustered together. A task has the
 * fault if several runs clustered its files, one key does at least that well, and another far worse. The files that the
 * fix writes are all of one run, so it always ends the finding.
 */
#include "maintenance/health/date_order.h"

#include <math.h>

#include "optimize/tags.h"

/* After m appends a lookup on the second of two keys reads the root of m times too much, which is twice after four. */
enum { LEAST_RUNS = 4 };
#define LEAST_EXCESS 1.8

/* Sums over the tasks in which one key is scattered. The shares are weighted by the tasks' bytes. */
typedef struct {
    double size_bytes, share_read, fresh_share;
    size_t ordered;
} ScatteredSums;

/* The task's files that are clustered by the table's keys; none if too few runs wrote them. Each run has its own clock.
 */
static Status clustered_files(AddFileList *out, const OptimizePlan *plan, const OptimizeTask *task, Arena *arena,
                              Error *error)
{
    OptimizeScope scope = {.count = task->inputs.count};
    LayoutFile *files = NULL;
    int64_t clocks[LEAST_RUNS];
    size_t run_count = 0;
    *out = (AddFileList){0};
    ALLOC(scope.files, scope.count, arena, error);
    ALLOC(scope.partition_of, scope.count, arena, error);
    for (size_t i = 0; i < scope.count; i++)
        scope.files[i] = &task->inputs.items[i];
    TRY(tags_describe_files(&files, plan, &scope, arena, error));
    for (size_t i = 0; i < scope.count; i++) {
        if (files[i].clustering != FILE_CURRENT_KEYS)
            continue;
        PUSH(*out, arena, error, task->inputs.items[i]);
        size_t run = 0;
        while (run < run_count && clocks[run] != files[i].clock_bytes)
            run++;
        if (run == run_count && run_count < LEAST_RUNS)
            clocks[run_count++] = files[i].clock_bytes;
    }
    out->count = run_count < LEAST_RUNS ? 0 : out->count;
    return STATUS_OK;
}

/* What a lookup reads in any layout, since the key has only so many values. It is 1 if a file has no bounds to go by.
 */
static double least_share(const Type *type, const SpreadFile *files, size_t count)
{
    const Value *low = NULL, *high = NULL;
    for (const SpreadFile *file = files; file < files + count; file++) {
        if (file->bounds.only_nulls)
            continue;
        if (!file->bounds.has_min || !file->bounds.has_max)
            return 1;
        low = !low || value_compare(type, file->bounds.min, *low) < 0 ? &file->bounds.min : low;
        high = !high || value_compare(type, file->bounds.max, *high) > 0 ? &file->bounds.max : high;
    }
    if (!low || !high || value_compare(type, *low, *high) == 0)
        return 1;
    return type_is_integer(type) || type->id == TYPE_DATE ? 1 / ((double)high->integer - (double)low->integer + 1) : 0;
}

static Status judge_task(ScatteredSums *sums, const Health *health, const OptimizeTask *task, Arena *arena,
                         Error *error)
{
    const ColumnPathList keys = health->columns;
    Snapshot part = *health->table;
    SpreadFile *files = NULL;
    Spread spreads[MOST_HEALTH_COLUMNS] = {0};
    TRY(clustered_files(&part.files, health->full, task, arena, error));
    size_t count = part.files.count, best = 0;
    if (!count)
        return STATUS_OK;
    TRY(health_read_bounds(&files, &part, keys, arena, error));
    for (size_t k = 0; k < keys.count; k++) {
        TRY(spread_measure(&spreads[k], keys.items[k].type, files + k * count, count, arena, error));
        best = spreads[k].share_read < spreads[best].share_read ? k : best;
    }
    double size_bytes = (double)files_size_bytes(&part.files);
    double fresh_count = (double)expected_file_count(task->live_bytes, health->full->target.target_bytes);
    double even_share = pow(fresh_count, -1 / (double)health->full->keys.count);
    for (size_t k = 0; k < keys.count && spreads[best].share_read <= even_share; k++) {
        double fresh_share = fmax(even_share, least_share(keys.items[k].type, files + k * count, count));
        if (spreads[k].share_read < LEAST_EXCESS * fresh_share)
            continue;
        sums[k].size_bytes += size_bytes;
        sums[k].share_read += size_bytes * spreads[k].share_read;
        sums[k].fresh_share += size_bytes * fresh_share;
        sums[k].ordered = best;
    }
    return STATUS_OK;
}

Status date_order_find(DateOrder *out, const Health *health, Arena *arena, Error *error)
{
    const OptimizePlan *full = health->full;
    ScatteredSums sums[MOST_HEALTH_COLUMNS] = {0};
    Arena *scratch = NULL;
    *out = (DateOrder){0};
    /* Ranks ask for just such a layout, and a workload may. */
    if (!full || full->ranked.count || full->workload || health->columns.count < 2)
        return STATUS_OK;
    TRY(arena_child(&scratch, arena, error));
    for (size_t t = 0; t < full->tasks.count; t++, arena_release(scratch))
        TRY(judge_task(sums, health, &full->tasks.items[t], scratch, error));
    size_t worst = 0;
    for (size_t k = 1; k < health->columns.count; k++)
        worst = sums[k].share_read > sums[worst].share_read ? k : worst;
    /* The fix rewrites every task, and so is worth it only if most of its bytes gain. */
    const ScatteredSums *sum = &sums[worst];
    if (2 * sum->size_bytes > (double)health_rewritten(full).size_bytes)
        *out = (DateOrder){.ordered = &health->columns.items[sum->ordered],
                           .scattered = &health->columns.items[worst],
                           .share_read = sum->share_read / sum->size_bytes,
                           .fresh_share = sum->fresh_share / sum->size_bytes};
    return STATUS_OK;
}
