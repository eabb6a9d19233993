/* One call into a session. An execution lasts until its result is released, and keeps its session alive.
 *
 * 1. It keeps the settings, memory limit, threads and store that it began with, whatever the session does afterwards.
 * 2. Reading its result changes nothing in the session, so another thread may use that meanwhile.
 * 3. It has threads only while a call is inside the library.
 */
#pragma once

#include "session/session.h"

typedef struct {
    Run run;
    Arena arena;     /* lasts over reruns, unlike... */
    Arena run_arena; /* ...this one */
    Settings settings;
    Arena settings_arena; /* they are read before the others' memory limit is known */
    Runtime runtime;
    SharedStore *store;
    Context context;
    ExprEnv env;
    StatementStreams streams;
    uint32_t line, column;     /* of the statement */
    int64_t committed_version; /* the last that it made; -1 for none */
    int64_t duration_ms;
    Text summary; /* once it has been asked for */
} Execution;

/* execution.c */

/* Applies the session's settings as they now stand. */
MUST_CHECK Status execution_new(Execution **out, Session *session, Error *error);
/* If the statement has committed, adds that to the error, so that the user doesn't run it a second time. */
void execution_note_committed_version(const Execution *execution, Error *error);
/* NULL is allowed. In a forked child it does nothing, as the execution's files and threads are the parent's. */
void execution_free(Execution *execution);
/* Runs the statement's handler, and again after each conflict. `statement` must last as long as the execution. */
MUST_CHECK Status execution_run(Execution *execution, const Statement *statement, Error *error);
/* As shoal_summarize. The text lasts as long as the execution. */
MUST_CHECK Status execution_summarize(Text *out, Execution *execution, Error *error);
/* Starts the statement afresh, for its first run or a rerun. */
void execution_begin_run(Execution *execution);

/* rerun.c */

/* For the handler of a statement that commits. */
MUST_CHECK Status execution_run_and_rerun(Execution *execution, Handler handler, const Statement *statement,
                                          Error *error);

/* result_stream.c */

/* Gives the execution's result as an Arrow stream, which takes the execution over. */
MUST_CHECK Status result_stream_new(struct ArrowArrayStream *out, Execution *execution, Error *error);
/* The execution behind a stream from result_stream_new; NULL for any other stream. */
Execution *result_stream_origin(struct ArrowArrayStream *stream);
/* The execution behind a stream from result_stream_new that has not been read, whose rows the caller may then read
 * directly; NULL for any other stream.
 */
Execution *result_stream_unread(struct ArrowArrayStream *stream);

/* The handlers for queries (run_query.c) and for the session itself (run_session.c) */

MUST_CHECK Status run_query(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_explain(Run *run, const Statement *statement, Error *error);
/* DESCRIBE of a query, a view or a bound stream. */
MUST_CHECK Status run_describe_query(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_create_view(Run *run, const Statement *statement, Error *error);

MUST_CHECK Status run_set(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_reset(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_use(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_create_schema(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_show_schemas(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_show_tables(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_drop_view(Run *run, const Statement *statement, Error *error);
