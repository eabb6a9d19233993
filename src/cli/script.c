#include "script.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static ExitCode out_of_memory(void)
{
    fputs("error: out of memory\n", stderr);
    return EXIT_FAILED;
}

static ExitCode unreadable(const Arguments *arguments, const char *name, const char *reason)
{
    char message[1024];
    snprintf(message, sizeof message, "cannot read statements from %s: %s", name, reason);
    refuse_to_run(arguments, message);
    return EXIT_USAGE;
}

static ExitCode read_file(char **out, const Arguments *arguments, FILE *file, const char *name)
{
    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    const size_t mark_size = strlen(BYTE_ORDER_MARK);

    size_t capacity = 0;
    ssize_t size = getdelim(out, &capacity, '\0', file);
    if (size > 0 && !(*out)[size - 1])
        return unreadable(arguments, name, "it holds a NUL byte; save it as UTF-8 text");
    if (!feof(file))
        return unreadable(arguments, name, strerror(errno));
    if (size <= 0) {
        free(*out);
        *out = strdup("");
        return *out ? EXIT_DONE : out_of_memory();
    }
    if (strncmp(*out, BYTE_ORDER_MARK, mark_size) == 0)
        memmove(*out, *out + mark_size, (size_t)size - mark_size + 1);
    return EXIT_DONE;
}

static ExitCode read_path(char **out, const Arguments *arguments, const char *path)
{
    if (!path || strcmp(path, "-") == 0)
        return read_file(out, arguments, stdin, "standard input");

    FILE *file = fopen(path, "r");
    if (!file)
        return unreadable(arguments, path, strerror(errno));
    ExitCode code = read_file(out, arguments, file, path);
    fclose(file);
    return code;
}

ExitCode script_read(char **out, const Arguments *arguments)
{
    if (!arguments->operand)
        return read_path(out, arguments, arguments->values[OPTION_FILE]);
    *out = strdup(arguments->operand);
    return *out ? EXIT_DONE : out_of_memory();
}

/* Text that lands inside a '...' literal has its quotes and backslashes escaped. */
static void put_text(FILE *sql, const char *text, size_t length, bool in_literal)
{
    for (size_t i = 0; i < length; i++) {
        if (in_literal && (text[i] == '\'' || text[i] == '\\'))
            fputc('\\', sql);
        fputc(text[i], sql);
    }
}

static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Writes the name at the start of `text` in backticks, and returns what follows it; NULL when there is no name. */
static const char *put_name(FILE *sql, const char *text, bool in_literal)
{
    const char *name = skip_space(text), *end;
    bool quoted = *name == '`';
    if (quoted) {
        end = strchr(++name, '`');
        while (end && end[1] == '`')
            end = strchr(end + 2, '`');
    } else {
        end = name + strcspn(name, ",.`");
        while (end > name && isspace((unsigned char)end[-1]))
            end--;
    }
    if (!end || end == name)
        return NULL;
    fputc('`', sql);
    put_text(sql, name, (size_t)(end - name), in_literal);
    fputc('`', sql);
    return skip_space(end + quoted);
}

/* Writes an option's "a, s.x, `odd,name`" with every name quoted, so that none can be taken for SQL. */
static bool put_columns(FILE *sql, const Arguments *arguments, FlagId option, bool in_literal)
{
    const char *rest = put_name(sql, arguments->values[option], in_literal);
    while (rest && (*rest == ',' || *rest == '.')) {
        fputc(*rest, sql);
        rest = put_name(sql, rest + 1, in_literal);
    }
    if (rest && !*rest)
        return true;
    return bad_usage(arguments, "%s needs columns such as day,address.city,`odd.name`, not '%s'", OPTIONS[option].name,
                     arguments->values[option]);
}

static void put_switch(FILE *sql, const Arguments *arguments, FlagId option, const char *words)
{
    if (arguments->values[option])
        fputs(words, sql);
}

static void put_literal(FILE *sql, const char *before, const char *text)
{
    fprintf(sql, "%s '", before);
    put_text(sql, text, strlen(text), true);
    fputc('\'', sql);
}

/* The library reads files, folders, globs and URLs. Anything else, such as a pipe, is read here as SQL. */
static bool put_query_log(FILE *sql, const Arguments *arguments)
{
    static const char *const NAMES[] = {"textColumn",      "countColumn", "durationColumn", "startColumn",
                                        "timestampFormat", "encoding",    "escape",         "loggedAs"};
    const char *path = arguments->values[OPTION_QUERIES];
    struct stat file;
    if (!path)
        return true;
    bool exists = strcmp(path, "-") != 0 && stat(path, &file) == 0;
    if (exists ? !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode) : !strpbrk(path, ":*?[{")) {
        char *queries = NULL;
        bool is_read = read_path(&queries, arguments, path) == EXIT_DONE;
        put_literal(sql, " FOR", is_read && queries ? queries : "");
        free(queries);
        return is_read;
    }
    put_literal(sql, " FOR QUERIES FROM", path);
    bool has_any = false;
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++) {
        if (!arguments->values[OPTION_TEXT_COLUMN + i])
            continue;
        fprintf(sql, "%s%s", has_any ? ", " : " OPTIONS (", NAMES[i]);
        put_literal(sql, " =", arguments->values[OPTION_TEXT_COLUMN + i]);
        has_any = true;
    }
    fputs(has_any ? ")" : "", sql);
    return true;
}

static bool put_optimize_options(FILE *sql, const Arguments *arguments)
{
    static const struct {
        FlagId flag;
        const char *name;
    } options[] = {{OPTION_CLUSTER_BY, "clusterBy"}, {OPTION_RANKED, "ranked"}, {OPTION_TARGET_SIZE, "targetSize"}};
    bool has_any = false;
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        const char *value = arguments->values[options[i].flag];
        if (!value)
            continue;
        fprintf(sql, "%s%s = '", has_any ? ", " : " WITH (", options[i].name);
        has_any = true;
        if (options[i].flag == OPTION_TARGET_SIZE)
            put_text(sql, value, strlen(value), true);
        else if (!put_columns(sql, arguments, options[i].flag, true))
            return false;
        fputc('\'', sql);
    }
    put_switch(sql, arguments, OPTION_UPGRADE_PROTOCOL, ", upgradeProtocol = true");
    put_switch(sql, arguments, OPTION_UNPARTITION, ", unpartition = true");
    fputs(has_any ? ")" : "", sql);
    return true;
}

static bool put_optimize(FILE *sql, const Arguments *arguments, const char *table)
{
    fprintf(sql, "OPTIMIZE %s", table);
    if (!put_query_log(sql, arguments) || !put_optimize_options(sql, arguments))
        return false;
    put_switch(sql, arguments, OPTION_FULL, " FULL");
    /* The predicate is SQL by nature. The line break keeps a comment at its end from swallowing DRY RUN. */
    if (arguments->values[OPTION_WHERE])
        fprintf(sql, " WHERE (%s\n)", arguments->values[OPTION_WHERE]);
    if (arguments->values[OPTION_ZORDER_BY]) {
        fputs(" ZORDER BY (", sql);
        if (!put_columns(sql, arguments, OPTION_ZORDER_BY, false))
            return false;
        fputc(')', sql);
    }
    put_switch(sql, arguments, OPTION_VORDER, " VORDER");
    put_switch(sql, arguments, OPTION_DRY_RUN, " DRY RUN");
    return true;
}

static void put_vacuum(FILE *sql, const Arguments *arguments, const char *table)
{
    fprintf(sql, "VACUUM %s", table);
    put_switch(sql, arguments, OPTION_LITE, " LITE");
    if (arguments->values[OPTION_RETAIN_HOURS])
        fprintf(sql, " RETAIN %s HOURS", arguments->values[OPTION_RETAIN_HOURS]);
    put_switch(sql, arguments, OPTION_DRY_RUN, " DRY RUN");
}

static void put_patterns(FILE *sql, const Arguments *arguments)
{
    for (size_t i = 0; i < arguments->pattern_count; i++)
        put_literal(sql, arguments->patterns[i].excludes ? " EXCLUDE" : " INCLUDE", arguments->patterns[i].text);
}

static bool put_lakehouse_health(FILE *sql, const Arguments *arguments)
{
    put_literal(sql, "DESCRIBE HEALTH UNDER", arguments->operand);
    put_patterns(sql, arguments);
    return !arguments->values[OPTION_BESIDE] || bad_usage(arguments, "--beside is for one table, not a folder of them");
}

static bool put_maintain(FILE *sql, const Arguments *arguments)
{
    put_literal(sql, "MAINTAIN", arguments->operand);
    if (!put_query_log(sql, arguments))
        return false;
    if (arguments->values[OPTION_BUDGET])
        put_literal(sql, " BUDGET", arguments->values[OPTION_BUDGET]);
    if (arguments->values[OPTION_TIME_LIMIT])
        put_literal(sql, " TIME LIMIT", arguments->values[OPTION_TIME_LIMIT]);
    put_patterns(sql, arguments);
    put_switch(sql, arguments, OPTION_KEEP_VORDER, " KEEP VORDER");
    put_switch(sql, arguments, OPTION_VACUUM, " VACUUM");
    put_switch(sql, arguments, OPTION_DRY_RUN, " DRY RUN");
    return true;
}

static bool put_advise(FILE *sql, const Arguments *arguments, const char *table)
{
    if (table)
        fprintf(sql, "ADVISE %s", table);
    else
        put_literal(sql, "ADVISE UNDER", arguments->operand);
    put_patterns(sql, arguments);
    return put_query_log(sql, arguments);
}

ExitCode script_compose(char **out, const Arguments *arguments, const char *table)
{
    size_t size;
    FILE *sql = open_memstream(out, &size);
    if (!sql)
        return out_of_memory();

    bool usable = true;
    if (arguments->command == COMMAND_OPTIMIZE)
        usable = put_optimize(sql, arguments, table);
    else if (arguments->command == COMMAND_VACUUM)
        put_vacuum(sql, arguments, table);
    else if (arguments->command == COMMAND_MAINTAIN)
        usable = put_maintain(sql, arguments);
    else if (arguments->command == COMMAND_HEALTH && !table)
        usable = put_lakehouse_health(sql, arguments);
    else if (arguments->command == COMMAND_DOCTOR)
        put_literal(sql, "CHECK STORE", arguments->operand);
    else if (arguments->command == COMMAND_CHECK)
        fprintf(sql, "CHECK TABLE %s", table);
    else if (arguments->command == COMMAND_ADVISE)
        usable = put_advise(sql, arguments, table);
    else
        fprintf(sql, "DESCRIBE %s %s",
                arguments->command == COMMAND_DESCRIBE ? "DETAIL" : COMMANDS[arguments->command].name, table);
    if (arguments->values[OPTION_LIMIT])
        fprintf(sql, " LIMIT %s", arguments->values[OPTION_LIMIT]);

    bool whole = !ferror(sql);
    if (fclose(sql) != 0 || !whole)
        return out_of_memory();
    return usable ? EXIT_DONE : EXIT_USAGE;
}
