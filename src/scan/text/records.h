/* Finds where each row of a CSV or JSON file begins and ends, without parsing its values. Such a row's text is a
 * record.
 *
 * 1. What is found depends only on the text that follows, the dialect and the place in an array. So a reader that
 *    starts with those after any record finds the same records as one that started at the top.
 * 2. A fault that is confined to one record leaves the others readable. Any other is an error, since nobody can tell
 *    where the next row begins.
 */
#pragma once

#include "scan/text/lines.h"
#include "scan/text/options.h"

typedef struct {
    Text text;           /* until the next record is read; empty at the end of the file */
    int64_t line;        /* where it starts; after a failure, the line of the fault */
    const char *problem; /* why it can't be a row, if that is known already */
} TextRecord;

typedef struct {
    char separator;
    bool is_padded; /* spaces around a cell are not part of it */
} CsvDialect;

typedef enum { OUTSIDE_ARRAY, AT_ARRAY_START, AFTER_ELEMENT, AFTER_COMMA } ArrayPlace;

typedef struct {
    Lines *lines;
    const TextOptions *options;
    /* CSV */
    CsvDialect dialect;
    bool seeks_dialect;      /* each record's first line sets it, until this is cleared */
    char declared_separator; /* by a line such as sep=; */
    Buffer *joined;          /* the lines of a record that has several */
    /* JSON */
    ArrayPlace place;
} TextRecords;

/* Any line is one, an empty line too. It includes its line ending. */
MUST_CHECK Status csv_record_next(TextRecords *records, TextRecord *out, Error *error);
/* An object at the top of the file, or an element of an array there. */
MUST_CHECK Status json_record_next(TextRecords *records, TextRecord *out, Error *error);

static inline Status text_record_next(TextRecords *records, TextRecord *out, Error *error)
{
    return (records->options->is_json ? json_record_next : csv_record_next)(records, out, error);
}
