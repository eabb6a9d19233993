#include "table/align.h"

#include "column/field_index.h"
#include "expr/cast.h"
#include "table/schema_change.h"

typedef struct {
    const Alignment *how;
    Arena *arena;
    Error *error;
} Naming;

static bool is_fixed(const FixedColumnList *fixed, size_t column)
{
    for (size_t i = 0; i < fixed->count; i++)
        if (fixed->items[i].column == column)
            return true;
    return false;
}

static Status check_distinct(const Type *named, Arena *arena, Error *error)
{
    FieldIndex index;
    TRY(field_index_init(&index, named, arena, error));
    for (size_t i = 0; i < named->field_count; i++)
        if (field_index_next(&index, named->fields[i].name, -1) != (ptrdiff_t)i)
            return FAIL_CLASS(error, STATUS_INVALID, "COLUMN_ALREADY_EXISTS",
                              "the rows give %s twice (names match without case). Rename or drop one of the two",
                              named->fields[i].name);
    return STATUS_OK;
}

static bool pairs_by_name(const Type *rows, const Type *table, const Alignment *how)
{
    size_t known = 0;
    for (size_t i = 0; i < rows->field_count; i++)
        known += type_find_field(table, rows->fields[i].name) >= 0;
    return how->mode == ALIGN_BY_NAME || known == rows->field_count || known == table->field_count;
}

static Status name_type(const Type **out, const Type *rows, const Field *target, const Naming *naming);

/* targets[i] is the field of `table` that field i of `rows` goes into, or -1. */
static Status name_fields(const Type **out, const Type *rows, const Type *table, const ptrdiff_t *targets,
                          const Naming *naming)
{
    Field *fields = NULL;
    ALLOC(fields, rows->field_count, naming->arena, naming->error);
    for (size_t i = 0; i < rows->field_count; i++) {
        fields[i] = rows->fields[i];
        if (targets[i] < 0)
            continue;
        fields[i].name = table->fields[targets[i]].name;
        TRY(name_type(&fields[i].type, rows->fields[i].type, &table->fields[targets[i]], naming));
    }
    TRY(type_with_fields(out, rows, fields, rows->field_count, naming->arena, naming->error));
    return check_distinct(*out, naming->arena, naming->error);
}

static Status name_type(const Type **out, const Type *rows, const Field *target, const Naming *naming)
{
    const Type *table = target->type;
    *out = rows;
    if (!type_is_nested(rows) || rows->id != table->id)
        return STATUS_OK;
    bool by_name = rows->id == TYPE_STRUCT && pairs_by_name(rows, table, naming->how);
    if (rows->field_count < table->field_count && naming->how->mode == ALIGN_BY_POSITION &&
        !(by_name && naming->how->allow_new))
        return FAIL_CLASS(naming->error, STATUS_INVALID, "DELTA_INSERT_COLUMN_ARITY_MISMATCH",
                          "%s is a %s, but the rows give only a %s. Give every field, or insert BY NAME", target->name,
                          type_name(table).text, type_name(rows).text);
    ptrdiff_t *targets = NULL;
    ALLOC(targets, rows->field_count, naming->arena, naming->error);
    for (size_t i = 0; i < rows->field_count; i++) {
        if (by_name)
            targets[i] = type_find_field(table, rows->fields[i].name);
        else
            targets[i] = i < table->field_count ? (ptrdiff_t)i : -1;
    }
    return name_fields(out, rows, table, targets, naming);
}

typedef LIST_OF(ptrdiff_t) TargetList;

static Status positional_targets(TargetList *out, const Type *rows, const Type *table, const Naming *naming)
{
    const Alignment *how = naming->how;
    for (size_t i = 0; i < how->columns.count; i++) {
        ptrdiff_t column = type_find_field(table, how->columns.items[i]);
        if (column < 0)
            return fail_unknown_column(how->columns.items[i], table, naming->error);
        PUSH(*out, naming->arena, naming->error, column);
    }
    for (size_t column = 0; !how->columns.count && column < table->field_count; column++)
        if (!is_fixed(&how->fixed, column))
            PUSH(*out, naming->arena, naming->error, (ptrdiff_t)column);

    bool may_extend = !how->columns.count && rows->field_count > out->count;
    if (rows->field_count != out->count && !(may_extend && how->allow_new))
        return FAIL_CLASS(naming->error, STATUS_INVALID, "DELTA_INSERT_COLUMN_ARITY_MISMATCH",
                          "the rows have %s, but should have %zu. %s",
                          format_count((int64_t)rows->field_count, "column").text, out->count,
                          may_extend ? "To add the others to the table, write WITH (mergeSchema = true)"
                                     : "List the columns that they give after the table's name");
    while (out->count < rows->field_count)
        PUSH(*out, naming->arena, naming->error, -1);
    return STATUS_OK;
}

Status align_names(const Type **out, const Type *rows, const Type *table, const Alignment *how, Arena *arena,
                   Error *error)
{
    Naming naming = {.how = how, .arena = arena, .error = error};
    TargetList targets = {0};
    if (how->mode == ALIGN_BY_POSITION)
        TRY(positional_targets(&targets, rows, table, &naming));
    FieldIndex columns;
    TRY(field_index_init(&columns, table, arena, error));
    while (targets.count < rows->field_count)
        PUSH(targets, arena, error, field_index_find(&columns, rows->fields[targets.count].name));
    TRY(name_fields(out, rows, table, targets.items, &naming));
    for (size_t i = 0; i < how->fixed.count; i++) {
        const char *name = table->fields[how->fixed.items[i].column].name;
        if (type_find_field(*out, name) >= 0)
            return FAIL_CLASS(error, STATUS_INVALID, "STATIC_PARTITION_COLUMN_IN_INSERT_COLUMN_LIST",
                              "%s gets its value from PARTITION (...), so the rows must not give it too", name);
    }
    return STATUS_OK;
}

/* `within` is the column, or NULL at the top. */
static Status check_all_stored(const Type *named, const Type *table, const char *within, Arena *arena, Error *error)
{
    if (named->id != table->id || !named->field_count)
        return STATUS_OK;
    FieldIndex stored = {0};
    if (named->id == TYPE_STRUCT)
        TRY(field_index_init(&stored, table, arena, error));
    for (size_t i = 0; i < named->field_count; i++) {
        const Field *field = &named->fields[i];
        ptrdiff_t match = stored.type ? field_index_find(&stored, field->name) : (ptrdiff_t)i;
        if (match >= 0)
            TRY(check_all_stored(field->type, table->fields[match].type, within ? within : field->name, arena, error));
        else if (field->type->id != TYPE_VOID)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_METADATA_MISMATCH",
                              "the table has no %s %s%s%s. To add it, write WITH (mergeSchema = true), or in COPY "
                              "INTO, COPY_OPTIONS (mergeSchema = true)",
                              within ? "field" : "column", field->name, within ? " in " : "", within ? within : "");
    }
    return STATUS_OK;
}

typedef struct {
    const Type *named, *table;
    const BoundExpr **values; /* one for each of the table's columns */
    bool *omitted;
    Filler *filler;
} Aligner;

/* Gives a vector the names of `type`, which has its shape. */
static Status rename_vector(Vector *vector, const Type *type, Arena *arena, Error *error)
{
    vector->type = type;
    if (!type_is_nested(type))
        return STATUS_OK;
    Vector *children = NULL;
    ALLOC_RAW(children, type->field_count, arena, error);
    for (size_t i = 0; i < type->field_count; i++) {
        children[i] = vector->children[i];
        TRY(rename_vector(&children[i], type->fields[i].type, arena, error));
    }
    vector->children = children;
    return STATUS_OK;
}

static Status align_batch(void *context, Vector *rows, Arena *arena, Error *error)
{
    const Aligner *aligner = context;
    Vector *columns = NULL;
    ALLOC(columns, aligner->table->field_count, arena, error);
    TRY(rename_vector(rows, aligner->named, arena, error));
    for (size_t i = 0; i < aligner->table->field_count; i++) {
        ptrdiff_t as_is = bound_as_column(aligner->values[i]);
        if (as_is >= 0)
            columns[i] = rows->children[as_is];
        else
            TRY(bound_evaluate(&columns[i], aligner->values[i], rows, (BatchPlace){0}, arena, error));
    }
    *rows = (Vector){.count = rows->count, .children = columns};
    TRY(filler_fill(aligner->filler, aligner->omitted, rows, arena, error));
    return rename_vector(rows, aligner->table, arena, error);
}

static Status bind_column(const BoundExpr **out, const Type *named, ptrdiff_t column, const Field *target,
                          const TimeZone *zone, bool is_exact, Arena *arena, Error *error)
{
    if (column < 0)
        return bound_literal(out, target->type, NULL_VALUE, arena, error);
    const Type *type = named->fields[column].type;
    TRY(bound_column(out, (size_t)column, type, arena, error));
    if (type_equal(type, target->type))
        return STATUS_OK;
    Assignment how = {.column = target->name,
                      .zone = zone,
                      .by_name = true,
                      .allow_missing = true,
                      .allow_extra = true,
                      .is_exact = is_exact};
    return bound_assign(out, *out, target->type, how, arena, error);
}

Status align_rows(Source **out, Source *rows, const Type *named, AlignTarget target, Arena *arena, Error *error)
{
    ASSERT(named->field_count == rows->schema->field_count);
    const Type *table = target.schema;
    const FixedColumnList *fixed = target.fixed;
    TRY(check_all_stored(named, table, NULL, arena, error));
    Aligner *aligner = NULL;
    ALLOC(aligner, 1, arena, error);
    *aligner = (Aligner){.named = named, .table = table, .filler = target.filler};
    ALLOC(aligner->values, table->field_count, arena, error);
    ALLOC(aligner->omitted, table->field_count, arena, error);
    FieldIndex given;
    TRY(field_index_init(&given, named, arena, error));
    for (size_t i = 0; i < table->field_count; i++) {
        ptrdiff_t column = field_index_find(&given, table->fields[i].name);
        TRY(bind_column(&aligner->values[i], named, column, &table->fields[i], target.zone, target.is_exact[i], arena,
                        error));
        aligner->omitted[i] = column < 0 && !is_fixed(fixed, i);
        if (!aligner->omitted[i])
            TRY(filler_check_given(target.filler, i, false, error));
    }
    for (size_t i = 0; i < fixed->count; i++) {
        FixedColumn column = fixed->items[i];
        TRY(bound_literal(&aligner->values[column.column], table->fields[column.column].type, column.value, arena,
                          error));
    }
    TRY(filler_check_needed(target.filler, aligner->omitted, error));
    TRY(source_map(out, rows, table, align_batch, aligner, true, arena, error));
    for (size_t i = 0; i < table->field_count; i++)
        if (aligner->omitted[i] && filler_is_identity(target.filler, i))
            source_map_in_order(*out);
    return STATUS_OK;
}
