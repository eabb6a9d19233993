/* A query history that was exported as a table, with a row for each query or for each run of one. */
#include <ctype.h>
#include <math.h>

#include "column/value_text.h"
#include "querylog/entries.h"

/* The usual names, best first, in lower case and with nothing but their letters and digits. */
static const char TEXT_NAMES[] =
    "statementtext querytext querysqltext sqltext commandtext lastrunquerytext lastruncommand "
    "querystring querytxt command query statement sql textdata text message";
static const char COUNT_NAMES[] =
    "calls executioncount countexecutions executions numberofruns runcount querycount runs count frequency n";
static const char DURATION_NAMES[] =
    "totaldurationms totalelapsedtimems totalelapsedtime totalexectime totaltime totalduration totaltimems "
    "querydurationms durationms durations durationseconds duration elapsedtimems elapsedtime elapsedms elapsed "
    "executiontimems executiontime executiondurationms walltime meanexectime meantime avgduration avgdurationms "
    "mediantotalelapsedtimems";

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
    const char *given[] = {named.text, named.count, named.duration};
    for (size_t i = 0; i < COUNT_OF(given); i++)
        if (given[i] && find_column(schema, given[i], NULL) == NO_COLUMN)
            return FAIL(error, STATUS_NOT_FOUND, "it has no column %s. Its columns are %s", given[i],
                        type_name(schema).text);
    ptrdiff_t column = find_column(schema, named.text, TEXT_NAMES);
    if (column == NO_COLUMN || type_storage(schema->fields[column].type) != STORAGE_TEXT)
        return FAIL(error, STATUS_NOT_FOUND,
                    "no column seems to hold the queries. Name it with --text-column, or the option textColumn. The "
                    "columns are %s",
                    type_name(schema).text);
    *out = (size_t)column;
    return STATUS_OK;
}

typedef struct {
    QueryLog *log;
    ptrdiff_t text, count, duration;
    bool is_average; /* the duration is that of one run */
} ExportReader;

static ExportReader reader_of(const Type *schema, ExportColumns named)
{
    ExportReader reader = {.text = find_column(schema, named.text, TEXT_NAMES),
                           .count = find_column(schema, named.count, COUNT_NAMES),
                           .duration = find_column(schema, named.duration, DURATION_NAMES)};
    char space[MOST_NAME_BYTES];
    Text name = plain_name(space, reader.duration == NO_COLUMN ? "" : schema->fields[reader.duration].name);
    reader.is_average = text_starts_with(name, "avg") || text_starts_with(name, "average") ||
                        text_starts_with(name, "mean") || text_starts_with(name, "median");
    return reader;
}

size_t export_list_columns(size_t out[3], const Type *schema, ExportColumns named)
{
    ExportReader reader = reader_of(schema, named);
    size_t count = 0;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)schema->field_count; i++)
        if (i == reader.text || i == reader.count || i == reader.duration)
            out[count++] = (size_t)i;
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
        bool may_group = size && digits[0] != '0' && !isdigit((unsigned char)c);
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

/* A number, or in milliseconds a time such as "1.5 s" or "00:01:30". Negative when it is neither. */
static double parse_amount(Text text, bool is_whole)
{
    static const struct {
        const char *names;
        double ms;
    } UNITS[] = {{"us", 1e-3}, {"ms", 1}, {"s sec secs seconds", 1e3}, {"m min mins minutes", 6e4}, {"h hours", 36e5}};
    double amount = 0, part = 0;
    text = text_trim(text);
    if (!take_number(&amount, &text, is_whole))
        return -1;
    bool is_clock = text_starts_with(text, ":");
    while (text_starts_with(text, ":")) {
        text = (Text){text.data + 1, text.size - 1};
        amount = take_number(&part, &text, false) ? 60 * amount + part : -1;
    }
    for (size_t i = 0; text.size && i < COUNT_OF(UNITS); i++)
        if (word_is_among(text, UNITS[i].names))
            return amount * UNITS[i].ms;
    return text.size ? -1 : is_clock ? 1e3 * amount : amount;
}

static double amount_at(const ExportReader *reader, const Vector *rows, ptrdiff_t column, size_t row)
{
    if (column == NO_COLUMN || vector_is_null(&rows->children[column], row))
        return -1;
    const Vector *values = &rows->children[column];
    Value value = vector_get(values, row);
    ValueText space;
    double amount = type_is_integer(values->type) ? (double)value.integer
                    : type_is_floating(values->type)
                        ? value.real
                        : parse_amount(value_format(&space, values->type, value, NULL),
                                       column == reader->count && values->type->id == TYPE_STRING);
    reader->log->unread_amount_count += !(amount >= 0);
    return isfinite(amount) ? MIN(amount, 1e18) : -1;
}

static Status read_batch(void *context, SourceBatch *batch, Error *error)
{
    const ExportReader *reader = context;
    const Vector *texts = &batch->rows.children[reader->text];
    for (size_t row = 0; row < batch->rows.count; row++) {
        double count = amount_at(reader, &batch->rows, reader->count, row);
        double duration = amount_at(reader, &batch->rows, reader->duration, row);
        LoggedRuns runs = {.count = count < 0 ? 1 : count};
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
