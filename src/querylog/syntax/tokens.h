/* The tokens and statements of SQL in any common dialect. Nothing here fails, whatever the text is. */
#pragma once

#include "base/text.h"

typedef enum {
    LEXEME_END,
    LEXEME_WORD,        /* a keyword or a bare name */
    LEXEME_NAME,        /* "a", [a] or `a` */
    LEXEME_STRING,      /* 'a', N'a' or $$a$$ */
    LEXEME_NUMBER,      /* without a sign */
    LEXEME_PLACEHOLDER, /* ?, $1, :a, @a, %s, %(a)s, ${a} or {{a}}; also a string whose value isn't known */
    LEXEME_SYMBOL,
} LexemeKind;

typedef struct {
    LexemeKind kind;
    bool starts_line;
    Text text; /* as written, with its quotes */
} Lexeme;

/* The token after `previous`, which is zeroed at the start. Comments are skipped. */
Lexeme lexeme_next(Text source, Lexeme previous);
/* Whether it is one of some lower-case keywords or symbols, which have single spaces between them. */
bool lexeme_is(Lexeme lexeme, const char *words);
/* Whether it is a word that goes on with an expression, such as AND, or a word that starts a clause. */
bool lexeme_is_keyword(Lexeme lexeme);
/* What a word, a name or a string spells. `out` has room for the token and a NUL. */
Text lexeme_spelling(char *out, Lexeme lexeme);
/* Whether `word` is among lower-case `words`, in any case. */
bool word_is_among(Text word, const char *words);

typedef enum {
    LOGGED_QUERY,  /* it may read a table */
    LOGGED_FILTER, /* it starts with no known verb, so it may be a bare filter */
    LOGGED_OTHER,  /* SET, COMMIT and the like */
} LoggedKind;

typedef struct {
    LoggedKind kind;
    Text text;      /* from its first token to its last; empty when there are no more statements */
    uint64_t hash;  /* of its tokens */
    uint64_t shape; /* the same without its literals */
} LoggedStatement;

/* The first statement of `source`. */
LoggedStatement statement_find(Text source);

/* What follows a statement that was found in `source`. */
static inline Text statement_rest(Text source, LoggedStatement found)
{
    const char *end = found.text.data + found.text.size;
    return (Text){end, (size_t)(source.data + source.size - end)};
}
