/* ALTER TABLE ... DROP FEATURE, for clustering and domainMetadata. No data file is changed. */
#pragma once

#include "table/context.h"

MUST_CHECK Status table_drop_feature(const Snapshot *table, const char *feature, const Context *context, Arena *arena,
                                     Error *error);
