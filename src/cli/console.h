/* Standard output and error: results, notices, errors, and a progress bar that gives way to all three. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "shoal.h"

typedef struct {
    pthread_mutex_t lock; /* progress comes from any thread while a result is being written */
    bool quiet;
    bool is_beside_summary; /* notices go where a summary will, so those that it repeats are left out */
    bool wants_bar, bar_is_drawn;
    bool results_on_terminal, result_has_begun;
    const char *stage;
    int64_t stage_began_ms, drawn_ms;
    int write_errno; /* of the write to standard output that failed */
} Console;

/* A quiet one shows no notices and no progress. */
void console_init(Console *console, bool quiet, bool shows_summaries);
void console_notice(Console *console, const shoal_event *notice);

/* Two of the library's callbacks; their context is the Console. */
void console_progress(void *context, const char *stage, uint64_t done, uint64_t total);
int console_write(void *context, const void *data, size_t size_bytes);

/* Takes the bar away. */
void console_end_statement(Console *console);
/* With a `script`, also shows the error's place in it. */
void console_error(Console *console, const shoal_error *error, const char *script);
