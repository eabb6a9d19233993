/* Turns Ctrl-C, SIGTERM and SIGHUP into a cancelled statement, and SIGPIPE and SIGXFSZ into failed writes. */
#pragma once

#include <stdbool.h>

#include "shoal.h"

/* From now on a signal cancels what `session` is doing. Another, a second or more later, ends the process at once. */
void signals_watch(shoal_session *session);
/* To be called before the session is closed. */
void signals_forget(void);
/* Whether a signal has come. If so, cancels again: a statement forgets a cancellation from just before its start. */
bool signals_check(void);
/* Such as "SIGTERM", for the last that has come; NULL if none has. */
const char *signals_name(void);
/* Whether the last signal was Ctrl-C, which is then forgotten. */
bool signals_take_interrupt(void);
