/* When work that lost to another writer is run again.
 *
 * If shoal.commit.maxReruns is set, it is the number of reruns. Otherwise they go on for shoal.commit.rerunSeconds
 * after the first conflict, and work so slow that this would leave it fewer than three still gets three.
 */
#pragma once

#include "table/context.h"

/* The caller sets the first three members, and leaves the rest zero. */
typedef struct {
    const Context *context;
    const char *subject; /* for notices, such as "MERGE"; NULL for none */
    bool is_brief;       /* the time doesn't add to the three */
    int64_t count, first_conflict_ms, next_notice_ms;
} Reruns;

bool reruns_are_allowed(const Settings *settings);
/* Call it after each conflict, which `error` holds. It pauses and returns STATUS_OK if the work is to be run again, and
 * otherwise returns that conflict, or STATUS_CANCELLED.
 */
MUST_CHECK Status reruns_wait(Reruns *reruns, Error *error);
