/* The files of a log. Each is read by itself, since exports change their columns over time, and one that can't be read
 * is passed over unless none can.
 */
#include <strings.h>

#include "querylog/entries.h"
#include "scan/text/lines.h"
#include "scan/text/source.h"

enum { HEAD_BYTES = 4 << 10, MOST_TITLE_ROWS = 3, MOST_NAMED_FILES = 5 };

typedef enum { LOG_UNKNOWN, LOG_SQL, LOG_CSV, LOG_JSON, LOG_PARQUET } LogFormat;

typedef struct {
    QueryLog *log;
    LogFormat format;
    ExportColumns columns;
    StringMap text_options; /* those of csv.`path` and json.`path` */
} LogFiles;

/* Reads statements from the start of `text` until fewer than `kept_bytes` are left. */
static Status read_statements(QueryLog *log, Text *text, size_t kept_bytes, Error *error)
{
    while (text->size > kept_bytes) {
        LoggedStatement found = statement_find(*text);
        *text = statement_rest(*text, found);
        if (!found.text.size)
            break;
        log->number++;
        TRY(entries_add(log, found, (LoggedRuns){.count = 1}, error));
    }
    return runtime_check(log->context->runtime, error);
}

Status log_read_text(QueryLog *log, Text text, Error *error)
{
    return read_statements(log, &text, 0, error);
}

/* A few bytes that aren't UTF-8 spoil only the literals that they stand in, so such a file is read as it is stored. */
static Status open_text(Lines **out, const LogFiles *files, const FoundFile *file, int64_t likely_end, Arena *arena,
                        Error *error)
{
    const char *given = string_map_get(&files->text_options, "encoding"), *encoding = given ? given : "UTF-8";
    LinesRequest request = {
        .file = file, .encoding = encoding, .is_raw = !strcasecmp(encoding, "UTF-8"), .likely_end = likely_end};
    return lines_open(out, files->log->context->store, request, arena, error);
}

static Status read_sql(const LogFiles *files, const FoundFile *file, Arena *arena, Error *error)
{
    const size_t kept_bytes = 2 * (size_t)MOST_QUERY_BYTES, window_bytes = 4 * kept_bytes;
    Lines *lines = NULL;
    TRY(open_text(&lines, files, file, file->size_bytes, arena, error));
    for (Text window, rest;;) {
        TRY(lines_peek(lines, window_bytes, &window, error));
        rest = window;
        TRY(read_statements(files->log, &rest, window.size < window_bytes ? 0 : kept_bytes, error));
        if (window.size < window_bytes)
            return STATUS_OK;
        lines_skip(lines, window.size - rest.size);
    }
}

static Status read_parquet(const LogFiles *files, FoundFile *file, Arena *arena, Error *error)
{
    const Context *context = files->log->context;
    ParquetDataset dataset;
    Source *rows = NULL;
    size_t columns[EXPORT_COLUMN_COUNT];
    TRY(parquet_dataset_of(&dataset, (FoundFileList){.items = file, .count = 1}, NULL, context, arena, error));
    TRY(export_find_text(columns, dataset.schema, files->columns, error));
    ScanSpec spec = {.columns = columns, .column_count = export_list_columns(columns, dataset.schema, files->columns)};
    TRY(parquet_dataset_scan(&rows, &dataset, spec, context, arena, error));
    return export_read(files->log, rows, files->columns, error);
}

/* STATUS_NOT_FOUND, with nothing read, when no column holds the queries. */
static Status read_rows(const LogFiles *files, FoundFile *file, bool is_json, Arena *arena, Error *error)
{
    TextScan scan = {.location = file->path, .files = {.items = file, .count = 1}, .caller_checks_files = true};
    TRY(text_options_parse(&scan.options, is_json, &files->text_options, arena, error));
    scan.options.rejects = scan.options.keeps_strings = true;
    const char *text_column = files->columns.names[EXPORT_TEXT];
    int64_t place = 0;
    scan.options.infers = is_json;
    scan.options.header_is_given = true;
    scan.options.has_header =
        !text_column || strncmp(text_column, "_c", 2) != 0 || !parse_int64(text_of(text_column + 2), &place);
    Error first = {0};
    for (int title_rows = 0; title_rows <= (is_json ? 0 : MOST_TITLE_ROWS);
         title_rows++, scan.options.skipped_lines++) {
        Source *rows = NULL;
        size_t column = 0;
        Status status = scan_text(&rows, scan, files->log->context, arena, error);
        if (!status && !(status = export_find_text(&column, rows->schema, files->columns, error)))
            return export_read(files->log, rows, files->columns, error);
        if (status == STATUS_CANCELLED || status == STATUS_NO_MEMORY)
            return status;
        first = title_rows ? first : *error;
    }
    *error = first;
    return first.status;
}

static LogFormat format_named(Text name)
{
    static const char *const NAMES[] = {
        [LOG_SQL] = "sql", [LOG_CSV] = "csv tsv", [LOG_JSON] = "json jsonl ndjson", [LOG_PARQUET] = "parquet"};
    for (LogFormat format = LOG_SQL; format <= LOG_PARQUET; format++)
        if (word_is_among(name, NAMES[format]))
            return format;
    return LOG_UNKNOWN;
}

static LogFormat format_of_path(const char *path)
{
    Text name = text_of(path);
    name.size -= text_ends_with(name, ".gz") ? strlen(".gz") : 0;
    size_t start = name.size;
    while (start && name.data[start - 1] != '.')
        start--;
    return format_named((Text){name.data + start, name.size - start});
}

/* By its first line. A header has a comma or a tab before any bracket, and is no query or comparison. */
static LogFormat format_of_head(Text head, bool has_named_column)
{
    Lexeme first = lexeme_next(head, (Lexeme){0});
    if (lexeme_is(first, "{") || text_starts_with(first.text, "[{") || lexeme_is(first, "["))
        return LOG_JSON;
    Text line = {first.text.data, strcspn(first.text.data, "\r\n")};
    bool is_header = statement_find(line).kind == LOGGED_FILTER &&
                     strcspn(line.data, ",\t") < strcspn(line.data, "(\r\n") && strcspn(line.data, "=<>'") >= line.size;
    return is_header || has_named_column ? LOG_CSV : LOG_SQL;
}

static Status find_format(LogFormat *out, const LogFiles *files, const FoundFile *file, Arena *arena, Error *error)
{
    Text head;
    Lines *lines = NULL;
    if ((*out = files->format ? files->format : format_of_path(file->path)))
        return STATUS_OK;
    TRY(store_read_sized(files->log->context->store, file->path, MIN(file->size_bytes, 4), &head, arena, error));
    *out = LOG_PARQUET;
    if (text_starts_with(head, "PAR1"))
        return STATUS_OK;
    TRY(open_text(&lines, files, file, HEAD_BYTES, arena, error));
    TRY(lines_peek(lines, HEAD_BYTES, &head, error));
    *out = format_of_head(head, files->columns.names[EXPORT_TEXT]);
    return STATUS_OK;
}

static Status read_file(const LogFiles *files, FoundFile *file, Arena *arena, Error *error)
{
    LogFormat format = LOG_UNKNOWN;
    if (!file->size_bytes)
        return STATUS_OK;
    TRY(find_format(&format, files, file, arena, error));
    if (format == LOG_SQL)
        return read_sql(files, file, arena, error);
    return format == LOG_PARQUET ? read_parquet(files, file, arena, error)
                                 : read_rows(files, file, format == LOG_JSON, arena, error);
}

static Status read_option(LogFiles *files, Option option, Error *error)
{
    const struct {
        const char *key, **value;
    } NAMES[] = {{"textColumn", &files->columns.names[EXPORT_TEXT]},
                 {"countColumn", &files->columns.names[EXPORT_COUNT]},
                 {"durationColumn", &files->columns.names[EXPORT_DURATION]},
                 {"startColumn", &files->columns.names[EXPORT_START]},
                 {"loggedAs", &files->log->logged_as}};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if (names_match(option.key, NAMES[i].key)) {
            *NAMES[i].value = option.value;
            return STATUS_OK;
        }
    }
    if (names_match(option.key, "timestampFormat"))
        return date_format_parse(&files->columns.start_format, option.value, files->log->arena, error);
    if (names_match(option.key, "format"))
        return (files->format = format_named(text_of(option.value)))
                   ? STATUS_OK
                   : FAIL(error, STATUS_INVALID, "a query log's format is sql, csv, json or parquet, not '%s'",
                          option.value);
    if (!word_is_among(text_of(option.key), "encoding sep quote escape multiline badrecordspath"))
        return FAIL(
            error, STATUS_INVALID,
            "a query log has no option %s; it has format, textColumn, countColumn, durationColumn, "
            "startColumn, timestampFormat, loggedAs, encoding, sep, quote, escape, multiLine and badRecordsPath",
            option.key);
    return string_map_set(&files->text_options, names_match(option.key, "encoding") ? "encoding" : option.key,
                          option.value, files->log->arena, error);
}

Status log_read_files(QueryLog *log, const char *location, const OptionList *options, Error *error)
{
    LogFiles files = {.log = log};
    FoundFileList found;
    Arena *scratch = NULL;
    size_t failed_count = 0;
    for (size_t i = 0; i < options->count; i++)
        TRY(read_option(&files, options->items[i], error));
    TRY_IN(find_source_files(&found, log->context->store, location, log->arena, error), error, "the query log");
    TRY(arena_child(&scratch, log->arena, error));
    for (size_t i = 0; i < found.count; i++, arena_release(scratch)) {
        Status status = read_file(&files, &found.items[i], scratch, error);
        if (!status)
            continue;
        error_add_context(error, "the query log %s", found.items[i].path);
        if (status == STATUS_CANCELLED || status == STATUS_NO_MEMORY || (++failed_count == found.count && !log->number))
            return status;
        if (failed_count <= MOST_NAMED_FILES)
            runtime_notice(log->context->runtime, "passed over what could not be read of %s", error->message);
    }
    if (failed_count > MOST_NAMED_FILES)
        runtime_notice(log->context->runtime, "passed over %zu of the query log's files in all", failed_count);
    return STATUS_OK;
}
