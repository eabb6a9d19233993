/* SELECT, VALUES, set operations and WITH. Only a SELECT is given an ORDER BY, a LIMIT or an OFFSET: any other query
 * that has them becomes SELECT * FROM (query).
 */
#include "expr/window_tree.h"
#include "sql/grammar.h"

static const char *const query_engine_words[] = {"PIVOT", "UNPIVOT", "TABLESAMPLE", NULL};
static const char *const grouping_set_words[] = {"ROLLUP (",    "CUBE (",    "GROUPING SETS",
                                                 "WITH ROLLUP", "WITH CUBE", NULL};
static const char *const shuffle_words[] = {"SORT BY", "CLUSTER BY", "DISTRIBUTE BY", NULL};

static Status refuse_for_query_engine(const Parser *parser, const char *what)
{
    return PARSE_REFUSE(parser,
                        "%s not supported; run the query in DuckDB and feed in its result: COPY (SELECT ...) TO "
                        "'rows.parquet' there, then read parquet.`rows.parquet` here, or bind it as an Arrow stream",
                        what);
}

bool parser_at_query(const Parser *parser)
{
    static const char *const first_words[] = {"SELECT", "VALUES", "WITH", "TABLE", NULL};
    Parser ahead = *parser;
    for (int depth = 0; depth < MAX_EXPR_DEPTH && parser_at(&ahead, "("); depth++)
        parser_advance(&ahead);
    if (!parser_at_any(&ahead, first_words))
        return false;
    /* A list of columns may start with one of those words. */
    parser_advance(&ahead);
    return !parser_at(&ahead, ",") && !parser_at(&ahead, ")");
}

static Status select_all_from(Parser *parser, Relation relation, Query **out)
{
    Relation *from;
    Query *query;
    SelectItem star = {0};
    ALLOC(from, 1, parser->arena, parser->error);
    ALLOC(query, 1, parser->arena, parser->error);
    *from = relation;
    *query = (Query){.kind = QUERY_SELECT, .select.from = from};
    TRY(expr_new(&star.expr, (Expr){.kind = EXPR_STAR}, parser->arena, parser->error));
    PUSH(query->select.items, parser->arena, parser->error, star);
    *out = query;
    return STATUS_OK;
}

static Status wrap_in_select(Parser *parser, Query **query)
{
    return select_all_from(parser, (Relation){.kind = RELATION_QUERY, .query = *query}, query);
}

static Status parse_row(Parser *parser, ExprList *row)
{
    Parser start = *parser;
    if (parser_at(parser, "(") && !parser_at_query(parser)) {
        parser_advance(parser);
        TRY(parse_expr_list(parser, row));
        TRY(parser_expect(parser, ")"));
        bool continues = parser->token.kind == TOKEN_SYMBOL && !parser_at(parser, ",") && !parser_at(parser, ")") &&
                         !parser_at(parser, ";");
        if (row->count > 1 || !continues)
            return STATUS_OK;
        *parser = start; /* VALUES (1) + 2 */
        *row = (ExprList){0};
    }
    const Expr *value;
    TRY(parse_expr(parser, &value));
    PUSH(*row, parser->arena, parser->error, value);
    return STATUS_OK;
}

Status parse_values(Parser *parser, Query **out)
{
    Query *query;
    ALLOC(query, 1, parser->arena, parser->error);
    query->kind = QUERY_VALUES;
    do {
        Parser start = *parser;
        ExprList row = {0};
        TRY(parse_row(parser, &row));
        if (query->rows.count && row.count != query->rows.items[0].count)
            return PARSE_FAIL(&start, "this row has %zu values, and the first has %zu", row.count,
                              query->rows.items[0].count);
        PUSH(query->rows, parser->arena, parser->error, row);
    } while (parser_accept(parser, ","));
    *out = query;
    return STATUS_OK;
}

static Status parse_report_as_query(Parser *parser, const Query **out)
{
    Relation relation = {.kind = RELATION_REPORT};
    Query *query;
    TRY(parse_report(parser, &relation.report));
    TRY(select_all_from(parser, relation, &query));
    *out = query;
    return STATUS_OK;
}

Status parse_enclosed_query(Parser *parser, const Query **out)
{
    bool is_report = parser_at_enclosed_report(parser);
    TRY(parser_expect(parser, "("));
    TRY(is_report ? parse_report_as_query(parser, out) : parse_query(parser, out));
    return parser_expect(parser, ")");
}

static Status parse_select_item(Parser *parser, SelectItem *item)
{
    if (parser_at(parser, "FROM"))
        return PARSE_FAIL(parser, "expected an expression or * before FROM");
    TRY(parse_expr(parser, &item->expr));
    if (item->expr->kind == EXPR_CALL && parser_at(parser, "AS (")) {
        parser_advance(parser);
        return parse_name_list(parser, &item->aliases);
    }
    if (item->expr->kind != EXPR_STAR)
        return parse_alias(parser, &item->alias);
    if (!parser_at(parser, "EXCEPT ("))
        return STATUS_OK;
    parser_advance(parser);
    return parse_name_list(parser, &item->except);
}

static Status parse_group_by(Parser *parser, Select *select)
{
    if (!parser_at_any(parser, grouping_set_words)) {
        select->group_by_all = parser_accept(parser, "ALL");
        if (!select->group_by_all)
            TRY(parse_expr_list(parser, &select->group_by));
    }
    return parser_at_any(parser, grouping_set_words) ? refuse_for_query_engine(parser, "grouping sets are") : STATUS_OK;
}

static Status parse_window_clause(Parser *parser, ExprList *windows)
{
    if (!parser_accept(parser, "WINDOW"))
        return STATUS_OK;
    do {
        Parser start = *parser;
        const Expr *window;
        Expr named = {.kind = EXPR_ALIAS, .args = &window, .arg_count = 1};
        TRY(parse_name(parser, &named.name));
        for (size_t i = 0; i < windows->count; i++)
            if (names_match(windows->items[i]->name, named.name))
                return PARSE_FAIL(&start, "WINDOW names %s twice", named.name);
        TRY(parser_expect(parser, "AS"));
        TRY(parse_window(parser, &window));
        TRY(expr_new(&window, named, parser->arena, parser->error));
        PUSH(*windows, parser->arena, parser->error, window);
    } while (parser_accept(parser, ","));
    return STATUS_OK;
}

static Status parse_select(Parser *parser, Query **out)
{
    ALLOC(*out, 1, parser->arena, parser->error);
    (*out)->kind = QUERY_SELECT;
    Select *select = &(*out)->select;
    select->distinct = parser_accept(parser, "DISTINCT");
    if (!select->distinct)
        parser_accept(parser, "ALL");
    do {
        SelectItem item = {0};
        TRY(parse_select_item(parser, &item));
        PUSH(select->items, parser->arena, parser->error, item);
    } while (parser_accept(parser, ","));
    if (parser_accept(parser, "FROM"))
        TRY(parse_from(parser, &select->from));
    if (parser_accept(parser, "WHERE"))
        TRY(parse_expr(parser, &select->where));
    if (parser_accept(parser, "GROUP BY"))
        TRY(parse_group_by(parser, select));
    if (parser_accept(parser, "HAVING"))
        TRY(parse_expr(parser, &select->having));
    TRY(parse_window_clause(parser, &select->windows));
    if (parser_accept(parser, "QUALIFY"))
        TRY(parse_expr(parser, &select->qualify));
    return parse_window_clause(parser, &select->windows);
}

/* One operand of UNION, INTERSECT or EXCEPT. */
static Status parse_term(Parser *parser, Query **out)
{
    Relation relation = {.kind = RELATION_QUERY};
    if (parser_accept(parser, "SELECT"))
        return parse_select(parser, out);
    if (parser_accept(parser, "VALUES")) {
        TRY(parse_values(parser, out));
        relation.query = *out;
        TRY(parse_relation_alias(parser, &relation));
        return relation.alias ? select_all_from(parser, relation, out) : STATUS_OK;
    }
    if (parser_accept(parser, "TABLE")) {
        relation.kind = RELATION_TABLE;
        TRY(parse_table_name(parser, &relation.table));
    } else if (parser_at(parser, "(")) {
        TRY(parse_enclosed_query(parser, &relation.query));
    } else {
        return PARSE_FAIL(parser, "expected a query: SELECT, VALUES or WITH");
    }
    return select_all_from(parser, relation, out);
}

/* After UNION, INTERSECT or EXCEPT. */
static bool accept_all(Parser *parser)
{
    return !parser_accept(parser, "DISTINCT") && parser_accept(parser, "ALL");
}

/* Replaces *query by `kind` of it and `next`. That is one more level, which the caller leaves. */
static Status combine(Parser *parser, Query **query, QueryKind kind, bool keeps_repeats, const Query *next)
{
    Query *both;
    TRY(parser_enter(parser));
    ALLOC(both, 1, parser->arena, parser->error);
    *both = (Query){.kind = kind, .keeps_repeats = keeps_repeats};
    PUSH(both->parts, parser->arena, parser->error, *query);
    PUSH(both->parts, parser->arena, parser->error, next);
    *query = both;
    return STATUS_OK;
}

static Status parse_intersection(Parser *parser, Query **out)
{
    int depth = parser->depth;
    TRY(parse_term(parser, out));
    while (parser_accept(parser, "INTERSECT")) {
        bool keeps_repeats = accept_all(parser);
        Query *next;
        TRY(parse_term(parser, &next));
        TRY(combine(parser, out, QUERY_INTERSECT, keeps_repeats, next));
    }
    parser->depth = depth;
    return STATUS_OK;
}

static Status make_distinct(Parser *parser, Query **query)
{
    TRY(wrap_in_select(parser, query));
    (*query)->select.distinct = true;
    return STATUS_OK;
}

/* UNION and EXCEPT apply from left to right, after INTERSECT. A run of UNIONs drops its repeats once, at its end. */
static Status parse_set_operations(Parser *parser, Query **out)
{
    static const char *const words[] = {"UNION", "EXCEPT", "MINUS", NULL};
    int depth = parser->depth;
    bool must_drop_repeats = false;
    TRY(parse_intersection(parser, out));
    while (parser_at_any(parser, words)) {
        QueryKind kind = parser_at(parser, "UNION") ? QUERY_UNION : QUERY_EXCEPT;
        parser_advance(parser);
        bool keeps_repeats = accept_all(parser);
        Query *next;
        TRY(parse_intersection(parser, &next));
        bool drops_repeats = kind == QUERY_UNION && !keeps_repeats;
        if (must_drop_repeats && !drops_repeats)
            TRY(make_distinct(parser, out));
        must_drop_repeats = drops_repeats;
        if (kind == QUERY_UNION && (*out)->kind == QUERY_UNION)
            PUSH((*out)->parts, parser->arena, parser->error, next);
        else
            TRY(combine(parser, out, kind, keeps_repeats, next));
    }
    parser->depth = depth;
    return must_drop_repeats ? make_distinct(parser, out) : STATUS_OK;
}

static Status parse_order_by(Parser *parser, OrderList *out)
{
    do {
        OrderItem item = {0};
        TRY(parse_expr(parser, &item.expr));
        item.descending = !parser_accept(parser, "ASC") && parser_accept(parser, "DESC");
        item.nulls_last =
            parser_accept(parser, "NULLS LAST") || (!parser_accept(parser, "NULLS FIRST") && item.descending);
        PUSH(*out, parser->arena, parser->error, item);
    } while (parser_accept(parser, ","));
    return STATUS_OK;
}

static Status parse_order_and_limit(Parser *parser, Query **query)
{
    static const char *const words[] = {"ORDER BY", "LIMIT", "OFFSET", NULL};
    if (parser_at_any(parser, query_engine_words))
        return refuse_for_query_engine(parser, "this clause is");
    if (parser_at_any(parser, shuffle_words))
        return PARSE_REFUSE(parser, "this clause is not supported in a query; use ORDER BY, or put CLUSTER BY before "
                                    "the AS of a CREATE TABLE");
    if (!parser_at_any(parser, words))
        return STATUS_OK;
    if ((*query)->kind != QUERY_SELECT)
        TRY(wrap_in_select(parser, query));
    if (parser_accept(parser, "ORDER BY"))
        TRY(parse_order_by(parser, &(*query)->order_by));
    TRY(parse_window_clause(parser, &(*query)->select.windows));
    if (parser_accept(parser, "LIMIT") && !parser_accept(parser, "ALL"))
        TRY(parse_expr(parser, &(*query)->limit));
    return parser_accept(parser, "OFFSET") ? parse_expr(parser, &(*query)->offset) : STATUS_OK;
}

Status parse_with(Parser *parser, NamedQueryList *out)
{
    if (parser_at(parser, "RECURSIVE") && !parser_at(parser, "RECURSIVE AS"))
        return refuse_for_query_engine(parser, "recursive queries are");
    do {
        Parser start = *parser;
        NamedQuery named = {0};
        TRY(parse_name(parser, &named.name));
        for (size_t i = 0; i < out->count; i++)
            if (names_match(out->items[i].name, named.name))
                return PARSE_FAIL(&start, "WITH names %s twice", named.name);
        if (parser_at(parser, "(") && !parser_at_query(parser))
            TRY(parse_name_list(parser, &named.columns));
        parser_accept(parser, "AS");
        TRY(parse_enclosed_query(parser, &named.query));
        PUSH(*out, parser->arena, parser->error, named);
    } while (parser_accept(parser, ","));
    return STATUS_OK;
}

Status parse_query(Parser *parser, const Query **out)
{
    NamedQueryList with = {0};
    Query *query;
    TRY(parser_enter(parser));
    if (parser_accept(parser, "WITH"))
        TRY(parse_with(parser, &with));
    TRY(parse_set_operations(parser, &query));
    TRY(parse_order_and_limit(parser, &query));
    parser_leave(parser);
    query->with = with;
    *out = query;
    return STATUS_OK;
}
