#include <Python.h>

#include "calls.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

/* ---- Ctrl-C. Python's own handler only sets a flag, which it can't look at before the library returns. ---- */

static atomic_ulong main_thread;
static Engine *_Atomic watched;
static struct sigaction python_action;

static void on_interrupt(int number)
{
    Engine *engine = watched;
    if (engine)
        shoal_cancel(engine->session);
    python_action.sa_handler(number);
}

void calls_set_main_thread(unsigned long identity)
{
    main_thread = identity;
}

static Engine *watch_interrupts(Engine *engine)
{
    if ((unsigned long)pthread_self() != main_thread)
        return NULL;
    Engine *outer = atomic_exchange(&watched, engine);
    if (outer || sigaction(SIGINT, NULL, &python_action))
        return outer;
    struct sigaction action = python_action;
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN && !(action.sa_flags & SA_SIGINFO))
        action.sa_handler = on_interrupt;
    sigaction(SIGINT, &action, NULL);
    return NULL;
}

static void unwatch_interrupts(Engine *outer)
{
    if ((unsigned long)pthread_self() != main_thread)
        return;
    if (!outer)
        sigaction(SIGINT, &python_action, NULL);
    watched = outer;
}

/* ---- The engines that are in a call. The list holds each, since Python may end a thread in the middle of one. ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Engine *busy;
static atomic_bool is_exiting;

Engine *call_begin(Engine *engine)
{
    pthread_mutex_lock(&lock);
    if (!engine->call_count++) {
        engine->next_busy = busy;
        busy = engine_hold(engine);
    }
    if (is_exiting)
        shoal_cancel(engine->session);
    pthread_mutex_unlock(&lock);
    return watch_interrupts(engine);
}

void call_end(Engine *engine, Engine *outer)
{
    unwatch_interrupts(outer);
    pthread_mutex_lock(&lock);
    bool is_idle = !--engine->call_count;
    if (is_idle) {
        Engine **link = &busy;
        while (*link != engine)
            link = &(*link)->next_busy;
        *link = engine->next_busy;
    }
    pthread_mutex_unlock(&lock);
    if (is_idle)
        engine_drop(engine);
}

/* ---- The exit ---- */

/* A call that is inside Python code may never end, now that Python has gone, so it gets the shorter wait. */
enum { EXIT_PAUSE_NS = 5000000, MOST_PAUSES = 30 * 200, MOST_PAUSES_FOR_PYTHON = 2 * 200 };

static atomic_size_t inside_python_count;

static bool cancel_all(void)
{
    pthread_mutex_lock(&lock);
    is_exiting = true;
    for (Engine *engine = busy; engine; engine = engine->next_busy)
        shoal_cancel(engine->session);
    bool has_any = busy != NULL;
    pthread_mutex_unlock(&lock);
    return has_any;
}

/* Daemon threads may still be in calls. They get to delete their unfinished files, and are out of libraries such as
 * OpenSSL before those free their state.
 */
static void stop_calls(void)
{
    int for_python = 0;
    for (int pauses = 0; cancel_all() && pauses < MOST_PAUSES && for_python < MOST_PAUSES_FOR_PYTHON; pauses++) {
        for_python += inside_python_count > 0;
        nanosleep(&(struct timespec){.tv_nsec = EXIT_PAUSE_NS}, NULL);
    }
}

/* ---- Forks ---- */

/* The running calls were other threads', and the forking thread is now the main one. */
static void forget_calls(void)
{
    struct sigaction action;
    if (!sigaction(SIGINT, NULL, &action) && action.sa_handler == on_interrupt)
        sigaction(SIGINT, &python_action, NULL);
    watched = NULL;
    main_thread = (unsigned long)pthread_self();
    pthread_mutex_init(&lock, NULL);
    busy = NULL;
    inside_python_count = 0;
}

pid_t call_enter_python(void)
{
    inside_python_count++;
    return getpid();
}

void call_leave_python(pid_t process)
{
    if (process == getpid()) {
        inside_python_count--;
        return;
    }
    (void)fputs("shoal: a process that was forked inside a source or a credentials callback can't return to its "
                "parent's statement, and was ended; end it with os._exit, or use multiprocessing\n",
                stderr);
    _exit(1);
}

bool calls_set_up(void)
{
    static bool is_set_up;
    if (is_set_up && !is_exiting) /* a host may end Python and start it again */
        return true;
    is_exiting = false;
    is_set_up = !Py_AtExit(stop_calls) && !pthread_atfork(NULL, NULL, forget_calls);
    return is_set_up;
}
