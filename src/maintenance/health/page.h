/* A web page that shows the health of one table or of many. It loads nothing else. Its script (page.html) draws it from
 * the JSON that is made here, and sets all of that as text.
 */
#pragma once

#include "maintenance/health/findings.h"
#include "table/find_tables.h"

typedef struct {
    const char *name; /* for people */
    const Health *health;
    const FindingList *findings;
    const Snapshot *earlier; /* a version to draw beside it, or NULL */
    size_t most_drawn;       /* files of each version */
} PageTable;

/* Each adds one element to the page's list of tables. */
MUST_CHECK Status page_put_table(Buffer *json, const PageTable *table, Arena *arena, Error *error);
void page_put_failure(Buffer *json, const FoundTable *table, const char *problem);
/* One row with the column `html`. `root` is NULL for the page of a single table. */
MUST_CHECK Status page_finish(Source **out, const char *root, const Buffer *tables, Arena *arena, Error *error);

/* The page of one table, which is `name` in SQL. A NULL `earlier` is the version before the last OPTIMIZE. */
MUST_CHECK Status health_page(Source **out, const Snapshot *table, const Snapshot *earlier, const char *name,
                              const Settings *settings, Arena *arena, Error *error);
