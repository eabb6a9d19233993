/* A cursor over tokens, with the parts of the grammar that expressions and statements share.
 * Copy a Parser to remember a place, and assign it back to return there. All results are copied into its arena.
 */
#pragma once

#include "expr/lexer.h"
#include "expr/tree.h"

typedef struct Parser Parser;

struct Parser {
    Text source;
    Token token;         /* the next one to be taken */
    TextPlace place;     /* of that token */
    size_t previous_end; /* the offset just past the last one taken */
    int depth;
    Arena *arena;
    Error *error;
    /* Called at the SELECT, VALUES or WITH after an expression's "(". It parses the query up to, but not including, its
     * ")". The result comes back in ExprEnv.plan_subquery. When NULL, subqueries are refused.
     */
    Status (*parse_subquery)(Parser *parser, const void **query);
};

Parser parser_on(Text source, Arena *arena, Error *error);
void parser_advance(Parser *parser);
/* The token `ahead` places after the next one. */
Token parser_peek(const Parser *parser, size_t ahead);
/* Goes on at the first token at or after `offset`, where nothing has been taken yet. */
void parser_skip_to(Parser *parser, size_t offset);
/* Moves past the "(" that is next and all up to its ")". */
void parser_skip_enclosed(Parser *parser);
/* Where the next token starts. */
size_t parser_offset(const Parser *parser);
/* The source from `offset` to the end of the last token taken. */
Text parser_text_since(const Parser *parser, size_t offset);

/* `words` is keywords or symbols, separated by single spaces: "(", "IF NOT EXISTS". All must match, or none is taken.
 */
bool parser_at(const Parser *parser, const char *words);
bool parser_accept(Parser *parser, const char *words);
MUST_CHECK Status parser_expect(Parser *parser, const char *words);

/* `return PARSE_FAIL(parser, "expected a table name");` gives PARSE_SYNTAX_ERROR with the next token's line and column
 * and the text there. PARSE_REFUSE is the same for what is valid in Spark but not supported.
 */
#define PARSE_FAIL(parser, ...) \
    (parser_set_error(parser, STATUS_INVALID, "PARSE_SYNTAX_ERROR", __VA_ARGS__), STATUS_INVALID)
#define PARSE_REFUSE(parser, ...) \
    (parser_set_error(parser, STATUS_UNSUPPORTED, "UNSUPPORTED_FEATURE", __VA_ARGS__), STATUS_UNSUPPORTED)
void parser_set_error(const Parser *parser, Status status, const char *error_class, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Call these around a rule that can contain itself. Past MAX_EXPR_DEPTH, entering fails. */
MUST_CHECK Status parser_enter(Parser *parser);
void parser_leave(Parser *parser);

/* Any word, keyword or not, or a name in backticks. */
bool parser_at_name(const Parser *parser);
MUST_CHECK Status parse_name(Parser *parser, const char **out);
/* a.b.`c d`. It stops before a "." that no name follows, as in t.* */
MUST_CHECK Status parse_path(Parser *parser, StringList *out);
/* One string literal or several in a row, joined, with escapes undone. There is a NUL after it, and maybe within. */
MUST_CHECK Status parse_text(Parser *parser, Text *out);
/* The same, refusing a NUL within. */
MUST_CHECK Status parse_string(Parser *parser, const char **out);
/* An optional sign and digits. */
MUST_CHECK Status parse_integer(Parser *parser, int64_t *out);
/* Any of Spark's names for a type. CHAR(n) and VARCHAR(n) are strings. Struct fields may have NOT NULL, and a COMMENT,
 * which goes into their metadata.
 */
MUST_CHECK Status parse_type(Parser *parser, const Type **out);

/* Stops at the first token that can't continue the expression. A lone * or t.* is an EXPR_STAR. */
MUST_CHECK Status parse_expr(Parser *parser, const Expr **out);
/* An expression that is the whole of `text`, such as a stored constraint. */
MUST_CHECK Status expr_parse(const Expr **out, Text text, Arena *arena, Error *error);
