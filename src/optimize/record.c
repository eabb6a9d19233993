#include "optimize/record.h"

#include <stdlib.h>

#include "delta/clustering.h"
#include "optimize/unpartition.h"
#include "table/keys.h"
#include "table/ranks.h"
#include "table/workload.h"
#include "writer/policy.h"

static Status add_statistics(Transaction *transaction, const ColumnPathList *columns, Error *error)
{
    StatisticsProperty property;
    TRY(keys_find_statistics_property(&property, &transaction->pending, columns, transaction->arena, error));
    if (!property.lacking)
        return STATUS_OK;
    Metadata metadata = transaction->pending.metadata;
    TRY(properties_set(&metadata.configuration, property.key, property.value, transaction->arena, error));
    return transaction_set_metadata(transaction, &metadata, NULL, error);
}

static Status stage_statistics(Transaction *transaction, const OptimizePlan *plan, Error *error)
{
    TRY(add_statistics(transaction, &plan->keys, error));
    return plan->workload ? add_statistics(transaction, &plan->workload->columns, error) : STATUS_OK;
}

Status optimize_preview_statistics(OptimizePlan *plan, Arena *arena, Error *error)
{
    Transaction *trial = NULL;
    ALLOC(trial, 1, arena, error);
    transaction_begin(trial, plan->snapshot, NULL, arena);
    TRY(stage_statistics(trial, plan, error));
    plan->adds_statistics = trial->actions.metadata != NULL;
    plan->output = plan->adds_statistics ? &trial->pending : plan->snapshot;
    return STATUS_OK;
}

static Status stage_keys(Transaction *transaction, const OptimizePlan *plan, Error *error)
{
    if (plan->unpartitions)
        TRY(unpartition_stage(transaction, error));
    if (plan->adds_statistics)
        TRY(stage_statistics(transaction, plan, error));
    TRY(clustering_write(transaction, &plan->keys, plan->portable, error));
    TRY(ranks_write(transaction, &plan->ranked, error));
    TRY(workload_write(transaction, plan->workload, error));
    if (plan->tasks.count)
        return STATUS_OK;
    Clustering before;
    const char *old_keys, *new_keys;
    TRY(clustering_read(&before, plan->snapshot, transaction->arena, error));
    TRY(keys_joined(&old_keys, &before.keys, transaction->arena, error));
    TRY(keys_joined(&new_keys, &plan->keys, transaction->arena, error));
    transaction->operation = plan->unpartitions ? transaction->operation : "CLUSTER BY";
    TRY(transaction_parameter(transaction, "oldClusteringColumns", old_keys, error));
    return transaction_parameter(transaction, "newClusteringColumns", new_keys, error);
}

static Status stage_adaptive_size(Transaction *transaction, const OptimizePlan *plan, Error *error)
{
    TRY(policy_record_adaptive_size(transaction, plan->adaptive_bytes, error));
    if (plan->tasks.count || plan->sets_keys)
        return STATUS_OK;
    Arena *arena = transaction->arena;
    const char *properties;
    NEED(properties =
             arena_printf(arena, "{\"%s\":\"%lld\"}", PROPERTY_ADAPTIVE_FILE_SIZE, (long long)plan->adaptive_bytes),
         arena, error);
    transaction->operation = "SET TBLPROPERTIES";
    return transaction_parameter(transaction, "properties", properties, error);
}

static Status put_parameters(Transaction *transaction, const OptimizePlan *plan, Error *error)
{
    StringList predicates = {0}, keys, none = {0};
    if (plan->predicate)
        PUSH(predicates, transaction->arena, error, plan->predicate);
    TRY(transaction_parameter_list(transaction, "predicate", &predicates, error));
    if (plan->purge)
        return transaction_parameter_bool(transaction, "applyPurge", true, error);
    TRY(keys_names(&keys, &plan->keys, transaction->arena, error));
    TRY(transaction_parameter_list(transaction, "zOrderBy", plan->mode == MODE_ZORDER ? &keys : &none, error));
    TRY(transaction_parameter_list(transaction, "clusterBy", plan->mode == MODE_CLUSTER ? &keys : &none, error));
    TRY(transaction_parameter_bool(transaction, "auto", plan->automatic, error));
    if (plan->mode == MODE_CLUSTER)
        TRY(transaction_parameter_bool(transaction, "isFull", plan->full, error));
    return STATUS_OK;
}

Status optimize_record_plan(Transaction *transaction, const OptimizePlan *plan, Error *error)
{
    if (plan->sets_keys)
        TRY(stage_keys(transaction, plan, error));
    if (plan->adaptive_bytes)
        TRY(stage_adaptive_size(transaction, plan, error));
    return plan->tasks.count ? put_parameters(transaction, plan, error) : STATUS_OK;
}

static int compare_sizes(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

Status optimize_record_metrics(Transaction *transaction, Arena *scratch, Error *error)
{
    const AddFileList *adds = &transaction->actions.adds;
    const RemoveFileList *removes = &transaction->actions.removes;
    int64_t *sizes, added_bytes = 0, removed_bytes = 0, vector_count = 0, new_vector_count = 0;
    ALLOC(sizes, adds->count + 1, scratch, error);
    for (size_t i = 0; i < adds->count; i++) {
        sizes[i] = adds->items[i].size_bytes;
        added_bytes += sizes[i];
        new_vector_count += adds->items[i].deletion_vector != NULL;
    }
    for (size_t i = 0; i < removes->count; i++) {
        removed_bytes += removes->items[i].size_bytes;
        vector_count += removes->items[i].deletion_vector != NULL;
    }
    qsort(sizes, adds->count, sizeof *sizes, compare_sizes);
    const struct {
        const char *name;
        int64_t value;
    } metrics[] = {
        {"numAddedFiles", (int64_t)adds->count},
        {"numRemovedFiles", (int64_t)removes->count},
        {"numAddedBytes", added_bytes},
        {"numRemovedBytes", removed_bytes},
        {"minFileSize", sizes[0]},
        {"p25FileSize", sizes[adds->count / 4]},
        {"p50FileSize", sizes[adds->count / 2]},
        {"p75FileSize", sizes[adds->count * 3 / 4]},
        {"maxFileSize", sizes[MAX(adds->count, 1) - 1]},
        {"numDeletionVectorsRemoved", vector_count},
    };
    transaction->metrics = (StringMap){0};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        TRY(transaction_metric(transaction, metrics[i].name, metrics[i].value, error));
    return new_vector_count ? transaction_metric(transaction, "numDeletionVectorsAdded", new_vector_count, error)
                            : STATUS_OK;
}
