/* A transaction was prepared against one version, and a "winner" has since committed the next. The transaction may
 * follow the winner only if it would have done the same had it seen it. These are conflicts, in the order checked:
 *
 * 1. The winner changed the protocol, and the transaction does too; or the winner dropped a feature; or it set new
 *    rules for data files, and the transaction adds some.
 * 2. The winner changed the metadata. A rewrite such as OPTIMIZE survives a change that doesn't bear on its files.
 *    Any transaction survives one that only records identity values, unless it has new metadata too, as it does if it
 *    generated some.
 * 3. Both changed the same domain; or the winner changed the clustering keys that the transaction relied on.
 * 4. The winner wrote with an application id whose version the transaction read.
 * 5. The winner added rows that the transaction's search might have found. This doesn't apply to a rewrite, which only
 *    moves the rows of its own inputs, nor, under WriteSerializable, to a winner that is a blind append, unless the
 *    transaction changes the metadata.
 * 6. The winner removed a file that the transaction read or removes, or gave it another deletion vector.
 * 7. The transaction is exclusive, and so allows no winner at all.
 *
 * A transaction that has a Reconciler judges 5 and 6 itself, unless its changes depend on the whole table.
 *
 * If there is no conflict, `rebased` takes on the winner's protocol, metadata and domains.
 */
#include "delta/conflicts.h"

#include <inttypes.h>

#include "delta/clustering.h"
#include "delta/likeness.h"
#include "delta/replay.h"

TableAccess transaction_access(const Transaction *transaction)
{
    const Actions *actions = &transaction->actions;
    for (size_t i = 0; i < actions->removes.count; i++)
        if (actions->removes.items[i].data_change)
            return ACCESS_CHANGE;
    for (size_t i = 0; i < actions->adds.count; i++)
        if (actions->adds.items[i].data_change)
            return ACCESS_APPEND;
    return actions->adds.count || actions->removes.count ? ACCESS_REWRITE : ACCESS_METADATA;
}

bool transaction_is_blind_append(const Transaction *transaction)
{
    return !transaction->actions.removes.count && !transaction->read_whole_table && !transaction->matcher &&
           !transaction->read_paths.count;
}

bool transaction_changes_protocol(const Transaction *transaction)
{
    const Protocol *old = &transaction->base->protocol, *new = &transaction->pending.protocol;
    for (size_t i = 0; i < old->writer_features.count; i++)
        if (!protocol_has(new, old->writer_features.items[i]))
            return true;
    return transaction->base->version < 0 || old->reader_version != new->reader_version ||
           old->writer_version != new->writer_version || old->reader_features.count != new->reader_features.count ||
           old->writer_features.count != new->writer_features.count;
}

Status conflict_checker_reindex(ConflictChecker *checker, Error *error)
{
    const Transaction *transaction = checker->transaction;
    Arena *arena = checker->index_arena;
    const RemoveFileList *removes = &transaction->actions.removes;
    arena_release(arena);
    TRY(file_index_init(&checker->read, transaction->read_paths.count, arena, error));
    TRY(file_index_init(&checker->removed, removes->count, arena, error));
    FileKey key;
    for (size_t i = 0; i < transaction->read_paths.count; i++) {
        TRY(file_index_key(&key, &checker->read, transaction->read_paths.items[i], error));
        *file_index_put(&checker->read, key, NULL) = i;
    }
    for (size_t i = 0; i < removes->count; i++) {
        TRY(file_index_key(&key, &checker->removed, removes->items[i].path, error));
        *file_index_put(&checker->removed, key, NULL) = i;
        if (checker->removed.count != i + 1)
            return FAIL(error, STATUS_INTERNAL, "the commit would remove %s twice", removes->items[i].path);
    }
    return STATUS_OK;
}

Status conflict_checker_init(ConflictChecker *out, const Transaction *transaction, Arena *arena, Error *error)
{
    *out = (ConflictChecker){.transaction = transaction,
                             .access = transaction_access(transaction),
                             .rebased = transaction->pending,
                             .arena = arena};
    TRY(arena_child(&out->index_arena, arena, error));
    return conflict_checker_reindex(out, error);
}

Status conflict_with(Winner winner, const char *exception, const char *deed, const char *subject, Error *error)
{
    const CommitInfo *info = winner.actions->commit_info;
    return FAIL_CLASS(error, STATUS_CONFLICT, exception,
                      "a concurrent %s (version %" PRId64 ") %s%s. Nothing was committed; run the statement again",
                      info && info->operation ? info->operation : "commit", winner.version, deed, subject);
}

static Status check_protocol(ConflictChecker *checker, Winner winner, Error *error)
{
    const Protocol *protocol = winner.actions->protocol;
    if (!protocol)
        return STATUS_OK;
    if (checker->transaction->base->version < 0)
        return conflict_with(winner, "ProtocolChangedException", "created the table first", "", error);
    if (transaction_changes_protocol(checker->transaction))
        return conflict_with(winner, "ProtocolChangedException", "also changed the table's protocol", "", error);
    StringList features;
    TRY(protocol_features(&features, &checker->rebased.protocol, checker->arena, error));
    for (size_t i = 0; i < features.count; i++)
        if (!protocol_has(protocol, features.items[i]))
            return conflict_with(winner, "ProtocolChangedException", "dropped the feature ", features.items[i], error);
    const char *gained = protocol_gained_file_rule(&checker->rebased.protocol, protocol);
    if (gained && checker->transaction->actions.adds.count)
        return conflict_with(winner, "ProtocolChangedException", "set new rules for data files, with the feature ",
                             gained, error);
    checker->rebased.protocol = *protocol;
    return protocol_check_readable(protocol, error);
}

static bool can_follow_metadata(const ConflictChecker *checker, const Metadata *new)
{
    const Metadata *old = &checker->rebased.metadata;
    if (checker->transaction->actions.metadata)
        return false;
    return checker->access == ACCESS_REWRITE ? metadata_keeps_layout(old, new) : metadata_only_moves_marks(old, new);
}

static Status check_metadata(ConflictChecker *checker, Winner winner, Error *error)
{
    const Metadata *metadata = winner.actions->metadata;
    if (metadata && !can_follow_metadata(checker, metadata))
        return conflict_with(winner, "MetadataChangedException", "changed the table's schema or properties", "", error);
    if (metadata)
        checker->rebased.metadata = *metadata;
    return metadata || winner.actions->protocol ? snapshot_describe(&checker->rebased, checker->arena, error)
                                                : STATUS_OK;
}

static Status check_domains(ConflictChecker *checker, Winner winner, Error *error)
{
    const Actions *own = &checker->transaction->actions;
    for (size_t i = 0; i < winner.actions->domains.count; i++) {
        const DomainMetadata *domain = &winner.actions->domains.items[i];
        for (size_t j = 0; j < own->domains.count; j++)
            if (strcmp(own->domains.items[j].domain, domain->domain) == 0)
                return conflict_with(winner, "ConcurrentTransactionException", "also changed the domain ",
                                     domain->domain, error);
        /* A rewrite was planned for the old keys, and new metadata was checked against them. */
        if (strcmp(domain->domain, CLUSTERING_DOMAIN) == 0 && (checker->access == ACCESS_REWRITE || own->metadata) &&
            (domain->removed ||
             !strings_equal(domain->configuration, snapshot_domain(&checker->rebased, domain->domain))))
            return conflict_with(winner, "MetadataChangedException", "changed the clustering keys", "", error);
        TRY(domains_apply(&checker->rebased.domains, domain, checker->arena, error));
    }
    return STATUS_OK;
}

static Status check_app_transactions(const Transaction *transaction, Winner winner, Error *error)
{
    for (size_t i = 0; i < winner.actions->app_transactions.count; i++)
        for (size_t j = 0; j < transaction->read_app_ids.count; j++)
            if (strcmp(winner.actions->app_transactions.items[i].app_id, transaction->read_app_ids.items[j]) == 0)
                return conflict_with(winner, "ConcurrentTransactionException", "wrote with the same txnAppId, ",
                                     transaction->read_app_ids.items[j], error);
    return STATUS_OK;
}

bool transaction_precedes_append(const Transaction *transaction, Winner winner)
{
    const CommitInfo *info = winner.actions->commit_info;
    return transaction->base->properties.write_serializable && info && info->is_blind_append &&
           !winner.actions->removes.count && !transaction->actions.metadata;
}

static Status check_adds(const ConflictChecker *checker, Winner winner, Error *error)
{
    const Transaction *transaction = checker->transaction;
    if (checker->access == ACCESS_REWRITE || transaction_precedes_append(transaction, winner))
        return STATUS_OK;
    for (size_t i = 0; i < winner.actions->adds.count; i++) {
        const AddFile *file = &winner.actions->adds.items[i];
        if (!file->data_change)
            continue;
        bool could_match = transaction->read_whole_table;
        if (!could_match && transaction->matcher)
            TRY(transaction->matcher(transaction->matcher_context, file, &could_match, error));
        if (could_match)
            return conflict_with(winner, "ConcurrentAppendException",
                                 "added rows that this statement would have read, in ", file->path, error);
    }
    return STATUS_OK;
}

/* The path of the first file in `index` that the winner removed, or added again with other deleted rows; or NULL. */
static Status find_taken(const char **out, const FileIndex *index, const Actions *winner, Error *error)
{
    *out = NULL;
    for (size_t i = 0; index->count && !*out && i < winner->removes.count + winner->adds.count; i++) {
        const char *path = i < winner->removes.count ? winner->removes.items[i].path
                                                     : winner->adds.items[i - winner->removes.count].path;
        FileKey key;
        TRY(file_index_key(&key, index, path, error));
        if (file_index_get(index, key, NULL) != NO_FILE)
            *out = path;
    }
    return STATUS_OK;
}

static Status check_removes(const ConflictChecker *checker, Winner winner, Error *error)
{
    const char *path;
    TRY(find_taken(&path, &checker->read, winner.actions, error));
    if (!path && checker->transaction->read_whole_table && checker->access != ACCESS_REWRITE &&
        winner.actions->removes.count)
        path = winner.actions->removes.items[0].path;
    if (path)
        return conflict_with(winner, "ConcurrentDeleteReadException", "removed a file that this statement read, ", path,
                             error);
    TRY(find_taken(&path, &checker->removed, winner.actions, error));
    if (path)
        return conflict_with(winner, "ConcurrentDeleteDeleteException", "removed a file that this statement removes, ",
                             path, error);
    return STATUS_OK;
}

Status conflict_checker_pass(ConflictChecker *checker, const Actions *actions, int64_t version, Error *error)
{
    ASSERT(version == checker->rebased.version + 1);
    Winner winner = {.actions = actions, .version = version};
    TRY(check_protocol(checker, winner, error));
    TRY(check_metadata(checker, winner, error));
    TRY(check_domains(checker, winner, error));
    TRY(check_app_transactions(checker->transaction, winner, error));
    const Reconciler *reconciler = &checker->transaction->reconciler;
    if (reconciler->pass && (!checker->transaction->read_whole_table || checker->access == ACCESS_REWRITE)) {
        TRY(reconciler->pass(reconciler->context, winner, error));
    } else {
        TRY(check_adds(checker, winner, error));
        TRY(check_removes(checker, winner, error));
    }
    if (checker->transaction->is_exclusive)
        return conflict_with(winner, "ConcurrentWriteException", "came between this statement's read and its commit",
                             "", error);
    checker->rebased.version = version;
    return STATUS_OK;
}
