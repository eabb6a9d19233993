/* A session's store. It passes each operation to the local disk or to a bucket, by its path. */
#pragma once

#include "base/json.h"
#include "base/runtime.h"
#include "store/credential_callback.h"
#include "store/store.h"

/* Released with `arena`. It touches the network only for a path in a bucket. */
MUST_CHECK Status router_new(Store **out, Runtime *runtime, Arena *arena, Error *error);
/* Before each statement: takes a copy of the storage options, and forgets what was read ahead. */
MUST_CHECK Status router_begin(Store *store, const StringMap *options, Error *error);
/* For the rest of this statement, these hold where no storage option was given. They win over the environment. */
MUST_CHECK Status router_add_defaults(Store *store, StringMap defaults, Arena *scratch, Error *error);
/* After each: lets go of what was read ahead. */
void router_end(Store *store);
/* Before the store is first used. */
void router_set_callback(Store *store, CredentialCallback callback);

typedef struct {
    const char *way;    /* of signing in, for people, such as "the Azure CLI"; NULL on the local disk */
    int64_t expires_ms; /* 0 when unknown */
    StringMap options;  /* all that another process needs to do the same, secrets included */
} StoreAccess;

/* Signs in for the table at `path`, with credentials that will last for a while. The store itself is not asked. */
MUST_CHECK Status router_sign_in(StoreAccess *out, Store *store, const char *path, Arena *arena, Error *error);
