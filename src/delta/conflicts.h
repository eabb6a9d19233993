/* Whether a transaction may still commit after another has taken its version. Does no I/O. */
#pragma once

#include "delta/features.h"
#include "delta/file_index.h"
#include "delta/transaction.h"

#define ROW_TRACKING_DOMAIN "delta.rowTracking"

/* Whether the transaction changes rows, appends them, only rewrites them, or has no file actions at all. */
TableAccess transaction_access(const Transaction *transaction);
bool transaction_is_blind_append(const Transaction *transaction);
bool transaction_changes_protocol(const Transaction *transaction);
/* Whether the winner is a blind append that WriteSerializable orders after the transaction, though it committed first.
 */
bool transaction_precedes_append(const Transaction *transaction, Winner winner);

typedef struct {
    const Transaction *transaction;
    TableAccess access;
    FileIndex read, removed;
    /* The transaction's `pending`, with the protocol, metadata and domains of the commits that it has passed. */
    Snapshot rebased;
    Arena *arena;
    Arena *index_arena; /* of `read` and `removed` */
} ConflictChecker;

/* STATUS_INTERNAL when the transaction removes a file twice. */
MUST_CHECK Status conflict_checker_init(ConflictChecker *out, const Transaction *transaction, Arena *arena,
                                        Error *error);
/* Call it when the transaction's actions have changed. It fails as conflict_checker_init does. */
MUST_CHECK Status conflict_checker_reindex(ConflictChecker *checker, Error *error);
/* STATUS_CONFLICT, with Delta's exception as its class, unless the transaction can follow `winner`, the commit that
 * took `version`. Call it for each such commit, in order of version. The checker keeps pointers into their actions.
 */
MUST_CHECK Status conflict_checker_pass(ConflictChecker *checker, const Actions *winner, int64_t version, Error *error);

/* Fails with STATUS_CONFLICT and the class `exception`. The message says that the winner did `deed` to `subject`. */
MUST_CHECK Status conflict_with(Winner winner, const char *exception, const char *deed, const char *subject,
                                Error *error);
