/* AND, OR, CASE and COALESCE. An argument that can fail is evaluated only on the rows that reach it, so that `b != 0
 * AND a / b > 1` never divides by zero.
 *
 * AND and OR keep a byte for each row that says whether it is still undecided, and evaluate each term on those rows. A
 * term that can't fail is evaluated on all rows unless few are left, which is cheaper than picking them out.
 *
 * CASE and COALESCE keep a list of the rows that still have no value. Each branch is evaluated on the rows that it
 * takes from that list. At the end the branches' results are joined, and put back in the order of the rows.
 */
#include "column/kernels.h"
#include "expr/bound.h"

/* The frame's rows at `positions`. */
static Status frame_subset(Frame *out, const Frame *frame, const uint32_t *positions, size_t count, Arena *arena)
{
    *out = *frame;
    out->arena = arena;
    if (count == frame->count)
        return STATUS_OK;
    out->count = count;
    out->selection = positions;
    if (frame->selection) {
        uint32_t *selection;
        ALLOC_RAW(selection, count, arena, frame->error);
        gather32(selection, frame->selection, positions, count);
        out->selection = selection;
    }
    return STATUS_OK;
}

/* ---- AND and OR ---- */

typedef struct {
    uint8_t *open;    /* 1 until a term decides the row */
    uint8_t *unknown; /* 1 once a term was NULL; made when first needed */
    size_t open_count;
    uint8_t deciding; /* the value that decides: 0 for AND, 1 for OR */
    bool null_is_false;
} Chain;

static void merge_all(Chain *chain, const Vector *term)
{
    uint8_t *restrict open = chain->open, *restrict unknown = chain->unknown, deciding = chain->deciding;
    const uint8_t *values = term->bytes, *nulls = unknown ? term->nulls : NULL;
    size_t count = term->count;
    for (size_t i = 0; !nulls && i < count; i++)
        open[i] &= values[i] ^ deciding;
    for (size_t i = 0; nulls && i < count; i++) {
        open[i] &= (values[i] ^ deciding) | nulls[i];
        unknown[i] |= nulls[i];
    }
}

static Status add_term(Chain *chain, const BoundExpr *term, const Frame *frame, Arena *scratch)
{
    /* Picking rows out costs more than a cheap test on all of them, unless few are left. */
    enum { SPARSE_RATIO = 8 };
    bool on_all =
        chain->open_count == frame->count || (!term->can_fail && chain->open_count > frame->count / SPARSE_RATIO);
    size_t count = on_all ? frame->count : chain->open_count;
    uint32_t *positions;
    ALLOC_RAW(positions, on_all ? 0 : count, scratch, frame->error);
    for (size_t i = 0, found = 0; !on_all && found < count; i++) {
        positions[found] = (uint32_t)i;
        found += chain->open[i];
    }
    Frame part;
    Vector values;
    TRY(frame_subset(&part, frame, positions, count, scratch));
    TRY(evaluate_flat(&values, term, &part));
    if (values.nulls && !chain->unknown && !chain->null_is_false)
        ALLOC(chain->unknown, frame->count, frame->arena, frame->error);
    if (on_all)
        merge_all(chain, &values);
    for (size_t i = 0; !on_all && i < count; i++) {
        if (chain->unknown && vector_is_null(&values, i))
            chain->unknown[positions[i]] = 1;
        else
            chain->open[positions[i]] = values.bytes[i] ^ chain->deciding;
    }
    chain->open_count = kernels()->sum_bytes(chain->open, frame->count);
    return STATUS_OK;
}

Status evaluate_chain(Vector *out, const BoundExpr *expr, bool null_is_false, const Frame *frame)
{
    ASSERT(bound_is(expr, FORM_AND) || (bound_is(expr, FORM_OR) && !null_is_false));
    size_t count = frame->count;
    Chain chain = {.open_count = count, .deciding = bound_is(expr, FORM_OR), .null_is_false = null_is_false};
    ALLOC_RAW(chain.open, count, frame->arena, frame->error);
    memset(chain.open, 1, count);
    for (size_t i = 0; i < expr->arg_count && chain.open_count; i++) {
        Arena scratch = arena_on(frame->arena->budget);
        Status status = add_term(&chain, expr->args[i], frame, &scratch);
        arena_release(&scratch);
        TRY(status);
    }
    uint8_t *restrict values = chain.open, *restrict nulls = chain.unknown;
    for (size_t i = 0; nulls && i < count; i++)
        nulls[i] &= values[i];
    for (size_t i = 0; chain.deciding && i < count; i++)
        values[i] ^= 1;
    for (size_t i = 0; nulls && i < count; i++)
        values[i] &= nulls[i] ^ 1;
    *out = (Vector){.type = expr->type, .count = count, .nulls = nulls, .values = values};
    return STATUS_OK;
}

/* ---- CASE and COALESCE ---- */

typedef struct {
    const Frame *frame;
    uint32_t *waiting, *taken; /* positions in the frame */
    size_t waiting_count;
    VectorList parts;
    uint32_t *origins; /* for each position, its row in the parts end to end */
    size_t part_rows;
} BranchState;

/* Settles the rows at `positions`, whose values are `part`. */
static Status add_part(BranchState *choice, Vector part, const uint32_t *positions, size_t count)
{
    size_t step = part.count > 1;
    for (size_t i = 0; i < count; i++)
        choice->origins[positions[i]] = (uint32_t)(choice->part_rows + i * step);
    choice->part_rows += part.count;
    PUSH(choice->parts, choice->frame->arena, choice->frame->error, part);
    return STATUS_OK;
}

static Status evaluate_at(Vector *out, const BoundExpr *expr, const BranchState *choice, const uint32_t *positions,
                          size_t count, Arena *arena)
{
    Frame part;
    TRY(frame_subset(&part, choice->frame, positions, count, arena));
    return evaluate(out, expr, &part);
}

/* Moves the waiting rows for which the condition holds to `taken`. */
static Status take_rows(BranchState *choice, size_t *taken_count, const BoundExpr *condition, Arena *scratch)
{
    Vector holds;
    size_t count = choice->waiting_count, taken = 0;
    TRY(evaluate_at(&holds, condition, choice, choice->waiting, count, scratch));
    TRY(vector_expand(&holds, count, scratch, choice->frame->error));
    for (size_t i = 0; i < count; i++) {
        choice->taken[taken] = choice->waiting[i - taken] = choice->waiting[i];
        taken += holds.bytes[i];
    }
    choice->waiting_count -= taken;
    *taken_count = taken;
    return STATUS_OK;
}

static Status add_when(BranchState *choice, const BoundExpr *condition, const BoundExpr *result)
{
    Arena *arena = choice->frame->arena, scratch = arena_on(arena->budget);
    size_t count = 0;
    Status status = take_rows(choice, &count, condition, &scratch);
    arena_release(&scratch);
    if (status || !count)
        return status;
    Vector part;
    TRY(evaluate_at(&part, result, choice, choice->taken, count, arena));
    return add_part(choice, part, choice->taken, count);
}

/* Gives every waiting row the value, and leaves waiting those for which it is NULL. */
static Status add_fallback(BranchState *choice, const BoundExpr *value)
{
    Vector part;
    size_t count = choice->waiting_count;
    TRY(evaluate_at(&part, value, choice, choice->waiting, count, choice->frame->arena));
    TRY(add_part(choice, part, choice->waiting, count));
    choice->waiting_count = 0;
    for (size_t i = 0; part.nulls && i < count; i++) {
        choice->waiting[choice->waiting_count] = choice->waiting[i];
        choice->waiting_count += part.nulls[part.count > 1 ? i : 0];
    }
    return STATUS_OK;
}

Status evaluate_choice(Vector *out, const BoundExpr *expr, const Frame *frame)
{
    Arena *arena = frame->arena;
    BranchState choice = {.frame = frame, .waiting_count = frame->count};
    ALLOC_RAW(choice.waiting, frame->count, arena, frame->error);
    ALLOC_RAW(choice.taken, frame->count, arena, frame->error);
    ALLOC_RAW(choice.origins, frame->count, arena, frame->error);
    for (size_t i = 0; i < frame->count; i++) {
        choice.waiting[i] = (uint32_t)i;
        choice.origins[i] = NO_ROW;
    }
    for (size_t i = 0; i < expr->arg_count && choice.waiting_count;) {
        bool is_when = bound_is(expr, FORM_CASE) && i + 1 < expr->arg_count;
        TRY(is_when ? add_when(&choice, expr->args[i], expr->args[i + 1]) : add_fallback(&choice, expr->args[i]));
        i += 1 + is_when;
    }
    TRY(vector_concat(out, expr->type, choice.parts.items, choice.parts.count, arena, frame->error));
    return vector_take_or_null(out, out, choice.origins, frame->count, arena, frame->error);
}
