/* Makes the library's Nth system call on a file, or its Nth allocation, fail, and lets a test step in before a commit.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum { FAULT_NONE, FAULT_STORE, FAULT_MEMORY } FaultKind;

/* Counts from 1. A lasting fault fails every later one too. */
void inject_arm(FaultKind kind, size_t number, bool is_lasting);
/* How many were asked for since. */
size_t inject_disarm(void);
/* What budgets still had in use when they were freed. */
size_t inject_leaked_bytes(void);
/* Calls `step_in` (NULL: nothing) whenever a commit file has been written and is about to get its name. What it does
 * meets no fault, and isn't counted.
 */
void inject_before_commit(void (*step_in)(void));
