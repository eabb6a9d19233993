/* A plan's JSON names a version of the table, and each task's inputs by path alone. The session that reads it loads
 * that version and looks the paths up there. So the JSON stays small, and an altered plan can't misstate a file's
 * partition or deleted rows. Scalar members are listed once, in `flags` and `numbers`, for both writing and reading.
 */
#include "optimize/plan_json.h"

#include <stdlib.h>

#include "delta/features.h"
#include "layout/cuts.h"
#include "optimize/record.h"
#include "optimize/scope.h"
#include "optimize/steps.h"
#include "optimize/unpartition.h"
#include "table/ranks.h"
#include "table/workload.h"

enum { PLAN_FORMAT = 1 };

#define MAX_NUMBER (INT64_MAX / 4)

typedef struct {
    const char *name;
    size_t offset;
} Member;

#define MEMBER(name, member)                 \
    {                                        \
        name, offsetof(OptimizePlan, member) \
    }
#define IN_TALLY(name, tally, field)                                     \
    {                                                                    \
        name, offsetof(OptimizePlan, tally) + offsetof(FileTally, field) \
    }
#define TALLY_MEMBERS(name, tally) IN_TALLY(name "Files", tally, file_count), IN_TALLY(name "Bytes", tally, size_bytes)

static const Member flags[] = {
    MEMBER("full", full),
    MEMBER("purge", purge),
    MEMBER("auto", automatic),
    MEMBER("setsKeys", sets_keys),
    MEMBER("portable", portable),
    MEMBER("addsStatistics", adds_statistics),
    MEMBER("compactEncodings", parquet.compact),
    MEMBER("vorder", vorder),
    MEMBER("fixedCurve", fixed_curve),
    MEMBER("verify", verify),
    MEMBER("fileLevelTargets", file_level_targets),
    MEMBER("unpartitions", unpartitions),
};

static const Member numbers[] = {
    MEMBER("adaptiveBytes", adaptive_bytes),
    MEMBER("targetBytes", target.target_bytes),
    MEMBER("smallBytes", target.small_bytes),
    MEMBER("startMs", report.start_ms),
    MEMBER("cubes", report.cube_count),
    MEMBER("partitions", report.partition_count),
    TALLY_MEMBERS("inCubes", report.in_cubes),
    TALLY_MEMBERS("outsideCubes", report.outside_cubes),
    TALLY_MEMBERS("deferred", report.deferred),
    TALLY_MEMBERS("unclustered", report.by_reason[REASON_UNCLUSTERED]),
    TALLY_MEMBERS("smallFile", report.by_reason[REASON_SMALL]),
    TALLY_MEMBERS("deletedRows", report.by_reason[REASON_DELETED_ROWS]),
    TALLY_MEMBERS("overlapping", report.by_reason[REASON_OVERLAPPING]),
    TALLY_MEMBERS("otherKeys", report.by_reason[REASON_OTHER_KEYS]),
    TALLY_MEMBERS("requested", report.by_reason[REASON_REQUESTED]),
};

static void put_keys(Buffer *out, const char *name, const ColumnPathList *keys)
{
    json_open(out, name, '[');
    for (size_t i = 0; i < keys->count; i++)
        json_put_string(out, NULL, keys->items[i].dotted);
    json_close(out, ']');
}

static void put_tasks(Buffer *out, const OptimizePlan *plan)
{
    json_open(out, "tasks", '[');
    for (size_t t = 0; t < plan->tasks.count; t++) {
        const OptimizeTask *task = &plan->tasks.items[t];
        json_open(out, NULL, '{');
        json_put_int64(out, "liveBytes", task->live_bytes);
        json_put_int64(out, "partition", task->partition);
        json_put_string(out, "openCubeId", task->cubes.open.id);
        json_put_int64(out, "openCubeBytes", task->cubes.open.size_bytes);
        json_put_int64(out, "sealBytes", task->cubes.open.seal_bytes);
        json_put_int64(out, "level", task->cubes.level);
        json_put_int64(out, "clockBytes", task->cubes.clock_bytes);
        json_open(out, "inputs", '[');
        for (size_t i = 0; i < task->inputs.count; i++)
            json_put_string(out, NULL, task->inputs.items[i].path);
        json_close(out, ']');
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void put_files(Buffer *out, const char *key, const AddFileList *files)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < files->count; i++)
        add_file_to_json(out, NULL, &files->items[i]);
    json_close(out, ']');
}

static void put_steps(Buffer *out, const OptimizePlan *plan)
{
    json_open(out, "steps", '[');
    for (const OptimizeStep *step = plan->steps.items; step != plan->steps.items + plan->steps.count; step++) {
        json_open(out, NULL, '{');
        json_put_int64(out, "task", (int64_t)step->task);
        json_put_int64(out, "slice", (int64_t)step->slice);
        json_put_int64(out, "slices", (int64_t)step->slice_count);
        json_put_int64(out, "regions", (int64_t)step->region_count);
        put_files(out, "staged", &step->staged);
        json_close(out, '}');
    }
    json_close(out, ']');
}

Status optimize_plan_to_json(Text *out, const OptimizePlan *plan, Arena *arena, Error *error)
{
    Buffer *json;
    TRY(buffer_in(&json, arena, error));
    json_open(json, NULL, '{');
    json_put_int64(json, "format", PLAN_FORMAT);
    json_put_string(json, "id", plan->id);
    json_put_string(json, "table", plan->snapshot->table.path);
    json_put_string(json, "tableId", plan->snapshot->metadata.id);
    json_put_int64(json, "version", plan->snapshot->version);
    json_put_int64(json, "mode", plan->mode);
    json_put_bool(json, "dropsNanoseconds", plan->snapshot->table.drops_nanoseconds);
    json_put_int64(json, "codec", plan->parquet.codec);
    json_put_int64(json, "dictionaries", plan->parquet.dictionaries);
    json_put_int64(json, "rowGroupRows", plan->parquet.most_group_rows);
    json_put_string(json, "predicate", plan->predicate);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        json_put_bool(json, flags[i].name, *(const bool *)((const char *)plan + flags[i].offset));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_put_int64(json, numbers[i].name, *(const int64_t *)((const char *)plan + numbers[i].offset));
    put_keys(json, "keys", &plan->keys);
    put_keys(json, "ranked", &plan->ranked);
    json_put_string(json, "workload", plan->workload ? plan->workload->json : NULL);
    put_tasks(json, plan);
    put_steps(json, plan);
    json_close(json, '}');
    return buffer_take_text(json, out, arena, error);
}

static Status get_number(int64_t *out, json_object *object, const char *key, int64_t max, Error *error)
{
    if (!json_as_int64(json_member(object, key), out) || *out < 0 || *out > max)
        return FAIL(error, STATUS_INVALID, "\"%s\" is missing or out of range", key);
    return STATUS_OK;
}

static Status get_required_string(const char **out, json_object *object, const char *key, Arena *arena, Error *error)
{
    *out = NULL;
    TRY(json_get_string(out, object, key, arena, error));
    return *out ? STATUS_OK : FAIL(error, STATUS_INVALID, "\"%s\" is missing", key);
}

static Status get_snapshot(const Snapshot **out, json_object *root, const Context *context, Arena *arena, Error *error)
{
    DeltaTable table = context_table(context, NULL);
    const char *id = "";
    int64_t version;
    TRY(get_required_string(&table.path, root, "table", arena, error));
    TRY(json_get_string(&id, root, "tableId", arena, error));
    TRY(get_number(&version, root, "version", MAX_NUMBER, error));
    TRY(json_get_bool(&table.drops_nanoseconds, root, "dropsNanoseconds", error));
    TRY(snapshot_load(out, &table, version, arena, error));
    if (strcmp(id, (*out)->metadata.id ? (*out)->metadata.id : "") != 0)
        return FAIL(error, STATUS_INVALID, "%s is no longer the table that was planned on. Plan again", table.path);
    return features_check(*out, ACCESS_REWRITE, error);
}

static Status get_options(OptimizePlan *plan, json_object *root, Arena *arena, Error *error)
{
    int64_t mode, codec, dictionaries = 0;
    TRY(get_required_string(&plan->id, root, "id", arena, error));
    TRY(get_number(&mode, root, "mode", MODE_CLUSTER, error));
    TRY(get_number(&codec, root, "codec", CODEC_LZ4_RAW, error));
    if (json_member(root, "dictionaries")) { /* a plan that version 0.1 made has neither */
        TRY(get_number(&dictionaries, root, "dictionaries", DICTIONARY_ALWAYS, error));
        TRY(get_number(&plan->parquet.most_group_rows, root, "rowGroupRows", INT32_MAX, error));
    }
    plan->parquet.dictionaries = (DictionaryUse)dictionaries;
    plan->mode = (LayoutMode)mode;
    plan->parquet.codec = (Codec)codec;
    TRY(json_get_string(&plan->predicate, root, "predicate", arena, error));
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        TRY(json_get_bool((bool *)((char *)plan + flags[i].offset), root, flags[i].name, error));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        TRY(get_number((int64_t *)((char *)plan + numbers[i].offset), root, numbers[i].name, MAX_NUMBER, error));
    return plan->target.target_bytes ? STATUS_OK : FAIL(error, STATUS_INVALID, "\"targetBytes\" is 0");
}

static Status get_keys(OptimizePlan *plan, json_object *root, Arena *arena, Error *error)
{
    const TableSchema *schema = &plan->output->schema;
    StringList names = {0};
    TRY(json_get_strings(&names, root, "keys", arena, error));
    if (names.count > CUTS_MAX_KEYS || (plan->mode == MODE_COMPACT) != (names.count == 0) ||
        (plan->sets_keys && plan->mode != MODE_CLUSTER) || (plan->unpartitions && !plan->sets_keys))
        return FAIL(error, STATUS_INVALID, "its keys don't suit its mode");
    for (size_t i = 0; i < names.count; i++) {
        NamePathList parsed = {0};
        ColumnPath key;
        TRY(schema_parse_names(&parsed, names.items[i], arena, error));
        if (parsed.count != 1)
            return FAIL(error, STATUS_INVALID, "\"%s\" is not one key", names.items[i]);
        TRY(schema_find_path(&key, schema, &parsed.items[0], false, arena, error));
        if (schema_partition_index(schema, key.fields[0]) >= 0)
            return FAIL(error, STATUS_INVALID, "the key %s is a partition column", key.dotted);
        PUSH(plan->keys, arena, error, key);
    }
    return STATUS_OK;
}

static Status get_ranks(OptimizePlan *plan, json_object *root, Arena *arena, Error *error)
{
    StringList names = {0};
    NamePathList paths = {0}, parsed;
    TRY(json_get_strings(&names, root, "ranked", arena, error));
    for (size_t i = 0; i < names.count; i++) {
        TRY(schema_parse_names(&parsed, names.items[i], arena, error));
        for (size_t j = 0; j < parsed.count; j++)
            PUSH(paths, arena, error, parsed.items[j]);
    }
    return ranks_find(&plan->ranked, plan->snapshot, &paths, &plan->keys, arena, error);
}

static Status get_workload(OptimizePlan *plan, json_object *root, Arena *arena, Error *error)
{
    const char *json = NULL;
    TRY(json_get_string(&json, root, "workload", arena, error));
    if ((json && (plan->mode != MODE_CLUSTER || plan->ranked.count)) || (plan->adds_statistics && plan->unpartitions))
        return FAIL(error, STATUS_INVALID, "its workload doesn't suit its mode");
    if (json)
        TRY_IN(workload_parse(&plan->workload, json, &plan->output->schema, arena, error), error, "its workload");
    return plan->adds_statistics ? optimize_preview_statistics(plan, arena, error) : STATUS_OK;
}

typedef struct {
    const char *path;
    const AddFile *file;
    bool is_taken;
} NamedFile;

typedef LIST_OF(NamedFile) NamedFiles;

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const NamedFile *)a)->path, ((const NamedFile *)b)->path);
}

static Status add_named(NamedFiles *named, const AddFileList *files, Arena *arena, Error *error)
{
    for (size_t i = 0; i < files->count; i++)
        PUSH(*named, arena, error, (NamedFile){.path = files->items[i].path, .file = &files->items[i]});
    return STATUS_OK;
}

static void sort_named(NamedFiles *named)
{
    if (named->count)
        qsort(named->items, named->count, sizeof *named->items, compare_paths);
}

static Status get_cubes(CubePlan *out, json_object *object, Arena *arena, Error *error)
{
    TRY(json_get_string(&out->open.id, object, "openCubeId", arena, error));
    TRY(get_number(&out->open.size_bytes, object, "openCubeBytes", MAX_NUMBER, error));
    TRY(get_number(&out->open.seal_bytes, object, "sealBytes", MAX_NUMBER, error));
    TRY(get_number(&out->level, object, "level", MAX_NUMBER, error));
    return get_number(&out->clock_bytes, object, "clockBytes", MAX_NUMBER, error);
}

static Status get_task(OptimizeTask *out, json_object *object, json_object *root, const OptimizePlan *plan,
                       const NamedFiles *live, Arena *arena, Error *error)
{
    StringList paths = {0};
    *out = (OptimizeTask){0};
    TRY(get_number(&out->live_bytes, object, "liveBytes", MAX_NUMBER, error));
    bool has_cubes = json_member(object, "partition") != NULL; /* version 0.1 gives them once, for the whole plan */
    if (has_cubes)
        TRY(get_number(&out->partition, object, "partition", MAX_NUMBER, error));
    TRY(get_cubes(&out->cubes, has_cubes ? object : root, arena, error));
    TRY(json_get_strings(&paths, object, "inputs", arena, error));
    if (!paths.count || !live->count)
        return FAIL(error, STATUS_INVALID, "it has no inputs in the table");
    for (size_t i = 0; i < paths.count; i++) {
        NamedFile wanted = {.path = paths.items[i]};
        NamedFile *found = bsearch(&wanted, live->items, live->count, sizeof wanted, compare_paths);
        if (!found || found->is_taken)
            return FAIL(error, STATUS_INVALID, "%s is %s", wanted.path, found ? "listed twice" : "not in the table");
        found->is_taken = true;
        PUSH(out->inputs, arena, error, *found->file);
    }
    return check_one_partition(&plan->output->schema, &out->inputs, NULL, arena->budget, error);
}

static Status get_new_files(AddFileList *out, json_object *files, Arena *arena, Error *error)
{
    for (size_t i = 0; i < json_length(files); i++) {
        AddFile file;
        TRY(add_file_from_json(&file, json_object_array_get_idx(files, i), arena, error));
        if (file.deletion_vector)
            return FAIL(error, STATUS_INVALID, "the new file %s has a deletion vector", file.path);
        PUSH(*out, arena, error, file);
    }
    return STATUS_OK;
}

static Status get_step(OptimizeStep *out, json_object *object, const OptimizePlan *plan, Arena *arena, Error *error)
{
    int64_t task, slice, slice_count, region_count;
    TRY(get_number(&task, object, "task", (int64_t)plan->tasks.count - 1, error));
    TRY(get_number(&slice_count, object, "slices", (int64_t)plan->tasks.items[task].inputs.count, error));
    TRY(get_number(&slice, object, "slice", MAX(slice_count, 1) - 1, error));
    TRY(get_number(&region_count, object, "regions", slice_count && plan->keys.count ? MAX_REGIONS : 0, error));
    *out = (OptimizeStep){.task = (size_t)task,
                          .slice = (size_t)slice,
                          .slice_count = (size_t)slice_count,
                          .region_count = (size_t)region_count};
    return get_new_files(&out->staged, json_member(object, "staged"), arena, error);
}

static Status get_plan(OptimizePlan *plan, Text json, const Context *context, Arena *arena, Error *error)
{
    json_object *root;
    int64_t format;
    TRY(json_parse(&root, json, arena, error));
    if (!json_as_int64(json_member(root, "format"), &format) || format != PLAN_FORMAT)
        return FAIL(error, STATUS_INVALID, "this version of Shoal didn't make it. Plan again");
    TRY(get_options(plan, root, arena, error));
    TRY(get_snapshot(&plan->snapshot, root, context, arena, error));
    plan->output = plan->snapshot;
    if (plan->unpartitions)
        TRY(unpartition_preview(&plan->output, plan->snapshot, arena, error));
    TRY(get_keys(plan, root, arena, error));
    TRY(get_ranks(plan, root, arena, error));
    TRY(get_workload(plan, root, arena, error));

    NamedFiles live = {0};
    TRY(add_named(&live, &plan->snapshot->files, arena, error));
    sort_named(&live);
    json_object *tasks = json_member(root, "tasks");
    for (size_t i = 0; i < json_length(tasks); i++) {
        OptimizeTask task;
        TRY_IN(get_task(&task, json_object_array_get_idx(tasks, i), root, plan, &live, arena, error), error, "task %zu",
               i);
        PUSH(plan->tasks, arena, error, task);
    }
    json_object *steps = json_member(root, "steps");
    for (size_t i = 0; i < json_length(steps); i++) {
        OptimizeStep step;
        TRY_IN(get_step(&step, json_object_array_get_idx(steps, i), plan, arena, error), error, "step %zu", i);
        PUSH(plan->steps, arena, error, step);
    }
    return STATUS_OK;
}

Status optimize_plan_from_json(OptimizePlan *out, Text json, const Context *context, Arena *arena, Error *error)
{
    *out = (OptimizePlan){0};
    TRY_IN(get_plan(out, json, context, arena, error), error, "reading the plan");
    return STATUS_OK;
}

Status optimize_outcome_to_json(Text *out, const OptimizePlan *plan, const TaskOutcome *outcome, Arena *arena,
                                Error *error)
{
    Buffer *json;
    TRY(buffer_in(&json, arena, error));
    json_open(json, NULL, '{');
    json_put_string(json, "planId", plan->id);
    json_put_int64(json, "task", (int64_t)outcome->task);
    put_files(json, "files", &outcome->files);
    json_close(json, '}');
    return buffer_take_text(json, out, arena, error);
}

static Status get_outcome(TaskOutcome *out, const OptimizePlan *plan, Text json, Arena *arena, Error *error)
{
    json_object *root;
    const char *plan_id;
    int64_t task;
    TRY(json_parse(&root, json, arena, error));
    TRY(get_required_string(&plan_id, root, "planId", arena, error));
    if (strcmp(plan_id, plan->id) != 0)
        return FAIL(error, STATUS_INVALID, "it belongs to another plan");
    TRY(get_number(&task, root, "task", MAX_NUMBER, error));
    out->task = (size_t)task;
    return get_new_files(&out->files, json_member(root, "files"), arena, error);
}

Status optimize_outcomes_from_json(TaskOutcome **out, const OptimizePlan *plan, const Text *json, size_t count,
                                   Arena *arena, Error *error)
{
    NamedFiles all = {0};
    ALLOC(*out, count, arena, error);
    TRY(add_named(&all, &plan->snapshot->files, arena, error));
    for (size_t i = 0; i < count; i++) {
        TRY_IN(get_outcome(&(*out)[i], plan, json[i], arena, error), error, "reading outcome %zu", i);
        TRY(add_named(&all, &(*out)[i].files, arena, error));
    }
    for (size_t i = 0; i < plan->steps.count; i++)
        TRY(add_named(&all, &plan->steps.items[i].staged, arena, error));
    sort_named(&all);
    for (size_t i = 1; i < all.count; i++)
        if (compare_paths(&all.items[i - 1], &all.items[i]) == 0)
            return FAIL(error, STATUS_INVALID, "%s would be in the table twice. Pass exactly one outcome for each task",
                        all.items[i].path);
    return STATUS_OK;
}
