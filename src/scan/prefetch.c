/* Reading a part of a Parquet file takes two requests in turn: one for the footer, and then one for the rows.
 *
 * So whenever a part is opened, the footers of many later parts are asked for, and the rows of the nearest few, whose
 * footers should have come by then. Threads open parts at the same time, and a flag for each part and each kind of
 * request makes sure that only one of them asks. Deletion vectors are asked for with the footers, but for a block of
 * parts at once, since neighbours often share a request.
 */
#include "scan/prefetch.h"

#include "delta/stats.h"

enum {
    FOOTERS_AHEAD = 128,
    PARTS_AHEAD = 48,
    VECTORS_AT_ONCE = 256,
    LEAST_BYTES_AHEAD = 32 << 20,
    MOST_BYTES_AHEAD = 256 << 20
};
enum { WAS_OPENED = 1, ASKED_FOOTER = 2, ASKED_ROWS = 4, ASKED_VECTORS = 8 };

struct LookAhead {
    const Snapshot *snapshot;
    const ScanSpec *spec;
    size_t part_count;
    AheadPartAt part_at;
    const void *context;
    atomic_uchar *states;
};

Status look_ahead_new(LookAhead **out, const Snapshot *snapshot, const ScanSpec *spec, size_t part_count,
                      AheadPartAt part_at, const void *context, Arena *arena, Error *error)
{
    *out = NULL;
    if (!store_traits(snapshot->table.store, snapshot->table.path)->reads_ahead)
        return STATUS_OK;
    ALLOC(*out, 1, arena, error);
    **out = (LookAhead){
        .snapshot = snapshot, .spec = spec, .part_count = part_count, .part_at = part_at, .context = context};
    ALLOC((*out)->states, part_count, arena, error);
    return STATUS_OK;
}

AheadPart look_ahead_file_at(const void *files, size_t number)
{
    return (AheadPart){.add = &((const AddFileList *)files)->items[number]};
}

static bool is_first_to(LookAhead *ahead, size_t number, unsigned char state)
{
    return !(atomic_fetch_or(&ahead->states[number], state) & (state | WAS_OPENED));
}

static Status ask_footer(const DeltaTable *table, const AddFile *add, Arena *arena, Error *error)
{
    const char *path = NULL;
    TRY(table_file_path(&path, table, add->path, arena, error));
    parquet_expect_footer(table->store, path, add->size_bytes);
    return STATUS_OK;
}

/* Those of the block that holds the part. */
static void ask_vectors(LookAhead *ahead, size_t number)
{
    size_t first = number - number % VECTORS_AT_ONCE, count = MIN(ahead->part_count - first, VECTORS_AT_ONCE);
    if (atomic_fetch_or(&ahead->states[first], ASKED_VECTORS) & ASKED_VECTORS)
        return;
    const AddFile *files[VECTORS_AT_ONCE];
    for (size_t i = 0; i < count; i++)
        files[i] = ahead->part_at(ahead->context, first + i).add;
    deletion_vectors_expect(&ahead->snapshot->table, files, count);
}

void look_ahead_for_counts(const DeltaTable *table, const AddFile *const *files, size_t count, size_t number)
{
    if (number % VECTORS_AT_ONCE || !store_traits(table->store, table->path)->reads_ahead)
        return;
    size_t end = MIN(number + VECTORS_AT_ONCE, count);
    Arena scratch = arena_on(table->runtime->budget);
    Error ignored;
    deletion_vectors_expect(table, files + number, end - number);
    for (size_t i = number; i < end; i++)
        if (stats_row_count(files[i]) < 0 && ask_footer(table, files[i], &scratch, &ignored))
            break;
    arena_release(&scratch);
}

/* Opening a stream is what asks for its first rows. */
static Status ask_rows(const LookAhead *ahead, AheadPart part, Arena *arena, Error *error)
{
    AddFile whole = *part.add;
    DataFile file;
    Stream *stream = NULL;
    whole.deletion_vector = NULL;
    TRY(data_file_open(&file, ahead->snapshot, &whole, arena, error));
    DataFileRange range = {.first_row = part.first_row,
                           .row_count = part.row_count ? part.row_count : file.live_row_count,
                           .needed_rows = part.needed_rows,
                           .is_early = true};
    return data_file_read(&stream, &file, *ahead->spec, range, arena, error);
}

/* Only once parts are being opened in order. What fails here fails again, and is reported, when its turn comes. */
void look_ahead_from(LookAhead *ahead, size_t number)
{
    if (!ahead)
        return;
    ASSERT(number < ahead->part_count);
    ahead->states[number] |= WAS_OPENED;
    if (number < 2 || !(ahead->states[number - 2] & WAS_OPENED))
        return;
    Arena scratch = arena_on(ahead->snapshot->table.runtime->budget);
    Error ignored;
    Status status = STATUS_OK;
    ask_vectors(ahead, number);
    ask_vectors(ahead, MIN(number + FOOTERS_AHEAD, ahead->part_count - 1));
    for (size_t i = number + 1; !status && i < MIN(number + FOOTERS_AHEAD, ahead->part_count); i++)
        if (is_first_to(ahead, i, ASKED_FOOTER))
            status = ask_footer(&ahead->snapshot->table, ahead->part_at(ahead->context, i).add, &scratch, &ignored);
    int64_t size_bytes = 0;
    int64_t most_bytes = (int64_t)CLAMP(budget_limit(scratch.budget) / 32, LEAST_BYTES_AHEAD, MOST_BYTES_AHEAD);
    for (size_t i = number + 1; !status && ahead->spec && i < MIN(number + PARTS_AHEAD, ahead->part_count); i++) {
        AheadPart part = ahead->part_at(ahead->context, i);
        if ((size_bytes += CLAMP(part.add->size_bytes, 0, TIB)) > most_bytes)
            break;
        if (is_first_to(ahead, i, ASKED_ROWS))
            status = ask_rows(ahead, part, &scratch, &ignored);
        arena_release(&scratch);
    }
    arena_release(&scratch);
}
