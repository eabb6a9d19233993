#include <Python.h>

#include "sources.h"

#include <errno.h>

#include "calls.h"
#include "rows.h"

typedef struct {
    struct ArrowArrayStream input;
    bool predates_exit; /* one that a finalizer binds is still read */
    bool was_stopped;
} Guard;

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    Guard *guard = stream->private_data;
    return guard->input.get_schema(&guard->input, out);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    Guard *guard = stream->private_data;
    guard->was_stopped = guard->predates_exit && !Py_IsInitialized();
    if (guard->was_stopped)
        return ECANCELED;
    if (rows_need_no_python(&guard->input))
        return guard->input.get_next(&guard->input, out);
    pid_t process = call_enter_python();
    int code = guard->input.get_next(&guard->input, out);
    call_leave_python(process);
    return code;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    Guard *guard = stream->private_data;
    return guard->was_stopped ? "Python is exiting" : guard->input.get_last_error(&guard->input);
}

static void release(struct ArrowArrayStream *stream)
{
    Guard *guard = stream->private_data;
    if (!guard->predates_exit || Py_IsInitialized())
        guard->input.release(&guard->input);
    free(guard);
    stream->release = NULL;
}

bool source_guard(struct ArrowArrayStream *stream)
{
    Guard *guard = malloc(sizeof *guard);
    if (!guard)
        return false;
    *guard = (Guard){.input = *stream, .predates_exit = Py_IsInitialized()};
    *stream = (struct ArrowArrayStream){.get_schema = get_schema,
                                        .get_next = get_next,
                                        .get_last_error = get_last_error,
                                        .release = release,
                                        .private_data = guard};
    return true;
}
