#include "run.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "console.h"
#include "log.h"
#include "results.h"
#include "script.h"
#include "shell.h"
#include "signals.h"

typedef struct {
    const Arguments *arguments;
    shoal_session *session;
    Console console;
    Log log;
    shoal_error error;
    char *script;
    size_t offset; /* of the next statement */
    bool has_result;
    bool is_aside;         /* the running statement only serves the command's own, so just its progress is told */
    bool is_lakehouse;     /* the operand is a folder of tables, and the result has a row for each */
    shoal_error not_table; /* why the operand was taken for such a folder, if that was a guess */
    WatchedRows watched;
    /* With -o, a result that later statements follow waits in this file, in case it turns out to be the last. */
    char *waiting_path;
} ScriptRun;

static shoal_status fail(ScriptRun *run, shoal_status status, const char *what, const char *why)
{
    run->error = (shoal_error){.status = status};
    snprintf(run->error.message, sizeof run->error.message, "%s: %s", what, why);
    return status;
}

static void follow(void *context, const shoal_event *event)
{
    ScriptRun *run = context;
    if (run->is_aside && event->kind != SHOAL_EVENT_PROGRESS)
        return;
    if (event->kind == SHOAL_EVENT_NOTICE)
        console_notice(&run->console, event);
    log_event(&run->log, event);
}

static shoal_status execute_aside(ScriptRun *run, const char *statement, struct ArrowArrayStream *result,
                                  shoal_error *error)
{
    run->is_aside = true;
    shoal_status status = shoal_execute(run->session, statement, NULL, result, error);
    run->is_aside = false;
    return status;
}

static shoal_status open_session(ScriptRun *run)
{
    const Arguments *arguments = run->arguments;
    shoal_status status = shoal_open(&run->session, arguments->values[OPTION_WAREHOUSE], &run->error);
    if (status)
        return status;
    shoal_listen(run->session, NULL, console_progress, &run->console);
    shoal_follow(run->session, follow, run);
    for (size_t i = 0; !status && i < arguments->parameter_count; i++) {
        const char *parameter = arguments->parameters[i], *value = strchr(parameter, '=') + 1;
        char *name = strndup(parameter, (size_t)(value - 1 - parameter));
        status = name ? shoal_bind_value(run->session, name, "string", value, strlen(value), &run->error)
                      : fail(run, SHOAL_NO_MEMORY, "--param", strerror(ENOMEM));
        free(name);
    }
    for (size_t i = 0; !status && i < arguments->setting_count; i++) {
        const char *setting = arguments->settings[i];
        size_t key_length = strcspn(setting, "=");
        char *key = strndup(setting, key_length);
        status = key ? shoal_set(run->session, key, setting + key_length + 1, &run->error)
                     : fail(run, SHOAL_NO_MEMORY, "--conf", strerror(ENOMEM));
        free(key);
    }
    return status;
}

static bool is_last_statement(const ScriptRun *run)
{
    return run->arguments->command != COMMAND_SQL || !run->script[run->offset];
}

static void drop_waiting_result(ScriptRun *run)
{
    if (run->waiting_path)
        unlink(run->waiting_path);
    free(run->waiting_path);
    run->waiting_path = NULL;
}

static shoal_status save_result(ScriptRun *run, struct ArrowArrayStream *result)
{
    const char *path = run->arguments->values[OPTION_OUTPUT];
    drop_waiting_result(run);
    if (!is_last_statement(run)) {
        char *waiting_path;
        if (asprintf(&waiting_path, "%s.%ld.tmp", path, (long)getpid()) < 0) {
            result->release(result);
            return fail(run, SHOAL_NO_MEMORY, path, strerror(ENOMEM));
        }
        path = run->waiting_path = waiting_path;
    }
    return shoal_write_file(run->session, result, run->arguments->output_format, path, &run->error);
}

static shoal_status finish_output_file(ScriptRun *run)
{
    const char *path = run->arguments->values[OPTION_OUTPUT];
    if (path && !run->has_result)
        follow(run, &(shoal_event){.kind = SHOAL_EVENT_NOTICE,
                                   .table = run->log.statement.own.table,
                                   .text = "no statement gave a result, so -o wrote no file"});
    if (run->waiting_path && rename(run->waiting_path, path) != 0)
        return fail(run, SHOAL_IO, path, strerror(errno));
    return SHOAL_OK;
}

static shoal_status print_result(ScriptRun *run, struct ArrowArrayStream *result, const char *summary)
{
    shoal_format format = run->arguments->format;
    if (run->has_result && format == SHOAL_FORMAT_TABLE)
        console_write(&run->console, "\n", 1); /* if this fails, so does what follows */
    if (!summary)
        return shoal_write(run->session, result, format, console_write, &run->console, &run->error);
    int code = results_skip(result);
    if (!code)
        code = console_write(&run->console, summary, strlen(summary));
    return code ? fail(run, code == ECANCELED ? SHOAL_CANCELLED : SHOAL_IO, "writing the result", strerror(code))
                : SHOAL_OK;
}

static bool shows_summaries(const Arguments *arguments)
{
    return arguments->format == SHOAL_FORMAT_TABLE && !arguments->values[OPTION_VERBOSE] &&
           !arguments->values[OPTION_OUTPUT];
}

/* NULL if the rows are to be shown. They also stand in for a summary that fails, since the statement has succeeded. */
static char *summarize(const ScriptRun *run, struct ArrowArrayStream *result)
{
    char *summary = NULL;
    if (shows_summaries(run->arguments))
        shoal_summarize(result, &summary, NULL);
    return summary;
}

/* For a command whose result has a last column of errors: what any error there means. Otherwise NULL. */
static const char *failure_in_rows(const ScriptRun *run)
{
    return run->is_lakehouse                           ? "some tables failed"
           : run->arguments->command == COMMAND_CHECK  ? "the table is damaged"
           : run->arguments->command == COMMAND_DOCTOR ? "some checks failed"
                                                       : NULL;
}

static shoal_status run_statement(ScriptRun *run)
{
    if (signals_check())
        return fail(run, SHOAL_CANCELLED, "cancelled", "the remaining statements were not run");

    /* Without an offset a second statement is refused, so an option's text can't add one. */
    size_t *offset = run->arguments->command == COMMAND_SQL ? &run->offset : NULL;
    struct ArrowArrayStream result;
    shoal_status status = shoal_execute(run->session, run->script, offset, &result, &run->error);
    if (status == SHOAL_NOT_FOUND && run->not_table.status)
        run->error = run->not_table; /* it is no folder of tables either, and that error says more */
    if (!status && result.release) {
        char *summary = summarize(run, &result);
        if (failure_in_rows(run))
            results_count_failures(&result, &run->watched);
        status =
            run->arguments->values[OPTION_OUTPUT] ? save_result(run, &result) : print_result(run, &result, summary);
        shoal_free(summary);
        run->has_result = true;
    }
    console_end_statement(&run->console);
    return status;
}

/* The statement that a command stands for is shown only for a fault in what its flags added after the table. */
static const char *script_to_show(const ScriptRun *run)
{
    if (run->arguments->command == COMMAND_SQL || !run->script || run->error.line != 1)
        return run->script;
    const char *quote = strpbrk(run->script, "`'");
    return quote && run->error.column > (size_t)(quote - run->script) + 1 ? run->script : NULL;
}

static ExitCode report_failure(ScriptRun *run)
{
    if (run->error.status == SHOAL_CANCELLED)
        log_explain_cancel(&run->log, &run->error);
    log_end(&run->log, &run->error);
    /* `shoal sql ... | head` needs no comment, unless it kept statements from running. */
    if (!run->log.format && (run->console.write_errno != EPIPE || !is_last_statement(run)))
        console_error(&run->console, &run->error, script_to_show(run));
    return run->error.status == SHOAL_CONFLICT ? EXIT_CONFLICT : EXIT_FAILED;
}

/* REFRESH TABLE does nothing but check that there is such a table. */
static bool is_missing(ScriptRun *run, const char *table)
{
    char *statement;
    struct ArrowArrayStream none;
    shoal_error error;
    if (asprintf(&statement, "REFRESH TABLE %s", table) < 0)
        return false;
    if (execute_aside(run, statement, &none, &error) == SHOAL_NOT_FOUND)
        run->not_table = error;
    free(statement);
    return run->not_table.status;
}

static ExitCode load_script(ScriptRun *run)
{
    if (run->arguments->command == COMMAND_SQL)
        return script_read(&run->script, run->arguments);
    char *table;
    run->is_lakehouse = run->arguments->command == COMMAND_MAINTAIN || run->arguments->pattern_count;
    if (run->is_lakehouse || run->arguments->command == COMMAND_DOCTOR)
        return script_compose(&run->script, run->arguments, NULL);
    if (shoal_table_reference(run->session, run->arguments->operand, &table, &run->error))
        return report_failure(run);
    run->is_lakehouse = (run->arguments->command == COMMAND_HEALTH || run->arguments->command == COMMAND_ADVISE) &&
                        is_missing(run, table);
    ExitCode code = script_compose(&run->script, run->arguments, run->is_lakehouse ? NULL : table);
    shoal_free(table);
    return code;
}

/* The script is DESCRIBE HEALTH. */
static shoal_status save_page(ScriptRun *run)
{
    const char *path = run->arguments->values[OPTION_HTML], *version = run->arguments->values[OPTION_BESIDE];
    char *statement;
    struct ArrowArrayStream page;
    if (asprintf(&statement, "%s AS HTML%s%s", run->script, version ? " BESIDE VERSION AS OF " : "",
                 version ? version : "") < 0)
        return fail(run, SHOAL_NO_MEMORY, path, strerror(ENOMEM));
    shoal_status status = execute_aside(run, statement, &page, &run->error);
    free(statement);
    int code = status ? 0 : results_save_text(&page, path);
    return code ? fail(run, SHOAL_IO, path, strerror(code)) : status;
}

static ExitCode run_script(ScriptRun *run)
{
    do {
        log_end(&run->log, NULL);
        if (run_statement(run))
            return report_failure(run);
    } while (!is_last_statement(run));
    if (finish_output_file(run) || (run->arguments->values[OPTION_HTML] && save_page(run)))
        return report_failure(run);
    if (run->watched.failure_count && fail(run, SHOAL_IO, failure_in_rows(run), "the result says how"))
        return report_failure(run);
    log_end(&run->log, NULL);
    return EXIT_DONE;
}

static ExitCode run_shell(ScriptRun *run)
{
    shell_begin(run->session);
    while (!signals_check() && (run->script = shell_read())) {
        run->offset = 0;
        run->has_result = false;
        run->log.script_commit_count = 0;
        run_script(run);
        signals_take_interrupt();
        free(run->script);
        run->script = NULL;
    }
    shell_end();
    return EXIT_DONE;
}

ExitCode run_command(const Arguments *arguments)
{
    ScriptRun run = {.arguments = arguments};
    console_init(&run.console, arguments->values[OPTION_QUIET] || arguments->log_format, shows_summaries(arguments));
    log_init(&run.log, arguments);

    bool is_shell = arguments->command == COMMAND_SQL && !arguments->operand && !arguments->values[OPTION_FILE] &&
                    isatty(STDIN_FILENO);
    ExitCode code = open_session(&run) ? report_failure(&run) : is_shell ? EXIT_DONE : load_script(&run);
    if (code == EXIT_DONE) {
        signals_watch(run.session);
        code = is_shell ? run_shell(&run) : run_script(&run);
        signals_forget();
    }
    drop_waiting_result(&run);
    free(run.script);
    shoal_close(run.session);
    return code;
}
