/* An OPTIMIZE has to know what earlier ones did, or it would rewrite the same files every time. Shoal keeps no state
 * outside the log, so it puts what it needs into the tags of the files that it adds. tags_describe_files reads them
 * while planning, and tags_mark_outputs writes them just before the commit.
 *
 * - ZCUBE_ID and ZCUBE_ZORDER_BY say which cube (a set of clustered files) a file is in, and by which keys it was
 *   clustered. Delta Spark uses the same tags.
 * - SHOAL_LEVEL and SHOAL_CLOCK are the file's level, and a running count of the bytes that clustering had written.
 *   layout/levels.c uses them to decide when to cluster it again.
 * - SHOAL_PAGES says that the file's pages follow the keys, and SHOAL_RANKED which keys were ranked, if any.
 * - SHOAL_WORKLOAD is the id of the workload's summary that the file was cut by, if it was.
 * - OPTIMIZE_TARGET_SIZE is the target size that the file was written for.
 * - SHOAL_SETTLED is on small files that a rewrite could make no larger.
 * - SHOAL_CROWDING is on files that a write clustered, and that made one level too many (on_write.c).
 * - SHOAL_ZORDER_BY gives the keys of a Z-ordered file.
 *
 * UPDATE, DELETE and MERGE read them too, and pass them on to the file that takes another's place.
 *
 * Tags only steer the layout. Losing one may cost a rewrite, but never a row.
 */
#include "optimize/tags.h"

#include "base/system.h"
#include "delta/clustering.h"
#include "delta/deletion_vector.h"
#include "delta/stats.h"
#include "table/keys.h"
#include "table/workload.h"
#include "writer/data_writer.h"

#define TAG_CUBE_ID "ZCUBE_ID"
#define TAG_CUBE_KEYS "ZCUBE_ZORDER_BY"
#define TAG_LEVEL "SHOAL_LEVEL"
#define TAG_CLOCK "SHOAL_CLOCK"
#define TAG_CROWDING "SHOAL_CROWDING"
#define TAG_RANKED "SHOAL_RANKED"
#define TAG_WORKLOAD "SHOAL_WORKLOAD"
#define TAG_SETTLED "SHOAL_SETTLED"
#define TAG_ZORDER_KEYS "SHOAL_ZORDER_BY"
#define TAG_TARGET_SIZE "OPTIMIZE_TARGET_SIZE"
#define TAG_MICROSOFT_VORDER "VORDER"

#define MAX_TAG_NUMBER (INT64_MAX / 4)

/* What one value of TAG_CUBE_KEYS means. A table has few, so each is parsed once. */
typedef struct {
    const char *tag;
    FileClustering clustering;
    bool as_declared;
} KeysTag;

typedef struct {
    KeysTag recent[16];
    size_t count;
} KeysTagCache;

/* 0 when the tag is absent or makes no sense. */
static int64_t number_tag(const AddFile *file, const char *tag)
{
    const char *text = string_map_get(&file->tags, tag);
    int64_t number;
    return text && parse_int64(text_of(text), &number) && number > 0 && number <= MAX_TAG_NUMBER ? number : 0;
}

static bool flag_tag(const AddFile *file, const char *tag)
{
    const char *text = string_map_get(&file->tags, tag);
    bool flag;
    return text && (!parse_bool(text_of(text), &flag) || flag);
}

bool tags_show_vorder(const AddFile *file)
{
    return flag_tag(file, TAG_VORDER) || tags_show_microsoft_vorder(file);
}

bool tags_show_microsoft_vorder(const AddFile *file)
{
    return flag_tag(file, TAG_MICROSOFT_VORDER);
}

/* Writers differ on which names need backticks. */
static bool same_but_for_backticks(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "`");
        b += strspn(b, "`");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static Status parse_keys_tag(KeysTag *out, const char *tag, const ColumnPathList *keys, Budget *budget, Error *error)
{
    Arena scratch = arena_on(budget);
    StringList names = {0};
    Status status = json_parse_strings(&names, tag, &scratch, error);
    bool same = !status && names.count == keys->count, in_order = same;
    for (size_t k = 0; same && k < keys->count; k++) {
        same = false;
        for (size_t i = 0; i < names.count; i++)
            same |= same_but_for_backticks(names.items[i], keys->items[k].dotted);
        in_order &= strcmp(names.items[k], keys->items[k].dotted) == 0;
    }
    arena_release(&scratch);
    *out = (KeysTag){.tag = tag, .clustering = same ? FILE_CURRENT_KEYS : FILE_OTHER_KEYS, .as_declared = in_order};
    if (status || !names.count)
        out->clustering = FILE_UNCLUSTERED;
    return status == STATUS_NO_MEMORY ? status : STATUS_OK;
}

static Status describe_clustering(LayoutFile *out, const AddFile *file, const ColumnPathList *keys, KeysTagCache *cache,
                                  Budget *budget, Error *error)
{
    const char *tag = string_map_get(&file->tags, TAG_CUBE_KEYS);
    out->cube_id = string_map_get(&file->tags, TAG_CUBE_ID);
    out->level = number_tag(file, TAG_LEVEL);
    out->clock_bytes = number_tag(file, TAG_CLOCK);
    out->is_crowding = flag_tag(file, TAG_CROWDING);
    if (file->clustering_provider && strcmp(file->clustering_provider, CLUSTERING_PROVIDER) != 0) {
        out->clustering = FILE_OTHER_KEYS;
        return STATUS_OK;
    }
    if (!tag || !out->cube_id)
        return STATUS_OK;

    KeysTag *parsed = NULL;
    for (size_t i = 0; !parsed && i < MIN(cache->count, COUNT_OF(cache->recent)); i++)
        if (strcmp(cache->recent[i].tag, tag) == 0)
            parsed = &cache->recent[i];
    if (!parsed) {
        parsed = &cache->recent[cache->count++ % COUNT_OF(cache->recent)];
        TRY(parse_keys_tag(parsed, tag, keys, budget, error));
    }
    out->clustering = parsed->clustering;
    out->keys_as_declared = parsed->as_declared;
    return STATUS_OK;
}

/* NULL when no key is ranked. */
static Status format_ranks(const char **out, const OptimizePlan *plan, Arena *arena, Error *error)
{
    StringList names;
    *out = NULL;
    TRY(keys_names(&names, &plan->ranked, arena, error));
    return names.count ? json_format_strings(out, &names, arena, error) : STATUS_OK;
}

/* NULL stands for no tag. */
static bool has_tag(const AddFile *file, const char *tag, const char *value)
{
    const char *own = string_map_get(&file->tags, tag);
    return strcmp(own ? own : "", value ? value : "") == 0;
}

/* A file without TAG_PAGES doesn't say by which ranks or workload it was cut, and is taken to have the table's. */
static void describe_pages(LayoutFile *out, const AddFile *file, const char *ranks, const TableWorkload *workload)
{
    out->has_cut_pages = flag_tag(file, TAG_PAGES);
    if (out->clustering == FILE_CURRENT_KEYS && out->has_cut_pages &&
        !(has_tag(file, TAG_RANKED, ranks) && has_tag(file, TAG_WORKLOAD, workload ? workload->id : NULL)))
        out->clustering = FILE_OTHER_KEYS;
}

Status tags_describe_files(LayoutFile **out, const OptimizePlan *plan, const OptimizeScope *scope, Arena *arena,
                           Error *error)
{
    KeysTagCache cache = {0};
    const char *ranks = NULL;
    TRY(format_ranks(&ranks, plan, arena, error));
    ALLOC_RAW(*out, scope->count, arena, error);
    for (size_t i = 0; i < scope->count; i++) {
        const AddFile *file = scope->files[i];
        (*out)[i] = (LayoutFile){
            .size_bytes = file->size_bytes,
            .row_count = stats_row_count(file),
            .deleted_row_count = file_hidden_row_count(file),
            .partition = scope->partition_of[i],
            .own_target_bytes = number_tag(file, TAG_TARGET_SIZE),
            .settled_target_bytes = number_tag(file, TAG_SETTLED),
            .is_held = scope->is_outside && scope->is_outside[i],
            .is_vordered = tags_show_vorder(file),
        };
        if (plan->mode == MODE_CLUSTER && !plan->unpartitions)
            TRY(describe_clustering(&(*out)[i], file, &plan->keys, &cache, arena->budget, error));
        describe_pages(&(*out)[i], file, ranks, plan->workload);
    }
    return STATUS_OK;
}

static Status set_number_tag(AddFile *file, const char *tag, int64_t number, Arena *arena, Error *error)
{
    const char *text;
    NEED(text = arena_printf(arena, "%lld", (long long)number), arena, error);
    return string_map_set(&file->tags, tag, text, arena, error);
}

static int64_t total_bytes(const AddFileList *files)
{
    int64_t size_bytes = 0;
    for (size_t i = 0; i < files->count; i++)
        size_bytes += files->items[i].size_bytes;
    return size_bytes;
}

/* `outputs` holds the new files of `count` tasks of one partition. If several of them are small, they are tagged as
 * settled: otherwise every later run would merge them again, with the same result.
 */
static Status mark_sizes(AddFileList *outputs, size_t count, const OptimizePlan *plan, Arena *arena, Error *error)
{
    size_t small_count = 0;
    for (size_t task = 0; task < count; task++)
        for (size_t i = 0; i < outputs[task].count; i++)
            small_count += outputs[task].items[i].size_bytes < plan->target.small_bytes;
    for (size_t task = 0; task < count; task++) {
        for (size_t i = 0; i < outputs[task].count; i++) {
            AddFile *file = &outputs[task].items[i];
            if (plan->file_level_targets)
                TRY(set_number_tag(file, TAG_TARGET_SIZE, plan->target.target_bytes, arena, error));
            if (small_count > 1 && file->size_bytes < plan->target.small_bytes)
                TRY(set_number_tag(file, TAG_SETTLED, plan->target.target_bytes, arena, error));
        }
    }
    return STATUS_OK;
}

static Status new_cube_id(const char **out, Arena *arena, Error *error)
{
    Uuid uuid;
    TRY(uuid_random(&uuid, error));
    NEED(*out = arena_strdup(arena, uuid.text), arena, error);
    return STATUS_OK;
}

/* `outputs` holds the new files of `count` tasks of one partition. They join its open cube. Once that holds enough
 * bytes it is sealed, and a new one begins. The bytes counted are those really written, not the plan's estimate.
 */
static Status mark_cubes(AddFileList *outputs, size_t count, CubePlan cube, const OptimizePlan *plan,
                         bool with_provider, Arena *arena, Error *error)
{
    StringList names;
    const char *keys, *ranks, *workload_id = NULL;
    if (plan->workload) /* the tags may outlive the plan */
        NEED(workload_id = arena_strdup(arena, plan->workload->id), arena, error);
    TRY(format_ranks(&ranks, plan, arena, error));
    TRY(keys_names(&names, &plan->keys, arena, error));
    TRY(json_format_strings(&keys, &names, arena, error));
    for (size_t task = 0; task < count; task++)
        cube.clock_bytes += total_bytes(&outputs[task]);

    for (size_t task = 0; task < count; task++) {
        if (open_cube_take(&cube.open, total_bytes(&outputs[task])) || !cube.open.id)
            TRY(new_cube_id(&cube.open.id, arena, error));
        for (size_t i = 0; i < outputs[task].count; i++) {
            AddFile *file = &outputs[task].items[i];
            file->clustering_provider = with_provider ? CLUSTERING_PROVIDER : NULL;
            TRY(string_map_set(&file->tags, TAG_CUBE_ID, cube.open.id, arena, error));
            TRY(string_map_set(&file->tags, TAG_CUBE_KEYS, keys, arena, error));
            TRY(set_number_tag(file, TAG_LEVEL, cube.level, arena, error));
            TRY(set_number_tag(file, TAG_CLOCK, cube.clock_bytes, arena, error));
            TRY(string_map_set(&file->tags, TAG_PAGES, "true", arena, error));
            if (cube.is_crowding)
                TRY(string_map_set(&file->tags, TAG_CROWDING, "true", arena, error));
            if (ranks)
                TRY(string_map_set(&file->tags, TAG_RANKED, ranks, arena, error));
            if (workload_id)
                TRY(string_map_set(&file->tags, TAG_WORKLOAD, workload_id, arena, error));
        }
    }
    return STATUS_OK;
}

static Status mark_zorder(AddFileList *files, const OptimizePlan *plan, Arena *arena, Error *error)
{
    StringList names;
    const char *keys;
    TRY(keys_names(&names, &plan->keys, arena, error));
    TRY(json_format_strings(&keys, &names, arena, error));
    for (size_t i = 0; i < files->count; i++)
        TRY(string_map_set(&files->items[i].tags, TAG_ZORDER_KEYS, keys, arena, error));
    return STATUS_OK;
}

Status tags_mark_outputs(AddFileList *outputs, const OptimizePlan *plan, bool with_provider, Arena *arena, Error *error)
{
    const OptimizeTask *tasks = plan->tasks.items;
    bool clusters = plan->mode == MODE_CLUSTER;
    for (size_t start = 0, end = 1; start < plan->tasks.count; start = end++) {
        while (clusters && end < plan->tasks.count && tasks[end].partition == tasks[start].partition)
            end++;
        if (clusters)
            TRY(mark_cubes(&outputs[start], end - start, tasks[start].cubes, plan, with_provider, arena, error));
        if (plan->mode == MODE_ZORDER)
            TRY(mark_zorder(&outputs[start], plan, arena, error));
        TRY(mark_sizes(&outputs[start], end - start, plan, arena, error));
    }
    return STATUS_OK;
}

CubePlan tags_cubes_after(const AddFileList *outputs, const OptimizePlan *plan)
{
    const OptimizeTask *last = &plan->tasks.items[plan->tasks.count - 1];
    CubePlan cube = last->cubes;
    for (size_t task = 0; task < plan->tasks.count; task++) {
        if (plan->tasks.items[task].partition != last->partition)
            continue;
        cube.clock_bytes += total_bytes(&outputs[task]);
        if (open_cube_take(&cube.open, total_bytes(&outputs[task])))
            cube.open.id = NULL;
        if (outputs[task].count)
            cube.open.id = string_map_get(&outputs[task].items->tags, TAG_CUBE_ID);
    }
    return cube;
}

const char *tags_layout_keys(const AddFile *file)
{
    const char *keys = string_map_get(&file->tags, TAG_CUBE_KEYS);
    return keys ? keys : string_map_get(&file->tags, TAG_ZORDER_KEYS);
}

Status tags_pass_on(AddFile *file, const AddFile *old, bool keeps_vorder, Arena *arena, Error *error)
{
    static const char *const passed[] = {TAG_CUBE_ID, TAG_CUBE_KEYS, TAG_LEVEL,       TAG_CLOCK,
                                         TAG_PAGES,   TAG_RANKED,    TAG_TARGET_SIZE, TAG_ZORDER_KEYS,
                                         TAG_SETTLED, TAG_CROWDING,  TAG_WORKLOAD};
    bool has_shrunk = stats_row_count(file) < stats_row_count(old);
    for (size_t i = 0; i < COUNT_OF(passed); i++) {
        const char *value = string_map_get(&old->tags, passed[i]);
        if (value && !(has_shrunk && strcmp(passed[i], TAG_SETTLED) == 0))
            TRY(string_map_set(&file->tags, passed[i], value, arena, error));
    }
    file->clustering_provider = old->clustering_provider;
    return keeps_vorder && tags_show_vorder(old) ? string_map_set(&file->tags, TAG_VORDER, "true", arena, error)
                                                 : STATUS_OK;
}
