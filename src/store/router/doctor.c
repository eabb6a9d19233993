/* The probes run in order, through the same operations that statements use. Each compares what comes back with what was
 * sent, since a gateway may answer "done" to a request that it hasn't understood. One failure doesn't end the run: only
 * the probes that build on the failed one are skipped.
 */
#include "store/router/doctor.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/system.h"
#include "store/options.h"
#include "store/path.h"
#include "store/router/router.h"

enum {
    SMALL_BYTES = 64 << 10,
    LARGE_BYTES = 17 << 20, /* three parts, since some stores mind the sizes of all but the last */
    RIVAL_COUNT = 8,
    MOST_CLOCK_ERROR_MS = 5 * 60 * 1000,
};

/* In order of name. The second is spelled as a partition's value can be, which a proxy may decode twice. */
static const char *const SMALL_NAMES[] = {"a", "b=10%3A30 +\xC3\xA9", "c"};

typedef enum { SIGN_IN, LIST, WRITE, LIST_FROM_KEY, CLOCK, READ_RANGES, UPLOAD_PARTS, CREATE, DELETE, NOTHING } ProbeId;

typedef struct {
    Store *store;
    const char *folder, *scratch;
    const char
        *top; /* the nearest folder that was there before. Those below it are made for the probes, and go again */
    bool has_written;
    StringList written; /* every file that may have been made */
    const char *small[COUNT_OF(SMALL_NAMES)];
    int64_t write_start_ms, write_end_ms;
    ProbeResult *result; /* of the probe that is running */
    Arena *arena;
} Examination;

static Status name_file(const char **path, Examination *exam, const char *name, Error *error)
{
    NEED(*path = path_join(exam->arena, exam->scratch, name), exam->arena, error);
    PUSH(exam->written, exam->arena, error, *path);
    return STATUS_OK;
}

/* Every file holds the start of one endless sequence, in which no range looks like another. */
static char byte_at(int64_t offset)
{
    return (char)(hash_word((uint64_t)offset / 8 + 1) >> (offset % 8 * 8));
}

static Status write_sequence(Examination *exam, const char *path, int64_t size_bytes, Arena *scratch, Error *error)
{
    Upload *upload = NULL;
    char *block = NULL;
    ALLOC(block, SMALL_BYTES, scratch, error);
    /* WRITE_NEW would first test conditional creation, which has a probe of its own. */
    TRY(exam->store->write(exam->store, path, WRITE_REPLACE, &upload, scratch, error));
    for (int64_t offset = 0; offset < size_bytes; offset += SMALL_BYTES) {
        for (int64_t i = 0; i < SMALL_BYTES; i++)
            block[i] = byte_at(offset + i);
        TRY(upload->append(upload, block, SMALL_BYTES, error));
    }
    return upload->finish(upload, error);
}

static Status check_range(Examination *exam, const char *path, int64_t offset, Error *error)
{
    char bytes[1000];
    TRY(exam->store->read(exam->store, path, offset, sizeof bytes, bytes, error));
    for (int64_t i = 0; i < (int64_t)sizeof bytes; i++)
        if (bytes[i] != byte_at(offset + i))
            return FAIL(error, STATUS_IO, "byte %" PRId64 " of %s is not the one that was written", offset + i, path);
    return STATUS_OK;
}

static Status probe_sign_in(Examination *exam, Arena *scratch, Error *error)
{
    StoreAccess access;
    TRY(router_sign_in(&access, exam->store, exam->folder, scratch, error));
    if (access.way)
        NEED(exam->result->detail = arena_printf(exam->arena, "Shoal signs in with %s", access.way), exam->arena,
             error);
    return STATUS_OK;
}

static Status find_top(Examination *exam, Error *error)
{
    StoreEntry entry;
    Error ignored;
    while (store_traits(exam->store, exam->top)->may_keep_empty_folders && !path_is_top(exam->top) &&
           exam->store->stat_entry(exam->store, exam->top, &entry, &ignored) == STATUS_NOT_FOUND)
        NEED(exam->top = path_parent(exam->arena, exam->top), exam->arena, error);
    return STATUS_OK;
}

static Status probe_list(Examination *exam, Arena *scratch, Error *error)
{
    StoreEntryList entries;
    TRY(exam->store->list(exam->store, exam->scratch, NULL, &entries, scratch, error));
    if (entries.count)
        return FAIL(error, STATUS_IO, "a folder that was never made lists %s", entries.items->name);
    return find_top(exam, error);
}

static Status probe_write(Examination *exam, Arena *scratch, Error *error)
{
    exam->write_start_ms = clock_now_ms();
    for (size_t i = 0; i < COUNT_OF(SMALL_NAMES); i++) {
        TRY(name_file(&exam->small[i], exam, SMALL_NAMES[i], error));
        TRY(write_sequence(exam, exam->small[i], SMALL_BYTES, scratch, error));
        exam->has_written = true;
    }
    exam->write_end_ms = clock_now_ms();
    return STATUS_OK;
}

static Status probe_list_from_key(Examination *exam, Arena *scratch, Error *error)
{
    for (size_t first = 0; first < 2; first++) {
        StoreEntryList entries;
        TRY(exam->store->list(exam->store, exam->scratch, first ? SMALL_NAMES[0] : NULL, &entries, scratch, error));
        for (size_t i = 0; first + i < COUNT_OF(SMALL_NAMES); i++)
            if (i >= entries.count || strcmp(entries.items[i].name, SMALL_NAMES[first + i]) != 0 ||
                entries.items[i].size_bytes != SMALL_BYTES)
                return FAIL(error, STATUS_IO, "%s was written, but a listing%s lacks it or has another size",
                            exam->small[first + i], first ? " from a start key" : "");
    }
    return STATUS_OK;
}

static Status probe_clock(Examination *exam, Arena *scratch, Error *error)
{
    (void)scratch;
    StoreEntry entry;
    TRY(exam->store->stat_entry(exam->store, exam->small[0], &entry, error));
    int64_t ahead_ms = entry.modified_ms - CLAMP(entry.modified_ms, exam->write_start_ms, exam->write_end_ms);
    if (llabs(ahead_ms) <= MOST_CLOCK_ERROR_MS)
        return STATUS_OK;
    exam->result->outcome = PROBE_WARNING;
    exam->result->detail =
        arena_printf(exam->arena,
                     "The store's clock is %lld minutes %s this machine's, so VACUUM and time travel "
                     "misjudge the age of files by as much. Set the clock that is wrong",
                     (llabs(ahead_ms) + 30000) / 60000, ahead_ms > 0 ? "ahead of" : "behind");
    NEED(exam->result->detail, exam->arena, error);
    return STATUS_OK;
}

static Status probe_read_ranges(Examination *exam, Arena *scratch, Error *error)
{
    (void)scratch;
    for (size_t i = 0; i < COUNT_OF(SMALL_NAMES); i++)
        TRY(check_range(exam, exam->small[i], (int64_t)i * (SMALL_BYTES - 1000) / 2, error));
    return STATUS_OK;
}

static Status probe_upload_parts(Examination *exam, Arena *scratch, Error *error)
{
    const char *path = NULL;
    StoreEntry entry;
    TRY(name_file(&path, exam, "large", error));
    TRY(write_sequence(exam, path, LARGE_BYTES, scratch, error));
    TRY(exam->store->stat_entry(exam->store, path, &entry, error));
    if (entry.size_bytes != LARGE_BYTES)
        return FAIL(error, STATUS_IO, "%d bytes were sent to %s, but it has %" PRId64, LARGE_BYTES, path,
                    entry.size_bytes);
    /* Across each seam between the parts. */
    for (int64_t offset = (8 << 20) - 500; offset < LARGE_BYTES; offset += 8 << 20)
        TRY(check_range(exam, path, offset, error));
    return STATUS_OK;
}

typedef struct {
    Store *store;
    const char *path;
    char names[RIVAL_COUNT];
    bool has_won[RIVAL_COUNT];
} Race;

static Status run_rival(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    Race *race = context;
    bool may_exist = false;
    race->names[item] = (char)('1' + item);
    Status status = race->store->create(race->store, race->path, (Text){&race->names[item], 1}, &may_exist, error);
    race->has_won[item] = !status;
    return status == STATUS_EXISTS ? STATUS_OK : status;
}

/* Some servers look for the name and then write it, which passes a test of one writer after another. */
static Status probe_create(Examination *exam, Arena *scratch, Error *error)
{
    Race race = {.store = exam->store};
    TRY(name_file(&race.path, exam, "commit", error));
    Pool *pool = pool_new(RIVAL_COUNT);
    NEED(pool, scratch, error);
    Status status = pool_run(pool, RIVAL_COUNT, 0, run_rival, &race, error);
    pool_free(pool);
    TRY(status);
    char kept = 0;
    TRY(exam->store->read(exam->store, race.path, 0, 1, &kept, error));
    for (size_t i = 0; i < RIVAL_COUNT; i++)
        if (race.has_won[i] && race.names[i] != kept)
            return FAIL(error, STATUS_IO,
                        "a writer was told that it had created %s, and a rival then overwrote it. Commits can be lost "
                        "here, so upgrade the server, or keep to one writer",
                        race.path);
    return STATUS_OK;
}

/* The first file goes by itself and the others together, since S3 has a request for each way. */
static Status probe_delete(Examination *exam, Arena *scratch, Error *error)
{
    (void)scratch;
    TRY(store_remove(exam->store, exam->written.items[0], error));
    TRY(exam->store->remove(exam->store, exam->written.items + 1, exam->written.count - 1, error));
    for (size_t i = 0; i < exam->written.count; i++) {
        StoreEntry entry;
        Status status = exam->store->stat_entry(exam->store, exam->written.items[i], &entry, error);
        if (status != STATUS_NOT_FOUND)
            return status ? status : FAIL(error, STATUS_IO, "%s is still there", exam->written.items[i]);
    }
    return STATUS_OK;
}

#define READER "the role Storage Blob Data Reader"
#define CONTRIBUTOR "the role Storage Blob Data Contributor"

static const struct {
    const char *name;
    Status (*run)(Examination *exam, Arena *scratch, Error *error);
    ProbeId needs[2];
    const char *success, *consequence;
    const char *permissions[3]; /* by Cloud */
} PROBES[NOTHING] = {
    [SIGN_IN] = {"signIn",
                 probe_sign_in,
                 {NOTHING, NOTHING},
                 "A local folder needs no credentials",
                 "Nothing else can be tried",
                 {NULL}},
    [LIST] = {"list",
              probe_list,
              {SIGN_IN, NOTHING},
              "A folder can be listed",
              "No table can be opened",
              {"s3:ListBucket", READER, "storage.objects.list"}},
    [WRITE] = {"write",
               probe_write,
               {SIGN_IN, NOTHING},
               "Small files can be written",
               "No table can be changed",
               {"s3:PutObject, and any encryption that the bucket's policy demands", CONTRIBUTOR,
                "storage.objects.create"}},
    [LIST_FROM_KEY] = {"listNewFiles",
                       probe_list_from_key,
                       {LIST, WRITE},
                       "New files are listed at once, also from a start key",
                       "Commits or files could be missed, so don't keep tables here",
                       {NULL}},
    [CLOCK] = {"clock",
               probe_clock,
               {WRITE, NOTHING},
               "The store's clock agrees with this machine's",
               "A file's size and age can't be read",
               {"s3:GetObject", READER, "storage.objects.get"}},
    [READ_RANGES] = {"rangedRead",
                     probe_read_ranges,
                     {WRITE, NOTHING},
                     "Ranges of a file are read as they were written",
                     "No data file can be read",
                     {"s3:GetObject, and kms:Decrypt for a KMS key", READER, "storage.objects.get"}},
    [UPLOAD_PARTS] = {"multipartUpload",
                      probe_upload_parts,
                      {WRITE, READ_RANGES},
                      "A file of 17 MiB can be written in parts",
                      "No file of over 8 MiB can be written",
                      {"s3:PutObject and s3:AbortMultipartUpload, and kms:Decrypt for a KMS key", CONTRIBUTOR,
                       "storage.multipartUploads.create"}},
    [CREATE] = {"conditionalCreate",
                probe_create,
                {WRITE, READ_RANGES},
                "Of eight writers that create one file at once, only one succeeds",
                "Nothing can be committed safely",
                {NULL}},
    [DELETE] = {"delete",
                probe_delete,
                {WRITE, NOTHING},
                "The scratch files are deleted",
                "VACUUM and DROP TABLE can't work",
                {"s3:DeleteObject", CONTRIBUTOR, "storage.objects.delete"}},
};

static Status describe_failure(ProbeResult *result, ProbeId id, const Examination *exam, const Error *failure,
                               Error *error)
{
    bool is_forbidden = failure->http_code == 403;
    const char *permission = is_forbidden ? PROBES[id].permissions[cloud_of_path(exam->folder)] : NULL;
    result->outcome = PROBE_FAILED;
    NEED(result->failure = arena_strdup(exam->arena, failure->message), exam->arena, error);
    result->detail = arena_printf(exam->arena, "%s%s%s%s%s", PROBES[id].consequence, permission ? ". This needs " : "",
                                  permission ? permission : "", id == DELETE ? ". Delete this folder yourself: " : "",
                                  id == DELETE ? exam->scratch : "");
    NEED(result->detail, exam->arena, error);
    return STATUS_OK;
}

static Status run_probe(ProbeResult *results, ProbeId id, Examination *exam, Runtime *runtime, Error *error)
{
    ProbeResult *result = exam->result = &results[id];
    *result = (ProbeResult){.name = PROBES[id].name, .detail = PROBES[id].success};
    for (size_t i = 0; i < COUNT_OF(PROBES[id].needs); i++) {
        ProbeId needed = PROBES[id].needs[i];
        if (needed != NOTHING && results[needed].outcome >= PROBE_FAILED) {
            result->outcome = PROBE_SKIPPED;
            NEED(result->detail = arena_printf(exam->arena, "It needs %s", PROBES[needed].name), exam->arena, error);
            return STATUS_OK;
        }
    }
    Error failure;
    Arena scratch = arena_on(exam->arena->budget);
    int64_t start_ms = clock_now_ms();
    Status status = PROBES[id].run(exam, &scratch, &failure);
    result->duration_ms = clock_now_ms() - start_ms;
    arena_release(&scratch);
    TRY(runtime_check(runtime, error));
    return status ? describe_failure(result, id, exam, &failure, error) : STATUS_OK;
}

/* Only an empty folder can be removed, so one that another program has begun to use stays. */
static void clean_up(Examination *exam)
{
    Error ignored;
    exam->store->discard(exam->store, exam->written.items, exam->written.count, exam->top);
    const char *folder = exam->has_written && path_is_remote(exam->top) ? exam->scratch : NULL;
    while (folder && path_within(folder, exam->top) && !exam->store->remove_folder(exam->store, folder, &ignored))
        folder = path_parent(exam->arena, folder);
}

Status doctor_examine(ProbeResults *out, Store *router, const char *folder, Runtime *runtime, Arena *arena,
                      Error *error)
{
    /* A job would wait for minutes on each request to a store that is down. */
    StringPair patience[] = {{"timeout", "15s"}, {"retry_timeout", "5s"}, {"max_retries", "3"}};
    Uuid id;
    Examination exam = {.store = router, .folder = folder, .top = folder, .arena = arena};
    TRY(uuid_random(&id, error));
    /* The underscore hides it from VACUUM and MAINTAIN, and from other engines. */
    NEED(exam.scratch = arena_printf(arena, "_shoal_doctor_%s", id.text), arena, error);
    NEED(exam.scratch = path_join(arena, folder, exam.scratch), arena, error);
    TRY(router_add_defaults(router, (StringMap){patience, .count = COUNT_OF(patience)}, arena, error));
    *out = (ProbeResults){.count = NOTHING};
    ALLOC(out->items, out->count, arena, error);
    Status status = STATUS_OK;
    for (ProbeId probe = SIGN_IN; !status && probe < NOTHING; probe++)
        status = run_probe(out->items, probe, &exam, runtime, error);
    clean_up(&exam);
    return status;
}
