/* One bucket or container, and requests to it: addressed, signed, and tried again while that may help. */
#pragma once

#include "base/json.h"
#include "base/runtime.h"
#include "store/credential_callback.h"
#include "store/remote/background.h"
#include "store/remote/http.h"
#include "store/store.h"

/* What a session's buckets share. */
typedef struct {
    Runtime *runtime;
    Http *http;
    Background *background;
    pthread_mutex_t signing_in; /* guards the callback, and each bucket's arena and credential */
    CredentialCallback callback;
    /* The latest failure to sign in, which that lock guards too. */
    Error failure;
    const char *failed_scope;
    atomic_size_t failure_count;
} Network;

typedef struct {
    const char *key_id, *secret, *token, *sas; /* all NULL to go unsigned */
    const char *way;                           /* how it was got, for people */
    int64_t expires_ms;                        /* 0 when unknown */
    bool can_renew;
} Credential;

/* ADLS has real folders. In a plain Azure account, as on S3, a folder is only implied by the names of objects. */
typedef enum { FOLDERS_UNKNOWN, FOLDERS_REAL, FOLDERS_IMPLIED } FolderKind;

typedef struct {
    Network *network;
    Cloud cloud;
    const char *root;  /* such as s3://bucket */
    const char *scope; /* what the credential is for: the root, or a place below it */
    bool is_table;     /* the scope is known to be one */
    const char *name;
    const char *azure_host;
    StorageOptions options;
    Arena *arena;
    const char *_Atomic region;
    const Credential *_Atomic credential;
    _Atomic int64_t renew_ms; /* when to get another credential */
    atomic_bool has_answered, is_probed;
    pthread_mutex_t probing;
    /* What its replies have shown so far. */
    atomic_bool mishandles_start; /* of a listing */
    _Atomic FolderKind folders;
} Bucket;

typedef struct {
    const char *method;
    const char *path; /* whole; the bucket's root for a request to the bucket */
    StringMap query, headers;
    Text body;
    char *into; /* as in Exchange */
    size_t into_bytes;
    bool is_for_dfs;       /* on Azure, it goes to the DFS endpoint beside the blob one */
    bool is_optional;      /* it is tried once, and never waits to sign in */
    bool outlasts_cancel;  /* a commit, or clearing up */
    bool may_have_arrived; /* set when a try got no clear answer */
} Request;

/* For a query or headers of literal pairs: `PAIRS({"a", "1"}, {"b", value})`. It lasts until its block ends. */
#define PAIRS(...) ((StringMap){(StringPair[]){__VA_ARGS__}, .count = COUNT_OF(((StringPair[]){__VA_ARGS__}))})

/* Keeps `arena`. Nothing is sent. */
MUST_CHECK Status bucket_new(Bucket **out, Network *network, Text root, const StringMap *given, Arena *arena,
                             Error *error);
/* For a place in `whole` that has credentials of its own. It shares the options of `whole`, and keeps `arena`. */
MUST_CHECK Status bucket_narrow(Bucket **out, const Bucket *whole, Text scope, Arena *arena, Error *error);
/* What follows the root and its slash in `path`. */
const char *bucket_key(const Bucket *bucket, const char *path);

/* A missing object is STATUS_NOT_FOUND, and a failed condition STATUS_EXISTS. `out` is set even then. */
MUST_CHECK Status bucket_send(Reply *out, Bucket *bucket, Request *request, Arena *arena, Error *error);
