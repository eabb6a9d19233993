/* A program written against release 0.2.0, which calls the functions that its shoal.h added. It works in the current
 * folder.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shoal.h"

static shoal_error error;

static void check(int holds, int line)
{
    if (!holds) {
        fprintf(stderr, "program.c:%d does not hold. The last error was: %s\n", line, error.message);
        exit(1);
    }
}

#define CHECK(condition) check((condition) != 0, __LINE__)
#define OK(call) CHECK((call) == SHOAL_OK)

typedef struct {
    int starts, progresses, notices, tables, failed_tables;
    int64_t version;
} Seen;

static void on_event(void *context, const shoal_event *event)
{
    Seen *seen = context;
    int is_about_t = event->table && strstr(event->table, "/dbo/t");
    if (event->kind == SHOAL_EVENT_START)
        seen->starts += !strcmp(event->text, "OPTIMIZE");
    if (event->kind == SHOAL_EVENT_PROGRESS)
        seen->progresses += is_about_t && (!event->total || event->done <= event->total);
    if (event->kind == SHOAL_EVENT_NOTICE)
        seen->notices += is_about_t && event->is_in_summary;
    if (event->kind == SHOAL_EVENT_COMMIT && is_about_t && !strcmp(event->text, "OPTIMIZE"))
        seen->version = event->version;
    if (event->kind == SHOAL_EVENT_TABLE && event->is_one_of_many) {
        seen->tables += is_about_t && !event->error && !strcmp(event->text, "healthy");
        seen->failed_tables += event->error && event->error->status == SHOAL_CORRUPT;
    }
    CHECK(event->kind != SHOAL_EVENT_COMMIT_IN_DOUBT);
}

static void run(shoal_session *session, const char *script)
{
    for (size_t offset = 0; script[offset];)
        OK(shoal_execute(session, script, &offset, NULL, &error));
}

static void use_events(shoal_session *session)
{
    run(session, "CREATE TABLE t AS SELECT id FROM range(5); INSERT INTO t VALUES (5); CREATE TABLE broken (a INT)");
    FILE *commit = fopen("warehouse/dbo/broken/_delta_log/00000000000000000001.json", "w");
    CHECK(commit && fputs("not JSON\n", commit) >= 0 && !fclose(commit));

    Seen seen = {0};
    shoal_follow(session, on_event, &seen);
    run(session, "OPTIMIZE t; OPTIMIZE t; MAINTAIN 'warehouse'");
    shoal_follow(session, NULL, NULL);
    run(session, "OPTIMIZE t");
    CHECK(seen.starts == 2 && seen.progresses && seen.notices && seen.version == 2);
    CHECK(seen.tables == 1 && seen.failed_tables == 1);
}

static int has_summary(shoal_session *session, const char *statement)
{
    struct ArrowArrayStream rows;
    char *text = NULL;
    OK(shoal_execute(session, statement, NULL, &rows, &error));
    OK(shoal_summarize(&rows, &text, &error));
    rows.release(&rows);
    int has_text = text && *text;
    shoal_free(text);
    return has_text;
}

static int give_token(void *context, const char *table, char *answer, size_t answer_bytes)
{
    snprintf(answer, answer_bytes, "{\"token\": \"%s %s\", \"expires_at\": 4000000000}", (const char *)context,
             strrchr(table, '/') + 1);
    return 0;
}

/* Signing in with a token sends nothing. */
static void use_credentials(shoal_session *session)
{
    char *options = NULL;
    int64_t expires_at = 0;
    OK(shoal_set(session, "shoal.storage.endpoint", "https://127.0.0.1:1", &error));
    shoal_supply_table_credentials(session, give_token, "for");
    OK(shoal_storage_options(session, "gs://bucket/sales", &options, &expires_at, &error));
    CHECK(strstr(options, "\"for sales\"") && expires_at == 4000000000);
    shoal_free(options);
    shoal_supply_table_credentials(session, NULL, NULL);
}

int main(void)
{
    shoal_session *session = NULL;
    OK(shoal_open(&session, "warehouse", &error));
    use_events(session);
    CHECK(has_summary(session, "DESCRIBE HEALTH t") && !has_summary(session, "SELECT * FROM t"));
    use_credentials(session);
    shoal_close(session);
    puts("done");
    return 0;
}
