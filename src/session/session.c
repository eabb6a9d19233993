#include "session/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "store/path.h"

static Status session_init(Session *session, const char *warehouse, Error *error)
{
    Runtime *runtime = &session->runtime;
    TRY(runtime_init(runtime, system_usable_cores(), system_usable_memory_bytes() / 2, error));
    session->arena = arena_on(runtime->budget);
    /* The environment may change under us. */
    NEED(runtime->spill_directory = arena_strdup(&session->arena, runtime->spill_directory), &session->arena, error);
    configuration_init(&session->configuration, runtime);
    if (!warehouse)
        warehouse = getenv("SHOAL_WAREHOUSE");
    TRY_IN(path_locate(&session->warehouse, warehouse && *warehouse ? warehouse : "warehouse", &session->arena, error),
           error, "the warehouse");
    return STATUS_OK;
}

Status session_new(Session **out, const char *warehouse, Error *error)
{
    Session *session = calloc(1, sizeof *session);
    if (!session)
        return FAIL(error, STATUS_NO_MEMORY, "out of memory");
    session->references = 1;
    session->process = getpid();
    pthread_mutex_init(&session->credentials_lock, NULL);
    Status status = session_init(session, warehouse, error);
    if (status)
        session_drop(session);
    *out = status ? NULL : session;
    return status;
}

void session_drop(Session *session)
{
    if (--session->references)
        return;
    shared_store_drop(session->store);
    configuration_release(&session->configuration);
    for (size_t i = 0; i < session->budgets.count; i++)
        budget_free(session->budgets.items[i]);
    arena_release(&session->arena);
    runtime_release(&session->runtime);
    pthread_mutex_destroy(&session->credentials_lock);
    free(session);
}

bool session_is_inherited(const Session *session)
{
    return session->process != getpid();
}

static Status keep_budget(Session *session, Budget *budget, Error *error)
{
    NEED(budget, &session->arena, error);
    PUSH(session->budgets, &session->arena, error, budget);
    return STATUS_OK;
}

Status session_find_budget(Budget **out, Session *session, size_t limit_bytes, Error *error)
{
    for (size_t i = 0; i < session->budgets.count; i++)
        if (budget_limit(*out = session->budgets.items[i]) == limit_bytes)
            return STATUS_OK;
    Status status = keep_budget(session, *out = budget_new(limit_bytes), error);
    if (status)
        budget_free(*out);
    return status;
}

/* Every store asks through this, so that a store which only a result still holds follows the session's callback too. */
static int ask_credentials(void *context, const char *bucket, char *answer, size_t answer_bytes)
{
    Session *session = context;
    int code = 0;
    pthread_mutex_lock(&session->credentials_lock);
    if (session->credentials.call)
        code = session->credentials.call(session->credentials.context, bucket, answer, answer_bytes);
    else
        (void)snprintf(answer, answer_bytes, "{}");
    pthread_mutex_unlock(&session->credentials_lock);
    return code;
}

static void forget_store(Session *session)
{
    shared_store_drop(session->store);
    session->store = NULL;
}

static Status open_store(Session *session, Budget *budget, Error *error)
{
    SharedStore *store = session->store = malloc(sizeof *store);
    if (!store)
        return FAIL(error, STATUS_NO_MEMORY, "out of memory");
    *store = (SharedStore){.router = NULL,
                           .arena = arena_on(budget),
                           .storage_revision = session->configuration.storage_revision,
                           .references = 1};
    Status status = router_new(&store->router, &session->runtime, &store->arena, error);
    if (!status)
        status = snapshot_cache_new(&store->snapshots, &store->arena, error);
    if (status)
        forget_store(session);
    else if (session->credentials.call)
        router_set_callback(store->router, (CredentialCallback){.call = ask_credentials,
                                                                .context = session,
                                                                .is_per_table = session->credentials.is_per_table});
    return status;
}

Status session_hold_store(SharedStore **out, Session *session, Arena *arena, Error *error)
{
    const Configuration *configuration = &session->configuration;
    const SharedStore *latest = session->store;
    if (!latest || latest->storage_revision != configuration->storage_revision ||
        latest->arena.budget != arena->budget) {
        forget_store(session);
        TRY(open_store(session, arena->budget, error));
    }
    *out = session->store;
    (*out)->references++;
    StringMap options;
    TRY(configuration_storage_options(&options, configuration, arena, error));
    return router_begin((*out)->router, &options, error);
}

void shared_store_drop(SharedStore *store)
{
    if (!store || --store->references)
        return;
    arena_release(&store->arena);
    free(store);
}

void session_set_credentials(Session *session, CredentialCallback callback)
{
    pthread_mutex_lock(&session->credentials_lock);
    session->credentials = callback;
    pthread_mutex_unlock(&session->credentials_lock);
    forget_store(session);
}
