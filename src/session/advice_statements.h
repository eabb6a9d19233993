/* The SQL that applies advice. */
#pragma once

#include "optimize/advise/advice.h"
#include "session/run.h"

/* In the order in which they are to be run. `log` is the one that the advice came from. */
MUST_CHECK Status advice_statements(StringList *out, Run *run, const Advice *advice, const Snapshot *table,
                                    const QueryLogName *log, Arena *arena, Error *error);
