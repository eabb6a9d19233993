/* Statements as plain structs, in an arena. Only the syntax has been checked. A pointer to what was not written is
 * NULL, and a list is empty.
 */
#pragma once

#include "sql/query.h"
#include "table/declarations.h"

/* Each item is a column and the struct fields below it: a.b is {"a", "b"}. */
typedef NamePathList PathList;

/* The parser refuses OR REPLACE with IF NOT EXISTS. */
typedef struct {
    bool or_replace, if_not_exists;
    bool must_exist; /* REPLACE TABLE; or_replace is then set too */
    ColumnDefinitionList columns;
    const char *provider;                /* USING, in lower case */
    ColumnDefinitionList partitioned_by; /* `type` is NULL where only a name was written */
    PathList cluster_by;
    const char *location, *comment;
    OptionList properties, options;
    StringMap constraints; /* by name, as SQL */
    const Query *query;
    /* With LIKE or SHALLOW CLONE there are no columns, layout or query. Only a clone has `as_of`. */
    bool is_like, is_clone;
    TableName source;
    AsOf as_of;
} CreateTable;

typedef struct {
    const char *column;
    const Expr *value; /* NULL for a dynamic partition column */
} PartitionValue;

typedef struct {
    bool overwrite; /* INSERT OVERWRITE; never together with replace_where */
    OptionList options;
    LIST_OF(PartitionValue) partition;
    StringList columns;
    bool by_name;
    const Expr *replace_where;
    const Query *query;
} Insert;

/* The parser refuses BY POSITION with columns, and FILES with PATTERN. */
typedef struct {
    bool by_position;
    StringList columns;
    const Relation *files; /* RELATION_FILES, whose options are the FORMAT_OPTIONS */
    const Query *query;    /* a SELECT whose FROM is `files`, or NULL */
    StringList names;      /* FILES */
    const char *pattern;
    OptionList options;
} CopyInto;

/* There is at least one clause, and only the last of each MergeWhen may lack a condition. */
typedef struct {
    bool schema_evolution;
    const char *alias;
    const Relation *source;
    const Expr *on;
    MergeClauseList clauses;
} Merge;

/* OPTIMIZE; REORG, which has only `where`; and ALTER TABLE ... REPLACE PARTITIONED BY WITH CLUSTER BY. */
typedef struct {
    bool full, vorder, dry_run;
    const Expr *where;
    PathList zorder_by;
    /* From WITH (clusterBy = 'a,b', ranked = 'a', upgradeProtocol = true, unpartition = true, targetSize = '256m'): the
     * command line's flags. The parser refuses clusterBy or ranked with ZORDER BY, upgradeProtocol or unpartition
     * without clusterBy, and unpartition with WHERE.
     */
    PathList cluster_by, ranked;
    bool upgrade_protocol, unpartition;
    bool is_alter; /* then `cluster_by` may be empty, and the table's properties say whether the keys are portable */
    int64_t target_size_bytes; /* 0: not given */
} Optimize;

typedef enum { DESCRIBE_COLUMNS, DESCRIBE_EXTENDED, DESCRIBE_DETAIL, DESCRIBE_HISTORY, DESCRIBE_HEALTH } DescribeKind;

typedef struct {
    DescribeKind kind;
    int64_t limit; /* of HISTORY; -1: none */
    bool as_html;  /* of HEALTH */
    AsOf earlier;
    bool is_under; /* HEALTH UNDER: the table's path is a folder of tables */
    TableFilter filter;
} Describe;

typedef struct {
    bool or_replace;
    NamedQuery view;
    Text query_text;
} CreateView;

/* Each kind's comment names the members of Statement that it uses. */
typedef enum {
    STATEMENT_QUERY,           /* query */
    STATEMENT_EXPLAIN,         /* query */
    STATEMENT_CREATE_TABLE,    /* table, create */
    STATEMENT_ALTER_TABLE,     /* table, alter */
    STATEMENT_DROP_TABLE,      /* table, if_exists */
    STATEMENT_INSERT,          /* table, insert */
    STATEMENT_COPY_INTO,       /* table, copy */
    STATEMENT_UPDATE,          /* table, change */
    STATEMENT_DELETE,          /* table, change */
    STATEMENT_TRUNCATE,        /* table */
    STATEMENT_MERGE,           /* table, merge */
    STATEMENT_OPTIMIZE,        /* table, optimize */
    STATEMENT_REORG,           /* table, optimize */
    STATEMENT_VACUUM,          /* table, vacuum */
    STATEMENT_MAINTAIN,        /* table.path, maintain */
    STATEMENT_ADVISE,          /* table, log, advise */
    STATEMENT_WORKLOAD,        /* table, log: DESCRIBE WORKLOAD */
    STATEMENT_ANALYZE,         /* table */
    STATEMENT_CHECK,           /* table */
    STATEMENT_CHECK_STORE,     /* table.path */
    STATEMENT_REPAIR,          /* table, dry_run */
    STATEMENT_GENERATE,        /* table */
    STATEMENT_RESTORE,         /* table, restore */
    STATEMENT_DESCRIBE,        /* table, describe */
    STATEMENT_DESCRIBE_QUERY,  /* query */
    STATEMENT_SHOW_PROPERTIES, /* table, key */
    STATEMENT_SHOW_PARTITIONS, /* table, partition */
    STATEMENT_SHOW_CREATE,     /* table */
    STATEMENT_REFRESH,         /* table */
    STATEMENT_CONVERT,         /* table, convert */
    STATEMENT_SHOW_TABLES,     /* table.schema, pattern */
    STATEMENT_SHOW_SCHEMAS,    /* pattern */
    STATEMENT_CREATE_SCHEMA,   /* table.schema, if_not_exists */
    STATEMENT_USE,             /* table.schema */
    STATEMENT_CREATE_VIEW,     /* create_view */
    STATEMENT_DROP_VIEW,       /* table.name, if_exists */
    STATEMENT_SET,             /* set */
    STATEMENT_RESET,           /* key */
} StatementKind;

/* What follows FOR: either the queries themselves, or the file, folder or glob that holds them. */
typedef struct {
    const char *text, *path;
    OptionList options; /* with a path */
} QueryLogName;

static inline bool query_log_is_named(const QueryLogName *log)
{
    return log->text || log->path;
}

struct Statement {
    StatementKind kind;
    const char *verb;    /* for messages: "CREATE TABLE" */
    NamedQueryList with; /* before INSERT, UPDATE, DELETE or MERGE */
    TableName table;
    QueryLogName log; /* of ADVISE, and maybe of OPTIMIZE or MAINTAIN */
    union {
        const Query *query;
        CreateTable create;
        AlterTable alter;
        Insert insert;
        CopyInto copy;
        RowChange change;
        Merge merge;
        Optimize optimize;
        Vacuum vacuum;
        Maintain maintain;
        struct {
            AsOf as_of;
            bool dry_run;
        } restore;
        OptionList partition;
        Describe describe;
        struct {
            bool is_under; /* the table's path is a folder of tables */
            TableFilter filter;
        } advise;
        CreateView create_view;
        struct {
            ColumnDefinitionList partitioned_by;
            bool no_statistics;
        } convert;
        struct {
            const char *key, *value;
            bool verbose;
        } set;
        const char *key;
        const char *pattern;
        bool if_exists, if_not_exists, dry_run;
    };
};

enum { MAX_STATEMENT_BYTES = 64 << 20 };

/* The first offset at or after `offset` that is not white space, a comment or a semicolon. */
size_t script_skip_blanks(Text script, size_t offset);
/* Whether only blanks follow the script's last semicolon. */
bool script_is_complete(Text script);
/* Parses the statement that starts at *offset, and moves *offset past it and the blanks after it. */
MUST_CHECK Status statement_parse(Statement *out, Text script, size_t *offset, Arena *arena, Error *error);
/* A table's name that is the whole of `text`. */
MUST_CHECK Status table_name_parse(TableName *out, Text text, Arena *arena, Error *error);
/* A query that is the whole of `text`. */
MUST_CHECK Status query_parse(const Query **out, Text text, Arena *arena, Error *error);
