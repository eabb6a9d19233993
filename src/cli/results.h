/* The two results that the program looks into, besides printing them. */
#pragma once

#include <stdio.h>

#include "shoal.h"

typedef struct {
    struct ArrowArrayStream rows;
    int64_t failure_count;
} WatchedRows;

/* Makes `rows` count, in `watch`, those whose last column, `error`, is not NULL. */
void results_count_failures(struct ArrowArrayStream *rows, WatchedRows *watch);
/* Reads the rows to their end, for that count, and releases them. Returns 0 or an errno value. */
int results_skip(struct ArrowArrayStream *rows);
/* Writes the one string of `rows` to a file, and releases them. Returns 0 or an errno value. */
int results_save_text(struct ArrowArrayStream *rows, const char *path);
