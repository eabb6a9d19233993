/* Whole queries: VALUES, set operations, and the WITH before any query. */
#include "planner/plan.h"

#include "expr/cast.h"

/* A view or a WITH query counts each time that it is used. */
enum { MAX_QUERY_DEPTH = 200, MAX_QUERY_COUNT = 20000 };
/* One SELECT may put many windows and generators on top of each other, and running each takes room on the stack. */
enum { MAX_STACKED_STEPS = 500 };

/* Values are cast one by one, since a column's rows may all differ in type. */
static Status evaluate_column(Vector *out, const Query *query, size_t column, Planner *planner, Arena *scratch,
                              Error *error)
{
    size_t row_count = query->rows.count;
    Vector *cells;
    ALLOC(cells, row_count, scratch, error);
    const Type *type = type_of(TYPE_VOID);
    for (size_t row = 0; row < row_count; row++) {
        TRY(expr_constant(&cells[row], query->rows.items[row].items[column], planner->env, scratch, error));
        TRY_IN(type_common(&type, type, cells[row].type, scratch, error), error, "column %zu of VALUES, in row %zu",
               column + 1, row + 1);
    }
    TRY(type_clone(&type, type, planner->arena, error));
    for (size_t row = 0; row < row_count; row++)
        TRY(vector_cast(&cells[row], &cells[row], type, planner->context->zone, scratch, error));
    TRY(vector_concat(out, type, cells, row_count, scratch, error));
    return vector_clone(out, out, planner->arena, error);
}

static Status plan_values(const Plan **out, const Query *query, Planner *planner, Error *error)
{
    size_t column_count = query->rows.items[0].count;
    Vector *rows;
    Field *fields;
    Arena *scratch;
    ALLOC(rows, 1, planner->arena, error);
    ALLOC(rows->children, column_count, planner->arena, error);
    ALLOC(fields, column_count, planner->arena, error);
    TRY(arena_child(&scratch, planner->arena, error));
    rows->count = query->rows.count;
    for (size_t i = 0; i < column_count; i++) {
        TRY(evaluate_column(&rows->children[i], query, i, planner, scratch, error));
        arena_release(scratch);
        fields[i] = (Field){.type = rows->children[i].type, .nullable = true};
        NEED(fields[i].name = arena_printf(planner->arena, "col%zu", i + 1), planner->arena, error);
    }
    Source *source;
    TRY(type_struct(&rows->type, fields, column_count, planner->arena, error));
    TRY(source_of_batches(&source, rows->type, rows, 1, planner->arena, error));
    return plan_of_sized_source(out, source, vector_size_bytes(rows), planner, error);
}

static Status widen_fields(Field *fields, size_t count, const Type *schema, const char *operation, Planner *planner,
                           Error *error)
{
    if (schema->field_count != count)
        return FAIL_CLASS(error, STATUS_INVALID, "NUM_COLUMNS_MISMATCH",
                          "the first query of this %s has %zu columns, and another has %zu; give them the same",
                          operation, count, schema->field_count);
    for (size_t i = 0; i < count; i++)
        TRY_IN(type_common(&fields[i].type, fields[i].type, schema->fields[i].type, planner->arena, error), error,
               "column %s of the %s", fields[i].name, operation);
    return STATUS_OK;
}

/* Gives the columns the names and types of `fields`. */
static Status plan_conform(const Plan **plan, const Field *fields, Planner *planner, Error *error)
{
    const Type *schema = (*plan)->schema;
    Projection projection = {0};
    for (size_t i = 0; i < schema->field_count; i++) {
        const BoundExpr *column;
        TRY(bound_column(&column, i, schema->fields[i].type, planner->arena, error));
        if (!type_equal(schema->fields[i].type, fields[i].type))
            TRY(bound_cast(&column, column, fields[i].type, planner->context->zone, planner->arena, error));
        TRY(projection_add(&projection, fields[i].name, column, planner, error));
        projection.fields.items[i].type = fields[i].type;
    }
    return plan_project(plan, &projection, planner, error);
}

static Status copy_fields(Field **out, const Type *schema, Planner *planner, Error *error)
{
    ALLOC(*out, schema->field_count, planner->arena, error);
    copy_bytes(*out, schema->fields, schema->field_count * sizeof **out);
    return STATUS_OK;
}

static Status plan_parts(const Plan **out, const Query *query, Planner *planner, Error *error)
{
    static const char *const operations[] = {
        [QUERY_UNION] = "UNION", [QUERY_INTERSECT] = "INTERSECT", [QUERY_EXCEPT] = "EXCEPT"};
    const Plan **parts;
    Field *fields;
    ALLOC(parts, query->parts.count, planner->arena, error);
    for (size_t i = 0; i < query->parts.count; i++)
        TRY(plan_query(&parts[i], query->parts.items[i], planner, error));
    TRY(copy_fields(&fields, parts[0]->schema, planner, error));
    for (size_t i = 1; i < query->parts.count; i++)
        TRY(widen_fields(fields, parts[0]->schema->field_count, parts[i]->schema, operations[query->kind], planner,
                         error));
    for (size_t i = 0; i < query->parts.count; i++)
        TRY(plan_conform(&parts[i], fields, planner, error));
    return query->kind == QUERY_UNION ? plan_concat(out, parts, query->parts.count, planner, error)
                                      : plan_set_operation(out, query, parts, planner, error);
}

Status plan_rename(const Plan **plan, const StringList *names, Planner *planner, Error *error)
{
    if (!names->count)
        return STATUS_OK;
    if (names->count != (*plan)->schema->field_count)
        return FAIL_CLASS(error, STATUS_INVALID, "ASSIGNMENT_ARITY_MISMATCH",
                          "%zu names (%s...) are given to %zu columns; name each column once", names->count,
                          names->items[0], (*plan)->schema->field_count);
    Field *fields;
    TRY(copy_fields(&fields, (*plan)->schema, planner, error));
    for (size_t i = 0; i < names->count; i++)
        fields[i].name = names->items[i];
    return plan_conform(plan, fields, planner, error);
}

Status planner_count_stacked(Planner *planner, Error *error)
{
    if (++planner->stacked_count <= MAX_STACKED_STEPS)
        return STATUS_OK;
    return FAIL(error, STATUS_UNSUPPORTED,
                "with its views and WITH queries written out, the statement has over %d windows and generators; store "
                "a part as a table",
                MAX_STACKED_STEPS);
}

Status plan_query(const Plan **out, const Query *query, Planner *planner, Error *error)
{
    if (planner->query_depth >= MAX_QUERY_DEPTH || ++planner->query_count > MAX_QUERY_COUNT)
        return FAIL(error, STATUS_UNSUPPORTED,
                    "with its views and WITH queries written out, the query nests over %d deep or has over %d parts; "
                    "check for a view that uses itself, or store a part as a table",
                    MAX_QUERY_DEPTH, MAX_QUERY_COUNT);
    WithScope with = {.queries = query->with.items, .count = query->with.count, .outer = planner->with};
    planner->with = &with;
    planner->query_depth++;
    Status status = query->kind == QUERY_SELECT   ? plan_select(out, query, planner, error)
                    : query->kind == QUERY_VALUES ? plan_values(out, query, planner, error)
                                                  : plan_parts(out, query, planner, error);
    planner->query_depth--;
    planner->with = with.outer;
    return status;
}
