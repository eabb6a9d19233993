/* What every store must do, shown on the local one; and paths. */
#include <stdatomic.h>

#include "base/system.h"
#include "store/path.h"
#include "store/requests.h"
#include "support/fixture.h"

static const char *at(Fixture *f, const char *name)
{
    return path_join(&f->arena, f->folder, name);
}

static Status create(Fixture *f, const char *name, const char *content)
{
    bool may_exist;
    return store_local()->create(store_local(), at(f, name), text_of(content), &may_exist, &f->error);
}

static const char *content_of(Fixture *f, const char *name)
{
    Text text;
    assert_ok(f, store_read_all(store_local(), at(f, name), &text, &f->arena, &f->error));
    return text.data;
}

static const char *names_in(Fixture *f, const char *folder, const char *after)
{
    StoreEntryList entries;
    assert_ok(f, store_local()->list(store_local(), at(f, folder), after, &entries, &f->arena, &f->error));
    const char *names = "";
    for (size_t i = 0; i < entries.count; i++)
        names = arena_printf(&f->arena, "%s%s%s ", names, entries.items[i].name, entries.items[i].is_folder ? "/" : "");
    return names;
}

static void test_create_never_replaces_and_leaves_nothing_else(void **state)
{
    Fixture *f = *state;
    assert_ok(f, create(f, "a/b/file", "first"));
    assert_fails(f, create(f, "a/b/file", "second"), STATUS_EXISTS, "already exists");
    assert_string_equal(content_of(f, "a/b/file"), "first");
    assert_string_equal(names_in(f, "a/b", NULL), "file ");
    assert_int_not_equal(create(f, "a/b/file/below", ""), STATUS_EXISTS);
}

typedef struct {
    const char *path;
    atomic_int winners;
} Race;

static Status enter_race(void *context, size_t item, size_t lane, Error *error)
{
    (void)item, (void)lane;
    Race *race = context;
    bool may_exist;
    Status status = store_local()->create(store_local(), race->path, text_of("x"), &may_exist, error);
    race->winners += !status;
    return status == STATUS_EXISTS ? STATUS_OK : status;
}

static void test_one_of_many_creators_wins(void **state)
{
    Fixture *f = *state;
    Race race = {.path = at(f, "new/file")};
    assert_ok(f, pool_run(f->runtime.pool, 16, 0, enter_race, &race, &f->error));
    assert_int_equal(race.winners, 1);
}

static void test_listing_is_sorted_and_starts_after_a_name(void **state)
{
    Fixture *f = *state;
    assert_ok(f, create(f, "c", ""));
    assert_ok(f, create(f, "a", ""));
    assert_ok(f, create(f, "b/inner", ""));
    assert_string_equal(names_in(f, "", NULL), "a b/ c ");
    assert_string_equal(names_in(f, "", "a"), "b/ c ");
    assert_string_equal(names_in(f, "missing", NULL), "");
}

static void test_reads_are_exact_or_fail(void **state)
{
    Fixture *f = *state;
    Store *store = store_local();
    char bytes[4] = {0};
    assert_ok(f, create(f, "file", "abcdef"));
    assert_ok(f, store->read(store, at(f, "file"), 3, 3, bytes, &f->error));
    assert_string_equal(bytes, "def");
    assert_fails(f, store->read(store, at(f, "file"), 4, 3, bytes, &f->error), STATUS_CORRUPT, "truncated");
    assert_fails(f, store->read(store, at(f, "none"), 0, 1, bytes, &f->error), STATUS_NOT_FOUND, "none");
}

static void test_unfinished_uploads_vanish_and_spare_the_old_file(void **state)
{
    Fixture *f = *state;
    Store *store = store_local();
    assert_ok(f, create(f, "file", "old"));
    Arena scratch = arena_on(f->runtime.budget);
    Upload *upload;
    assert_ok(f, store->write(store, at(f, "x/y/new"), WRITE_NEW, &upload, &scratch, &f->error));
    assert_ok(f, store->write(store, at(f, "file"), WRITE_REPLACE, &upload, &scratch, &f->error));
    assert_ok(f, upload->append(upload, "half", 4, &f->error));
    assert_string_equal(content_of(f, "file"), "old");
    arena_release(&scratch);
    assert_string_equal(names_in(f, "", NULL), "file ");
    assert_ok(f, store_write_all(store, at(f, "file"), WRITE_REPLACE, text_of("new"), f->runtime.budget, &f->error));
    assert_string_equal(content_of(f, "file"), "new");
}

static void test_removing_spares_a_folder_with_files_and_forgives_a_missing_one(void **state)
{
    Fixture *f = *state;
    Store *store = store_local();
    assert_ok(f, create(f, "a/file", ""));
    assert_int_not_equal(store_remove(store, at(f, "a"), &f->error), STATUS_OK);
    for (int i = 0; i < 2; i++)
        assert_ok(f, store_remove(store, at(f, "a/file"), &f->error));
    assert_string_equal(names_in(f, "a", NULL), "");
}

static void test_log_paths_are_decoded_exactly_once(void **state)
{
    Fixture *f = *state;
    static const char *const cases[][2] = {
        {"t=08%253A09/a%20b+c", "/t/t=08%3A09/a b+c"}, {"50%", "/t/50%"},      {"/other/x", "/other/x"},
        {"file:///other/%C3%A9", "/other/é"},          {"file:/o/../x", "/x"}, {"t=08:09/x", "/t/t=08:09/x"},
    };
    const char *path, *uri;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(f, path_resolve_uri(&path, "/t", cases[i][0], &f->arena, &f->error));
        assert_string_equal(path, cases[i][1]);
        assert_ok(f, path_encode_uri(&uri, cases[i][1], &f->arena, &f->error));
        assert_ok(f, path_resolve_uri(&path, "/t", uri, &f->arena, &f->error));
        assert_string_equal(path, cases[i][1]);
    }
    assert_fails(f, path_resolve_uri(&path, "/t", "hdfs://name/x", &f->arena, &f->error), STATUS_UNSUPPORTED, "hdfs");
    assert_fails(f, path_resolve_uri(&path, "/t", "a%00b", &f->arena, &f->error), STATUS_INVALID, "NUL");
}

static void test_discarding_takes_emptied_folders_but_no_link_and_not_the_top(void **state)
{
    Fixture *f = *state;
    Store *store = store_local();
    static const char *const names[] = {"t/a/b/gone", "t/c/gone", "t/c/kept", "elsewhere/gone", "u/gone"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_ok(f, create(f, names[i], "x"));
    assert_ok(f, store->link(store, at(f, "t/link"), at(f, "elsewhere"), &f->arena, &f->error));
    const char *paths[] = {at(f, "t/a/b/gone"), at(f, "t/missing"), at(f, "t/c/gone"), at(f, "t/link/gone")};
    store->discard(store, paths, COUNT_OF(paths), at(f, "t"));
    store->discard(store, (const char *[]){at(f, "u/gone")}, 1, at(f, "u"));

    static const char *const gone[] = {"t/a", "t/c/gone", "elsewhere/gone", "u/gone"};
    static const char *const kept[] = {"t/c/kept", "t/link", "elsewhere", "u"};
    StoreEntry entry;
    for (size_t i = 0; i < COUNT_OF(gone); i++)
        assert_int_equal(store->stat(store, at(f, gone[i]), &entry, &f->error), STATUS_NOT_FOUND);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        assert_ok(f, store->stat(store, at(f, kept[i]), &entry, &f->error));
}

typedef struct {
    Budget *budget;
    atomic_size_t thread_count, item_count;
} NestedLoops;

static Status count_thread(void *context, size_t item, size_t lane, Error *error)
{
    (void)item, (void)lane, (void)error;
    static _Thread_local bool is_counted;
    NestedLoops *loops = context;
    loops->thread_count += !is_counted;
    is_counted = true;
    loops->item_count++;
    clock_sleep_ms(5);
    return STATUS_OK;
}

static Status run_inner_loop(void *context, size_t item, size_t lane, Error *error)
{
    (void)item, (void)lane;
    return requests_run_apart(32, 32, count_thread, context, ((NestedLoops *)context)->budget, error);
}

static void test_nested_loops_of_requests_share_their_threads(void **state)
{
    Fixture *f = *state;
    NestedLoops loops = {.budget = f->arena.budget};
    assert_ok(f, requests_run_apart(32, 32, run_inner_loop, &loops, loops.budget, &f->error));
    assert_int_equal(loops.item_count, 32 * 32);
    assert_in_range(loops.thread_count, 2, 128);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_create_never_replaces_and_leaves_nothing_else),
        FIXTURE_TEST(test_one_of_many_creators_wins),
        FIXTURE_TEST(test_listing_is_sorted_and_starts_after_a_name),
        FIXTURE_TEST(test_reads_are_exact_or_fail),
        FIXTURE_TEST(test_unfinished_uploads_vanish_and_spare_the_old_file),
        FIXTURE_TEST(test_removing_spares_a_folder_with_files_and_forgives_a_missing_one),
        FIXTURE_TEST(test_discarding_takes_emptied_folders_but_no_link_and_not_the_top),
        FIXTURE_TEST(test_nested_loops_of_requests_share_their_threads),
        FIXTURE_TEST(test_log_paths_are_decoded_exactly_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
