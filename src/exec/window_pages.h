/* Private to windows: whole partitions in sorted order, in memory or in a spill file, read by position.
 *
 * The rows are divided into pages, and one column of one page is loaded at a time. The few that were used last are
 * kept. Functions move through the rows with cursors that rarely turn back, so a frame may be far larger than memory.
 */
#pragma once

#include "exec/spill.h"
#include "exec/window.h"

/* A column of bytes, besides those of the rows, that says what each row begins. */
#define MARKS_COLUMN SIZE_MAX
enum { BEGINS_PEERS = 1, BEGINS_PARTITION = 2 };
enum { LOADED_PAGES = 8 };

typedef struct {
    size_t column;
    uint64_t first, last_use;
    Vector values; /* flat */
    Arena *arena;
} LoadedPage;

typedef struct {
    const Type *schema;
    Runtime *runtime;
    uint64_t row_count;
    size_t row_bytes;       /* on average, in the batch whose rows are the largest */
    LIST_OF(uint64_t) ends; /* of the pages */

    Vector rows; /* in memory, as they came */
    uint32_t *order;
    uint8_t *marks;

    SpillFile *file;
    LIST_OF(SpillBlock) blocks; /* for each page, its columns and then its marks */

    LoadedPage loaded[LOADED_PAGES];
    uint64_t use_count;
} WindowPages;

/* Both make pages that take about `page_bytes` while their functions are computed. */
MUST_CHECK Status window_pages_sort(WindowPages *pages, Vector rows, const Windowing *windowing, size_t page_bytes,
                                    Runtime *runtime, Arena *arena, Error *error);
MUST_CHECK Status window_pages_spill(WindowPages *pages, Source *sorted, const Windowing *windowing, size_t page_bytes,
                                     Runtime *runtime, Arena *arena, Error *error);

static inline uint64_t window_page_first(const WindowPages *pages, size_t page)
{
    return page ? pages->ends.items[page - 1] : 0;
}

MUST_CHECK Status window_page_load(Vector *out, const WindowPages *pages, size_t page, size_t column, Arena *arena,
                                   Error *error);

/* One row of a column. It starts with only `pages` and `column` set. */
typedef struct {
    WindowPages *pages;
    size_t column;
    LoadedPage *page;
    const Vector *values; /* valid until LOADED_PAGES further seeks, by any cursors */
    size_t row;
} PageCursor;

MUST_CHECK Status cursor_find_page(PageCursor *cursor, uint64_t position, Error *error);

MUST_CHECK ALWAYS_INLINE Status cursor_seek(PageCursor *cursor, uint64_t position, Error *error)
{
    const LoadedPage *page = cursor->page;
    if (!page || page->column != cursor->column || position - page->first >= page->values.count)
        TRY(cursor_find_page(cursor, position, error));
    cursor->page->last_use = ++cursor->pages->use_count;
    cursor->row = position - cursor->page->first;
    return STATUS_OK;
}
