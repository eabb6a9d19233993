#include "base/hash.h"
#include "column/dictionary.h"
#include "column/kernels.h"
#include "column/order.h"
#include "column/row_set.h"
#include "support/random_vector.h"

enum { ROUNDS = 120 };

static uint32_t *numbers(Fixture *f, size_t count)
{
    uint32_t *out = arena_alloc_zeroed(&f->arena, count, sizeof *out);
    assert_non_null(out);
    return out;
}

/* Of any type and size, and coded about half of the time. */
static Vector any_vector(Fixture *f, uint64_t *seed)
{
    const Type *type = random_type(f, seed, 2);
    Vector flat = random_vector(f, seed, type, 1 + random_next(seed) % 700, 1U << random_next(seed) % 14), coded;
    assert_ok(f, dictionary_encode(&coded, type, &flat, 1, &f->arena, &f->error));
    return random_next(seed) % 2 ? coded : flat;
}

static void test_fast_kernels_agree_with_their_portable_twins(void **state)
{
    (void)state;
    enum { MOST = 70 };
    uint64_t seed = 1, table[MOST], wide[MOST];
    uint32_t indexes[MOST], words[MOST], narrow[MOST];
    uint8_t bytes[MOST];
    for (size_t count = 1; count <= MOST; count++) {
        for (size_t i = 0; i < MOST; i++) {
            table[i] = random_next(&seed);
            words[i] = (uint32_t)table[i];
            indexes[i] = (uint32_t)(random_next(&seed) % MOST);
            bytes[i] = table[i] >> 63;
        }
        uint32_t unsigned_bounds[2][2];
        int32_t short_bounds[2][2];
        int64_t long_bounds[2][2];
        const Kernels *twins[] = {kernels(), kernels_portable()};
        for (size_t k = 0; k < 2; k++) {
            twins[k]->min_max_uint32(words, count, &unsigned_bounds[k][0], &unsigned_bounds[k][1]);
            twins[k]->min_max_int32((int32_t *)words, count, &short_bounds[k][0], &short_bounds[k][1]);
            twins[k]->min_max_int64((int64_t *)table, count, &long_bounds[k][0], &long_bounds[k][1]);
        }
        gather32(narrow, words, indexes, count);
        gather64(wide, table, indexes, count);
        for (size_t i = 0; i < count; i++)
            assert_true(narrow[i] == words[indexes[i]] && wide[i] == table[indexes[i]]);
        assert_memory_equal(unsigned_bounds[0], unsigned_bounds[1], sizeof unsigned_bounds[0]);
        assert_memory_equal(short_bounds[0], short_bounds[1], sizeof short_bounds[0]);
        assert_memory_equal(long_bounds[0], long_bounds[1], sizeof long_bounds[0]);
        assert_int_equal(twins[0]->sum_bytes(bytes, count), twins[1]->sum_bytes(bytes, count));
    }
}

static void test_slices_joined_again_are_the_same_rows(void **state)
{
    Fixture *f = *state;
    for (uint64_t round = 0, seed = 2; round < ROUNDS; round++, arena_release(&f->arena)) {
        Vector whole = any_vector(f, &seed), parts[2], joined;
        size_t cut = random_next(&seed) % whole.count;
        assert_ok(f, vector_slice(&parts[0], &whole, 0, cut, &f->arena, &f->error));
        assert_ok(f, vector_slice(&parts[1], &whole, cut, whole.count - cut, &f->arena, &f->error));
        assert_ok(f, vector_clone(&parts[1], &parts[1], &f->arena, &f->error));
        assert_ok(f, vector_concat(&joined, whole.type, parts, 2, &f->arena, &f->error));
        assert_same_rows(&joined, &whole);
    }
}

static void test_a_dictionary_keeps_every_bit_and_has_no_unused_entry(void **state)
{
    Fixture *f = *state;
    size_t coded_count = 0;
    for (uint64_t round = 0, seed = 3; round < ROUNDS; round++, arena_release(&f->arena)) {
        const Type *type = random_type(f, &seed, 0);
        Vector parts[3], expected, whole;
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            Vector flat = parts[i] = random_vector(f, &seed, type, 2000, 1U << round % 16);
            if (random_next(&seed) % 4)
                assert_ok(f, dictionary_encode(&parts[i], type, &flat, 1, &f->arena, &f->error));
            parts[i].count = 1 + random_next(&seed) % flat.count;
        }
        assert_ok(f, vector_concat(&expected, type, parts, COUNT_OF(parts), &f->arena, &f->error));
        assert_ok(f, dictionary_encode(&whole, type, parts, COUNT_OF(parts), &f->arena, &f->error));
        assert_same_rows(&whole, &expected);
        if (!whole.dictionary)
            continue;
        coded_count++;
        uint32_t *uses = numbers(f, whole.dictionary->count);
        for (size_t i = 0; i < whole.count; i++)
            uses[whole.codes[i]] += !vector_is_null(&whole, i);
        for (size_t i = 0; i < whole.dictionary->count; i++)
            assert_true(uses[i] && (!i || vector_compare(whole.dictionary, i - 1, whole.dictionary, i) <= 0));
    }
    assert_in_range(coded_count, ROUNDS / 3, ROUNDS - 10);
}

static void test_sorting_is_stable_and_agrees_with_comparing(void **state)
{
    Fixture *f = *state;
    for (uint64_t round = 0, seed = 4; round < ROUNDS; round++, arena_release(&f->arena)) {
        Vector vector = any_vector(f, &seed);
        SortKey key = {&vector, .descending = round & 1, .nulls_last = round & 2};
        uint32_t *order = numbers(f, vector.count), *seen = numbers(f, vector.count);
        assert_ok(f, sort_rows(order, vector.count, &key, 1, f->arena.budget, &f->error));
        for (size_t i = 0; i < vector.count; i++)
            assert_int_equal(seen[order[i]]++, 0);
        for (size_t i = 1; i < vector.count; i++) {
            int step = vector_compare(&vector, order[i - 1], &vector, order[i]);
            bool meets_null = vector_is_null(&vector, order[i - 1]) || vector_is_null(&vector, order[i]);
            bool is_flipped = meets_null ? key.nulls_last : key.descending;
            assert_true(step ? (step > 0) == is_flipped : order[i - 1] < order[i]);
        }
    }
}

static void test_a_row_set_numbers_equal_rows_alike_and_places_rank_them(void **state)
{
    Fixture *f = *state;
    for (uint64_t round = 0, seed = 5; round < ROUNDS; round++, arena_release(&f->arena)) {
        Vector vector = any_vector(f, &seed), half, marks;
        RowSet *set = NULL;
        uint32_t *ids = numbers(f, vector.count), *places = numbers(f, vector.count), *order = numbers(f, vector.count);
        assert_ok(f, row_set_new(&set, vector.type, &f->arena, &f->error));
        assert_ok(f, vector_slice(&half, &vector, 0, MIN(vector.count / 2, 60), &f->arena, &f->error));
        assert_ok(f, row_set_add(set, &half, ids, &f->error));
        assert_ok(f, row_set_find(set, &vector, ids, &f->error));
        assert_ok(f, row_set_rows(set, &marks, &f->arena, &f->error));
        for (size_t row = 0; row < vector.count; row++)
            for (size_t i = 0; i < marks.count; i++)
                assert_int_equal(vector_compare(&vector, row, &marks, i) == 0, ids[row] == i);

        assert_ok(f, sort_rows(order, marks.count, &(SortKey){.vector = &marks}, 1, f->arena.budget, &f->error));
        assert_ok(f, vector_take(&marks, &marks, order, marks.count, &f->arena, &f->error));
        assert_ok(f, vector_places(places, &vector, &marks, &f->arena, &f->error));
        for (size_t row = 0; row < vector.count; row++) {
            int expected = 0;
            for (size_t i = 0; i < marks.count; i++)
                expected += 1 + COMPARE(vector_compare(&vector, row, &marks, i), 0);
            assert_int_equal(places[row], expected);
        }
    }
}

static void test_placing_rows_is_taking_them_by_the_inverse_order(void **state)
{
    Fixture *f = *state;
    for (uint64_t round = 0, seed = 7; round < ROUNDS; round++, arena_release(&f->arena)) {
        Vector rows = any_vector(f, &seed), placed, taken;
        if (type_is_nested(rows.type))
            continue;
        uint32_t *order = numbers(f, rows.count), *places = numbers(f, rows.count);
        for (uint32_t i = 0; i < rows.count; i++) {
            size_t other = random_next(&seed) % (i + 1);
            order[i] = order[other];
            order[other] = i;
        }
        for (uint32_t i = 0; i < rows.count; i++)
            places[order[i]] = i;
        assert_ok(f, vector_take(&taken, &rows, order, rows.count, &f->arena, &f->error));
        assert_ok(f, vector_place(&placed, &rows, places, &f->arena, &f->error));
        assert_same_rows(&placed, &taken);
        assert_ptr_equal(placed.dictionary, rows.dictionary);
    }
}

static void test_only_the_exact_hash_tells_the_zeros_apart(void **state)
{
    (void)state;
    Vector zeros = {type_of(TYPE_DOUBLE), 2, .doubles = (double[]){0.0, -0.0}};
    uint64_t loose[2] = {0}, exact[2] = {0};
    vector_hash(&zeros, loose);
    vector_hash_exact(&zeros, exact);
    assert_int_equal(loose[0], loose[1]);
    assert_int_not_equal(exact[0], exact[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fast_kernels_agree_with_their_portable_twins),
        FIXTURE_TEST(test_slices_joined_again_are_the_same_rows),
        FIXTURE_TEST(test_a_dictionary_keeps_every_bit_and_has_no_unused_entry),
        FIXTURE_TEST(test_sorting_is_stable_and_agrees_with_comparing),
        FIXTURE_TEST(test_a_row_set_numbers_equal_rows_alike_and_places_rank_them),
        FIXTURE_TEST(test_placing_rows_is_taking_them_by_the_inverse_order),
        cmocka_unit_test(test_only_the_exact_hash_tells_the_zeros_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
