/* Giving a column a wider type, without rewriting its files. */
#pragma once

#include "delta/snapshot.h"

#define TYPE_CHANGES_KEY "delta.typeChanges"

/* Changes the field's type and records the change in its metadata. Refuses what the feature typeWidening doesn't allow.
 */
MUST_CHECK Status field_widen(Field *field, const Type *type, const Snapshot *table, Arena *arena, Error *error);
/* Widens the field, and what lies in it at every depth, wherever `given` has a type that the feature allows. Struct
 * fields pair by name. The field's type stays the same pointer when nothing is widened.
 */
MUST_CHECK Status field_widen_to_hold(Field *field, const Type *given, const Snapshot *table, Arena *arena,
                                      Error *error);

/* Whether nothing depends on the type of the column that `names` leads into. A wider type could change what a
 * constraint or a generated column says of the rows that the table has, and how its partition values are spelled.
 */
MUST_CHECK Status column_may_widen(bool *out, const Snapshot *table, const StringList *names, const TimeZone *zone,
                                   Arena *arena, Error *error);
