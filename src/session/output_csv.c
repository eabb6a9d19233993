/* CSV with a header, quoted as RFC 4180 has it. NULL is nothing, and the empty string is "".
 *
 * A spreadsheet runs a field that begins like a formula, even in quotes. When that is to be prevented, such a field
 * gets an apostrophe in front, unless it is a number. Where a comma is the decimal mark, spreadsheets split lines at
 * semicolons whatever the file uses, so the same is done after each semicolon, tab or line break within a field.
 */
#include <math.h>

#include "session/output_formats.h"

/* Some spreadsheets skip white space first, and take the full-width signs for the plain ones. */
static bool begins_like_formula(Text text)
{
    static const char *const SIGNS[] = {"=", "+", "-", "@", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
    while (text.size && (*text.data == ' ' || *text.data == '"'))
        text = (Text){text.data + 1, text.size - 1};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++) {
        if (text_starts_with(text, SIGNS[i]))
            return true;
    }
    return false;
}

static bool may_end_cell(char byte)
{
    return byte == ';' || byte == '\t' || byte == '\n' || byte == '\r';
}

static bool needs_quotes(Text text)
{
    if (!text.size || text_trim(text).size != text.size)
        return true;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte == ',' || byte == '"' || byte == '\n' || byte == '\r')
            return true;
    }
    return false;
}

static void append_field(Buffer *out, Text text, bool escapes_formulas)
{
    bool is_quoted = needs_quotes(text);
    if (!is_quoted && !escapes_formulas) {
        buffer_append(out, text.data, text.size);
        return;
    }
    buffer_append(out, "\"", is_quoted);
    for (size_t i = 0; i < text.size; i++) {
        bool may_begin_cell = escapes_formulas && (!i || may_end_cell(text.data[i - 1]));
        if (may_begin_cell && begins_like_formula((Text){text.data + i, text.size - i}))
            buffer_append_byte(out, '\'');
        if (text.data[i] == '"')
            buffer_append_byte(out, '"');
        buffer_append_byte(out, text.data[i]);
    }
    buffer_append(out, "\"", is_quoted);
}

/* To a spreadsheet, -Infinity is a formula. */
static bool is_number(const Vector *column, size_t row)
{
    return type_is_floating(column->type) ? isfinite(vector_get(column, row).real) : type_is_numeric(column->type);
}

static Status print_record(void *state, const Vector *batch, size_t row, Error *error)
{
    Printer *printer = state;
    for (size_t i = 0; i < batch->type->field_count; i++) {
        const Vector *column = &batch->children[i];
        if (i)
            buffer_append_byte(printer->text, ',');
        if (vector_is_null(column, row) || column->type->id == TYPE_VOID)
            continue;
        printer->scratch->size = 0;
        append_plain_value(printer->scratch, column, row, printer->zone);
        append_field(printer->text, buffer_view(printer->scratch),
                     printer->escapes_formulas && !is_number(column, row));
    }
    return printer_end_line(printer, error);
}

Status print_csv(Printer *printer, Source *rows, Error *error)
{
    for (size_t i = 0; i < rows->schema->field_count; i++) {
        if (i)
            buffer_append_byte(printer->text, ',');
        append_field(printer->text, text_of(rows->schema->fields[i].name), printer->escapes_formulas);
    }
    TRY(printer_end_line(printer, error));
    return printer_each_row(printer, rows, print_record, printer, error);
}
