/* CREATE TABLE and REPLACE TABLE, with columns or from a query, in one commit. */
#pragma once

#include "column/source.h"
#include "table/definition.h"

typedef struct {
    bool or_replace;
    bool is_managed; /* it lies in the warehouse under its name */
    ColumnDefinitionList columns;
    ColumnDefinitionList partitioned_by; /* one with a type is a further column */
    NamePathList cluster_by;
    const char *comment;
    StringMap properties, options;
    StringMap constraints; /* by name, as SQL */
    const Snapshot *like;  /* a table whose definition stands for the columns and the layout; or NULL */
    Source *rows;          /* or NULL */
    bool reads_table;      /* `rows` depend on the table that is being replaced */
} TableRequest;

/* `base` is the table to be replaced, or snapshot_empty. */
MUST_CHECK Status table_create(const Snapshot *base, const TableRequest *request, const Context *context, Arena *arena,
                               Error *error);
/* For a CREATE that only gives a name to an existing table: all that it declares must be true of that table. */
MUST_CHECK Status table_check_declared(const Snapshot *table, const TableRequest *request, Arena *arena, Error *error);
