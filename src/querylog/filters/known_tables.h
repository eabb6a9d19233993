/* The table that a workload is wanted for, and those in the same folder, which its queries probably join it to. */
#pragma once

#include "querylog/syntax/tree.h"
#include "table/context.h"

typedef struct {
    const Snapshot *snapshot;
    uint64_t *name_hashes; /* for each of the schema's paths, of its column's name */
    double row_count;
    bool is_whole;        /* its sample has every row */
    Vector *sample;       /* for each path; one that has not been read yet has no type */
    double *value_counts; /* for each path, as known_table_count_values gives it; 0 until then */
    const Value **newest; /* for each path, as known_table_newest gives it; NULL until then */
} KnownTable;

typedef struct {
    const char *name;
    KnownTable *table; /* NULL until it is first wanted, or if it can't be loaded */
    bool is_tried;
} SiblingFolder;

typedef struct {
    KnownTable *target;
    const char *names[2];      /* that the target goes by; the second may be NULL */
    const char *path, *schema; /* one is set: its schema is a folder of that path, or else has this name */
    bool needs_schema;         /* a name with any other schema is another table's */
    bool takes_any_name;       /* the log is about the target, whatever it calls it */
    LIST_OF(SiblingFolder) siblings;
    bool is_listed;
    size_t loaded_count;
    Arena *arena;
} KnownTables;

/* `logged_as` is NULL, or the only name that the log has for the table. */
MUST_CHECK Status known_tables_init(KnownTables *out, const Snapshot *target, const char *logged_as, Arena *arena,
                                    Error *error);
bool known_tables_is_target(const KnownTables *tables, LoggedName name);
/* *out is NULL when no such table lies beside the target, or it can't be read. No path in a log is ever opened. */
MUST_CHECK Status known_tables_find(KnownTable **out, KnownTables *tables, LoggedName name, Error *error);

/* Whether `names` are the path, or the structs that lead to it. */
bool known_path_starts_with(const KnownTable *table, size_t path, const char *const *names, size_t count,
                            uint64_t first_hash);
/* A path's values in the table's sample, which has the same rows for every path. */
MUST_CHECK Status known_table_sample(Vector *out, KnownTable *table, const ColumnPath *path, Arena *arena,
                                     Error *error);
/* The highest value that the statistics give for a date or timestamp; NULL if they give none. */
MUST_CHECK Status known_table_newest(Value *out, KnownTable *table, const ColumnPath *path, Arena *arena, Error *error);
/* About the most distinct values that a path can have: the rows, or the integers between its ends if those are fewer.
 */
MUST_CHECK Status known_table_count_values(double *out, KnownTable *table, const ColumnPath *path, Arena *arena,
                                           Error *error);
