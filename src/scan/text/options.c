#include "scan/text/options.h"

#include "store/path.h"

/* One character, or none. */
static bool parse_mark(const char *value, char *out)
{
    *out = *value;
    return strlen(value) <= 1 && !strpbrk(value, " \t\r\n");
}

static Status parse_mode(TextOptions *out, const char *mode, Error *error)
{
    out->rejects = names_match(mode, "DROPMALFORMED");
    if (out->rejects || names_match(mode, "FAILFAST"))
        return STATUS_OK;
    if (names_match(mode, "PERMISSIVE"))
        return FAIL(error, STATUS_UNSUPPORTED,
                    "the mode PERMISSIVE, which puts NULL in the place of a bad value, is not supported. To load the "
                    "good rows and keep the bad ones, set badRecordsPath instead");
    return FAIL(error, STATUS_INVALID, "the option mode is FAILFAST or DROPMALFORMED, not '%s'", mode);
}

static Status parse_option(TextOptions *out, const char *key, const char *value, Arena *arena, Error *error)
{
    bool is_valid = true, is_comma = false, is_csv = !out->is_json;
    if (names_match(key, "encoding")) {
        is_valid = *(out->encoding = value) && !strchr(value, '/');
    } else if (names_match(key, "dateFormat") || names_match(key, "timestampFormat")) {
        return date_format_parse(names_match(key, "dateFormat") ? &out->date_format : &out->timestamp_format, value,
                                 arena, error);
    } else if (names_match(key, "skipRows")) {
        is_valid = parse_int64(text_of(value), &out->skipped_lines) && out->skipped_lines >= 0;
    } else if (names_match(key, "decimalComma")) {
        is_valid = parse_bool(text_of(value), &is_comma);
        out->point = is_comma ? ',' : '.';
    } else if (names_match(key, "multiLine")) {
        is_valid = parse_bool(text_of(value), &out->spans_lines);
    } else if (names_match(key, "mergeSchema")) {
        bool is_ignored = false; /* the columns of several files are always merged */
        is_valid = parse_bool(text_of(value), &is_ignored);
    } else if (names_match(key, "mode")) {
        return parse_mode(out, value, error);
    } else if (names_match(key, "badRecordsPath")) {
        TRY_IN(path_locate(&out->reject_folder, value, arena, error), error, "the option %s", key);
    } else if (is_csv && (names_match(key, "quote") || names_match(key, "escape"))) {
        is_valid = parse_mark(value, names_match(key, "quote") ? &out->quote : &out->escape);
    } else if (is_csv && (names_match(key, "sep") || names_match(key, "delimiter"))) {
        is_valid = strlen(value) == 1 && !strchr("\r\n", out->separator = *value);
    } else if (is_csv && names_match(key, "header")) {
        is_valid = out->header_is_given = parse_bool(text_of(value), &out->has_header);
    } else if (names_match(key, "nullValue")) {
        out->null_text = value;
    } else if (is_csv && names_match(key, "inferSchema")) {
        is_valid = parse_bool(text_of(value), &out->infers);
    } else if (!is_csv && names_match(key, "inferTimestamp")) {
        bool infers_times = true;
        is_valid = parse_bool(text_of(value), &infers_times);
        out->keeps_strings = !infers_times;
    } else {
        return FAIL(error, STATUS_INVALID,
                    "%s is not an option for these files; there are encoding, skipRows, dateFormat, timestampFormat, "
                    "decimalComma, nullValue, multiLine, mode and badRecordsPath, for CSV sep, quote, escape, "
                    "header and inferSchema, and for JSON inferTimestamp",
                    key);
    }
    return is_valid ? STATUS_OK : FAIL(error, STATUS_INVALID, "the option %s can't be '%s'", key, value);
}

Status text_options_parse(TextOptions *out, bool is_json, const StringMap *given, Arena *arena, Error *error)
{
    *out = (TextOptions){
        .is_json = is_json, .encoding = "UTF-8", .quote = '"', .spans_lines = true, .has_header = true, .infers = true};
    for (size_t i = 0; i < given->count; i++)
        TRY(parse_option(out, given->items[i].key, given->items[i].value, arena, error));
    for (size_t i = 0; out->reject_folder && !out->rejects && i < given->count; i++)
        if (names_match(given->items[i].key, "mode"))
            return FAIL(error, STATUS_INVALID, "FAILFAST stops at a bad row, and badRecordsPath goes on; keep one");
    out->rejects |= out->reject_folder != NULL;
    if (out->escape == out->quote || !out->quote)
        out->escape = '\0';
    const char *separators = out->separator ? (char[]){out->separator, '\0'} : ",";
    if (strpbrk(separators, (char[]){out->quote, out->escape, '\0'}))
        return FAIL(error, STATUS_INVALID, "the option sep can't be the same as quote or escape");
    return STATUS_OK;
}
