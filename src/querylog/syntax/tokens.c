/* A log doesn't say which dialect it is in, and its texts may have been cut short. So where dialects disagree, what
 * stands around a character decides what it means, and an unclosed quote ends where its statement seems to.
 */
#include "querylog/syntax/tokens.h"

#include "base/hash.h"

#define QUERY_VERBS "select with insert update delete merge create replace explain cache copy exec execute"
#define OTHER_VERBS                                                                                                 \
    "set use show describe desc begin start commit rollback end drop alter grant revoke declare optimize vacuum "   \
    "analyze truncate refresh call pragma reset install load attach print dbcc deallocate discard checkpoint msck " \
    "uncache comment restore"

enum { MOST_PLACEHOLDER_BYTES = 256 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_';
}

static bool is_name_part(char c)
{
    return is_letter(c) || is_digit(c) || (uint8_t)c >= 0x80;
}

static char lower(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c | 0x20) : c;
}

static bool is_among(char c, const char *characters)
{
    return c && strchr(characters, c);
}

/* 0 past the end. */
static char peek(Text text, size_t at)
{
    return at < text.size ? text.data[at] : '\0';
}

static Text rest_of(Text text, size_t at)
{
    return (Text){text.data + at, text.size - at};
}

static bool is_no_break_space(Text text, size_t at)
{
    return peek(text, at) == '\xC2' && peek(text, at + 1) == '\xA0';
}

static size_t skip_name(Text text, size_t at)
{
    while ((is_name_part(peek(text, at)) || peek(text, at) == '$') && !is_no_break_space(text, at))
        at++;
    return at;
}

/* Just past the first `closing` at or after `at`; 0 when there is none. What `is_short` ends soon, on the same line. */
static size_t skip_past(Text text, size_t at, const char *closing, bool is_short)
{
    text.size = is_short ? MIN(text.size, at + MOST_PLACEHOLDER_BYTES) : text.size;
    for (; at < text.size && !(is_short && text.data[at] == '\n'); at++)
        if (text.data[at] == closing[0] && text_starts_with(rest_of(text, at), closing))
            return at + strlen(closing);
    return 0;
}

bool word_is_among(Text word, const char *words)
{
    for (const char *at = words; word.size; at++) {
        size_t i = 0;
        while (i < word.size && at[i] > ' ' && at[i] == lower(word.data[i]))
            i++;
        if (i == word.size && at[i] <= ' ')
            return true;
        for (at += i; *at > ' ';)
            at++;
        if (!*at)
            break;
    }
    return false;
}

bool lexeme_is(Lexeme lexeme, const char *words)
{
    return (lexeme.kind == LEXEME_WORD || lexeme.kind == LEXEME_SYMBOL) && word_is_among(lexeme.text, words);
}

bool lexeme_is_keyword(Lexeme lexeme)
{
    return lexeme_is(lexeme, "and or not in is as on by like ilike rlike between escape collate select from where "
                             "having case when then else end distinct all join using union over");
}

static bool ends_operand(Lexeme lexeme)
{
    if (lexeme.kind == LEXEME_SYMBOL)
        return lexeme_is(lexeme, ") ]");
    return lexeme.kind != LEXEME_END && (!lexeme_is_keyword(lexeme) || lexeme_is(lexeme, "end"));
}

static size_t skip_blanks(Text text, size_t at, bool *starts_line)
{
    while (at < text.size) {
        char c = text.data[at], next = peek(text, at + 1);
        size_t end = 0;
        if ((uint8_t)c <= ' ') {
            *starts_line |= c == '\n' || c == '\r';
            end = at + 1;
        } else if (c == '\xEF' && text_starts_with(rest_of(text, at), "\xEF\xBB\xBF")) {
            end = at + 3;
        } else if (is_no_break_space(text, at)) {
            end = at + 2;
        } else if ((c == '-' && next == '-') || (*starts_line && c == '#' && next == ' ')) {
            for (end = at; end < text.size && text.data[end] != '\n' && text.data[end] != '\r';)
                end++;
        } else if (c == '/' && next == '*') {
            if (!(end = skip_past(text, at + 2, "*/", false)))
                end = text.size;
        } else if (c == '%' && *starts_line) {
            size_t start = at + 1 + (next == '%'), name_end = skip_name(text, start);
            end = word_is_among((Text){text.data + start, name_end - start}, "sql") ? name_end : 0;
        }
        if (!end)
            break;
        at = end;
    }
    return at;
}

/* Spark writes 'it\'s', and T-SQL writes 'C:\'. */
static bool is_escape(Text text, size_t at)
{
    char after = peek(text, at + 2);
    return text.data[at] == '\\' &&
           (peek(text, at + 1) == '\\' || (peek(text, at + 1) == '\'' && (is_name_part(after) || after == '\'')));
}

/* Whether a statement seems to end at the line break `at`, which lies within quotes. */
static bool ends_statement(Text text, size_t at)
{
    size_t last = at - 1 - (text.data[at - 1] == '\r');
    Text word = {text.data + at + 1, skip_name(text, at + 1) - at - 1};
    return text.data[last] == ';' || word_is_among(word, "select go");
}

/* The end of the quoted token whose quote is at `at`. An unclosed one becomes a placeholder. */
static size_t skip_quoted(Text text, size_t at, LexemeKind *kind, bool holds_sql)
{
    char closing = text.data[at] == '[' ? ']' : text.data[at];
    *kind = closing == '\'' ? LEXEME_STRING : LEXEME_NAME;
    for (at++; at < text.size; at++) {
        char c = text.data[at];
        if (c == closing && peek(text, at + 1) != closing)
            return at + 1;
        if (c == '\n' && !holds_sql && (closing != '\'' || ends_statement(text, at)))
            break;
        at += c == closing || (closing == '\'' && is_escape(text, at));
    }
    *kind = LEXEME_PLACEHOLDER;
    while (is_among(text.data[at - 1], "; \r\n"))
        at--;
    return at;
}

static size_t skip_number(Text text, size_t at)
{
    for (;; at++) {
        char c = peek(text, at);
        bool is_exponent_sign = is_among(c, "+-") && lower(text.data[at - 1]) == 'e' && is_digit(peek(text, at + 1));
        if ((!is_name_part(c) && c != '.' && !is_exponent_sign) || is_no_break_space(text, at))
            return at;
    }
}

/* 0 when none starts here. */
static size_t skip_placeholder(Text text, size_t at, Lexeme previous)
{
    char c = text.data[at], next = peek(text, at + 1);
    if (c == '{' && (next == '{' || next == '%'))
        return skip_past(text, at, next == '{' ? "}}" : "%}", true);
    if ((is_among(c, "$#") && next == '{') || (c == '{' && peek(text, skip_name(text, at + 1)) == '}'))
        return skip_past(text, at, "}", true);
    if (c == '?' || (is_among(c, "$@") && (is_name_part(next) || next == '@')))
        return skip_name(text, at + 1 + (next == '@'));
    if (!is_among(c, ":%") || (ends_operand(previous) && !lexeme_is(previous, "interval limit date timestamp")))
        return 0;
    if (c == '%' && next == '(') {
        size_t end = skip_past(text, at, ")", true);
        return end ? skip_name(text, end) : 0;
    }
    return is_name_part(next) ? skip_name(text, at + 1) : 0;
}

/* T-SQL's [name], as opposed to a subscript or a list. */
static bool is_bracketed_name(Text text, size_t at, Lexeme previous)
{
    bool touches = previous.kind != LEXEME_END && previous.text.data + previous.text.size == text.data + at;
    if ((touches && ends_operand(previous)) || lexeme_is(previous, "in array"))
        return false;
    return !is_among(peek(text, at + 1), "']");
}

static size_t skip_token(Text text, size_t at, Lexeme previous, LexemeKind *kind)
{
    char c = text.data[at], next = peek(text, at + 1);
    size_t end = 0;
    if (next == '\'' && is_among(lower(c), "nerx")) {
        end = skip_quoted(text, at + 1, kind, lexeme_is(previous, "sp_executesql"));
        *kind = lower(c) == 'x' ? LEXEME_PLACEHOLDER : *kind;
        return end;
    }
    *kind = LEXEME_WORD;
    if (is_letter(c) || (uint8_t)c >= 0x80 || (c == '#' && (is_letter(next) || next == '#')))
        return skip_name(text, at + 1 + (next == '#'));
    *kind = LEXEME_NUMBER;
    if (is_digit(c) || (c == '.' && is_digit(next) && !ends_operand(previous)))
        return skip_number(text, at + 1);
    if (is_among(c, "'\"`") || (c == '[' && is_bracketed_name(text, at, previous)))
        return skip_quoted(text, at, kind, false);
    *kind = LEXEME_STRING;
    if (c == '$' && next == '$' && (end = skip_past(text, at + 2, "$$", true)))
        return end;
    *kind = LEXEME_PLACEHOLDER;
    if (is_among(c, "?$@:%{#") && (end = skip_placeholder(text, at, previous)))
        return end;
    *kind = LEXEME_SYMBOL;
    for (size_t size = MIN(text.size - at, 3); size > 1 && is_among(next, "=>:|<~"); size--)
        if (word_is_among((Text){text.data + at, size}, "<=> ->> <= >= <> != == :: || -> => << >> ~~"))
            return at + size;
    return at + 1;
}

Lexeme lexeme_next(Text source, Lexeme previous)
{
    Lexeme next = {.starts_line = !previous.text.data};
    size_t at = previous.text.data ? (size_t)(previous.text.data - source.data) + previous.text.size : 0;
    at = skip_blanks(source, at, &next.starts_line);
    size_t end = at < source.size ? skip_token(source, at, previous, &next.kind) : at;
    next.text = (Text){source.data + at, end - at};
    return next;
}

Text lexeme_spelling(char *out, Lexeme lexeme)
{
    Text text = lexeme.text;
    char closing = '\0';
    size_t size = 0;
    if (lexeme.kind == LEXEME_NAME || lexeme.kind == LEXEME_STRING) {
        size_t quote_size = text.data[0] == '$' ? 2 : 1, start = quote_size + is_letter(text.data[0]);
        closing = quote_size == 1 ? text.data[text.size - 1] : '\0';
        text = (Text){text.data + start, text.size - start - quote_size};
    }
    for (size_t at = 0; at < text.size; at++) {
        char next = peek(text, at + 1);
        at += next && (text.data[at] == closing || (closing == '\'' && text.data[at] == '\\' && is_among(next, "\\'")));
        out[size++] = text.data[at];
    }
    out[size] = '\0';
    return (Text){out, size};
}

/* ---- Statements ---- */

typedef struct {
    LoggedKind kind;
    size_t depth;
    bool awaits_query; /* it is a WITH, an INSERT or the like, whose query has not begun */
    bool is_preamble;  /* it is a SET or the like, which T-SQL lets a query follow on the same line */
} OpenStatement;

/* A column may be called `set` or `comment`, so what follows the first word matters too. */
static LoggedKind kind_of(Text source, Lexeme first)
{
    while (lexeme_is(first, "("))
        first = lexeme_next(source, first);
    if (lexeme_is(first, "select from sp_executesql"))
        return LOGGED_QUERY;
    LoggedKind kind = lexeme_is(first, QUERY_VERBS)   ? LOGGED_QUERY
                      : lexeme_is(first, OTHER_VERBS) ? LOGGED_OTHER
                                                      : LOGGED_FILTER;
    bool is_column = lexeme_is(lexeme_next(source, first), "= < > <= >= <> != . + not in is like between");
    return is_column ? LOGGED_FILTER : kind;
}

/* Whether a line that starts with `next` is a new statement, although no semicolon came before it. */
static bool starts_statement(const OpenStatement *open, Lexeme previous, Lexeme next)
{
    if (lexeme_is(next, "select"))
        return !lexeme_is(previous, "( union all except intersect minus distinct name as") &&
               (open->depth || !open->awaits_query);
    if (open->depth || !ends_operand(previous))
        return false;
    if (open->kind != LOGGED_FILTER)
        return !open->awaits_query && lexeme_is(next, "with insert update delete merge create declare exec");
    if (lexeme_is(next, "( not"))
        return previous.kind != LEXEME_WORD && previous.kind != LEXEME_NAME;
    return next.kind == LEXEME_NAME ||
           (next.kind == LEXEME_WORD && (!lexeme_is_keyword(next) || lexeme_is(next, "where")));
}

static bool is_separator(Text source, Lexeme lexeme)
{
    if (lexeme.kind == LEXEME_SYMBOL)
        return lexeme.text.data[0] == ';';
    if (!lexeme.starts_line || !lexeme_is(lexeme, "go"))
        return false;
    Lexeme next = lexeme_next(source, lexeme);
    return next.starts_line || next.kind == LEXEME_END || lexeme_is(next, ";");
}

static uint64_t hash_lexeme(Lexeme lexeme)
{
    uint64_t hash = 0;
    if (lexeme.kind != LEXEME_WORD)
        return hash_text(lexeme.text);
    for (size_t i = 0; i < lexeme.text.size; i++)
        hash = (hash ^ (uint8_t)lower(lexeme.text.data[i])) * 0x100000001b3U;
    return hash;
}

/* SQL Server and Fabric log a prepared query as (@p1 int, @p2 varchar(9))SELECT ... Gives what follows that list. */
static Lexeme skip_declarations(Text source, Lexeme first)
{
    if (!lexeme_is(first, "("))
        return first;
    Lexeme name = lexeme_next(source, first), next = lexeme_next(source, name);
    if (!text_starts_with(name.text, "@") || next.kind != LEXEME_WORD || lexeme_is_keyword(next))
        return first;
    for (size_t depth = 1; depth && next.kind != LEXEME_END && !lexeme_is(next, "; select");
         next = lexeme_next(source, next))
        depth += (size_t)lexeme_is(next, "(") - (size_t)lexeme_is(next, ")");
    return next;
}

LoggedStatement statement_find(Text source)
{
    Lexeme next = lexeme_next(source, (Lexeme){0});
    while (is_separator(source, next = skip_declarations(source, next)))
        next = lexeme_next(source, next);
    LoggedStatement found = {.kind = kind_of(source, next), .text.data = next.text.data};
    OpenStatement open = {.kind = found.kind,
                          .awaits_query = lexeme_is(next, "with insert create replace explain cache from"),
                          .is_preamble = found.kind == LOGGED_OTHER && lexeme_is(next, "set declare use begin")};
    for (bool is_in_literals = false; next.kind != LEXEME_END;) {
        Lexeme taken = next;
        char symbol = taken.kind == LEXEME_SYMBOL ? taken.text.data[0] : '\0';
        open.depth += (size_t)(symbol == '(') - (size_t)(symbol == ')' && open.depth);
        open.awaits_query = open.awaits_query && (open.depth || !lexeme_is(taken, "select values update delete merge"));
        uint64_t hash = hash_lexeme(taken);
        bool is_literal = taken.kind >= LEXEME_STRING && taken.kind <= LEXEME_PLACEHOLDER;
        /* Lists of any length have one shape. */
        is_in_literals = is_literal || (is_in_literals && symbol == ',');
        found.hash = hash_combine(found.hash, hash);
        found.shape = is_in_literals ? found.shape : hash_combine(found.shape, hash);
        found.text.size = (size_t)(taken.text.data - found.text.data) + taken.text.size;
        next = lexeme_next(source, taken);
        bool may_start = next.starts_line || (open.is_preamble && !open.depth);
        if (is_separator(source, next) || (may_start && starts_statement(&open, taken, next)))
            break;
    }
    return found;
}
