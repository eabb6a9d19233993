/* A statement's rows as an ArrowArrayStream. */
#include <errno.h>
#include <stdio.h>

#include "column/arrow.h"
#include "exec/operators.h"
#include "session/execution.h"

typedef struct {
    Execution *execution;
    Stream *rows; /* NULL until the first batch is asked for */
    bool has_ended;
    Status status; /* once reading has failed, it goes on failing */
    char message[sizeof((Error *)0)->message + 160];
} ResultStream;

static int report(ResultStream *self, Status status, Error *error)
{
    if (status && !self->status) {
        self->status = status;
        execution_note_committed_version(self->execution, error);
        if (error->error_class)
            (void)snprintf(self->message, sizeof self->message, "[%s] %s", error->error_class, error->message);
        else
            (void)snprintf(self->message, sizeof self->message, "%s", error->message);
    }
    static const int codes[STATUS_INTERNAL + 1] = {
        [STATUS_INVALID] = EINVAL,           [STATUS_NOT_FOUND] = ENOENT,   [STATUS_EXISTS] = EEXIST,
        [STATUS_CORRUPT] = EBADMSG,          [STATUS_UNSUPPORTED] = ENOSYS, [STATUS_IO] = EIO,
        [STATUS_NO_MEMORY] = ENOMEM,         [STATUS_CONFLICT] = EAGAIN,    [STATUS_CANCELLED] = ECANCELED,
        [STATUS_INTERNAL] = ENOTRECOVERABLE,
    };
    return codes[status];
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    ResultStream *self = stream->private_data;
    Error error;
    return report(self, arrow_export_type(out, self->execution->run.result->schema, &error), &error);
}

static Status export_next(ResultStream *self, struct ArrowArray *out, Arena *scratch, Error *error)
{
    Run *run = &self->execution->run;
    Runtime *runtime = run->context->runtime;
    TRY(runtime_check(runtime, error));
    if (!self->rows) {
        Source *ordered;
        TRY(source_read_ahead(&ordered, run->result, runtime, run->arena, error));
        TRY(source_open_all(ordered, &self->rows, run->arena, error));
    }
    Vector rows;
    TRY(self->rows->next(self->rows, &rows, scratch, error));
    self->has_ended = !rows.count;
    return self->has_ended ? STATUS_OK : arrow_export_vector(out, &rows, error);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    ResultStream *self = stream->private_data;
    Runtime *runtime = &self->execution->runtime;
    Arena scratch = arena_on(runtime->budget);
    Error error = {0};
    *out = (struct ArrowArray){0};
    if (session_is_inherited(self->execution->run.session))
        return EINVAL;
    runtime_resume(runtime);
    Status status = self->status || self->has_ended ? self->status : export_next(self, out, &scratch, &error);
    arena_release(&scratch);
    runtime_pause(runtime);
    return report(self, status, &error);
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    ResultStream *self = stream->private_data;
    if (session_is_inherited(self->execution->run.session))
        return INHERITED_MESSAGE;
    return self->status ? self->message : NULL;
}

static void release(struct ArrowArrayStream *stream)
{
    execution_free(((ResultStream *)stream->private_data)->execution);
    stream->release = NULL;
}

Status result_stream_new(struct ArrowArrayStream *out, Execution *execution, Error *error)
{
    ResultStream *self;
    ALLOC(self, 1, &execution->arena, error);
    self->execution = execution;
    runtime_pause(&execution->runtime);
    *out = (struct ArrowArrayStream){.get_schema = get_schema,
                                     .get_next = get_next,
                                     .get_last_error = get_last_error,
                                     .release = release,
                                     .private_data = self};
    return STATUS_OK;
}

Execution *result_stream_origin(struct ArrowArrayStream *stream)
{
    return stream->release == release ? ((ResultStream *)stream->private_data)->execution : NULL;
}

Execution *result_stream_unread(struct ArrowArrayStream *stream)
{
    if (stream->release != release)
        return NULL;
    ResultStream *self = stream->private_data;
    return self->rows || self->status ? NULL : self->execution;
}
