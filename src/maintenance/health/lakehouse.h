/* The health of every table under a folder, the neediest first. */
#pragma once

#include "column/source.h"
#include "table/context.h"
#include "table/declarations.h"

typedef struct {
    const char *root;
    const TableFilter *filter;
    /* Gives the table at `path` in SQL, for the findings' statements. It is called on the statement's own thread. */
    Status (*name_table)(const char **out, void *namer, const char *path, Error *error);
    void *namer;
} Lakehouse;

/* A row for each table: `path`, `gainBytes`, DESCRIBE HEALTH's columns, `errorClass` and `error`. A table that can't be
 * measured has only its path and error, and the statement goes on. OneLake shortcuts have no row.
 */
MUST_CHECK Status lakehouse_report(Source **out, const Lakehouse *lakehouse, const Context *context, Arena *arena,
                                   Error *error);
/* The same as one web page, in one row with the column `html`. */
MUST_CHECK Status lakehouse_page(Source **out, const Lakehouse *lakehouse, const Context *context, Arena *arena,
                                 Error *error);
