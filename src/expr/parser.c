/* The cursor, its errors, and names, strings and types. */
#include "expr/parser.h"

#include <json-c/json.h>
#include <stdio.h>
#include <strings.h>
#include <utf8proc.h>

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Takes up the first token at or after `offset`, which is not before the present one. */
static void move_to(Parser *parser, size_t offset)
{
    const char *at = parser->token.text.data;
    parser->token = lex_token(parser->source, offset);
    for (; at < parser->token.text.data; at++) {
        parser->place.line += *at == '\n';
        parser->place.column = *at == '\n' ? 1 : parser->place.column + !continues_character(*at);
    }
}

Parser parser_on(Text source, Arena *arena, Error *error)
{
    if (!source.size)
        source = text_of("");
    Parser parser = {
        .source = source, .token.text = source, .place = {.line = 1, .column = 1}, .arena = arena, .error = error};
    move_to(&parser, 0);
    return parser;
}

void parser_skip_to(Parser *parser, size_t offset)
{
    /* Whole lines are only counted, which is much faster than moving over them. */
    const char *at = parser->token.text.data, *end = parser->source.data + offset;
    const char *last_break = at < end ? memrchr(at, '\n', (size_t)(end - at)) : NULL;
    uint32_t line_count = 0;
    for (; last_break && at < last_break; at++)
        line_count += *at == '\n';
    parser->place.line += line_count;
    parser->token.text.data = at;
    parser->previous_end = offset;
    move_to(parser, offset);
}

size_t parser_offset(const Parser *parser)
{
    return (size_t)(parser->token.text.data - parser->source.data);
}

/* Goes on after the first `size` bytes of the next token. */
static void advance_by(Parser *parser, size_t size)
{
    parser->previous_end = parser_offset(parser) + size;
    move_to(parser, parser->previous_end);
}

void parser_advance(Parser *parser)
{
    advance_by(parser, parser->token.text.size);
}

Token parser_peek(const Parser *parser, size_t ahead)
{
    Parser copy = *parser;
    while (ahead--)
        parser_advance(&copy);
    return copy.token;
}

Text parser_text_since(const Parser *parser, size_t offset)
{
    return (Text){parser->source.data + offset, MAX(parser->previous_end, offset) - offset};
}

bool parser_accept(Parser *parser, const char *words)
{
    Parser ahead = *parser;
    while (*words) {
        size_t size = strcspn(words, " ");
        Token token = ahead.token;
        if ((token.kind != TOKEN_WORD && token.kind != TOKEN_SYMBOL) || token.text.size != size ||
            strncasecmp(token.text.data, words, size) != 0)
            return false;
        parser_advance(&ahead);
        words += size + (words[size] == ' ');
    }
    *parser = ahead;
    return true;
}

bool parser_at(const Parser *parser, const char *words)
{
    Parser copy = *parser;
    return parser_accept(&copy, words);
}

Status parser_expect(Parser *parser, const char *words)
{
    return parser_accept(parser, words) ? STATUS_OK : PARSE_FAIL(parser, "expected %s", words);
}

/* A few whole characters of the line, from `offset`. */
static Text nearby_text(Text source, size_t offset)
{
    enum { SHOWN_BYTES = 40 };
    size_t end = offset;
    while (end < source.size && source.data[end] != '\n' && source.data[end] != '\r' &&
           (end - offset < SHOWN_BYTES || (end - offset < SHOWN_BYTES + 3 && continues_character(source.data[end]))))
        end++;
    return (Text){source.data + offset, end - offset};
}

void parser_set_error(const Parser *parser, Status status, const char *error_class, const char *format, ...)
{
    char cause[sizeof parser->error->message - 128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    size_t line = parser->place.line, column = parser->place.column;
    Text nearby = nearby_text(parser->source, parser_offset(parser));
    if (parser->token.kind == TOKEN_END)
        error_set(parser->error, status, error_class, "line %zu, column %zu, at the end: %s", line, column, cause);
    else
        error_set(parser->error, status, error_class, "line %zu, column %zu, near \"%.*s\": %s", line, column,
                  TEXT_ARG(nearby),
                  parser->token.kind == TOKEN_UNCLOSED ? "this quote or comment is never closed" : cause);
    if (parser->place.is_in_script) {
        parser->error->line = (uint32_t)line;
        parser->error->column = (uint32_t)column;
    }
}

Status parser_enter(Parser *parser)
{
    if (parser->depth >= MAX_EXPR_DEPTH)
        return PARSE_FAIL(parser, "nested more than %d levels deep; write it more simply", MAX_EXPR_DEPTH);
    parser->depth++;
    return STATUS_OK;
}

void parser_leave(Parser *parser)
{
    parser->depth--;
}

/* ---- Names ---- */

static bool is_name(Token token)
{
    return token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED_NAME;
}

bool parser_at_name(const Parser *parser)
{
    return is_name(parser->token);
}

Status parse_name(Parser *parser, const char **out)
{
    Text text = parser->token.text;
    if (!parser_at_name(parser))
        return PARSE_FAIL(parser, "expected a name");
    if (!text_is_utf8(text) || memchr(text.data, 0, text.size))
        return PARSE_FAIL(parser, "a name must be valid UTF-8 without NUL characters");
    char *name;
    ALLOC(name, text.size + 1, parser->arena, parser->error);
    token_name(name, parser->token);
    *out = name;
    parser_advance(parser);
    return STATUS_OK;
}

Status parse_path(Parser *parser, StringList *out)
{
    *out = (StringList){0};
    do {
        const char *name;
        if (out->count >= MAX_EXPR_DEPTH)
            return PARSE_FAIL(parser, "a name has at most %d parts", MAX_EXPR_DEPTH);
        TRY(parse_name(parser, &name));
        PUSH(*out, parser->arena, parser->error, name);
    } while (token_is(parser->token, ".") && is_name(parser_peek(parser, 1)) && parser_accept(parser, "."));
    return STATUS_OK;
}

/* ---- Strings ---- */

/* The number that `count` digits at `at` spell, or -1. */
static int64_t number_at(Text text, size_t at, size_t count, int base)
{
    int64_t value = 0;
    for (size_t i = at; i < at + count; i++) {
        int digit = i < text.size ? hex_digit_value(text.data[i]) : -1;
        if (digit < 0 || digit >= base)
            return -1;
        value = value * base + digit;
    }
    return value;
}

/* The character that the numeric escape after the backslash at `*at` stands for, or -1. Moves to its last byte. */
static int64_t take_numeric_escape(Text text, size_t *at)
{
    char kind = text.data[*at + 1];
    size_t digits = kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
    int64_t code = digits ? number_at(text, *at + 2, digits, 16) : number_at(text, *at + 1, 3, 8);
    if (code < 0 || (!digits && code > 127))
        return -1;
    *at += digits ? digits + 1 : 3;
    if (code >= 0xd800 && code < 0xdc00 && text_starts_with((Text){text.data + *at + 1, text.size - *at - 1}, "\\u")) {
        int64_t low = number_at(text, *at + 3, 4, 16);
        if (low >= 0xdc00 && low < 0xe000) {
            *at += 6;
            return 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
        }
    }
    return code <= 0x10ffff && utf8proc_codepoint_valid((int32_t)code) ? code : '?';
}

/* Writes no more bytes than the token has, and returns the new end. */
static char *unescape(char *out, Text token)
{
    static const char letters[] = "0bnrtZ", meanings[] = "\0\b\n\r\t\x1a";
    char quote = token.data[token.size - 1];
    if (token.data[0] != quote)
        return mempcpy(out, token.data + 2, token.size - 3);
    Text text = {token.data + 1, token.size - 2};
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != '\\') {
            *out++ = text.data[i];
            i += text.data[i] == quote;
            continue;
        }
        int64_t code = take_numeric_escape(text, &i);
        if (code >= 0) {
            out += utf8proc_encode_char((int32_t)code, (uint8_t *)out);
            continue;
        }
        char escaped = text.data[++i];
        const char *letter = memchr(letters, escaped, sizeof letters - 1);
        if (escaped == '%' || escaped == '_') /* kept for LIKE */
            *out++ = '\\';
        *out++ = (char)(letter ? meanings[letter - letters] : escaped);
    }
    return out;
}

Status parse_text(Parser *parser, Text *out)
{
    if (parser->token.kind != TOKEN_STRING)
        return PARSE_FAIL(parser, "expected a string in quotes");
    size_t size = 0;
    for (Parser ahead = *parser; ahead.token.kind == TOKEN_STRING; parser_advance(&ahead))
        size += ahead.token.text.size;
    char *start;
    ALLOC(start, size + 1, parser->arena, parser->error);
    char *end = start;
    for (; parser->token.kind == TOKEN_STRING; parser_advance(parser)) {
        if (!text_is_utf8(parser->token.text))
            return PARSE_FAIL(parser, "a string must be valid UTF-8; write other bytes as X'...'");
        end = unescape(end, parser->token.text);
    }
    *out = (Text){start, (size_t)(end - start)};
    return STATUS_OK;
}

Status parse_string(Parser *parser, const char **out)
{
    Parser start = *parser;
    Text text;
    TRY(parse_text(parser, &text));
    if (strlen(text.data) != text.size)
        return PARSE_FAIL(&start, "this string can't hold a NUL character");
    *out = text.data;
    return STATUS_OK;
}

Status parse_integer(Parser *parser, int64_t *out)
{
    bool is_negative = !parser_accept(parser, "+") && parser_accept(parser, "-");
    if (parser->token.kind != TOKEN_NUMBER || !parse_int64(parser->token.text, out))
        return PARSE_FAIL(parser, "expected a whole number of at most 64 bits");
    *out *= is_negative ? -1 : 1;
    parser_advance(parser);
    return STATUS_OK;
}

/* ---- Types ---- */

static Status parse_type_at(Parser *parser, const Type **out, int depth);

/* The > that closes a type may be the first of several that were read as one symbol. */
static Status expect_closing_angle(Parser *parser)
{
    if (parser->token.kind != TOKEN_SYMBOL || parser->token.text.data[0] != '>')
        return PARSE_FAIL(parser, "expected >");
    advance_by(parser, 1);
    return STATUS_OK;
}

static Status parse_field_comment(Parser *parser, Field *field)
{
    const char *comment;
    TRY(parse_string(parser, &comment));
    json_object *string = json_object_new_string(comment);
    const char *json = string ? json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE) : NULL;
    field->metadata_json = json ? arena_printf(parser->arena, "{\"comment\":%s}", json) : NULL;
    json_object_put(string);
    NEED(field->metadata_json, parser->arena, parser->error);
    return STATUS_OK;
}

static Status parse_struct_type(Parser *parser, const Type **out, int depth)
{
    FieldList fields = {0};
    if (!parser_accept(parser, "<>")) {
        TRY(parser_expect(parser, "<"));
        while (fields.count ? parser_accept(parser, ",") : parser_at_name(parser)) {
            Field field = {0};
            TRY(parse_name(parser, &field.name));
            parser_accept(parser, ":");
            TRY(parse_type_at(parser, &field.type, depth + 1));
            field.nullable = !parser_accept(parser, "NOT NULL");
            if (parser_accept(parser, "COMMENT"))
                TRY(parse_field_comment(parser, &field));
            PUSH(fields, parser->arena, parser->error, field);
        }
        TRY(expect_closing_angle(parser));
    }
    return type_struct(out, fields.items, fields.count, parser->arena, parser->error);
}

static Status parse_collection_type(Parser *parser, const Type **out, bool is_map, int depth)
{
    const Type *key = NULL, *element;
    TRY(parser_expect(parser, "<"));
    if (is_map) {
        TRY(parse_type_at(parser, &key, depth + 1));
        TRY(parser_expect(parser, ","));
    }
    TRY(parse_type_at(parser, &element, depth + 1));
    TRY(expect_closing_angle(parser));
    return is_map ? type_map(out, key, element, true, parser->arena, parser->error)
                  : type_array(out, element, true, parser->arena, parser->error);
}

static Status parse_decimal_type(Parser *parser, const Type **out)
{
    Parser start = *parser;
    int64_t precision = 10, scale = 0;
    if (parser_accept(parser, "(")) {
        TRY(parse_integer(parser, &precision));
        if (parser_accept(parser, ","))
            TRY(parse_integer(parser, &scale));
        TRY(parser_expect(parser, ")"));
    }
    if (precision < 1 || precision > MAX_DECIMAL_PRECISION || scale < 0 || scale > precision)
        return PARSE_FAIL(&start, "a decimal has a precision of 1 to 38, and a scale of 0 up to its precision");
    return type_decimal(out, (int)precision, (int)scale, parser->arena, parser->error);
}

static Status parse_type_at(Parser *parser, const Type **out, int depth)
{
    static const struct {
        const char *name;
        TypeId id;
    } simple[] = {
        {"VOID", TYPE_VOID},
        {"BOOLEAN", TYPE_BOOLEAN},
        {"TINYINT", TYPE_BYTE},
        {"BYTE", TYPE_BYTE},
        {"SMALLINT", TYPE_SHORT},
        {"SHORT", TYPE_SHORT},
        {"INT", TYPE_INT},
        {"INTEGER", TYPE_INT},
        {"BIGINT", TYPE_LONG},
        {"LONG", TYPE_LONG},
        {"FLOAT", TYPE_FLOAT},
        {"REAL", TYPE_FLOAT},
        {"DOUBLE", TYPE_DOUBLE},
        {"DATE", TYPE_DATE},
        {"TIMESTAMP WITHOUT TIME ZONE", TYPE_TIMESTAMP_NTZ},
        {"TIMESTAMP", TYPE_TIMESTAMP},
        {"TIMESTAMP_LTZ", TYPE_TIMESTAMP},
        {"TIMESTAMP_NTZ", TYPE_TIMESTAMP_NTZ},
        {"STRING", TYPE_STRING},
        {"BINARY", TYPE_BINARY},
    };
    if (depth >= MAX_TYPE_DEPTH)
        return PARSE_FAIL(parser, "a type is nested at most %d levels deep", MAX_TYPE_DEPTH);
    for (size_t i = 0; i < COUNT_OF(simple); i++)
        if (parser_accept(parser, simple[i].name)) {
            *out = type_of(simple[i].id);
            return STATUS_OK;
        }
    if (parser_accept(parser, "DECIMAL") || parser_accept(parser, "DEC") || parser_accept(parser, "NUMERIC"))
        return parse_decimal_type(parser, out);
    if (parser_accept(parser, "VARCHAR") || parser_accept(parser, "CHAR") || parser_accept(parser, "CHARACTER")) {
        int64_t length;
        *out = type_of(TYPE_STRING);
        TRY(parser_expect(parser, "("));
        TRY(parse_integer(parser, &length));
        return parser_expect(parser, ")");
    }
    *out = type_variant();
    if (parser_accept(parser, "VARIANT"))
        return STATUS_OK;
    if (parser_accept(parser, "STRUCT"))
        return parse_struct_type(parser, out, depth);
    bool is_map = parser_accept(parser, "MAP");
    if (is_map || parser_accept(parser, "ARRAY"))
        return parse_collection_type(parser, out, is_map, depth);
    parser_set_error(parser, STATUS_INVALID, parser_at_name(parser) ? "UNSUPPORTED_DATATYPE" : "PARSE_SYNTAX_ERROR",
                     "expected a type: BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p,s), DATE, "
                     "TIMESTAMP, TIMESTAMP_NTZ, STRING, BINARY, VARIANT, STRUCT<...>, ARRAY<...> or MAP<...>");
    return STATUS_INVALID;
}

Status parse_type(Parser *parser, const Type **out)
{
    return parse_type_at(parser, out, 0);
}

void parser_skip_enclosed(Parser *parser)
{
    size_t depth = 0;
    do {
        depth += parser_at(parser, "(");
        depth -= parser_at(parser, ")");
        parser_advance(parser);
    } while (depth && parser->token.kind != TOKEN_END);
}
