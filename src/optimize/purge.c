#include "optimize/purge.h"

#include "parquet/write/traits.h"
#include "store/requests.h"
#include "writer/job.h"

typedef struct {
    const Snapshot *snapshot;
    const OptimizeScope *scope;
    const ParquetPlan *plan; /* of new files */
    LayoutFile *files;
} FooterSearch;

static const Field *find_in_table(const Field *stored, const Type *wanted, bool by_id)
{
    if (!by_id) {
        ptrdiff_t place = type_find_field(wanted, stored->name);
        return place < 0 ? NULL : &wanted->fields[place];
    }
    for (size_t i = 0; stored->has_id && i < wanted->field_count; i++)
        if (wanted->fields[i].has_id && wanted->fields[i].id == stored->id)
            return &wanted->fields[i];
    return NULL;
}

static bool has_dropped_fields(const Type *stored, const Type *wanted, bool by_id)
{
    for (size_t i = 0; stored->id == wanted->id && i < stored->field_count; i++) {
        const Field *field = &stored->fields[i];
        const Field *match = stored->id == TYPE_STRUCT ? find_in_table(field, wanted, by_id) : &wanted->fields[i];
        if (!match || has_dropped_fields(field->type, match->type, by_id))
            return true;
    }
    return false;
}

/* Writers keep these beside the table's columns. */
static bool is_bookkeeping(const char *name, const Snapshot *snapshot)
{
    const StringMap *properties = &snapshot->metadata.configuration;
    const char *names[] = {"_change_type", string_map_get(properties, PROPERTY_ROW_ID_COLUMN),
                           string_map_get(properties, PROPERTY_ROW_VERSION_COLUMN)};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && strcmp(names[i], name) == 0)
            return true;
    return false;
}

static Status inspect(bool *out, const FooterSearch *search, const AddFile *add, Arena *arena, Error *error)
{
    const Snapshot *snapshot = search->snapshot;
    const char *path;
    const ParquetFile *file;
    const Type *stored;
    FieldList columns = {0};
    TRY(table_file_path(&path, &snapshot->table, add->path, arena, error));
    TRY(parquet_open(&file, snapshot->table.store, path, add->size_bytes, arena, error));
    TRY(parquet_file_lacks_filter(out, file, search->plan, arena, error));
    if (*out || snapshot->schema.mapping == MAPPING_NONE)
        return STATUS_OK;
    TRY(parquet_infer_schema(&stored, file, arena, error));
    for (size_t i = 0; i < stored->field_count; i++)
        if (!is_bookkeeping(stored->fields[i].name, snapshot))
            PUSH(columns, arena, error, stored->fields[i]);
    Type data = {.id = TYPE_STRUCT, .field_count = columns.count, .fields = columns.items};
    *out = has_dropped_fields(&data, snapshot->schema.physical, snapshot->schema.mapping == MAPPING_ID);
    return STATUS_OK;
}

static Status inspect_item(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const FooterSearch *search = context;
    Runtime *runtime = search->snapshot->table.runtime;
    TRY(runtime_check(runtime, error));
    Arena scratch = arena_on(runtime->budget);
    Status status =
        inspect(&search->files[item].has_outdated_columns, search, search->scope->files[item], &scratch, error);
    arena_release(&scratch);
    return status;
}

Status purge_mark_outdated(LayoutFile *files, const Snapshot *snapshot, const OptimizeScope *scope, Arena *scratch,
                           Error *error)
{
    if (snapshot->schema.mapping == MAPPING_NONE && !snapshot->properties.bloom_columns)
        return STATUS_OK;
    FileOptions options = {.snapshot = snapshot};
    FileJob job;
    TRY(file_job_init(&job, &options, scratch, error));
    FooterSearch search = {.snapshot = snapshot, .scope = scope, .plan = job.plan, .files = files};
    const DeltaTable *table = &snapshot->table;
    return requests_run_each(table->store, table->path, table->runtime, scope->count, inspect_item, &search, error);
}
