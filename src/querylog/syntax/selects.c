/* Queries, and the statements that hold one. A SELECT is divided at the keywords that start its clauses, and a clause
 * that doesn't bear on which rows are read is skipped unread.
 */
#include "querylog/syntax/reading.h"

#define CLAUSES                                                                                                   \
    "select from where prewhere group having qualify window order limit offset fetch option into returning sort " \
    "cluster distribute settings"

enum { MOST_ALIAS_COMPARISONS = 1000000, MOST_DEFINITIONS = 1000 };

static Status read_query(LoggedSelect *select, TokenSpan span);

static Status new_select(LoggedSelect **out, SyntaxReader *reader)
{
    ALLOC(*out, 1, reader->arena, reader->error);
    return STATUS_OK;
}

Status read_subquery(const LoggedSelect **out, TokenSpan span)
{
    SyntaxReader *reader = span.reader;
    LoggedSelect *select = NULL;
    /* An expression that turns out not to be understood is gone through again. Parsing its subqueries again would take
     * time that doubles with each level.
     */
    const LoggedSelect **parsed = span_is_empty(span) ? out : &reader->tokens.items[span.at].select;
    if (span_is_empty(span) || !*parsed) {
        bool has_window = reader->has_window;
        TRY(new_select(&select, reader));
        TRY(read_query(select, span));
        reader->has_window = has_window;
        *parsed = select;
    }
    *out = *parsed;
    return STATUS_OK;
}

/* Several of the keywords are also usual names of columns, so what follows them matters. */
static bool is_at_clause(TokenSpan span)
{
    Lexeme next = span_peek(span, 1);
    if (span_at(span, "group order sort cluster distribute"))
        return lexeme_is(next, "by");
    if (span_at(span, "limit offset"))
        return next.kind == LEXEME_NUMBER || next.kind == LEXEME_PLACEHOLDER || lexeme_is(next, "all (");
    if (span_at(span, "window settings"))
        return next.kind == LEXEME_WORD && lexeme_is(span_peek(span, 2), span_at(span, "window") ? "as" : "=");
    if (span_at(span, "fetch option"))
        return lexeme_is(next, "first next (");
    return !span_at(span, "from") || !span.at || !lexeme_is(span.reader->tokens.items[span.at - 1].lexeme, "distinct");
}

static TokenSpan take_clause(TokenSpan *span)
{
    TokenSpan clause = span_take_until(span, CLAUSES);
    while (!span_is_empty(*span) && !is_at_clause(*span)) {
        span_take(span);
        clause.end = span_take_until(span, CLAUSES).end;
    }
    return clause;
}

/* `x AS a`, `x a`, or T-SQL's `a = x`. */
static Status read_item(LoggedItem *item, TokenSpan span)
{
    TokenSpan rest = span;
    if (span_at_name(span) && lexeme_is(span_peek(span, 1), "=") && span_take_until(&rest, "as").end == span.end) {
        TRY(span_take_text(&item->name, &span));
        span_take(&span);
    }
    rest = span;
    TRY(read_sum(&item->expr, &rest));
    if (item->expr && item->expr->kind == EXPR_STAR)
        return STATUS_OK;
    span_accept(&rest, "as");
    if (!item->expr || rest.at + 1 < rest.end) {
        TRY(read_unknown(&item->expr, span));
        rest.at = span.end - 1;
        if (span.end < span.at + 2 || !lexeme_is(span_peek(span, rest.at - span.at - 1), "as )"))
            return STATUS_OK;
    }
    if (!span_is_empty(rest))
        return span_take_text(&item->name, &rest);
    if (!item->name && item->expr->kind == EXPR_COLUMN)
        item->name = item->expr->path.items[item->expr->path.count - 1];
    return STATUS_OK;
}

static Status read_items(LoggedSelect *select, TokenSpan span)
{
    if (span_accept(&span, "distinct all") && span_accept(&span, "on")) {
        select->blocks_filters = true;
        TRY(read_expressions(&select->others, span_take(&span)));
    }
    LexemeKind next = span_peek(span, 1).kind;
    if ((next == LEXEME_NUMBER || next == LEXEME_PLACEHOLDER || lexeme_is(span_peek(span, 1), "(")) &&
        span_accept(&span, "top")) {
        select->blocks_filters = true;
        span_take(&span);
        while (span_accept(&span, "percent with ties")) {
        }
    }
    while (!span_is_empty(span)) {
        LoggedItem item = {0};
        TokenSpan written = span_take_item(&span);
        TRY(read_item(&item, written));
        span_take_until(&written, "replace rename");
        select->blocks_filters |= item.expr->kind == EXPR_STAR && !span_is_empty(written);
        PUSH(select->items, span.reader->arena, span.reader->error, item);
    }
    return STATUS_OK;
}

static Status add_star(LoggedSelect *select, SyntaxReader *reader)
{
    LoggedItem star = {0};
    TRY(make_node(&star.expr, reader, EXPR_STAR, NULL, NULL, 0));
    PUSH(select->items, reader->arena, reader->error, star);
    return STATUS_OK;
}

/* Whether it names an item that is no plain column of that name, as `amount` may be sum(amount). */
static bool names_alias(const LoggedSelect *select, const Expr *expr)
{
    for (size_t i = 0; expr->kind == EXPR_COLUMN && expr->path.count == 1 && i < select->items.count; i++) {
        LoggedItem item = select->items.items[i];
        if (item.name && names_match(item.name, expr->path.items[0]))
            return item.expr->kind != EXPR_COLUMN ||
                   !names_match(item.expr->path.items[item.expr->path.count - 1], item.name);
    }
    bool is_found = false;
    for (size_t i = 0; !is_found && i < expr->arg_count; i++)
        is_found = names_alias(select, expr->args[i]);
    return is_found;
}

/* HAVING filters the rows of FROM only by the columns that they are grouped by, and not if there are subtotals. */
static Status read_having(LoggedSelect *select, TokenSpan clause)
{
    SyntaxReader *reader = clause.reader;
    const Expr *condition = NULL;
    ExprList terms = {0};
    TRY(read_expression(&condition, clause));
    TRY(expr_conjuncts(&terms, condition, reader->arena, reader->error));
    bool is_costly = select->items.count * (size_t)condition->node_count > MOST_ALIAS_COMPARISONS;
    for (size_t i = 0; i < terms.count; i++) {
        if (select->has_subtotals || is_costly || names_alias(select, terms.items[i]))
            PUSH(select->others, reader->arena, reader->error, terms.items[i]);
        else
            PUSH(select->filters, reader->arena, reader->error, terms.items[i]);
    }
    return STATUS_OK;
}

static Status read_clause(LoggedSelect *select, Lexeme keyword, TokenSpan clause)
{
    SyntaxReader *reader = clause.reader;
    const Expr *expr = NULL;
    if (lexeme_is(keyword, "select"))
        return read_items(select, clause);
    if (lexeme_is(keyword, "from"))
        return read_sources(&select->from, clause);
    if (lexeme_is(keyword, "having"))
        return read_having(select, clause);
    if (lexeme_is(keyword, "group")) {
        TokenSpan rest = clause;
        span_take_until(&rest, "rollup cube grouping");
        select->has_subtotals = !span_is_empty(rest);
    }
    select->blocks_filters |= select->has_subtotals || lexeme_is(keyword, "limit offset fetch qualify");
    if (lexeme_is(keyword, "where prewhere")) {
        TRY(read_expression(&expr, clause));
        PUSH(select->filters, reader->arena, reader->error, expr);
    } else if (lexeme_is(keyword, "group order sort qualify window")) {
        TRY(read_unknown(&expr, clause));
        PUSH(select->others, reader->arena, reader->error, expr);
    }
    return STATUS_OK;
}

/* The clauses may come in any order, as DuckDB's FROM comes first. */
static Status read_clauses(LoggedSelect *select, TokenSpan span)
{
    SyntaxReader *reader = span.reader;
    reader->has_window = false;
    for (take_clause(&span); !span_is_empty(span);) {
        Lexeme keyword = span_peek(span, 0);
        span_take(&span);
        TRY(read_clause(select, keyword, take_clause(&span)));
    }
    select->blocks_filters |= reader->has_window;
    return select->items.count ? STATUS_OK : add_star(select, reader);
}

static Status read_with(LoggedSelect *select, TokenSpan *span)
{
    SyntaxReader *reader = span->reader;
    while (span_accept(span, select->with.count ? "with ," : "with")) {
        LoggedDefinition definition = {0};
        span_accept(span, "recursive");
        StringList path;
        if (reader->defined.count == MOST_DEFINITIONS)
            return FAIL(reader->error, STATUS_INVALID, "its WITH defines over %d names", MOST_DEFINITIONS);
        definition.is_view = !lexeme_is(span_peek(*span, 1), "as (") && span_accept(span, "view");
        TRY(span_take_path(&path, span));
        definition.name = (LoggedName){.schema = path.count > 1 ? path.items[path.count - 2] : NULL,
                                       .name = path.items[path.count - 1]};
        TRY(read_names(&definition.columns, span));
        while (span_accept(span, "as not materialized")) {
        }
        TRY(read_subquery(&definition.select, span_take(span)));
        PUSH(select->with, reader->arena, reader->error, definition);
        PUSH(reader->defined, reader->arena, reader->error, definition);
    }
    return STATUS_OK;
}

/* Up to a UNION or the like. `* EXCEPT (a)` is not one. */
static TokenSpan take_part(TokenSpan *span)
{
    TokenSpan part = span_take_until(span, "union intersect except minus");
    while (!span_is_empty(*span) && span->at && lexeme_is(span->reader->tokens.items[span->at - 1].lexeme, "*")) {
        span_take(span);
        part.end = span_take_until(span, "union intersect except minus").end;
    }
    return part;
}

static bool has_limit(TokenSpan span)
{
    for (take_clause(&span); !span_is_empty(span) && !span_at(span, "limit offset fetch"); take_clause(&span))
        span_take(&span);
    return !span_is_empty(span);
}

static Status read_parts(LoggedSelect *select, TokenSpan span)
{
    SyntaxReader *reader = span.reader;
    TokenSpan part = take_part(&span);
    if (span_is_empty(span) && !span_at(part, "("))
        return read_clauses(select, part);
    for (;; part = take_part(&span)) {
        LoggedSelect *added = NULL;
        select->blocks_filters = has_limit(part); /* one after the last part is the whole union's */
        TRY(new_select(&added, reader));
        TRY(span_at(part, "(") ? read_query(added, span_take(&part)) : read_clauses(added, part));
        PUSH(select->parts, reader->arena, reader->error, added);
        if (span_is_empty(span))
            return STATUS_OK;
        span_take(&span);
        span_accept(&span, "all distinct");
        select->unites_by_name |= span_accept(&span, "by") && span_accept(&span, "name");
    }
}

/* T-SQL names the target again in FROM, and calls it by its alias first. */
static bool has_source(const LoggedSource *source, const char *name)
{
    for (; source->kind == SOURCE_JOIN; source = source->sides[0])
        if (has_source(source->sides[1], name))
            return true;
    return (source->alias && names_match(source->alias, name)) ||
           (source->kind == SOURCE_NAME && !source->alias && names_match(source->name.name, name));
}

/* An UPDATE or a DELETE reads what a SELECT with its FROM and WHERE would. */
static Status read_change(LoggedSelect *select, TokenSpan span)
{
    SyntaxReader *reader = span.reader;
    LoggedSource *target = NULL, *join = NULL;
    const Expr *assigned = NULL;
    if (span_accept(&span, "top"))
        span_take(&span);
    span_accept(&span, "from");
    size_t noted = reader->tables.count;
    TRY(read_source(&target, &span));
    if (!target)
        return STATUS_OK;
    if (span_accept(&span, "using"))
        TRY(read_sources(&select->from, take_clause(&span)));
    TRY(read_unknown(&assigned, take_clause(&span)));
    PUSH(select->others, reader->arena, reader->error, assigned);
    TRY(read_clauses(select, span));
    if (!select->from) {
        select->from = target;
    } else if (target->kind != SOURCE_NAME || target->alias || !has_source(select->from, target->name.name)) {
        TRY(make_join(&join, reader, target, select->from));
        select->from = join;
    } else if (reader->tables.count > noted + 1) {
        reader->tables.items[noted] = reader->tables.items[--reader->tables.count];
    }
    return STATUS_OK;
}

/* A MERGE reads all of its source, and those rows of its target that match, unless it acts on the others too. */
static Status read_merge(LoggedSelect *select, TokenSpan span)
{
    LoggedSource *target = NULL, *source = NULL, *join = NULL;
    TokenSpan into = span;
    span_take_until(&into, "into using");
    if (span_accept(&into, "into"))
        span = into;
    TRY(read_source(&target, &span));
    span_take_until(&span, "using");
    span_take(&span);
    TRY(read_source(&source, &span));
    if (!target || !source)
        return STATUS_OK;
    TRY(make_join(&join, span.reader, source, target));
    span_take_until(&span, "on");
    span_take(&span);
    TRY(read_expression(&join->on, span_take_until(&span, "when")));
    join->is_merge = join->is_preserved[0] = true;
    for (span_take_until(&span, "by"); span_accept(&span, "by"); span_take_until(&span, "by"))
        join->is_preserved[1] |= span_at(span, "source");
    select->from = join;
    return add_star(select, span.reader);
}

/* Passes over INSERT INTO t, CREATE TABLE t AS, EXPLAIN and the like, up to the query in them. */
static void skip_wrapper(TokenSpan *span)
{
    bool is_explained = span_at(*span, "explain");
    for (; !span_is_empty(*span); span_take(span)) {
        TokenSpan after = *span, inside = span_take(&after);
        if (span_at(*span, "select") || (span_at(*span, "(") && span_at_query(inside)) ||
            (span_at(*span, "with") && span_at_name(after) && !span_at(after, "no data schema")) ||
            (is_explained && span_at(*span, "update delete merge")))
            return;
    }
}

static Status read_query(LoggedSelect *select, TokenSpan span)
{
    SyntaxReader *reader = span.reader;
    size_t defined_count = reader->defined.count;
    TRY(span_enter(span));
    TRY(read_with(select, &span));
    if (!span_at(span, "select from ( values update delete merge")) {
        skip_wrapper(&span);
        TRY(read_with(select, &span));
    }
    if (span_accept(&span, "update delete"))
        TRY(read_change(select, span));
    else if (span_accept(&span, "merge"))
        TRY(read_merge(select, span));
    else
        TRY(read_parts(select, span));
    reader->defined.count = defined_count;
    reader->depth--;
    return STATUS_OK;
}

static Status read_bare_filter(LoggedSelect *select, TokenSpan span)
{
    static const LoggedSource THE_TABLE = {.kind = SOURCE_NAME, .name.name = ""};
    SyntaxReader *reader = span.reader;
    const Expr *filter = NULL;
    span_accept(&span, "where");
    TRY(read_expression(&filter, span));
    if (filter->kind == EXPR_CALL && !strcmp(filter->name, UNKNOWN_FUNCTION))
        return FAIL(reader->error, STATUS_INVALID, "it is neither a query nor a filter");
    select->from = &THE_TABLE;
    PUSH(select->filters, reader->arena, reader->error, filter);
    return add_star(select, reader);
}

Status logged_query_parse(LoggedQuery *out, Text statement, bool is_filter, Arena *arena, Error *error)
{
    TokenSpan span;
    LoggedSelect *select = NULL;
    TRY(span_of_text(&span, statement, arena, error));
    TokenSpan call = span;
    span_take_until(&call, "sp_executesql");
    if (span_accept(&call, "sp_executesql") && span_peek(call, 0).kind == LEXEME_STRING) {
        const char *text = NULL;
        TRY(span_take_text(&text, &call));
        TRY(span_of_text(&span, statement_find(text_of(text)).text, arena, error));
    }
    TRY(new_select(&select, span.reader));
    TRY(is_filter ? read_bare_filter(select, span) : read_query(select, span));
    *out = (LoggedQuery){.select = select, .tables = span.reader->tables};
    return STATUS_OK;
}
