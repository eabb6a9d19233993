/* The rows of a subquery after IN, as expr/subquery.h describes them. */
#pragma once

#include "column/source.h"
#include "expr/subquery.h"

/* Reads `input` now, and spills what doesn't fit. The set goes on using `runtime`. */
MUST_CHECK Status stored_set_new(StoredSet **out, Source *input, Runtime *runtime, Arena *arena, Error *error);
/* Reserves the memory for a hash table of the set's rows, and gives them. False when there is not that much. */
bool stored_set_reserve_for_hashing(StoredSet *set, Vector *rows);
/* The set's rows, as one split that can be read any number of times. */
MUST_CHECK Status stored_set_source(Source **out, const StoredSet *set, Arena *arena, Error *error);
