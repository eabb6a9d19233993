/* Arithmetic on dates, timestamps and intervals. */
#include <math.h>

#include "expr/decimal.h"
#include "expr/functions/calendar.h"
#include "expr/functions/numbers.h"

bool add_months_to_day(int64_t *out, int64_t days, int128 months)
{
    if (!integer_fits(months, TYPE_INT))
        return false;
    CivilDate date = civil_from_days(days);
    int64_t total = date.year * INT64_C(12) + date.month - 1 + (int64_t)months;
    date.year = (int)floor_div(total, 12);
    date.month = (int)floor_mod(total, 12) + 1;
    date.day = MIN(date.day, days_in_month(date.year, date.month));
    *out = days_from_civil(date);
    return integer_fits(*out, TYPE_INT);
}

bool add_to_timestamp(int64_t *out, int64_t micros, int128 months, int128 span_us, const TimeZone *zone)
{
    int128 whole_days = span_us / MICROS_PER_DAY;
    if (months || whole_days) {
        int64_t local_us, days;
        if (!time_zone_to_local(zone, micros, &local_us) ||
            !add_months_to_day(&days, floor_div(local_us, MICROS_PER_DAY), months))
            return false;
        int128 moved = (days + whole_days) * MICROS_PER_DAY + floor_mod(local_us, MICROS_PER_DAY);
        if (!integer_fits(moved, TYPE_LONG) || !time_zone_to_utc(zone, (int64_t)moved, &micros))
            return false;
    }
    return !__builtin_add_overflow(micros, (int64_t)(span_us % MICROS_PER_DAY), out);
}

/* The variant is the sign of the interval. */
static Status shift_row(Value *out, const Value *args, Call *call)
{
    int128 amount = (int128)args[1].integer * call->expr->variant;
    bool in_months = call->expr->args[1]->interval == INTERVAL_MONTHS, fits;
    if (call->expr->type->id != TYPE_DATE)
        fits = add_to_timestamp(&out->integer, args->integer, in_months ? amount : 0, in_months ? 0 : amount,
                                call_zone(call, 0));
    else if (in_months)
        fits = add_months_to_day(&out->integer, args->integer, amount);
    else
        return return_integer(out, args->integer + amount / MICROS_PER_DAY, call);
    return fits ? STATUS_OK : reject_overflow(call);
}

/* As in Spark, an integer or decimal factor is exact, and a real one works in doubles. A half rounds away from zero. */
static Status scale_row(Value *out, const Value *args, Call *call)
{
    static const Type whole = {.id = TYPE_DECIMAL, .precision = MAX_DECIMAL_PRECISION};
    const Type *type = call->expr->args[1]->type;
    bool divides = call->expr->variant == OP_DIVIDE, fits;
    if (divides && (type->id == TYPE_DECIMAL ? args[1].decimal == 0 : args[1].real == 0))
        return REJECT(call, "INTERVAL_DIVIDED_BY_ZERO", "an interval can't be divided by zero");
    int128 amount = 0;
    if (type->id == TYPE_DECIMAL) {
        Decimal span = {args->integer, 0}, factor = {args[1].decimal, type->scale};
        fits = (divides ? decimal_divide : decimal_multiply)(&amount, span, factor, &whole);
    } else {
        double scaled = round(divides ? (double)args->integer / args[1].real : (double)args->integer * args[1].real);
        fits = fabs(scaled) < 0x1p63;
        amount = fits ? (int64_t)scaled : 0;
    }
    return fits && amount != INT64_MIN ? return_integer(out, amount, call) : reject_overflow(call);
}

static const Function shift = {.row = shift_row}, scale = {.row = scale_row};

static Status unmark(const BoundExpr **interval, Binder *binder)
{
    BoundExpr plain = **interval;
    plain.interval = INTERVAL_NONE;
    return node_finish(interval, plain, binder);
}

Status unmark_intervals(BoundExpr *node, IntervalKind *kind, Binder *binder)
{
    IntervalKind a = node->args[0]->interval, b = node->args[1]->interval;
    if (!a || !b || (a == INTERVAL_MONTHS) != (b == INTERVAL_MONTHS))
        return MISMATCH(binder, "an interval goes only with another of its kind: years and months, or days and less");
    *kind = MAX(a, b);
    TRY(unmark(&node->args[0], binder));
    return unmark(&node->args[1], binder);
}

static Status bind_shift(BoundExpr *node, Binder *binder)
{
    if (node->args[0]->type->id != TYPE_DATE || node->args[1]->interval == INTERVAL_TIME)
        TRY(node_coerce(node, 0, 'S', binder));
    node->function = &shift;
    node->variant = node->variant == OP_ADD ? 1 : -1;
    node->type = node->args[0]->type;
    return STATUS_OK;
}

static Status bind_scale(BoundExpr *node, Binder *binder)
{
    node->function = &scale;
    node->type = type_of(TYPE_LONG);
    node->interval = node->args[0]->interval == INTERVAL_MONTHS ? INTERVAL_MONTHS : INTERVAL_TIME;
    static const Type any_integer = {.id = TYPE_DECIMAL, .precision = 20};
    TypeId id = node->args[1]->type->id;
    if (id >= TYPE_BYTE && id <= TYPE_LONG)
        return bind_cast(&node->args[1], &any_integer, false, binder);
    return id == TYPE_DECIMAL ? STATUS_OK : node_coerce(node, 1, 'd', binder);
}

static Status bind_two_intervals(BoundExpr *node, Binder *binder)
{
    IntervalKind kind;
    TRY(unmark_intervals(node, &kind, binder));
    if (node->variant == OP_DIVIDE)
        return node_define(node, ":a / :b", binder);
    node->type = type_of(TYPE_LONG);
    node->interval = kind;
    return STATUS_OK;
}

static Status bind_difference(BoundExpr *node, Binder *binder)
{
    TRY(node_unify(node, 0, 1, binder));
    IntervalKind kind = node->args[0]->type->id == TYPE_DATE ? INTERVAL_DAYS : INTERVAL_TIME;
    TRY(node_define(node, "timestampdiff(MICROSECOND, :b, :a)", binder));
    node->interval = kind;
    return STATUS_OK;
}

Status bind_time_arithmetic(BoundExpr *node, Binder *binder)
{
    const BoundExpr *a = node->args[0], *b = node->args[1];
    Operation operation = (Operation)node->variant;
    bool adds = operation == OP_ADD || operation == OP_SUBTRACT;
    if ((operation == OP_ADD && (a->interval || type_is_temporal(b->type)) && !b->interval) ||
        (operation == OP_MULTIPLY && b->interval)) {
        node->args[0] = b;
        node->args[1] = a;
        a = b;
        b = node->args[1];
    }
    if (a->interval && b->interval && (adds || operation == OP_DIVIDE))
        return bind_two_intervals(node, binder);
    if (adds && b->interval)
        return bind_shift(node, binder);
    if (a->interval && !b->interval && (operation == OP_MULTIPLY || operation == OP_DIVIDE))
        return bind_scale(node, binder);
    if (adds && a->type->id == TYPE_DATE &&
        (b->type->id == TYPE_VOID || (b->type->id >= TYPE_BYTE && b->type->id <= TYPE_INT)))
        return node_define(node, operation == OP_ADD ? "date_add(:a, :b)" : "date_sub(:a, :b)", binder);
    if (operation == OP_SUBTRACT && !a->interval && !type_is_numeric(a->type) && !type_is_numeric(b->type))
        return bind_difference(node, binder);
    return MISMATCH(binder, "this operator doesn't suit %s and %s; add an INTERVAL, or an int of days to a date",
                    a->interval ? "an interval" : type_name(a->type).text,
                    b->interval ? "an interval" : type_name(b->type).text);
}

enum { SECONDS_ARGUMENT = 3 };

/* Sums the arguments, each in its own unit. The variant is the kind of interval. */
static Status make_interval_row(Value *out, const Value *args, Call *call)
{
    static const int64_t in_months[SECONDS_ARGUMENT] = {12, 1},
                         in_micros[] = {MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE};
    const int64_t *units = call->expr->variant == INTERVAL_MONTHS ? in_months : in_micros;
    int128 sum = 0;
    for (size_t i = 0; i < call->expr->arg_count; i++)
        sum += i >= SECONDS_ARGUMENT ? args[i].decimal : (int128)args[i].integer * units[i];
    return return_integer(out, sum, call);
}

static Status bind_make_interval(BoundExpr *node, Binder *binder)
{
    node->interval = (IntervalKind)node->variant;
    return node->arg_count > SECONDS_ARGUMENT ? bind_seconds(&node->args[SECONDS_ARGUMENT], binder) : STATUS_OK;
}

Status bind_seconds(const BoundExpr **expr, Binder *binder)
{
    static const Type seconds = {.id = TYPE_DECIMAL, .precision = 18, .scale = 6};
    return bind_cast(expr, &seconds, false, binder);
}

const Function interval_functions[] = {
    {"make_ym_interval", "|ii>l", make_interval_row, .bind = bind_make_interval, .variant = INTERVAL_MONTHS},
    {"make_dt_interval", "|iiin>l", make_interval_row, .bind = bind_make_interval, .variant = INTERVAL_TIME},
    {0},
};
