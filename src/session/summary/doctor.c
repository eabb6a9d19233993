/* The summary of CHECK STORE: a line for each probe, and then the errors. */
#include "session/summary/statements.h"

void summarize_doctor(ResultSummary *summary, const FinishedStatement *done)
{
    int64_t failed_count = 0;
    for (size_t i = 0; i < done->rows.count; i++)
        failed_count += part_of(finished_row(done, i), "error").vector != NULL;
    summary_line(summary, "Tried %s in %s: %s.", done->path, say_duration(summary, done->duration_ms),
                 failed_count ? say(summary, "%s failed", say_count(summary, failed_count, "check"))
                              : "everything that Shoal needs works");
    for (size_t i = 0; i < done->rows.count; i++) {
        ResultPart row = finished_row(done, i);
        const char *outcome = part_string(summary, row, "outcome");
        bool is_explained_below = !strcmp(outcome, "failed") || !strcmp(outcome, "warning");
        summary_cell(summary, "%s", part_string(summary, row, "check"));
        summary_cell(summary, "%s", outcome);
        if (!is_explained_below)
            summary_cell(summary, "%s", part_string(summary, row, "detail"));
        summary_end_row(summary);
    }
    for (size_t i = 0; i < done->rows.count; i++) {
        ResultPart row = finished_row(done, i);
        const char *check = part_string(summary, row, "check"), *detail = part_string(summary, row, "detail");
        const char *failure = part_string(summary, row, "error");
        if (!*failure && strcmp(part_string(summary, row, "outcome"), "warning") != 0)
            continue;
        summary_gap(summary);
        /* The first sentence says what is affected, and the rest what to change. */
        const char *remedy = strstr(detail, ". ");
        summary_line(summary, "%s: %.*s.", check, (int)(remedy ? (size_t)(remedy - detail) : strlen(detail)), detail);
        if (*failure)
            summary_item(summary, "%s", failure);
        if (remedy)
            summary_item(summary, "%s", remedy + 2);
    }
}
