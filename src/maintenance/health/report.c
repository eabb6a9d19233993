#include "maintenance/health/report.h"

static void put_sizes(ResultBuilder *result, SizeSpread sizes)
{
    result_begin(result);
    result_integer(result, sizes.least);
    result_integer(result, sizes.median);
    result_integer(result, sizes.most);
    result_end(result);
}

static void put_keys(ResultBuilder *result, const Health *health)
{
    result_begin(result);
    for (size_t k = 0; k < health->columns.count; k++) {
        result_begin(result);
        result_string(result, health->columns.items[k].dotted);
        result_ratio(result, health->spreads[k].mean_depth);
        result_integer(result, health->spreads[k].worst_depth);
        result_ratio(result, health->spreads[k].share_read);
        result_end(result);
    }
    result_end(result);
}

static void put_findings(ResultBuilder *result, const FindingList *findings)
{
    result_begin(result);
    for (size_t i = 0; i < findings->count; i++) {
        result_begin(result);
        result_string(result, findings->items[i].kind);
        result_string(result, findings->items[i].text);
        result_string(result, findings->items[i].fix);
        result_integer(result, findings->items[i].rewritten_bytes);
        result_end(result);
    }
    result_end(result);
}

static void put_shares(ResultBuilder *result, const ColumnShareList *columns)
{
    result_begin(result);
    for (size_t i = 0; i < columns->count; i++) {
        result_begin(result);
        result_string(result, columns->items[i].name);
        result_ratio(result, columns->items[i].share);
        result_end(result);
    }
    result_end(result);
}

static void put_footers(ResultBuilder *result, const FooterSample *sample)
{
    result_begin(result);
    result_integer(result, (int64_t)sample->files.count);
    result_integer(result, sample->unreadable_count);
    result_integer(result, sample->group_count);
    result_integer(result, sample->without_encoding_stats);
    result_integer(result, sample->without_page_index);
    result_end(result);
    sample->group_count ? put_sizes(result, sample->group_rows) : result_null(result);
    put_shares(result, &sample->plain);
    put_shares(result, &sample->bloom_filters);
}

static void put_shut_out(ResultBuilder *result, const ShutOutList *engines)
{
    result_begin(result);
    for (size_t i = 0; i < engines->count; i++) {
        result_begin(result);
        result_string(result, engines->items[i].engine);
        result_string(result, engines->items[i].can_read ? "write" : "read");
        result_strings(result, engines->items[i].features.items, engines->items[i].features.count);
        result_end(result);
    }
    result_end(result);
}

#define SIZES "struct<min:bigint,median:bigint,max:bigint>"
#define SHARES "array<struct<name:string,share:double>>"

const char HEALTH_COLUMNS[] =
    "version bigint, numFiles bigint, sizeInBytes bigint, numRows bigint, numDeletedRows bigint, "
    "targetFileSize bigint, fileSizes " SIZES ", numSmallFiles bigint, numPartitions bigint, "
    "numTinyPartitions bigint, partitionSizes " SIZES ", vorderShare double, vacuumBytes bigint, "
    "writeAmplification double, isClustered boolean, "
    "keys array<struct<name:string,meanDepth:double,worstDepth:bigint,shareRead:double>>, "
    "findings array<struct<kind:string,finding:string,fix:string,rewriteBytes:bigint>>, "
    "sample struct<numFiles:bigint,numUnreadableFiles:bigint,numRowGroups:bigint,"
    "numWithoutEncodingStats:bigint,numWithoutPageIndex:bigint>, "
    "rowGroupRows " SIZES ", plainColumns " SHARES ", bloomFilters " SHARES ", "
    "unclusteredPages struct<numFiles:bigint,sizeInBytes:bigint>, isForDirectLake boolean, "
    "shutOut array<struct<engine:string,cannot:string,features:array<string>>>";

void health_put_row(ResultBuilder *result, const Health *health, const FindingList *findings)
{
    result_integer(result, health->table->version);
    result_integer(result, (int64_t)health->table->files.count);
    result_integer(result, health->size_bytes);
    health->row_count < 0 ? result_null(result) : result_integer(result, health->row_count);
    result_integer(result, health->deleted_row_count);
    result_integer(result, health->target.target_bytes);
    put_sizes(result, health->file_bytes);
    result_integer(result, health->small_file_count);
    result_integer(result, health->partition_count);
    result_integer(result, health->tiny_partition_count);
    health->partition_count ? put_sizes(result, health->partition_bytes) : result_null(result);
    result_ratio(result, (double)health->vordered_bytes / (double)MAX(health->size_bytes, 1));
    result_integer(result, health->garbage.size_bytes);
    double amplification = health->commits.write_amplification;
    amplification > 0 ? result_ratio(result, amplification) : result_null(result);
    result_boolean(result, health->is_clustered);
    put_keys(result, health);
    put_findings(result, findings);
    put_footers(result, &health->footers);
    result_begin(result);
    result_integer(result, health->uncut.file_count);
    result_integer(result, health->uncut.size_bytes);
    result_end(result);
    result_boolean(result, health->is_for_direct_lake);
    put_shut_out(result, &health->shut_out);
}

Status health_report(Source **out, const Snapshot *table, const char *name, const Settings *settings, Arena *arena,
                     Error *error)
{
    Health health;
    FindingList findings;
    ResultBuilder *result = NULL;
    TRY(health_measure(&health, table, settings, arena, error));
    TRY(health_find(&findings, &health, name, settings, arena, error));
    TRY(result_new(&result, HEALTH_COLUMNS, arena, error));
    health_put_row(result, &health, &findings);
    return result_finish(result, out, error);
}
