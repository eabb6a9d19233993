/* A statement's result in a few lines for people, which the program and notebooks show in place of its rows.
 *
 * A summary is sentences, wrapped items, commands, and grids whose columns line up. Whatever is passed in is made
 * visible (base/visible.h), so a name or a path can't drive a terminal. Running out of memory is remembered and
 * reported by summary_finish, so the functions in between return nothing.
 */
#pragma once

#include "base/buffer.h"
#include "base/time.h"
#include "column/vector.h"

typedef struct ResultSummary ResultSummary;

MUST_CHECK Status summary_new(ResultSummary **out, const TimeZone *zone, Arena *arena, Error *error);
/* The text, in the arena. Each line ends with a line break. */
MUST_CHECK Status summary_finish(ResultSummary *summary, Text *out, Error *error);

/* A line at the margin, which is never wrapped. It ends any grid. */
void summary_line(ResultSummary *summary, const char *format, ...) PRINTF_LIKE(2, 3);
/* An empty line. */
void summary_gap(ResultSummary *summary);
/* An item of a list, which is wrapped at spaces. */
void summary_item(ResultSummary *summary, const char *format, ...) PRINTF_LIKE(2, 3);
/* Under an item, a command that a shell takes as it is shown: `shoal COMMAND OPERAND FLAGS`. Only the operand is
 * quoted. `flags` is empty, or begins with a space.
 */
void summary_command(ResultSummary *summary, const char *command, const char *operand, const char *flags);

/* A cell of a grid, at the left of its column or at the right. Rows may have different numbers of cells. */
void summary_cell(ResultSummary *summary, const char *format, ...) PRINTF_LIKE(2, 3);
void summary_right_cell(ResultSummary *summary, const char *format, ...) PRINTF_LIKE(2, 3);
void summary_end_row(ResultSummary *summary);
/* A whole row of two cells. */
void summary_fact(ResultSummary *summary, const char *label, const char *format, ...) PRINTF_LIKE(3, 4);

/* Words and figures. The strings last as long as the summary. */

const char *say(ResultSummary *summary, const char *format, ...) PRINTF_LIKE(2, 3);
/* `list`, a comma and `item`, or just one of them if the other is empty. */
const char *say_also(ResultSummary *summary, const char *list, const char *item);
/* "1,234" */
const char *say_number(ResultSummary *summary, int64_t number);
/* "1 file", "1,234 files" */
const char *say_count(ResultSummary *summary, int64_t count, const char *noun);
/* "1.5 GiB" */
const char *say_size(ResultSummary *summary, int64_t size_bytes);
/* "3 files (1.5 GiB)" */
const char *say_files(ResultSummary *summary, int64_t count, int64_t size_bytes);
/* "40 ms", "2.5 s", "3 min 20 s", "2 h 5 min" */
const char *say_duration(ResultSummary *summary, int64_t duration_ms);
/* "12%", "0.4%" */
const char *say_share(ResultSummary *summary, double share);
/* "2025-01-31 10:00:00", in the session's zone */
const char *say_time(ResultSummary *summary, int64_t time_us);

/* Reading a result. A row is a struct, so `part_integer(part_of(row, "metrics"), "numBins")` reaches into it. */

/* A value at any depth. `vector` is NULL for a member that is NULL or absent, which reads as 0, "" or no items. */
typedef struct {
    const Vector *vector;
    size_t row;
} ResultPart;

/* A struct's field, or a map's value for a string key. With a NULL `name`, here and below, the part itself. */
ResultPart part_of(ResultPart part, const char *name);
/* Of an array or a map. */
size_t part_count(ResultPart part);
/* An array's item, or a map's key. */
ResultPart part_item(ResultPart part, size_t number);
/* Also for a boolean, a timestamp, or a string of digits. */
int64_t part_integer(ResultPart part, const char *name);
double part_double(ResultPart part, const char *name);
const char *part_string(ResultSummary *summary, ResultPart part, const char *name);
/* An array of strings, with commas between them. */
const char *part_list(ResultSummary *summary, ResultPart part, const char *name);
