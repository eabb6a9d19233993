/* Which files OPTIMIZE selects, and its bins. */
#include "base/hash.h"
#include "support/planning.h"

static void add_files(MadeUpTable *table, size_t count, int64_t size_bytes, size_t partition)
{
    for (size_t i = 0; i < count; i++)
        add_file(table, size_bytes)->partition = partition;
}

static void test_compaction_merges_files_under_half_the_target_within_partitions(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_COMPACT);
    add_files(&t, 1, 64 * MIB - 1, 0);
    add_files(&t, 2, MIB, 1);
    add_files(&t, 1, 64 * MIB, 0);
    add_files(&t, 1, MIB, 2);
    add_files(&t, 1, MIB, 0);
    add_files(&t, 1, 10 * GIB, 2);
    assert_string_equal(planned(&t), "sss..s.");
    assert_int_equal(t.plan.bins.count, 2);
    assert_int_equal(t.plan.partition_count, 2);
}

static void test_a_merge_that_would_not_lower_the_file_count_is_skipped(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_COMPACT);
    t.rules.target.small_bytes = 128 * MIB;
    add_files(&t, 3, 120 * MIB, 0);
    assert_string_equal(planned(&t), "...");
    assert_int_equal(t.plan.idle_cause, IDLE_NOTHING_TO_MERGE_WITH);
    add_files(&t, 1, MIB, 0);
    assert_string_equal(planned(&t), "ssss");
}

static void test_settled_files_wait_for_another_small_file_or_another_target(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_COMPACT);
    add_file(&t, MIB)->settled_target_bytes = 128 * MIB;
    add_file(&t, MIB)->settled_target_bytes = 128 * MIB;
    assert_string_equal(planned(&t), "..");
    t.rules.target.target_bytes = 256 * MIB;
    assert_string_equal(planned(&t), "ss");
    t.rules.target.target_bytes = 128 * MIB;
    add_file(&t, MIB);
    assert_string_equal(planned(&t), "sss");
}

static void test_a_file_over_the_deleted_rows_ratio_is_rewritten_even_alone(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_COMPACT);
    add_file(&t, GIB)->deleted_row_count = 50;
    add_file(&t, 1000 * MIB)->deleted_row_count = 51;
    assert_string_equal(planned(&t), ".d");
    assert_int_equal(t.plan.bins.items[0].live_bytes, 949 * MIB);
    *add_file(&t, GIB) = (LayoutFile){.size_bytes = GIB, .row_count = -1, .deleted_row_count = 1};
    t.rules.max_deleted_ratio = 0.5;
    assert_string_equal(planned(&t), "..d");
}

static void test_purge_takes_deleted_rows_and_dropped_columns_and_nothing_else(void **state)
{
    LayoutMode modes[] = {MODE_COMPACT, MODE_CLUSTER};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        MadeUpTable t = made_up_table(*state, modes[i]);
        t.rules.purge = t.rules.fast = true;
        add_files(&t, 2, MIB, 0);
        add_clustered(&t, "open", MIB);
        assert_string_equal(planned(&t), "...");
        assert_int_equal(t.plan.idle_cause, IDLE_NO_DELETED_ROWS);
        add_file(&t, MIB)->has_outdated_columns = true;
        add_file(&t, MIB)->deleted_row_count = 1;
        assert_string_equal(planned(&t), "...rd");
    }
}

static void test_vorder_also_selects_the_files_that_lack_it(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_COMPACT);
    add_file(&t, GIB)->is_vordered = true;
    add_file(&t, MIB)->is_vordered = true;
    t.rules.add_vorder = true;
    assert_string_equal(planned(&t), "..");
    add_file(&t, GIB);
    assert_string_equal(planned(&t), ".sr");
}

static void test_a_file_at_half_its_own_target_is_not_small(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_COMPACT);
    add_file(&t, 8 * MIB)->own_target_bytes = 16 * MIB;
    add_file(&t, 8 * MIB - 1)->own_target_bytes = 16 * MIB;
    add_file(&t, 8 * MIB);
    add_file(&t, 64 * MIB)->own_target_bytes = GIB;
    assert_string_equal(planned(&t), "sss.");
    t.rules.file_level_targets = true;
    assert_string_equal(planned(&t), ".ss.");
}

static void test_a_large_compaction_is_split_but_zorder_keeps_each_partition_whole(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_COMPACT);
    t.rules.target = (SizeTarget){GIB, GIB / 2};
    add_files(&t, 10 * 1024 * 16 + 3, 64 * MIB, 0);
    add_files(&t, 2, MIB, 1);
    assert_null(strchr(planned(&t), '.'));
    assert_int_equal(t.plan.bins.count, 10 * 1024 / 16 + 1);
    assert_int_equal(t.plan.partition_count, 2);
    for (size_t b = 0; b + 1 < t.plan.bins.count; b++)
        assert_in_range(t.plan.bins.items[b].live_bytes, 16 * GIB, 17 * GIB);

    t.rules.mode = MODE_ZORDER;
    add_files(&t, 1, 2 * GIB, 2);
    assert_int_equal(strspn(planned(&t), "r"), t.files.count);
    assert_int_equal(t.plan.bins.count, 3);
}

static void test_fast_optimize_waits_for_enough_files_or_enough_bytes(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_COMPACT);
    t.rules.fast = true;
    t.rules.fast_min_files = 4;
    add_files(&t, 3, MIB, 0);
    add_files(&t, 2, 41 * MIB, 1); /* the bar is 1.3 * 64 = 83.2 MiB */
    assert_string_equal(planned(&t), ".....");
    assert_int_equal(t.plan.idle_cause, IDLE_FAST_OPTIMIZE);
    assert_int_equal(t.plan.deferred_file_count, 5);
    assert_int_equal(t.plan.deferred_bytes, 85 * MIB);
    add_files(&t, 1, MIB, 0);
    add_files(&t, 2, 42 * MIB, 2);
    assert_string_equal(planned(&t), "sss..sss");
}

static void test_fast_optimize_yields_to_deleted_rows_and_to_explicit_requests(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_CLUSTER);
    t.rules.fast = true;
    add_files(&t, 2, MIB, 0);
    assert_string_equal(planned(&t), "..");
    t.rules.auto_min_files = 2;
    bool *requests[] = {&t.rules.full, &t.rules.add_vorder, &t.rules.automatic};
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        *requests[i] = true;
        assert_string_equal(planned(&t), "uu");
        *requests[i] = false;
    }
    t.rules.mode = MODE_ZORDER;
    assert_string_equal(planned(&t), "rr");
    t.rules.mode = MODE_COMPACT;
    t.files.items[0].deleted_row_count = 100;
    assert_string_equal(planned(&t), "ds");
}

static void test_auto_compaction_takes_only_small_files_where_there_are_enough(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_COMPACT);
    t.rules.automatic = true;
    t.rules.auto_min_files = 3;
    add_files(&t, 2, MIB, 1);
    add_files(&t, 3, MIB, 0);
    add_file(&t, GIB)->deleted_row_count = 900;
    assert_string_equal(planned(&t), "..sss.");

    t = made_up_table(*state, MODE_CLUSTER);
    t.rules.automatic = true;
    t.rules.incremental = false;
    t.rules.auto_min_files = 3;
    for (int64_t level = 0; level < 4; level++)
        add_clustered(&t, "open", GIB)->level = level;
    add_file(&t, GIB);
    add_clustered(&t, "open", MIB);
    add_file(&t, MIB);
    assert_string_equal(planned(&t), ".......");
    add_file(&t, MIB);
    assert_string_equal(planned(&t), ".....suu");
}

/* In order: open, small and open, sealed, small and sealed, other keys, small with other keys. */
static MadeUpTable table_at_rest(Fixture *fixture)
{
    MadeUpTable t = made_up_table(fixture, MODE_CLUSTER);
    add_clustered(&t, "open", GIB);
    add_clustered(&t, "open", MIB);
    add_clustered(&t, "sealed", 100 * GIB);
    add_clustered(&t, "sealed", MIB);
    add_file(&t, GIB)->clustering = FILE_OTHER_KEYS;
    add_file(&t, MIB)->clustering = FILE_OTHER_KEYS;
    return t;
}

static void test_selection_at_rest_in_each_mode(void **state)
{
    MadeUpTable t = table_at_rest(*state);
    assert_string_equal(planned(&t), "......");
    assert_int_equal(t.plan.idle_cause, IDLE_OTHER_KEYS_REMAIN);
    assert_int_equal(t.plan.cube_count, 2);
    assert_int_equal(t.bounds_loaded, 0);
    t.rules.incremental = false;
    assert_string_equal(planned(&t), "rs....");
    t.rules.incremental = t.rules.full = true;
    assert_string_equal(planned(&t), "rs..KK");
}

static void test_selection_with_new_data_and_deleted_rows_in_each_mode(void **state)
{
    MadeUpTable t = table_at_rest(*state);
    add_file(&t, 2 * GIB);
    add_clustered(&t, "open", GIB)->deleted_row_count = 100;
    add_clustered(&t, "sealed", GIB)->deleted_row_count = 100;
    *add_file(&t, GIB) =
        (LayoutFile){.size_bytes = GIB, .row_count = 10, .deleted_row_count = 1, .clustering = FILE_OTHER_KEYS};
    assert_string_equal(planned(&t), ".s....uddd");
    t.rules.incremental = false;
    assert_string_equal(planned(&t), "rs....uddd");
    t.rules.full = true;
    assert_string_equal(planned(&t), "rs..KKuddd");
}

static void test_two_small_files_in_open_cubes_merge_without_new_data(void **state)
{
    MadeUpTable t = table_at_rest(*state);
    add_clustered(&t, "also open", MIB);
    assert_string_equal(planned(&t), ".s....s");
}

static void test_a_cube_is_sealed_by_its_live_bytes(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_CLUSTER);
    t.rules.full = true;
    for (size_t i = 0; i < 100; i++)
        add_clustered(&t, "cube", GIB);
    assert_int_equal(strspn(planned(&t), "."), 100);
    assert_int_equal(t.plan.idle_cause, IDLE_ALL_SEALED);
    t.files.items[0].deleted_row_count = 1;
    assert_int_equal(strspn(planned(&t), "r"), 100);
}

static void test_output_joins_the_open_cube_until_it_passes_the_limit(void **state)
{
    MadeUpTable t = table_at_rest(*state);
    add_clustered(&t, "fuller", 98 * GIB);
    add_clustered(&t, "fuller", MIB);
    add_clustered(&t, "fullest, but spelled otherwise", 99 * GIB)->keys_as_declared = false;
    assert_string_equal(planned(&t), ".s.....s.");
    OpenCube cube = t.plan.bins.items[0].cubes.open;
    assert_string_equal(cube.id, "fuller");
    assert_int_equal(cube.size_bytes, 98 * GIB);
    assert_false(open_cube_take(&cube, GIB));
    assert_false(open_cube_take(&cube, GIB));
    assert_true(open_cube_take(&cube, GIB));
    assert_int_equal(cube.size_bytes, GIB);
}

static void test_ten_tebibytes_are_clustered_in_bins_of_the_target_cube_size(void **state)
{
    MadeUpTable t = made_up_table(*state, MODE_CLUSTER);
    add_files(&t, 81920, 128 * MIB, 0);
    assert_int_equal(strspn(planned(&t), "u"), t.files.count);
    assert_int_equal(t.plan.bins.count, 69);
    assert_int_equal(t.plan.partition_count, 1);
    for (size_t b = 0; b < 68; b++)
        assert_int_equal(t.plan.bins.items[b].live_bytes, 150 * GIB);
}

static void test_an_impossible_file_size_is_refused(void **state)
{
    Fixture *f = *state;
    MadeUpTable t = made_up_table(f, MODE_COMPACT);
    LayoutFile sizes[] = {{.size_bytes = -1}, {.size_bytes = INT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        LayoutFiles files = {.items = &sizes[i], .count = 1};
        assert_fails(f, plan_layout(&t.plan, &files, &t.rules, &f->arena, &f->error), STATUS_CORRUPT, "impossible");
    }
}

static void add_random_file(MadeUpTable *t, uint64_t *seed)
{
    static const char *const cubes[] = {"a", "b", "c"};
    int64_t size_bytes = 1 + (int64_t)(random_next(seed) % (MIB << random_next(seed) % 10));
    LayoutFile *file = add_clustered(t, cubes[random_next(seed) % 3], size_bytes);
    file->clustering = (FileClustering)(random_next(seed) % 3);
    file->deleted_row_count = random_next(seed) % 4 ? 0 : (int64_t)(random_next(seed) % 200);
    file->is_vordered = random_next(seed) % 2;
    file->level = (int64_t)(random_next(seed) % 5);
    file->partition = t->rules.mode == MODE_COMPACT ? random_next(seed) % 3 : 0;
}

/* The table once its plan has run, with even files that are as large as their inputs together. */
static MadeUpTable after_running(const MadeUpTable *t)
{
    MadeUpTable after = made_up_table(t->fixture, t->rules.mode);
    after.rules = t->rules;
    for (size_t i = 0; i < t->files.count; i++)
        if (t->plan.reasons[i] == REASON_NONE)
            *add_file(&after, 0) = t->files.items[i];
    for (size_t b = 0; b < t->plan.bins.count; b++) {
        const Bin *bin = &t->plan.bins.items[b];
        const char *cube_id = bin->cubes.open.id ? bin->cubes.open.id : "new";
        size_t count = expected_file_count(bin->live_bytes, t->rules.target.target_bytes);
        for (size_t i = 0; i < count; i++) {
            LayoutFile *file = add_clustered(&after, cube_id, bin->live_bytes / (int64_t)count);
            file->partition = t->files.items[bin->files[0]].partition;
            file->is_vordered = t->rules.add_vorder;
            file->level = bin->cubes.level;
        }
    }
    return after;
}

static void test_a_second_plan_selects_nothing(void **state)
{
    size_t busy_count = 0;
    for (uint64_t round = 0; round < 3000; round++) {
        uint64_t seed = round;
        MadeUpTable t = made_up_table(*state, round % 2 ? MODE_CLUSTER : MODE_COMPACT);
        t.rules.add_vorder = random_next(&seed) % 4 == 0;
        t.rules.fast = random_next(&seed) % 4 == 0;
        t.rules.purge = random_next(&seed) % 8 == 0;
        t.rules.seal_bytes = (int64_t)(1 + random_next(&seed) % 500) * MIB;
        for (size_t count = random_next(&seed) % 25; count; count--)
            add_random_file(&t, &seed);
        busy_count += strspn(planned(&t), ".") < t.files.count;
        MadeUpTable after = after_running(&t);
        assert_int_equal(strspn(planned(&after), "."), after.files.count);
        arena_release(&t.fixture->arena);
    }
    assert_true(busy_count > 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_compaction_merges_files_under_half_the_target_within_partitions),
        FIXTURE_TEST(test_a_merge_that_would_not_lower_the_file_count_is_skipped),
        FIXTURE_TEST(test_settled_files_wait_for_another_small_file_or_another_target),
        FIXTURE_TEST(test_a_file_over_the_deleted_rows_ratio_is_rewritten_even_alone),
        FIXTURE_TEST(test_purge_takes_deleted_rows_and_dropped_columns_and_nothing_else),
        FIXTURE_TEST(test_vorder_also_selects_the_files_that_lack_it),
        FIXTURE_TEST(test_a_file_at_half_its_own_target_is_not_small),
        FIXTURE_TEST(test_a_large_compaction_is_split_but_zorder_keeps_each_partition_whole),
        FIXTURE_TEST(test_fast_optimize_waits_for_enough_files_or_enough_bytes),
        FIXTURE_TEST(test_fast_optimize_yields_to_deleted_rows_and_to_explicit_requests),
        FIXTURE_TEST(test_auto_compaction_takes_only_small_files_where_there_are_enough),
        FIXTURE_TEST(test_selection_at_rest_in_each_mode),
        FIXTURE_TEST(test_selection_with_new_data_and_deleted_rows_in_each_mode),
        FIXTURE_TEST(test_two_small_files_in_open_cubes_merge_without_new_data),
        FIXTURE_TEST(test_a_cube_is_sealed_by_its_live_bytes),
        FIXTURE_TEST(test_output_joins_the_open_cube_until_it_passes_the_limit),
        FIXTURE_TEST(test_ten_tebibytes_are_clustered_in_bins_of_the_target_cube_size),
        FIXTURE_TEST(test_an_impossible_file_size_is_refused),
        FIXTURE_TEST(test_a_second_plan_selects_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
