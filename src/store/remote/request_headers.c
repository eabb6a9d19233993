#include "store/remote/request_headers.h"

#include <libdeflate.h>
#include <openssl/evp.h>

#include "store/remote/signature.h"

#define SSE "x-amz-server-side-encryption"

enum { CUSTOMER_KEY_BYTES = 32 };

/* What a request does to an object. */
typedef struct {
    bool makes;   /* it says what the object will be like: a whole PUT, or the first or last step of one in parts */
    bool carries; /* its body is the object's content, or part of it */
    bool opens;   /* it reads or writes the object's content or properties, and so needs a customer's key */
} Purpose;

static Purpose purpose_of(const Request *request, const Bucket *bucket)
{
    const StringMap *query = &request->query;
    if (!*bucket_key(bucket, request->path) || request->is_for_dfs || !strcmp(request->method, "DELETE"))
        return (Purpose){0};
    bool is_put = !strcmp(request->method, "PUT"), joins_blocks = option_is(string_map_get(query, "comp"), "blocklist");
    return (Purpose){.makes = (is_put && !query->count) || joins_blocks || string_map_get(query, "uploads"),
                     .carries = is_put && !joins_blocks,
                     .opens = true};
}

/* In base64. NULL when out of memory, and when the system's policy forbids the algorithm, as FIPS does MD5. */
static const char *digest_of(Text bytes, const EVP_MD *algorithm, Arena *arena)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (!EVP_Digest(bytes.data, bytes.size, digest, &size, algorithm, NULL))
        return NULL;
    return base64_of((Text){(const char *)digest, size}, arena);
}

static const char *base64_of_crc(uint64_t crc, size_t size_bytes, Arena *arena)
{
    char big_endian[sizeof crc];
    for (size_t i = 0; i < size_bytes; i++)
        big_endian[i] = (char)(crc >> 8 * (size_bytes - 1 - i));
    return base64_of((Text){big_endian, size_bytes}, arena);
}

static uint64_t crc64_nvme_of(Text bytes)
{
    uint64_t table[256], crc = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0x9A6C9329AC4BC9B5 : 0);
    }
    for (size_t i = 0; i < bytes.size; i++)
        crc = table[(crc ^ (unsigned char)bytes.data[i]) & 255] ^ crc >> 8;
    return ~crc;
}

/* NULL stands for MD5, which every S3-like store knows, but which is many times slower than CRC32. */
static const char *checksum_kind(const StorageOptions *options)
{
    bool is_aws = !options->endpoint || url_find_in_host(options->endpoint, ".amazonaws.");
    return options->checksum ? options->checksum : is_aws ? "CRC32" : NULL;
}

static const char *checksum_header(const char *kind)
{
    return !kind                       ? "content-md5"
           : option_is(kind, "CRC32")  ? "x-amz-checksum-crc32"
           : option_is(kind, "SHA256") ? "x-amz-checksum-sha256"
                                       : "x-amz-checksum-crc64nvme";
}

static const char *checksum_of(Text bytes, const char *kind, Arena *arena)
{
    if (option_is(kind, "CRC32"))
        return base64_of_crc(libdeflate_crc32(0, bytes.data, bytes.size), sizeof(uint32_t), arena);
    if (option_is(kind, "CRC64NVME"))
        return base64_of_crc(crc64_nvme_of(bytes), sizeof(uint64_t), arena);
    return digest_of(bytes, kind ? EVP_sha256() : EVP_md5(), arena);
}

StringPair request_headers_checksum(const Request *request, const Bucket *bucket)
{
    const char *kind = checksum_kind(&bucket->options);
    return (StringPair){kind, kind ? string_map_get(&request->headers, checksum_header(kind)) : NULL};
}

Status request_headers_check_options(const Bucket *bucket, Error *error)
{
    const StorageOptions *options = &bucket->options;
    bool is_s3 = bucket->cloud == CLOUD_S3;
    if (is_s3 && option_is(options->encryption, "sse-c") != (options->customer_key != NULL))
        return FAIL(error, STATUS_INVALID,
                    "the storage option sse_customer_key_base64 goes with server_side_encryption = sse-c; give both "
                    "or neither");
    if (options->kms_key && options->encryption && !text_starts_with(text_of(options->encryption), "aws:kms"))
        return FAIL(error, STATUS_INVALID,
                    "the storage option sse_kms_key_id can't go with server_side_encryption = %s; set that to aws:kms",
                    options->encryption);
    if (options->customer_key &&
        base64_decode(text_of(options->customer_key), bucket->arena).size != CUSTOMER_KEY_BYTES)
        return FAIL(error, STATUS_INVALID, "the storage option %s takes a key of 32 bytes, in base64",
                    is_s3 ? "sse_customer_key_base64" : "encryption_key");
    return STATUS_OK;
}

static Status add_all(Request *request, StringMap headers, Arena *arena, Error *error)
{
    for (size_t i = 0; i < headers.count; i++)
        if (headers.items[i].value)
            TRY(string_map_set(&request->headers, headers.items[i].key, headers.items[i].value, arena, error));
    return STATUS_OK;
}

static Status add_customer_key(Request *request, const Bucket *bucket, Arena *arena, Error *error)
{
    bool is_s3 = bucket->cloud == CLOUD_S3;
    Text bytes = base64_decode(text_of(bucket->options.customer_key), arena);
    const char *key = base64_of(bytes, arena), *digest = digest_of(bytes, is_s3 ? EVP_md5() : EVP_sha256(), arena);
    NEED(bytes.size && key && digest, arena, error);
    return add_all(request,
                   is_s3 ? PAIRS({SSE "-customer-algorithm", "AES256"}, {SSE "-customer-key", key},
                                 {SSE "-customer-key-md5", digest})
                         : PAIRS({"x-ms-encryption-algorithm", "AES256"}, {"x-ms-encryption-key", key},
                                 {"x-ms-encryption-key-sha256", digest}),
                   arena, error);
}

/* S3 wants the kind of encryption only where an object is begun, and refuses it on a part or a read. It wants a
 * checksum of every body once a bucket has Object Lock, which only a further permission would let Shoal find out.
 */
static Status add_s3_headers(Request *request, const StorageOptions *options, Purpose purpose, Arena *arena,
                             Error *error)
{
    const char *kind = options->encryption ? options->encryption : options->kms_key ? "aws:kms" : NULL;
    const char *bucket_key = !options->bucket_key ? NULL : option_is_on(options->bucket_key) ? "true" : "false";
    if (purpose.makes && !options->customer_key)
        TRY(add_all(
            request,
            PAIRS({SSE, kind}, {SSE "-aws-kms-key-id", options->kms_key}, {SSE "-bucket-key-enabled", bucket_key}),
            arena, error));
    const char *algorithm = checksum_kind(options);
    const char *checksum = purpose.carries ? checksum_of(request->body, algorithm, arena) : NULL;
    NEED(checksum || !purpose.carries || !algorithm, arena, error);
    return add_all(request,
                   PAIRS({checksum_header(algorithm), checksum},
                         {"x-amz-checksum-algorithm", purpose.makes && !purpose.carries ? algorithm : NULL},
                         {"x-amz-request-payer", option_is_on(options->request_payer) ? "requester" : NULL}),
                   arena, error);
}

Status request_headers_add(Request *request, const Bucket *bucket, Arena *arena, Error *error)
{
    const StorageOptions *options = &bucket->options;
    Purpose purpose = purpose_of(request, bucket);
    if (purpose.opens && options->customer_key)
        TRY(add_customer_key(request, bucket, arena, error));
    const char *type_header = bucket->cloud == CLOUD_AZURE ? "x-ms-blob-content-type" : "content-type";
    if (purpose.makes)
        TRY(add_all(request, PAIRS({type_header, options->content_type}), arena, error));
    return bucket->cloud == CLOUD_S3 ? add_s3_headers(request, options, purpose, arena, error) : STATUS_OK;
}
