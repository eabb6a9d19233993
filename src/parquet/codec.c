#include "parquet/codec.h"

#include <brotli/decode.h>
#include <brotli/encode.h>
#include <libdeflate.h>
#include <lz4.h>
#include <snappy-c.h>
#include <strings.h>
#include <zstd.h>

enum { GZIP_LEVEL = 6, ZSTD_LEVEL = 3, BROTLI_QUALITY = 5 };
enum { GZIP_COMPRESSOR_BYTES = 700 << 10, GZIP_DECOMPRESSOR_BYTES = 16 << 10 }; /* about */

/* A Hadoop frame is its big-endian size once decompressed, then blocks, each after its own big-endian size.
 * Hadoop's reader takes blocks of up to 256 KiB.
 */
enum { HADOOP_SIZE_BYTES = 4, HADOOP_FRAME_BYTES = 128 << 10 };

struct Codecs {
    Budget *budget;
    struct libdeflate_compressor *gzip_compressor;
    struct libdeflate_decompressor *gzip_decompressor;
    ZSTD_CCtx *zstd_compressor;
    ZSTD_DCtx *zstd_decompressor;
    size_t counted_bytes; /* of what those hold */
};

static const char *const names[] = {
    [CODEC_UNCOMPRESSED] = "uncompressed",
    [CODEC_SNAPPY] = "snappy",
    [CODEC_GZIP] = "gzip",
    [CODEC_LZO] = "lzo",
    [CODEC_BROTLI] = "brotli",
    [CODEC_LZ4] = "lz4",
    [CODEC_ZSTD] = "zstd",
    [CODEC_LZ4_RAW] = "lz4_raw",
};

static void codecs_release(void *object)
{
    Codecs *codecs = object;
    libdeflate_free_compressor(codecs->gzip_compressor);
    libdeflate_free_decompressor(codecs->gzip_decompressor);
    ZSTD_freeCCtx(codecs->zstd_compressor);
    ZSTD_freeDCtx(codecs->zstd_decompressor);
    budget_uncount(codecs->budget, codecs->counted_bytes);
}

/* The libraries allocate their working space themselves. zstd's grows with the pages, and libdeflate's is fixed. */
static Status count_working_space(Codecs *codecs, Error *error)
{
    size_t size_bytes = ZSTD_sizeof_CCtx(codecs->zstd_compressor) + ZSTD_sizeof_DCtx(codecs->zstd_decompressor) +
                        (codecs->gzip_compressor ? GZIP_COMPRESSOR_BYTES : 0) +
                        (codecs->gzip_decompressor ? GZIP_DECOMPRESSOR_BYTES : 0);
    if (!budget_count_up_to(codecs->budget, &codecs->counted_bytes, size_bytes))
        return FAIL_NO_MEMORY(error, codecs->budget);
    return STATUS_OK;
}

Status codecs_new(Codecs **out, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    (*out)->budget = arena->budget;
    return arena_defer(arena, codecs_release, *out, error);
}

const char *codec_name(Codec codec)
{
    return codec < COUNT_OF(names) ? names[codec] : "unknown";
}

bool codec_from_name(const char *name, Codec *out)
{
    if (strcasecmp(name, "none") == 0)
        name = names[CODEC_UNCOMPRESSED];
    for (Codec codec = 0; codec < COUNT_OF(names); codec++) {
        if (codec != CODEC_LZO && strcasecmp(name, names[codec]) == 0) {
            *out = codec;
            return true;
        }
    }
    return false;
}

static Status check_supported(Codec codec, Error *error)
{
    if (codec != CODEC_LZO && codec < COUNT_OF(names))
        return STATUS_OK;
    return FAIL(error, STATUS_UNSUPPORTED, "compression codec %u (%s) is not supported; use another, such as snappy",
                codec, codec_name(codec));
}

static void store_big_endian(char *out, size_t value)
{
    uint32_t word = __builtin_bswap32((uint32_t)value);
    memcpy(out, &word, sizeof word);
}

static size_t compress_lz4(Text input, char *out, size_t room)
{
    return (size_t)LZ4_compress_default(input.data, out, (int)input.size, (int)MIN(room, INT32_MAX));
}

static size_t compress_hadoop_lz4(Text input, char *out, size_t room)
{
    const size_t header_bytes = 2 * (size_t)HADOOP_SIZE_BYTES;
    size_t written = 0, done = 0;
    do {
        Text frame = {input.data + done, MIN(input.size - done, HADOOP_FRAME_BYTES)};
        size_t block_bytes = compress_lz4(frame, out + written + header_bytes, room - written - header_bytes);
        if (!block_bytes)
            return 0;
        store_big_endian(out + written, frame.size);
        store_big_endian(out + written + HADOOP_SIZE_BYTES, block_bytes);
        written += header_bytes + block_bytes;
        done += frame.size;
    } while (done < input.size);
    return written;
}

/* The bytes written; 0 when the library ran out of memory. */
static size_t compress(Codecs *codecs, Codec codec, Text input, char *out, size_t room)
{
    size_t size = room;
    switch (codec) {
    case CODEC_SNAPPY:
        return snappy_compress(input.data, input.size, out, &size) == SNAPPY_OK ? size : 0;
    case CODEC_GZIP:
        if (!codecs->gzip_compressor && !(codecs->gzip_compressor = libdeflate_alloc_compressor(GZIP_LEVEL)))
            return 0;
        return libdeflate_gzip_compress(codecs->gzip_compressor, input.data, input.size, out, room);
    case CODEC_BROTLI:
        return BrotliEncoderCompress(BROTLI_QUALITY, BROTLI_DEFAULT_WINDOW, BROTLI_MODE_GENERIC, input.size,
                                     (const uint8_t *)input.data, &size, (uint8_t *)out)
                   ? size
                   : 0;
    case CODEC_ZSTD:
        if (!codecs->zstd_compressor && !(codecs->zstd_compressor = ZSTD_createCCtx()))
            return 0;
        size = ZSTD_compressCCtx(codecs->zstd_compressor, out, room, input.data, input.size, ZSTD_LEVEL);
        return ZSTD_isError(size) ? 0 : size;
    case CODEC_LZ4:
        return compress_hadoop_lz4(input, out, room);
    default:
        return compress_lz4(input, out, room);
    }
}

Status codec_compress(Codecs *codecs, Codec codec, Text input, Buffer *out, Error *error)
{
    TRY(check_supported(codec, error));
    if (codec == CODEC_UNCOMPRESSED) {
        buffer_append(out, input.data, input.size);
        return buffer_check(out, error);
    }
    if (!input.size)
        input.data = "";
    /* Snappy's worst case, a sixth more, is the largest; the rest covers any header. */
    size_t room = snappy_max_compressed_length(input.size) + 256;
    char *target = buffer_reserve(out, room);
    size_t size = target ? compress(codecs, codec, input, target, room) : 0;
    if (!size)
        return FAIL_NO_MEMORY(error, codecs->budget);
    out->size += size;
    return count_working_space(codecs, error);
}

static bool decompress_gzip(struct libdeflate_decompressor *decompressor, Text input, char *out, size_t size_bytes)
{
    size_t done = 0;
    while (input.size) {
        size_t used, made;
        if (libdeflate_gzip_decompress_ex(decompressor, input.data, input.size, out + done, size_bytes - done, &used,
                                          &made) != LIBDEFLATE_SUCCESS)
            return false;
        input = (Text){input.data + used, input.size - used};
        done += made;
    }
    return done == size_bytes;
}

static bool take_hadoop_size(Text *input, size_t *out)
{
    uint32_t word;
    if (input->size < sizeof word)
        return false;
    memcpy(&word, input->data, sizeof word);
    *out = __builtin_bswap32(word);
    *input = (Text){input->data + sizeof word, input->size - sizeof word};
    return true;
}

static bool decompress_hadoop_lz4(Text input, char *out, size_t size_bytes)
{
    size_t done = 0;
    while (input.size) {
        size_t frame_bytes, block_bytes;
        if (!take_hadoop_size(&input, &frame_bytes) || frame_bytes > size_bytes - done)
            return false;
        size_t frame_end = done + frame_bytes;
        while (done < frame_end) {
            if (!take_hadoop_size(&input, &block_bytes) || block_bytes > input.size)
                return false;
            int made = LZ4_decompress_safe(input.data, out + done, (int)block_bytes, (int)(frame_end - done));
            if (made < 0)
                return false;
            input = (Text){input.data + block_bytes, input.size - block_bytes};
            done += (size_t)made;
        }
    }
    return done == size_bytes;
}

static bool decompress_lz4(Text input, char *out, size_t size_bytes)
{
    return LZ4_decompress_safe(input.data, out, (int)input.size, (int)size_bytes) == (int)size_bytes;
}

static bool decompress(const Codecs *codecs, Codec codec, Text input, char *out, size_t size_bytes)
{
    size_t made = size_bytes;
    switch (codec) {
    case CODEC_UNCOMPRESSED:
        copy_bytes(out, input.data, MIN(input.size, size_bytes));
        return input.size == size_bytes;
    case CODEC_SNAPPY:
        return snappy_uncompress(input.data, input.size, out, &made) == SNAPPY_OK && made == size_bytes;
    case CODEC_GZIP:
        /* Some writers put a zlib stream under this codec. */
        return decompress_gzip(codecs->gzip_decompressor, input, out, size_bytes) ||
               libdeflate_zlib_decompress(codecs->gzip_decompressor, input.data, input.size, out, size_bytes, NULL) ==
                   LIBDEFLATE_SUCCESS;
    case CODEC_BROTLI:
        return BrotliDecoderDecompress(input.size, (const uint8_t *)input.data, &made, (uint8_t *)out) ==
                   BROTLI_DECODER_RESULT_SUCCESS &&
               made == size_bytes;
    case CODEC_ZSTD:
        return ZSTD_decompressDCtx(codecs->zstd_decompressor, out, size_bytes, input.data, input.size) == size_bytes;
    case CODEC_LZ4:
        return decompress_hadoop_lz4(input, out, size_bytes) || decompress_lz4(input, out, size_bytes);
    default:
        return decompress_lz4(input, out, size_bytes);
    }
}

Status codec_decompress(Codecs *codecs, Codec codec, Text input, char *out, size_t size_bytes, Error *error)
{
    TRY(check_supported(codec, error));
    /* A page of nothing is often stored as no bytes at all. */
    if (!size_bytes)
        return STATUS_OK;
    if (codec == CODEC_GZIP && !codecs->gzip_decompressor)
        NEED(codecs->gzip_decompressor = libdeflate_alloc_decompressor(), codecs, error);
    if (codec == CODEC_ZSTD && !codecs->zstd_decompressor)
        NEED(codecs->zstd_decompressor = ZSTD_createDCtx(), codecs, error);
    if (!decompress(codecs, codec, input, out, size_bytes))
        return FAIL(error, STATUS_CORRUPT, "a %s page does not decompress to its %zu bytes", codec_name(codec),
                    size_bytes);
    return count_working_space(codecs, error);
}

bool codec_may_expand_to(Codec codec, Text input, size_t size_bytes)
{
    /* Just above the best ratio that each format allows. Brotli has no useful bound. */
    static const size_t best_ratio[] = {[CODEC_UNCOMPRESSED] = 1, [CODEC_SNAPPY] = 22,  [CODEC_GZIP] = 1033,
                                        [CODEC_LZ4] = 256,        [CODEC_ZSTD] = 32769, [CODEC_LZ4_RAW] = 256};
    return codec >= COUNT_OF(best_ratio) || !best_ratio[codec] || size_bytes <= input.size * best_ratio[codec];
}
