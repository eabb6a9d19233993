/* Each batch of the target probes the hashed part (exec/join/probe.h). If a clause uses the matching source row, a
 * target row may have only one, and its second ends the statement. The batch's matched rows are then noted in the
 * edits, in their order.
 */
#include "dml/edit/probe.h"

#include "column/value_text.h"

typedef struct {
    const Join *join;
    Probe probe;
    Vector source; /* the part's rows, as pairs */
} PartProbe;

static Status fail_several_matches(const Join *join, const Vector *pairs, uint32_t row, Arena *arena, Error *error)
{
    enum { SHOWN_BYTES = 400 };
    const JoinCondition *on = join->hash.condition;
    Buffer *shown = NULL;
    Vector one;
    TRY(buffer_in(&shown, arena, error));
    TRY(pairs_take(&one, pairs, &row, 1, arena, error));
    for (size_t i = 0; i < on->keys.count; i++) {
        Vector value;
        TRY(bound_evaluate(&value, on->keys.items[i].sides[LEFT_SIDE], &one, (BatchPlace){0}, arena, error));
        buffer_printf(shown, "%s%s = ", i ? ", " : " with ", on->keys.items[i].name);
        vector_format_row(&value, 0, join->edits->clauses->env->zone, shown);
    }
    shown->size = MIN(shown->size, SHOWN_BYTES);
    return FAIL_CLASS(error, STATUS_INVALID, "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE",
                      "several source rows match the target row%.*s, so its new value is unclear. Keep one source row "
                      "for each key, or add to the ON condition",
                      TEXT_ARG(buffer_view(shown)));
}

static Status note_pairs(const PartProbe *self, const Vector *target, Matches matches, Arena *arena, Error *error)
{
    const Join *join = self->join;
    Vector pairs, source;
    TRY(pairs_take(&pairs, target, matches.rows, matches.count, arena, error));
    if (join->meets_rows_again || clauses_have(join->edits->clauses, WHEN_NOT_MATCHED_BY_SOURCE)) {
        uint8_t *is_first = NULL;
        ALLOC_RAW(is_first, matches.count, arena, error);
        TRY(edits_add_matches(join->edits, &pairs, is_first, error));
        const uint8_t *again = memchr(is_first, 0, matches.count);
        if (again && self->probe.needs_only_one)
            return fail_several_matches(join, &pairs, (uint32_t)(again - is_first), arena, error);
        TRY(pairs_filter(&pairs, NULL, &pairs, is_first, arena, error));
    }
    if (self->probe.needs_only_one) {
        TRY(pairs_take(&source, &self->source, matches.places, matches.count, arena, error));
        pairs_complete(&pairs, &source);
    }
    return edits_add(join->edits, WHEN_MATCHED, pairs, arena, error);
}

static Status visit_target(void *context, SourceBatch *batch, Error *error)
{
    const PartProbe *self = context;
    Arena *scratch = NULL;
    Matches matches;
    Vector target;
    TRY(arena_child(&scratch, batch->arena, error));
    TRY(probe_batch(&matches, &self->probe, &batch->rows, batch->arena, error));
    TRY(pairs_from_dense(&target, &batch->rows, &self->join->target_columns, batch->arena, error));
    if (matches.ambiguous_row != NO_ROW)
        return fail_several_matches(self->join, &target, matches.ambiguous_row, scratch, error);
    for (size_t first = 0; first < matches.count; first += self->probe.most_pairs, arena_release(scratch)) {
        Matches some = {.rows = matches.rows + first,
                        .places = matches.places + first,
                        .count = MIN(matches.count - first, self->probe.most_pairs)};
        TRY(note_pairs(self, &target, some, scratch, error));
    }
    return STATUS_OK;
}

static Status hash_and_probe(const Join *join, JoinPart part, Source *target, Arena *arena, Error *error)
{
    PartProbe self = {.join = join,
                      .probe = {.join = &join->hash,
                                .needs_matches = join->noted_sides & SIDE_TARGET,
                                .needs_only_one = !clauses_allow_several_matches(join->source->clauses),
                                .marks = join->noted_sides & SIDE_SOURCE ? join->source->matched : NULL}};
    TRY(join_part_hash(&self.probe.part, &join->hash, part, arena, error));
    TRY(pairs_from_dense(&self.source, &self.probe.part.rows, &join->source_columns, arena, error));
    self.probe.row_numbers = pair_extra(&self.source, PAIR_SOURCE_ROW)->int64s;
    TRY(probe_prepare(&self.probe, arena, error));
    return source_visit(target, (SourceVisitor){.visit = visit_target, .context = &self, .allow_coded = true},
                        join->hash.runtime, error);
}

Status probe_part(const Join *join, JoinPart part, Source *target, Error *error)
{
    Arena scratch = arena_on(join->hash.runtime->budget);
    Status status = hash_and_probe(join, part, target, &scratch, error);
    arena_release(&scratch);
    return status;
}
