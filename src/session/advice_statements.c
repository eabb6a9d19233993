#include "session/advice_statements.h"

#include <inttypes.h>

#include "base/sql_text.h"
#include "session/names.h"
#include "table/keys.h"

typedef struct {
    StringList *statements;
    const char *table; /* in SQL */
    Arena *arena;
    Error *error;
} Script;

static Status add_statement(const Script *script, const char *statement)
{
    NEED(statement, script->arena, script->error);
    PUSH(*script->statements, script->arena, script->error, statement);
    return STATUS_OK;
}

/* A string literal of the columns' names, after those of `listed`, which may be NULL. */
static Status quote_columns(const char **out, const Script *script, const char *listed, const ColumnPathList *columns)
{
    TRY(keys_joined(out, columns, script->arena, script->error));
    if (listed && text_trim(text_of(listed)).size)
        NEED(*out = arena_printf(script->arena, "%s,%s", listed, *out), script->arena, script->error);
    NEED(*out = sql_string(script->arena, *out), script->arena, script->error);
    return STATUS_OK;
}

static Status set_property(const Script *script, const char *key, const char *value)
{
    NEED(value, script->arena, script->error);
    return add_statement(
        script, arena_printf(script->arena, "ALTER TABLE %s SET TBLPROPERTIES (%s = %s)", script->table, key, value));
}

static Status set_properties(const Script *script, const Advice *advice, const Snapshot *table)
{
    StatisticsProperty statistics;
    const char *columns = NULL;
    TRY(keys_find_statistics_property(&statistics, table, &advice->statistics_columns, script->arena, script->error));
    if (statistics.lacking)
        TRY(set_property(script, statistics.key, sql_string(script->arena, statistics.value)));
    if (advice->bloom_columns.count) {
        TRY(quote_columns(&columns, script, table->properties.bloom_columns, &advice->bloom_columns));
        TRY(set_property(script, PROPERTY_BLOOM_COLUMNS, columns));
    }
    if (advice->target_bytes)
        TRY(set_property(script, "delta.targetFileSize",
                         arena_printf(script->arena, "'%" PRId64 "m'", advice->target_bytes / MIB)));
    return STATUS_OK;
}

/* A key that is ranked now would otherwise stay so. */
static Status cluster(const Script *script, const Advice *advice, const Snapshot *table)
{
    const char *keys = NULL, *ranked = "";
    TRY(quote_columns(&keys, script, NULL, &advice->keys));
    if (advice->ranked.count)
        TRY(quote_columns(&ranked, script, NULL, &advice->ranked));
    else if (table->properties.ranked_keys)
        TRY(add_statement(script,
                          arena_printf(script->arena,
                                       "ALTER TABLE %s UNSET TBLPROPERTIES IF EXISTS (" PROPERTY_CLUSTERING_RANKED
                                       ", " PROPERTY_DATABRICKS_RANKED ")",
                                       script->table)));
    return add_statement(script, arena_printf(script->arena, "OPTIMIZE %s FULL WITH (clusterBy = %s%s%s)",
                                              script->table, keys, *ranked ? ", ranked = " : "", ranked));
}

static Status cut_by_workload(const Script *script, Run *run, const QueryLogName *log)
{
    Arena *arena = script->arena;
    const char *source = log->text, *options = "";
    if (log->path)
        TRY(run_absolute_path(&source, run, log->path, script->error));
    NEED(source = sql_string(arena, source), arena, script->error);
    for (size_t i = 0; i < log->options.count; i++) {
        const char *key = sql_string(arena, log->options.items[i].key);
        const char *value = sql_string(arena, log->options.items[i].value);
        NEED(key && value, arena, script->error);
        options = arena_printf(arena, "%s%s%s = %s", options, i ? ", " : " OPTIONS (", key, value);
        NEED(options, arena, script->error);
    }
    return add_statement(script, arena_printf(arena, "OPTIMIZE %s FULL FOR %s%s%s%s", script->table,
                                              log->path ? "QUERIES FROM " : "", source, options, *options ? ")" : ""));
}

Status advice_statements(StringList *out, Run *run, const Advice *advice, const Snapshot *table,
                         const QueryLogName *log, Arena *arena, Error *error)
{
    Text name;
    *out = (StringList){0};
    TRY(run_table_reference(&name, run, table->table.path, error));
    Script script = {.statements = out, .table = name.data, .arena = arena, .error = error};
    TRY(set_properties(&script, advice, table));
    if (advice->action == ADVICE_CLUSTER)
        return cluster(&script, advice, table);
    if (advice->action == ADVICE_WORKLOAD_CUTS)
        return cut_by_workload(&script, run, log);
    if (advice->bloom_columns.count)
        TRY(add_statement(&script, arena_printf(arena, "REORG TABLE %s APPLY (PURGE)", name.data)));
    if (advice->statistics_columns.count)
        TRY(add_statement(&script, arena_printf(arena, "ANALYZE TABLE %s COMPUTE DELTA STATISTICS", name.data)));
    return STATUS_OK;
}
