#include "scan/text/json_rows.h"

#include <ctype.h>

#include "column/value_text.h"
#include "scan/text/values.h"

typedef struct {
    ResultBuilder *rows;
    const TextOptions *options;
    Arena *arena;
    Error *error;
} Adding;

static Status add_value(const Adding *adding, const Type *type, bool is_nullable, Text value);

static Status fail_kind(const Adding *adding, const Type *type, Text value)
{
    return FAIL_CLASS(adding->error, STATUS_INVALID, "MALFORMED_RECORD_IN_PARSING",
                      "%.*s is not the JSON of a %s; correct it", (int)MIN(value.size, 80),
                      value.size ? value.data : "", type_name(type).text);
}

static Status add_fields(const Adding *adding, const Type *type, Text object)
{
    Text *values = NULL, key, value;
    ALLOC(values, type->field_count, adding->arena, adding->error);
    JsonScan scan = json_scan(object, '{');
    for (ptrdiff_t index = -1; json_scan_next(&scan, &key, &value);) {
        bool is_next = (size_t)index + 1 < type->field_count && json_scan_equals(key, type->fields[index + 1].name);
        if (!is_next)
            TRY(json_scan_text(&key, key, adding->arena, adding->error));
        if (!is_next && strlen(key.data) < key.size)
            return FAIL(adding->error, STATUS_INVALID, "the key %s goes on after a NUL, which no name can hold",
                        key.data);
        index = is_next ? index + 1 : type_find_field(type, key.data);
        if (index < 0 || values[index].size)
            return FAIL(adding->error, STATUS_INVALID, "the key %.*s %s", TEXT_ARG(key),
                        index < 0 ? "is no field of the table's struct; add it to the table" : "comes twice; keep one");
        values[index] = value;
    }
    if (scan.failed)
        return fail_kind(adding, type, object);
    for (size_t i = 0; i < type->field_count; i++)
        TRY_IN(add_value(adding, type->fields[i].type, type->fields[i].nullable, values[i]), adding->error, "%s",
               type->fields[i].name);
    return STATUS_OK;
}

static Status add_items(const Adding *adding, const Type *type, Text items)
{
    const Field *last = &type->fields[type->field_count - 1];
    JsonScan scan = json_scan(items, type->id == TYPE_MAP ? '{' : '[');
    for (Text key, value; json_scan_next(&scan, &key, &value);) {
        if (type->id == TYPE_MAP)
            TRY(add_value(adding, type->fields[0].type, false, key));
        TRY(add_value(adding, last->type, last->nullable, value));
    }
    return scan.failed ? fail_kind(adding, type, items) : STATUS_OK;
}

static bool is_bare_value(Text word)
{
    Value parsed;
    return value_parse(&parsed, type_of(TYPE_DOUBLE), word, NULL) ||
           cell_infer(word, &(TextOptions){0}) == TYPE_BOOLEAN;
}

/* An object or array that is kept as text loses the indentation that it had in the file. */
static void drop_indentation(Text *json)
{
    char *text = (char *)json->data;
    size_t size = 0;
    bool is_quoted = false, is_escaped = false;
    if (!strpbrk(text, "\r\n"))
        return;
    for (const char *at = text; *at; at++) {
        is_quoted ^= *at == '"' && !is_escaped;
        is_escaped = *at == '\\' && !is_escaped;
        if (is_quoted || !isspace((uint8_t)*at))
            text[size++] = *at;
    }
    json->size = size;
}

static Status add_value(const Adding *adding, const Type *type, bool is_nullable, Text value)
{
    Value parsed = NULL_VALUE;
    if (adding->options->null_text && json_scan_equals(value, adding->options->null_text))
        value = (Text){0};
    if (!json_scan_is_null(value) && type_is_nested(type)) {
        result_begin(adding->rows);
        TRY((type->id == TYPE_STRUCT ? add_fields : add_items)(adding, type, value));
        result_end(adding->rows);
        return STATUS_OK;
    }
    if (!json_scan_is_null(value)) {
        Text text;
        bool is_bare = !strchr("\"{[", *value.data);
        if (is_bare && !is_bare_value(value))
            return fail_kind(adding, type, value);
        TRY(json_scan_text(&text, value, adding->arena, adding->error));
        if (!is_bare && !json_scan_is_string(value))
            drop_indentation(&text);
        TRY(cell_parse(&parsed, type, text, is_bare ? &(TextOptions){0} : adding->options, adding->error));
    }
    if (parsed.is_null && !is_nullable)
        return FAIL(adding->error, STATUS_INVALID, "it is missing or null, which the table doesn't allow");
    result_value(adding->rows, parsed);
    return STATUS_OK;
}

Status json_row_add(ResultBuilder *rows, const Type *type, Text object, const TextOptions *options, Arena *arena,
                    Error *error)
{
    return add_fields(&(Adding){.rows = rows, .options = options, .arena = arena, .error = error}, type, object);
}

Status fail_not_json(JsonScan scan, Error *error)
{
    int size = 0;
    while (size < MIN(scan.end - scan.at, 40) && scan.at[size] != '\r' && scan.at[size] != '\n')
        size++;
    return FAIL_CLASS(error, STATUS_INVALID, "MALFORMED_RECORD_IN_PARSING",
                      "the object is not JSON where it has `%.*s`. Keys and strings need double quotes, and commas go "
                      "only between values",
                      size, scan.at);
}

static Status check_value(Text value, int depth, Error *error)
{
    enum { MOST_CHECKED_DEPTH = 100 };
    if (json_scan_is_null(value) || json_scan_is_string(value) || depth > MOST_CHECKED_DEPTH)
        return STATUS_OK;
    if (*value.data != '{' && *value.data != '[')
        return is_bare_value(value)
                   ? STATUS_OK
                   : fail_not_json((JsonScan){.at = value.data, .end = value.data + value.size}, error);
    JsonScan scan = json_scan(value, *value.data);
    for (Text key, member; json_scan_next(&scan, &key, &member);)
        TRY(check_value(member, depth + 1, error));
    return scan.failed ? fail_not_json(scan, error) : STATUS_OK;
}

Status json_row_check(Text object, Error *error)
{
    return check_value(object, 0, error);
}
