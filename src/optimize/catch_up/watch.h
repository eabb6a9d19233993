/* Looks at the log while tasks run, so that no more work is spent on a task that is lost.
 *
 * It only advises: the commit judges every other writer's commit for itself. So when the log can't be read, the watch
 * just tries again later.
 */
#pragma once

#include "optimize/catch_up/ledger.h"

typedef struct LogWatch LogWatch;

/* `inputs` has a list for each task, of files that are live in `base`. */
MUST_CHECK Status log_watch_new(LogWatch **out, const Snapshot *base, const AddFileList *inputs, size_t task_count,
                                Arena *arena, Error *error);
/* Reads the log if that is due. STATUS_CONFLICT if the task is lost, or all are. Any thread may call it. */
MUST_CHECK Status log_watch_check(LogWatch *watch, size_t task, Error *error);
/* Why the task by itself is lost, or NULL. */
const char *log_watch_loss(const LogWatch *watch, size_t task);
