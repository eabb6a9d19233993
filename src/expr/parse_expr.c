/* The expression grammar, loosest first: OR, AND, NOT, predicates (IS, IN, BETWEEN, LIKE), binary operators, signs,
 * suffixes, primaries. Spark's special spellings, such as EXTRACT(f FROM x), become plain calls.
 */
#include "expr/parse_literal.h"
#include "expr/window_tree.h"

static Status parse_binary(Parser *parser, int min_level, const Expr **out);

static Status make(Parser *parser, Expr shape, const Expr **out)
{
    return expr_new(out, shape, parser->arena, parser->error);
}

/* Replaces *operand by the operator applied to it and to `second`, if that isn't NULL. */
static Status apply(Parser *parser, const char *name, const Expr **operand, const Expr *second)
{
    const Expr *args[] = {*operand, second};
    return expr_operator(operand, name, args, second ? 2 : 1, parser->arena, parser->error);
}

static Status push_expr(Parser *parser, ExprList *list)
{
    const Expr *expr;
    TRY(parse_expr(parser, &expr));
    PUSH(*list, parser->arena, parser->error, expr);
    return STATUS_OK;
}

/* An operand that stops before IN, AND and the like. */
static Status push_value(Parser *parser, ExprList *list)
{
    const Expr *expr;
    TRY(parser_enter(parser));
    TRY(parse_binary(parser, 0, &expr));
    parser_leave(parser);
    PUSH(*list, parser->arena, parser->error, expr);
    return STATUS_OK;
}

/* The next word, as a string literal. */
static Status push_word(Parser *parser, ExprList *list)
{
    const char *word;
    const Expr *expr;
    TRY(parse_name(parser, &word));
    TRY(expr_literal(&expr, type_of(TYPE_STRING), (Value){.text = text_of(word)}, parser->arena, parser->error));
    PUSH(*list, parser->arena, parser->error, expr);
    return STATUS_OK;
}

/* Expressions with commas between; with `allow_aliases`, each may have AS name. */
static Status push_list(Parser *parser, ExprList *list, bool allow_aliases)
{
    do {
        TRY(push_expr(parser, list));
        if (allow_aliases && parser_accept(parser, "AS")) {
            const Expr **last = &list->items[list->count - 1];
            Expr alias = {.kind = EXPR_ALIAS, .args = last, .arg_count = 1};
            TRY(parse_name(parser, &alias.name));
            TRY(make(parser, alias, last));
        }
    } while (parser_accept(parser, ","));
    return STATUS_OK;
}

static bool at_query_word(const Parser *parser)
{
    return parser_at(parser, "SELECT") || parser_at(parser, "WITH") ||
           (parser_at(parser, "VALUES") && !parser_at(parser, "VALUES )") && !parser_at(parser, "VALUES ,"));
}

/* A query in parentheses is a value, unless it starts a set operation. */
static bool at_query(const Parser *parser)
{
    Parser inside = *parser, after = *parser;
    for (int depth = 0; depth < MAX_EXPR_DEPTH && parser_at(&inside, "("); depth++)
        parser_advance(&inside);
    if (!at_query_word(&inside) || !parser_at(parser, "("))
        return at_query_word(parser);
    parser_skip_enclosed(&after);
    return parser_at(&after, "UNION") || parser_at(&after, "INTERSECT") || parser_at(&after, "EXCEPT") ||
           parser_at(&after, "MINUS");
}

/* After the "(". */
static Status parse_subquery(Parser *parser, Expr shape, const Expr **out)
{
    if (!parser->parse_subquery)
        return PARSE_REFUSE(parser, "a subquery can't be used here");
    size_t start = parser_offset(parser);
    shape.kind = EXPR_SUBQUERY;
    TRY(parser->parse_subquery(parser, &shape.query));
    Text text = parser_text_since(parser, start);
    shape.value.text.size = text.size;
    NEED(shape.value.text.data = arena_copy(parser->arena, text.data, text.size), parser->arena, parser->error);
    TRY(parser_expect(parser, ")"));
    return make(parser, shape, out);
}

/* ---- Calls ---- */

/* trim([BOTH | LEADING | TRAILING] [characters] FROM string). As a call, the characters come first too. */
static Status parse_trim_arguments(Parser *parser, const char **name, ExprList *args)
{
    *name = parser_accept(parser, "LEADING") ? "ltrim" : parser_accept(parser, "TRAILING") ? "rtrim" : "trim";
    parser_accept(parser, "BOTH");
    if (!parser_at(parser, "FROM"))
        TRY(push_expr(parser, args));
    return parser_accept(parser, "FROM") || parser_accept(parser, ",") ? push_expr(parser, args) : STATUS_OK;
}

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* timestampadd(DAY, 1, t), and the three-argument forms of dateadd and datediff. */
static Status parse_unit_arguments(Parser *parser, const char **name, ExprList *args)
{
    Parser start = *parser;
    TRY(push_word(parser, args));
    TRY(parser_expect(parser, ","));
    TRY(push_list(parser, args, false));
    if (args->count == 3) {
        *name = strstr(*name, "add") ? "timestampadd" : "timestampdiff";
        return STATUS_OK;
    }
    /* The first argument was a column that is named like a unit. */
    StringList path;
    TRY(parse_path(&start, &path));
    return make(parser, (Expr){.kind = EXPR_COLUMN, .path = path}, &args->items[0]);
}

static Status parse_arguments(Parser *parser, const char **name, ExprList *args)
{
    static const char *const with_units[] = {"timestampadd",  "dateadd",  "date_add",
                                             "timestampdiff", "datediff", "date_diff"};
    static const char *const with_keywords[] = {"substring", "substr", "overlay", "position"};
    if (parser_at(parser, ")"))
        return STATUS_OK;
    if (strcmp(*name, "trim") == 0)
        return parse_trim_arguments(parser, name, args);
    if (strcmp(*name, "extract") == 0 && token_is(parser_peek(parser, 1), "FROM")) {
        *name = "date_part";
        TRY(push_word(parser, args));
        parser_advance(parser);
        return push_expr(parser, args);
    }
    if (is_one_of(*name, with_units, COUNT_OF(with_units)) && time_unit_named(parser->token.text) &&
        token_is(parser_peek(parser, 1), ","))
        return parse_unit_arguments(parser, name, args);
    if (!is_one_of(*name, with_keywords, COUNT_OF(with_keywords)))
        return push_list(parser, args, strcmp(*name, "struct") == 0);
    do {
        TRY(push_value(parser, args));
    } while (parser_accept(parser, ",") || parser_accept(parser, "FROM") || parser_accept(parser, "FOR") ||
             parser_accept(parser, "PLACING") || parser_accept(parser, "IN"));
    return STATUS_OK;
}

/* After the "(". */
static Status parse_cast(Parser *parser, const char *name, const Expr **out)
{
    const Expr *operand;
    Expr cast = {.kind = EXPR_CAST, .name = name, .args = &operand, .arg_count = 1};
    TRY(parse_expr(parser, &operand));
    TRY(parser_expect(parser, "AS"));
    TRY(parse_type(parser, &cast.type));
    TRY(parser_expect(parser, ")"));
    return make(parser, cast, out);
}

/* After the "(". */
static Status parse_call(Parser *parser, const char *written_name, const Expr **out)
{
    char *name = arena_strdup(parser->arena, written_name);
    NEED(name, parser->arena, parser->error);
    for (char *c = name; *c; c++)
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c | 0x20 : *c);
    if (strcmp(name, "cast") == 0 || strcmp(name, "try_cast") == 0)
        return parse_cast(parser, name, out);
    if (strcmp(name, "exists") == 0 && at_query(parser))
        return parse_subquery(parser, (Expr){.name = name}, out);
    if ((!strcmp(name, "any") || !strcmp(name, "some") || !strcmp(name, "all")) && parser_at(parser, "SELECT"))
        return PARSE_REFUSE(parser, "ANY, SOME and ALL before a subquery are not supported; use IN or EXISTS");

    Expr call = {.kind = EXPR_CALL, .name = name, .is_distinct = parser_accept(parser, "DISTINCT")};
    ExprList args = {0};
    if (!parser_at(parser, "ALL )"))
        parser_accept(parser, "ALL");
    TRY(parse_arguments(parser, &call.name, &args));
    if (parser_at(parser, "->"))
        return PARSE_REFUSE(parser, "lambda functions are not supported");
    TRY(parse_null_treatment(parser, &call, &args));
    TRY(parser_expect(parser, ")"));
    if (parser_accept(parser, "FILTER ( WHERE")) {
        TRY(parse_expr(parser, &call.filter));
        TRY(parser_expect(parser, ")"));
    }
    TRY(parse_null_treatment(parser, &call, &args));
    if (parser_at(parser, "OVER") && parser_peek(parser, 1).kind != TOKEN_END) {
        const Expr *window;
        parser_advance(parser);
        TRY(parse_window(parser, &window));
        PUSH(args, parser->arena, parser->error, window);
        call.kind = EXPR_WINDOW;
    }
    call.args = args.items;
    call.arg_count = args.count;
    return make(parser, call, out);
}

/* ---- Primaries ---- */

/* After CASE. `CASE x WHEN v` becomes `CASE WHEN x = v`. */
static Status parse_case(Parser *parser, const Expr **out)
{
    const Expr *subject = NULL;
    ExprList args = {0};
    if (!parser_at(parser, "WHEN"))
        TRY(parse_expr(parser, &subject));
    TRY(parser_expect(parser, "WHEN"));
    do {
        const Expr *condition, *test = subject;
        TRY(parse_expr(parser, &condition));
        if (subject)
            TRY(apply(parser, "=", &test, condition));
        PUSH(args, parser->arena, parser->error, subject ? test : condition);
        TRY(parser_expect(parser, "THEN"));
        TRY(push_expr(parser, &args));
    } while (parser_accept(parser, "WHEN"));
    if (parser_accept(parser, "ELSE"))
        TRY(push_expr(parser, &args));
    TRY(parser_expect(parser, "END"));
    return make(parser, (Expr){.kind = EXPR_CASE, .args = args.items, .arg_count = args.count}, out);
}

/* After the "(": a subquery, a tuple, or one expression. */
static Status parse_parenthesized(Parser *parser, const Expr **out)
{
    if (at_query(parser))
        return parse_subquery(parser, (Expr){0}, out);
    ExprList items = {0};
    TRY(push_list(parser, &items, true));
    TRY(parser_expect(parser, ")"));
    *out = items.items[0];
    if (items.count == 1 && (*out)->kind != EXPR_ALIAS)
        return STATUS_OK;
    return make(parser, (Expr){.kind = EXPR_CALL, .name = "struct", .args = items.items, .arg_count = items.count},
                out);
}

static Status parse_primary(Parser *parser, const Expr **out)
{
    TRY(parse_literal(parser, out));
    if (*out)
        return STATUS_OK;
    if (parser_accept(parser, "("))
        return parse_parenthesized(parser, out);
    if (parser_accept(parser, "CASE"))
        return parse_case(parser, out);
    if (parser_accept(parser, "*"))
        return make(parser, (Expr){.kind = EXPR_STAR}, out);
    if (parser_accept(parser, ":")) {
        Expr parameter = {.kind = EXPR_PARAMETER};
        TRY(parse_name(parser, &parameter.name));
        return make(parser, parameter, out);
    }
    if (!parser_at_name(parser) || token_is_reserved(parser->token))
        return PARSE_FAIL(parser, "expected an expression%s",
                          parser_at_name(parser) ? " (a column named like a keyword needs backticks)" : "");
    StringList path;
    TRY(parse_path(parser, &path));
    if (path.count == 1 && parser_accept(parser, "("))
        return parse_call(parser, path.items[0], out);
    return make(parser, (Expr){.kind = parser_accept(parser, ". *") ? EXPR_STAR : EXPR_COLUMN, .path = path}, out);
}

static Status parse_suffixed(Parser *parser, const Expr **out)
{
    TextPlace place = parser->place;
    TRY(parse_primary(parser, out));
    ((Expr *)*out)->place = place; /* the node is new, and not shared yet */
    while (parser->token.kind == TOKEN_SYMBOL) {
        Expr shape = {.args = out, .arg_count = 1};
        if (parser_accept(parser, "[")) {
            const Expr *index;
            TRY(parse_expr(parser, &index));
            TRY(parser_expect(parser, "]"));
            TRY(apply(parser, "[]", out, index));
            continue;
        }
        if (parser_accept(parser, ".")) {
            shape.kind = EXPR_FIELD;
            TRY(parse_name(parser, &shape.name));
        } else if (parser_accept(parser, "::")) {
            shape.kind = EXPR_CAST;
            shape.name = "cast";
            TRY(parse_type(parser, &shape.type));
        } else {
            break;
        }
        TRY(make(parser, shape, out));
    }
    return STATUS_OK;
}

/* ---- Operators ---- */

static Status parse_signed(Parser *parser, const Expr **out)
{
    static const char *const signs[] = {"-", "+", "~"};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (!token_is(parser->token, signs[i]) || (i == 0 && parser_peek(parser, 1).kind == TOKEN_NUMBER))
            continue;
        parser_advance(parser);
        TRY(parser_enter(parser));
        TRY(parse_signed(parser, out));
        parser_leave(parser);
        return apply(parser, signs[i], out, NULL);
    }
    return parse_suffixed(parser, out);
}

typedef struct {
    const char *written, *name;
    int level; /* higher binds tighter */
} BinaryOperator;

static const BinaryOperator *binary_operator(Token token)
{
    static const BinaryOperator operators[] = {
        {"=", "=", 0},   {"==", "=", 0},  {"<>", "!=", 0},   {"!=", "!=", 0}, {"<", "<", 0},     {"<=", "<=", 0},
        {"!>", "<=", 0}, {">", ">", 0},   {">=", ">=", 0},   {"!<", ">=", 0}, {"<=>", "<=>", 0}, {"|", "|", 1},
        {"^", "^", 2},   {"&", "&", 3},   {"<<", "<<", 4},   {">>", ">>", 4}, {">>>", ">>>", 4}, {"+", "+", 5},
        {"-", "-", 5},   {"||", "||", 5}, {"DIV", "div", 6}, {"*", "*", 6},   {"/", "/", 6},     {"%", "%", 6},
    };
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (token_is(token, operators[i].written))
            return &operators[i];
    return NULL;
}

static Status parse_binary(Parser *parser, int min_level, const Expr **out)
{
    TRY(parse_signed(parser, out));
    while ((*out)->kind != EXPR_STAR) {
        const BinaryOperator *found = binary_operator(parser->token);
        if (!found || found->level < min_level)
            break;
        const Expr *right;
        parser_advance(parser);
        TRY(parse_binary(parser, found->level + 1, &right));
        TRY(apply(parser, found->name, out, right));
    }
    return STATUS_OK;
}

/* ---- Predicates. Each replaces *operand by the test on it. ---- */

/* After IS. */
static Status parse_is(Parser *parser, const Expr **operand)
{
    bool is_negated = parser_accept(parser, "NOT");
    const Expr *other;
    if (parser_accept(parser, "NULL") || parser_accept(parser, "UNKNOWN")) {
        TRY(apply(parser, "is null", operand, NULL));
    } else if (parser_at(parser, "TRUE") || parser_at(parser, "FALSE")) {
        TRY(parse_literal(parser, &other));
        TRY(apply(parser, "<=>", operand, other));
    } else if (parser_accept(parser, "DISTINCT FROM")) {
        is_negated = !is_negated;
        TRY(parse_binary(parser, 0, &other));
        TRY(apply(parser, "<=>", operand, other));
    } else {
        return PARSE_FAIL(parser, "expected NULL, TRUE, FALSE or DISTINCT FROM");
    }
    return is_negated ? apply(parser, "not", operand, NULL) : STATUS_OK;
}

/* After IN. */
static Status parse_in(Parser *parser, const Expr **operand)
{
    TRY(parser_expect(parser, "("));
    if (at_query(parser))
        return parse_subquery(parser, (Expr){.args = operand, .arg_count = 1}, operand);
    ExprList args = {0};
    PUSH(args, parser->arena, parser->error, *operand);
    TRY(push_list(parser, &args, false));
    TRY(parser_expect(parser, ")"));
    return expr_operator(operand, "in", args.items, args.count, parser->arena, parser->error);
}

/* After BETWEEN, LIKE or ILIKE: an operand, and then `keyword` and another. */
static Status parse_ternary(Parser *parser, const char *name, const char *keyword, bool is_optional,
                            const Expr **operand)
{
    ExprList args = {0};
    PUSH(args, parser->arena, parser->error, *operand);
    TRY(push_value(parser, &args));
    if (!is_optional || parser_at(parser, keyword)) {
        TRY(parser_expect(parser, keyword));
        TRY(push_value(parser, &args));
    }
    return expr_operator(operand, name, args.items, args.count, parser->arena, parser->error);
}

/* After LIKE ANY ( or LIKE ALL (. A NOT applies to each pattern. */
static Status parse_patterns(Parser *parser, const char *name, const char *joiner, bool is_negated,
                             const Expr **operand)
{
    ExprList tests = {0};
    TRY(push_list(parser, &tests, false));
    TRY(parser_expect(parser, ")"));
    for (size_t i = 0; i < tests.count; i++) {
        const Expr *pattern = tests.items[i];
        tests.items[i] = *operand;
        TRY(apply(parser, name, &tests.items[i], pattern));
        if (is_negated)
            TRY(apply(parser, "not", &tests.items[i], NULL));
    }
    *operand = tests.items[0];
    return tests.count == 1 ? STATUS_OK
                            : expr_operator(operand, joiner, tests.items, tests.count, parser->arena, parser->error);
}

static Status parse_predicate(Parser *parser, const Expr **out)
{
    TRY(parse_binary(parser, 0, out));
    if (parser->token.kind != TOKEN_WORD)
        return STATUS_OK;
    if (parser_accept(parser, "IS"))
        return parse_is(parser, out);
    Parser start = *parser;
    bool is_negated = parser_accept(parser, "NOT");
    const char *like = parser_accept(parser, "LIKE") ? "like" : parser_accept(parser, "ILIKE") ? "ilike" : NULL;
    if (like) {
        bool is_all = parser_accept(parser, "ALL (");
        if (is_all || parser_accept(parser, "ANY (") || parser_accept(parser, "SOME ("))
            return parse_patterns(parser, like, is_all ? "and" : "or", is_negated, out);
        TRY(parse_ternary(parser, like, "ESCAPE", true, out));
    } else if (parser_accept(parser, "IN")) {
        TRY(parse_in(parser, out));
    } else if (parser_accept(parser, "BETWEEN")) {
        TRY(parse_ternary(parser, "between", "AND", false, out));
    } else if (parser_accept(parser, "RLIKE") || parser_accept(parser, "REGEXP")) {
        const Expr *pattern;
        TRY(parse_binary(parser, 0, &pattern));
        TRY(apply(parser, "rlike", out, pattern));
    } else {
        *parser = start;
        return STATUS_OK;
    }
    return is_negated ? apply(parser, "not", out, NULL) : STATUS_OK;
}

static Status parse_not(Parser *parser, const Expr **out)
{
    if (!parser_accept(parser, "NOT") && !parser_accept(parser, "!"))
        return parse_predicate(parser, out);
    TRY(parser_enter(parser));
    TRY(parse_not(parser, out));
    parser_leave(parser);
    return apply(parser, "not", out, NULL);
}

/* A chain becomes one node, however long it is. */
static Status parse_chain(Parser *parser, bool is_or, const Expr **out)
{
    const char *name = is_or ? "or" : "and";
    ExprList terms = {0};
    do {
        TRY(is_or ? parse_chain(parser, false, out) : parse_not(parser, out));
        if (!terms.count && !token_is(parser->token, name))
            return STATUS_OK;
        PUSH(terms, parser->arena, parser->error, *out);
    } while (parser_accept(parser, name));
    return expr_operator(out, name, terms.items, terms.count, parser->arena, parser->error);
}

Status parse_expr(Parser *parser, const Expr **out)
{
    TRY(parser_enter(parser));
    TRY(parse_chain(parser, true, out));
    parser_leave(parser);
    return STATUS_OK;
}

Status expr_parse(const Expr **out, Text text, Arena *arena, Error *error)
{
    Parser parser = parser_on(text, arena, error);
    TRY(parse_expr(&parser, out));
    return parser.token.kind == TOKEN_END ? STATUS_OK : PARSE_FAIL(&parser, "expected the end of the expression");
}
