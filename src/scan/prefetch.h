/* Asks the store for the files that a scan will come to next, so that small ones don't each cost a round trip. */
#pragma once

#include "scan/scan.h"

typedef struct {
    const AddFile *add;
    int64_t first_row, row_count;   /* a count of 0 is the whole file */
    const DeletedRows *needed_rows; /* as in DataFileRange */
} AheadPart;

typedef struct LookAhead LookAhead;
typedef AheadPart (*AheadPartAt)(const void *context, size_t number);

/* NULL where the store doesn't read ahead. With a NULL `spec`, only footers are asked for. It borrows all it is given.
 */
MUST_CHECK Status look_ahead_new(LookAhead **out, const Snapshot *snapshot, const ScanSpec *spec, size_t part_count,
                                 AheadPartAt part_at, const void *context, Arena *arena, Error *error);
/* Says that a part is being opened, on any thread. `ahead` may be NULL. */
void look_ahead_from(LookAhead *ahead, size_t number);
/* For a loop that needs only each file's row count and deletion vector. Says that it has come to files[number]. */
void look_ahead_for_counts(const DeltaTable *table, const AddFile *const *files, size_t count, size_t number);
/* An AheadPartAt whose context is an AddFileList. */
AheadPart look_ahead_file_at(const void *files, size_t number);
