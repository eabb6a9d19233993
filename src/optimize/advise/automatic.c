/* How CLUSTER BY AUTO chooses keys, when an OPTIMIZE or MAINTAIN starts:
 *
 * 1. Read the records that recent scans have left, and turn them back into a workload. A record holds no values.
 * 2. Sample the columns that it filters on (sample.c).
 * 3. Draw the missing values from the sample (judge.c).
 * 4. Estimate how much of the table those filters would read under each set of keys (trial.c).
 * 5. Change to the best keys only if they are clearly better than the present ones, and if the recorded scans would
 *    together have saved more than the rewrite costs. Otherwise the keys could flip back and forth.
 */
#include "optimize/advise/automatic.h"

#include <inttypes.h>

#include "base/system.h"
#include "delta/clustering.h"
#include "delta/stats.h"
#include "optimize/advise/trial.h"
#include "store/path.h"
#include "table/keys.h"

#define FILTERS_FOLDER "_shoal/filters"
enum { KEPT_SCANS = 1000, PRUNING_ODDS = 64, RANGE_PARTS = 10, MOST_RECORD_BYTES = 64 << 10 };
/* A rewrite costs as much as two full scans, since it reads and writes the table. New keys must cut what is read to 80%
 * or less, because a smaller gain may only be sampling error.
 */
static const double REWRITE_COST = 2, MOST_SHARE_KEPT = 0.8;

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

static Status record(const Snapshot *table, const BoundExpr *const *terms, size_t count, Arena *arena, Error *error)
{
    Buffer *lines = NULL;
    Uuid id;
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
    TRY(buffer_check(lines, error));
    if (!lines->size)
        return STATUS_OK;
    TRY(uuid_random(&id, error));
    const char *path =
        arena_printf(arena, "%s/" FILTERS_FOLDER "/%015" PRId64 "-%s", table->table.path, clock_now_ms(), id.text);
    NEED(path, arena, error);
    TRY(store_write_all(table->table.store, path, WRITE_REPLACE, buffer_view(lines), arena->budget, error));
    return id.bytes[0] % PRUNING_ODDS ? STATUS_OK : prune_records(&table->table, arena, error);
}

void automatic_record(const Snapshot *table, const BoundExpr *const *terms, size_t count)
{
    Arena scratch = arena_on(table->table.runtime->budget);
    Error ignored;
    if (table->properties.auto_clustering)
        (void)record(table, terms, count, &scratch, &ignored);
    arena_release(&scratch);
}

typedef LIST_OF(Text) FilterRecords;

/* The first pass announces the reads, so that a remote store can overlap them. A record that has just been deleted, or
 * can't be read, is skipped.
 */
static Status read_records(FilterRecords *out, const DeltaTable *table, Arena *arena, Error *error)
{
    StoreEntryList entries;
    const char *folder = NULL, *path = NULL;
    TRY(list_records(&entries, &folder, table, arena, error));
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = entries.count - MIN(entries.count, KEPT_SCANS); i < entries.count; i++) {
            int64_t size_bytes = MIN(entries.items[i].size_bytes, MOST_RECORD_BYTES);
            Text text;
            NEED(path = path_join(arena, folder, entries.items[i].name), arena, error);
            if (!pass)
                table->store->expect(table->store, path, 0, size_bytes);
            else if (!store_read_sized(table->store, path, size_bytes, &text, arena, error))
                PUSH(*out, arena, error, text);
        }
    }
    return runtime_check(table->runtime, error);
}

/* '=' or '<' if the record names the column, and otherwise 0. */
static char use_of(Text record, const ColumnPath *column)
{
    for (const char *line = record.data; *line; line += MAX(strcspn(line, "\n"), 1))
        if (strchr("=<", *line) && line[1] == ' ' &&
            text_equal((Text){line + 2, strcspn(line + 2, "\n")}, text_of(column->dotted)))
            return *line;
    return 0;
}

/* A scan for each record that names a column with statistics. */
static Status make_workload(Workload *out, const Snapshot *table, FilterRecords records, Arena *arena, Error *error)
{
    const ColumnPathList *paths = &table->schema.paths;
    bool *is_covered = NULL;
    *out = (Workload){0};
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

Status automatic_choose_keys(OptimizeRequest *request, const Snapshot *table, const Context *context, Arena *arena,
                             Error *error)
{
    if (!table->properties.auto_clustering || table->schema.partition_count || request->purge ||
        request->cluster_by.count || request->ranked.count || request->zorder_by.count || request->where)
        return STATUS_OK;
    FilterRecords records = {0};
    Workload workload;
    TableSizes sizes;
    KeySample sample;
    RankQueryList queries;
    KeyTrialList trials;
    CellBounds files;
    Clustering current;
    ColumnPathList keys;
    TRY(read_records(&records, &table->table, arena, error));
    TRY(make_workload(&workload, table, records, arena, error));
    if (!workload.scans.count)
        return STATUS_OK;
    TRY(table_sizes_measure(&sizes, table, context->settings, arena, error));
    TRY(key_sample_take(&sample, &sizes, &workload, arena, error));
    if (!sample.row_count)
        return STATUS_OK;
    TRY(rank_queries_make(&queries, &sample, &workload, arena, error));
    TRY(trials_rank_keys(&trials, &sample, queries, arena, error));
    TRY(cell_bounds_of_log(&files, &sample, arena, error));
    TRY(clustering_read(&current, table, arena, error));
    /* New rows that the present keys would soon put in order are no reason to change them. */
    double share_now = judge_queries(&files, queries);
    for (size_t i = 0; i < trials.count; i++)
        if (trial_keys_are(&trials.items[i].keys, &sample, &current.keys))
            share_now = MIN(share_now, trials.items[i].share_read);
    const KeyTrial *best = trials.items;
    if (!best || best->share_read > MOST_SHARE_KEPT * share_now ||
        (share_now - best->share_read) * (double)workload.scans.count < REWRITE_COST)
        return STATUS_OK;
    TRY(trial_key_paths(&keys, &sample, &best->keys, arena, error));
    for (const ColumnPath *key = keys.items; key < keys.items + keys.count; key++)
        PUSH(request->cluster_by, arena, error,
             (StringList){.items = (const char **)key->names, .count = key->depth, .capacity = key->depth});
    request->full = true;
    if (!request->is_quiet)
        runtime_notice(context->runtime, "recent queries would read less under other keys, so AUTO changes them");
    return STATUS_OK;
}
