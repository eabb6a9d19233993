#include "signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

/* `timeout` and others signal both the process and its group, which is not the user insisting. */
enum { INSISTING_AFTER_MS = 1000 };

/* A handler has no argument to find these by. */
static _Atomic(shoal_session *) watched;
static _Atomic int64_t first_signal_ms; /* 0: none yet */
static atomic_int last_signal;

static void on_signal(int number)
{
    struct timespec now;
    last_signal = number;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000 + 1, first_ms = 0;
    if (!atomic_compare_exchange_strong(&first_signal_ms, &first_ms, now_ms) &&
        now_ms - first_ms >= INSISTING_AFTER_MS) {
        signal(number, SIG_DFL);
        raise(number);
    }
    signals_check();
}

void signals_watch(shoal_session *session)
{
    static const int CANCELLING[] = {SIGINT, SIGTERM, SIGHUP};
    watched = session;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < sizeof CANCELLING / sizeof *CANCELLING; i++) {
        /* No SA_RESTART, so that a write to a full pipe gives up. What nohup ignored stays ignored. */
        struct sigaction before, action = {.sa_handler = on_signal};
        bool is_nohup =
            CANCELLING[i] == SIGHUP && sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler == SIG_IGN;
        if (!is_nohup)
            sigaction(CANCELLING[i], &action, NULL);
    }
}

void signals_forget(void)
{
    watched = NULL;
}

bool signals_check(void)
{
    shoal_session *session = watched;
    if (first_signal_ms && session)
        shoal_cancel(session);
    return first_signal_ms != 0;
}

const char *signals_name(void)
{
    int number = last_signal;
    return !number ? NULL : number == SIGINT ? "SIGINT" : number == SIGTERM ? "SIGTERM" : "SIGHUP";
}

bool signals_take_interrupt(void)
{
    if (last_signal != SIGINT)
        return false;
    first_signal_ms = 0;
    last_signal = 0;
    return true;
}
