#include "writer/inherit.h"

#include "scan/prefetch.h"

struct Inheritance {
    const ParquetPlan *plan;
    bool keeps_values;
    pthread_mutex_t lock; /* guards what follows */
    ParquetTraits traits;
    Arena *arena;
};

Status inheritance_new(Inheritance **out, const FileJob *job, bool keeps_values, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    **out = (Inheritance){.plan = job->plan, .keeps_values = keeps_values};
    TRY(arena_init_lock(&(*out)->lock, arena, error));
    return arena_child(&(*out)->arena, arena, error);
}

Status inheritance_add(Inheritance *inheritance, const ParquetFile *file, Error *error)
{
    pthread_mutex_lock(&inheritance->lock);
    Status status = parquet_traits_add(&inheritance->traits, inheritance->plan, file, inheritance->keeps_values,
                                       inheritance->arena, error);
    pthread_mutex_unlock(&inheritance->lock);
    return status;
}

/* An empty list of columns is how a table says that it wants no filters. */
static bool refuses_filters(const Snapshot *snapshot)
{
    const char *listed = snapshot->properties.bloom_columns;
    return listed && !text_trim(text_of(listed)).size;
}

Status inheritance_apply(FileJob *job, const Inheritance *inheritance, Arena *arena, Error *error)
{
    const ParquetTraits *traits = &inheritance->traits;
    if (!traits->filtered_leaves)
        return STATUS_OK;
    for (size_t leaf = 0; leaf < job->leaf_count && !refuses_filters(job->options->snapshot); leaf++)
        job->filtered_leaves[leaf] |= traits->filtered_leaves[leaf];
    return file_job_plan(job, traits->footer_keys, arena, error);
}

typedef struct {
    const FileOptions *options;
    Inheritance *inheritance;
    LookAhead *ahead;
} OriginSurvey;

static AheadPart origin_at(const void *origins, size_t number)
{
    return (AheadPart){.add = ((const RowOrigins *)origins)->items[number]};
}

static Status survey_origin(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const OriginSurvey *survey = context;
    const DeltaTable *table = &survey->options->snapshot->table;
    const AddFile *add = survey->options->origins.items[item];
    TRY(runtime_check(table->runtime, error));
    look_ahead_from(survey->ahead, item);
    Arena scratch = arena_on(table->runtime->budget);
    const char *path = NULL;
    const ParquetFile *file = NULL;
    Status status = table_file_path(&path, table, add->path, &scratch, error);
    if (!status)
        status = parquet_open(&file, table->store, path, add->size_bytes, &scratch, error);
    if (!status)
        status = inheritance_add(survey->inheritance, file, error);
    arena_release(&scratch);
    return status;
}

Status inherit_from_origins(FileJob *job, Arena *arena, Error *error)
{
    const FileOptions *options = job->options;
    if (!options->origins.count || options->extra == EXTRA_CHANGE_TYPE)
        return STATUS_OK;
    OriginSurvey survey = {.options = options};
    TRY(inheritance_new(&survey.inheritance, job, false, arena, error));
    TRY(look_ahead_new(&survey.ahead, options->snapshot, NULL, options->origins.count, origin_at, &options->origins,
                       arena, error));
    TRY(pool_run(job->runtime->pool, options->origins.count, 0, survey_origin, &survey, error));
    return inheritance_apply(job, survey.inheritance, arena, error);
}
