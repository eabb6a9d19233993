/* A history of months has "the last week" under a hundred different dates. Taken as they stand, those would read all
 * that has been loaded since, which none of the queries did. So each is moved to where it would lie today:
 *
 * 1. A term on a date or timestamp is a window if it was worked out from the clock, or if its later end lies near the
 *    time at which the query ran.
 * 2. The column's present is its newest value, but no later than now. Data is often loaded a little late, so the log's
 *    end is the present if it comes just after that value, or if statistics give none.
 * 3. The window moves by the time from the query's run to the column's present.
 */
#include "querylog/filters/windows.h"

/* A window with an upper end may be last month. One without may be the last year, or the year so far. */
enum { MOST_DAYS_ENDED = 35, MOST_DAYS_AWAY = 400, MOST_DAYS_LATE = 3 };

/* An instant, as a value of the column. */
static int64_t value_at(const Type *type, const TimeZone *zone, int64_t utc_us)
{
    int64_t us = utc_us + (type->id == TYPE_TIMESTAMP ? 0 : time_zone_offset_s(zone, utc_us) * MICROS_PER_SECOND);
    return type->id == TYPE_DATE ? floor_div(us, MICROS_PER_DAY) : us;
}

static bool is_window(const WorkloadTerm *term, int64_t ran, int64_t day)
{
    bool is_open = term->kind == TERM_RANGE && !term->high.is_set;
    Value end = term->kind == TERM_VALUES ? term->values[term->value_count - 1]
                : is_open                 ? term->low.value
                                          : term->high.value;
    return term->is_relative || (end.integer >= ran - day * (is_open ? MOST_DAYS_AWAY : MOST_DAYS_ENDED) &&
                                 end.integer <= ran + day * MOST_DAYS_AWAY);
}

/* One that would leave the years 1 to 9999 stands for "always", and stays. */
static void move_value(Value *value, int64_t by, int64_t day)
{
    int128 moved = (int128)value->integer + by;
    if (moved >= (int128)day * days_from_civil((CivilDate){.year = 1, .month = 1, .day = 1}) &&
        moved < (int128)day * days_from_civil((CivilDate){.year = 10000, .month = 1, .day = 1}))
        value->integer = (int64_t)moved;
}

static Status move_window(WorkloadTerm *term, const TermFinder *finder, int64_t log_end_us, int64_t now_us)
{
    FilterMaker maker = finder->maker;
    const ColumnPath *column = &maker.paths->items[term->path];
    const TimeZone *zone = finder->env->zone;
    int64_t day = column->type->id == TYPE_DATE ? 1 : MICROS_PER_DAY;
    int64_t ran = value_at(column->type, zone, finder->env->now_us), log_end = value_at(column->type, zone, log_end_us);
    Value newest, *values = NULL;
    if (!is_window(term, ran, day))
        return STATUS_OK;
    TRY(known_table_newest(&newest, finder->tables->target, column, finder->tables->arena, maker.error));
    int64_t present = MIN(newest.integer, value_at(column->type, zone, now_us));
    if (newest.is_null || (present < log_end && present >= log_end - day * MOST_DAYS_LATE))
        present = log_end;
    int64_t by = 0;
    if (__builtin_sub_overflow(present, ran, &by))
        return STATUS_OK;
    by -= by % MAX(day / SECONDS_PER_DAY, 1); /* statistics round a timestamp up within its millisecond */
    term->is_relative = true;
    move_value(&term->low.value, by, day);
    move_value(&term->high.value, by, day);
    ALLOC_RAW(values, term->value_count, maker.arena, maker.error);
    for (size_t i = 0; i < term->value_count; i++) {
        values[i] = term->values[i];
        move_value(&values[i], by, day);
    }
    term->values = values;
    return STATUS_OK;
}

Status move_windows(TermFilter filter, const TermFinder *finder, int64_t log_end_us, int64_t now_us)
{
    for (size_t i = 0; i < filter.count; i++) {
        for (size_t k = 0; k < filter.items[i].count; k++) {
            WorkloadTerm *term = &filter.items[i].items[k];
            if ((term->kind == TERM_VALUES || term->kind == TERM_RANGE) &&
                type_is_temporal(finder->maker.paths->items[term->path].type))
                TRY(move_window(term, finder, log_end_us, now_us));
        }
    }
    return STATUS_OK;
}
