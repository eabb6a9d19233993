/* A join as a step of a plan. Joins run in the order in which they are written, and building one goes like this:
 *
 * 1. The filters from above are put to use. One that no row of NULLs passes makes an outer join an inner one on that
 *    side. One on a single side is applied before the join, where the kind of join allows. In an inner join, an
 *    equality between the sides becomes a key, which is how `FROM a, b WHERE a.k = b.k` is hashed.
 * 2. The side that seems smaller is read now, and kept.
 * 3. Unless the other side's rows are wanted even without a match, the kept keys become a filter that skips its files.
 * 4. exec/join/join.h does the rest. If the kept side turned out far larger than the other should be, the other is kept
 *    as well, and the smaller is hashed.
 */
#include "exec/join/join.h"

#include "exec/join/key_filter.h"
#include "planner/plan.h"

enum {
    MOST_KEY_BYTES = 8 << 20, /* a longer list of keys would cost more to make than it is likely to skip */
    MOST_INFLATION = 8,       /* of loaded rows over the guess at their size, which goes by compressed files */
};

typedef struct {
    Plan plan;
    JoinKind kind;
    const Plan *sides[2];
    const Type *layout; /* their columns, end to end */
    JoinCondition on;
    JoinConditions alternatives; /* `on` divided at an OR, if that can be hashed; otherwise empty */
} JoinPlan;

/* One build of a join. Columns are numbered as in the layout. */
typedef struct {
    Planner *planner;
    JoinPlan *join; /* a copy, which the filters change */
    JoinBinder counts;
    BoundList filters[2]; /* to apply to each side */
    BoundList hints[2];   /* that only skip */
    bool *has[2];
    bool needs_guards; /* a filter or a key can fail, so the filters before it have to be applied here */
    RowJoin *rows;
} JoinBuilder;

/* ---- Filters ---- */

/* Whether the filter, which reads one side, drops the rows in which that side is all NULLs. */
static Status drops_nulls(bool *out, const BoundExpr *filter, const Type *layout, Arena *scratch, Error *error)
{
    Vector nulls = {.type = layout, .count = 1};
    bool *used;
    uint8_t *passes;
    ALLOC(nulls.children, layout->field_count, scratch, error);
    ALLOC(used, layout->field_count, scratch, error);
    bound_mark_columns(filter, used);
    for (size_t i = 0; i < layout->field_count; i++)
        if (used[i])
            TRY(vector_repeat(&nulls.children[i], layout->fields[i].type, NULL_VALUE, 1, scratch, error));
    Status status = bound_select(&passes, filter, &nulls, (BatchPlace){0}, scratch, error);
    *out = !status && !passes[0];
    return status == STATUS_INVALID ? STATUS_OK : status;
}

static Status narrow_kind(JoinBuilder *self, BoundList filters, Error *error)
{
    JoinKind *kind = &self->join->kind;
    for (size_t i = 0; i < filters.count && (*kind == JOIN_LEFT || *kind == JOIN_RIGHT || *kind == JOIN_FULL); i++) {
        unsigned sides;
        bool drops = false;
        TRY(join_sides_read(&sides, &self->counts, filters.items[i], error));
        if (sides == READS_LEFT || sides == READS_RIGHT)
            TRY(drops_nulls(&drops, filters.items[i], self->join->layout, self->planner->arena, error));
        JoinKind pads_it = sides == READS_LEFT ? JOIN_RIGHT : JOIN_LEFT,
                 pads_other = sides == READS_LEFT ? JOIN_LEFT : JOIN_RIGHT;
        if (drops)
            *kind = *kind == pads_it ? JOIN_INNER : pads_other;
    }
    return STATUS_OK;
}

static Status use_filter(JoinBuilder *self, const BoundExpr *filter, Error *error)
{
    Arena *arena = self->planner->arena;
    JoinKind kind = self->join->kind;
    unsigned sides;
    bool is_key = false;
    TRY(join_sides_read(&sides, &self->counts, filter, error));
    if (sides == READS_BOTH && kind == JOIN_INNER) {
        TRY(join_condition_try_key(&is_key, &self->join->on, &self->counts, filter, error));
        if (is_key) /* it may be far better than theirs */
            self->join->alternatives.count = 0;
        else if (!bound_can_fail(filter))
            PUSH(self->join->on.of_both, arena, error, filter);
    }
    size_t side = sides == READS_RIGHT;
    if (sides == READS_BOTH || join_gives_unmatched(kind, !side))
        return STATUS_OK;
    /* The other kinds stand for subqueries, which may be written first in order to guard the filter. */
    bool must_wait = kind > JOIN_FULL && bound_can_fail(filter);
    bool is_left_to_side = self->join->sides[side]->applies_filters && !self->needs_guards;
    BoundList *list = must_wait || is_left_to_side ? &self->hints[side] : &self->filters[side];
    PUSH(*list, arena, error, filter);
    return STATUS_OK;
}

static Status place_filters(JoinBuilder *self, BoundList filters, Error *error)
{
    JoinCondition *on = &self->join->on;
    /* The lists are the plan's, so adding to one has to copy it. */
    on->keys.capacity = on->keys.count;
    on->of_both.capacity = on->of_both.count;
    TRY(narrow_kind(self, filters, error));
    for (size_t side = 0; side < 2; side++) {
        if (join_gives_unmatched(self->join->kind, side))
            continue;
        for (size_t i = 0; i < on->of_side[side].count; i++)
            PUSH(self->filters[side], self->planner->arena, error, on->of_side[side].items[i]);
        on->of_side[side] = (BoundList){0};
    }
    for (size_t i = 0; i < filters.count; i++)
        self->needs_guards |= bound_can_fail(filters.items[i]);
    for (size_t i = 0; i < on->keys.count; i++)
        self->needs_guards |=
            bound_can_fail(on->keys.items[i].sides[LEFT_SIDE]) || bound_can_fail(on->keys.items[i].sides[RIGHT_SIDE]);
    for (size_t i = 0; i < filters.count; i++)
        TRY(use_filter(self, filters.items[i], error));
    return STATUS_OK;
}

/* Renumbers terms from the layout to one side. */
static Status move_to_side(BoundList *terms, const JoinBuilder *self, size_t side, Error *error)
{
    size_t *places;
    if (side == LEFT_SIDE)
        return STATUS_OK;
    ALLOC(places, self->counts.column_count, self->planner->arena, error);
    for (size_t i = self->counts.left_count; i < self->counts.column_count; i++)
        places[i] = i - self->counts.left_count;
    for (size_t i = 0; i < terms->count; i++)
        TRY(bound_remap(&terms->items[i], terms->items[i], places, self->planner->arena, error));
    return STATUS_OK;
}

/* ---- Columns ---- */

static Status choose_columns(JoinBuilder *self, const bool *wanted, Error *error)
{
    Arena *arena = self->planner->arena;
    const JoinPlan *join = self->join;
    size_t left_count = self->counts.left_count, count = join->layout->field_count;
    size_t given_count = join_gives_pairs(join->kind) ? count : left_count;
    FieldList fields = {0};
    bool *used;
    ALLOC(used, count, arena, error);
    ALLOC(self->rows, 1, arena, error);
    copy_bytes(used, wanted, given_count);
    join_condition_mark_columns(&join->on, used);
    for (size_t i = 0; i < join->alternatives.count; i++)
        join_condition_mark_columns(&join->alternatives.items[i], used);
    for (size_t side = 0; side < 2; side++) {
        bool *is_given;
        ALLOC(self->has[side], count, arena, error);
        ALLOC(is_given, join->sides[side]->schema->field_count, arena, error);
        self->rows->is_given[side] = is_given;
        for (size_t i = side * left_count; i < (side == LEFT_SIDE ? left_count : count); i++)
            if ((self->has[side][i] = used[i]))
                *is_given++ = i < given_count && wanted[i];
    }
    for (size_t i = 0; i < join->plan.schema->field_count; i++)
        if (wanted[i])
            PUSH(fields, arena, error, join->plan.schema->fields[i]);
    self->rows->kind = join->kind;
    return type_struct(&self->rows->schema, fields.items, fields.count, arena, error);
}

static Status prepare_hashing(JoinBuilder *self, Error *error)
{
    Arena *arena = self->planner->arena;
    Runtime *runtime = self->planner->context->runtime;
    const JoinPlan *join = self->join;
    const bool *has[] = {self->has[LEFT_SIDE], self->has[RIGHT_SIDE]};
    HashJoin *hash = &self->rows->hash, *alternatives;
    TRY(hash_join_init(hash, &join->on, join->layout, has, runtime, arena, error));
    ALLOC(alternatives, join->alternatives.count, arena, error);
    for (size_t i = 0; i < join->alternatives.count; i++)
        TRY(hash_join_init(&alternatives[i], &join->alternatives.items[i], join->layout, has, runtime, arena, error));
    hash->alternatives = alternatives;
    hash->alternative_count = join->alternatives.count;
    return STATUS_OK;
}

/* ---- The sides ---- */

/* A side may be read before the rest of the plan is built, as a subquery is. */
static Status build_side(Source **out, JoinBuilder *self, size_t side, Error *error)
{
    Planner *planner = self->planner;
    const Plan *plan = self->join->sides[side];
    size_t first_scan = planner->scans.count;
    TRY(move_to_side(&self->hints[side], self, side, error));
    Demand demand = {.columns = self->has[side] + side * self->counts.left_count, .filters = self->hints[side]};
    planner->subquery_depth++;
    Status status = plan->build(out, plan, demand, planner, error);
    planner->subquery_depth--;
    if (!status && planner->mode == PLANNER_RUNS)
        planner_begin_reading(planner, first_scan);
    return status;
}

static Status keep_side(JoinSources *inputs, Source *rows, Runtime *runtime, Error *error)
{
    return source_to_reserved_buckets(&inputs->kept, rows, runtime, inputs->arena, error);
}

static Status read_kept(Source **out, const JoinSources *inputs, Error *error)
{
    return buckets_range_source(out, inputs->kept, 0, buckets_count(inputs->kept), inputs->arena, error);
}

static bool can_skip_other(const JoinBuilder *self, size_t side)
{
    return self->join->on.keys.count && !join_gives_unmatched(self->join->kind, !side);
}

static Status read_first_side(JoinSources *inputs, JoinBuilder *self, Error *error)
{
    Planner *planner = self->planner;
    Source *rows;
    BoundList terms = {0};
    TRY(build_side(&rows, self, inputs->side, error));
    TRY(keep_side(inputs, rows, planner->context->runtime, error));
    if (!can_skip_other(self, inputs->side))
        return STATUS_OK;
    TRY(read_kept(&rows, inputs, error));
    TRY(join_key_filter(&terms, &self->rows->hash, inputs->side, rows, MOST_KEY_BYTES, planner->arena, error));
    /* A join further down would evaluate them, maybe on rows that never get this far. */
    for (size_t i = 0; i < terms.count; i++)
        if (!bound_can_fail(terms.items[i]))
            PUSH(self->hints[!inputs->side], planner->arena, error, terms.items[i]);
    return STATUS_OK;
}

static Status choose_hashed_side(JoinSources *inputs, const JoinBuilder *self, Error *error)
{
    bool is_single = self->join->kind == JOIN_SINGLE;
    uint64_t kept_bytes = buckets_size_bytes(inputs->kept),
             guessed_bytes = self->join->sides[!inputs->side]->size_bytes;
    if (is_single ? inputs->side == RIGHT_SIDE
                  : kept_bytes <= BATCH_BYTES || kept_bytes / MOST_INFLATION <= guessed_bytes)
        return STATUS_OK;
    JoinSources swapped = {.side = !inputs->side, .arena = inputs->arena};
    TRY(keep_side(&swapped, inputs->other, self->planner->context->runtime, error));
    if (!is_single && buckets_size_bytes(swapped.kept) >= kept_bytes)
        return read_kept(&inputs->other, &swapped, error);
    TRY(read_kept(&swapped.other, inputs, error));
    *inputs = swapped;
    return STATUS_OK;
}

/* EXPLAIN reads the first side where that shows what is skipped, unless it would take a subquery or spend a stream. */
static Status explain_join(Source **out, JoinBuilder *self, JoinSources inputs, Error *error)
{
    Planner *planner = self->planner;
    if (can_skip_other(self, inputs.side) && !planner->has_unknown_values && !planner->streams->uses.count) {
        planner->mode = PLANNER_RUNS;
        Status status = read_first_side(&inputs, self, error);
        planner->mode = PLANNER_EXPLAINS;
        TRY(status);
    } else {
        TRY(build_side(out, self, inputs.side, error));
    }
    arena_release(inputs.arena);
    TRY(build_side(out, self, !inputs.side, error));
    return source_of_batches(out, self->rows->schema, NULL, 0, planner->arena, error);
}

/* For a subquery whose result nothing uses. */
static Status build_left_alone(Source **out, JoinBuilder *self, const bool *wanted, Error *error)
{
    const Plan *left = self->join->sides[LEFT_SIDE];
    return left->build(out, left, (Demand){.columns = wanted, .filters = self->hints[LEFT_SIDE]}, self->planner, error);
}

static Status build_join(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    JoinBuilder self = {.planner = planner};
    ALLOC(self.join, 1, planner->arena, error);
    JoinPlan *join = self.join;
    *join = *(const JoinPlan *)plan;
    size_t left_count = join->sides[LEFT_SIDE]->schema->field_count;
    self.counts = (JoinBinder){
        .left_count = left_count, .column_count = join->layout->field_count + 1 /* a mark */, .arena = planner->arena};
    TRY(place_filters(&self, demand.filters, error));
    for (size_t side = 0; side < 2; side++) {
        TRY(move_to_side(&self.filters[side], &self, side, error));
        if (self.filters[side].count)
            TRY(plan_filter(&join->sides[side], self.filters[side], planner, error));
    }
    if ((join->kind == JOIN_SINGLE || join->kind == JOIN_MARK) &&
        !memchr(demand.columns + left_count, true, plan->schema->field_count - left_count))
        return build_left_alone(out, &self, demand.columns, error);
    TRY(choose_columns(&self, demand.columns, error));
    TRY(prepare_hashing(&self, error));

    JoinSources inputs = {.side = join->sides[RIGHT_SIDE]->size_bytes <= join->sides[LEFT_SIDE]->size_bytes};
    TRY(arena_child(&inputs.arena, planner->arena, error));
    if (planner->mode != PLANNER_RUNS)
        return explain_join(out, &self, inputs, error);
    TRY(read_first_side(&inputs, &self, error));
    TRY(build_side(&inputs.other, &self, !inputs.side, error));
    TRY(choose_hashed_side(&inputs, &self, error));
    return source_join(out, self.rows, inputs, planner->arena, error);
}

/* ---- Planning ---- */

typedef struct {
    const Scope *scope;
    Arena *arena;
} OnScope;

static Status bind_part_of_on(const BoundExpr **out, const void *context, const Expr *expr, bool is_condition,
                              Error *error)
{
    const OnScope *on = context;
    TRY((is_condition ? expr_bind_predicate : expr_bind)(out, expr, on->scope, on->arena, error));
    if (bound_is_deterministic(*out))
        return STATUS_OK;
    return FAIL_CLASS(error, STATUS_INVALID, "INVALID_NON_DETERMINISTIC_EXPRESSIONS",
                      "a condition between two tables can't use random values; compute them in a subquery of one side");
}

static Status find_schemas(JoinPlan *join, Arena *arena, Error *error)
{
    FieldList fields = {0};
    for (size_t side = 0; side < 2; side++) {
        const Type *schema = join->sides[side]->schema;
        for (size_t i = 0; i < schema->field_count; i++)
            PUSH(fields, arena, error,
                 (Field){.name = schema->fields[i].name, .type = schema->fields[i].type, .nullable = true});
    }
    TRY(type_struct(&join->layout, fields.items, fields.count, arena, error));
    if (!join_gives_pairs(join->kind))
        fields.count = join->sides[LEFT_SIDE]->schema->field_count;
    if (join->kind == JOIN_MARK)
        PUSH(fields, arena, error, (Field){.name = "exists", .type = type_of(TYPE_BOOLEAN), .nullable = true});
    return type_struct(&join->plan.schema, fields.items, fields.count, arena, error);
}

Status plan_join(const Plan **plan, const Plan *right, JoinKind kind, const Expr *on, const Scope *scope,
                 Planner *planner, Error *error)
{
    if (++planner->join_count > MAX_JOINS)
        return FAIL(error, STATUS_UNSUPPORTED,
                    "with its views, WITH queries and correlated subqueries, the statement has over %d joins; store a "
                    "part as a table",
                    MAX_JOINS);
    const Plan *left = *plan;
    JoinPlan *join;
    ALLOC(join, 1, planner->arena, error);
    *join = (JoinPlan){.plan = {.build = build_join,
                                .applies_filters = true,
                                .size_bytes = left->size_bytes + (kind <= JOIN_FULL ? right->size_bytes : 0)},
                       .kind = kind,
                       .sides = {left, right}};
    *plan = &join->plan;
    TRY(find_schemas(join, planner->arena, error));
    if (!on)
        return STATUS_OK;
    JoinConditions conditions;
    JoinBinder binder = {.bind = bind_part_of_on,
                         .context = &(OnScope){.scope = scope, .arena = planner->arena},
                         .env = planner->env,
                         .left_count = left->schema->field_count,
                         .column_count = join->layout->field_count,
                         .arena = planner->arena};
    TRY(join_on_bind(&conditions, &binder, on, error));
    join->on = conditions.items[0];
    binder.alternatives = ALTERNATIVES_DISJOINT;
    TRY(join_on_bind(&conditions, &binder, on, error));
    if (conditions.count > 1 && !conditions.undivided)
        join->alternatives = conditions;
    return STATUS_OK;
}
