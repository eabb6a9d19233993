#include "table/reruns.h"

#include <inttypes.h>

#include "base/system.h"

enum { LEAST_RERUNS = 3, FIRST_PAUSE_MS = 20, MOST_DOUBLINGS = 6, NAP_MS = 20, NOTICE_EVERY_MS = 30000 };

bool reruns_are_allowed(const Settings *settings)
{
    return settings->max_reruns < 0 ? settings->rerun_seconds > 0 : settings->max_reruns > 0;
}

static bool has_one_more(const Reruns *reruns, int64_t spent_ms)
{
    const Settings *settings = reruns->context->settings;
    if (settings->max_reruns >= 0)
        return reruns->count < settings->max_reruns;
    return reruns_are_allowed(settings) &&
           (reruns->count < LEAST_RERUNS || (!reruns->is_brief && spent_ms < settings->rerun_seconds * 1000));
}

static void give_notice(Reruns *reruns, int64_t spent_ms, const Error *conflict)
{
    Runtime *runtime = reruns->context->runtime;
    const char *cause = conflict->error_class ? conflict->error_class : conflict->message;
    if (!reruns->subject || spent_ms < reruns->next_notice_ms)
        return;
    reruns->next_notice_ms = spent_ms + NOTICE_EVERY_MS;
    if (!reruns->count)
        runtime_notice(runtime, "%s conflicted with another writer (%s); running it again", reruns->subject, cause);
    else
        runtime_notice(runtime, "%s has conflicted %" PRId64 " times in %" PRId64 " seconds (%s); running it again",
                       reruns->subject, reruns->count + 1, spent_ms / 1000, cause);
}

/* For a random time, so that writers who met once don't meet again. */
static Status back_off(const Reruns *reruns, Error *error)
{
    uint32_t random = 0;
    TRY(random_bytes(&random, sizeof random, error));
    int64_t left_ms = random % ((uint32_t)FIRST_PAUSE_MS << MIN(reruns->count, MOST_DOUBLINGS));
    for (; left_ms > 0; left_ms -= NAP_MS) {
        TRY(runtime_check(reruns->context->runtime, error));
        clock_sleep_ms(MIN(left_ms, NAP_MS));
    }
    return runtime_check(reruns->context->runtime, error);
}

Status reruns_wait(Reruns *reruns, Error *error)
{
    int64_t now_ms = clock_now_ms();
    if (!reruns->count)
        reruns->first_conflict_ms = now_ms;
    int64_t spent_ms = MAX(now_ms - reruns->first_conflict_ms, 0);
    if (!has_one_more(reruns, spent_ms))
        return STATUS_CONFLICT;
    give_notice(reruns, spent_ms, error);
    TRY(back_off(reruns, error));
    reruns->count++;
    return STATUS_OK;
}
