/* Everything in the statement comes from the log, and so is untrusted. Names and strings are quoted. An expression is
 * SQL already, and need not be one that Shoal can parse, so it is only checked to end where it should.
 */
#include "ddl/show_create.h"

#include <inttypes.h>
#include <strings.h>

#include "delta/features.h"
#include "exec/result.h"
#include "expr/lexer.h"
#include "expr/tree.h"
#include "table/borrow.h"
#include "table/filler.h"

typedef struct {
    const Snapshot *table;
    Buffer *sql;
    const char *loss; /* what the statement can't say of the column that is being written */
    Arena *arena;
    Error *error;
} TableScript;

/* After "(", WITH would begin a query. */
static void put_name(Buffer *sql, const char *name)
{
    if (names_match(name, "with"))
        buffer_append_backticked(sql, name);
    else
        sql_format_name(name, sql);
}

static void put_string(Buffer *sql, const char *before, const char *text)
{
    buffer_append_string(sql, before);
    sql_format_literal(type_of(TYPE_STRING), (Value){.text = text_of(text)}, sql);
}

static Status put_expression(const TableScript *script, const char *before, const char *expression, const char *after)
{
    Text text = text_of(expression);
    size_t end = 0;
    ptrdiff_t depth = 0;
    Token token = lex_token(text, 0);
    for (; token.kind != TOKEN_END; token = lex_token(text, end)) {
        depth += token_is(token, "(") - token_is(token, ")");
        if (depth < 0 || token.kind == TOKEN_UNCLOSED || token_is(token, ";") || (!depth && token_is(token, ",")))
            break;
        end = (size_t)(token.text.data - text.data) + token.text.size;
    }
    if (token.kind != TOKEN_END || depth || !end)
        return FAIL(script->error, STATUS_CORRUPT, "the table's definition holds '%s', which is not an expression",
                    expression);
    buffer_printf(script->sql, "%s%.*s%s", before, (int)end, expression, after); /* without a comment at its end */
    return STATUS_OK;
}

static Status put_comment(const TableScript *script, const Field *field)
{
    const char *comment = NULL;
    TRY(field_metadata_get(&comment, field, "comment", script->arena, script->error));
    if (comment)
        put_string(script->sql, " COMMENT ", comment);
    return STATUS_OK;
}

static void put_primitive(Buffer *sql, const Type *type)
{
    if (type->limit) {
        buffer_printf(sql, "%s(%" PRId64 ")", type->limit == LIMIT_CHAR ? "CHAR" : "VARCHAR", type->max_length);
        return;
    }
    TypeName name = type_name(type);
    for (const char *at = name.text; *at; at++)
        buffer_append_byte(sql, *at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
}

static Status put_type(TableScript *script, const Type *type)
{
    Buffer *sql = script->sql;
    if (type->annotation_json || type->is_collated)
        script->loss = type->is_collated ? "its collation" : "its own type, and shows the type that stores it";
    if (!type_is_nested(type) || type->is_variant) {
        put_primitive(sql, type);
        return STATUS_OK;
    }
    bool is_struct = type->id == TYPE_STRUCT;
    buffer_append_string(sql, is_struct ? "STRUCT<" : type->id == TYPE_MAP ? "MAP<" : "ARRAY<");
    for (size_t i = 0; i < type->field_count; i++) {
        const Field *field = &type->fields[i];
        buffer_append_string(sql, i ? ", " : "");
        if (is_struct) {
            put_name(sql, field->name);
            buffer_append_string(sql, ": ");
        }
        TRY(put_type(script, field->type));
        if (is_struct) {
            buffer_append_string(sql, field->nullable ? "" : " NOT NULL");
            TRY(put_comment(script, field));
        } else if (!field->nullable && i + 1 == type->field_count) {
            script->loss = "that an array or a map can't hold NULL";
        }
    }
    buffer_append_byte(sql, '>');
    return STATUS_OK;
}

static Status put_identity(const TableScript *script, const Field *column)
{
    const char *start_text = NULL, *step_text = NULL, *takes_values = NULL;
    int64_t start = 0, step = 0;
    TRY(field_metadata_get(&start_text, column, IDENTITY_START_KEY, script->arena, script->error));
    TRY(field_metadata_get(&step_text, column, IDENTITY_STEP_KEY, script->arena, script->error));
    TRY(field_metadata_get(&takes_values, column, IDENTITY_EXPLICIT_KEY, script->arena, script->error));
    if (start_text && step_text && parse_int64(text_of(start_text), &start) && parse_int64(text_of(step_text), &step))
        buffer_printf(script->sql, " GENERATED %s AS IDENTITY (START WITH %" PRId64 " INCREMENT BY %" PRId64 ")",
                      takes_values && names_match(takes_values, "true") ? "BY DEFAULT" : "ALWAYS", start, step);
    return STATUS_OK;
}

static Status put_column(TableScript *script, const Field *column)
{
    const char *generated = NULL, *fallback = NULL;
    TRY(column_check_known(column, script->error));
    TRY(field_metadata_get(&generated, column, GENERATED_KEY, script->arena, script->error));
    TRY(field_metadata_get(&fallback, column, DEFAULT_KEY, script->arena, script->error));
    script->loss = field_metadata_has(column, "delta.invariants") ? "its invariant" : NULL;
    put_name(script->sql, column->name);
    buffer_append_byte(script->sql, ' ');
    TRY(put_type(script, column->type));
    buffer_append_string(script->sql, column->nullable ? "" : " NOT NULL");
    if (generated)
        TRY(put_expression(script, " GENERATED ALWAYS AS (", generated, ")"));
    else if (fallback)
        TRY(put_expression(script, " DEFAULT ", fallback, ""));
    else
        TRY(put_identity(script, column));
    if (script->loss)
        runtime_notice(script->table->table.runtime,
                       "of the column %s, the statement leaves out %s. CREATE TABLE ... LIKE keeps that", column->name,
                       script->loss);
    return put_comment(script, column);
}

/* NULL unless the property is a constraint. */
static const char *constraint_name(StringPair property)
{
    size_t size = strlen(PROPERTY_CONSTRAINT_PREFIX);
    return property.value && strncasecmp(property.key, PROPERTY_CONSTRAINT_PREFIX, size) == 0 ? property.key + size
                                                                                              : NULL;
}

static Status put_columns(TableScript *script)
{
    const Type *schema = script->table->schema.logical;
    const StringMap *properties = &script->table->metadata.configuration;
    for (size_t i = 0; i < schema->field_count; i++) {
        buffer_append_string(script->sql, i ? ",\n  " : " (\n  ");
        TRY(put_column(script, &schema->fields[i]));
    }
    for (size_t i = 0; i < properties->count; i++) {
        const char *name = constraint_name(properties->items[i]);
        if (!name)
            continue;
        buffer_append_string(script->sql, ",\n  CONSTRAINT ");
        put_name(script->sql, name);
        TRY(put_expression(script, " CHECK (", properties->items[i].value, ")"));
    }
    buffer_append_string(script->sql, ")\nUSING delta");
    return STATUS_OK;
}

static Status put_layout(const TableScript *script)
{
    const TableSchema *schema = &script->table->schema;
    for (size_t i = 0; i < schema->partition_count; i++) {
        buffer_append_string(script->sql, i ? ", " : "\nPARTITIONED BY (");
        put_name(script->sql, schema->logical->fields[schema->partition_columns[i]].name);
    }
    buffer_append_string(script->sql, schema->partition_count ? ")" : "");
    NamePathList keys;
    TRY(definition_keys(&keys, script->table, script->arena, script->error));
    for (size_t i = 0; i < keys.count; i++) {
        buffer_append_string(script->sql, i ? ", " : "\nCLUSTER BY (");
        for (size_t level = 0; level < keys.items[i].count; level++) {
            buffer_append_string(script->sql, level ? "." : "");
            put_name(script->sql, keys.items[i].items[level]);
        }
    }
    buffer_append_string(script->sql, keys.count ? ")" : "");
    return STATUS_OK;
}

/* Those that a statement may set, as it would store them. */
static Status find_properties(StringMap *out, const TableScript *script)
{
    const StringMap *stored = &script->table->metadata.configuration;
    for (size_t i = 0; i < stored->count; i++) {
        StringPair property = stored->items[i];
        if (!property.value || constraint_name(property) || property_is_bound_to_table(property.key))
            continue;
        Status status = properties_set(out, property.key, property.value, script->arena, script->error);
        if (status == STATUS_NO_MEMORY)
            return status;
        if (status)
            runtime_notice(script->table->table.runtime, "the statement leaves out a property: %s",
                           script->error->message);
    }
    return STATUS_OK;
}

/* Asking for a feature that a legacy version implies would bring that version's other features too, unless the protocol
 * lists its features by then. So those come last.
 */
static Status request_features(StringMap *properties, const TableScript *script, bool legacy)
{
    const StringList *features = &script->table->protocol.writer_features;
    for (size_t i = 0; i < features->count; i++) {
        const char *key = NULL;
        if (feature_is_legacy(features->items[i]) != legacy)
            continue;
        NEED(key = arena_printf(script->arena, PROPERTY_FEATURE_PREFIX "%s", features->items[i]), script->arena,
             script->error);
        TRY(string_map_set(properties, key, "supported", script->arena, script->error));
    }
    return STATUS_OK;
}

static Status put_properties(const TableScript *script)
{
    const Protocol *protocol = &script->table->protocol;
    StringMap properties = {0};
    TRY(find_properties(&properties, script));
    TRY(request_features(&properties, script, false));
    TRY(request_features(&properties, script, true));
    buffer_append_string(script->sql, "\nTBLPROPERTIES (");
    for (size_t i = 0; i < properties.count; i++) {
        if (names_match(properties.items[i].key, "delta.minReaderVersion") ||
            names_match(properties.items[i].key, "delta.minWriterVersion"))
            continue;
        put_string(script->sql, "\n  ", properties.items[i].key);
        put_string(script->sql, " = ", properties.items[i].value);
        buffer_append_byte(script->sql, ',');
    }
    buffer_printf(script->sql,
                  "\n  'delta.minReaderVersion' = '%" PRId64 "',\n  'delta.minWriterVersion' = '%" PRId64 "')",
                  protocol->reader_version, protocol->writer_version);
    return STATUS_OK;
}

static Status put_table_name(const TableScript *script, const char *name)
{
    if (!name) {
        buffer_append_string(script->sql, "delta.");
        buffer_append_backticked(script->sql, script->table->table.path);
        return STATUS_OK;
    }
    const char *dot = strchr(name, '.'), *schema = NULL;
    if (dot) {
        NEED(schema = arena_copy(script->arena, name, (size_t)(dot - name)), script->arena, script->error);
        if (names_match(schema, "delta")) /* which would make the name a path */
            buffer_append_backticked(script->sql, schema);
        else
            put_name(script->sql, schema);
        buffer_append_byte(script->sql, '.');
    }
    put_name(script->sql, dot ? dot + 1 : name);
    return STATUS_OK;
}

Status show_create_table(Source **out, const Snapshot *table, const char *name, const char *location, Arena *arena,
                         Error *error)
{
    TableScript script = {.table = table, .arena = arena, .error = error};
    TRY(buffer_in(&script.sql, arena, error));
    buffer_append_string(script.sql, "CREATE TABLE ");
    TRY(put_table_name(&script, name));
    TRY(put_columns(&script));
    TRY(put_layout(&script));
    if (table->metadata.description)
        put_string(script.sql, "\nCOMMENT ", table->metadata.description);
    if (location)
        put_string(script.sql, "\nLOCATION ", location);
    TRY(put_properties(&script));

    Text sql;
    ResultBuilder *result = NULL;
    TRY(buffer_take_text(script.sql, &sql, arena, error));
    TRY(result_new(&result, "createtab_stmt string", arena, error));
    result_string(result, sql.data);
    return result_finish(result, out, error);
}
