/* One HTTP exchange, on libcurl. Connections are kept for the next, and any thread may send. */
#pragma once

#include <stdatomic.h>

#include "store/options.h"

typedef struct Http Http;

typedef struct {
    const char *method, *url;
    StringMap headers; /* with lower-case names */
    Text body;
    char *into; /* where a successful reply's body goes, if not into the Reply; it has room for `into_bytes` */
    size_t into_bytes;
    bool is_local;            /* to a metadata service: plain HTTP, and no proxy */
    const atomic_bool *stops; /* may be NULL */
} Exchange;

typedef struct {
    long code;
    StringMap headers; /* of the final reply alone, with lower-case names */
    Text body;         /* ends with a NUL, unless it lies in `into` */
    /* After a failure: whether another try may help, and whether the request is known not to have been sent. */
    bool is_transient, is_unsent;
    bool was_repeated; /* the body went out more than once, and nothing is known of the earlier tries */
} Reply;

MUST_CHECK Status http_new(Http **out, Arena *arena, Error *error);
/* Between statements: closes most of the connections that a busy one has left open. */
void http_rest(Http *http);
/* Checks the options about certificates, and prepares what they need. */
MUST_CHECK Status http_settle_options(StorageOptions *options, Arena *arena, Error *error);
/* Fails only when there is no whole reply. No message holds the URL's query, or any header. */
MUST_CHECK Status http_send(Reply *out, Http *http, const StorageOptions *options, const Exchange *exchange,
                            Arena *arena, Error *error);

/* Appends `text` with all but letters, digits, "-._~" and those in `kept` as %XX. */
void url_append(Buffer *out, const char *text, const char *kept);
/* a=1&b=2 */
void url_append_query(Buffer *out, const StringMap *pairs);
/* The host and port in a URL. */
Text url_host(const char *url);
/* Where `part` begins within those, in any case; NULL if it doesn't. */
const char *url_find_in_host(const char *url, const char *part);

/* A time in ISO 8601 or in HTTP's form, cut to whole seconds. False for NULL or anything else. */
bool http_parse_time(const char *text, int64_t *out_ms);
/* The same, or 0. */
int64_t http_time_ms(const char *text);
