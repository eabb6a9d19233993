/* The grammar of windows. */
#include "expr/window_tree.h"

static Status push_part(Parser *parser, ExprList *list, const char *name, ExprList args)
{
    const Expr *part;
    Expr shape = {.kind = EXPR_WINDOW_PART, .name = name, .args = args.items, .arg_count = args.count};
    TRY(expr_new(&part, shape, parser->arena, parser->error));
    PUSH(*list, parser->arena, parser->error, part);
    return STATUS_OK;
}

static Status push_key(Parser *parser, ExprList *keys, bool is_sorted)
{
    static const char *const orders[2][2] = {{"ASC NULLS FIRST", "ASC NULLS LAST"},
                                             {"DESC NULLS FIRST", "DESC NULLS LAST"}};
    const Expr *key;
    TRY(parse_expr(parser, &key));
    if (!is_sorted) {
        PUSH(*keys, parser->arena, parser->error, key);
        return STATUS_OK;
    }
    bool descending = !parser_accept(parser, "ASC") && parser_accept(parser, "DESC");
    bool nulls_last = parser_accept(parser, "NULLS LAST") || (!parser_accept(parser, "NULLS FIRST") && descending);
    return push_part(parser, keys, orders[descending][nulls_last], (ExprList){.items = &key, .count = 1});
}

static Status push_keys(Parser *parser, ExprList *clauses, bool is_sorted)
{
    const char *name = is_sorted ? "ORDER BY" : "PARTITION BY";
    ExprList keys = {0};
    if (parser_accept(parser, name) || parser_accept(parser, is_sorted ? "SORT BY" : "DISTRIBUTE BY")) {
        do {
            TRY(push_key(parser, &keys, is_sorted));
        } while (parser_accept(parser, ","));
    }
    return push_part(parser, clauses, name, keys);
}

static Status push_bound(Parser *parser, ExprList *bounds)
{
    const char *unbounded = bounds->count ? "UNBOUNDED FOLLOWING" : "UNBOUNDED PRECEDING";
    if (parser_accept(parser, unbounded))
        return push_part(parser, bounds, unbounded, (ExprList){0});
    if (parser_accept(parser, "CURRENT ROW"))
        return push_part(parser, bounds, "CURRENT ROW", (ExprList){0});
    if (parser_at(parser, "UNBOUNDED"))
        return PARSE_FAIL(parser, "expected %s, since a frame's start comes before its end", unbounded);
    const Expr *offset;
    TRY(parse_expr(parser, &offset));
    const char *side = parser_at(parser, "FOLLOWING") ? "FOLLOWING" : "PRECEDING";
    if (!parser_accept(parser, side))
        return PARSE_FAIL(parser, "expected PRECEDING or FOLLOWING");
    return push_part(parser, bounds, side, (ExprList){.items = &offset, .count = 1});
}

static Status push_frame(Parser *parser, ExprList *clauses)
{
    const char *unit = parser_at(parser, "ROWS") ? "ROWS" : "RANGE";
    ExprList bounds = {0};
    if (parser_at(parser, "GROUPS"))
        return PARSE_REFUSE(parser, "a frame of GROUPS is not supported; use ROWS or RANGE");
    if (!parser_accept(parser, unit))
        return push_part(parser, clauses, unit, bounds);
    bool has_end = parser_accept(parser, "BETWEEN");
    TRY(push_bound(parser, &bounds));
    if (has_end)
        TRY(parser_expect(parser, "AND"));
    TRY(has_end ? push_bound(parser, &bounds) : push_part(parser, &bounds, "CURRENT ROW", (ExprList){0}));
    if (parser_at(parser, "EXCLUDE"))
        return PARSE_REFUSE(parser, "EXCLUDE is not supported; combine the frames before and after the row");
    return push_part(parser, clauses, unit, bounds);
}

Status parse_window(Parser *parser, const Expr **out)
{
    Expr window = {.kind = EXPR_WINDOW_PART, .name = "OVER", .place = parser->place};
    ExprList clauses = {0};
    bool is_enclosed = parser_accept(parser, "(");
    if (!is_enclosed || (parser_at_name(parser) && token_is(parser_peek(parser, 1), ")"))) {
        const char *name;
        TRY(parse_name(parser, &name));
        PUSH(window.path, parser->arena, parser->error, name);
    } else {
        TRY(push_keys(parser, &clauses, false));
        TRY(push_keys(parser, &clauses, true));
        TRY(push_frame(parser, &clauses));
    }
    if (is_enclosed && !parser_accept(parser, ")"))
        return PARSE_FAIL(parser, "expected PARTITION BY, ORDER BY, ROWS or RANGE, in this order, and then )");
    window.args = clauses.items;
    window.arg_count = clauses.count;
    return expr_new(out, window, parser->arena, parser->error);
}

Status parse_null_treatment(Parser *parser, Expr *call, ExprList *args)
{
    static const char *const with_argument[] = {"first", "first_value", "last", "last_value", "any_value"};
    Parser start = *parser;
    bool ignores = parser_accept(parser, "IGNORE NULLS");
    if (!ignores && !parser_accept(parser, "RESPECT NULLS"))
        return STATUS_OK;
    if (part_is(call, "lag") || part_is(call, "lead") || part_is(call, "nth_value")) {
        call->ignores_nulls = ignores;
        return STATUS_OK;
    }
    for (size_t i = 0; args->count == 1 && i < COUNT_OF(with_argument); i++) {
        if (!part_is(call, with_argument[i]))
            continue;
        const Expr *flag;
        TRY(expr_literal(&flag, type_of(TYPE_BOOLEAN), (Value){.integer = ignores}, parser->arena, parser->error));
        PUSH(*args, parser->arena, parser->error, flag);
        return STATUS_OK;
    }
    return PARSE_FAIL(&start, "this belongs to lag, lead and nth_value, and to first_value, last_value and any_value "
                              "of one argument");
}
