/* The runtime's events and errors, as include/shoal.h has them. */
#include <stdio.h>

#include "session/session.h"

_Static_assert((int)SHOAL_EVENT_TABLE == EVENT_TABLE, "shoal_event and RuntimeEvent number their kinds alike");

shoal_error public_error(const Error *error)
{
    shoal_error out = {.status = (shoal_status)error->status};
    (void)snprintf(out.error_class, sizeof out.error_class, "%s", error->error_class ? error->error_class : "");
    (void)snprintf(out.message, sizeof out.message, "%s", error->message);
    return out;
}

static void pass_event_on(void *follower, const RuntimeEvent *event)
{
    const Session *session = follower;
    shoal_error error;
    if (event->error)
        error = public_error(event->error);
    session->on_event(session->event_context, &(shoal_event){.kind = (shoal_event_kind)event->kind,
                                                             .table = event->table,
                                                             .is_one_of_many = event->is_one_of_many,
                                                             .is_in_summary = event->is_in_summary,
                                                             .text = event->text,
                                                             .done = event->done,
                                                             .total = event->total,
                                                             .version = event->version,
                                                             .error = event->error ? &error : NULL});
}

void session_follow(Session *session, shoal_event_callback on_event, void *context)
{
    Runtime *runtime = &session->runtime;
    pthread_mutex_lock(&runtime->callback_lock);
    session->on_event = on_event;
    session->event_context = context;
    runtime->on_event = on_event ? pass_event_on : NULL;
    runtime->follower = session;
    pthread_mutex_unlock(&runtime->callback_lock);
}
