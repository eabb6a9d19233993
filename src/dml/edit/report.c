#include "dml/edit/report.h"

#include "base/system.h"

Status report_predicate(Transaction *transaction, const Expr *predicate, Error *error)
{
    const char *text = NULL;
    if (predicate)
        TRY(expr_text(&text, predicate, transaction->arena, error));
    return transaction_parameter_list(transaction, "predicate", &(StringList){.items = &text, .count = text != NULL},
                                      error);
}

Status report_counts(TableWrite *write, const ChangeCounts *counts, bool is_merge, Error *error)
{
    const struct {
        const char *name, *merge_name;
        int64_t value;
    } metrics[] = {
        {"numCopiedRows", "numTargetRowsCopied", counts->copied_rows},
        {"numAddedFiles", "numTargetFilesAdded", (int64_t)write->written.files.count},
        {"numRemovedFiles", "numTargetFilesRemoved", counts->removed_files},
        {"numAddedBytes", "numTargetBytesAdded", write->written.size_bytes},
        {"numRemovedBytes", "numTargetBytesRemoved", counts->removed_bytes},
        {"numAddedChangeFiles", "numTargetChangeFilesAdded", (int64_t)write->transaction.actions.changes.count},
        {"numDeletionVectorsAdded", "numTargetDeletionVectorsAdded", counts->vectors_added},
        {"numDeletionVectorsRemoved", "numTargetDeletionVectorsRemoved", counts->vectors_removed},
        {"numDeletionVectorsUpdated", "numTargetDeletionVectorsUpdated", counts->vectors_updated},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        TRY(transaction_metric(&write->transaction, is_merge ? metrics[i].merge_name : metrics[i].name,
                               metrics[i].value, error));
    return STATUS_OK;
}

Status report_files(TableWrite *write, const ChangeCounts *counts, ChangeTimes times, bool is_merge, Error *error)
{
    int64_t now_ms = clock_now_ms();
    TRY(report_counts(write, counts, is_merge, error));
    TRY(transaction_metric(&write->transaction, "executionTimeMs", now_ms - times.start_ms, error));
    TRY(transaction_metric(&write->transaction, "scanTimeMs", times.found_ms - times.start_ms, error));
    return transaction_metric(&write->transaction, "rewriteTimeMs", now_ms - times.found_ms, error);
}
