#include "optimize/auto_compact.h"

#include "optimize/optimize.h"
#include "table/reruns.h"
#include "writer/policy.h"

static Status compact_once(const Context *context, const Transaction *write, Arena *arena, Error *error)
{
    const Snapshot *snapshot, *base = write->base;
    TRY(base->version < 0 || base->lacks_files ? snapshot_load(&snapshot, &base->table, LATEST_VERSION, arena, error)
                                               : snapshot_refresh(&snapshot, base, LATEST_VERSION, arena, error));
    /* The writes since the last checkpoint were not looked at, and may have gone to any partition. */
    bool takes_all = context->settings->auto_compact.on_checkpoint_only;
    OptimizeRequest request = {.written = takes_all ? &snapshot->files : &write->actions.adds};
    OptimizePlan plan;
    TRY(optimize_plan(&plan, snapshot, &request, context->settings, arena, error));
    return optimize_execute(&(OptimizeProgress){0}, &plan, arena, error);
}

void auto_compact(const Context *context, const Transaction *write, int64_t version)
{
    bool is_due = context->settings->auto_compact.on_checkpoint_only
                      ? properties_checkpoint_is_due(&write->pending.properties, version)
                      : write->actions.adds.count > 0;
    if (!is_due || !policy_auto_compact(context->settings, &write->pending))
        return;
    Error error;
    Status status;
    Reruns reruns = {.context = context};
    do {
        Arena arena = arena_on(context->runtime->budget);
        status = compact_once(context, write, &arena, &error);
        arena_release(&arena);
    } while (status == STATUS_CONFLICT && !reruns_wait(&reruns, &error));
    if (status)
        runtime_notice(context->runtime, "the write is committed, but auto compaction failed: %s", error.message);
}
