#include <Python.h>

#include "rows.h"

#include <errno.h>

#include "calls.h"

enum { KEPT_ROWS = 10000 };

typedef struct Batch {
    struct ArrowArray array;
    struct Batch *next;
} Batch;

struct Rows {
    atomic_size_t references;
    Engine *engine;
    bool reads_python;
    atomic_int failure;
    pthread_mutex_t lock; /* guards the rest */
    struct ArrowArrayStream stream;
    Batch *kept;
    int64_t kept_rows;
    bool is_all_kept, is_rest_taken;
};

Rows *rows_new(struct ArrowArrayStream *stream, Engine *engine, bool reads_python)
{
    Rows *rows = malloc(sizeof *rows);
    if (rows)
        *rows = (Rows){.references = 1,
                       .engine = engine_hold(engine),
                       .reads_python = reads_python,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .stream = *stream};
    else
        stream->release(stream);
    return rows;
}

void rows_drop(Rows *rows)
{
    if (--rows->references || engine_is_inherited(rows->engine))
        return;
    for (Batch *batch = rows->kept, *next; batch; batch = next) {
        next = batch->next;
        batch->array.release(&batch->array);
        free(batch);
    }
    rows->stream.release(&rows->stream);
    engine_drop(rows->engine);
    free(rows);
}

shoal_status rows_summarize(Rows *rows, char **text, shoal_error *error)
{
    pthread_mutex_lock(&rows->lock);
    shoal_status status = shoal_summarize(&rows->stream, text, error);
    pthread_mutex_unlock(&rows->lock);
    return status;
}

int rows_failure(Rows *rows, const char **message)
{
    *message = rows->failure ? rows->stream.get_last_error(&rows->stream) : NULL;
    return *message ? rows->failure : 0;
}

/* ---- Views of kept batches. Each level holds the rows, since a consumer may move a child out. ---- */

static void release_view(struct ArrowArray *view)
{
    for (int64_t i = 0; i < view->n_children; i++)
        if (view->children[i]->release)
            view->children[i]->release(view->children[i]);
    free((void *)view->children);
    view->release = NULL;
    rows_drop(view->private_data);
}

/* The library exports no dictionaries. */
static bool make_view(struct ArrowArray *view, const struct ArrowArray *array, Rows *rows)
{
    size_t count = (size_t)array->n_children;
    struct ArrowArray **children = malloc(count * (sizeof(void *) + sizeof **children) + 1);
    if (!children)
        return false;
    *view = *array;
    view->children = children;
    view->release = release_view;
    view->private_data = rows;
    rows->references++;
    for (view->n_children = 0; view->n_children < array->n_children; view->n_children++) {
        children[view->n_children] = (struct ArrowArray *)(children + count) + view->n_children;
        if (!make_view(children[view->n_children], array->children[view->n_children], rows)) {
            release_view(view);
            return false;
        }
    }
    return true;
}

/* ---- Readers ---- */

typedef struct {
    Rows *rows;
    Batch **next;
    int64_t rows_left;
    bool has_rest;
    const char *own_problem;
    PyObject *needs;
} RowsReader;

static int fetch(Rows *rows, struct ArrowArray *out)
{
    Engine *outer = call_begin(rows->engine);
    int code = rows->stream.get_next(&rows->stream, out);
    rows->failure = code;
    call_end(rows->engine, outer);
    return code;
}

static int keep_another(Rows *rows, Batch **place)
{
    Batch *batch = calloc(1, sizeof *batch);
    int code = batch ? fetch(rows, &batch->array) : ENOMEM;
    if (code || !batch->array.release) {
        rows->is_all_kept = !code;
        free(batch);
        return code;
    }
    rows->kept_rows += batch->array.length;
    *place = batch;
    return 0;
}

static int read_next(RowsReader *reader, struct ArrowArray *out)
{
    Rows *rows = reader->rows;
    int code = *reader->next || rows->is_all_kept || rows->kept_rows > KEPT_ROWS ? 0 : keep_another(rows, reader->next);
    if (code || (!*reader->next && rows->is_all_kept))
        return code;
    if (*reader->next) {
        const Batch *batch = *reader->next;
        reader->next = &(*reader->next)->next;
        return make_view(out, &batch->array, rows) ? 0 : ENOMEM;
    }
    if (rows->is_rest_taken && !reader->has_rest) {
        reader->own_problem = "this result is large, so it can be read only once; run the query again";
        return EINVAL;
    }
    rows->is_rest_taken = reader->has_rest = true;
    return fetch(rows, out);
}

static int read_locked(RowsReader *reader, struct ArrowArray *out)
{
    *out = (struct ArrowArray){0};
    pthread_mutex_lock(&reader->rows->lock);
    int code = reader->rows_left ? read_next(reader, out) : 0;
    pthread_mutex_unlock(&reader->rows->lock);
    out->length = out->length < reader->rows_left ? out->length : reader->rows_left;
    reader->rows_left -= out->length;
    return code;
}

/* Some consumers hold the GIL, which the library's threads may need in order to read a Python source. */
static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    RowsReader *reader = stream->private_data;
    if (engine_is_inherited(reader->rows->engine))
        return reader->rows->stream.get_next(&reader->rows->stream, out); /* which refuses, and takes no lock */
    if (!reader->rows->reads_python || !Py_IsInitialized())
        return read_locked(reader, out);
    PyGILState_STATE state = PyGILState_Ensure();
    PyThreadState *thread = PyEval_SaveThread();
    int code = read_locked(reader, out);
    PyEval_RestoreThread(thread);
    PyGILState_Release(state);
    return code;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    Rows *rows = ((RowsReader *)stream->private_data)->rows;
    return rows->stream.get_schema(&rows->stream, out);
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    RowsReader *reader = stream->private_data;
    return reader->own_problem ? reader->own_problem : reader->rows->stream.get_last_error(&reader->rows->stream);
}

static void release_reader(struct ArrowArrayStream *stream)
{
    RowsReader *reader = stream->private_data;
    rows_drop(reader->rows);
    if (reader->needs && Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DecRef(reader->needs);
        PyGILState_Release(state);
    }
    free(reader);
    stream->release = NULL;
}

bool rows_read(struct ArrowArrayStream *out, Rows *rows, int64_t limit, PyObject *needs)
{
    RowsReader *reader = malloc(sizeof *reader);
    if (!reader)
        return false;
    rows->references++;
    Py_IncRef(needs);
    *reader = (RowsReader){.rows = rows, .next = &rows->kept, .rows_left = limit, .needs = needs};
    *out = (struct ArrowArrayStream){.get_schema = get_schema,
                                     .get_next = get_next,
                                     .get_last_error = get_last_error,
                                     .release = release_reader,
                                     .private_data = reader};
    return true;
}

bool rows_need_no_python(const struct ArrowArrayStream *stream)
{
    return stream->get_next == get_next && !((const RowsReader *)stream->private_data)->rows->reads_python;
}
