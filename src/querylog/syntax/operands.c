/* Literals, columns and casts, as the common dialects write them. */
#include <ctype.h>

#include "expr/parse_literal.h"
#include "querylog/syntax/reading.h"

Status make_node(const Expr **out, SyntaxReader *reader, ExprKind kind, const char *name, const Expr *const *args,
                 size_t count)
{
    return expr_new(out, (Expr){.kind = kind, .name = name, .args = args, .arg_count = count}, reader->arena,
                    reader->error);
}

static Status make_placeholder(const Expr **out, SyntaxReader *reader)
{
    return make_node(out, reader, EXPR_PARAMETER, UNKNOWN_FUNCTION, NULL, 0);
}

/* TYPE_VOID when the word names no type that matters here. A decimal is only ever compared, so a double will do. */
static TypeId type_named(Lexeme word)
{
    static const struct {
        const char *names;
        TypeId id;
    } TYPES[] = {
        {"date d", TYPE_DATE},
        {"timestamp timestamptz timestamp_ltz timestamp_tz datetimeoffset datetime datetime2 smalldatetime ts",
         TYPE_TIMESTAMP},
        {"timestamp_ntz", TYPE_TIMESTAMP_NTZ},
        {"int integer bigint smallint tinyint long int2 int4 int8 int64 hugeint", TYPE_LONG},
        {"decimal numeric number money float real double float4 float8 float64", TYPE_DOUBLE},
        {"string text varchar nvarchar char nchar character bpchar uuid uniqueidentifier", TYPE_STRING},
        {"boolean bool bit", TYPE_BOOLEAN},
    };
    if (word.kind == LEXEME_NAME)
        word.text = (Text){word.text.data + 1, word.text.size - 2};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (word_is_among(word.text, TYPES[i].names))
            return TYPES[i].id;
    return TYPE_VOID;
}

static bool is_string(const Expr *expr)
{
    return expr->kind == EXPR_LITERAL && expr->type->id == TYPE_STRING;
}

Status date_add_dashes(Text *text, Arena *arena, Error *error)
{
    int64_t digits = 0;
    if (text->size != 8 || !parse_int64(*text, &digits))
        return STATUS_OK;
    NEED(text->data = arena_printf(arena, "%.4s-%.2s-%.2s", text->data, text->data + 4, text->data + 6), arena, error);
    *text = text_of(text->data);
    return STATUS_OK;
}

Status read_cast(const Expr **out, const Expr *value, TokenSpan *span)
{
    SyntaxReader *reader = span->reader;
    bool is_interval = span_at(*span, "interval");
    const Type *type = type_of(type_named(span_peek(*span, 0)));
    span_take(span);
    while (span_accept(span, "( [ precision varying with without time zone")) {
    }
    if (is_interval && is_string(value))
        return make_interval(out, reader, value->value.text);
    if (type->id == TYPE_VOID)
        return MAKE_NODE(out, reader, EXPR_CALL, UNKNOWN_FUNCTION, value);
    if (is_string(value) && type_is_temporal(type)) {
        Value date = value->value;
        TRY(date_add_dashes(&date.text, reader->arena, reader->error));
        TRY(expr_literal(&value, value->type, date, reader->arena, reader->error));
    }
    return expr_new(out, (Expr){.kind = EXPR_CAST, .name = "cast", .type = type, .args = &value, .arg_count = 1},
                    reader->arena, reader->error);
}

static Status read_string(const Expr **out, TokenSpan *span)
{
    const char *text = NULL;
    TRY(span_take_text(&text, span));
    /* A template's placeholder is often quoted, and some logs blank their literals. */
    if (strstr(text, "{{") || strstr(text, "${") || word_is_among(text_of(text), "? %s <redacted>") ||
        !text_is_utf8(text_of(text)))
        return make_placeholder(out, span->reader);
    return expr_literal(out, type_of(TYPE_STRING), (Value){.text = text_of(text)}, span->reader->arena,
                        span->reader->error);
}

static Status read_number(const Expr **out, TokenSpan *span)
{
    SyntaxReader *reader = span->reader;
    if (lexeme_is(span_peek(*span, 1), "days months years"))
        return read_interval(out, span);
    Parser parser = parser_on(span_peek(*span, 0).text, reader->arena, reader->error);
    span_take(span);
    Status status = parse_literal(&parser, out);
    if (status == STATUS_INVALID || (!status && (!*out || parser.token.kind != TOKEN_END)))
        return make_placeholder(out, reader);
    return status;
}

/* DATE '2024-02-29', or ODBC's {d '2024-02-29'} without its braces. */
static Status read_typed(const Expr **out, TokenSpan *span)
{
    TokenSpan type = {.reader = span->reader, .at = span->at, .end = span->at + 1};
    span_take(span);
    while (span_accept(span, "with without time zone")) {
    }
    if (span_peek(*span, 0).kind == LEXEME_STRING) {
        TRY(read_string(out, span));
        return read_cast(out, *out, &type);
    }
    span_take(span);
    return make_placeholder(out, span->reader);
}

static Status read_bracket(const Expr **out, TokenSpan *span)
{
    SyntaxReader *reader = span->reader;
    TokenSpan inside = span_take(span);
    ExprList items = {0};
    if (span_at_query(inside)) {
        const LoggedSelect *select = NULL;
        TRY(read_subquery(&select, inside));
        return expr_new(out, (Expr){.kind = EXPR_SUBQUERY, .query = select}, reader->arena, reader->error);
    }
    TRY(read_expressions(&items, inside));
    if (items.count != 1)
        return make_node(out, reader, EXPR_CALL, "struct", items.items, items.count);
    *out = items.items[0];
    return STATUS_OK;
}

static Status read_named(const Expr **out, TokenSpan *span)
{
    SyntaxReader *reader = span->reader;
    Expr column = {.kind = EXPR_COLUMN};
    Lexeme first = span_peek(*span, 0);
    TRY(span_take_path(&column.path, span));
    if (span_at(*span, "(")) {
        char *name = NULL;
        NEED(name = arena_strdup(reader->arena, column.path.items[column.path.count - 1]), reader->arena,
             reader->error);
        for (char *at = name; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        return read_call(out, name, span_take(span));
    }
    if (span_at(*span, ".") && lexeme_is(span_peek(*span, 1), "*")) {
        span->at += 2;
        column.kind = EXPR_STAR;
    } else if (text_starts_with(first.text, "\"") && column.path.count == 1 && !reader->quotes_names) {
        column.name = MAYBE_STRING;
    }
    return expr_new(out, column, reader->arena, reader->error);
}

static Status read_word(const Expr **out, TokenSpan *span)
{
    SyntaxReader *reader = span->reader;
    Lexeme word = span_peek(*span, 0), next = span_peek(*span, 1);
    bool is_literal_next = next.kind == LEXEME_STRING || next.kind == LEXEME_PLACEHOLDER;
    if (span_accept(span, "null"))
        return expr_literal(out, type_of(TYPE_VOID), NULL_VALUE, reader->arena, reader->error);
    if (span_accept(span, "true false"))
        return expr_literal(out, type_of(TYPE_BOOLEAN), (Value){.integer = lexeme_is(word, "true")}, reader->arena,
                            reader->error);
    if (span_at(*span, "case"))
        return read_unknown(out, span_take(span));
    if (!lexeme_is(next, "( .") && span_accept(span, "current_date current_timestamp localtimestamp sysdate"))
        return make_node(out, reader, EXPR_CALL, lexeme_is(word, "current_date") ? "current_date" : "current_timestamp",
                         NULL, 0);
    if ((is_literal_next || next.kind == LEXEME_NUMBER || lexeme_is(next, "( -")) && span_accept(span, "interval"))
        return read_interval(out, span);
    if ((is_literal_next || lexeme_is(next, "with without")) && type_named(word) != TYPE_VOID)
        return read_typed(out, span);
    if (lexeme_is(next, "(") && span_accept(span, "exists")) {
        TRY(read_bracket(out, span));
        Expr exists = **out;
        exists.name = exists.kind == EXPR_SUBQUERY ? "exists" : exists.name;
        return expr_new(out, exists, reader->arena, reader->error);
    }
    return span_at_name(*span) ? read_named(out, span) : STATUS_OK;
}

static Status read_primary(const Expr **out, TokenSpan *span)
{
    *out = NULL;
    switch (span_peek(*span, 0).kind) {
    case LEXEME_WORD:
        return read_word(out, span);
    case LEXEME_NAME:
        return read_named(out, span);
    case LEXEME_STRING:
        return read_string(out, span);
    case LEXEME_NUMBER:
        return read_number(out, span);
    case LEXEME_PLACEHOLDER:
        span_take(span);
        return make_placeholder(out, span->reader);
    default:
        break;
    }
    if (span_at(*span, "("))
        return read_bracket(out, span);
    if (span_accept(span, "*"))
        return make_node(out, span->reader, EXPR_STAR, NULL, NULL, 0);
    if (!span_at(*span, "{"))
        return STATUS_OK;
    TokenSpan escaped = span_take(span);
    span_accept(&escaped, "fn");
    return read_expression(out, escaped);
}

/* A time zone or a collation moves a filter's ends too little to matter to a layout, so both are passed over. */
Status read_operand(const Expr **out, TokenSpan *span)
{
    bool is_negative = false;
    for (; span_at(*span, "+ -"); span_take(span))
        is_negative ^= span_at(*span, "-");
    TRY(read_primary(out, span));
    while (*out) {
        if (span_accept(span, "::")) {
            TRY(read_cast(out, *out, span));
        } else if (lexeme_is(span_peek(*span, 1), "time") && span_accept(span, "at")) {
            span_accept(span, "time");
            span_accept(span, "zone");
            span_take(span);
        } else if (span_accept(span, "collate")) {
            span_take(span);
        } else {
            return is_negative ? MAKE_NODE(out, span->reader, EXPR_OPERATOR, "-", *out) : STATUS_OK;
        }
    }
    return STATUS_OK;
}
