/* The first reading of text files, which finds their columns. */
#pragma once

#include "scan/text/column_types.h"
#include "scan/text/pieces.h"

/* Adds the columns to `root`, whose `target` is set. If no type has to be inferred, only a CSV file's first row is
 * read. Where bad rows are to be rejected, it passes over them, and leaves their recording to the second reading.
 */
MUST_CHECK Status text_survey(Shape *root, TextPieceList pieces, const TextOptions *options, const Context *context,
                              Arena *arena, Error *error);
