/* Syntax errors and errors in expressions know their place. The others come from code that has only a name: that of a
 * table, a column, a key, a property, a setting or an option. What such an error is about is what its format had a %s
 * for. So each of those is taken out of the message in turn, and looked for among the statement's names and strings,
 * and among the names within its strings, until one is found.
 *
 * A word may be both a table's name and a column's. The error's class then says which is meant. It also
 * says when the fault is in a later mention, as with a duplicate or a key, and when it is in a number.
 */
#include "session/culprit.h"

#include <strings.h>

#include "expr/lexer.h"

enum { MAX_CULPRIT_BYTES = sizeof((Error *)0)->message };

typedef struct {
    char name[MAX_CULPRIT_BYTES];
    bool is_table, is_number, wants_last;
    const char *found;
    int found_rank;
} CulpritSearch;

static bool is_name(Token token)
{
    return token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED_NAME;
}

static Token token_after(Text text, Token token)
{
    return lex_token(text, (size_t)(token.text.data + token.text.size - text.data));
}

static bool precedes_table(Token token)
{
    static const char *const WORDS[] = {"FROM",  "JOIN", "USING", "INTO",   "TABLE",  "UPDATE",  "OPTIMIZE",
                                        "CLONE", "LIKE", "USE",   "EXISTS", "VACUUM", "RESTORE", "ADVISE"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (token_is(token, WORDS[i]))
            return true;
    return false;
}

/* Messages give a table's name with its schema, and a path from the root. */
static bool is_sought(const CulpritSearch *search, const char *written)
{
    while (!strncmp(written, "./", 2) || !strncmp(written, "../", 3))
        written = strchr(written, '/') + 1;
    size_t size = strlen(written), name_size = strlen(search->name);
    size -= size > 1 && written[size - 1] == '/';
    if (!size || size > name_size)
        return false;
    const char *tail = search->name + name_size - size;
    return names_match(search->name, written) ||
           (!strncasecmp(tail, written, size) && (tail == search->name || tail[-1] == '/' ||
                                                  (search->is_table && tail[-1] == '.' && !strchr(search->name, '/'))));
}

static void consider(CulpritSearch *search, const char *written, const char *at, bool is_table, bool is_whole)
{
    int rank = 1 + 2 * (is_table == search->is_table) + is_whole;
    if (rank >= search->found_rank + !search->wants_last && is_sought(search, written)) {
        search->found = at;
        search->found_rank = rank;
    }
}

/* Tries a dotted name whole, and then each part. Gives its last token. */
static Token search_path(CulpritSearch *search, Text text, Token first, bool is_table)
{
    char path[MAX_CULPRIT_BYTES] = "";
    Token last = first;
    for (size_t size = 0; size + last.text.size + 2 <= sizeof path; path[size++] = '.') {
        token_name(path + size, last);
        consider(search, path + size, last.text.data, is_table, false);
        Token dot = token_after(text, last), next = token_after(text, dot);
        if (!token_is(dot, ".") || !is_name(next)) {
            consider(search, path, first.text.data, is_table, true);
            break;
        }
        size += strlen(path + size);
        last = next;
    }
    return last;
}

static void search_text(CulpritSearch *search, Text text, bool is_within_string)
{
    Token token = lex_token(text, 0), previous = {0};
    bool is_in_from = false;
    for (; token.kind != TOKEN_END && (is_within_string || !token_is(token, ";"));
         previous = token, token = token_after(text, token)) {
        is_in_from = token_is(token, "FROM") || (is_in_from && !token_is_reserved(token) && !token_is(token, "BY"));
        bool is_table = precedes_table(previous) || (is_in_from && token_is(previous, ","));
        bool is_verb = !is_within_string && !previous.text.data;
        if (search->is_number) {
            if (token.kind == TOKEN_NUMBER && text_equal(token.text, text_of(search->name)))
                search->found = token.text.data;
        } else if (is_name(token) && !is_verb) {
            token = search_path(search, text, token, is_table);
        } else if (token.kind == TOKEN_STRING && !is_within_string) {
            Text content = {token.text.data + 1, token.text.size - 2};
            char written[MAX_CULPRIT_BYTES] = "";
            copy_bytes(written, content.data, content.size < sizeof written ? content.size : 0);
            consider(search, written, token.text.data, is_table, true);
            search_text(search, content, true);
        }
    }
}

/* Takes the conversion at *format, and what it wrote at the start of `rest`. That ends where the format's next words
 * begin.
 */
static Text take_argument(const char **format, Text rest)
{
    *format += 1 + strspn(*format + 1, "0123456789.*+-#hljz");
    *format += **format != '\0';
    size_t words_size = strcspn(*format, "%");
    const char *end = words_size ? memmem(rest.data, rest.size, *format, words_size) : NULL;
    return (Text){rest.data, end ? (size_t)(end - rest.data) : rest.size};
}

static void search_part(CulpritSearch *search, Text statement, const Error *error, MessagePart part)
{
    const char *format = part.format, *message = error->message;
    size_t end = MIN(part.start + part.size, strlen(message));
    for (size_t at = part.start; !search->found && format && *format && at < end;) {
        if (*format != '%' || format[1] == '%') {
            format += 1 + (*format == '%');
            at++;
            continue;
        }
        bool is_suggestion = memmem(message + part.start, at - part.start, "did you mean", strlen("did you mean"));
        Text argument = take_argument(&format, (Text){message + at, end - at});
        at += argument.size;
        if ((format[-1] == 's') == search->is_number || is_suggestion)
            continue;
        copy_bytes(search->name, argument.data, argument.size);
        search->name[argument.size] = '\0';
        search_text(search, statement, false);
    }
}

static bool class_has(const Error *error, const char *words)
{
    return error->error_class && strstr(error->error_class, words);
}

const char *find_culprit(Text statement, const Error *error)
{
    CulpritSearch search = {.is_table = class_has(error, "TABLE_OR_VIEW") || class_has(error, "DELTA_TABLE") ||
                                        class_has(error, "PATH_"),
                            .wants_last = class_has(error, "DUPLICATE") || class_has(error, "COLUMN_ALREADY_EXISTS") ||
                                          class_has(error, "CLUSTERING") || class_has(error, "PARTITION_COLUMN"),
                            .is_number = class_has(error, "VERSION_NOT_FOUND") || class_has(error, "POS_OUT_OF_RANGE")};
    if (error->status == STATUS_CANCELLED || error->status == STATUS_CONFLICT)
        return NULL;
    search_part(&search, statement, error, error->cause);
    search_part(&search, statement, error, error->context);
    return search.found;
}
