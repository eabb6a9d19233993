/* Reads an expression from the outside in. It is first divided at its ORs and ANDs, and each bracket is read by itself,
 * so whatever isn't understood spoils only the one comparison or argument that it stands in.
 */
#include "querylog/syntax/reading.h"

Status read_unknown(const Expr **out, TokenSpan span)
{
    SyntaxReader *reader = span.reader;
    ExprList parts = {0};
    while (!span_is_empty(span)) {
        Expr part = {.kind = EXPR_COLUMN};
        const Expr *node = NULL;
        TokenSpan after = span, inside = span_take(&after);
        if (span_at(span, "(") && span_at_query(inside)) {
            const LoggedSelect *select = NULL;
            TRY(read_subquery(&select, inside));
            part = (Expr){.kind = EXPR_SUBQUERY, .query = select};
            span = after;
        } else if (span_at_name(span) && !span_at(after, "(")) {
            TRY(span_take_path(&part.path, &span));
        } else {
            reader->has_window |= span_at(span, "over");
            span.at++;
            continue;
        }
        TRY(expr_new(&node, part, reader->arena, reader->error));
        PUSH(parts, reader->arena, reader->error, node);
    }
    return make_node(out, reader, EXPR_CALL, UNKNOWN_FUNCTION, parts.items, parts.count);
}

Status read_expressions(ExprList *out, TokenSpan span)
{
    while (!span_is_empty(span)) {
        const Expr *item = NULL;
        TRY(read_expression(&item, span_take_item(&span)));
        PUSH(*out, span.reader->arena, span.reader->error, item);
    }
    return STATUS_OK;
}

static Status read_product(const Expr **out, TokenSpan *span)
{
    TRY(read_operand(out, span));
    while (*out && span_at(*span, "* / % div")) {
        const char *name = span_at(*span, "*") ? "*" : span_at(*span, "/") ? "/" : span_at(*span, "%") ? "%" : "div";
        const Expr *left = *out;
        span_take(span);
        TRY(read_operand(out, span));
        if (*out)
            TRY(MAKE_NODE(out, span->reader, EXPR_OPERATOR, name, left, *out));
    }
    return STATUS_OK;
}

Status read_sum(const Expr **out, TokenSpan *span)
{
    TRY(read_product(out, span));
    while (*out && span_at(*span, "+ - ||")) {
        const char *name = span_at(*span, "+") ? "+" : span_at(*span, "-") ? "-" : "||";
        const Expr *left = *out;
        span_take(span);
        TRY(read_product(out, span));
        if (*out && *name == '|')
            TRY(MAKE_NODE(out, span->reader, EXPR_OPERATOR, name, left, *out));
        else if (*out)
            TRY(make_sum(out, span->reader, name, left, *out));
    }
    return STATUS_OK;
}

static bool is_row(const Expr *expr)
{
    return expr->kind == EXPR_CALL && !strcmp(expr->name, "struct");
}

/* (a, b) IN ((1, 2), (3, 4)) is an OR of ANDs. *out is left alone unless all the rows have one length. */
static Status make_row_list(const Expr **out, SyntaxReader *reader, ExprList list)
{
    const Expr *row = list.items[0];
    ExprList alternatives = {0};
    for (size_t i = 1; i < list.count; i++) {
        ExprList terms = {0};
        const Expr *node = NULL;
        if (!is_row(list.items[i]) || list.items[i]->arg_count != row->arg_count)
            return STATUS_OK;
        for (size_t k = 0; k < row->arg_count; k++) {
            TRY(MAKE_NODE(&node, reader, EXPR_OPERATOR, "=", row->args[k], list.items[i]->args[k]));
            PUSH(terms, reader->arena, reader->error, node);
        }
        TRY(expr_all_of(&node, terms.items, terms.count, reader->arena, reader->error));
        PUSH(alternatives, reader->arena, reader->error, node);
    }
    return make_node(out, reader, EXPR_OPERATOR, "or", alternatives.items, alternatives.count);
}

/* What follows IN, or = ANY. */
static Status read_list(const Expr **out, const Expr *value, TokenSpan *span)
{
    SyntaxReader *reader = span->reader;
    ExprList list = {0};
    TokenSpan items = *span;
    if (span_at(*span, "( ["))
        items = span_take(span);
    else
        span->at = span->end;
    if (span_at_query(items)) {
        const LoggedSelect *select = NULL;
        TRY(read_subquery(&select, items));
        return expr_new(out, (Expr){.kind = EXPR_SUBQUERY, .query = select, .args = &value, .arg_count = 1},
                        reader->arena, reader->error);
    }
    if (span_accept(&items, "array") || span_at(items, "["))
        items = span_take(&items);
    PUSH(list, reader->arena, reader->error, value);
    TRY(read_expressions(&list, items));
    *out = NULL;
    if (list.count > 1 && is_row(value))
        return make_row_list(out, reader, list);
    return list.count > 1 ? make_node(out, reader, EXPR_OPERATOR, "in", list.items, list.count) : STATUS_OK;
}

/* Takes a comparison's sign, and gives Spark's name for it; NULL when there is none. */
static const char *take_sign(TokenSpan *span)
{
    static const char *const SIGNS[][2] = {{"= ==", "="}, {"<> !=", "!="}, {"<", "<"},          {"<=", "<="},
                                           {">", ">"},    {">=", ">="},    {"like ~~", "like"}, {"ilike", "ilike"}};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (span_accept(span, SIGNS[i][0]))
            return SIGNS[i][1];
    return NULL;
}

/* <=>, or IS NOT DISTINCT FROM. */
static Status make_safe_equality(const Expr **out, SyntaxReader *reader, const Expr *left, const Expr *right)
{
    if (right->kind == EXPR_LITERAL && right->value.is_null)
        return MAKE_NODE(out, reader, EXPR_OPERATOR, "is null", left);
    return MAKE_NODE(out, reader, EXPR_OPERATOR, "=", left, right);
}

/* What follows IS [NOT]. */
static Status read_is(const Expr **out, const Expr *left, TokenSpan *span, bool *is_negated)
{
    const Expr *right = NULL;
    if (span_accept(span, "null"))
        return MAKE_NODE(out, span->reader, EXPR_OPERATOR, "is null", left);
    if (span_accept(span, "distinct") && span_accept(span, "from"))
        *is_negated = !*is_negated;
    else if (*is_negated || !span_at(*span, "true false"))
        return STATUS_OK;
    TRY(read_sum(&right, span));
    return right ? make_safe_equality(out, span->reader, left, right) : STATUS_OK;
}

/* What follows a comparison's left side. *out stays NULL if it isn't understood. */
static Status read_test(const Expr **out, const Expr *left, TokenSpan *span, bool *is_negated)
{
    const Expr *right = NULL, *high = NULL, *escape = NULL;
    bool has_is = span_accept(span, "is");
    *is_negated = span_accept(span, "not");
    if (has_is)
        return read_is(out, left, span, is_negated);
    if (span_accept(span, "in"))
        return read_list(out, left, span);
    if (span_accept(span, "between")) {
        TRY(read_sum(&right, span));
        if (right && span_accept(span, "and"))
            TRY(read_sum(&high, span));
        return high ? MAKE_NODE(out, span->reader, EXPR_OPERATOR, "between", left, right, high) : STATUS_OK;
    }
    if (span_accept(span, "<=>")) {
        TRY(read_sum(&right, span));
        return right ? make_safe_equality(out, span->reader, left, right) : STATUS_OK;
    }
    const char *sign = take_sign(span);
    if (sign && *sign == '=' && lexeme_is(span_peek(*span, 1), "(") && span_accept(span, "any some"))
        return read_list(out, left, span);
    if (sign)
        TRY(read_sum(&right, span));
    if (right && span_accept(span, "escape"))
        TRY(read_operand(&escape, span));
    const Expr *args[] = {left, right, escape};
    return right ? make_node(out, span->reader, EXPR_OPERATOR, sign, args, escape ? 3 : 2) : STATUS_OK;
}

static Status read_comparison(const Expr **out, TokenSpan span)
{
    TokenSpan rest = span;
    const Expr *left = NULL;
    bool is_negated = false, has_not = false;
    while (span_accept(&rest, "not !"))
        has_not = !has_not;
    TRY(read_sum(&left, &rest));
    *out = span_is_empty(rest) ? left : NULL;
    if (left && !*out)
        TRY(read_test(out, left, &rest, &is_negated));
    /* A word after a whole comparison starts some clause that doesn't matter here. */
    if (!*out || (!span_is_empty(rest) && !span_at_name(rest)))
        return read_unknown(out, span);
    return has_not != is_negated ? MAKE_NODE(out, span.reader, EXPR_OPERATOR, "not", *out) : STATUS_OK;
}

/* Up to an AND that belongs to no BETWEEN. */
static TokenSpan take_conjunct(TokenSpan *span)
{
    TokenSpan part = span_take_until(span, "and between");
    while (span_accept(span, "between")) {
        span_take_until(span, "and");
        span_take(span);
        part.end = span_take_until(span, "and between").end;
    }
    return part;
}

static Status read_chain(const Expr **out, TokenSpan span, bool is_or)
{
    ExprList parts = {0};
    do {
        if (is_or)
            TRY(read_chain(out, span_take_until(&span, "or"), false));
        else
            TRY(read_comparison(out, take_conjunct(&span)));
        if (!parts.count && span_is_empty(span))
            return STATUS_OK;
        PUSH(parts, span.reader->arena, span.reader->error, *out);
    } while (span_accept(&span, "and or"));
    return make_node(out, span.reader, EXPR_OPERATOR, is_or ? "or" : "and", parts.items, parts.count);
}

Status read_expression(const Expr **out, TokenSpan span)
{
    TRY(span_enter(span));
    TRY(read_chain(out, span, true));
    span.reader->depth--;
    return STATUS_OK;
}
