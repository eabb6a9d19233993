/* The options dateFormat and timestampFormat, in Java's letters, which Spark uses. */
#pragma once

#include "base/arena.h"

/* A fraction or a zone, which strptime can't give. It is cut out of a value before strptime reads the rest. */
typedef struct {
    const char *before; /* the format of what comes before it */
    char letter;        /* S for a fraction, X for an offset, z for a zone's name */
    size_t most_digits; /* of a fraction */
    bool is_optional;
    char lead; /* of an optional one, as the point in [.SSS]; or 0 */
} DateInsert;

typedef struct {
    const char *for_strptime; /* NULL when the option is not given */
    DateInsert inserts[2];
    size_t insert_count;
    bool has_time;
    bool looks_like_iso; /* it begins with the year, but then has the day, so that ISO 8601 would misread its dates */
} DateFormat;

/* Refuses a pattern in which some letter could not take effect. */
MUST_CHECK Status date_format_parse(DateFormat *out, const char *pattern, Arena *arena, Error *error);
/* Spells `text` in ISO 8601, if it has the format and that fits in `size_bytes`. Otherwise leaves it as it is. */
bool date_format_to_iso(const DateFormat *format, char *text, size_t size_bytes);
