/* One optimistic commit. Begin from a snapshot, say what was read, add the actions, commit.
 *
 * 1. A commit is atomic and durable, and holds only what features_check allows.
 * 2. When another commit takes the version, it is checked against what was read, and the next version is tried.
 * 3. A commit of only dataChange=false files conflicts with no added file: only with the removal of its own inputs,
 *    and with a change of schema, partitioning, mapping, row tracking or clustering keys.
 *
 * A transaction belongs to one thread, and borrows all that it is given until it has committed.
 */
#pragma once

#include "delta/snapshot.h"

/* Whether a file that another commit added could hold a row that the statement would have read. */
typedef Status (*FileMatcher)(void *context, const AddFile *file, bool *could_match, Error *error);

/* A commit that took a version first. The actions that a Reconciler is given last as long as the transaction. */
typedef struct {
    const Actions *actions;
    int64_t version;
} Winner;

/* Lets a transaction follow winners that changed its files, by changing its own actions. Either function may fail with
 * STATUS_CONFLICT. When one is called, no earlier attempt of this commit can still succeed.
 */
typedef struct {
    /* Judges the files that a winner added and removed, in place of rules 5 and 6 of conflicts.c. It is given every
     * winner, in order of version, unless the transaction changes rows and has read the whole table.
     */
    Status (*pass)(void *context, Winner winner, Error *error);
    /* Brings the transaction's actions up to date with the winners passed since its last call, before the next attempt.
     * `rebased` has their protocol and metadata, but not their files. It may return STATUS_EXISTS on finding that the
     * next version has been taken, and is then called again before any attempt.
     */
    Status (*settle)(void *context, const Snapshot *rebased, Error *error);
    void *context;
} Reconciler;

typedef struct {
    const Snapshot *base;
    /* `base` with this transaction's protocol, metadata and domains: what new data files are written against. */
    Snapshot pending;
    Arena *arena;

    const char *operation;     /* Spark's name: "WRITE", "OPTIMIZE", ...; may be changed until the commit */
    const char *user_metadata; /* optional */
    StringMap parameters;      /* values are JSON */
    StringMap metrics;
    Actions actions;

    bool is_exclusive; /* any concurrent commit is a conflict */
    bool read_whole_table;
    StringList read_paths, read_app_ids;
    FileMatcher matcher;
    void *matcher_context;
    Reconciler reconciler; /* optional */
} Transaction;

/* To create a table, begin from snapshot_empty and call transaction_set_metadata. */
void transaction_begin(Transaction *out, const Snapshot *base, const char *operation, Arena *arena);

/* What was read. A transaction that reads nothing and only adds files is a blind append. */
void transaction_read_whole_table(Transaction *transaction);
/* The statement looked for rows by a predicate. `matcher` may use partition values and statistics. Only one matcher is
 * kept, so a second call counts as reading the whole table.
 */
void transaction_read_where(Transaction *transaction, FileMatcher matcher, void *context);
MUST_CHECK Status transaction_read_file(Transaction *transaction, const AddFile *file, Error *error);
/* The version that `app_id` last committed, or -1. */
MUST_CHECK Status transaction_read_app_version(Transaction *transaction, const char *app_id, int64_t *out,
                                               Error *error);

/* The file's own data_change is kept. */
MUST_CHECK Status transaction_add(Transaction *transaction, const AddFile *file, Error *error);
MUST_CHECK Status transaction_remove(Transaction *transaction, const AddFile *file, bool data_change, Error *error);
MUST_CHECK Status transaction_set_app_version(Transaction *transaction, const char *app_id, int64_t version,
                                              Error *error);
/* A NULL configuration removes the domain. */
MUST_CHECK Status transaction_set_domain(Transaction *transaction, const char *domain, const char *configuration,
                                         Error *error);
/* Raises the protocol, unless it has the feature already. */
MUST_CHECK Status transaction_require_feature(Transaction *transaction, const char *feature, Error *error);

/* Sets the table's metadata: start from a copy of pending.metadata (zeroed for a new table) and change its
 * configuration, partition_columns or description. `schema` is the new logical schema, or NULL to keep it.
 *
 * Checks names, partition columns and properties; gives a new table its id, and new fields their column mapping;
 * raises the protocol to the lowest that serves; updates `pending`. It may be called more than once.
 */
MUST_CHECK Status transaction_set_metadata(Transaction *transaction, const Metadata *metadata, const Type *schema,
                                           Error *error);

/* commitInfo, as Spark writes it: a list is JSON within a string, a boolean is bare, a metric is a string. */
MUST_CHECK Status transaction_parameter(Transaction *transaction, const char *name, const char *value, Error *error);
MUST_CHECK Status transaction_parameter_bool(Transaction *transaction, const char *name, bool value, Error *error);
MUST_CHECK Status transaction_parameter_number(Transaction *transaction, const char *name, int64_t value, Error *error);
MUST_CHECK Status transaction_parameter_list(Transaction *transaction, const char *name, const StringList *values,
                                             Error *error);
MUST_CHECK Status transaction_metric(Transaction *transaction, const char *name, int64_t value, Error *error);

typedef enum {
    COMMIT_NOT_MADE, /* certainly: the new data files may be deleted */
    COMMIT_MADE,
    COMMIT_UNKNOWN, /* the store failed at the deciding moment: the new data files must stay */
} CommitOutcome;

typedef struct {
    CommitOutcome outcome;
    int64_t version; /* when made */
} CommitResult;

/* Fills *out whatever it returns; STATUS_OK means COMMIT_MADE. A conflict is STATUS_CONFLICT, with Delta's exception
 * as its class. Then does what post_commit.h says, which may fail with COMMIT_MADE.
 */
MUST_CHECK Status transaction_commit(Transaction *transaction, CommitResult *out, Error *error);
