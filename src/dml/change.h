/* UPDATE, DELETE, TRUNCATE, MERGE and REPLACE WHERE. Each finds its rows, writes its files, and fills the write's
 * transaction, which the caller then commits.
 */
#pragma once

#include "dml/edit/row_query.h"
#include "dml/write/write.h"
#include "expr/expr.h"
#include "table/declarations.h"

typedef struct {
    TableWrite *write;
    const ExprEnv *env;
    const char *qualifier; /* the table's alias or name; may be NULL */
    RowQuery *query;       /* that finds the rows of an UPDATE or a DELETE; usually NULL */
} ChangeTarget;

typedef struct {
    int64_t updated, deleted, inserted;
} AffectedRows;

/* An UPDATE, or a DELETE when `set` is empty. */
MUST_CHECK Status change_rows(AffectedRows *out, ChangeTarget target, const RowChange *change, Error *error);
/* Deletes the rows where `where` holds, and adds `rows`, in the table's schema, for each of which it must hold. */
MUST_CHECK Status change_replace_where(ChangeTarget target, const Expr *where, Source *rows, Error *error);

typedef struct {
    bool schema_evolution;
    Source *source;
    const char *source_qualifier; /* may be NULL */
    const Expr *on;
    MergeClauseList clauses;
} MergeRequest;

/* merge.c */
MUST_CHECK Status merge_rows(AffectedRows *out, ChangeTarget target, const MergeRequest *request, Error *error);
