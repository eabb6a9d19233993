/* How CLUSTER BY AUTO chooses keys, when an OPTIMIZE or MAINTAIN starts:
 *
 * 1. Read the records that recent scans have left, and count how often each column was filtered on.
 * 2. Sample the columns that were used most (sample.c).
 * 3. Turn each record back into a filter. A record holds no values, so they are drawn from the sample.
 * 4. Estimate how much of the table those filters would read under each set of keys (trial.c).
 * 5. Change to the best keys only if they are clearly better than the present ones, and if the recorded scans would
 *    together have saved more than the rewrite costs. Otherwise the keys could flip back and forth.
 */
#include "optimize/advise/automatic.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/system.h"
#include "delta/clustering.h"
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
        ptrdiff_t path = kind && pruner.leaf_count == 1 ? path_of_leaf(&table->schema, pruner.leaves) : -1;
        if (path >= 0)
            buffer_printf(lines, "%c %s\n", kind, table->schema.paths.items[path].dotted);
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

/* A predicate on sampled column `k`: equality with a random row's value, or a range over a tenth of the rows. *out is
 * NULL if a value drawn for it is NULL.
 */
static Status make_term(const BoundExpr **out, const FilterSample *sample, size_t k, char kind, uint64_t *seed,
                        Arena *arena, Error *error)
{
    const ColumnPath *path = &sample->columns.items[k];
    size_t length = kind == '=' ? 0 : sample->row_count / RANGE_PARTS,
           first = random_next(seed) % (sample->row_count - length);
    const BoundExpr *args[3] = {0};
    *out = NULL;
    TRY(bound_column(&args[0], path->fields[0], sample->table->schema.logical->fields[path->fields[0]].type, arena,
                     error));
    for (size_t level = 1; level < path->depth; level++)
        TRY(bound_field(&args[0], args[0], path->fields[level], arena, error));
    const BoundExpr *sides[2];
    for (size_t i = 0; i < 2; i++) {
        Value value = vector_get(&sample->values[k], sample->order[k][first + i * length]);
        if (value.is_null)
            return STATUS_OK;
        TRY(bound_literal(&args[1], path->type, value, arena, error));
        TRY(bound_call(&sides[i], i ? "<=" : ">=", args, 2, arena, error));
    }
    return bound_all_of(out, sides, 2, arena, error);
}

static Status make_filters(FilterList *out, const FilterSample *sample, FilterRecords records, Arena *arena,
                           Error *error)
{
    uint64_t seed = 0;
    for (size_t i = 0; sample->row_count && i < records.count; i++) {
        const BoundExpr *terms[MOST_FILTER_COLUMNS], *filter = NULL;
        size_t count = 0;
        for (size_t k = 0; k < sample->columns.count; k++) {
            char kind = use_of(records.items[i], &sample->columns.items[k]);
            if (kind)
                TRY(make_term(&terms[count], sample, k, kind, &seed, arena, error));
            count += kind && terms[count];
        }
        if (!count)
            continue;
        TRY(bound_all_of(&filter, terms, count, arena, error));
        PUSH(*out, arena, error, filter);
    }
    return STATUS_OK;
}

static bool are_same_set(const ColumnPathList *a, const ColumnPathList *b)
{
    size_t shared = 0;
    for (size_t i = 0; i < a->count; i++)
        for (size_t j = 0; j < b->count; j++)
            shared += keys_same_column(&a->items[i], &b->items[j]);
    return shared == a->count && shared == b->count;
}

Status automatic_choose_keys(OptimizeRequest *request, const Snapshot *table, const Context *context, Arena *arena,
                             Error *error)
{
    if (!table->properties.auto_clustering || table->schema.partition_count || request->purge ||
        request->cluster_by.count || request->ranked.count || request->zorder_by.count || request->where)
        return STATUS_OK;
    const ColumnPathList *paths = &table->schema.paths;
    FilterRecords records = {0};
    size_t *uses = NULL;
    FilterSample sample;
    FilterList filters = {0};
    Advice advice;
    Clustering current;
    TRY(read_records(&records, &table->table, arena, error));
    ALLOC(uses, paths->count, arena, error);
    for (size_t i = 0; i < records.count; i++)
        for (size_t path = 0; path < paths->count; path++)
            uses[path] += use_of(records.items[i], &paths->items[path]) != 0;
    TRY(filter_sample_take(&sample, table, uses, arena, error));
    TRY(make_filters(&filters, &sample, records, arena, error));
    TRY(advice_work_out(&advice, &sample, filters, context->settings, arena, error));
    TRY(clustering_read(&current, table, arena, error));
    const FilterTrial *best = advice.trials.items;
    if (!best || are_same_set(&best->keys, &current.keys))
        return STATUS_OK;
    /* New rows that the present keys would soon put in order are no reason to change them. */
    double share_now = advice.share_read_now;
    for (size_t i = 0; i < advice.trials.count; i++)
        if (are_same_set(&best[i].keys, &current.keys))
            share_now = MIN(share_now, best[i].share_read);
    if (best->share_read > MOST_SHARE_KEPT * share_now ||
        (share_now - best->share_read) * (double)filters.count < REWRITE_COST)
        return STATUS_OK;
    for (const ColumnPath *key = best->keys.items; key < best->keys.items + best->keys.count; key++)
        PUSH(request->cluster_by, arena, error,
             (StringList){.items = (const char **)key->names, .count = key->depth, .capacity = key->depth});
    request->full = true;
    if (!request->is_quiet)
        runtime_notice(context->runtime, "recent queries would read less under other keys, so AUTO changes them");
    return STATUS_OK;
}
