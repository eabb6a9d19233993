/* A constant expression, which is also evaluated, or else a script, which is only parsed: it might name any file.
 * Either is also read as a query log.
 */
#include "expr/expr.h"
#include "expr/parser.h"
#include "querylog/query_log.h"
#include "sql/statement.h"
#include "target.h"

static Status list_nothing(Store *store, const char *folder, const char *after, StoreEntryList *out, Arena *arena,
                           Error *error)
{
    (void)store, (void)folder, (void)after, (void)arena, (void)error;
    *out = (StoreEntryList){0};
    return STATUS_OK;
}

static Status read_as_log(Text input, const DeltaTable *table, Arena *arena, Error *error)
{
    static const char COLUMNS[] =
        "struct<id:bigint,day:date,at:timestamp,qty:int,price:decimal(9,2),rate:double,city:string,"
        "paid:boolean,geo:struct<zip:int>,item:tinyint,tags:array<string>>";
    Context context = {.runtime = table->runtime, .store = table->store};
    Snapshot snapshot = {.table = *table, .metadata.name = "sales"};
    Parser parser = parser_on(text_of(COLUMNS), arena, error);
    const Type *columns = NULL;
    QueryLogName name = {0};
    QueryLog *log = NULL;
    Workload workload;
    table->store->list = list_nothing;
    TRY(parse_type(&parser, &columns));
    TRY(schema_to_json(&snapshot.metadata.schema_json, columns, arena, error));
    TRY(table_schema_init(&snapshot.schema, &snapshot.metadata, MAPPING_NONE, arena, error));
    NEED(name.text = arena_copy(arena, input.data, input.size), arena, error);
    TRY(query_log_read(&log, &name, &context, arena, error));
    return query_log_workload(&workload, log, &snapshot, true, &(ExprEnv){0}, arena, error);
}

Status fuzz(Text input, const DeltaTable *table, Arena *arena, Error *error)
{
    TRY(read_as_log(input, table, arena, error));
    const Expr *expr = NULL;
    const char *text = NULL;
    Vector value;
    Statement statement;
    if (!expr_parse(&expr, input, arena, error)) {
        TRY(expr_text(&text, expr, arena, error));
        TRY(expr_constant(&value, expr, NULL, arena, error));
        return touch_rows(&value, arena, error);
    }
    (void)script_is_complete(input);
    for (size_t offset = script_skip_blanks(input, 0); offset < input.size;)
        TRY(statement_parse(&statement, input, &offset, arena, error));
    return STATUS_OK;
}
