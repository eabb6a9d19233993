/* A record ends with the first line that doesn't end within a quoted cell. Only a quote at the start of a cell opens
 * one, so a stray quote, as in 5" pipe, spoils its own line and no other.
 */
#include <inttypes.h>

#include "scan/text/records.h"

#define ONE_LINE_REMEDY "If no cell has a line break, multiLine = false confines the fault to that line"

typedef enum { AT_CELL_START, IN_PLAIN_CELL, IN_QUOTES, AFTER_QUOTE } CellState;

typedef struct {
    CellState state;
    bool has_stray_quote;
} Quoting;

static bool is_padding(CsvDialect dialect, char byte)
{
    return byte == '\r' || byte == '\n' || (dialect.is_padded && (byte == ' ' || byte == '\t'));
}

/* Moves on from `at` to the first byte that can decide whether a quote opens or closes a cell. */
static size_t pass_plain_bytes(const TextRecords *records, CellState state, Text line, size_t at)
{
    if (state == AFTER_QUOTE || (state == IN_QUOTES && records->options->escape))
        return at;
    const char *from = line.data + at, *quote = memchr(from, records->options->quote, line.size - at);
    if (!quote)
        return line.size;
    const char *next = state == IN_QUOTES ? quote : memrchr(from, records->dialect.separator, (size_t)(quote - from));
    return next ? (size_t)(next - line.data) : at;
}

static void follow_quotes(Quoting *quoting, Text line, const TextRecords *records)
{
    char quote = records->options->quote;
    CellState state = quoting->state;
    for (size_t i = pass_plain_bytes(records, state, line, 0); i < line.size;) {
        char byte = line.data[i];
        if (state == IN_QUOTES) {
            i += csv_is_escape(records->options, (Text){line.data + i, line.size - i});
            state = byte == quote ? AFTER_QUOTE : IN_QUOTES;
        } else if (byte == records->dialect.separator) {
            state = AT_CELL_START;
        } else if (byte == quote) {
            quoting->has_stray_quote |= state == IN_PLAIN_CELL;
            state = state == IN_PLAIN_CELL ? IN_PLAIN_CELL : IN_QUOTES;
        } else if (!is_padding(records->dialect, byte)) {
            quoting->has_stray_quote |= state == AFTER_QUOTE;
            state = IN_PLAIN_CELL;
        }
        i++;
        if (byte == quote || byte == records->dialect.separator)
            i = pass_plain_bytes(records, state, line, i);
    }
    quoting->state = state;
}

/* The mark that the line has most of, outside quotes. Cells are trimmed only if a space follows each mark. */
static CsvDialect choose_dialect(const TextRecords *records, Text line)
{
    size_t counts[256] = {0}, padded[256] = {0};
    bool is_quoted = false;
    for (size_t i = 0; i < line.size; i++) {
        if (is_quoted && csv_is_escape(records->options, (Text){line.data + i, line.size - i})) {
            i++;
            continue;
        }
        is_quoted ^= line.data[i] == records->options->quote;
        if (line.data[i] == records->options->quote || line.data[i] == records->options->escape)
            continue;
        counts[(uint8_t)line.data[i]] += !is_quoted;
        padded[(uint8_t)line.data[i]] += !is_quoted && i + 1 < line.size && line.data[i + 1] == ' ';
    }
    uint8_t given = (uint8_t)(records->declared_separator ? records->declared_separator : records->options->separator);
    uint8_t mark = given ? given : ',';
    for (const char *other = ";\t|"; !given && *other; other++)
        mark = counts[(uint8_t)*other] > counts[mark] ? (uint8_t)*other : mark;
    return (CsvDialect){.separator = (char)mark, .is_padded = counts[mark] && padded[mark] == counts[mark]};
}

static Status read_line(TextRecords *records, Text *line, TextRecord *record, Error *error)
{
    Status status = lines_next(records->lines, line, error);
    if (status)
        record->line = lines_number(records->lines);
    return status;
}

/* The record's first line ended within quotes. */
static Status join_lines(TextRecords *records, TextRecord *record, Quoting quoting, Error *error)
{
    Buffer *joined = records->joined;
    size_t first_size = record->text.size;
    joined->size = 0;
    buffer_append(joined, record->text.data, first_size);
    while (quoting.state == IN_QUOTES && !quoting.has_stray_quote && joined->size <= MAX_RECORD_BYTES) {
        Text line;
        TRY(read_line(records, &line, record, error));
        if (!line.size)
            break;
        follow_quotes(&quoting, line, records);
        buffer_append(joined, line.data, line.size);
        TRY(buffer_check(joined, error));
    }
    TRY(buffer_check(joined, error));
    record->text = buffer_view(joined);
    if (joined->size == first_size)
        record->problem = "a quote opens and never closes. Close it, or check the options quote and escape";
    else if (quoting.has_stray_quote)
        return FAIL(error, STATUS_INVALID,
                    "a quote that opens on line %" PRId64 " runs into a stray quote on a later line. Double the quotes "
                    "within a cell, or set escape. " ONE_LINE_REMEDY,
                    record->line);
    else if (quoting.state == IN_QUOTES)
        return FAIL(error, STATUS_INVALID, "a quote that opens on line %" PRId64 " never closes. " ONE_LINE_REMEDY,
                    record->line);
    return STATUS_OK;
}

Status csv_record_next(TextRecords *records, TextRecord *out, Error *error)
{
    for (;;) {
        *out = (TextRecord){.line = lines_number(records->lines)};
        TRY(read_line(records, &out->text, out, error));
        size_t mark = lines_measure_mark(records->lines, out->text);
        if (mark)
            out->text = out->text.size > mark ? (Text){out->text.data + mark, out->text.size - mark} : text_of("\n");
        if (!records->seeks_dialect || !text_starts_with(out->text, "sep=") || out->text.size > 7 || out->text.size < 6)
            break;
        records->declared_separator = out->text.data[4];
    }
    if (records->seeks_dialect)
        records->dialect = choose_dialect(records, out->text);
    if (!memchr(out->text.data, records->options->quote, out->text.size))
        return STATUS_OK;
    Quoting quoting = {.state = AT_CELL_START};
    follow_quotes(&quoting, out->text, records);
    if (quoting.state != IN_QUOTES || quoting.has_stray_quote)
        return STATUS_OK;
    if (records->options->spans_lines)
        return join_lines(records, out, quoting, error);
    out->problem = "a quote doesn't close on its line. If cells have line breaks, leave out multiLine = false";
    return STATUS_OK;
}
