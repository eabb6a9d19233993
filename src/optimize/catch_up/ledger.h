/* What other commits have done to the inputs of an OPTIMIZE's tasks. It does no I/O.
 *
 * A task is "lost" when its new files can no longer replace its inputs. A lost task stays lost.
 */
#pragma once

#include "delta/deletion_vector.h"
#include "delta/file_index.h"
#include "delta/transaction.h"

typedef struct {
    const AddFile *planned; /* as the task reads it */
    const AddFile *current; /* its last add in the log */
    bool is_removed;
    /* How far catch_up.h has brought the outputs: they hold this add's live rows, or none of the file's. */
    const AddFile *followed;
    bool is_removal_followed;
} TrackedInput;

typedef struct {
    TrackedInput *inputs;
    size_t input_count;
    bool is_behind;         /* an input has changed since the task last caught up */
    const char *last_event; /* "a concurrent DELETE (version 7) changed ...", or NULL while no input has changed */
    const char *loss;       /* why it is lost, or NULL */
} TrackedTask;

typedef struct {
    TrackedTask *tasks;
    size_t task_count;
    TrackedInput *inputs; /* of all the tasks */
    size_t *task_of;      /* for each of those */
    FileIndex index;
    int64_t version; /* of the last commit that it has seen */
    Arena *arena;
} Ledger;

/* `inputs` has a list for each task, of files that are live in `version`. The ledger borrows the files. */
MUST_CHECK Status ledger_init(Ledger *out, const AddFileList *inputs, size_t task_count, int64_t version, Arena *arena,
                              Error *error);
/* Takes in the next commit, and keeps no pointer into it. One that it has seen before is passed over. */
MUST_CHECK Status ledger_pass(Ledger *ledger, Winner winner, Error *error);

/* Loses the task if the log alone shows that it can't catch up. `table` has the current protocol and properties. */
MUST_CHECK Status ledger_judge(Ledger *ledger, size_t task, const Snapshot *table, Error *error);
/* `why` continues the sentence of the task's last event. */
MUST_CHECK Status ledger_lose(Ledger *ledger, size_t task, const char *why, Error *error);

/* STATUS_CONFLICT, with a task's loss as its message. */
MUST_CHECK Status fail_for_loss(const char *loss, Error *error);

#define LOSS_NO_VECTORS "the table allows no new deletion vectors"
#define LOSS_MOST_ROWS "more than half of the task's rows have been deleted or moved"
#define LOSS_ROWS_RETURNED "deleted rows have come back"
