/* Columns, and what is to be done to a table, as a statement declares them. What was not written is NULL or empty. */
#pragma once

#include "delta/schema.h"
#include "expr/tree.h"

typedef struct {
    StringList path; /* one name, except in ADD COLUMNS */
    const Type *type;
    const char *type_text; /* as written, such as VARCHAR(10) */
    bool not_null;
    const char *comment;
    const char *default_text, *generated_text; /* expressions, as written */
    struct {
        int64_t start, step; /* `step` is 0 unless it is an identity */
        bool takes_values;   /* BY DEFAULT */
    } identity;
    bool first;        /* ADD COLUMNS ... FIRST */
    const char *after; /* ADD COLUMNS ... AFTER name */
} ColumnDefinition;

typedef LIST_OF(ColumnDefinition) ColumnDefinitionList;

typedef enum {
    ALTER_CLUSTER_BY, /* paths; none for CLUSTER BY NONE */
    ALTER_CLUSTER_BY_AUTO,
    ALTER_SET_PROPERTIES,   /* properties */
    ALTER_UNSET_PROPERTIES, /* keys, if_exists */
    ALTER_ADD_COLUMNS,      /* columns */
    ALTER_RENAME_COLUMN,    /* paths (one), name */
    ALTER_DROP_COLUMNS,     /* paths, if_exists */
    ALTER_SET_NOT_NULL,     /* paths (one) */
    ALTER_DROP_NOT_NULL,    /* paths (one) */
    ALTER_COLUMN_COMMENT,   /* paths (one), comment */
    ALTER_COLUMN_TYPE,      /* paths (one), type */
    ALTER_COLUMN_DEFAULT,   /* paths (one), check_text; NULL to drop it */
    ALTER_COLUMN_POSITION,  /* paths (one), name: the column that it is to follow, or NULL for FIRST */
    ALTER_DROP_FEATURE,     /* name */
    ALTER_ADD_CONSTRAINT,   /* name, check_text */
    ALTER_DROP_CONSTRAINT,  /* name, if_exists */
} AlterKind;

typedef struct {
    AlterKind kind;
    NamePathList paths;
    StringMap properties;
    StringList keys;
    bool if_exists;
    ColumnDefinitionList columns;
    const char *name, *comment;
    const Type *type;
    const char *check_text; /* as written */
} AlterTable;

typedef struct {
    bool lite; /* only files that the log has removed */
    bool dry_run;
    bool has_retention;
    double retain_hours; /* not negative */
} Vacuum;

typedef struct {
    StringList path; /* may start with the table's alias */
    const Expr *value;
} SetClause;

typedef LIST_OF(SetClause) SetClauseList;

/* UPDATE and DELETE. */
typedef struct {
    const char *alias;
    SetClauseList set;
    const Expr *where;
} RowChange;

typedef enum { WHEN_MATCHED, WHEN_NOT_MATCHED, WHEN_NOT_MATCHED_BY_SOURCE } MergeWhen;
typedef enum { MERGE_UPDATE, MERGE_DELETE, MERGE_INSERT } MergeAction;

typedef struct {
    MergeWhen when;
    const Expr *condition;
    MergeAction action;
    bool star;         /* UPDATE SET * or INSERT * */
    SetClauseList set; /* INSERT's columns and values too */
} MergeClause;

typedef LIST_OF(MergeClause) MergeClauseList;

/* Which of the tables under a folder are meant, as shell patterns. Without any to include, all are included. */
typedef struct {
    StringList include, exclude;
} TableFilter;

typedef struct {
    TableFilter filter;
    int64_t budget_bytes;  /* to rewrite, in all */
    int64_t time_limit_ms; /* 0: none */
    bool vacuums, keeps_vorder, dry_run;
} Maintain;
