/* Auto recluster: decides when new data is merged with files that are already clustered.
 *
 * The files that one run writes don't overlap each other, but they usually cover the same keys as earlier output, so a
 * lookup reads one more file for every run. Merging everything each time would rewrite the table after every append. As
 * in a log-structured merge tree, files are therefore kept on numbered levels, with the oldest data on the lowest, and
 * large levels are merged rarely.
 *
 * 1. Find the clustered files that overlap the incoming data (overlap.h). Only these count below, so data with new
 *    keys, such as a new day, is not merged with anything.
 * 2. Group them by level. If those levels and the incoming data make fewer than `min_offending_files` layers, nothing
 *    is merged, and the output goes on a new level above them.
 * 3. Otherwise the incoming data is merged with the highest level that the limit allows, and with any above that.
 * 4. A lower level joins the merge, with all those above it, once clustering has written as many bytes since that level
 *    was made as it would take to rewrite it. So the cost of rewriting a level never exceeds the work done since.
 * 5. However few layers there are, a level is also merged when updates have worn it down (lowest_worn_level).
 * 6. The output gets the lowest level that was merged. A level that has a held file is not merged, nor is any below it.
 *
 * Step 4 measures time by the partition's clock, which is the number of bytes that clustering has ever written to
 * it. Each file records the clock at the end of the run that wrote it.
 */
#include <stdlib.h>

#include "layout/overlap.h"
#include "layout/selection.h"

/* A box is a range on every key. The incoming data is summarised by at most this many boxes, called probes, so that
 * comparing every clustered file with it takes linear time.
 */
enum { MAX_PROBES = 256 };

/* See lowest_worn_level. */
enum { BYTES_ABOVE_PER_DELETED = 4, LEVEL_BYTES_PER_PURGED = 8 };

typedef struct {
    int64_t level, clock_bytes, size_bytes, deleted_bytes;
    bool is_held;
} Level;

typedef LIST_OF(Level) LevelList;

/* The boxes of the incoming files, and then of the unselected ones. */
static Status estimate_boxes(KeyBoxes *out, const LayoutFiles *files, const FileNumbers *incoming,
                             const FileNumbers *unselected, Arena *arena, Error *error)
{
    size_t count = incoming->count + unselected->count, *numbers;
    double *weights;
    Bounds *bounds;
    ALLOC_RAW(numbers, count, arena, error);
    ALLOC_RAW(weights, count, arena, error);
    ALLOC(bounds, count * files->key_count, arena, error);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = i < incoming->count ? incoming->items[i] : unselected->items[i - incoming->count];
        weights[i] = (double)MAX(files->items[numbers[i]].row_count, 1);
    }
    TRY(files->load_bounds(files->context, numbers, count, bounds, error));
    return key_boxes_estimate(out, bounds, weights, count, files->key_types, files->key_count, arena, error);
}

typedef struct {
    const KeyBoxes *boxes;
    size_t key;
} KeyOrder;

static int compare_by_middle(const void *a, const void *b, void *context)
{
    const KeyOrder *order = context;
    const KeyRange *ranges = order->boxes->ranges + order->key;
    size_t stride = order->boxes->key_count, i = *(const size_t *)a, j = *(const size_t *)b;
    KeyRange left = ranges[i * stride], right = ranges[j * stride];
    int by_middle = COMPARE(left.low + left.high, right.low + right.high);
    return by_middle ? by_middle : COMPARE(i, j);
}

static size_t narrowest_key(const KeyBoxes *boxes, size_t file_count)
{
    size_t best = 0;
    double best_width = 0;
    for (size_t key = 0; key < boxes->key_count; key++) {
        double width = 0;
        for (size_t i = 0; i < file_count; i++)
            width += boxes->ranges[i * boxes->key_count + key].high - boxes->ranges[i * boxes->key_count + key].low;
        if (!key || width < best_width) {
            best = key;
            best_width = width;
        }
    }
    return best;
}

static KeyRange range_union(KeyRange a, KeyRange b)
{
    return (KeyRange){.first = MIN(a.first, b.first),
                      .last = MAX(a.last, b.last),
                      .low = MIN(a.low, b.low),
                      .high = MAX(a.high, b.high)};
}

/* Predicts the boxes of the files that the incoming data will become. It sorts the first `file_count` boxes along the
 * key on which they are narrowest, and joins neighbours until `probe_count` boxes remain.
 */
static Status make_probes(KeyRange **out, size_t probe_count, const KeyBoxes *boxes, size_t file_count, Arena *arena,
                          Error *error)
{
    size_t key_count = boxes->key_count, *order;
    ALLOC_RAW(order, file_count, arena, error);
    ALLOC_RAW(*out, probe_count * key_count, arena, error);
    for (size_t i = 0; i < file_count; i++)
        order[i] = i;
    KeyOrder by_key = {.boxes = boxes, .key = narrowest_key(boxes, file_count)};
    qsort_r(order, file_count, sizeof *order, compare_by_middle, &by_key);
    for (size_t probe = 0; probe < probe_count; probe++) {
        size_t start = file_count * probe / probe_count, end = file_count * (probe + 1) / probe_count;
        for (size_t key = 0; key < key_count; key++) {
            KeyRange range = boxes->ranges[order[start] * key_count + key];
            for (size_t i = start + 1; i < end; i++)
                range = range_union(range, boxes->ranges[order[i] * key_count + key]);
            (*out)[probe * key_count + key] = range;
        }
    }
    return STATUS_OK;
}

static Status find_overlapped(FileNumbers *out, const LayoutPlanner *planner, const FileNumbers *incoming,
                              const FileNumbers *unselected, Arena *arena, Error *error)
{
    KeyBoxes boxes;
    TRY(estimate_boxes(&boxes, planner->files, incoming, unselected, arena, error));
    if (!boxes.key_count)
        return STATUS_OK;
    int64_t incoming_bytes = 0;
    for (size_t i = 0; i < incoming->count; i++)
        incoming_bytes += file_live_bytes(&planner->files->items[incoming->items[i]]);
    size_t probe_count = expected_file_count(incoming_bytes, planner->rules->target.target_bytes);
    probe_count = MIN(MIN(probe_count, incoming->count), (size_t)MAX_PROBES);
    KeyRange *probes;
    TRY(make_probes(&probes, probe_count, &boxes, incoming->count, arena, error));

    for (size_t i = 0; i < unselected->count; i++) {
        const KeyRange *box = &boxes.ranges[(incoming->count + i) * boxes.key_count];
        for (size_t probe = 0; probe < probe_count; probe++) {
            if (overlap_score(box, &probes[probe * boxes.key_count], boxes.key_count) > planner->rules->min_overlap) {
                PUSH(*out, arena, error, unselected->items[i]);
                break;
            }
        }
    }
    return STATUS_OK;
}

static int compare_by_level(const void *a, const void *b, void *context)
{
    const LayoutFile *files = context;
    return COMPARE(files[*(const size_t *)a].level, files[*(const size_t *)b].level);
}

/* Sums up the overlapped files by level, lowest level first. */
static Status list_levels(LevelList *out, const LayoutFile *files, FileNumbers *overlapped, Arena *arena, Error *error)
{
    qsort_r(overlapped->items, overlapped->count, sizeof *overlapped->items, compare_by_level, (void *)files);
    for (size_t i = 0; i < overlapped->count; i++) {
        const LayoutFile *file = &files[overlapped->items[i]];
        if (!out->count || out->items[out->count - 1].level != file->level)
            PUSH(*out, arena, error, (Level){.level = file->level});
        Level *level = &out->items[out->count - 1];
        level->clock_bytes = MAX(level->clock_bytes, file->clock_bytes);
        level->size_bytes += file_live_bytes(file);
        level->deleted_bytes += file->size_bytes - file_live_bytes(file);
        level->is_held |= file->is_held;
    }
    return STATUS_OK;
}

/* Steps 3 and 4: the place in `levels` of the lowest one to merge, or their count for none. */
static size_t lowest_to_merge(const LevelList *levels, size_t top, int64_t clock_bytes)
{
    size_t lowest = levels->count;
    if (levels->count <= top)
        return lowest;
    while (lowest && !levels->items[lowest - 1].is_held)
        lowest--;
    while (lowest < top && clock_bytes - levels->items[lowest].clock_bytes < levels->items[lowest].size_bytes)
        lowest++;
    return lowest;
}

/* Step 5, with a result like that of lowest_to_merge.
 *
 * With deletion vectors, an update takes a row out of its level and puts it on top. Little is written, so the clock
 * hardly moves. But a lookup on one of two keys reads about the square root of a layer's files, so a layer of 5% of the
 * table already costs it 22% more. A level is therefore worn when:
 *
 * - the data above it has passed the deleted-rows ratio of its size, and the rows that it lost account for a good part
 *   of that data. Appends alone never wear a level.
 * - or files are being purged, and it is an upper level that is not much larger than they are. Purging a few files at a
 *   time would spread the rows of one busy range over many thin layers.
 */
static size_t lowest_worn_level(const LevelList *levels, const LayoutPlanner *planner, const FileNumbers *incoming)
{
    int64_t above_bytes = 0, purged_bytes = 0;
    for (size_t i = 0; i < incoming->count; i++) {
        int64_t live_bytes = file_live_bytes(&planner->files->items[incoming->items[i]]);
        above_bytes += live_bytes;
        purged_bytes += planner->plan->reasons[incoming->items[i]] == REASON_DELETED_ROWS ? live_bytes : 0;
    }
    size_t lowest = levels->count;
    for (size_t i = levels->count; i-- && !levels->items[i].is_held; above_bytes += levels->items[i].size_bytes) {
        const Level *level = &levels->items[i];
        bool is_displaced = level->deleted_bytes > above_bytes / BYTES_ABOVE_PER_DELETED &&
                            (double)above_bytes > planner->rules->max_deleted_ratio * (double)level->size_bytes;
        if (is_displaced || (i && purged_bytes > level->size_bytes / LEVEL_BYTES_PER_PURGED))
            lowest = i;
    }
    return lowest;
}

Status plan_levels(LayoutPlanner *planner, const FileNumbers *incoming, const FileNumbers *unselected, bool may_merge,
                   Error *error)
{
    ASSERT(planner->rules->min_offending_files >= 2);
    const LayoutFile *files = planner->files->items;
    LayoutPlan *plan = planner->plan;
    Arena *scratch;
    FileNumbers overlapped = {0};
    LevelList levels = {0};
    TRY(arena_child(&scratch, planner->arena, error));
    TRY(find_overlapped(&overlapped, planner, incoming, unselected, scratch, error));
    if (overlapped.count)
        TRY(list_levels(&levels, files, &overlapped, scratch, error));

    size_t top = (size_t)planner->rules->min_offending_files - 2;
    size_t lowest = may_merge ? lowest_to_merge(&levels, top, planner->cubes.clock_bytes) : levels.count;
    if (may_merge)
        lowest = MIN(lowest, lowest_worn_level(&levels, planner, incoming));
    planner->cubes.is_crowding = planner->rules->only_places && levels.count > top;
    if (lowest < levels.count) {
        planner->cubes.level = levels.items[lowest].level;
        for (size_t i = 0; i < overlapped.count; i++)
            if (files[overlapped.items[i]].level >= planner->cubes.level)
                plan->reasons[overlapped.items[i]] = REASON_OVERLAPPING;
    } else if (levels.count) {
        planner->cubes.level = levels.items[levels.count - 1].level + 1;
    }
    arena_release(scratch);
    return STATUS_OK;
}
