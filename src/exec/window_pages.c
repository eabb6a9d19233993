#include "exec/window_pages.h"

#include "column/order.h"
#include "exec/pack.h"

/* What computing a page takes for each of its rows, and for each function besides. */
enum { WORK_BYTES_A_ROW = 80, WORK_BYTES_A_FUNCTION = 24 };

static size_t rows_of_a_page(WindowPages *pages, const Vector *rows, const Windowing *windowing, size_t page_bytes)
{
    size_t row_bytes = vector_size_bytes(rows) / rows->count;
    pages->row_bytes = MAX(pages->row_bytes, row_bytes);
    row_bytes += WORK_BYTES_A_ROW + windowing->function_count * WORK_BYTES_A_FUNCTION;
    return CLAMP(page_bytes / row_bytes, 1, BATCH_ROWS / 2);
}

static Status pages_init(WindowPages *pages, const Type *schema, Runtime *runtime, Arena *arena, Error *error)
{
    *pages = (WindowPages){.schema = schema, .runtime = runtime};
    for (size_t i = 0; i < LOADED_PAGES; i++)
        TRY(arena_child(&pages->loaded[i].arena, arena, error));
    return STATUS_OK;
}

static uint8_t mark_of_key(const Windowing *windowing, size_t key)
{
    return key < windowing->partition_key_count ? BEGINS_PARTITION : BEGINS_PEERS;
}

/* Marks the first row as if no row came before it. `order` may be NULL. */
static Status mark_rows(uint8_t **out, const Vector *rows, const uint32_t *order, const Windowing *windowing,
                        Arena *arena, Error *error)
{
    uint8_t *marks;
    uint64_t *words;
    ALLOC(marks, rows->count, arena, error);
    ALLOC_RAW(words, rows->count, arena, error);
    marks[0] = BEGINS_PARTITION;
    for (size_t k = 0; k < windowing->key_count; k++) {
        const Vector *key = &rows->children[windowing->keys[k].column];
        bool has_words = type_orders_by_word(key->type) && !vector_null_count(key);
        uint8_t mark = mark_of_key(windowing, k);
        if (has_words)
            vector_order_words(key, order, rows->count, false, words);
        for (size_t i = 1; has_words && i < rows->count; i++)
            marks[i] = (uint8_t)MAX(marks[i], words[i] != words[i - 1] ? mark : 0);
        for (size_t i = 1; !has_words && i < rows->count; i++)
            if (!marks[i] && vector_compare(key, order ? order[i] : i, key, order ? order[i - 1] : i - 1))
                marks[i] = mark;
    }
    *out = marks;
    return STATUS_OK;
}

Status window_pages_sort(WindowPages *pages, Vector rows, const Windowing *windowing, size_t page_bytes,
                         Runtime *runtime, Arena *arena, Error *error)
{
    SortKey *keys;
    TRY(pages_init(pages, rows.type, runtime, arena, error));
    ALLOC(keys, windowing->key_count, arena, error);
    for (size_t i = 0; i < windowing->key_count; i++)
        keys[i] = (SortKey){.vector = &rows.children[windowing->keys[i].column],
                            .descending = windowing->keys[i].descending,
                            .nulls_last = windowing->keys[i].nulls_last};
    ALLOC_RAW(pages->order, rows.count, arena, error);
    TRY(sort_rows(pages->order, rows.count, keys, windowing->key_count, arena->budget, error));
    pages->rows = rows;
    for (size_t page_rows = rows_of_a_page(pages, &rows, windowing, page_bytes); pages->row_count < rows.count;) {
        pages->row_count = MIN(pages->row_count + page_rows, rows.count);
        PUSH(pages->ends, arena, error, pages->row_count);
    }
    return mark_rows(&pages->marks, &rows, pages->order, windowing, arena, error);
}

/* Spilling */

typedef struct {
    WindowPages *pages;
    const Windowing *windowing;
    size_t page_bytes;
    Vector last_row;
    Buffer *packed;
    Arena *arena, *last_arena;
} PageWriter;

static Status write_column(PageWriter *self, const Vector *column, size_t start, size_t count, Error *error)
{
    SpillBlock block;
    self->packed->size = 0;
    vector_pack(column, start, count, self->packed);
    TRY(buffer_check(self->packed, error));
    TRY(spill_write_one(self->pages->file, buffer_view(self->packed), &block, self->arena->budget, error));
    PUSH(self->pages->blocks, self->arena, error, block);
    return STATUS_OK;
}

static uint8_t mark_after(const Vector *last_row, const Vector *rows, const Windowing *windowing)
{
    for (size_t k = 0; k < windowing->key_count; k++) {
        size_t column = windowing->keys[k].column;
        if (vector_compare(&last_row->children[column], 0, &rows->children[column], 0))
            return mark_of_key(windowing, k);
    }
    return 0;
}

static Status write_batch(PageWriter *self, const Vector *rows, Arena *scratch, Error *error)
{
    WindowPages *pages = self->pages;
    Vector marks = {.type = type_of(TYPE_BOOLEAN), .count = rows->count};
    TRY(mark_rows(&marks.bytes, rows, NULL, self->windowing, scratch, error));
    if (pages->row_count)
        marks.bytes[0] = mark_after(&self->last_row, rows, self->windowing);
    size_t page_rows = rows_of_a_page(pages, rows, self->windowing, self->page_bytes);
    for (size_t start = 0; start < rows->count; start += page_rows) {
        size_t count = MIN(page_rows, rows->count - start);
        for (size_t i = 0; i < pages->schema->field_count; i++)
            TRY(write_column(self, &rows->children[i], start, count, error));
        SpillBlock block;
        TRY(spill_write_one(pages->file, (Text){(char *)marks.bytes + start, count}, &block, scratch->budget, error));
        PUSH(pages->blocks, self->arena, error, block);
        pages->row_count += count;
        PUSH(pages->ends, self->arena, error, pages->row_count);
    }
    arena_release(self->last_arena);
    TRY(vector_slice(&self->last_row, rows, rows->count - 1, 1, scratch, error));
    return vector_clone(&self->last_row, &self->last_row, self->last_arena, error);
}

static Status visit_sorted(void *context, SourceBatch *batch, Error *error)
{
    return write_batch(context, &batch->rows, batch->arena, error);
}

Status window_pages_spill(WindowPages *pages, Source *sorted, const Windowing *windowing, size_t page_bytes,
                          Runtime *runtime, Arena *arena, Error *error)
{
    PageWriter writer = {.pages = pages, .windowing = windowing, .page_bytes = page_bytes, .arena = arena};
    TRY(pages_init(pages, sorted->schema, runtime, arena, error));
    TRY(spill_file_new(&pages->file, runtime->spill_directory, arena, error));
    TRY(buffer_in(&writer.packed, arena, error));
    TRY(arena_child(&writer.last_arena, arena, error));
    return source_visit(sorted, (SourceVisitor){.visit = visit_sorted, .context = &writer, .lanes = 1}, runtime, error);
}

/* Reading */

Status window_page_load(Vector *out, const WindowPages *pages, size_t page, size_t column, Arena *arena, Error *error)
{
    uint64_t first = window_page_first(pages, page);
    size_t count = pages->ends.items[page] - first, column_count = pages->schema->field_count;
    const char *bytes = NULL;
    if (pages->file)
        TRY(spill_read(pages->file, pages->blocks.items[page * (column_count + 1) + MIN(column, column_count)], &bytes,
                       arena, error));
    if (column == MARKS_COLUMN) {
        *out = (Vector){.type = type_of(TYPE_BOOLEAN), .count = count};
        out->bytes = pages->file ? (uint8_t *)bytes : pages->marks + first;
        return STATUS_OK;
    }
    if (pages->file)
        return vector_unpack(out, pages->schema->fields[column].type, count, (PackedCodes){0}, &bytes, arena, error);
    TRY(vector_take(out, &pages->rows.children[column], pages->order + first, count, arena, error));
    return vector_flatten(out, out, arena, error);
}

static size_t page_holding(const WindowPages *pages, uint64_t position)
{
    size_t low = 0, high = pages->ends.count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (pages->ends.items[middle] <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Status cursor_find_page(PageCursor *cursor, uint64_t position, Error *error)
{
    WindowPages *pages = cursor->pages;
    LoadedPage *found = NULL, *oldest = pages->loaded;
    ASSERT(position < pages->row_count);
    for (LoadedPage *page = pages->loaded; page < pages->loaded + LOADED_PAGES; page++) {
        if (page->column == cursor->column && position - page->first < page->values.count)
            found = page;
        if (page->last_use < oldest->last_use)
            oldest = page;
    }
    cursor->page = found ? found : oldest;
    cursor->values = &cursor->page->values;
    if (found)
        return STATUS_OK;
    TRY(runtime_check(pages->runtime, error));
    size_t page = page_holding(pages, position);
    arena_release(oldest->arena);
    *oldest = (LoadedPage){.column = cursor->column, .first = window_page_first(pages, page), .arena = oldest->arena};
    return window_page_load(&oldest->values, pages, page, cursor->column, oldest->arena, error);
}
