/* A rewrite keeps no map from its input rows to its output rows, since that would tax every run. None is needed: a
 * table is a bag of rows, so two rows that are equal in every column, and in their row ids, can stand in for each
 * other.
 *
 * 1. Count, from the log, the rows that each input has lost since the task last caught up.
 * 2. Read those rows whole, through the same reader as the rewrite did, so that values are converted in the same way.
 *    Put them into a bag (sought.h), and note where to look for them. If the task has keys, that is the pages which the
 *    rows' keys fall in (key_ranges.h). Otherwise the rewrite kept the order, so a row's place is the number of rows
 *    that were read before it, or under V-Order somewhere in that row group.
 * 3. Search the outputs, and hide one equal row for each (search.h).
 * 4. Check that the rows which were hidden have the count and the checksum of those which were deleted.
 *
 * When the bag would not fit in memory, steps 2 and 3 are repeated for each of a few parts of it. Within this file,
 * STATUS_CONFLICT means that the task is lost, and its message says why.
 */
#include "optimize/catch_up/catch_up.h"

#include <inttypes.h>

#include "base/reservation.h"
#include "column/order.h"
#include "delta/stats.h"
#include "optimize/catch_up/search.h"
#include "store/requests.h"

enum { MASK_ROWS = 4096, MOST_PARTS = 16, LEAST_BAG_BYTES = 4 << 20 };

/* An input that has changed since the task last caught up. */
typedef struct {
    size_t input;
    int64_t lost_count, first_number; /* its lost rows are numbered from there, among those of all the inputs */
} ChangedInput;

typedef struct {
    const TrackedTask *task;
    TaskOutputs *outputs;
    LIST_OF(ChangedInput) changed;
    int64_t lost_count;
    int64_t *output_starts; /* for each output, the number of rows before it; then the total */

    RowSearch search;
    bool is_first_part;
    RowTally deleted;
    pthread_mutex_t lock; /* guards the rest, and the search's sieve, while the inputs are read */
    KeyRanges *key_ranges;
    DeletedRows **places;
    Arena *arena;
} CatchUp;

/* ---- Step 1 ---- */

static Status list_changed_inputs(CatchUp *self, Error *error)
{
    int64_t output_count = self->output_starts[self->outputs->files.count];
    for (size_t i = 0; i < self->task->input_count; i++) {
        const TrackedInput *input = &self->task->inputs[i];
        if (input->is_removed ? input->is_removal_followed
                              : deletion_vector_same(input->current->deletion_vector, input->followed->deletion_vector))
            continue;
        int64_t hidden_count = file_hidden_row_count(input->current);
        if (input->is_removed)
            TRY(file_row_count(&hidden_count, self->outputs->snapshot, input->planned, error));
        if (hidden_count < file_hidden_row_count(input->followed))
            return FAIL(error, STATUS_CONFLICT, LOSS_ROWS_RETURNED);
        ChangedInput changed = {.input = i,
                                .lost_count = hidden_count - file_hidden_row_count(input->followed),
                                .first_number = self->lost_count};
        if (changed.lost_count > output_count / 2 - self->outputs->hidden_count - self->lost_count)
            return FAIL(error, STATUS_CONFLICT, LOSS_MOST_ROWS);
        self->lost_count += changed.lost_count;
        PUSH(self->changed, self->arena, error, changed);
    }
    return STATUS_OK;
}

/* ---- Step 2 ---- */

static size_t mask_rows(const DeletedRows *rows, uint64_t first, size_t count, uint8_t *keep)
{
    if (rows)
        return deleted_rows_mask(rows, first, count, keep);
    memset(keep, 1, count);
    return 0;
}

/* The positions of the rows that are live in `file`, which is the input as it was followed, but are live no longer. */
static Status find_lost_positions(DeletedRows **out, const TrackedInput *input, const DataFile *file, Arena *scratch,
                                  Error *error)
{
    uint64_t end = (uint64_t)file->parquet->metadata.num_rows;
    DeletedRows *current = NULL;
    if (!input->is_removed && input->current->deletion_vector)
        TRY(deleted_rows_read(&current, &file->snapshot->table, input->current->deletion_vector, scratch, error));
    TRY(deleted_rows_new(out, scratch, error));
    for (uint64_t first = 0; first < end; first += MASK_ROWS) {
        uint8_t was_live[MASK_ROWS], is_live[MASK_ROWS];
        size_t count = MIN(end - first, MASK_ROWS);
        mask_rows(file->deleted, first, count, was_live);
        if (input->is_removed)
            memset(is_live, 0, count);
        else
            mask_rows(current, first, count, is_live);
        if (memcmp(was_live, is_live, count) == 0)
            continue;
        for (size_t i = 0; i < count; i++) {
            if (is_live[i] && !was_live[i])
                return FAIL(error, STATUS_CONFLICT, LOSS_ROWS_RETURNED);
            if (was_live[i] && !is_live[i])
                TRY(deleted_rows_add(*out, first + i, error));
        }
    }
    return STATUS_OK;
}

/* The reading of one input's lost rows. */
typedef struct {
    CatchUp *catch_up;
    int64_t next_number;
    /* Without keys: the task read `read_count` rows before the input's row `position`. */
    const DeletedRows *unread;
    int64_t position, read_count;
    size_t output;
} LostRowReader;

static Status note_place(LostRowReader *reader, int64_t position, Error *error)
{
    CatchUp *self = reader->catch_up;
    while (reader->position < position) {
        uint8_t mask[MASK_ROWS];
        size_t count = (size_t)MIN(position - reader->position, MASK_ROWS);
        reader->read_count += (int64_t)(count - mask_rows(reader->unread, (uint64_t)reader->position, count, mask));
        reader->position += (int64_t)count;
    }
    while (reader->output + 1 < self->outputs->files.count &&
           self->output_starts[reader->output + 1] <= reader->read_count)
        reader->output++;
    DeletedRows **places = &self->places[reader->output];
    if (!*places)
        TRY(deleted_rows_new(places, self->arena, error));
    return deleted_rows_add(*places, (uint64_t)(reader->read_count - self->output_starts[reader->output]), error);
}

static Status note_whereabouts(LostRowReader *reader, const PlacedRows *batch, Error *error)
{
    CatchUp *self = reader->catch_up;
    Sieve *sieve = &self->search.sieve;
    if (sieve->bits) {
        uint64_t *hashes;
        ALLOC(hashes, batch->rows.count, batch->arena, error);
        vector_hash_exact(&batch->rows.children[sieve->column], hashes);
        sieve_add(sieve, hashes, batch->rows.count);
    }
    if (self->key_ranges)
        key_ranges_add(self->key_ranges, &batch->rows, (size_t)reader->next_number);
    reader->next_number += (int64_t)batch->rows.count;
    for (size_t i = 0; self->places && i < batch->rows.count; i++)
        TRY(note_place(reader, batch->positions[i], error));
    return STATUS_OK;
}

static Status add_lost_rows(void *context, PlacedRows *batch, Error *error)
{
    LostRowReader *reader = context;
    CatchUp *self = reader->catch_up;
    TRY(sought_rows_add(self->search.sought, &batch->rows, batch->hashes, batch->arena, error));
    if (!self->is_first_part)
        return STATUS_OK;
    row_tally_add(&self->deleted, batch->hashes, batch->rows.count);
    pthread_mutex_lock(&self->lock);
    Status status = note_whereabouts(reader, batch, error);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static Status read_lost_rows(CatchUp *self, ChangedInput changed, Arena *scratch, Error *error)
{
    const TrackedInput *input = &self->task->inputs[changed.input];
    const Snapshot *snapshot = self->outputs->snapshot;
    LostRowReader reader = {.catch_up = self, .next_number = changed.first_number};
    DataFile file;
    DeletedRows *positions, *unread = NULL;
    TRY(data_file_open(&file, snapshot, input->followed, scratch, error));
    TRY(find_lost_positions(&positions, input, &file, scratch, error));
    if (deleted_rows_count(positions) != (uint64_t)changed.lost_count)
        return FAIL(error, STATUS_CONFLICT, "its deletion vector names rows past the file's end");
    if (self->places && input->planned->deletion_vector)
        TRY(deleted_rows_read(&unread, &snapshot->table, input->planned->deletion_vector, scratch, error));
    reader.unread = unread;
    reader.read_count = self->places ? self->outputs->first_rows[changed.input] : 0;
    return visit_rows_at(&file, positions, NULL, add_lost_rows, &reader, scratch, error);
}

static Status read_input_item(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    CatchUp *self = context;
    Arena scratch = arena_on(self->outputs->snapshot->table.runtime->budget);
    Status status = read_lost_rows(self, self->changed.items[item], &scratch, error);
    arena_release(&scratch);
    return status;
}

/* ---- The whole ---- */

/* Makes what the task keeps from one call to the next. */
static Status prepare_outputs(TaskOutputs *outputs, const TrackedTask *task, Arena *arena, Error *error)
{
    if (outputs->hidden)
        return STATUS_OK;
    ALLOC(outputs->first_rows, task->input_count + 1, arena, error);
    for (size_t i = 0; !outputs->keys.count && i < task->input_count; i++) {
        const AddFile *input = task->inputs[i].planned;
        int64_t row_count;
        TRY(file_row_count(&row_count, outputs->snapshot, input, error));
        outputs->first_rows[i + 1] = outputs->first_rows[i] + row_count - file_hidden_row_count(input);
    }
    DeletedRows **hidden;
    ALLOC(hidden, outputs->files.count, arena, error);
    for (size_t i = 0; i < outputs->files.count; i++)
        TRY(deleted_rows_new(&hidden[i], arena, error));
    outputs->hidden = hidden;
    return STATUS_OK;
}

static Status prepare_search(CatchUp *self, Error *error)
{
    const TaskOutputs *outputs = self->outputs;
    size_t count = (size_t)self->lost_count;
    self->search = (RowSearch){.snapshot = outputs->snapshot,
                               .outputs = outputs->files,
                               .hidden = outputs->hidden,
                               .widens_places = outputs->is_vordered};
    ALLOC(self->search.found, 1, self->arena, error);
    if (!count)
        return STATUS_OK;
    if (outputs->keys.count)
        TRY(key_ranges_new(&self->key_ranges, &outputs->snapshot->schema, &outputs->keys, count, self->arena, error));
    else
        ALLOC(self->places, outputs->files.count, self->arena, error);
    self->search.key_ranges = self->key_ranges;
    if (!outputs->keys.count && !outputs->is_vordered)
        return STATUS_OK;
    return sieve_init(&self->search.sieve, outputs->snapshot, outputs->files.items, count, self->arena, error);
}

static Status find_part(CatchUp *self, size_t part, size_t part_count, Arena *scratch, Error *error)
{
    RowSearch *search = &self->search;
    TRY(sought_rows_new(&search->sought, DIV_UP((size_t)self->lost_count, part_count), part, part_count, scratch,
                        error));
    self->is_first_part = part == 0;
    const DeltaTable *table = &search->snapshot->table;
    TRY(requests_run_each(table->store, table->path, table->runtime, self->changed.count, read_input_item, self,
                          error));
    search->places = self->places;
    TRY(search_outputs(search, error));
    /* An earlier search of whole row groups may have hidden this row in place of an equal one in another. */
    if (sought_rows_count(search->sought) && self->places && search->widens_places) {
        search->places = NULL;
        TRY(search_outputs(search, error));
    }
    if (sought_rows_count(search->sought))
        return FAIL(error, STATUS_CONFLICT, "%" PRId64 " of the deleted rows were not found in the new files",
                    sought_rows_count(search->sought));
    return STATUS_OK;
}

static Status hide_lost_rows(CatchUp *self, Arena *lasting, Error *error)
{
    TaskOutputs *outputs = self->outputs;
    ALLOC(self->output_starts, outputs->files.count + 1, self->arena, error);
    for (size_t i = 0; i < outputs->files.count; i++)
        self->output_starts[i + 1] = self->output_starts[i] + stats_row_count(&outputs->files.items[i]);
    TRY(list_changed_inputs(self, error));
    if (!self->changed.count)
        return STATUS_OK;
    TRY(prepare_outputs(outputs, self->task, lasting, error));
    TRY(prepare_search(self, error));

    Reservation *reservation;
    Arena *scratch;
    TRY(reservation_new(&reservation, self->arena, error));
    TRY(arena_child(&scratch, self->arena, error));
    size_t bag_bytes = ((size_t)MIN(self->lost_count, TIB) + 1) * SOUGHT_ROW_BYTES;
    size_t part_count = DIV_UP(bag_bytes, reservation_share(reservation, MIN(bag_bytes, LEAST_BAG_BYTES), bag_bytes));
    if (part_count > MOST_PARTS)
        return FAIL(error, STATUS_CONFLICT, "%" PRId64 " deleted rows are too many to find within shoal.memory.limit",
                    self->lost_count);
    for (size_t part = 0; part < part_count; part++, arena_release(scratch))
        TRY(find_part(self, part, part_count, scratch, error));

    const RowTally *found = self->search.found;
    if (self->deleted.row_count != (uint64_t)self->lost_count || found->row_count != self->deleted.row_count ||
        found->sum != self->deleted.sum)
        return FAIL(error, STATUS_INTERNAL,
                    "the rows to hide in the new files are not those that another writer deleted, so they were not "
                    "committed; please report this");
    outputs->hidden_count += self->lost_count;
    return STATUS_OK;
}

typedef struct {
    Ledger *ledger;
    pthread_mutex_t lock; /* guards what the ledger's tasks share */
    TaskOutputs *outputs;
    LIST_OF(size_t) behind;
    Arena *arenas; /* for each lane */
} TasksBehind;

static Status lose_task(TasksBehind *tasks, size_t task, const char *reason, Error *error)
{
    pthread_mutex_lock(&tasks->lock);
    Status status = ledger_lose(tasks->ledger, task, reason, error);
    pthread_mutex_unlock(&tasks->lock);
    return status;
}

static Status catch_up_task(void *context, size_t item, size_t lane, Error *error)
{
    TasksBehind *tasks = context;
    size_t task = tasks->behind.items[item];
    TrackedTask *tracked = &tasks->ledger->tasks[task];
    TaskOutputs *outputs = &tasks->outputs[task];
    Arena *arena = &tasks->arenas[lane];
    Arena scratch = arena_on(arena->budget);
    CatchUp self = {.task = tracked, .outputs = outputs, .lock = PTHREAD_MUTEX_INITIALIZER, .arena = &scratch};
    Status status = hide_lost_rows(&self, arena, error);
    arena_release(&scratch);
    if (status == STATUS_NOT_FOUND)
        return lose_task(tasks, task, "a file that shows which rows it deleted is gone", error);
    if (status == STATUS_CONFLICT)
        return lose_task(tasks, task, error->message, error);
    TRY(status);
    for (size_t i = 0; i < tracked->input_count; i++) {
        tracked->inputs[i].followed = tracked->inputs[i].current;
        tracked->inputs[i].is_removal_followed = tracked->inputs[i].is_removed;
    }
    tracked->is_behind = false;
    return STATUS_OK;
}

/* A task has all the threads and memory to itself, unless the tasks are so small that they mostly wait for a bucket. */
Status catch_up_tasks(Ledger *ledger, TaskOutputs *outputs, Arena *arena, Error *error)
{
    TasksBehind tasks = {.ledger = ledger, .lock = PTHREAD_MUTEX_INITIALIZER, .outputs = outputs};
    int64_t size_bytes = 0;
    for (size_t task = 0; task < ledger->task_count; task++) {
        if (ledger->tasks[task].loss || !ledger->tasks[task].is_behind)
            continue;
        PUSH(tasks.behind, arena, error, task);
        size_bytes += files_size_bytes(&outputs[task].files);
    }
    if (!tasks.behind.count)
        return STATUS_OK;
    const DeltaTable *table = &outputs->snapshot->table;
    size_t lanes = transfer_lanes(table->store, table->path, table->runtime, tasks.behind.count, size_bytes);
    lanes = lanes > pool_thread_count(table->runtime->pool) ? lanes : 1;
    TRY(arena_children(&tasks.arenas, lanes, arena, error));
    return requests_run(table->runtime, tasks.behind.count, lanes, catch_up_task, &tasks, error);
}
