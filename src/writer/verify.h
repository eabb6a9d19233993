/* The optional last check of a rewrite: it reads the old and the new files, and compares checksums of their rows. It
 * shares no code with the rewrite but the reader, so that one fault can't hide itself.
 */
#pragma once

#include "delta/snapshot.h"

/* STATUS_INTERNAL unless both lists hold the same live rows, in any order, by their count and a checksum. */
MUST_CHECK Status verify_same_rows(const Snapshot *old_table, AddFileList before, const Snapshot *new_table,
                                   AddFileList after, Error *error);
