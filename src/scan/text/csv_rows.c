#include "scan/text/csv_rows.h"

#include <csv.h>

#include "scan/text/values.h"

#define TITLE_REMEDY "If a title comes before the header, pass over its lines with skipRows"

struct CsvRows {
    const TextOptions *options;
    struct csv_parser parser;
    Buffer *doubled;
    /* The row being read */
    CsvRow *row;
    Arena *arena;
    Status status;
    Error *error;
};

static int is_never_space(unsigned char byte)
{
    (void)byte;
    return 0;
}

static Status keep_cell(CsvRows *rows, Text cell)
{
    if (cell.data)
        NEED(cell.data = arena_copy(rows->arena, cell.data, cell.size), rows->arena, rows->error);
    PUSH(*rows->row, rows->arena, rows->error, cell);
    return STATUS_OK;
}

static void on_cell(void *data, size_t size, void *context)
{
    CsvRows *rows = context;
    if (!rows->status)
        rows->status = keep_cell(rows, (Text){data, size});
}

/* libcsv knows only the doubled quote, so escapes are spelled that way for it. */
static Status undo_escapes(Text *record, CsvRows *rows, Error *error)
{
    const TextOptions *options = rows->options;
    if (!options->escape || !memchr(record->data, options->escape, record->size))
        return STATUS_OK;
    bool is_quoted = false;
    rows->doubled->size = 0;
    for (size_t i = 0; i < record->size; i++) {
        if (!is_quoted || !csv_is_escape(options, (Text){record->data + i, record->size - i}))
            is_quoted ^= record->data[i] == options->quote;
        else if (record->data[++i] == options->quote)
            buffer_append_byte(rows->doubled, options->quote);
        buffer_append_byte(rows->doubled, record->data[i]);
    }
    *record = buffer_view(rows->doubled);
    return buffer_check(rows->doubled, error);
}

static Status split_cells(CsvRow *out, CsvRows *rows, CsvDialect dialect, Text record, Arena *arena, Error *error)
{
    rows->row = out, rows->arena = arena, rows->error = error;
    TRY(undo_escapes(&record, rows, error));
    csv_set_delim(&rows->parser, (uint8_t)dialect.separator);
    csv_set_space_func(&rows->parser, dialect.is_padded ? NULL : is_never_space);
    bool is_sound = csv_parse(&rows->parser, record.data, record.size, on_cell, NULL, rows) == record.size;
    bool is_short_of_memory = !is_sound && csv_error(&rows->parser) != CSV_EPARSE;
    (void)csv_fini(&rows->parser, is_sound ? on_cell : NULL, NULL, rows);
    TRY(rows->status);
    NEED(!is_short_of_memory, arena, error);
    return is_sound ? STATUS_OK
                    : FAIL(error, STATUS_INVALID,
                           "cell %zu has a stray quote. Put the cell in quotes and double those in it, or check the "
                           "options sep, quote and escape",
                           out->count + 1);
}

static size_t filled_count(const CsvRow *row)
{
    size_t count = row->count;
    while (count && !text_trim(row->items[count - 1]).size)
        count--;
    return count;
}

/* Spreadsheets save an unused row as bare separators. Quotes are how other writers keep a row of empty strings. */
static bool is_blank(const CsvRow *row, Text record, const TextOptions *options)
{
    return !filled_count(row) && !memchr(record.data, options->quote, record.size);
}

static Status add_name(StringList *names, const CsvRows *rows, Text cell, Arena *arena, Error *error)
{
    cell = text_trim(cell);
    const char *name = rows->options->has_header ? arena_copy(arena, cell.data, cell.size)
                                                 : arena_printf(arena, "_c%zu", names->count);
    NEED(name, arena, error);
    TypeId kind = cell_infer(cell, rows->options);
    if (!*name)
        return FAIL(error, STATUS_INVALID, "column %zu has no heading. " TITLE_REMEDY, names->count + 1);
    if (!rows->options->header_is_given && kind != TYPE_STRING)
        return FAIL(error, STATUS_INVALID,
                    "the heading '%s' looks like a value. Say which, with header = true or false", name);
    for (size_t i = 0; i < names->count; i++)
        if (names_match(names->items[i], name))
            return FAIL(error, STATUS_INVALID, "two columns have the heading '%s'; rename one", name);
    PUSH(*names, arena, error, name);
    return STATUS_OK;
}

static void free_parser(void *parser)
{
    csv_free(parser);
}

Status csv_rows_new(CsvRows **out, const TextOptions *options, Arena *arena, Error *error)
{
    CsvRows *rows = NULL;
    ALLOC(rows, 1, arena, error);
    rows->options = options;
    (void)csv_init(&rows->parser, CSV_STRICT | CSV_EMPTY_IS_NULL);
    csv_set_blk_size(&rows->parser, 1 << 16);
    csv_set_quote(&rows->parser, (uint8_t)options->quote);
    TRY(arena_defer(arena, free_parser, &rows->parser, error));
    *out = rows;
    return buffer_in(&rows->doubled, arena, error);
}

Status csv_read_header(CsvHeader *out, TextRecord *first, CsvRows *rows, TextRecords *records, Arena *arena,
                       Error *error)
{
    enum { MOST_COLUMNS = 10000 };
    CsvRow row = {0};
    records->seeks_dialect = true;
    do {
        row.count = 0;
        TRY(csv_record_next(records, first, error));
        if (first->problem)
            return FAIL(error, STATUS_INVALID, "%s", first->problem);
        TRY(split_cells(&row, rows, records->dialect, first->text, arena, error));
    } while (first->text.size &&
             (rows->options->has_header ? !filled_count(&row) : is_blank(&row, first->text, rows->options)));
    records->seeks_dialect = false;
    if (row.count > MOST_COLUMNS)
        return FAIL(error, STATUS_UNSUPPORTED, "there are over %d columns", MOST_COLUMNS);
    *out = (CsvHeader){.dialect = records->dialect};
    for (size_t i = 0; i < (rows->options->has_header ? filled_count(&row) : row.count); i++)
        TRY(add_name(&out->names, rows, row.items[i], arena, error));
    return STATUS_OK;
}

Status csv_read_row(CsvRow *out, CsvRows *rows, const CsvHeader *header, Text record, Arena *arena, Error *error)
{
    const StringList *names = &header->names;
    out->count = 0;
    TRY(split_cells(out, rows, header->dialect, record, arena, error));
    if (is_blank(out, record, rows->options)) {
        out->count = 0;
        return STATUS_OK;
    }
    const char *null_text = rows->options->null_text;
    for (size_t i = 0; null_text && i < out->count; i++)
        if (out->items[i].data && text_equal(out->items[i], text_of(null_text)))
            out->items[i] = (Text){0};
    size_t count = out->count, filled = filled_count(out);
    out->count = names->count;
    if (count < names->count || filled > names->count)
        return FAIL(error, STATUS_INVALID,
                    "the row has %s, but the first has %zu. Check its quotes, and sep. " TITLE_REMEDY,
                    format_count((int64_t)count, "cell").text, names->count);
    bool is_header = names->count > 1;
    for (size_t i = 0; i < names->count && is_header; i++)
        is_header = text_equal(text_trim(out->items[i]), text_of(names->items[i]));
    return is_header ? FAIL(error, STATUS_INVALID,
                            "the header comes again; remove it, or read the parts as files of their own")
                     : STATUS_OK;
}
