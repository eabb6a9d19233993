/* Whichever thread asks first after the pause reads the new commits into a ledger of the watch's own. The others don't
 * wait for it. A commit that changes the protocol, the metadata or the clustering keys is also put to the conflict
 * checker, since it may lose all the tasks at once.
 */
#include "optimize/catch_up/watch.h"

#include "base/system.h"
#include "delta/clustering.h"
#include "delta/conflicts.h"
#include "delta/log.h"

/* The pause is also long enough that one thread spends at most a twentieth of its time on the log. */
enum { LEAST_PAUSE_MS = 1000, PAUSES_PER_LOOK = 20 };

struct LogWatch {
    atomic_flag is_looking; /* guards all but the atomic members */
    atomic_int_least64_t next_look_ms;
    Ledger ledger;
    Transaction rewrite; /* stands for the one that will commit the tasks */
    ConflictChecker checker;
    Arena *arena;
    Error conflict;
    atomic_bool has_conflict; /* from then on, nothing changes */
    atomic_bool *is_lost;     /* for each task; from then on, its loss doesn't change */
};

static Status pass_files(void *ledger, Winner winner, Error *error)
{
    return ledger_pass(ledger, winner, error);
}

Status log_watch_new(LogWatch **out, const Snapshot *base, const AddFileList *inputs, size_t task_count, Arena *arena,
                     Error *error)
{
    LogWatch *watch;
    ALLOC(watch, 1, arena, error);
    ALLOC(watch->is_lost, task_count, arena, error);
    atomic_flag_clear(&watch->is_looking);
    watch->next_look_ms = clock_now_ms() + LEAST_PAUSE_MS;
    TRY(arena_child(&watch->arena, arena, error));
    TRY(ledger_init(&watch->ledger, inputs, task_count, base->version, watch->arena, error));
    transaction_begin(&watch->rewrite, base, "OPTIMIZE", watch->arena);
    watch->rewrite.reconciler = (Reconciler){.pass = pass_files, .context = &watch->ledger};
    TRY(conflict_checker_init(&watch->checker, &watch->rewrite, watch->arena, error));
    watch->checker.access = ACCESS_REWRITE;
    *out = watch;
    return STATUS_OK;
}

static bool changes_definition(const Actions *actions)
{
    for (size_t i = 0; i < actions->domains.count; i++)
        if (strcmp(actions->domains.items[i].domain, CLUSTERING_DOMAIN) == 0)
            return true;
    return actions->protocol || actions->metadata;
}

static Status read_next_commit(LogWatch *watch, Arena *scratch, Error *error)
{
    Actions actions;
    Winner winner = {.actions = &actions, .version = watch->ledger.version + 1};
    TRY(log_read_commit(&actions, &watch->rewrite.base->table, winner.version, -1, scratch, error));
    if (actions_are_empty(&actions)) /* its writer may not have finished */
        return STATUS_NOT_FOUND;
    if (!changes_definition(&actions))
        return ledger_pass(&watch->ledger, winner, error);
    arena_adopt(watch->arena, scratch); /* the checker keeps pointers into it */
    watch->checker.rebased.version = watch->ledger.version;
    return conflict_checker_pass(&watch->checker, &actions, winner.version, error);
}

static void look(LogWatch *watch)
{
    Status status = STATUS_OK;
    int64_t version = watch->ledger.version, start_ms = clock_now_ms();
    while (!status && clock_now_ms() - start_ms < LEAST_PAUSE_MS) {
        Arena scratch = arena_on(watch->arena->budget);
        status = read_next_commit(watch, &scratch, &watch->conflict);
        arena_release(&scratch);
    }
    /* After a lack of memory, the ledger may have taken in half a commit. */
    if (status == STATUS_CONFLICT || status == STATUS_NO_MEMORY) {
        watch->has_conflict = status == STATUS_CONFLICT;
        watch->next_look_ms = INT64_MAX;
        return;
    }
    Error ignored;
    for (size_t task = 0; watch->ledger.version > version && task < watch->ledger.task_count; task++)
        if (!ledger_judge(&watch->ledger, task, &watch->checker.rebased, &ignored))
            watch->is_lost[task] = watch->ledger.tasks[task].loss != NULL;
    int64_t end_ms = clock_now_ms();
    watch->next_look_ms =
        end_ms + CLAMP(end_ms - start_ms, LEAST_PAUSE_MS / PAUSES_PER_LOOK, LEAST_PAUSE_MS) * PAUSES_PER_LOOK;
}

const char *log_watch_loss(const LogWatch *watch, size_t task)
{
    return watch->is_lost[task] ? watch->ledger.tasks[task].loss : NULL;
}

Status log_watch_check(LogWatch *watch, size_t task, Error *error)
{
    if (clock_now_ms() >= watch->next_look_ms && !atomic_flag_test_and_set(&watch->is_looking)) {
        if (clock_now_ms() >= watch->next_look_ms)
            look(watch);
        atomic_flag_clear(&watch->is_looking);
    }
    if (watch->has_conflict)
        return (*error = watch->conflict).status;
    const char *loss = log_watch_loss(watch, task);
    return loss ? fail_for_loss(loss, error) : STATUS_OK;
}
