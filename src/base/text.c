#include "base/text.h"

#include <stdio.h>
#include <strings.h>
#include <utf8proc.h>

#include "base/hash.h"

bool text_starts_with(Text text, const char *prefix)
{
    size_t size = strlen(prefix);
    return size <= text.size && text_equal((Text){text.data, size}, text_of(prefix));
}

bool text_ends_with(Text text, const char *suffix)
{
    size_t size = strlen(suffix);
    return !size || (size <= text.size && memcmp(text.data + text.size - size, suffix, size) == 0);
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

Text text_trim(Text text)
{
    while (text.size && is_space(text.data[text.size - 1]))
        text.size--;
    while (text.size && is_space(text.data[0]))
        text = (Text){text.data + 1, text.size - 1};
    return text;
}

bool text_is_utf8(Text text)
{
    for (size_t at = 0; at < text.size;) {
        int32_t point = 0;
        utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text.data + at, (ptrdiff_t)(text.size - at), &point);
        if (size < 0)
            return false;
        at += (size_t)size;
    }
    return true;
}

/* The next letter in lower case, 0 at the end. A byte that isn't UTF-8 stands for itself. */
static int32_t next_letter(const char **name)
{
    int32_t point = (uint8_t)(*name)[0];
    if (point < 0x80) {
        *name += point != 0;
        return point >= 'A' && point <= 'Z' ? point + ('a' - 'A') : point;
    }
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)*name, (ptrdiff_t)strnlen(*name, 4), &point);
    if (size < 0)
        return -(int32_t)(uint8_t)(*(*name)++);
    *name += size;
    return utf8proc_tolower(point);
}

bool names_match(const char *a, const char *b)
{
    for (;;) {
        int32_t letter = next_letter(&a);
        if (letter != next_letter(&b))
            return false;
        if (!letter)
            return true;
    }
}

uint64_t hash_name(const char *name)
{
    uint64_t hash = 0;
    for (int32_t letter; (letter = next_letter(&name));)
        hash = hash_combine(hash, (uint32_t)letter);
    return hash;
}

size_t names_distance(const char *a, const char *b)
{
    enum { MOST_LETTERS = 128 };
    int32_t letters[MOST_LETTERS];
    size_t row[MOST_LETTERS + 1], count = 0;
    while (*a && count < MOST_LETTERS)
        letters[count++] = next_letter(&a);
    for (size_t i = 0; i <= count; i++)
        row[i] = i;
    while (*b && row[0] < MOST_LETTERS) {
        int32_t letter = next_letter(&b);
        size_t diagonal = row[0]++;
        for (size_t i = 0; i < count; i++) {
            size_t replaced = diagonal + (letters[i] != letter);
            diagonal = row[i + 1];
            row[i + 1] = MIN(replaced, MIN(row[i], diagonal) + 1);
        }
    }
    return row[count];
}

bool name_is_misspelling(const char *written, const char *known)
{
    size_t distance = names_distance(written, known), size = strlen(known);
    return (distance <= 1 && size > 1) || (distance == 2 && size >= 5 && (*written | 0x20) == (*known | 0x20));
}

static bool is_word(Text text, const char *word)
{
    return text.size == strlen(word) && (!text.size || strncasecmp(text.data, word, text.size) == 0);
}

/* Appends the digits at *at to `number`; false when it grows past any int64 that was scaled by a size's fraction. */
static bool read_digits(Text text, size_t *at, int128 *number)
{
    for (; *at < text.size && is_digit(text.data[*at]); ++*at) {
        *number = *number * 10 + (text.data[*at] - '0');
        if (*number > (int128)1 << 70)
            return false;
    }
    return true;
}

bool parse_int64(Text text, int64_t *out)
{
    text = text_trim(text);
    bool is_negative = text_starts_with(text, "-");
    size_t first = is_negative || text_starts_with(text, "+"), at = first;
    int128 number = 0;
    if (!read_digits(text, &at, &number) || at == first || at < text.size || number > (int128)INT64_MAX + is_negative)
        return false;
    *out = (int64_t)(is_negative ? -number : number);
    return true;
}

bool parse_bool(Text text, bool *out)
{
    text = text_trim(text);
    if (!is_word(text, "true") && !is_word(text, "false"))
        return false;
    *out = is_word(text, "true");
    return true;
}

/* 0 for an unknown unit. */
static int64_t unit_bytes(Text unit)
{
    static const char *const spellings[][3] = {{"b", "byte", "bytes"}, {"k", "kb", "kib"}, {"m", "mb", "mib"},
                                               {"g", "gb", "gib"},     {"t", "tb", "tib"}, {"p", "pb", "pib"}};
    for (size_t power = 0; power < COUNT_OF(spellings); power++)
        for (size_t i = 0; i < COUNT_OF(spellings[0]); i++)
            if (is_word(unit, spellings[power][i]))
                return (int64_t)1 << (10 * power);
    return 0;
}

bool parse_size(Text text, int64_t bare_unit_bytes, int64_t *out_bytes)
{
    text = text_trim(text);
    size_t at = 0;
    int128 number = 0, divisor = 1;
    if (!read_digits(text, &at, &number) || !at)
        return false;
    if (at < text.size && text.data[at] == '.') {
        size_t first = ++at;
        /* "1.000" is a thousand in much of the world, so three decimals are one too many. */
        if (!read_digits(text, &at, &number) || at == first || at - first > 2)
            return false;
        divisor = at - first == 1 ? 10 : 100;
    }
    Text unit = text_trim((Text){text.data + at, text.size - at});
    int64_t unit_size = unit.size ? unit_bytes(unit) : bare_unit_bytes;
    int128 size = number * unit_size / divisor;
    if (!unit_size || size > INT64_MAX || (unit_size == 1 && divisor > 1))
        return false;
    *out_bytes = (int64_t)size;
    return true;
}

SizeText format_size(int64_t size_bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = (double)size_bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    SizeText out;
    snprintf(out.text, sizeof out.text, "%.*f %s", size != (double)(int64_t)size, size, units[unit]);
    return out;
}

CountText format_count(int64_t count, const char *noun)
{
    CountText out;
    int size = count < 1000 ? snprintf(out.text, sizeof out.text, "%d", (int)count)
                            : snprintf(out.text, sizeof out.text, "%.24s,%03d", format_count(count / 1000, NULL).text,
                                       (int)(count % 1000));
    if (noun)
        snprintf(out.text + size, sizeof out.text - (size_t)size, " %s%s", noun, count == 1 ? "" : "s");
    return out;
}

size_t text_character_count(Text text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += ((uint8_t)text.data[i] & 0xC0) != 0x80;
    return count;
}
