#include "layout/selection.h"

#include <stdlib.h>

int64_t file_live_bytes(const LayoutFile *file)
{
    if (file->row_count <= 0 || file->deleted_row_count <= 0)
        return file->size_bytes;
    int64_t live_rows = MAX(file->row_count - file->deleted_row_count, 0);
    return (int64_t)((int128)file->size_bytes * live_rows / file->row_count);
}

bool file_is_small(const LayoutFile *file, const LayoutRules *rules)
{
    int64_t own_bytes = rules->file_level_targets ? file->own_target_bytes : 0;
    if (own_bytes > 0 && file->size_bytes >= own_bytes - own_bytes / 2)
        return false;
    return file->size_bytes < rules->target.small_bytes;
}

bool file_is_settled(const LayoutFile *file, const LayoutRules *rules)
{
    return file->settled_target_bytes == rules->target.target_bytes;
}

bool file_has_too_many_deleted(const LayoutFile *file, const LayoutRules *rules)
{
    if (file->deleted_row_count <= 0)
        return false;
    return file->row_count <= 0 || (double)file->deleted_row_count / (double)file->row_count > rules->max_deleted_ratio;
}

Reason purge_reason(const LayoutFile *file)
{
    if (file->deleted_row_count > 0)
        return REASON_DELETED_ROWS;
    return file->has_outdated_columns ? REASON_REQUESTED : REASON_NONE;
}

static int compare_by_partition(const void *a, const void *b, void *context)
{
    const LayoutFile *files = context;
    size_t left = *(const size_t *)a, right = *(const size_t *)b;
    int order = COMPARE(files[left].partition, files[right].partition);
    return order ? order : COMPARE(left, right);
}

void sort_by_partition(size_t *numbers, size_t count, const LayoutFile *files)
{
    qsort_r(numbers, count, sizeof *numbers, compare_by_partition, (void *)files);
}

void drop_pointless_merge(LayoutPlanner *planner, const size_t *group, size_t count)
{
    const LayoutRules *rules = planner->rules;
    Reason *reasons = planner->plan->reasons;
    size_t small_count = 0;
    int64_t unsettled_count = 0, live_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const LayoutFile *file = &planner->files->items[group[i]];
        Reason reason = reasons[group[i]];
        if (reason == REASON_NONE)
            continue;
        if (reason != REASON_SMALL && !rules->automatic)
            return;
        small_count++;
        unsettled_count += !file_is_settled(file, rules);
        live_bytes += file_live_bytes(file);
    }
    bool lowers_count = small_count > expected_file_count(live_bytes, rules->target.target_bytes);
    if (lowers_count && unsettled_count >= (rules->automatic ? rules->auto_min_files : 1))
        return;
    for (size_t i = 0; i < count; i++)
        reasons[group[i]] = REASON_NONE;
    if (small_count)
        planner->plan->idle_cause = MAX(planner->plan->idle_cause, IDLE_NOTHING_TO_MERGE_WITH);
}

static bool fast_optimize_skips(const LayoutPlanner *planner, const size_t *files, size_t count, int64_t size_bytes)
{
    const LayoutRules *rules = planner->rules;
    bool is_requested = rules->full || rules->mode == MODE_ZORDER || rules->add_vorder || rules->purge;
    if (!rules->fast || is_requested || rules->automatic)
        return false;
    for (size_t i = 0; i < count; i++)
        if (file_has_too_many_deleted(&planner->files->items[files[i]], rules))
            return false;
    double enough_bytes = rules->fast_coefficient * (double)rules->target.target_bytes / 2;
    return (int64_t)count < rules->fast_min_files && (double)size_bytes < enough_bytes;
}

Status add_bin(LayoutPlanner *planner, const size_t *files, size_t count, Error *error)
{
    LayoutPlan *plan = planner->plan;
    Bin bin = {.files = files, .file_count = count};
    int64_t size_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        size_bytes += planner->files->items[files[i]].size_bytes;
        bin.live_bytes += file_live_bytes(&planner->files->items[files[i]]);
    }
    if (!fast_optimize_skips(planner, files, count, size_bytes)) {
        PUSH(plan->bins, planner->arena, error, bin);
        return STATUS_OK;
    }
    for (size_t i = 0; i < count; i++)
        plan->reasons[files[i]] = REASON_NONE;
    plan->deferred_file_count += count;
    plan->deferred_bytes += size_bytes;
    plan->idle_cause = IDLE_FAST_OPTIMIZE;
    return STATUS_OK;
}
