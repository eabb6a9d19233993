/* Private to this folder: a statement's tokens, which the rules of the grammar take in spans. */
#pragma once

#include "querylog/syntax/tokens.h"
#include "querylog/syntax/tree.h"

typedef struct {
    Lexeme lexeme;
    size_t partner;             /* of a bracket or CASE that opens, the token that closes it; otherwise itself */
    const LoggedSelect *select; /* that starts here, once it has been parsed as a subquery */
} PairedLexeme;

typedef struct {
    LIST_OF(PairedLexeme) tokens;
    LoggedNames tables;
    LIST_OF(LoggedDefinition) defined; /* by the WITHs around what is being parsed */
    bool quotes_names;                 /* the statement surely puts names, and not strings, in double quotes */
    bool has_window;                   /* an OVER has been met in the present SELECT */
    int depth;
    Arena *arena;
    Error *error;
} SyntaxReader;

/* Tokens [at, end) of a reader. A bracket that opens within a span also closes there. */
typedef struct {
    SyntaxReader *reader;
    size_t at, end;
} TokenSpan;

static inline bool span_is_empty(TokenSpan span)
{
    return span.at >= span.end;
}

/* LEXEME_END past the span's end. */
static inline Lexeme span_peek(TokenSpan span, size_t ahead)
{
    return span.at + ahead < span.end ? span.reader->tokens.items[span.at + ahead].lexeme : (Lexeme){0};
}

/* `words` are alternatives, as for lexeme_is. */
static inline bool span_at(TokenSpan span, const char *words)
{
    return lexeme_is(span_peek(span, 0), words);
}

/* spans.c */

MUST_CHECK Status span_of_text(TokenSpan *out, Text text, Arena *arena, Error *error);
/* Moves past a token, or a bracket and all that it holds. Gives what it holds. */
TokenSpan span_take(TokenSpan *span);
bool span_accept(TokenSpan *span, const char *words);
/* Moves up to the first of `words` outside brackets, or else to the end. Gives what was passed. */
TokenSpan span_take_until(TokenSpan *span, const char *words);
/* The same for a comma, which is passed too. */
TokenSpan span_take_item(TokenSpan *span);
bool span_at_name(TokenSpan span);
/* Takes what a word, a name or a string spells. */
MUST_CHECK Status span_take_text(const char **out, TokenSpan *span);
/* a.b.c. It stops before a dot that no name follows. */
MUST_CHECK Status span_take_path(StringList *out, TokenSpan *span);
/* Whether a query starts here, after any opening parentheses. */
bool span_at_query(TokenSpan span);
/* A rule that can contain itself calls this first, and afterwards lowers the reader's depth. */
MUST_CHECK Status span_enter(TokenSpan span);

/* conditions.c */

/* The whole span as an expression. */
MUST_CHECK Status read_expression(const Expr **out, TokenSpan span);
/* Expressions with commas between them. */
MUST_CHECK Status read_expressions(ExprList *out, TokenSpan span);
MUST_CHECK Status read_unknown(const Expr **out, TokenSpan span);
/* Operands joined by arithmetic. *out is NULL if that isn't what comes next. */
MUST_CHECK Status read_sum(const Expr **out, TokenSpan *span);

/* operands.c */

/* A literal, a column, a call or a bracket, with any casts after it. *out is NULL if none comes next. */
MUST_CHECK Status read_operand(const Expr **out, TokenSpan *span);
MUST_CHECK Status make_node(const Expr **out, SyntaxReader *reader, ExprKind kind, const char *name,
                            const Expr *const *args, size_t count);
#define MAKE_NODE(out, reader, kind, name, ...)                            \
    make_node(out, reader, kind, name, (const Expr *const[]){__VA_ARGS__}, \
              sizeof((const Expr *const[]){__VA_ARGS__}) / sizeof(const Expr *))
/* A cast to the type whose name is taken from `span`. */
MUST_CHECK Status read_cast(const Expr **out, const Expr *value, TokenSpan *span);

/* calls.c */

/* `name` is in lower case. */
MUST_CHECK Status read_call(const Expr **out, const char *name, TokenSpan arguments);
/* What follows INTERVAL. *out is NULL if it is none. */
MUST_CHECK Status read_interval(const Expr **out, TokenSpan *span);
/* The interval that a text such as "3 months" gives, or an unknown value. */
MUST_CHECK Status make_interval(const Expr **out, SyntaxReader *reader, Text text);
/* `name` is + or -. Other dialects add days to a timestamp, and intervals to a string. */
MUST_CHECK Status make_sum(const Expr **out, SyntaxReader *reader, const char *name, const Expr *left,
                           const Expr *right);

/* selects.c */

MUST_CHECK Status read_subquery(const LoggedSelect **out, TokenSpan span);

/* sources.c */

/* All that follows FROM. *out is NULL if that is nothing. */
MUST_CHECK Status read_sources(const LoggedSource **out, TokenSpan span);
/* A table, a subquery or a function, with its alias. *out is NULL if none comes next. */
MUST_CHECK Status read_source(LoggedSource **out, TokenSpan *span);
/* (a, b), if that is next. */
MUST_CHECK Status read_names(StringList *out, TokenSpan *span);
/* An inner join. */
MUST_CHECK Status make_join(LoggedSource **out, SyntaxReader *reader, const LoggedSource *left,
                            const LoggedSource *right);
