/* sweep store|memory once|lasting MOST_RUNS SETTINGS STATEMENT PROBE [RIVALS]
 *
 * Runs STATEMENT on ./warehouse, a fresh copy of ./original each time, failing its 1st operation, then its 2nd, and so
 * on; or MOST_RUNS of them, ever further apart, since most are the checkpoint's at the end. Each run prints a line of
 * JSON, with what PROBE then returns, for the test to judge. Run 0 only probes the original, and the next has no fault.
 *
 * RIVALS is another writer's script. One of its statements commits just before each of STATEMENT's attempts to commit,
 * and any that are left run before the probe.
 */
#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "inject.h"
#include "shoal.h"

static void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(2);
    }
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static int copy_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)place;
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "warehouse%s", path + strlen("original"));
    return kind == FTW_D ? mkdir(copy, 0777) : link(path, copy);
}

static int64_t file_count;

static int count_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)path, (void)info, (void)place;
    file_count += kind == FTW_F;
    return 0;
}

static int64_t count_open_files(void)
{
    int64_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    require(folder, "/proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* On a plain stream, which no fault reaches. */
static int keep_text(void *context, const void *data, size_t size_bytes)
{
    return fwrite(data, 1, size_bytes, context) != size_bytes;
}

static void keep_notice(void *context, const char *message)
{
    (void)fprintf(context, "%s\n", message);
}

static const char *rivals = "";

static void run_next_rival(void)
{
    shoal_session *session = NULL;
    shoal_error error = {0};
    size_t offset = 0;
    if (!*rivals)
        return;
    require(!shoal_open(&session, "warehouse", NULL), "shoal_open");
    require(!shoal_execute(session, rivals, &offset, NULL, &error), error.message);
    shoal_close(session);
    rivals += offset;
}

typedef struct {
    char *output;
    size_t size;
    shoal_error error;
    size_t operation_count;
} Outcome;

static Outcome run(const char *settings, const char *script, FaultKind kind, size_t number, bool is_lasting)
{
    Outcome outcome = {0};
    shoal_session *session = NULL;
    FILE *output = open_memstream(&outcome.output, &outcome.size);
    require(output && !shoal_open(&session, "warehouse", NULL), "shoal_open");
    for (size_t offset = 0; settings[offset];)
        require(!shoal_execute(session, settings, &offset, NULL, &outcome.error), outcome.error.message);
    if (kind)
        shoal_listen(session, keep_notice, NULL, output);
    inject_arm(kind, number, is_lasting);
    for (size_t offset = 0; script[offset] && !outcome.error.status;) {
        struct ArrowArrayStream rows;
        if (!shoal_execute(session, script, &offset, &rows, &outcome.error) && rows.release)
            shoal_write(session, &rows, SHOAL_FORMAT_JSON, keep_text, output, &outcome.error);
    }
    outcome.operation_count = inject_disarm();
    shoal_close(session);
    require(!fclose(output), "fclose");
    return outcome;
}

static void put_outcome(Buffer *line, const char *key, Outcome outcome)
{
    json_open(line, key, '{');
    json_put_int64(line, "status", outcome.error.status);
    json_put_string(line, "error", outcome.error.message);
    json_put_string(line, "output", outcome.output);
    json_close(line, '}');
    free(outcome.output);
}

/* Gives the number of operations that the statement asked for. */
static size_t run_once(char **argv, size_t number, Buffer *line)
{
    FaultKind kind = strcmp(argv[1], "store") == 0 ? FAULT_STORE : FAULT_MEMORY;
    nftw("warehouse", remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    require(!nftw("original", copy_entry, 16, FTW_PHYS), "copying ./original");
    int64_t open_files = count_open_files();
    rivals = argv[7] ? argv[7] : "";
    inject_before_commit(run_next_rival);
    Outcome outcome = run(argv[4], number ? argv[5] : "", kind, number, strcmp(argv[2], "lasting") == 0);
    inject_before_commit(NULL);
    while (*rivals)
        run_next_rival();
    file_count = 0;
    nftw("warehouse", count_entry, 16, FTW_PHYS);

    line->size = 0;
    json_open(line, NULL, '{');
    json_put_int64(line, "number", (int64_t)number);
    json_put_int64(line, "files", file_count);
    json_put_int64(line, "leaks", count_open_files() - open_files + (int64_t)inject_leaked_bytes());
    put_outcome(line, "statement", outcome);
    put_outcome(line, "probe", run("SET shoal.threads = 1", argv[6], FAULT_NONE, 0, false));
    json_close(line, '}');
    require(!line->failed && printf("%.*s\n", TEXT_ARG(buffer_view(line))) > 0 && !fflush(stdout), "printing");
    return outcome.operation_count;
}

int main(int argc, char **argv)
{
    require(argc == 7 || argc == 8, "usage");
    Buffer line = buffer_on(budget_new(GIB));
    run_once(argv, 0, &line);
    size_t count = run_once(argv, INT64_MAX, &line), runs = MIN(count, strtoul(argv[3], NULL, 10));
    for (size_t i = 1; i <= runs; i++)
        run_once(argv, i + (count - runs) * i / runs * i / runs, &line);
    buffer_release(&line);
    budget_free(line.budget);
    return 0;
}
