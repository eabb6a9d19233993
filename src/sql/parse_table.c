/* CREATE TABLE, ALTER TABLE and CONVERT TO DELTA. */
#include "sql/grammar.h"

static Status copy_text_since(Parser *parser, size_t start, const char **out)
{
    Text text = parser_text_since(parser, start);
    NEED(*out = arena_copy(parser->arena, text.data, text.size), parser->arena, parser->error);
    return STATUS_OK;
}

static Status parse_column_type(Parser *parser, ColumnDefinition *column)
{
    size_t start = parser_offset(parser);
    TRY(parse_type(parser, &column->type));
    return copy_text_since(parser, start, &column->type_text);
}

static Status parse_expr_text(Parser *parser, const char **out)
{
    size_t start = parser_offset(parser);
    const Expr *expr;
    TRY(parse_expr(parser, &expr));
    return copy_text_since(parser, start, out);
}

/* After GENERATED. */
static Status parse_generated(Parser *parser, ColumnDefinition *column)
{
    column->identity.takes_values = parser_accept(parser, "BY DEFAULT");
    TRY(parser_expect(parser, column->identity.takes_values ? "AS" : "ALWAYS AS"));
    if (!column->identity.takes_values && parser_accept(parser, "(")) {
        TRY(parse_expr_text(parser, &column->generated_text));
        return parser_expect(parser, ")");
    }
    TRY(parser_expect(parser, "IDENTITY"));
    column->identity.start = column->identity.step = 1;
    for (bool is_open = parser_accept(parser, "("); is_open; is_open = !parser_accept(parser, ")")) {
        bool is_start = parser_accept(parser, "START WITH");
        if (!is_start && !parser_accept(parser, "INCREMENT BY"))
            return PARSE_FAIL(parser, "expected START WITH or INCREMENT BY");
        TRY(parse_integer(parser, is_start ? &column->identity.start : &column->identity.step));
    }
    return column->identity.step ? STATUS_OK : PARSE_FAIL(parser, "an identity's step can't be 0");
}

static Status parse_column_traits(Parser *parser, ColumnDefinition *column, bool is_added)
{
    for (;;) {
        if (parser_accept(parser, "NOT NULL"))
            column->not_null = true;
        else if (parser_accept(parser, "COMMENT"))
            TRY(parse_string(parser, &column->comment));
        else if (is_added && parser_accept(parser, "FIRST"))
            column->first = true;
        else if (is_added && parser_accept(parser, "AFTER"))
            TRY(parse_name(parser, &column->after));
        else if (!parser_at(parser, "GENERATED") && !parser_at(parser, "DEFAULT"))
            return STATUS_OK;
        else if (is_added || column->default_text || column->generated_text || column->identity.step)
            return PARSE_REFUSE(parser,
                                "a column takes one GENERATED or DEFAULT, in CREATE TABLE. A default can also be "
                                "given later, with ALTER COLUMN ... SET DEFAULT");
        else if (parser_accept(parser, "GENERATED"))
            TRY(parse_generated(parser, column));
        else if (parser_accept(parser, "DEFAULT"))
            TRY(parse_expr_text(parser, &column->default_text));
    }
}

static Status parse_one_name(Parser *parser, StringList *path)
{
    const char *name;
    TRY(parse_name(parser, &name));
    PUSH(*path, parser->arena, parser->error, name);
    return STATUS_OK;
}

/* After CONSTRAINT. */
static Status parse_check_constraint(Parser *parser, StringPair *out)
{
    TRY(parse_name(parser, &out->key));
    TRY(parser_expect(parser, "CHECK ("));
    TRY(parse_expr_text(parser, &out->value));
    return parser_expect(parser, ")");
}

/* Only a new table's columns can have `constraints` among them. A column may itself be called `constraint`. */
static Status parse_columns(Parser *parser, ColumnDefinitionList *out, StringMap *constraints)
{
    bool are_added = !constraints, enclosed = parser_accept(parser, "(");
    do {
        if (constraints && token_is(parser_peek(parser, 2), "CHECK") && parser_accept(parser, "CONSTRAINT")) {
            StringPair constraint;
            TRY(parse_check_constraint(parser, &constraint));
            PUSH(*constraints, parser->arena, parser->error, constraint);
            continue;
        }
        ColumnDefinition column = {0};
        TRY(are_added ? parse_path(parser, &column.path) : parse_one_name(parser, &column.path));
        TRY(parse_column_type(parser, &column));
        TRY(parse_column_traits(parser, &column, are_added));
        PUSH(*out, parser->arena, parser->error, column);
    } while (parser_accept(parser, ","));
    return enclosed ? parser_expect(parser, ")") : STATUS_OK;
}

static Status parse_partitioned_by(Parser *parser, ColumnDefinitionList *out)
{
    TRY(parse_clause_once(parser, "PARTITIONED BY", out->count));
    TRY(parser_expect(parser, "("));
    do {
        ColumnDefinition column = {0};
        TRY(parse_one_name(parser, &column.path));
        if (parser_at(parser, "(") || parser_at(parser, "."))
            return PARSE_REFUSE(parser, "a table is partitioned by whole columns; compute this into one, or use "
                                        "CLUSTER BY");
        if (parser_at_name(parser)) {
            TRY(parse_column_type(parser, &column));
            TRY(parse_column_traits(parser, &column, false));
        }
        PUSH(*out, parser->arena, parser->error, column);
    } while (parser_accept(parser, ","));
    return parser_expect(parser, ")");
}

static Status parse_string_clause(Parser *parser, const char *word, const char **out)
{
    TRY(parse_clause_once(parser, word, *out));
    return parse_string(parser, out);
}

static Status parse_options_clause(Parser *parser, const char *word, OptionList *out)
{
    TRY(parse_clause_once(parser, word, out->count));
    return parse_options(parser, out);
}

static Status parse_cluster_by(Parser *parser, PathList *out)
{
    TRY(parse_clause_once(parser, "CLUSTER BY", out->count));
    if (parser_at(parser, "AUTO"))
        return PARSE_REFUSE(parser, "a new table has no history to choose keys from; name them: CLUSTER BY (a, b)");
    return parser_accept(parser, "NONE") ? STATUS_OK : parse_column_paths(parser, out);
}

/* They come in any order. */
static Status parse_create_clauses(Parser *parser, CreateTable *create)
{
    for (;;) {
        if (parser_at(parser, "USING")) {
            TRY(parse_clause_once(parser, "USING", create->provider));
            TRY(parse_lower_name(parser, &create->provider));
        } else if (parser_at(parser, "PARTITIONED BY")) {
            TRY(parse_partitioned_by(parser, &create->partitioned_by));
        } else if (parser_at(parser, "CLUSTER BY")) {
            TRY(parse_cluster_by(parser, &create->cluster_by));
        } else if (parser_at(parser, "LOCATION")) {
            TRY(parse_string_clause(parser, "LOCATION", &create->location));
        } else if (parser_at(parser, "COMMENT")) {
            TRY(parse_string_clause(parser, "COMMENT", &create->comment));
        } else if (parser_at(parser, "TBLPROPERTIES")) {
            TRY(parse_options_clause(parser, "TBLPROPERTIES", &create->properties));
        } else if (parser_at(parser, "OPTIONS")) {
            TRY(parse_options_clause(parser, "OPTIONS", &create->options));
        } else if (parser_at(parser, "CLUSTERED BY")) {
            return PARSE_REFUSE(parser, "Delta tables have no buckets; use CLUSTER BY (columns)");
        } else {
            return STATUS_OK;
        }
    }
}

/* After LIKE or SHALLOW CLONE. */
static Status parse_create_from(Parser *parser, CreateTable *create)
{
    TRY(parse_table_name(parser, &create->source));
    if (create->is_clone)
        TRY(parse_as_of(parser, &create->as_of));
    Parser clauses = *parser;
    TRY(parse_create_clauses(parser, create));
    if (create->partitioned_by.count || create->cluster_by.count || create->options.count)
        return PARSE_FAIL(&clauses, "the new table is laid out like its source, and takes only USING, LOCATION, "
                                    "COMMENT and TBLPROPERTIES");
    return STATUS_OK;
}

Status parse_create_table(Parser *parser, Statement *out)
{
    CreateTable *create = &out->create;
    if (create->or_replace && parser_at(parser, "IF NOT EXISTS"))
        return PARSE_FAIL(parser, "OR REPLACE and IF NOT EXISTS contradict each other; keep one");
    create->if_not_exists = parser_accept(parser, "IF NOT EXISTS");
    TRY(parse_table_name(parser, &out->table));
    if (parser_at(parser, "DEEP CLONE") || parser_at(parser, "CLONE"))
        return PARSE_REFUSE(parser, "Shoal has only SHALLOW CLONE. To copy the rows, use CREATE TABLE ... LIKE, and "
                                    "then INSERT");
    if ((create->is_like = parser_accept(parser, "LIKE")) ||
        (create->is_clone = parser_accept(parser, "SHALLOW CLONE")))
        return parse_create_from(parser, create);
    if (parser_at(parser, "(") && !parser_at(parser, "( SELECT") && !parser_at(parser, "( WITH"))
        TRY(parse_columns(parser, &create->columns, &create->constraints));
    TRY(parse_create_clauses(parser, create));
    if (parser_accept(parser, "AS") || parser_at_query(parser))
        return parse_query(parser, &create->query);
    return STATUS_OK;
}

Status parse_create_or_replace_table(Parser *parser, Statement *out)
{
    out->create.or_replace = true;
    return parse_create_table(parser, out);
}

Status parse_replace_table(Parser *parser, Statement *out)
{
    out->create.must_exist = true;
    return parse_create_or_replace_table(parser, out);
}

static Status parse_alter_cluster_by(Parser *parser, AlterTable *alter)
{
    alter->kind = parser_accept(parser, "AUTO") ? ALTER_CLUSTER_BY_AUTO : ALTER_CLUSTER_BY;
    if (alter->kind == ALTER_CLUSTER_BY_AUTO || parser_accept(parser, "NONE"))
        return STATUS_OK;
    return parse_column_paths(parser, &alter->paths);
}

static Status parse_set_properties(Parser *parser, AlterTable *alter)
{
    alter->kind = ALTER_SET_PROPERTIES;
    return parse_options(parser, &alter->properties);
}

static Status parse_unset_properties(Parser *parser, AlterTable *alter)
{
    alter->kind = ALTER_UNSET_PROPERTIES;
    alter->if_exists = parser_accept(parser, "IF EXISTS");
    TRY(parser_expect(parser, "("));
    do {
        const char *key;
        TRY(parse_option_key(parser, &key));
        PUSH(alter->keys, parser->arena, parser->error, key);
    } while (parser_accept(parser, ","));
    return parser_expect(parser, ")");
}

static Status parse_add_columns(Parser *parser, AlterTable *alter)
{
    alter->kind = ALTER_ADD_COLUMNS;
    return parse_columns(parser, &alter->columns, NULL);
}

static Status parse_one_path(Parser *parser, AlterTable *alter)
{
    StringList path = {0};
    TRY(parse_path(parser, &path));
    PUSH(alter->paths, parser->arena, parser->error, path);
    return STATUS_OK;
}

static Status parse_rename_column(Parser *parser, AlterTable *alter)
{
    alter->kind = ALTER_RENAME_COLUMN;
    TRY(parse_one_path(parser, alter));
    TRY(parser_expect(parser, "TO"));
    return parse_name(parser, &alter->name);
}

static Status parse_drop_columns(Parser *parser, AlterTable *alter)
{
    alter->kind = ALTER_DROP_COLUMNS;
    alter->if_exists = parser_accept(parser, "IF EXISTS");
    return parse_column_paths(parser, &alter->paths);
}

static Status parse_alter_column(Parser *parser, AlterTable *alter)
{
    parser_accept(parser, "COLUMN");
    TRY(parse_one_path(parser, alter));
    if (parser_accept(parser, "COMMENT")) {
        alter->kind = ALTER_COLUMN_COMMENT;
        return parse_string(parser, &alter->comment);
    }
    if (parser_accept(parser, "TYPE")) {
        alter->kind = ALTER_COLUMN_TYPE;
        return parse_type(parser, &alter->type);
    }
    alter->kind = ALTER_COLUMN_POSITION;
    if (parser_accept(parser, "FIRST"))
        return STATUS_OK;
    if (parser_accept(parser, "AFTER"))
        return parse_name(parser, &alter->name);
    alter->kind = ALTER_COLUMN_DEFAULT;
    if (parser_accept(parser, "SET DEFAULT"))
        return parse_expr_text(parser, &alter->check_text);
    if (parser_accept(parser, "SET NOT NULL"))
        alter->kind = ALTER_SET_NOT_NULL;
    else if (parser_accept(parser, "DROP NOT NULL"))
        alter->kind = ALTER_DROP_NOT_NULL;
    else if (!parser_accept(parser, "DROP DEFAULT"))
        return PARSE_REFUSE(
            parser, "ALTER COLUMN takes only COMMENT, TYPE, FIRST, AFTER, and SET or DROP of NOT NULL or DEFAULT");
    return STATUS_OK;
}

static Status parse_add_constraint(Parser *parser, AlterTable *alter)
{
    alter->kind = ALTER_ADD_CONSTRAINT;
    StringPair constraint;
    TRY(parse_check_constraint(parser, &constraint));
    alter->name = constraint.key;
    alter->check_text = constraint.value;
    return STATUS_OK;
}

static Status parse_drop_feature(Parser *parser, AlterTable *alter)
{
    alter->kind = ALTER_DROP_FEATURE;
    TRY(parser->token.kind == TOKEN_STRING ? parse_string(parser, &alter->name) : parse_name(parser, &alter->name));
    if (parser_at(parser, "TRUNCATE HISTORY"))
        return PARSE_REFUSE(parser, "the features that Shoal can drop need no history truncated; leave that out");
    return STATUS_OK;
}

static Status parse_drop_constraint(Parser *parser, AlterTable *alter)
{
    alter->kind = ALTER_DROP_CONSTRAINT;
    alter->if_exists = parser_accept(parser, "IF EXISTS");
    return parse_name(parser, &alter->name);
}

/* It rewrites every file, so it is run as an OPTIMIZE. */
static Status parse_replace_partitioning(Parser *parser, Statement *out)
{
    out->kind = STATEMENT_OPTIMIZE;
    out->optimize = (Optimize){.unpartition = true, .is_alter = true};
    TRY(parser_expect(parser, "WITH CLUSTER BY"));
    if (parser_at(parser, "AUTO") || parser_at(parser, "NONE"))
        return PARSE_REFUSE(parser, "name the keys in brackets, or leave them out to keep the partition columns as "
                                    "keys. ALTER TABLE ... CLUSTER BY can change them afterwards");
    if (parser_at(parser, "("))
        TRY(parse_column_paths(parser, &out->optimize.cluster_by));
    out->optimize.dry_run = parser_accept(parser, "DRY RUN");
    return STATUS_OK;
}

Status parse_alter_table(Parser *parser, Statement *out)
{
    static const struct {
        const char *words;
        Status (*parse)(Parser *parser, AlterTable *alter);
    } changes[] = {
        {"CLUSTER BY", parse_alter_cluster_by},
        {"SET TBLPROPERTIES", parse_set_properties},
        {"UNSET TBLPROPERTIES", parse_unset_properties},
        {"ADD COLUMNS", parse_add_columns},
        {"ADD COLUMN", parse_add_columns},
        {"RENAME COLUMN", parse_rename_column},
        {"DROP COLUMNS", parse_drop_columns},
        {"DROP COLUMN", parse_drop_columns},
        {"ALTER", parse_alter_column},
        {"CHANGE", parse_alter_column},
        {"ADD CONSTRAINT", parse_add_constraint},
        {"DROP CONSTRAINT", parse_drop_constraint},
        {"DROP FEATURE", parse_drop_feature},
    };
    TRY(parse_table_name(parser, &out->table));
    if (parser_accept(parser, "REPLACE PARTITIONED BY"))
        return parse_replace_partitioning(parser, out);
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        if (parser_accept(parser, changes[i].words))
            return changes[i].parse(parser, &out->alter);
    return PARSE_FAIL(parser, "expected CLUSTER BY, REPLACE PARTITIONED BY, SET or UNSET TBLPROPERTIES, ADD COLUMNS, "
                              "RENAME COLUMN, ALTER or DROP COLUMN, ADD or DROP CONSTRAINT, or DROP FEATURE");
}

Status parse_convert(Parser *parser, Statement *out)
{
    if (parser_accept(parser, "parquet ."))
        TRY(parse_name(parser, &out->table.path));
    else
        TRY(parse_table_name(parser, &out->table));
    out->convert.no_statistics = parser_accept(parser, "NO STATISTICS");
    return parser_at(parser, "PARTITIONED BY") ? parse_partitioned_by(parser, &out->convert.partitioned_by) : STATUS_OK;
}
