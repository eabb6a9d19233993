/* JSON in a string, as Spark's from_json and get_json_object read it. */
#pragma once

#include "base/json_scan.h"
#include "expr/bound.h"

/* The first value in `text`, which the functions of json_scan.h can then take apart without failing. It is empty when
 * that value is malformed at any depth. Strings may be in single quotes.
 */
MUST_CHECK Status json_first_value(Text *out, Text text, Call *call);
/* A string's content, which is borrowed unless it has escapes. */
MUST_CHECK Status json_string_content(Text *out, Text quoted, Call *call);
/* Appends a value to call->buffer as Spark writes it out again: without spaces, and with fractions spelled as doubles.
 */
MUST_CHECK Status json_put_compact(Text value, Call *call);

static inline bool json_is_integer(Text value)
{
    for (size_t i = *value.data == '-'; i < value.size; i++)
        if (value.data[i] < '0' || value.data[i] > '9')
            return false;
    return true;
}
