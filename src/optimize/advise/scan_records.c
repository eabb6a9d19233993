#include "optimize/advise/scan_records.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/system.h"
#include "delta/stats.h"
#include "expr/prune.h"
#include "store/path.h"

#define FILTERS_FOLDER "_shoal/filters"
/* A log takes at most half of the records, so that it leaves room for what came before it. */
enum {
    KEPT_SCANS = 1000,
    MOST_LOG_RECORDS = KEPT_SCANS / 2,
    PRUNING_ODDS = 64,
    RANGE_PARTS = 10,
    MOST_FILE_BYTES = 1 << 20
};
/* A join with more scattered keys than this is unlike the lookup of one value. */
static const double MOST_LOOKUP_SHARE = 0.01;

static char kind_of(const char *name)
{
    static const char *const NAMES[] = {"=", "<=>", "in", "<", "<=", ">", ">=", "between"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (!strcmp(name, NAMES[i]))
            return i < 3 ? '=' : '<';
    return 0;
}

/* Oldest first. */
static Status list_records(StoreEntryList *out, const char **folder, const DeltaTable *table, Arena *arena,
                           Error *error)
{
    NEED(*folder = path_join(arena, table->path, FILTERS_FOLDER), arena, error);
    return table->store->list(table->store, *folder, NULL, out, arena, error);
}

static Status prune_records(const DeltaTable *table, Arena *arena, Error *error)
{
    StoreEntryList entries;
    StringList old = {0};
    const char *folder = NULL, *path = NULL;
    TRY(list_records(&entries, &folder, table, arena, error));
    for (size_t i = 0; i + KEPT_SCANS < entries.count; i++) {
        NEED(path = path_join(arena, folder, entries.items[i].name), arena, error);
        PUSH(old, arena, error, path);
    }
    return table->store->remove(table->store, old.items, old.count, error);
}

static Status write_records(const DeltaTable *table, const char *suffix, Text text, Arena *arena, Error *error)
{
    const char *path =
        arena_printf(arena, "%s/" FILTERS_FOLDER "/%015" PRId64 "-%s", table->path, clock_now_ms(), suffix);
    NEED(path, arena, error);
    return store_write_all(table->store, path, WRITE_REPLACE, text, arena->budget, error);
}

static Status write_record(const DeltaTable *table, const Buffer *lines, Arena *arena, Error *error)
{
    Uuid id;
    TRY(buffer_check(lines, error));
    if (!lines->size)
        return STATUS_OK;
    TRY(uuid_random(&id, error));
    TRY(write_records(table, id.text, buffer_view(lines), arena, error));
    return id.bytes[0] % PRUNING_ODDS ? STATUS_OK : prune_records(table, arena, error);
}

static Status record_scan(const Snapshot *table, const BoundExpr *const *terms, size_t count, Arena *arena,
                          Error *error)
{
    Buffer *lines = NULL;
    TRY(buffer_in(&lines, arena, error));
    for (size_t i = 0; i < count; i++) {
        Pruner pruner;
        char kind = kind_of(bound_operator(terms[i]));
        TRY(pruner_init(&pruner, terms[i], arena, error));
        for (size_t k = 0; kind && pruner.leaf_count == 1 && k < table->schema.paths.count; k++) {
            const ColumnPath *path = &table->schema.paths.items[k];
            if (path->depth == pruner.leaves->depth &&
                !memcmp(path->fields, pruner.leaves->path, path->depth * sizeof *path->fields))
                buffer_printf(lines, "%c %s\n", kind, path->dotted);
        }
    }
    return write_record(&table->table, lines, arena, error);
}

void records_add_scan(const Snapshot *table, const BoundExpr *const *terms, size_t count)
{
    Arena scratch = arena_on(table->table.runtime->budget);
    Error ignored;
    if (table->properties.auto_clustering)
        (void)record_scan(table, terms, count, &scratch, &ignored);
    arena_release(&scratch);
}

/* Whether the expression is one of the table's columns. */
static bool find_column(ColumnPath *out, const Snapshot *table, const char *qualifier, const Expr *expr, Arena *arena)
{
    StringList names = expr->path;
    Error ignored;
    if (expr->kind != EXPR_COLUMN)
        return false;
    if (qualifier && names.count > 1 && names_match(names.items[0], qualifier))
        names = (StringList){.items = names.items + 1, .count = names.count - 1};
    return !schema_find_path(out, &table->schema, &names, false, arena, &ignored);
}

static Status record_change(const Snapshot *table, const char *qualifier, const Expr *condition, Arena *arena,
                            Error *error)
{
    ExprList terms = {0};
    Buffer *lines = NULL;
    TRY(buffer_in(&lines, arena, error));
    TRY(expr_conjuncts(&terms, condition, arena, error));
    for (size_t i = 0; i < terms.count; i++) {
        const Expr *term = terms.items[i];
        ColumnPath column, found;
        size_t column_count = 0;
        char kind = term->kind == EXPR_SUBQUERY ? '=' : term->kind == EXPR_OPERATOR ? kind_of(term->name) : 0;
        for (size_t k = 0; kind && k < MIN(term->arg_count, 2); k++) {
            if (find_column(&found, table, qualifier, term->args[k], arena)) {
                column = found;
                column_count++;
            }
        }
        if (column_count == 1)
            buffer_printf(lines, "%c %s\n", kind, column.dotted);
    }
    return write_record(&table->table, lines, arena, error);
}

void records_add_change(const Snapshot *table, const char *qualifier, const Expr *condition)
{
    Arena scratch = arena_on(table->table.runtime->budget);
    Error ignored;
    if (table->properties.auto_clustering && condition)
        (void)record_change(table, qualifier, condition, &scratch, &ignored);
    arena_release(&scratch);
}

/* How an alternative compares the column: '=', '<' or 0. */
static char kind_among(WorkloadTerms terms, size_t path)
{
    char kind = 0;
    for (const WorkloadTerm *term = terms.items; kind != '=' && term < terms.items + terms.count; term++) {
        if (term->path != path || (term->is_scattered && term->share > MOST_LOOKUP_SHARE))
            continue;
        bool is_range = term->kind == TERM_RANGE || term->kind == TERM_UNKNOWN_RANGE ||
                        (term->kind == TERM_JOIN && !term->is_scattered);
        kind = is_range ? '<' : '=';
    }
    return kind;
}

/* The columns that all of the scan's alternatives compare. */
static void put_scan(Buffer *out, const WorkloadScan *scan, const ColumnPathList *paths)
{
    size_t start = out->size;
    for (size_t path = 0; scan->alternatives.count && path < paths->count; path++) {
        char kind = '=';
        for (size_t i = 0; kind && i < scan->alternatives.count; i++) {
            char own = kind_among(scan->alternatives.items[i], path);
            kind = own == '=' ? kind : own;
        }
        if (kind)
            buffer_printf(out, "%c %s\n", kind, paths->items[path].dotted);
    }
    buffer_append_string(out, out->size > start ? "\n" : "");
}

/* Records are taken at even steps of weight, so each kind of scan gets its share of them. */
Status records_of_log(LogRecords *out, const Workload *workload, const Snapshot *table, Arena *arena, Error *error)
{
    Buffer *text = NULL;
    double total = 0, run_count = 0;
    uint64_t seed = 0;
    TRY(buffer_in(&text, arena, error));
    *out = (LogRecords){0};
    for (size_t i = 0; i < workload->scans.count; i++) {
        const WorkloadScan *scan = &workload->scans.items[i];
        total += scan->alternatives.count ? scan->weight : 0;
        run_count += scan->alternatives.count ? scan->run_count : 0;
        out->hash = hash_combine(hash_combine(out->hash, hash_text(text_of(scan->example))),
                                 (uint64_t)MIN(scan->run_count, 1e18));
    }
    double step = total / CLAMP(run_count, 1, MOST_LOG_RECORDS), passed = 0, next = step / 2;
    for (size_t i = 0, taken = 0; i < workload->scans.count; i++) {
        const WorkloadScan *scan = &workload->scans.items[i];
        passed += scan->alternatives.count ? scan->weight : 0;
        while (next < passed) {
            put_scan(text, scan, &table->schema.paths);
            /* A place of its own within each step keeps a log that repeats itself from falling in with the steps. */
            next = step * ((double)++taken + (double)(random_next(&seed) >> 11) * 0x1p-53);
        }
    }
    return buffer_take_text(text, &out->text, arena, error);
}

typedef struct {
    char text[sizeof "log-" + 16];
} LogSuffix;

static LogSuffix suffix_of(LogRecords log)
{
    LogSuffix suffix;
    snprintf(suffix.text, sizeof suffix.text, "log-%016" PRIx64, log.hash);
    return suffix;
}

static bool is_new(LogRecords log, StoreEntryList entries)
{
    LogSuffix suffix = suffix_of(log);
    for (size_t i = 0; i < entries.count; i++)
        if (text_ends_with(text_of(entries.items[i].name), suffix.text))
            return false;
    return log.text.size > 0;
}

Status records_add_log(const Snapshot *table, LogRecords log, Arena *arena, Error *error)
{
    StoreEntryList entries;
    const char *folder = NULL;
    TRY(list_records(&entries, &folder, &table->table, arena, error));
    if (!is_new(log, entries))
        return STATUS_OK;
    TRY(write_records(&table->table, suffix_of(log).text, log.text, arena, error));
    return entries.count < KEPT_SCANS ? STATUS_OK : prune_records(&table->table, arena, error);
}

typedef LIST_OF(Text) FilterRecords;

/* `text` ends with a NUL. */
static Status split_records(FilterRecords *out, Text text, Arena *arena, Error *error)
{
    for (const char *at = text.data, *end = NULL; *at && out->count < KEPT_SCANS; at = end) {
        end = strstr(at, "\n\n");
        end = end ? end + 2 : at + strlen(at);
        PUSH(*out, arena, error, (Text){at, (size_t)(end - at)});
    }
    return STATUS_OK;
}

/* Newest first. The first pass announces the reads, so that a remote store can overlap them. A file that has just been
 * deleted, or can't be read, is skipped.
 */
static Status read_records(FilterRecords *out, const DeltaTable *table, LogRecords pending, Arena *arena, Error *error)
{
    StoreEntryList entries;
    const char *folder = NULL, *path = NULL;
    TRY(list_records(&entries, &folder, table, arena, error));
    if (is_new(pending, entries))
        TRY(split_records(out, pending.text, arena, error));
    for (int pass = 0; pass < 2; pass++) {
        for (size_t age = 0; age < MIN(entries.count, KEPT_SCANS) && out->count < KEPT_SCANS; age++) {
            const StoreEntry *entry = &entries.items[entries.count - 1 - age];
            int64_t size_bytes = MIN(entry->size_bytes, MOST_FILE_BYTES);
            Text text;
            NEED(path = path_join(arena, folder, entry->name), arena, error);
            if (!pass)
                table->store->expect(table->store, path, 0, size_bytes);
            else if (!store_read_sized(table->store, path, size_bytes, &text, arena, error))
                TRY(split_records(out, text, arena, error));
        }
    }
    return runtime_check(table->runtime, error);
}

/* '=' or '<' if the record names the column, and otherwise 0. */
static char use_of(Text record, const ColumnPath *column)
{
    for (const char *line = record.data; line < record.data + record.size; line += MAX(strcspn(line, "\n"), 1))
        if (strchr("=<", *line) && line[1] == ' ' &&
            text_equal((Text){line + 2, strcspn(line + 2, "\n")}, text_of(column->dotted)))
            return *line;
    return 0;
}

Status records_read(Workload *out, const Snapshot *table, LogRecords pending, Arena *arena, Error *error)
{
    const ColumnPathList *paths = &table->schema.paths;
    bool *is_covered = NULL;
    FilterRecords records = {0};
    *out = (Workload){0};
    TRY(read_records(&records, &table->table, pending, arena, error));
    TRY(stats_covered_paths(&is_covered, table, arena, error));
    for (size_t i = 0; i < records.count; i++) {
        WorkloadScan scan = {.reads = is_covered, .run_count = 1, .weight = 1};
        WorkloadTerms terms = {0};
        for (size_t path = 0; path < paths->count; path++) {
            char kind = use_of(records.items[i], &paths->items[path]);
            if (kind && is_covered[path])
                PUSH(terms, arena, error,
                     (WorkloadTerm){.kind = kind == '=' ? TERM_UNKNOWN_VALUES : TERM_UNKNOWN_RANGE,
                                    .path = path,
                                    .value_count = 1,
                                    .low.is_set = true,
                                    .high.is_set = true,
                                    .share = 1.0 / RANGE_PARTS});
        }
        if (!terms.count)
            continue;
        PUSH(scan.alternatives, arena, error, terms);
        PUSH(out->scans, arena, error, scan);
    }
    return STATUS_OK;
}
