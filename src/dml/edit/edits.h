/* Which rows of which files a statement changes, and how.
 *
 * UPDATE, DELETE and MERGE work in two passes. The first reads only the columns that conditions use, writes nothing to
 * the table, and notes what it finds here. The second (apply.h) reads other columns, but only of the files that have
 * changes. So the cost of a wide table's columns is paid only where rows change.
 *
 * 1. Each file has a bitmap of its changed rows. A row is changed at most once.
 * 2. A changed row that the second pass needs again also has a record: its file and position, the clause chosen for it,
 *    and the source columns that updates read. These are the updated rows and, if the table has a change data feed, the
 *    deleted ones too. Records spill to disk when memory is short.
 * 3. Every search is reported to the transaction as a read, so that a concurrent commit that could have changed its
 *    result is a conflict. With deletion vectors, reconcile.h narrows that from files to rows.
 */
#pragma once

#include "dml/edit/clauses.h"
#include "dml/edit/new_vectors.h"
#include "exec/buckets.h"
#include "scan/scan.h"

typedef struct {
    DeletedRows *changed, *matched; /* sets of row positions; NULL when empty */
    const DeletedRows *sought;      /* if set, a search may skip the other rows */
    bool is_dropped;                /* every row is deleted, and none had to be read */
    bool is_read;                   /* as the transaction has been told */
} FileEdits;

/* Guards the bitmaps of the files whose numbers have one remainder. Threads work on different files, so they seldom
 * want the same lock.
 */
typedef struct {
    pthread_mutex_t lock;
    Arena *arena; /* of those bitmaps */
} BitmapLock;

typedef LIST_OF(size_t) TargetFileNumbers;

typedef struct {
    const BoundExpr *predicate; /* NULL: any row */
    FilePruner pruner;
} TargetSearch;

typedef struct {
    Clauses *clauses;
    const Snapshot *table;          /* the statement's new schema, with the files from before it */
    FileEdits *files;               /* one for each of table->files */
    Buckets *records;               /* a bucket for each file */
    PairColumns recorded;           /* the columns of a record */
    bool is_unordered;              /* a file's records may not be in the order of its rows */
    LIST_OF(TargetSearch) searches; /* to test the rows that concurrent commits add */
    NewVectors *vectors;            /* filled by the second pass */
    Reservation *record_memory;
    BitmapLock *locks;
    size_t lock_count;
} Edits;

/* Call it after the last clause has been added. */
MUST_CHECK Status edits_new(Edits **out, Clauses *clauses, Error *error);

/* The files that may hold a row for which `predicate` (NULL: any row) is true. `predicate` must last as long as the
 * transaction, and the result is in `arena`.
 */
MUST_CHECK Status edits_search(PrunedFiles *out, Edits *edits, const BoundExpr *predicate, Arena *arena, Error *error);
/* Whether statistics and partition values allow that a search so far would find a row in `file`. */
MUST_CHECK Status edits_could_find(bool *out, const Edits *edits, const AddFile *file, Error *error);

typedef struct {
    TargetFileNumbers files;
    const PairColumns *columns; /* of the target, settled */
    const BoundExpr *predicate; /* optional; skips row groups and pages */
    bool is_rewrite;            /* as in ScanSpec */
    bool needs_only_changed;    /* other rows may be skipped */
    bool in_order;              /* edits_read_records must give a file's records in the order of its rows */
    enum { HIDE_NOTHING, HIDE_MATCHED, HIDE_CHANGED } hides;
} EditScan;

/* Reads the target: one split for each of scan.files, with batches of the type scan.columns->dense. */
MUST_CHECK Status edits_scan(Source **out, const Edits *edits, EditScan scan, Arena *arena, Error *error);

/* Appends the origins of a source with one split for each of `files`. */
MUST_CHECK Status edits_add_origins(RowOrigins *origins, const Edits *edits, TargetFileNumbers files, Arena *arena,
                                    Error *error);

/* These two may be called by many threads at once, with pairs that have PAIR_FILE and PAIR_POSITION. */

/* Notes that the pairs' target rows have a match. is_first[i] is set to whether pair i is its row's first match. */
MUST_CHECK Status edits_add_matches(Edits *edits, const Vector *pairs, uint8_t *is_first, Error *error);
/* Chooses a clause of the kind `when` for each pair, and notes the target rows that get one as changed. */
MUST_CHECK Status edits_add(Edits *edits, MergeWhen when, Vector pairs, Arena *arena, Error *error);

/* Applies the clauses WHEN NOT MATCHED BY SOURCE to the rows that have no match. */
MUST_CHECK Status edits_add_unmatched(Edits *edits, Error *error);

/* Ends the adding. */
MUST_CHECK Status edits_seal(Edits *edits, Error *error);

/* edited_rows.c */

/* Reads the records back as pairs, with one split for each of scan.files. Each pair also has the columns of its target
 * row that `scan` asks for. The records must have been sealed.
 */
MUST_CHECK Status edits_read_records(Source **out, Edits *edits, EditScan scan, Arena *arena, Error *error);
