#include "base/time.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/platform.h"

/* ---- The calendar. Years start in March here, so that the leap day comes last; 400 years make an era. ---- */

enum { DAYS_PER_ERA = 146097, DAYS_FROM_YEAR_ZERO = 719468 };

int64_t days_from_civil(CivilDate date)
{
    int64_t year = (int64_t)date.year - (date.month <= 2);
    int64_t year_of_era = floor_mod(year, 400);
    int64_t day_of_year = (153 * ((date.month + 9) % 12) + 2) / 5 + date.day - 1;
    int64_t day_of_era = year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + day_of_year;
    return floor_div(year, 400) * DAYS_PER_ERA + day_of_era - DAYS_FROM_YEAR_ZERO;
}

CivilDate civil_from_days(int64_t days)
{
    int64_t era = floor_div(days + DAYS_FROM_YEAR_ZERO, DAYS_PER_ERA);
    int day_of_era = (int)(days + DAYS_FROM_YEAR_ZERO - era * DAYS_PER_ERA);
    int year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / 146096) / 365;
    int day_of_year = day_of_era - (year_of_era * 365 + year_of_era / 4 - year_of_era / 100);
    int from_march = (5 * day_of_year + 2) / 153;
    int month = (from_march + 2) % 12 + 1;
    return (CivilDate){(int)(era * 400 + year_of_era + (month <= 2)), month,
                       day_of_year - (153 * from_march + 2) / 5 + 1};
}

int days_in_month(int year, int month)
{
    ASSERT(month >= 1 && month <= 12);
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return lengths[month - 1] + (month == 2 && is_leap);
}

/* ---- Zones ---- */

enum { MAX_TRANSITIONS = 512, MAX_ZONE_FILE_BYTES = 16384, MAX_OFFSET_S = 18 * 3600 };

/* The `week`th (5: last) `weekday` of `month`, at `time_s` on the clock that was running before. */
typedef struct {
    int month, week, weekday, time_s;
} YearlyChange;

struct TimeZone {
    char name[64];
    size_t transition_count;
    int64_t transitions_s[MAX_TRANSITIONS];
    int32_t offsets_s[MAX_TRANSITIONS + 1]; /* offsets_s[i] holds until transitions_s[i] */
    bool has_rule;                          /* after the last transition, daylight time goes on by rule */
    int32_t standard_s, daylight_s;
    YearlyChange daylight_start, daylight_end;
};

static bool take_char(const char **at, char wanted)
{
    bool found = **at == wanted;
    *at += found;
    return found;
}

static bool take_number(const char **at, int max_digits, int *out)
{
    int digits = 0;
    for (*out = 0; digits < max_digits && **at >= '0' && **at <= '9'; digits++, (*at)++)
        *out = *out * 10 + (**at - '0');
    return digits > 0;
}

/* +h, +hh, +hhmm, +h:m, +hhmmss or +hh:mm:ss, and nothing after it. */
static bool parse_fixed_offset(const char *at, int32_t *offset_s)
{
    int sign = take_char(&at, '-') ? -1 : take_char(&at, '+');
    int parts[3] = {0};
    if (!sign || strlen(at) == 3 || !take_number(&at, 2, &parts[0]))
        return false;
    for (int i = 1; i < 3 && *at; i++) {
        take_char(&at, ':');
        if (!take_number(&at, 2, &parts[i]) || parts[i] > 59)
            return false;
    }
    *offset_s = sign * (parts[0] * 3600 + parts[1] * 60 + parts[2]);
    return !*at && abs(*offset_s) <= MAX_OFFSET_S;
}

static bool parse_fixed_zone(const char *name, int32_t *offset_s)
{
    static const char *const prefixes[] = {"UTC", "GMT", "UT"};
    *offset_s = 0;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(text_of(name), prefixes[i])) {
            const char *rest = name + strlen(prefixes[i]);
            return !*rest || parse_fixed_offset(rest, offset_s);
        }
    return strcmp(name, "Z") == 0 || parse_fixed_offset(name, offset_s);
}

/* ---- The POSIX rule that ends a zone file, such as "CET-1CEST,M3.5.0,M10.5.0/3" ---- */

static void skip_abbreviation(const char **at)
{
    if (take_char(at, '<')) {
        *at += strcspn(*at, ">");
        take_char(at, '>');
    } else {
        *at += strcspn(*at, "0123456789+-,\n");
    }
}

static bool take_clock_time(const char **at, int *seconds)
{
    int sign = take_char(at, '-') ? -1 : 1, hour, minute = 0, second = 0;
    take_char(at, '+');
    if (!take_number(at, 3, &hour))
        return false;
    if (take_char(at, ':') && take_number(at, 2, &minute) && take_char(at, ':'))
        take_number(at, 2, &second);
    *seconds = sign * (hour * 3600 + minute * 60 + second);
    return true;
}

static bool take_yearly_change(const char **at, YearlyChange *out)
{
    out->time_s = 2 * 3600;
    return take_char(at, ',') && take_char(at, 'M') && take_number(at, 2, &out->month) && out->month >= 1 &&
           out->month <= 12 && take_char(at, '.') && take_number(at, 1, &out->week) && take_char(at, '.') &&
           take_number(at, 1, &out->weekday) && (!take_char(at, '/') || take_clock_time(at, &out->time_s));
}

/* False when there is no yearly rule, so that the last transition's offset stays. POSIX counts offsets westward. */
static bool parse_rule(TimeZone *zone, const char *at)
{
    int west_s;
    skip_abbreviation(&at);
    if (!take_clock_time(&at, &west_s))
        return false;
    zone->standard_s = -west_s;
    skip_abbreviation(&at);
    zone->daylight_s = take_clock_time(&at, &west_s) ? -west_s : zone->standard_s + 3600;
    return take_yearly_change(&at, &zone->daylight_start) && take_yearly_change(&at, &zone->daylight_end);
}

static int64_t change_instant_s(YearlyChange change, int year, int32_t offset_before_s)
{
    int64_t first = days_from_civil((CivilDate){year, change.month, 1});
    int64_t day = floor_mod(change.weekday - weekday_of(first), 7) + (int64_t)(change.week - 1) * 7;
    if (day >= days_in_month(year, change.month))
        day -= 7;
    return (first + day) * SECONDS_PER_DAY + change.time_s - offset_before_s;
}

static int32_t rule_offset_s(const TimeZone *zone, int64_t utc_s)
{
    int year = civil_from_days(floor_div(utc_s + zone->standard_s, SECONDS_PER_DAY)).year;
    int64_t start = change_instant_s(zone->daylight_start, year, zone->standard_s);
    int64_t end = change_instant_s(zone->daylight_end, year, zone->daylight_s);
    bool is_daylight = start < end ? utc_s >= start && utc_s < end : utc_s >= start || utc_s < end;
    return is_daylight ? zone->daylight_s : zone->standard_s;
}

/* ---- Zone files (RFC 8536, version 2 or later): a block with 32-bit times, one with 64-bit times, and the rule ----
 */

enum { HEADER_BYTES = 44, LOCAL_TYPE_BYTES = 6 };

static uint64_t big_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

/* The size of the block at `header`, or 0 when it doesn't fit. */
static size_t block_size(const uint8_t *header, size_t available, size_t time_bytes)
{
    if (available < HEADER_BYTES || memcmp(header, "TZif", 4) != 0)
        return 0;
    const size_t item_bytes[] = {1, 1, time_bytes + 4, time_bytes + 1, LOCAL_TYPE_BYTES, 1};
    size_t size = HEADER_BYTES;
    for (size_t i = 0; i < COUNT_OF(item_bytes); i++)
        size += big_endian(header + 20 + 4 * i, 4) * item_bytes[i];
    return size <= available ? size : 0;
}

/* A NUL follows the file's bytes. */
static bool parse_zone_file(TimeZone *zone, const uint8_t *file, size_t size)
{
    size_t old_size = block_size(file, size, 4);
    const uint8_t *header = file + old_size;
    size_t new_size = old_size ? block_size(header, size - old_size, 8) : 0;
    if (!new_size)
        return false;
    size_t count = big_endian(header + 32, 4), type_count = big_endian(header + 36, 4);
    if (count > MAX_TRANSITIONS)
        return false;
    const uint8_t *times = header + HEADER_BYTES, *type_numbers = times + 8 * count, *types = type_numbers + count;
    for (size_t i = 0; i <= count; i++) {
        size_t type = i ? type_numbers[i - 1] : 0;
        if (type >= type_count)
            return false;
        zone->offsets_s[i] = (int32_t)big_endian(types + type * LOCAL_TYPE_BYTES, 4);
        if (i < count)
            zone->transitions_s[i] = (int64_t)big_endian(times + 8 * i, 8);
    }
    zone->transition_count = count;
    const char *footer = (const char *)header + new_size;
    zone->has_rule = take_char(&footer, '\n') && parse_rule(zone, footer);
    return true;
}

static FILE *open_zone_file(const char *folder, const char *region)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, region);
    return fopen(path, "rbe");
}

static bool read_zone_file(TimeZone *zone, const char *region)
{
    /* Without dots, the name can't leave the folder. */
    if (strspn(region, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/_+-") != strlen(region))
        return false;
    const char *folder = getenv("TZDIR");
    FILE *file = open_zone_file(folder && *folder ? folder : "/usr/share/zoneinfo", region);
    if (!file && platform_spare_time_zones())
        file = open_zone_file(platform_spare_time_zones(), region);
    if (!file)
        return false;
    uint8_t bytes[MAX_ZONE_FILE_BYTES + 1];
    size_t size = fread(bytes, 1, MAX_ZONE_FILE_BYTES, file);
    fclose(file);
    bytes[size] = 0;
    return parse_zone_file(zone, bytes, size);
}

/* Java's three-letter ids, which Spark accepts. */
static const char *expand_short_id(const char *name)
{
    static const char *const ids[][2] = {
        {"ACT", "Australia/Darwin"},
        {"AET", "Australia/Sydney"},
        {"AGT", "America/Argentina/Buenos_Aires"},
        {"ART", "Africa/Cairo"},
        {"AST", "America/Anchorage"},
        {"BET", "America/Sao_Paulo"},
        {"BST", "Asia/Dhaka"},
        {"CAT", "Africa/Harare"},
        {"CNT", "America/St_Johns"},
        {"CST", "America/Chicago"},
        {"CTT", "Asia/Shanghai"},
        {"EAT", "Africa/Addis_Ababa"},
        {"ECT", "Europe/Paris"},
        {"EST", "-05:00"},
        {"HST", "-10:00"},
        {"IET", "America/Indiana/Indianapolis"},
        {"IST", "Asia/Kolkata"},
        {"JST", "Asia/Tokyo"},
        {"MIT", "Pacific/Apia"},
        {"MST", "-07:00"},
        {"NET", "Asia/Yerevan"},
        {"NST", "Pacific/Auckland"},
        {"PLT", "Asia/Karachi"},
        {"PNT", "America/Phoenix"},
        {"PRT", "America/Puerto_Rico"},
        {"PST", "America/Los_Angeles"},
        {"SST", "Pacific/Guadalcanal"},
        {"VST", "Asia/Ho_Chi_Minh"},
    };
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (strcmp(name, ids[i][0]) == 0)
            return ids[i][1];
    return name;
}

static bool find_zone(TimeZone *zone, Text name)
{
    if (!name.size || name.size >= sizeof zone->name || memchr(name.data, 0, name.size))
        return false;
    memcpy(zone->name, name.data, name.size);
    zone->name[name.size] = 0;
    zone->transition_count = 0;
    zone->has_rule = false;
    const char *id = expand_short_id(zone->name);
    return parse_fixed_zone(id, &zone->offsets_s[0]) || read_zone_file(zone, id);
}

Status time_zone_load(const TimeZone **out, Text name, Arena *arena, Error *error)
{
    TimeZone *zone;
    ALLOC(zone, 1, arena, error);
    if (!find_zone(zone, name))
        return FAIL_CLASS(error, STATUS_INVALID, "INVALID_TIMEZONE",
                          "'%.*s' is not a time zone. Use an offset such as '+01:00', or a region such as "
                          "'Europe/Paris' (regions need the tzdata package)",
                          TEXT_ARG(name));
    *out = zone;
    return STATUS_OK;
}

const char *time_zone_name(const TimeZone *zone)
{
    return zone ? zone->name : "UTC";
}

bool time_zone_is_utc(const TimeZone *zone)
{
    return !zone || (!zone->transition_count && !zone->has_rule && !zone->offsets_s[0]);
}

static int32_t offset_at(const TimeZone *zone, int64_t utc_s)
{
    size_t low = 0, high = zone->transition_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (zone->transitions_s[middle] <= utc_s)
            low = middle + 1;
        else
            high = middle;
    }
    return low == zone->transition_count && zone->has_rule ? rule_offset_s(zone, utc_s) : zone->offsets_s[low];
}

int32_t time_zone_offset_s(const TimeZone *zone, int64_t utc_us)
{
    return zone ? offset_at(zone, floor_div(utc_us, MICROS_PER_SECOND)) : 0;
}

bool time_zone_to_local(const TimeZone *zone, int64_t utc_us, int64_t *local_us)
{
    return !__builtin_add_overflow(utc_us, time_zone_offset_s(zone, utc_us) * MICROS_PER_SECOND, local_us);
}

bool time_zone_to_utc(const TimeZone *zone, int64_t local_us, int64_t *utc_us)
{
    int32_t offset_s = 0;
    if (zone) {
        int64_t local_s = floor_div(local_us, MICROS_PER_SECOND);
        int32_t before = offset_at(zone, local_s - SECONDS_PER_DAY), after = offset_at(zone, local_s + SECONDS_PER_DAY);
        bool is_after =
            before != after && offset_at(zone, local_s - before) != before && offset_at(zone, local_s - after) == after;
        offset_s = is_after ? after : before;
    }
    return !__builtin_sub_overflow(local_us, offset_s * MICROS_PER_SECOND, utc_us);
}

bool time_zone_named_to_utc(Text name, int64_t local_us, int64_t *utc_us)
{
    TimeZone zone;
    return find_zone(&zone, name) && time_zone_to_utc(&zone, local_us, utc_us);
}
