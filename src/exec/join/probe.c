/* Each batch looks its keys up in the hashed part. Rows with equal keys are candidates, and those that also meet the
 * rest of ON are matches. The aim is never to visit a pair that can't tell anything new:
 *
 * - If a probing row may have only one match, its second ends the search.
 * - Otherwise it is enough to know which rows have some match. When the keys are all of ON that reads both sides, a
 *   key's hashed rows are marked together, the first time that the key is found.
 * - When there is more to test, a probing row tries its candidates in rounds, each twice as long as the last, until one
 *   matches. After that it tries only the hashed rows that still have no match.
 */
#include "exec/join/probe.h"

/* Here a row is one of `keyed`. */
typedef struct {
    const Probe *probe;
    KeyedRows keyed;
    uint32_t *matches; /* for each row, an entry that matches it, or NO_ROW */
    uint32_t ambiguous_row;
    RowPairs candidates;
    uint32_t *candidate_rows, *candidate_entries;
    Arena *scratch;
} ProbedBatch;

static uint64_t mark_of(const Probe *probe, uint32_t entry)
{
    uint32_t place = probe->part.places[entry];
    return probe->row_numbers ? (uint64_t)probe->row_numbers[place] : place;
}

/* ---- When equal keys are a match ---- */

static void match_by_keys(ProbedBatch *batch)
{
    const Probe *probe = batch->probe;
    for (uint32_t row = 0; row < batch->keyed.keys.count && (probe->marks || probe->needs_only_one); row++) {
        uint32_t first = batch->matches[row];
        if (first == NO_ROW)
            continue;
        if (probe->needs_only_one && probe->next_entries[first] != NO_ROW) {
            batch->ambiguous_row = row;
            return;
        }
        if (!probe->marks)
            continue;
        if (probe->is_key_marked && (probe->is_key_marked[first] || atomic_exchange(&probe->is_key_marked[first], 1)))
            continue;
        for (uint32_t entry = first; entry != NO_ROW; entry = probe->next_entries[entry])
            row_mark(probe->marks, mark_of(probe, entry));
    }
}

/* ---- When there is more to test ---- */

static Status test_candidates(ProbedBatch *batch, Error *error)
{
    const Probe *probe = batch->probe;
    uint8_t *holds = NULL;
    if (!batch->candidates.count)
        return STATUS_OK;
    TRY(join_test_pairs(&holds, probe->join, &batch->candidates, batch->scratch, error));
    for (size_t i = 0; i < batch->candidates.count; i++) {
        uint32_t row = batch->candidate_rows[i];
        if (!holds[i])
            continue;
        if (probe->needs_only_one && batch->matches[row] != NO_ROW && batch->ambiguous_row == NO_ROW)
            batch->ambiguous_row = row;
        batch->matches[row] = batch->candidate_entries[i];
        if (probe->marks)
            row_mark(probe->marks, mark_of(probe, batch->candidate_entries[i]));
    }
    arena_release(batch->scratch);
    batch->candidates.count = 0;
    return STATUS_OK;
}

static Status add_candidate(ProbedBatch *batch, uint32_t row, uint32_t entry, Error *error)
{
    const HashedPart *part = &batch->probe->part;
    size_t at = batch->candidates.count++;
    batch->candidate_rows[at] = row;
    batch->candidate_entries[at] = entry;
    batch->candidates.rows[!part->side][at] = batch->keyed.rows[row];
    batch->candidates.rows[part->side][at] = part->places[entry];
    return batch->candidates.count < batch->probe->most_pairs ? STATUS_OK : test_candidates(batch, error);
}

static bool has_match(const Probe *probe, uint32_t entry)
{
    return entry != NO_ROW && row_is_marked(probe->marks, mark_of(probe, entry));
}

/* The first entry without a match, from this one on. Each walk halves the way for the next. A row never loses its
 * match, so a shortcut is right whichever thread wrote it last.
 */
static uint32_t skip_matched(const Probe *probe, uint32_t entry)
{
    while (has_match(probe, entry)) {
        uint32_t next = probe->shortcuts[entry];
        if (has_match(probe, next)) {
            next = probe->shortcuts[next];
            atomic_store_explicit(&probe->shortcuts[entry], next, memory_order_relaxed);
        }
        entry = next;
    }
    return entry;
}

/* Adds a row's candidates for one round, and moves *entry past them. */
static Status add_candidates(ProbedBatch *batch, uint32_t row, uint32_t *entry, size_t most, Error *error)
{
    const Probe *probe = batch->probe;
    if (probe->needs_only_one || (probe->needs_matches && batch->matches[row] == NO_ROW)) {
        for (; *entry != NO_ROW && most--; *entry = probe->next_entries[*entry])
            TRY(add_candidate(batch, row, *entry, error));
        return STATUS_OK;
    }
    for (; probe->shortcuts && (*entry = skip_matched(probe, *entry)) != NO_ROW; *entry = probe->shortcuts[*entry])
        TRY(add_candidate(batch, row, *entry, error));
    *entry = NO_ROW;
    return STATUS_OK;
}

static Status match_by_testing(ProbedBatch *batch, Arena *arena, Error *error)
{
    uint32_t *untried = batch->matches, *open_rows = NULL;
    size_t open_count = 0, row_count = batch->keyed.keys.count, most_pairs = batch->probe->most_pairs;
    TRY(arena_child(&batch->scratch, arena, error));
    ALLOC_RAW(batch->matches, row_count, arena, error);
    ALLOC_RAW(open_rows, row_count, arena, error);
    ALLOC_RAW(batch->candidate_rows, most_pairs, arena, error);
    ALLOC_RAW(batch->candidate_entries, most_pairs, arena, error);
    for (size_t side = 0; side < 2; side++)
        ALLOC_RAW(batch->candidates.rows[side], most_pairs, arena, error);
    for (uint32_t row = 0; row < row_count; row++) {
        batch->matches[row] = NO_ROW;
        open_rows[open_count] = row;
        open_count += untried[row] != NO_ROW;
    }
    for (size_t most = batch->probe->needs_only_one ? SIZE_MAX : 1; open_count; most *= 2) {
        size_t count = open_count;
        open_count = 0;
        for (size_t i = 0; i < count && batch->ambiguous_row == NO_ROW; i++) {
            uint32_t row = open_rows[i];
            TRY(add_candidates(batch, row, &untried[row], most, error));
            open_rows[open_count] = row;
            open_count += untried[row] != NO_ROW;
        }
        TRY(test_candidates(batch, error));
    }
    return STATUS_OK;
}

Status probe_batch(Matches *out, const Probe *probe, const Vector *rows, Arena *arena, Error *error)
{
    const HashedPart *part = &probe->part;
    ProbedBatch batch = {.probe = probe, .ambiguous_row = NO_ROW};
    batch.candidates.batches[part->side] = &part->rows;
    batch.candidates.batches[!part->side] = rows;
    TRY(join_keyed_rows(&batch.keyed, probe->join, !part->side, rows, arena, error));
    TRY(join_table_find(&batch.matches, part->table, &batch.keyed.keys, arena, error));
    if (probe->join->of_both)
        TRY(match_by_testing(&batch, arena, error));
    else
        match_by_keys(&batch);
    *out = (Matches){.rows = batch.keyed.rows,
                     .places = batch.matches,
                     .ambiguous_row = batch.ambiguous_row == NO_ROW ? NO_ROW : batch.keyed.rows[batch.ambiguous_row]};
    for (size_t row = 0; probe->needs_matches && row < batch.keyed.keys.count; row++) {
        uint32_t entry = batch.matches[row];
        out->rows[out->count] = out->rows[row];
        out->places[out->count] = entry;
        out->count += entry != NO_ROW;
    }
    for (size_t i = 0; part->entry_count < part->rows.count && i < out->count; i++)
        out->places[i] = part->places[out->places[i]];
    return STATUS_OK;
}

Status probe_alternatives(uint8_t *has_match, const Probe *probe, const Vector *rows, Arena *arena, Error *error)
{
    for (; probe; probe = probe->alternative) {
        Matches matches;
        TRY(probe_batch(&matches, probe, rows, arena, error));
        for (size_t i = 0; i < matches.count; i++)
            has_match[matches.rows[i]] = 1;
    }
    return STATUS_OK;
}

Status probe_prepare(Probe *probe, Arena *arena, Error *error)
{
    size_t count = probe->part.entry_count;
    probe->next_entries = join_table_next_rows(probe->part.table);
    probe->most_pairs = CLAMP(BATCH_BYTES / probe->part.row_bytes, 1, BATCH_ROWS);
    if (!probe->marks || probe->needs_only_one)
        return STATUS_OK;
    if (!probe->join->of_both) {
        ALLOC(probe->is_key_marked, count, arena, error);
        return STATUS_OK;
    }
    ALLOC_RAW(probe->shortcuts, count, arena, error);
    for (size_t i = 0; i < count; i++)
        atomic_init(&probe->shortcuts[i], probe->next_entries[i]);
    return STATUS_OK;
}
