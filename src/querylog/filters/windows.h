/* Brings the windows of time in an old query up to date. */
#pragma once

#include "querylog/filters/terms.h"

/* `finder->env->now_us` is when the query ran, and `log_end_us` when the log's last one did. */
MUST_CHECK Status move_windows(TermFilter filter, const TermFinder *finder, int64_t log_end_us, int64_t now_us);
