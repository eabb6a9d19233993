#include "scan/text/values.h"

#include <stdlib.h>
#include <strings.h>

#include "column/value_text.h"

#define DIGITS "0123456789"
enum { MOST_CELL_BYTES = 400, DOUBLE_DIGITS = 17 };

typedef struct {
    char text[MOST_CELL_BYTES + 1];
} Cell;

/* Trimmed, and with a NUL after it. Empty when it is too long for anything but a string. */
static void copy_cell(Cell *out, Text text)
{
    text = text_trim(text);
    size_t size = text.size <= MOST_CELL_BYTES ? text.size : 0;
    copy_bytes(out->text, text.data, size);
    out->text[size] = '\0';
}

/* Gives a decimal comma's place to a point. False when there is a point already, which would group thousands. */
static bool use_point(Cell *cell, const TextOptions *options)
{
    char *comma = strchr(cell->text, ',');
    if (options->point != ',')
        return true;
    bool has_point = strchr(cell->text, '.') != NULL;
    if (comma)
        *comma = '.';
    return !has_point;
}

/* The places after the point that it takes to spell the number. */
static int64_t places_of(const char *number)
{
    const char *point = strchr(number, '.'), *exponent = strpbrk(number, "eE");
    int64_t places = point ? (int64_t)strspn(point + 1, DIGITS) : 0;
    while (places && point[places] == '0')
        places--;
    return places - (exponent ? CLAMP(strtoll(exponent + 1, NULL, 10), -9999, 9999) : 0);
}

static bool parse_number(Value *out, const Type *type, Cell *cell, const TextOptions *options)
{
    if (!use_point(cell, options))
        return false;
    char *point = strchr(cell->text, '.');
    if (type_is_integer(type) && point && !point[1 + strspn(point + 1, "0")])
        *point = '\0';
    if (type->id == TYPE_DECIMAL && places_of(cell->text) > type->scale)
        return false;
    if (!value_parse(out, type, text_of(cell->text), NULL))
        return false;
    return !type_is_floating(type) || !__builtin_isinf(out->real) || !strpbrk(cell->text, DIGITS);
}

static bool spell_as_iso(Cell *cell, const DateFormat *format)
{
    return format->for_strptime && date_format_to_iso(format, cell->text, sizeof cell->text);
}

/* Leaves the cell as yyyy-mm-dd and maybe a time, and gives what follows the date; NULL when it is no date. */
static const char *find_time(Cell *cell, TypeId wanted, const TextOptions *options)
{
    const DateFormat *own = wanted == TYPE_DATE ? &options->date_format : &options->timestamp_format;
    const DateFormat *other = wanted == TYPE_DATE ? &options->timestamp_format : &options->date_format;
    if (!spell_as_iso(cell, own) && !spell_as_iso(cell, other) && (own->looks_like_iso || other->looks_like_iso))
        return NULL;
    char *at = cell->text + strspn(cell->text, DIGITS), mark = *at;
    if (at != cell->text + 4 || !mark || !strchr("-/.", mark))
        return NULL;
    for (int part = 0; part < 2; part++) {
        size_t size = *at == mark ? strspn(at + 1, DIGITS) : 0;
        if (!size)
            return NULL;
        *at = '-';
        at += size + 1;
    }
    return !*at || *at == ' ' || *at == 'T' ? at : NULL;
}

static bool has_zone(const char *time)
{
    return *time && time[1 + strspn(time + 1, DIGITS ":.")];
}

static bool parse_time(Value *out, const Type *type, Cell *cell, const TextOptions *options)
{
    const char *time = find_time(cell, type->id, options), *point = time ? strchr(time, '.') : NULL;
    if (!time || (type->id == TYPE_DATE && *time && time[1 + strspn(time + 1, "0:.Z")]))
        return false;
    if ((type->id == TYPE_TIMESTAMP_NTZ && has_zone(time)) || (point && places_of(point) > 6))
        return false;
    return value_parse(out, type, text_of(cell->text), options->zone);
}

Status cell_parse(Value *out, const Type *type, Text text, const TextOptions *options, Error *error)
{
    ASSERT(text.data);
    Cell cell;
    *out = (Value){.text = text};
    if (type->id == TYPE_STRING)
        return STATUS_OK;
    copy_cell(&cell, text);
    const char *remedy = "Correct it, or read the column as a string";
    if (!*cell.text && !text_trim(text).size) {
        *out = NULL_VALUE;
        return STATUS_OK;
    }
    if (type_is_numeric(type)) {
        if (parse_number(out, type, &cell, options))
            return STATUS_OK;
        remedy =
            type_is_floating(type)
                ? "A number has no thousands mark or unit, and must be within the type's range; "
                  "decimalComma says what its point is"
                : "A number has no thousands mark or unit, and must fit without rounding; decimalComma says what its "
                  "point is";
    } else if (type_is_temporal(type)) {
        if (parse_time(out, type, &cell, options))
            return STATUS_OK;
        remedy = "Unless the year comes first, give its form in the option dateFormat, such as 'dd/MM/yyyy', or "
                 "timestampFormat";
    } else if (value_parse(out, type, text, NULL)) {
        return STATUS_OK;
    }
    if (type_is_numeric(type) && text_character_count(text) < text.size)
        remedy =
            "It has a character that is not ASCII, such as a typographic minus, a wide digit, a no-break space or a "
            "currency sign";
    return FAIL_CLASS(error, STATUS_INVALID, "MALFORMED_RECORD_IN_PARSING",
                      "'%.*s' is no %s. %s. For a word that means NULL, set nullValue", (int)MIN(text.size, 80),
                      text.data, type_name(type).text, remedy);
}

/* A leading zero or plus marks a code, such as a telephone number, and so do more digits than a double has. */
static TypeId infer_number(Cell *cell, const TextOptions *options)
{
    const char *digits = cell->text + (*cell->text == '-');
    size_t whole = strspn(digits, DIGITS);
    Value value;
    if ((whole > 1 && *digits == '0') || !use_point(cell, options) || (!whole && *digits != '.'))
        return TYPE_STRING;
    if (!digits[whole])
        return value_parse(&value, type_of(TYPE_LONG), text_of(cell->text), NULL) ? TYPE_LONG : TYPE_STRING;
    const char *first = digits + strspn(digits, "0.");
    bool is_plain = !digits[strspn(digits, DIGITS ".eE+-")] && strspn(first, DIGITS ".") <= DOUBLE_DIGITS + 1;
    bool is_number = is_plain && value_parse(&value, type_of(TYPE_DOUBLE), text_of(cell->text), NULL);
    return is_number && !__builtin_isinf(value.real) ? TYPE_DOUBLE : TYPE_STRING;
}

TypeId cell_infer(Text text, const TextOptions *options)
{
    Cell cell = {0};
    Value value;
    copy_cell(&cell, text);
    if (!text_trim(text).size)
        return TYPE_VOID;
    if (!strcasecmp(cell.text, "true") || !strcasecmp(cell.text, "false"))
        return TYPE_BOOLEAN;
    const char *time = find_time(&cell, TYPE_DATE, options);
    if (time) {
        TypeId id = *time ? TYPE_TIMESTAMP : TYPE_DATE;
        copy_cell(&cell, text);
        return parse_time(&value, type_of(id), &cell, options) ? id : TYPE_STRING;
    }
    copy_cell(&cell, text);
    TypeId id = infer_number(&cell, options);
    return id == TYPE_LONG && strlen(cell.text) > 15 ? TYPE_DECIMAL : id;
}

TypeId cell_type_join(TypeId a, TypeId b)
{
    TypeId low = MIN(a, b), high = MAX(a, b);
    bool widens = (low == TYPE_LONG && (high == TYPE_DOUBLE || high == TYPE_DECIMAL)) ||
                  (low == TYPE_DATE && high == TYPE_TIMESTAMP);
    return low == high || low == TYPE_VOID || widens ? high : TYPE_STRING;
}

bool cell_may_group_thousands(Text text)
{
    Cell cell;
    copy_cell(&cell, text);
    const char *digits = cell.text + (*cell.text == '-');
    size_t whole = strspn(digits, DIGITS);
    return whole && whole <= 3 && *digits != '0' && digits[whole] == '.' && strspn(digits + whole + 1, DIGITS) == 3 &&
           !digits[whole + 4];
}
