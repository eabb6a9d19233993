/* The command line: its commands and options, as tables that both the parser and the help read. */
#pragma once

#include <stdbool.h>

#include "shoal.h"

typedef enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_CONFLICT = 3 } ExitCode;
#define EXIT_CODES_TEXT "0 done, 1 a statement failed, 2 bad usage, 3 a concurrent writer won."

typedef enum {
    COMMAND_SQL,
    COMMAND_OPTIMIZE,
    COMMAND_VACUUM,
    COMMAND_DESCRIBE,
    COMMAND_HISTORY,
    COMMAND_CHECK,
    COMMAND_HEALTH,
    COMMAND_ADVISE,
    COMMAND_MAINTAIN,
    COMMAND_DOCTOR,
    COMMAND_GENERATE,
    COMMAND_COUNT,
    COMMAND_NONE = COMMAND_COUNT,
} CommandId;

typedef enum {
    OPTION_FILE,
    OPTION_PARAM,
    OPTION_CLUSTER_BY,
    OPTION_RANKED,
    OPTION_UPGRADE_PROTOCOL,
    OPTION_UNPARTITION,
    OPTION_ZORDER_BY,
    OPTION_VORDER,
    OPTION_FULL,
    OPTION_WHERE,
    OPTION_TARGET_SIZE,
    OPTION_RETAIN_HOURS,
    OPTION_LITE,
    OPTION_LIMIT,
    OPTION_HTML,
    OPTION_BESIDE,
    OPTION_QUERIES,
    OPTION_TEXT_COLUMN,
    OPTION_COUNT_COLUMN,
    OPTION_DURATION_COLUMN,
    OPTION_START_COLUMN,
    OPTION_TIMESTAMP_FORMAT,
    OPTION_ENCODING,
    OPTION_ESCAPE,
    OPTION_LOGGED_AS,
    OPTION_INCLUDE,
    OPTION_EXCLUDE,
    OPTION_BUDGET,
    OPTION_TIME_LIMIT,
    OPTION_KEEP_VORDER,
    OPTION_VACUUM,
    OPTION_DRY_RUN,
    OPTION_WAREHOUSE,
    OPTION_CONF,
    OPTION_FORMAT,
    OPTION_OUTPUT,
    OPTION_VERBOSE,
    OPTION_LOG,
    OPTION_QUIET,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
} FlagId;

typedef struct {
    const char *name, *operands, *summary, *details, *examples;
} Command;

typedef struct {
    const char *name;
    const char *short_name; /* NULL when there is none */
    const char *value_name; /* NULL for a switch */
    unsigned commands;      /* a bit for each command that takes it; 0 when all do */
    const char *help;
} Flag;

extern const Command COMMANDS[COMMAND_COUNT];
extern const Flag OPTIONS[OPTION_COUNT];

typedef struct {
    bool excludes;
    const char *text;
} TablePattern;

typedef enum { LOG_NONE, LOG_TEXT, LOG_JSON } JobLogFormat;

/* The strings are argv's. */
typedef struct {
    CommandId command;
    const char *operand;              /* the statements or the table; NULL when not given */
    const char *values[OPTION_COUNT]; /* NULL when not given, and empty for a switch that was */
    const char **settings;            /* each --conf, as KEY=VALUE */
    size_t setting_count;
    TablePattern *patterns; /* each --include and --exclude */
    size_t pattern_count;
    const char **parameters; /* each --param, as NAME=VALUE, and then NULL */
    size_t parameter_count;
    shoal_format format, output_format;
    JobLogFormat log_format;
} Arguments;

/* On bad usage, says what is wrong and returns false. `out` is to be released either way. */
bool arguments_parse(Arguments *out, int argc, char **argv);
void arguments_release(Arguments *arguments);

/* Whether a script or a path has a storage option, or a URL with a credential in it or beside it. */
bool may_hold_secret(const char *text);

/* Says why nothing can be run: as a line of the log, if there is one. */
void refuse_to_run(const Arguments *arguments, const char *message);
/* Says what is wrong with the command line, and where its help is. Returns false. */
bool bad_usage(const Arguments *arguments, const char *format, ...) __attribute__((format(printf, 2, 3)));
