/* What binding an expression needs from the planner, for a subquery that follows IN or EXISTS or is used as a value.
 *
 * The binder has the subquery planned, checks its columns, and then asks for its result. So the result is known before
 * the outer query's scans are built, and can skip their files. A statement that is only being explained or checked
 * gives no result, and the binder leaves a node of which only the type is known.
 */
#pragma once

#include "column/vector.h"

/* Distinct rows in ascending order, NULLs first, that need not fit in memory. Its rows are batches, even where they
 * have one column. Many threads may use it at once.
 */
typedef struct StoredSet StoredSet;

struct StoredSet {
    const Type *schema;
    bool has_null; /* in any column */
    /* Sets found[i] to whether the set has rows[i]. NULL equals NULL. */
    Status (*find)(StoredSet *set, const Vector *rows, uint8_t *found, Arena *scratch, Error *error);
    /* Clears is_open[i] unless some row of the set differs from rows[i] only where one of the two is NULL. A row with
     * no NULL must be open only if the set lacks it.
     */
    Status (*might_match)(StoredSet *set, const Vector *rows, uint8_t *is_open, Arena *scratch, Error *error);
    /* The first rows, at most `most_rows`, whose first column is not NULL and lies within whichever ends `bounds` has.
     */
    Status (*between)(StoredSet *set, Bounds bounds, size_t most_rows, Vector *out, Arena *arena, Error *error);
};

typedef enum {
    SUBQUERY_EXISTS, /* gives at most one row, without columns */
    SUBQUERY_VALUE,  /* gives at most two rows */
    SUBQUERY_IN,     /* gives the distinct rows */
} SubqueryUse;

/* It lasts as long as the statement's run. */
typedef struct {
    bool has_run;
    bool has_rows; /* false when there are too many to hash in memory */
    Vector rows;
    StoredSet *set; /* for IN */
} SubqueryResult;

typedef struct Subquery Subquery;

struct Subquery {
    const Type *schema;
    /* For IN, the rows are cast to `wanted`, which has as many fields. Otherwise that is NULL. */
    Status (*run)(Subquery *subquery, SubqueryUse use, const Type *wanted, SubqueryResult *out, Error *error);
};

/* Runs it as binding `value IN (subquery)` does, for a value of this type. */
MUST_CHECK Status subquery_run_for_in(SubqueryResult *out, Subquery *subquery, const Type *tested, Arena *arena,
                                      Error *error);
