/* MERGE's use of the hash join in exec/join. The hash table is built on the source, which is usually the smaller side
 * and has already been read and kept (merge_source.h). For each of ON's conditions (join_keys.h):
 *
 * 1. The source's keys are summed up as a predicate on the target (key_filter.h), which skips files, row groups
 *    and pages.
 * 2. The source's rows are put into a hash table by key (hashed_part.h).
 * 3. The remaining target files are scanned in parallel, and each batch probes the table (probe.h).
 * 4. Matches are noted on the sides where a clause needs the rows without one. The first WHEN MATCHED clause whose
 *    condition holds is noted in the edits.
 *
 * If the source doesn't fit in the memory that the join could reserve, both sides are first scattered to buckets by the
 * hash of their keys, spilling if need be. Steps 2 to 4 are then repeated for one part of the source at a time, against
 * the target rows of the same buckets, as in a Grace hash join.
 */
#include "dml/edit/join.h"

#include "dml/edit/probe.h"
#include "exec/join/key_filter.h"
#include "exec/join/scatter.h"

/* ---- In parts ---- */

typedef struct {
    Join join;
    Source *rows[2];
    size_t bucket_count, part_bytes;
} PartedJoin;

/* Each side's buckets get half as much memory as a part. */
static Status scatter(Buckets **out, const PartedJoin *parted, size_t side, bool drops_repeats, Arena *arena,
                      Error *error)
{
    JoinScatter how = {.side = side,
                       .bucket_count = parted->bucket_count,
                       .memory_bytes = parted->part_bytes / 2,
                       .drops_repeats = drops_repeats};
    return join_scatter(out, &parted->join.hash, how, parted->rows[side], arena, error);
}

static uint64_t bucket_bytes(const Join *join, const Buckets *source, size_t bucket)
{
    return join_part_bytes(&join->hash, join_part_of(source, bucket, bucket + 1, RIGHT_SIDE));
}

/* A part is as many whole buckets as fit. A bucket that is too large by itself is divided, and its target rows are
 * probed against each piece. So memory stays bounded even if all the source's rows have the same key.
 */
static Status join_buckets(const PartedJoin *parted, const Buckets *source, Buckets *target, Arena *arena, Error *error)
{
    const Join *join = &parted->join;
    Arena *scratch = NULL;
    TRY(arena_child(&scratch, arena, error));
    for (size_t low = 0, high; low < buckets_count(source); low = high) {
        uint64_t size_bytes = bucket_bytes(join, source, low);
        for (high = low + 1; high < buckets_count(source); high++)
            if ((size_bytes += bucket_bytes(join, source, high)) > parted->part_bytes)
                break;
        Source *rows = NULL;
        TRY(buckets_range_source(&rows, target, low, high, scratch, error));
        for (JoinPart rest = join_part_of(source, low, high, RIGHT_SIDE); rows->split_count && rest.first < rest.end;)
            TRY(probe_part(join, join_part_take(&join->hash, &rest, parted->part_bytes), rows, error));
        arena_release(scratch);
    }
    return STATUS_OK;
}

/* If a few keys fill many parts, probing each with the same rows would take quadratic time. But where equal keys are
 * all that the clauses need to know of, one side's rows can be noted from the other side's distinct keys.
 */
static bool should_drop_repeats(const PartedJoin *parted, const Buckets *source)
{
    const Join *join = &parted->join;
    if (join->hash.of_both || !clauses_allow_several_matches(join->edits->clauses))
        return false;
    for (size_t i = 0; i < buckets_count(source); i++)
        if (bucket_bytes(join, source, i) > 2 * parted->part_bytes)
            return true;
    return false;
}

static Status join_in_parts(PartedJoin *parted, Arena *arena, Error *error)
{
    Join *join = &parted->join;
    Buckets *source = NULL, *target = NULL;
    Arena *scattered = NULL;
    unsigned sides = join->noted_sides;
    join->meets_rows_again = join->edits->is_unordered = true;
    TRY(arena_child(&scattered, arena, error));
    TRY(scatter(&source, parted, RIGHT_SIDE, false, scattered, error));
    if (should_drop_repeats(parted, source)) {
        if (sides & SIDE_SOURCE) {
            join->noted_sides = SIDE_SOURCE;
            TRY(scatter(&target, parted, LEFT_SIDE, true, scattered, error));
            TRY(join_buckets(parted, source, target, scattered, error));
        }
        if (!(sides & SIDE_TARGET))
            return STATUS_OK;
        arena_release(scattered);
        join->noted_sides = SIDE_TARGET;
        TRY(scatter(&source, parted, RIGHT_SIDE, true, scattered, error));
    }
    TRY(scatter(&target, parted, LEFT_SIDE, false, scattered, error));
    return join_buckets(parted, source, target, scattered, error);
}

/* ---- One condition ---- */

static Status choose_columns(Join *join, const JoinCondition *on, Arena *arena, Error *error)
{
    const Clauses *clauses = join->edits->clauses;
    PairColumns *sides[] = {&join->target_columns, &join->source_columns};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        TRY(pair_columns_init(sides[i], &clauses->layout, arena, error));
        join_condition_mark(on, sides[i]);
        clauses_mark_conditions(clauses, WHEN_MATCHED, sides[i]);
    }
    pair_columns_add_extra(&join->target_columns, PAIR_FILE);
    pair_columns_add_extra(&join->target_columns, PAIR_POSITION);
    clauses_mark_values(clauses, MERGE_UPDATE, &join->source_columns);
    pair_columns_add_extra(&join->source_columns, PAIR_SOURCE_ROW);
    TRY(pair_columns_settle(&join->target_columns, SIDE_TARGET, arena, error));
    TRY(pair_columns_settle(&join->source_columns, SIDE_SOURCE, arena, error));
    return hash_join_init(&join->hash, on, clauses->layout.schema, (const bool *[]){sides[0]->has, sides[1]->has},
                          join->edits->table->table.runtime, arena, error);
}

static Status narrow_source(void *context, Vector *rows, Arena *arena, Error *error)
{
    const Join *join = context;
    TRY(pairs_from_dense(rows, rows, &join->source->columns, arena, error));
    return pairs_to_dense(rows, rows, &join->source_columns, arena, error);
}

/* The source with the join's `source_columns`. */
static Status read_source(Source **out, Join *join, Arena *arena, Error *error)
{
    return source_map(out, join->source->rows, join->source_columns.dense, narrow_source, join, true, arena, error);
}

/* The target's files for which the terms may hold, with the join's `target_columns`. */
static Status read_target(Source **out, Join *join, BoundList terms, Arena *arena, Error *error)
{
    EditScan scan = {.columns = &join->target_columns};
    PrunedFiles found;
    TRY(bound_all_of(&scan.predicate, terms.items, terms.count, join->edits->clauses->write->transaction.arena, error));
    TRY(edits_search(&found, join->edits, scan.predicate, arena, error));
    scan.files = (TargetFileNumbers){.items = found.numbers, .count = found.files.count};
    return edits_scan(out, join->edits, scan, arena, error);
}

/* All the source, where it is kept. */
static Status whole_source(JoinPart *out, const Join *join, Arena *arena, Error *error)
{
    const MergeSource *source = join->source;
    const PairLayout *layout = &source->clauses->layout;
    size_t *stored_as, count = 0;
    ALLOC(stored_as, join->source_columns.dense->field_count, arena, error);
    for (size_t i = 0, stored = 0; i < layout->source_count; stored += source->is_kept[i++])
        if (join->source_columns.has[layout->target_count + i])
            stored_as[count++] = stored;
    stored_as[count] = ROW_NUMBER_COLUMN;
    *out = join_part_of(source->buckets, 0, buckets_count(source->buckets), RIGHT_SIDE);
    out->stored_as = stored_as;
    return STATUS_OK;
}

static Status find_matches(Join *join, Arena *scratch, Error *error)
{
    Arena *lasting = join->edits->clauses->write->transaction.arena;
    const BoundList *of_target = &join->hash.condition->of_side[LEFT_SIDE];
    PartedJoin parted = {.join = *join};
    BoundList terms = {0};
    for (size_t i = 0; i < of_target->count; i++)
        PUSH(terms, lasting, error, of_target->items[i]);
    TRY(read_source(&parted.rows[RIGHT_SIDE], join, scratch, error));
    TRY(join_key_filter(&terms, &join->hash, RIGHT_SIDE, parted.rows[RIGHT_SIDE], SIZE_MAX, lasting, error));
    if (!join->source->row_count) {
        const BoundExpr *never = NULL;
        TRY(bound_literal(&never, type_of(TYPE_BOOLEAN), (Value){.integer = 0}, lasting, error));
        PUSH(terms, lasting, error, never);
    }
    TRY(read_target(&parted.rows[LEFT_SIDE], join, terms, scratch, error));
    if (!parted.rows[LEFT_SIDE]->split_count || !join->source->row_count)
        return STATUS_OK;

    JoinPart whole;
    size_t memory_bytes = 0;
    TRY(whole_source(&whole, join, scratch, error));
    TRY(join_part_reserve(&memory_bytes, &join->hash, whole, scratch, error));
    uint64_t whole_bytes = join_part_bytes(&join->hash, whole);
    if (memory_bytes == whole_bytes)
        return probe_part(join, whole, parted.rows[LEFT_SIDE], error);
    parted.part_bytes = memory_bytes / 2;
    parted.bucket_count = join_bucket_count(whole_bytes, parted.part_bytes);
    return join_in_parts(&parted, scratch, error);
}

/* Computes the keys of each side whose keys or filter can fail, only to see whether they do. */
static Status try_keys(Join *join, Arena *scratch, Error *error)
{
    for (size_t side = 0; side < 2; side++) {
        Source *rows = NULL;
        if (!join_keys_can_fail(&join->hash, side))
            continue;
        TRY(side == LEFT_SIDE ? read_target(&rows, join, (BoundList){0}, scratch, error)
                              : read_source(&rows, join, scratch, error));
        TRY(join_try_keys(&join->hash, side, rows, error));
    }
    return STATUS_OK;
}

static Status for_each_condition(Status (*step)(Join *join, Arena *scratch, Error *error), Edits *edits,
                                 MergeSource *source, const JoinCondition *conditions, size_t count, Error *error)
{
    const Clauses *clauses = edits->clauses;
    bool notes_target = clauses_have(clauses, WHEN_MATCHED) || clauses_have(clauses, WHEN_NOT_MATCHED_BY_SOURCE);
    for (size_t i = 0; i < count; i++) {
        Join join = {.edits = edits,
                     .source = source,
                     .noted_sides =
                         (notes_target ? SIDE_TARGET : 0) | (clauses_have(clauses, WHEN_NOT_MATCHED) ? SIDE_SOURCE : 0),
                     .meets_rows_again = count > 1};
        Arena scratch = arena_on(edits->table->table.runtime->budget);
        Status status = choose_columns(&join, &conditions[i], &scratch, error);
        if (!status)
            status = step(&join, &scratch, error);
        arena_release(&scratch);
        TRY(status);
    }
    return STATUS_OK;
}

Status join_find_matches(Edits *edits, MergeSource *source, JoinConditions on, Error *error)
{
    Status status = on.undivided ? for_each_condition(try_keys, edits, source, on.items, on.count, error) : STATUS_OK;
    if (status == STATUS_INVALID)
        return for_each_condition(find_matches, edits, source, on.undivided, 1, error);
    TRY(status);
    edits->is_unordered |= on.count > 1;
    return for_each_condition(find_matches, edits, source, on.items, on.count, error);
}
