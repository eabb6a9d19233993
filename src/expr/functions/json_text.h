/* JSON in a string, as Spark's from_json and get_json_object read it. */
#pragma once

#include "base/json_scan.h"
#include "expr/bound.h"

/* What is allowed besides standard JSON and strings in single quotes. */
typedef enum {
    JSON_WITH_NON_NUMBERS, /* NaN and Infinity without quotes */
    JSON_WITH_CONTROLS,    /* line breaks and other control characters in strings */
} JsonDialect;

/* The first value in `text`, which the functions of json_scan.h can then take apart without failing. It is empty when
 * that value is malformed at any depth.
 */
MUST_CHECK Status json_first_value(Text *out, Text text, JsonDialect dialect, Call *call);
/* A string's content, which is borrowed unless it has escapes. */
MUST_CHECK Status json_string_content(Text *out, Text quoted, Call *call);
/* Appends a value to call->buffer as Spark writes it out again: without spaces, and with fractions spelled as doubles.
 */
MUST_CHECK Status json_put_compact(Text value, Call *call);

/* NaN, Infinity and the like. */
bool json_names_non_number(Text word);

static inline bool json_is_integer(Text value)
{
    for (size_t i = *value.data == '-'; i < value.size; i++)
        if (value.data[i] < '0' || value.data[i] > '9')
            return false;
    return true;
}
