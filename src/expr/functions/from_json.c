/* from_json. The texts of a column's values are found for all rows, and then converted together; a struct, an array or
 * a map hands its members' texts on in the same way.
 *
 * As in Spark, a value that doesn't suit its type becomes NULL. So does an array or a map that holds such a value
 * directly, while a struct keeps its other fields. Any of this makes the row a bad one, which is an error in the mode
 * FAILFAST.
 */
#include <ctype.h>
#include <strings.h>

#include "column/value_text.h"
#include "expr/functions/characters.h"
#include "expr/functions/json_text.h"
#include "expr/functions/lists.h"
#include "expr/parser.h"

/* From the best to the worst. */
typedef enum { JSON_FITS, JSON_FITS_PARTLY, JSON_MISFITS } JsonFit;

typedef struct {
    bool fails_fast;
    const char *corrupt_column;
    /* For the types that another function reads: that function on a column of strings. */
    const BoundExpr *readers[TYPE_MAP + 1];
} JsonReading;

/* The texts of one column. An empty one is a value that is missing. */
typedef struct {
    Text *texts;
    uint8_t *fits; /* a JsonFit for each */
    size_t count;
} JsonColumn;

static Status convert_column(Vector *out, const Type *type, JsonColumn column, Call *call);

static Status column_init(JsonColumn *out, size_t count, Call *call)
{
    out->count = count;
    ALLOC(out->texts, count, call->arena, call->error);
    ALLOC(out->fits, count, call->arena, call->error);
    return STATUS_OK;
}

/* ---- Primitive values ---- */

static bool is_number(Text json)
{
    return isdigit((unsigned char)json.data[json.size > 1 && *json.data == '-']);
}

static bool names_zone(Text time)
{
    enum { DATE_BYTES = sizeof "2000-01-01" };
    for (size_t i = DATE_BYTES; i < time.size; i++)
        if (!isdigit((unsigned char)time.data[i]) && !strchr(":. ", time.data[i]))
            return true;
    return false;
}

/* `text` is the JSON, or a string's content. */
static bool parse_primitive(Value *out, const Type *type, Text json, Text text, const TimeZone *zone)
{
    bool is_string = json_scan_is_string(json), suits;
    if (type->id == TYPE_TIMESTAMP && json_is_integer(json))
        return parse_int64(json, &out->integer) &&
               !__builtin_mul_overflow(out->integer, MICROS_PER_SECOND, &out->integer);
    if (type->id == TYPE_BOOLEAN)
        suits = *json.data == 't' || *json.data == 'f';
    else if (type_is_integer(type))
        suits = json_is_integer(json);
    else if (type_is_floating(type))
        suits = is_number(json) || json_names_non_number(text);
    else if (type->id == TYPE_DECIMAL)
        suits = is_number(json) || is_string;
    else
        suits = is_string && type->id != TYPE_VOID && (type->id != TYPE_TIMESTAMP_NTZ || !names_zone(text));
    if (!suits || value_parse(out, type, text_equal(json, text_of("-0")) ? text_of("0") : text, zone))
        return suits;
    return type->id == TYPE_DATE && value_parse(out, type_of(TYPE_INT), text, NULL); /* days since 1970 */
}

static Status convert_primitives(Vector *out, const Type *type, JsonColumn column, Call *call)
{
    TRY(vector_init_nullable(out, type, column.count, call->arena, call->error));
    for (size_t i = 0; i < column.count; i++) {
        Text json = column.texts[i], text = json;
        Value value = {.is_null = json_scan_is_null(json)};
        if (json_scan_is_string(json))
            TRY(json_string_content(&text, json, call));
        if (!value.is_null && type->id == TYPE_STRING && !json_scan_is_string(json)) {
            TRY(json_put_compact(json, call));
            TRY(call_return_buffer(&value, call));
        } else if (!value.is_null && !parse_primitive(&value, type, json, text, call->expr->zone)) {
            value = NULL_VALUE;
            column.fits[i] = JSON_MISFITS;
        }
        vector_set(out, i, value);
    }
    return STATUS_OK;
}

static Status convert_by_reader(Vector *out, const BoundExpr *reader, JsonColumn column, Call *call)
{
    Vector strings, rows = {.count = column.count, .children = &strings};
    TRY(vector_init_nullable(&strings, type_of(TYPE_STRING), column.count, call->arena, call->error));
    for (size_t i = 0; i < column.count; i++) {
        if (reader->type->is_variant)
            strings.texts[i] = column.texts[i];
        else if (json_scan_is_string(column.texts[i]))
            TRY(json_string_content(&strings.texts[i], column.texts[i], call));
        strings.nulls[i] = !strings.texts[i].data;
    }
    TRY(bound_evaluate(out, reader, &rows, (BatchPlace){0}, call->arena, call->error));
    for (size_t i = 0; i < column.count; i++)
        if (vector_is_null(out, i) && !json_scan_is_null(column.texts[i]))
            column.fits[i] = JSON_MISFITS;
    return STATUS_OK;
}

/* ---- Nested values ---- */

/* The scan has failed when the row is NULL. */
static JsonScan enter_row(Vector *out, JsonColumn column, size_t row, char bracket)
{
    JsonScan scan = json_scan(column.texts[row], bracket);
    out->nulls[row] = scan.failed;
    if (scan.failed && !json_scan_is_null(column.texts[row]))
        column.fits[row] = JSON_MISFITS;
    return scan;
}

/* Keys usually come in the order of the fields, so the search starts at `first`. Case matters. */
static ptrdiff_t field_of_key(const Type *type, Text key, size_t first)
{
    for (size_t i = 0; i < type->field_count; i++) {
        size_t field = (first + i) % type->field_count;
        if (json_scan_equals(key, type->fields[field].name))
            return (ptrdiff_t)field;
    }
    return -1;
}

static Status convert_structs(Vector *out, const Type *type, JsonColumn column, Call *call)
{
    JsonColumn *fields;
    *out = (Vector){.type = type, .count = column.count};
    ALLOC(out->nulls, column.count, call->arena, call->error);
    ALLOC(out->children, type->field_count, call->arena, call->error);
    ALLOC(fields, type->field_count, call->arena, call->error);
    for (size_t i = 0; i < type->field_count; i++)
        TRY(column_init(&fields[i], column.count, call));
    for (size_t row = 0; row < column.count; row++) {
        JsonScan scan = enter_row(out, column, row, '{');
        size_t next = 0;
        for (Text key, value; json_scan_next(&scan, &key, &value);) {
            ptrdiff_t field = field_of_key(type, key, next);
            if (field >= 0) {
                fields[field].texts[row] = value;
                next = (size_t)field + 1;
            }
        }
    }
    for (size_t i = 0; i < type->field_count; i++) {
        TRY(convert_column(&out->children[i], type->fields[i].type, fields[i], call));
        for (size_t row = 0; row < column.count; row++)
            if (fields[i].fits[row])
                column.fits[row] = JSON_FITS_PARTLY;
    }
    return STATUS_OK;
}

static Status convert_lists(Vector *out, const Type *type, JsonColumn column, Call *call)
{
    TextList keys = {0}, values = {0};
    TRY(vector_init_nullable(out, type, column.count, call->arena, call->error));
    for (size_t row = 0; row < column.count; row++) {
        JsonScan scan = enter_row(out, column, row, type->id == TYPE_MAP ? '{' : '[');
        for (Text key, value; json_scan_next(&scan, &key, &value);) {
            if (scan.is_object)
                PUSH(keys, call->arena, call->error, key);
            PUSH(values, call->arena, call->error, value);
        }
        out->offsets[row + 1] = (uint32_t)values.count;
    }
    JsonColumn members = {.count = values.count};
    ALLOC(members.fits, members.count, call->arena, call->error);
    for (size_t i = 0; i < type->field_count; i++) {
        members.texts = i + 1 < type->field_count ? keys.items : values.items;
        TRY(convert_column(&out->children[i], type->fields[i].type, members, call));
    }
    uint32_t *kept;
    bool drops_any = false;
    ALLOC_RAW(kept, column.count, call->arena, call->error);
    for (size_t row = 0; row < column.count; row++) {
        for (size_t i = out->offsets[row]; i < out->offsets[row + 1]; i++)
            column.fits[row] = MAX(column.fits[row], members.fits[i]);
        kept[row] = column.fits[row] == JSON_MISFITS ? NO_ROW : (uint32_t)row;
        drops_any |= kept[row] == NO_ROW;
    }
    return drops_any ? vector_take_or_null(out, out, kept, column.count, call->arena, call->error) : STATUS_OK;
}

static Status convert_column(Vector *out, const Type *type, JsonColumn column, Call *call)
{
    const JsonReading *reading = call->expr->state;
    if (type->id == TYPE_STRUCT && !type->is_variant)
        return convert_structs(out, type, column, call);
    if (reading->readers[type->id])
        return convert_by_reader(out, reading->readers[type->id], column, call);
    return (type_is_nested(type) ? convert_lists : convert_primitives)(out, type, column, call);
}

/* ---- Whole rows ---- */

/* A struct is NULL only for a row without any text, and an object may stand for an array of one struct. */
static Status find_row_value(JsonColumn column, uint8_t *is_bad, size_t row, Text text, Call *call)
{
    const Type *type = call->expr->type;
    Text *value = &column.texts[row];
    if (!text_trim(text).size)
        return STATUS_OK;
    TRY(json_first_value(value, text, JSON_WITH_NON_NUMBERS, call));
    bool is_object = value->size && *value->data == '{';
    is_bad[row] = type->is_variant ? !value->size : type->id == TYPE_STRUCT ? !is_object : json_scan_is_null(*value);
    if (is_bad[row] && type_has_columns(type))
        *value = text_of("{}");
    if (!is_object || type->id != TYPE_ARRAY || !type_has_columns(type->fields->type))
        return STATUS_OK;
    buffer_append_byte(call->buffer, '[');
    append_text(call->buffer, *value);
    buffer_append_byte(call->buffer, ']');
    return buffer_take_text(call->buffer, value, call->arena, call->error);
}

static Status from_json(Vector *out, const Vector *args, Call *call)
{
    const JsonReading *reading = call->expr->state;
    const Type *type = call->expr->type;
    JsonColumn column;
    uint8_t *is_bad;
    Vector *corrupt = NULL;
    TRY(column_init(&column, call->count, call));
    ALLOC(is_bad, call->count, call->arena, call->error);
    for (size_t row = 0; row < call->count; row++)
        TRY(find_row_value(column, is_bad, row, args->texts[row], call));
    TRY(convert_column(out, type, column, call));
    for (size_t i = 0; type_has_columns(type) && i < type->field_count; i++)
        if (strcmp(type->fields[i].name, reading->corrupt_column) == 0 && type->fields[i].type->id == TYPE_STRING)
            corrupt = &out->children[i];
    for (size_t row = 0; row < call->count; row++) {
        bool has_failed = is_bad[row] || column.fits[row];
        if (has_failed && reading->fails_fast)
            return REJECT(call, "MALFORMED_RECORD_IN_PARSING",
                          "'%.*s' is not the JSON of a %s; correct it, or leave out the mode FAILFAST to get NULLs",
                          SHOWN(args->texts[row]), type_name(type).text);
        if (corrupt)
            vector_set(corrupt, row, has_failed ? vector_get(args, row) : NULL_VALUE);
    }
    return STATUS_OK;
}

/* ---- Binding ---- */

/* The type as a result has it, with NULLs allowed everywhere. */
static Status allow_nulls(const Type **type, Binder *binder)
{
    Field *fields;
    size_t count = (*type)->field_count;
    if (!count || (*type)->is_variant)
        return STATUS_OK;
    bool is_map = (*type)->id == TYPE_MAP;
    if (is_map && (*type)->fields->type->id != TYPE_STRING)
        return MISMATCH(binder, "the keys of a map in JSON are strings; write MAP<STRING, ...>");
    ALLOC(fields, count, binder->arena, binder->error);
    for (size_t i = 0; i < count; i++) {
        fields[i] = (*type)->fields[i];
        fields[i].nullable = !is_map || i;
        TRY(allow_nulls(&fields[i].type, binder));
    }
    return type_with_fields(type, *type, fields, count, binder->arena, binder->error);
}

/* A type, or the fields of a struct without STRUCT<> around them. */
static Status parse_schema(const Type **out, Text text, Binder *binder)
{
    if (text_starts_with(text_trim(text), "{"))
        return REFUSE(binder, "a schema in JSON is not supported; write it as in 'id BIGINT, tags ARRAY<STRING>'");
    Parser parser = parser_on(text, binder->arena, binder->error);
    if (parse_type(&parser, out) != STATUS_OK || parser.token.kind != TOKEN_END) {
        const char *wrapped = arena_printf(binder->arena, "STRUCT<%.*s>", TEXT_ARG(text));
        NEED(wrapped, binder->arena, binder->error);
        parser = parser_on(text_of(wrapped), binder->arena, binder->error);
        TRY_IN(parse_type(&parser, out), binder->error, "reading the schema as %s", wrapped);
        if (parser.token.kind != TOKEN_END)
            return PARSE_FAIL(&parser, "expected the end of the schema");
    }
    if (!type_is_nested(*out))
        return MISMATCH(binder, "the schema must be a struct, an array or a map, as in 'id BIGINT, name STRING'");
    return allow_nulls(out, binder);
}

/* `sql` reads the string :a, by the pattern :b. */
static Status bind_reader(JsonReading *reading, TypeId id, const char *sql, Text pattern, Binder *binder)
{
    const BoundExpr *args[2];
    BoundExpr node = {.args = args, .arg_count = COUNT_OF(args)};
    TRY(bound_column(&args[0], 0, type_of(TYPE_STRING), binder->arena, binder->error));
    TRY(bind_value(&args[1], TYPE_STRING, (Value){.text = pattern}, binder));
    TRY(node_define(&node, sql, binder));
    node.is_try = true;
    return node_finish(&reading->readers[id], node, binder);
}

static bool is_word(Text text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

static Status set_option(JsonReading *reading, Text key, Text value, Binder *binder)
{
    if (is_word(key, "dateFormat"))
        return bind_reader(reading, TYPE_DATE, "try_to_date(:a, :b)", value, binder);
    if (is_word(key, "timestampFormat"))
        return bind_reader(reading, TYPE_TIMESTAMP, "try_to_timestamp(:a, :b)", value, binder);
    if (is_word(key, "timestampNTZFormat"))
        return bind_reader(reading, TYPE_TIMESTAMP_NTZ, "to_timestamp_ntz(:a, :b)", value, binder);
    if (is_word(key, "columnNameOfCorruptRecord")) {
        NEED(reading->corrupt_column = arena_copy(binder->arena, value.data, value.size), binder->arena, binder->error);
        return STATUS_OK;
    }
    if (!is_word(key, "mode"))
        return REFUSE(binder,
                      "the option %.*s is not supported; from_json takes mode, dateFormat, timestampFormat, "
                      "timestampNTZFormat and columnNameOfCorruptRecord",
                      SHOWN(key));
    reading->fails_fast = is_word(value, "FAILFAST");
    if (reading->fails_fast || is_word(value, "PERMISSIVE"))
        return STATUS_OK;
    return REJECT(binder, "PARSE_MODE_UNSUPPORTED", "the mode is PERMISSIVE or FAILFAST, not %.*s", SHOWN(value));
}

static Status set_options(JsonReading *reading, const BoundExpr *options, Binder *binder)
{
    const Vector *map = options->state;
    if (!bound_is(options, FORM_CONSTANT) || options->type->fields[0].type->id != TYPE_STRING ||
        options->type->fields[1].type->id != TYPE_STRING)
        return REJECT(binder, "INVALID_OPTIONS", "the options are a map of constant strings: map('mode', 'FAILFAST')");
    for (size_t i = map->offsets[0]; i < map->offsets[1]; i++)
        TRY(set_option(reading, map->children[0].texts[i], map->children[1].texts[i], binder));
    return STATUS_OK;
}

/* unbase64 passes over any stray character, and JSON only over spaces and line breaks, which :b matches. */
#define STRICT_BASE64                                                                                                \
    "if(regexp_replace(:a, :b, '') RLIKE '^[A-Za-z0-9+/]*+={0,2}$' AND length(regexp_replace(:a, :b, '')) % 4 = 0, " \
    "unbase64(:a), NULL)"

static Status bind_from_json(BoundExpr *node, Binder *binder)
{
    Value schema;
    JsonReading *reading;
    TRY(node_constant(&schema, node, 1, "the schema", binder));
    TRY(parse_schema(&node->type, schema.text, binder));
    ALLOC(reading, 1, binder->arena, binder->error);
    reading->corrupt_column = "_corrupt_record";
    TRY(bind_reader(reading, TYPE_BINARY, STRICT_BASE64, text_of("[\\x00- ]"), binder));
    TRY(bind_reader(reading, TYPE_STRUCT, "try_parse_json(:a)", text_of(""), binder));
    if (node->arg_count > 2)
        TRY(set_options(reading, node->args[2], binder));
    node->state = reading;
    node->arg_count = 1;
    return STATUS_OK;
}

const Function from_json_functions[] = {
    {"from_json", "ss|m>?", .batch = from_json, .bind = bind_from_json},
    {0},
};
