#include "exec/result.h"

#include <math.h>

#include "expr/parser.h"

typedef struct ResultColumn ResultColumn;

/* The values of one place in the schema. An array's or map's Value holds the offset at which it ends. */
struct ResultColumn {
    const Type *type;
    LIST_OF(Value) values;
    ResultColumn *parent, *children;
    size_t next_child;
};

struct ResultBuilder {
    ResultColumn root;
    ResultColumn *open; /* the struct, array or map that takes the next value */
    Arena *arena;
    Status status;
    Error error;
};

static Status column_init(ResultColumn *column, const Type *type, ResultColumn *parent, Arena *arena, Error *error)
{
    *column = (ResultColumn){.type = type, .parent = parent};
    ALLOC(column->children, type->field_count, arena, error);
    for (size_t i = 0; i < type->field_count; i++)
        TRY(column_init(&column->children[i], type->fields[i].type, column, arena, error));
    return STATUS_OK;
}

Status result_new(ResultBuilder **out, const char *columns, Arena *arena, Error *error)
{
    Parser parser = parser_on(text_of(columns), arena, error);
    FieldList fields = {0};
    do {
        Field field = {.nullable = true};
        TRY(parse_name(&parser, &field.name));
        TRY(parse_type(&parser, &field.type));
        PUSH(fields, arena, error, field);
    } while (parser_accept(&parser, ","));
    if (parser.token.kind != TOKEN_END)
        return PARSE_FAIL(&parser, "expected a comma between a result's columns");

    const Type *schema;
    TRY(type_struct(&schema, fields.items, fields.count, arena, error));
    return result_of_type(out, schema, arena, error);
}

Status result_of_type(ResultBuilder **out, const Type *schema, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    (*out)->arena = arena;
    (*out)->open = &(*out)->root;
    return column_init(&(*out)->root, schema, NULL, arena, error);
}

static Status append(ResultColumn *column, Value value, Arena *arena, Error *error)
{
    if (column->type->id == TYPE_ARRAY || column->type->id == TYPE_MAP)
        value.integer = (int64_t)column->children[0].values.count;
    for (size_t i = 0; column->type->id == TYPE_STRUCT && value.is_null && i < column->type->field_count; i++)
        TRY(append(&column->children[i], NULL_VALUE, arena, error));
    PUSH(column->values, arena, error, value);
    return STATUS_OK;
}

static void require(ResultBuilder *builder, bool condition, const char *problem)
{
    if (!condition && !builder->status)
        builder->status = FAIL(&builder->error, STATUS_INTERNAL, "a statement's result has %s", problem);
}

static const Type *next_type(const ResultBuilder *builder)
{
    return builder->open->children[builder->open->next_child].type;
}

static void add(ResultBuilder *builder, bool suits, Value value)
{
    require(builder, suits, "a value of the wrong type");
    if (builder->status)
        return;
    ResultColumn *open = builder->open;
    builder->status = append(&open->children[open->next_child], value, builder->arena, &builder->error);
    open->next_child = (open->next_child + 1) % open->type->field_count;
}

void result_null(ResultBuilder *builder)
{
    add(builder, true, NULL_VALUE);
}

void result_value(ResultBuilder *builder, Value value)
{
    add(builder, value.is_null || !type_is_nested(next_type(builder)), value);
}

void result_ratio(ResultBuilder *builder, double value)
{
    double scale = value > 0 ? pow(10, 3 - floor(log10(value))) : 1;
    result_double(builder, round(value * scale) / scale);
}

void result_boolean(ResultBuilder *builder, bool value)
{
    add(builder, next_type(builder)->id == TYPE_BOOLEAN, (Value){.integer = value});
}

void result_integer(ResultBuilder *builder, int64_t value)
{
    const Type *type = next_type(builder);
    add(builder, type_is_integer(type) || (type->id >= TYPE_DATE && type->id <= TYPE_TIMESTAMP_NTZ),
        (Value){.integer = value});
}

void result_double(ResultBuilder *builder, double value)
{
    add(builder, type_is_floating(next_type(builder)), (Value){.real = value});
}

void result_string(ResultBuilder *builder, const char *value)
{
    const char *copy = value ? arena_strdup(builder->arena, value) : NULL;
    if (value && !copy)
        builder->status = FAIL_NO_MEMORY(&builder->error, builder->arena->budget);
    add(builder, next_type(builder)->id == TYPE_STRING, copy ? (Value){.text = text_of(copy)} : NULL_VALUE);
}

void result_strings(ResultBuilder *builder, const char *const *values, size_t count)
{
    result_begin(builder);
    for (size_t i = 0; i < count; i++)
        result_string(builder, values[i]);
    result_end(builder);
}

void result_begin(ResultBuilder *builder)
{
    require(builder, next_type(builder)->field_count > 0, "a nested value in a primitive's place");
    if (!builder->status)
        builder->open = &builder->open->children[builder->open->next_child];
}

void result_end(ResultBuilder *builder)
{
    ResultColumn *open = builder->open;
    require(builder, open->parent && !open->next_child, "an incomplete struct or map");
    require(builder, open->type->id != TYPE_STRUCT || open->children[0].values.count == open->values.count + 1,
            "a struct with the wrong number of fields");
    if (builder->status)
        return;
    builder->open = open->parent;
    add(builder, true, (Value){0});
}

static void column_truncate(ResultColumn *column, size_t count)
{
    column->values.count = count;
    column->next_child = 0;
    if (column->type->id != TYPE_STRUCT && column->type->field_count && count)
        count = (size_t)column->values.items[count - 1].integer;
    for (size_t i = 0; i < column->type->field_count; i++)
        column_truncate(&column->children[i], count);
}

void result_drop_partial_row(ResultBuilder *builder)
{
    ResultColumn *root = &builder->root;
    if (builder->status)
        return;
    size_t count = root->children[root->type->field_count - 1].values.count;
    for (size_t i = 0; i < root->type->field_count; i++)
        column_truncate(&root->children[i], count);
    root->next_child = 0;
    builder->open = root;
}

static Status column_finish(Vector *out, const ResultColumn *column, Arena *arena, Error *error)
{
    TRY(vector_init_nullable(out, column->type, column->values.count, arena, error));
    for (size_t row = 0; row < out->count; row++) {
        Value value = column->values.items[row];
        if (!type_is_nested(column->type))
            vector_set(out, row, value);
        else if (column->type->id != TYPE_STRUCT)
            out->offsets[row + 1] = (uint32_t)value.integer;
        out->nulls[row] = value.is_null;
    }
    if (!vector_null_count(out))
        out->nulls = NULL;
    for (size_t i = 0; i < column->type->field_count; i++)
        TRY(column_finish(&out->children[i], &column->children[i], arena, error));
    return STATUS_OK;
}

Status result_rows(ResultBuilder *builder, Vector *rows, Error *error)
{
    const ResultColumn *root = &builder->root;
    require(builder, builder->open == root && !root->next_child, "an incomplete row");
    if (builder->status) {
        *error = builder->error;
        return builder->status;
    }
    TRY(vector_init(rows, root->type, root->children[0].values.count, builder->arena, error));
    for (size_t i = 0; i < root->type->field_count; i++)
        TRY(column_finish(&rows->children[i], &root->children[i], builder->arena, error));
    return STATUS_OK;
}

Status result_finish(ResultBuilder *builder, Source **out, Error *error)
{
    Vector *rows;
    ALLOC(rows, 1, builder->arena, error);
    TRY(result_rows(builder, rows, error));
    return source_of_batches(out, rows->type, rows, 1, builder->arena, error);
}
