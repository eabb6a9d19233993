/* OPTIMIZE's row: Delta Spark's metrics in Spark's order, then filesRemovedBreakdown. */
#include "base/system.h"
#include "delta/stats.h"
#include "exec/result.h"
#include "optimize/progress.h"

#define SIZES "struct<min:bigint,max:bigint,avg:double,totalFiles:bigint,totalSize:bigint>"
#define ZORDER_FILES "struct<num:bigint,size:bigint>"
#define CUBE_FILES "struct<numFiles:bigint,size:bigint>"

static const char spark_columns[] =
    "path string, metrics struct<numFilesAdded:bigint,numFilesRemoved:bigint,"
    "filesAdded:" SIZES ",filesRemoved:" SIZES ",partitionsOptimized:bigint,"
    "zOrderStats:struct<strategyName:string,inputCubeFiles:" ZORDER_FILES ",inputOtherFiles:" ZORDER_FILES
    ",inputNumCubes:bigint,mergedFiles:" ZORDER_FILES ",numOutputCubes:bigint,mergedNumCubes:bigint>,"
    "clusteringStats:struct<inputZCubeFiles:" CUBE_FILES ",inputOtherFiles:" CUBE_FILES
    ",inputNumZCubes:bigint,mergedFiles:" CUBE_FILES ",numOutputZCubes:bigint>,"
    "numBins:bigint,numBatches:bigint,totalConsideredFiles:bigint,totalFilesSkipped:bigint,"
    "preserveInsertionOrder:boolean,numFilesSkippedToReduceWriteAmplification:bigint,"
    "numBytesSkippedToReduceWriteAmplification:bigint,startTimeMs:bigint,endTimeMs:bigint,"
    "totalClusterParallelism:bigint,totalScheduledTasks:bigint,"
    "autoCompactParallelismStats:struct<maxClusterActiveParallelism:bigint,minClusterActiveParallelism:bigint,"
    "maxSessionActiveParallelism:bigint,minSessionActiveParallelism:bigint>,"
    "deletionVectorStats:struct<numDeletionVectorsRemoved:bigint,numDeletionVectorRowsRemoved:bigint>,"
    "numTableColumns:bigint,numTableColumnsWithStats:bigint,";

static Status count_columns_with_statistics(int64_t *out, const Snapshot *snapshot, Arena *arena, Error *error)
{
    const ColumnPathList *paths = &snapshot->schema.paths;
    size_t last_counted = SIZE_MAX;
    bool *covered = NULL;
    TRY(stats_indexed_paths(&covered, snapshot, arena, error));
    *out = 0;
    for (size_t i = 0; i < paths->count; i++) {
        if (covered[i] && paths->items[i].fields[0] != last_counted) {
            last_counted = paths->items[i].fields[0];
            ++*out;
        }
    }
    return STATUS_OK;
}

static void put_pair(ResultBuilder *row, int64_t first, int64_t second)
{
    result_begin(row);
    result_integer(row, first);
    result_integer(row, second);
    result_end(row);
}

static void put_tally(ResultBuilder *row, FileTally tally)
{
    put_pair(row, tally.file_count, tally.size_bytes);
}

static void put_sizes(ResultBuilder *row, SizeSummary sizes)
{
    result_begin(row);
    if (sizes.total.file_count) {
        result_integer(row, sizes.min_bytes);
        result_integer(row, sizes.max_bytes);
    } else {
        result_null(row);
        result_null(row);
    }
    result_double(row, (double)sizes.total.size_bytes / (double)MAX(sizes.total.file_count, 1));
    result_integer(row, sizes.total.file_count);
    result_integer(row, sizes.total.size_bytes);
    result_end(row);
}

/* zOrderStats and clusteringStats, of which at most one applies. */
static void put_cube_stats(ResultBuilder *row, LayoutMode mode, const OptimizePlan *plan,
                           const OptimizeProgress *changes)
{
    if (plan->mode != mode) {
        result_null(row);
        return;
    }
    result_begin(row);
    if (mode == MODE_ZORDER)
        result_string(row, "all");
    put_tally(row, changes->report.in_cubes);
    put_tally(row, changes->report.outside_cubes);
    result_integer(row, changes->report.cube_count);
    put_tally(row, changes->removed.total);
    result_integer(row, mode == MODE_ZORDER ? changes->task_count : changes->output_cube_count);
    if (mode == MODE_ZORDER)
        result_null(row);
    result_end(row);
}

static void put_run_stats(ResultBuilder *row, const OptimizePlan *plan, const OptimizeProgress *changes)
{
    const PlanReport *report = &changes->report;
    int64_t task_count = changes->task_count;
    int64_t considered = report->in_cubes.file_count + report->outside_cubes.file_count;
    result_integer(row, task_count);
    result_integer(row, changes->batch_count);
    result_integer(row, considered);
    result_integer(row, MAX(considered - changes->removed.total.file_count, 0));
    result_boolean(row, plan->mode == MODE_COMPACT && !plan->vorder);
    result_integer(row, report->deferred.file_count);
    result_integer(row, report->deferred.size_bytes);
    result_integer(row, report->start_ms);
    result_integer(row, clock_now_ms());
    result_integer(row, (int64_t)pool_thread_count(plan->snapshot->table.runtime->pool));
    result_integer(row, task_count);
    result_null(row);
}

static Status new_row(ResultBuilder **out, Arena *arena, Error *error)
{
    Buffer *columns;
    Text text;
    TRY(buffer_in(&columns, arena, error));
    buffer_printf(columns, "%sfilesRemovedBreakdown:struct<", spark_columns);
    for (Reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        buffer_printf(columns, "%s:struct<numFiles:bigint,numBytes:bigint>%s", reason_name(reason),
                      reason + 1 < REASON_COUNT ? "," : ">>");
    TRY(buffer_take_text(columns, &text, arena, error));
    return result_new(out, text.data, arena, error);
}

Status optimize_result(Source **out, const OptimizePlan *plan, const OptimizeProgress *progress, Arena *arena,
                       Error *error)
{
    OptimizeProgress changes = progress ? *progress : progress_estimate(plan);
    if (!changes.batch_count)
        changes.report = plan->report;
    int64_t columns_with_statistics;
    ResultBuilder *row;
    TRY(count_columns_with_statistics(&columns_with_statistics, plan->snapshot, arena, error));
    TRY(new_row(&row, arena, error));

    result_string(row, plan->snapshot->table.path);
    result_begin(row);
    result_integer(row, changes.added.total.file_count);
    result_integer(row, changes.removed.total.file_count);
    put_sizes(row, changes.added);
    put_sizes(row, changes.removed);
    result_integer(row, changes.report.partition_count);
    put_cube_stats(row, MODE_ZORDER, plan, &changes);
    put_cube_stats(row, MODE_CLUSTER, plan, &changes);
    put_run_stats(row, plan, &changes);
    put_pair(row, changes.vector_count, changes.purged_row_count);
    result_integer(row, (int64_t)plan->snapshot->schema.logical->field_count);
    result_integer(row, columns_with_statistics);
    result_begin(row);
    for (Reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        put_tally(row, changes.by_reason[reason]);
    result_end(row);
    result_end(row);
    return result_finish(row, out, error);
}
