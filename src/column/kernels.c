#include "column/kernels.h"

#include <math.h>

#include "base/system.h"

/* AVX2's instruction for this is no faster than loads, and on many of Intel's processors it is nearly three times as
 * slow.
 */
#define GATHER(name, Item)                                                                     \
    void name(Item out[], const Item table[], const uint32_t *indexes, size_t count)           \
    {                                                                                          \
        _Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++) out[i] = table[indexes[i]]; \
    }

GATHER(gather32, uint32_t)
GATHER(gather64, uint64_t)

/* Each body is written once and compiled for each CPU; the compiler widens the loops. */
#define MIN_MAX(name, Item, target)                                                    \
    target static void name(const Item values[], size_t count, Item min[], Item max[]) \
    {                                                                                  \
        ASSERT(count > 0);                                                             \
        Item low = values[0], high = values[0];                                        \
        for (size_t i = 0; i < count; i++) {                                           \
            low = MIN(low, values[i]);                                                 \
            high = MAX(high, values[i]);                                               \
        }                                                                              \
        *min = low;                                                                    \
        *max = high;                                                                   \
    }

/* Comparisons with NaN are false, so it never becomes a bound. */
#define MIN_MAX_REAL(name, Real)                                                    \
    static size_t name(const Real values[], size_t count, double *min, double *max) \
    {                                                                               \
        Real low = INFINITY, high = -INFINITY;                                      \
        size_t nan_count = 0;                                                       \
        for (size_t i = 0; i < count; i++) {                                        \
            low = MIN(values[i], low);                                              \
            high = MAX(values[i], high);                                            \
            nan_count += isnan(values[i]) != 0;                                     \
        }                                                                           \
        *min = low;                                                                 \
        *max = high;                                                                \
        return nan_count;                                                           \
    }

MIN_MAX_REAL(min_max_float, float)
MIN_MAX_REAL(min_max_double, double)

#define PORTABLE
MIN_MAX(min_max_uint32, uint32_t, PORTABLE)
MIN_MAX(min_max_int32, int32_t, PORTABLE)
MIN_MAX(min_max_int64, int64_t, PORTABLE)

static size_t sum_bytes(const uint8_t *bytes, size_t count)
{
    size_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += bytes[i];
    return sum;
}

static const Kernels portable = {.min_max_uint32 = min_max_uint32,
                                 .min_max_int32 = min_max_int32,
                                 .min_max_int64 = min_max_int64,
                                 .min_max_float = min_max_float,
                                 .min_max_double = min_max_double,
                                 .sum_bytes = sum_bytes};

#if HAVE_AVX2
#include <immintrin.h>

MIN_MAX(min_max_uint32_avx2, uint32_t, TARGET_AVX2)
MIN_MAX(min_max_int32_avx2, int32_t, TARGET_AVX2)
MIN_MAX(min_max_int64_avx2, int64_t, TARGET_AVX2)

/* The compiler won't reorder comparisons of reals. These instructions give their second operand for a NaN. */
#define MIN_MAX_REAL_AVX2(name, portable_name, Real, Lanes, kind)                                                  \
    TARGET_AVX2 static size_t name(const Real values[], size_t count, double *min, double *max)                    \
    {                                                                                                              \
        size_t lane_count = sizeof(Lanes) / sizeof(Real), whole = count - count % lane_count;                      \
        size_t nan_count = portable_name(values + whole, count - whole, min, max);                                 \
        Lanes low = _mm256_set1_##kind(INFINITY), high = -low;                                                     \
        for (size_t i = 0; i < whole; i += lane_count) {                                                           \
            Lanes block = _mm256_loadu_##kind(values + i);                                                         \
            low = _mm256_min_##kind(block, low);                                                                   \
            high = _mm256_max_##kind(block, high);                                                                 \
            nan_count +=                                                                                           \
                (size_t)__builtin_popcount(_mm256_movemask_##kind(_mm256_cmp_##kind(block, block, _CMP_UNORD_Q))); \
        }                                                                                                          \
        for (size_t lane = 0; lane < lane_count; lane++) {                                                         \
            *min = MIN(*min, low[lane]);                                                                           \
            *max = MAX(*max, high[lane]);                                                                          \
        }                                                                                                          \
        return nan_count;                                                                                          \
    }

MIN_MAX_REAL_AVX2(min_max_float_avx2, min_max_float, float, __m256, ps)
MIN_MAX_REAL_AVX2(min_max_double_avx2, min_max_double, double, __m256d, pd)

TARGET_AVX2 static size_t sum_bytes_avx2(const uint8_t *bytes, size_t count)
{
    __m256i sums = _mm256_setzero_si256();
    size_t i = 0;
    for (; i + 32 <= count; i += 32) {
        __m256i block = _mm256_loadu_si256((const __m256i *)(bytes + i));
        sums = _mm256_add_epi64(sums, _mm256_sad_epu8(block, _mm256_setzero_si256()));
    }
    return (size_t)(sums[0] + sums[1] + sums[2] + sums[3]) + (i < count ? sum_bytes(bytes + i, count - i) : 0);
}

static const Kernels avx2 = {.min_max_uint32 = min_max_uint32_avx2,
                             .min_max_int32 = min_max_int32_avx2,
                             .min_max_int64 = min_max_int64_avx2,
                             .min_max_float = min_max_float_avx2,
                             .min_max_double = min_max_double_avx2,
                             .sum_bytes = sum_bytes_avx2};
#endif

#if HAVE_NEON
#include <arm_neon.h>

/* NEON has no minimum of 64-bit integers, and its minimums of reals let a NaN through. So these compare and select. */
#define LESSER_NEON(kind, value, bound) vbslq_##kind(vcltq_##kind(value, bound), value, bound)
#define GREATER_NEON(kind, value, bound) vbslq_##kind(vcgtq_##kind(value, bound), value, bound)

/* The last block may overlap the one before it. */
#define MIN_MAX_NEON(name, portable_name, Item, Lanes, kind)                    \
    static void name(const Item values[], size_t count, Item min[], Item max[]) \
    {                                                                           \
        size_t lane_count = sizeof(Lanes) / sizeof(Item);                       \
        portable_name(values, MIN(count, lane_count), min, max);                \
        if (count <= lane_count)                                                \
            return;                                                             \
        Lanes low = vld1q_##kind(values + count - lane_count), high = low;      \
        for (size_t i = lane_count; i + lane_count < count; i += lane_count) {  \
            Lanes block = vld1q_##kind(values + i);                             \
            low = LESSER_NEON(kind, block, low);                                \
            high = GREATER_NEON(kind, block, high);                             \
        }                                                                       \
        for (size_t lane = 0; lane < lane_count; lane++) {                      \
            *min = MIN(*min, low[lane]);                                        \
            *max = MAX(*max, high[lane]);                                       \
        }                                                                       \
    }

MIN_MAX_NEON(min_max_uint32_neon, min_max_uint32, uint32_t, uint32x4_t, u32)
MIN_MAX_NEON(min_max_int32_neon, min_max_int32, int32_t, int32x4_t, s32)
MIN_MAX_NEON(min_max_int64_neon, min_max_int64, int64_t, int64x2_t, s64)

#define MIN_MAX_REAL_NEON(name, portable_name, Real, Lanes, bits)                             \
    static size_t name(const Real values[], size_t count, double *min, double *max)           \
    {                                                                                         \
        size_t lane_count = sizeof(Lanes) / sizeof(Real), whole = count - count % lane_count; \
        size_t nan_count = portable_name(values + whole, count - whole, min, max);            \
        Lanes low = vdupq_n_f##bits(INFINITY), high = -low;                                   \
        for (size_t i = 0; i < whole; i += lane_count) {                                      \
            Lanes block = vld1q_f##bits(values + i);                                          \
            low = LESSER_NEON(f##bits, block, low);                                           \
            high = GREATER_NEON(f##bits, block, high);                                        \
            nan_count += vaddvq_u##bits(~vceqq_f##bits(block, block) & 1);                    \
        }                                                                                     \
        for (size_t lane = 0; lane < lane_count; lane++) {                                    \
            *min = MIN(*min, low[lane]);                                                      \
            *max = MAX(*max, high[lane]);                                                     \
        }                                                                                     \
        return nan_count;                                                                     \
    }

MIN_MAX_REAL_NEON(min_max_float_neon, min_max_float, float, float32x4_t, 32)
MIN_MAX_REAL_NEON(min_max_double_neon, min_max_double, double, float64x2_t, 64)

static size_t sum_bytes_neon(const uint8_t *bytes, size_t count)
{
    uint64x2_t sums = vdupq_n_u64(0);
    size_t i = 0;
    for (; i + 16 <= count; i += 16)
        sums = vpadalq_u32(sums, vpaddlq_u16(vpaddlq_u8(vld1q_u8(bytes + i))));
    return vaddvq_u64(sums) + (i < count ? sum_bytes(bytes + i, count - i) : 0);
}

static const Kernels neon = {.min_max_uint32 = min_max_uint32_neon,
                             .min_max_int32 = min_max_int32_neon,
                             .min_max_int64 = min_max_int64_neon,
                             .min_max_float = min_max_float_neon,
                             .min_max_double = min_max_double_neon,
                             .sum_bytes = sum_bytes_neon};
#endif

const Kernels *kernels(void)
{
#if HAVE_AVX2
    return cpu_has_avx2() ? &avx2 : &portable;
#elif HAVE_NEON
    return &neon;
#else
    return &portable;
#endif
}

const Kernels *kernels_portable(void)
{
    return &portable;
}
