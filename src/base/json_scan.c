#include "base/json_scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "base/system.h"

/* positions_of gives a bit for each of 16 bytes, which is set where the byte is `wanted`. */
#ifdef __SSE2__
#include <emmintrin.h>

static unsigned positions_of(const char *block, char wanted)
{
    return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)block), _mm_set1_epi8(wanted)));
}
#elif HAVE_NEON
#include <arm_neon.h>

static unsigned positions_of(const char *block, char wanted)
{
    uint8x16_t bits = vceqq_u8(vld1q_u8((const uint8_t *)block), vdupq_n_u8((uint8_t)wanted)) &
                      vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    return vaddv_u8(vget_low_u8(bits)) | (unsigned)vaddv_u8(vget_high_u8(bits)) << 8;
}
#endif

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* The next byte that isn't white space, left unread; 0 at the end. */
static char peek(JsonScan *scan)
{
    while (scan->at < scan->end && is_space(*scan->at))
        scan->at++;
    return scan->at < scan->end ? *scan->at : (char)0;
}

static bool accept(JsonScan *scan, char c)
{
    bool found = peek(scan) == c;
    scan->at += found;
    return found;
}

/* Passes over a string's content, up to its closing quote at most, and never stops within an escape. Most of a log is
 * statistics, in which every tenth byte is an escaped quote.
 */
static const char *skip_blocks(const char *at, const char *end)
{
#if defined(__SSE2__) || HAVE_NEON
    while (end - at >= 16) {
        unsigned quotes = positions_of(at, '"'), escapes = positions_of(at, '\\');
        unsigned stops = (quotes & ~(escapes << 1)) | (escapes & escapes >> 1);
        if (stops)
            return at + __builtin_ctz(stops);
        at += 16 - (escapes >> 15);
    }
#endif
    (void)end;
    return at;
}

/* These take the start of a value and return its end, or NULL. */
static const char *skip_string(const char *at, const char *end)
{
    for (at++; (at = skip_blocks(at, end)) < end; at++) {
        if (*at == '"')
            return at + 1;
        if (*at == '\\' && ++at == end)
            break;
    }
    return NULL;
}

static const char *skip_nested(const char *at, const char *end)
{
    size_t depth = 0;
    while (at && at < end) {
        if (*at == '"') {
            at = skip_string(at, end);
            continue;
        }
        char c = *at++;
        depth += c == '{' || c == '[';
        if ((c == '}' || c == ']') && --depth == 0)
            return at;
    }
    return NULL;
}

static const char *skip_word(const char *start, const char *end)
{
    const char *at = start;
    while (at < end && (isalnum((unsigned char)*at) || *at == '-' || *at == '+' || *at == '.'))
        at++;
    return at > start ? at : NULL;
}

static bool take_value(JsonScan *scan, Text *out)
{
    char first = peek(scan);
    const char *end = first == '"'                   ? skip_string(scan->at, scan->end)
                      : first == '{' || first == '[' ? skip_nested(scan->at, scan->end)
                                                     : skip_word(scan->at, scan->end);
    if (!end)
        return false;
    *out = (Text){scan->at, (size_t)(end - scan->at)};
    scan->at = end;
    return true;
}

JsonScan json_scan(Text json, char bracket)
{
    ASSERT(bracket == '{' || bracket == '[');
    if (!json.size)
        return (JsonScan){.failed = true};
    JsonScan scan = {.at = json.data, .end = json.data + json.size, .is_object = bracket == '{'};
    scan.failed = !accept(&scan, bracket);
    return scan;
}

bool json_scan_next(JsonScan *scan, Text *key, Text *value)
{
    if (scan->failed)
        return false;
    if (accept(scan, scan->is_object ? '}' : ']')) {
        peek(scan);
        scan->failed = scan->at != scan->end;
        return false;
    }
    bool ok = !scan->has_begun || accept(scan, ',');
    if (ok && scan->is_object)
        ok = peek(scan) == '"' && take_value(scan, key) && accept(scan, ':');
    scan->has_begun = true;
    scan->failed = !ok || !take_value(scan, value);
    return !scan->failed;
}

Text json_scan_find(Text object, const char *key)
{
    JsonScan scan = json_scan(object, '{');
    for (Text name = {0}, value; json_scan_next(&scan, &name, &value);)
        if (json_scan_equals(name, key))
            return peek(&scan) ? value : (Text){0}; /* a number that ends the text may have been cut short */
    return (Text){0};
}

/* The UTF-16 unit of "\uXXXX", or -1. */
static int32_t read_unit(const char *at, const char *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    const char digits[] = {at[2], at[3], at[4], at[5], '\0'};
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (int32_t)strtol(digits, NULL, 16) : -1;
}

/* Decodes the escape at *at into at most four bytes, never more than it reads. Returns 0 for a bad one. */
static size_t unescape(char *out, const char **at, const char *end)
{
    static const char meanings[128] = {
        ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t'};
    unsigned char letter = (unsigned char)(*at)[1];
    if (letter < sizeof meanings && meanings[letter]) {
        *out = meanings[letter];
        *at += 2;
        return 1;
    }
    int32_t point = read_unit(*at, end);
    if (point < 0)
        return 0;
    *at += 6;
    int32_t low = read_unit(*at, end);
    if (point >> 10 == 0xD800 >> 10 && low >= 0xDC00 && low <= 0xDFFF) {
        point = 0x10000 + (point - 0xD800) * 0x400 + (low - 0xDC00);
        *at += 6;
    } else if (point >= 0xD800 && point <= 0xDFFF) {
        point = 0xFFFD;
    }
    return (size_t)utf8proc_encode_char(point, (utf8proc_uint8_t *)out);
}

bool json_scan_equals(Text quoted, const char *string)
{
    if (!json_scan_is_string(quoted))
        return false;
    for (const char *at = quoted.data + 1, *end = quoted.data + quoted.size - 1; at < end;) {
        char bytes[4] = {*at};
        size_t size = 1;
        if (*at != '\\')
            at++;
        else if (!(size = unescape(bytes, &at, end)))
            return false;
        for (size_t i = 0; i < size; i++)
            if (!*string || *string++ != bytes[i])
                return false;
    }
    return !*string;
}

Status json_scan_text(Text *out, Text value, Arena *arena, Error *error)
{
    if (!json_scan_is_string(value)) {
        NEED(out->data = arena_copy(arena, value.data, value.size), arena, error);
        out->size = value.size;
        return STATUS_OK;
    }
    char *text;
    ALLOC_RAW(text, value.size - 1, arena, error);
    size_t size = 0;
    for (const char *at = value.data + 1, *end = value.data + value.size - 1; at < end;) {
        if (*at != '\\') {
            text[size++] = *at++;
            continue;
        }
        size_t added = unescape(text + size, &at, end);
        if (!added)
            return FAIL(error, STATUS_CORRUPT, "a JSON string has a bad escape");
        size += added;
    }
    text[size] = '\0';
    *out = (Text){text, size};
    return STATUS_OK;
}
