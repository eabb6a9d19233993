/* Overlap scores, and the files that auto recluster takes. */
#include <math.h>

#include "layout/overlap.h"
#include "support/planning.h"

#define HALF (KEY_SPAN / 2)

static Bounds longs(int64_t min, int64_t max)
{
    return (Bounds){.has_min = true, .has_max = true, .min.integer = min, .max.integer = max};
}

static Bounds doubles(double min, double max)
{
    return (Bounds){.has_min = true, .has_max = true, .min.real = min, .max.real = max};
}

static Bounds strings(const char *min, const char *max)
{
    return (Bounds){.has_min = true, .has_max = true, .min.text = text_of(min), .max.text = text_of(max)};
}

/* The score, in percent, of the first two files. All weigh 1 but the third, which weighs `third_weight`. */
static long score(Fixture *f, TypeId id, size_t key_count, const Bounds *bounds, size_t file_count, double third_weight)
{
    const Type *types[] = {type_of(id), type_of(id)};
    double weights[] = {1, 1, third_weight};
    KeyBoxes boxes;
    assert_ok(f, key_boxes_estimate(&boxes, bounds, weights, file_count, types, key_count, &f->arena, &f->error));
    return lround(100 * overlap_score(boxes.ranges, boxes.ranges + boxes.key_count, boxes.key_count));
}

static long pair_score(Fixture *f, TypeId id, Bounds a, Bounds b)
{
    return score(f, id, 1, (Bounds[]){a, b}, 2, 0);
}

static void test_the_score_is_the_intersection_over_the_shorter_range(void **state)
{
    assert_int_equal(pair_score(*state, TYPE_LONG, longs(0, 100), longs(101, 200)), 0);
    assert_int_equal(pair_score(*state, TYPE_LONG, longs(0, 100), longs(100, 200)), 0);
    assert_int_equal(pair_score(*state, TYPE_LONG, longs(0, 100), longs(10, 20)), 100);
    assert_int_equal(pair_score(*state, TYPE_LONG, longs(0, 100), longs(100, 100)), 100);
    assert_int_equal(pair_score(*state, TYPE_LONG, longs(0, 100), longs(50, 150)), 67);
    assert_int_equal(pair_score(*state, TYPE_DOUBLE, doubles(-1e308, 0), doubles(-5e307, 5e307)), 67);
    assert_int_equal(pair_score(*state, TYPE_LONG, longs(INT64_MIN, 0), longs(INT64_MIN / 2, INT64_MAX / 2)), 67);
}

static void test_the_score_is_the_mean_over_the_keys(void **state)
{
    Bounds bounds[] = {longs(0, 10), longs(0, 10), longs(20, 30), longs(0, 10)};
    assert_int_equal(score(*state, TYPE_LONG, 2, bounds, 2, 0), 50);
}

static void test_lengths_are_in_percentiles_not_in_values(void **state)
{
    Bounds bounds[] = {longs(0, 1001), longs(1000, 2000), longs(1000, 1001)};
    assert_int_equal(score(*state, TYPE_LONG, 1, bounds, 2, 0), 0);
    assert_int_equal(score(*state, TYPE_LONG, 1, bounds, 3, 99), 99);
}

static void test_strings_are_measured_past_a_long_common_prefix(void **state)
{
#define PREFIX "customer-account-no-"
    long partial = pair_score(*state, TYPE_STRING, strings(PREFIX "a", PREFIX "c"), strings(PREFIX "b", PREFIX "d"));
    assert_int_equal(partial, 67);
}

static void test_a_key_whose_bounds_tell_nothing_is_left_out(void **state)
{
    Bounds cut = strings("prefix", "prefix\x7f"), unknown = {0};
    assert_int_equal(score(*state, TYPE_STRING, 2, (Bounds[]){cut, strings("a", "b"), cut, strings("c", "d")}, 2, 0),
                     0);
    assert_int_equal(score(*state, TYPE_LONG, 2, (Bounds[]){unknown, longs(0, 1), unknown, longs(2, 3)}, 2, 0), 0);
    assert_int_equal(pair_score(*state, TYPE_STRING, cut, cut), 0);
}

static void test_a_file_without_bounds_may_hold_anything_but_one_of_nulls_does_not(void **state)
{
    assert_int_equal(pair_score(*state, TYPE_LONG, (Bounds){0}, longs(5, 6)), 100);
    assert_int_equal(pair_score(*state, TYPE_DOUBLE, doubles(-INFINITY, NAN), doubles(5, 6)), 100);
    assert_int_equal(pair_score(*state, TYPE_LONG, (Bounds){.only_nulls = true}, longs(5, 6)), 0);
}

/* Two files of 1 GiB, which share the first key's range between them. */
static void add_level(MadeUpTable *t, int64_t level, int64_t clock_bytes)
{
    for (int64_t side = 0; side < 2; side++) {
        LayoutFile *file = add_clustered(t, "open", GIB);
        file->level = level;
        file->clock_bytes = clock_bytes;
        set_range(t, 0, side * (HALF + 1), (side + 1) * HALF);
    }
}

static MadeUpTable pile_of(Fixture *f, size_t level_count, const int64_t *clocks_gib)
{
    MadeUpTable t = made_up_table(f, MODE_CLUSTER);
    for (size_t level = 0; level < level_count; level++)
        add_level(&t, (int64_t)level, clocks_gib[level] * GIB);
    add_file(&t, GIB);
    return t;
}

static void test_new_data_goes_on_top_of_a_shallow_pile(void **state)
{
    MadeUpTable t = pile_of(*state, 2, (int64_t[]){2, 40});
    assert_string_equal(planned(&t), "....u");
    assert_int_equal(t.plan.bins.items[0].cubes.level, 2);
    assert_int_equal(t.plan.bins.items[0].cubes.clock_bytes, 40 * GIB);
}

static void test_new_data_merges_with_the_top_of_a_deep_pile(void **state)
{
    MadeUpTable t = pile_of(*state, 3, (int64_t[]){10, 10, 11});
    assert_string_equal(planned(&t), "....oou");
    assert_int_equal(t.plan.bins.items[0].cubes.level, 2);
    t.rules.min_offending_files = 5;
    assert_string_equal(planned(&t), "......u");
    t.rules.min_offending_files = 2;
    assert_string_equal(planned(&t), "oooooou");
    t.rules.auto_recluster = false;
    assert_string_equal(planned(&t), "......u");
    assert_int_equal(t.plan.bins.items[0].cubes.level, 3);
}

static void test_a_lower_level_joins_once_its_size_has_been_written_since_its_clock(void **state)
{
    MadeUpTable t = pile_of(*state, 3, (int64_t[]){9, 10, 12});
    t.files.items[0].size_bytes = 2 * GIB + 1;
    assert_string_equal(planned(&t), "..oooou");
    assert_int_equal(t.plan.bins.items[0].cubes.level, 1);
    t.files.items[0].size_bytes = 2 * GIB;
    assert_string_equal(planned(&t), "oooooou");
    assert_int_equal(t.plan.bins.items[0].cubes.level, 0);
}

static void test_only_files_that_overlap_the_new_data_are_touched(void **state)
{
    MadeUpTable t = pile_of(*state, 3, (int64_t[]){10, 10, 10});
    set_range(&t, 0, 0, HALF / 2);
    assert_string_equal(planned(&t), "....o.u");
    set_range(&t, 0, KEY_SPAN + 1, KEY_SPAN + HALF);
    assert_string_equal(planned(&t), "......u");
    assert_int_equal(t.plan.bins.items[0].cubes.level, 0);
    t.rules.min_overlap = 0.4;
    assert_string_equal(planned(&t), "....oou");
}

static void test_a_deep_pile_rests_until_there_is_new_or_changed_data(void **state)
{
    MadeUpTable t = pile_of(*state, 5, (int64_t[]){10, 10, 10, 10, 10});
    t.files.count = t.boxes.count = 10;
    add_clustered(&t, "open", MIB);
    add_clustered(&t, "open", MIB);
    assert_string_equal(planned(&t), "..........ss");
    t.files.items[11].deleted_row_count = 100;
    assert_string_equal(planned(&t), "....oooooosd");
}

static void test_a_level_is_merged_once_updates_have_moved_enough_of_it_on_top(void **state)
{
    MadeUpTable t = pile_of(*state, 1, (int64_t[]){2});
    LayoutFile *files = t.files.items;
    files[2].size_bytes = GIB / 8;
    assert_string_equal(planned(&t), "..u");
    files[0].deleted_row_count = files[1].deleted_row_count = files[0].row_count / 40;
    assert_string_equal(planned(&t), "oou");
    files[2].size_bytes = GIB / 12; /* under the deleted-rows ratio */
    assert_string_equal(planned(&t), "..u");
    files[2].size_bytes = GIB; /* mostly appended */
    assert_string_equal(planned(&t), "..u");
}

static void test_a_purge_takes_along_an_upper_level_that_is_not_much_larger(void **state)
{
    MadeUpTable t = pile_of(*state, 2, (int64_t[]){4, 4});
    t.files.count = t.boxes.count = 4;
    LayoutFile *purged = add_clustered(&t, "open", GIB);
    purged->deleted_row_count = purged->row_count / 10;
    assert_string_equal(planned(&t), "..ood");
    purged->size_bytes = GIB / 4;
    assert_string_equal(planned(&t), "....d");
}

static void test_sealed_cubes_are_no_part_of_a_pile(void **state)
{
    MadeUpTable t = pile_of(*state, 3, (int64_t[]){1, 2, 50});
    t.rules.seal_bytes = 6 * GIB;
    assert_string_equal(planned(&t), "......u");
    assert_int_equal(t.bounds_loaded, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_the_score_is_the_intersection_over_the_shorter_range),
        FIXTURE_TEST(test_the_score_is_the_mean_over_the_keys),
        FIXTURE_TEST(test_lengths_are_in_percentiles_not_in_values),
        FIXTURE_TEST(test_strings_are_measured_past_a_long_common_prefix),
        FIXTURE_TEST(test_a_key_whose_bounds_tell_nothing_is_left_out),
        FIXTURE_TEST(test_a_file_without_bounds_may_hold_anything_but_one_of_nulls_does_not),
        FIXTURE_TEST(test_new_data_goes_on_top_of_a_shallow_pile),
        FIXTURE_TEST(test_new_data_merges_with_the_top_of_a_deep_pile),
        FIXTURE_TEST(test_a_lower_level_joins_once_its_size_has_been_written_since_its_clock),
        FIXTURE_TEST(test_only_files_that_overlap_the_new_data_are_touched),
        FIXTURE_TEST(test_a_deep_pile_rests_until_there_is_new_or_changed_data),
        FIXTURE_TEST(test_a_level_is_merged_once_updates_have_moved_enough_of_it_on_top),
        FIXTURE_TEST(test_a_purge_takes_along_an_upper_level_that_is_not_much_larger),
        FIXTURE_TEST(test_sealed_cubes_are_no_part_of_a_pile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
