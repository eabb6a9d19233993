/* A query history that was exported as a table, with a row for each query or for each run of one. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "column/value_text.h"
#include "querylog/entries.h"

/* The usual names, best first, in lower case and with nothing but their letters and digits. */
static const char *const USUAL_NAMES[] = {
    [EXPORT_TEXT] = "statementtext querytext querysqltext sqltext commandtext lastrunquerytext lastruncommand "
                    "querystring querytxt command query statement sql textdata text message",
    [EXPORT_COUNT] = "calls executioncount countexecutions executions numberofruns runcount querycount runs count "
                     "frequency n",
    [EXPORT_DURATION] = "totaldurationms totalelapsedtimems totalelapsedtime totalexectime totaltime totalduration "
                        "totaltimems querydurationms durationms durations durationseconds duration elapsedtimems "
                        "elapsedtime elapsedms elapsed executiontimems executiontime executiondurationms walltime "
                        "meanexectime meantime avgduration avgdurationms avgtotalelapsedtimems "
                        "mediantotalelapsedtimems",
    [EXPORT_START] = "starttime querystarttime querystarttimems querystart startedat started submittime "
                     "lastrunstarttime lastexecutiontime creationtime eventtime timestamp",
};

enum { MOST_NAME_BYTES = 64, NO_COLUMN = -1 };

static Text plain_name(char out[MOST_NAME_BYTES], const char *name)
{
    size_t size = 0;
    for (; *name && size < MOST_NAME_BYTES; name++)
        if (isalnum((unsigned char)*name))
            out[size++] = (char)tolower((unsigned char)*name);
    return (Text){out, size};
}

static ptrdiff_t find_column(const Type *schema, const char *named, const char *usual)
{
    if (named) {
        ptrdiff_t column = type_find_field(schema, named);
        return column >= 0 && type_is_nested(schema->fields[column].type) ? NO_COLUMN : column;
    }
    for (size_t size = 0; *usual; usual += size + (usual[size] == ' ')) {
        size = strcspn(usual, " ");
        for (size_t i = 0; i < schema->field_count; i++) {
            char name[MOST_NAME_BYTES];
            if (text_equal(plain_name(name, schema->fields[i].name), (Text){usual, size}) &&
                !type_is_nested(schema->fields[i].type))
                return (ptrdiff_t)i;
        }
    }
    return NO_COLUMN;
}

Status export_find_text(size_t *out, const Type *schema, ExportColumns named, Error *error)
{
    for (size_t i = 0; i < EXPORT_COLUMN_COUNT; i++)
        if (named.names[i] && find_column(schema, named.names[i], NULL) == NO_COLUMN)
            return FAIL(error, STATUS_NOT_FOUND, "it has no column %s. Its columns are %s", named.names[i],
                        type_name(schema).text);
    ptrdiff_t column = find_column(schema, named.names[EXPORT_TEXT], USUAL_NAMES[EXPORT_TEXT]);
    if (column == NO_COLUMN || type_storage(schema->fields[column].type) != STORAGE_TEXT)
        return FAIL(error, STATUS_NOT_FOUND,
                    "no column seems to hold the queries. Name it with --text-column, or the option textColumn (as "
                    "_c0, _c1, ... if a CSV file has no header). The columns are %s",
                    type_name(schema).text);
    *out = (size_t)column;
    return STATUS_OK;
}

typedef struct {
    QueryLog *log;
    ptrdiff_t columns[EXPORT_COLUMN_COUNT];
    DateFormat start_format;
    bool is_average; /* the duration is that of one run */
} ExportReader;

static ExportReader reader_of(const Type *schema, ExportColumns named)
{
    ExportReader reader = {.start_format = named.start_format};
    for (size_t i = 0; i < EXPORT_COLUMN_COUNT; i++)
        reader.columns[i] = find_column(schema, named.names[i], USUAL_NAMES[i]);
    char space[MOST_NAME_BYTES];
    ptrdiff_t duration = reader.columns[EXPORT_DURATION];
    Text name = plain_name(space, duration == NO_COLUMN ? "" : schema->fields[duration].name);
    reader.is_average = text_starts_with(name, "avg") || text_starts_with(name, "average") ||
                        text_starts_with(name, "mean") || text_starts_with(name, "median");
    return reader;
}

size_t export_list_columns(size_t out[EXPORT_COLUMN_COUNT], const Type *schema, ExportColumns named)
{
    ExportReader reader = reader_of(schema, named);
    size_t count = 0;
    for (size_t i = 0; i < schema->field_count; i++) {
        bool is_used = false;
        for (size_t k = 0; k < EXPORT_COLUMN_COUNT; k++)
            is_used |= reader.columns[k] == (ptrdiff_t)i;
        if (is_used)
            out[count++] = i;
    }
    return count;
}

/* The size of a mark that only groups digits, as in "1,250", "1 250" or "1.250,5"; otherwise 0. A lone point is one
 * only in a whole number.
 */
static size_t measure_grouping(Text rest, bool is_whole)
{
    size_t size = text_starts_with(rest, "\xE2\x80\xAF") ? 3 : text_starts_with(rest, "\xC2\xA0") ? 2 : 1, end = size;
    while (end < rest.size && isdigit((unsigned char)rest.data[end]))
        end++;
    bool has_more = end < rest.size && (rest.data[end] == ',' || rest.data[end] == '.');
    bool groups = size > 1 || strchr(", '", rest.data[0]) || (rest.data[0] == '.' && (is_whole || has_more));
    return groups && end - size == 3 ? size : 0;
}

/* Takes a number with a decimal point or comma. */
static bool take_number(double *out, Text *text, bool is_whole)
{
    char digits[sizeof(ValueText)];
    size_t size = 0, at = 0;
    while (at < text->size && size < sizeof digits) {
        char c = text->data[at];
        bool may_group = size && (size <= 3 || at > size) && digits[0] != '0' && !isdigit((unsigned char)c);
        size_t mark_size = may_group ? measure_grouping((Text){text->data + at, text->size - at}, is_whole) : 0;
        if (!mark_size && (!c || !strchr("0123456789.,Ee+-", c)))
            break;
        if (!mark_size)
            digits[size++] = c == ',' ? '.' : c;
        at += MAX(mark_size, 1);
    }
    Value value = {0};
    bool is_number = value_parse(&value, type_of(TYPE_DOUBLE), (Text){digits, size}, NULL);
    *text = text_trim((Text){text->data + at, text->size - at});
    *out = value.real;
    return is_number;
}

/* Takes a unit of time, and gives its milliseconds; negative when there is none. */
static double take_unit(Text *text)
{
    static const struct {
        const char *names;
        double ms;
    } UNITS[] = {{"us", 1e-3},
                 {"ms msec millisecond milliseconds", 1},
                 {"s sec secs second seconds", 1e3},
                 {"m min mins minute minutes", 6e4},
                 {"h hr hrs hour hours", 36e5}};
    Text word = {text->data, 0};
    while (word.size < text->size && text->data[word.size] != ' ' && !isdigit((unsigned char)text->data[word.size]))
        word.size++;
    *text = text_trim((Text){text->data + word.size, text->size - word.size});
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        if (word_is_among(word, UNITS[i].names))
            return UNITS[i].ms;
    return -1;
}

/* A number, or in milliseconds a time such as "1.5 s", "1m 30s" or "00:01:30". Negative when it is neither. */
static double parse_amount(Text text, bool is_whole)
{
    double amount = 0, part = 0;
    if (!take_number(&amount, &text, is_whole))
        return -1;
    if (text_starts_with(text, ":")) {
        while (text_starts_with(text, ":")) {
            text = (Text){text.data + 1, text.size - 1};
            amount = take_number(&part, &text, false) ? 60 * amount + part : -1;
        }
        return text.size ? -1 : 1e3 * amount;
    }
    amount *= text.size ? take_unit(&text) : 1;
    while (text.size && amount >= 0) {
        double unit_ms = take_number(&part, &text, false) ? take_unit(&text) : -1;
        amount = unit_ms < 0 ? -1 : amount + part * unit_ms;
    }
    return amount;
}

/* A cell as text; empty if it has no value. SSMS and Databricks write NULL as a word. */
static Text cell_at(ValueText *space, const Vector *rows, ptrdiff_t column, size_t row)
{
    if (column == NO_COLUMN || vector_is_null(&rows->children[column], row))
        return (Text){0};
    const Vector *values = &rows->children[column];
    Text text = text_trim(value_format(space, values->type, vector_get(values, row), NULL));
    return word_is_among(text, "null") ? (Text){0} : text;
}

/* Negative when it is missing. */
static double amount_at(const ExportReader *reader, const Vector *rows, size_t role, size_t row)
{
    ValueText space;
    ptrdiff_t column = reader->columns[role];
    Text text = cell_at(&space, rows, column, row);
    if (!text.size)
        return -1;
    double amount = parse_amount(text, role == EXPORT_COUNT && rows->children[column].type->id == TYPE_STRING);
    reader->log->unread_amount_count += !(amount >= 0);
    return isfinite(amount) ? MIN(amount, 1e18) : -1;
}

/* A time, or the seconds, milliseconds or microseconds since 1970, whichever give a time in this century. 0 when it is
 * missing. One that has no zone is taken to be in UTC, as histories are kept.
 */
static int64_t start_at(const ExportReader *reader, const Vector *rows, size_t row)
{
    const int64_t least_us = MICROS_PER_DAY * days_from_civil((CivilDate){.year = 2000, .month = 1, .day = 1});
    const int64_t most_us = MICROS_PER_DAY * days_from_civil((CivilDate){.year = 2100, .month = 1, .day = 1});
    ValueText space, iso;
    Text text = cell_at(&space, rows, reader->columns[EXPORT_START], row);
    Value start = {0};
    if (!text.size)
        return 0;
    snprintf(iso.text, sizeof iso.text, "%.*s", TEXT_ARG(text));
    if (reader->start_format.for_strptime && date_format_to_iso(&reader->start_format, iso.text, sizeof iso.text))
        text = text_of(iso.text);
    if (parse_int64(text, &start.integer)) {
        for (int step = 0; step < 2 && start.integer > 0 && start.integer < least_us; step++)
            start.integer *= 1000;
    } else if (!value_parse(&start, type_of(TYPE_TIMESTAMP), text, NULL)) {
        start.integer = 0;
    }
    bool is_known = start.integer >= least_us && start.integer < most_us;
    reader->log->unread_start_count += !is_known;
    return is_known ? start.integer : 0;
}

static Status read_batch(void *context, SourceBatch *batch, Error *error)
{
    const ExportReader *reader = context;
    const Vector *texts = &batch->rows.children[reader->columns[EXPORT_TEXT]];
    for (size_t row = 0; row < batch->rows.count; row++) {
        double count = amount_at(reader, &batch->rows, EXPORT_COUNT, row);
        double duration = amount_at(reader, &batch->rows, EXPORT_DURATION, row);
        LoggedRuns runs = {.count = count < 0 ? 1 : count, .last_start_us = start_at(reader, &batch->rows, row)};
        if (duration >= 0) {
            runs.timed_count = runs.count;
            runs.duration = reader->is_average ? duration * runs.count : duration;
        }
        reader->log->number++;
        Text rest = vector_is_null(texts, row) || runs.count < 1e-9 ? (Text){0} : vector_get(texts, row).text;
        for (LoggedStatement found; rest.size && (found = statement_find(rest)).text.size;) {
            TRY(entries_add(reader->log, found, runs, error));
            rest = statement_rest(rest, found);
        }
    }
    return STATUS_OK;
}

Status export_read(QueryLog *log, Source *rows, ExportColumns named, Error *error)
{
    ExportReader reader = reader_of(rows->schema, named);
    reader.log = log;
    return source_visit(rows, (SourceVisitor){.visit = read_batch, .context = &reader, .lanes = 1},
                        log->context->runtime, error);
}
