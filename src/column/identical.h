/* Whether two values would be stored alike. That is stricter than equality, which takes -0.0 for 0.0 and ignores the
 * order of a map's entries.
 */
#pragma once

#include "column/vector.h"

/* `a` and `b` have the same shape, and may be flat or coded. NULL is identical to NULL. */
bool vector_identical(const Vector *a, size_t a_row, const Vector *b, size_t b_row);
