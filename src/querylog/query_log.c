/* From a log to a table's workload:
 *
 * 1. The log's files are divided into statements (log_files.c, exports.c), and a bounded number of distinct ones is
 *    held as text (entries.c).
 * 2. Each is parsed once (syntax/), to learn which tables it names.
 * 3. For a table, those that name it are parsed again, since their trees would take far more memory than their texts.
 *    Each is flattened, and every use of the table in it becomes a scan (filters/).
 */
#include <inttypes.h>

#include "querylog/entries.h"
#include "querylog/filters/windows.h"

static Status parse_entry(LoggedQuery *out, const LogEntry *entry, Arena *arena, Error *error)
{
    return logged_query_parse(out, entry->statement.text, entry->statement.kind == LOGGED_FILTER, arena, error);
}

/* Ends the work on an entry, and goes on after a failure that is the entry's own. */
static Status finish_entry(Status status, QueryLog *log, LogEntry *entry, Error *error)
{
    size_t refusal_count = budget_refusal_count(log->scratch->budget);
    bool is_too_large = status == STATUS_NO_MEMORY && refusal_count > log->refusal_count;
    log->refusal_count = refusal_count;
    arena_release(log->scratch);
    if (!is_too_large && !is_query_fault(status))
        return status;
    entry_skip(log, entry, is_too_large ? TOO_LARGE_REASON : error->message);
    return STATUS_OK;
}

static void free_budget(void *budget)
{
    budget_free(budget);
}

/* A budget of its own stops the work on one query long before that could take all of the session's memory. */
static Status make_scratch(QueryLog *log, Error *error)
{
    Budget *budget = budget_new(16 * MIB);
    NEED(budget, log->arena, error);
    TRY(arena_defer(log->arena, free_budget, budget, error));
    ALLOC(log->scratch, 1, log->arena, error);
    *log->scratch = arena_on(budget);
    return STATUS_OK;
}

static bool same_name(LoggedName a, LoggedName b)
{
    return names_match(a.name, b.name) &&
           (a.schema && b.schema ? names_match(a.schema, b.schema) : a.schema == b.schema);
}

static Status note_tables(QueryLog *log, LogEntry *entry, Arena *scratch, Error *error)
{
    LoggedQuery query;
    TRY(parse_entry(&query, entry, scratch, error));
    for (size_t i = 0; i < query.tables.count && entry->tables.count < MAX_TABLE_USES; i++) {
        LoggedName name = query.tables.items[i];
        bool is_new = true;
        for (size_t k = 0; is_new && k < entry->tables.count; k++)
            is_new = !same_name(name, entry->tables.items[k]);
        if (!is_new)
            continue;
        NEED(name.name = arena_strdup(log->arena, name.name), log->arena, error);
        if (name.schema)
            NEED(name.schema = arena_strdup(log->arena, name.schema), log->arena, error);
        PUSH(entry->tables, log->arena, error, name);
    }
    if (!entry->tables.count && entry->statement.kind == LOGGED_QUERY)
        return FAIL(error, STATUS_INVALID, "it names no table");
    return STATUS_OK;
}

Status query_log_read(QueryLog **out, const QueryLogName *name, const Context *context, Arena *arena, Error *error)
{
    QueryLog *log = NULL;
    ALLOC(log, 1, arena, error);
    *log = (QueryLog){.context = context, .arena = arena};
    TRY(entries_init(log, error));
    TRY(name->path ? log_read_files(log, name->path, &name->options, error)
                   : log_read_text(log, text_of(name->text), error));
    TRY(entries_finish(log, error));
    TRY(make_scratch(log, error));
    for (size_t i = 0; i < log->entries.count; i++) {
        LogEntry *entry = &log->entries.items[i];
        TRY(finish_entry(note_tables(log, entry, log->scratch, error), log, entry, error));
    }
    *out = log;
    return STATUS_OK;
}

typedef struct {
    Workload *workload;
    QueryLog *log;
    KnownTables tables;
    const ExprEnv *env;
    Arena *arena; /* of the workload */
} WorkloadBuilder;

static Status keep_value(Value *value, const Type *type, Arena *arena, Error *error)
{
    if (type_storage(type) == STORAGE_TEXT)
        NEED(value->text.data = arena_copy(arena, value->text.data, value->text.size), arena, error);
    return STATUS_OK;
}

static Status keep_term(WorkloadTerm *term, const Type *type, Arena *arena, Error *error)
{
    Value *values = NULL;
    if (term->kind == TERM_RANGE) {
        TRY(keep_value(&term->low.value, type, arena, error));
        return keep_value(&term->high.value, type, arena, error);
    }
    if (term->kind != TERM_VALUES)
        return STATUS_OK;
    ALLOC_RAW(values, term->value_count, arena, error);
    for (size_t i = 0; i < term->value_count; i++) {
        values[i] = term->values[i];
        TRY(keep_value(&values[i], type, arena, error));
    }
    term->values = values;
    return STATUS_OK;
}

static Status add_scan(WorkloadBuilder *builder, const LogEntry *entry, TermFilter filter, const bool *reads,
                       Error *error)
{
    Arena *arena = builder->arena;
    const ColumnPathList *paths = &builder->tables.target->snapshot->schema.paths;
    WorkloadScan scan = {.run_count = entry->runs.count,
                         .weight = entry_weight(builder->log, entry),
                         .query_number = entry->number,
                         .shape = entry->statement.shape};
    NEED(scan.example = arena_strdup(arena, entry_example(entry).text), arena, error);
    NEED(scan.reads = (const bool *)arena_copy(arena, reads, paths->count), arena, error);
    for (size_t i = 0; i < filter.count && filter.items[i].count; i++) {
        WorkloadTerms terms = {.count = filter.items[i].count, .capacity = filter.items[i].count};
        ALLOC_RAW(terms.items, terms.count, arena, error);
        for (size_t k = 0; k < terms.count; k++) {
            terms.items[k] = filter.items[i].items[k];
            TRY(keep_term(&terms.items[k], paths->items[terms.items[k].path].type, arena, error));
        }
        PUSH(scan.alternatives, arena, error, terms);
    }
    PUSH(builder->workload->scans, arena, error, scan);
    return STATUS_OK;
}

static Status add_scans(WorkloadBuilder *builder, LogEntry *entry, Arena *scratch, Error *error)
{
    const KnownTable *target = builder->tables.target;
    int64_t start_us = entry->runs.last_start_us;
    /* A log's placeholders are not the statement's parameters. */
    ExprEnv env = {.zone = builder->env->zone, .now_us = start_us ? start_us : builder->env->now_us};
    LoggedQuery query;
    FlatQuery flat;
    TRY(parse_entry(&query, entry, scratch, error));
    TRY(query_flatten(&flat, query.select, &builder->tables, scratch, error));
    /* Where the query doesn't name the table, such a column shows that it was meant for another. */
    if (flat.missing_column && (builder->tables.takes_any_name || !entry->tables.count))
        return FAIL(error, STATUS_INVALID, "the table has no column %.64s", flat.missing_column);
    for (size_t use = 0; use < flat.uses.count; use++) {
        TermFinder finder = {.query = &flat,
                             .use = use,
                             .tables = &builder->tables,
                             .env = &env,
                             .maker = {.paths = &target->snapshot->schema.paths, .arena = scratch, .error = error}};
        TermFilter filter;
        if (flat.uses.items[use].table != target)
            continue;
        TRY(find_equal_columns(&finder));
        TRY(find_terms(&filter, &finder));
        TRY(find_join_terms(&filter, &finder));
        if (start_us)
            TRY(move_windows(filter, &finder, builder->log->total.last_start_us, builder->env->now_us));
        if (filter.count)
            TRY(add_scan(builder, entry, filter, flat.uses.items[use].reads, error));
    }
    entry->is_used = true;
    return STATUS_OK;
}

static bool names_target(const LogEntry *entry, const KnownTables *tables, bool needs_schema)
{
    for (size_t i = 0; i < entry->tables.count; i++)
        if (known_tables_is_target(tables, entry->tables.items[i]) && (!needs_schema || entry->tables.items[i].schema))
            return true;
    return false;
}

static bool log_names_target(const QueryLog *log, const KnownTables *tables, bool needs_schema)
{
    for (size_t i = 0; i < log->entries.count; i++)
        if (names_target(&log->entries.items[i], tables, needs_schema))
            return true;
    return false;
}

static Status build_workload(WorkloadBuilder *builder, bool is_alone, Error *error)
{
    QueryLog *log = builder->log;
    KnownTables *tables = &builder->tables;
    /* Schemas tell tables apart only if the log's schemas are the folders' names. */
    tables->needs_schema = true;
    tables->needs_schema = log_names_target(log, tables, true);
    tables->takes_any_name = is_alone && !log->logged_as && !log_names_target(log, tables, false);
    for (size_t i = 0; i < log->entries.count; i++) {
        LogEntry *entry = &log->entries.items[i];
        bool is_bare = entry->statement.kind == LOGGED_FILTER;
        bool is_meant = is_bare                  ? is_alone
                        : tables->takes_any_name ? entry->tables.count == 1
                                                 : names_target(entry, tables, false);
        TRY(runtime_check(tables->target->snapshot->table.runtime, error));
        if (is_meant && !entry->is_skipped)
            TRY(finish_entry(add_scans(builder, entry, log->scratch, error), log, entry, error));
    }
    return STATUS_OK;
}

Status query_log_workload(Workload *out, QueryLog *log, const Snapshot *table, bool is_alone, const ExprEnv *env,
                          Arena *arena, Error *error)
{
    WorkloadBuilder builder = {.workload = out, .log = log, .env = env, .arena = arena};
    Arena scratch = arena_on(arena->budget);
    *out = (Workload){0};
    Status status = known_tables_init(&builder.tables, table, is_alone ? log->logged_as : NULL, &scratch, error);
    if (!status)
        status = build_workload(&builder, is_alone, error);
    arena_release(&scratch);
    return status;
}

void query_log_report(const QueryLog *log)
{
    Runtime *runtime = log->context->runtime;
    double used = 0, elsewhere = 0, skipped = 0;
    for (size_t i = 0; i < log->entries.count; i++) {
        const LogEntry *entry = &log->entries.items[i];
        used += entry->is_used ? entry->runs.count : 0;
        elsewhere += entry->is_used || entry->is_skipped ? 0 : entry->runs.count;
    }
    for (size_t i = 0; i < MOST_SKIP_REASONS; i++)
        skipped += log->skipped[i].count;
    if (log->unread_amount_count > 0)
        runtime_notice(runtime, "%.0f of the log's counts and durations are no numbers, and were taken to be missing",
                       log->unread_amount_count);
    if (log->unread_start_count > 0)
        runtime_notice(runtime,
                       "%.0f of the log's start times are not written as in 2025-01-31 14:30:00, so the dates in those "
                       "queries were taken as they stand. Give their pattern with --timestamp-format, or the option "
                       "timestampFormat",
                       log->unread_start_count);
    if (log->not_utf8_count > 0)
        runtime_notice(runtime,
                       "%.0f of the log's statements are not UTF-8, so some of their values are unknown. Set the "
                       "option encoding, for example to 'windows-1252'",
                       log->not_utf8_count);
    if (log->total.count + log->other_count == 0)
        runtime_notice(runtime, "the log has no statements");
    if (log->is_sampled)
        runtime_notice(runtime, "the log has too many different queries to hold, so a sample of %zu stands for them",
                       log->entries.count);
    if (elsewhere + skipped + log->other_count > 0)
        runtime_notice(runtime,
                       "the log has %.0f statement(s): %.0f used, %.0f on other tables, %.0f not queries, %.0f skipped",
                       log->total.count + log->other_count, used, elsewhere, log->other_count, skipped);
    for (const SkippedQueries *kind = log->skipped; kind < log->skipped + MOST_SKIP_REASONS && kind->count; kind++)
        runtime_notice(runtime, "skipped %.0f, such as query %" PRId64 ", because %s: %s", kind->count, kind->number,
                       kind->reason, kind->example.text);
}
