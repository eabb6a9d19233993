/* Translates other dialects' functions and intervals into Spark's, so that the binder can fold them. A function that is
 * not mentioned here keeps its name, and gives an unknown value if Spark lacks it.
 */
#include "base/time.h"
#include "expr/parse_literal.h"
#include "querylog/syntax/reading.h"

enum { MOST_INTERVAL_UNITS = 10000000 };

/* The unit that a word or a string names, in full or as T-SQL and Postgres shorten it; else NULL. */
static const TimeUnit *unit_named(Lexeme word)
{
    static const char *const SHORT[][2] = {
        {"y yy yyyy yr", "year"}, {"q qq", "quarter"}, {"m mm mon mons", "month"},  {"w wk ww", "week"},
        {"d dd", "day"},          {"h hh hr", "hour"}, {"n mi min mins", "minute"}, {"s ss sec secs", "second"},
        {"ms", "millisecond"}};
    if (word.kind == LEXEME_STRING)
        word.text = (Text){word.text.data + 1, word.text.size - 2};
    for (size_t i = 0; i < COUNT_OF(SHORT); i++)
        if (word_is_among(word.text, SHORT[i][0]))
            return time_unit_named(text_of(SHORT[i][1]));
    return word.text.size ? time_unit_named(word.text) : NULL;
}

static Status make_units(const Expr **out, SyntaxReader *reader, int64_t months, int64_t micros)
{
    const char *name = months ? "month" : micros % MICROS_PER_DAY ? "second" : "day";
    return expr_new(out, (Expr){.kind = EXPR_INTERVAL, .name = name, .value.integer = months ? months : micros},
                    reader->arena, reader->error);
}

static Status make_multiple(const Expr **out, SyntaxReader *reader, const Expr *count, const TimeUnit *unit)
{
    const Expr *one = NULL;
    TRY(make_units(&one, reader, unit->months, unit->micros));
    return MAKE_NODE(out, reader, EXPR_OPERATOR, "*", one, count);
}

/* Takes "3 months" or "3months". False when that isn't what comes next. */
static bool take_units(Text *text, int64_t *months, int64_t *micros)
{
    size_t digits = strspn(text->data, "+-0123456789"), gap = strspn(text->data + digits, " ");
    Text word = {text->data + digits + gap, strcspn(text->data + digits + gap, " ")};
    const TimeUnit *unit = unit_named((Lexeme){.kind = LEXEME_WORD, .text = word});
    int64_t count = 0, more = 0;
    if (!unit || !parse_int64((Text){text->data, digits}, &count) || count < -MOST_INTERVAL_UNITS ||
        count > MOST_INTERVAL_UNITS)
        return false;
    *text = text_trim((Text){word.data + word.size, text->size - digits - gap - word.size});
    *months += count * unit->months;
    return !__builtin_mul_overflow(count, unit->micros, &more) && !__builtin_add_overflow(*micros, more, micros);
}

Status make_interval(const Expr **out, SyntaxReader *reader, Text text)
{
    int64_t months = 0, micros = 0;
    bool is_known = true;
    for (text = text_trim(text); is_known && text.size;)
        is_known = take_units(&text, &months, &micros);
    if (!is_known || (months && micros) || months != (int32_t)months)
        return make_node(out, reader, EXPR_CALL, UNKNOWN_FUNCTION, NULL, 0);
    return make_units(out, reader, months, micros);
}

Status read_interval(const Expr **out, TokenSpan *span)
{
    SyntaxReader *reader = span->reader;
    TokenSpan amount = *span;
    const Expr *count = NULL;
    span_accept(span, "-");
    span_take(span);
    amount.end = span->at;
    TRY(read_expression(&count, amount));
    const TimeUnit *unit = span_peek(*span, 0).kind == LEXEME_WORD ? unit_named(span_peek(*span, 0)) : NULL;
    bool is_text = count->kind == EXPR_LITERAL && count->type->id == TYPE_STRING;
    if (!unit)
        return is_text ? make_interval(out, reader, count->value.text)
                       : MAKE_NODE(out, reader, EXPR_CALL, UNKNOWN_FUNCTION, count);
    span_take(span);
    span_accept(span, "("); /* the standard's precision */
    int64_t number = 0;
    if (is_text && parse_int64(count->value.text, &number))
        TRY(expr_literal(&count, type_of(TYPE_LONG), (Value){.integer = number}, reader->arena, reader->error));
    return make_multiple(out, reader, count, unit);
}

static bool is_interval(const Expr *expr)
{
    return expr->kind == EXPR_INTERVAL ||
           (expr_is_operator(expr, "*") && (is_interval(expr->args[0]) || is_interval(expr->args[1])));
}

static Status cast_to(const Expr **value, SyntaxReader *reader, const char *type)
{
    TokenSpan name;
    TRY(span_of_text(&name, text_of(type), reader->arena, reader->error));
    return read_cast(value, *value, &name);
}

Status make_sum(const Expr **out, SyntaxReader *reader, const char *name, const Expr *left, const Expr *right)
{
    bool is_now = left->kind == EXPR_CALL && !strcmp(left->name, "current_timestamp");
    if (is_now && right->kind == EXPR_LITERAL && type_is_integer(right->type))
        TRY(make_multiple(&right, reader, right, time_unit_named(text_of("day"))));
    if (left->kind == EXPR_LITERAL && left->type->id == TYPE_STRING && is_interval(right))
        TRY(cast_to(&left, reader, "timestamp"));
    return MAKE_NODE(out, reader, EXPR_OPERATOR, name, left, right);
}

/* The unit that the whole of an argument names. */
static const TimeUnit *unit_argument(TokenSpan argument)
{
    return argument.end == argument.at + 1 ? unit_named(span_peek(argument, 0)) : NULL;
}

/* CAST(x AS type) and CONVERT(type, x). */
static Status read_conversion(const Expr **out, Text name, TokenSpan arguments)
{
    TokenSpan type = arguments, value = span_take_until(&type, "as");
    if (word_is_among(name, "convert try_convert")) {
        type = span_take_item(&arguments);
        value = span_take_item(&arguments);
    } else {
        span_take(&type);
    }
    TRY(read_expression(out, value));
    return read_cast(out, *out, &type);
}

/* A call whose first argument is a unit of time, which `rest` follows. */
static Status read_unit_call(const Expr **out, Text name, const TimeUnit *unit, TokenSpan rest)
{
    SyntaxReader *reader = rest.reader;
    ExprList args = {0};
    const Expr *first = NULL;
    TRY(read_expressions(&args, rest));
    if (args.count == 2 && word_is_among(name, "dateadd date_add timestampadd")) {
        TRY(make_multiple(&first, reader, args.items[0], unit));
        return make_sum(out, reader, "+", args.items[1], first);
    }
    if (args.count == 1 && word_is_among(name, "extract datepart date_part"))
        return MAKE_NODE(out, reader, EXPR_CALL, unit->months == 12 ? "year" : UNKNOWN_FUNCTION, args.items[0]);
    if (args.count != 1 || !word_is_among(name, "date_trunc datetrunc"))
        return make_node(out, reader, EXPR_CALL, UNKNOWN_FUNCTION, args.items, args.count);
    TRY(expr_literal(&first, type_of(TYPE_STRING), (Value){.text = text_of(unit->name)}, reader->arena, reader->error));
    return MAKE_NODE(out, reader, EXPR_CALL, "date_trunc", first, args.items[0]);
}

static bool is_iso_format(const Expr *expr)
{
    if (expr->kind != EXPR_LITERAL || expr->type->id != TYPE_STRING)
        return false;
    Text format = expr->value.text;
    return word_is_among((Text){format.data, MIN(format.size, 10)}, "yyyy-mm-dd yyyymmdd") ||
           text_starts_with(format, "%Y-%m-%d");
}

static Status make_call(const Expr **out, SyntaxReader *reader, const char *name, ExprList args)
{
    static const char *const RENAMED[][2] = {
        {"now getdate getutcdate sysdatetime sysutcdatetime sysdatetimeoffset sysdate localtimestamp "
         "transaction_timestamp statement_timestamp get_current_timestamp",
         "current_timestamp"},
        {"today curdate", "current_date"},
        {"datefromparts date_from_parts", "make_date"},
        {"eomonth", "last_day"},
        {"starts_with prefix", "startswith"},
        {"substr", "substring"},
    };
    Text word = text_of(name);
    for (size_t i = 0; i < COUNT_OF(RENAMED); i++)
        name = word_is_among(word, RENAMED[i][0]) ? RENAMED[i][1] : name;
    if (args.count == 2 && is_interval(args.items[1]) && word_is_among(word, "date_add date_sub timestamp_sub"))
        return make_sum(out, reader, text_ends_with(word, "add") ? "+" : "-", args.items[0], args.items[1]);
    bool is_date = word_is_among(word, "date to_date from_iso8601_date");
    bool is_time = word_is_among(word, "timestamp to_timestamp from_iso8601_timestamp strptime date_parse");
    if ((is_date || is_time) && (args.count == 1 || (args.count == 2 && is_iso_format(args.items[1])))) {
        *out = args.items[0];
        return cast_to(out, reader, is_date ? "date" : "timestamp");
    }
    return make_node(out, reader, EXPR_CALL, name, args.items, args.count);
}

Status read_call(const Expr **out, const char *name, TokenSpan arguments)
{
    SyntaxReader *reader = arguments.reader;
    Text word = text_of(name);
    ExprList args = {0};
    if (word_is_among(word, "cast try_cast safe_cast convert try_convert"))
        return read_conversion(out, word, arguments);
    if (span_at_query(arguments)) {
        arguments.at--;
        arguments.end++;
        return read_unknown(out, arguments);
    }
    TokenSpan rest = arguments;
    const TimeUnit *unit = unit_argument(span_take_until(&rest, ", from"));
    span_take(&rest);
    TokenSpan third = rest;
    span_take_item(&third);
    /* With two arguments, date_add's first is a column, even one called `day`. */
    bool takes_unit =
        word_is_among(word, "extract datepart date_part date_trunc datetrunc") ||
        (!span_is_empty(third) && word_is_among(word, "dateadd date_add timestampadd datediff date_diff"));
    if (unit && takes_unit)
        return read_unit_call(out, word, unit, rest);
    while (!span_is_empty(arguments)) {
        const Expr *argument = NULL;
        TRY(read_expression(&argument, span_take_until(&arguments, strcmp(name, "substring") ? "," : ", from for")));
        PUSH(args, reader->arena, reader->error, argument);
        span_take(&arguments);
    }
    return make_call(out, reader, name, args);
}
