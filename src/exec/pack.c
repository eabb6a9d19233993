/* The packed form of a vector is a byte of flags, a bit for each row if some are NULL, and then the values.
 *
 * - Integers, codes and offsets are packed in blocks, without their NULL rows. A block is a width, its lowest value,
 *   and then each value's distance from the lowest in that many bits. Of a wider distance, the low and the high 32
 *   bits are packed apart.
 * - Strings are their lengths, in that same form, and then their bytes.
 * - An array or map is its offsets and then its children. A struct is just its children.
 * - Any other value is copied as it is.
 */
#include "exec/pack.h"

#include "column/kernels.h"
#include "parquet/read/thrift_reader.h"
#include "parquet/read/unpack.h"
#include "parquet/write/bits.h"

enum { HAS_NULLS = 1, IS_CODED = 2 };
enum { BLOCK_ROWS = 1024, GROUP_ROWS = 8, WORD_BITS = 32 };

/* `words` has room for a whole block. */
static void append_bits(Buffer *out, uint32_t *words, size_t count, unsigned width)
{
    size_t size_bytes = DIV_UP(count * width, 8);
    char *room = buffer_reserve(out, size_bytes + WORD_BITS + PACK_SLACK_BYTES);
    if (!room || !width)
        return;
    for (size_t i = count; i % GROUP_ROWS; i++)
        words[i] = 0;
    if (width == WORD_BITS)
        memcpy(room, words, size_bytes);
    else
        pack_kernels()->pack((uint8_t *)room, words, DIV_UP(count, GROUP_ROWS), width);
    out->size += size_bytes;
}

static void read_bits(uint32_t *words, size_t count, unsigned width, const char **bytes)
{
    size_t size_bytes = DIV_UP(count * width, 8);
    if (width == WORD_BITS) {
        memcpy(words, *bytes, size_bytes);
    } else {
        uint8_t padded[BLOCK_ROWS * sizeof *words + UNPACK_PADDING];
        memcpy(padded, *bytes, size_bytes);
        memset(padded + size_bytes, 0, UNPACK_PADDING);
        unpackers()->bits(words, padded, width, 0, count);
    }
    *bytes += size_bytes;
}

static uint64_t read_base(const char **bytes)
{
    const uint8_t *next = (const uint8_t *)*bytes;
    uint64_t word = 0;
    for (unsigned shift = 0;; shift += 7) {
        word |= (uint64_t)(*next & 0x7f) << shift;
        if (*next++ < 0x80)
            break;
    }
    *bytes = (const char *)next;
    return (uint64_t)zigzag_decode(word);
}

/* The functions for a block of one type of number. */
#define BLOCKS(kind)                                                                             \
    static void pack_block_##kind(const kind##_t *restrict values, size_t count, Buffer *out)    \
    {                                                                                            \
        kind##_t min = 0, max = 0;                                                               \
        uint32_t words[BLOCK_ROWS];                                                              \
        kernels()->min_max_##kind(values, count, &min, &max);                                    \
        unsigned width = bit_width((uint64_t)max - (uint64_t)min);                               \
        buffer_append_byte(out, (int)width);                                                     \
        append_zigzag(out, (int64_t)min);                                                        \
        for (size_t i = 0; i < count; i++)                                                       \
            words[i] = (uint32_t)values[i] - (uint32_t)min;                                      \
        append_bits(out, words, count, MIN(width, WORD_BITS));                                   \
        if (width <= WORD_BITS)                                                                  \
            return;                                                                              \
        for (size_t i = 0; i < count; i++)                                                       \
            words[i] = (uint32_t)(((uint64_t)values[i] - (uint64_t)min) >> WORD_BITS);           \
        append_bits(out, words, count, width - WORD_BITS);                                       \
    }                                                                                            \
    static void unpack_block_##kind(kind##_t *restrict values, size_t count, const char **bytes) \
    {                                                                                            \
        uint32_t words[BLOCK_ROWS];                                                              \
        unsigned width = *(const uint8_t *)(*bytes)++;                                           \
        uint64_t base = read_base(bytes);                                                        \
        read_bits(words, count, MIN(width, WORD_BITS), bytes);                                   \
        for (size_t i = 0; i < count; i++)                                                       \
            values[i] = (kind##_t)(base + words[i]);                                             \
        if (width <= WORD_BITS)                                                                  \
            return;                                                                              \
        read_bits(words, count, width - WORD_BITS, bytes);                                       \
        for (size_t i = 0; i < count; i++)                                                       \
            values[i] = (kind##_t)((uint64_t)values[i] + ((uint64_t)words[i] << WORD_BITS));     \
    }

BLOCKS(int32)
BLOCKS(uint32)
BLOCKS(int64)

/* Timestamps are often whole seconds or milliseconds. Their block starts with the number of its unit. */
typedef int64_t micros_t;
static const int64_t UNIT_MICROS[] = {1, 1000, 1000000};

ALWAYS_INLINE bool divide_all(int64_t *out, const int64_t *values, size_t count, int64_t unit)
{
    size_t i = 0;
    for (; i < count && values[i] % unit == 0; i++)
        out[i] = values[i] / unit;
    return i == count;
}

static void pack_block_micros(const int64_t *values, size_t count, Buffer *out)
{
    int64_t scaled[BLOCK_ROWS];
    int unit =
        divide_all(scaled, values, count, UNIT_MICROS[2]) ? 2 : divide_all(scaled, values, count, UNIT_MICROS[1]);
    buffer_append_byte(out, unit);
    pack_block_int64(unit ? scaled : values, count, out);
}

static void unpack_block_micros(int64_t *values, size_t count, const char **bytes)
{
    int64_t unit = UNIT_MICROS[*(const uint8_t *)(*bytes)++];
    unpack_block_int64(values, count, bytes);
    for (size_t i = 0; unit > 1 && i < count; i++)
        values[i] *= unit;
}

/* The functions for any number of rows. `nulls` may be NULL, and a NULL row unpacks as 0. */
#define NUMBERS(kind)                                                                                      \
    static void pack_##kind(const kind##_t *values, const uint8_t *nulls, size_t count, Buffer *out)       \
    {                                                                                                      \
        for (size_t start = 0; start < count; start += BLOCK_ROWS) {                                       \
            size_t end = MIN(start + BLOCK_ROWS, count), present = nulls ? 0 : end - start;                \
            kind##_t dense[BLOCK_ROWS];                                                                    \
            for (size_t i = start; nulls && i < end; i++) {                                                \
                dense[present] = values[i];                                                                \
                present += 1U - nulls[i];                                                                  \
            }                                                                                              \
            if (present)                                                                                   \
                pack_block_##kind(nulls ? dense : values + start, present, out);                           \
        }                                                                                                  \
    }                                                                                                      \
    static void unpack_##kind(kind##_t *values, const uint8_t *nulls, size_t count, const char **bytes)    \
    {                                                                                                      \
        for (size_t start = 0; start < count; start += BLOCK_ROWS) {                                       \
            size_t end = MIN(start + BLOCK_ROWS, count);                                                   \
            size_t present = end - start - (nulls ? kernels()->sum_bytes(nulls + start, end - start) : 0); \
            kind##_t dense[BLOCK_ROWS + 1];                                                                \
            if (present)                                                                                   \
                unpack_block_##kind(nulls ? dense : values + start, present, bytes);                       \
            dense[present] = 0;                                                                            \
            for (size_t i = start, at = 0; nulls && i < end; i++) {                                        \
                values[i] = dense[at] & (kind##_t)(nulls[i] - 1);                                          \
                at += 1U - nulls[i];                                                                       \
            }                                                                                              \
        }                                                                                                  \
    }

NUMBERS(int32)
NUMBERS(uint32)
NUMBERS(int64)
NUMBERS(micros)

static bool is_micros(const Type *type)
{
    return type->id == TYPE_TIMESTAMP || type->id == TYPE_TIMESTAMP_NTZ;
}

static size_t text_size(const Text *texts, const uint8_t *nulls, size_t row)
{
    return nulls && nulls[row] ? 0 : texts[row].size;
}

static void pack_texts(const Text *texts, const uint8_t *nulls, size_t count, Buffer *out)
{
    size_t total = 0;
    for (size_t start = 0; start < count; start += BLOCK_ROWS) {
        int64_t lengths[BLOCK_ROWS];
        size_t size = MIN(count - start, BLOCK_ROWS);
        for (size_t i = 0; i < size; i++) {
            lengths[i] = (int64_t)text_size(texts, nulls, start + i);
            total += (size_t)lengths[i];
        }
        pack_int64(lengths, nulls ? nulls + start : NULL, size, out);
    }
    char *room = buffer_reserve(out, total);
    for (size_t i = 0; room && i < count; room += text_size(texts, nulls, i++))
        copy_bytes(room, texts[i].data, text_size(texts, nulls, i));
    out->size += room ? total : 0;
}

static void unpack_texts(Text *texts, const uint8_t *nulls, size_t count, const char **bytes)
{
    for (size_t start = 0; start < count; start += BLOCK_ROWS) {
        int64_t lengths[BLOCK_ROWS];
        size_t size = MIN(count - start, BLOCK_ROWS);
        unpack_int64(lengths, nulls ? nulls + start : NULL, size, bytes);
        for (size_t i = 0; i < size; i++)
            texts[start + i].size = (size_t)lengths[i];
    }
    const char *next = *bytes;
    for (size_t i = 0; i < count; next += texts[i++].size)
        texts[i].data = next;
    *bytes = next;
}

/* The product has a copy of the bits in each byte, of which byte i keeps bit i. Adding carries that to the top. */
static Status unpack_nulls(Vector *out, const char **bytes, Arena *arena, Error *error)
{
    size_t size_bytes = DIV_UP(out->count, 8);
    ALLOC_RAW(out->nulls, size_bytes * 8, arena, error);
    for (size_t i = 0; i < size_bytes; i++) {
        uint64_t ones = UINT64_C(0x0101010101010101);
        uint64_t flags = (((uint8_t)(*bytes)[i] * ones & UINT64_C(0x8040201008040201)) + 0x7f * ones) >> 7 & ones;
        memcpy(out->nulls + i * 8, &flags, sizeof flags);
    }
    *bytes += size_bytes;
    return STATUS_OK;
}

void vector_pack(const Vector *vector, size_t start, size_t count, Buffer *out)
{
    ASSERT(start + count <= vector->count);
    if (!count)
        return;
    const Type *type = vector->type;
    bool has_nulls = vector->nulls && memchr(vector->nulls + start, 1, count);
    buffer_append_byte(out, (has_nulls ? HAS_NULLS : 0) | (vector->dictionary ? IS_CODED : 0));
    const uint8_t *nulls = has_nulls ? vector->nulls + start : NULL;
    if (nulls)
        append_flags(out, nulls, count, 1);

    if (type_is_nested(type)) {
        if (type->id != TYPE_STRUCT) {
            pack_uint32(vector->offsets + start, NULL, count + 1, out);
            count = vector->offsets[start + count] - vector->offsets[start];
            start = vector->offsets[start];
        }
        for (size_t i = 0; i < type->field_count; i++)
            vector_pack(&vector->children[i], start, count, out);
    } else if (vector->dictionary) {
        pack_uint32(vector->codes + start, nulls, count, out);
    } else if (type_storage(type) == STORAGE_INT32) {
        pack_int32(vector->int32s + start, nulls, count, out);
    } else if (type_storage(type) == STORAGE_INT64) {
        (is_micros(type) ? pack_micros : pack_int64)(vector->int64s + start, nulls, count, out);
    } else if (type_storage(type) == STORAGE_TEXT) {
        pack_texts(vector->texts + start, nulls, count, out);
    } else {
        buffer_append(out, vector->bytes + start * type_width(type), count * type_width(type));
    }
}

static Status unpack_children(Vector *out, const char **bytes, Arena *arena, Error *error)
{
    size_t count = out->count;
    if (out->type->id != TYPE_STRUCT) {
        ALLOC_RAW(out->offsets, count + 1, arena, error);
        unpack_uint32(out->offsets, NULL, count + 1, bytes);
        for (size_t i = count + 1; i > 0; i--)
            out->offsets[i - 1] -= out->offsets[0];
        count = out->offsets[count];
    }
    ALLOC_RAW(out->children, out->type->field_count, arena, error);
    for (size_t i = 0; i < out->type->field_count; i++)
        TRY(vector_unpack(&out->children[i], out->type->fields[i].type, count, (PackedCodes){0}, bytes, arena, error));
    return STATUS_OK;
}

Status vector_unpack(Vector *out, const Type *type, size_t count, PackedCodes codes, const char **bytes, Arena *arena,
                     Error *error)
{
    if (!count)
        return vector_init(out, type, 0, arena, error);
    *out = (Vector){.type = type, .count = count};
    int flags = *(const uint8_t *)(*bytes)++;
    if (flags & HAS_NULLS)
        TRY(unpack_nulls(out, bytes, arena, error));
    if (type_is_nested(type))
        return unpack_children(out, bytes, arena, error);
    if (flags & IS_CODED) {
        ASSERT(codes.dictionary);
        ALLOC_RAW(out->codes, count, arena, error);
        unpack_uint32(out->codes, out->nulls, count, bytes);
        gather32(out->codes, codes.new_codes, out->codes, count);
        out->dictionary = codes.dictionary;
        return STATUS_OK;
    }
    NEED(out->values = arena_alloc(arena, count, type_width(type)), arena, error);
    if (type_storage(type) == STORAGE_INT32) {
        unpack_int32(out->int32s, out->nulls, count, bytes);
    } else if (type_storage(type) == STORAGE_INT64) {
        (is_micros(type) ? unpack_micros : unpack_int64)(out->int64s, out->nulls, count, bytes);
    } else if (type_storage(type) == STORAGE_TEXT) {
        unpack_texts(out->texts, out->nulls, count, bytes);
    } else {
        memcpy(out->values, *bytes, count * type_width(type));
        *bytes += count * type_width(type);
    }
    return STATUS_OK;
}
