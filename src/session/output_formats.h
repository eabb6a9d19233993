/* The text formats of output.h. */
#pragma once

#include "base/time.h"
#include "column/source.h"
#include "store/store.h"

/* Text on its way to an upload. */
typedef struct {
    Buffer *text;
    Buffer *scratch; /* for one value at a time */
    Upload *upload;
    const TimeZone *zone;
    Runtime *runtime;
    bool escapes_formulas; /* in CSV */
} Printer;

/* Sends the text so far. */
MUST_CHECK Status printer_flush(Printer *printer, Error *error);
/* Ends a line, and sends the text once there is enough of it. */
MUST_CHECK Status printer_end_line(Printer *printer, Error *error);

typedef Status (*RowPrinter)(void *state, const Vector *batch, size_t row, Error *error);

/* Calls `print` for each row of the source, in order. */
MUST_CHECK Status printer_each_row(Printer *printer, Source *rows, RowPrinter print, void *state, Error *error);

/* Each leaves its last text unsent. */
MUST_CHECK Status print_table(Printer *printer, Source *rows, Arena *arena, Error *error);
MUST_CHECK Status print_csv(Printer *printer, Source *rows, Error *error);
MUST_CHECK Status print_json_lines(Printer *printer, Source *rows, Error *error);

/* Appends a value of any type as JSON. */
void append_json_value(Buffer *out, const Vector *vector, size_t row, const TimeZone *zone);
/* Appends a value that is not NULL as JSON has it, but for a string's quotes and escapes. */
void append_plain_value(Buffer *out, const Vector *vector, size_t row, const TimeZone *zone);
