#include <math.h>

#include "base/hash.h"
#include "base/system.h"
#include "column/kernels.h"
#include "parquet/codec.h"
#include "parquet/read/decode_integers.h"
#include "parquet/write/bits.h"
#include "parquet/write/snappy.h"
#include "support/fixture.h"

enum { MOST = 1000 };

static const size_t COUNTS[] = {1, 2, 7, 8, 9, 31, 32, 33, 56, 57, 64, 65, 999, MOST};

/* Values of `width` bits, in runs that are `mean_run` long on average. */
static void fill_runs(uint32_t *values, size_t count, unsigned width, size_t mean_run, uint64_t *seed)
{
    for (size_t i = 0; i < count; i++)
        values[i] = i && random_next(seed) % mean_run ? values[i - 1] : (uint32_t)(random_next(seed) >> (64 - width));
}

static Buffer *new_buffer(Fixture *f)
{
    Buffer *buffer = NULL;
    assert_ok(f, buffer_in(&buffer, &f->arena, &f->error));
    return buffer;
}

static void assert_decodes_to(Buffer *encoded, const uint32_t *values, size_t count, unsigned width)
{
    uint32_t decoded[MOST];
    assert_non_null(buffer_reserve(encoded, UNPACK_PADDING));
    RunDecoder decoder = runs_on(buffer_view(encoded), width);
    assert_true(runs_read(&decoder, decoded, count));
    assert_memory_equal(decoded, values, count * sizeof *values);
    assert_ptr_equal(decoder.next, decoder.end);
}

static void test_packing_agrees_with_its_twin_at_every_width(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (unsigned width = 1; width <= 32; width++) {
        uint32_t values[MOST];
        uint8_t fast[4 * MOST + PACK_SLACK_BYTES], twin[sizeof fast];
        fill_runs(values, MOST, width, 1, &seed);
        pack_kernels()->pack(fast, values, MOST / 8, width);
        pack_kernels_portable()->pack(twin, values, MOST / 8, width);
        assert_memory_equal(fast, twin, MOST / 8 * width);
    }
}

static void test_unpacking_gives_back_what_was_packed_from_any_start(void **state)
{
    (void)state;
    uint64_t seed = 7;
    const Unpackers *sets[] = {unpackers(), unpackers_portable()};
    for (unsigned width = 1; width <= 32; width++) {
        uint32_t values[80], unpacked[80];
        uint8_t packed[sizeof values + PACK_SLACK_BYTES + UNPACK_PADDING] = {0};
        fill_runs(values, COUNT_OF(values), width, 1, &seed);
        pack_kernels_portable()->pack(packed, values, COUNT_OF(values) / 8, width);
        for (size_t first = 0; first < 16; first++) {
            for (size_t i = 0; i < COUNT_OF(sets); i++) {
                size_t count = 48 + random_next(&seed) % 16;
                memset(unpacked, 0, sizeof unpacked);
                sets[i]->bits(unpacked, packed, width, first, count);
                assert_memory_equal(unpacked, values + first, count * sizeof *values);
                assert_int_equal(unpacked[count], 0);
            }
        }
    }
}

static void test_joining_streams_agrees_with_its_twin_at_every_width_and_length(void **state)
{
    (void)state;
    enum { WIDEST = 9, STRIDE = 70 };
    uint64_t seed = 8;
    uint8_t streams[WIDEST * STRIDE];
    for (size_t i = 0; i < sizeof streams; i++)
        streams[i] = (uint8_t)random_next(&seed);
    for (size_t width = 1; width <= WIDEST; width++) {
        for (size_t count = 1; count <= STRIDE; count++) {
            uint8_t fast[sizeof streams] = {0}, twin[sizeof streams] = {0};
            unpackers()->streams(fast, streams, width, STRIDE, count);
            unpackers_portable()->streams(twin, streams, width, STRIDE, count);
            assert_memory_equal(fast, twin, sizeof fast);
            assert_int_equal(fast[count * width - 1], streams[(width - 1) * STRIDE + count - 1]);
        }
    }
}

static void test_a_processor_with_vector_instructions_gets_the_fast_sets(void **state)
{
    (void)state;
    bool has_vectors = HAVE_NEON || cpu_has_avx2();
    assert_int_equal(kernels() != kernels_portable(), has_vectors);
    assert_int_equal(pack_kernels() != pack_kernels_portable(), has_vectors);
    assert_int_equal(unpackers() != unpackers_portable(), has_vectors);
}

static void test_flags_and_repeats_agree_with_their_twins_at_every_length(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (size_t count = 1; count < 100; count++) {
        uint32_t values[100];
        uint8_t flags[100], fast[16 + PACK_SLACK_BYTES], twin[sizeof fast];
        fill_runs(values, count + 1, 1, 2, &seed);
        for (size_t i = 0; i < count; i++)
            flags[i] = (uint8_t)values[i];
        pack_kernels()->pack_flags(fast, flags, count, count % 2);
        pack_kernels_portable()->pack_flags(twin, flags, count, count % 2);
        assert_memory_equal(fast, twin, DIV_UP(count, 8));
        pack_kernels()->mark_repeats(fast, values, count);
        pack_kernels_portable()->mark_repeats(twin, values, count);
        assert_memory_equal(fast, twin, DIV_UP(count, 8));
    }
}

static void test_bounds_of_reals_agree_with_their_twins_and_leave_out_nan(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (size_t count = 1; count < 70; count++) {
        float floats[70];
        double doubles[70], min = INFINITY, max = -INFINITY;
        size_t nan_count = 0;
        for (size_t i = 0; i < count; i++) {
            doubles[i] = floats[i] = random_next(&seed) % (1 + count % 4) ? (float)(int16_t)random_next(&seed) : NAN;
            min = fmin(min, doubles[i]);
            max = fmax(max, doubles[i]);
            nan_count += isnan(doubles[i]) != 0;
        }
        const Kernels *sets[] = {kernels(), kernels_portable()};
        for (size_t i = 0; i < COUNT_OF(sets); i++) {
            double low = 0, high = 0;
            assert_int_equal(sets[i]->min_max_float(floats, count, &low, &high), nan_count);
            assert_true(low == min && high == max);
            assert_int_equal(sets[i]->min_max_double(doubles, count, &low, &high), nan_count);
            assert_true(low == min && high == max);
        }
    }
}

static void test_hybrid_runs_decode_to_their_values(void **state)
{
    Buffer *encoded = new_buffer(*state);
    const size_t mean_runs[] = {1, 2, 5, 20, 300, SIZE_MAX};
    uint64_t seed = 4;
    for (unsigned width = 1; width <= 32; width++) {
        for (size_t trial = 0; trial < COUNT_OF(COUNTS) * COUNT_OF(mean_runs); trial++) {
            size_t count = COUNTS[trial % COUNT_OF(COUNTS)];
            uint32_t values[MOST];
            fill_runs(values, count, width, mean_runs[trial / COUNT_OF(COUNTS)], &seed);
            encoded->size = 0;
            append_hybrid(encoded, values, count, width);
            assert_decodes_to(encoded, values, count, width);
            assert_in_range(encoded->size, 1, (DIV_UP(count, 8) + 1) * width * 21 / 20 + 4);

            uint8_t flags[MOST];
            for (size_t i = 0; i < count; i++) {
                values[i] &= 1;
                flags[i] = !values[i];
            }
            encoded->size = 0;
            append_hybrid_flags(encoded, flags, count, 0);
            assert_decodes_to(encoded, values, count, 1);
        }
    }
}

static void test_a_lone_value_between_runs_costs_one_run(void **state)
{
    Buffer *encoded = new_buffer(*state);
    uint32_t values[41] = {[20] = 40000};
    append_hybrid(encoded, values, COUNT_OF(values), 16);
    assert_int_equal(encoded->size, 3 * 3);
}

static void assert_is_snappy_of(Fixture *f, const Buffer *compressed, Text input)
{
    Codecs *codecs = NULL;
    char restored[8 * MOST];
    assert_ok(f, codecs_new(&codecs, &f->arena, &f->error));
    assert_ok(f, codec_decompress(codecs, CODEC_SNAPPY, buffer_view(compressed), restored, input.size, &f->error));
    assert_memory_equal(restored, input.data, input.size);
}

static void test_the_snappy_library_reads_our_blocks(void **state)
{
    Buffer *compressed = new_buffer(*state);
    uint64_t words[MOST], seed = 5;
    for (unsigned bits = 1; bits <= 64; bits += 3) {
        for (size_t i = 0; i < MOST; i++)
            words[i] = random_next(&seed) >> (64 - bits);
        for (size_t trial = 0; trial < COUNT_OF(COUNTS) * SNAPPY_MOST_LOW_BYTES; trial++) {
            size_t skipped = random_next(&seed) % 8;
            Text input = {(const char *)words + skipped, 8 * COUNTS[trial % COUNT_OF(COUNTS)] - skipped};
            snappy_compress_words(compressed, input,
                                  (WordPattern){.low_bytes = 1 + (unsigned)(trial / COUNT_OF(COUNTS)),
                                                .is_shifted = random_next(&seed) & 1});
            assert_is_snappy_of(*state, compressed, input);
        }
    }
    snappy_stored_header(compressed, sizeof words);
    buffer_append(compressed, words, sizeof words);
    assert_is_snappy_of(*state, compressed, (Text){(const char *)words, sizeof words});
}

static void test_counting_numbers_take_half_their_bytes(void **state)
{
    Buffer *compressed = new_buffer(*state);
    uint64_t words[MOST];
    for (size_t i = 0; i < MOST; i++)
        words[i] = 5000000000 + i;
    snappy_compress_words(compressed, (Text){(const char *)words, sizeof words}, (WordPattern){.low_bytes = 1});
    assert_in_range(compressed->size, 4 * MOST, 4 * MOST + 40);
}

static void test_whole_seconds_in_no_order_take_seven_bytes(void **state)
{
    Buffer *compressed = new_buffer(*state);
    uint64_t words[MOST], seed = 6;
    for (size_t i = 0; i < MOST; i++)
        words[i] = (1700000000 + random_next(&seed) % 1000000) * 1000000;
    Text input = {(const char *)words, sizeof words};
    snappy_compress_words(compressed, input, (WordPattern){.low_bytes = 4, .is_shifted = true});
    assert_is_snappy_of(*state, compressed, input);
    assert_in_range(compressed->size, 6 * MOST, 7 * MOST + 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_packing_agrees_with_its_twin_at_every_width),
        cmocka_unit_test(test_unpacking_gives_back_what_was_packed_from_any_start),
        cmocka_unit_test(test_joining_streams_agrees_with_its_twin_at_every_width_and_length),
        cmocka_unit_test(test_a_processor_with_vector_instructions_gets_the_fast_sets),
        cmocka_unit_test(test_flags_and_repeats_agree_with_their_twins_at_every_length),
        cmocka_unit_test(test_bounds_of_reals_agree_with_their_twins_and_leave_out_nan),
        FIXTURE_TEST(test_hybrid_runs_decode_to_their_values),
        FIXTURE_TEST(test_a_lone_value_between_runs_costs_one_run),
        FIXTURE_TEST(test_the_snappy_library_reads_our_blocks),
        FIXTURE_TEST(test_counting_numbers_take_half_their_bytes),
        FIXTURE_TEST(test_whole_seconds_in_no_order_take_seven_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
