/* A condition's NOTs are pushed down to its comparisons. Each of those becomes a filter, which lets every row pass if
 * min/max can't judge the comparison, and the filters are then combined as the ANDs and ORs say.
 */
#include "querylog/filters/terms.h"

static Status translate(TermFilter *out, const TermFinder *finder, const Expr *condition, bool is_negated);

/* Counts the parts that change from row to row, and gives the last of them. */
static size_t count_varying(const Expr *expr, const Expr **last)
{
    size_t count = expr->kind == EXPR_COLUMN || expr->kind == EXPR_STAR;
    *last = count ? expr : *last;
    for (size_t i = 0; i < expr->arg_count; i++)
        count += count_varying(expr->args[i], last);
    return count;
}

static bool is_constant(const Expr *expr)
{
    const Expr *ignored = NULL;
    return !count_varying(expr, &ignored);
}

/* Whether the expression names just one column, which stands for one of this table's. */
static bool find_subject(LoggedComparison *out, const TermFinder *finder, const Expr *subject)
{
    const Expr *column = NULL;
    if (count_varying(subject, &column) != 1 || column->kind != EXPR_COLUMN ||
        !restriction_covers(finder->restriction, column_use(column)))
        return false;
    *out = (LoggedComparison){.subject = subject, .column = column};
    if (column_use(column) == finder->use) {
        out->path = (size_t)((const ColumnPath *)column->query - finder->maker.paths->items);
        return true;
    }
    for (size_t i = 0; i < finder->equals.count; i++) {
        out->path = finder->equals.items[i].path;
        if (same_column(column, finder->equals.items[i].column))
            return true;
    }
    return false;
}

static Status compare(TermFilter *out, const TermFinder *finder, const Expr *subject, ComparisonSign sign,
                      const Expr *const *values, size_t count)
{
    LoggedComparison comparison;
    TRY(filter_of_all_rows(out, finder->maker));
    for (size_t i = 0; i < count; i++)
        if (!is_constant(values[i]))
            return STATUS_OK;
    if (!find_subject(&comparison, finder, subject))
        return STATUS_OK;
    comparison.sign = sign;
    comparison.values = values;
    comparison.value_count = count;
    return comparison_filter(out, finder, comparison);
}

static Status translate_comparison(TermFilter *out, const TermFinder *finder, const Expr *condition, bool is_negated)
{
    static const struct {
        const char *name, *opposite;
        ComparisonSign sign, mirrored;
    } SIGNS[] = {{"=", "!=", SIGN_EQUAL, SIGN_EQUAL},
                 {"<", ">=", SIGN_LESS, SIGN_MORE},
                 {"<=", ">", SIGN_AT_MOST, SIGN_AT_LEAST},
                 {">", "<=", SIGN_MORE, SIGN_LESS},
                 {">=", "<", SIGN_AT_LEAST, SIGN_AT_MOST}};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++) {
        if (!expr_is_operator(condition, is_negated ? SIGNS[i].opposite : SIGNS[i].name))
            continue;
        bool is_mirrored = is_constant(condition->args[0]);
        return compare(out, finder, condition->args[is_mirrored], is_mirrored ? SIGNS[i].mirrored : SIGNS[i].sign,
                       &condition->args[!is_mirrored], 1);
    }
    return STATUS_OK;
}

static Status translate_between(TermFilter *out, const TermFinder *finder, const Expr *between, bool is_negated)
{
    TermFilter upper;
    TRY(compare(out, finder, between->args[0], is_negated ? SIGN_LESS : SIGN_AT_LEAST, &between->args[1], 1));
    TRY(compare(&upper, finder, between->args[0], is_negated ? SIGN_MORE : SIGN_AT_MOST, &between->args[2], 1));
    TRY(is_negated ? filter_add_alternatives(out, upper, finder->maker) : filter_and(out, upper, finder->maker));
    return filter_simplify(out, finder->maker);
}

/* LIKE and startswith. In T-SQL, "[" starts a class of characters. */
static Status translate_pattern(TermFilter *out, const TermFinder *finder, const Expr *test)
{
    LoggedComparison found;
    Vector pattern;
    if (!find_subject(&found, finder, test->args[0]) || found.subject != found.column || !is_constant(test->args[1]))
        return STATUS_OK;
    Status status = expr_constant(&pattern, test->args[1], finder->env, finder->maker.arena, finder->maker.error);
    if (status || pattern.type->id != TYPE_STRING || vector_is_null(&pattern, 0))
        return is_query_fault(status) ? STATUS_OK : status;
    Text text = vector_get(&pattern, 0).text;
    if (test->kind == EXPR_CALL)
        return prefix_filter(out, finder, found.path, text);
    const Expr *escape = test->arg_count > 2 ? test->args[2] : NULL;
    bool has_escape = escape && escape->kind == EXPR_LITERAL && escape->type->id == TYPE_STRING;
    size_t size = 0;
    while (size < text.size && !strchr("%_[\\", text.data[size]) &&
           !(has_escape && text.data[size] == escape->value.text.data[0]))
        size++;
    return size == text.size ? compare(out, finder, found.subject, SIGN_EQUAL, &test->args[1], 1)
                             : prefix_filter(out, finder, found.path, (Text){text.data, size});
}

static Status translate_column(TermFilter *out, const TermFinder *finder, const Expr *column, WorkloadTerm term)
{
    LoggedComparison found;
    if (column->kind != EXPR_COLUMN || column_use(column) != finder->use || !find_subject(&found, finder, column))
        return STATUS_OK;
    term.path = found.path;
    bool is_possible = term.kind == TERM_IS_NULL ? !finder->query->uses.items[finder->use].is_nullable
                                                 : finder->maker.paths->items[term.path].type->id == TYPE_BOOLEAN;
    return is_possible ? filter_of_term(out, term, finder->maker) : STATUS_OK;
}

/* Tools ask for a table's columns with WHERE 1 = 0. */
static Status translate_constant(TermFilter *out, const TermFinder *finder, const Expr *condition, bool is_negated)
{
    Vector value;
    Status status = expr_constant(&value, condition, finder->env, finder->maker.arena, finder->maker.error);
    if (!status && value.type->id == TYPE_BOOLEAN && !vector_is_null(&value, 0) &&
        vector_get(&value, 0).integer == is_negated)
        out->count = 0;
    return is_query_fault(status) ? STATUS_OK : status;
}

static Status translate_chain(TermFilter *out, const TermFinder *finder, const Expr *chain, bool is_negated)
{
    bool is_and = expr_is_operator(chain, "and") != is_negated;
    out->count = is_and;
    for (size_t i = 0; i < chain->arg_count; i++) {
        TermFilter part;
        TRY(translate(&part, finder, chain->args[i], is_negated));
        TRY(is_and ? filter_and(out, part, finder->maker) : filter_add_alternatives(out, part, finder->maker));
    }
    return filter_simplify(out, finder->maker);
}

static Status translate(TermFilter *out, const TermFinder *finder, const Expr *condition, bool is_negated)
{
    static const Value TRUTHS[] = {{.integer = 1}, {.integer = 0}};
    TRY(filter_of_all_rows(out, finder->maker));
    if (expr_is_operator(condition, "not"))
        return translate(out, finder, condition->args[0], !is_negated);
    if (expr_is_operator(condition, "and") || expr_is_operator(condition, "or"))
        return translate_chain(out, finder, condition, is_negated);
    if (is_constant(condition))
        return restriction_covers(finder->restriction, finder->use)
                   ? translate_constant(out, finder, condition, is_negated)
                   : STATUS_OK;
    if (condition->kind == EXPR_COLUMN)
        return translate_column(out, finder, condition,
                                (WorkloadTerm){.kind = TERM_VALUES, .values = &TRUTHS[is_negated], .value_count = 1});
    if (expr_is_operator(condition, "between"))
        return translate_between(out, finder, condition, is_negated);
    if (!is_negated && expr_is_operator(condition, "is null"))
        return translate_column(out, finder, condition->args[0], (WorkloadTerm){.kind = TERM_IS_NULL});
    if (!is_negated && expr_is_operator(condition, "in"))
        return compare(out, finder, condition->args[0], SIGN_EQUAL, condition->args + 1, condition->arg_count - 1);
    bool is_prefix =
        condition->kind == EXPR_CALL && condition->arg_count == 2 && !strcmp(condition->name, "startswith");
    if (!is_negated && (is_prefix || expr_is_operator(condition, "like")))
        return translate_pattern(out, finder, condition);
    return translate_comparison(out, finder, condition, is_negated);
}

Status find_terms(TermFilter *out, TermFinder *finder)
{
    TRY(filter_of_all_rows(out, finder->maker));
    for (size_t i = 0; i < finder->query->restrictions.count; i++) {
        TermFilter part;
        finder->restriction = &finder->query->restrictions.items[i];
        if (!finder->equals.count && !restriction_covers(finder->restriction, finder->use))
            continue;
        TRY(translate(&part, finder, finder->restriction->condition, false));
        TRY(filter_and(out, part, finder->maker));
    }
    return STATUS_OK;
}
