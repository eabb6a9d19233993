/* Private to this folder: the queries that a log holds in memory, and the count of those that it has skipped. */
#pragma once

#include "column/source.h"
#include "querylog/query_log.h"
#include "querylog/syntax/tokens.h"
#include "querylog/syntax/tree.h"
#include "scan/text/date_format.h"

enum { MOST_QUERIES = 10000, MOST_QUERY_BYTES = 1 << 20, MOST_SKIP_REASONS = 8, EXAMPLE_BYTES = 100 };

typedef struct {
    double count;
    double timed_count, duration; /* those of the runs whose duration is known, and its sum */
    int64_t last_start_us;        /* 0 when the log doesn't say */
} LoggedRuns;

typedef struct {
    LoggedStatement statement; /* its text starts with a WITH for each of the log's views that it names */
    size_t own_start;          /* where the text that was logged starts */
    int64_t number;
    LoggedRuns runs;
    double priority;    /* while the entries are being sampled */
    LoggedNames tables; /* once the log has been read */
    bool is_skipped, is_used;
} LogEntry;

typedef struct {
    uint64_t name_hash;
    LogEntry query;
    Text definition; /* WITH name AS (...) */
} CreatedView;

typedef struct {
    char text[EXAMPLE_BYTES + sizeof "..."];
} QueryExample;

typedef struct {
    char reason[160];
    double count;
    int64_t number; /* of the first */
    QueryExample example;
} SkippedQueries;

struct QueryLog {
    const Context *context;
    const char *logged_as; /* or NULL */
    LIST_OF(LogEntry) entries;
    uint32_t *slots; /* a hash table of the entries' places, plus one */
    Arena *texts;    /* of the entries */
    LIST_OF(CreatedView) views;
    size_t view_bytes;
    int64_t number;   /* of the statement or row that is being read */
    LoggedRuns total; /* of all that may be queries */
    double other_count;
    bool is_sampled;
    uint64_t seed;
    SkippedQueries skipped[MOST_SKIP_REASONS];
    double unread_amount_count; /* counts and durations that are no numbers */
    double unread_start_count;  /* start times that are no times */
    double not_utf8_count;      /* statements */
    Arena *arena;
    Arena *scratch;       /* for the work on one query, and empty in between */
    size_t refusal_count; /* of its budget, before that query */
};

/* entries.c */

MUST_CHECK Status entries_init(QueryLog *log, Error *error);
MUST_CHECK Status entries_add(QueryLog *log, LoggedStatement statement, LoggedRuns runs, Error *error);
/* Leaves at most MOST_QUERIES, in the log's order. */
MUST_CHECK Status entries_finish(QueryLog *log, Error *error);
/* As in WorkloadScan. */
double entry_weight(const QueryLog *log, const LogEntry *entry);
QueryExample entry_example(const LogEntry *entry);
void entry_skip(QueryLog *log, LogEntry *entry, const char *reason);

/* log_files.c */

MUST_CHECK Status log_read_text(QueryLog *log, Text text, Error *error);
MUST_CHECK Status log_read_files(QueryLog *log, const char *location, const OptionList *options, Error *error);

/* exports.c */

enum { EXPORT_TEXT, EXPORT_COUNT, EXPORT_DURATION, EXPORT_START, EXPORT_COLUMN_COUNT };

/* The columns of an export that the user has named; NULL for one that is to be found by its usual names. */
typedef struct {
    const char *names[EXPORT_COLUMN_COUNT];
    DateFormat start_format;
} ExportColumns;

/* The place of the column that holds the queries. STATUS_NOT_FOUND when there is none. */
MUST_CHECK Status export_find_text(size_t *out, const Type *schema, ExportColumns named, Error *error);
/* Fills `out` with the places of the columns that export_read uses, and gives their number. */
size_t export_list_columns(size_t out[EXPORT_COLUMN_COUNT], const Type *schema, ExportColumns named);
MUST_CHECK Status export_read(QueryLog *log, Source *rows, ExportColumns named, Error *error);
