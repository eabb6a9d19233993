/* The window operator.
 *
 * 1. The input is scattered to buckets by the hash of its PARTITION BY keys, and may be spilled.
 * 2. Neighbouring buckets that are small form one share, and the shares are then worked on side by side.
 * 3. A share that fits in a thread's memory is sorted there, and ties keep the input's order. A larger one, which may
 *    be a single partition, goes through the external sort and into a spill file. Either way it becomes a series of
 *    pages (window_pages.h).
 * 4. For each page in turn, the extent of each row's partition and peers is found, and each function is computed
 *    (window_functions.h).
 */
#include "base/reservation.h"
#include "column/batches.h"
#include "exec/group_table.h"
#include "exec/window_functions.h"

enum {
    BUCKET_BITS = 6,
    LEAST_WINDOW_BYTES = 4 << 20,
    SORT_BYTES_A_ROW = 40,
    PAGES_A_LANE = 8, /* a page's size is this part of a thread's memory */
};

typedef struct {
    Source source;
    Source *input;
    Windowing windowing;
    Runtime *runtime;
} WindowSource;

/* Buckets [first, end). */
typedef struct {
    size_t first, end;
    uint64_t row_count, sorting_bytes;
} WindowShare;

/* Its splits are the shares. */
typedef struct {
    Source source;
    const WindowSource *window;
    const Type *key_type;
    Buckets *buckets;
    LIST_OF(WindowShare) shares;
    size_t lane_bytes, page_bytes;
} WindowShares;

typedef struct {
    Stream stream;
    const WindowShares *parent;
    WindowPages pages;
    WindowEvaluator **evaluators;
    RowSpan partition, peers; /* of the last row that was placed */
    size_t next_page, next_row;
    Vector page; /* the columns that are passed on */
    Arena *page_arena, *scratch;
} WindowStream;

/* One share */

/* Gives each row the run that it is in. Runs begin at the rows that have at least `mark`. */
static Status find_runs(RowSpan **out, RowSpan *run, uint8_t mark, WindowStream *self, const PageRows *rows,
                        Error *error)
{
    PageCursor marks = {.pages = &self->pages, .column = MARKS_COLUMN};
    RowSpan *runs, current = *run;
    ALLOC_RAW(runs, rows->count, self->page_arena, error);
    for (size_t i = 0; i < rows->count; runs[i++] = current) {
        if (rows->first + i < current.end)
            continue;
        for (current.start = current.end++; current.end < self->pages.row_count; current.end++) {
            TRY(cursor_seek(&marks, current.end, error));
            if (marks.values->bytes[marks.row] >= mark)
                break;
        }
    }
    *run = current;
    *out = runs;
    return STATUS_OK;
}

static Status compute_page(WindowStream *self, Error *error)
{
    const Windowing *windowing = &self->parent->window->windowing;
    size_t passed_count = windowing->schema->field_count - windowing->function_count;
    PageRows rows = {.page = self->next_page, .first = window_page_first(&self->pages, self->next_page)};
    rows.count = self->pages.ends.items[self->next_page++] - rows.first;
    arena_release(self->page_arena);
    TRY(find_runs(&rows.partitions, &self->partition, BEGINS_PARTITION, self, &rows, error));
    TRY(find_runs(&rows.peers, &self->peers, BEGINS_PEERS, self, &rows, error));
    for (size_t i = 0; i < windowing->function_count; i++, arena_release(self->scratch))
        TRY(window_evaluator_advance(self->evaluators[i], &rows, self->page_arena, self->scratch, error));
    self->next_row = 0;
    self->page.count = rows.count;
    ALLOC(self->page.children, passed_count, self->page_arena, error);
    for (size_t i = 0; i < passed_count; i++)
        TRY(window_page_load(&self->page.children[i], &self->pages, rows.page, i, self->page_arena, error));
    return STATUS_OK;
}

static Status next_windowed(Stream *stream, Vector *rows, Arena *arena, Error *error)
{
    WindowStream *self = (WindowStream *)stream;
    const Windowing *windowing = &self->parent->window->windowing;
    size_t passed_count = windowing->schema->field_count - windowing->function_count;
    TRY(runtime_check(self->parent->window->runtime, error));
    if (self->next_row == self->page.count) {
        if (self->next_page == self->pages.ends.count)
            return vector_init(rows, windowing->schema, 0, arena, error);
        TRY(compute_page(self, error));
    }
    size_t first = self->next_row, count = self->page.count - first;
    for (size_t i = 0; i < windowing->function_count; i++)
        TRY(window_evaluator_limit(self->evaluators[i], first, &count,
                                   self->parent->page_bytes / windowing->function_count, error));
    self->next_row += count;
    *rows = (Vector){.type = windowing->schema, .count = count};
    ALLOC(rows->children, windowing->schema->field_count, arena, error);
    for (size_t i = 0; i < passed_count; i++)
        TRY(vector_slice(&rows->children[i], &self->page.children[i], first, count, arena, error));
    for (size_t i = 0; i < windowing->function_count; i++)
        TRY(window_evaluator_take(&rows->children[passed_count + i], self->evaluators[i], first, count, arena, error));
    return STATUS_OK;
}

static Status sort_share(WindowPages *pages, const WindowShares *self, WindowShare share, Arena *arena, Error *error)
{
    VectorList parts = {0};
    Vector rows;
    size_t end = buckets_first_fragment(self->buckets, share.end);
    for (size_t fragment = buckets_first_fragment(self->buckets, share.first); fragment < end; fragment++) {
        TRY(buckets_load(self->buckets, fragment, &rows, arena, error));
        PUSH(parts, arena, error, rows);
    }
    TRY(batches_join(&rows, parts, arena, error));
    return window_pages_sort(pages, rows, &self->window->windowing, self->page_bytes, self->window->runtime, arena,
                             error);
}

static Status spill_share(WindowPages *pages, const WindowShares *self, WindowShare share, Arena *arena, Error *error)
{
    const Windowing *windowing = &self->window->windowing;
    Ordering ordering = {.keys = windowing->keys, .key_count = windowing->key_count, .wanted_rows = UINT64_MAX};
    Source *rows;
    ASSERT(share.end == share.first + 1);
    TRY(buckets_split_source(&rows, self->buckets, share.first, arena, error));
    if (ordering.key_count)
        TRY(source_sort(&rows, rows, ordering, self->window->runtime, arena, error));
    return window_pages_spill(pages, rows, windowing, self->page_bytes, self->window->runtime, arena, error);
}

static bool fits(const WindowShares *self, WindowShare share)
{
    return share.sorting_bytes <= self->lane_bytes && share.row_count <= INT32_MAX;
}

static Status open_share(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    (void)allow_coded;
    const WindowShares *parent = (WindowShares *)source;
    const Windowing *windowing = &parent->window->windowing;
    WindowShare share = parent->shares.items[split];
    WindowStream *self;
    ALLOC(self, 1, arena, error);
    *self = (WindowStream){.stream = {.next = next_windowed}, .parent = parent};
    *out = &self->stream;
    TRY((fits(parent, share) ? sort_share : spill_share)(&self->pages, parent, share, arena, error));
    ALLOC(self->evaluators, windowing->function_count, arena, error);
    for (size_t i = 0; i < windowing->function_count; i++)
        TRY(window_evaluator_new(&self->evaluators[i], windowing, i, &self->pages, arena, error));
    TRY(arena_child(&self->page_arena, arena, error));
    return arena_child(&self->scratch, arena, error);
}

/* Making the shares */

static Status scatter_batch(void *context, SourceBatch *batch, Error *error)
{
    WindowShares *self = context;
    const Windowing *windowing = &self->window->windowing;
    Vector keys = {.type = self->key_type, .count = batch->rows.count};
    uint32_t *bucket_of_row = NULL;
    ALLOC(keys.children, windowing->partition_key_count, batch->arena, error);
    for (size_t i = 0; i < windowing->partition_key_count; i++)
        keys.children[i] = batch->rows.children[windowing->keys[i].column];
    if (windowing->partition_key_count)
        TRY(partitions_of(&bucket_of_row, &keys, (Partitioning){.bits = BUCKET_BITS}, batch->arena, error));
    return buckets_scatter(self->buckets, batch, bucket_of_row, error);
}

static Status scatter_input(WindowShares *self, size_t memory_bytes, Arena *arena, Error *error)
{
    const WindowSource *window = self->window;
    const Type *schema = window->input->schema;
    size_t key_count = window->windowing.partition_key_count;
    Field *fields;
    ALLOC(fields, key_count, arena, error);
    for (size_t i = 0; i < key_count; i++)
        fields[i] = schema->fields[window->windowing.keys[i].column];
    TRY(type_struct(&self->key_type, fields, key_count, arena, error));
    TRY(buckets_new(&self->buckets, schema, memory_bytes / 2, window->runtime, arena, error));
    SourceVisitor visitor = {.visit = scatter_batch,
                             .context = self,
                             .allow_coded = true,
                             .lanes = lanes_that_fit(memory_bytes, window->input->split_count, window->runtime)};
    TRY(source_visit(window->input, visitor, window->runtime, error));
    return buckets_seal(self->buckets, error);
}

/* The rows are held as they were read and loaded, and once more when joined, which may undo their coding. */
static WindowShare share_of_bucket(const Buckets *buckets, size_t bucket)
{
    const Type *schema = buckets_schema(buckets);
    WindowShare share = {.first = bucket, .end = bucket + 1};
    size_t row_bytes = SORT_BYTES_A_ROW, end = buckets_first_fragment(buckets, bucket + 1);
    for (size_t i = 0; i < schema->field_count; i++)
        row_bytes += type_width(schema->fields[i].type);
    for (size_t fragment = buckets_first_fragment(buckets, bucket); fragment < end; fragment++) {
        FragmentSize size = buckets_fragment_size(buckets, fragment);
        share.row_count += size.row_count;
        share.sorting_bytes += 2 * size.size_bytes + size.row_count * row_bytes + schema->field_count * sizeof(Vector);
    }
    return share;
}

/* Also finds the most memory that sorting one of them takes, apart from those that will be spilled. */
static Status list_shares(size_t *most_bytes, WindowShares *self, Arena *arena, Error *error)
{
    *most_bytes = 0;
    for (size_t bucket = 0; bucket < buckets_count(self->buckets); bucket++) {
        WindowShare share = share_of_bucket(self->buckets, bucket);
        if (!share.row_count)
            continue;
        if (self->shares.count) {
            WindowShare joined = self->shares.items[self->shares.count - 1];
            joined.end = share.end;
            joined.row_count += share.row_count;
            joined.sorting_bytes += share.sorting_bytes;
            if (joined.row_count <= BATCH_ROWS / 2 && fits(self, joined)) {
                share = joined;
                self->shares.count--;
            }
        }
        PUSH(self->shares, arena, error, share);
        *most_bytes = MAX(*most_bytes, fits(self, share) ? share.sorting_bytes : 0);
    }
    self->source.split_count = self->shares.count;
    return STATUS_OK;
}

static Status filter_shares(Source **shares, const WindowSource *window, Arena *arena, Error *error)
{
    const Type *schema = window->windowing.schema;
    const BoundExpr **columns;
    ALLOC(columns, schema->field_count, arena, error);
    for (size_t i = 0; i < schema->field_count; i++)
        TRY(bound_column(&columns[i], i, schema->fields[i].type, arena, error));
    return source_compute(shares, *shares, schema, columns, window->windowing.filter, window->runtime, arena, error);
}

static Status open_windowed(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    (void)split, (void)allow_coded;
    const WindowSource *window = (WindowSource *)source;
    WindowShares *self;
    Reservation *memory;
    ALLOC(self, 1, arena, error);
    *self = (WindowShares){.source = {.schema = source->schema, .open = open_share}, .window = window};
    TRY(reservation_new(&memory, arena, error));
    size_t memory_bytes = reservation_share(memory, LEAST_WINDOW_BYTES, SIZE_MAX);
    TRY(scatter_input(self, memory_bytes, arena, error));

    size_t held_bytes = MIN(memory_bytes / 2, buckets_size_bytes(self->buckets)), sorting_bytes;
    size_t lanes = lanes_that_fit(memory_bytes - held_bytes, buckets_count(self->buckets), window->runtime);
    size_t lane_bytes = (memory_bytes - held_bytes) / lanes;
    self->page_bytes = MIN(lane_bytes / PAGES_A_LANE, (size_t)BATCH_BYTES);
    self->lane_bytes = lane_bytes - 2 * self->page_bytes;
    TRY(list_shares(&sorting_bytes, self, arena, error));
    lanes = CLAMP(self->shares.count, 1, lanes);
    reservation_shrink(memory, held_bytes + lanes * (sorting_bytes + 2 * self->page_bytes));

    Source *shares = &self->source;
    if (window->windowing.filter)
        TRY(filter_shares(&shares, window, arena, error));
    return source_open_ahead(out, shares, lanes, window->runtime, arena, error);
}

Status source_window(Source **out, Source *input, Windowing windowing, Runtime *runtime, Arena *arena, Error *error)
{
    WindowSource *self;
    ALLOC(self, 1, arena, error);
    *self = (WindowSource){.source = {.schema = windowing.schema, .split_count = 1, .open = open_windowed},
                           .input = input,
                           .windowing = windowing,
                           .runtime = runtime};
    *out = &self->source;
    return STATUS_OK;
}
