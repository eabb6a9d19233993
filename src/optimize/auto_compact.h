/* Compaction that follows a write. */
#pragma once

#include "delta/transaction.h"
#include "table/context.h"

/* Call it once `write` has committed as `version`. If auto compaction is on, it merges the small files of each
 * partition that the write added to and that has enough of them, in a commit of its own. With onCheckpointOnly it does
 * that only when the version gets a checkpoint, and for all partitions. A failure is only a notice.
 */
void auto_compact(const Context *context, const Transaction *write, int64_t version);
