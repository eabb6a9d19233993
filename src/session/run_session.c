/* The statements about the session and its warehouse. */
#include <fnmatch.h>

#include "exec/result.h"
#include "session/execution.h"
#include "session/names.h"
#include "store/path.h"

static bool is_given(const Configuration *configuration, const SettingRule *rule)
{
    for (size_t i = 0; i < configuration->given.count; i++)
        if (!strcmp(configuration->given.items[i].key, rule->key))
            return true;
    return false;
}

static Status list_settings(Run *run, bool verbose, Error *error)
{
    const Configuration *configuration = &run->session->configuration;
    ResultBuilder *result;
    TRY(result_new(&result,
                   verbose ? "key string, value string, `default` string, allowed string, meaning string, isSet boolean"
                           : "key string, value string",
                   run->arena, error));
    for (const SettingRule *rule = SETTING_RULES; rule->key; rule++) {
        const char *value;
        TRY(configuration_get(&value, configuration, rule->key, error));
        result_string(result, rule->key);
        result_string(result, value);
        if (verbose) {
            result_string(result, rule->default_value);
            result_string(result, setting_allowed_values(rule).text);
            result_string(result, rule->help);
            result_boolean(result, is_given(configuration, rule));
        }
    }
    for (size_t i = 0; !verbose && i < configuration->given.count; i++) {
        const char *key = configuration->given.items[i].key, *value = NULL;
        TRY(configuration_get(&value, configuration, key, error));
        if (!setting_rule(key)) {
            result_string(result, key);
            result_string(result, value);
        }
    }
    return result_finish(result, &run->result, error);
}

Status run_set(Run *run, const Statement *statement, Error *error)
{
    Configuration *configuration = &run->session->configuration;
    const char *key = statement->set.key, *value = statement->set.value;
    if (!key)
        return list_settings(run, statement->set.verbose, error);
    if (value)
        return configuration_set(configuration, key, value, run->context->runtime, error);
    ResultBuilder *result;
    const SettingRule *rule = setting_rule(key);
    TRY(configuration_get(&value, configuration, key, error));
    TRY(result_new(&result, "key string, value string", run->arena, error));
    result_string(result, rule ? rule->key : key);
    result_string(result, value);
    return result_finish(result, &run->result, error);
}

Status run_reset(Run *run, const Statement *statement, Error *error)
{
    return configuration_set(&run->session->configuration, statement->key, NULL, run->context->runtime, error);
}

/* The default schema counts as there before it has a folder. */
static Status find_schema(SchemaPlace *out, Run *run, const char *name, Error *error)
{
    TRY(run_locate_schema(out, run, name, error));
    if (out->exists || names_match(name, run->context->settings->default_schema) ||
        names_match(name, setting_rule(KEY_DEFAULT_SCHEMA)->default_value))
        return STATUS_OK;
    return FAIL_CLASS(error, STATUS_NOT_FOUND, "SCHEMA_NOT_FOUND",
                      "there is no schema %s in the warehouse %s; SHOW SCHEMAS lists them, and CREATE SCHEMA makes one",
                      name, run_warehouse(run));
}

Status run_use(Run *run, const Statement *statement, Error *error)
{
    SchemaPlace schema;
    TRY(find_schema(&schema, run, statement->table.schema, error));
    return configuration_set(&run->session->configuration, KEY_DEFAULT_SCHEMA, schema.name, run->context->runtime,
                             error);
}

Status run_create_schema(Run *run, const Statement *statement, Error *error)
{
    SchemaPlace schema;
    TRY(run_locate_schema(&schema, run, statement->table.schema, error));
    if (schema.exists && statement->if_not_exists)
        return STATUS_OK;
    if (schema.exists)
        return FAIL_CLASS(error, STATUS_EXISTS, "SCHEMA_ALREADY_EXISTS",
                          "%s already exists; choose another name, or add IF NOT EXISTS", schema.path);
    /* A store makes folders only on the way to a file, which must stay where an empty folder would vanish. */
    Store *store = run->context->store;
    const char *marker;
    NEED(marker = path_join(run->arena, schema.path, ".schema"), run->arena, error);
    TRY(store_write_all(store, marker, WRITE_REPLACE, text_of(""), run->arena->budget, error));
    return store_traits(store, marker)->keeps_empty_folders ? store_remove(store, marker, error) : STATUS_OK;
}

/* Spark's patterns: * is any text, and | separates alternatives. */
static Status matches(bool *out, Run *run, const char *name, const char *pattern, Error *error)
{
    *out = !pattern;
    while (pattern && !*out) {
        size_t size = strcspn(pattern, "|");
        Text part = text_trim((Text){pattern, size});
        const char *glob;
        NEED(glob = arena_copy(run->arena, part.data, part.size), run->arena, error);
        *out = fnmatch(glob, name, FNM_CASEFOLD) == 0;
        pattern = pattern[size] ? pattern + size + 1 : NULL;
    }
    return STATUS_OK;
}

Status run_show_schemas(Run *run, const Statement *statement, Error *error)
{
    StringList names = {0};
    ResultBuilder *result;
    TRY(run_list_folders(&names, run, run_warehouse(run), false, error));
    TRY(result_new(&result, "namespace string", run->arena, error));
    for (size_t i = 0; i < names.count; i++) {
        bool shown;
        TRY(matches(&shown, run, names.items[i], statement->pattern, error));
        if (shown)
            result_string(result, names.items[i]);
    }
    return result_finish(result, &run->result, error);
}

static Status show_table(ResultBuilder *result, Run *run, const char *pattern, TableName table, Error *error)
{
    bool shown;
    TRY(matches(&shown, run, table.name, pattern, error));
    if (shown) {
        result_string(result, table.schema ? table.schema : "");
        result_string(result, table.name);
        result_boolean(result, !table.schema);
    }
    return STATUS_OK;
}

static Status show_schema(ResultBuilder *result, Run *run, const char *pattern, const char *name, Error *error)
{
    SchemaPlace schema;
    StringList names = {0};
    TRY(find_schema(&schema, run, name, error));
    TRY(run_list_folders(&names, run, schema.path, true, error));
    for (size_t i = 0; i < names.count; i++)
        TRY(show_table(result, run, pattern, (TableName){.schema = schema.name, .name = names.items[i]}, error));
    return STATUS_OK;
}

/* Without a schema: everything that a bare name can reach. */
Status run_show_tables(Run *run, const Statement *statement, Error *error)
{
    const char *schema = statement->table.schema, *default_schema = run->context->settings->default_schema;
    ResultBuilder *result;
    TRY(result_new(&result, "namespace string, tableName string, isTemporary boolean", run->arena, error));
    TRY(show_schema(result, run, statement->pattern, schema ? schema : default_schema, error));
    if (!schema && *default_schema)
        TRY(show_schema(result, run, statement->pattern, "", error));
    for (const Entry *entry = run->session->catalog.first; !schema && entry; entry = entry->next)
        if (entry->kind != ENTRY_PARAMETER)
            TRY(show_table(result, run, statement->pattern, (TableName){.name = entry->name}, error));
    return result_finish(result, &run->result, error);
}

Status run_drop_view(Run *run, const Statement *statement, Error *error)
{
    const TableName *view = &statement->table;
    if (catalog_find_source(&run->session->catalog, view))
        catalog_remove(&run->session->catalog, ENTRY_VIEW, view->name);
    else if (!statement->if_exists)
        return FAIL_CLASS(error, STATUS_NOT_FOUND, "TABLE_OR_VIEW_NOT_FOUND",
                          "there is no view %s; add IF EXISTS, or for a table use DROP TABLE",
                          view->path ? view->path : view->name);
    return STATUS_OK;
}
