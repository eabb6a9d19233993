#include "parquet/write/bits.h"

#include <limits.h>

#include "base/system.h"

#if HAVE_AVX2
#include <immintrin.h>
#elif HAVE_NEON
#include <arm_neon.h>
#endif

enum { GROUP = 8, MAX_VARINT_BYTES = 10 };

static void pack_portable(uint8_t *out, const uint32_t *values, size_t group_count, unsigned width)
{
    uint64_t pending = 0;
    unsigned pending_bits = 0;
    for (size_t i = 0; i < group_count * GROUP; i++) {
        pending |= (uint64_t)values[i] << pending_bits;
        pending_bits += width;
        memcpy(out, &pending, sizeof pending);
        out += pending_bits / 8;
        pending >>= pending_bits & ~7U;
        pending_bits %= 8;
    }
}

static void pack_flags_portable(uint8_t *out, const uint8_t *flags, size_t count, uint8_t wanted)
{
    for (size_t start = 0; start < count; start += 8) {
        unsigned byte = 0;
        for (size_t i = 0; i < MIN(count - start, 8); i++)
            byte |= (unsigned)(flags[start + i] == wanted) << i;
        out[start / 8] = (uint8_t)byte;
    }
}

static void mark_repeats_portable(uint8_t *out, const uint32_t *values, size_t count)
{
    for (size_t start = 0; start < count; start += 8) {
        unsigned byte = 0;
        for (size_t i = 0; i < MIN(count - start, 8); i++)
            byte |= (unsigned)(values[start + i] == values[start + i + 1]) << i;
        out[start / 8] = (uint8_t)byte;
    }
}

#if HAVE_AVX2
/* Joins neighbours into pairs, and pairs into a string of 4 * width bits in each half of the register. At an odd width
 * the upper string starts in mid-byte: it is shifted up by 4 bits and given the lower string's last 4.
 */
TARGET_AVX2 static void pack_avx2(uint8_t *out, const uint32_t *values, size_t group_count, unsigned width)
{
    if (width > 30) {
        pack_portable(out, values, group_count, width);
        return;
    }
    long long pair_bits = 2LL * width, odd_bits = width % 2 * 4LL;
    const __m256i zero = _mm256_setzero_si256(), widths = _mm256_set1_epi64x(width);
    const __m256i up = _mm256_setr_epi64x(0, pair_bits, odd_bits, pair_bits + odd_bits);
    const __m256i down = _mm256_sub_epi64(_mm256_set1_epi64x(64), up);
    const __m128i shared_byte = _mm_insert_epi8(_mm_set1_epi8(-1), (int)(width / 2), 0);
    for (size_t group = 0; group < group_count; group++, out += width) {
        __m256i eight = _mm256_loadu_si256((const __m256i *)(values + group * GROUP));
        __m256i pairs = _mm256_or_si256(_mm256_blend_epi32(eight, zero, 0xAA),
                                        _mm256_sllv_epi64(_mm256_srli_epi64(eight, 32), widths));
        __m256i low = _mm256_sllv_epi64(pairs, up), carried = _mm256_srlv_epi64(pairs, down);
        __m256i strings = _mm256_or_si256(_mm256_unpacklo_epi64(low, zero), _mm256_unpackhi_epi64(low, carried));
        __m128i lower = _mm256_castsi256_si128(strings);
        __m128i upper = _mm_or_si128(_mm256_extracti128_si256(strings, 1), _mm_shuffle_epi8(lower, shared_byte));
        _mm_storeu_si128((__m128i *)out, lower);
        _mm_storeu_si128((__m128i *)(out + width / 2), upper);
    }
}

TARGET_AVX2 static void pack_flags_avx2(uint8_t *out, const uint8_t *flags, size_t count, uint8_t wanted)
{
    size_t i = 0;
    for (; i + 32 <= count; i += 32) {
        __m256i same =
            _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)(flags + i)), _mm256_set1_epi8((char)wanted));
        int bits = _mm256_movemask_epi8(same);
        memcpy(out + i / 8, &bits, sizeof bits);
    }
    pack_flags_portable(out + i / 8, flags + i, count - i, wanted);
}

TARGET_AVX2 static void mark_repeats_avx2(uint8_t *out, const uint32_t *values, size_t count)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m256i same = _mm256_cmpeq_epi32(_mm256_loadu_si256((const __m256i *)(values + i)),
                                          _mm256_loadu_si256((const __m256i *)(values + i + 1)));
        out[i / 8] = (uint8_t)_mm256_movemask_ps(_mm256_castsi256_ps(same));
    }
    mark_repeats_portable(out + i / 8, values + i, count - i);
}
#elif HAVE_NEON
/* Joins four values into a string of 4 * width bits that starts at `first_bit`. A negative shift is to the right. */
static uint8x16_t join_four(const uint32_t *values, unsigned width, int64_t first_bit)
{
    uint64x2_t four = vreinterpretq_u64_u32(vld1q_u32(values));
    uint64x2_t pairs = (four & UINT32_MAX) | (four >> 32 << width);
    int64x2_t up = {first_bit, first_bit + 2 * (int64_t)width};
    uint64x2_t low = vshlq_u64(pairs, up), carried = vshlq_u64(pairs, up - 64);
    return vreinterpretq_u8_u64(vzip1q_u64(low, vdupq_n_u64(0)) | vzip2q_u64(low, carried));
}

/* At an odd width the upper string starts in mid-byte, and is given the lower string's last 4 bits. */
static void pack_neon(uint8_t *out, const uint32_t *values, size_t group_count, unsigned width)
{
    if (width > 30) {
        pack_portable(out, values, group_count, width);
        return;
    }
    const uint8x16_t shared_byte = vsetq_lane_u8((uint8_t)(width / 2), vdupq_n_u8(UINT8_MAX), 0);
    for (size_t group = 0; group < group_count; group++, values += GROUP, out += width) {
        uint8x16_t lower = join_four(values, width, 0), upper = join_four(values + 4, width, width % 2 * 4LL);
        vst1q_u8(out, lower);
        vst1q_u8(out + width / 2, upper | vqtbl1q_u8(lower, shared_byte));
    }
}

/* A bit for each of eight comparisons. */
static uint8_t bits_of(uint8x8_t answers)
{
    return vaddv_u8(answers & (uint8x8_t){1, 2, 4, 8, 16, 32, 64, 128});
}

static void pack_flags_neon(uint8_t *out, const uint8_t *flags, size_t count, uint8_t wanted)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        out[i / 8] = bits_of(vceq_u8(vld1_u8(flags + i), vdup_n_u8(wanted)));
    pack_flags_portable(out + i / 8, flags + i, count - i, wanted);
}

static void mark_repeats_neon(uint8_t *out, const uint32_t *values, size_t count)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        uint32x4_t lower = vceqq_u32(vld1q_u32(values + i), vld1q_u32(values + i + 1));
        uint32x4_t upper = vceqq_u32(vld1q_u32(values + i + 4), vld1q_u32(values + i + 5));
        out[i / 8] = bits_of(vmovn_u16(vmovn_high_u32(vmovn_u32(lower), upper)));
    }
    mark_repeats_portable(out + i / 8, values + i, count - i);
}
#endif

const PackKernels *pack_kernels_portable(void)
{
    static const PackKernels portable = {
        .pack = pack_portable, .pack_flags = pack_flags_portable, .mark_repeats = mark_repeats_portable};
    return &portable;
}

const PackKernels *pack_kernels(void)
{
#if HAVE_AVX2
    static const PackKernels avx2 = {
        .pack = pack_avx2, .pack_flags = pack_flags_avx2, .mark_repeats = mark_repeats_avx2};
    return cpu_has_avx2() ? &avx2 : pack_kernels_portable();
#elif HAVE_NEON
    static const PackKernels neon = {
        .pack = pack_neon, .pack_flags = pack_flags_neon, .mark_repeats = mark_repeats_neon};
    return &neon;
#else
    return pack_kernels_portable();
#endif
}

static uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out = (uint8_t)value;
    return out + 1;
}

static uint8_t *reserve(Buffer *out, size_t size_bytes)
{
    return (uint8_t *)buffer_reserve(out, size_bytes + PACK_SLACK_BYTES);
}

static void end_at(Buffer *out, const uint8_t *end)
{
    out->size = (size_t)((const char *)end - out->data);
}

void append_varint(Buffer *out, uint64_t value)
{
    uint8_t *at = reserve(out, MAX_VARINT_BYTES);
    if (at)
        end_at(out, put_varint(at, value));
}

void append_zigzag(Buffer *out, int64_t value)
{
    append_varint(out, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

void append_packed64(Buffer *out, const uint64_t *values, size_t group_count, unsigned width)
{
    ASSERT(width <= 64);
    uint8_t *at = reserve(out, group_count * width);
    if (!at || !width)
        return;
    uint64_t pending = 0;
    unsigned pending_bits = 0;
    for (size_t i = 0; i < group_count * GROUP; i++) {
        pending |= values[i] << pending_bits;
        pending_bits += width;
        if (pending_bits >= 64) {
            memcpy(at, &pending, sizeof pending);
            at += sizeof pending;
            pending_bits -= 64;
            pending = pending_bits ? values[i] >> (width - pending_bits) : 0;
        }
    }
    memcpy(at, &pending, sizeof pending);
    out->size += group_count * width;
}

void append_flags(Buffer *out, const uint8_t *flags, size_t count, uint8_t wanted)
{
    uint8_t *at = reserve(out, DIV_UP(count, 8));
    if (!at)
        return;
    pack_kernels()->pack_flags(at, flags, count, wanted);
    out->size += DIV_UP(count, 8);
}

static uint8_t *put_run(uint8_t *out, uint32_t value, size_t count, unsigned width)
{
    out = put_varint(out, count << 1);
    memcpy(out, &value, sizeof value);
    return out + DIV_UP(width, 8);
}

/* DuckDB reads 2,048 values at a time, and unpacks them several times more slowly if it starts within a byte. Pages
 * that end at a cut make it do so, until the run ends. This is the most whole blocks of 32 that a header of one byte
 * allows.
 */
enum { MOST_PACKED_VALUES = 480 };

/* Only a stream's last values may leave a group part full. */
static uint8_t *put_packed(uint8_t *out, const uint32_t *values, size_t count, unsigned width, const PackKernels *with)
{
    for (; count > MOST_PACKED_VALUES; count -= MOST_PACKED_VALUES, values += MOST_PACKED_VALUES)
        out = put_packed(out, values, MOST_PACKED_VALUES, width, with);
    size_t whole = count / GROUP;
    out = put_varint(out, DIV_UP(count, GROUP) << 1 | 1);
    with->pack(out, values, whole, width);
    out += whole * width;
    if (count % GROUP) {
        uint32_t last[GROUP] = {0};
        memcpy(last, values + whole * GROUP, count % GROUP * sizeof *last);
        with->pack(out, last, 1, width);
        out += width;
    }
    return out;
}

enum { WINDOW_BITS = 56 };

/* At least WINDOW_BITS bits from `position` on. */
static uint64_t window_at(const uint8_t *bits, size_t position)
{
    uint64_t word;
    memcpy(&word, bits + position / 8, sizeof word);
    return word >> position % 8;
}

/* The length of the run of equal values at `start`. `repeats` ends in clear bits. */
static size_t run_length(const uint8_t *repeats, size_t start)
{
    size_t end = start;
    unsigned ones;
    do {
        ones = (unsigned)__builtin_ctzll(~window_at(repeats, end) | 1ULL << WINDOW_BITS);
        end += ones;
    } while (ones == WINDOW_BITS);
    return end - start + 1;
}

/* Values are packed 8 at a time, so one short run among long ones is cheaper as a run too: the choice looks ahead. */
typedef struct {
    size_t shortest_run; /* that pays for itself */
    uint64_t window;     /* a bit for each value ahead */
    /* The most runs that may end within the window for repeated runs to stay the cheaper, and for it to be worth ending
     * a packed run. The second is lower, because packing again later needs a new header.
     */
    unsigned most_runs_to_stay, most_runs_to_switch;
} RunRule;

static RunRule run_rule(unsigned width)
{
    unsigned run_bytes = 1 + DIV_UP(width, 8), groups = MIN(DIV_UP(3 * run_bytes, width), WINDOW_BITS / GROUP);
    return (RunRule){.shortest_run = run_bytes * 8 / width + 1,
                     .window = (UINT64_C(1) << groups * GROUP) - 1,
                     .most_runs_to_stay = (groups * width - 1) / run_bytes,
                     .most_runs_to_switch = (groups * width - 2) / run_bytes - 1};
}

static unsigned runs_in_window(const uint8_t *repeats, size_t start, RunRule rule)
{
    uint64_t ends = ~window_at(repeats, start) & rule.window;
    return ends == rule.window ? UINT_MAX : (unsigned)__builtin_popcountll(ends);
}

static bool all_fit(const uint32_t *values, size_t count, unsigned width)
{
    for (size_t i = 0; i < count; i++)
        if (bit_width(values[i]) > width)
            return false;
    return true;
}

/* The hybrid encoding is a series of runs. Each is either one value with a repeat count, or some groups of 8 bit-packed
 * values. The encoder is free to choose where to switch, and does so without comparing values one at a time:
 *
 * 1. One pass makes a bitmap in which bit i tells whether value i equals the next. A run's length is then a count of
 *    consecutive ones, and the number of runs in the values ahead is a count of zeros.
 * 2. A repeated run is written if it is long enough to pay for its header, or if the values ahead hold few enough runs.
 * 3. Otherwise groups of 8 are packed, until the values ahead hold so few runs that switching back pays.
 */
void append_hybrid(Buffer *out, const uint32_t *values, size_t count, unsigned width)
{
    ASSERT(width >= 1 && width <= 32 && all_fit(values, count, width));
    /* At worst each value is a run, or begins the last group. */
    size_t most_bytes = count * (1 + DIV_UP(width, 8)) + width + MAX_VARINT_BYTES + PACK_SLACK_BYTES;
    uint8_t *at = reserve(out, most_bytes + count / 8 + 2 * sizeof(uint64_t));
    if (!at || !count)
        return;
    const PackKernels *with = pack_kernels();
    uint8_t *repeats = at + most_bytes;
    memset(repeats + (count - 1) / 8, 0, 2 * sizeof(uint64_t));
    with->mark_repeats(repeats, values, count - 1);

    RunRule rule = run_rule(width);
    for (size_t start = 0; start < count;) {
        size_t end = start + run_length(repeats, start);
        if (end - start >= rule.shortest_run || runs_in_window(repeats, start, rule) <= rule.most_runs_to_stay) {
            at = put_run(at, values[start], end - start, width);
        } else {
            end = start + GROUP;
            while (end < count && runs_in_window(repeats, end, rule) > rule.most_runs_to_switch)
                end += GROUP;
            end = MIN(end, count);
            at = put_packed(at, values + start, end - start, width, with);
        }
        start = end;
    }
    end_at(out, at);
}

/* Whether the four bytes at `bits` are all set or all clear. */
static bool starts_flag_run(const uint8_t *bits)
{
    uint32_t word;
    memcpy(&word, bits, sizeof word);
    return word == 0 || word == UINT32_MAX;
}

void append_hybrid_flags(Buffer *out, const uint8_t *flags, size_t count, uint8_t wanted)
{
    size_t whole = count / 8, size = DIV_UP(count, 8), most_bytes = 2 * size + PACK_SLACK_BYTES;
    uint8_t *at = reserve(out, most_bytes + size);
    if (!at)
        return;
    uint8_t *bits = at + most_bytes;
    pack_kernels()->pack_flags(bits, flags, count, wanted);
    for (size_t start = 0, end = 0; start < size; start = end) {
        if (start + 4 <= whole && starts_flag_run(bits + start)) {
            while (end < whole && bits[end] == bits[start])
                end++;
            at = put_run(at, bits[start] & 1, (end - start) * 8, 1);
        } else {
            while (end < size && !(end + 4 <= whole && starts_flag_run(bits + end)))
                end++;
            at = put_varint(at, (end - start) << 1 | 1);
            memcpy(at, bits + start, end - start);
            at += end - start;
        }
    }
    end_at(out, at);
}

void append_hybrid_run(Buffer *out, uint32_t value, size_t count, unsigned width)
{
    ASSERT(width >= 1 && width <= 32 && bit_width(value) <= width);
    uint8_t *at = reserve(out, MAX_VARINT_BYTES + sizeof value);
    if (at)
        end_at(out, put_run(at, value, count, width));
}
