/* A table's clustering keys: in the delta.clustering domain, or, portably, in the property shoal.clustering.columns. */
#pragma once

#include "delta/transaction.h"

#define CLUSTERING_PROVIDER "liquid"
#define CLUSTERING_DOMAIN "delta.clustering"

typedef struct {
    ColumnPathList keys; /* as declared; none for a table that isn't clustered */
    bool has_feature;    /* the protocol has `clustering`: only then do clustered files get a clusteringProvider */
} Clustering;

MUST_CHECK Status clustering_read(Clustering *out, const Snapshot *snapshot, Arena *arena, Error *error);

/* Records the keys (none: CLUSTER BY NONE), which are paths in transaction->pending.schema that the caller has
 * checked. A table with the feature keeps them in the domain. One without it gains the feature, unless `portable`:
 * then the keys go into the properties, with shoal.clustering.portable = true, and the protocol stays. Only such keys
 * suit a partitioned table.
 */
MUST_CHECK Status clustering_write(Transaction *transaction, const ColumnPathList *keys, bool portable, Error *error);
