#include "scan/text/column_types.h"

#include "base/hash.h"
#include "base/json_scan.h"
#include "scan/text/json_rows.h"

enum { MOST_FIELDS = 10000, MOST_DEPTH = 50 };

/* How text spells a binary or a variant is anyone's guess, so those are left to a cast. */
static bool is_readable(const Type *type)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (!is_readable(type->fields[i].type))
            return false;
    return type->id != TYPE_BINARY && type->id != TYPE_VOID;
}

static bool can_gain_fields(const Type *type)
{
    return type->id == TYPE_ARRAY ? can_gain_fields(type->fields[0].type) : type_has_columns(type);
}

Status shape_child(Shape **out, Shape *parent, const char *name, Arena *arena, Error *error)
{
    uint64_t hash = hash_name(name);
    for (size_t i = 0; i < parent->children.count; i++)
        if ((*out = parent->children.items[i])->name_hash == hash && names_match((*out)->name, name))
            return STATUS_OK;
    if (parent->children.count == MOST_FIELDS)
        return FAIL(error, STATUS_UNSUPPORTED, "there are over %d names; load such keys into a column of type MAP",
                    MOST_FIELDS);
    ptrdiff_t index = parent->target ? type_find_field(parent->target, name) : -1;
    const Field *field = index < 0 ? NULL : &parent->target->fields[index];
    ALLOC(*out, 1, arena, error);
    **out =
        (Shape){.name = arena_strdup(arena, field ? field->name : name), .name_hash = hash, .extends = parent->extends};
    if (field && parent->extends && can_gain_fields(field->type))
        (*out)->target = field->type;
    else if (field && is_readable(field->type))
        (*out)->given = field->type;
    NEED((*out)->name, arena, error);
    PUSH(parent->children, arena, error, *out);
    return STATUS_OK;
}

/* Only a time is looked for in a string. */
static TypeId kind_of(Text value, const TextOptions *options)
{
    if (json_scan_is_null(value) || (options->null_text && json_scan_equals(value, options->null_text)))
        return TYPE_VOID;
    if (*value.data == '{' || *value.data == '[')
        return *value.data == '{' ? TYPE_STRUCT : TYPE_ARRAY;
    if (!json_scan_is_string(value))
        return cell_infer(value, &(TextOptions){0});
    if (options->keeps_strings)
        return TYPE_STRING;
    TypeId id = cell_infer((Text){value.data + 1, value.size - 2}, options);
    return id == TYPE_DATE || id == TYPE_TIMESTAMP ? id : TYPE_STRING;
}

static Status see(Shape *shape, Text value, int depth, const TextOptions *options, Arena *arena, Arena *scratch,
                  Error *error)
{
    if (shape->given || shape->seen == TYPE_STRING)
        return STATUS_OK;
    TypeId kind = kind_of(value, options);
    shape->seen = depth < MOST_DEPTH ? cell_type_join(shape->seen, kind) : TYPE_STRING;
    if (kind < TYPE_STRUCT || shape->seen != kind)
        return STATUS_OK;
    JsonScan scan = json_scan(value, *value.data);
    size_t next = 0; /* objects mostly have their keys in the same order */
    for (Text key = text_of("\"element\""), member; json_scan_next(&scan, &key, &member); next += scan.is_object) {
        Shape *child = next < shape->children.count ? shape->children.items[next] : NULL;
        if (!child || !json_scan_equals(key, child->name)) {
            Text name;
            TRY(json_scan_text(&name, key, scratch, error));
            TRY(shape_child(&child, shape, name.data, arena, error));
        }
        TRY(see(child, member, depth + 1, options, arena, scratch, error));
    }
    return scan.failed ? fail_not_json(scan, error) : STATUS_OK;
}

Status shape_see_json(Shape *shape, Text value, const TextOptions *options, Arena *arena, Arena *scratch, Error *error)
{
    return see(shape, value, 0, options, arena, scratch, error);
}

Status shape_merge(Shape *shape, const Shape *other, Arena *arena, Error *error)
{
    shape->seen = cell_type_join(shape->seen, other->seen);
    shape->given = other->given;
    shape->target = other->target;
    for (size_t i = 0; shape->seen >= TYPE_STRUCT && i < other->children.count; i++) {
        Shape *child = NULL;
        TRY(shape_child(&child, shape, other->children.items[i]->name, arena, error));
        TRY(shape_merge(child, other->children.items[i], arena, error));
    }
    return STATUS_OK;
}

static Status put_in_order(FieldList *fields, const Type *target, Arena *arena, Error *error)
{
    FieldList ordered = {0};
    for (size_t t = 0; target && t < target->field_count; t++)
        for (size_t i = 0; i < fields->count; i++)
            if (!strcmp(fields->items[i].name, target->fields[t].name))
                PUSH(ordered, arena, error, fields->items[i]);
    *fields = ordered.count == fields->count ? ordered : *fields;
    return STATUS_OK;
}

Status shape_type(const Type **out, const Shape *shape, Arena *arena, Error *error)
{
    bool is_nested = shape->seen >= TYPE_STRUCT && shape->children.count;
    bool is_text = shape->seen == TYPE_VOID || shape->seen >= TYPE_STRING;
    *out = shape->given ? shape->given
                        : type_of(is_text                       ? TYPE_STRING
                                  : shape->seen == TYPE_DECIMAL ? TYPE_LONG
                                                                : shape->seen);
    if (shape->target && (!is_nested || shape->seen != shape->target->id)) {
        *out = shape->target;
        return STATUS_OK;
    }
    if (shape->given || !is_nested)
        return STATUS_OK;
    FieldList fields = {0};
    for (size_t i = 0; i < shape->children.count; i++) {
        Field field = {.name = shape->children.items[i]->name, .nullable = true};
        TRY(shape_type(&field.type, shape->children.items[i], arena, error));
        PUSH(fields, arena, error, field);
    }
    if (shape->seen == TYPE_ARRAY)
        return type_array(out, fields.items[0].type, true, arena, error);
    TRY(put_in_order(&fields, shape->target, arena, error));
    return type_struct(out, fields.items, fields.count, arena, error);
}
