/* What every long-running step needs: memory, threads, cancellation, and a way to report notices and progress.
 *
 * A session has a root runtime. Each statement has a child of it, with the memory, threads and spill folder that were
 * set when the statement began. Cancellation and the callbacks are the root's. A statement that works on many tables
 * gives each a runtime of its own, so that several can be worked on at once.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/budget.h"
#include "base/pool.h"

/* As shoal_event, which says what the members mean. */
typedef struct {
    enum { EVENT_START, EVENT_PROGRESS, EVENT_NOTICE, EVENT_COMMIT, EVENT_COMMIT_IN_DOUBT, EVENT_TABLE } kind;
    const char *table, *text;
    bool is_one_of_many, is_in_summary;
    uint64_t done, total;
    int64_t version;
    const Error *error;
} RuntimeEvent;

typedef struct Runtime {
    struct Runtime *root; /* NULL in a root */
    Budget *budget;
    Pool *pool;
    const char *spill_directory;
    const char *subject;                    /* the prefix of notices, while a statement works on one of many tables */
    atomic_int_least64_t committed_version; /* the last version that the running statement committed; -1 for none */

    /* Only in a table's runtime. */
    int64_t deadline_ms; /* by clock_now_ms; from then on runtime_check fails as after a cancel. 0 for none */
    size_t share_bytes;  /* if set, other tables run beside it: it writes within this much, and reports no progress */

    /* Optional, in a child. runtime_check calls it, from any thread, and its failure stops the work as a cancel does.
     * It is set and cleared only while no parallel loop runs.
     */
    Status (*interrupt)(void *interrupter, Error *error);
    void *interrupter;

    atomic_bool cancelled; /* in a root: true from a cancel until the next statement begins */
    /* In a root, the number of cancels so far. In a child, the root's number when the child last resumed. */
    atomic_size_t cancel_count;

    /* In a root. Either may be NULL. They are called from any thread, one call at a time. */
    void (*on_notice)(void *listener, const char *message);
    void (*on_progress)(void *listener, const char *stage, uint64_t done, uint64_t total);
    void *listener;
    void (*on_event)(void *follower, const RuntimeEvent *event);
    void *follower;

    /* Only the root's is used. It guards the callbacks, and the fields below in the root and in its children. */
    pthread_mutex_t callback_lock;
    const char *stage;
    uint64_t done, total;
    const char *table;       /* the path of the statement's, once it is known */
    const char *unannounced; /* the statement's verb, until its start has been reported */
} Runtime;

MUST_CHECK Status runtime_init(Runtime *runtime, size_t thread_count, size_t memory_limit_bytes, Error *error);
/* It borrows `root`, `budget` and `spill_directory`. */
MUST_CHECK Status runtime_init_child(Runtime *runtime, Runtime *root, size_t thread_count, Budget *budget,
                                     const char *spill_directory, Error *error);
void runtime_release(Runtime *runtime);
/* For one of the many tables of a running statement, whose memory and threads it shares. It needs no release. */
void runtime_init_for_table(Runtime *runtime, const Runtime *statement, const char *table_path);

/* Cancels whatever is running under a root. It is safe to call in a signal handler. */
void runtime_cancel(Runtime *root);
/* A child's work is done between a resume and a pause. A cancel that comes in between is noticed, even if another
 * thread clears `cancelled` by beginning a statement. A paused child has no worker threads.
 */
void runtime_resume(Runtime *runtime);
void runtime_pause(Runtime *runtime);

/* STATUS_CANCELLED once the statement has been cancelled. Call it once a batch. */
MUST_CHECK Status runtime_check(Runtime *runtime, Error *error);
bool runtime_is_past_deadline(const Runtime *runtime);
void runtime_notice(Runtime *runtime, const char *format, ...) PRINTF_LIKE(2, 3);
/* For a notice of how the work went. `is_in_summary` says that the statement's summary will tell as much. */
void runtime_notice_outcome(Runtime *runtime, bool is_in_summary, const char *format, ...) PRINTF_LIKE(3, 4);
/* Reports the statement's start, unless that is done. Any other report does so too, so this may wait for the table to
 * be found. The first `table` that isn't NULL stays, and is borrowed.
 */
void runtime_announce(Runtime *runtime, const char *table);
/* For events other than those of the functions here. It fills in the table. */
void runtime_report(Runtime *runtime, RuntimeEvent event);
/* Starts a stage of `total` units of work (0: unknown). `stage` is a string literal. */
void runtime_begin_stage(Runtime *runtime, const char *stage, uint64_t total);
void runtime_advance(Runtime *runtime, uint64_t units);
