#include "maintenance/health/partitions.h"

#include <stdlib.h>

#include "column/value_text.h"
#include "delta/partition.h"
#include "optimize/scope.h"

static int larger_first(const void *a, const void *b)
{
    const MeasuredPartition *x = a, *y = b;
    return x->size_bytes != y->size_bytes ? COMPARE(y->size_bytes, x->size_bytes)
                                          : COMPARE(x->files.items[0], y->files.items[0]);
}

Status list_partition_files(MeasuredPartitions *out, const Snapshot *table, Arena *arena, Error *error)
{
    OptimizeScope scope;
    *out = (MeasuredPartitions){0};
    TRY(optimize_scope(&scope, table, &(OptimizeRequest){0}, arena, error));
    ASSERT(scope.count == table->files.count);
    for (size_t i = 0; i < scope.count; i++)
        out->count = MAX(out->count, scope.partition_of[i] + 1);
    ALLOC(out->items, out->count, arena, error);
    for (size_t i = 0; i < scope.count; i++) {
        MeasuredPartition *partition = &out->items[scope.partition_of[i]];
        PUSH(partition->files, arena, error, i);
        partition->size_bytes += CLAMP(scope.files[i]->size_bytes, 0, TIB);
    }
    qsort(out->items, out->count, sizeof *out->items, larger_first);
    return STATUS_OK;
}

Status partition_label(const char **out, const Snapshot *table, const MeasuredPartition *partition, Arena *arena,
                       Error *error)
{
    const TableSchema *schema = &table->schema;
    const StringMap *values = &table->files.items[partition->files.items[0]].partition_values;
    *out = "";
    for (size_t i = 0; i < schema->partition_count; i++) {
        const Field *column = &schema->logical->fields[schema->partition_columns[i]];
        Value value;
        ValueText space;
        TRY(partition_value(&value, schema, values, i, error));
        Text text = value.is_null ? text_of("NULL") : value_format(&space, column->type, value, NULL);
        NEED(*out = arena_printf(arena, "%s%s%s = %.*s", *out, i ? ", " : "", column->name, TEXT_ARG(text)), arena,
             error);
    }
    return STATUS_OK;
}

Status spread_within_partitions(Spread *out, const Type *type, const SpreadFile *files, size_t count,
                                MeasuredPartitions partitions, Arena *arena, Error *error)
{
    Arena *scratch = NULL;
    TRY(arena_child(&scratch, arena, error));
    TRY(spread_measure(out, type, files, count, scratch, error));
    arena_release(scratch);
    if (partitions.count < 2)
        return STATUS_OK;
    double total_rows = 0, total_bytes = 0;
    *out = (Spread){.shared_bytes = out->shared_bytes};
    for (size_t p = 0; p < partitions.count; p++, arena_release(scratch)) {
        const MeasuredPartition *partition = &partitions.items[p];
        SpreadFile *own = NULL;
        Spread spread;
        double row_count = 0;
        ALLOC_RAW(own, partition->files.count, scratch, error);
        for (size_t i = 0; i < partition->files.count; i++) {
            own[i] = files[partition->files.items[i]];
            row_count += (double)MAX(own[i].row_count, 1);
        }
        TRY(spread_measure(&spread, type, own, partition->files.count, scratch, error));
        out->mean_depth += spread.mean_depth * row_count;
        out->share_read += spread.share_read * (double)partition->size_bytes;
        out->worst_depth = MAX(out->worst_depth, spread.worst_depth);
        total_rows += row_count;
        total_bytes += (double)partition->size_bytes;
    }
    out->mean_depth /= total_rows;
    out->share_read /= MAX(total_bytes, 1);
    return STATUS_OK;
}
