/* Borrowed bytes, and small helpers for names and sizes. */
#pragma once

#include <string.h>

#include "base/error.h"

/* Not NUL-terminated. `data` may be NULL when `size` is 0. */
typedef struct {
    const char *data;
    size_t size;
} Text;

/* For "%.*s". */
#define TEXT_ARG(text) (int)(text).size, (text).size ? (text).data : ""

static inline Text text_of(const char *string)
{
    return (Text){string, strlen(string)};
}

/* memcpy that accepts NULL with a size of 0. */
static inline void copy_bytes(void *to, const void *from, size_t size_bytes)
{
    if (size_bytes)
        memcpy(to, from, size_bytes);
}

static inline bool text_equal(Text a, Text b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* By unsigned bytes, which for UTF-8 is by code points. */
static inline int text_compare(Text a, Text b)
{
    size_t shared = MIN(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : COMPARE(a.size, b.size);
}

bool text_starts_with(Text text, const char *prefix);
bool text_ends_with(Text text, const char *suffix);
/* Without ASCII white space at either end. */
Text text_trim(Text text);
bool text_is_utf8(Text text);
/* The number of code points. */
size_t text_character_count(Text text);

/* Whether two names are the same but for (Unicode) letter case. */
bool names_match(const char *a, const char *b);
/* The edit distance between two names, without case; for suggestions. */
size_t names_distance(const char *a, const char *b);
/* Whether `written` is so close to `known` that it is probably a typing mistake, and not another word. */
bool name_is_misspelling(const char *written, const char *known);

/* These accept surrounding white space and return false for anything else. */
bool parse_int64(Text text, int64_t *out);
bool parse_bool(Text text, bool *out);
/* "1024", "512k", "128 MB", "1GiB", "1.5g", in any case. A bare number counts in units of `bare_unit_bytes`. */
bool parse_size(Text text, int64_t bare_unit_bytes, int64_t *out_bytes);

typedef struct {
    char text[24];
} SizeText;

/* "1.5 GiB", for people: `format_size(n).text`. */
SizeText format_size(int64_t size_bytes);

typedef struct {
    char text[64];
} CountText;

/* "1 file" or "1,234 files", used likewise. With a NULL `noun`, the number alone. */
CountText format_count(int64_t count, const char *noun);
