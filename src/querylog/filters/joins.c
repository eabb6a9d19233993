/* What a join to a filtered table says about the join's column.
 *
 * Engines hand the keys of a join's filtered side to the scan of its other side, which skips by them. So what matters
 * is the share of those keys that pass, and whether they are neighbours.
 *
 * - If the other table is known, its conditions are run on a sample of it. Where the sample is the whole table, as it
 *   is for a calendar, that gives the keys themselves.
 * - Any other condition gets a fixed share for its kind. Keys are then taken to be scattered, unless their name speaks
 *   of time.
 * - The other table's own joins narrow it further, in the same way.
 */
#include <math.h>
#include <strings.h>

#include "querylog/filters/terms.h"

enum { MOST_EQUAL_COLUMNS = 256, MOST_LISTED_KEYS = 32, SPAN_ROWS = 1024 };
static const double EQUAL_SHARE = 0.05, BATCH_SHARE = 0.01, MOST_USEFUL_SHARE = 0.9;

/* A plain equality of two columns, seen from one of its sides. */
typedef struct {
    const Expr *near, *far;
} JoinEdge;

/* False unless the restriction is a join that restricts `use`. */
static bool edge_from(JoinEdge *out, const Restriction *restriction, size_t use)
{
    const Expr *const *sides = restriction->condition->args;
    if (!restriction_covers(restriction, use) || !is_join(restriction->condition))
        return false;
    bool is_second = column_use(sides[1]) == use;
    *out = (JoinEdge){.near = sides[is_second], .far = sides[!is_second]};
    return column_use(out->near) == use && column_use(out->far) != use;
}

static size_t path_of(const TermFinder *finder, const Expr *column)
{
    return (size_t)((const ColumnPath *)column->query - finder->maker.paths->items);
}

static Status add_equals(TermFinder *finder, size_t use, const EqualColumn *from)
{
    for (size_t i = 0; i < finder->query->restrictions.count && finder->equals.count < MOST_EQUAL_COLUMNS; i++) {
        JoinEdge edge;
        bool is_new = edge_from(&edge, &finder->query->restrictions.items[i], use) &&
                      column_use(edge.far) != finder->use && (!from || same_column(edge.near, from->column));
        for (size_t k = 0; is_new && k < finder->equals.count; k++)
            is_new = !same_column(edge.far, finder->equals.items[k].column);
        if (is_new)
            PUSH(finder->equals, finder->maker.arena, finder->maker.error,
                 (EqualColumn){.column = edge.far, .path = from ? from->path : path_of(finder, edge.near)});
    }
    return STATUS_OK;
}

Status find_equal_columns(TermFinder *finder)
{
    TRY(add_equals(finder, finder->use, NULL));
    for (size_t i = 0; i < finder->equals.count; i++) {
        EqualColumn from = finder->equals.items[i];
        TRY(add_equals(finder, column_use(from.column), &from));
    }
    return STATUS_OK;
}

/* Adds the expression's columns to the list, and says whether they are all of `use`, with nothing else that varies. */
static Status list_columns(ExprList *out, bool *is_local, const Expr *expr, size_t use, FilterMaker maker)
{
    *is_local = *is_local && expr->kind != EXPR_STAR && (expr->kind != EXPR_COLUMN || column_use(expr) == use);
    bool is_new = expr->kind == EXPR_COLUMN;
    for (size_t i = 0; is_new && i < out->count; i++)
        is_new = !same_column(expr, out->items[i]);
    if (is_new)
        PUSH(*out, maker.arena, maker.error, expr);
    for (size_t i = 0; *is_local && i < expr->arg_count; i++)
        TRY(list_columns(out, is_local, expr->args[i], use, maker));
    return STATUS_OK;
}

/* What a condition asks of the table of `key` alone; NULL for nothing. A condition on the key itself has been turned
 * into a term already.
 */
static Status project(const Expr **out, const Expr *condition, const Expr *key, bool skips_key, FilterMaker maker)
{
    ExprList parts = {0};
    bool is_or = expr_is_operator(condition, "or"), is_local = true;
    if (!is_or && !expr_is_operator(condition, "and")) {
        TRY(list_columns(&parts, &is_local, condition, column_use(key), maker));
        bool is_on_key = skips_key && parts.count == 1 && same_column(parts.items[0], key);
        *out = is_local && parts.count && !is_on_key ? condition : NULL;
        return STATUS_OK;
    }
    for (size_t i = 0; i < condition->arg_count; i++) {
        TRY(project(out, condition->args[i], key, skips_key, maker));
        if (*out)
            PUSH(parts, maker.arena, maker.error, *out);
        else if (is_or)
            return STATUS_OK;
    }
    *out = parts.count ? parts.items[0] : NULL;
    return parts.count > 1 ? expr_operator(out, condition->name, parts.items, parts.count, maker.arena, maker.error)
                           : STATUS_OK;
}

static double guess_share(const Expr *condition)
{
    bool is_or = expr_is_operator(condition, "or");
    if (is_or || expr_is_operator(condition, "and")) {
        double share = !is_or;
        for (size_t i = 0; i < condition->arg_count; i++)
            share = is_or ? share + guess_share(condition->args[i]) : share * guess_share(condition->args[i]);
        return MIN(share, 1);
    }
    if (expr_is_operator(condition, "not"))
        return MAX(1 - guess_share(condition->args[0]), EQUAL_SHARE);
    if (expr_is_operator(condition, "=") || expr_is_operator(condition, "in") || expr_is_operator(condition, "is null"))
        return MIN(EQUAL_SHARE * (double)MAX(condition->arg_count - 1, 1), 0.5);
    if (expr_is_operator(condition, "between") || expr_is_operator(condition, "like"))
        return CLOSED_RANGE_SHARE;
    return expr_is_operator(condition, "!=") ? 1 - EQUAL_SHARE : OPEN_RANGE_SHARE;
}

static bool speaks_of_time(const Expr *column)
{
    static const char *const WORDS[] = {"date", "day", "time", "week", "month", "year", "period"};
    for (const char *at = column->path.items[0]; *at; at++)
        for (size_t i = 0; i < COUNT_OF(WORDS); i++)
            if (!strncasecmp(at, WORDS[i], strlen(WORDS[i])))
                return true;
    return false;
}

/* What is found out about the rows of one joined table. */
typedef struct {
    const Expr *key;
    uint8_t *passes; /* for each row of its sample; NULL when no condition has been run on that */
    size_t row_count;
    double guessed_share; /* by the other conditions, and by its own joins */
    bool is_relative;
} JoinedRows;

static Status run_on_sample(JoinedRows *rows, const TermFinder *finder, KnownTable *table, const Expr *condition)
{
    FilterMaker maker = finder->maker;
    ExprList columns = {0};
    FieldList fields = {0};
    ScopeTable scope = {0};
    const BoundExpr *bound = NULL;
    Vector batch = {0};
    uint8_t *passes = NULL;
    TRY(list_columns(&columns, &(bool){true}, condition, column_use(rows->key), maker));
    for (size_t i = 0; i < columns.count; i++) {
        const ColumnPath *path = columns.items[i]->query;
        PUSH(fields, maker.arena, maker.error, (Field){.name = path->dotted, .type = path->type, .nullable = true});
    }
    TRY(type_struct(&scope.schema, fields.items, fields.count, maker.arena, maker.error));
    TRY(expr_bind_predicate(&bound, condition, &(Scope){.env = finder->env, .tables = &scope, .table_count = 1},
                            maker.arena, maker.error));
    ALLOC(batch.children, columns.count, maker.arena, maker.error);
    for (size_t i = 0; i < columns.count; i++) {
        TRY(known_table_sample(&batch.children[i], table, columns.items[i]->query, finder->tables->arena, maker.error));
        batch.count = batch.children[i].count;
        if (!batch.count)
            return FAIL(maker.error, STATUS_INVALID, "the table has no rows that can be read");
    }
    TRY(bound_select(&passes, bound, &batch, (BatchPlace){0}, maker.arena, maker.error));
    for (size_t row = 0; rows->passes && row < batch.count; row++)
        passes[row] &= rows->passes[row];
    rows->passes = passes;
    rows->row_count = batch.count;
    rows->is_relative |= expr_uses_the_clock(condition);
    return STATUS_OK;
}

static double sampled_share(const JoinedRows *rows)
{
    size_t count = 0;
    for (size_t row = 0; row < rows->row_count; row++)
        count += rows->passes[row];
    return rows->passes ? MAX((double)count, 0.5) / (double)rows->row_count : 1;
}

/* Turns a share of the far table's rows into one of its keys. Where a key has several rows, it passes if any does. */
static Status share_of_keys(double *share, const TermFinder *finder, JoinEdge edge)
{
    const KnownTable *near = finder->query->uses.items[column_use(edge.near)].table;
    KnownTable *far = finder->query->uses.items[column_use(edge.far)].table;
    double key_count = 0;
    if (!far || *share >= 1)
        return STATUS_OK;
    Status status =
        known_table_count_values(&key_count, far, edge.far->query, finder->tables->arena, finder->maker.error);
    if (status)
        return is_query_fault(status) ? STATUS_OK : status;
    if (near && near->row_count > 0)
        key_count = MIN(key_count, near->row_count);
    *share = 1 - pow(1 - *share, MAX(far->row_count / key_count, 1));
    return STATUS_OK;
}

/* `is_seen` marks the table uses that are not to be followed. */
static Status survey(JoinedRows *out, const TermFinder *finder, const Expr *key, bool *is_seen, bool is_first)
{
    size_t use = column_use(key);
    const TableUse *table = &finder->query->uses.items[use];
    *out = (JoinedRows){.key = key, .guessed_share = table->is_batch ? BATCH_SHARE : 1};
    is_seen[use] = true;
    for (size_t i = 0; i < finder->query->restrictions.count; i++) {
        const Restriction *restriction = &finder->query->restrictions.items[i];
        const Expr *condition = NULL;
        JoinEdge edge;
        JoinedRows further;
        if (edge_from(&edge, restriction, use) && !is_seen[column_use(edge.far)]) {
            TRY(survey(&further, finder, edge.far, is_seen, is_first && same_column(edge.near, key)));
            double share = sampled_share(&further) * further.guessed_share;
            TRY(share_of_keys(&share, finder, edge));
            out->guessed_share *= share;
        } else if (restriction_covers(restriction, use)) {
            TRY(project(&condition, restriction->condition, key, is_first, finder->maker));
        }
        Status status = !condition     ? STATUS_OK
                        : table->table ? run_on_sample(out, finder, table->table, condition)
                                       : STATUS_NOT_FOUND;
        if (is_query_fault(status))
            out->guessed_share *= guess_share(condition);
        else
            TRY(status);
    }
    return STATUS_OK;
}

/* The sample's keys that pass: as a list if they are few, and as a range. `share` is that of the rows in the range. */
static Status find_keys(WorkloadTerm *out, const JoinedRows *rows, const Vector *keys, FilterMaker maker)
{
    Value *values = NULL;
    ALLOC_RAW(values, MOST_LISTED_KEYS, maker.arena, maker.error);
    *out = (WorkloadTerm){.values = values, .is_relative = rows->is_relative};
    for (size_t row = 0; row < keys->count; row++) {
        if (!rows->passes[row] || vector_is_null(keys, row))
            continue;
        RangeEnd end = {.is_set = true, .is_included = true, .value = vector_get(keys, row)};
        out->low = !out->value_count || value_compare(keys->type, end.value, out->low.value) < 0 ? end : out->low;
        out->high = !out->value_count || value_compare(keys->type, end.value, out->high.value) > 0 ? end : out->high;
        values[out->value_count++ % MOST_LISTED_KEYS] = end.value;
    }
    size_t step = DIV_UP(keys->count, SPAN_ROWS);
    for (size_t row = 0; out->value_count && row < keys->count; row += step) {
        Value key = vector_get(keys, row);
        if (value_compare(keys->type, key, out->low.value) >= 0 && value_compare(keys->type, key, out->high.value) <= 0)
            out->share += (double)step / (double)keys->count;
    }
    return STATUS_OK;
}

static Status add_term(TermFilter *out, WorkloadTerm term, FilterMaker maker)
{
    TermFilter added;
    TRY(filter_of_term(&added, term, maker));
    return filter_and(out, added, maker);
}

/* Says in `join` how the keys lie. If they are all known, they are a term by themselves, and leave the join only its
 * guessed share.
 */
static Status judge_keys(TermFilter *out, WorkloadTerm *join, const TermFinder *finder, const JoinedRows *rows)
{
    KnownTable *table = finder->query->uses.items[column_use(rows->key)].table;
    const Type *type = finder->maker.paths->items[join->path].type;
    WorkloadTerm keys;
    Vector values;
    TRY(known_table_sample(&values, table, rows->key->query, finder->tables->arena, finder->maker.error));
    if (values.count != rows->row_count)
        return STATUS_OK;
    TRY(find_keys(&keys, rows, &values, finder->maker));
    bool are_few = keys.value_count <= MOST_LISTED_KEYS;
    bool are_neighbours = keys.share <= MIN(3 * join->share, (1 + join->share) / 2) + 2.0 / SPAN_ROWS;
    join->is_scattered =
        !are_neighbours || (are_few && !table->is_whole) || (rows->guessed_share < 1 && join->is_scattered);
    bool fits = type_same_shape(type, values.type) || (type->id == TYPE_LONG && type_is_integer(values.type));
    if (!table->is_whole || !keys.value_count || !fits || (!are_few && !are_neighbours))
        return STATUS_OK;
    WorkloadTerm known = {.kind = TERM_RANGE, .low = keys.low, .high = keys.high};
    if (are_few)
        known = (WorkloadTerm){.kind = TERM_VALUES, .values = keys.values, .value_count = keys.value_count};
    known.path = join->path;
    known.is_relative = keys.is_relative;
    join->share = 1;
    return add_term(out, known, finder->maker);
}

static Status add_join_term(TermFilter *out, const TermFinder *finder, JoinEdge edge, const bool *is_joined)
{
    bool is_seen[MAX_TABLE_USES];
    JoinedRows rows;
    memcpy(is_seen, is_joined, sizeof is_seen);
    TRY(survey(&rows, finder, edge.far, is_seen, true));
    WorkloadTerm join = {.kind = TERM_JOIN,
                         .path = path_of(finder, edge.near),
                         .share = sampled_share(&rows),
                         .is_scattered = !speaks_of_time(edge.near) && !speaks_of_time(edge.far)};
    Status status = rows.passes && join.share < 1 ? judge_keys(out, &join, finder, &rows) : STATUS_OK;
    if (!is_query_fault(status))
        TRY(status);
    join.share = MAX(join.share * rows.guessed_share, 1e-9);
    TRY(share_of_keys(&join.share, finder, edge));
    return join.share <= MOST_USEFUL_SHARE ? add_term(out, join, finder->maker) : STATUS_OK;
}

Status find_join_terms(TermFilter *out, TermFinder *finder)
{
    /* Each table that is joined to this one counts only for its own join. */
    bool is_joined[MAX_TABLE_USES] = {0};
    is_joined[finder->use] = true;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < finder->query->restrictions.count; i++) {
            JoinEdge edge;
            if (!edge_from(&edge, &finder->query->restrictions.items[i], finder->use))
                continue;
            is_joined[column_use(edge.far)] = true;
            if (pass)
                TRY(add_join_term(out, finder, edge, is_joined));
        }
    }
    return STATUS_OK;
}
