#include "parquet/read/unpack.h"

#include <string.h>

#include "base/system.h"

static void unpack_bits(uint32_t *out, const uint8_t *in, unsigned width, size_t first, size_t count)
{
    uint64_t mask = (UINT64_C(1) << width) - 1;
    for (size_t i = 0, bit = first * width; i < count; i++, bit += width) {
        uint64_t word;
        memcpy(&word, in + bit / 8, sizeof word);
        out[i] = (uint32_t)(word >> bit % 8 & mask);
    }
}

ALWAYS_INLINE void join(uint8_t *restrict out, const uint8_t *restrict in, size_t width, size_t stride, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t byte = 0; byte < width; byte++)
            out[i * width + byte] = in[byte * stride + i];
    }
}

/* A constant width lets the compiler turn the loop into shuffles. */
#define JOIN_STREAMS(name, target)                                                                      \
    target static void name(uint8_t *out, const uint8_t *in, size_t width, size_t stride, size_t count) \
    {                                                                                                   \
        if (width == 4)                                                                                 \
            join(out, in, 4, stride, count);                                                            \
        else if (width == 8)                                                                            \
            join(out, in, 8, stride, count);                                                            \
        else                                                                                            \
            join(out, in, width, stride, count);                                                        \
    }

#define PORTABLE
JOIN_STREAMS(join_streams, PORTABLE)

static const Unpackers portable = {.bits = unpack_bits, .streams = join_streams};

/* With up to 7 bits before it, a value this wide still lies within four bytes. */
enum { WIDEST_IN_LANE = 25 };

#if HAVE_AVX2
#include <immintrin.h>

JOIN_STREAMS(join_streams_avx2, TARGET_AVX2)

/* Eight values take exactly `width` bytes, so one shuffle and one set of shifts serve every group of eight. */
TARGET_AVX2 static void unpack_bits_avx2(uint32_t *out, const uint8_t *in, unsigned width, size_t first, size_t count)
{
    size_t i = 0;
    if (width <= WIDEST_IN_LANE) {
        const uint8_t *group = in + first * width / 8;
        int step = (int)width, low = (int)(first * width % 8), middle = low + 4 * step, high = middle % 8;
        __m256i bits = _mm256_setr_epi32(low, low + step, low + 2 * step, low + 3 * step, high, high + step,
                                         high + 2 * step, high + 3 * step);
        __m256i bytes = _mm256_mullo_epi32(_mm256_srli_epi32(bits, 3), _mm256_set1_epi32(0x01010101));
        __m256i shuffle = _mm256_add_epi32(bytes, _mm256_set1_epi32(0x03020100));
        __m256i shifts = _mm256_and_si256(bits, _mm256_set1_epi32(7));
        __m256i mask = _mm256_set1_epi32((1 << step) - 1);
        for (; i + 8 <= count; i += 8, group += width) {
            __m256i packed = _mm256_loadu2_m128i((const __m128i *)(group + middle / 8), (const __m128i *)group);
            __m256i words = _mm256_srlv_epi32(_mm256_shuffle_epi8(packed, shuffle), shifts);
            _mm256_storeu_si256((__m256i *)(out + i), _mm256_and_si256(words, mask));
        }
    }
    if (i < count)
        unpack_bits(out + i, in, width, first + i, count - i);
}

static const Unpackers avx2 = {.bits = unpack_bits_avx2, .streams = join_streams_avx2};
#elif HAVE_NEON
#include <arm_neon.h>

/* Four values that begin at these bits of `in`. */
ALWAYS_INLINE uint32x4_t unpack_four(const uint8_t *in, uint32x4_t bits, unsigned width)
{
    uint8x16_t shuffle = vreinterpretq_u8_u32((bits >> 3) * 0x01010101 + 0x03020100);
    return vreinterpretq_u32_u8(vqtbl1q_u8(vld1q_u8(in), shuffle)) >> (bits & 7) & ((1U << width) - 1);
}

static void unpack_bits_neon(uint32_t *out, const uint8_t *in, unsigned width, size_t first, size_t count)
{
    size_t i = 0;
    if (width <= WIDEST_IN_LANE) {
        const uint8_t *group = in + first * width / 8;
        unsigned low = (unsigned)(first * width % 8), middle = low + 4 * width;
        uint32x4_t steps = {0, width, 2 * width, 3 * width};
        for (; i + 8 <= count; i += 8, group += width) {
            vst1q_u32(out + i, unpack_four(group, steps + low, width));
            vst1q_u32(out + i + 4, unpack_four(group + middle / 8, steps + middle % 8, width));
        }
    }
    if (i < count)
        unpack_bits(out + i, in, width, first + i, count - i);
}

/* One store interleaves four registers. For eight streams, they are first joined in pairs. */
static void join_streams_neon(uint8_t *out, const uint8_t *in, size_t width, size_t stride, size_t count)
{
    size_t i = 0;
    for (; width == 4 && i + 16 <= count; i += 16) {
        uint8x16x4_t bytes;
        for (size_t byte = 0; byte < 4; byte++)
            bytes.val[byte] = vld1q_u8(in + byte * stride + i);
        vst4q_u8(out + 4 * i, bytes);
    }
    for (; width == 8 && i + 8 <= count; i += 8) {
        uint16x8x4_t pairs;
        for (size_t pair = 0; pair < 4; pair++) {
            const uint8_t *lower = in + 2 * pair * stride + i;
            pairs.val[pair] = vmovl_u8(vld1_u8(lower)) | vshll_n_u8(vld1_u8(lower + stride), 8);
        }
        vst4q_u16((uint16_t *)(out + 8 * i), pairs);
    }
    if (i < count)
        join_streams(out + i * width, in + i, width, stride, count - i);
}

static const Unpackers neon = {.bits = unpack_bits_neon, .streams = join_streams_neon};
#endif

const Unpackers *unpackers(void)
{
#if HAVE_AVX2
    return cpu_has_avx2() ? &avx2 : &portable;
#elif HAVE_NEON
    return &neon;
#else
    return &portable;
#endif
}

const Unpackers *unpackers_portable(void)
{
    return &portable;
}
