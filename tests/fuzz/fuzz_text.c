/* A CSV or JSON file, whose size picks the options. Its rows are read, and then its records are found twice: in decoded
 * text, as a reader finds them, and in the stored bytes, as they are found to cut a large file. The two must agree.
 */
#include "scan/text/pieces.h"
#include "scan/text/source.h"
#include "target.h"

static StringPair CHOICES[] = {
    {"mode", "DROPMALFORMED"},
    {"multiLine", "false"},
    {"skipRows", "1"},
    {"encoding", "ISO-8859-1"},
    {"timestampFormat", "dd/MM/yyyy HH:mm:ss[.SSS][VV]"},
    {"escape", "\\"},
    {"header", "false"},
    {"quote", "'"},
    {"decimalComma", "true"},
};
enum { JSON_CHOICE_COUNT = 5 };

static Status choose_options(TextOptions *out, Text input, Arena *arena, Error *error)
{
    bool is_json = memchr(input.data, '{', MIN(input.size, 8)) != NULL;
    StringMap given = {0};
    for (size_t i = 0; i < (is_json ? JSON_CHOICE_COUNT : COUNT_OF(CHOICES)); i++)
        if (input.size >> i & 1)
            PUSH(given, arena, error, CHOICES[i]);
    return text_options_parse(out, is_json, &given, arena, error);
}

static Status read_rows(TextScan scan, const DeltaTable *table, Arena *arena, Error *error)
{
    Context context = {.runtime = table->runtime, .store = table->store};
    Source *source = NULL;
    Stream *stream = NULL;
    Vector rows;
    TRY(scan_text(&source, scan, &context, arena, error));
    TRY(source->open(source, 0, false, &stream, arena, error));
    do {
        TRY(stream->next(stream, &rows, arena, error));
        if (rows.count)
            TRY(touch_rows(&rows, arena, error));
    } while (rows.count);
    return STATUS_OK;
}

static Status open_records(TextRecords *out, const TextScan *scan, bool is_raw, Store *store, Arena *arena,
                           Error *error)
{
    LinesRequest request = {.file = scan->files.items, .encoding = scan->options.encoding, .is_raw = is_raw};
    *out = (TextRecords){.options = &scan->options, .dialect = {.separator = ','}};
    TRY(lines_open(&out->lines, store, request, arena, error));
    return buffer_in(&out->joined, arena, error);
}

static Status compare_records(const TextScan *scan, Store *store, Arena *arena, Error *error)
{
    TextRecords decoded, raw;
    TextRecord expected, found;
    TRY(open_records(&decoded, scan, false, store, arena, error));
    TRY(open_records(&raw, scan, true, store, arena, error));
    do {
        TRY(text_record_next(&decoded, &expected, error));
        TRY(text_record_next(&raw, &found, error));
        ASSERT(found.line == expected.line && !found.text.size == !expected.text.size);
    } while (expected.text.size);
    return STATUS_OK;
}

Status fuzz(Text input, const DeltaTable *table, Arena *arena, Error *error)
{
    FoundFile file = {.path = "/file", .size_bytes = (int64_t)input.size};
    TextScan scan = {.location = file.path, .files = {.items = &file, .count = 1}};
    TRY(choose_options(&scan.options, input, arena, error));
    Status status = read_rows(scan, table, arena, error);
    TRY(compare_records(&scan, table->store, arena, error));
    return status;
}
