/* What follows FROM. Hints, samples and versions, and whatever else stands between a source and the next, are skipped.
 */
#include "querylog/syntax/reading.h"

#define JOIN_WORDS "join apply inner left right full cross outer natural semi anti asof positional lateral"

Status read_names(StringList *out, TokenSpan *span)
{
    if (!span_at(*span, "("))
        return STATUS_OK;
    for (TokenSpan names = span_take(span); !span_is_empty(names);) {
        TokenSpan item = span_take_item(&names);
        const char *name = NULL;
        TRY(span_take_text(&name, &item));
        PUSH(*out, span->reader->arena, span->reader->error, name);
    }
    return STATUS_OK;
}

/* The last part of a path that is no glob, and the one before it. */
static Status name_by_path(LoggedSource *source, const char *path, SyntaxReader *reader)
{
    char *copy = NULL, *state = NULL;
    NEED(copy = arena_strdup(reader->arena, path), reader->arena, reader->error);
    source->name = (LoggedName){.name = path};
    source->is_path = true;
    const char *last = NULL;
    for (char *part = strtok_r(copy, "/\\", &state); part && !strpbrk(part, "*?");
         part = strtok_r(NULL, "/\\", &state)) {
        char *dot = strrchr(part, '.');
        if (dot && word_is_among(text_of(dot + 1), "parquet csv json delta"))
            *dot = '\0';
        source->name = (LoggedName){.schema = last, .name = part};
        last = part;
    }
    return STATUS_OK;
}

/* delta_scan('path'), OPENROWSET(BULK 'path', ...) and the like read a table. Other functions give lists. */
static Status read_function(LoggedSource *source, const char *name, TokenSpan arguments)
{
    const char *path = NULL;
    if (span_at(arguments, "["))
        arguments = span_take(&arguments);
    span_accept(&arguments, "bulk");
    if (span_peek(arguments, 0).kind != LEXEME_STRING ||
        !word_is_among(text_of(name), "delta_scan read_delta deltalake read_parquet parquet_scan openrowset")) {
        source->kind = SOURCE_LIST;
        return STATUS_OK;
    }
    TRY(span_take_text(&path, &arguments));
    return name_by_path(source, path, arguments.reader);
}

/* dbt's {{ ref('orders') }} and {{ source('shop', 'orders') }} end with the table's name. */
static Status name_by_template(LoggedSource *source, Text template, SyntaxReader *reader)
{
    size_t end = template.size, start = 0;
    while (end && !strchr("'\"", template.data[end - 1]))
        end--;
    for (start = end - !!end; start && !strchr("'\"", template.data[start - 1]);)
        start--;
    Text name = start ? (Text){template.data + start, end - 1 - start} : template;
    NEED(source->name.name = arena_copy(reader->arena, name.data, name.size), reader->arena, reader->error);
    return STATUS_OK;
}

static Status read_table(LoggedSource *source, TokenSpan *span)
{
    Lexeme first = span_peek(*span, 0);
    StringList path;
    TRY(span_take_path(&path, span));
    const char *last = path.items[path.count - 1];
    if (span_at(*span, "(") && !lexeme_is(span_peek(*span, 1), "nolock"))
        return read_function(source, last, span_take(span));
    if (first.kind == LEXEME_PLACEHOLDER && path.count == 1)
        return name_by_template(source, first.text, span->reader);
    if (first.kind == LEXEME_STRING || strchr(last, '/'))
        return name_by_path(source, last, span->reader);
    /* BigQuery quotes a whole dotted name. */
    const char *dot = path.count == 1 && text_starts_with(first.text, "`") ? strrchr(last, '.') : NULL;
    source->name =
        (LoggedName){.schema = path.count > 1 ? path.items[path.count - 2] : NULL, .name = dot ? dot + 1 : last};
    return STATUS_OK;
}

static Status note_table(const LoggedSource *source, SyntaxReader *reader)
{
    for (size_t i = 0; i < reader->defined.count; i++)
        if (source_is_defined_by(source, &reader->defined.items[i]))
            return STATUS_OK;
    PUSH(reader->tables, reader->arena, reader->error, source->name);
    return STATUS_OK;
}

static Status read_alias(LoggedSource *source, TokenSpan *span)
{
    TokenSpan after = *span;
    span_accept(&after, "for");
    if (span_accept(&after, "version timestamp system_time") && span_accept(&after, "as") &&
        span_accept(&after, "of")) {
        const Expr *ignored = NULL;
        TRY(read_sum(&ignored, &after));
        *span = after;
    }
    if (!span_accept(span, "as") &&
        (!span_at_name(*span) || span_at(*span, JOIN_WORDS " with set tablesample pivot unpivot at output")))
        return STATUS_OK;
    TRY(span_take_text(&source->alias, span));
    return source->kind == SOURCE_NAME ? STATUS_OK : read_names(&source->column_aliases, span);
}

Status read_source(LoggedSource **out, TokenSpan *span)
{
    SyntaxReader *reader = span->reader;
    LoggedSource *source = NULL;
    *out = NULL;
    span_accept(span, "lateral only");
    LexemeKind kind = span_peek(*span, 0).kind;
    if (!span_at(*span, "(") && !span_at_name(*span) && kind != LEXEME_STRING && kind != LEXEME_PLACEHOLDER)
        return STATUS_OK;
    ALLOC(source, 1, reader->arena, reader->error);
    if (span_accept(span, "values")) {
        source->kind = SOURCE_LIST;
        while (span_accept(span, "( ,")) {
        }
    } else if (span_at(*span, "(")) {
        TokenSpan inside = span_take(span);
        const LoggedSource *nested = &(LoggedSource){.kind = SOURCE_SELECT};
        if (span_at_query(inside))
            TRY(read_subquery(&source->select, inside));
        else
            TRY(read_sources(&nested, inside));
        if (!nested)
            return STATUS_OK;
        if (source->select)
            source->kind = SOURCE_SELECT;
        else
            *source = *nested;
    } else {
        TRY(read_table(source, span));
        if (source->kind == SOURCE_NAME)
            TRY(note_table(source, reader));
    }
    *out = source;
    return read_alias(source, span);
}

Status make_join(LoggedSource **out, SyntaxReader *reader, const LoggedSource *left, const LoggedSource *right)
{
    ALLOC(*out, 1, reader->arena, reader->error);
    **out = (LoggedSource){.kind = SOURCE_JOIN, .sides = {left, right}};
    return STATUS_OK;
}

/* LEFT and RIGHT are also functions. */
static TokenSpan take_until_join(TokenSpan *span, const char *words)
{
    TokenSpan passed = span_take_until(span, words);
    while (span_at(*span, "left right") && lexeme_is(span_peek(*span, 1), "(")) {
        span_take(span);
        passed.end = span_take_until(span, words).end;
    }
    return passed;
}

/* The words up to JOIN say which sides keep their rows. */
static LoggedSource take_join_kind(TokenSpan *span)
{
    LoggedSource join = {.kind = SOURCE_JOIN};
    for (bool is_last = span_accept(span, ","); !is_last && span_at(*span, JOIN_WORDS); span_take(span)) {
        is_last = span_at(*span, "join apply");
        join.is_natural |= span_at(*span, "natural");
        join.is_preserved[0] = (join.is_preserved[0] || span_at(*span, "left full anti")) && !span_at(*span, "semi");
        join.is_preserved[1] |= span_at(*span, "right full");
    }
    return join;
}

static Status read_join(const LoggedSource **left, TokenSpan *span)
{
    LoggedSource kind = take_join_kind(span), *right = NULL, *join = NULL;
    if (span_accept(span, "view")) /* Spark's LATERAL VIEW */
        span_accept(span, "outer");
    TRY(read_source(&right, span));
    if (!right)
        return STATUS_OK;
    TRY(make_join(&join, span->reader, *left, right));
    kind.sides[0] = *left;
    kind.sides[1] = right;
    *join = kind;
    *left = join;
    take_until_join(span, ", on using " JOIN_WORDS);
    if (span_accept(span, "on"))
        return read_expression(&join->on, take_until_join(span, ", on " JOIN_WORDS));
    return span_accept(span, "using") ? read_names(&join->using, span) : STATUS_OK;
}

Status read_sources(const LoggedSource **out, TokenSpan span)
{
    LoggedSource *first = NULL;
    TRY(span_enter(span));
    TRY(read_source(&first, &span));
    *out = first;
    for (take_until_join(&span, ", " JOIN_WORDS); *out && !span_is_empty(span); take_until_join(&span, ", " JOIN_WORDS))
        TRY(read_join(out, &span));
    span.reader->depth--;
    return STATUS_OK;
}
