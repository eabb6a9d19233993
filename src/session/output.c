#include "session/output.h"

#include <errno.h>

#include "layout/vorder.h"
#include "session/output_formats.h"
#include "store/path.h"
#include "writer/policy.h"

enum { SEND_BYTES = 64 << 10 };

Status printer_flush(Printer *printer, Error *error)
{
    TRY(runtime_check(printer->runtime, error));
    TRY(buffer_check(printer->scratch, error));
    TRY(buffer_check(printer->text, error));
    if (printer->text->size)
        TRY(printer->upload->append(printer->upload, printer->text->data, printer->text->size, error));
    printer->text->size = 0;
    return STATUS_OK;
}

Status printer_end_line(Printer *printer, Error *error)
{
    buffer_append_byte(printer->text, '\n');
    return printer->text->size >= SEND_BYTES || printer->text->failed ? printer_flush(printer, error) : STATUS_OK;
}

typedef struct {
    RowPrinter print;
    void *state;
} RowLoop;

static Status print_batch(void *context, SourceBatch *batch, Error *error)
{
    const RowLoop *loop = context;
    for (size_t row = 0; row < batch->rows.count; row++)
        TRY(loop->print(loop->state, &batch->rows, row, error));
    return STATUS_OK;
}

Status printer_each_row(Printer *printer, Source *rows, RowPrinter print, void *state, Error *error)
{
    SourceVisitor visitor = {.visit = print_batch, .context = &(RowLoop){.print = print, .state = state}, .lanes = 1};
    return source_visit(rows, visitor, printer->runtime, error);
}

static Status write_text(Source *rows, shoal_format format, Upload *upload, const Context *context, Arena *arena,
                         Error *error)
{
    Printer printer = {.upload = upload,
                       .zone = context->zone,
                       .runtime = context->runtime,
                       .escapes_formulas = context->settings->csv_escapes_formulas};
    TRY(buffer_in(&printer.text, arena, error));
    TRY(buffer_in(&printer.scratch, arena, error));
    if (format == SHOAL_FORMAT_TABLE)
        TRY(print_table(&printer, rows, arena, error));
    else if (format == SHOAL_FORMAT_CSV)
        TRY(print_csv(&printer, rows, error));
    else if (format == SHOAL_FORMAT_JSON)
        TRY(print_json_lines(&printer, rows, error));
    else
        return FAIL(error, STATUS_INVALID, "%d is not a shoal_format", (int)format);
    TRY(printer_flush(&printer, error));
    return upload->finish(upload, error);
}

static Status add_parquet_batch(void *writer, SourceBatch *batch, Error *error)
{
    return parquet_batch_writer_add(writer, &batch->rows, error);
}

/* Other readers can't open a file in which two columns have one name, as a query's may. */
static Status check_column_names(const Type *schema, Error *error)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        if (type_find_field(&(Type){.id = TYPE_STRUCT, .field_count = i, .fields = schema->fields},
                            schema->fields[i].name) >= 0)
            return FAIL_CLASS(error, STATUS_INVALID, "COLUMN_ALREADY_EXISTS",
                              "a Parquet file can't have two columns named %s; rename one with AS",
                              schema->fields[i].name);
    }
    return STATUS_OK;
}

static Status write_parquet(Source *rows, Upload *upload, const Context *context, Arena *arena, Error *error)
{
    const Settings *settings = context->settings;
    ParquetWriteOptions options = policy_parquet(settings, NULL, settings->parquet.vorder);
    options.keep_void = true;
    TRY(check_column_names(rows->schema, error));

    ParquetBatchWriter *writer;
    TRY(parquet_batch_writer_new(&writer, rows->schema, options, settings->parquet.vorder ? &VORDER_ALONE : NULL,
                                 upload, context->runtime, arena, error));
    SourceVisitor visitor = {.visit = add_parquet_batch, .context = writer, .allow_coded = true, .lanes = 1};
    TRY(source_visit(rows, visitor, context->runtime, error));
    int64_t size_bytes;
    return parquet_batch_writer_finish(writer, &size_bytes, error);
}

static Status write_rows(Source *rows, shoal_format format, Upload *upload, const Context *context, Arena *arena,
                         Error *error)
{
    if (format == SHOAL_FORMAT_PARQUET)
        return write_parquet(rows, upload, context, arena, error);
    return write_text(rows, format, upload, context, arena, error);
}

typedef struct {
    Upload upload;
    shoal_write_callback write;
    void *context;
} CallbackUpload;

static Status append_to_callback(Upload *upload, const void *data, size_t size_bytes, Error *error)
{
    const CallbackUpload *self = (CallbackUpload *)upload;
    int code = self->write(self->context, data, size_bytes);
    if (code == ECANCELED)
        return FAIL(error, STATUS_CANCELLED, "cancelled while writing the result");
    return code ? error_from_errno(error, code, "writing the result") : STATUS_OK;
}

static Status finish_callback(Upload *upload, Error *error)
{
    (void)upload, (void)error;
    return STATUS_OK;
}

Status output_write(Source *rows, shoal_format format, shoal_write_callback write, void *write_context,
                    const Context *context, Arena *arena, Error *error)
{
    CallbackUpload *callback;
    ALLOC(callback, 1, arena, error);
    *callback = (CallbackUpload){
        .upload = {.append = append_to_callback, .finish = finish_callback}, .write = write, .context = write_context};
    return write_rows(rows, format, &callback->upload, context, arena, error);
}

Status output_write_file(Source *rows, shoal_format format, const char *path, const Context *context, Arena *arena,
                         Error *error)
{
    Store *store = context->store;
    const char *whole_path;
    Arena *file_arena; /* its release deletes an unfinished file */
    Upload *upload;
    TRY(path_locate(&whole_path, path, arena, error));
    TRY(arena_child(&file_arena, arena, error));
    TRY(store->write(store, whole_path, WRITE_REPLACE, &upload, file_arena, error));
    Status status = write_rows(rows, format, upload, context, file_arena, error);
    arena_release(file_arena);
    return status;
}
