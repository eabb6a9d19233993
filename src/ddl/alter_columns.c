/* Adding, renaming, dropping and changing columns, and the fields within them. */
#include "ddl/alter.h"
#include "delta/string_types.h"
#include "table/filler.h"
#include "table/row_rules.h"
#include "table/schema_change.h"
#include "table/widening.h"

/* The table's definition while it is being changed, and the field that the statement names. */
typedef struct {
    Transaction *transaction;
    Metadata metadata;
    const Type *schema;
    const StringList *names;
    FieldPlace place;
    FieldList siblings; /* a copy of the fields of place.parent, which edit_apply puts in their place */
    Arena *arena;
    Error *error;
} Edit;

static Edit edit_begin(Transaction *transaction, Error *error)
{
    return (Edit){.transaction = transaction,
                  .metadata = transaction->pending.metadata,
                  .schema = transaction->pending.schema.logical,
                  .arena = transaction->arena,
                  .error = error};
}

static Status edit_seek(Edit *edit, const StringList *names)
{
    edit->names = names;
    edit->siblings = (FieldList){0};
    TRY(schema_locate(&edit->place, edit->schema, names, edit->arena, edit->error));
    const Type *parent = edit->place.parent;
    if (!type_has_columns(parent))
        return FAIL(edit->error, STATUS_INVALID,
                    "%s would be a part of a %s, but only a struct's fields can be changed. Reach those through "
                    "element, key or value, as in list.element.name",
                    edit->place.dotted, type_name(parent).text);
    for (size_t i = 0; i < parent->field_count; i++)
        PUSH(edit->siblings, edit->arena, edit->error, parent->fields[i]);
    return STATUS_OK;
}

static Status edit_require_field(const Edit *edit)
{
    if (edit->place.field)
        return STATUS_OK;
    Status status = fail_unknown_column(edit->place.dotted, edit->place.parent, edit->error);
    ASSUME(status != STATUS_OK);
    return status;
}

static Status edit_apply(Edit *edit)
{
    return schema_replace_siblings(&edit->schema, edit->schema, edit->names, &edit->siblings, edit->arena, edit->error);
}

static Status edit_finish(Edit *edit, const char *operation)
{
    edit->transaction->operation = operation;
    return transaction_set_metadata(edit->transaction, &edit->metadata, edit->schema, edit->error);
}

static Status fail_taken(const char *name, Error *error)
{
    return FAIL_CLASS(error, STATUS_INVALID, "FIELD_ALREADY_EXISTS",
                      "there is a column %s already (names match without case). Choose another name", name);
}

static Status add_column(Edit *edit, const ColumnDefinition *column)
{
    TRY(edit_seek(edit, &column->path));
    if (edit->place.field)
        return fail_taken(edit->place.dotted, edit->error);
    if (column->not_null)
        return FAIL_CLASS(edit->error, STATUS_INVALID, "DELTA_OPERATION_NOT_ALLOWED",
                          "the new column %s can't be NOT NULL, as it is NULL in the rows that the table has. Add it, "
                          "fill it, then use ALTER COLUMN ... SET NOT NULL",
                          edit->place.dotted);
    FieldList *fields = &edit->siblings;
    size_t position = column->first ? 0 : fields->count;
    if (column->after) {
        ptrdiff_t before = type_find_field(edit->place.parent, column->after);
        if (before < 0)
            return fail_unknown_column(column->after, edit->place.parent, edit->error);
        position = (size_t)before + 1;
    }
    Field field;
    TRY(definition_field(&field, column, edit->arena, edit->error));
    PUSH(*fields, edit->arena, edit->error, field);
    memmove(&fields->items[position + 1], &fields->items[position], (fields->count - 1 - position) * sizeof field);
    fields->items[position] = field;
    return edit_apply(edit);
}

Status alter_add_columns(Transaction *transaction, const AlterTable *change, const Context *context, Error *error)
{
    (void)context;
    Edit edit = edit_begin(transaction, error);
    StringList added = {0};
    for (size_t i = 0; i < change->columns.count; i++) {
        TRY(add_column(&edit, &change->columns.items[i]));
        PUSH(added, edit.arena, error, edit.place.dotted);
    }
    TRY(edit_finish(&edit, "ADD COLUMNS"));
    return transaction_parameter_list(transaction, "columns", &added, error);
}

static bool lies_within(const StringList *path, const StringList *field)
{
    for (size_t i = 0; i < field->count; i++)
        if (i == path->count || !names_match(path->items[i], field->items[i]))
            return false;
    return true;
}

static Status update_column_list(Edit *edit, const char *key, const char *new_name)
{
    const char *listed = string_map_get(&edit->metadata.configuration, key);
    if (!listed)
        return STATUS_OK;
    NamePathList paths;
    TRY(schema_parse_names(&paths, listed, edit->arena, edit->error));
    const char *kept = "";
    bool is_listed = false;
    for (size_t i = 0; i < paths.count; i++) {
        StringList *path = &paths.items[i];
        if (lies_within(path, edit->names)) {
            is_listed = true;
            if (!new_name)
                continue;
            path->items[edit->names->count - 1] = new_name;
        }
        const char *dotted = NULL;
        TRY(names_dotted(&dotted, path, edit->arena, edit->error));
        NEED(kept = arena_printf(edit->arena, "%s%s%s", kept, *kept ? "," : "", dotted), edit->arena, edit->error);
    }
    if (!is_listed)
        return STATUS_OK;
    /* An empty list of filters would also drop those that other columns have from another engine. */
    if (!*kept && strcmp(key, PROPERTY_BLOOM_COLUMNS) == 0)
        return string_map_remove(&edit->metadata.configuration, key, edit->arena, edit->error);
    return string_map_set(&edit->metadata.configuration, key, kept, edit->arena, edit->error);
}

/* Renames the field in the properties that list it, or takes it out of the lists when the new name is NULL. */
static Status update_column_lists(Edit *edit, const char *new_name)
{
    static const char *const keys[] = {PROPERTY_STATS_COLUMNS, PROPERTY_BLOOM_COLUMNS, PROPERTY_CLUSTERING_RANKED,
                                       PROPERTY_DATABRICKS_RANKED};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        TRY(update_column_list(edit, keys[i], new_name));
    return STATUS_OK;
}

static Status require_mapping(const Snapshot *table, const char *error_class, Error *error)
{
    if (table->schema.mapping != MAPPING_NONE)
        return STATUS_OK;
    return FAIL_CLASS(error, STATUS_INVALID, error_class,
                      "renaming or dropping a column needs column mapping, which some readers lack. To turn it on: "
                      "ALTER TABLE ... SET TBLPROPERTIES ('" PROPERTY_MAPPING_MODE "' = 'name')");
}

/* Rules name their columns as text, so one that used the field no longer binds. */
static Status check_rules_survive(const Edit *edit, const StringList *changed, const Context *context)
{
    RowRules *rules = NULL;
    Status status =
        row_rules_load(&rules, &edit->transaction->pending, changed, context->zone, edit->arena, edit->error);
    if (status == STATUS_INVALID) {
        error_add_context(edit->error, "a rule of the table depends on the column; drop that rule first");
        edit->error->error_class = "DELTA_CONSTRAINT_DEPENDENT_COLUMN_CHANGE";
    }
    return status;
}

/* The field's place among the partition columns, or -1. */
static ptrdiff_t partition_place(const Edit *edit)
{
    const StringList *columns = &edit->metadata.partition_columns;
    for (size_t i = 0; edit->names->count == 1 && i < columns->count; i++)
        if (names_match(columns->items[i], edit->place.field->name))
            return (ptrdiff_t)i;
    return -1;
}

static Status names_with(StringList *out, StringList names, size_t index, const char *name, Arena *arena, Error *error)
{
    *out = (StringList){0};
    for (size_t i = 0; i < names.count; i++)
        PUSH(*out, arena, error, i == index ? name : names.items[i]);
    return STATUS_OK;
}

Status alter_rename_column(Transaction *transaction, const AlterTable *change, const Context *context, Error *error)
{
    Edit edit = edit_begin(transaction, error);
    TRY(require_mapping(transaction->base, "DELTA_UNSUPPORTED_RENAME_COLUMN", error));
    TRY(edit_seek(&edit, &change->paths.items[0]));
    TRY(edit_require_field(&edit));
    ptrdiff_t other = type_find_field(edit.place.parent, change->name);
    if (other >= 0 && (size_t)other != edit.place.index)
        return fail_taken(change->name, error);
    ptrdiff_t partition = partition_place(&edit);
    StringList *partitions = &edit.metadata.partition_columns;
    if (partition >= 0)
        TRY(names_with(partitions, *partitions, (size_t)partition, change->name, edit.arena, error));
    TRY(string_types_rename(&edit.siblings.items[edit.place.index], change->name, edit.arena, error));
    TRY(update_column_lists(&edit, change->name));
    TRY(edit_apply(&edit));
    TRY(edit_finish(&edit, "RENAME COLUMN"));
    TRY(check_rules_survive(&edit, edit.names, context));

    StringList renamed;
    const char *dotted = NULL;
    TRY(names_with(&renamed, *edit.names, edit.names->count - 1, change->name, edit.arena, error));
    TRY(names_dotted(&dotted, &renamed, edit.arena, error));
    TRY(transaction_parameter(transaction, "oldColumnPath", edit.place.dotted, error));
    return transaction_parameter(transaction, "newColumnPath", dotted, error);
}

static Status drop_column(Edit *edit, const NamePathList *keys)
{
    const char *name = edit->place.dotted;
    if (partition_place(edit) >= 0)
        return FAIL_CLASS(edit->error, STATUS_INVALID, "DELTA_UNSUPPORTED_DROP_PARTITION_COLUMN",
                          "%s is a partition column. Those change only with CREATE OR REPLACE TABLE", name);
    for (size_t i = 0; i < keys->count; i++)
        if (lies_within(&keys->items[i], edit->names))
            return FAIL_CLASS(edit->error, STATUS_INVALID, "DELTA_UNSUPPORTED_DROP_CLUSTERING_COLUMN",
                              "the table is clustered by %s. Change the keys first, with ALTER TABLE ... CLUSTER BY",
                              name);
    FieldList *fields = &edit->siblings;
    if (fields->count == 1)
        return FAIL_CLASS(edit->error, STATUS_INVALID, "DELTA_DROP_COLUMN_ON_SINGLE_FIELD_SCHEMA",
                          "%s is the last field of its struct or table, which can't be empty. Drop that instead", name);
    size_t index = edit->place.index;
    memmove(&fields->items[index], &fields->items[index + 1], (--fields->count - index) * sizeof *fields->items);
    TRY(update_column_lists(edit, NULL));
    return edit_apply(edit);
}

Status alter_drop_columns(Transaction *transaction, const AlterTable *change, const Context *context, Error *error)
{
    Edit edit = edit_begin(transaction, error);
    NamePathList keys;
    StringList dropped = {0};
    TRY(require_mapping(transaction->base, "DELTA_UNSUPPORTED_DROP_COLUMN", error));
    TRY(definition_keys(&keys, transaction->base, edit.arena, error));
    for (size_t i = 0; i < change->paths.count; i++) {
        TRY(edit_seek(&edit, &change->paths.items[i]));
        if (!edit.place.field && change->if_exists)
            continue;
        TRY(edit_require_field(&edit));
        TRY(drop_column(&edit, &keys));
        PUSH(dropped, edit.arena, error, edit.place.dotted);
    }
    if (!dropped.count)
        return STATUS_OK;
    TRY(edit_finish(&edit, "DROP COLUMNS"));
    for (size_t i = 0; i < change->paths.count; i++)
        TRY(check_rules_survive(&edit, &change->paths.items[i], context));
    return transaction_parameter_list(transaction, "columns", &dropped, error);
}

static Status check_unruled(const Edit *edit, const Context *context)
{
    bool is_free = false;
    TRY(column_may_widen(&is_free, edit->transaction->base, edit->names, context->zone, edit->arena, edit->error));
    if (is_free)
        return STATUS_OK;
    return FAIL_CLASS(
        edit->error, STATUS_INVALID, "DELTA_CONSTRAINT_DATA_TYPE_MISMATCH",
        "the partitioning, a constraint, an identity or a generated column depends on %s, so its type can't change",
        edit->place.dotted);
}

static Status set_default(Field *field, const char *text, const Edit *edit, const Context *context)
{
    if (!text)
        return field_metadata_set(field, DEFAULT_KEY, NULL, edit->arena, edit->error);
    if (edit->names->count > 1 || field_metadata_has(field, GENERATED_KEY) ||
        field_metadata_has(field, IDENTITY_START_KEY))
        return FAIL(edit->error, STATUS_INVALID, "%s is generated, or a field of a struct, so it takes no default",
                    edit->place.dotted);
    Filler *filler = NULL;
    TRY(field_set_text(field, DEFAULT_KEY, text, edit->arena, edit->error));
    Type alone = {.id = TYPE_STRUCT, .field_count = 1, .fields = field};
    TRY(filler_new(&filler, &alone, context->zone, edit->arena, edit->error));
    return filler_check_needed(filler, NULL, edit->error);
}

static Status change_field(Field *field, const AlterTable *change, const Edit *edit, const Context *context)
{
    switch (change->kind) {
    case ALTER_COLUMN_COMMENT:
        return field_set_text(field, "comment", change->comment, edit->arena, edit->error);
    case ALTER_COLUMN_TYPE:
        TRY(check_unruled(edit, context));
        return field_widen(field, change->type, edit->transaction->base, edit->arena, edit->error);
    case ALTER_COLUMN_DEFAULT:
        return set_default(field, change->check_text, edit, context);
    default:
        field->nullable = change->kind == ALTER_DROP_NOT_NULL;
        return STATUS_OK;
    }
}

Status alter_column(Transaction *transaction, const AlterTable *change, const Context *context, Error *error)
{
    Edit edit = edit_begin(transaction, error);
    TRY(edit_seek(&edit, &change->paths.items[0]));
    TRY(edit_require_field(&edit));
    Field *field = &edit.siblings.items[edit.place.index];
    TRY(change_field(field, change, &edit, context));
    TRY(edit_apply(&edit));
    TRY(edit_finish(&edit, "CHANGE COLUMN"));
    if (edit.place.field->nullable && !field->nullable)
        TRY(alter_check_no_nulls(transaction, edit.names, error));
    return transaction_parameter(transaction, "column", edit.place.dotted, error);
}

/* Readers find a file's columns by name or id, so no file needs to change. */
Status alter_column_position(Transaction *transaction, const AlterTable *change, const Context *context, Error *error)
{
    (void)context;
    Edit edit = edit_begin(transaction, error);
    TRY(edit_seek(&edit, &change->paths.items[0]));
    TRY(edit_require_field(&edit));
    size_t from = edit.place.index, to = 0;
    const char *position = "FIRST";
    if (change->name) {
        ptrdiff_t before = type_find_field(edit.place.parent, change->name);
        if (before < 0)
            return fail_unknown_column(change->name, edit.place.parent, error);
        if ((size_t)before == from)
            return FAIL(error, STATUS_INVALID, "%s can't come after itself. Name another column", edit.place.dotted);
        to = (size_t)before + ((size_t)before < from);
        NEED(position = arena_printf(edit.arena, "AFTER %s", change->name), edit.arena, error);
    }
    Field *fields = edit.siblings.items;
    if (from < to)
        memmove(&fields[from], &fields[from + 1], (to - from) * sizeof *fields);
    else
        memmove(&fields[to + 1], &fields[to], (from - to) * sizeof *fields);
    fields[to] = *edit.place.field;
    TRY(edit_apply(&edit));
    TRY(edit_finish(&edit, "CHANGE COLUMN"));
    TRY(transaction_parameter(transaction, "column", edit.place.dotted, error));
    return transaction_parameter(transaction, "position", position, error);
}
