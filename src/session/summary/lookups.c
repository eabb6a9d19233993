#include "session/summary/lookups.h"

#include <math.h>

#include "delta/clustering.h"
#include "delta/stats.h"
#include "maintenance/health/survey.h"

typedef struct {
    ColumnPathList columns;
    Spread spreads[MOST_HEALTH_COLUMNS];
} LookupCosts;

const char *say_lookup(ResultSummary *summary, double mean_depth, double share_read, int64_t table_bytes)
{
    return say_files(summary, llround(mean_depth), llround(share_read * (double)table_bytes));
}

static Status measure(LookupCosts *costs, const Snapshot *table, Arena *arena, Error *error)
{
    SpreadFile *files = NULL;
    Arena *scratch = NULL;
    size_t count = table->files.count;
    TRY(arena_child(&scratch, arena, error));
    TRY(health_read_bounds(&files, table, costs->columns, scratch, error));
    for (size_t k = 0; k < costs->columns.count; k++)
        TRY(spread_measure(&costs->spreads[k], costs->columns.items[k].type, files + k * count, count, scratch, error));
    arena_release(scratch);
    return STATUS_OK;
}

static Status find_keys(ColumnPathList *out, const Snapshot *table, NamePathList names, Arena *arena, Error *error)
{
    Clustering own = {0};
    if (!names.count)
        TRY(clustering_read(&own, table, arena, error));
    *out = own.keys;
    for (size_t i = 0; i < names.count; i++) {
        ColumnPath key;
        TRY(schema_find_path(&key, &table->schema, &names.items[i], false, arena, error));
        PUSH(*out, arena, error, key);
    }
    return STATUS_OK;
}

/* The candidates that have bounds and are in both versions. RESTORE may change the columns. */
static Status pair_columns(LookupCosts *old, LookupCosts *new, ColumnPathList candidates, const Snapshot *before,
                           Arena *arena, Error *error)
{
    for (size_t i = 0; i < candidates.count && new->columns.count < MOST_HEALTH_COLUMNS; i++) {
        const ColumnPath *column = &candidates.items[i];
        StringList names = {.items = (const char **)column->names, .count = column->depth};
        ColumnPath earlier;
        if (!stats_has_bounds(column->type) ||
            schema_find_path(&earlier, &before->schema, &names, false, arena, error) || !stats_has_bounds(earlier.type))
            continue;
        PUSH(old->columns, arena, error, earlier);
        PUSH(new->columns, arena, error, *column);
    }
    return STATUS_OK;
}

static Status add_rows(ResultSummary *summary, const Snapshot *before, const Snapshot *after, NamePathList names,
                       Arena *arena, Error *error)
{
    const Snapshot *latest = after ? after : before;
    ColumnPathList keys;
    LookupCosts old = {0}, new = {0};
    TRY(find_keys(&keys, latest, names, arena, error));
    TRY(pair_columns(&old, &new, keys.count ? keys : latest->schema.paths, before, arena, error));
    TRY(measure(&old, before, arena, error));
    if (after)
        TRY(measure(&new, after, arena, error));

    /* Without keys, the version that has more files tells the columns apart better. */
    const Spread *judged = after && after->files.count >= before->files.count ? new.spreads : old.spreads;
    size_t best = 0, worst = 0;
    for (size_t k = 0; k < old.columns.count; k++) {
        best = judged[k].share_read < judged[best].share_read ? k : best;
        worst = judged[k].share_read > judged[worst].share_read ? k : worst;
    }
    for (size_t k = 0; k < old.columns.count; k++) {
        if (!keys.count && k != best && k != worst)
            continue;
        summary_cell(summary, "lookup on %s", old.columns.items[k].dotted);
        summary_cell(
            summary, "%s",
            say_lookup(summary, old.spreads[k].mean_depth, old.spreads[k].share_read, snapshot_size_bytes(before)));
        if (after)
            summary_cell(
                summary, "%s",
                say_lookup(summary, new.spreads[k].mean_depth, new.spreads[k].share_read, snapshot_size_bytes(after)));
        summary_end_row(summary);
    }
    return STATUS_OK;
}

void summarize_lookups(ResultSummary *summary, const Snapshot *before, const Snapshot *after, NamePathList keys)
{
    Arena scratch = arena_on(before->table.runtime->budget);
    Error ignored;
    if (before->files.count || (after && after->files.count))
        (void)add_rows(summary, before, after, keys, &scratch, &ignored);
    arena_release(&scratch);
}
