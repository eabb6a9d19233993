/* Only writers need to know these features, so the table's earlier versions can stay as they are.
 *
 * One commit drops clustering. It moves the keys from their domain into the properties, and adds each file that has a
 * clusteringProvider again without one. The tags that give a file's cube and level stay.
 *
 * The action that removes a domain itself needs the feature domainMetadata. So a second commit drops that feature, if
 * nothing else needs it. The table is valid without this commit.
 */
#include "ddl/drop_feature.h"

#include "delta/clustering.h"
#include "delta/engines.h"
#include "delta/features.h"
#include "table/reruns.h"

#define CLUSTERING "clustering"
#define DOMAINS "domainMetadata"

/* A concurrent commit could bring a new use of the feature, so none is allowed. */
static Status begin_drop(Transaction *out, const Snapshot *table, const char *feature, Arena *arena, Error *error)
{
    transaction_begin(out, table, "DROP FEATURE", arena);
    out->is_exclusive = true;
    transaction_read_whole_table(out);
    TRY(protocol_remove(&out->pending.protocol, feature, arena, error));
    TRY(transaction_parameter(out, "featureName", feature, error));
    return transaction_parameter_bool(out, "truncateHistory", false, error);
}

static Status drop_clustering(const Snapshot *table, Arena *arena, Error *error)
{
    Transaction transaction;
    Clustering clustering;
    CommitResult result;
    TRY(clustering_read(&clustering, table, arena, error));
    TRY(begin_drop(&transaction, table, CLUSTERING, arena, error));
    TRY(transaction_set_domain(&transaction, CLUSTERING_DOMAIN, NULL, error));
    TRY(clustering_write(&transaction, &clustering.keys, true, error));
    for (size_t i = 0; i < table->files.count; i++) {
        AddFile file = table->files.items[i];
        if (!file.clustering_provider)
            continue;
        file.clustering_provider = NULL;
        file.data_change = false;
        TRY(transaction_add(&transaction, &file, error));
    }
    return transaction_commit(&transaction, &result, error);
}

/* The feature or the domain that needs domainMetadata; NULL when there is none. */
static const char *find_domain_user(const Snapshot *table)
{
    const char *feature = protocol_dependent(&table->protocol, DOMAINS);
    return feature || !table->domains.count ? feature : table->domains.items[0].domain;
}

static Status drop_domains(const Snapshot *table, Arena *arena, Error *error)
{
    Transaction transaction;
    CommitResult result;
    TRY(begin_drop(&transaction, table, DOMAINS, arena, error));
    return transaction_commit(&transaction, &result, error);
}

static Status tell_of_delta_rs(const Snapshot *table, Arena *arena, Error *error)
{
    const char *obstacles = NULL;
    TRY(engines_delta_rs_obstacles(&obstacles, table, arena, error));
    if (obstacles)
        runtime_notice(table->table.runtime, "delta-rs still can't write to the table, because of %s", obstacles);
    return STATUS_OK;
}

/* The statement can't be run again from its start, so this meets conflicts by itself. */
static Status finish_clustering(const Snapshot *table, const Context *context, Arena *arena, Error *error)
{
    for (Reruns reruns = {.context = context, .is_brief = true};;) {
        TRY(snapshot_refresh(&table, table, LATEST_VERSION, arena, error));
        if (!reruns.count)
            TRY(tell_of_delta_rs(table, arena, error));
        if (!protocol_has(&table->protocol, DOMAINS) || find_domain_user(table))
            return STATUS_OK;
        Status status = drop_domains(table, arena, error);
        if (status != STATUS_CONFLICT)
            return status;
        TRY(reruns_wait(&reruns, error));
    }
}

Status table_drop_feature(const Snapshot *table, const char *feature, const Context *context, Arena *arena,
                          Error *error)
{
    TRY(features_check(table, ACCESS_METADATA, error));
    if (!protocol_has(&table->protocol, feature))
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_FEATURE_DROP_FEATURE_NOT_PRESENT",
                          "the table doesn't have the feature %s. DESCRIBE DETAIL lists those that it has", feature);
    if (names_match(feature, DOMAINS)) {
        const char *user = find_domain_user(table);
        if (user)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_FEATURE_DROP_DEPENDENT_FEATURE",
                              "the feature " DOMAINS " can't be dropped while the table has %s, which needs it", user);
        return drop_domains(table, arena, error);
    }
    if (!names_match(feature, CLUSTERING))
        return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_FEATURE_DROP_NONREMOVABLE_FEATURE",
                          "Shoal can't drop the feature %s, only " CLUSTERING " and " DOMAINS ". Drop it with Spark, "
                          "or copy the rows to a new table with CREATE TABLE ... AS SELECT",
                          feature);
    TRY(snapshot_with_files(&table, table, arena, error));
    TRY(drop_clustering(table, arena, error));
    Error problem;
    if (finish_clustering(table, context, arena, &problem))
        runtime_notice(context->runtime,
                       "the feature " CLUSTERING " is dropped, but " DOMAINS " may remain: %s. ALTER TABLE ... DROP "
                       "FEATURE " DOMAINS " drops it",
                       problem.message);
    return STATUS_OK;
}
