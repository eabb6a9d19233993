/* A loop over the many tables of one statement.
 *
 * 1. Tables are begun in the order given. Neighbours that have the same pace run side by side, unless that is
 * PACE_ALONE.
 * 2. Each works with a runtime of its own, which names it in notices, and with an arena that is released after it.
 * 3. A table's failure is stored in its job, and the loop goes on. Only a cancel ends it.
 * 4. A table's outcome is reported as an event as soon as it is known, so that a job's log has it even if the job dies.
 * 5. One that runs out of memory beside others is run again by itself, so its work must be safe to repeat.
 */
#pragma once

#include "table/context.h"
#include "table/find_tables.h"

typedef enum {
    PACE_WAITING, /* it mostly waits for the store, so there may be more of them than threads */
    PACE_SMALL,   /* one for each thread, each within a share of the memory */
    PACE_ALONE,   /* it has all the threads and memory, and reports its own progress */
} Pace;

/* The first member of the caller's own struct. */
typedef struct {
    FoundTable table;
    Pace pace;
    /* NULL until it is done; later loops then pass over it. The work sets it, unless the loop sets one of these:
     * "shortcut", "failed", "busy" after a conflict, or "outOfTime" if the deadline stopped it or came before it.
     */
    const char *outcome;
    const char *problem, *error_class; /* of whatever stopped its work */
    bool has_failed;
    int64_t duration_us; /* over all loops */
    int64_t version;     /* raised to the last that its work commits; -1 at first */
} TableJob;

typedef LIST_OF(TableJob *) TableJobList;

typedef struct {
    const Context *context;
    int64_t deadline_ms; /* 0 for none; the caller may set it */
    size_t share_bytes;  /* of PACE_SMALL */
    Pool *pools[PACE_ALONE];
    size_t lanes[PACE_ALONE];
    Arena *arena;         /* the statement's */
    pthread_mutex_t lock; /* guards that arena while a loop runs, and whatever else the caller's work shares */
} TableLoop;

/* What the work on one table has at hand. */
typedef struct {
    void *caller;
    TableJob *job;
    const DeltaTable *table; /* this and `context` have the table's own runtime */
    const Context *context;
    Arena *scratch;
} TableTurn;

typedef Status (*TableWork)(const TableTurn *turn, Error *error);

/* Finds the tables, and makes a zeroed job of `job_bytes` for each, at the pace that suits reading its log. One in a
 * OneLake shortcut gets a notice, and is done already, since what a shortcut points to is for its owner to look after.
 */
MUST_CHECK Status table_loop_begin(TableLoop **out, TableJobList *jobs, size_t job_bytes, const char *root,
                                   const TableFilter *filter, const Context *context, Arena *arena, Error *error);
/* `stage` is a string literal. Its progress is counted in tables. */
MUST_CHECK Status table_loop_run(TableLoop *loop, const char *stage, TableJobList jobs, TableWork work, void *caller,
                                 Error *error);
/* Gives that notice for a shortcut that is found later. */
void table_job_pass_over(TableJob *job, const char *shortcut, Runtime *runtime);
