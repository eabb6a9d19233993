#include "layout/plan.h"

#include "layout/selection.h"

/* A larger table is refused, so that sums of sizes and of clocks can't overflow. */
#define MAX_TABLE_BYTES (INT64_MAX / 8)

static Status check_sizes(const LayoutFiles *files, Error *error)
{
    int64_t total_bytes = 0;
    for (size_t i = 0; i < files->count; i++) {
        int64_t size_bytes = files->items[i].size_bytes;
        if (size_bytes < 0 || size_bytes > MAX_TABLE_BYTES - total_bytes)
            return FAIL(error, STATUS_CORRUPT, "the log gives a file the impossible size of %lld bytes",
                        (long long)size_bytes);
        total_bytes += size_bytes;
    }
    return STATUS_OK;
}

static size_t count_partitions(const LayoutPlan *plan, const LayoutFiles *files)
{
    size_t count = 0, previous = 0;
    for (size_t i = 0; i < plan->bins.count; i++) {
        size_t partition = files->items[plan->bins.items[i].files[0]].partition;
        count += !i || partition != previous;
        previous = partition;
    }
    return count;
}

/* Checks rule 1 of plan.h, and that the files with a reason are exactly those in bins. Files are listed in ascending
 * order of partition and number, so a file that is listed twice breaks the order.
 */
static bool bins_are_valid(const LayoutPlan *plan, const LayoutFiles *files)
{
    size_t binned_count = 0, selected_count = 0, previous = 0;
    for (size_t b = 0; b < plan->bins.count; b++) {
        const Bin *bin = &plan->bins.items[b];
        for (size_t i = 0; i < bin->file_count; i++, binned_count++) {
            size_t file = bin->files[i];
            int order = COMPARE(files->items[previous].partition, files->items[file].partition);
            bool follows = order ? order < 0 && i == 0 : previous < file;
            if (plan->reasons[file] == REASON_NONE || (binned_count && !follows))
                return false;
            previous = file;
        }
    }
    for (size_t i = 0; i < files->count; i++)
        selected_count += plan->reasons[i] != REASON_NONE;
    return binned_count == selected_count;
}

static Status plan_bins(LayoutPlan *out, const LayoutFiles *files, const LayoutRules *rules, Arena *arena, Error *error)
{
    *out = (LayoutPlan){.idle_cause = IDLE_NO_FILES};
    ALLOC(out->reasons, files->count, arena, error);
    if (!files->count)
        return STATUS_OK;
    TRY(check_sizes(files, error));
    LayoutPlanner planner = {.plan = out, .files = files, .rules = rules, .arena = arena};
    TRY(rules->mode == MODE_CLUSTER ? plan_clustering_by_partition(&planner, error) : plan_compaction(&planner, error));
    ASSERT(bins_are_valid(out, files));
    out->partition_count = count_partitions(out, files);
    if (rules->purge)
        out->idle_cause = IDLE_NO_DELETED_ROWS;
    return STATUS_OK;
}

Status plan_layout(LayoutPlan *out, const LayoutFiles *files, const LayoutRules *rules, Arena *arena, Error *error)
{
    TRY(plan_bins(out, files, rules, arena, error));
    int64_t selected_bytes = 0;
    for (size_t i = 0; i < files->count; i++)
        selected_bytes += out->reasons[i] != REASON_NONE ? files->items[i].size_bytes : 0;
    if (!rules->budget_bytes || selected_bytes <= rules->budget_bytes)
        return STATUS_OK;
    LayoutFiles affordable = *files;
    TRY(hold_past_budget(&affordable.items,
                         &(LayoutPlanner){.plan = out, .files = files, .rules = rules, .arena = arena}, error));
    TRY(plan_bins(out, &affordable, rules, arena, error));
    out->idle_cause = IDLE_OVER_BUDGET;
    return STATUS_OK;
}

const char *reason_name(Reason reason)
{
    static const char *const names[REASON_COUNT] = {
        [REASON_NONE] = "none",
        [REASON_UNCLUSTERED] = "unclustered",
        [REASON_SMALL] = "small",
        [REASON_DELETED_ROWS] = "deletedRows",
        [REASON_OVERLAPPING] = "overlapping",
        [REASON_OTHER_KEYS] = "otherKeys",
        [REASON_REQUESTED] = "requested",
    };
    return names[reason];
}

const char *idle_cause_text(IdleCause cause)
{
    static const char *const texts[] = {
        [IDLE_NO_FILES] = "there are no data files in scope",
        [IDLE_NO_DELETED_ROWS] = "no file has deleted rows or dropped columns, or lacks a bloom filter",
        [IDLE_WELL_SIZED] = "no file is small or over the deleted-rows ratio",
        [IDLE_CLUSTERED] = "every file is already clustered",
        [IDLE_OTHER_KEYS_REMAIN] =
            "there is no new data, and only OPTIMIZE FULL rewrites the files clustered by other keys or providers",
        [IDLE_ALL_SEALED] = "every file is in a sealed cube with the current keys",
        [IDLE_NOTHING_TO_MERGE_WITH] = "merging the small files that remain would not lower the file count",
        [IDLE_FAST_OPTIMIZE] = "fast optimize is waiting for more files or more data",
        [IDLE_OVER_BUDGET] = "no useful part of the work fits in the budget",
    };
    return texts[cause];
}
