/* CSV and JSON files as a source, with a split for each piece. Types that have to be inferred cost a first reading. */
#pragma once

#include "scan/parquet_dataset.h"
#include "scan/text/options.h"

typedef struct {
    const char *location;
    FoundFileList files; /* those to read of the ones found there */
    TextOptions options;
    const Type *target;                   /* the columns of the table that the rows are meant for, or NULL */
    bool extends_target;                  /* the table's structs may gain fields */
    bool may_be_empty;                    /* files without columns then have the target's */
    bool caller_checks_files;             /* for changes while they are read, which saves a request for each */
    atomic_int_least64_t *rejected_count; /* optional; counts each bad row once, however often it is read */
} TextScan;

MUST_CHECK Status scan_text(Source **out, TextScan scan, const Context *context, Arena *arena, Error *error);
/* `source` is from scan_text. */
const FoundFile *scan_text_file(const Source *source, size_t split);
