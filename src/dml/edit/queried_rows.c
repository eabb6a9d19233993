#include "dml/edit/queried_rows.h"

/* Columns [first, first + count) of the layout, as far as `chosen` (NULL: all) has them, and the row's place. */
static Status choose_columns(PairColumns *out, const Edits *edits, size_t first, size_t count, const bool *chosen,
                             Error *error)
{
    Arena *arena = edits->clauses->write->transaction.arena;
    TRY(pair_columns_init(out, &edits->clauses->layout, arena, error));
    for (size_t i = 0; i < count; i++)
        out->has[first + i] = !chosen || chosen[i];
    pair_columns_add_extra(out, PAIR_FILE);
    pair_columns_add_extra(out, PAIR_POSITION);
    return pair_columns_settle(out, SIDE_BOTH, arena, error);
}

static Status read_target(Source **out, void *context, const bool *chosen, const BoundExpr *predicate, Error *error)
{
    Edits *edits = context;
    Arena *arena = edits->clauses->write->transaction.arena;
    PairColumns *columns = NULL;
    PrunedFiles found;
    ALLOC(columns, 1, arena, error);
    TRY(choose_columns(columns, edits, 0, edits->clauses->layout.target_count, chosen, error));
    TRY(edits_search(&found, edits, predicate, arena, error));
    EditScan scan = {
        .files = {.items = found.numbers, .count = found.files.count}, .columns = columns, .predicate = predicate};
    return edits_scan(out, edits, scan, arena, error);
}

typedef struct {
    Edits *edits;
    PairColumns columns;
} QueriedPass;

static Status visit_queried(void *context, SourceBatch *batch, Error *error)
{
    QueriedPass *pass = context;
    Vector pairs;
    TRY(pairs_from_dense(&pairs, &batch->rows, &pass->columns, batch->arena, error));
    return edits_add(pass->edits, WHEN_MATCHED, pairs, batch->arena, error);
}

Status edits_add_queried(Edits *edits, RowQuery *query, Error *error)
{
    const PairLayout *layout = &edits->clauses->layout;
    QueriedPass pass = {.edits = edits};
    Source *rows = NULL;
    edits->is_unordered = true;
    TRY(choose_columns(&pass.columns, edits, layout->target_count, layout->source_count, NULL, error));
    TRY(query->run(&rows, query, (TargetReader){.read = read_target, .context = edits}, error));
    return source_visit(rows, (SourceVisitor){.visit = visit_queried, .context = &pass, .allow_coded = true},
                        edits->table->table.runtime, error);
}
