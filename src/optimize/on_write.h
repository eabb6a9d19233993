/* Clustering on write. The writer lays out a large write's rows (writer/data_writer.h), and this gives the files the
 * cube and the level that an OPTIMIZE would have given them.
 */
#pragma once

#include "delta/transaction.h"
#include "table/settings.h"
#include "writer/data_writer.h"

/* Cuts by a workload depend on where the new rows lie among the table's, which only the list of its files tells. */
bool on_write_needs_files(const Snapshot *table, const Settings *settings);
/* It has no keys unless the session or the table asks for this, and OPTIMIZE could cluster the table. */
MUST_CHECK Status on_write_clustering(WriteClustering *out, const Snapshot *table, const Settings *settings,
                                      Arena *arena, Error *error);
/* Tags the files that the transaction adds and that the writer clustered. Call it once all the files that it adds and
 * removes are known.
 */
MUST_CHECK Status on_write_tag_files(Transaction *transaction, const Settings *settings, Error *error);
