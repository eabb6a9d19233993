#include "store/remote/bucket.h"

#include <stdlib.h>

#include "base/system.h"
#include "store/path.h"
#include "store/remote/credentials.h"
#include "store/remote/signature.h"
#include "store/remote/xml.h"

enum { DEFAULT_RETRIES = 10, FIRST_CONTACT_RETRIES = 2, FIRST_PAUSE_MS = 50, MOST_PAUSE_MS = 15000 };

static bool is_host_name(const char *text)
{
    return *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._")];
}

/* A token goes only to Microsoft's own hosts, or to an endpoint that was given, whatever a table's log may name. */
static bool is_azure_host(const char *host)
{
    static const char *const ENDINGS[] = {".core.windows.net", ".fabric.microsoft.com", ".core.usgovcloudapi.net",
                                          ".core.chinacloudapi.cn"};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (text_ends_with(text_of(host), ENDINGS[i]))
            return is_host_name(host);
    return false;
}

/* The authority is "container", or "container@account.dfs.core.windows.net". */
static Status find_azure_host(Bucket *bucket, Error *error)
{
    Arena *arena = bucket->arena;
    StorageOptions *options = &bucket->options;
    const char *at = strrchr(bucket->name, '@'), *dfs = at ? strstr(at, ".dfs.") : NULL;
    if (at) {
        NEED(bucket->name = arena_copy(arena, bucket->name, (size_t)(at - bucket->name)), arena, error);
        NEED(options->account = arena_copy(arena, at + 1, strcspn(at + 1, ".")), arena, error);
        bucket->azure_host = dfs ? arena_printf(arena, "%.*s.blob.%s", (int)(dfs - at - 1), at + 1, dfs + 5) : at + 1;
    } else if (options->account) {
        const char *domain = option_is_on(options->use_fabric) ? "fabric.microsoft.com" : "core.windows.net";
        bucket->azure_host = arena_printf(arena, "%s.blob.%s", options->account, domain);
    } else {
        return FAIL(error, STATUS_INVALID,
                    "%s names no account. Set the storage option account_name, or write "
                    "abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH",
                    bucket->root);
    }
    NEED(bucket->azure_host, arena, error);
    if (options->endpoint || is_azure_host(bucket->azure_host))
        return STATUS_OK;
    return FAIL(error, STATUS_INVALID, "%s is not a host of Azure Storage or OneLake; set the storage option endpoint",
                bucket->azure_host);
}

Status bucket_new(Bucket **out, Network *network, Text scope, const StringMap *given, Arena *arena, Error *error)
{
    Bucket *bucket = NULL;
    ALLOC(bucket, 1, arena, error);
    const char *place = arena_copy(arena, scope.data, scope.size);
    NEED(place, arena, error);
    Text root = path_root(place);
    Cloud cloud = *root.data == 's' ? CLOUD_S3 : *root.data == 'g' ? CLOUD_GCS : CLOUD_AZURE;
    *bucket = (Bucket){.network = network,
                       .cloud = cloud,
                       .root = arena_copy(arena, root.data, root.size),
                       .scope = place,
                       .arena = arena};
    NEED(bucket->root, arena, error);
    bucket->name = strstr(bucket->root, "://") + 3;
    *out = bucket;
    TRY(storage_options_read(&bucket->options, cloud, given, true, arena, error));
    if (cloud == CLOUD_AZURE)
        return find_azure_host(bucket, error);
    const char *region = bucket->options.region;
    if (cloud == CLOUD_S3 && !region)
        TRY(aws_profile_region(&region, &bucket->options, arena, error));
    bucket->region = region ? region : "us-east-1";
    if (!is_host_name(bucket->name) || !is_host_name(bucket->region))
        return FAIL(error, STATUS_INVALID, "%s: a bucket or region has only letters, digits and \"-._\"", bucket->root);
    return STATUS_OK;
}

const char *bucket_key(const Bucket *bucket, const char *path)
{
    path += strlen(bucket->root);
    return path + (*path == '/');
}

static void append_address(Buffer *url, const Bucket *bucket, const char *region)
{
    const char *endpoint = bucket->options.endpoint;
    bool is_in_host = endpoint && option_is_on(bucket->options.virtual_hosted);
    if (endpoint) {
        buffer_append(url, endpoint, strlen(endpoint) - text_ends_with(text_of(endpoint), "/"));
    } else if (bucket->cloud == CLOUD_S3) {
        is_in_host = !strpbrk(bucket->name, "._"); /* which no certificate would match */
        buffer_printf(url, "https://%s%ss3.%s.amazonaws.com%s", is_in_host ? bucket->name : "", is_in_host ? "." : "",
                      region, text_starts_with(text_of(region), "cn-") ? ".cn" : "");
    } else {
        buffer_printf(url, "https://%s", bucket->cloud == CLOUD_GCS ? "storage.googleapis.com" : bucket->azure_host);
    }
    if (!is_in_host) {
        buffer_append_byte(url, '/');
        url_append(url, bucket->name, "");
    }
}

static Status move_to_dfs(Text *url, Arena *arena, Error *error)
{
    const char *blob = url_find_in_host(url->data, ".blob.");
    if (!blob)
        return STATUS_OK;
    const char *moved = arena_printf(arena, "%.*s.dfs.%s", (int)(blob - url->data), url->data, blob + strlen(".blob."));
    NEED(moved, arena, error);
    *url = text_of(moved);
    return STATUS_OK;
}

static Status send_once(Reply *out, const Bucket *bucket, const Credential *credential, const Request *request,
                        Arena *arena, Error *error)
{
    const Network *network = bucket->network;
    const char *key = bucket_key(bucket, request->path), *region = bucket->region;
    Buffer *url = NULL;
    Text address;
    TRY(buffer_in(&url, arena, error));
    append_address(url, bucket, region);
    if (*key)
        buffer_append_byte(url, '/');
    url_append(url, key, "/");
    TRY(buffer_take_text(url, &address, arena, error));
    if (request->is_for_dfs)
        TRY(move_to_dfs(&address, arena, error));
    Exchange exchange = {.method = request->method,
                         .url = address.data,
                         .headers = request->headers,
                         .body = request->body,
                         .into = request->into,
                         .into_bytes = request->into_bytes};
    exchange.stops = request->is_optional       ? background_is_closing(network->background)
                     : request->outlasts_cancel ? NULL
                                                : &network->runtime->cancelled;
    Signer signer = {.cloud = bucket->cloud,
                     .credential = credential,
                     .region = region,
                     .account = bucket->options.account,
                     .now_ms = clock_now_ms()};
    TRY(signature_add(&exchange, request->query, &signer, arena, error));
    return http_send(out, network->http, &bucket->options, &exchange, arena, error);
}

/* The store's own name for what went wrong. Its longer message is left out, since that may repeat a secret. */
static const char *fault_of(const Reply *reply, const Request *request, Arena *arena)
{
    bool may_hold_fault = reply->code >= 300 || !strcmp(request->method, "POST");
    if (!may_hold_fault || (reply->code < 300 && !xml_find(reply->body, "Error", arena)) ||
        (reply->code < 300 && xml_find(reply->body, "DeleteResult", arena)))
        return NULL;
    const char *fault = string_map_get(&reply->headers, "x-ms-error-code");
    fault = fault ? fault : xml_find(reply->body, "Code", arena);
    return fault ? fault : "";
}

static bool is_about_credentials(const Reply *reply, const char *fault)
{
    return reply->code == 401 || reply->code == 403 || strstr(fault, "Token");
}

/* A success with a fault in its body is S3's way of failing late. */
static bool is_transient(const Reply *reply, const char *fault)
{
    long code = reply->code;
    return code < 300 || code == 408 || code == 429 || (code >= 500 && code != 501) ||
           !strcmp(fault, "RequestTimeout") || !strcmp(fault, "ConditionalRequestConflict") ||
           !strcmp(fault, "OperationAborted");
}

static Status fail_reply(const Bucket *bucket, const Request *request, const Reply *reply, const char *fault,
                         Error *error)
{
    long code = reply->code;
    if (!strcmp(fault, "NoSuchBucket") || !strcmp(fault, "ContainerNotFound") || !strcmp(fault, "WorkspaceNotFound"))
        return FAIL(error, STATUS_IO, "the %s %s doesn't exist. Check its name, or create it",
                    bucket->cloud == CLOUD_AZURE ? "container" : "bucket", bucket->root);
    if (code == 404)
        return FAIL(error, STATUS_NOT_FOUND, "%s doesn't exist", request->path);
    if (code == 412 || code == 304 || !strcmp(fault, "BlobAlreadyExists"))
        return FAIL(error, STATUS_EXISTS, "%s already exists", request->path);
    const char *remedy = is_about_credentials(reply, fault) ? "Check the credentials, and what they are allowed to do"
                         : is_transient(reply, fault)       ? "Try again later"
                                                            : "Check the address and the storage options";
    return FAIL(error, STATUS_IO, "the store refused %s of %s with HTTP %ld%s%.60s. %s", request->method, request->path,
                code, *fault ? " " : "", fault, remedy);
}

/* S3 says where a bucket really is. */
static bool move_region(Bucket *bucket, const Reply *reply)
{
    const char *region = string_map_get(&reply->headers, "x-amz-bucket-region");
    if (bucket->cloud != CLOUD_S3 || !region || !is_host_name(region) || (reply->code != 400 && reply->code / 100 != 3))
        return false;
    pthread_mutex_lock(&bucket->network->signing_in);
    region = arena_strdup(bucket->arena, region);
    pthread_mutex_unlock(&bucket->network->signing_in);
    if (region)
        bucket->region = region;
    return region != NULL;
}

static Status pause_before(int64_t retry, const Reply *reply, const Request *request, Runtime *runtime, Error *error)
{
    uint32_t random = 0;
    int64_t asked_s = 0, most_ms = MIN((int64_t)FIRST_PAUSE_MS << MIN(retry, 16), MOST_PAUSE_MS);
    const char *asked = string_map_get(&reply->headers, "retry-after");
    TRY(random_bytes(&random, sizeof random, error));
    int64_t left_ms = most_ms / 2 + random % (most_ms / 2);
    if (asked && parse_int64(text_of(asked), &asked_s))
        left_ms = MAX(left_ms, CLAMP(asked_s, 0, 60) * 1000);
    for (; left_ms > 0; left_ms -= 100) {
        clock_sleep_ms(MIN(left_ms, 100));
        if (!request->outlasts_cancel || left_ms > 1000)
            TRY(runtime_check(runtime, error));
    }
    return STATUS_OK;
}

Status bucket_send(Reply *out, Bucket *bucket, Request *request, Arena *arena, Error *error)
{
    int64_t most_retries =
        bucket->options.max_retries ? strtoll(bucket->options.max_retries, NULL, 10) : DEFAULT_RETRIES;
    const Credential *credential = bucket->credential, *refused = NULL;
    bool has_moved = false;
    *out = (Reply){0};
    for (int64_t retry = 0;;) {
        if (!request->is_optional)
            TRY(credential_get(&credential, bucket, refused, error));
        if (!credential)
            return FAIL(error, STATUS_IO, "not signed in yet");
        Status status = send_once(out, bucket, credential, request, arena, error);
        const char *fault = status ? NULL : fault_of(out, request, arena);
        if (!status)
            bucket->has_answered = true;
        if (!status && !fault)
            return STATUS_OK;
        request->may_have_arrived |=
            out->was_repeated || (status ? !out->is_unsent : out->code >= 500 || out->code == 408);
        if (fault)
            status = fail_reply(bucket, request, out, fault, error);
        if (request->is_optional)
            return status;
        if (fault && !has_moved && (has_moved = move_region(bucket, out)))
            continue;
        if (fault && !refused && credential->can_renew && is_about_credentials(out, fault)) {
            refused = credential;
            continue;
        }
        bool is_hopeless = !bucket->has_answered && retry >= FIRST_CONTACT_RETRIES;
        if (!(fault ? is_transient(out, fault) : out->is_transient) || retry >= most_retries || is_hopeless)
            return status;
        TRY(pause_before(retry++, out, request, bucket->network->runtime, error));
    }
}
