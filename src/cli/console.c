#include "console.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "arguments.h"
#include "signals.h"
#include "visible.h"

enum { REDRAW_MS = 100, BAR_WIDTH = 30, DEFAULT_TERMINAL_WIDTH = 80, EXCERPT_BEFORE = 80, EXCERPT_AFTER = 30 };

/* As on a terminal, or after 2>&1. */
static bool streams_are_joined(void)
{
    struct stat results, notices;
    return fstat(STDOUT_FILENO, &results) == 0 && fstat(STDERR_FILENO, &notices) == 0 &&
           results.st_dev == notices.st_dev && results.st_ino == notices.st_ino;
}

void console_init(Console *console, bool quiet, bool shows_summaries)
{
    const char *terminal = getenv("TERM");
    *console = (Console){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .quiet = quiet,
        .is_beside_summary = shows_summaries && streams_are_joined(),
        .wants_bar = !quiet && isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
        .results_on_terminal = isatty(STDOUT_FILENO),
    };
}

static void erase_bar(Console *console)
{
    if (console->bar_is_drawn)
        fputs("\r\033[K", stderr);
    console->bar_is_drawn = false;
}

static void print_message(const char *message)
{
    put_visible(stderr, message, strlen(message), "\n");
    fputc('\n', stderr);
}

void console_notice(Console *console, const shoal_event *notice)
{
    if (console->quiet || (notice->is_in_summary && console->is_beside_summary))
        return;
    pthread_mutex_lock(&console->lock);
    erase_bar(console);
    fputs("notice: ", stderr);
    if (notice->is_one_of_many) {
        put_visible(stderr, notice->table, strlen(notice->table), "");
        fputs(": ", stderr);
    }
    print_message(notice->text);
    pthread_mutex_unlock(&console->lock);
}

static void draw_bar(const char *stage, uint64_t done, uint64_t total, int64_t elapsed_s)
{
    char line[256], bar[BAR_WIDTH + 1] = {0};
    if (total) {
        double share = done < total ? (double)done / (double)total : 1;
        memset(bar, '-', BAR_WIDTH);
        memset(bar, '#', (size_t)(share * BAR_WIDTH));
        snprintf(line, sizeof line, "%s [%s] %3d%%  %lld s", stage, bar, (int)(share * 100), (long long)elapsed_s);
    } else {
        snprintf(line, sizeof line, "%s...  %lld s", stage, (long long)elapsed_s);
    }
    /* A line that wrapped could not be erased. */
    struct winsize size;
    int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_TERMINAL_WIDTH;
    fprintf(stderr, "\r%.*s\033[K", width - 1, line);
    fflush(stderr);
}

void console_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    Console *console = context;
    if (signals_check() || !console->wants_bar)
        return;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;

    pthread_mutex_lock(&console->lock);
    bool is_new = stage != console->stage;
    if (is_new) {
        console->stage = stage;
        console->stage_began_ms = now_ms;
    }
    if (!console->result_has_begun && (is_new || now_ms - console->drawn_ms >= REDRAW_MS)) {
        draw_bar(stage, done, total, (now_ms - console->stage_began_ms) / 1000);
        console->drawn_ms = now_ms;
        console->bar_is_drawn = true;
    }
    pthread_mutex_unlock(&console->lock);
}

static int write_whole(Console *console, const char *data, size_t size_bytes)
{
    for (const char *rest = data; size_bytes;) {
        ssize_t written = write(STDOUT_FILENO, rest, size_bytes);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            return console->write_errno = errno;
        if (written > 0) {
            rest += written;
            size_bytes -= (size_t)written;
        }
        if (size_bytes && signals_check())
            return ECANCELED;
        if (written < 0) /* whoever started the program may have left the pipe non-blocking */
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
    }
    return 0;
}

/* CSV and JSON hold characters as they are stored, which suits only a file or a pipe. The library sends whole lines. */
int console_write(void *context, const void *data, size_t size_bytes)
{
    Console *console = context;
    pthread_mutex_lock(&console->lock);
    erase_bar(console);
    fflush(stderr);
    console->result_has_begun = console->results_on_terminal;
    pthread_mutex_unlock(&console->lock);
    if (!console->results_on_terminal)
        return write_whole(console, data, size_bytes);

    char *visible = NULL;
    size_t size = 0;
    FILE *copy = open_memstream(&visible, &size);
    if (!copy)
        return ENOMEM;
    put_visible(copy, data, size_bytes, "\n\t");
    int code = fclose(copy) ? ENOMEM : write_whole(console, visible, size);
    free(visible);
    return code;
}

void console_end_statement(Console *console)
{
    pthread_mutex_lock(&console->lock);
    erase_bar(console);
    fflush(stderr);
    console->result_has_begun = false;
    console->stage = NULL;
    pthread_mutex_unlock(&console->lock);
}

/* The script's line, or the part of it near the column, with a caret under the column. Columns count characters, of
 * which some are two cells wide and some none. A tab, or anything else that is not visible, is shown as one space.
 */
static void print_place(const char *script, uint32_t line, uint32_t column)
{
    fprintf(stderr, "  at line %u, column %u", line, column);
    if (may_hold_secret(script)) {
        fputc('\n', stderr);
        return;
    }
    for (uint32_t skipped = 1; skipped < line && strchr(script, '\n'); skipped++)
        script = strchr(script, '\n') + 1;
    const char *end = script + strcspn(script, "\n");
    uint32_t first = column > EXCERPT_BEFORE ? column - EXCERPT_BEFORE / 2 : 1;
    const char *cut = first > 1 ? "..." : "";
    int indent = (int)strlen(cut);

    fprintf(stderr, ":\n    %s", cut);
    for (uint32_t at = 1; script < end && at < first + EXCERPT_BEFORE + EXCERPT_AFTER; at++) {
        Character next = character_at(script, (size_t)(end - script));
        if (at >= first) {
            fwrite(next.is_visible ? script : " ", 1, next.is_visible ? next.size_bytes : 1, stderr);
            indent += at >= column ? 0 : next.is_visible ? next.width : 1;
        }
        script += next.size_bytes;
    }
    fprintf(stderr, "%s\n    %*s^\n", script < end ? "..." : "", indent, "");
}

void console_error(Console *console, const shoal_error *error, const char *script)
{
    console_end_statement(console);
    fputs("error: ", stderr);
    if (*error->error_class)
        fprintf(stderr, "[%s] ", error->error_class);
    print_message(error->message);
    if (script && error->line && error->column && error->status != SHOAL_CANCELLED)
        print_place(script, error->line, error->column);
}
