/* Tries clustering keys on a sample, with the same cuts as OPTIMIZE makes. */
#pragma once

#include "optimize/advise/judge.h"
#include "table/keys.h"

typedef struct {
    size_t columns[MAX_CLUSTERING_KEYS]; /* of the sample; the ranked ones first */
    size_t count, ranked_count;
    const struct TableWorkload *workload; /* if set, the rows are cut by this instead (summarize.h) */
} TrialKeys;

/* Those of the paths that the sample has as possible keys. The first `ranked_count` paths are ranked. */
TrialKeys trial_keys_of(const KeySample *sample, const ColumnPathList *paths, size_t ranked_count);
bool trial_has_key(const TrialKeys *keys, size_t column);
/* Whether they are the same columns, in any order. */
bool trial_keys_are(const TrialKeys *keys, const KeySample *sample, const ColumnPathList *paths);

/* A cell for each of the sample's rows. */
typedef struct {
    uint32_t *cell_of_row;
    size_t cell_count;
} TrialCells;

typedef struct {
    TrialKeys keys;
    double share_read; /* of the table's bytes, in the files that the average query can't skip */
    size_t file_count;
} KeyTrial;

typedef LIST_OF(KeyTrial) KeyTrialList;

/* Searches for the keys whose pages are read least, adding one column at a time to the best few sets. It gives every
 * set that it tried, ordered as below, with the share that is read of the pages.
 */
MUST_CHECK Status trials_search_keys(KeyTrialList *out, const KeySample *sample, RankQueryList queries, Arena *arena,
                                     Error *error);
/* Tries every set of up to four of the six most promising columns, without ranks. The best comes first, and in a tie
 * the one with fewer keys. There are none if no column can be a key.
 */
MUST_CHECK Status trials_rank_keys(KeyTrialList *out, const KeySample *sample, RankQueryList queries, Arena *arena,
                                   Error *error);
/* The files that clustering by the keys would make, as the log would describe them. A `target_bytes` of 0 is the
 * table's present target. With `indexes_all`, every sampled column has been given statistics, and not only the keys.
 */
MUST_CHECK Status trial_files(CellBounds *out, const KeySample *sample, const TrialKeys *keys, int64_t target_bytes,
                              bool indexes_all, Arena *arena, Error *error);
/* The same for pages, or for runs of them where they are more than the sample can tell apart. */
MUST_CHECK Status trial_pages(TrialCells *out, const KeySample *sample, const TrialKeys *keys, Arena *arena,
                              Error *error);
/* The rows in each of those cells. */
int64_t trial_page_rows(const TableSizes *sizes);
/* For each of the schema's paths, its bytes in a row of that layout. `bounds` are those of `cells`. */
MUST_CHECK Status trial_row_bytes(double **out, const KeySample *sample, TrialCells cells, const CellBounds *bounds,
                                  Arena *arena, Error *error);
/* The keys as paths of the table. */
MUST_CHECK Status trial_key_paths(ColumnPathList *out, const KeySample *sample, const TrialKeys *keys, Arena *arena,
                                  Error *error);
