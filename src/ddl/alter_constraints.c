/* Adding rules for a table's rows, such as CHECK and NOT NULL. The rows that the table already has must meet them. */
#include <ctype.h>

#include "ddl/alter.h"
#include "scan/scan.h"
#include "table/row_rules.h"

/* The base table's rows, which no concurrent commit may then change. */
static Status visit_rows(Transaction *transaction, ScanSpec spec, SourceVisitor visitor, Error *error)
{
    const Snapshot *table = transaction->base;
    Source *rows = NULL;
    transaction_read_whole_table(transaction);
    TRY(snapshot_with_files(&table, table, transaction->arena, error));
    TRY(scan_files(&rows, table, table->files, spec, transaction->arena, error));
    runtime_begin_stage(table->table.runtime, "checking rows", (uint64_t)snapshot_size_bytes(table));
    visitor.allow_coded = true;
    return source_visit(rows, visitor, table->table.runtime, error);
}

static Status check_batch_for_nulls(void *context, SourceBatch *batch, Error *error)
{
    if (!column_check_nulls(&batch->rows.children[0], context, error))
        return STATUS_OK;
    return FAIL_CLASS(error, STATUS_INVALID, "DELTA_NEW_NOT_NULL_VIOLATION",
                      "the table has rows that break the new NOT NULL constraint in %s. Change or delete them first",
                      ((const Field *)context)->name);
}

Status alter_check_no_nulls(Transaction *transaction, const StringList *names, Error *error)
{
    const Type *schema = transaction->pending.schema.logical;
    size_t column = (size_t)type_find_field(schema, names->items[0]);
    Field field = schema->fields[column];
    return visit_rows(transaction, (ScanSpec){.columns = &column, .column_count = 1},
                      (SourceVisitor){.visit = check_batch_for_nulls, .context = &field}, error);
}

typedef struct {
    const BoundExpr *condition; /* on only the columns that it uses */
    atomic_size_t broken_count;
} ConstraintCheck;

static Status audit_batch(void *context, SourceBatch *batch, Error *error)
{
    ConstraintCheck *audit = context;
    uint8_t *holds = NULL;
    TRY(bound_select(&holds, audit->condition, &batch->rows, (BatchPlace){0}, batch->arena, error));
    size_t broken = 0;
    for (size_t row = 0; row < batch->rows.count; row++)
        broken += !holds[row];
    audit->broken_count += broken;
    return STATUS_OK;
}

static Status check_existing_rows(Transaction *transaction, const Condition *condition, Error *error)
{
    Arena *arena = transaction->arena;
    size_t width = transaction->base->schema.logical->field_count;
    bool *used = NULL;
    size_t *columns = NULL;
    size_t *places = NULL;
    ALLOC(used, width, arena, error);
    ALLOC(columns, width, arena, error);
    ALLOC(places, width, arena, error);
    bound_mark_columns(condition->condition, used);
    ScanSpec spec = {.columns = columns};
    for (size_t i = 0; i < width; i++) {
        places[i] = spec.column_count;
        if (used[i])
            columns[spec.column_count++] = i;
    }
    ConstraintCheck audit = {0};
    TRY(bound_remap(&audit.condition, condition->condition, places, arena, error));
    TRY(visit_rows(transaction, spec, (SourceVisitor){.visit = audit_batch, .context = &audit}, error));
    if (audit.broken_count)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_NEW_CHECK_CONSTRAINT_VIOLATION",
                          "%s of the table would violate the new CHECK constraint (%s); a NULL result counts as a "
                          "violation. Change or delete them first",
                          format_count((int64_t)audit.broken_count, "row").text, condition->text);
    return STATUS_OK;
}

/* The constraint's property, and its value or NULL. A new one is in lower case, as Spark spells them. */
static Status find_constraint(StringPair *out, const Transaction *transaction, const char *name, Error *error)
{
    char *key = NULL;
    NEED(key = arena_printf(transaction->arena, PROPERTY_CONSTRAINT_PREFIX "%s", name), transaction->arena, error);
    for (char *at = key; *at; at++)
        if (!(*at & 0x80))
            *at = (char)tolower(*at);
    *out = (StringPair){.key = key};
    const StringMap *properties = &transaction->pending.metadata.configuration;
    for (size_t i = 0; i < properties->count; i++)
        if (names_match(properties->items[i].key, key))
            *out = properties->items[i];
    return STATUS_OK;
}

static Status declare(Condition *out, Transaction *transaction, const char *name, const char *text,
                      const Context *context, Error *error)
{
    Arena *arena = transaction->arena;
    StringPair property;
    TRY(find_constraint(&property, transaction, name, error));
    if (property.value)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CONSTRAINT_ALREADY_EXISTS",
                          "the constraint %s already exists, as CHECK (%s). Drop it first, or choose another name",
                          name, property.value);
    TRY(condition_bind(out, name, text, transaction->pending.schema.logical, context->zone, arena, error));
    if (!bound_is_deterministic(out->condition))
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_NON_DETERMINISTIC_EXPRESSION_IN_CHECK_CONSTRAINT",
                          "CHECK (%s) gives a different result each time. Leave out rand, randn and uuid", text);
    Metadata metadata = transaction->pending.metadata;
    TRY(string_map_set(&metadata.configuration, property.key, text, arena, error));
    return transaction_set_metadata(transaction, &metadata, NULL, error);
}

Status constraints_declare(Transaction *transaction, const StringMap *constraints, const Context *context, Error *error)
{
    for (size_t i = 0; i < constraints->count; i++) {
        Condition condition;
        TRY(declare(&condition, transaction, constraints->items[i].key, constraints->items[i].value, context, error));
    }
    return STATUS_OK;
}

Status alter_add_constraint(Transaction *transaction, const AlterTable *change, const Context *context, Error *error)
{
    Condition condition;
    TRY(declare(&condition, transaction, change->name, change->check_text, context, error));
    TRY(check_existing_rows(transaction, &condition, error));
    transaction->operation = "ADD CONSTRAINT";
    TRY(transaction_parameter(transaction, "name", change->name, error));
    return transaction_parameter(transaction, "expr", change->check_text, error);
}

Status alter_drop_constraint(Transaction *transaction, const AlterTable *change, const Context *context, Error *error)
{
    (void)context;
    StringPair property;
    TRY(find_constraint(&property, transaction, change->name, error));
    if (!property.value && change->if_exists)
        return STATUS_OK;
    if (!property.value)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CONSTRAINT_DOES_NOT_EXIST",
                          "the table has no constraint %s. SHOW TBLPROPERTIES lists them under delta.constraints",
                          change->name);
    transaction->operation = "DROP CONSTRAINT";
    Metadata metadata = transaction->pending.metadata;
    TRY(string_map_remove(&metadata.configuration, property.key, transaction->arena, error));
    TRY(transaction_set_metadata(transaction, &metadata, NULL, error));
    TRY(transaction_parameter(transaction, "name", change->name, error));
    TRY(transaction_parameter(transaction, "expr", property.value, error));
    return transaction_parameter(transaction, "existed", "true", error);
}
