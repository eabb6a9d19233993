/* The header and the cells of a CSV file, through libcsv. */
#pragma once

#include "scan/text/records.h"

typedef struct CsvRows CsvRows;
/* A cell whose data is NULL is NULL. */
typedef LIST_OF(Text) CsvRow;

typedef struct {
    StringList names; /* without a header in the file, _c0, _c1 and so on */
    CsvDialect dialect;
} CsvHeader;

MUST_CHECK Status csv_rows_new(CsvRows **out, const TextOptions *options, Arena *arena, Error *error);
/* Reads up to the first record that has something in it, which is left in *first, and finds the header from that. */
MUST_CHECK Status csv_read_header(CsvHeader *out, TextRecord *first, CsvRows *rows, TextRecords *records, Arena *arena,
                                  Error *error);
/* A cell for each name, in `arena`; none for a record with nothing in it. *out is zeroed, or from an earlier call with
 * the same arena.
 */
MUST_CHECK Status csv_read_row(CsvRow *out, CsvRows *rows, const CsvHeader *header, Text record, Arena *arena,
                               Error *error);
