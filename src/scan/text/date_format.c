#include "scan/text/date_format.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "base/buffer.h"

#define DIGITS "0123456789"
enum { MOST_DATE_BYTES = 512, MOST_FRACTION_DIGITS = 9 };

typedef enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, HALF_DAY, FRACTION, ZONE, PART_COUNT } DatePart;

typedef struct {
    const char *letters, *directive;
    DatePart part;
} FormatLetters;

static const FormatLetters SPELLINGS[] = {
    {"yyyy", "%Y", YEAR}, {"yy", "%y", YEAR}, {"MMMM", "%B", MONTH}, {"MMM", "%b", MONTH}, {"MM", "%m", MONTH},
    {"M", "%m", MONTH},   {"dd", "%d", DAY},  {"d", "%d", DAY},      {"HH", "%H", HOUR},   {"H", "%H", HOUR},
    {"hh", "%I", HOUR},   {"h", "%I", HOUR},  {"mm", "%M", MINUTE},  {"ss", "%S", SECOND}, {"a", "%p", HALF_DAY},
};

/* Where each part stands in the pattern; NULL for one that it lacks. */
typedef const char *Places[PART_COUNT];

static Status add_run(Buffer *format, Places places, Text run, Error *error)
{
    for (const FormatLetters *spelling = SPELLINGS; spelling < SPELLINGS + COUNT_OF(SPELLINGS); spelling++) {
        if (!text_equal(run, text_of(spelling->letters)))
            continue;
        if (places[spelling->part])
            return FAIL(error, STATUS_INVALID, "%.*s repeats a part of the date. Months are MM, and minutes are mm",
                        TEXT_ARG(run));
        places[spelling->part] = run.data;
        buffer_append_string(format, spelling->directive);
        return STATUS_OK;
    }
    return FAIL(error, STATUS_INVALID,
                "it has %.*s; write it with yyyy, MM, dd, HH, mm, ss, SSS and XXX, and quote plain letters",
                TEXT_ARG(run));
}

/* The size of the fraction or zone that `at` begins with, such as SSS, XXX or [.SSS]; 0 if it begins with neither. */
static size_t find_insert(DateInsert *out, const char *at)
{
    const char *run = at + (*at == '[');
    *out = (DateInsert){.is_optional = *at == '['};
    if (out->is_optional && *run && strchr("., ", *run))
        out->lead = *run++;
    size_t size = *run && strchr("SXxZzV", *run) ? strspn(run, (char[]){*run, '\0'}) : 0;
    if (!size || size > MOST_FRACTION_DIGITS || (out->is_optional && run[size] != ']'))
        return 0;
    out->letter = (char)(*run == 'S' ? 'S' : strchr("zV", *run) ? 'z' : 'X');
    out->most_digits = size;
    return (size_t)(run - at) + size + out->is_optional;
}

static Status add_insert(DateFormat *out, DateInsert insert, const Buffer *format, Places places, Text run,
                         Arena *arena, Error *error)
{
    DatePart part = insert.letter == 'S' ? FRACTION : ZONE;
    if (places[part])
        return FAIL(error, STATUS_INVALID, "%.*s repeats a part of the time", TEXT_ARG(run));
    places[part] = run.data;
    NEED(insert.before = arena_copy(arena, format->data, format->size), arena, error);
    out->inserts[out->insert_count++] = insert;
    return STATUS_OK;
}

static Status translate(DateFormat *out, Buffer *format, Places places, const char *pattern, Arena *arena, Error *error)
{
    bool is_quoted = false;
    for (const char *at = pattern; *at;) {
        Text run = {at, 1};
        DateInsert insert;
        size_t insert_size = is_quoted ? 0 : find_insert(&insert, at);
        if (insert_size) {
            run.size = insert_size;
            TRY(add_insert(out, insert, format, places, run, arena, error));
        } else if (*at == '\'' && at[1] == '\'') {
            buffer_append_byte(format, '\'');
            run.size = 2;
        } else if (*at == '\'') {
            is_quoted = !is_quoted;
        } else if (!is_quoted && isalpha((uint8_t)*at)) {
            run.size = strspn(at, (char[]){*at, '\0'});
            TRY(add_run(format, places, run, error));
        } else if (*at == '%') {
            buffer_append_string(format, "%%");
        } else {
            buffer_append_byte(format, (uint8_t)*at);
        }
        at += run.size;
    }
    return is_quoted ? FAIL(error, STATUS_INVALID, "a quote is not closed") : STATUS_OK;
}

static Status check_parts(Places places, Error *error)
{
    if (!places[YEAR] || !places[MONTH] || !places[DAY])
        return FAIL(error, STATUS_INVALID, "it needs a year (yyyy), a month (MM) and a day (dd)");
    if ((places[MINUTE] && !places[HOUR]) || (places[SECOND] && !places[MINUTE]))
        return FAIL(error, STATUS_INVALID, "minutes (mm) need an hour (HH), and seconds (ss) need minutes");
    if ((places[FRACTION] && !places[SECOND]) || (places[ZONE] && !places[HOUR]))
        return FAIL(error, STATUS_INVALID, "a fraction (SSS) needs seconds (ss), and a zone (XXX) needs an hour (HH)");
    if ((places[HOUR] && *places[HOUR] == 'h') != (places[HALF_DAY] != NULL))
        return FAIL(error, STATUS_INVALID, "hh needs a, and a needs hh. For a 24-hour clock, write HH alone");
    return STATUS_OK;
}

Status date_format_parse(DateFormat *out, const char *pattern, Arena *arena, Error *error)
{
    Places places = {0};
    Buffer *format = NULL;
    Text text;
    TRY(buffer_in(&format, arena, error));
    *out = (DateFormat){0};
    TRY_IN(translate(out, format, places, pattern, arena, error), error, "the format '%s'", pattern);
    TRY_IN(check_parts(places, error), error, "the format '%s'", pattern);
    TRY(buffer_take_text(format, &text, arena, error));
    out->for_strptime = text.data;
    out->has_time = places[HOUR] != NULL;
    out->looks_like_iso = places[YEAR] < places[DAY] && places[DAY] < places[MONTH];
    return STATUS_OK;
}

/* strptime takes a field that has too few digits. Where fields touch, as in ddMMyyyy, it then takes them from the next.
 */
static bool has_full_width(const char *given, const char *format, const struct tm *time)
{
    char spelled[MOST_DATE_BYTES];
    if (!strftime(spelled, sizeof spelled, format, time))
        return false;
    for (const char *full = spelled; *full;) {
        full += strcspn(full, DIGITS);
        given += strcspn(given, DIGITS);
        size_t width = strspn(full, DIGITS), given_width = strspn(given, DIGITS);
        if (width > 2 && given_width != width)
            return false;
        full += width;
        given += given_width;
    }
    return true;
}

static size_t measure_insert(const DateInsert *insert, const char *at)
{
    size_t size = 0;
    if (insert->letter == 'S')
        return MIN(strspn(at, DIGITS), insert->most_digits);
    if (*at == '+' || *at == '-')
        return 1 + strspn(at + 1, DIGITS ":");
    if (insert->letter == 'X')
        return *at == 'Z';
    while (isalpha((uint8_t)*at) && (isalnum((uint8_t)at[size]) || (at[size] && strchr("/_+-:", at[size]))))
        size++;
    return size;
}

/* Moves the insert from `text` to `out`, which has room for all of it. */
static bool cut_insert(char *out, char *text, const DateInsert *insert)
{
    char *at = strptime(text, insert->before, &(struct tm){0});
    if (!at)
        return false;
    const char *start = at + (insert->lead != 0);
    size_t size = !insert->lead || *at == insert->lead ? measure_insert(insert, start) : 0;
    if (!size)
        return insert->is_optional;
    (void)snprintf(out, MOST_DATE_BYTES, "%s%.*s",
                   insert->letter == 'S'      ? "."
                   : isalpha((uint8_t)*start) ? " "
                                              : "",
                   (int)size, start);
    memmove(at, start + size, strlen(start + size) + 1);
    return true;
}

bool date_format_to_iso(const DateFormat *format, char *text, size_t size_bytes)
{
    char rest[MOST_DATE_BYTES], fraction[MOST_DATE_BYTES], zone[MOST_DATE_BYTES], whole[32];
    struct tm time = {0};
    size_t size = strlen(text);
    if (size + 2 >= sizeof rest)
        return false;
    memcpy(rest, text, size + 1);
    *fraction = *zone = '\0';
    for (const DateInsert *insert = format->inserts; insert < format->inserts + format->insert_count; insert++)
        if (!cut_insert(insert->letter == 'S' ? fraction : zone, rest, insert))
            return false;
    const char *end = strptime(rest, format->for_strptime, &time);
    if (!end || *end || time.tm_year < 1000 - 1900 || !has_full_width(rest, format->for_strptime, &time))
        return false;
    size = strftime(whole, sizeof whole, format->has_time ? "%Y-%m-%d %H:%M:%S" : "%Y-%m-%d", &time);
    return size && size + strlen(fraction) + strlen(zone) < size_bytes &&
           snprintf(text, size_bytes, "%s%s%s", whole, fraction, zone) > 0;
}
