/* What follows FROM: tables, files, functions and subqueries, and the joins between them. */
#include "sql/grammar.h"

Status parse_relation_alias(Parser *parser, Relation *relation)
{
    TRY(parse_alias(parser, &relation->alias));
    return relation->alias && parser_at(parser, "(") ? parse_name_list(parser, &relation->column_aliases) : STATUS_OK;
}

static Status parse_table_function(Parser *parser, Relation *relation)
{
    relation->kind = RELATION_FUNCTION;
    TRY(parse_lower_name(parser, &relation->name));
    TRY(parser_expect(parser, "("));
    if (!parser_at(parser, ")"))
        TRY(parse_expr_list(parser, &relation->arguments));
    return parser_expect(parser, ")");
}

/* Whether the "(" that is next encloses a query, and not tables. Either may start with a query in parentheses, and then
 * what follows that tells.
 */
static bool encloses_query(const Parser *parser)
{
    static const char *const query_words[] = {"UNION", "INTERSECT", "EXCEPT", "MINUS",
                                              "ORDER", "LIMIT",     "OFFSET", NULL};
    Parser ahead = *parser;
    if (!parser_at_query(parser))
        return parser_at_enclosed_report(parser);
    for (parser_advance(&ahead); parser_at(&ahead, "("); parser_advance(&ahead)) {
        Parser after = ahead;
        parser_skip_enclosed(&after);
        if (!parser_at(&after, ")"))
            return parser_at_any(&after, query_words);
    }
    return true;
}

static Status parse_relation_source(Parser *parser, Relation *relation)
{
    static const char *const formats[] = {"parquet .", "csv .", "json .", NULL};
    if (parser_at(parser, "(")) {
        relation->kind = RELATION_QUERY;
        return parse_enclosed_query(parser, &relation->query);
    }
    if (parser_accept(parser, "VALUES")) {
        Query *values;
        TRY(parse_values(parser, &values));
        *relation = (Relation){.kind = RELATION_QUERY, .query = values};
        return STATUS_OK;
    }
    if (parser_at_any(parser, formats) && parser_peek(parser, 2).kind == TOKEN_QUOTED_NAME) {
        relation->kind = RELATION_FILES;
        TRY(parse_lower_name(parser, &relation->name));
        parser_advance(parser);
        return parse_name(parser, &relation->table.path);
    }
    if (parser->token.kind == TOKEN_WORD && token_is(parser_peek(parser, 1), "("))
        return parse_table_function(parser, relation);
    relation->kind = RELATION_TABLE;
    TRY(parse_table_name(parser, &relation->table));
    return parse_as_of(parser, &relation->as_of);
}

static Status parse_enclosed_tables(Parser *parser, Relation *relation)
{
    const Relation *inner;
    TRY(parser_enter(parser));
    parser_advance(parser);
    TRY(parse_from(parser, &inner));
    parser_leave(parser);
    *relation = *inner;
    return parser_expect(parser, ")");
}

Status parse_relation(Parser *parser, const Relation **out)
{
    Relation *relation;
    ALLOC(relation, 1, parser->arena, parser->error);
    *out = relation;
    if (parser_at(parser, "LATERAL ("))
        return PARSE_REFUSE(parser, "LATERAL subqueries are not supported; write a join, with the condition in its ON");
    if (parser_at(parser, "(") && !encloses_query(parser)) {
        TRY(parse_enclosed_tables(parser, relation));
        return relation->alias ? STATUS_OK : parse_relation_alias(parser, relation);
    }
    TRY(parse_relation_source(parser, relation));
    if (relation->kind != RELATION_QUERY && parser_at(parser, "WITH (")) {
        parser_advance(parser);
        TRY(parse_options(parser, &relation->options));
    }
    return parse_relation_alias(parser, relation);
}

/* Joins */

/* False if no join starts here. */
static bool accept_join(Parser *parser, JoinClause *out)
{
    static const struct {
        const char *words;
        JoinKind kind;
    } joins[] = {
        {"JOIN", JOIN_INNER},
        {"INNER JOIN", JOIN_INNER},
        {"CROSS JOIN", JOIN_INNER},
        {"LEFT JOIN", JOIN_LEFT},
        {"LEFT OUTER JOIN", JOIN_LEFT},
        {"RIGHT JOIN", JOIN_RIGHT},
        {"RIGHT OUTER JOIN", JOIN_RIGHT},
        {"FULL JOIN", JOIN_FULL},
        {"FULL OUTER JOIN", JOIN_FULL},
        {"SEMI JOIN", JOIN_SEMI},
        {"LEFT SEMI JOIN", JOIN_SEMI},
        {"ANTI JOIN", JOIN_ANTI},
        {"LEFT ANTI JOIN", JOIN_ANTI},
    };
    Parser ahead = *parser;
    bool is_natural = parser_accept(&ahead, "NATURAL");
    for (size_t i = 0; i < COUNT_OF(joins); i++) {
        if (parser_accept(&ahead, joins[i].words)) {
            *out = (JoinClause){.kind = joins[i].kind, .is_natural = is_natural};
            *parser = ahead;
            return true;
        }
    }
    return false;
}

static size_t count_tables(const Relation *relation)
{
    return relation->kind == RELATION_JOIN ? count_tables(relation->join.left) + count_tables(relation->join.right) : 1;
}

/* Replaces *left by its join with join.right. */
static Status add_join(Parser *parser, const Relation **left, JoinClause join)
{
    Relation *joined;
    ALLOC(joined, 1, parser->arena, parser->error);
    join.left = *left;
    *joined = (Relation){.kind = RELATION_JOIN, .join = join};
    *left = joined;
    if (count_tables(joined) > MAX_JOINED_TABLES)
        return PARSE_REFUSE(parser, "a FROM joins at most %d tables; store a part of the join as a table",
                            MAX_JOINED_TABLES);
    return STATUS_OK;
}

/* After LATERAL: VIEW [OUTER] f(...) [view] [[AS] column, ...], or else f(...) [[AS] view[(column, ...)]]. */
static Status parse_lateral(Parser *parser, const Relation **left, bool is_view)
{
    Relation *function;
    ALLOC(function, 1, parser->arena, parser->error);
    JoinClause join = {.kind = JOIN_INNER, .right = function, .is_lateral = true};
    if (is_view && parser_accept(parser, "OUTER"))
        join.kind = JOIN_LEFT;
    TRY(parse_table_function(parser, function));
    if (!is_view)
        TRY(parse_relation_alias(parser, function));
    else if (!parser_at(parser, "AS"))
        TRY(parse_alias(parser, &function->alias));
    const char *name = NULL;
    if (is_view)
        TRY(parse_alias(parser, &name));
    while (name) {
        PUSH(function->column_aliases, parser->arena, parser->error, name);
        name = NULL;
        if (parser_accept(parser, ","))
            TRY(parse_name(parser, &name));
    }
    return add_join(parser, left, join);
}

/* Takes a LATERAL that stands before a function. */
static bool accept_lateral(Parser *parser)
{
    return parser_peek(parser, 1).kind == TOKEN_WORD && token_is(parser_peek(parser, 2), "(") &&
           parser_accept(parser, "LATERAL");
}

/* Those that follow *out. */
static Status parse_joins(Parser *parser, const Relation **out)
{
    static const char *const join_words[] = {"INNER",   "CROSS", "LEFT", "RIGHT", "FULL",
                                             "NATURAL", "SEMI",  "ANTI", NULL};
    for (JoinClause join; accept_join(parser, &join);) {
        if (accept_lateral(parser)) {
            TRY(parse_lateral(parser, out, false));
            if (join.kind != JOIN_INNER || join.is_natural || parser_at(parser, "ON") || parser_at(parser, "USING"))
                return PARSE_REFUSE(parser, "only a CROSS JOIN takes LATERAL; write LATERAL VIEW, with OUTER to keep "
                                            "the rows that give nothing, and put any condition in WHERE");
            continue;
        }
        TRY(parse_relation(parser, &join.right));
        if (join.is_natural && (parser_at(parser, "ON") || parser_at(parser, "USING")))
            return PARSE_FAIL(parser, "a NATURAL join has no ON or USING; leave one of them out");
        if (parser_accept(parser, "ON"))
            TRY(parse_expr(parser, &join.on));
        else if (parser_accept(parser, "USING"))
            TRY(parse_name_list(parser, &join.using));
        TRY(add_join(parser, out, join));
    }
    if (parser_at_any(parser, join_words))
        return PARSE_FAIL(parser, "expected JOIN, or INNER, LEFT, RIGHT, FULL, SEMI, ANTI or CROSS JOIN");
    return STATUS_OK;
}

/* As in Spark, and unlike in the standard, `a, b JOIN c` joins c with both a and b. */
Status parse_from(Parser *parser, const Relation **out)
{
    TRY(parse_relation(parser, out));
    TRY(parse_joins(parser, out));
    while (parser_accept(parser, ",")) {
        JoinClause join = {.kind = JOIN_INNER};
        if (accept_lateral(parser)) {
            TRY(parse_lateral(parser, out, false));
        } else {
            TRY(parse_relation(parser, &join.right));
            TRY(add_join(parser, out, join));
        }
        TRY(parse_joins(parser, out));
    }
    while (parser_accept(parser, "LATERAL VIEW"))
        TRY(parse_lateral(parser, out, true));
    Parser ahead = *parser;
    if (accept_join(&ahead, &(JoinClause){0}))
        return PARSE_FAIL(parser, "LATERAL VIEW comes after all the joins; to join its rows, put it in a subquery");
    return STATUS_OK;
}
