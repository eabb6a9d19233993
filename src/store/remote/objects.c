#include "store/remote/objects.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/system.h"
#include "store/path.h"

Status objects_read(Bucket *bucket, const char *path, int64_t offset, size_t size_bytes, void *out, bool is_optional,
                    Error *error)
{
    if (!size_bytes)
        return STATUS_OK;
    char range[64];
    (void)snprintf(range, sizeof range, "bytes=%" PRId64 "-%zu", offset, (size_t)offset + size_bytes - 1);
    Request request = {.method = "GET",
                       .path = path,
                       .headers = PAIRS({"range", range}),
                       .into = out,
                       .into_bytes = size_bytes,
                       .is_optional = is_optional};
    Arena scratch = arena_on(bucket->arena->budget);
    Reply reply;
    Status status = bucket_send(&reply, bucket, &request, &scratch, error);
    arena_release(&scratch);
    if (!status && offset && reply.code != 206)
        return FAIL(error, STATUS_UNSUPPORTED, "the store of %s doesn't read ranges", path);
    if (status ? reply.code == 416 : reply.body.size < size_bytes)
        return FAIL(error, STATUS_CORRUPT, "%s is truncated: it ends before byte %zu. Restore it from a copy", path,
                    (size_t)offset + size_bytes);
    return status;
}

static Status put(Request *request, Bucket *bucket, Arena *scratch, Error *error)
{
    Reply reply;
    if (bucket->cloud == CLOUD_AZURE)
        PUSH(request->headers, scratch, error, (StringPair){"x-ms-blob-type", "BlockBlob"});
    return bucket_send(&reply, bucket, request, scratch, error);
}

Status objects_put(Bucket *bucket, const char *path, Text content, Arena *scratch, Error *error)
{
    return put(&(Request){.method = "PUT", .path = path, .body = content}, bucket, scratch, error);
}

Status objects_create(Bucket *bucket, const char *path, Text content, bool *may_exist, Arena *scratch, Error *error)
{
    Request request = {.method = "PUT", .path = path, .body = content, .outlasts_cancel = true};
    request.headers =
        bucket->cloud == CLOUD_GCS ? PAIRS({"x-goog-if-generation-match", "0"}) : PAIRS({"if-none-match", "*"});
    Status status = put(&request, bucket, scratch, error);
    *may_exist = request.may_have_arrived;
    return status;
}

Status objects_refuse_lock(const Bucket *bucket, Error *error)
{
    const char *provider = bucket->options.locking_provider;
    if (provider ? !strcasecmp(provider, "none") : !bucket->options.lock_option)
        return STATUS_OK;
    return FAIL(error, STATUS_UNSUPPORTED,
                "%s says that the writers of %s use a DynamoDB lock. Shoal can't take that lock, so they could "
                "overwrite its commits, and it only reads. Move every writer to conditional puts, and then set the "
                "storage option aws_s3_locking_provider to none",
                provider ? "AWS_S3_LOCKING_PROVIDER" : bucket->options.lock_option, bucket->root);
}

static Status create_twice(Bucket *bucket, const char *path, Arena *scratch, Error *error)
{
    Uuid id;
    bool may_exist = false;
    Error ignored;
    TRY(uuid_random(&id, error));
    const char *probe = arena_printf(scratch, "%.*s.shoal-probe-%s", (int)(path_name(path) - path), path, id.text);
    NEED(probe, scratch, error);
    Status status = objects_create(bucket, probe, text_of("1"), &may_exist, scratch, error);
    if (status && status != STATUS_EXISTS)
        return status;
    status = objects_create(bucket, probe, text_of("2"), &may_exist, scratch, error);
    (void)!objects_remove(bucket, &probe, 1, scratch, &ignored);
    if (!status)
        return FAIL(error, STATUS_UNSUPPORTED,
                    "the endpoint of %s ignores the condition that an object be absent, so one commit could overwrite "
                    "another. Shoal only reads from it; upgrade the server to write",
                    bucket->root);
    bucket->is_probed = status == STATUS_EXISTS;
    return bucket->is_probed ? STATUS_OK : status;
}

Status objects_probe(Bucket *bucket, const char *path, Arena *scratch, Error *error)
{
    TRY(objects_refuse_lock(bucket, error));
    if (!bucket->options.endpoint || bucket->is_probed)
        return STATUS_OK;
    /* Writers that begin together wait for the first one's answer. After a failure each asks for itself, at once. */
    bool is_first = pthread_mutex_trylock(&bucket->probing) == 0;
    Status status = is_first ? create_twice(bucket, path, scratch, error) : STATUS_OK;
    if (!is_first)
        pthread_mutex_lock(&bucket->probing);
    pthread_mutex_unlock(&bucket->probing);
    return is_first || bucket->is_probed ? status : create_twice(bucket, path, scratch, error);
}
