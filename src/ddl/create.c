#include "ddl/create.h"

#include "ddl/alter.h"
#include "delta/features.h"
#include "dml/overwrite.h"
#include "dml/write/write.h"
#include "table/borrow.h"
#include "table/loaded_files.h"
#include "table/location.h"
#include "table/ranks.h"
#include "table/schema_change.h"

static Status add_declared(FieldList *columns, const ColumnDefinitionList *specs, Arena *arena, Error *error)
{
    for (size_t i = 0; i < specs->count; i++) {
        if (!specs->items[i].type)
            continue;
        Field field;
        TRY(definition_field(&field, &specs->items[i], arena, error));
        PUSH(*columns, arena, error, field);
    }
    return STATUS_OK;
}

/* Without declared columns, it has no fields. */
static Status declared_schema(const Type **out, const TableRequest *request, Arena *arena, Error *error)
{
    FieldList columns = {0};
    TRY(add_declared(&columns, &request->columns, arena, error));
    TRY(add_declared(&columns, &request->partitioned_by, arena, error));
    return type_struct(out, columns.items, columns.count, arena, error);
}

static Status new_schema(const Type **out, const TableRequest *request, Arena *arena, Error *error)
{
    TRY(declared_schema(out, request, arena, error));
    if (request->columns.count)
        return STATUS_OK;
    if (!request->rows)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_SCHEMA_NOT_PROVIDED",
                          "a new table needs columns. List them after its name, or add AS SELECT ...");
    if ((*out)->field_count)
        return FAIL(error, STATUS_INVALID,
                    "with AS SELECT, partition columns take their types from the query. Give only their names");
    TRY(schema_of_rows(out, request->rows->schema, arena, error));
    for (size_t i = 0; i < (*out)->field_count; i++)
        TRY(column_check_storable(&(*out)->fields[i], error));
    return STATUS_OK;
}

/* Spelled as the schema spells them. */
static Status partition_names(StringList *out, const Type *schema, const TableRequest *request, Arena *arena,
                              Error *error)
{
    *out = (StringList){0};
    for (size_t i = 0; i < request->partitioned_by.count; i++) {
        const char *name = request->partitioned_by.items[i].path.items[0];
        ptrdiff_t column = type_find_field(schema, name);
        if (column < 0)
            TRY_IN(fail_unknown_column(name, schema, error), error, "PARTITIONED BY");
        PUSH(*out, arena, error, schema->fields[column].name);
    }
    return STATUS_OK;
}

static Status define(Transaction *transaction, const TableRequest *request, const Context *context, Error *error)
{
    const Snapshot *base = transaction->base;
    Arena *arena = transaction->arena;
    bool was_clustered = protocol_has(&base->protocol, "clustering");
    if (was_clustered && request->partitioned_by.count)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CLUSTERING_REPLACE_TABLE_WITH_PARTITIONED_TABLE_NOT_ALLOWED",
                          "the table has the clustering feature, which allows no partition columns. First use "
                          "ALTER TABLE ... DROP FEATURE clustering");
    const Type *schema = NULL;
    Metadata metadata = base->metadata;
    metadata.description = request->comment;
    TRY(new_schema(&schema, request, arena, error));
    TRY(partition_names(&metadata.partition_columns, schema, request, arena, error));
    metadata.configuration = (StringMap){0};
    TRY(definition_default_properties(&metadata.configuration, context->settings, &request->properties, arena, error));
    TRY(definition_carry_properties(&metadata.configuration, base, arena, error));
    TRY(definition_set_properties(&metadata, &request->properties, arena, error));
    TRY(transaction_set_metadata(transaction, &metadata, schema, error));
    if (was_clustered || request->cluster_by.count)
        TRY(definition_set_keys(transaction, &request->cluster_by, context, error));
    /* These lists must suit the new columns and keys, even if the replaced table had the same lists. */
    ColumnPathList filtered;
    const Snapshot *table = &transaction->pending;
    TRY_IN(schema_find_listed(&filtered, &table->schema, table->properties.bloom_columns, true, arena, error), error,
           PROPERTY_BLOOM_COLUMNS);
    TRY(constraints_declare(transaction, &request->constraints, context, error));
    return ranks_check(transaction, NULL, error);
}

static Status define_like(Transaction *transaction, const TableRequest *request, Error *error)
{
    const char *comment = request->comment ? request->comment : request->like->metadata.description;
    BorrowedDefinition borrowed = {.source = request->like, .comment = comment, .properties = request->properties};
    return definition_borrow(transaction, &borrowed, error);
}

static Status describe_operation(Transaction *transaction, const TableRequest *request, Error *error)
{
    const Snapshot *table = &transaction->pending;
    StringList keys;
    TRY(definition_key_names(&keys, table, transaction->arena, error));
    TRY(transaction_parameter(transaction, "isManaged", request->is_managed ? "true" : "false", error));
    TRY(transaction_parameter(transaction, "description", request->comment, error));
    TRY(transaction_parameter_list(transaction, "partitionBy", &table->metadata.partition_columns, error));
    TRY(transaction_parameter_list(transaction, "clusterBy", &keys, error));
    return definition_log_properties(transaction, &table->metadata.configuration, error);
}

static Status fill(TableWrite *write, Source *rows, Error *error)
{
    TRY(table_write_align(&rows, write, rows, (Alignment){.mode = ALIGN_BY_POSITION}, error));
    TRY(table_write_enforce(&rows, write, NULL, error));
    TRY(table_write_rows(write, rows, (RowOrigins){0}, error));
    return table_write_metrics(write, error);
}

Status table_create(const Snapshot *base, const TableRequest *request, const Context *context, Arena *arena,
                    Error *error)
{
    static const char *const OPERATIONS[2][2] = {
        {"CREATE TABLE", "CREATE TABLE AS SELECT"},
        {"CREATE OR REPLACE TABLE", "CREATE OR REPLACE TABLE AS SELECT"},
    };
    bool is_new = base->version < 0;
    if (is_new) {
        TRY(site_check_free(&base->table, arena, error));
        if (request->rows) /* before the write, whose files must go before the claim does */
            TRY(site_claim(&base->table, arena, error));
    } else {
        TRY(features_check(base, ACCESS_CHANGE, error));
    }
    TableWrite *write = NULL;
    const char *operation = OPERATIONS[request->or_replace][request->rows != NULL];
    TRY(table_write_begin(&write, base, operation, &request->options, context, arena, error));
    if (write->options.replace_where)
        return FAIL(error, STATUS_INVALID, "replaceWhere doesn't apply to a new table. Use INSERT ... REPLACE WHERE");
    if (!request->rows) /* the session's txnVersion is meant for the write that follows */
        write->options.txn_app_id = NULL;
    else if (table_write_is_repeat(write))
        return STATUS_OK;
    write->resizes_table = request->rows || !is_new;
    write->options.merge_schema = false;

    TRY(request->like ? define_like(&write->transaction, request, error)
                      : define(&write->transaction, request, context, error));
    TRY(table_write_load_filler(write, error));
    TRY(filler_check_needed(write->filler, NULL, error));
    TRY(overwrite_table(&write->transaction, error));
    if (!request->reads_table) /* otherwise the table goes on having the rows of the files that were loaded */
        TRY(loaded_files_adopt(&write->transaction, NULL, error));
    if (request->rows)
        TRY(fill(write, request->rows, error));
    TRY(describe_operation(&write->transaction, request, error));
    return table_write_commit(write, error);
}

static bool same_names(const StringList *a, const StringList *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!names_match(a->items[i], b->items[i]))
            return false;
    return a->count == b->count;
}

static bool same_columns(const Type *declared, const Type *stored)
{
    for (size_t i = 0; i < declared->field_count; i++) {
        const Field *field = &declared->fields[i];
        ptrdiff_t match = type_find_field(stored, field->name);
        if (match < 0 || field->nullable != stored->fields[match].nullable ||
            !type_equal(field->type, stored->fields[match].type))
            return false;
    }
    return declared->field_count == stored->field_count;
}

static Status fail_differs(const Snapshot *table, const char *error_class, const char *what, Error *error)
{
    return FAIL_CLASS(error, STATUS_INVALID, error_class,
                      "the table at %s has other %s than the statement declares. Leave those out to take the table as "
                      "it is, or use CREATE OR REPLACE TABLE",
                      table->table.path, what);
}

static Status check_declared_layout(const Snapshot *table, const TableRequest *request, Arena *arena, Error *error)
{
    StringList partitions;
    TRY(partition_names(&partitions, table->schema.logical, request, arena, error));
    if (partitions.count && !same_names(&partitions, &table->metadata.partition_columns))
        return fail_differs(table, "DELTA_CREATE_TABLE_WITH_DIFFERENT_PARTITIONING", "partition columns", error);
    NamePathList keys;
    TRY(definition_keys(&keys, table, arena, error));
    for (size_t i = 0; i < request->cluster_by.count; i++)
        if (keys.count != request->cluster_by.count || !same_names(&keys.items[i], &request->cluster_by.items[i]))
            return fail_differs(table, "DELTA_CREATE_TABLE_WITH_DIFFERENT_CLUSTERING", "clustering keys", error);
    return STATUS_OK;
}

Status table_check_declared(const Snapshot *table, const TableRequest *request, Arena *arena, Error *error)
{
    const Type *declared = NULL;
    TRY(declared_schema(&declared, request, arena, error));
    if (request->columns.count && !same_columns(declared, table->schema.logical))
        return fail_differs(table, "DELTA_CREATE_TABLE_SCHEME_MISMATCH", "columns", error);
    TRY(check_declared_layout(table, request, arena, error));
    if (request->constraints.count)
        return FAIL(error, STATUS_INVALID,
                    "there is a table at %s already. To give it this name, leave out the constraints",
                    table->table.path);
    Metadata metadata = {0};
    TRY(definition_set_properties(&metadata, &request->properties, arena, error));
    StringMap properties = metadata.configuration;
    for (size_t i = 0; i < properties.count; i++) {
        const char *stored = string_map_get(&table->metadata.configuration, properties.items[i].key);
        if (!stored || !names_match(stored, properties.items[i].value))
            return fail_differs(table, "DELTA_CREATE_TABLE_WITH_DIFFERENT_PROPERTY", "properties", error);
    }
    return STATUS_OK;
}
