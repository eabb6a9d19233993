/* Plans liquid clustering for one partition, or for a table that has none.
 *
 * A cube is a set of clustered files that share a cube id. It is open until its live data reaches `seal_bytes`, and
 * sealed from then on. A sealed cube is not clustered again, which limits how much one run can rewrite however large
 * the table grows.
 *
 * 1. Group the files that have the table's current keys into cubes.
 * 2. Give each file a reason to be rewritten, or none. By default the selected files are the unclustered ones, those
 *    with many deleted rows, and the small files of open cubes.
 * 3. If only small files were selected and merging them would not give fewer files, select nothing.
 * 4. Choose the level of the output, which may also select clustered files that it overlaps (levels.c).
 * 5. Put the selected files into bins of at most `max_bin_bytes`, in their order of arrival.
 * 6. Choose the open cube that the output joins.
 */
#include <stdlib.h>

#include "layout/selection.h"

typedef struct {
    const char *id;
    bool keys_as_declared, is_open;
    int64_t size_bytes;
    int64_t staying_bytes; /* of the files that are not selected */
} Cube;

/* The cubes that have the current keys. */
typedef struct {
    Cube *items;
    size_t count;
    Cube **of_file; /* NULL for a file in none of them */
} Cubes;

static bool is_in_open_cube(const Cubes *cubes, size_t file)
{
    return cubes->of_file[file] && cubes->of_file[file]->is_open;
}

static int compare_by_cube(const void *a, const void *b, void *context)
{
    const LayoutFile *files = context;
    return strcmp(files[*(const size_t *)a].cube_id, files[*(const size_t *)b].cube_id);
}

static Status find_cubes(Cubes *out, const LayoutPlanner *planner, Error *error)
{
    const LayoutFile *files = planner->files->items;
    size_t *members, count = 0;
    ALLOC_RAW(members, planner->files->count, planner->arena, error);
    for (size_t i = 0; i < planner->files->count; i++)
        if (files[i].clustering == FILE_CURRENT_KEYS)
            members[count++] = i;
    qsort_r(members, count, sizeof *members, compare_by_cube, (void *)files);

    *out = (Cubes){0};
    ALLOC(out->items, count, planner->arena, error);
    ALLOC(out->of_file, planner->files->count, planner->arena, error);
    for (size_t i = 0; i < count; i++) {
        const LayoutFile *file = &files[members[i]];
        if (!i || strcmp(file->cube_id, out->items[out->count - 1].id) != 0)
            out->items[out->count++] = (Cube){.id = file->cube_id, .keys_as_declared = true};
        Cube *cube = out->of_file[members[i]] = &out->items[out->count - 1];
        cube->keys_as_declared &= file->keys_as_declared;
        cube->size_bytes += file_live_bytes(file);
        cube->is_open = cube->size_bytes < planner->rules->seal_bytes;
    }
    return STATUS_OK;
}

static void measure_what_stays(const Cubes *cubes, const LayoutPlanner *planner)
{
    for (size_t i = 0; i < cubes->count; i++)
        cubes->items[i].staying_bytes = 0;
    for (size_t i = 0; i < planner->files->count; i++)
        if (cubes->of_file[i] && planner->plan->reasons[i] == REASON_NONE)
            cubes->of_file[i]->staying_bytes += file_live_bytes(&planner->files->items[i]);
}

/* The output joins the fullest open cube that spells the keys as the table does. */
static OpenCube choose_open_cube(const Cubes *cubes, const LayoutPlanner *planner)
{
    const Cube *best = NULL;
    for (const Cube *cube = cubes->items; cube < cubes->items + cubes->count; cube++)
        if (cube->is_open && cube->keys_as_declared && (!best || cube->size_bytes > best->size_bytes))
            best = cube;
    measure_what_stays(cubes, planner);
    return (OpenCube){.id = best ? best->id : NULL,
                      .size_bytes = best ? best->staying_bytes : 0,
                      .seal_bytes = planner->rules->seal_bytes};
}

/* A sealed cube becomes open again when enough of its files are selected. Its small files are then selected too, or
 * else the next run would find work to do.
 */
static void select_small_in_reopened_cubes(const Cubes *cubes, LayoutPlanner *planner)
{
    measure_what_stays(cubes, planner);
    for (size_t i = 0; i < planner->files->count; i++) {
        const Cube *cube = cubes->of_file[i];
        if (cube && cube->staying_bytes < planner->rules->seal_bytes && planner->plan->reasons[i] == REASON_NONE &&
            !planner->files->items[i].is_held && file_is_small(&planner->files->items[i], planner->rules))
            planner->plan->reasons[i] = REASON_SMALL;
    }
}

static Reason automatic_reason(const LayoutFile *file, bool is_open, const LayoutRules *rules)
{
    if (!file_is_small(file, rules))
        return REASON_NONE;
    if (file->clustering == FILE_UNCLUSTERED)
        return REASON_UNCLUSTERED;
    return is_open ? REASON_SMALL : REASON_NONE;
}

static Reason clustering_reason(const LayoutFile *file, bool is_open, const LayoutRules *rules)
{
    if (file->is_held)
        return REASON_NONE;
    if (rules->purge)
        return purge_reason(file);
    if (rules->automatic)
        return automatic_reason(file, is_open, rules);
    if (file->clustering == FILE_UNCLUSTERED)
        return REASON_UNCLUSTERED;
    if (file_has_too_many_deleted(file, rules))
        return REASON_DELETED_ROWS;
    if (file->clustering == FILE_OTHER_KEYS && rules->full)
        return REASON_OTHER_KEYS;
    if (rules->takes_all || (rules->add_vorder && !file->is_vordered) || (rules->full && !file->has_cut_pages))
        return REASON_REQUESTED;
    if (!is_open)
        return REASON_NONE;
    if (file->is_crowding && rules->auto_recluster && rules->incremental && !rules->full)
        return REASON_OVERLAPPING;
    if (file_is_small(file, rules))
        return REASON_SMALL;
    return rules->full || !rules->incremental ? REASON_REQUESTED : REASON_NONE;
}

static IdleCause clustering_idle_cause(const LayoutFiles *files, const Cubes *cubes)
{
    IdleCause cause = IDLE_ALL_SEALED;
    for (size_t i = 0; i < files->count; i++) {
        if (files->items[i].clustering == FILE_OTHER_KEYS)
            return IDLE_OTHER_KEYS_REMAIN;
        if (is_in_open_cube(cubes, i))
            cause = IDLE_CLUSTERED;
    }
    return cause;
}

static Status list_selected(FileNumbers *out, const LayoutPlanner *planner, Error *error)
{
    out->count = 0;
    for (size_t i = 0; i < planner->files->count; i++)
        if (planner->plan->reasons[i] != REASON_NONE)
            PUSH(*out, planner->arena, error, i);
    return STATUS_OK;
}

/* Chooses the level of the output, and adds to `selected` the files that auto recluster merges with it. */
static Status choose_level(LayoutPlanner *planner, FileNumbers *selected, const Cubes *cubes, Error *error)
{
    const LayoutRules *rules = planner->rules;
    FileNumbers unselected = {0};
    bool has_new_data = false;
    for (size_t i = 0; i < planner->files->count; i++) {
        Reason reason = planner->plan->reasons[i];
        has_new_data |= reason == REASON_UNCLUSTERED || reason == REASON_DELETED_ROWS || reason == REASON_OVERLAPPING;
        if (is_in_open_cube(cubes, i) && reason == REASON_NONE)
            PUSH(unselected, planner->arena, error, i);
    }
    if (!unselected.count)
        return STATUS_OK;
    bool may_merge = has_new_data && rules->auto_recluster && !rules->automatic && !rules->purge;
    TRY(plan_levels(planner, selected, &unselected, may_merge, error));
    /* A range that is reclustered holds old data, which would be merged far too often on top. */
    for (size_t i = 0; rules->takes_all && i < selected->count; i++)
        if (cubes->of_file[selected->items[i]])
            planner->cubes.level = MIN(planner->cubes.level, planner->files->items[selected->items[i]].level);
    return list_selected(selected, planner, error);
}

static Status fill_bins(LayoutPlanner *planner, const FileNumbers *selected, Error *error)
{
    const LayoutFile *files = planner->files->items;
    for (size_t start = 0, end = 0; start < selected->count; start = end) {
        int64_t bin_bytes = 0;
        do
            bin_bytes += file_live_bytes(&files[selected->items[end++]]);
        while (end < selected->count &&
               bin_bytes + file_live_bytes(&files[selected->items[end]]) <= planner->rules->max_bin_bytes);
        TRY(add_bin(planner, selected->items + start, end - start, error));
    }
    return STATUS_OK;
}

bool open_cube_take(OpenCube *cube, int64_t written_bytes)
{
    bool was_sealed = cube->size_bytes >= cube->seal_bytes;
    cube->size_bytes = (was_sealed ? 0 : cube->size_bytes) + written_bytes;
    return was_sealed;
}

Status plan_clustering(LayoutPlanner *planner, Error *error)
{
    const LayoutFiles *files = planner->files;
    const LayoutRules *rules = planner->rules;
    LayoutPlan *plan = planner->plan;
    Cubes cubes;
    TRY(find_cubes(&cubes, planner, error));
    plan->cube_count = cubes.count;
    plan->idle_cause = clustering_idle_cause(files, &cubes);
    for (size_t i = 0; i < files->count; i++) {
        plan->reasons[i] = clustering_reason(&files->items[i], is_in_open_cube(&cubes, i), rules);
        planner->cubes.clock_bytes = MAX(planner->cubes.clock_bytes, files->items[i].clock_bytes);
    }
    if (!rules->purge)
        select_small_in_reopened_cubes(&cubes, planner);

    FileNumbers selected = {0};
    TRY(list_selected(&selected, planner, error));
    if (rules->automatic || (rules->incremental && !rules->full))
        drop_pointless_merge(planner, selected.items, selected.count);
    if (selected.count && plan->reasons[selected.items[0]] != REASON_NONE) {
        TRY(choose_level(planner, &selected, &cubes, error));
        TRY(fill_bins(planner, &selected, error));
    }
    planner->cubes.open = choose_open_cube(&cubes, planner);
    for (size_t i = 0; i < plan->bins.count; i++)
        plan->bins.items[i].cubes = planner->cubes;
    return STATUS_OK;
}
