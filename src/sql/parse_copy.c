/* COPY INTO, as Databricks spells it. */
#include "sql/grammar.h"

/* The path is read as a table's would be, and then made to stand for `files`. */
static Status parse_selection(Parser *parser, CopyInto *copy, Relation *files)
{
    Parser start = *parser;
    const Query *written;
    Query *query;
    TRY(parse_query(parser, &written));
    ALLOC(query, 1, parser->arena, parser->error);
    *query = *written;
    const Relation **place = &query->select.from;
    while (*place && (*place)->kind == RELATION_JOIN && (*place)->join.is_lateral) {
        Relation *view;
        ALLOC(view, 1, parser->arena, parser->error);
        *view = **place;
        *place = view;
        place = &view->join.left;
    }
    const Relation *from = written->kind == QUERY_SELECT ? *place : NULL;
    if (!from || from->kind != RELATION_TABLE || !from->table.path || from->options.count || from->as_of.version ||
        from->as_of.timestamp)
        return PARSE_FAIL(&start, "expected SELECT ... FROM 'folder', with one folder, in quotes");
    if (written->limit || written->offset)
        return PARSE_FAIL(&start, "a file is loaded whole or not at all, so COPY INTO takes no LIMIT or OFFSET");
    *files = *from;
    *place = files;
    copy->query = query;
    return parser_expect(parser, ")");
}

static Status parse_format(Parser *parser, Relation *files)
{
    static const char *const FORMATS[] = {"csv", "json", "parquet"};
    const char *name;
    TRY(parser_expect(parser, "FILEFORMAT"));
    parser_accept(parser, "=");
    Parser start = *parser;
    TRY(parser->token.kind == TOKEN_STRING ? parse_string(parser, &name) : parse_name(parser, &name));
    files->kind = RELATION_FILES;
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (names_match(name, files->name = FORMATS[i]))
            return STATUS_OK;
    return PARSE_REFUSE(&start, "the format %s is not supported; there are CSV, JSON and PARQUET", name);
}

static Status parse_file_names(Parser *parser, StringList *out)
{
    TRY(parser_expect(parser, "("));
    do {
        const char *name;
        TRY(parse_string(parser, &name));
        PUSH(*out, parser->arena, parser->error, name);
    } while (parser_accept(parser, ","));
    return parser_expect(parser, ")");
}

static Status parse_copy_clauses(Parser *parser, CopyInto *copy, Relation *files)
{
    for (;;) {
        bool is_pattern = parser_at(parser, "PATTERN");
        if (parser_at(parser, "VALIDATE"))
            return PARSE_REFUSE(parser, "VALIDATE is not supported; try the files with SELECT * FROM %s.`folder`",
                                files->name);
        if (is_pattern || parser_at(parser, "FILES")) {
            if (copy->pattern || copy->names.count)
                return PARSE_FAIL(parser, "give either FILES or PATTERN, and only once");
            parser_advance(parser);
            parser_accept(parser, "=");
            TRY(is_pattern ? parse_string(parser, &copy->pattern) : parse_file_names(parser, &copy->names));
        } else if (parser_at(parser, "FORMAT_OPTIONS")) {
            TRY(parse_clause_once(parser, "FORMAT_OPTIONS", files->options.count > 0));
            TRY(parse_options(parser, &files->options));
        } else if (parser_at(parser, "COPY_OPTIONS")) {
            TRY(parse_clause_once(parser, "COPY_OPTIONS", copy->options.count > 0));
            TRY(parse_options(parser, &copy->options));
        } else {
            return STATUS_OK;
        }
    }
}

Status parse_copy_into(Parser *parser, Statement *out)
{
    CopyInto *copy = &out->copy;
    Relation *files;
    ALLOC(files, 1, parser->arena, parser->error);
    copy->files = files;
    TRY(parse_table_name(parser, &out->table));
    copy->by_position = parser_accept(parser, "BY POSITION");
    if (!copy->by_position && parser_at(parser, "("))
        TRY(parse_name_list(parser, &copy->columns));
    TRY(parser_expect(parser, "FROM"));
    if (parser_accept(parser, "("))
        TRY(parse_selection(parser, copy, files));
    else if (parser->token.kind == TOKEN_STRING)
        TRY(parse_string(parser, &files->table.path));
    else
        return PARSE_FAIL(parser, "expected 'folder' in quotes, or (SELECT ... FROM 'folder')");
    if (parser_at(parser, "WITH"))
        return PARSE_REFUSE(parser, "COPY INTO takes no CREDENTIAL or ENCRYPTION; set the storage options instead");
    TRY(parse_format(parser, files));
    return parse_copy_clauses(parser, copy, files);
}
