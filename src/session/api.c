/* include/shoal.h. Each function begins an execution, does its work in a helper that may return early, and finishes. */
#include <stdlib.h>

#include "column/arrow.h"
#include "column/value_text.h"
#include "exec/operators.h"
#include "expr/parser.h"
#include "session/culprit.h"
#include "session/execution.h"
#include "session/names.h"
#include "session/output.h"

_Static_assert((int)SHOAL_CONFLICT == STATUS_CONFLICT && (int)SHOAL_INTERNAL == STATUS_INTERNAL,
               "shoal_status and Status are numbered alike");

typedef struct {
    Execution *execution;
    Error error;
    uint32_t line, column; /* of the fault, when known */
    Text before;           /* otherwise, the script up to the statement */
} ApiCall;

/* Counted only when needed, so that a long script isn't read again for each statement. */
static void find_place(ApiCall *call)
{
    if (call->line || !call->before.data)
        return;
    call->line = call->column = 1;
    for (size_t i = 0; i < call->before.size; i++) {
        char byte = call->before.data[i];
        call->line += byte == '\n';
        call->column = byte == '\n' ? 1 : call->column + ((byte & 0xC0) != 0x80);
    }
}

/* For a call that needs no execution. */
static Status enter(ApiCall *call, const Session *session)
{
    *call = (ApiCall){0};
    return session_is_inherited(session) ? FAIL(&call->error, STATUS_INVALID, INHERITED_MESSAGE) : STATUS_OK;
}

static Status begin(ApiCall *call, Session *session)
{
    TRY(enter(call, session));
    return execution_new(&call->execution, session, &call->error);
}

/* The same for a new piece of work, which an earlier shoal_cancel was not meant for. */
static Status begin_afresh(ApiCall *call, Session *session)
{
    session->runtime.cancelled = false;
    return begin(call, session);
}

static shoal_status finish(ApiCall *call, Status status, shoal_error *out)
{
    if (status)
        execution_note_committed_version(call->execution, &call->error);
    execution_free(call->execution);
    if (status && out) {
        find_place(call);
        *out = public_error(&call->error);
        out->status = (shoal_status)status;
        out->line = call->line;
        out->column = call->column;
    }
    return (shoal_status)status;
}

static shoal_status finish_with_rows(ApiCall *call, Status status, struct ArrowArrayStream *result, shoal_error *error)
{
    if (result)
        *result = (struct ArrowArrayStream){0};
    if (!status && result && call->execution->run.result) {
        find_place(call);
        call->execution->line = call->line;
        call->execution->column = call->column;
        status = result_stream_new(result, call->execution, &call->error);
        if (!status)
            call->execution = NULL;
    }
    return finish(call, status, error);
}

/* Text whose data is NULL gives NULL. */
static shoal_status finish_with_text(ApiCall *call, Status status, Text text, char **out, shoal_error *error)
{
    *out = status || !text.data ? NULL : strndup(text.data, text.size);
    if (!status && text.data && !*out)
        status = FAIL(&call->error, STATUS_NO_MEMORY, "out of memory");
    return finish(call, status, error);
}

/* Sessions */

const char *shoal_version(void)
{
    return SHOAL_VERSION_TEXT;
}

void shoal_free(char *string)
{
    free(string);
}

shoal_status shoal_open(shoal_session **out, const char *warehouse, shoal_error *error)
{
    ApiCall call = {0};
    return finish(&call, session_new(out, warehouse, &call.error), error);
}

void shoal_close(shoal_session *session)
{
    if (!session || session_is_inherited(session))
        return;
    shoal_listen(session, NULL, NULL, NULL);
    shoal_follow(session, NULL, NULL);
    shoal_supply_credentials(session, NULL, NULL);
    catalog_release(&session->catalog);
    session_drop(session);
}

shoal_status shoal_set(shoal_session *session, const char *key, const char *value, shoal_error *error)
{
    ApiCall call;
    Status status = enter(&call, session);
    if (!status)
        status = configuration_set(&session->configuration, key, value, &session->runtime, &call.error);
    return finish(&call, status, error);
}

shoal_status shoal_get(shoal_session *session, const char *key, char **value, shoal_error *error)
{
    ApiCall call;
    const char *found = NULL;
    Status status = enter(&call, session);
    if (!status)
        status = configuration_get(&found, &session->configuration, key, &call.error);
    return finish_with_text(&call, status, found ? text_of(found) : (Text){0}, value, error);
}

void shoal_listen(shoal_session *session, shoal_notice_callback on_notice, shoal_progress_callback on_progress,
                  void *context)
{
    Runtime *runtime = &session->runtime;
    if (session_is_inherited(session))
        return;
    pthread_mutex_lock(&runtime->callback_lock);
    runtime->on_notice = on_notice;
    runtime->on_progress = on_progress;
    runtime->listener = context;
    pthread_mutex_unlock(&runtime->callback_lock);
}

void shoal_follow(shoal_session *session, shoal_event_callback on_event, void *context)
{
    if (!session_is_inherited(session))
        session_follow(session, on_event, context);
}

void shoal_supply_credentials(shoal_session *session, shoal_credentials_callback callback, void *context)
{
    if (!session_is_inherited(session))
        session_set_credentials(session, (CredentialCallback){.call = callback, .context = context});
}

void shoal_supply_table_credentials(shoal_session *session, shoal_credentials_callback callback, void *context)
{
    if (!session_is_inherited(session))
        session_set_credentials(session,
                                (CredentialCallback){.call = callback, .context = context, .is_per_table = true});
}

static Status format_storage_options(Text *out, int64_t *expires_at, Run *run, const char *location, Error *error)
{
    StoreAccess access;
    Buffer *json = NULL;
    TRY(run_absolute_path(&location, run, location, error));
    TRY(router_sign_in(&access, run->context->store, location, run->arena, error));
    if (expires_at)
        *expires_at = access.expires_ms / 1000;
    TRY(buffer_in(&json, run->arena, error));
    json_put_map(json, NULL, &access.options);
    return buffer_take_text(json, out, run->arena, error);
}

shoal_status shoal_storage_options(shoal_session *session, const char *location, char **options, int64_t *expires_at,
                                   shoal_error *error)
{
    ApiCall call;
    Text text = {0};
    Status status = begin_afresh(&call, session);
    if (!status)
        status = format_storage_options(&text, expires_at, &call.execution->run, location, &call.error);
    return finish_with_text(&call, status, text, options, error);
}

void shoal_cancel(shoal_session *session)
{
    runtime_cancel(&session->runtime);
}

/* Binding */

static Status bind_stream(Run *run, const char *name, struct ArrowArrayStream *stream, Error *error)
{
    if (!stream) {
        catalog_remove(&run->session->catalog, ENTRY_STREAM, name);
        return STATUS_OK;
    }
    Entry *entry;
    TRY(entry_new(&entry, ENTRY_STREAM, name, run->arena, error));
    TRY_IN(arrow_import_source(&entry->stream.rows, stream, &entry->arena, error), error, "the stream %s", name);
    catalog_add(&run->session->catalog, entry);
    return STATUS_OK;
}

shoal_status shoal_bind_stream(shoal_session *session, const char *name, struct ArrowArrayStream *stream,
                               shoal_error *error)
{
    ApiCall call;
    Status status = begin(&call, session);
    if (!status)
        status = bind_stream(&call.execution->run, name, stream, &call.error);
    if (stream && stream->release)
        stream->release(stream);
    return finish(&call, status, error);
}

static Status parse_parameter(Entry *entry, const char *type_text, Text text, const TimeZone *zone, Error *error)
{
    Parser parser = parser_on(text_of(type_text), &entry->arena, error);
    const Type *type;
    Value value = NULL_VALUE;
    TRY(parse_type(&parser, &type));
    if (parser.token.kind != TOKEN_END)
        return PARSE_FAIL(&parser, "expected the end of the type");
    if (text.data) {
        NEED(text.data = arena_copy(&entry->arena, text.data, text.size), &entry->arena, error);
        if (type_is_nested(type))
            return FAIL(error, STATUS_UNSUPPORTED, "text can't be cast to %s; bind the value as a stream instead",
                        type_name(type).text);
        if (type->id != TYPE_BINARY && !text_is_utf8(text))
            return FAIL(error, STATUS_INVALID, "the value is not UTF-8; convert it, or bind it as binary");
        if (!value_parse(&value, type, text, zone))
            return FAIL_CLASS(error, STATUS_INVALID, "CAST_INVALID_INPUT",
                              "'%.200s' is no value of type %s; correct the value or the type", text.data,
                              type_name(type).text);
    }
    return vector_repeat(&entry->parameter, type, value, 1, &entry->arena, error);
}

static Status bind_value(Run *run, const char *name, const char *type, Text text, Error *error)
{
    if (!type) {
        catalog_remove(&run->session->catalog, ENTRY_PARAMETER, name);
        return STATUS_OK;
    }
    Entry *entry;
    TRY(entry_new(&entry, ENTRY_PARAMETER, name, run->arena, error));
    TRY_IN(parse_parameter(entry, type, text, run->context->zone, error), error, "the parameter :%s", name);
    catalog_add(&run->session->catalog, entry);
    return STATUS_OK;
}

shoal_status shoal_bind_value(shoal_session *session, const char *name, const char *type, const char *text,
                              size_t size_bytes, shoal_error *error)
{
    ApiCall call;
    Status status = begin(&call, session);
    if (!status)
        status = bind_value(&call.execution->run, name, type, (Text){text, size_bytes}, &call.error);
    return finish(&call, status, error);
}

/* Statements */

/* Moves the place of a failed call from its statement to the fault, if that can be found. */
static Status blame(ApiCall *call, Text script)
{
    Text statement = {script.data + call->before.size, script.size - call->before.size};
    const char *culprit = call->error.line ? NULL : find_culprit(statement, &call->error);
    call->line = call->error.line;
    call->column = call->error.column;
    if (culprit)
        call->before.size = (size_t)(culprit - script.data);
    return call->error.status;
}

/* Parses the statement at *offset, or with a NULL `offset` the only one. out->verb stays NULL when there is none. */
static Status parse_next(Statement *out, ApiCall *call, Text script, size_t *offset)
{
    size_t start = script_skip_blanks(script, offset ? MIN(*offset, script.size) : 0), end = start;
    *out = (Statement){0};
    call->before = (Text){script.data, start};
    if (start < script.size && statement_parse(out, script, &end, &call->execution->arena, &call->error)) {
        return blame(call, script);
    }
    if (offset) {
        *offset = end;
    } else if (end < script.size) {
        call->before.size = end;
        return FAIL_CLASS(&call->error, STATUS_INVALID, "PARSE_SYNTAX_ERROR",
                          "a second statement follows, where only one is allowed; run them one at a time");
    }
    return STATUS_OK;
}

static Status execute(ApiCall *call, Text script, size_t *offset)
{
    Statement *statement;
    ALLOC(statement, 1, &call->execution->arena, &call->error);
    TRY(parse_next(statement, call, script, offset));
    Status status = statement->verb ? execution_run(call->execution, statement, &call->error) : STATUS_OK;
    if (status)
        blame(call, script);
    return status;
}

shoal_status shoal_execute(shoal_session *session, const char *script, size_t *offset, struct ArrowArrayStream *result,
                           shoal_error *error)
{
    ApiCall call;
    Status status = begin_afresh(&call, session);
    if (!status)
        status = execute(&call, text_of(script), offset);
    return finish_with_rows(&call, status, result, error);
}

int shoal_is_complete(const char *script)
{
    return script_is_complete(text_of(script));
}

shoal_status shoal_table_reference(shoal_session *session, const char *table, char **sql, shoal_error *error)
{
    ApiCall call;
    Text text = {0};
    Status status = begin(&call, session);
    if (!status)
        status = run_table_reference(&text, &call.execution->run, table, &call.error);
    return finish_with_text(&call, status, text, sql, error);
}

/* Writing results */

typedef struct {
    shoal_format format;
    const char *path; /* or else: */
    shoal_write_callback write;
    void *context;
} Destination;

static Status write_source(Source *rows, Destination to, const Context *context, Arena *arena, Error *error)
{
    return to.path ? output_write_file(rows, to.format, to.path, context, arena, error)
                   : output_write(rows, to.format, to.write, to.context, context, arena, error);
}

/* The session's own result needs no trip through Arrow, and its errors keep their class and place. It is written with
 * its own threads and memory, but in the zone and to the store that are set now.
 */
static Status write_own_result(ApiCall *call, Execution *origin, Destination to)
{
    Context context = call->execution->context;
    context.runtime = &origin->runtime;
    call->line = origin->line;
    call->column = origin->column;
    runtime_resume(context.runtime);
    Arena arena = arena_on(context.runtime->budget);
    Source *rows;
    Status status = source_read_ahead(&rows, origin->run.result, context.runtime, &arena, &call->error);
    if (!status)
        status = write_source(rows, to, &context, &arena, &call->error);
    if (status && call->error.line) {
        call->line = call->error.line;
        call->column = call->error.column;
    }
    arena_release(&arena);
    return status;
}

static Status write_rows(ApiCall *call, struct ArrowArrayStream *stream, Destination to)
{
    Run *run = &call->execution->run;
    Error *error = &call->error;
    if ((unsigned)to.format > SHOAL_FORMAT_PARQUET || !stream->release)
        return FAIL(error, STATUS_INVALID, "writing takes one of the four formats, and a stream not yet released");
    Execution *origin = result_stream_unread(stream);
    if (origin && origin->run.session == run->session)
        return write_own_result(call, origin, to);
    Source *rows;
    run->session->runtime.cancelled = false;
    TRY(arrow_import_source(&rows, stream, run->arena, error));
    return write_source(rows, to, run->context, run->arena, error);
}

static shoal_status write_stream(Session *session, struct ArrowArrayStream *stream, Destination to, shoal_error *error)
{
    ApiCall call;
    Status status = begin(&call, session);
    if (!status)
        status = write_rows(&call, stream, to);
    if (status)
        execution_note_committed_version(result_stream_unread(stream), &call.error);
    shoal_status outcome = finish(&call, status, error);
    if (stream->release)
        stream->release(stream);
    return outcome;
}

shoal_status shoal_write(shoal_session *session, struct ArrowArrayStream *stream, shoal_format format,
                         shoal_write_callback write, void *context, shoal_error *error)
{
    return write_stream(session, stream, (Destination){.format = format, .write = write, .context = context}, error);
}

shoal_status shoal_write_file(shoal_session *session, struct ArrowArrayStream *stream, shoal_format format,
                              const char *path, shoal_error *error)
{
    return write_stream(session, stream, (Destination){.format = format, .path = path}, error);
}

shoal_status shoal_summarize(struct ArrowArrayStream *result, char **text, shoal_error *error)
{
    ApiCall call = {0};
    Text summary = {0};
    Execution *origin = result_stream_origin(result);
    Status status = origin ? enter(&call, origin->run.session) : STATUS_OK;
    if (origin && !status)
        status = execution_summarize(&summary, origin, &call.error);
    if (status)
        execution_note_committed_version(origin, &call.error);
    return finish_with_text(&call, status, summary, text, error);
}

/* OPTIMIZE in three steps */

static Status plan_optimize(ApiCall *call, Text script, size_t worker_count, Text *plan, size_t *task_count)
{
    Statement statement;
    TRY(parse_next(&statement, call, script, NULL));
    if (statement.kind != STATEMENT_OPTIMIZE && statement.kind != STATEMENT_REORG)
        return FAIL(&call->error, STATUS_INVALID, "only OPTIMIZE and REORG can be planned; use shoal_execute");
    return run_optimize_plan(&call->execution->run, &statement, worker_count, plan, task_count, &call->error);
}

shoal_status shoal_optimize_plan(shoal_session *session, const char *statement, size_t worker_count, char **plan,
                                 size_t *task_count, shoal_error *error)
{
    ApiCall call;
    Text text = {0};
    Status status = begin_afresh(&call, session);
    if (!status)
        status = plan_optimize(&call, text_of(statement), worker_count, &text, task_count);
    return finish_with_text(&call, status, text, plan, error);
}

shoal_status shoal_optimize_run(shoal_session *session, const char *plan, size_t task, char **outcome,
                                shoal_error *error)
{
    ApiCall call;
    Text text = {0};
    Status status = begin_afresh(&call, session);
    if (!status)
        status = run_optimize_task(&call.execution->run, text_of(plan), task, &text, &call.error);
    return finish_with_text(&call, status, text, outcome, error);
}

static Status begin_round(OptimizeRound *out, ApiCall *call, Session *session, const char *plan,
                          const char *const *outcomes, size_t count)
{
    Text *texts;
    TRY(begin_afresh(call, session));
    ALLOC(texts, count, call->execution->run.arena, &call->error);
    for (size_t i = 0; i < count; i++)
        texts[i] = text_of(outcomes[i]);
    *out = (OptimizeRound){.plan = text_of(plan), .outcomes = texts, .outcome_count = count};
    return STATUS_OK;
}

shoal_status shoal_optimize_advance(shoal_session *session, const char *plan, const char *const *outcomes,
                                    size_t outcome_count, char **next_plan, size_t *task_count, shoal_error *error)
{
    ApiCall call;
    OptimizeRound round;
    Text text = {0};
    Status status = begin_round(&round, &call, session, plan, outcomes, outcome_count);
    if (!status)
        status = run_optimize_advance(&call.execution->run, round, &text, task_count, &call.error);
    return finish_with_text(&call, status, text, next_plan, error);
}

shoal_status shoal_optimize_commit(shoal_session *session, const char *plan, const char *const *outcomes,
                                   size_t outcome_count, struct ArrowArrayStream *result, shoal_error *error)
{
    ApiCall call;
    OptimizeRound round;
    Status status = begin_round(&round, &call, session, plan, outcomes, outcome_count);
    if (!status)
        status = run_optimize_commit(&call.execution->run, round, &call.error);
    return finish_with_rows(&call, status, result, error);
}
