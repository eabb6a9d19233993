/* INSERT, UPDATE, DELETE and MERGE. */
#include "sql/grammar.h"

static Status parse_partition_values(Parser *parser, Insert *insert)
{
    TRY(parser_expect(parser, "("));
    do {
        PartitionValue value = {0};
        TRY(parse_name(parser, &value.column));
        if (parser_accept(parser, "="))
            TRY(parse_expr(parser, &value.value));
        PUSH(insert->partition, parser->arena, parser->error, value);
    } while (parser_accept(parser, ","));
    return parser_expect(parser, ")");
}

Status parse_insert(Parser *parser, Statement *out)
{
    Insert *insert = &out->insert;
    insert->overwrite = parser_accept(parser, "OVERWRITE");
    if (!insert->overwrite && !parser_accept(parser, "INTO"))
        return PARSE_FAIL(parser, "expected INTO or OVERWRITE");
    parser_accept(parser, "TABLE");
    TRY(parse_table_name(parser, &out->table));
    if (parser_at(parser, "WITH (")) {
        parser_advance(parser);
        TRY(parse_options(parser, &insert->options));
    }
    if (parser_accept(parser, "PARTITION"))
        TRY(parse_partition_values(parser, insert));
    insert->by_name = parser_accept(parser, "BY NAME");
    if (!insert->by_name && parser_at(parser, "(") && !parser_at_query(parser))
        TRY(parse_name_list(parser, &insert->columns));
    if (insert->overwrite && parser_at(parser, "REPLACE WHERE"))
        return PARSE_FAIL(parser, "REPLACE WHERE goes with INSERT INTO, not with OVERWRITE");
    if (parser_accept(parser, "REPLACE WHERE"))
        TRY(parse_expr(parser, &insert->replace_where));
    return parse_query(parser, &insert->query);
}

static Status parse_set_clauses(Parser *parser, SetClauseList *out)
{
    do {
        SetClause clause = {0};
        TRY(parse_path(parser, &clause.path));
        TRY(parser_expect(parser, "="));
        TRY(parse_expr(parser, &clause.value));
        PUSH(*out, parser->arena, parser->error, clause);
    } while (parser_accept(parser, ","));
    return STATUS_OK;
}

Status parse_update(Parser *parser, Statement *out)
{
    TRY(parse_table_name(parser, &out->table));
    TRY(parse_alias(parser, &out->change.alias));
    TRY(parser_expect(parser, "SET"));
    TRY(parse_set_clauses(parser, &out->change.set));
    return parser_accept(parser, "WHERE") ? parse_expr(parser, &out->change.where) : STATUS_OK;
}

Status parse_delete(Parser *parser, Statement *out)
{
    TRY(parser_expect(parser, "FROM"));
    TRY(parse_table_name(parser, &out->table));
    TRY(parse_alias(parser, &out->change.alias));
    return parser_accept(parser, "WHERE") ? parse_expr(parser, &out->change.where) : STATUS_OK;
}

static Status parse_merge_insert(Parser *parser, MergeClause *clause)
{
    PathList columns = {0};
    ExprList values = {0};
    clause->action = MERGE_INSERT;
    TRY(parser_expect(parser, "INSERT"));
    clause->star = parser_accept(parser, "*");
    if (clause->star)
        return STATUS_OK;
    if (!parser_at(parser, "("))
        return PARSE_FAIL(parser, "expected * or (columns) VALUES (values)");
    TRY(parse_column_paths(parser, &columns));
    TRY(parser_expect(parser, "VALUES ("));
    TRY(parse_expr_list(parser, &values));
    if (values.count != columns.count)
        return PARSE_FAIL(parser, "INSERT names %zu columns and gives %zu values", columns.count, values.count);
    for (size_t i = 0; i < columns.count; i++)
        PUSH(clause->set, parser->arena, parser->error,
             (SetClause){.path = columns.items[i], .value = values.items[i]});
    return parser_expect(parser, ")");
}

static Status parse_merge_clause(Parser *parser, MergeClause *clause)
{
    if (parser_accept(parser, "MATCHED"))
        clause->when = WHEN_MATCHED;
    else if (parser_accept(parser, "NOT MATCHED BY SOURCE"))
        clause->when = WHEN_NOT_MATCHED_BY_SOURCE;
    else if (parser_accept(parser, "NOT MATCHED BY TARGET") || parser_accept(parser, "NOT MATCHED"))
        clause->when = WHEN_NOT_MATCHED;
    else
        return PARSE_FAIL(parser, "expected MATCHED or NOT MATCHED");
    if (parser_accept(parser, "AND"))
        TRY(parse_expr(parser, &clause->condition));
    TRY(parser_expect(parser, "THEN"));
    if (clause->when == WHEN_NOT_MATCHED)
        return parse_merge_insert(parser, clause);
    if (parser_accept(parser, "DELETE")) {
        clause->action = MERGE_DELETE;
        return STATUS_OK;
    }
    if (!parser_accept(parser, "UPDATE SET"))
        return PARSE_FAIL(parser, "expected UPDATE SET or DELETE");
    clause->action = MERGE_UPDATE;
    clause->star = clause->when == WHEN_MATCHED && parser_accept(parser, "*");
    return clause->star ? STATUS_OK : parse_set_clauses(parser, &clause->set);
}

static Status parse_merge_clauses(Parser *parser, Merge *merge)
{
    static const char *const unreachable_classes[] = {
        [WHEN_MATCHED] = "NON_LAST_MATCHED_CLAUSE_OMIT_CONDITION",
        [WHEN_NOT_MATCHED] = "NON_LAST_NOT_MATCHED_BY_TARGET_CLAUSE_OMIT_CONDITION",
        [WHEN_NOT_MATCHED_BY_SOURCE] = "NON_LAST_NOT_MATCHED_BY_SOURCE_CLAUSE_OMIT_CONDITION",
    };
    bool takes_all[COUNT_OF(unreachable_classes)] = {false};
    do {
        Parser start = *parser;
        MergeClause clause = {0};
        TRY(parser_expect(parser, "WHEN"));
        TRY(parse_merge_clause(parser, &clause));
        if (takes_all[clause.when]) {
            parser_set_error(&start, STATUS_INVALID, unreachable_classes[clause.when],
                             "no row can reach this clause; give the one like it above an AND condition");
            return STATUS_INVALID;
        }
        takes_all[clause.when] = !clause.condition;
        PUSH(merge->clauses, parser->arena, parser->error, clause);
    } while (parser_at(parser, "WHEN"));
    return STATUS_OK;
}

Status parse_merge(Parser *parser, Statement *out)
{
    Merge *merge = &out->merge;
    merge->schema_evolution = parser_accept(parser, "WITH SCHEMA EVOLUTION");
    TRY(parser_expect(parser, "INTO"));
    TRY(parse_table_name(parser, &out->table));
    TRY(parse_alias(parser, &merge->alias));
    TRY(parser_expect(parser, "USING"));
    TRY(parse_relation(parser, &merge->source));
    if (parser_at_any(parser,
                      (const char *const[]){",", "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "LATERAL", NULL}))
        return PARSE_FAIL(parser, "MERGE has one source; write a join as USING (SELECT ... FROM a JOIN b ...) AS s");
    TRY(parser_expect(parser, "ON"));
    TRY(parse_expr(parser, &merge->on));
    return parse_merge_clauses(parser, merge);
}
