/* Deleting objects and folders. S3 and Azure take many keys in one request. Whatever such a request doesn't report as
 * deleted is tried again by itself, which also gives the reason.
 */
#include <openssl/evp.h>

#include "base/system.h"
#include "store/remote/credentials.h"
#include "store/remote/objects.h"
#include "store/remote/onelake.h"
#include "store/remote/signature.h"
#include "store/remote/xml.h"
#include "store/requests.h"

enum { S3_BATCH_KEYS = 1000, AZURE_BATCH_KEYS = 256 };

typedef struct {
    Bucket *bucket;
    const char *const *paths;
    size_t count, batch_count; /* the paths to a request */
    bool *is_gone;
} Removal;

static Status send_delete(Bucket *bucket, Request request, Arena *scratch, Error *error)
{
    Reply reply;
    request.method = "DELETE";
    request.outlasts_cancel = true;
    Status status = bucket_send(&reply, bucket, &request, scratch, error);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* The reply names only the keys that failed. */
static Status remove_from_s3(bool *is_gone, Bucket *bucket, const char *const *paths, size_t count, Arena *scratch,
                             Error *error)
{
    Buffer *body = NULL;
    TRY(buffer_in(&body, scratch, error));
    buffer_append_string(body, "<Delete><Quiet>true</Quiet>");
    for (size_t i = 0; i < count; i++) {
        buffer_append_string(body, "<Object>");
        xml_put(body, "Key", bucket_key(bucket, paths[i]));
        buffer_append_string(body, "</Object>");
    }
    buffer_append_string(body, "</Delete>");
    TRY(buffer_check(body, error));
    unsigned char digest[16] = {0};
    EVP_Digest(body->data, body->size, digest, NULL, EVP_md5(), NULL);
    const char *checksum = base64_of((Text){(const char *)digest, sizeof digest}, scratch);
    NEED(checksum, scratch, error);
    Request request = {.method = "POST",
                       .path = bucket->root,
                       .query = PAIRS({"delete", ""}),
                       .headers = PAIRS({"content-md5", checksum}),
                       .body = buffer_view(body),
                       .outlasts_cancel = true};
    Reply reply;
    XmlElements elements;
    const char *key = "";
    TRY(bucket_send(&reply, bucket, &request, scratch, error));
    TRY(xml_parse(&elements, reply.body, scratch, error));
    memset(is_gone, true, count);
    for (size_t i = 0; i < elements.count; i++) {
        key = strcmp(elements.items[i].name, "Key") ? key : elements.items[i].text;
        for (size_t j = 0; !strcmp(elements.items[i].name, "Error") && j < count; j++)
            is_gone[j] &= strcmp(bucket_key(bucket, paths[j]), key) != 0;
    }
    return STATUS_OK;
}

/* No signed request holds this at the start of a line. */
#define BOUNDARY "batch_shoal"

/* Each deletion is a whole request, signed by itself. Of its address, only the path counts. */
static Status append_azure_part(Buffer *body, const Bucket *bucket, const Signer *signer, const char *path,
                                size_t number, Arena *scratch, Error *error)
{
    const char *endpoint = bucket->options.endpoint ? bucket->options.endpoint : "https://account";
    Buffer *url = NULL;
    Text address;
    TRY(buffer_in(&url, scratch, error));
    buffer_printf(url, "%s%s", endpoint, text_ends_with(text_of(endpoint), "/") ? "" : "/");
    url_append(url, bucket->name, "");
    buffer_append_byte(url, '/');
    url_append(url, bucket_key(bucket, path), "/");
    TRY(buffer_take_text(url, &address, scratch, error));
    Exchange inner = {.method = "DELETE", .url = address.data};
    TRY(signature_add(&inner, (StringMap){0}, signer, scratch, error));
    Text host = url_host(inner.url);
    buffer_printf(body,
                  "--" BOUNDARY "\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n"
                  "Content-ID: %zu\r\n\r\nDELETE %s HTTP/1.1\r\n",
                  number, host.data + host.size);
    for (size_t i = 0; i < inner.headers.count; i++)
        buffer_printf(body, "%s: %s\r\n", inner.headers.items[i].key, inner.headers.items[i].value);
    buffer_append_string(body, "Content-Length: 0\r\n\r\n\r\n");
    return STATUS_OK;
}

/* A part of the reply has its request's number, and then a whole reply of its own. */
static void read_azure_parts(bool *is_gone, size_t count, const char *reply)
{
    static const char ID[] = "Content-ID: ", REPLY[] = "\r\n\r\nHTTP/1.1 ";
    for (const char *at = reply; (at = strcasestr(at, ID));) {
        at += strlen(ID);
        const char *code = strstr(at, REPLY);
        int64_t number = 0;
        if (!code || !parse_int64((Text){at, strspn(at, "0123456789")}, &number) || (uint64_t)number >= count)
            continue;
        code += strlen(REPLY);
        is_gone[number] = !strncmp(code, "202", 3); /* a 404 may be about the container, and not the blob */
    }
}

/* Blob Batch. Some accounts, and some kinds of permission, allow single deletions but no batch. */
static Status remove_from_azure(bool *is_gone, Bucket *bucket, const char *const *paths, size_t count, Arena *scratch,
                                Error *error)
{
    Buffer *body = NULL;
    TRY(buffer_in(&body, scratch, error));
    Arena *part = NULL;
    Signer signer = {.cloud = CLOUD_AZURE, .account = bucket->options.account, .now_ms = clock_now_ms()};
    TRY(arena_child(&part, scratch, error));
    TRY(credential_get(&signer.credential, bucket, NULL, error));
    for (size_t i = 0; i < count; i++, arena_release(part))
        TRY(append_azure_part(body, bucket, &signer, paths[i], i, part, error));
    buffer_append_string(body, "--" BOUNDARY "--\r\n");
    TRY(buffer_check(body, error));
    Request request = {.method = "POST",
                       .path = bucket->root,
                       .query = PAIRS({"restype", "container"}, {"comp", "batch"}),
                       .headers = PAIRS({"content-type", "multipart/mixed; boundary=" BOUNDARY}),
                       .body = buffer_view(body),
                       .outlasts_cancel = true};
    Reply reply;
    Status status = bucket_send(&reply, bucket, &request, scratch, error);
    if (!status)
        read_azure_parts(is_gone, count, reply.body.data);
    return reply.code / 100 == 4 || reply.code == 501 ? STATUS_OK : status;
}

static Status remove_batch(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const Removal *removal = context;
    Bucket *bucket = removal->bucket;
    size_t first = item * removal->batch_count, count = MIN(removal->batch_count, removal->count - first);
    Arena scratch = arena_on(bucket->arena->budget);
    Status status = (bucket->cloud == CLOUD_S3 ? remove_from_s3 : remove_from_azure)(
        removal->is_gone + first, bucket, removal->paths + first, count, &scratch, error);
    arena_release(&scratch);
    return status;
}

static Status remove_one(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const Removal *removal = context;
    Arena scratch = arena_on(removal->bucket->arena->budget);
    Status status = send_delete(removal->bucket, (Request){.path = removal->paths[item]}, &scratch, error);
    arena_release(&scratch);
    return status;
}

static Status run_requests(Removal *removal, size_t count, PoolItem run, Error *error)
{
    size_t lanes = store_parallel_requests(objects_traits(removal->bucket), count);
    return requests_run_apart(count, lanes, run, removal, removal->bucket->arena->budget, error);
}

static size_t keys_to_a_request(const Bucket *bucket)
{
    if (bucket->cloud == CLOUD_GCS || bucket_is_onelake(bucket) || option_is_on(bucket->options.disable_bulk_delete))
        return 1;
    return bucket->cloud == CLOUD_S3 ? S3_BATCH_KEYS : AZURE_BATCH_KEYS;
}

Status objects_remove(Bucket *bucket, const char *const *paths, size_t count, Arena *scratch, Error *error)
{
    TRY(objects_refuse_lock(bucket, error));
    Removal removal = {.bucket = bucket, .paths = paths, .count = count, .batch_count = keys_to_a_request(bucket)};
    ALLOC(removal.is_gone, count, scratch, error);
    if (MIN(count, removal.batch_count) > 1)
        TRY(run_requests(&removal, DIV_UP(count, removal.batch_count), remove_batch, error));
    StringList left = {0};
    for (size_t i = 0; i < count; i++)
        if (!removal.is_gone[i])
            PUSH(left, scratch, error, paths[i]);
    removal.paths = left.items;
    return run_requests(&removal, left.count, remove_one, error);
}

/* ADLS is documented to delete a folder as a blob only if it is empty. OneLake is not, so it is told so, on the
 * endpoint that has a way to say it.
 */
Status objects_remove_folder(Bucket *bucket, const char *folder, Arena *scratch, Error *error)
{
    if (bucket_is_onelake(bucket))
        return send_delete(bucket,
                           (Request){.path = folder, .query = PAIRS({"recursive", "false"}), .is_for_dfs = true},
                           scratch, error);
    if (bucket->cloud == CLOUD_AZURE && bucket->folders == FOLDERS_UNKNOWN) {
        StoreEntry entry;
        Status status = objects_stat_entry(bucket, folder, &entry, scratch, error);
        if (status || !entry.is_folder)
            return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    }
    return bucket->folders == FOLDERS_REAL ? send_delete(bucket, (Request){.path = folder}, scratch, error) : STATUS_OK;
}
