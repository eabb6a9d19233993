/* A statement's result, which several readers may start. Its first batches are kept, so that a look at it spends
 * nothing and a small one can be read again. The rest go to the first reader that comes to them.
 */
#pragma once

#include <Python.h>

#include "engine.h"

typedef struct Rows Rows;

/* Takes `stream` over. `reads_python` says that reading it may call into Python, on any thread. NULL without memory. */
Rows *rows_new(struct ArrowArrayStream *stream, Engine *engine, bool reads_python);
void rows_drop(Rows *rows);
/* A stream of the first `limit` rows, which keeps `needs` alive if that isn't NULL. False without memory. */
bool rows_read(struct ArrowArrayStream *out, Rows *rows, int64_t limit, PyObject *needs);
/* True of a stream from rows_read whose rows come from no Python source. */
bool rows_need_no_python(const struct ArrowArrayStream *stream);
/* As shoal_summarize. */
shoal_status rows_summarize(Rows *rows, char **text, shoal_error *error);
/* The errno value with which the result has failed, or 0, and why. */
int rows_failure(Rows *rows, const char **message);
