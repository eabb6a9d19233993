#include "arguments.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "log.h"
#include "visible.h"

typedef struct {
    const char *name;
    shoal_format format;
} FormatName;

static const FormatName FORMATS[] = {
    {"table", SHOAL_FORMAT_TABLE}, {"csv", SHOAL_FORMAT_CSV}, {"json", SHOAL_FORMAT_JSON}, {0}};
static const FormatName EXTENSIONS[] = {{".parquet", SHOAL_FORMAT_PARQUET}, {".csv", SHOAL_FORMAT_CSV},
                                        {".json", SHOAL_FORMAT_JSON},       {".jsonl", SHOAL_FORMAT_JSON},
                                        {".ndjson", SHOAL_FORMAT_JSON},     {0}};

bool may_hold_secret(const char *text)
{
    static const char *const WORDS[] = {"secret", "token", "password", "credential", "key"};
    for (size_t i = 0; strstr(text, "://") && i < sizeof WORDS / sizeof *WORDS; i++) {
        if (strcasestr(text, WORDS[i]))
            return true;
    }
    for (const char *url = strstr(text, "://"); url; url = strstr(url + 1, "://")) {
        bool has_container = url - text >= 4 && (!strncasecmp(url - 4, "abfs", 4) || !strncasecmp(url - 4, "bfss", 4));
        const char *rest = url + strlen("://");
        if (strcspn(rest, has_container ? ":?" : ":?@") < strcspn(rest, "\n"))
            return true;
    }
    return strcasestr(text, "shoal.storage.") != NULL;
}

void refuse_to_run(const Arguments *arguments, const char *message)
{
    if (!arguments->log_format) {
        fputs("error: ", stderr);
        put_visible(stderr, message, strlen(message), "");
        fputc('\n', stderr);
        return;
    }
    Log log;
    shoal_error error = {.status = SHOAL_INVALID};
    snprintf(error.message, sizeof error.message, "%s", message);
    log_init(&log, arguments);
    log_end(&log, &error);
}

bool bad_usage(const Arguments *arguments, const char *format, ...)
{
    char message[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    refuse_to_run(arguments, message);
    if (arguments->log_format)
        return false;
    if (arguments->command == COMMAND_NONE)
        fputs("Try: shoal --help\n", stderr);
    else
        fprintf(stderr, "Try: shoal %s --help\n", COMMANDS[arguments->command].name);
    return false;
}

static bool find_format(shoal_format *out, const FormatName *names, const char *name)
{
    for (; name && names->name; names++) {
        if (strcasecmp(names->name, name) == 0) {
            *out = names->format;
            return true;
        }
    }
    return false;
}

static bool is_spelled(const char *name, const char *word, size_t length)
{
    return name && strlen(name) == length && memcmp(name, word, length) == 0;
}

/* A script may begin with a `-- comment`, which white space tells from an option. */
static bool looks_like_option(const char *word)
{
    return word[0] == '-' && word[1] && strcspn(word, "=") <= strcspn(word, " \t\r\n");
}

static bool take_parameter(Arguments *out, const char *value)
{
    size_t size = strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    if (!size || value[size] != '=')
        return bad_usage(out, "--param needs NAME=VALUE, with letters, digits or _ in the name, not '%.*s'",
                         (int)strcspn(value, "="), value);
    for (const char *const *earlier = out->parameters; *earlier; earlier++) {
        if (strncasecmp(*earlier, value, size + 1) == 0)
            return bad_usage(out, "--param %.*s is given twice", (int)size, value);
    }
    out->parameters[out->parameter_count++] = value;
    return true;
}

static JobLogFormat log_format_named(const char *name)
{
    return !strcasecmp(name, "text") ? LOG_TEXT : !strcasecmp(name, "json") ? LOG_JSON : LOG_NONE;
}

/* This is known before the rest is read, so that a fault anywhere is logged. */
static JobLogFormat find_log_format(char **argv)
{
    JobLogFormat format = LOG_NONE;
    for (char **word = argv; *word && strcmp(*word, "--") != 0; word++) {
        size_t length = strcspn(*word, "=");
        const char *value = (*word)[length] ? *word + length + 1 : word[1];
        if (value && is_spelled(OPTIONS[OPTION_LOG].name, *word, length))
            format = log_format_named(value);
    }
    return format;
}

/* Takes "--name", "--name=value" or "--name value" from argv[*at], and leaves *at on the last word used. */
static bool take_option(Arguments *out, char **argv, int *at)
{
    const char *word = argv[*at];
    size_t length = strcspn(word, "=");
    FlagId id = 0;
    while (id < OPTION_COUNT && !is_spelled(OPTIONS[id].name, word, length) &&
           !is_spelled(OPTIONS[id].short_name, word, length))
        id++;
    if (id == OPTION_COUNT)
        return bad_usage(out, "unknown option %.*s", (int)length, word);

    const Flag *option = &OPTIONS[id];
    const char *value = "";
    if (option->value_name) {
        value = word[length] ? word + length + 1 : argv[++*at];
        if (!value || !*value || (!word[length] && value[0] == '-' && value[1] == '-' && looks_like_option(value)))
            return bad_usage(out, "%.*s needs a value: %s", (int)length, word, option->value_name);
    } else if (word[length]) {
        return bad_usage(out, "%s takes no value", option->name);
    }

    if (id == OPTION_CONF) {
        if (value[0] == '=' || !strchr(value, '='))
            return bad_usage(out, "--conf needs KEY=VALUE, not '%s'", value);
        out->settings[out->setting_count++] = value;
    } else if (id == OPTION_INCLUDE || id == OPTION_EXCLUDE) {
        out->patterns[out->pattern_count++] = (TablePattern){.excludes = id == OPTION_EXCLUDE, .text = value};
    } else if (id == OPTION_PARAM) {
        if (!take_parameter(out, value))
            return false;
    } else if (id == OPTION_LOG && !log_format_named(value)) {
        return bad_usage(out, "--log is text or json, not '%s'", value);
    } else if (out->values[id] && option->commands && option->value_name) {
        /* A common option may be overridden, as after an alias; dropping a --where would widen the work. */
        return bad_usage(out, "%s is given twice", option->name);
    }
    out->values[id] = value;
    return true;
}

static bool take_operand(Arguments *out, const char *word)
{
    if (out->command != COMMAND_NONE) {
        if (out->operand)
            return bad_usage(out, "unexpected argument '%s'; put quotes around one that has spaces", word);
        out->operand = word;
        return true;
    }
    if (strcmp(word, "help") == 0) {
        out->values[OPTION_HELP] = "";
        return true;
    }
    for (CommandId id = 0; id < COMMAND_COUNT; id++) {
        if (strcmp(word, COMMANDS[id].name) == 0) {
            out->command = id;
            return true;
        }
    }
    return bad_usage(out, "unknown command '%s'", word);
}

static bool is_plain_number(const char *text)
{
    size_t whole = strspn(text, "0123456789");
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, "0123456789") : 0;
    return whole && !text[whole + (fraction ? fraction + 1 : 0)];
}

static bool check_values(Arguments *out)
{
    const char *const *values = out->values;
    if (values[OPTION_FORMAT] && !find_format(&out->format, FORMATS, values[OPTION_FORMAT]))
        return bad_usage(out, "--format is table, csv or json, not '%s'", values[OPTION_FORMAT]);
    if (values[OPTION_OUTPUT] && !find_format(&out->output_format, EXTENSIONS, strrchr(values[OPTION_OUTPUT], '.')))
        return bad_usage(out, "-o needs a name that ends in .parquet, .csv, .json, .jsonl or .ndjson, not '%s'",
                         values[OPTION_OUTPUT]);
    if (values[OPTION_LIMIT] && (!is_plain_number(values[OPTION_LIMIT]) || strchr(values[OPTION_LIMIT], '.')))
        return bad_usage(out, "--limit needs a whole number such as 10, not '%s'", values[OPTION_LIMIT]);
    if (values[OPTION_RETAIN_HOURS] && !is_plain_number(values[OPTION_RETAIN_HOURS]))
        return bad_usage(out, "--retain-hours needs a number such as 168, not '%s'", values[OPTION_RETAIN_HOURS]);
    return true;
}

static bool check_combination(const Arguments *out)
{
    const char *const *values = out->values;
    const char *command = COMMANDS[out->command].name;
    for (FlagId id = 0; id < OPTION_COUNT; id++) {
        if (values[id] && OPTIONS[id].commands && !(OPTIONS[id].commands >> out->command & 1))
            return bad_usage(out, "%s is not an option of shoal %s", OPTIONS[id].name, command);
    }
    if (out->command != COMMAND_SQL && (!out->operand || !*out->operand))
        return bad_usage(out, "shoal %s needs %s", command,
                         out->command < COMMAND_MAINTAIN ? "a table: a path or a name"
                                                         : COMMANDS[out->command].operands);
    if (out->command == COMMAND_ADVISE && !values[OPTION_QUERIES])
        return bad_usage(out, "shoal advise needs --queries FILE");
    for (FlagId id = OPTION_TEXT_COLUMN; id <= OPTION_LOGGED_AS; id++) {
        if (values[id] && !values[OPTION_QUERIES])
            return bad_usage(out, "%s goes with --queries", OPTIONS[id].name);
    }
    if (values[OPTION_BESIDE] && (!values[OPTION_HTML] || !is_plain_number(values[OPTION_BESIDE])))
        return bad_usage(out, "--beside takes a version's number, and goes with --html");
    if (values[OPTION_FILE] && out->operand)
        return bad_usage(out, "give either statements or -f FILE, not both");
    if (values[OPTION_CLUSTER_BY] && values[OPTION_ZORDER_BY])
        return bad_usage(out, "give either --cluster-by or --zorder-by, not both");
    if (values[OPTION_UPGRADE_PROTOCOL] && !values[OPTION_CLUSTER_BY])
        return bad_usage(out, "--upgrade-protocol goes with --cluster-by");
    if (values[OPTION_UNPARTITION] && !values[OPTION_CLUSTER_BY])
        return bad_usage(out, "--unpartition goes with --cluster-by");
    return true;
}

bool arguments_parse(Arguments *out, int argc, char **argv)
{
    *out = (Arguments){.command = COMMAND_NONE, .settings = (const char **)calloc((size_t)argc + 1, sizeof(char *))};
    out->log_format = find_log_format(argv);
    out->patterns = calloc((size_t)argc + 1, sizeof *out->patterns);
    out->parameters = (const char **)calloc((size_t)argc + 1, sizeof(char *));
    if (!out->parameters || !out->settings || !out->patterns)
        return bad_usage(out, "out of memory");

    bool options_ended = false;
    for (int at = 1; at < argc; at++) {
        if (!options_ended && strcmp(argv[at], "--") == 0)
            options_ended = true;
        else if (!options_ended && looks_like_option(argv[at]) ? !take_option(out, argv, &at)
                                                               : !take_operand(out, argv[at]))
            return false;
    }
    if (out->values[OPTION_HELP] || out->values[OPTION_VERSION] || out->command == COMMAND_NONE)
        return true;
    return check_combination(out) && check_values(out);
}

void arguments_release(Arguments *arguments)
{
    free((void *)arguments->settings);
    free((void *)arguments->parameters);
    free(arguments->patterns);
}
