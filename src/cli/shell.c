#include "shell.h"

#include <editline/readline.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "signals.h"

enum { HISTORY_ENTRIES = 1000 };

static const char KEYWORDS[] =
    "ADVISE\nALTER\nCHECK\nCLONE\nCLUSTER\nCONVERT\nCOPY\nCREATE\nDELETE\nDESCRIBE\nDETAIL\nDISTINCT\nDROP\nEXPLAIN\nFR"
    "OM\nGR"
    "OUP\n"
    "HEALTH\nHISTORY\nINSERT\nINTO\nLIMIT\nMAINTAIN\nMATCHED\nMERGE\nOPTIMIZE\nORDER\nOVERWRITE\nPARTITIONED\nPARTITION"
    "S\n"
    "REORG\nREPLACE\nRESET\nRESTORE\nSELECT\nSET\nSHALLOW\nSHOW\nTABLE\nTBLPROPERTIES\nTRUNCATE\nUPDATE\nUSING\n"
    "VACUUM\nVALUES\nVERSION\nVORDER\nWHERE\nZORDER\n";

/* libedit's callbacks have no argument to find these by. */
static shoal_session *completing;
static char *words, *history_path;
static const char *next_word;

static int append_text(void *file, const void *data, size_t size_bytes)
{
    return fwrite(data, 1, size_bytes, file) != size_bytes;
}

/* Each as a line of CSV. A name is what comes before a comma, or after a schema's. */
static void list_words(void)
{
    static const char *const LISTS[] = {"SHOW TABLES", "SHOW SCHEMAS", "SET"};
    size_t size = 0;
    free(words);
    next_word = words = NULL;
    FILE *file = open_memstream(&words, &size);
    if (!file)
        return;
    fputs(KEYWORDS, file);
    for (size_t i = 0; i < sizeof LISTS / sizeof *LISTS; i++) {
        struct ArrowArrayStream rows;
        if (!shoal_execute(completing, LISTS[i], NULL, &rows, NULL))
            shoal_write(completing, &rows, SHOAL_FORMAT_CSV, append_text, file, NULL);
    }
    next_word = fclose(file) ? NULL : words;
}

static char *complete_word(const char *start, int is_repeat)
{
    if (!is_repeat)
        list_words();
    while (next_word && *next_word) {
        const char *word = next_word;
        size_t size = strcspn(word, ",\r\n");
        next_word += size + (word[size] != '\0');
        if (size && size >= strlen(start) && !strncasecmp(word, start, strlen(start)))
            return strndup(word, size);
    }
    return NULL;
}

/* With no word to offer, libedit offers file names. */
static char **complete(const char *start, int first, int end)
{
    (void)first, (void)end;
    return rl_completion_matches(start, complete_word);
}

/* The wheel's ncurses names the folders of its database unlike a system's, and so has a database of its own. */
static void find_terminals(void)
{
#ifdef SHOAL_BUNDLED
    char *program = realpath("/proc/self/exe", NULL), *folder = NULL;
    if (program &&
        asprintf(&folder, "%.*s/../shoal/data/terminfo", (int)(strrchr(program, '/') - program), program) > 0) {
        (void)setenv("TERMINFO_DIRS", folder, 1);
        free(folder);
    }
    free(program);
#endif
}

void shell_begin(shoal_session *session)
{
    completing = session;
    (void)setlocale(LC_CTYPE, "");
    find_terminals();
    rl_readline_name = "shoal";
    rl_attempted_completion_function = complete;
    using_history();
    stifle_history(HISTORY_ENTRIES);
    if (!getenv("HOME") || asprintf(&history_path, "%s/.shoal_history", getenv("HOME")) < 0)
        history_path = NULL;
    if (history_path)
        read_history(history_path);
    printf("Shoal %s. End a statement with a semicolon, and leave with Ctrl-D.\n", shoal_version());
}

/* Ctrl-C drops what has been typed. */
char *shell_read(void)
{
    char *script = NULL;
    while (!script || !shoal_is_complete(script)) {
        char *line = readline(script ? "  ...> " : "shoal> "), *longer = NULL;
        bool has_ended = line ? !script && (!strcmp(line, "exit") || !strcmp(line, "quit")) : !signals_take_interrupt();
        if (!line)
            putchar('\n');
        if (line && !has_ended && asprintf(&longer, "%s%s%s", script ? script : "", script ? "\n" : "", line) < 0)
            longer = NULL;
        free(line);
        free(script);
        script = longer;
        if (has_ended)
            return NULL;
    }
    if (*script && !strcasestr(script, "shoal.storage.")) /* which may hold a secret */
        add_history(script);
    return script;
}

void shell_end(void)
{
    if (history_path)
        write_history(history_path);
    free(history_path);
    free(words);
}
