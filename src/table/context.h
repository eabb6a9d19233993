/* What every operation gets from its session. It doesn't change during a statement, and outlives its result. */
#pragma once

#include "base/runtime.h"
#include "base/time.h"
#include "delta/snapshot.h"
#include "store/store.h"
#include "table/settings.h"

typedef struct {
    Runtime *runtime;
    Store *store;
    const Settings *settings;
    const TimeZone *zone;
} Context;

static inline DeltaTable context_table(const Context *context, const char *path)
{
    return (DeltaTable){.store = context->store,
                        .path = path,
                        .runtime = context->runtime,
                        .zone = context->zone,
                        .user_metadata = context->settings->user_metadata,
                        .drops_nanoseconds = context->settings->parquet.drops_nanoseconds,
                        .skips_checksums = !context->settings->writes_checksums};
}
