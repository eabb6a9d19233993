/* The part of a plan that is kept within a budget. */
#include "base/hash.h"
#include "support/planning.h"

static void test_the_partitions_with_most_to_gain_are_kept_whole(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_COMPACT);
    for (size_t i = 0; i < 6; i++)
        add_file(&t, i < 3 ? 30 * MIB : MIB)->partition = i / 3;
    t.rules.budget_bytes = 93 * MIB;
    assert_string_equal(planned(&t), "ssssss");
    t.rules.budget_bytes = 92 * MIB;
    assert_string_equal(planned(&t), ".sssss");
    t.rules.budget_bytes = 62 * MIB;
    assert_string_equal(planned(&t), "...sss");
    t.rules.budget_bytes = MIB;
    assert_string_equal(planned(&t), "......");
    assert_int_equal(t.plan.idle_cause, IDLE_OVER_BUDGET);
}

static void test_of_one_bin_the_neighbours_with_most_to_gain_are_kept(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_COMPACT);
    const int64_t sizes_mib[] = {1, 9, 2, 2, 60, 2, 9, 1};
    for (size_t i = 0; i < COUNT_OF(sizes_mib); i++)
        add_file(&t, sizes_mib[i] * MIB);
    t.rules.budget_bytes = 10 * MIB;
    assert_string_equal(planned(&t), "..ss.s..");
}

static void test_levels_are_merged_from_the_top_as_far_as_the_budget_goes(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_CLUSTER);
    t.rules.min_offending_files = 2;
    for (int64_t i = 0; i < 4; i++)
        add_clustered(&t, "open", GIB)->level = i / 2;
    add_file(&t, GIB);
    add_file(&t, GIB);
    const struct {
        const char *selected;
        int64_t level;
    } by_budget[] = {{".....u", 2}, {"....uu", 2}, {"....uu", 2}, {"..oouu", 1}, {"..oouu", 1}, {"oooouu", 0}};
    for (size_t i = 0; i < COUNT_OF(by_budget); i++) {
        t.rules.budget_bytes = (int64_t)(i + 1) * GIB;
        assert_string_equal(planned(&t), by_budget[i].selected);
        assert_int_equal(t.plan.bins.items[0].cubes.level, by_budget[i].level);
    }
}

static void test_no_plan_passes_its_budget(void **state)
{
    uint64_t seed = 17;
    size_t busy_count = 0;
    for (int round = 0; round < 300; round++) {
        MadeUpTable t = made_up_table(*state, round % 2 ? MODE_CLUSTER : MODE_COMPACT);
        for (int i = 0; i < 40; i++) {
            int64_t size_bytes = (int64_t)(random_next(&seed) % 150 + 1) * MIB;
            LayoutFile *file = round % 2 && i < 30 ? add_clustered(&t, "open", size_bytes) : add_file(&t, size_bytes);
            file->partition = random_next(&seed) % 3;
            file->level = (int64_t)(random_next(&seed) % 4);
            file->deleted_row_count = random_next(&seed) % 8 ? 0 : 300;
        }
        int64_t left_bytes = t.rules.budget_bytes = (int64_t)(random_next(&seed) % 1000 + 1) * MIB;
        const char *selected = planned(&t);
        for (size_t i = 0; selected[i]; i++)
            left_bytes -= selected[i] == '.' ? 0 : t.files.items[i].size_bytes;
        assert_true(left_bytes >= 0);
        busy_count += t.plan.bins.count > 0;
    }
    assert_true(busy_count > 250);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_the_partitions_with_most_to_gain_are_kept_whole),
        FIXTURE_TEST(test_of_one_bin_the_neighbours_with_most_to_gain_are_kept),
        FIXTURE_TEST(test_levels_are_merged_from_the_top_as_far_as_the_budget_goes),
        FIXTURE_TEST(test_no_plan_passes_its_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
