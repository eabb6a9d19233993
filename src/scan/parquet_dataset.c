#include "scan/parquet_dataset.h"

#include "scan/file_stream.h"
#include "scan/folder_columns.h"
#include "scan/merge_schemas.h"
#include "store/path.h"

/* Footers are read this many at a time, in parallel, and then merged in order. */
enum { FOOTERS_PER_ROUND = 64 };

typedef struct {
    Arena arena;
    const Type *schema;
} Footer;

/* A schema that differs from the one of the file before it. */
typedef struct {
    const Type *schema;
    const char *path;
} SeenSchema;

typedef struct {
    const ParquetDataset *dataset;
    Runtime *runtime;
    size_t first;
    Footer footers[FOOTERS_PER_ROUND];
    LIST_OF(SeenSchema) seen;
    const Type *merged;
} FooterSurvey;

static Status read_footer(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    FooterSurvey *survey = context;
    Footer *footer = &survey->footers[item];
    const FoundFile *found = &survey->dataset->files.items[survey->first + item];
    const ParquetFile *file;
    TRY(runtime_check(survey->runtime, error));
    TRY(parquet_open(&file, survey->dataset->store, found->path, found->size_bytes, &footer->arena, error));
    return parquet_infer_schema(&footer->schema, file, &footer->arena, error);
}

/* Adds to a failed merge's error the file, and an earlier one that it disagrees with. */
static void name_conflict(const FooterSurvey *survey, SeenSchema added, Arena *arena, Error *error)
{
    const Type *merged;
    Error ignored;
    bool is_sound_alone = !merge_file_types(&merged, type_of(TYPE_VOID), added.schema, arena, &ignored);
    for (size_t i = 0; is_sound_alone && i < survey->seen.count; i++) {
        const Type *both;
        if (merge_file_types(&both, merged, survey->seen.items[i].schema, arena, &ignored)) {
            error_add_context(error, "%s and %s have different schemas", survey->seen.items[i].path, added.path);
            return;
        }
    }
    error_add_context(error, "cannot read %s", added.path);
}

static Status survey_round(FooterSurvey *survey, Arena *arena, Error *error)
{
    size_t count = MIN(survey->dataset->files.count - survey->first, FOOTERS_PER_ROUND);
    parquet_dataset_look_ahead(survey->dataset, survey->first);
    TRY(pool_run(survey->runtime->pool, count, 0, read_footer, survey, error));
    for (size_t i = 0; i < count; i++) {
        SeenSchema added = {.schema = survey->footers[i].schema,
                            .path = survey->dataset->files.items[survey->first + i].path};
        if (survey->seen.count && type_equal(survey->seen.items[survey->seen.count - 1].schema, added.schema))
            continue;
        Status status = merge_file_types(&survey->merged, survey->merged, added.schema, arena, error);
        if (status) {
            name_conflict(survey, added, arena, error);
            return status;
        }
        TRY(type_clone(&added.schema, added.schema, arena, error));
        PUSH(survey->seen, arena, error, added);
    }
    return STATUS_OK;
}

static Status merge_footers(const Type **out, const ParquetDataset *dataset, Runtime *runtime, Arena *arena,
                            Error *error)
{
    FooterSurvey survey = {.dataset = dataset, .runtime = runtime, .merged = type_of(TYPE_VOID)};
    for (; survey.first < dataset->files.count; survey.first += FOOTERS_PER_ROUND) {
        for (size_t i = 0; i < FOOTERS_PER_ROUND; i++)
            survey.footers[i].arena = arena_on(arena->budget);
        Status status = survey_round(&survey, arena, error);
        for (size_t i = 0; i < FOOTERS_PER_ROUND; i++)
            arena_release(&survey.footers[i].arena);
        TRY(status);
    }
    *out = survey.merged;
    return STATUS_OK;
}

Status refuse_delta_folder(const char *location, const Context *context, Arena *arena, Error *error)
{
    DeltaTable table = {.store = context->store, .runtime = context->runtime};
    StoreEntry entry;
    bool exists = false;
    TRY(path_locate(&table.path, location, arena, error));
    if (!table.store->stat(table.store, table.path, &entry, error) && entry.is_folder)
        TRY(table_exists(&exists, &table, error));
    if (exists)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_INVALID_FORMAT",
                          "%s is a Delta table, whose folder may hold files that it has removed; read it as delta.`%s`",
                          table.path, location);
    return STATUS_OK;
}

Status parquet_dataset_of(ParquetDataset *out, FoundFileList files, const Type *target, const Context *context,
                          Arena *arena, Error *error)
{
    const Type *stored;
    FieldList from_folders, fields = {0};
    TRY(folder_columns(&from_folders, files, target, arena, error));
    *out = (ParquetDataset){.store = context->store, .files = files, .partition_count = from_folders.count};
    TRY(merge_footers(&stored, out, context->runtime, arena, error));
    for (size_t i = 0; i < files.count; i++)
        out->size_bytes += files.items[i].size_bytes;
    for (size_t i = 0; i < stored->field_count; i++)
        if (!folder_gives(&files.items[0], stored->fields[i].name))
            PUSH(fields, arena, error, stored->fields[i]);
    for (size_t k = 0; k < from_folders.count; k++)
        PUSH(fields, arena, error, from_folders.items[k]);
    return type_struct(&out->schema, fields.items, fields.count, arena, error);
}

Status parquet_dataset_open(ParquetDataset *out, const char *location, const Context *context, Arena *arena,
                            Error *error)
{
    FoundFileList files;
    TRY(refuse_delta_folder(location, context, arena, error));
    TRY(find_source_files(&files, context->store, location, arena, error));
    return parquet_dataset_of(out, files, NULL, context, arena, error);
}

void parquet_dataset_look_ahead(const ParquetDataset *dataset, size_t number)
{
    const FoundFile *files = dataset->files.items;
    size_t end = MIN(number + (size_t)2 * FOOTERS_PER_ROUND, dataset->files.count);
    for (size_t i = number; number % FOOTERS_PER_ROUND == 0 && i < end; i++)
        parquet_expect_footer(dataset->store, files[i].path, files[i].size_bytes);
}

typedef struct {
    Source source;
    ParquetDataset dataset;
    ScanSpec spec;
    const Context *context;
} DatasetSource;

static Status open_split(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    const DatasetSource *self = (const DatasetSource *)source;
    const FoundFile *found = &self->dataset.files.items[split];
    const Value **constants;
    parquet_dataset_look_ahead(&self->dataset, split);
    found_files_look_ahead(self->dataset.files, split, self->dataset.store);
    TRY(folder_values(&constants, found, self->dataset.schema, self->context->zone, arena, error));
    ScannedFile file = {.logical = self->dataset.schema, .physical = self->dataset.schema, .constants = constants};
    TRY(parquet_open(&file.parquet, self->dataset.store, found->path, found->size_bytes, arena, error));
    DataFileRange range = {
        .row_count = file.parquet->metadata.num_rows, .file_number = (int32_t)split, .allow_coded = allow_coded};
    TRY(scan_stream_open(out, file, self->spec, range, arena, error));
    return scan_stream_report(out, self->context->runtime, found->size_bytes, arena, error);
}

Status parquet_dataset_scan(Source **out, const ParquetDataset *dataset, ScanSpec spec, const Context *context,
                            Arena *arena, Error *error)
{
    DatasetSource *self;
    ALLOC(self, 1, arena, error);
    *self = (DatasetSource){.source = {.split_count = dataset->files.count, .open = open_split},
                            .dataset = *dataset,
                            .spec = spec,
                            .context = context};
    *out = &self->source;
    return scan_schema(&self->source.schema, dataset->schema, spec, arena, error);
}
