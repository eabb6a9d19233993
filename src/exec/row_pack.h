/* Rows as bytes, for those that are kept one by one and read many at a time. The bytes are trusted, and never stored.
 */
#pragma once

#include "column/vector.h"

/* Appends one row of a flat vector. */
void row_pack(const Vector *vector, size_t row, Buffer *out);
/* Reads a row at each of `places`, and moves that past it. Strings borrow from the bytes. */
MUST_CHECK Status rows_unpack(Vector *out, const Type *type, const char **places, size_t count, Arena *arena,
                              Error *error);
