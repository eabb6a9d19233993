#include "scan/folder_columns.h"

#include "column/value_text.h"

static Status check_partition_names(const FoundFileList *files, Error *error)
{
    const StringMap *first = &files->items[0].partition_values;
    for (size_t i = 1; i < files->count; i++) {
        const StringMap *other = &files->items[i].partition_values;
        bool is_same = other->count == first->count;
        for (size_t k = 0; is_same && k < first->count; k++)
            is_same = names_match(first->items[k].key, other->items[k].key);
        if (!is_same)
            return FAIL_CLASS(error, STATUS_INVALID, "CONFLICTING_PARTITION_COLUMN_NAMES",
                              "%s and %s lie in folders of different partition columns; read them apart",
                              files->items[0].path, files->items[i].path);
    }
    return STATUS_OK;
}

/* Stricter than a cast, which would drop the end of "2024-01-01 10:00" or of a twenty-digit identifier. */
static bool spells(const Type *type, const char *text)
{
    enum { DATE_LENGTH = sizeof "2024-01-01" - 1, EXACT_DOUBLE_LENGTH = 17 };
    size_t size = strlen(text);
    Value value;
    if (strspn(text, type->id == TYPE_DOUBLE ? "0123456789-." : "0123456789-") < size ||
        (type->id == TYPE_DATE && size != DATE_LENGTH) || (type->id == TYPE_DOUBLE && size >= EXACT_DOUBLE_LENGTH))
        return false;
    return value_parse(&value, type, text_of(text), NULL);
}

static bool holds_exactly(const Type *type, const char *text)
{
    enum { TIME_PLACES = 6 };
    const char *point = strchr(text, '.');
    size_t places = point ? strspn(point + 1, "0123456789") : 0;
    Value value;
    if (type->id == TYPE_DATE)
        return spells(type, text);
    if (type_is_nested(type) || type->id == TYPE_VOID || (type_is_temporal(type) && places > TIME_PLACES) ||
        (type->id == TYPE_DECIMAL && (places > type->scale || strpbrk(text, "eE"))))
        return false;
    return value_parse(&value, type, text_of(text), NULL);
}

static bool suits_all(const FoundFileList *files, size_t index, const Type *type, bool is_given)
{
    bool has_value = false;
    for (size_t i = 0; i < files->count; i++) {
        const char *text = files->items[i].partition_values.items[index].value;
        if (text && !(is_given ? holds_exactly : spells)(type, text))
            return false;
        has_value |= text != NULL;
    }
    return has_value || is_given;
}

static const Type *partition_type(const FoundFileList *files, size_t index, const Type *target)
{
    static const TypeId candidates[] = {TYPE_INT, TYPE_LONG, TYPE_DOUBLE, TYPE_DATE};
    ptrdiff_t column = target ? type_find_field(target, files->items[0].partition_values.items[index].key) : -1;
    if (column >= 0 && suits_all(files, index, target->fields[column].type, true))
        return target->fields[column].type;
    for (size_t c = 0; c < COUNT_OF(candidates); c++)
        if (suits_all(files, index, type_of(candidates[c]), false))
            return type_of(candidates[c]);
    return type_of(TYPE_STRING);
}

Status folder_columns(FieldList *out, FoundFileList files, const Type *target, Arena *arena, Error *error)
{
    const StringMap *first = &files.items[0].partition_values;
    *out = (FieldList){0};
    TRY(check_partition_names(&files, error));
    for (size_t k = 0; k < first->count; k++)
        PUSH(*out, arena, error,
             (Field){.name = first->items[k].key, .type = partition_type(&files, k, target), .nullable = true});
    return STATUS_OK;
}

static const StringPair *find_folder(const FoundFile *file, const char *column)
{
    for (size_t k = 0; k < file->partition_values.count; k++)
        if (names_match(file->partition_values.items[k].key, column))
            return &file->partition_values.items[k];
    return NULL;
}

bool folder_gives(const FoundFile *file, const char *column)
{
    return find_folder(file, column) != NULL;
}

Status folder_values(const Value ***out, const FoundFile *file, const Type *schema, const TimeZone *zone, Arena *arena,
                     Error *error)
{
    ALLOC(*out, schema->field_count, arena, error);
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *field = &schema->fields[i];
        const StringPair *folder = find_folder(file, field->name);
        Value *value = NULL;
        if (!folder)
            continue;
        ALLOC(value, 1, arena, error);
        *value = NULL_VALUE;
        if (folder->value && !value_parse(value, field->type, text_of(folder->value), zone))
            return FAIL(error, STATUS_INVALID, "the folder %s=%s of %s holds no %s; rename it", field->name,
                        folder->value, file->path, type_name(field->type).text);
        (*out)[i] = value;
    }
    return STATUS_OK;
}
