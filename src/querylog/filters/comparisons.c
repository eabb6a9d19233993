/* Turns a comparison of one column with constants into values or a range of that column.
 *
 * The column may stand within functions that never fall as it rises, as in `year(day) = 2024`, and the constant may
 * have another type, as in `count < 2.5`. No rule is needed for each such case: the comparison is bound as Spark would
 * bind it, and the values of the column at which it changes are found by bisection.
 */
#include "expr/cast.h"
#include "querylog/filters/terms.h"
#include "querylog/syntax/tokens.h"

/* How many values a placeholder for a whole list is taken to have, and how many are searched for one by one. */
enum { LIST_VALUES = 10, MOST_BISECTED_VALUES = 256 };

bool expr_uses_the_clock(const Expr *expr)
{
    bool uses = expr->kind == EXPR_CALL && !expr->arg_count &&
                word_is_among(text_of(expr->name), "current_date current_timestamp unix_timestamp");
    for (size_t i = 0; !uses && i < expr->arg_count; i++)
        uses = expr_uses_the_clock(expr->args[i]);
    return uses;
}

static bool holds(const Expr *expr, const Expr *part)
{
    bool is_found = expr == part;
    for (size_t i = 0; !is_found && i < expr->arg_count; i++)
        is_found = holds(expr->args[i], part);
    return is_found;
}

static bool is_sortable_format(const Expr *format)
{
    return format->kind == EXPR_LITERAL && format->type->id == TYPE_STRING &&
           (text_starts_with(text_of("yyyy-MM-dd HH:mm:ss"), format->value.text.data) ||
            text_starts_with(text_of("yyyyMMddHHmmss"), format->value.text.data));
}

/* Whether `expr` never falls as the column within it rises. */
static bool is_rising(const Expr *expr, const Expr *column)
{
    if (expr == column)
        return true;
    size_t at = 0;
    while (!holds(expr->args[at], column))
        at++;
    Text name = text_of(expr->name);
    bool rises = false;
    if (expr->kind == EXPR_CAST)
        rises = type_is_temporal(expr->type) || type_is_numeric(expr->type);
    else if (at)
        rises = word_is_among(name, "+ date_trunc");
    else if (word_is_among(name, "- date_format"))
        rises = expr->arg_count == 2 && (expr->kind == EXPR_OPERATOR || is_sortable_format(expr->args[1]));
    else
        rises = word_is_among(name, "+ year trunc date_add dateadd date_sub add_months last_day floor ceil unix_date "
                                    "unix_timestamp from_utc_timestamp to_utc_timestamp");
    return rises && is_rising(expr->args[at], column);
}

/* Without the casts that tools put around a column although they change none of its values. */
static const Expr *without_idle_casts(const Expr *subject, const Type *type)
{
    const Expr *inner = subject->kind == EXPR_CAST ? without_idle_casts(subject->args[0], type) : NULL;
    bool is_idle = inner && inner->kind == EXPR_COLUMN &&
                   (subject->type->id == type->id || (subject->type->id == TYPE_LONG && type_is_integer(type)) ||
                    (subject->type->id == TYPE_DOUBLE && type_is_numeric(type)));
    return is_idle ? inner : subject;
}

Status prefix_filter(TermFilter *out, const TermFinder *finder, size_t path, Text prefix)
{
    FilterMaker maker = finder->maker;
    WorkloadTerm range = {.kind = TERM_RANGE, .path = path};
    char *after = NULL;
    if (!prefix.size || maker.paths->items[path].type->id != TYPE_STRING || prefix.data[prefix.size - 1] == '\xFF')
        return STATUS_OK;
    NEED(after = arena_copy(maker.arena, prefix.data, prefix.size), maker.arena, maker.error);
    after[prefix.size - 1] = (char)((uint8_t)after[prefix.size - 1] + 1);
    range.low = (RangeEnd){.is_set = true, .is_included = true, .value.text = prefix};
    range.high = (RangeEnd){.is_set = true, .value.text = {after, prefix.size}};
    return filter_of_term(out, range, maker);
}

/* left(a, n) or substring(a, 1, n). */
static bool is_start_of(const Expr *subject, const Expr *column)
{
    if (subject->kind != EXPR_CALL || subject->arg_count < 2 || subject->args[0] != column)
        return false;
    const Expr *from = subject->args[1];
    return !strcmp(subject->name, "left") || (!strcmp(subject->name, "substring") && from->kind == EXPR_LITERAL &&
                                              from->type->id == TYPE_INT && from->value.integer == 1);
}

static Status compare_starts(TermFilter *out, const TermFinder *finder, LoggedComparison comparison)
{
    TermFilter any = {0};
    for (size_t i = 0; i < comparison.value_count; i++) {
        const Expr *value = comparison.values[i];
        TermFilter one = *out;
        if (value->kind == EXPR_LITERAL && value->type->id == TYPE_STRING)
            TRY(prefix_filter(&one, finder, comparison.path, value->value.text));
        TRY(filter_add_alternatives(&any, one, finder->maker));
    }
    *out = any;
    return filter_simplify(out, finder->maker);
}

/* Of a column whose values are whole numbers of some unit. */
typedef struct {
    const Type *type;
    const BoundExpr *subject;
    int128 least, most; /* that the subject is surely defined for */
    const TermFinder *finder;
} Bisection;

static bool find_domain(Bisection *search, bool is_plain)
{
    static const int INTEGER_BITS[] = {[TYPE_BYTE] = 7, [TYPE_SHORT] = 15, [TYPE_INT] = 31, [TYPE_LONG] = 63};
    const Type *type = search->type;
    if (type_is_temporal(type)) {
        int64_t unit = type->id == TYPE_DATE ? 1 : MICROS_PER_DAY;
        search->least = (int128)unit * days_from_civil((CivilDate){.year = 1000, .month = 1, .day = 1});
        search->most = (int128)unit * days_from_civil((CivilDate){.year = 9000, .month = 1, .day = 1});
        return true;
    }
    if (!type_is_integer(type) && type->id != TYPE_DECIMAL)
        return false;
    int128 limit = type_is_integer(type) ? (int128)1 << INTEGER_BITS[type->id] : power_of_ten(MIN(type->precision, 37));
    search->most = is_plain ? limit - 1 : limit / 2; /* which leaves room to add to it */
    search->least = -search->most;
    return true;
}

static Value value_of_number(const Type *type, int128 number)
{
    return type->id == TYPE_DECIMAL ? (Value){.decimal = number} : (Value){.integer = (int64_t)number};
}

/* The least value of the column for which `subject sign constant` holds; one past the domain if there is none. */
static Status bisect(int128 *out, const Bisection *search, const char *sign, Vector constant)
{
    Arena *arena = search->finder->maker.arena;
    Error *error = search->finder->maker.error;
    const BoundExpr *sides[2] = {search->subject}, *test = NULL;
    const Type *common = NULL;
    Vector column, rows = {.count = 1, .children = &column};
    TRY(type_common(&common, bound_type(search->subject), constant.type, arena, error));
    TRY(bound_constant(&sides[1], constant, arena, error));
    for (size_t i = 0; i < 2; i++)
        TRY(bound_cast(&sides[i], sides[i], common, search->finder->env->zone, arena, error));
    TRY(bound_call(&test, sign, sides, 2, arena, error));
    TRY(vector_init(&column, search->type, 1, arena, error));
    *out = search->least;
    for (int128 end = search->most + 1; *out < end;) {
        int128 middle = *out + (end - *out) / 2;
        uint8_t *passes = NULL;
        vector_set(&column, 0, value_of_number(search->type, middle));
        TRY(bound_select(&passes, test, &rows, (BatchPlace){0}, arena, error));
        if (*passes)
            end = middle;
        else
            *out = middle + 1;
    }
    return STATUS_OK;
}

static Status bisect_range(TermFilter *out, const Bisection *search, WorkloadTerm term, ComparisonSign sign,
                           Vector constant)
{
    int128 first = search->least, end = search->most + 1;
    if (sign != SIGN_LESS && sign != SIGN_AT_MOST)
        TRY(bisect(&first, search, sign == SIGN_MORE ? ">" : ">=", constant));
    if (sign != SIGN_MORE && sign != SIGN_AT_LEAST)
        TRY(bisect(&end, search, sign == SIGN_LESS ? ">=" : ">", constant));
    term.kind = TERM_RANGE;
    if (first > search->least)
        term.low = (RangeEnd){.is_set = true, .is_included = true, .value = value_of_number(search->type, first)};
    if (end <= search->most)
        term.high = (RangeEnd){.is_set = true, .is_included = true, .value = value_of_number(search->type, end - 1)};
    *out = (TermFilter){0};
    return first < end ? filter_of_term(out, term, search->finder->maker) : STATUS_OK;
}

/* Makes a constant comparable with `type`, as other engines do. Only a comparison of a string with a date or a time
 * keeps its order that way.
 */
static Status adapt_constant(Vector *constant, const Type *type, ComparisonSign sign, const TermFinder *finder)
{
    Arena *arena = finder->maker.arena;
    Error *error = finder->maker.error;
    TypeId from = constant->type->id;
    if (from == TYPE_STRING && type_is_temporal(type)) {
        Value date = vector_get(constant, 0);
        TRY(date_add_dashes(&date.text, arena, error));
        TRY(vector_repeat(constant, constant->type, date, 1, arena, error));
    }
    if (type->id == TYPE_STRING && from != TYPE_STRING && sign != SIGN_EQUAL && !type_is_temporal(constant->type))
        return FAIL(error, STATUS_INVALID, "strings and numbers have different orders");
    if (from == TYPE_STRING || type->id == TYPE_STRING || type->id == TYPE_BOOLEAN || type_is_floating(type))
        return vector_cast(constant, constant, type, finder->env->zone, arena, error);
    return STATUS_OK;
}

/* Gives the constant the column's type, if that doesn't change its value. */
static Status convert_exactly(bool *is_exact, Vector *constant, const Type *type, const TermFinder *finder)
{
    FilterMaker maker = finder->maker;
    Vector converted, back;
    *is_exact = type_same_shape(constant->type, type);
    if (*is_exact || type_is_temporal(type) != type_is_temporal(constant->type))
        return STATUS_OK;
    Status status = vector_cast(&converted, constant, type, finder->env->zone, maker.arena, maker.error);
    if (!status)
        status = vector_cast(&back, &converted, constant->type, finder->env->zone, maker.arena, maker.error);
    *is_exact = !status && !value_compare(constant->type, vector_get(&back, 0), vector_get(constant, 0));
    *constant = *is_exact ? converted : *constant;
    return is_query_fault(status) ? STATUS_OK : status;
}

static Status filter_of_unknown(TermFilter *out, const TermFinder *finder, LoggedComparison comparison, bool is_plain)
{
    ComparisonSign sign = comparison.sign;
    WorkloadTerm term = {.kind = TERM_UNKNOWN_VALUES, .path = comparison.path};
    if (sign == SIGN_EQUAL && is_plain) {
        for (size_t i = 0; i < comparison.value_count; i++) {
            const Expr *value = comparison.values[i];
            term.value_count += value->kind == EXPR_PARAMETER && !strcmp(value->name, LIST_PARAMETER) ? LIST_VALUES : 1;
        }
        return filter_of_term(out, term, finder->maker);
    }
    term.kind = TERM_UNKNOWN_RANGE;
    term.low = (RangeEnd){.is_set = sign != SIGN_LESS && sign != SIGN_AT_MOST, .is_included = sign != SIGN_MORE};
    term.high = (RangeEnd){.is_set = sign != SIGN_MORE && sign != SIGN_AT_LEAST, .is_included = sign != SIGN_LESS};
    term.share = sign == SIGN_EQUAL ? MIN(CLOSED_RANGE_SHARE * (double)comparison.value_count, 1) : OPEN_RANGE_SHARE;
    return filter_of_term(out, term, finder->maker);
}

static Status filter_of_constants(TermFilter *out, Bisection *search, LoggedComparison comparison, Vector *constants)
{
    const TermFinder *finder = search->finder;
    FilterMaker maker = finder->maker;
    ComparisonSign sign = comparison.sign;
    WorkloadTerm term = {.kind = TERM_VALUES, .path = comparison.path};
    LIST_OF(Value) values = {0};
    TermFilter any = {0}, one;
    for (size_t i = 0; i < comparison.value_count; i++)
        term.is_relative |= expr_uses_the_clock(comparison.values[i]);
    for (size_t i = 0, bisected_count = 0; i < comparison.value_count; i++) {
        bool is_plain = comparison.subject == comparison.column, is_exact = false;
        if (vector_is_null(&constants[i], 0))
            continue;
        TRY(adapt_constant(&constants[i], bound_type(search->subject), sign, finder));
        if (is_plain)
            TRY(convert_exactly(&is_exact, &constants[i], search->type, finder));
        if (is_exact) {
            PUSH(values, maker.arena, maker.error, vector_get(&constants[i], 0));
            continue;
        }
        if (!find_domain(search, is_plain) || ++bisected_count > MOST_BISECTED_VALUES)
            return STATUS_OK;
        TRY(bisect_range(&one, search, term, sign, constants[i]));
        TRY(filter_add_alternatives(&any, one, maker));
    }
    if (values.count && sign != SIGN_EQUAL) {
        term.kind = TERM_RANGE;
        *(sign == SIGN_LESS || sign == SIGN_AT_MOST ? &term.high : &term.low) = (RangeEnd){
            .is_set = true, .is_included = sign == SIGN_AT_MOST || sign == SIGN_AT_LEAST, .value = values.items[0]};
    } else {
        term.values = values.items;
        term.value_count = values.count;
    }
    TRY(filter_of_term(&one, term, maker));
    TRY(filter_add_alternatives(&any, one, maker));
    *out = any;
    return filter_simplify(out, maker);
}

static Status filter_of_rising(TermFilter *out, const TermFinder *finder, LoggedComparison comparison, const Type *type)
{
    Arena *arena = finder->maker.arena;
    Error *error = finder->maker.error;
    Bisection search = {.type = type, .finder = finder};
    ScopeTable table = {0};
    Vector *constants = NULL;
    ALLOC(constants, comparison.value_count, arena, error);
    for (size_t i = 0; i < comparison.value_count; i++) {
        Status status = expr_constant(&constants[i], comparison.values[i], finder->env, arena, error);
        if (is_query_fault(status))
            return filter_of_unknown(out, finder, comparison, comparison.subject == comparison.column);
        TRY(status);
    }
    TRY(type_struct(&table.schema, &(Field){.name = comparison.column->path.items[0], .type = type, .nullable = true},
                    1, arena, error));
    TRY(expr_bind(&search.subject, comparison.subject, &(Scope){.env = finder->env, .tables = &table, .table_count = 1},
                  arena, error));
    return filter_of_constants(out, &search, comparison, constants);
}

Status comparison_filter(TermFilter *out, const TermFinder *finder, LoggedComparison comparison)
{
    const Type *type = finder->maker.paths->items[comparison.path].type;
    comparison.subject = without_idle_casts(comparison.subject, type);
    if (comparison.sign == SIGN_EQUAL && is_start_of(comparison.subject, comparison.column))
        return compare_starts(out, finder, comparison);
    bool is_countable = type_is_temporal(type) || (type_is_numeric(type) && !type_is_floating(type));
    if (type->id == TYPE_VOID || type->is_collated ||
        (comparison.subject != comparison.column &&
         (!is_countable || !is_rising(comparison.subject, comparison.column))))
        return STATUS_OK;
    Status status = filter_of_rising(out, finder, comparison, type);
    return is_query_fault(status) ? STATUS_OK : status;
}
