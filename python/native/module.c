/* shoal._native: include/shoal.h as functions on capsules. _native.pyi gives their types, and the package locks them.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <errno.h>

#include "calls.h"
#include "rows.h"
#include "sources.h"

#define ENGINE_CAPSULE "shoal.engine"
#define ROWS_CAPSULE "shoal.rows"
#define STREAM_CAPSULE "arrow_array_stream"

/* Runs a call of the library without the GIL, open to Ctrl-C, and returns from the function if it fails. */
#define CALL(engine, error, call)                    \
    do {                                             \
        PyThreadState *thread = PyEval_SaveThread(); \
        Engine *outer = call_begin(engine);          \
        shoal_status status = (call);                \
        call_end(engine, outer);                     \
        PyEval_RestoreThread(thread);                \
        if (status)                                  \
            return raise_error(error);               \
    } while (0)

static PyObject *decode(const char *text, size_t size)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "replace");
}

static PyObject *raise_error(const shoal_error *error)
{
    PyObject *errors = PyErr_CheckSignals() ? NULL : PyImport_ImportModule("shoal.errors");
    if (!errors)
        return NULL;
    Py_XDECREF(PyObject_CallMethod(errors, "_raise", "isNII", (int)error->status, error->error_class,
                                   decode(error->message, strlen(error->message)), error->line, error->column));
    Py_DECREF(errors);
    return NULL;
}

static PyObject *take_string(char *string)
{
    PyObject *text = string ? decode(string, strlen(string)) : Py_NewRef(Py_None);
    shoal_free(string);
    return text;
}

/* ---- Capsules. The converters are for "O&". ---- */

static int as_engine(PyObject *capsule, Engine **out)
{
    return (*out = PyCapsule_GetPointer(capsule, ENGINE_CAPSULE)) != NULL;
}

static int as_rows(PyObject *capsule, Rows **out)
{
    return (*out = PyCapsule_GetPointer(capsule, ROWS_CAPSULE)) != NULL;
}

static int as_stream(PyObject *capsule, struct ArrowArrayStream **out)
{
    *out = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    return *out || capsule == Py_None;
}

static void free_engine(PyObject *capsule)
{
    engine_drop(PyCapsule_GetPointer(capsule, ENGINE_CAPSULE));
}

static void free_rows(PyObject *capsule)
{
    rows_drop(PyCapsule_GetPointer(capsule, ROWS_CAPSULE));
}

static void free_stream(PyObject *capsule)
{
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (stream->release)
        stream->release(stream);
    free(stream);
}

static PyObject *wrap_result(struct ArrowArrayStream *result, Engine *engine, bool reads_python)
{
    if (!result->release)
        Py_RETURN_NONE;
    Rows *rows = rows_new(result, engine, reads_python || engine->asks_python);
    return rows ? PyCapsule_New(rows, ROWS_CAPSULE, free_rows) : PyErr_NoMemory();
}

/* ---- Sessions ---- */

static PyObject *open_engine(PyObject *module, PyObject *args)
{
    (void)module;
    const char *warehouse;
    unsigned long main_thread;
    Engine *engine = NULL;
    shoal_error error;
    if (!PyArg_ParseTuple(args, "zk", &warehouse, &main_thread))
        return NULL;
    calls_set_main_thread(main_thread);
    return engine_open(&engine, warehouse, &error) ? raise_error(&error)
                                                   : PyCapsule_New(engine, ENGINE_CAPSULE, free_engine);
}

/* The function gives whether it failed, and the answer or the reason. */
static int ask_credentials(void *function, const char *bucket, char *answer, size_t answer_bytes)
{
    if (!Py_IsInitialized()) {
        (void)snprintf(answer, answer_bytes, "Python is exiting");
        return 1;
    }
    pid_t process = call_enter_python();
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *result = PyObject_CallFunction(function, "s", bucket);
    call_leave_python(process);
    int has_failed = 1;
    const char *text = "it was interrupted";
    if (!result || !PyArg_ParseTuple(result, "ps", &has_failed, &text))
        PyErr_Clear();
    (void)snprintf(answer, answer_bytes, "%s", text);
    Py_XDECREF(result);
    PyGILState_Release(state);
    return has_failed;
}

/* The function is kept for good, since the session may end on a thread that can't wait for the GIL. */
static PyObject *supply_credentials(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    PyObject *function;
    int is_per_table;
    if (!PyArg_ParseTuple(args, "O&Op", as_engine, &engine, &function, &is_per_table))
        return NULL;
    engine->asks_python = true;
    if (is_per_table)
        shoal_supply_table_credentials(engine->session, ask_credentials, Py_NewRef(function));
    else
        shoal_supply_credentials(engine->session, ask_credentials, Py_NewRef(function));
    Py_RETURN_NONE;
}

static PyObject *storage_options(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    const char *location;
    char *options;
    shoal_error error;
    if (!PyArg_ParseTuple(args, "O&s", as_engine, &engine, &location))
        return NULL;
    CALL(engine, &error, shoal_storage_options(engine->session, location, &options, NULL, &error));
    return take_string(options);
}

static PyObject *set_setting(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    const char *key, *value;
    shoal_error error;
    if (!PyArg_ParseTuple(args, "O&sz", as_engine, &engine, &key, &value))
        return NULL;
    return shoal_set(engine->session, key, value, &error) ? raise_error(&error) : Py_NewRef(Py_None);
}

static PyObject *get_setting(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    const char *key;
    char *value;
    shoal_error error;
    if (!PyArg_ParseTuple(args, "O&s", as_engine, &engine, &key))
        return NULL;
    return shoal_get(engine->session, key, &value, &error) ? raise_error(&error) : take_string(value);
}

static PyObject *take_news(PyObject *module, PyObject *capsule)
{
    (void)module;
    Engine *engine;
    if (!as_engine(capsule, &engine))
        return NULL;
    pthread_mutex_lock(&engine->lock);
    char *notices = engine->notices;
    const char *stage = engine->stage;
    unsigned long long size = engine->notices_size, done = engine->done, total = engine->total;
    engine->stage = engine->notices = NULL;
    engine->notices_size = 0;
    pthread_mutex_unlock(&engine->lock);
    PyObject *news = Py_BuildValue("NzKK", decode(notices ? notices : "", size), stage, done, total);
    free(notices);
    return news;
}

static PyObject *cancel(PyObject *module, PyObject *capsule)
{
    (void)module;
    Engine *engine;
    if (!as_engine(capsule, &engine))
        return NULL;
    shoal_cancel(engine->session);
    Py_RETURN_NONE;
}

/* ---- Statements ---- */

static PyObject *bind_stream(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    const char *name;
    struct ArrowArrayStream *stream;
    shoal_error error;
    if (!PyArg_ParseTuple(args, "O&sO&", as_engine, &engine, &name, as_stream, &stream))
        return NULL;
    if (stream && stream->release && !source_guard(stream))
        return PyErr_NoMemory();
    CALL(engine, &error, shoal_bind_stream(engine->session, name, stream, &error));
    Py_RETURN_NONE;
}

static PyObject *bind_value(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    const char *name, *type, *text;
    Py_ssize_t size;
    shoal_error error;
    if (!PyArg_ParseTuple(args, "O&szz#", as_engine, &engine, &name, &type, &text, &size))
        return NULL;
    CALL(engine, &error, shoal_bind_value(engine->session, name, type, text, (size_t)size, &error));
    Py_RETURN_NONE;
}

static PyObject *execute(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    const char *script;
    Py_ssize_t start;
    int reads_python;
    struct ArrowArrayStream result;
    shoal_error error;
    if (!PyArg_ParseTuple(args, "O&snp", as_engine, &engine, &script, &start, &reads_python))
        return NULL;
    size_t offset = (size_t)start;
    CALL(engine, &error, shoal_execute(engine->session, script, start < 0 ? NULL : &offset, &result, &error));
    return Py_BuildValue("Nn", wrap_result(&result, engine, reads_python),
                         start < 0 || !script[offset] ? -1 : (Py_ssize_t)offset);
}

/* ---- Results ---- */

static PyObject *read_rows(PyObject *module, PyObject *args)
{
    (void)module;
    Rows *rows;
    long long limit;
    PyObject *needs = NULL;
    if (!PyArg_ParseTuple(args, "O&L|O", as_rows, &rows, &limit, &needs))
        return NULL;
    struct ArrowArrayStream *stream = malloc(sizeof *stream);
    if (stream && rows_read(stream, rows, limit, needs))
        return PyCapsule_New(stream, STREAM_CAPSULE, free_stream);
    free(stream);
    return PyErr_NoMemory();
}

static PyObject *describe_field(const struct ArrowSchema *field)
{
    PyObject *children = PyTuple_New((Py_ssize_t)field->n_children);
    for (Py_ssize_t i = 0; children && i < field->n_children; i++) {
        PyObject *child = describe_field(field->children[i]);
        if (!child || PyTuple_SetItem(children, i, child))
            Py_CLEAR(children);
    }
    const char *name = field->name ? field->name : "";
    return children ? Py_BuildValue("NsN", decode(name, strlen(name)), field->format, children) : NULL;
}

static PyObject *describe_rows(PyObject *module, PyObject *capsule)
{
    (void)module;
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    struct ArrowSchema schema;
    if (!stream)
        return NULL;
    if (stream->get_schema(stream, &schema)) {
        shoal_error error = {.status = SHOAL_INVALID};
        const char *message = stream->get_last_error(stream);
        (void)snprintf(error.message, sizeof error.message, "%s", message ? message : "the result has no columns");
        return raise_error(&error);
    }
    PyObject *described = describe_field(&schema);
    schema.release(&schema);
    return described;
}

static PyObject *failure(PyObject *module, PyObject *capsule)
{
    (void)module;
    Rows *rows;
    const char *message;
    if (!as_rows(capsule, &rows))
        return NULL;
    int code = rows_failure(rows, &message);
    return code ? Py_BuildValue("iN", code, decode(message, strlen(message))) : Py_NewRef(Py_None);
}

static PyObject *summarize(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    Rows *rows;
    char *text;
    shoal_error error;
    if (!PyArg_ParseTuple(args, "O&O&", as_engine, &engine, as_rows, &rows))
        return NULL;
    CALL(engine, &error, rows_summarize(rows, &text, &error));
    return take_string(text);
}

static int write_to_file(void *file, const void *data, size_t size_bytes)
{
    return fwrite(data, 1, size_bytes, file) == size_bytes ? 0 : ENOMEM;
}

static shoal_status format_in_memory(char **text, size_t *size, Engine *engine, struct ArrowArrayStream *stream,
                                     shoal_format format, shoal_error *error)
{
    FILE *file = open_memstream(text, size);
    *error = (shoal_error){.status = SHOAL_NO_MEMORY, .message = "out of memory"};
    shoal_status status =
        file ? shoal_write(engine->session, stream, format, write_to_file, file, error) : error->status;
    if (file && fclose(file) && !status)
        status = error->status;
    if (status)
        free(*text);
    return status;
}

static PyObject *write_rows(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    struct ArrowArrayStream *stream;
    int format;
    const char *path;
    char *text = NULL;
    size_t size = 0;
    shoal_error error;
    if (!PyArg_ParseTuple(args, "O&O&iz", as_engine, &engine, as_stream, &stream, &format, &path))
        return NULL;
    CALL(engine, &error,
         path ? shoal_write_file(engine->session, stream, (shoal_format)format, path, &error)
              : format_in_memory(&text, &size, engine, stream, (shoal_format)format, &error));
    PyObject *written = decode(text ? text : "", size);
    free(text);
    return written;
}

/* ---- OPTIMIZE in steps ---- */

static PyObject *optimize_plan(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    const char *statement;
    Py_ssize_t worker_count;
    char *plan;
    size_t task_count = 0;
    shoal_error error;
    if (!PyArg_ParseTuple(args, "O&sn", as_engine, &engine, &statement, &worker_count))
        return NULL;
    CALL(engine, &error,
         shoal_optimize_plan(engine->session, statement, (size_t)worker_count, &plan, &task_count, &error));
    return Py_BuildValue("Nn", take_string(plan), (Py_ssize_t)task_count);
}

static PyObject *optimize_run(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    const char *plan;
    Py_ssize_t task;
    char *outcome;
    shoal_error error;
    if (!PyArg_ParseTuple(args, "O&sn", as_engine, &engine, &plan, &task))
        return NULL;
    CALL(engine, &error, shoal_optimize_run(engine->session, plan, (size_t)task, &outcome, &error));
    return take_string(outcome);
}

static PyObject *end_round(Engine *engine, const char *plan, const char *const *outcomes, size_t count)
{
    char *next_plan;
    size_t task_count = 0;
    struct ArrowArrayStream result;
    shoal_error error;
    CALL(engine, &error,
         shoal_optimize_advance(engine->session, plan, outcomes, count, &next_plan, &task_count, &error));
    if (next_plan)
        return Py_BuildValue("Nn", take_string(next_plan), (Py_ssize_t)task_count);
    CALL(engine, &error, shoal_optimize_commit(engine->session, plan, outcomes, count, &result, &error));
    return wrap_result(&result, engine, false);
}

static PyObject *optimize_end_round(PyObject *module, PyObject *args)
{
    (void)module;
    Engine *engine;
    const char *plan;
    PyObject *tuple;
    if (!PyArg_ParseTuple(args, "O&sO!", as_engine, &engine, &plan, &PyTuple_Type, &tuple))
        return NULL;
    Py_ssize_t count = PyTuple_Size(tuple), taken = 0;
    const char **outcomes = calloc((size_t)count + 1, sizeof *outcomes);
    if (!outcomes)
        return PyErr_NoMemory();
    while (taken < count && (outcomes[taken] = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(tuple, taken), NULL)))
        taken++;
    PyObject *result = taken == count ? end_round(engine, plan, outcomes, (size_t)count) : NULL;
    free((void *)outcomes);
    return result;
}

static PyObject *version(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return PyUnicode_FromString(shoal_version());
}

static PyMethodDef functions[] = {
    {"version", version, METH_NOARGS, NULL},
    {"open_engine", open_engine, METH_VARARGS, NULL},
    {"supply_credentials", supply_credentials, METH_VARARGS, NULL},
    {"storage_options", storage_options, METH_VARARGS, NULL},
    {"set_setting", set_setting, METH_VARARGS, NULL},
    {"get_setting", get_setting, METH_VARARGS, NULL},
    {"take_news", take_news, METH_O, NULL},
    {"cancel", cancel, METH_O, NULL},
    {"bind_stream", bind_stream, METH_VARARGS, NULL},
    {"bind_value", bind_value, METH_VARARGS, NULL},
    {"execute", execute, METH_VARARGS, NULL},
    {"read_rows", read_rows, METH_VARARGS, NULL},
    {"describe_rows", describe_rows, METH_O, NULL},
    {"failure", failure, METH_O, NULL},
    {"summarize", summarize, METH_VARARGS, NULL},
    {"write_rows", write_rows, METH_VARARGS, NULL},
    {"optimize_plan", optimize_plan, METH_VARARGS, NULL},
    {"optimize_run", optimize_run, METH_VARARGS, NULL},
    {"optimize_end_round", optimize_end_round, METH_VARARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {
        .m_base = PyModuleDef_HEAD_INIT, .m_name = "shoal._native", .m_methods = functions};
    return calls_set_up() ? PyModuleDef_Init(&definition) : PyErr_NoMemory();
}
