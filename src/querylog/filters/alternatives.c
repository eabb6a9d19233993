#include "querylog/filters/alternatives.h"

#include "column/order.h"

static const Type *type_of_term(const WorkloadTerm *term, FilterMaker maker)
{
    return maker.paths->items[term->path].type;
}

static bool is_known(const WorkloadTerm *term)
{
    return term->kind == TERM_VALUES || term->kind == TERM_RANGE;
}

static Status sort_values(WorkloadTerm *term, FilterMaker maker)
{
    const Type *type = type_of_term(term, maker);
    Vector vector;
    uint32_t *order = NULL;
    Value *sorted = NULL;
    size_t count = 0;
    TRY(vector_init(&vector, type, term->value_count, maker.arena, maker.error));
    ALLOC(order, term->value_count, maker.arena, maker.error);
    ALLOC(sorted, term->value_count, maker.arena, maker.error);
    for (size_t i = 0; i < term->value_count; i++)
        vector_set(&vector, i, term->values[i]);
    TRY(sort_rows(order, term->value_count, &(SortKey){.vector = &vector}, 1, maker.arena->budget, maker.error));
    for (size_t i = 0; i < term->value_count; i++)
        if (!count || value_compare(type, sorted[count - 1], term->values[order[i]]))
            sorted[count++] = term->values[order[i]];
    term->values = sorted;
    term->value_count = count;
    return STATUS_OK;
}

/* Of two lower ends (`direction` 1) or two upper ones (-1), whether `a` lets fewer values pass. */
static bool is_tighter(const Type *type, RangeEnd a, RangeEnd b, int direction)
{
    if (!a.is_set || !b.is_set)
        return a.is_set;
    int order = direction * value_compare(type, a.value, b.value);
    return order ? order > 0 : !a.is_included && b.is_included;
}

static RangeEnd end_at(Value value)
{
    return (RangeEnd){.is_set = true, .is_included = true, .value = value};
}

static bool range_holds(const Type *type, const WorkloadTerm *range, Value value)
{
    return !is_tighter(type, range->low, end_at(value), 1) && !is_tighter(type, range->high, end_at(value), -1);
}

static bool is_empty(const Type *type, const WorkloadTerm *term)
{
    if (term->kind != TERM_RANGE || !term->low.is_set || !term->high.is_set)
        return term->kind == TERM_VALUES && !term->value_count;
    int order = value_compare(type, term->low.value, term->high.value);
    return order ? order > 0 : !term->low.is_included || !term->high.is_included;
}

/* Both are known, and on one column. */
static Status intersect(WorkloadTerm *a, WorkloadTerm b, FilterMaker maker)
{
    const Type *type = type_of_term(a, maker);
    bool is_relative = a->is_relative || b.is_relative;
    if (a->kind == TERM_RANGE && b.kind == TERM_RANGE) {
        a->low = is_tighter(type, b.low, a->low, 1) ? b.low : a->low;
        a->high = is_tighter(type, b.high, a->high, -1) ? b.high : a->high;
    } else {
        WorkloadTerm listed = a->kind == TERM_VALUES ? *a : b, other = a->kind == TERM_VALUES ? b : *a;
        Value *kept = NULL;
        ALLOC_RAW(kept, listed.value_count, maker.arena, maker.error);
        *a = (WorkloadTerm){.kind = TERM_VALUES, .path = b.path, .values = kept};
        for (size_t i = 0, j = 0; i < listed.value_count; i++) {
            while (j < other.value_count && value_compare(type, other.values[j], listed.values[i]) < 0)
                j++;
            if (other.kind == TERM_RANGE
                    ? range_holds(type, &other, listed.values[i])
                    : j < other.value_count && !value_compare(type, other.values[j], listed.values[i]))
                kept[a->value_count++] = listed.values[i];
        }
    }
    a->is_relative = is_relative;
    return STATUS_OK;
}

/* Sets *is_possible to false if no row can pass the alternative any more. */
static Status add_term(WorkloadTerms *terms, bool *is_possible, WorkloadTerm added, FilterMaker maker)
{
    for (size_t i = 0; i < terms->count; i++) {
        WorkloadTerm *term = &terms->items[i];
        if (term->path != added.path || (is_known(term) ? !is_known(&added) : term->kind != added.kind))
            continue;
        if (is_known(term)) {
            TRY(intersect(term, added, maker));
            *is_possible = *is_possible && !is_empty(type_of_term(term, maker), term);
        } else if (term->kind == TERM_UNKNOWN_RANGE) {
            term->low = term->low.is_set ? term->low : added.low;
            term->high = term->high.is_set ? term->high : added.high;
            term->share =
                MIN(MIN(term->share, added.share), term->low.is_set && term->high.is_set ? CLOSED_RANGE_SHARE : 1);
        } else if (added.share < term->share || added.value_count < term->value_count) {
            *term = added;
        }
        return STATUS_OK;
    }
    PUSH(*terms, maker.arena, maker.error, added);
    return STATUS_OK;
}

Status filter_of_all_rows(TermFilter *out, FilterMaker maker)
{
    *out = (TermFilter){0};
    PUSH(*out, maker.arena, maker.error, (WorkloadTerms){0});
    return STATUS_OK;
}

Status filter_of_term(TermFilter *out, WorkloadTerm term, FilterMaker maker)
{
    if (term.kind == TERM_VALUES && term.value_count > 1)
        TRY(sort_values(&term, maker));
    TRY(filter_of_all_rows(out, maker));
    if (is_empty(type_of_term(&term, maker), &term))
        out->count = 0;
    else if (term.kind != TERM_RANGE || term.low.is_set || term.high.is_set)
        PUSH(out->items[0], maker.arena, maker.error, term);
    return STATUS_OK;
}

/* The alternative's term on the column of `like` that can be united with it; or NULL. */
static const WorkloadTerm *find_similar(WorkloadTerms terms, const WorkloadTerm *like)
{
    for (size_t i = 0; i < terms.count; i++)
        if (terms.items[i].path == like->path &&
            (is_known(like) ? is_known(&terms.items[i]) : terms.items[i].kind == like->kind))
            return &terms.items[i];
    return NULL;
}

/* The filter of one term that covers the terms similar to `like` in all the alternatives, or else of all rows. */
static Status unite(TermFilter *out, TermFilter filter, const WorkloadTerm *like, FilterMaker maker)
{
    const Type *type = type_of_term(like, maker);
    WorkloadTerm united = {.kind = like->kind, .path = like->path};
    LIST_OF(Value) values = {0};
    for (size_t i = 0; i < filter.count; i++) {
        const WorkloadTerm *term = find_similar(filter.items[i], like);
        if (!term)
            return filter_of_all_rows(out, maker);
        bool is_listed = term->kind == TERM_VALUES;
        RangeEnd low = is_listed ? end_at(term->values[0]) : term->low;
        RangeEnd high = is_listed ? end_at(term->values[term->value_count - 1]) : term->high;
        united.low = !i || (is_known(like) && is_tighter(type, united.low, low, 1)) ? low : united.low;
        united.high = !i || (is_known(like) && is_tighter(type, united.high, high, -1)) ? high : united.high;
        united.kind = term->kind == TERM_RANGE ? TERM_RANGE : united.kind;
        united.value_count += term->value_count;
        united.share = MIN(united.share + term->share, 1);
        united.is_relative |= term->is_relative;
        united.is_scattered |= term->is_scattered;
        for (size_t k = 0; is_listed && k < term->value_count; k++)
            PUSH(values, maker.arena, maker.error, term->values[k]);
    }
    if (united.kind == TERM_VALUES) {
        united.values = values.items;
        united.low = united.high = (RangeEnd){0};
    } else if (united.kind == TERM_RANGE) {
        united.value_count = 0;
    }
    return filter_of_term(out, united, maker);
}

static Status widen(TermFilter *filter, FilterMaker maker)
{
    TermFilter wide, term;
    TRY(filter_of_all_rows(&wide, maker));
    for (size_t i = 0; i < filter->items[0].count; i++) {
        TRY(unite(&term, *filter, &filter->items[0].items[i], maker));
        TRY(filter_and(&wide, term, maker));
    }
    *filter = wide;
    return STATUS_OK;
}

Status filter_and(TermFilter *out, TermFilter other, FilterMaker maker)
{
    TermFilter product = {0};
    if (other.count == 1 && !other.items[0].count)
        return STATUS_OK;
    if (out->count * other.count > MOST_ALTERNATIVES)
        TRY(widen(out->count > other.count ? out : &other, maker));
    for (size_t i = 0; i < out->count * other.count; i++) {
        WorkloadTerms terms = {0}, sides[] = {out->items[i / other.count], other.items[i % other.count]};
        bool is_possible = true;
        for (size_t side = 0; side < 2; side++)
            for (size_t k = 0; is_possible && k < sides[side].count; k++)
                TRY(add_term(&terms, &is_possible, sides[side].items[k], maker));
        if (is_possible)
            PUSH(product, maker.arena, maker.error, terms);
    }
    *out = product;
    return STATUS_OK;
}

Status filter_add_alternatives(TermFilter *out, TermFilter other, FilterMaker maker)
{
    for (size_t i = 0; i < other.count; i++)
        PUSH(*out, maker.arena, maker.error, other.items[i]);
    return STATUS_OK;
}

Status filter_simplify(TermFilter *filter, FilterMaker maker)
{
    bool is_one_list = filter->count > 1; /* a = 1 OR a = 2 */
    for (size_t i = 0; i < filter->count; i++) {
        const WorkloadTerm *term = filter->items[i].items, *first = filter->items[0].items;
        if (!filter->items[i].count)
            return filter_of_all_rows(filter, maker);
        is_one_list = is_one_list && filter->items[i].count == 1 && term->path == first->path &&
                      term->kind == first->kind && (term->kind == TERM_VALUES || term->kind == TERM_UNKNOWN_VALUES);
    }
    return is_one_list || filter->count > MOST_ALTERNATIVES ? widen(filter, maker) : STATUS_OK;
}
