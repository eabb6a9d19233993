/* Follows what each statement does, so that a cancelled one can say how far it got. With --log it also writes that to
 * standard error, as timestamped lines.
 */
#pragma once

#include "arguments.h"

typedef struct {
    char *table; /* NULL when there is none */
    const char *stage;
    uint64_t done, total;
    int64_t logged_ms;
} Activity;

typedef struct {
    bool has_started;
    char operation[40];
    int64_t started_ms;
    Activity own;
    Activity inner; /* of a statement over many tables, the one that last reported progress */
    int64_t commit_count, version;
    char *committed_table;
    bool is_in_doubt;
} FollowedStatement;

typedef struct {
    JobLogFormat format;
    bool quiet;
    const char *operand; /* stands for the table until the library has found it */
    int64_t script_commit_count;
    FollowedStatement statement;
} Log;

void log_init(Log *log, const Arguments *arguments);
void log_event(Log *log, const shoal_event *event);
/* Adds to the error of a cancelled statement the signal, what the statement was doing, and what it had committed. */
void log_explain_cancel(const Log *log, shoal_error *error);
/* Ends a statement, or a run that failed outside of one. `error` is NULL for a success. */
void log_end(Log *log, const shoal_error *error);
