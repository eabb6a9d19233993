#include "session/summary/summary.h"

#include <inttypes.h>

#include "base/visible.h"
#include "column/value_text.h"

enum { LINE_WIDTH = 100, MAX_PADDED_WIDTH = 60, GRID_COLUMNS = 12 };

typedef struct {
    const char *text; /* visible */
    size_t width, column;
    bool is_right_aligned;
} GridCell;

struct ResultSummary {
    Buffer *text, *scratch;
    Buffer *grid; /* the GridCells that wait for their columns' widths */
    size_t next_column;
    const TimeZone *zone;
    Arena *arena;
};

Status summary_new(ResultSummary **out, const TimeZone *zone, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    **out = (ResultSummary){.zone = zone, .arena = arena};
    TRY(buffer_in(&(*out)->text, arena, error));
    TRY(buffer_in(&(*out)->scratch, arena, error));
    return buffer_in(&(*out)->grid, arena, error);
}

/* Words and figures */

static const char *kept(ResultSummary *summary, const char *string)
{
    summary->text->failed |= !string;
    return string ? string : "";
}

/* Declares `text`, which is what the function's own `format` and arguments make. */
#define FORMAT_ARGUMENTS()                                                              \
    va_list arguments;                                                                  \
    va_start(arguments, format);                                                        \
    const char *text = kept(summary, arena_vprintf(summary->arena, format, arguments)); \
    va_end(arguments)

const char *say(ResultSummary *summary, const char *format, ...)
{
    FORMAT_ARGUMENTS();
    return text;
}

const char *say_also(ResultSummary *summary, const char *list, const char *item)
{
    return *list && *item ? say(summary, "%s, %s", list, item) : *list ? list : item;
}

const char *say_number(ResultSummary *summary, int64_t number)
{
    return say_count(summary, number, NULL);
}

const char *say_count(ResultSummary *summary, int64_t count, const char *noun)
{
    return say(summary, "%s", format_count(count, noun).text);
}

const char *say_size(ResultSummary *summary, int64_t size_bytes)
{
    return say(summary, "%s", format_size(size_bytes).text);
}

const char *say_files(ResultSummary *summary, int64_t count, int64_t size_bytes)
{
    return say(summary, "%s (%s)", say_count(summary, count, "file"), say_size(summary, size_bytes));
}

const char *say_duration(ResultSummary *summary, int64_t duration_ms)
{
    int64_t seconds = (duration_ms + 500) / 1000;
    if (duration_ms < 1000)
        return say(summary, "%" PRId64 " ms", MAX(duration_ms, 1));
    if (seconds < 60)
        return say(summary, "%.1f s", (double)duration_ms / 1000);
    if (seconds < 3600)
        return say(summary, "%" PRId64 " min %" PRId64 " s", seconds / 60, seconds % 60);
    return say(summary, "%" PRId64 " h %" PRId64 " min", seconds / 3600, seconds / 60 % 60);
}

const char *say_share(ResultSummary *summary, double share)
{
    if (share > 0 && share < 0.001)
        return "under 0.1%";
    return say(summary, "%.*f%%", share > 0 && share < 0.0995, 100 * share);
}

const char *say_time(ResultSummary *summary, int64_t time_us)
{
    ValueText space;
    Value second = {.integer = time_us / 1000000 * 1000000};
    return say(summary, "%s", value_format(&space, &(Type){.id = TYPE_TIMESTAMP}, second, summary->zone).data);
}

/* Grids */

static void add_cell(ResultSummary *summary, const char *text, bool is_right_aligned)
{
    ASSERT(summary->next_column < GRID_COLUMNS);
    summary->scratch->size = 0;
    GridCell cell = {.width = append_visible(summary->scratch, text_of(text)),
                     .column = summary->next_column++,
                     .is_right_aligned = is_right_aligned};
    cell.text = say(summary, "%.*s", TEXT_ARG(buffer_view(summary->scratch)));
    buffer_append(summary->grid, &cell, sizeof cell);
}

void summary_cell(ResultSummary *summary, const char *format, ...)
{
    FORMAT_ARGUMENTS();
    add_cell(summary, text, false);
}

void summary_right_cell(ResultSummary *summary, const char *format, ...)
{
    FORMAT_ARGUMENTS();
    add_cell(summary, text, true);
}

void summary_end_row(ResultSummary *summary)
{
    summary->next_column = 0;
}

void summary_fact(ResultSummary *summary, const char *label, const char *format, ...)
{
    FORMAT_ARGUMENTS();
    add_cell(summary, label, false);
    add_cell(summary, text, false);
    summary_end_row(summary);
}

/* Spaces are written only once some text follows them, so that no line ends with any. */
static void end_grid(ResultSummary *summary)
{
    const GridCell *cells = (const void *)summary->grid->data;
    size_t count = summary->grid->size / sizeof *cells, widths[GRID_COLUMNS] = {0}, spaces = 0;
    for (size_t i = 0; i < count; i++)
        widths[cells[i].column] = MAX(widths[cells[i].column], MIN(cells[i].width, MAX_PADDED_WIDTH));
    for (size_t i = 0; i < count; i++) {
        const GridCell *cell = &cells[i];
        size_t padding = widths[cell->column] - MIN(cell->width, widths[cell->column]);
        spaces = (cell->column ? spaces + 3 : 2) + (cell->is_right_aligned ? padding : 0);
        if (*cell->text) {
            buffer_printf(summary->text, "%*s%s", (int)spaces, "", cell->text);
            spaces = 0;
        }
        spaces += cell->is_right_aligned ? 0 : padding;
        if (i + 1 == count || !cell[1].column)
            buffer_append_byte(summary->text, '\n');
    }
    summary->grid->size = summary->next_column = 0;
}

/* Lines */

void summary_line(ResultSummary *summary, const char *format, ...)
{
    FORMAT_ARGUMENTS();
    end_grid(summary);
    append_visible(summary->text, text_of(text));
    buffer_append_byte(summary->text, '\n');
}

void summary_gap(ResultSummary *summary)
{
    summary_line(summary, "%s", "");
}

void summary_item(ResultSummary *summary, const char *format, ...)
{
    FORMAT_ARGUMENTS();
    end_grid(summary);
    buffer_append_string(summary->text, "  -");
    for (size_t width = 0; *text; text += *text == ' ') {
        Text word = {text, strcspn(text, " ")};
        summary->scratch->size = 0;
        size_t word_width = 1 + append_visible(summary->scratch, word);
        if (width && strlen("  -") + width + word_width > LINE_WIDTH) {
            buffer_append_string(summary->text, "\n   ");
            width = 0;
        }
        buffer_printf(summary->text, " %.*s", TEXT_ARG(buffer_view(summary->scratch)));
        width += word_width;
        text += word.size;
    }
    buffer_append_byte(summary->text, '\n');
}

/* Bare if it can be, and else in single quotes. What can't be shown needs $'...', which bash and zsh read. */
static void append_shell_word(Buffer *out, const char *word)
{
    static const char BARE[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+.,/:@%";
    if (*word && !word[strspn(word, BARE)]) {
        buffer_append_string(out, word);
        return;
    }
    bool is_visible = text_is_visible(text_of(word));
    buffer_append_string(out, is_visible ? "'" : "$'");
    for (; *word; word++) {
        unsigned char byte = (unsigned char)*word;
        if (!is_visible && (byte < ' ' || byte > '~' || strchr("'\\!", byte)))
            buffer_printf(out, "\\%03o", byte);
        else if (byte == '\'')
            buffer_append_string(out, "'\\''");
        else
            buffer_append_byte(out, byte);
    }
    buffer_append_byte(out, '\'');
}

void summary_command(ResultSummary *summary, const char *command, const char *operand, const char *flags)
{
    end_grid(summary);
    buffer_printf(summary->text, "      shoal %s ", command);
    append_shell_word(summary->text, operand);
    buffer_printf(summary->text, "%s\n", flags);
}

Status summary_finish(ResultSummary *summary, Text *out, Error *error)
{
    end_grid(summary);
    TRY(buffer_check(summary->scratch, error));
    TRY(buffer_check(summary->grid, error));
    return buffer_take_text(summary->text, out, summary->arena, error);
}

/* Reading a result */

static ResultPart part_at(const Vector *vector, size_t row)
{
    return (ResultPart){.vector = vector_is_null(vector, row) ? NULL : vector, .row = row};
}

ResultPart part_of(ResultPart part, const char *name)
{
    const Vector *vector = part.vector;
    if (!vector || !name)
        return part;
    if (vector->type->id == TYPE_STRUCT) {
        ptrdiff_t field = type_find_field(vector->type, name);
        return field < 0 ? (ResultPart){0} : part_at(&vector->children[field], part.row);
    }
    for (size_t i = vector->offsets[part.row]; i < vector->offsets[part.row + 1]; i++) {
        if (text_equal(vector_get(&vector->children[0], i).text, text_of(name)))
            return part_at(&vector->children[1], i);
    }
    return (ResultPart){0};
}

size_t part_count(ResultPart part)
{
    return part.vector ? part.vector->offsets[part.row + 1] - part.vector->offsets[part.row] : 0;
}

ResultPart part_item(ResultPart part, size_t number)
{
    ASSUME(number < part_count(part) && part.vector);
    return part_at(&part.vector->children[0], part.vector->offsets[part.row] + number);
}

int64_t part_integer(ResultPart part, const char *name)
{
    part = part_of(part, name);
    if (!part.vector)
        return 0;
    Value value = vector_get(part.vector, part.row);
    int64_t number = 0;
    return part.vector->type->id != TYPE_STRING ? value.integer : parse_int64(value.text, &number) ? number : 0;
}

double part_double(ResultPart part, const char *name)
{
    part = part_of(part, name);
    return part.vector ? vector_get(part.vector, part.row).real : 0;
}

const char *part_string(ResultSummary *summary, ResultPart part, const char *name)
{
    part = part_of(part, name);
    return part.vector ? say(summary, "%.*s", TEXT_ARG(vector_get(part.vector, part.row).text)) : "";
}

const char *part_list(ResultSummary *summary, ResultPart part, const char *name)
{
    const char *list = "";
    part = part_of(part, name);
    for (size_t i = 0; i < part_count(part); i++)
        list = say_also(summary, list, part_string(summary, part_item(part, i), NULL));
    return list;
}
