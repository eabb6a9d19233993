/* Tries, in a scratch folder, each thing that Shoal needs of the place where tables live. */
#pragma once

#include "base/runtime.h"
#include "store/store.h"

typedef enum { PROBE_OK, PROBE_WARNING, PROBE_FAILED, PROBE_SKIPPED } ProbeOutcome;

typedef struct {
    const char *name;
    ProbeOutcome outcome;
    int64_t duration_ms;
    const char *detail;  /* what worked, or what depends on this and what to change */
    const char *failure; /* with PROBE_FAILED: the error */
} ProbeResult;

typedef LIST_OF(ProbeResult) ProbeResults;

/* `router` is from router_new. A probe that fails is a result, so this fails only when cancelled or out of memory. It
 * deletes what it wrote even then.
 */
MUST_CHECK Status doctor_examine(ProbeResults *out, Store *router, const char *folder, Runtime *runtime, Arena *arena,
                                 Error *error);
