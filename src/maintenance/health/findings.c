#include "maintenance/health/findings.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/sql_text.h"
#include "delta/features.h"
#include "maintenance/health/date_order.h"
#include "maintenance/health/direct_lake.h"
#include "optimize/unpartition.h"
#include "table/keys.h"

enum { SKEWED_RATIO = 10, LEAST_TINY_PARTITIONS = 10 };
/* Deletion vectors shut readers out, so they are suggested only for a habit, and one that costs something. */
enum { LEAST_MERGES = 2, LEAST_COPIED_ROWS = 100 * 1000, COPIED_RATIO = 10 };

typedef struct {
    const Health *health;
    const Settings *settings;
    const char *name;
    FindingList *findings;
    Arena *arena;
    Error *error;
} Report;

/* The statement is `before`, the table's name and `after`; there is none when `before` is NULL. */
static Status put_finding(const Report *report, const char *kind, const char *text, const char *before,
                          const char *after, int64_t rewritten_bytes)
{
    const char *statement = before ? arena_printf(report->arena, "%s %s%s", before, report->name, after) : NULL;
    NEED(text && (statement || !before), report->arena, report->error);
    PUSH(*report->findings, report->arena, report->error,
         (Finding){.kind = kind, .text = text, .fix = statement, .rewritten_bytes = rewritten_bytes});
    return STATUS_OK;
}

/* "1 file is" or "3 files are". */
static CountText files_are(int64_t count)
{
    CountText out = format_count(count, "file");
    size_t size = strlen(out.text);
    snprintf(out.text + size, sizeof out.text - size, count == 1 ? " is" : " are");
    return out;
}

static Status put_optimize_findings(const Report *report)
{
    static const struct {
        Reason reason;
        const char *kind, *text;
    } REASONS[] = {
        {REASON_UNCLUSTERED, "unclustered", "not clustered yet"},
        {REASON_SMALL, "smallFiles", "small enough to merge"},
        {REASON_DELETED_ROWS, "deletedRows", "over the limit on deleted rows"},
        {REASON_OVERLAPPING, "overlapping", "overlapping newer rows"},
        {REASON_OTHER_KEYS, "otherKeys", "clustered by other keys"},
    };
    const Health *health = report->health;
    if (health->refusal)
        return put_finding(report, "refused", health->refusal, NULL, NULL, 0);
    for (size_t i = 0; i < COUNT_OF(REASONS); i++) {
        bool is_full = REASONS[i].reason == REASON_OTHER_KEYS;
        const OptimizePlan *plan = is_full ? health->full : health->plan;
        int64_t count = plan ? plan->report.by_reason[REASONS[i].reason].file_count : 0;
        if (count)
            TRY(put_finding(report, REASONS[i].kind,
                            arena_printf(report->arena, "%s %s", files_are(count).text, REASONS[i].text), "OPTIMIZE",
                            is_full ? " FULL" : "", health_rewritten(plan).size_bytes));
    }
    if (!health->uncut.file_count)
        return STATUS_OK;
    const char *text = arena_printf(
        report->arena, "in %s, %s, the pages don't follow the keys, so a lookup reads whole row groups",
        format_count(health->uncut.file_count, "clustered file").text, format_size(health->uncut.size_bytes).text);
    return put_finding(report, "unclusteredPages", text, "OPTIMIZE", " FULL",
                       health_rewritten(health->full).size_bytes);
}

static Status put_date_order_finding(const Report *report)
{
    DateOrder order;
    TRY(date_order_find(&order, report->health, report->arena, report->error));
    if (!order.scattered)
        return STATUS_OK;
    const char *text = arena_printf(
        report->arena,
        "appends arrived in order of %s, so each was clustered by itself. A lookup on %s reads %.0f%% of those files, "
        "and would read about %.0f%% if they were clustered together. To have OPTIMIZE merge such appends, set "
        "spark.microsoft.delta.optimize.clustering.strategy.incremental.autoRecluster.minOverlapThreshold to 0.4",
        order.ordered->dotted, order.scattered->dotted, 100 * order.share_read, MAX(100 * order.fresh_share, 1));
    return put_finding(report, "orderedAppends", text, "OPTIMIZE", " FULL",
                       health_rewritten(report->health->full).size_bytes);
}

static Status put_statistics_finding(const Report *report)
{
    const Health *health = report->health;
    if (!health->without_statistics || health->refusal)
        return STATUS_OK;
    const char *text = arena_printf(report->arena,
                                    "statistics on indexed columns are missing from %s of %s, and no query can skip a "
                                    "file by a column without them",
                                    format_count(health->without_statistics, NULL).text,
                                    format_count((int64_t)health->table->files.count, "file").text);
    return put_finding(report, "missingStatistics", text, "ANALYZE TABLE", " COMPUTE DELTA STATISTICS", 0);
}

/* Who could no longer use the table once it had deletion vectors; NULL if it can't have them. */
static Status describe_losers(const char **out, const Report *report)
{
    const Snapshot *table = report->health->table;
    Arena *arena = report->arena;
    Error *error = report->error;
    Transaction trial;
    Metadata metadata = table->metadata;
    ShutOutList after;
    *out = NULL;
    transaction_begin(&trial, table, NULL, arena);
    TRY(string_map_set(&metadata.configuration, "delta.enableDeletionVectors", "true", arena, error));
    Status status = transaction_set_metadata(&trial, &metadata, NULL, error);
    if (!status)
        status = features_check(&trial.pending, ACCESS_CHANGE, error);
    if (status)
        return status == STATUS_UNSUPPORTED || status == STATUS_INVALID ? STATUS_OK : status;
    if (protocol_has(&table->protocol, "deletionVectors")) {
        *out = "no engine, since the protocol has the feature already";
        return STATUS_OK;
    }
    *out = "deltalake's pyarrow reader (to_pyarrow_table and to_pandas), and any engine that lacks the reader feature "
           "deletionVectors";
    TRY(engines_shut_out(&after, &trial.pending, arena, error));
    for (const ShutOut *loser = after.items; loser != after.items + after.count; loser++) {
        const ShutOut *before = engines_find(&report->health->shut_out, loser->engine);
        if (!before || before->can_read != loser->can_read)
            NEED(*out = arena_printf(arena, "%s%s, %s", loser->engine, loser->can_read ? " as a writer" : "", *out),
                 arena, error);
    }
    return STATUS_OK;
}

static Status put_merge_finding(const Report *report)
{
    const Health *health = report->health;
    const MergeTotals *merges = &health->commits.merges;
    const char *losers = NULL;
    if (health->table->properties.deletion_vectors || merges->count < LEAST_MERGES ||
        merges->copied_rows < LEAST_COPIED_ROWS || merges->copied_rows / COPIED_RATIO < merges->changed_rows)
        return STATUS_OK;
    TRY(describe_losers(&losers, report));
    if (!losers)
        return STATUS_OK;
    const char *text = arena_printf(
        report->arena,
        "%" PRId64 " recent MERGEs copied %" PRId64 " unchanged rows to change %" PRId64 ", and with deletion vectors "
        "would copy none. Turning those on shuts out %s%s",
        merges->count, merges->copied_rows, merges->changed_rows, losers,
        merges->any_by_delta_rs ? ". delta-rs writes no deletion vectors, so its MERGEs gain only if Shoal or Spark "
                                  "runs them instead"
                                : "");
    return put_finding(report, "copyingMerges", text, "ALTER TABLE",
                       " SET TBLPROPERTIES (delta.enableDeletionVectors = true)", 0);
}

/* The fix keeps the keys portable while delta-rs can write to the table. It is planned, to be sure that it would run.
 */
static Status put_unpartition_finding(const Report *report, const char *kind, const char *sizes)
{
    const Snapshot *table = report->health->table;
    Arena *arena = report->arena;
    Error *error = report->error;
    ColumnPathList keys;
    OptimizePlan plan;
    OptimizeRequest request = {.unpartition = true, .is_quiet = true};
    const char *joined = NULL, *literal = NULL, *replace = NULL, *portable = NULL, *text = NULL;
    const ColumnPathList *columns = &report->health->columns;
    TRY(unpartition_choose_keys(&keys, &table->schema, report->health->is_clustered ? *columns : (ColumnPathList){0},
                                arena, error));
    if (!keys.count && columns->count)
        PUSH(keys, arena, error, columns->items[0]);
    if (!keys.count)
        return put_finding(report, kind, sizes, NULL, NULL, 0);
    TRY(keys_joined(&joined, &keys, arena, error));
    TRY(schema_parse_names(&request.cluster_by, joined, arena, error));
    Status status = optimize_plan(&plan, table, &request, report->settings, arena, error);
    if (status == STATUS_UNSUPPORTED || status == STATUS_INVALID)
        return put_finding(report, kind,
                           arena_printf(arena, "%s. The partitions can't be replaced: %s", sizes, error->message), NULL,
                           NULL, 0);
    TRY(status);
    int64_t rewritten_bytes = health_rewritten(&plan).size_bytes;
    NEED(replace = arena_printf(arena, " REPLACE PARTITIONED BY WITH CLUSTER BY (%s)", joined), arena, error);
    if (table->properties.portable_clustering || engines_find(&report->health->shut_out, "deltalake"))
        return put_finding(report, kind, sizes, "ALTER TABLE", replace, rewritten_bytes);
    NEED(literal = sql_string(arena, joined), arena, error);
    NEED(portable = arena_printf(arena, " WITH (clusterBy = %s, unpartition = true)", literal), arena, error);
    text = arena_printf(
        arena,
        "%s. After the fix, which is `shoal optimize T --cluster-by KEYS --unpartition`, delta-rs can still "
        "write. ALTER TABLE %s%s stores the keys as Spark does instead, and shuts out delta-rs and Polars "
        "as writers",
        sizes, report->name, replace);
    return put_finding(report, kind, text, "OPTIMIZE", portable, rewritten_bytes);
}

static Status put_partition_findings(const Report *report)
{
    const Health *health = report->health;
    bool are_tiny = health->tiny_partition_count >= LEAST_TINY_PARTITIONS &&
                    health->tiny_partition_count > health->partition_count / 2;
    bool is_skewed = health->partition_bytes.most / SKEWED_RATIO > health->partition_bytes.median;
    if (!are_tiny && !is_skewed)
        return STATUS_OK;
    const char *sizes = arena_printf(
        report->arena, "%" PRId64 " of %" PRId64 " partitions are under 1 GB; the median has %s and the largest %s",
        health->tiny_partition_count, health->partition_count, format_size(health->partition_bytes.median).text,
        format_size(health->partition_bytes.most).text);
    NEED(sizes, report->arena, report->error);
    return put_unpartition_finding(report, are_tiny ? "tinyPartitions" : "skewedPartitions", sizes);
}

static Status put_direct_lake_finding(const Report *report, const char *kind, DirectLakeFault fault, const char *what)
{
    if (!fault.file_count)
        return STATUS_OK;
    const char *text = arena_printf(report->arena, "%" PRId64 " of %s %s %s", fault.file_count,
                                    format_count((int64_t)report->health->footers.files.count, "sampled file").text,
                                    fault.file_count == 1 ? "has" : "have", what);
    return put_finding(report, kind, text, "OPTIMIZE", fault.clauses, fault.rewritten_bytes);
}

static Status put_footer_findings(const Report *report)
{
    const FooterSample *sample = &report->health->footers;
    DirectLakeFaults faults;
    if (sample->unreadable_count)
        TRY(put_finding(report, "unreadableFiles",
                        arena_printf(report->arena,
                                     "%" PRId64 " of %s can't be read, and CHECK TABLE lists all such "
                                     "files. The first: %s",
                                     sample->unreadable_count,
                                     format_count((int64_t)sample->files.count, "sampled file").text,
                                     sample->first_problem),
                        NULL, NULL, 0));
    TRY(direct_lake_find_faults(&faults, report->health, report->settings, report->arena, report->error));
    TRY(put_direct_lake_finding(report, "rowGroupSizes", faults.row_groups,
                                "row groups outside the 1 to 16 million rows that suit Direct Lake"));
    return put_direct_lake_finding(report, "noEncodingStats", faults.encoding_stats,
                                   "no encoding_stats, without which Direct Lake is slower to load a column");
}

Status health_find(FindingList *out, const Health *health, const char *name, const Settings *settings, Arena *arena,
                   Error *error)
{
    const Report *report = &(Report){
        .health = health, .settings = settings, .name = name, .findings = out, .arena = arena, .error = error};
    *out = (FindingList){0};
    TRY(put_optimize_findings(report));
    TRY(put_date_order_finding(report));
    TRY(put_statistics_finding(report));
    TRY(put_merge_finding(report));
    TRY(put_partition_findings(report));
    if (health->vordered_bytes && health->vordered_bytes < health->size_bytes / 10 * 9 && !health->is_clustered)
        TRY(put_finding(report, "partlyVOrdered", "some files have V-Order, and others don't", "OPTIMIZE", " VORDER",
                        health->size_bytes - health->vordered_bytes));
    TRY(put_footer_findings(report));
    if (!health->garbage.file_count)
        return STATUS_OK;
    const char *text =
        arena_printf(report->arena, "%s no longer needed, and deleting would free %s",
                     files_are(health->garbage.file_count).text, format_size(health->garbage.size_bytes).text);
    return put_finding(report, "garbage", text, "VACUUM", "", 0);
}
