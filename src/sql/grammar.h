/* The grammar rules that the parser's files share. A statement's rule is called just after its verb has been read. */
#pragma once

#include "expr/parser.h"
#include "sql/statement.h"

/* parse_parts.c */

/* Whether the next token is one of `words`, which ends with NULL. */
bool parser_at_any(const Parser *parser, const char *const *words);
/* Expects `words`. `seen` says that the statement already has this clause, which is then an error. */
MUST_CHECK Status parse_clause_once(Parser *parser, const char *words, bool seen);
MUST_CHECK Status parse_lower_name(Parser *parser, const char **out);
MUST_CHECK Status parse_table_name(Parser *parser, TableName *out);
/* [AS] name. Leaves *out alone when there is none. */
MUST_CHECK Status parse_alias(Parser *parser, const char **out);
/* (a, b) */
MUST_CHECK Status parse_name_list(Parser *parser, StringList *out);
/* a, b.c, in parentheses or not. */
MUST_CHECK Status parse_column_paths(Parser *parser, PathList *out);
/* One or more, separated by commas. */
MUST_CHECK Status parse_expr_list(Parser *parser, ExprList *out);
/* A string, or names joined by dots. */
MUST_CHECK Status parse_option_key(Parser *parser, const char **out);
/* (k = v, k v) */
MUST_CHECK Status parse_options(Parser *parser, OptionList *out);
/* VERSION AS OF x or TIMESTAMP AS OF x. Leaves *out alone when there is neither. */
MUST_CHECK Status parse_as_of(Parser *parser, AsOf *out);

/* parse_query.c */

/* Whether a query starts here, after any opening parentheses. */
bool parser_at_query(const Parser *parser);
MUST_CHECK Status parse_query(Parser *parser, const Query **out);
/* (query) */
MUST_CHECK Status parse_enclosed_query(Parser *parser, const Query **out);
/* These two are called after their keywords. */
MUST_CHECK Status parse_values(Parser *parser, Query **out);
MUST_CHECK Status parse_with(Parser *parser, NamedQueryList *out);

/* parse_from.c */

/* All that follows FROM. */
MUST_CHECK Status parse_from(Parser *parser, const Relation **out);
/* One source and its alias. It is a join only within parentheses. */
MUST_CHECK Status parse_relation(Parser *parser, const Relation **out);
/* [AS] name [(columns)], if it is there. */
MUST_CHECK Status parse_relation_alias(Parser *parser, Relation *relation);

/* statement.c */

/* Whether "(" and then a DESCRIBE or a SHOW come next. Those words may also name a table. */
bool parser_at_enclosed_report(const Parser *parser);
/* The statement, without the parentheses. */
MUST_CHECK Status parse_report(Parser *parser, const Statement **out);

/* parse_table.c */

MUST_CHECK Status parse_create_table(Parser *parser, Statement *out);
MUST_CHECK Status parse_create_or_replace_table(Parser *parser, Statement *out);
MUST_CHECK Status parse_replace_table(Parser *parser, Statement *out);
MUST_CHECK Status parse_alter_table(Parser *parser, Statement *out);
MUST_CHECK Status parse_convert(Parser *parser, Statement *out);

/* parse_change.c */

MUST_CHECK Status parse_insert(Parser *parser, Statement *out);
MUST_CHECK Status parse_update(Parser *parser, Statement *out);
MUST_CHECK Status parse_delete(Parser *parser, Statement *out);
MUST_CHECK Status parse_merge(Parser *parser, Statement *out);

/* parse_copy.c */

MUST_CHECK Status parse_copy_into(Parser *parser, Statement *out);

/* parse_maintenance.c */

/* FOR 'queries', or FOR QUERIES FROM 'path' [OPTIONS (k = v)] */
MUST_CHECK Status parse_query_log(Parser *parser, QueryLogName *out);
MUST_CHECK Status parse_optimize(Parser *parser, Statement *out);
MUST_CHECK Status parse_reorg(Parser *parser, Statement *out);
MUST_CHECK Status parse_check(Parser *parser, Statement *out);
MUST_CHECK Status parse_repair(Parser *parser, Statement *out);
MUST_CHECK Status parse_analyze(Parser *parser, Statement *out);
MUST_CHECK Status parse_generate(Parser *parser, Statement *out);
MUST_CHECK Status parse_maintain(Parser *parser, Statement *out);
MUST_CHECK Status parse_advise(Parser *parser, Statement *out);
MUST_CHECK Status parse_vacuum(Parser *parser, Statement *out);
MUST_CHECK Status parse_restore(Parser *parser, Statement *out);
MUST_CHECK Status parse_describe(Parser *parser, Statement *out);
