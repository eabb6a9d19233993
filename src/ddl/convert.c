/* CONVERT reads only the files' footers. It merges their schemas into the table's, takes the partition values from the
 * names of their folders, and commits version 0 with an add for each file. The files stay as they are, so it refuses
 * any that other engines would misread under that schema.
 */
#include "ddl/convert.h"

#include "column/value_text.h"
#include "delta/partition.h"
#include "delta/stats.h"
#include "scan/parquet_dataset.h"
#include "store/path.h"
#include "table/folder_tree.h"
#include "table/location.h"
#include "table/schema_change.h"
#include "writer/file_stats.h"

static Status check_folder(const DeltaTable *folder, Arena *arena, Error *error)
{
    bool is_present = false;
    StoreEntry entry;
    TRY(stat_if_present(&is_present, &entry, folder->store, folder->path, error));
    if (!is_present || !entry.is_folder)
        return FAIL(error, STATUS_NOT_FOUND,
                    "there is no folder %s. CONVERT TO DELTA takes one folder of Parquet files", folder->path);
    FolderTree tree;
    TRY(site_check_outside_tables(folder, arena, error));
    TRY(folder_tree_list(&tree, folder, is_hidden_name, NULL, arena, error));
    return folder_tree_refuse_tables(&tree, error);
}

static Status check_partitions(const Field *found, size_t count, const ColumnDefinitionList *declared, Arena *arena,
                               Error *error)
{
    bool agree = count == declared->count;
    const char *clause = "";
    for (size_t i = 0; i < count; i++) {
        agree = agree && names_match(found[i].name, declared->items[i].path.items[0]);
        NEED(clause =
                 arena_printf(arena, "%s%s%s %s", clause, i ? ", " : "", found[i].name, type_name(found[i].type).text),
             arena, error);
    }
    if (agree)
        return STATUS_OK;
    const char *error_class = "DELTA_UNEXPECTED_NUM_PARTITION_COLUMNS_FROM_FILE_NAME";
    if (!count)
        return FAIL_CLASS(error, STATUS_INVALID, error_class,
                          "the files lie in no name=value folders. Leave out PARTITIONED BY");
    return FAIL_CLASS(error, STATUS_INVALID, error_class,
                      "PARTITIONED BY must list the name=value folders that the files lie in, in order and with the "
                      "types you want, as in PARTITIONED BY (%s)",
                      clause);
}

static Status define(Transaction *transaction, const ParquetDataset *dataset, const ColumnDefinitionList *declared,
                     const Settings *settings, Error *error)
{
    Arena *arena = transaction->arena;
    const Type *schema = NULL;
    Metadata metadata = {0};
    FieldList columns = {0};
    size_t data_count = dataset->schema->field_count - dataset->partition_count;
    TRY(check_partitions(dataset->schema->fields + data_count, dataset->partition_count, declared, arena, error));
    TRY(schema_of_rows(&schema, dataset->schema, arena, error));
    for (size_t i = 0; i < schema->field_count; i++) {
        Field column = schema->fields[i];
        if (i >= data_count && declared->items[i - data_count].type)
            TRY(definition_field(&column, &declared->items[i - data_count], arena, error));
        if (i >= data_count)
            PUSH(metadata.partition_columns, arena, error, column.name);
        TRY(column_check_storable(&column, error));
        PUSH(columns, arena, error, column);
    }
    TRY(type_struct(&schema, columns.items, columns.count, arena, error));
    /* A new table's mapping would give the columns other names than the files have. */
    bool was_mapped = false;
    TRY(definition_default_properties(&metadata.configuration, settings, &(StringMap){0}, arena, error));
    TRY(properties_unset(&metadata.configuration, PROPERTY_MAPPING_MODE, &was_mapped, arena, error));
    if (was_mapped)
        runtime_notice(
            transaction->base->table.runtime,
            "a converted table begins without column mapping; ALTER TABLE can then set " PROPERTY_MAPPING_MODE);
    return transaction_set_metadata(transaction, &metadata, schema, error);
}

static Status parse_partition(StringMap *out, const FoundFile *file, const TableSchema *schema, const TimeZone *zone,
                              Arena *arena, Error *error)
{
    Value *values = NULL;
    ALLOC(values, schema->partition_count, arena, error);
    for (size_t i = 0; i < schema->partition_count; i++) {
        const Field *column = &schema->logical->fields[schema->partition_columns[i]];
        const char *text = file->partition_values.items[i].value;
        values[i] = NULL_VALUE;
        if (text && *text ? !value_parse(&values[i], column->type, text_of(text), zone) : !column->nullable)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_PARTITION_COLUMN_CAST_FAILED",
                              "the folder's value '%s' doesn't suit the partition column %s %s. Give it another type",
                              text ? text : "", column->name, type_name(column->type).text);
    }
    return partition_values_format(out, schema, values, arena, error);
}

/* Parquet's name for a type that no type of Delta's equals; NULL for any other. Shoal can read such a column as what
 * stores it, but other engines would refuse the table or give other values.
 */
static const char *find_foreign_type(const SchemaElement *element)
{
    static const char *const NAMES[] = {
        [LOGICAL_TIME] = "TIME",       [LOGICAL_INTERVAL] = "INTERVAL", [LOGICAL_UUID] = "UUID",
        [LOGICAL_FLOAT16] = "FLOAT16", [LOGICAL_GEOMETRY] = "GEOMETRY", [LOGICAL_GEOGRAPHY] = "GEOGRAPHY",
    };
    const LogicalType *logical = &element->logical;
    if (logical->kind == LOGICAL_TIMESTAMP && logical->unit == PARQUET_NANOS)
        return "TIMESTAMP in nanoseconds";
    return logical->kind < COUNT_OF(NAMES) ? NAMES[logical->kind] : "of a kind that is newer than Shoal";
}

static Status check_types_have_equals(const ParquetFile *file, Error *error)
{
    const char *column = "";
    for (size_t i = 1, left_in_column = 0; i < file->metadata.schema.count; i++) {
        const SchemaElement *element = &file->metadata.schema.items[i];
        column = left_in_column ? column : element->name;
        left_in_column = MAX(left_in_column, 1) - 1 + (element->is_group ? (size_t)element->num_children : 0);
        const char *foreign = find_foreign_type(element);
        if (foreign)
            return FAIL_CLASS(
                error, STATUS_UNSUPPORTED, "PARQUET_TYPE_ILLEGAL",
                "the column %s has the Parquet type %s, which Delta has no equal of. Copy the rows with CREATE "
                "TABLE AS SELECT, and cast it there",
                column, foreign);
    }
    return STATUS_OK;
}

/* Whether each field that a file has is stored as the table declares it. */
static bool has_same_types(const Type *stored, const Type *declared)
{
    bool same = stored->id == TYPE_VOID || (stored->id == declared->id && stored->precision == declared->precision &&
                                            stored->scale == declared->scale);
    for (size_t i = 0; same && i < stored->field_count; i++) {
        ptrdiff_t match = stored->id == TYPE_STRUCT ? type_find_field(declared, stored->fields[i].name) : (ptrdiff_t)i;
        same = match < 0 || has_same_types(stored->fields[i].type, declared->fields[match].type);
    }
    return same;
}

static Status inspect_footer(Text *out, const Snapshot *table, const FoundFile *found, bool with_statistics,
                             Arena *scratch, Arena *arena, Error *error)
{
    const ParquetFile *file = NULL;
    TRY(parquet_open(&file, table->table.store, found->path, found->size_bytes, scratch, error));
    TRY(check_types_have_equals(file, error));
    const Type *stored = NULL;
    TRY(parquet_infer_schema(&stored, file, scratch, error));
    if (!has_same_types(stored, table->schema.data))
        return FAIL(error, STATUS_INVALID,
                    "it is a %s, but other files make the table a %s. Copy the rows with CREATE TABLE AS SELECT",
                    type_name(stored).text, type_name(table->schema.data).text);
    if (!with_statistics)
        return STATUS_OK;
    bool *covered = NULL;
    FileMeasure measure;
    TRY(stats_covered_paths(&covered, table, scratch, error));
    TRY(file_stats_from_footer(&measure, table, file, covered, scratch, error));
    return stats_format(out, table, file->metadata.num_rows, measure.leaves, arena, error);
}

static Status add_file(Transaction *transaction, const FoundFile *found, bool with_statistics, const TimeZone *zone,
                       Error *error)
{
    const Snapshot *table = &transaction->pending;
    Arena *arena = transaction->arena;
    const char *relative = path_within(found->path, table->table.path);
    if (!relative || !text_is_utf8(text_of(relative)))
        return FAIL(error, STATUS_INVALID, "the file lies outside the folder, or its name is not UTF-8. Rename it");
    AddFile file = {.size_bytes = found->size_bytes, .modified_ms = found->modified_ms, .data_change = true};
    TRY(path_encode_uri(&file.path, relative, arena, error));
    TRY(parse_partition(&file.partition_values, found, &table->schema, zone, arena, error));
    Arena scratch = arena_on(arena->budget);
    Status status = inspect_footer(&file.stats, table, found, with_statistics, &scratch, arena, error);
    arena_release(&scratch);
    TRY(status);
    return transaction_add(transaction, &file, error);
}

Status table_convert(const DeltaTable *folder, const ColumnDefinitionList *partitioned_by, bool with_statistics,
                     const Context *context, Arena *arena, Error *error)
{
    ParquetDataset dataset;
    const Snapshot *base = NULL;
    Transaction transaction;
    TRY(check_folder(folder, arena, error));
    TRY(parquet_dataset_open(&dataset, folder->path, context, arena, error));
    TRY(snapshot_empty(&base, folder, arena, error));
    transaction_begin(&transaction, base, "CONVERT", arena);
    TRY(define(&transaction, &dataset, partitioned_by, context->settings, error));
    for (size_t i = 0; i < dataset.files.count; i++) {
        const FoundFile *file = &dataset.files.items[i];
        TRY(runtime_check(context->runtime, error));
        parquet_dataset_look_ahead(&dataset, i);
        TRY_IN(add_file(&transaction, file, with_statistics, context->zone, error), error, "%s", file->path);
    }
    CommitResult result;
    TRY(transaction_parameter_list(&transaction, "partitionedBy", &transaction.pending.metadata.partition_columns,
                                   error));
    TRY(transaction_parameter_bool(&transaction, "collectStats", with_statistics, error));
    TRY(transaction_parameter(&transaction, "sourceFormat", "parquet", error));
    TRY(transaction_metric(&transaction, "numConvertedFiles", (int64_t)dataset.files.count, error));
    return transaction_commit(&transaction, &result, error);
}
