#include "base/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/system.h"

Status runtime_init(Runtime *runtime, size_t thread_count, size_t memory_limit_bytes, Error *error)
{
    const char *temporary = getenv("TMPDIR");
    *runtime = (Runtime){.budget = budget_new(memory_limit_bytes),
                         .pool = pool_new(thread_count),
                         .spill_directory = temporary && *temporary ? temporary : "/tmp",
                         .callback_lock = PTHREAD_MUTEX_INITIALIZER};
    if (runtime->budget && runtime->pool)
        return STATUS_OK;
    runtime_release(runtime);
    return FAIL(error, STATUS_NO_MEMORY, "out of memory");
}

Status runtime_init_child(Runtime *runtime, Runtime *root, size_t thread_count, Budget *budget,
                          const char *spill_directory, Error *error)
{
    *runtime = (Runtime){.root = root,
                         .budget = budget,
                         .pool = pool_new(thread_count),
                         .spill_directory = spill_directory,
                         .committed_version = -1};
    if (!runtime->pool)
        return FAIL(error, STATUS_NO_MEMORY, "out of memory while making the thread pool");
    pool_set_budget(runtime->pool, budget);
    return STATUS_OK;
}

void runtime_release(Runtime *runtime)
{
    pool_free(runtime->pool);
    if (!runtime->root)
        budget_free(runtime->budget);
    runtime->pool = NULL;
    runtime->budget = NULL;
}

void runtime_init_for_table(Runtime *runtime, const Runtime *statement, const char *table_path)
{
    ASSERT(statement->root);
    *runtime = (Runtime){.root = statement->root,
                         .budget = statement->budget,
                         .pool = statement->pool,
                         .spill_directory = statement->spill_directory,
                         .subject = table_path,
                         .committed_version = -1,
                         .cancel_count = statement->cancel_count};
}

static Runtime *root_of(Runtime *runtime)
{
    return runtime->root ? runtime->root : runtime;
}

void runtime_cancel(Runtime *root)
{
    ASSERT(!root->root);
    root->cancelled = true;
    root->cancel_count++;
}

void runtime_resume(Runtime *runtime)
{
    ASSERT(runtime->root);
    runtime->cancel_count = runtime->root->cancel_count;
}

void runtime_pause(Runtime *runtime)
{
    pool_stop_workers(runtime->pool);
}

bool runtime_is_past_deadline(const Runtime *runtime)
{
    return runtime->deadline_ms && clock_now_ms() >= runtime->deadline_ms;
}

Status runtime_check(Runtime *runtime, Error *error)
{
    const Runtime *root = root_of(runtime);
    if (root->cancelled || root->cancel_count != runtime->cancel_count)
        return FAIL(error, STATUS_CANCELLED, "the statement was cancelled");
    if (runtime_is_past_deadline(runtime))
        return FAIL(error, STATUS_CANCELLED, "the time limit was reached");
    return runtime->interrupt ? runtime->interrupt(runtime->interrupter, error) : STATUS_OK;
}

/* With the callback lock held. */
static void announce(Runtime *runtime)
{
    const Runtime *root = root_of(runtime);
    if (root->on_event && runtime->unannounced)
        root->on_event(root->follower,
                       &(RuntimeEvent){.kind = EVENT_START, .table = runtime->table, .text = runtime->unannounced});
    runtime->unannounced = NULL;
}

static void send_event(Runtime *runtime, RuntimeEvent event)
{
    const Runtime *root = root_of(runtime);
    announce(runtime);
    event.is_one_of_many = runtime->subject != NULL;
    event.table = runtime->subject ? runtime->subject : runtime->table;
    if (root->on_event)
        root->on_event(root->follower, &event);
}

void runtime_announce(Runtime *runtime, const char *table)
{
    pthread_mutex_lock(&root_of(runtime)->callback_lock);
    runtime->table = runtime->table ? runtime->table : table;
    announce(runtime);
    pthread_mutex_unlock(&root_of(runtime)->callback_lock);
}

void runtime_report(Runtime *runtime, RuntimeEvent event)
{
    pthread_mutex_lock(&root_of(runtime)->callback_lock);
    send_event(runtime, event);
    pthread_mutex_unlock(&root_of(runtime)->callback_lock);
}

static PRINTF_LIKE(3, 0) void send_notice(Runtime *runtime, bool is_in_summary, const char *format, va_list arguments)
{
    char message[2048];
    size_t size = runtime->subject ? (size_t)snprintf(message, sizeof message, "%.1000s: ", runtime->subject) : 0;
    vsnprintf(message + size, sizeof message - size, format, arguments);
    Runtime *root = root_of(runtime);
    pthread_mutex_lock(&root->callback_lock);
    if (root->on_notice)
        root->on_notice(root->listener, message);
    send_event(runtime, (RuntimeEvent){.kind = EVENT_NOTICE, .text = message + size, .is_in_summary = is_in_summary});
    pthread_mutex_unlock(&root->callback_lock);
}

void runtime_notice(Runtime *runtime, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_notice(runtime, false, format, arguments);
    va_end(arguments);
}

void runtime_notice_outcome(Runtime *runtime, bool is_in_summary, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_notice(runtime, is_in_summary, format, arguments);
    va_end(arguments);
}

static void report_and_unlock(Runtime *runtime)
{
    Runtime *root = root_of(runtime);
    uint64_t done = runtime->total ? MIN(runtime->done, runtime->total) : runtime->done;
    if (runtime->stage && !runtime->share_bytes) {
        if (root->on_progress)
            root->on_progress(root->listener, runtime->stage, done, runtime->total);
        send_event(runtime, (RuntimeEvent){
                                .kind = EVENT_PROGRESS, .text = runtime->stage, .done = done, .total = runtime->total});
    }
    pthread_mutex_unlock(&root->callback_lock);
}

void runtime_begin_stage(Runtime *runtime, const char *stage, uint64_t total)
{
    pthread_mutex_lock(&root_of(runtime)->callback_lock);
    runtime->stage = stage;
    runtime->done = 0;
    runtime->total = total;
    report_and_unlock(runtime);
}

void runtime_advance(Runtime *runtime, uint64_t units)
{
    pthread_mutex_lock(&root_of(runtime)->callback_lock);
    runtime->done += units;
    report_and_unlock(runtime);
}
