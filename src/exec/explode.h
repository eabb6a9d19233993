/* Makes a row for each element of an array, or each entry of a map. */
#pragma once

#include "exec/operators.h"

typedef struct {
    /* Of the result: all the input's columns but the last, which is the array or map; then the element's position, if
     * that is wanted; then the element, or the key and the value.
     */
    const Type *schema;
    bool has_position;
    bool is_outer; /* a row without elements gives one row, with NULL in the new columns */
} Explosion;

/* Splits and the order of rows are kept. Batches have the usual size, however long an array is. */
MUST_CHECK Status source_explode(Source **out, Source *input, Explosion explosion, Runtime *runtime, Arena *arena,
                                 Error *error);
