/* A session: what lasts from one statement to the next. */
#pragma once

#include <sys/types.h>

#include "planner/catalog.h"
#include "session/configuration.h"
#include "session/run.h"
#include "shoal.h"
#include "store/router/router.h"

/* The store under one set of options, with its connections and the snapshots that were read through it. It lasts while
 * the session or an execution holds it.
 */
typedef struct {
    Store *router;
    SnapshotCache *snapshots;
    Arena arena;
    uint64_t storage_revision;
    atomic_size_t references;
} SharedStore;

struct shoal_session {
    Runtime runtime; /* the root. Its limit and thread count follow the latest statement's, for the store to size by */
    Arena arena;
    const char *warehouse;
    Configuration configuration;
    Catalog catalog;
    SharedStore *store;        /* the latest statement's, or NULL */
    LIST_OF(Budget *) budgets; /* one for each memory limit that a statement has had */
    pid_t process;
    atomic_size_t references; /* the caller's, and one for each execution */

    pthread_mutex_t credentials_lock; /* guards the callback, and is held during a call of it */
    CredentialCallback credentials;

    shoal_event_callback on_event; /* guarded by the runtime's callback lock */
    void *event_context;
};

MUST_CHECK Status session_new(Session **out, const char *warehouse, Error *error);
void session_drop(Session *session);

/* Once this returns, the old callback is not running, and is never called again. */
void session_follow(Session *session, shoal_event_callback on_event, void *context);
/* The error as the API gives it, without a place. */
shoal_error public_error(const Error *error);

/* True in a forked child. There the session's threads are gone, its locks may be held for good, and its connections
 * and unfinished files are still the parent's, so nothing of it may be used or freed.
 */
bool session_is_inherited(const Session *session);
#define INHERITED_MESSAGE \
    "a session and its results don't survive a fork; open a new session in this process, and run the query there"

/* The budget that the statements under this limit share. It lasts as long as the session. */
MUST_CHECK Status session_find_budget(Budget **out, Session *session, size_t limit_bytes, Error *error);

/* The store for a statement that begins now. The caller drops it, even on failure, before it drops the session. */
MUST_CHECK Status session_hold_store(SharedStore **out, Session *session, Arena *arena, Error *error);
/* NULL is allowed. */
void shared_store_drop(SharedStore *store);
/* Once this returns, the old callback is not running, and is never called again. The next statement signs in afresh. */
void session_set_credentials(Session *session, CredentialCallback callback);
