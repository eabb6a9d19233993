/* ALTER TABLE: one commit that changes the table's definition, and no data file. */
#pragma once

#include "table/definition.h"

MUST_CHECK Status table_alter(const Snapshot *table, const AlterTable *change, const Context *context, Arena *arena,
                              Error *error);

/* One kind of alteration. It makes its change in `transaction` and sets the operation's name there, or leaves that NULL
 * when there is nothing to commit.
 */
typedef Status AlterStep(Transaction *transaction, const AlterTable *change, const Context *context, Error *error);

/* alter_columns.c */
AlterStep alter_add_columns, alter_rename_column, alter_drop_columns, alter_column, alter_column_position;
/* alter_constraints.c */
AlterStep alter_add_constraint, alter_drop_constraint;

/* Gives the pending table CHECK constraints, by name and as SQL, without looking at any rows. */
MUST_CHECK Status constraints_declare(Transaction *transaction, const StringMap *constraints, const Context *context,
                                      Error *error);
/* Fails when a row of the table has NULL in the field `names`, which the pending schema makes NOT NULL. */
MUST_CHECK Status alter_check_no_nulls(Transaction *transaction, const StringList *names, Error *error);
