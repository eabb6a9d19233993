/* The memory budget, which every arena and buffer draws on. Safe to share between threads.
 *
 * 1. The limit is a plan: operators reserve parts of it (reservation.h), and spill to stay within those.
 * 2. The ceiling (twice the limit, plus 256 MiB) is a backstop: an allocation past it fails.
 * 3. Large blocks are kept for reuse, because fresh pages cost more than filling them, but only within the limit.
 */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

typedef struct Budget Budget;

/* NULL when out of memory. */
Budget *budget_new(size_t limit_bytes);
void budget_free(Budget *budget);

void budget_set_limit(Budget *budget, size_t limit_bytes);
size_t budget_limit(const Budget *budget);
size_t budget_used(const Budget *budget);
/* What is neither in use nor reserved. */
size_t budget_available(Budget *budget);
/* For reservation.c. Changes a claim of `held_bytes`, and returns its new size: `wanted_bytes`, but no more than one
 * `parts`-th of what would be free without it, and no less than `least_bytes`.
 */
size_t budget_reserve(Budget *budget, size_t held_bytes, size_t least_bytes, size_t wanted_bytes, size_t parts);
/* Returns the blocks kept for reuse to the system. */
void budget_trim(Budget *budget);

/* A block of at least *size_bytes, aligned to 16; *size_bytes becomes its real size. NULL on failure. */
void *budget_take(Budget *budget, size_t *size_bytes);
void budget_give_back(Budget *budget, void *block, size_t size_bytes);

/* Counts memory as used that a library allocates by itself. False, counting nothing, if that would pass the ceiling. */
MUST_CHECK bool budget_count(Budget *budget, size_t size_bytes);
/* Counts what such memory has grown by, from `*counted_bytes` to `size_bytes`, and updates the former. */
MUST_CHECK bool budget_count_up_to(Budget *budget, size_t *counted_bytes, size_t size_bytes);
void budget_uncount(Budget *budget, size_t size_bytes);

/* How many requests the ceiling has refused. */
size_t budget_refusal_count(const Budget *budget);

/* Measures what one thread takes from any budget, less what it gives back. Other threads may read it meanwhile. */
typedef struct BudgetMeter {
    struct BudgetMeter *outer; /* the one that the thread started before, which goes on measuring too */
    atomic_int_least64_t held_bytes, peak_bytes;
} BudgetMeter;

/* Meters stop in the reverse of the order in which they started, on the same thread. */
void budget_start_meter(BudgetMeter *meter);
void budget_stop_meter(BudgetMeter *meter);
/* The meter that this thread started last, or NULL. */
BudgetMeter *budget_current_meter(void);

/* Fills `error` for an allocation that failed. */
void budget_describe_failure(const Budget *budget, Error *error);
#define FAIL_NO_MEMORY(error, budget) (budget_describe_failure(budget, error), STATUS_NO_MEMORY)
