/* A result for people. Nothing is left out or cut short.
 *
 * The first page of rows decides the shape. It is a grid, unless that would be wider than a terminal and the result is
 * a single row or has nested columns, as OPTIMIZE's and DESCRIBE's have. Each row is then a record, with a line for
 * each column, and for each member of a struct or map that doesn't fit on one.
 */
#include <inttypes.h>

#include "base/visible.h"
#include "column/value_text.h"
#include "session/output_formats.h"

enum {
    PAGE_ROWS = 1000,
    PAGE_BYTES = 4 << 20,
    LINE_WIDTH = 120,
    MAX_PADDED_WIDTH = 80, /* a longer cell sticks out, and doesn't widen its column */
    MAX_INLINE_WIDTH = 60, /* of a struct or map in a record */
    INDENT = 2,
};

typedef struct {
    Printer *printer;
    const Type *schema;
    Buffer *cell;
    size_t *widths;
    Arena *page_arena;
    LIST_OF(Vector) page; /* the rows that wait for the shape, each a batch of one */
    enum { SHAPE_UNDECIDED, SHAPE_GRID, SHAPE_RECORDS } shape;
    uint64_t printed_count;
} TextTable;

/* These two leave visible text in table->cell, and give its width. */
static size_t render_text(TextTable *table, Text text)
{
    table->cell->size = 0;
    return append_visible(table->cell, text);
}

static size_t render_value(TextTable *table, const Vector *vector, size_t row)
{
    Buffer *raw = table->printer->scratch;
    raw->size = 0;
    if (vector_is_null(vector, row))
        return render_text(table, text_of("NULL"));
    if (type_is_nested(vector->type)) {
        append_json_value(raw, vector, row, table->printer->zone);
        return render_text(table, buffer_view(raw));
    }
    Value value = vector_get(vector, row);
    if (vector->type->id == TYPE_BINARY) {
        buffer_append_string(raw, "0x");
        for (size_t i = 0; i < value.text.size; i++)
            buffer_printf(raw, "%02x", (uint8_t)value.text.data[i]);
        return render_text(table, buffer_view(raw));
    }
    ValueText space;
    return render_text(table, value_format(&space, vector->type, value, table->printer->zone));
}

static void put_repeated(TextTable *table, char letter, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_append_byte(table->printer->text, letter);
}

static void put_cell(TextTable *table)
{
    buffer_append(table->printer->text, table->cell->data, table->cell->size);
}

/* The grid */

static void widen(TextTable *table, size_t column, size_t width)
{
    table->widths[column] = MAX(table->widths[column], MIN(width, MAX_PADDED_WIDTH));
}

/* A cell after the first page may be wider than its column was, which then stays that wide. */
static void put_grid_cell(TextTable *table, size_t column, size_t width)
{
    widen(table, column, width);
    size_t padding = table->widths[column] - MIN(width, table->widths[column]);
    bool is_right_aligned = type_is_numeric(table->schema->fields[column].type);
    if (column)
        buffer_append_string(table->printer->text, " | ");
    if (is_right_aligned)
        put_repeated(table, ' ', padding);
    put_cell(table);
    if (!is_right_aligned && column + 1 < table->schema->field_count)
        put_repeated(table, ' ', padding);
}

static Status print_grid_header(TextTable *table, Error *error)
{
    for (size_t i = 0; i < table->schema->field_count; i++)
        put_grid_cell(table, i, render_text(table, text_of(table->schema->fields[i].name)));
    TRY(printer_end_line(table->printer, error));
    for (size_t i = 0; i < table->schema->field_count; i++) {
        buffer_append_string(table->printer->text, i ? "-+-" : "");
        put_repeated(table, '-', table->widths[i]);
    }
    return printer_end_line(table->printer, error);
}

/* Records */

typedef struct {
    const Vector *vector;
    size_t row;
} TextCell;

static size_t member_count(TextCell parent)
{
    const Vector *vector = parent.vector;
    if (vector->type->id == TYPE_MAP)
        return vector->offsets[parent.row + 1] - vector->offsets[parent.row];
    return vector->type->id == TYPE_STRUCT && !vector_is_null(vector, parent.row) ? vector->type->field_count : 0;
}

static TextCell member_value(TextCell parent, size_t member)
{
    if (parent.vector->type->id == TYPE_MAP)
        return (TextCell){.vector = &parent.vector->children[1], .row = parent.vector->offsets[parent.row] + member};
    return (TextCell){.vector = &parent.vector->children[member], .row = parent.row};
}

static size_t render_member_name(TextTable *table, TextCell parent, size_t member)
{
    if (parent.vector->type->id == TYPE_MAP)
        return render_value(table, &parent.vector->children[0], member_value(parent, member).row);
    return render_text(table, text_of(parent.vector->type->fields[member].name));
}

static Status print_members(TextTable *table, TextCell parent, size_t indent, Error *error)
{
    size_t count = member_count(parent), names_width = 0;
    for (size_t i = 0; i < count; i++) {
        size_t width = render_member_name(table, parent, i);
        names_width = MAX(names_width, MIN(width, MAX_PADDED_WIDTH));
    }
    for (size_t i = 0; i < count; i++) {
        size_t width = render_member_name(table, parent, i);
        put_repeated(table, ' ', indent);
        put_cell(table);

        TextCell value = member_value(parent, i);
        bool unfolds = render_value(table, value.vector, value.row) > MAX_INLINE_WIDTH && member_count(value);
        if (!unfolds) {
            put_repeated(table, ' ', names_width - MIN(width, names_width) + INDENT);
            put_cell(table);
        }
        TRY(printer_end_line(table->printer, error));
        if (unfolds)
            TRY(print_members(table, value, indent + INDENT, error));
    }
    return STATUS_OK;
}

/* The whole */

static Status print_row(TextTable *table, const Vector *batch, size_t row, Error *error)
{
    table->printed_count++;
    if (table->shape == SHAPE_RECORDS) {
        if (table->printed_count > 1)
            TRY(printer_end_line(table->printer, error));
        return print_members(table, (TextCell){.vector = batch, .row = row}, 0, error);
    }
    for (size_t i = 0; i < table->schema->field_count; i++)
        put_grid_cell(table, i, render_value(table, &batch->children[i], row));
    return printer_end_line(table->printer, error);
}

static void decide_shape(TextTable *table)
{
    size_t line_width = 0;
    bool suits_records = table->page.count == 1;
    for (size_t column = 0; column < table->schema->field_count; column++) {
        const Field *field = &table->schema->fields[column];
        size_t widest = render_text(table, text_of(field->name));
        for (size_t i = 0; i < table->page.count; i++) {
            size_t width = render_value(table, &table->page.items[i].children[column], 0);
            widest = MAX(widest, width);
        }
        widen(table, column, widest);
        line_width += widest + (column ? strlen(" | ") : 0);
        suits_records |= table->page.count && (field->type->id == TYPE_STRUCT || field->type->id == TYPE_MAP);
    }
    table->shape = suits_records && line_width > LINE_WIDTH ? SHAPE_RECORDS : SHAPE_GRID;
}

static Status print_first_page(TextTable *table, Error *error)
{
    decide_shape(table);
    if (table->shape == SHAPE_GRID)
        TRY(print_grid_header(table, error));
    for (size_t i = 0; i < table->page.count; i++)
        TRY(print_row(table, &table->page.items[i], 0, error));
    arena_release(table->page_arena);
    return STATUS_OK;
}

static Status take_row(void *state, const Vector *batch, size_t row, Error *error)
{
    TextTable *table = state;
    bool page_is_full = table->page.count == PAGE_ROWS || table->page_arena->size_bytes > PAGE_BYTES;
    if (table->shape == SHAPE_UNDECIDED && page_is_full)
        TRY(print_first_page(table, error));
    if (table->shape != SHAPE_UNDECIDED)
        return print_row(table, batch, row, error);

    Vector kept;
    TRY(vector_slice(&kept, batch, row, 1, table->page_arena, error));
    TRY(vector_clone(&kept, &kept, table->page_arena, error));
    PUSH(table->page, table->page_arena, error, kept);
    return STATUS_OK;
}

Status print_table(Printer *printer, Source *rows, Arena *arena, Error *error)
{
    TextTable table = {.printer = printer, .schema = rows->schema};
    TRY(buffer_in(&table.cell, arena, error));
    TRY(arena_child(&table.page_arena, arena, error));
    ALLOC(table.widths, rows->schema->field_count, arena, error);

    TRY(printer_each_row(printer, rows, take_row, &table, error));
    if (table.shape == SHAPE_UNDECIDED)
        TRY(print_first_page(&table, error));
    if (table.printed_count != 1)
        buffer_printf(printer->text, "(%" PRIu64 " rows)\n", table.printed_count);
    return buffer_check(table.cell, error);
}
