/* Chooses a table's layout from a log of its queries. */
#pragma once

#include "optimize/advise/sample.h"
#include "optimize/optimize.h"

/* Sets request->learned, and `full` if clustered files must be rewritten, unless the table's present layout should
 * stay. A request that is `full` already takes the best layout however little it saves. A notice says what was decided.
 */
MUST_CHECK Status learn_layout(OptimizeRequest *request, const Snapshot *table, const Workload *workload,
                               const Settings *settings, Arena *arena, Error *error);
/* The layout that it would take with `full`, from a sample that has rows. */
MUST_CHECK Status learn_on_sample(LearnedLayout *out, const KeySample *sample, const Workload *workload, Arena *arena,
                                  Error *error);
