#include "store/remote/background.h"

#include <pthread.h>
#include <signal.h>

enum { MOST_THREADS = 64 };

struct Background {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    BackgroundJob *first, **last;
    size_t job_count; /* waiting or running */
    size_t thread_count;
    pthread_t threads[MOST_THREADS];
    atomic_bool is_closing;
};

static void *work(void *argument)
{
    Background *background = argument;
    pthread_mutex_lock(&background->lock);
    while (background->first || !background->is_closing) {
        BackgroundJob *job = background->first;
        if (!job) {
            pthread_cond_wait(&background->changed, &background->lock);
            continue;
        }
        if (!(background->first = job->next))
            background->last = &background->first;
        pthread_mutex_unlock(&background->lock);
        job->run(job);
        pthread_mutex_lock(&background->lock);
        background->job_count--;
    }
    pthread_mutex_unlock(&background->lock);
    return NULL;
}

static void close_background(void *object)
{
    Background *background = object;
    pthread_mutex_lock(&background->lock);
    background->is_closing = true;
    pthread_cond_broadcast(&background->changed);
    pthread_mutex_unlock(&background->lock);
    for (size_t i = 0; i < background->thread_count; i++)
        pthread_join(background->threads[i], NULL);
}

Status background_new(Background **out, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    **out =
        (Background){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .last = &(*out)->first};
    return arena_defer(arena, close_background, *out, error);
}

/* Signals are left to the host's threads. */
static void add_thread(Background *background)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    background->thread_count += !pthread_create(&background->threads[background->thread_count], NULL, work, background);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void background_start(Background *background, BackgroundJob *job)
{
    pthread_mutex_lock(&background->lock);
    if (background->job_count >= background->thread_count && background->thread_count < MOST_THREADS)
        add_thread(background);
    bool is_queued = background->thread_count > 0;
    if (is_queued) {
        job->next = NULL;
        *background->last = job;
        background->last = &job->next;
        background->job_count++;
        pthread_cond_signal(&background->changed);
    }
    pthread_mutex_unlock(&background->lock);
    if (!is_queued)
        job->run(job);
}

const atomic_bool *background_is_closing(const Background *background)
{
    return &background->is_closing;
}
