/* Shoal: writes, changes and lays out Delta Lake tables. This is the whole public API; docs/c-api.md has examples.
 *
 * 1. Strings are UTF-8 and end with a NUL. Arguments are copied, unless a function says that it takes one over.
 * 2. A fallible function returns a status and, on failure, fills the caller's `error`, which may be NULL.
 * 3. A session is used by one thread at a time, and so is a result stream. A stream may be read on one thread while
 *    others use or close its session: it keeps the settings that its statement began with. Sessions are independent.
 *    shoal_cancel, and the release of a stream or an array, may come from any thread.
 * 4. Sessions, streams and arrays may be released in any order.
 * 5. The library never prints, exits or installs a signal handler.
 * 6. A forked child opens sessions of its own. Those that it inherits, and their streams, fail with SHOAL_INVALID or
 *    EINVAL, and releasing them does nothing. A child that is forked inside a callback must not return from it.
 */
#ifndef SHOAL_H
#define SHOAL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHOAL_API __attribute__((visibility("default")))

/* The Arrow C data and stream interfaces, under the guards that their specification prescribes. */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

#endif

/* Errors */

typedef enum {
    SHOAL_OK = 0,
    SHOAL_INVALID = 1, /* the statement, setting or value is wrong */
    SHOAL_NOT_FOUND = 2,
    SHOAL_EXISTS = 3,
    SHOAL_CORRUPT = 4,     /* stored bytes break their format */
    SHOAL_UNSUPPORTED = 5, /* valid, but refused by name */
    SHOAL_IO = 6,
    SHOAL_NO_MEMORY = 7,
    SHOAL_CONFLICT = 8, /* a concurrent commit won, on every rerun too */
    SHOAL_CANCELLED = 9,
    SHOAL_INTERNAL = 10 /* one of Shoal's checks on itself failed */
} shoal_status;

typedef struct {
    shoal_status status;
    /* Where in the script, from 1, in characters: the fault itself, or else its statement. 0 without a script. */
    uint32_t line, column;
    char error_class[128]; /* Delta's or Spark's name for it; empty when there is none */
    char message[1024];    /* the cause, then the remedy */
} shoal_error;

/* Sessions */

typedef struct shoal_session shoal_session;

/* Such as "0.2.0". */
SHOAL_API const char *shoal_version(void);
/* Frees a string that a function here gave through a `char **`. NULL is allowed. */
SHOAL_API void shoal_free(char *string);

/* `warehouse` is the folder of named tables; NULL means $SHOAL_WAREHOUSE, or else ./warehouse. Nothing is created. */
SHOAL_API shoal_status shoal_open(shoal_session **out, const char *warehouse, shoal_error *error);
/* No callback is made after this. Open result streams stay readable. NULL is allowed. */
SHOAL_API void shoal_close(shoal_session *session);

/* As SET key = value, or as RESET key when `value` is NULL. A failure changes nothing. */
SHOAL_API shoal_status shoal_set(shoal_session *session, const char *key, const char *value, shoal_error *error);
/* The value in force, or NULL when the setting is unset. */
SHOAL_API shoal_status shoal_get(shoal_session *session, const char *key, char **value, shoal_error *error);

/* Callbacks come from any thread, one at a time, and may call only shoal_cancel. `total` is 0 when unknown. */
typedef void (*shoal_notice_callback)(void *context, const char *message);
typedef void (*shoal_progress_callback)(void *context, const char *stage, uint64_t done, uint64_t total);

/* Replaces both callbacks. Either may be NULL. */
SHOAL_API void shoal_listen(shoal_session *session, shoal_notice_callback on_notice,
                            shoal_progress_callback on_progress, void *context);

typedef enum {
    SHOAL_EVENT_START = 0,           /* of a statement; `text` is its verb, such as "OPTIMIZE" */
    SHOAL_EVENT_PROGRESS = 1,        /* `text` is the stage, which lasts for good, with `done` and `total` */
    SHOAL_EVENT_NOTICE = 2,          /* `text` is the message */
    SHOAL_EVENT_COMMIT = 3,          /* of `version`; `text` is the operation, as the table's history has it */
    SHOAL_EVENT_COMMIT_IN_DOUBT = 4, /* the store didn't say whether a commit was made */
    SHOAL_EVENT_TABLE = 5            /* one of many tables is done; `text` is its outcome, with `error` if it failed */
} shoal_event_kind;

/* It lasts for one call. Later versions may add kinds, and members at the end. */
typedef struct {
    shoal_event_kind kind;
    const char *table;  /* its path, or that of the folder of a statement's many tables; NULL if there is none */
    int is_one_of_many; /* 1 if `table` is one of those */
    int is_in_summary;  /* 1 for a notice that adds nothing to what shoal_summarize will say */
    const char *text;
    uint64_t done, total;
    int64_t version;
    const shoal_error *error;
} shoal_event;

typedef void (*shoal_event_callback)(void *context, const shoal_event *event);

/* For a log: tells all that shoal_listen does and more, each time with its table. It is called like those callbacks,
 * and besides them. This replaces the callback, which may be NULL.
 */
SHOAL_API void shoal_follow(shoal_session *session, shoal_event_callback on_event, void *context);

/* Asked for a bucket such as "s3://sales" before its first request, before the answer expires, and after a refusal.
 * It writes a JSON object of storage options into `answer`, such as {"bearer_token": "...", "expires_at": 1767225600},
 * the time being optional and in seconds since 1970. With {}, the settings and the environment are used instead.
 * It returns 0, or else fails the request, with `answer` as the reason. It is called like the callbacks above.
 */
typedef int (*shoal_credentials_callback)(void *context, const char *bucket, char *answer, size_t answer_bytes);

/* Replaces the callback. It may be NULL. */
SHOAL_API void shoal_supply_credentials(shoal_session *session, shoal_credentials_callback callback, void *context);
/* The same, but the callback is asked about each table, such as "s3://lake/sales", and its answer is used only there.
 * Outside any table it gets the file or folder that is wanted. A session has one callback, of either kind.
 */
SHOAL_API void shoal_supply_table_credentials(shoal_session *session, shoal_credentials_callback callback,
                                              void *context);
/* Signs in for the table at a path or URL, and gives a JSON object of all the storage options with which another
 * process can use it. They hold the keys or the token itself, and so are secret. `expires_at`, which may be NULL, gets
 * the end of those in seconds since 1970, or 0 when that is unknown.
 */
SHOAL_API shoal_status shoal_storage_options(shoal_session *session, const char *location, char **options,
                                             int64_t *expires_at, shoal_error *error);

/* Makes the running statement, or the reading of a result, fail soon with SHOAL_CANCELLED, unless it has already
 * committed. The next statement starts afresh. Safe in a signal handler.
 */
SHOAL_API void shoal_cancel(shoal_session *session);

/* Statements */

/* Makes `name` a source for queries, in place of an earlier stream or view of that name; a NULL stream only removes
 * that. The stream is taken over, even on failure. One statement may read it; reading it again is an error.
 */
SHOAL_API shoal_status shoal_bind_stream(shoal_session *session, const char *name, struct ArrowArrayStream *stream,
                                         shoal_error *error);
/* Gives the parameter :name the value CAST(text AS type), such as "2024-01-31" as "date". `text` is `size_bytes` long
 * and needs no NUL; a NULL `text` is SQL's NULL. A NULL `type` removes the parameter.
 */
SHOAL_API shoal_status shoal_bind_value(shoal_session *session, const char *name, const char *type, const char *text,
                                        size_t size_bytes, shoal_error *error);

/* Runs the statement that starts `*offset` bytes into `script`, and moves `*offset` to the next, or to the script's NUL
 * when only comments and semicolons remain. With a NULL `offset`, the script must hold at most one statement.
 *
 * `result` gets the statement's rows, which the caller releases; its `release` is NULL when the statement returns
 * none or fails. It may itself be NULL. Changes are committed before this returns, but a query runs as its stream is
 * read: get_next then fails with an errno value (ECANCELED, ENOMEM, EIO, EINVAL...), and get_last_error says why.
 */
SHOAL_API shoal_status shoal_execute(shoal_session *session, const char *script, size_t *offset,
                                     struct ArrowArrayStream *result, shoal_error *error);

/* For shells: 1 when `script` ends with a semicolon outside quotes and comments, or holds no statement; else 0. */
SHOAL_API int shoal_is_complete(const char *script);

/* Turns a command line's TABLE (a URL, a path if a table is there, or else a name) into SQL that refers to it. */
SHOAL_API shoal_status shoal_table_reference(shoal_session *session, const char *table, char **sql, shoal_error *error);

/* Writing results */

typedef enum {
    SHOAL_FORMAT_TABLE = 0, /* aligned columns, for people */
    SHOAL_FORMAT_CSV = 1,
    SHOAL_FORMAT_JSON = 2, /* JSON Lines */
    SHOAL_FORMAT_PARQUET = 3
} shoal_format;

/* Returns 0, or an errno value that stops the writing. */
typedef int (*shoal_write_callback)(void *context, const void *data, size_t size_bytes);

/* Both read any stream to its end and release it, even on failure. The file appears whole, or is left as it was. */
SHOAL_API shoal_status shoal_write(shoal_session *session, struct ArrowArrayStream *stream, shoal_format format,
                                   shoal_write_callback write, void *context, shoal_error *error);
SHOAL_API shoal_status shoal_write_file(shoal_session *session, struct ArrowArrayStream *stream, shoal_format format,
                                        const char *path, shoal_error *error);

/* A few lines for people on what a statement such as OPTIMIZE or DESCRIBE HEALTH did or found. `result` is the stream
 * that shoal_execute gave, and is neither read nor released. *text is NULL for any other stream, and for a statement
 * whose rows speak for themselves. The text has no control characters but line breaks, and its wording may change.
 */
SHOAL_API shoal_status shoal_summarize(struct ArrowArrayStream *result, char **text, shoal_error *error);

/* OPTIMIZE in steps, so that its tasks can run in other sessions or on other machines. Plans and outcomes are
 * JSON, to be passed on unchanged between sessions of one version of Shoal.
 */

/* Plans one OPTIMIZE statement, for `worker_count` tasks to run at once. Writes nothing. */
SHOAL_API shoal_status shoal_optimize_plan(shoal_session *session, const char *statement, size_t worker_count,
                                           char **plan, size_t *task_count, shoal_error *error);
/* Writes the data files of task number `task`, from 0. The table is unchanged until they are committed. */
SHOAL_API shoal_status shoal_optimize_run(shoal_session *session, const char *plan, size_t task, char **outcome,
                                          shoal_error *error);
/* Takes one outcome for each task. Gives the plan of a further round of tasks, or NULL when these are to be committed.
 * A plan for one worker has no further round.
 */
SHOAL_API shoal_status shoal_optimize_advance(shoal_session *session, const char *plan, const char *const *outcomes,
                                              size_t outcome_count, char **next_plan, size_t *task_count,
                                              shoal_error *error);
/* Commits the last round's outcomes, and gives OPTIMIZE's row in `result`, which may be NULL. SHOAL_CONFLICT if a
 * task was lost to another writer; the other tasks are then committed, and the message says so.
 */
SHOAL_API shoal_status shoal_optimize_commit(shoal_session *session, const char *plan, const char *const *outcomes,
                                             size_t outcome_count, struct ArrowArrayStream *result, shoal_error *error);

#ifdef __cplusplus
}
#endif

#endif
