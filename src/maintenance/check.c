/* CHECK TABLE first audits the log (delta/log_audit.h), and then reads every live file, in parallel. A file must have
 * the size and row count that the log gives it, and must decode. Its values must lie within the bounds that a query
 * would prune it by, and its counts of NULLs must be right, since wrong statistics lose rows without any error.
 */
#include "maintenance/check.h"

#include <inttypes.h>

#include "delta/log_audit.h"
#include "delta/stats.h"
#include "exec/result.h"
#include "scan/prefetch.h"
#include "store/requests.h"

#define REMEDY "so queries may skip rows that match. CREATE OR REPLACE TABLE from its own rows mends it"

typedef struct {
    const Snapshot *table;
    size_t *leaves; /* of the schema's paths */
    int64_t *sizes; /* of each file in the store; negative if it is unknown */
    LookAhead *ahead;
    Arena *lanes;
    const char **problems; /* for each file; NULL for none */
    LogProblemList log_problems;
    atomic_int_least64_t row_count;
} Check;

static Status check_values(const Vector *values, const ColumnPath *path, const Bounds *bounds, Error *error)
{
    size_t null_count = vector_null_count(values);
    if ((bounds->no_nulls && null_count) || (bounds->only_nulls && null_count < values->count))
        return FAIL(error, STATUS_CORRUPT, "the log's count of NULLs in %s is wrong, " REMEDY, path->dotted);
    for (size_t row = 0; row < values->count && (bounds->has_min || bounds->has_max); row++) {
        Value value = vector_get(values, row);
        bool is_below = bounds->has_min && !value.is_null && value_compare(path->type, value, bounds->min) < 0;
        if (is_below || (bounds->has_max && !value.is_null && value_compare(path->type, value, bounds->max) > 0))
            return FAIL(error, STATUS_CORRUPT, "%s has a value %s in the log, " REMEDY, path->dotted,
                        is_below ? "below its minimum" : "above its maximum");
    }
    return STATUS_OK;
}

/* Writers differ on what counts as NULL in an array or map, and a count may or may not leave deleted rows out. */
static Status check_null_counts(const ColumnPathList *paths, const AddFile *add, const int64_t *counts, Error *error)
{
    for (size_t i = 0; i < paths->count && !add->deletion_vector; i++) {
        const Type *type = paths->items[i].type;
        int64_t logged = type_is_nested(type) || type_find_unknown(type) ? -1 : stats_null_count(add, &paths->items[i]);
        if (logged >= 0 && logged != counts[i])
            return FAIL(error, STATUS_CORRUPT, "%s has %" PRId64 " NULLs, but the log says %" PRId64 ", " REMEDY,
                        paths->items[i].dotted, counts[i], logged);
    }
    return STATUS_OK;
}

static Status check_rows(const Check *check, const DataFile *file, Arena *arena, Error *error)
{
    const TableSchema *schema = &check->table->schema;
    Bounds *bounds = NULL;
    int64_t *null_counts = NULL;
    Stream *stream = NULL;
    Arena *batch_arena = NULL;
    ALLOC(bounds, schema->paths.count, arena, error);
    ALLOC(null_counts, schema->paths.count, arena, error);
    TRY(stats_read(NULL, bounds, file->add, schema, check->leaves, schema->paths.count, arena, error));
    TRY(data_file_read(&stream, file, (ScanSpec){.skips_unknown = true},
                       (DataFileRange){.row_count = file->parquet->metadata.num_rows}, arena, error));
    TRY(arena_child(&batch_arena, arena, error));
    for (;; arena_release(batch_arena)) {
        Vector rows;
        TRY(runtime_check(check->table->table.runtime, error));
        TRY(stream->next(stream, &rows, batch_arena, error));
        if (!rows.count)
            return check_null_counts(&schema->paths, file->add, null_counts, error);
        for (size_t i = 0; i < schema->paths.count; i++) {
            const ColumnPath *path = &schema->paths.items[i];
            const Vector *values = schema_path_values(&rows.children[path->fields[0]], path);
            null_counts[i] += (int64_t)vector_null_count(values);
            if (!type_is_nested(path->type) && !type_find_unknown(path->type))
                TRY(check_values(values, path, &bounds[i], error));
        }
    }
}

/* A failure is met again, and reported, when the file is checked. */
static Status ask_size(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    Check *check = context;
    const DeltaTable *table = &check->table->table;
    Arena scratch = arena_on(table->runtime->budget);
    const char *path = NULL;
    StoreEntry entry;
    bool is_known = !table_file_path(&path, table, check->table->files.items[item].path, &scratch, error) &&
                    !table->store->stat_entry(table->store, path, &entry, error);
    check->sizes[item] = is_known ? entry.size_bytes : -1;
    arena_release(&scratch);
    return runtime_check(table->runtime, error);
}

static Status check_file(Check *check, size_t number, Arena *arena, Error *error)
{
    Store *store = check->table->table.store;
    const AddFile *add = &check->table->files.items[number];
    DataFile file;
    StoreEntry entry = {.size_bytes = check->sizes[number]};
    TRY(data_file_open(&file, check->table, add, arena, error));
    if (entry.size_bytes < 0)
        TRY(store->stat(store, file.parquet->path, &entry, error));
    if (entry.size_bytes != add->size_bytes)
        return FAIL(error, STATUS_CORRUPT,
                    "it has %" PRId64 " bytes, but the log says %" PRId64 ". Restore it from a copy", entry.size_bytes,
                    add->size_bytes);
    TRY(check_rows(check, &file, arena, error));
    check->row_count += file.live_row_count;
    return STATUS_OK;
}

static Status check_item(void *context, size_t item, size_t lane, Error *error)
{
    Check *check = context;
    const AddFile *add = &check->table->files.items[item];
    Arena scratch = arena_on(check->lanes->budget);
    look_ahead_from(check->ahead, item);
    Status status = check_file(check, item, &scratch, error);
    arena_release(&scratch);
    runtime_advance(check->table->table.runtime, (uint64_t)add->size_bytes);
    if (!status || status == STATUS_CANCELLED || status == STATUS_NO_MEMORY)
        return status;
    NEED(check->problems[item] = arena_strdup(&check->lanes[lane], error->message), &check->lanes[lane], error);
    return STATUS_OK;
}

static void put_problem(ResultBuilder *result, const char *path, const char *problem)
{
    result_begin(result);
    result_string(result, path);
    result_string(result, problem);
    result_end(result);
}

static Status summarise(const char **out, const Check *check, size_t failed_count, Arena *arena, Error *error)
{
    const char *files = "", *log = "";
    if (failed_count)
        files = arena_printf(arena, "%zu of %s failed the check", failed_count,
                             format_count((int64_t)check->table->files.count, "file").text);
    if (check->log_problems.count)
        log = arena_printf(arena, "the log has %s", format_count((int64_t)check->log_problems.count, "problem").text);
    NEED(files && log, arena, error);
    *out = NULL;
    if (*files || *log)
        NEED(*out = arena_printf(arena, "%s%s%s", log, *log && *files ? ", and " : "", files), arena, error);
    return STATUS_OK;
}

static Status report(Source **out, const Check *check, Arena *arena, Error *error)
{
    const AddFileList *files = &check->table->files;
    ResultBuilder *result = NULL;
    size_t count = 0;
    TRY(result_new(&result,
                   "version bigint, numFiles bigint, sizeInBytes bigint, numRows bigint, "
                   "problems array<struct<path:string,problem:string>>, error string",
                   arena, error));
    result_integer(result, check->table->version);
    result_integer(result, (int64_t)files->count);
    result_integer(result, files_size_bytes(files));
    result_integer(result, check->row_count);
    result_begin(result);
    for (size_t i = 0; i < check->log_problems.count; i++)
        put_problem(result, check->log_problems.items[i].path, check->log_problems.items[i].problem);
    for (size_t i = 0; i < files->count; i++) {
        if (!check->problems[i])
            continue;
        put_problem(result, files->items[i].path, check->problems[i]);
        count++;
    }
    result_end(result);
    const char *summary = NULL;
    TRY(summarise(&summary, check, count, arena, error));
    result_string(result, summary);
    return result_finish(result, out, error);
}

Status table_check(Source **out, const Snapshot *table, bool refuses_damaged_log, Arena *arena, Error *error)
{
    static const ScanSpec WHOLE = {0};
    Runtime *runtime = table->table.runtime;
    Check check = {.table = table};
    TRY(log_audit(&check.log_problems, table, arena, error));
    if (refuses_damaged_log)
        TRY(log_problems_refuse(&check.log_problems, error));
    TRY(log_audit_checkpoint(&check.log_problems, table, arena, error));
    ALLOC(check.leaves, table->schema.paths.count, arena, error);
    for (size_t i = 0; i < table->schema.paths.count; i++)
        check.leaves[i] = table->schema.paths.items[i].leaf;
    ALLOC(check.problems, table->files.count, arena, error);
    TRY(arena_children(&check.lanes, pool_thread_count(runtime->pool), arena, error));
    TRY(look_ahead_new(&check.ahead, table, &WHOLE, table->files.count, look_ahead_file_at, &table->files, arena,
                       error));
    runtime_begin_stage(runtime, "checking", (uint64_t)snapshot_size_bytes(table));
    ALLOC(check.sizes, table->files.count, arena, error);
    TRY(requests_run_each(table->table.store, table->table.path, runtime, table->files.count, ask_size, &check, error));
    TRY(pool_run(runtime->pool, table->files.count, 0, check_item, &check, error));
    return report(out, &check, arena, error);
}
