/* Reject files: the bad rows of text files as JSON Lines, each with its file, line and cause. A reject file is named by
 * its content, so recording the same rows again, in a rerun or after a crash, adds nothing.
 */
#pragma once

#include "scan/text/pieces.h"

/* Of one piece. Zeroed but for the first two, it is empty. */
typedef struct {
    Store *store;
    Buffer *lines;
    int64_t first_line; /* of the rows in `lines` */
    int64_t count;
} Rejects;

/* Refuses a folder for them that a later reading of `location` would take rows from. `files` are those found there. */
MUST_CHECK Status rejects_check_folder(const TextOptions *options, const char *location, FoundFileList files,
                                       Arena *arena, Error *error);
/* Adds the reader's last record. */
MUST_CHECK Status rejects_add(Rejects *rejects, const PieceReader *reader, const char *cause, Error *error);
/* Once this returns, the rows added so far survive a power cut. */
MUST_CHECK Status rejects_flush(Rejects *rejects, const PieceReader *reader, Error *error);
