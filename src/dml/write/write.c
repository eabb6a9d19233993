#include "dml/write/write.h"

#include <inttypes.h>

#include "delta/features.h"
#include "optimize/auto_compact.h"
#include "optimize/on_write.h"
#include "table/exact_strings.h"
#include "table/schema_change.h"
#include "table/widening.h"
#include "writer/policy.h"

enum { MANY_PARTITIONS = 1000, TINY_PARTITION_BYTES = 16 << 20 };

Status table_write_begin(TableWrite **out, const Snapshot *base, const char *operation, const StringMap *options,
                         const Context *context, Arena *arena, Error *error)
{
    TableWrite *write = NULL;
    ALLOC(write, 1, arena, error);
    *write = (TableWrite){.context = context, .table = base->table, .applied_txn_version = -1};
    TRY(write_options_parse(&write->options, options, context->settings, error));
    transaction_begin(&write->transaction, base, operation, arena);
    write->transaction.user_metadata = write->options.user_metadata;
    if (write->options.txn_app_id)
        TRY(transaction_read_app_version(&write->transaction, write->options.txn_app_id, &write->applied_txn_version,
                                         error));
    *out = write;
    return STATUS_OK;
}

bool table_write_is_repeat(const TableWrite *write)
{
    if (!write->options.txn_app_id || write->applied_txn_version < write->options.txn_version)
        return false;
    runtime_notice(write->context->runtime,
                   "nothing was written: txnAppId '%s' has already committed txnVersion %" PRId64
                   ", and this write has %" PRId64,
                   write->options.txn_app_id, write->applied_txn_version, write->options.txn_version);
    return true;
}

static Status widen_columns(const Type **schema, TableWrite *write, const Type *rows, Error *error)
{
    const Snapshot *table = &write->transaction.pending;
    Arena *arena = write->transaction.arena;
    FieldList columns = {0};
    for (size_t i = 0; i < (*schema)->field_count; i++) {
        const Field *column = &(*schema)->fields[i];
        Field widened = *column;
        ptrdiff_t match = type_find_field(rows, column->name);
        if (match >= 0)
            TRY(field_widen_to_hold(&widened, rows->fields[match].type, table, arena, error));
        bool is_free = true;
        if (widened.type != column->type)
            TRY(column_may_widen(&is_free, table, &(StringList){.items = &widened.name, .count = 1},
                                 write->context->zone, arena, error));
        if (!is_free)
            PUSH(write->unwidened, arena, error, i);
        PUSH(columns, arena, error, is_free ? widened : *column);
    }
    return type_with_fields(schema, *schema, columns.items, columns.count, arena, error);
}

Status table_write_merge_schema(TableWrite *write, const Type *rows, Error *error)
{
    ASSERT(!write->filler);
    Transaction *transaction = &write->transaction;
    const Type *before = transaction->pending.schema.logical, *schema = before;
    if (transaction->pending.properties.type_widening)
        TRY(widen_columns(&schema, write, rows, error));
    TRY(schema_merge(&schema, schema, rows, transaction->arena, error));
    Metadata metadata = transaction->pending.metadata;
    return type_equal(schema, before) ? STATUS_OK : transaction_set_metadata(transaction, &metadata, schema, error);
}

bool table_write_is_exact(const TableWrite *write, size_t column)
{
    for (size_t i = 0; write->options.exact_values == SWITCH_UNSET && i < write->unwidened.count; i++)
        if (write->unwidened.items[i] == column)
            return true;
    return write->options.exact_values == SWITCH_ON;
}

Status table_write_load_filler(TableWrite *write, Error *error)
{
    Transaction *transaction = &write->transaction;
    return write->filler ? STATUS_OK
                         : filler_new(&write->filler, transaction->pending.schema.logical, write->context->zone,
                                      transaction->arena, error);
}

Status table_write_align(Source **out, TableWrite *write, Source *rows, Alignment how, Error *error)
{
    Arena *arena = write->transaction.arena;
    const TableSchema *schema = &write->transaction.pending.schema;
    const Type *named = NULL;
    how.allow_new = write->options.merge_schema;
    TRY(align_names(&named, rows->schema, schema->logical, &how, arena, error));
    if (how.allow_new)
        TRY(table_write_merge_schema(write, named, error));
    TRY(table_write_load_filler(write, error));
    bool *is_exact = NULL;
    ALLOC(is_exact, schema->logical->field_count, arena, error);
    for (size_t i = 0; i < schema->logical->field_count; i++)
        is_exact[i] = table_write_is_exact(write, i);
    AlignTarget target = {.schema = schema->logical,
                          .fixed = &how.fixed,
                          .filler = write->filler,
                          .zone = write->context->zone,
                          .is_exact = is_exact};
    TRY(align_rows(out, rows, named, target, arena, error));
    return write->options.exact_values == SWITCH_ON ? exact_strings_enforce(out, *out, schema, arena, error)
                                                    : STATUS_OK;
}

Status table_write_add(TableWrite *write, const WrittenFiles *batch, Error *error)
{
    for (size_t i = 0; i < batch->files.count; i++) {
        PUSH(write->written.files, write->transaction.arena, error, batch->files.items[i]);
        TRY(transaction_add(&write->transaction, &batch->files.items[i], error));
    }
    write->written.row_count += batch->row_count;
    write->written.size_bytes += batch->size_bytes;
    write->written.partition_count = MAX(write->written.partition_count, batch->partition_count);
    return STATUS_OK;
}

Status table_write_enforce(Source **rows, TableWrite *write, const StringList *changed, Error *error)
{
    Arena *arena = write->transaction.arena;
    RowRules *rules = NULL;
    TRY(row_rules_load(&rules, &write->transaction.pending, changed, write->context->zone, arena, error));
    if (write->extra_rule)
        PUSH(rules->conditions, arena, error, *write->extra_rule);
    return row_rules_enforce(rows, *rows, rules, arena, error);
}

typedef struct {
    const TableWrite *write;
    WrittenFiles written;
} NewFiles;

static void discard_files(void *object)
{
    const NewFiles *new = object;
    if (!new->write->keeps_files)
        data_files_discard(&new->write->table, &new->written.files);
}

static Status choose_policy(WritePolicy *out, const TableWrite *write, ExtraColumns extra, Error *error)
{
    const Snapshot *table = &write->transaction.pending;
    TRY(features_check(table, ACCESS_APPEND, error));
    WriterSwitches switches = {.optimize_write = write->options.optimize_write, .vorder = write->options.vorder};
    *out = policy_for_write(write->context->settings, table, switches);
    if (write->options.has_codec)
        out->files.parquet.codec = policy_codec(write->options.codec);
    out->files.extra = extra;
    return STATUS_OK;
}

static Status write_files(WrittenFiles *out, TableWrite *write, Source *rows, ExtraColumns extra, RowOrigins origins,
                          Error *error)
{
    Transaction *transaction = &write->transaction;
    WritePolicy policy;
    TRY(choose_policy(&policy, write, extra, error));
    policy.files.origins = origins;
    if (extra != EXTRA_CHANGE_TYPE)
        TRY(on_write_clustering(&policy.files.clustering, &transaction->pending, write->context->settings,
                                transaction->arena, error));
    write->may_have_clustered |= policy.files.clustering.keys.count > 0;
    NewFiles *new = NULL;
    ALLOC(new, 1, transaction->arena, error);
    new->write = write;
    TRY(data_write(&new->written, rows, &policy.files, policy.optimize_write || extra == EXTRA_CHANGE_TYPE,
                   transaction->arena, error));
    *out = new->written;
    /* Clean-ups run newest first, and data_write has registered one that frees the files' names. This one needs the
     * names, so it must be registered later.
     */
    return arena_defer(transaction->arena, discard_files, new, error);
}

Status table_write_changes(TableWrite *write, Source *rows, RowOrigins origins, Error *error)
{
    ASSERT(rows->schema->field_count == write->transaction.pending.schema.logical->field_count + 1);
    WrittenFiles written = {0};
    TRY(write_files(&written, write, rows, EXTRA_CHANGE_TYPE, origins, error));
    for (size_t i = 0; i < written.files.count; i++) {
        const AddFile *file = &written.files.items[i];
        PUSH(write->transaction.actions.changes, write->transaction.arena, error,
             (ChangeFile){.path = file->path,
                          .partition_values = file->partition_values,
                          .size_bytes = file->size_bytes,
                          .data_change = false});
    }
    return STATUS_OK;
}

Status table_write_rows(TableWrite *write, Source *rows, RowOrigins origins, Error *error)
{
    Transaction *transaction = &write->transaction;
    bool has_ids = rows->schema->field_count > transaction->pending.schema.logical->field_count;
    ASSERT(rows->schema->field_count == transaction->pending.schema.logical->field_count + (has_ids ? 2 : 0));
    ASSERT(!has_ids || transaction->pending.schema.row_id_fields);
    WrittenFiles batch = {0};
    TRY(write_files(&batch, write, rows, has_ids ? EXTRA_ROW_IDS : EXTRA_NONE, origins, error));
    return table_write_add(write, &batch, error);
}

typedef struct {
    const TableWrite *write;
    Revision revision;
} RevisedFiles;

static void discard_revised(void *object)
{
    const RevisedFiles *new = object;
    Discards discards = {.table = &new->write->table};
    for (size_t i = 0; !new->write->keeps_files &&i < new->revision.file_count; i++)
        discards_add(&discards, &new->revision.files[i].written.files);
    discards_finish(&discards);
}

Status table_write_revise(TableWrite *write, const Revision *revision, Error *error)
{
    Arena *arena = write->transaction.arena;
    WritePolicy policy;
    RevisedFiles *new = NULL;
    TRY(choose_policy(&policy, write, write->transaction.pending.schema.row_id_fields ? EXTRA_ROW_IDS : EXTRA_NONE,
                      error));
    ALLOC(new, 1, arena, error);
    *new = (RevisedFiles){.write = write, .revision = *revision};
    TRY(revise_files(revision, &policy.files, arena, error));
    return arena_defer(arena, discard_revised, new, error);
}

Status table_write_metrics(TableWrite *write, Error *error)
{
    Transaction *transaction = &write->transaction;
    TRY(transaction_metric(transaction, "numFiles", (int64_t)write->written.files.count, error));
    TRY(transaction_metric(transaction, "numOutputRows", write->written.row_count, error));
    TRY(transaction_metric(transaction, "numOutputBytes", write->written.size_bytes, error));
    if (!transaction->actions.removes.count)
        return STATUS_OK;
    TRY(transaction_metric(transaction, "numRemovedFiles", (int64_t)transaction->actions.removes.count, error));
    return transaction_metric(transaction, "numRemovedBytes", actions_removed_bytes(&transaction->actions), error);
}

static bool changes_nothing(const Actions *actions)
{
    return !actions->adds.count && !actions->removes.count && !actions->changes.count && !actions->metadata &&
           !actions->domains.count && !actions->app_transactions.count;
}

static void warn_of_tiny_partitions(const TableWrite *write)
{
    size_t count = write->written.partition_count;
    if (count < MANY_PARTITIONS || write->written.size_bytes / (int64_t)count >= TINY_PARTITION_BYTES)
        return;
    runtime_notice(write->context->runtime,
                   "this write touched %zu partitions with an average of %s each. So many tiny partitions make "
                   "queries slow, and OPTIMIZE can't merge them: partition by something coarser, or use CLUSTER BY",
                   count, format_size(write->written.size_bytes / (int64_t)count).text);
}

Status table_write_commit(TableWrite *write, Error *error)
{
    Transaction *transaction = &write->transaction;
    if (write->options.txn_app_id)
        TRY(transaction_set_app_version(transaction, write->options.txn_app_id, write->options.txn_version, error));
    if (changes_nothing(&transaction->actions))
        return STATUS_OK;
    if (write->filler)
        TRY(filler_record(write->filler, transaction, error));
    if (write->resizes_table) {
        int64_t kept_bytes = snapshot_size_bytes(transaction->base) - actions_removed_bytes(&transaction->actions);
        TRY(policy_evaluate_adaptive_size(transaction, write->context->settings, kept_bytes + write->written.size_bytes,
                                          error));
    }
    if (write->may_have_clustered)
        TRY(on_write_tag_files(transaction, write->context->settings, error));
    CommitResult result;
    Status status = transaction_commit(transaction, &result, error);
    write->keeps_files = result.outcome != COMMIT_NOT_MADE;
    TRY(status);
    warn_of_tiny_partitions(write);
    auto_compact(write->context, transaction, result.version);
    return STATUS_OK;
}
