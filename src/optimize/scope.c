/* Files are grouped into partitions by sorting them on their parsed partition values. The text in the log won't do,
 * because writers spell one value in several ways. WHERE is then evaluated once for each partition, not for each file.
 * A WHERE that names clustering keys is instead tested against each file's statistics, as a query's is.
 */
#include "optimize/scope.h"

#include <math.h>
#include <stdlib.h>

#include "delta/partition.h"
#include "scan/scan.h"

typedef struct {
    size_t *partition_of; /* for each file; partitions are numbered in the order of their values */
    size_t count;
    Value *values; /* [partition * partition columns + column] */
} ScopePartitions;

/* One partition value of one file. */
typedef struct {
    Value value;
    bool is_local_time;
    int64_t wall_clock_us;
} FileValue;

typedef struct {
    const TableSchema *schema;
    const FileValue *values; /* [file * partition columns + column] */
} FileValues;

static const Type *partition_type(const TableSchema *schema, size_t index)
{
    return schema->logical->fields[schema->partition_columns[index]].type;
}

/* Values are the same only if a row can move from one to the other unchanged, for a reader in any time zone. */
static int compare_values(const Type *type, const FileValue *left, const FileValue *right)
{
    if (left->is_local_time != right->is_local_time)
        return COMPARE(left->is_local_time, right->is_local_time);
    if (left->is_local_time)
        return COMPARE(left->wall_clock_us, right->wall_clock_us);
    int order = value_compare(type, left->value, right->value);
    if (!order && type_is_floating(type) && !left->value.is_null && left->value.real == 0)
        return COMPARE(!signbit(left->value.real), !signbit(right->value.real));
    return order;
}

static int compare_partitions(const void *a, const void *b, void *context)
{
    const FileValues *files = context;
    size_t width = files->schema->partition_count;
    const FileValue *left = &files->values[*(const size_t *)a * width],
                    *right = &files->values[*(const size_t *)b * width];
    int order = 0;
    for (size_t i = 0; !order && i < width; i++)
        order = compare_values(partition_type(files->schema, i), &left[i], &right[i]);
    return order;
}

/* Numbers the partitions of `files`. */
static Status partitions_group(ScopePartitions *out, const TableSchema *schema, const AddFile *const *files,
                               size_t count, Arena *arena, Error *error)
{
    size_t width = schema->partition_count, *order;
    FileValue *values;
    *out = (ScopePartitions){0};
    ALLOC(out->partition_of, count, arena, error);
    ALLOC_RAW(out->values, count * width, arena, error);
    ALLOC_RAW(values, count * width, arena, error);
    ALLOC_RAW(order, count, arena, error);
    for (size_t i = 0; i < count; i++) {
        order[i] = i;
        for (size_t column = 0; column < width; column++) {
            const StringMap *spelled = &files[i]->partition_values;
            FileValue *own = &values[i * width + column];
            TRY_IN(partition_value(&own->value, schema, spelled, column, error), error, "%s", files[i]->path);
            own->is_local_time = partition_is_local_time(&own->wall_clock_us, schema, spelled, column);
        }
    }
    FileValues by_file = {.schema = schema, .values = values};
    if (width)
        qsort_r(order, count, sizeof *order, compare_partitions, &by_file);
    for (size_t i = 0; i < count; i++) {
        out->count += !i || compare_partitions(&order[i - 1], &order[i], &by_file);
        for (size_t column = 0; column < width; column++)
            out->values[(out->count - 1) * width + column] = values[order[i] * width + column].value;
        out->partition_of[order[i]] = out->count - 1;
    }
    return STATUS_OK;
}

/* Groups the files of two lists together, and gives them in *files, first `some` and then `others`, which may be NULL.
 */
static Status group_both(ScopePartitions *out, const AddFile ***files, const TableSchema *schema,
                         const AddFileList *some, const AddFileList *others, Arena *arena, Error *error)
{
    size_t count = some->count + (others ? others->count : 0);
    ALLOC_RAW(*files, count, arena, error);
    for (size_t i = 0; i < some->count; i++)
        (*files)[i] = &some->items[i];
    for (size_t i = 0; others && i < others->count; i++)
        (*files)[some->count + i] = &others->items[i];
    return partitions_group(out, schema, *files, count, arena, error);
}

Status check_one_partition(const TableSchema *schema, const AddFileList *some, const AddFileList *others,
                           Budget *budget, Error *error)
{
    Arena scratch = arena_on(budget);
    ScopePartitions partitions;
    const AddFile **files;
    Status status = group_both(&partitions, &files, schema, some, others, &scratch, error);
    arena_release(&scratch);
    if (!status && partitions.count > 1)
        return FAIL(error, STATUS_INVALID, "its files lie in %zu partitions, not one", partitions.count);
    return status;
}

static bool is_under_key(const ColumnPathList *keys, size_t column)
{
    for (size_t i = 0; i < keys->count; i++)
        if (keys->items[i].fields[0] == column)
            return true;
    return false;
}

/* The name of the first column that `predicate` uses and that is neither a partition column nor among `keys`; or NULL.
 */
static Status find_other_column(const char **out, const BoundExpr *predicate, const TableSchema *schema,
                                const ColumnPathList *keys, Arena *arena, Error *error)
{
    bool *used = NULL;
    ALLOC(used, schema->logical->field_count, arena, error);
    bound_mark_columns(predicate, used);
    *out = NULL;
    for (size_t i = 0; !*out && i < schema->logical->field_count; i++)
        if (used[i] && schema_partition_index(schema, i) < 0 && !is_under_key(keys, i))
            *out = schema->logical->fields[i].name;
    return STATUS_OK;
}

static Status bind_where(const BoundExpr **out, const TableSchema *schema, const OptimizeRequest *request, Arena *arena,
                         Error *error)
{
    ScopeTable table = {.schema = schema->logical};
    Scope scope = {.env = request->env, .tables = &table, .table_count = 1};
    TRY(expr_bind_predicate(out, request->where, &scope, arena, error));
    if (!bound_is_deterministic(*out))
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_NON_DETERMINISTIC_FUNCTION_NOT_SUPPORTED",
                          "WHERE can't choose files by a random function");
    return STATUS_OK;
}

/* Evaluates WHERE on a batch with a row for each partition. */
static Status match_partitions(uint8_t **out, const TableSchema *schema, const ScopePartitions *partitions,
                               const BoundExpr *predicate, Arena *arena, Error *error)
{
    Vector rows = {.type = schema->logical, .count = partitions->count};
    ALLOC(rows.children, schema->logical->field_count, arena, error);
    for (size_t index = 0; index < schema->partition_count; index++) {
        Vector *column = &rows.children[schema->partition_columns[index]];
        TRY(vector_init_nullable(column, partition_type(schema, index), rows.count, arena, error));
        for (size_t row = 0; row < rows.count; row++)
            vector_set(column, row, partitions->values[row * schema->partition_count + index]);
    }
    return bound_select(out, predicate, &rows, (BatchPlace){0}, arena, error);
}

Status optimize_scope(OptimizeScope *out, const Snapshot *snapshot, const OptimizeRequest *request, Arena *arena,
                      Error *error)
{
    size_t live_count = snapshot->files.count;
    ScopePartitions partitions;
    *out = (OptimizeScope){0};
    TRY(group_both(&partitions, &out->files, &snapshot->schema, &snapshot->files, request->written, arena, error));
    out->partition_of = partitions.partition_of;

    uint8_t *chosen = NULL;
    if (request->where) {
        const BoundExpr *predicate = NULL;
        const char *other = NULL;
        TRY(bind_where(&predicate, &snapshot->schema, request, arena, error));
        TRY(find_other_column(&other, predicate, &snapshot->schema, &(ColumnPathList){0}, arena, error));
        if (other && !request->full)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_NON_PARTITION_COLUMN_REFERENCE",
                              "WHERE chooses whole partitions, and %s is not a partition column. Use only those, or "
                              "leave WHERE out. OPTIMIZE ... FULL WHERE may also name clustering keys",
                              other);
        if (other)
            out->range = predicate;
        else
            TRY(match_partitions(&chosen, &snapshot->schema, &partitions, predicate, arena, error));
    } else if (request->written) {
        ALLOC(chosen, partitions.count, arena, error);
        for (size_t i = 0; i < request->written->count; i++)
            chosen[partitions.partition_of[live_count + i]] = 1;
    }
    for (size_t i = 0; i < live_count; i++) {
        if (chosen && !chosen[partitions.partition_of[i]])
            continue;
        out->files[out->count] = out->files[i];
        out->partition_of[out->count++] = partitions.partition_of[i];
    }
    return STATUS_OK;
}

static Status mark_outside_range(OptimizeScope *scope, const OptimizePlan *plan, Arena *arena, Error *error)
{
    const char *other = NULL;
    TRY(find_other_column(&other, scope->range, &plan->snapshot->schema, &plan->keys, arena, error));
    if (other)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_UNSUPPORTED_CLUSTERING_COLUMN_PREDICATES",
                          "FULL WHERE chooses files by clustering keys and partition columns, and %s is neither. Use "
                          "only those, or leave WHERE out",
                          other);
    PrunedFiles inside;
    TRY(scan_prune(&inside, plan->snapshot, scope->range, arena, error));
    ASSERT(scope->count == plan->snapshot->files.count);
    ALLOC_RAW(scope->is_outside, scope->count, arena, error);
    memset(scope->is_outside, true, scope->count);
    for (size_t i = 0; i < inside.files.count; i++)
        scope->is_outside[inside.numbers[i]] = false;
    return STATUS_OK;
}

static int compare_old_partitions(const void *a, const void *b, void *context)
{
    const size_t *partition_of = context, left = *(const size_t *)a, right = *(const size_t *)b;
    int order = COMPARE(partition_of[left], partition_of[right]);
    return order ? order : COMPARE(left, right);
}

/* A table that needs several bins then gets neighbouring partitions in each. */
static Status join_partitions(OptimizeScope *scope, Arena *arena, Error *error)
{
    size_t *order = NULL;
    const AddFile **files = scope->files;
    ALLOC_RAW(order, scope->count, arena, error);
    ALLOC_RAW(scope->files, scope->count, arena, error);
    for (size_t i = 0; i < scope->count; i++)
        order[i] = i;
    qsort_r(order, scope->count, sizeof *order, compare_old_partitions, scope->partition_of);
    for (size_t i = 0; i < scope->count; i++) {
        scope->files[i] = files[order[i]];
        scope->partition_of[i] = 0;
    }
    return STATUS_OK;
}

Status scope_narrow(OptimizeScope *scope, const OptimizePlan *plan, Arena *arena, Error *error)
{
    if (scope->range)
        return mark_outside_range(scope, plan, arena, error);
    return plan->unpartitions ? join_partitions(scope, arena, error) : STATUS_OK;
}
