/* The options of csv.`path` and json.`path`. */
#pragma once

#include "base/json.h"
#include "base/time.h"
#include "scan/text/date_format.h"

typedef struct {
    bool is_json;
    const char *encoding;
    char separator; /* 0: whichever the first row has */
    char quote;     /* 0: cells are never quoted */
    char escape;    /* 0: a quote within quotes can only be doubled */
    bool spans_lines;
    bool has_header, header_is_given;
    int64_t skipped_lines;
    char point; /* of decimals; 0 when not given, which is "." */
    const char *null_text;
    DateFormat date_format, timestamp_format;
    bool infers;
    bool keeps_strings;        /* a JSON string is never inferred to be a date or a time */
    bool rejects;              /* a bad row is left out, and is no error */
    const char *reject_folder; /* whole; NULL when such rows are only counted */
    const TimeZone *zone;
} TextOptions;

MUST_CHECK Status text_options_parse(TextOptions *out, bool is_json, const StringMap *given, Arena *arena,
                                     Error *error);

/* Whether `rest`, which lies within quotes, begins with the escape character and something that it escapes. */
static inline bool csv_is_escape(const TextOptions *options, Text rest)
{
    return rest.data[0] == options->escape && rest.size > 1 &&
           (rest.data[1] == options->quote || rest.data[1] == options->escape);
}
