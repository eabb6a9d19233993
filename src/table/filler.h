/* The values that a table itself gives to the columns that a statement leaves out: defaults, identities and generated
 * columns.
 */
#pragma once

#include "delta/transaction.h"
#include "expr/expr.h"

#define DEFAULT_KEY "CURRENT_DEFAULT"
#define GENERATED_KEY "delta.generationExpression"
#define IDENTITY_START_KEY "delta.identity.start"
#define IDENTITY_STEP_KEY "delta.identity.step"
#define IDENTITY_EXPLICIT_KEY "delta.identity.allowExplicitInsert"

typedef struct Filler Filler;

/* An expression that Shoal can't compute fails only the statements that need it. Borrows `schema`. */
MUST_CHECK Status filler_new(Filler **out, const Type *schema, const TimeZone *zone, Arena *arena, Error *error);

/* Fails, naming the column, when it can't fill one of those that are `omitted` (NULL: all). */
MUST_CHECK Status filler_check_needed(const Filler *filler, const bool *omitted, Error *error);

/* Whether an update of the `assigned` columns has to compute this one again. */
bool filler_must_recompute(const Filler *filler, size_t column, const StringList *assigned);
bool filler_is_generated(const Filler *filler, size_t column);
bool filler_is_identity(const Filler *filler, size_t column);
/* Refuses a value for an identity column that takes none. */
MUST_CHECK Status filler_check_given(const Filler *filler, size_t column, bool is_update, Error *error);

/* Replaces the `omitted` columns of a batch, where the table has something for them. For many threads at once. */
MUST_CHECK Status filler_fill(Filler *filler, const bool *omitted, Vector *rows, Arena *arena, Error *error);
/* Stores the highest identities given out in the table's metadata. */
MUST_CHECK Status filler_record(const Filler *filler, Transaction *transaction, Error *error);

/* Whether it is the word DEFAULT, and no column of `schema` has that name. */
bool expr_is_default(const Expr *expr, const Type *schema);
