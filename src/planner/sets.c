/* INTERSECT and EXCEPT, by grouping. The rows of both queries are put end to end, and each distinct row is counted on
 * either side. The two counts then say whether it is kept or, with ALL, how many times.
 */
#include "expr/parser.h"
#include "planner/plan.h"

static const char *const count_names[] = {"first", "second"};

/* Adds a column for each side, which is NULL in the other side's rows. */
static Status tag_rows(const Plan **plan, size_t side, Planner *planner, Error *error)
{
    Projection projection = {0};
    TRY(projection_pass(&projection, (*plan)->schema, (*plan)->schema->field_count, planner, error));
    for (size_t i = 0; i < 2; i++) {
        const BoundExpr *tag;
        TRY(bound_literal(&tag, type_of(TYPE_BOOLEAN), i == side ? (Value){.integer = 1} : NULL_VALUE, planner->arena,
                          error));
        TRY(projection_add(&projection, count_names[i], tag, planner, error));
    }
    return plan_project(plan, &projection, planner, error);
}

/* Gives the distinct rows, each followed by its two counts. */
static Status count_rows(const Plan **out, const Plan *const parts[2], Planner *planner, Error *error)
{
    const Type *schema = parts[0]->schema;
    const Plan **tagged;
    Aggregate *counts;
    FieldList fields = {0};
    ALLOC(tagged, 2, planner->arena, error);
    ALLOC(counts, 2, planner->arena, error);
    for (size_t i = 0; i < schema->field_count; i++)
        PUSH(fields, planner->arena, error, schema->fields[i]);
    for (size_t side = 0; side < 2; side++) {
        tagged[side] = parts[side];
        TRY(tag_rows(&tagged[side], side, planner, error));
        counts[side] = (Aggregate){.kind = AGGREGATE_COUNT, .input = type_of(TYPE_BOOLEAN), .column = fields.count};
        PUSH(fields, planner->arena, error,
             (Field){.name = count_names[side], .type = type_of(TYPE_LONG), .nullable = true});
    }
    Grouping grouping = {.key_count = schema->field_count, .aggregates = counts, .aggregate_count = 2};
    TRY(type_struct(&grouping.schema, fields.items, fields.count, planner->arena, error));
    TRY(plan_concat(out, tagged, 2, planner, error));
    return plan_group(out, grouping, planner, error);
}

/* With ALL, how many times a row is given; otherwise, whether it is. */
static Status bind_outcome(const BoundExpr **out, const Query *query, const Type *counted, Planner *planner,
                           Error *error)
{
    static const char *const formulas[2][2] = {{"c.first > 0 AND c.second = 0", "c.first - c.second"},
                                               {"c.first > 0 AND c.second > 0", "least(c.first, c.second)"}};
    ScopeTable tables[2] = {[1].qualifier = "c"};
    const Expr *formula;
    size_t width = counted->field_count - 2;
    TRY(type_struct(&tables[0].schema, counted->fields, width, planner->arena, error));
    TRY(type_struct(&tables[1].schema, counted->fields + width, 2, planner->arena, error));
    TRY(expr_parse(&formula, text_of(formulas[query->kind == QUERY_INTERSECT][query->keeps_repeats]), planner->arena,
                   error));
    return expr_bind(out, formula, &(Scope){.tables = tables, .table_count = 2}, planner->arena, error);
}

Status plan_set_operation(const Plan **out, const Query *query, const Plan *const parts[2], Planner *planner,
                          Error *error)
{
    const Type *schema = parts[0]->schema;
    const BoundExpr *outcome;
    Projection projection = {0};
    TRY(type_check_comparable(schema, "INTERSECT or EXCEPT", error));
    TRY(count_rows(out, parts, planner, error));
    TRY(bind_outcome(&outcome, query, (*out)->schema, planner, error));
    TRY(projection_pass(&projection, schema, schema->field_count, planner, error));
    if (query->keeps_repeats) {
        TRY(projection_add(&projection, "count", outcome, planner, error));
        TRY(plan_project(out, &projection, planner, error));
        return plan_repeat(out, planner, error);
    }
    BoundList terms = {0};
    PUSH(terms, planner->arena, error, outcome);
    TRY(plan_filter(out, terms, planner, error));
    return plan_project(out, &projection, planner, error);
}
