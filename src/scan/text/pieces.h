/* A piece is the part of a text file that one thread reads: a small file, or some MiB of whole rows of a large one. */
#pragma once

#include "scan/text/csv_rows.h"

typedef struct {
    const FoundFile *file;
    int64_t record_count; /* after the header; -1 for all the rest of the file */
    int64_t end_offset;
    /* What a reader that started at the top would know here. Zeroed in a file's first piece. */
    LinePlace start;
    ArrayPlace place;
    CsvHeader header;
} TextPiece;

typedef LIST_OF(TextPiece) TextPieceList;

/* In the order of the rows. They don't depend on the number of threads. */
MUST_CHECK Status text_pieces_cut(TextPieceList *out, FoundFileList files, const TextOptions *options,
                                  const Context *context, Arena *arena, Error *error);

typedef struct {
    const TextPiece *piece;
    TextRecords records;
    CsvRows *csv; /* NULL for JSON */
    CsvHeader header;
    TextRecord record; /* the last that was read */
    bool gives_again;  /* that record was read to count a CSV file's columns, and is a row as well */
    int64_t left_count;
} PieceReader;

/* The errors of these two name the file and the line. */
MUST_CHECK Status piece_open(PieceReader *out, const TextPiece *piece, const TextOptions *options, Store *store,
                             Arena *arena, Error *error);
/* Reads reader->record, which is empty after the last. */
MUST_CHECK Status piece_next(PieceReader *reader, Error *error);

/* Fails with the problem of the last record, if it has one. */
MUST_CHECK Status piece_check_record(const PieceReader *reader, Error *error);
/* Whether a failure to make a row of a record is the record's own fault. */
static inline bool is_bad_row(Status status)
{
    return status == STATUS_INVALID || status == STATUS_CORRUPT;
}
/* Adds the file and the last record's line to a failure. */
MUST_CHECK Status piece_blame(Status status, const PieceReader *reader, Error *error);
