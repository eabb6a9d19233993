/* The keys of some sought rows, and which pages of a file could hold those rows. */
#pragma once

#include "scan/scan.h"

typedef struct KeyRanges KeyRanges;

/* For rows numbered below `row_count`. *out is NULL if no column has bounds. */
MUST_CHECK Status key_ranges_new(KeyRanges **out, const TableSchema *schema, const ColumnPathList *keys,
                                 size_t row_count, Arena *arena, Error *error);
/* `rows` have all the table's columns, and are numbered from `first`. One thread at a time may call it. */
void key_ranges_add(KeyRanges *ranges, const Vector *rows, size_t first);

/* By the statistics in the log. */
MUST_CHECK Status key_ranges_match_file(bool *out, const KeyRanges *ranges, const AddFile *file, Arena *scratch,
                                        Error *error);
/* Adds to `rows` those of the pages that may hold a sought row, by the footer and the page indexes. */
MUST_CHECK Status key_ranges_match_pages(DeletedRows *rows, const KeyRanges *ranges, const DataFile *file,
                                         Arena *scratch, Error *error);
