/* Turns a subquery's result into a constant, or into the set of an IN. */
#include "expr/bound.h"
#include "expr/cast.h"

static Status give_nulls(Vector *out, const Vector *args, Call *call)
{
    (void)args;
    return vector_repeat(out, call->expr->type, NULL_VALUE, call->count, call->arena, call->error);
}

static const Function unknown_result = {.batch = give_nulls, .flags = NEVER_FAILS | SEES_NULLS, .form = FORM_UNKNOWN};

/* For a subquery that has not run. `operand` may be NULL. */
static Status bind_unknown(const BoundExpr **out, const Type *type, const BoundExpr *operand, Binder *binder)
{
    BoundExpr node;
    TRY(node_init(&node, &unknown_result, &operand, operand != NULL, binder));
    node.type = type;
    return node_finish(out, node, binder);
}

Status bind_exists(const BoundExpr **out, Subquery *subquery, Binder *binder)
{
    SubqueryResult result;
    TRY(subquery->run(subquery, SUBQUERY_EXISTS, NULL, &result, binder->error));
    return result.has_run ? bind_value(out, TYPE_BOOLEAN, (Value){.integer = result.rows.count > 0}, binder)
                          : bind_unknown(out, type_of(TYPE_BOOLEAN), NULL, binder);
}

Status bind_subquery_value(const BoundExpr **out, Subquery *subquery, Binder *binder)
{
    if (subquery->schema->field_count != 1)
        return REJECT(binder, "INVALID_SUBQUERY_EXPRESSION", "a subquery used as a value needs one column, not %zu",
                      subquery->schema->field_count);
    SubqueryResult result;
    const Type *type;
    TRY(type_without_limits(&type, subquery->schema->fields->type, binder->arena, binder->error));
    TRY(subquery->run(subquery, SUBQUERY_VALUE, NULL, &result, binder->error));
    if (!result.has_run)
        return bind_unknown(out, type, NULL, binder);
    if (result.rows.count > 1)
        return REJECT(binder, "SCALAR_SUBQUERY_TOO_MANY_ROWS",
                      "a subquery used as a value gave more than one row; aggregate them, or use IN");
    if (result.rows.count)
        TRY(bind_constant(out, result.rows.children[0], binder));
    else
        TRY(bound_literal(out, type, NULL_VALUE, binder->arena, binder->error));
    BoundExpr node = **out;
    node.is_subquery = true;
    node.type = type;
    return node_finish(out, node, binder);
}

/* *common is the type in which the value and the subquery's rows are compared. */
static Status run_for_in(SubqueryResult *out, const Type **common, Subquery *subquery, const Type *tested,
                         Binder *binder)
{
    const Type *schema = subquery->schema;
    size_t width = schema->field_count;
    bool by_fields = width != 1;
    if (by_fields && (tested->id != TYPE_STRUCT || tested->field_count != width))
        return MISMATCH(binder, "the subquery has %zu columns, so as many values must stand before IN", width);
    TRY(type_check_comparable(schema, "IN", binder->error));
    TRY(type_common(common, tested, by_fields ? schema : schema->fields->type, binder->arena, binder->error));
    TRY(type_check_comparable(*common, "IN", binder->error));
    const Type *wanted = *common;
    if (!by_fields)
        TRY(type_struct(&wanted, &(Field){.name = "value", .type = *common, .nullable = true}, 1, binder->arena,
                        binder->error));
    return subquery->run(subquery, SUBQUERY_IN, wanted, out, binder->error);
}

Status subquery_run_for_in(SubqueryResult *out, Subquery *subquery, const Type *tested, Arena *arena, Error *error)
{
    Binder binder = binder_on(NULL, arena, error);
    const Type *common;
    return run_for_in(out, &common, subquery, tested, &binder);
}

Status bind_in_subquery(const BoundExpr **out, const BoundExpr *value, Subquery *subquery, Binder *binder)
{
    bool by_fields = subquery->schema->field_count != 1;
    const Type *common;
    SubqueryResult result;
    TRY(run_for_in(&result, &common, subquery, value->type, binder));
    if (!result.has_run)
        return bind_unknown(out, type_of(TYPE_BOOLEAN), value, binder);
    InList list = {.by_fields = by_fields, .stored = result.set, .has_null = !by_fields && result.set->has_null};
    const Vector *rows = !result.has_rows ? NULL : by_fields ? &result.rows : result.rows.children;
    return bind_in_list(out, value, common, rows, list, binder);
}
