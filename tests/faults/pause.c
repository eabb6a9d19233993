/* pause SCRIPT
 *
 * Runs SCRIPT on ./warehouse, and prints its results as JSON, its notices after "notice: ", and any error after
 * "error: ". Before each attempt to commit, it prints "paused" and waits for a line of its standard input, or its end.
 */
#include <stdio.h>

#include "inject.h"
#include "shoal.h"

static void wait_for_line(void)
{
    char line[8];
    if (puts("paused") < 0 || fflush(stdout) || !fgets(line, sizeof line, stdin))
        return; /* nobody is holding it up any more */
}

static int print_text(void *context, const void *data, size_t size_bytes)
{
    return fwrite(data, 1, size_bytes, context) != size_bytes;
}

static void print_notice(void *context, const char *message)
{
    (void)fprintf(context, "notice: %s\n", message);
}

int main(int argc, char **argv)
{
    shoal_session *session = NULL;
    shoal_error error = {0};
    if (argc != 2 || shoal_open(&session, "warehouse", NULL))
        return 2;
    shoal_listen(session, print_notice, NULL, stdout);
    inject_before_commit(wait_for_line);
    for (size_t offset = 0; argv[1][offset] && !error.status;) {
        struct ArrowArrayStream rows;
        if (!shoal_execute(session, argv[1], &offset, &rows, &error) && rows.release)
            shoal_write(session, &rows, SHOAL_FORMAT_JSON, print_text, stdout, &error);
    }
    shoal_close(session);
    if (error.status)
        (void)printf("error: [%s] %s\n", error.error_class, error.message);
    return error.status != 0;
}
