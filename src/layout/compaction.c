/* Plans compaction and ZORDER BY.
 *
 * 1. Each file gets a reason to be rewritten, or none. Usually it is that the file is small, or has many deleted rows.
 * 2. The selected files are grouped by partition, and keep their order of arrival within it.
 * 3. A partition is left alone if its files were selected only for being small and merging them would not give fewer
 *    files. Otherwise every OPTIMIZE would rewrite them again.
 * 4. The files of each remaining partition make one bin, or several if there are gigabytes of them.
 *
 * This is not bin packing: a bin is not one output file. The rewrite divides a bin's rows into as many files of even
 * size as they need (file_shape.h), so the sizes of the input files don't have to add up to the target.
 */
#include "layout/selection.h"

/* A large partition is split into several bins, so that they can run on different machines. Each bin is at least this
 * large, so that it still divides into many files of even size.
 */
enum { MIN_TARGETS_PER_BIN = 16 };
#define MIN_BIN_BYTES (2 * GIB)

static Reason compaction_reason(const LayoutFile *file, const LayoutRules *rules)
{
    if (file->is_held)
        return REASON_NONE;
    if (rules->mode == MODE_ZORDER)
        return REASON_REQUESTED;
    if (rules->purge)
        return purge_reason(file);
    if (rules->automatic)
        return file_is_small(file, rules) ? REASON_SMALL : REASON_NONE;
    if (file_has_too_many_deleted(file, rules))
        return REASON_DELETED_ROWS;
    if (rules->add_vorder && !file->is_vordered)
        return REASON_REQUESTED;
    return file_is_small(file, rules) ? REASON_SMALL : REASON_NONE;
}

/* Makes the bins of one partition. A bin ends once it is large enough, if what remains is large enough too. ZORDER BY
 * sorts a whole partition together, so it always gets one bin.
 */
static Status add_partition(LayoutPlanner *planner, const size_t *group, size_t count, Error *error)
{
    const LayoutFile *files = planner->files->items;
    int128 share_bytes = MAX((int128)planner->rules->target.target_bytes * MIN_TARGETS_PER_BIN, MIN_BIN_BYTES);
    int64_t left_bytes = 0, bin_bytes = 0;
    for (size_t i = 0; i < count; i++)
        left_bytes += file_live_bytes(&files[group[i]]);
    size_t start = 0;
    for (size_t i = 0; planner->rules->mode == MODE_COMPACT && i < count; i++) {
        bin_bytes += file_live_bytes(&files[group[i]]);
        if (bin_bytes >= share_bytes && left_bytes - bin_bytes >= share_bytes) {
            TRY(add_bin(planner, group + start, i + 1 - start, error));
            left_bytes -= bin_bytes;
            bin_bytes = 0;
            start = i + 1;
        }
    }
    return add_bin(planner, group + start, count - start, error);
}

Status plan_compaction(LayoutPlanner *planner, Error *error)
{
    const LayoutFile *files = planner->files->items;
    Reason *reasons = planner->plan->reasons;
    planner->plan->idle_cause = IDLE_WELL_SIZED;

    size_t *selected, count = 0;
    ALLOC_RAW(selected, planner->files->count, planner->arena, error);
    for (size_t i = 0; i < planner->files->count; i++) {
        reasons[i] = compaction_reason(&files[i], planner->rules);
        if (reasons[i] != REASON_NONE)
            selected[count++] = i;
    }
    sort_by_partition(selected, count, files);

    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && files[selected[end]].partition == files[selected[start]].partition)
            end++;
        drop_pointless_merge(planner, selected + start, end - start);
        if (reasons[selected[start]] != REASON_NONE)
            TRY(add_partition(planner, selected + start, end - start, error));
    }
    return STATUS_OK;
}
