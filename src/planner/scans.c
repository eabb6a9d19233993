/* The plans that read a Delta table, or Parquet, CSV or JSON files. */
#include <strings.h>

#include "optimize/advise/scan_records.h"
#include "planner/plan.h"
#include "scan/file_columns.h"
#include "scan/text/source.h"

typedef struct {
    Plan plan;
    const char *name;
    /* One of these */
    const Snapshot *snapshot;
    Source *text;
    ParquetDataset dataset;
} Scan;

static Status make_spec(ScanSpec *out, const Type *schema, Demand demand, Planner *planner, Error *error)
{
    size_t *columns;
    ALLOC(columns, schema->field_count, planner->arena, error);
    *out = (ScanSpec){.columns = columns};
    for (size_t i = 0; i < schema->field_count; i++)
        if (demand.columns[i])
            columns[out->column_count++] = i;
    if (!demand.filters.count)
        return STATUS_OK;
    return bound_all_of(&out->predicate, demand.filters.items, demand.filters.count, planner->arena, error);
}

typedef struct {
    const DeltaTable *table;
    AddFileList files;
} ScannedTableFiles;

static Status table_file_of(FoundFile *out, const void *context, size_t split, Arena *arena, Error *error)
{
    const ScannedTableFiles *scanned = context;
    const AddFile *file = &scanned->files.items[split];
    *out = (FoundFile){.size_bytes = file->size_bytes, .modified_ms = file->modified_ms};
    return table_file_path(&out->path, scanned->table, file->path, arena, error);
}

static Status other_file_of(FoundFile *out, const void *context, size_t split, Arena *arena, Error *error)
{
    (void)arena, (void)error;
    const Scan *scan = context;
    *out = scan->text ? *scan_text_file(scan->text, split) : scan->dataset.files.items[split];
    return STATUS_OK;
}

static Status build_table_scan(Source **out, SplitFiles *files, const Scan *scan, Demand demand, Planner *planner,
                               Error *error)
{
    ScannedTableFiles *scanned;
    ScanSpec spec;
    PrunedFiles pruned;
    TRY(make_spec(&spec, scan->plan.schema, demand, planner, error));
    spec.is_rewrite = planner->overwritten && snapshot_is_same_table(planner->overwritten, scan->snapshot);
    TRY(scan_prune(&pruned, scan->snapshot, spec.predicate, planner->arena, error));
    records_add_scan(scan->snapshot, demand.filters.items, demand.filters.count);
    ScanReport report = {.table = scan->name,
                         .file_count = pruned.total_file_count,
                         .scanned_file_count = (int64_t)pruned.files.count,
                         .size_bytes = pruned.total_size_bytes,
                         .scanned_bytes = pruned.size_bytes};
    PUSH(planner->scans, planner->arena, error, report);
    ALLOC(scanned, 1, planner->arena, error);
    *scanned = (ScannedTableFiles){.table = &scan->snapshot->table, .files = pruned.files};
    files->file_of = table_file_of;
    files->context = scanned;
    return scan_files(out, scan->snapshot, pruned.files, spec, planner->arena, error);
}

static Status build_parquet_scan(Source **out, const Scan *scan, Demand demand, Planner *planner, Error *error)
{
    int64_t file_count = (int64_t)scan->dataset.files.count;
    ScanSpec spec;
    TRY(make_spec(&spec, scan->plan.schema, demand, planner, error));
    ScanReport report = {.table = scan->name,
                         .file_count = file_count,
                         .scanned_file_count = file_count,
                         .size_bytes = scan->dataset.size_bytes,
                         .scanned_bytes = scan->dataset.size_bytes};
    PUSH(planner->scans, planner->arena, error, report);
    return parquet_dataset_scan(out, &scan->dataset, spec, planner->context, planner->arena, error);
}

static Status build_with_files(Source **out, SplitFiles *files, const Scan *scan, Demand demand, Planner *planner,
                               Error *error)
{
    if (scan->snapshot)
        return build_table_scan(out, files, scan, demand, planner, error);
    files->file_of = other_file_of;
    files->context = scan;
    if (!scan->text)
        return build_parquet_scan(out, scan, demand, planner, error);
    *out = scan->text;
    return source_narrow(out, scan->plan.schema, NULL, demand.columns, planner, error);
}

static Status build_scan(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    return build_with_files(out, &(SplitFiles){0}, (const Scan *)plan, demand, planner, error);
}

static Status read_table_options(AsOf *as_of, const OptionList *options, Planner *planner, Error *error)
{
    for (size_t i = 0; i < options->count; i++) {
        const Option *option = &options->items[i];
        bool is_version = names_match(option->key, "versionAsOf");
        if (!is_version && !names_match(option->key, "timestampAsOf"))
            return FAIL(error, STATUS_INVALID,
                        "%s is not an option for reading a table; there are versionAsOf and "
                        "timestampAsOf",
                        option->key);
        if (as_of->version || as_of->timestamp)
            return FAIL_CLASS(error, STATUS_INVALID, "MULTIPLE_TIME_TRAVEL_SPEC",
                              "the version to read is given twice; keep one");
        TRY(expr_literal(is_version ? &as_of->version : &as_of->timestamp, type_of(TYPE_STRING),
                         (Value){.text = text_of(option->value)}, planner->arena, error));
    }
    return STATUS_OK;
}

Status plan_table(const Plan **out, const Relation *relation, Planner *planner, Error *error)
{
    AsOf as_of = relation->as_of;
    Scan *scan;
    ALLOC(scan, 1, planner->arena, error);
    TRY(read_table_options(&as_of, &relation->options, planner, error));
    TRY(planner->load_table(planner->loader, &relation->table, &as_of, &scan->snapshot, &scan->name, error));
    PUSH(planner->tables_read, planner->arena, error, scan->snapshot);
    scan->plan = (Plan){.schema = scan->snapshot->schema.logical,
                        .build = build_scan,
                        .size_bytes = (uint64_t)snapshot_size_bytes(scan->snapshot)};
    *out = &scan->plan;
    return STATUS_OK;
}

static Status plan_text(Scan *scan, const Relation *relation, const FileLoad *load, Planner *planner, Error *error)
{
    TextScan text = {.location = relation->table.path, .target = load ? load->target : planner->target_columns};
    TRY(text_options_parse(&text.options, !strcmp(relation->name, "json"), &relation->options, planner->arena, error));
    if (load) {
        text.files = load->files;
        text.may_be_empty = true;
        text.caller_checks_files = true;
        text.extends_target = load->extends_target;
        text.rejected_count = load->rejected_count;
    } else {
        TRY(find_source_files(&text.files, planner->context->store, text.location, planner->arena, error));
    }
    TRY(scan_text(&scan->text, text, planner->context, planner->arena, error));
    scan->plan = (Plan){.schema = scan->text->schema, .build = build_scan};
    for (size_t i = 0; i < text.files.count; i++)
        scan->plan.size_bytes += (uint64_t)text.files.items[i].size_bytes;
    return STATUS_OK;
}

static Status plan_parquet(Scan *scan, const Relation *relation, const FileLoad *load, Planner *planner, Error *error)
{
    for (size_t i = 0; i < relation->options.count; i++)
        if (!names_match(relation->options.items[i].key, "mergeSchema"))
            return FAIL(error, STATUS_INVALID, "%s is not an option for reading Parquet; leave it out",
                        relation->options.items[i].key);
    if (load)
        TRY(parquet_dataset_of(&scan->dataset, load->files, load->target, planner->context, planner->arena, error));
    else
        TRY(parquet_dataset_open(&scan->dataset, relation->table.path, planner->context, planner->arena, error));
    scan->plan =
        (Plan){.schema = scan->dataset.schema, .build = build_scan, .size_bytes = (uint64_t)scan->dataset.size_bytes};
    return STATUS_OK;
}

Status plan_files(const Plan **out, const Relation *relation, Planner *planner, Error *error)
{
    const FileLoad *load = planner->load && planner->load->relation == relation ? planner->load : NULL;
    Scan *scan;
    ALLOC(scan, 1, planner->arena, error);
    scan->name = relation->table.path;
    *out = &scan->plan;
    return (strcmp(relation->name, "parquet") ? plan_text : plan_parquet)(scan, relation, load, planner, error);
}

/* The file that a row comes from */

typedef struct {
    Plan plan;
    const Scan *scan;
} ScanWithFile;

/* Filters on the file's columns are left to the step above. */
static Status build_scan_with_file(Source **out, const Plan *plan, Demand demand, Planner *planner, Error *error)
{
    const Scan *scan = ((const ScanWithFile *)plan)->scan;
    size_t count = plan->schema->field_count, own_count = count - FILE_COLUMN_COUNT;
    Demand own = {.columns = demand.columns};
    SplitFiles files = {.store = planner->context->store, .are_of_table = scan->snapshot != NULL};
    bool *has;
    ALLOC(has, count, planner->arena, error);
    for (size_t i = 0; i < demand.filters.count; i++) {
        memset(has + own_count, false, FILE_COLUMN_COUNT);
        bound_mark_columns(demand.filters.items[i], has);
        if (!memchr(has + own_count, true, FILE_COLUMN_COUNT))
            PUSH(own.filters, planner->arena, error, demand.filters.items[i]);
    }
    TRY(build_with_files(out, &files, scan, own, planner, error));
    TRY(source_with_file_columns(out, *out, files, planner->arena, error));
    for (size_t i = 0; i < count; i++)
        has[i] = i >= own_count || demand.columns[i];
    return source_narrow(out, plan->schema, has, demand.columns, planner, error);
}

Status plan_add_file_columns(const Plan **plan, const Type **added, Planner *planner, Error *error)
{
    *added = NULL;
    if ((*plan)->build != build_scan)
        return STATUS_OK;
    const Type *own = (*plan)->schema;
    ScanWithFile *self;
    ALLOC(self, 1, planner->arena, error);
    *self = (ScanWithFile){.plan = **plan, .scan = (const Scan *)*plan};
    self->plan.build = build_scan_with_file;
    TRY(schema_with_file_columns(&self->plan.schema, own, planner->arena, error));
    *plan = &self->plan;
    Field fields[FILE_COLUMN_COUNT];
    for (size_t i = 0; i < FILE_COLUMN_COUNT; i++) {
        fields[i] = self->plan.schema->fields[own->field_count + i];
        if (type_find_field(own, fields[i].name) >= 0)
            fields[i].name = ""; /* a real column wins */
    }
    return type_struct(added, fields, FILE_COLUMN_COUNT, planner->arena, error);
}

static bool names_file(const Expr *expr)
{
    if (!expr)
        return false;
    bool is_found = expr_is_input_file(expr) || names_file(expr->filter);
    /* A subquery may refer to this query's, and a word that only looks like that does no harm. */
    for (size_t at = 0; expr->kind == EXPR_SUBQUERY && at + strlen(METADATA_COLUMN) <= expr->value.text.size; at++)
        is_found |= !strncasecmp(expr->value.text.data + at, METADATA_COLUMN, strlen(METADATA_COLUMN));
    for (size_t i = 0; i < expr->path.count; i++)
        is_found |= names_match(expr->path.items[i], METADATA_COLUMN);
    for (size_t i = 0; i < expr->arg_count && !is_found; i++)
        is_found = names_file(expr->args[i]);
    return is_found;
}

static bool from_names_file(const Relation *from)
{
    bool is_found = from->kind == RELATION_JOIN && (names_file(from->join.on) || from_names_file(from->join.left) ||
                                                    from_names_file(from->join.right));
    for (size_t i = 0; i < from->arguments.count; i++)
        is_found |= names_file(from->arguments.items[i]);
    return is_found;
}

bool select_names_file(const Query *query)
{
    const Select *select = &query->select;
    bool is_found = names_file(select->where) || names_file(select->having) || names_file(select->qualify) ||
                    from_names_file(select->from);
    for (size_t i = 0; i < select->items.count; i++)
        is_found |= names_file(select->items.items[i].expr);
    for (size_t i = 0; i < select->group_by.count; i++)
        is_found |= names_file(select->group_by.items[i]);
    for (size_t i = 0; i < select->windows.count; i++)
        is_found |= names_file(select->windows.items[i]);
    for (size_t i = 0; i < query->order_by.count; i++)
        is_found |= names_file(query->order_by.items[i].expr);
    return is_found;
}
