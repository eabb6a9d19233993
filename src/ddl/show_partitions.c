/* Writers spell one value in several ways, so the files are sorted and told apart by their typed values. */
#include "ddl/show_partitions.h"

#include <stdlib.h>

#include "column/value_text.h"
#include "delta/partition.h"
#include "exec/result.h"

typedef struct {
    const TableSchema *schema;
    Value *values;
} ListedPartition;

typedef struct {
    size_t index; /* among the partition columns */
    Value value;
} WantedValue;

typedef LIST_OF(WantedValue) WantedValueList;

static const Type *partition_type(const TableSchema *schema, size_t index)
{
    return schema->logical->fields[schema->partition_columns[index]].type;
}

static int by_values(const void *a, const void *b)
{
    const ListedPartition *left = a, *right = b;
    int order = 0;
    for (size_t i = 0; !order && i < left->schema->partition_count; i++)
        order = value_compare(partition_type(left->schema, i), left->values[i], right->values[i]);
    return order;
}

static Status parse_wanted(WantedValueList *out, const TableSchema *schema, const StringMap *wanted, Arena *arena,
                           Error *error)
{
    for (size_t i = 0; i < wanted->count; i++) {
        StringPair pair = wanted->items[i];
        ptrdiff_t column = type_find_field(schema->logical, pair.key);
        ptrdiff_t index = column < 0 ? -1 : schema_partition_index(schema, (size_t)column);
        if (index < 0)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_INVALID_PARTITION_COLUMN",
                              "%s is not a partition column. DESCRIBE DETAIL lists those", pair.key);
        WantedValue item = {.index = (size_t)index, .value = NULL_VALUE};
        const Type *type = partition_type(schema, item.index);
        if (*pair.value && strcmp(pair.value, HIVE_NULL_PARTITION) != 0 &&
            !value_parse(&item.value, type, text_of(pair.value), schema->partition_zone))
            return FAIL(error, STATUS_INVALID, "'%s' is not a value of %s, which is of type %s", pair.value, pair.key,
                        type_name(type).text);
        PUSH(*out, arena, error, item);
    }
    return STATUS_OK;
}

static bool is_wanted(const ListedPartition *partition, const WantedValueList *wanted)
{
    for (const WantedValue *item = wanted->items; item && item < wanted->items + wanted->count; item++)
        if (value_compare(partition_type(partition->schema, item->index), partition->values[item->index], item->value))
            return false;
    return true;
}

static Status put_partition(ResultBuilder *result, const ListedPartition *partition, Arena *scratch, Error *error)
{
    TableSchema unmapped = *partition->schema;
    StringMap spelled;
    const char *folder = NULL;
    unmapped.physical = unmapped.logical;
    TRY(partition_values_format(&spelled, &unmapped, partition->values, scratch, error));
    TRY(partition_folder(&folder, &unmapped, &spelled, scratch, error));
    result_string(result, folder);
    return STATUS_OK;
}

Status show_partitions(Source **out, const Snapshot *table, const StringMap *wanted, Arena *arena, Error *error)
{
    const TableSchema *schema = &table->schema;
    if (!schema->partition_count)
        return FAIL_CLASS(error, STATUS_INVALID, "INVALID_PARTITION_OPERATION",
                          "the table is not partitioned. DESCRIBE DETAIL shows how it is laid out");
    WantedValueList values = {0};
    ListedPartition *partitions = NULL;
    size_t count = 0;
    TRY(parse_wanted(&values, schema, wanted, arena, error));
    ALLOC(partitions, table->files.count, arena, error);
    for (size_t file = 0; file < table->files.count; file++) {
        ListedPartition *next = &partitions[count];
        next->schema = schema;
        if (!next->values)
            ALLOC(next->values, schema->partition_count, arena, error);
        for (size_t i = 0; i < schema->partition_count; i++)
            TRY(partition_value(&next->values[i], schema, &table->files.items[file].partition_values, i, error));
        count += is_wanted(next, &values);
    }
    if (count)
        qsort(partitions, count, sizeof *partitions, by_values);

    ResultBuilder *result = NULL;
    Arena *scratch = NULL;
    TRY(result_new(&result, "partition string", arena, error));
    TRY(arena_child(&scratch, arena, error));
    for (size_t i = 0; i < count; i++) {
        if (!i || by_values(&partitions[i - 1], &partitions[i]))
            TRY(put_partition(result, &partitions[i], scratch, error));
        arena_release(scratch);
    }
    return result_finish(result, out, error);
}
