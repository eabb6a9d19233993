#include "querylog/syntax/reading.h"

static const char *closer_of(Lexeme lexeme)
{
    if (lexeme.kind == LEXEME_WORD)
        return lexeme_is(lexeme, "case") ? "end" : NULL;
    char symbol = lexeme.kind == LEXEME_SYMBOL ? lexeme.text.data[0] : '\0';
    return symbol == '(' ? ")" : symbol == '[' ? "]" : symbol == '{' ? "}" : NULL;
}

static bool is_double_quoted(Lexeme lexeme)
{
    return lexeme.kind == LEXEME_NAME && lexeme.text.data[0] == '"';
}

/* Pairs the brackets as it goes. A text that was cut short is given the closing brackets that it lacks. */
Status span_of_text(TokenSpan *out, Text text, Arena *arena, Error *error)
{
    SyntaxReader *reader = NULL;
    LIST_OF(size_t) open = {0};
    ALLOC(reader, 1, arena, error);
    *reader = (SyntaxReader){.arena = arena, .error = error};
    for (Lexeme previous = {0}, next = lexeme_next(text, previous); next.kind != LEXEME_END || open.count;) {
        size_t number = reader->tokens.count;
        const char *closer = open.count ? closer_of(reader->tokens.items[open.items[open.count - 1]].lexeme) : NULL;
        bool closes = closer && lexeme_is(next, closer);
        if (closer && !closes && (next.kind == LEXEME_END || lexeme_is(next, ")"))) {
            Lexeme supplied = {.kind = LEXEME_SYMBOL, .text = text_of(closer)};
            PUSH(reader->tokens, arena, error, (PairedLexeme){.lexeme = supplied, .partner = number});
            reader->tokens.items[open.items[--open.count]].partner = number;
            continue;
        }
        PUSH(reader->tokens, arena, error, (PairedLexeme){.lexeme = next, .partner = number});
        if (closes)
            reader->tokens.items[open.items[--open.count]].partner = number;
        else if (closer_of(next))
            PUSH(open, arena, error, number);
        reader->quotes_names |= (is_double_quoted(next) && lexeme_is(previous, ". from join as where and")) ||
                                (is_double_quoted(previous) && lexeme_is(next, ". ="));
        previous = next;
        next = lexeme_next(text, next);
    }
    *out = (TokenSpan){.reader = reader, .end = reader->tokens.count};
    return STATUS_OK;
}

TokenSpan span_take(TokenSpan *span)
{
    if (span_is_empty(*span))
        return *span;
    size_t partner = span->reader->tokens.items[span->at].partner;
    TokenSpan inside = {.reader = span->reader, .at = span->at + 1, .end = partner};
    span->at = partner + 1;
    return inside;
}

bool span_accept(TokenSpan *span, const char *words)
{
    bool is_there = span_at(*span, words);
    if (is_there)
        span_take(span);
    return is_there;
}

TokenSpan span_take_until(TokenSpan *span, const char *words)
{
    TokenSpan passed = *span;
    while (!span_is_empty(*span) && !span_at(*span, words)) {
        bool is_dot = span_at(*span, ".");
        span_take(span);
        if (is_dot)
            span_take(span);
    }
    passed.end = span->at;
    return passed;
}

TokenSpan span_take_item(TokenSpan *span)
{
    TokenSpan item = span_take_until(span, ",");
    span_take(span);
    return item;
}

bool span_at_name(TokenSpan span)
{
    Lexeme next = span_peek(span, 0);
    return next.kind == LEXEME_NAME || (next.kind == LEXEME_WORD && !lexeme_is_keyword(next));
}

Status span_take_text(const char **out, TokenSpan *span)
{
    Lexeme next = span_peek(*span, 0);
    char *text = NULL;
    ALLOC_RAW(text, next.text.size + 1, span->reader->arena, span->reader->error);
    *out = lexeme_spelling(text, next).data;
    span_take(span);
    return STATUS_OK;
}

Status span_take_path(StringList *out, TokenSpan *span)
{
    for (*out = (StringList){0};;) {
        const char *name = NULL;
        TRY(span_take_text(&name, span));
        PUSH(*out, span->reader->arena, span->reader->error, name);
        size_t dots = 0; /* T-SQL has database..table */
        while (dots < 2 && lexeme_is(span_peek(*span, dots), "."))
            dots++;
        LexemeKind kind = span_peek(*span, dots).kind;
        if (!dots || (kind != LEXEME_WORD && kind != LEXEME_NAME))
            return STATUS_OK;
        span->at += dots;
    }
}

bool span_at_query(TokenSpan span)
{
    for (int depth = 0; depth < MAX_LOGGED_NESTING && span_at(span, "("); depth++) {
        TokenSpan inside = span_take(&span);
        if (!span_is_empty(span) && !span_at(span, "union intersect except minus order limit"))
            return false;
        span = inside;
    }
    return span_at(span, "select with from values");
}

Status span_enter(TokenSpan span)
{
    if (++span.reader->depth > MAX_LOGGED_NESTING)
        return FAIL(span.reader->error, STATUS_INVALID, "it is nested over %d deep", MAX_LOGGED_NESTING);
    return STATUS_OK;
}
