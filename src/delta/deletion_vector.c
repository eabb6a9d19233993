/* A vector's bytes are a magic number and a count of 32-bit Roaring bitmaps, each after the upper half of its rows'
 * numbers. In a file, they stand between their size and their CRC-32, both big-endian.
 */
#include "delta/deletion_vector.h"

#include <libdeflate.h>
#include <roaring/roaring.h>

#include "base/system.h"
#include "delta/z85.h"
#include "store/path.h"

enum {
    PORTABLE_MAGIC = 1681511377,
    FILE_FORMAT_VERSION = 1,
    UUID_LETTERS = 20,
    ROWS_AT_ONCE = 1024,
    BITMAP_BYTES = 200
};

struct DeletedRows {
    roaring_bitmap_t *bitmap;
    Budget *budget;
    size_t counted_bytes, uncounted_rows;
};

static void free_bitmap(void *bitmap)
{
    roaring_bitmap_free(bitmap);
}

static Status own_bitmap(roaring_bitmap_t *bitmap, Arena *arena, Error *error)
{
    NEED(bitmap, arena, error);
    return arena_defer(arena, free_bitmap, bitmap, error);
}

/* CRoaring allocates by itself. A bitmap's stored size, and half as much again for room to grow, is about what it
 * holds.
 */
static Status count_bitmap(DeletedRows *rows, Error *error)
{
    size_t size_bytes = roaring_bitmap_portable_size_in_bytes(rows->bitmap) / 2 * 3 + BITMAP_BYTES;
    rows->uncounted_rows = 0;
    if (!budget_count_up_to(rows->budget, &rows->counted_bytes, size_bytes))
        return FAIL_NO_MEMORY(error, rows->budget);
    return STATUS_OK;
}

static void uncount_bitmap(void *object)
{
    const DeletedRows *rows = object;
    budget_uncount(rows->budget, rows->counted_bytes);
}

Status deleted_rows_new(DeletedRows **out, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    (*out)->budget = arena->budget;
    TRY(own_bitmap((*out)->bitmap = roaring_bitmap_create(), arena, error));
    TRY(arena_defer(arena, uncount_bitmap, *out, error));
    return count_bitmap(*out, error);
}

uint64_t deleted_rows_count(const DeletedRows *rows)
{
    return roaring_bitmap_get_cardinality(rows->bitmap);
}

bool deleted_rows_contain(const DeletedRows *rows, uint64_t row)
{
    return row <= UINT32_MAX && roaring_bitmap_contains(rows->bitmap, (uint32_t)row);
}

uint64_t deleted_rows_end(const DeletedRows *rows)
{
    return roaring_bitmap_is_empty(rows->bitmap) ? 0 : (uint64_t)roaring_bitmap_maximum(rows->bitmap) + 1;
}

size_t deleted_rows_mask(const DeletedRows *rows, uint64_t first_row, size_t count, uint8_t *keep)
{
    if (count)
        memset(keep, 1, count);
    if (first_row >= deleted_rows_end(rows))
        return 0;
    roaring_uint32_iterator_t next;
    roaring_init_iterator(rows->bitmap, &next);
    roaring_move_uint32_iterator_equalorlarger(&next, (uint32_t)first_row);
    size_t deleted = 0;
    for (; next.has_value && next.current_value - first_row < count; roaring_advance_uint32_iterator(&next), deleted++)
        keep[next.current_value - first_row] = 0;
    return deleted;
}

static Status refuse_row_number(Error *error)
{
    return FAIL(error, STATUS_UNSUPPORTED, "deleted rows past the first 2^32 of a data file are not supported");
}

Status deleted_rows_add(DeletedRows *rows, uint64_t row, Error *error)
{
    if (row > UINT32_MAX)
        return refuse_row_number(error);
    roaring_bitmap_add(rows->bitmap, (uint32_t)row);
    return ++rows->uncounted_rows < ROWS_AT_ONCE ? STATUS_OK : count_bitmap(rows, error);
}

Status deleted_rows_union(DeletedRows *rows, const DeletedRows *other, Error *error)
{
    if (rows != other)
        roaring_bitmap_or_inplace(rows->bitmap, other->bitmap);
    return count_bitmap(rows, error);
}

Status deleted_rows_difference(DeletedRows **out, const DeletedRows *rows, const DeletedRows *other, Arena *arena,
                               Error *error)
{
    TRY(deleted_rows_new(out, arena, error));
    if (rows)
        TRY(deleted_rows_union(*out, rows, error));
    if (other)
        roaring_bitmap_andnot_inplace((*out)->bitmap, other->bitmap);
    return STATUS_OK;
}

bool deleted_rows_overlap(const DeletedRows *a, const DeletedRows *b)
{
    return roaring_bitmap_intersect(a->bitmap, b->bitmap);
}

static Status damaged(const char *how, Error *error)
{
    return FAIL(error, STATUS_CORRUPT, "the deletion vector is damaged: %s. Restore it from a copy", how);
}

/* CRoaring trusts what it loads to be in order and to match its own counts. Only a plain walk is safe on a bitmap from
 * a file, so its rows are checked as they are copied into a new one.
 */
typedef struct {
    roaring_bitmap_t *bitmap;
    int64_t last_row, rows_left;
    uint32_t held[ROWS_AT_ONCE];
    size_t held_count;
} RowCopier;

static void flush_rows(RowCopier *copier)
{
    roaring_bitmap_add_many(copier->bitmap, copier->held_count, copier->held);
    copier->held_count = 0;
}

static bool copy_row(uint32_t row, void *context)
{
    RowCopier *copier = context;
    if (row <= copier->last_row || copier->rows_left-- <= 0)
        return false;
    copier->last_row = copier->held[copier->held_count++] = row;
    if (copier->held_count == ROWS_AT_ONCE)
        flush_rows(copier);
    return true;
}

static bool take_bytes(Text *bytes, void *out, size_t size)
{
    if (bytes->size < size)
        return false;
    memcpy(out, bytes->data, size);
    *bytes = (Text){bytes->data + size, bytes->size - size};
    return true;
}

/* The size of the serialised bitmap that `bytes` starts with; 0 if it is malformed. It is measured before it is loaded,
 * because CRoaring's loader prints to stderr on bad input. Its measuring function takes a container count over 2^31 for
 * a negative one, so that is checked here.
 */
static size_t bitmap_size(Text bytes)
{
    enum { COOKIE_WITH_COUNT = 12346 };
    Text rest = bytes;
    uint32_t head[2];
    if (!take_bytes(&rest, head, sizeof head) || (head[0] == COOKIE_WITH_COUNT && head[1] > INT32_MAX))
        return 0;
    return roaring_bitmap_portable_deserialize_size(bytes.data, bytes.size);
}

static Status decode(DeletedRows *rows, Text bytes, int64_t cardinality, Arena *scratch, Error *error)
{
    uint32_t magic, upper;
    uint64_t bitmap_count;
    if (!take_bytes(&bytes, &magic, sizeof magic) || magic != PORTABLE_MAGIC ||
        !take_bytes(&bytes, &bitmap_count, sizeof bitmap_count))
        return damaged("it does not begin as a portable bitmap does", error);
    RowCopier copier = {.bitmap = rows->bitmap, .last_row = -1, .rows_left = cardinality};
    for (uint64_t i = 0; i < bitmap_count; i++) {
        size_t size = take_bytes(&bytes, &upper, sizeof upper) ? bitmap_size(bytes) : 0;
        if (!size)
            return damaged("its bitmap is malformed", error);
        roaring_bitmap_t *loaded = roaring_bitmap_portable_deserialize_safe(bytes.data, size);
        TRY(own_bitmap(loaded, scratch, error));
        if (upper && !roaring_bitmap_is_empty(loaded))
            return refuse_row_number(error);
        if (!roaring_iterate(loaded, copy_row, &copier))
            return damaged("its rows are out of order, or more than the log says", error);
        bytes = (Text){bytes.data + size, bytes.size - size};
    }
    flush_rows(&copier);
    return copier.rows_left ? damaged("it has fewer rows than the log says", error) : count_bitmap(rows, error);
}

Status deletion_vector_path(const char **out, const DeltaTable *table, const DeletionVector *vector, Arena *arena,
                            Error *error)
{
    *out = NULL;
    Text text = text_of(vector->path_or_inline);
    if (vector->storage_type == 'i')
        return STATUS_OK;
    if (vector->storage_type == 'p')
        return table_file_path(out, table, text.data, arena, error);
    if (vector->storage_type != 'u')
        return FAIL(error, STATUS_UNSUPPORTED, "deletion vectors of storage type '%c' are not supported",
                    vector->storage_type);
    uint8_t id[16];
    if (text.size < UUID_LETTERS || !z85_decode(id, (Text){text.data + text.size - UUID_LETTERS, UUID_LETTERS}))
        return FAIL(error, STATUS_CORRUPT, "the deletion vector's name %s does not end in a UUID", text.data);
    text.size -= UUID_LETTERS;
    NEED(*out = arena_printf(arena, "%s/%.*s%sdeletion_vector_%s.bin", table->path, TEXT_ARG(text),
                             text.size ? "/" : "", uuid_from_bytes(id).text),
         arena, error);
    return STATUS_OK;
}

static Status read_inline(Text *out, const DeletionVector *vector, Arena *scratch, Error *error)
{
    Text text = text_of(vector->path_or_inline);
    uint8_t *bytes;
    ALLOC_RAW(bytes, text.size, scratch, error);
    if (!z85_decode(bytes, text) || (uint64_t)vector->size_bytes > text.size / 5 * 4)
        return damaged("its text in the log is not Z85 of the stated size", error);
    *out = (Text){(const char *)bytes, (size_t)vector->size_bytes};
    return STATUS_OK;
}

/* Without an offset it is the file's first, after the byte of the format's version. */
static int64_t stored_offset(const DeletionVector *vector)
{
    return vector->has_offset ? vector->offset : 1;
}

static Status read_stored(Text *out, Store *store, const char *path, const DeletionVector *vector, Arena *scratch,
                          Error *error)
{
    uint32_t size, checksum;
    if (vector->offset < 0 || vector->size_bytes < 0)
        return damaged("its offset or size is negative", error);
    char *bytes;
    size_t whole_size = sizeof size + (size_t)vector->size_bytes + sizeof checksum;
    ALLOC_RAW(bytes, whole_size, scratch, error);
    /* A statement often reads a vector again, and what was expected is kept for a while. */
    store->expect(store, path, stored_offset(vector), (int64_t)whole_size);
    TRY(store->read(store, path, stored_offset(vector), whole_size, bytes, error));
    *out = (Text){bytes + sizeof size, (size_t)vector->size_bytes};
    memcpy(&size, bytes, sizeof size);
    memcpy(&checksum, out->data + out->size, sizeof checksum);
    if (__builtin_bswap32(size) != out->size ||
        __builtin_bswap32(checksum) != libdeflate_crc32(0, out->data, out->size))
        return FAIL_CLASS(error, STATUS_CORRUPT, "DELTA_DELETION_VECTOR_CHECKSUM_MISMATCH",
                          "the deletion vector does not match its size and checksum. Restore it from a copy");
    return STATUS_OK;
}

Status deleted_rows_read(DeletedRows **out, const DeltaTable *table, const DeletionVector *vector, Arena *arena,
                         Error *error)
{
    const char *path;
    TRY(deletion_vector_path(&path, table, vector, arena, error));
    TRY(deleted_rows_new(out, arena, error));
    Arena scratch = arena_on(arena->budget);
    Text bytes = {0};
    Status status = path ? read_stored(&bytes, table->store, path, vector, &scratch, error)
                         : read_inline(&bytes, vector, &scratch, error);
    if (!status)
        status = decode(*out, bytes, vector->cardinality, &scratch, error);
    if (status && path && !strstr(error->message, path))
        error_add_context(error, "%s", path);
    arena_release(&scratch);
    return status;
}

static void expect_run(const DeltaTable *table, const DeletionVector *first, int64_t end)
{
    Arena scratch = arena_on(table->runtime->budget);
    const char *path = NULL;
    Error ignored;
    if (first && !deletion_vector_path(&path, table, first, &scratch, &ignored) && path)
        table->store->expect(table->store, path, stored_offset(first), end - stored_offset(first));
    arena_release(&scratch);
}

/* A statement writes its vectors into one file, in the order of their data files, so a run of them is one request. */
void deletion_vectors_expect(const DeltaTable *table, const AddFile *const *files, size_t count)
{
    enum { MOST_RUN_BYTES = 64 << 10, FRAME_BYTES = 8 };
    const DeletionVector *first = NULL;
    int64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        const DeletionVector *vector = files[i]->deletion_vector;
        if (!vector || (uint64_t)vector->offset > INT32_MAX || (uint64_t)vector->size_bytes > INT32_MAX)
            continue;
        int64_t own_end = stored_offset(vector) + vector->size_bytes + FRAME_BYTES;
        if (!first || stored_offset(vector) < end || own_end - stored_offset(first) > MOST_RUN_BYTES ||
            strcmp(vector->path_or_inline, first->path_or_inline) != 0) {
            expect_run(table, first, end);
            first = vector;
        }
        end = own_end;
    }
    expect_run(table, first, end);
}

static void append_big_endian(Buffer *out, uint32_t word)
{
    word = __builtin_bswap32(word);
    buffer_append(out, &word, sizeof word);
}

/* Sets the descriptor's size. */
static Status encode(Buffer *out, DeletionVector *vector, DeletedRows *rows, Error *error)
{
    const uint32_t head[] = {PORTABLE_MAGIC, 1, 0, 0}; /* a 64-bit count of one bitmap, whose upper half is 0 */
    roaring_bitmap_run_optimize(rows->bitmap);
    size_t size = sizeof head + roaring_bitmap_portable_size_in_bytes(rows->bitmap);
    append_big_endian(out, (uint32_t)size);
    char *bytes = buffer_reserve(out, size);
    if (bytes) {
        memcpy(bytes, head, sizeof head);
        roaring_bitmap_portable_serialize(rows->bitmap, bytes + sizeof head);
        out->size += size;
        append_big_endian(out, libdeflate_crc32(0, bytes, size));
    }
    vector->size_bytes = (int64_t)size;
    if (out->size > INT32_MAX)
        return FAIL(error, STATUS_UNSUPPORTED,
                    "one statement's deletion vectors may not pass 2 GiB; change fewer rows at a time");
    return buffer_check(out, error);
}

Status deletion_vectors_write(DeletionVector *out, const DeltaTable *table, DeletedRows *const *rows, size_t count,
                              Arena *arena, Error *error)
{
    if (!count)
        return STATUS_OK;
    Uuid id;
    TRY(uuid_random(&id, error));
    char *name;
    ALLOC_RAW(name, UUID_LETTERS + 1, arena, error);
    z85_encode(name, id.bytes, sizeof id.bytes);
    Buffer *content;
    TRY(buffer_in(&content, arena, error));
    buffer_append_byte(content, FILE_FORMAT_VERSION);
    for (size_t i = 0; i < count; i++) {
        out[i] = (DeletionVector){.storage_type = 'u',
                                  .path_or_inline = name,
                                  .has_offset = true,
                                  .offset = (int64_t)content->size,
                                  .cardinality = (int64_t)deleted_rows_count(rows[i])};
        TRY(encode(content, &out[i], rows[i], error));
    }
    const char *path;
    TRY(deletion_vector_path(&path, table, out, arena, error));
    Status status = store_write_all(table->store, path, WRITE_NEW, buffer_view(content), arena->budget, error);
    buffer_release(content);
    return status;
}
