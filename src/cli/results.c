#include "results.h"

#include <errno.h>
#include <stdbool.h>

static struct ArrowArrayStream *watched(struct ArrowArrayStream *stream)
{
    return &((WatchedRows *)stream->private_data)->rows;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    return watched(stream)->get_schema(watched(stream), out);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    int code = watched(stream)->get_next(watched(stream), out);
    if (!code && out->release)
        ((WatchedRows *)stream->private_data)->failure_count +=
            out->length - out->children[out->n_children - 1]->null_count;
    return code;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    return watched(stream)->get_last_error(watched(stream));
}

static void release(struct ArrowArrayStream *stream)
{
    watched(stream)->release(watched(stream));
    stream->release = NULL;
}

void results_count_failures(struct ArrowArrayStream *rows, WatchedRows *watch)
{
    watch->rows = *rows;
    *rows = (struct ArrowArrayStream){.get_schema = get_schema,
                                      .get_next = get_next,
                                      .get_last_error = get_last_error,
                                      .release = release,
                                      .private_data = watch};
}

int results_skip(struct ArrowArrayStream *rows)
{
    struct ArrowArray batch;
    int code;
    while (!(code = rows->get_next(rows, &batch)) && batch.release)
        batch.release(&batch);
    rows->release(rows);
    return code;
}

int results_save_text(struct ArrowArrayStream *rows, const char *path)
{
    struct ArrowArray batch = {0};
    int code = rows->get_next(rows, &batch);
    FILE *file = code || !batch.release ? NULL : fopen(path, "w");
    if (file) {
        const void *const *buffers = batch.children[0]->buffers;
        size_t size = (size_t)((const int32_t *)buffers[1])[1];
        bool is_whole = fwrite(buffers[2], 1, size, file) == size;
        code = fclose(file) || !is_whole ? errno : 0;
    } else if (!code) {
        code = errno;
    }
    if (batch.release)
        batch.release(&batch);
    rows->release(rows);
    return code;
}
