/* The library makes one callback at a time, and none between statements, so nothing here needs a lock. A line is put
 * together in memory and written at once, so that the lines of jobs that share a file don't mix.
 */
#include "log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "signals.h"
#include "visible.h"

enum { PROGRESS_EVERY_MS = 10000 };

typedef struct {
    FILE *to;
    char *text;
    size_t size;
    bool is_json;
} LogLine;

static int64_t elapsed_ms(int64_t since_ms)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 - since_ms;
}

void log_init(Log *log, const Arguments *arguments)
{
    const char *operand = arguments->command == COMMAND_SQL ? NULL : arguments->operand;
    *log = (Log){.format = arguments->log_format,
                 .quiet = arguments->values[OPTION_QUIET] != NULL,
                 .operand = operand && !may_hold_secret(operand) ? operand : NULL};
}

/* Lines. Only JSON has fields besides the message, so the message says all that a person needs. */

static void put_string(LogLine *line, const char *key, const char *value)
{
    if (!line->is_json)
        return;
    fprintf(line->to, ",\"%s\":", key);
    put_json_string(line->to, value);
}

/* A negative number is null. */
static void put_number(LogLine *line, const char *key, int64_t value)
{
    if (line->is_json)
        fprintf(line->to, value < 0 ? ",\"%s\":null" : ",\"%s\":%" PRId64, key, value);
}

__attribute__((format(printf, 5, 6))) static void begin_line(LogLine *line, const Log *log, const char *event,
                                                             const char *table, const char *format, ...)
{
    char time[32], message[4096];
    struct timespec now;
    struct tm utc;
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    clock_gettime(CLOCK_REALTIME, &now);
    size_t size = strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    snprintf(time + size, sizeof time - size, ".%03dZ", (int)(now.tv_nsec / 1000000));

    *line = (LogLine){.is_json = log->format == LOG_JSON};
    line->to = open_memstream(&line->text, &line->size);
    line->to = line->to ? line->to : stderr;
    table = table ? table : log->operand;
    if (line->is_json) {
        fprintf(line->to, "{\"time\":\"%s\"", time);
        put_string(line, "event", event);
        put_string(line, "table", table);
        put_string(line, "operation", log->statement.has_started ? log->statement.operation : NULL);
        put_string(line, "message", message);
        return;
    }
    fprintf(line->to, "%s %-8s ", time, event);
    put_visible(line->to, table ? table : "-", table ? strlen(table) : 1, "");
    fputs(": ", line->to);
    put_visible(line->to, message, strlen(message), "");
}

static void end_line(LogLine *line)
{
    fputs(line->is_json ? "}\n" : "\n", line->to);
    if (line->to != stderr && fclose(line->to) == 0)
        fwrite(line->text, 1, line->size, stderr);
    free(line->text);
}

static void put_error(LogLine *line, const shoal_error *error)
{
    static const char *const STATUSES[] = {"ok", "invalid",  "notFound", "exists",    "corrupt", "unsupported",
                                           "io", "noMemory", "conflict", "cancelled", "internal"};
    if (!error)
        return;
    if (!line->is_json) {
        fprintf(line->to, *error->error_class ? ": [%s] " : ": %s", error->error_class);
        put_visible(line->to, error->message, strlen(error->message), "");
        if (error->line > 1 || error->column > 1)
            fprintf(line->to, " (at line %u, column %u)", error->line, error->column);
        return;
    }
    fprintf(line->to, ",\"error\":{\"status\":\"%s\"", STATUSES[error->status]);
    put_string(line, "class", *error->error_class ? error->error_class : NULL);
    put_string(line, "message", error->message);
    put_number(line, "line", error->line ? (int64_t)error->line : -1);
    put_number(line, "column", error->line ? (int64_t)error->column : -1);
    fputc('}', line->to);
}

/* Progress */

typedef struct {
    char text[24];
} ShareText;

static ShareText share_done(const Activity *activity)
{
    ShareText share = {""};
    if (activity->total)
        snprintf(share.text, sizeof share.text, " (%d%% done)",
                 (int)(100 * (double)activity->done / (double)activity->total));
    return share;
}

static void put_activity(LogLine *line, const Activity *activity)
{
    put_string(line, "stage", activity->stage);
    put_number(line, "done", activity->stage ? (int64_t)activity->done : -1);
    put_number(line, "total", activity->total ? (int64_t)activity->total : -1);
}

static bool is_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void keep_string(char **kept, const char *string)
{
    free(*kept);
    *kept = string ? strdup(string) : NULL;
}

static void follow_progress(Log *log, const shoal_event *event)
{
    bool is_own = !event->is_one_of_many;
    Activity *activity = is_own ? &log->statement.own : &log->statement.inner;
    bool is_new = !is_same(activity->stage, event->text) || !is_same(activity->table, event->table);
    if (is_new)
        keep_string(&activity->table, event->table);
    activity->stage = event->text;
    activity->done = event->done;
    activity->total = event->total;
    if (!log->format || log->quiet || (!is_new && elapsed_ms(activity->logged_ms) < PROGRESS_EVERY_MS))
        return;
    LogLine line;
    activity->logged_ms = elapsed_ms(0);
    begin_line(&line, log, "progress", event->table, "%s%s", event->text, share_done(activity).text);
    put_activity(&line, activity);
    end_line(&line);
}

/* Events */

static void write_event(const Log *log, const shoal_event *event)
{
    LogLine line;
    if (event->kind == SHOAL_EVENT_START) {
        begin_line(&line, log, "start", event->table, "%s started", event->text);
    } else if (event->kind == SHOAL_EVENT_NOTICE && !log->quiet) {
        begin_line(&line, log, "notice", event->table, "%s", event->text);
    } else if (event->kind == SHOAL_EVENT_COMMIT) {
        begin_line(&line, log, "commit", event->table, "%s committed version %" PRId64, event->text, event->version);
        put_number(&line, "version", event->version);
    } else if (event->kind == SHOAL_EVENT_TABLE) {
        begin_line(&line, log, "table", event->table, "%s", event->text);
        put_string(&line, "outcome", event->text);
        put_error(&line, event->error);
    } else {
        return;
    }
    end_line(&line);
}

void log_event(Log *log, const shoal_event *event)
{
    FollowedStatement *statement = &log->statement;
    if (event->kind == SHOAL_EVENT_START) {
        statement->has_started = true;
        statement->started_ms = elapsed_ms(0);
        snprintf(statement->operation, sizeof statement->operation, "%s", event->text);
        keep_string(&statement->own.table, event->table);
    } else if (event->kind == SHOAL_EVENT_PROGRESS) {
        follow_progress(log, event);
    } else if (event->kind == SHOAL_EVENT_COMMIT) {
        statement->commit_count++;
        statement->version = event->version;
        keep_string(&statement->committed_table, event->table);
    } else if (event->kind == SHOAL_EVENT_COMMIT_IN_DOUBT) {
        statement->is_in_doubt = true;
    } else if (event->kind == SHOAL_EVENT_TABLE && !signals_name() && is_same(event->table, statement->inner.table)) {
        statement->inner.stage = NULL;
    }
    if (log->format)
        write_event(log, event);
}

/* The end */

void log_explain_cancel(const Log *log, shoal_error *error)
{
    const FollowedStatement *statement = &log->statement;
    const Activity *own = &statement->own, *inner = &statement->inner;
    size_t size = strlen(error->message);
    FILE *to = fmemopen(error->message + size, sizeof error->message - size, "w");
    if (!to)
        return;
    fprintf(to, ". %s came", signals_name() ? signals_name() : "That");
    if (!statement->has_started)
        fputs(" between statements", to);
    else if (!own->stage)
        fprintf(to, " while %s was running, before it had reported any progress", statement->operation);
    else
        fprintf(to, " while %s was %s%s", statement->operation, own->stage, share_done(own).text);
    if (inner->stage && inner->table)
        fprintf(to, ", and %s %.250s%s", inner->stage, inner->table, share_done(inner).text);

    if (statement->commit_count)
        fprintf(to, ". It had made %" PRId64 " commit%s version %" PRId64 " of %.250s", statement->commit_count,
                statement->commit_count > 1 ? "s, the last being" : ":", statement->version,
                statement->committed_table ? statement->committed_table : "a table");
    if (statement->is_in_doubt)
        fputs(". One commit may or may not have been made; see DESCRIBE HISTORY", to);
    else if (statement->has_started && !statement->commit_count)
        fputs(". It had committed nothing", to);
    if (log->script_commit_count)
        fputs(". What earlier statements committed stays", to);
    fclose(to);
    error->message[sizeof error->message - 1] = '\0';
}

static void write_end(const Log *log, const shoal_error *error)
{
    const FollowedStatement *statement = &log->statement;
    const char *outcome = !error ? "succeeded" : error->status == SHOAL_CANCELLED ? "cancelled" : "failed";
    int64_t duration_ms = statement->has_started ? elapsed_ms(statement->started_ms) : 0;
    bool is_own_commit = statement->commit_count && is_same(statement->committed_table, statement->own.table);
    LogLine line;
    if (statement->has_started)
        begin_line(&line, log, "end", statement->own.table, "%s %s after %.1f s", statement->operation, outcome,
                   (double)duration_ms / 1000);
    else
        begin_line(&line, log, "end", NULL, "%s", outcome);
    put_string(&line, "outcome", outcome);
    put_number(&line, "durationMs", duration_ms);
    put_number(&line, "numCommits", statement->is_in_doubt ? -1 : statement->commit_count);
    put_number(&line, "version", is_own_commit ? statement->version : -1);
    if (error && error->status == SHOAL_CANCELLED) {
        put_string(&line, "signal", signals_name());
        put_activity(&line, &statement->own);
    }
    put_error(&line, error);
    end_line(&line);
}

void log_end(Log *log, const shoal_error *error)
{
    if (log->format && (error || log->statement.has_started))
        write_end(log, error);
    log->script_commit_count += log->statement.commit_count;
    free(log->statement.own.table);
    free(log->statement.inner.table);
    free(log->statement.committed_table);
    memset(&log->statement, 0, sizeof log->statement);
}
