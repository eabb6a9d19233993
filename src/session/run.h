/* Running one statement: what a handler gets, and the handlers.
 *
 * 1. `run->arena` and `run->context` live until the statement's result is released.
 * 2. A handler that returns STATUS_CONFLICT has committed nothing that it would repeat. The arena is then released and
 *    the handler is called again, as often as table/reruns.h allows. planner/streams.c says what becomes of bound
 *    streams.
 */
#pragma once

#include "column/source.h"
#include "delta/snapshot_cache.h"
#include "expr/expr.h"
#include "planner/planner.h"
#include "sql/statement.h"
#include "table/context.h"

typedef struct shoal_session Session;

typedef struct {
    Session *session;
    const Statement *statement; /* NULL in a call that runs none */
    const Context *context;
    const ExprEnv *env; /* for binding the statement's expressions: zone, parameters, subqueries */
    Arena *arena;
    Arena *lasting_arena; /* is not released between reruns */
    void *carried;        /* what the handler leaves there for its reruns; NULL at first */
    Planner planner;
    SnapshotCache *snapshots;
    LIST_OF(const Snapshot *) latest; /* of each table that has been loaded */
    Source *result;                   /* a handler that returns rows sets this (exec/result.h) */
    const void *details;              /* and may set this, for the statement's summary (summary/statements.h) */
} Run;

typedef Status (*Handler)(Run *run, const Statement *statement, Error *error);

/* Names (names.c) */

typedef struct {
    const char *path;    /* absolute, without "." or ".." or a final "/" */
    const char *name;    /* "schema.name" or "name", as the folders spell it; NULL when given by path */
    const char *display; /* for messages: the name, or delta.`path` */
    bool exists;         /* its _delta_log holds a commit or a checkpoint */
    const char *pointer; /* the file that holds `path`, for a name that can't be a link; otherwise NULL */
} TablePlace;

#define POINTER_NAME "_shoal_location"
MUST_CHECK Status run_remove_pointer(Run *run, const char *pointer, Error *error);

/* Where the table is, or would be created. A name always lies inside the warehouse. */
MUST_CHECK Status run_locate_table(TablePlace *out, Run *run, const TableName *table, Error *error);
/* The same, failing with TABLE_OR_VIEW_NOT_FOUND or DELTA_MISSING_DELTA_TABLE unless it exists. */
MUST_CHECK Status run_find_table(TablePlace *out, Run *run, const TableName *table, Error *error);
/* The table as of a version or a time; `as_of` may be NULL. Its latest version is looked up once in a run, so that the
 * whole statement sees one snapshot. This doesn't count as a read.
 */
MUST_CHECK Status run_load_table(const Snapshot **out, Run *run, const TablePlace *place, const AsOf *as_of,
                                 Error *error);
/* The latest version, for a statement that may need less than all of it. */
MUST_CHECK Status run_load_latest(const Snapshot **out, Run *run, const TablePlace *place, SnapshotNeeds needs,
                                  Error *error);
/* A path as a user wrote it (relative, or a file: URL), in TablePlace's form. Other URLs are refused. */
MUST_CHECK Status run_absolute_path(const char **out, Run *run, const char *path, Error *error);
/* In TablePlace's form. */
const char *run_warehouse(const Run *run);

/* Tables (run_table.c) */

DeltaTable run_table_at(const Run *run, const char *path);
/* Finds the table that a statement acts on, and loads its latest version. */
MUST_CHECK Status run_target(const Snapshot **out, TablePlace *place, Run *run, const TableName *table, Error *error);

/* Handlers */

/* OPTIMIZE and REORG. */
MUST_CHECK Status run_optimize(Run *run, const Statement *statement, Error *error);

typedef struct {
    Text plan;
    const Text *outcomes;
    size_t outcome_count;
} OptimizeRound;

/* The steps behind shoal_optimize_plan, _run, _advance and _commit. The JSON that they give is in run->arena, and the
 * JSON that they take is untrusted. None is rerun. The commit sets run->result.
 */
MUST_CHECK Status run_optimize_plan(Run *run, const Statement *statement, size_t worker_count, Text *plan,
                                    size_t *task_count, Error *error);
MUST_CHECK Status run_optimize_task(Run *run, Text plan, size_t task, Text *outcome, Error *error);
MUST_CHECK Status run_optimize_advance(Run *run, OptimizeRound round, Text *next, size_t *task_count, Error *error);
MUST_CHECK Status run_optimize_commit(Run *run, OptimizeRound round, Error *error);

MUST_CHECK Status run_create_table(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_insert(Run *run, const Statement *statement, Error *error);
/* As much of the table's latest version as a statement needs that only adds rows. */
MUST_CHECK Status run_load_for_append(const Snapshot **out, Run *run, const TablePlace *place, Error *error);
MUST_CHECK Status run_copy_into(Run *run, const Statement *statement, Error *error);
/* UPDATE, DELETE, TRUNCATE and MERGE. */
MUST_CHECK Status run_change(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_alter_table(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_drop_table(Run *run, const Statement *statement, Error *error);
/* DESCRIBE of a view or a bound stream doesn't come here. */
MUST_CHECK Status run_describe(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_show_properties(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_show_partitions(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_show_create(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_refresh(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_vacuum(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_restore(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_convert(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_check(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_doctor(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_repair(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_generate(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_analyze(Run *run, const Statement *statement, Error *error);
/* Passes on the status of a statement that named `keys`. If one lacked statistics, `error` gets the statements for it.
 */
MUST_CHECK Status run_offer_statistics(Status status, Run *run, const Snapshot *table, NamePathList keys, Error *error);
MUST_CHECK Status run_maintain(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_advise(Run *run, const Statement *statement, Error *error);
