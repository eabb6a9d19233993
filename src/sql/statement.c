/* Splits a script into statements and picks each one's rule. The statements about the session itself are here too. */
#include <stdio.h>

#include "sql/grammar.h"

static bool at_end(const Parser *parser)
{
    return parser->token.kind == TOKEN_END || parser_at(parser, ";");
}

static Status parse_explain(Parser *parser, Statement *out)
{
    if (!parser_accept(parser, "EXTENDED") && !parser_accept(parser, "FORMATTED"))
        parser_accept(parser, "COST");
    return parse_query(parser, &out->query);
}

static Status parse_drop(Parser *parser, Statement *out)
{
    out->if_exists = parser_accept(parser, "IF EXISTS");
    TRY(parse_table_name(parser, &out->table));
    parser_accept(parser, "PURGE");
    return STATUS_OK;
}

static Status parse_lone_table(Parser *parser, Statement *out)
{
    parser_accept(parser, "TABLE");
    return parse_table_name(parser, &out->table);
}

static Status parse_show_create(Parser *parser, Statement *out)
{
    return parse_table_name(parser, &out->table);
}

static Status parse_show_properties(Parser *parser, Statement *out)
{
    TRY(parse_table_name(parser, &out->table));
    if (!parser_accept(parser, "("))
        return STATUS_OK;
    TRY(parse_option_key(parser, &out->key));
    return parser_expect(parser, ")");
}

static Status parse_show_partitions(Parser *parser, Statement *out)
{
    TRY(parse_table_name(parser, &out->table));
    return parser_accept(parser, "PARTITION") ? parse_options(parser, &out->partition) : STATUS_OK;
}

static Status parse_pattern(Parser *parser, Statement *out)
{
    if (parser_accept(parser, "LIKE") || parser->token.kind == TOKEN_STRING)
        return parse_string(parser, &out->pattern);
    return STATUS_OK;
}

static Status parse_show_tables(Parser *parser, Statement *out)
{
    if (parser_accept(parser, "IN") || parser_accept(parser, "FROM"))
        TRY(parse_name(parser, &out->table.schema));
    return parse_pattern(parser, out);
}

static Status parse_create_schema(Parser *parser, Statement *out)
{
    out->if_not_exists = parser_accept(parser, "IF NOT EXISTS");
    return parse_name(parser, &out->table.schema);
}

static Status parse_schema_name(Parser *parser, Statement *out)
{
    return parse_name(parser, &out->table.schema);
}

static Status parse_create_view(Parser *parser, Statement *out)
{
    CreateView *create = &out->create_view;
    TRY(parse_name(parser, &create->view.name));
    if (parser_at(parser, "("))
        TRY(parse_name_list(parser, &create->view.columns));
    TRY(parser_expect(parser, "AS"));
    size_t start = parser_offset(parser);
    TRY(parse_query(parser, &create->view.query));
    create->query_text = parser_text_since(parser, start);
    return STATUS_OK;
}

static Status parse_replace_view(Parser *parser, Statement *out)
{
    out->create_view.or_replace = true;
    return parse_create_view(parser, out);
}

static Status refuse_stored_view(Parser *parser, Statement *out)
{
    (void)out;
    return PARSE_REFUSE(parser, "views are not stored; use CREATE TEMP VIEW, which lasts for the session");
}

/* Keys and values of settings need no quotes: this takes the text as written, up to `stop` or the statement's end. */
static Status parse_bare_text(Parser *parser, const char *stop, const char **out)
{
    Parser first = *parser;
    size_t start = parser_offset(parser), token_count = 0;
    for (; !at_end(parser) && !parser_at(parser, stop); token_count++) {
        if (parser->token.kind == TOKEN_UNCLOSED)
            return PARSE_FAIL(parser, "expected the end of the statement");
        parser_advance(parser);
    }
    if (token_count == 1 && first.token.kind == TOKEN_STRING)
        return parse_string(&first, out);
    if (token_count == 1 && first.token.kind == TOKEN_QUOTED_NAME)
        return parse_name(&first, out);
    Text text = token_count ? parser_text_since(parser, start) : text_of("");
    NEED(*out = arena_copy(parser->arena, text.data, text.size), parser->arena, parser->error);
    return STATUS_OK;
}

static Status parse_setting_key(Parser *parser, const char **out)
{
    Parser start = *parser;
    TRY(parse_bare_text(parser, "=", out));
    if (!**out || strpbrk(*out, " \t\r\n"))
        return PARSE_FAIL(&start, "expected a setting's key, as in SET key = value; or RESET key;");
    return STATUS_OK;
}

static Status parse_set(Parser *parser, Statement *out)
{
    out->set.verbose = parser_accept(parser, "- v");
    if (out->set.verbose || at_end(parser))
        return STATUS_OK;
    if (parser_accept(parser, "TIME ZONE")) {
        out->set.key = "spark.sql.session.timeZone";
        return parse_string(parser, &out->set.value);
    }
    TRY(parse_setting_key(parser, &out->set.key));
    return parser_accept(parser, "=") ? parse_bare_text(parser, ";", &out->set.value) : STATUS_OK;
}

static Status parse_reset(Parser *parser, Statement *out)
{
    return at_end(parser) ? STATUS_OK : parse_setting_key(parser, &out->key);
}

/* The first that matches is taken, so a verb comes after the longer ones that start with it. */
static const struct {
    const char *verb;
    StatementKind kind;
    Status (*parse)(Parser *parser, Statement *out);
} rules[] = {
    {"ALTER TABLE", STATEMENT_ALTER_TABLE, parse_alter_table},
    {"CONVERT TO DELTA", STATEMENT_CONVERT, parse_convert},
    {"COPY INTO", STATEMENT_COPY_INTO, parse_copy_into},
    {"CREATE TABLE", STATEMENT_CREATE_TABLE, parse_create_table},
    {"CREATE EXTERNAL TABLE", STATEMENT_CREATE_TABLE, parse_create_table},
    {"CREATE OR REPLACE TABLE", STATEMENT_CREATE_TABLE, parse_create_or_replace_table},
    {"CREATE SCHEMA", STATEMENT_CREATE_SCHEMA, parse_create_schema},
    {"CREATE DATABASE", STATEMENT_CREATE_SCHEMA, parse_create_schema},
    {"CREATE TEMP VIEW", STATEMENT_CREATE_VIEW, parse_create_view},
    {"CREATE TEMPORARY VIEW", STATEMENT_CREATE_VIEW, parse_create_view},
    {"CREATE OR REPLACE TEMP VIEW", STATEMENT_CREATE_VIEW, parse_replace_view},
    {"CREATE OR REPLACE TEMPORARY VIEW", STATEMENT_CREATE_VIEW, parse_replace_view},
    {"CREATE VIEW", STATEMENT_CREATE_VIEW, refuse_stored_view},
    {"CREATE OR REPLACE VIEW", STATEMENT_CREATE_VIEW, refuse_stored_view},
    {"DELETE", STATEMENT_DELETE, parse_delete},
    {"DESCRIBE", STATEMENT_DESCRIBE, parse_describe},
    {"DESC", STATEMENT_DESCRIBE, parse_describe},
    {"DROP TABLE", STATEMENT_DROP_TABLE, parse_drop},
    {"DROP VIEW", STATEMENT_DROP_VIEW, parse_drop},
    {"EXPLAIN", STATEMENT_EXPLAIN, parse_explain},
    {"INSERT", STATEMENT_INSERT, parse_insert},
    {"MERGE", STATEMENT_MERGE, parse_merge},
    {"OPTIMIZE", STATEMENT_OPTIMIZE, parse_optimize},
    {"REFRESH", STATEMENT_REFRESH, parse_lone_table},
    {"REORG", STATEMENT_REORG, parse_reorg},
    {"REPLACE TABLE", STATEMENT_CREATE_TABLE, parse_replace_table},
    {"RESET", STATEMENT_RESET, parse_reset},
    {"RESTORE", STATEMENT_RESTORE, parse_restore},
    {"SET", STATEMENT_SET, parse_set},
    {"SHOW CREATE TABLE", STATEMENT_SHOW_CREATE, parse_show_create},
    {"SHOW PARTITIONS", STATEMENT_SHOW_PARTITIONS, parse_show_partitions},
    {"SHOW TABLES", STATEMENT_SHOW_TABLES, parse_show_tables},
    {"SHOW SCHEMAS", STATEMENT_SHOW_SCHEMAS, parse_pattern},
    {"SHOW DATABASES", STATEMENT_SHOW_SCHEMAS, parse_pattern},
    {"SHOW TBLPROPERTIES", STATEMENT_SHOW_PROPERTIES, parse_show_properties},
    {"TRUNCATE", STATEMENT_TRUNCATE, parse_lone_table},
    {"UPDATE", STATEMENT_UPDATE, parse_update},
    {"USE SCHEMA", STATEMENT_USE, parse_schema_name},
    {"USE DATABASE", STATEMENT_USE, parse_schema_name},
    {"USE", STATEMENT_USE, parse_schema_name},
    {"VACUUM", STATEMENT_VACUUM, parse_vacuum},
    {"MAINTAIN", STATEMENT_MAINTAIN, parse_maintain},
    {"ADVISE", STATEMENT_ADVISE, parse_advise},
    {"ANALYZE", STATEMENT_ANALYZE, parse_analyze},
    {"CHECK", STATEMENT_CHECK, parse_check},
    {"FSCK", STATEMENT_REPAIR, parse_repair},
    {"GENERATE", STATEMENT_GENERATE, parse_generate},
};

/* Lists the verbs whose first word is the one written, or nearly. */
static Status fail_unknown_verb(Parser *parser)
{
    char written[24];
    Buffer *verbs;
    bool is_known = false;
    TRY(buffer_in(&verbs, parser->arena, parser->error));
    (void)snprintf(written, sizeof written, "%.*s", TEXT_ARG(parser->token.text));
    for (size_t i = 0; i <= COUNT_OF(rules); i++) {
        if (i < COUNT_OF(rules) && rules[i].parse == refuse_stored_view)
            continue;
        const char *verb = i < COUNT_OF(rules) ? rules[i].verb : "SELECT";
        char first_word[24];
        (void)snprintf(first_word, sizeof first_word, "%.*s", (int)strcspn(verb, " "), verb);
        is_known |= names_match(written, first_word);
        if (name_is_misspelling(written, first_word))
            buffer_printf(verbs, "%s%s", verbs->size ? " or " : "", verb);
    }
    if (is_known)
        return PARSE_FAIL(parser, "Shoal has no such statement, only %.*s", TEXT_ARG(buffer_view(verbs)));
    if (verbs->size)
        return PARSE_FAIL(parser, "unknown statement; did you mean %.*s?", TEXT_ARG(buffer_view(verbs)));
    return PARSE_FAIL(parser, "expected a statement, such as SELECT, CREATE TABLE, INSERT, OPTIMIZE, DESCRIBE or SET");
}

/* A WITH before a query is left for that query. */
static Status parse_leading_with(Parser *parser, Statement *out)
{
    static const char *const verbs[] = {"INSERT", "UPDATE", "DELETE", "MERGE", NULL};
    Parser ahead = *parser;
    NamedQueryList with = {0};
    if (!parser_accept(&ahead, "WITH"))
        return STATUS_OK;
    TRY(parse_with(&ahead, &with));
    if (parser_at_any(&ahead, verbs)) {
        *parser = ahead;
        out->with = with;
    }
    return STATUS_OK;
}

static Status parse_statement(Parser *parser, Statement *out)
{
    TRY(parse_leading_with(parser, out));
    if (parser_at_query(parser)) {
        out->kind = STATEMENT_QUERY;
        out->verb = "SELECT";
        return parse_query(parser, &out->query);
    }
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (parser_accept(parser, rules[i].verb)) {
            out->kind = rules[i].kind;
            out->verb = rules[i].verb;
            return rules[i].parse(parser, out);
        }
    }
    return fail_unknown_verb(parser);
}

bool parser_at_enclosed_report(const Parser *parser)
{
    static const char *const openings[] = {"( DESCRIBE", "( DESC", "( SHOW", NULL};
    Token next = parser_peek(parser, 2);
    return parser_at_any(parser, openings) && !token_is(next, "JOIN") && !token_is(next, "AS") &&
           (next.kind != TOKEN_SYMBOL || token_is(next, "("));
}

Status parse_report(Parser *parser, const Statement **out)
{
    Statement *report;
    ALLOC(report, 1, parser->arena, parser->error);
    *out = report;
    TRY(parser_enter(parser));
    TRY(parse_statement(parser, report));
    parser_leave(parser);
    return STATUS_OK;
}

static Status parse_subquery(Parser *parser, const void **out)
{
    const Query *query;
    TRY(parse_query(parser, &query));
    *out = query;
    return STATUS_OK;
}

static Parser parser_from(Text script, size_t offset, Arena *arena, Error *error)
{
    Parser parser = parser_on(script, arena, error);
    parser.parse_subquery = parse_subquery;
    parser_skip_to(&parser, offset);
    return parser;
}

static Status check_length(Parser parser)
{
    size_t start = parser_offset(&parser);
    if (parser.source.size - start <= MAX_STATEMENT_BYTES)
        return STATUS_OK;
    while (!at_end(&parser))
        parser_advance(&parser);
    if (parser_offset(&parser) - start <= MAX_STATEMENT_BYTES)
        return STATUS_OK;
    return FAIL(parser.error, STATUS_UNSUPPORTED,
                "the statement is longer than %s; put its rows in a Parquet file, or split it",
                format_size(MAX_STATEMENT_BYTES).text);
}

size_t script_skip_blanks(Text script, size_t offset)
{
    Parser parser = parser_from((Text){script.data + offset, script.size - offset}, 0, NULL, NULL);
    while (parser_at(&parser, ";"))
        parser_advance(&parser);
    return offset + parser_offset(&parser);
}

bool script_is_complete(Text script)
{
    bool complete = true;
    for (Parser parser = parser_from(script, 0, NULL, NULL); parser.token.kind != TOKEN_END; parser_advance(&parser))
        complete = parser_at(&parser, ";");
    return complete;
}

Status statement_parse(Statement *out, Text script, size_t *offset, Arena *arena, Error *error)
{
    Parser parser = parser_from(script, *offset, arena, error);
    parser.place.is_in_script = true;
    memset(out, 0, sizeof *out);
    TRY(check_length(parser));
    TRY(parse_statement(&parser, out));
    if (!at_end(&parser))
        return PARSE_FAIL(&parser, "expected the end of the %s statement", out->verb);
    if (!text_is_utf8(parser_text_since(&parser, *offset)))
        return FAIL(error, STATUS_INVALID, "the statement is not UTF-8; convert it, and write other bytes as x'...'");
    *offset = script_skip_blanks(script, parser_offset(&parser));
    return STATUS_OK;
}

Status query_parse(const Query **out, Text text, Arena *arena, Error *error)
{
    Parser parser = parser_from(text, 0, arena, error);
    TRY(parse_query(&parser, out));
    return parser.token.kind == TOKEN_END ? STATUS_OK : PARSE_FAIL(&parser, "expected the end of the query");
}

Status table_name_parse(TableName *out, Text text, Arena *arena, Error *error)
{
    Parser parser = parser_on(text, arena, error);
    TRY(parse_table_name(&parser, out));
    return parser.token.kind == TOKEN_END ? STATUS_OK : PARSE_FAIL(&parser, "expected the end of the table's name");
}
