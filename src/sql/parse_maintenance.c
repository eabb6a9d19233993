/* The statements that maintain and describe a table: OPTIMIZE, VACUUM, RESTORE, CHECK, DESCRIBE and others. */
#include <strings.h>

#include "column/value_text.h"
#include "sql/grammar.h"

static Status read_cluster_keys(Parser *parser, const char *text, PathList *out)
{
    Parser keys = parser_on(text_of(text), parser->arena, parser->error);
    Status status = parse_column_paths(&keys, out);
    if (status == STATUS_INVALID || (!status && keys.token.kind != TOKEN_END))
        return FAIL(parser->error, STATUS_INVALID,
                    "the clustering keys '%s' are not a list of columns such as a,b.c; put backticks around a name "
                    "that has other characters",
                    text);
    return status;
}

static Status read_switch(Option option, bool *out, Error *error)
{
    return parse_bool(text_of(option.value), out)
               ? STATUS_OK
               : FAIL(error, STATUS_INVALID, "%s is true or false, not '%s'", option.key, option.value);
}

static Status read_optimize_option(Parser *parser, Option option, Optimize *optimize)
{
    Error *error = parser->error;
    if (names_match(option.key, "clusterBy"))
        return read_cluster_keys(parser, option.value, &optimize->cluster_by);
    if (names_match(option.key, "ranked"))
        return read_cluster_keys(parser, option.value, &optimize->ranked);
    if (names_match(option.key, "upgradeProtocol"))
        return read_switch(option, &optimize->upgrade_protocol, error);
    if (names_match(option.key, "unpartition"))
        return read_switch(option, &optimize->unpartition, error);
    if (!names_match(option.key, "targetSize"))
        return FAIL(error, STATUS_INVALID,
                    "OPTIMIZE has no option %s; it has clusterBy, ranked, upgradeProtocol, unpartition and targetSize",
                    option.key);
    if (!parse_size(text_of(option.value), 1, &optimize->target_size_bytes) || optimize->target_size_bytes <= 0)
        return FAIL(error, STATUS_INVALID, "the target size '%s' is not a size above 0, such as 1048576b, 256m or 1g",
                    option.value);
    return STATUS_OK;
}

static Status parse_flag(Parser *parser, const char *words, bool *flag)
{
    TRY(parse_clause_once(parser, words, *flag));
    *flag = true;
    return STATUS_OK;
}

Status parse_query_log(Parser *parser, QueryLogName *out)
{
    TRY(parse_clause_once(parser, "FOR", query_log_is_named(out)));
    if (!parser_at(parser, "QUERIES"))
        return parse_string(parser, &out->text);
    TRY(parser_expect(parser, "QUERIES FROM"));
    TRY(parse_string(parser, &out->path));
    return parser_accept(parser, "OPTIONS") ? parse_options(parser, &out->options) : STATUS_OK;
}

/* They come in any order. */
static Status parse_optimize_clauses(Parser *parser, Optimize *optimize, QueryLogName *log, OptionList *options)
{
    while (parser->token.kind != TOKEN_END && !parser_at(parser, ";")) {
        if (parser_at(parser, "FULL")) {
            TRY(parse_flag(parser, "FULL", &optimize->full));
        } else if (parser_at(parser, "VORDER")) {
            TRY(parse_flag(parser, "VORDER", &optimize->vorder));
        } else if (parser_at(parser, "DRY")) {
            TRY(parse_flag(parser, "DRY RUN", &optimize->dry_run));
        } else if (parser_at(parser, "WHERE")) {
            TRY(parse_clause_once(parser, "WHERE", optimize->where));
            TRY(parse_expr(parser, &optimize->where));
        } else if (parser_at(parser, "ZORDER")) {
            TRY(parse_clause_once(parser, "ZORDER BY", optimize->zorder_by.count));
            TRY(parse_column_paths(parser, &optimize->zorder_by));
        } else if (parser_at(parser, "FOR")) {
            TRY(parse_query_log(parser, log));
        } else if (parser_at(parser, "WITH")) {
            TRY(parse_clause_once(parser, "WITH", options->count));
            TRY(parse_options(parser, options));
        } else {
            return PARSE_FAIL(parser, "expected FULL, WHERE, ZORDER BY, VORDER, DRY RUN or the end of the statement");
        }
    }
    return STATUS_OK;
}

Status parse_optimize(Parser *parser, Statement *out)
{
    Optimize *optimize = &out->optimize;
    OptionList options = {0};
    TRY(parse_table_name(parser, &out->table));
    TRY(parse_optimize_clauses(parser, optimize, &out->log, &options));
    for (size_t i = 0; i < options.count; i++)
        TRY(read_optimize_option(parser, options.items[i], optimize));
    if (query_log_is_named(&out->log) &&
        (optimize->cluster_by.count || optimize->ranked.count || optimize->zorder_by.count))
        return FAIL(parser->error, STATUS_INVALID,
                    "the queries choose the layout, so no keys can be named beside them; keep one of the two");
    if (optimize->cluster_by.count && optimize->zorder_by.count)
        return FAIL_CLASS(parser->error, STATUS_INVALID, "DELTA_CLUSTERING_WITH_ZORDER_BY",
                          "a table with clustering keys takes no ZORDER BY; keep one of the two");
    if (optimize->ranked.count && optimize->zorder_by.count)
        return FAIL(parser->error, STATUS_INVALID, "only clustering keys can be ranked; use clusterBy, not ZORDER BY");
    if (optimize->upgrade_protocol && !optimize->cluster_by.count)
        return FAIL(parser->error, STATUS_INVALID, "upgradeProtocol goes with clusterBy; name the keys too");
    if (optimize->unpartition && !optimize->cluster_by.count)
        return FAIL(parser->error, STATUS_INVALID, "unpartition goes with clusterBy; name the keys too");
    if (optimize->unpartition && optimize->where)
        return FAIL(parser->error, STATUS_INVALID, "unpartition rewrites the whole table; leave WHERE out");
    return STATUS_OK;
}

Status parse_reorg(Parser *parser, Statement *out)
{
    parser_accept(parser, "TABLE");
    TRY(parse_table_name(parser, &out->table));
    if (parser_accept(parser, "WHERE"))
        TRY(parse_expr(parser, &out->optimize.where));
    return parser_expect(parser, "APPLY ( PURGE )");
}

static Status parse_retention(Parser *parser, Vacuum *vacuum)
{
    Value hours;
    TRY(parse_flag(parser, "RETAIN", &vacuum->has_retention));
    if (parser->token.kind != TOKEN_NUMBER || !value_parse(&hours, type_of(TYPE_DOUBLE), parser->token.text, NULL))
        return PARSE_FAIL(parser, "expected a number of hours, 0 or more");
    vacuum->retain_hours = hours.real;
    parser_advance(parser);
    return parser_expect(parser, "HOURS");
}

Status parse_vacuum(Parser *parser, Statement *out)
{
    Vacuum *vacuum = &out->vacuum;
    bool has_mode = false;
    TRY(parse_table_name(parser, &out->table));
    for (;;) {
        if (parser_at(parser, "LITE") || parser_at(parser, "FULL")) {
            if (has_mode)
                return PARSE_FAIL(parser, "VACUUM is either LITE or FULL");
            has_mode = true;
            vacuum->lite = parser_at(parser, "LITE");
            parser_advance(parser);
        } else if (parser_at(parser, "RETAIN")) {
            TRY(parse_retention(parser, vacuum));
        } else if (parser_at(parser, "DRY")) {
            TRY(parse_flag(parser, "DRY RUN", &vacuum->dry_run));
        } else {
            return STATUS_OK;
        }
    }
}

static bool parser_at_filter(const Parser *parser)
{
    return parser_at(parser, "INCLUDE") || parser_at(parser, "EXCLUDE");
}

/* INCLUDE or EXCLUDE 'a', 'b'. Either may be repeated. */
static Status parse_filter(Parser *parser, TableFilter *filter)
{
    StringList *patterns = parser_at(parser, "INCLUDE") ? &filter->include : &filter->exclude;
    parser_advance(parser);
    do {
        const char *pattern = NULL;
        TRY(parse_string(parser, &pattern));
        PUSH(*patterns, parser->arena, parser->error, pattern);
    } while (parser_accept(parser, ","));
    return STATUS_OK;
}

/* The milliseconds in a unit such as "h", "min" or "Seconds"; 0 for any other word. */
static int64_t duration_unit_ms(Text word)
{
    static const struct {
        const char *names[5];
        int64_t ms;
    } UNITS[] = {{{"ms", "millisecond", "milliseconds"}, 1},
                 {{"s", "sec", "secs", "second", "seconds"}, 1000},
                 {{"m", "min", "mins", "minute", "minutes"}, 60000},
                 {{"h", "hr", "hrs", "hour", "hours"}, 3600000},
                 {{"d", "day", "days"}, 86400000}};
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        for (size_t j = 0; j < COUNT_OF(UNITS[i].names) && UNITS[i].names[j]; j++)
            if (strlen(UNITS[i].names[j]) == word.size && strncasecmp(UNITS[i].names[j], word.data, word.size) == 0)
                return UNITS[i].ms;
    return 0;
}

/* "90s", "1.5h", "1h30m", "2 hours". A bare number is refused, since schedulers differ on its unit. */
static Status read_time_limit(int64_t *out_ms, const char *text, Error *error)
{
    const double MOST_MS = 366 * 86400000.0;
    double total_ms = 0;
    const char *at = text + strspn(text, " ");
    while (*at) {
        Value count;
        Text number = {at, strspn(at, "0123456789.")};
        Text unit = {at + number.size, strcspn(at + number.size, "0123456789.")};
        int64_t unit_ms = duration_unit_ms(text_trim(unit));
        if (!unit_ms || !value_parse(&count, type_of(TYPE_DOUBLE), number, NULL))
            break;
        total_ms += count.real * (double)unit_ms;
        at = unit.data + unit.size;
    }
    if (*at || total_ms < 1 || total_ms > MOST_MS)
        return FAIL(error, STATUS_INVALID,
                    "the time limit is a duration with its unit, such as 90s, 45m or 1h30m, from 1ms to 366d, not '%s'",
                    text);
    *out_ms = (int64_t)total_ms;
    return STATUS_OK;
}

/* The clauses come in any order. */
Status parse_maintain(Parser *parser, Statement *out)
{
    Maintain *maintain = &out->maintain;
    const char *budget = NULL, *time_limit = NULL;
    *maintain = (Maintain){.budget_bytes = INT64_MAX};
    TRY(parse_string(parser, &out->table.path));
    while (parser->token.kind != TOKEN_END && !parser_at(parser, ";")) {
        if (parser_at_filter(parser)) {
            TRY(parse_filter(parser, &maintain->filter));
        } else if (parser_at(parser, "FOR") && !query_log_is_named(&out->log)) {
            TRY(parse_query_log(parser, &out->log));
        } else if (parser_at(parser, "BUDGET")) {
            TRY(parse_clause_once(parser, "BUDGET", budget));
            TRY(parse_string(parser, &budget));
        } else if (parser_at(parser, "TIME")) {
            TRY(parse_clause_once(parser, "TIME LIMIT", time_limit));
            TRY(parse_string(parser, &time_limit));
        } else if (parser_at(parser, "KEEP")) {
            TRY(parse_flag(parser, "KEEP VORDER", &maintain->keeps_vorder));
        } else if (parser_at(parser, "VACUUM")) {
            TRY(parse_flag(parser, "VACUUM", &maintain->vacuums));
        } else if (parser_at(parser, "DRY")) {
            TRY(parse_flag(parser, "DRY RUN", &maintain->dry_run));
        } else {
            return PARSE_FAIL(parser, "expected INCLUDE, EXCLUDE, BUDGET, TIME LIMIT, KEEP VORDER, VACUUM, DRY RUN or "
                                      "the end of the statement");
        }
    }
    if (budget && !parse_size(text_of(budget), 1, &maintain->budget_bytes))
        return FAIL(parser->error, STATUS_INVALID, "the budget is a size such as 50g, not '%s'", budget);
    return time_limit ? read_time_limit(&maintain->time_limit_ms, time_limit, parser->error) : STATUS_OK;
}

Status parse_analyze(Parser *parser, Statement *out)
{
    TRY(parser_expect(parser, "TABLE"));
    TRY(parse_table_name(parser, &out->table));
    TRY(parser_expect(parser, "COMPUTE"));
    if (parser_at(parser, "STATISTICS"))
        return PARSE_REFUSE(parser,
                            "Shoal keeps no statistics for a query optimizer. COMPUTE DELTA STATISTICS fills in "
                            "those that files are skipped by");
    return parser_expect(parser, "DELTA STATISTICS");
}

Status parse_check(Parser *parser, Statement *out)
{
    if (parser_accept(parser, "STORE")) {
        out->kind = STATEMENT_CHECK_STORE;
        return parse_string(parser, &out->table.path);
    }
    TRY(parser_expect(parser, "TABLE"));
    return parse_table_name(parser, &out->table);
}

Status parse_repair(Parser *parser, Statement *out)
{
    TRY(parser_expect(parser, "REPAIR TABLE"));
    TRY(parse_table_name(parser, &out->table));
    out->dry_run = parser_accept(parser, "DRY RUN");
    return STATUS_OK;
}

Status parse_generate(Parser *parser, Statement *out)
{
    TRY(parser_expect(parser, "symlink_format_manifest FOR TABLE"));
    return parse_table_name(parser, &out->table);
}

Status parse_advise(Parser *parser, Statement *out)
{
    out->advise.is_under = parser_peek(parser, 1).kind == TOKEN_STRING && parser_accept(parser, "UNDER");
    TRY(parse_table_name(parser, &out->table));
    while (out->advise.is_under && parser_at_filter(parser))
        TRY(parse_filter(parser, &out->advise.filter));
    return parse_query_log(parser, &out->log);
}

Status parse_restore(Parser *parser, Statement *out)
{
    parser_accept(parser, "TABLE");
    TRY(parse_table_name(parser, &out->table));
    parser_accept(parser, "TO");
    TRY(parse_as_of(parser, &out->restore.as_of));
    if (!out->restore.as_of.version && !out->restore.as_of.timestamp)
        return PARSE_FAIL(parser, "expected VERSION AS OF or TIMESTAMP AS OF");
    out->restore.dry_run = parser_accept(parser, "DRY RUN");
    return STATUS_OK;
}

/* Takes `word` only when a table follows it, since a table may itself be called `history`. */
static bool accept_before_table(Parser *parser, const char *word)
{
    TokenKind next = parser_peek(parser, 1).kind;
    return (next == TOKEN_WORD || next == TOKEN_QUOTED_NAME || next == TOKEN_STRING) && parser_accept(parser, word);
}

Status parse_describe(Parser *parser, Statement *out)
{
    static const struct {
        const char *word;
        DescribeKind kind;
    } kinds[] = {
        {"DETAIL", DESCRIBE_DETAIL},      {"HISTORY", DESCRIBE_HISTORY}, {"EXTENDED", DESCRIBE_EXTENDED},
        {"FORMATTED", DESCRIBE_EXTENDED}, {"HEALTH", DESCRIBE_HEALTH},
    };
    if (accept_before_table(parser, "WORKLOAD")) {
        out->kind = STATEMENT_WORKLOAD;
        TRY(parse_table_name(parser, &out->table));
        return parse_query_log(parser, &out->log);
    }
    bool says_query =
        parser_at(parser, "QUERY (") ? parser_accept(parser, "QUERY") : accept_before_table(parser, "QUERY");
    if (says_query || (!accept_before_table(parser, "TABLE") && parser_at_query(parser))) {
        out->kind = STATEMENT_DESCRIBE_QUERY;
        return parse_query(parser, &out->query);
    }
    Describe *describe = &out->describe;
    *describe = (Describe){.kind = DESCRIBE_COLUMNS, .limit = -1};
    for (size_t i = 0; i < COUNT_OF(kinds) && describe->kind == DESCRIBE_COLUMNS; i++)
        if (accept_before_table(parser, kinds[i].word))
            describe->kind = kinds[i].kind;
    describe->is_under = describe->kind == DESCRIBE_HEALTH && parser_peek(parser, 1).kind == TOKEN_STRING &&
                         parser_accept(parser, "UNDER");
    TRY(parse_table_name(parser, &out->table));
    while (describe->is_under && parser_at_filter(parser))
        TRY(parse_filter(parser, &describe->filter));
    if (describe->kind == DESCRIBE_HEALTH && (describe->as_html = parser_accept(parser, "AS HTML")))
        return !describe->is_under && parser_accept(parser, "BESIDE") ? parse_as_of(parser, &describe->earlier)
                                                                      : STATUS_OK;
    if (describe->kind != DESCRIBE_HISTORY || !parser_accept(parser, "LIMIT"))
        return STATUS_OK;
    if (parser->token.kind != TOKEN_NUMBER)
        return PARSE_FAIL(parser, "expected a number of versions, 0 or more");
    return parse_integer(parser, &describe->limit);
}
