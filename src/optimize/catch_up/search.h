/* Finding, in a task's outputs, the rows that were deleted from its inputs. */
#pragma once

#include "optimize/catch_up/key_ranges.h"
#include "optimize/catch_up/sought.h"

/* A count and a checksum of rows, in any order. */
typedef struct {
    atomic_uint_least64_t row_count, sum;
} RowTally;

void row_tally_add(RowTally *tally, const uint64_t *hashes, size_t count);

/* Some live rows of a file, flat, with their positions and their vector_hash_exact. */
typedef struct {
    Vector rows;
    const int64_t *positions;
    const uint64_t *hashes;
    Arena *arena; /* released after the visit */
    bool is_last; /* the visitor may set it, to stop */
} PlacedRows;

typedef Status (*PlacedRowsVisitor)(void *context, PlacedRows *batch, Error *error);

/* Visits the live rows at `positions` in order, or all if that is NULL. They have one column if `column` is given, and
 * otherwise every column, and the row's id and commit version if the table tracks them.
 */
MUST_CHECK Status visit_rows_at(const DataFile *file, const DeletedRows *positions, const size_t *column,
                                PlacedRowsVisitor visit, void *context, Arena *scratch, Error *error);

/* The hashes of the sought rows' values in one column, as bits. Reading that column first spares reading the others. */
typedef struct {
    size_t column;
    uint8_t *bits; /* NULL when there is no sieve */
    size_t bit_count;
} Sieve;

/* Chooses the column by the footer of one output. There is no sieve for many rows, since it would let most through. */
MUST_CHECK Status sieve_init(Sieve *out, const Snapshot *snapshot, const AddFile *output, size_t row_count,
                             Arena *arena, Error *error);
/* `hashes` are those of the sieve's column. One thread at a time may call it. */
void sieve_add(Sieve *sieve, const uint64_t *hashes, size_t count);

typedef struct {
    const Snapshot *snapshot;
    AddFileList outputs;
    DeletedRows *const *hidden; /* for each output: the rows found so far, which are not found again */
    SoughtRows *sought;
    Sieve sieve;
    /* Where to look: at most one of these is set. `places` has the likely positions in each output, or NULL for none.
     */
    const KeyRanges *key_ranges;
    DeletedRows *const *places;
    bool widens_places; /* to their whole row groups */
    RowTally *found;    /* of the newly hidden rows, from reading them once more by their positions */
} RowSearch;

/* Takes the rows that it finds out of `sought`, and adds them to `hidden`. */
MUST_CHECK Status search_outputs(RowSearch *search, Error *error);
