/* What every statement that writes rows goes through. It calls table_write_begin; fits its rows to the table with
 * table_write_align; puts the table's constraints on them with table_write_enforce; writes them with table_write_rows;
 * and calls table_write_commit. Aligning and enforcing only wrap the source, so their work is done batch by batch, as
 * the rows are written.
 *
 * 1. The statement itself tells `transaction` what it read and removed, and its parameters and metrics. The new files
 *    are added to the transaction here.
 * 2. Unless the commit was made, or may have been, the new files are deleted when the arena is released.
 */
#pragma once

#include "delta/transaction.h"
#include "dml/write/options.h"
#include "table/align.h"
#include "table/context.h"
#include "table/filler.h"
#include "table/row_rules.h"
#include "writer/revise.h"

typedef struct {
    Transaction transaction;
    const Context *context;
    DeltaTable table;
    WriteOptions options;
    int64_t applied_txn_version; /* the table's latest for options.txn_app_id, or -1 */
    /* Set by a statement that creates, replaces or overwrites: the adaptive file size is then evaluated. */
    bool resizes_table;
    LIST_OF(size_t) unwidened;   /* columns that were not widened, because something depends on their type */
    Filler *filler;              /* once loaded */
    const Condition *extra_rule; /* optional: one more condition that new rows must meet */
    WrittenFiles written;        /* all data files so far */
    bool may_have_clustered;     /* some of them */
    bool keeps_files;            /* the commit was made, or may have been */
} TableWrite;

/* `options` are the writer options as the user gave them. */
MUST_CHECK Status table_write_begin(TableWrite **out, const Snapshot *base, const char *operation,
                                    const StringMap *options, const Context *context, Arena *arena, Error *error);

/* Whether this txnAppId and txnVersion have been applied already. A notice then says so, and the statement stops. */
bool table_write_is_repeat(const TableWrite *write);

/* Adds the columns and fields that only `rows` has to the table, by name. With type widening, also gives the
 * table's columns the wider types that `rows` has for them.
 */
MUST_CHECK Status table_write_merge_schema(TableWrite *write, const Type *rows, Error *error);
/* Whether a value must be refused if storing it in this column would change it, for example by rounding. */
bool table_write_is_exact(const TableWrite *write, size_t column);
/* Sets `filler`, once the schema is final. */
MUST_CHECK Status table_write_load_filler(TableWrite *write, Error *error);
/* `rows` in the table's logical schema, which first gains their new columns when options.merge_schema is set. */
MUST_CHECK Status table_write_align(Source **out, TableWrite *write, Source *rows, Alignment how, Error *error);

/* Wraps *rows so that reading them fails at a row that breaks one of the table's rules. `changed` is as in
 * row_rules_load. New and updated rows need this, but rows that are only copied don't.
 */
MUST_CHECK Status table_write_enforce(Source **rows, TableWrite *write, const StringList *changed, Error *error);
/* Writes rows in the table's logical schema, with or without EXTRA_ROW_IDS. No two calls share a file. */
MUST_CHECK Status table_write_rows(TableWrite *write, Source *rows, RowOrigins origins, Error *error);
/* Writes files again with their rows in place. Their list must be in the transaction's arena. The caller tags the new
 * files, and then passes them to table_write_add.
 */
MUST_CHECK Status table_write_revise(TableWrite *write, const Revision *revision, Error *error);
MUST_CHECK Status table_write_add(TableWrite *write, const WrittenFiles *batch, Error *error);
/* Writes the change data feed's rows, which have EXTRA_CHANGE_TYPE. */
MUST_CHECK Status table_write_changes(TableWrite *write, Source *rows, RowOrigins origins, Error *error);

/* The metrics of a WRITE: numFiles, numOutputRows, numOutputBytes, and what was removed, if anything. */
MUST_CHECK Status table_write_metrics(TableWrite *write, Error *error);
/* Commits, unless nothing would change, and then runs auto compaction. */
MUST_CHECK Status table_write_commit(TableWrite *write, Error *error);
