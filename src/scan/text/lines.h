/* A file, which may be gzipped, as UTF-8 text whose lines are counted. A line ends with LF, CR LF or CR. */
#pragma once

#include "scan/parquet_dataset.h"

enum { MAX_RECORD_BYTES = 64 << 20 };

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct Lines Lines;

typedef struct {
    int64_t offset;      /* in the file */
    int64_t lines_above; /* that end before it */
} LinePlace;

typedef struct {
    const FoundFile *file;
    const char *encoding;
    /* Leaves the bytes as they are stored. That is much faster, and enough to find where rows end, if the encoding is
     * one that lines_can_seek allows.
     */
    bool is_raw;
    LinePlace start;    /* past the file's beginning only if lines_can_seek */
    int64_t likely_end; /* the offset up to which the file is fetched ahead */
} LinesRequest;

MUST_CHECK Status lines_open(Lines **out, Store *store, LinesRequest request, Arena *arena, Error *error);
/* Whether the file can be read from the middle: it isn't gzipped, and any byte below 128 is that ASCII character. */
bool lines_can_seek(const Lines *lines);

/* Text that is given out lasts until the next of these two calls. */

/* The next line with its ending; empty at the end of the file. */
MUST_CHECK Status lines_next(Lines *lines, Text *out, Error *error);
/* Text that has not been taken yet: at least `least_bytes`, unless the file ends first. A NUL follows it. */
MUST_CHECK Status lines_peek(Lines *lines, size_t least_bytes, Text *out, Error *error);
/* Takes some of what lines_peek gave. */
void lines_skip(Lines *lines, size_t size_bytes);
/* The size of the byte order mark that `text` begins with, or 0. Files bring such marks along when they are joined. */
size_t lines_measure_mark(const Lines *lines, Text text);

/* The line of the first byte that has not been taken, from 1. After a failure, the line of the fault. */
int64_t lines_number(const Lines *lines);
/* The place of that byte, when the bytes are raw. */
LinePlace lines_place(const Lines *lines);
