/* Turns a parsed query into a source of rows. This is all that the session sees of the planner; plan.h is its inside.
 *
 * A Planner serves one run of one statement, and all that it makes lives in its arena.
 */
#pragma once

#include "delta/snapshot.h"
#include "dml/edit/row_query.h"
#include "expr/expr.h"
#include "planner/catalog.h"
#include "scan/parquet_dataset.h"
#include "table/context.h"

/* The error class for a bound stream that has been read, and whose rows were not kept. */
#define STREAM_IS_SPENT "STREAM_ALREADY_READ"

typedef struct WithScope WithScope;
typedef struct PlannedFrom PlannedFrom;
typedef struct StreamUse StreamUse;
typedef struct SubqueryPlan SubqueryPlan;

typedef enum {
    PLANNER_RUNS,     /* subqueries are run */
    PLANNER_EXPLAINS, /* their scans are reported, but no row is read */
    PLANNER_CHECKS,   /* only their columns are found */
} PlannerMode;

/* The bound streams that a statement has used. Unlike the planner, this lasts over the statement's reruns. */
typedef struct {
    Arena *arena;
    bool keeps_rows; /* so that a rerun can read them again */
    LIST_OF(StreamUse *) uses;
} StatementStreams;

/* What one scan has to read, as EXPLAIN shows it. */
typedef struct {
    const char *table;
    int64_t file_count, scanned_file_count, size_bytes, scanned_bytes;
} ScanReport;

/* For COPY INTO: `relation` stands for these files, and not for all that its path names. The rest is as in TextScan. */
typedef struct {
    const Relation *relation;
    FoundFileList files;
    const Type *target;
    bool extends_target;
    atomic_int_least64_t *rejected_count;
} FileLoad;

typedef struct {
    /* The session provides these. */
    const Context *context;
    const ExprEnv *env;
    Arena *arena;
    Catalog *catalog;
    StatementStreams *streams;
    /* Finds a table by its name or path and loads it. `as_of` may be NULL. `*shown_name` is for EXPLAIN. */
    Status (*load_table)(void *loader, const TableName *table, const AsOf *as_of, const Snapshot **out,
                         const char **shown_name, Error *error);
    /* Runs a DESCRIBE or a SHOW that stands in a query. */
    Status (*run_report)(void *loader, const Statement *report, Source **out, Error *error);
    void *loader;
    const char *default_schema; /* the session's, or a view's own while that view is being planned */

    /* A statement may set these before it plans its query. */
    const Type *target_columns;  /* that the rows are meant for, in their order. CSV and JSON are read as these types */
    const Snapshot *overwritten; /* the table whose rows they will replace */
    const char *new_view;        /* the view that is being defined, and so may not be used */
    const FileLoad *load;

    /* What the queries and subqueries so far read. */
    LIST_OF(const Snapshot *) tables_read;
    LIST_OF(ScanReport) scans;
    LIST_OF(SubqueryPlan *) subqueries;

    PlannerMode mode;
    bool has_unknown_values; /* some subquery was not run */

    /* Where in the query the planner is. */
    const WithScope *with;
    bool names_files; /* the SELECT whose FROM is being planned may use _metadata or input_file_name() */
    const OuterScope *outer_scope;
    const PlannedFrom *planned_from;
    size_t query_depth, join_depth, query_count, join_count, stacked_count, lookup_count, subquery_depth;
} Planner;

/* Lets the statement's queries and subqueries use the names of the WITH before it. */
MUST_CHECK Status planner_define(Planner *planner, const NamedQueryList *with, Error *error);
/* The query's rows. Splits follow the input's files, unless the query sorts, groups or limits. */
MUST_CHECK Status planner_query(Source **out, Planner *planner, const Query *query, Error *error);
/* The same for MERGE's source. */
MUST_CHECK Status planner_relation(Source **out, Planner *planner, const Relation *relation, Error *error);
/* The query that finds the rows of an UPDATE or a DELETE, if its subqueries have to be joined; otherwise NULL. */
MUST_CHECK Status planner_change(RowQuery **out, Planner *planner, const Snapshot *table, const char *qualifier,
                                 const RowChange *change, Error *error);
/* For ExprEnv.plan_subquery. */
MUST_CHECK Status planner_subquery(Subquery **out, Planner *planner, const Expr *expr, Error *error);
/* The columns that a relation would give. Its subqueries are run only if it can't be planned without their values. */
MUST_CHECK Status planner_schema(const Type **out, Planner *planner, const Relation *relation, Error *error);
/* Adds the scans of the query and of its subqueries to `scans`. Subqueries are run only as by planner_schema. */
MUST_CHECK Status planner_explain(Planner *planner, const Query *query, Error *error);

/* Whether the queries planned so far read this table, by any name and at any version. */
bool planner_has_read(const Planner *planner, const Snapshot *table);
/* The value of a constant, not NULL, as a TYPE_LONG or a TYPE_TIMESTAMP. `what` names it in errors: "LIMIT". */
MUST_CHECK Status planner_constant(int64_t *out, Planner *planner, const Expr *expr, TypeId type, const char *what,
                                   Error *error);
