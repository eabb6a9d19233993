/* Whether an action of another writer differs from an earlier one in a way that matters. */
#pragma once

#include "delta/actions.h"

/* Either may be NULL. */
bool strings_equal(const char *a, const char *b);

/* Whether each row of one data file reads the same by both of these adds: its partition values and its row id too. */
bool files_read_alike(const AddFile *a, const AddFile *b);

/* Whether files that were laid out for `old` suit `new` as well. */
bool metadata_keeps_layout(const Metadata *old, const Metadata *new);
/* Whether the two differ, but only in the highest values that identity columns have given out. */
bool metadata_only_moves_marks(const Metadata *old, const Metadata *new);
