#include "expr/functions/json_text.h"

#include <ctype.h>
#include <math.h>

#include "base/json.h"
#include "column/value_text.h"
#include "expr/functions/characters.h"

enum { MAX_JSON_TEXT_DEPTH = 1000 };

/* Takes digits off the text, and says whether there were any. */
static bool take_digits(Text *text)
{
    size_t size = 0;
    while (size < text->size && isdigit((unsigned char)text->data[size]))
        size++;
    *text = text_after(*text, size);
    return size > 0;
}

static bool take_one_of(Text *text, const char *letters)
{
    bool is_found = text->size && *text->data && strchr(letters, *text->data);
    *text = text_after(*text, is_found);
    return is_found;
}

bool json_names_non_number(Text word)
{
    static const char *const names[] = {"NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(word, text_of(names[i])))
            return true;
    return false;
}

static bool is_valid_word(Text word, JsonDialect dialect)
{
    Text rest = word;
    take_one_of(&rest, "-");
    if (take_one_of(&rest, "0") || take_digits(&rest)) {
        if (take_one_of(&rest, ".") && !take_digits(&rest))
            return false;
        if (!take_one_of(&rest, "eE"))
            return !rest.size;
        take_one_of(&rest, "+-");
        return take_digits(&rest) && !rest.size;
    }
    return text_equal(word, text_of("true")) || text_equal(word, text_of("false")) || json_scan_is_null(word) ||
           (dialect == JSON_WITH_NON_NUMBERS && json_names_non_number(word));
}

static bool is_valid_string(Text quoted, JsonDialect dialect)
{
    for (size_t i = 0; dialect != JSON_WITH_CONTROLS && i < quoted.size; i++)
        if ((uint8_t)quoted.data[i] < ' ')
            return false;
    const char *end = quoted.data + quoted.size;
    for (const char *at = quoted.data; at < end && (at = memchr(at, '\\', (size_t)(end - at))); at += 2) {
        if (!at[1] || !strchr("\"\\/bfnrtu", at[1]))
            return false;
        for (size_t i = 0; at[1] == 'u' && i < 4; i++)
            if (!isxdigit((unsigned char)at[2 + i])) /* at the latest, the closing quote is not */
                return false;
    }
    return true;
}

static bool is_valid(Text value, JsonDialect dialect, int depth)
{
    if (*value.data != '{' && *value.data != '[')
        return json_scan_is_string(value) ? is_valid_string(value, dialect) : is_valid_word(value, dialect);
    JsonScan scan = json_scan(value, *value.data);
    for (Text key = {0}, member; json_scan_next(&scan, &key, &member);)
        if (depth == MAX_JSON_TEXT_DEPTH || (key.size && !is_valid_string(key, dialect)) ||
            !is_valid(member, dialect, depth + 1))
            return false;
    return !scan.failed;
}

static Text first_valid_value(Text text, JsonDialect dialect)
{
    Text value;
    if (!text.size)
        return text;
    /* As if it were the first element of an array. */
    JsonScan scan = {.at = text.data, .end = text.data + text.size};
    return json_scan_next(&scan, NULL, &value) && is_valid(value, dialect, 0) ? value : (Text){0};
}

static void put_with_double_quotes(Buffer *out, Text text)
{
    char open_quote = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '\\' && open_quote && i + 1 < text.size) {
            bool is_quote = text.data[++i] == '\'';
            buffer_append(out, text.data + i - !is_quote, 1 + !is_quote);
        } else if (open_quote ? c == open_quote : c == '"' || c == '\'') {
            open_quote = open_quote ? (char)0 : c;
            buffer_append_byte(out, '"');
        } else {
            buffer_append(out, "\\", c == '"');
            buffer_append_byte(out, c);
        }
    }
}

Status json_first_value(Text *out, Text text, JsonDialect dialect, Call *call)
{
    *out = first_valid_value(text, dialect);
    if (out->size || !text.size || !memchr(text.data, '\'', text.size))
        return STATUS_OK;
    put_with_double_quotes(call->buffer, text);
    TRY(buffer_take_text(call->buffer, &text, call->arena, call->error));
    *out = first_valid_value(text, dialect);
    return STATUS_OK;
}

Status json_string_content(Text *out, Text quoted, Call *call)
{
    *out = (Text){quoted.data + 1, quoted.size - 2};
    return memchr(quoted.data, '\\', quoted.size) ? json_scan_text(out, quoted, call->arena, call->error) : STATUS_OK;
}

/* Unlike json_put_text, this uses the short escapes. */
static void put_string(Buffer *out, Text text)
{
    static const char letters[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    json_open(out, NULL, '"');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte < sizeof letters && letters[byte])
            buffer_append(out, (char[]){'\\', letters[byte]}, 2);
        else if (byte < ' ')
            buffer_printf(out, "\\u%04X", byte);
        else
            buffer_append_byte(out, byte);
    }
    json_close(out, '"');
}

static Status put_scalar(Text value, Call *call)
{
    ValueText space;
    Value number;
    if (json_scan_is_string(value)) {
        TRY(json_string_content(&value, value, call));
        put_string(call->buffer, value);
    } else if (json_is_integer(value) || !value_parse(&number, type_of(TYPE_DOUBLE), value, NULL)) {
        json_put_raw(call->buffer, NULL, text_equal(value, text_of("-0")) ? text_of("0") : value);
    } else {
        value = value_format(&space, type_of(TYPE_DOUBLE), number, NULL);
        (isfinite(number.real) ? json_put_raw : json_put_text)(call->buffer, NULL, value);
    }
    return STATUS_OK;
}

Status json_put_compact(Text value, Call *call)
{
    if (*value.data != '{' && *value.data != '[')
        return put_scalar(value, call);
    JsonScan scan = json_scan(value, *value.data);
    json_open(call->buffer, NULL, *value.data);
    for (Text key, member; json_scan_next(&scan, &key, &member);) {
        if (scan.is_object) {
            TRY(put_scalar(key, call));
            buffer_append_byte(call->buffer, ':');
        }
        TRY(json_put_compact(member, call));
    }
    json_close(call->buffer, scan.is_object ? '}' : ']');
    return STATUS_OK;
}
