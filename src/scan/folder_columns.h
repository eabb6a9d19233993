/* The columns that folders such as day=2025-01-01 give to the files below them. A folder's value takes the place of a
 * stored column of the same name.
 */
#pragma once

#include "scan/parquet_dataset.h"

/* Each has the type of the column of that name in `target` (may be NULL), if that holds all its values exactly.
 * Otherwise it has the first of int, long, double, date and string that spells them all. It fails unless all the files,
 * of which there is at least one, lie in folders of the same columns.
 */
MUST_CHECK Status folder_columns(FieldList *out, FoundFileList files, const Type *target, Arena *arena, Error *error);
bool folder_gives(const FoundFile *file, const char *column);
/* For each column of `schema`: its value in every row of the file if a folder gives it, and otherwise a NULL pointer.
 */
MUST_CHECK Status folder_values(const Value ***out, const FoundFile *file, const Type *schema, const TimeZone *zone,
                                Arena *arena, Error *error);
