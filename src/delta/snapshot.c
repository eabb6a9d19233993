/* What can be asked of a snapshot, and the parts of it that follow from its protocol and metadata. */
#include "delta/snapshot.h"

#include "delta/features.h"
#include "delta/log.h"
#include "store/path.h"

Status table_exists(bool *out, const DeltaTable *table, Error *error)
{
    Arena scratch = arena_on(table->runtime->budget);
    LogFileList listing = {0};
    int64_t hint = log_checkpoint_hint(table);
    /* That version's commit is nearly always there, and asking for it is cheaper than a listing. */
    const char *path = log_version_path(&scratch, table, hint, ".json");
    StoreEntry entry;
    *out = path && !table->store->stat_entry(table->store, path, &entry, error) && !entry.is_folder;
    Status status = *out ? STATUS_OK : log_list(&listing, table, 0, &scratch, error);
    *out |= listing.count > 0;
    arena_release(&scratch);
    return status;
}

Status table_file_path(const char **out, const DeltaTable *table, const char *uri, Arena *arena, Error *error)
{
    return path_resolve_uri(out, table->path, uri, arena, error);
}

static Status name_row_id_fields(Snapshot *snapshot, Arena *arena, Error *error)
{
    static const char *const KEYS[] = {PROPERTY_ROW_ID_COLUMN, PROPERTY_ROW_VERSION_COLUMN};
    enum { ICEBERG_ROW_ID_FIELD = 2147483540 };
    Field *fields = NULL;
    ALLOC(fields, COUNT_OF(KEYS), arena, error);
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        fields[i] = (Field){.name = string_map_get(&snapshot->metadata.configuration, KEYS[i]),
                            .type = type_of(TYPE_LONG),
                            .nullable = true,
                            .has_id = protocol_has(&snapshot->protocol, "icebergCompatV3"),
                            .id = ICEBERG_ROW_ID_FIELD - (int)i};
        if (!fields[i].name) {
            snapshot->properties.problem = "delta.enableRowTracking is true, but no columns are named for the row ids";
            return STATUS_OK;
        }
    }
    snapshot->schema.row_id_fields = fields;
    return STATUS_OK;
}

Status snapshot_describe(Snapshot *snapshot, Arena *arena, Error *error)
{
    const Protocol *protocol = &snapshot->protocol;
    TableProperties *properties = &snapshot->properties;
    const char *format = snapshot->metadata.format_provider;
    if (format && !names_match(format, "parquet"))
        return FAIL(error, STATUS_UNSUPPORTED, "the table's data files are %s, and Shoal reads only Parquet", format);
    TRY(properties_parse(properties, &snapshot->metadata.configuration, arena, error));
    /* Without its feature in the protocol, a property means nothing. */
    if (protocol->reader_version != 2 && !protocol_has(protocol, "columnMapping"))
        properties->column_mapping = MAPPING_NONE;
    properties->deletion_vectors &= protocol_has(protocol, "deletionVectors");
    properties->in_commit_timestamps &= protocol_has(protocol, "inCommitTimestamp");
    properties->row_tracking &= protocol_has(protocol, "rowTracking");
    properties->v2_checkpoints &= protocol_has(protocol, "v2Checkpoint");
    TRY(table_schema_init(&snapshot->schema, &snapshot->metadata, properties->column_mapping, arena, error));
    snapshot->schema.partition_zone = snapshot->table.zone;
    return properties->row_tracking ? name_row_id_fields(snapshot, arena, error) : STATUS_OK;
}

Status snapshot_empty(const Snapshot **out, const DeltaTable *table, Arena *arena, Error *error)
{
    Snapshot *snapshot;
    ALLOC(snapshot, 1, arena, error);
    *snapshot = (Snapshot){.table = *table,
                           .version = -1,
                           .checkpoint_version = -1,
                           .protocol = {.reader_version = 1, .writer_version = 2}};
    *out = snapshot;
    return properties_parse(&snapshot->properties, &snapshot->metadata.configuration, arena, error);
}

bool snapshot_is_same_table(const Snapshot *a, const Snapshot *b)
{
    return !a->metadata.id || !b->metadata.id || strcmp(a->metadata.id, b->metadata.id) == 0;
}

const char *snapshot_domain(const Snapshot *snapshot, const char *domain)
{
    for (size_t i = 0; i < snapshot->domains.count; i++)
        if (strcmp(snapshot->domains.items[i].domain, domain) == 0)
            return snapshot->domains.items[i].configuration;
    return NULL;
}

int64_t snapshot_size_bytes(const Snapshot *snapshot)
{
    return snapshot->lacks_files ? snapshot->unlisted.size_bytes : files_size_bytes(&snapshot->files);
}

FileTotals snapshot_totals(const Snapshot *snapshot)
{
    if (snapshot->lacks_files)
        return snapshot->unlisted;
    FileTotals totals = {.file_count = (int64_t)snapshot->files.count, .size_bytes = snapshot_size_bytes(snapshot)};
    uint64_t row_count = 0;
    for (size_t i = 0; i < snapshot->files.count; i++) {
        const DeletionVector *vector = snapshot->files.items[i].deletion_vector;
        row_count += vector ? (uint64_t)vector->cardinality : 0;
        totals.vector_count += vector != NULL;
    }
    totals.deleted_row_count = (int64_t)row_count;
    return totals;
}

bool app_transaction_has_expired(const Snapshot *snapshot, const AppTransaction *app, int64_t now_ms)
{
    int64_t retention_ms = snapshot->properties.app_transaction_retention_ms;
    return retention_ms >= 0 && app->updated_ms <= now_ms - retention_ms;
}
