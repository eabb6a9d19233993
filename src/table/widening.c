#include "table/widening.h"

#include <inttypes.h>

#include "delta/features.h"
#include "delta/iceberg.h"
#include "expr/decimal.h"
#include "table/filler.h"
#include "table/row_rules.h"

/* Iceberg knows only the changes within a kind that keep the scale. */
static bool widens(const Type *from, const Type *to, bool for_iceberg)
{
    if (from->annotation_json)
        return false;
    if ((type_is_integer(from) && type_is_integer(to)) || (type_is_floating(from) && type_is_floating(to)))
        return from->id < to->id;
    if (for_iceberg && (from->id != to->id || from->scale != to->scale))
        return false;
    if (to->id != TYPE_DECIMAL || (from->id != TYPE_DECIMAL && !type_is_integer(from)))
        return (from->id == TYPE_DATE && to->id == TYPE_TIMESTAMP_NTZ) ||
               (type_is_integer(from) && from->id < TYPE_LONG && to->id == TYPE_DOUBLE);
    Type least = decimal_type_holding(from->id < TYPE_INT ? type_of(TYPE_INT) : from);
    return to->scale >= least.scale && to->precision - to->scale >= least.precision - least.scale;
}

/* `path` leads from the field through arrays and maps, as in "element.key"; it is empty for the field's own type. */
static Status record_change(Field *field, const char *path, const Type *from, const Type *to, const Snapshot *table,
                            Arena *arena, Error *error)
{
    const char *earlier = NULL, *from_json = NULL, *to_json = NULL, *version = "";
    TRY(field_metadata_get(&earlier, field, TYPE_CHANGES_KEY, arena, error));
    TRY(schema_to_json(&from_json, from, arena, error));
    TRY(schema_to_json(&to_json, to, arena, error));
    if (protocol_has(&table->protocol, "typeWidening-preview"))
        NEED(version = arena_printf(arena, ",\"tableVersion\":%" PRId64, table->version + 1), arena, error);
    const char *last = earlier ? strrchr(earlier, '}') : NULL;
    const char *changes =
        arena_printf(arena, "%.*s%s{\"fromType\":%s,\"toType\":%s%s%s%s%s}]", last ? (int)(last - earlier + 1) : 0,
                     last ? earlier : "", last ? "," : "[", from_json, to_json, version,
                     *path ? ",\"fieldPath\":\"" : "", path, *path ? "\"" : "");
    NEED(changes, arena, error);
    return field_metadata_set(field, TYPE_CHANGES_KEY, changes, arena, error);
}

Status field_widen(Field *field, const Type *type, const Snapshot *table, Arena *arena, Error *error)
{
    if (!widens(field->type, type, iceberg_version(&table->properties)))
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_UNSUPPORTED_ALTER_TABLE_CHANGE_COL_OP",
                          "%s can't be widened from %s to %s. Add a column of that type, and fill it with UPDATE",
                          field->name, type_name(field->type).text, type_name(type).text);
    if (!table->properties.type_widening)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_UNSUPPORTED_ALTER_TABLE_CHANGE_COL_OP",
                          "changing a column's type needs type widening, which some readers lack. To turn it on: "
                          "ALTER TABLE ... SET TBLPROPERTIES ('delta.enableTypeWidening' = true)");
    TRY(record_change(field, "", field->type, type, table, arena, error));
    field->type = type;
    return STATUS_OK;
}

/* `owner` is the nearest struct field, whose metadata records the changes. */
static Status widen_type(const Type **type, const Type *given, Field *owner, const char *path, const Snapshot *table,
                         Arena *arena, Error *error)
{
    const Type *old = *type;
    if (!type_is_nested(old)) {
        if (type_equal(old, given) || !widens(old, given, iceberg_version(&table->properties)))
            return STATUS_OK;
        TRY(type_annotate(type, given, NULL, arena, error));
        return record_change(owner, path, old, *type, table, arena, error);
    }
    if (old->id != given->id || old->is_variant || given->is_variant || old->annotation_json)
        return STATUS_OK;
    FieldList fields = {0};
    bool changed = false;
    for (size_t i = 0; i < old->field_count; i++) {
        Field field = old->fields[i];
        ptrdiff_t match = old->id == TYPE_STRUCT ? type_find_field(given, field.name) : (ptrdiff_t)i;
        if (old->id != TYPE_STRUCT) {
            const char *inner = arena_printf(arena, "%s%s%s", path, *path ? "." : "", field.name);
            NEED(inner, arena, error);
            TRY(widen_type(&field.type, given->fields[i].type, owner, inner, table, arena, error));
        } else if (match >= 0) {
            TRY(widen_type(&field.type, given->fields[match].type, &field, "", table, arena, error));
        }
        changed |= field.type != old->fields[i].type;
        PUSH(fields, arena, error, field);
    }
    return changed ? type_with_fields(type, old, fields.items, fields.count, arena, error) : STATUS_OK;
}

Status field_widen_to_hold(Field *field, const Type *given, const Snapshot *table, Arena *arena, Error *error)
{
    return widen_type(&field->type, given, field, "", table, arena, error);
}

Status column_may_widen(bool *out, const Snapshot *table, const StringList *names, const TimeZone *zone, Arena *arena,
                        Error *error)
{
    const Type *schema = table->schema.logical;
    size_t column = (size_t)type_find_field(schema, names->items[0]);
    RowRules *rules = NULL;
    bool *is_used = NULL;
    TRY(row_rules_load(&rules, table, names, zone, arena, error));
    ALLOC(is_used, schema->field_count, arena, error);
    for (size_t i = 0; i < rules->conditions.count; i++)
        bound_mark_columns(rules->conditions.items[i].condition, is_used);
    *out = !is_used[column] && schema_partition_index(&table->schema, column) < 0 &&
           !field_metadata_has(&schema->fields[column], IDENTITY_START_KEY);
    return STATUS_OK;
}
