/* A table's record of the files that COPY INTO has loaded: a `txn` action for each, committed with its rows. Every
 * engine carries such actions through checkpoints, and they need no table feature.
 *
 *   appId        "shoal.copyInto:", then the file's URI as the store's `identify` gives it
 *   version      the file's stamp, or -1 once the table no longer has its rows
 *   lastUpdated  the end of the year 9999, so that no engine lets it expire by delta.setTransactionRetentionDuration
 */
#pragma once

#include "delta/transaction.h"

/* In order of appId. It borrows the strings. */
typedef struct {
    AppTransactionList records;
} LoadedFiles;

/* The record of a file as it is now. Its stamp is the low 32 bits of the time in seconds, then the low 31 of the size.
 */
MUST_CHECK Status loaded_file_record(AppTransaction *out, Store *store, const char *path, int64_t size_bytes,
                                     int64_t modified_ms, Arena *arena, Error *error);

/* Those of `actions` that say that a file is loaded. */
MUST_CHECK Status loaded_files_of(LoadedFiles *out, const AppTransactionList *actions, Arena *arena, Error *error);
/* NULL when there is none. */
const AppTransaction *loaded_files_find(const LoadedFiles *files, const char *app_id);

/* For a transaction that gives the table the rows of `origin`: gives it that table's record too. NULL has none. */
MUST_CHECK Status loaded_files_adopt(Transaction *transaction, const Snapshot *origin, Error *error);
