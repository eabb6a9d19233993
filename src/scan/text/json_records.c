/* A file is any number of objects and of arrays of objects, with any white space. That covers JSON Lines, one large
 * array, and indented JSON. An object is found by counting brackets outside strings, and only one is held at a time.
 *
 * An object that never closes is the hard case. In JSON Lines it is a line that was cut short, and the next line is a
 * new row. In an array or in indented JSON, what follows may be the object's own inside, which must never be taken for
 * rows. So reading goes on only where the text looks like JSON Lines.
 */
#include <ctype.h>

#include "scan/text/records.h"

/* Bounds the work on a file in which every line is cut short. It doesn't apply to an object on one line. */
enum { MOST_OPEN_BRACKETS = 1000 };

typedef struct {
    Lines *lines;
    TextRecord *record;
    Text held; /* from the record's start */
    Error *error;
} Framing;

static Status hold(Framing *framing, size_t size_bytes)
{
    if (size_bytes > MAX_RECORD_BYTES)
        return FAIL(framing->error, STATUS_UNSUPPORTED,
                    "the JSON object that starts here is over %s long, and each object is one row. If it wraps the "
                    "rows, take them out first, as with `jq -c '.rows[]'`",
                    format_size(MAX_RECORD_BYTES).text);
    Status status = lines_peek(framing->lines, size_bytes, &framing->held, framing->error);
    if (status)
        framing->record->line = lines_number(framing->lines);
    return status;
}

/* 0 at the end of the file. Each byte before `at` must have been asked for. */
ALWAYS_INLINE Status byte_at(char *out, Framing *framing, size_t at)
{
    if (at >= framing->held.size)
        TRY(hold(framing, at + 1));
    *out = framing->held.data[at];
    return STATUS_OK;
}

static bool ends_line(char byte)
{
    return !byte || byte == '\n' || byte == '\r';
}

/* Moves *at to the first byte that is in `set`, or with `is_inside`, that is not; or else to the end of the file. */
static Status find_byte(size_t *at, Framing *framing, const char *set, bool is_inside)
{
    for (char byte;; ++*at) {
        TRY(byte_at(&byte, framing, *at));
        if (!byte || (strchr(set, byte) != NULL) != is_inside)
            return STATUS_OK;
    }
}

/* Moves *at from a string's opening quote to its closing one, or else to the end of the line. */
static Status pass_string(size_t *at, Framing *framing)
{
    bool is_escaped = false;
    for (char byte;;) {
        TRY(byte_at(&byte, framing, ++*at));
        if (ends_line(byte) || (byte == '"' && !is_escaped))
            return STATUS_OK;
        is_escaped = byte == '\\' && !is_escaped;
    }
}

/* The size of the value at the start, or 0 if it doesn't close. */
static Status measure_value(size_t *out, Framing *framing, bool spans_lines)
{
    *out = 0;
    if (!strchr("{[\"", *framing->held.data))
        return find_byte(out, framing, ",] \t\r\n", false);
    bool has_lines = false;
    char previous = 0;
    for (size_t at = 0, depth = 0;; at++) {
        char byte;
        TRY(byte_at(&byte, framing, at));
        if (byte == '"') {
            TRY(pass_string(&at, framing));
            if (framing->held.data[at] != '"')
                return STATUS_OK;
        } else if (byte == '{' || byte == '[') {
            if (has_lines && (!strchr(":,[", previous) || depth > MOST_OPEN_BRACKETS))
                return STATUS_OK;
            depth++;
        } else if (byte == '}' || byte == ']') {
            depth--;
        } else if (ends_line(byte)) {
            if (!byte || !spans_lines)
                return STATUS_OK;
            has_lines = true;
        }
        if (!depth) {
            *out = at + 1;
            return STATUS_OK;
        }
        if ((uint8_t)byte > ' ')
            previous = byte;
    }
}

static Status measure_mark(size_t *out, Framing *framing, size_t at)
{
    if (framing->held.data[at] == *BYTE_ORDER_MARK)
        TRY(hold(framing, at + strlen(BYTE_ORDER_MARK)));
    *out = lines_measure_mark(framing->lines, (Text){framing->held.data + at, framing->held.size - at});
    return STATUS_OK;
}

/* Passes white space and byte order marks. */
static Status pass_space(Framing *framing)
{
    for (size_t size = 1; size;) {
        TRY(hold(framing, 1));
        TRY(measure_mark(&size, framing, 0));
        while (isspace((uint8_t)framing->held.data[size]))
            size++;
        lines_skip(framing->lines, size);
    }
    framing->record->line = lines_number(framing->lines);
    return STATUS_OK;
}

/* Passes the brackets and commas of arrays too, up to a record or the end of the file. */
static Status find_record(TextRecords *records, Framing *framing)
{
    for (;; lines_skip(records->lines, 1)) {
        TRY(pass_space(framing));
        char byte = *framing->held.data;
        ArrayPlace place = records->place;
        if (place == OUTSIDE_ARRAY && byte != '[')
            return STATUS_OK;
        if (place == OUTSIDE_ARRAY)
            records->place = AT_ARRAY_START;
        else if (!byte)
            return FAIL(framing->error, STATUS_INVALID,
                        "the file ends within a JSON array, so it is cut short or still being written");
        else if (byte == ']' && place != AFTER_COMMA)
            records->place = OUTSIDE_ARRAY;
        else if (byte == ',' && place == AFTER_ELEMENT)
            records->place = AFTER_COMMA;
        else if (place == AFTER_ELEMENT)
            return FAIL(framing->error, STATUS_INVALID, "the JSON array lacks a comma or its closing bracket here");
        else if (byte == ',' || byte == ']')
            return FAIL(framing->error, STATUS_INVALID, "the JSON array has a comma too many here; remove it");
        else
            return STATUS_OK;
    }
}

static Status fail_unclosed(const TextRecords *records, Error *error)
{
    return FAIL(
        error, STATUS_INVALID,
        "the JSON value that starts here doesn't close%s. Look for a missing quote, comma or bracket, or a file "
        "that is cut short%s",
        records->options->spans_lines ? "" : " on its line, as multiLine = false requires",
        records->place || !records->options->spans_lines
            ? ""
            : ". If each line is a row, multiLine = false confines the fault to this line");
}

/* Whether the object that fails to close on the line of `size` bytes may go on in the next. */
static Status may_be_indented(bool *out, Framing *framing, size_t size)
{
    size_t next = size;
    TRY(find_byte(&next, framing, "\r\n", true));
    Text line = text_trim((Text){framing->held.data, size});
    char first = framing->held.data[next];
    *out = first && (strchr(" \t\"", first) || text_ends_with(line, "{") || text_ends_with(line, "["));
    return STATUS_OK;
}

/* Outside an array, anything but whole objects spoils the rest of its line. */
static Status measure_top_record(size_t *size, const TextRecords *records, Framing *framing)
{
    TextRecord *record = framing->record;
    if (*framing->held.data != '{') {
        record->problem = "this is not a JSON object or an array of them. If it is a title, pass over it with skipRows";
        return find_byte(size, framing, "\r\n", false);
    }
    TRY(measure_value(size, framing, records->options->spans_lines));
    size_t next = *size, mark = 0;
    if (*size) {
        TRY(find_byte(&next, framing, " \t\f\v", true));
        TRY(measure_mark(&mark, framing, next));
        if (mark || ends_line(framing->held.data[next]) || strchr("{[", framing->held.data[next]))
            return STATUS_OK;
        record->problem = "more text follows the JSON object. Commas between objects need [ and ] around them all";
        return find_byte(size, framing, "\r\n", false);
    }
    bool is_indented = false;
    record->problem = "the JSON object doesn't close. Look for a missing quote or bracket, or a line that is cut short";
    TRY(find_byte(size, framing, "\r\n", false));
    TRY(may_be_indented(&is_indented, framing, *size));
    return is_indented && records->options->spans_lines ? fail_unclosed(records, framing->error) : STATUS_OK;
}

Status json_record_next(TextRecords *records, TextRecord *out, Error *error)
{
    Framing framing = {.lines = records->lines, .record = out, .error = error};
    size_t size = 0;
    *out = (TextRecord){0};
    TRY(find_record(records, &framing));
    if (records->place != OUTSIDE_ARRAY) {
        TRY(measure_value(&size, &framing, records->options->spans_lines));
        if (!size)
            return fail_unclosed(records, error);
        if (*framing.held.data != '{')
            out->problem = "this element of the JSON array is not an object, so it has no columns";
        records->place = AFTER_ELEMENT;
    } else if (framing.held.size) {
        TRY(measure_top_record(&size, records, &framing));
    }
    out->text = (Text){framing.held.data, size};
    lines_skip(records->lines, size);
    return STATUS_OK;
}
