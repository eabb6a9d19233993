/* OPTIMIZE's row: Delta Spark's metrics in Spark's order, then filesRemovedBreakdown. */
#include "base/system.h"
#include "delta/stats.h"
#include "exec/result.h"
#include "optimize/optimize.h"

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

typedef struct {
    FileTally total;
    int64_t min_bytes, max_bytes;
} SizeSummary;

typedef struct {
    SizeSummary added, removed;
    int64_t vector_count, deleted_row_count;
    int64_t output_cube_count;
} Changes;

static void summary_add(SizeSummary *summary, int64_t file_count, int64_t size_bytes)
{
    int64_t each_bytes = size_bytes / file_count;
    summary->min_bytes = summary->total.file_count ? MIN(summary->min_bytes, each_bytes) : each_bytes;
    summary->max_bytes = MAX(summary->max_bytes, each_bytes);
    summary->total.file_count += file_count;
    summary->total.size_bytes += size_bytes;
}

static void count_removed(Changes *changes, const AddFileList *files)
{
    for (size_t i = 0; i < files->count; i++) {
        const DeletionVector *vector = files->items[i].deletion_vector;
        summary_add(&changes->removed, 1, files->items[i].size_bytes);
        changes->vector_count += vector != NULL;
        changes->deleted_row_count += vector ? vector->cardinality : 0;
    }
}

static Status count_changes(Changes *out, const OptimizePlan *plan, const TaskOutcome *outcomes, Arena *arena,
                            Error *error)
{
    int64_t *written_bytes;
    *out = (Changes){0};
    ALLOC(written_bytes, plan->tasks.count, arena, error);
    for (size_t i = 0; i < plan->tasks.count; i++) {
        const OptimizeTask *task = &plan->tasks.items[i];
        count_removed(out, &task->inputs);
        if (!outcomes) {
            written_bytes[i] = task->live_bytes;
            summary_add(&out->added, (int64_t)expected_file_count(task->live_bytes, plan->target.target_bytes),
                        task->live_bytes);
        }
        for (size_t f = 0; outcomes && f < outcomes[i].files.count; f++) {
            written_bytes[outcomes[i].task] += outcomes[i].files.items[f].size_bytes;
            summary_add(&out->added, 1, outcomes[i].files.items[f].size_bytes);
        }
    }
    OpenCube cube = {0};
    for (size_t i = 0; i < plan->tasks.count; i++) {
        const OptimizeTask *task = &plan->tasks.items[i];
        bool is_first = !i || task->partition != task[-1].partition;
        cube = is_first ? task->cubes.open : cube;
        out->output_cube_count += open_cube_take(&cube, written_bytes[i]) || is_first;
    }
    return STATUS_OK;
}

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
static void put_cube_stats(ResultBuilder *row, LayoutMode mode, const OptimizePlan *plan, const Changes *changes)
{
    if (plan->mode != mode) {
        result_null(row);
        return;
    }
    result_begin(row);
    if (mode == MODE_ZORDER)
        result_string(row, "all");
    put_tally(row, plan->report.in_cubes);
    put_tally(row, plan->report.outside_cubes);
    result_integer(row, plan->report.cube_count);
    put_tally(row, changes->removed.total);
    result_integer(row, mode == MODE_ZORDER ? (int64_t)plan->tasks.count : changes->output_cube_count);
    if (mode == MODE_ZORDER)
        result_null(row);
    result_end(row);
}

static void put_run_stats(ResultBuilder *row, const OptimizePlan *plan, const Changes *changes)
{
    const PlanReport *report = &plan->report;
    int64_t task_count = (int64_t)plan->tasks.count;
    int64_t considered = report->in_cubes.file_count + report->outside_cubes.file_count;
    result_integer(row, task_count);
    result_integer(row, task_count > 0);
    result_integer(row, considered);
    result_integer(row, considered - changes->removed.total.file_count);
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

Status optimize_result(Source **out, const OptimizePlan *plan, const TaskOutcome *outcomes, Arena *arena, Error *error)
{
    Changes changes;
    int64_t columns_with_statistics;
    ResultBuilder *row;
    TRY(count_changes(&changes, plan, outcomes, arena, error));
    TRY(count_columns_with_statistics(&columns_with_statistics, plan->snapshot, arena, error));
    TRY(new_row(&row, arena, error));

    result_string(row, plan->snapshot->table.path);
    result_begin(row);
    result_integer(row, changes.added.total.file_count);
    result_integer(row, changes.removed.total.file_count);
    put_sizes(row, changes.added);
    put_sizes(row, changes.removed);
    result_integer(row, plan->report.partition_count);
    put_cube_stats(row, MODE_ZORDER, plan, &changes);
    put_cube_stats(row, MODE_CLUSTER, plan, &changes);
    put_run_stats(row, plan, &changes);
    put_pair(row, changes.vector_count, changes.deleted_row_count);
    result_integer(row, (int64_t)plan->snapshot->schema.logical->field_count);
    result_integer(row, columns_with_statistics);
    result_begin(row);
    for (Reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        put_tally(row, plan->report.by_reason[reason]);
    result_end(row);
    result_end(row);
    return result_finish(row, out, error);
}
