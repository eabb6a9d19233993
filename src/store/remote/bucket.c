#include "store/remote/bucket.h"

#include <math.h>
#include <stdlib.h>

#include "base/system.h"
#include "store/remote/aws_profile.h"
#include "store/remote/credentials.h"
#include "store/remote/request_headers.h"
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

Status bucket_new(Bucket **out, Network *network, Text root, const StringMap *given, Arena *arena, Error *error)
{
    Bucket *bucket = NULL;
    ALLOC(bucket, 1, arena, error);
    const char *place = arena_copy(arena, root.data, root.size);
    NEED(place, arena, error);
    Cloud cloud = cloud_of_path(place);
    *bucket = (Bucket){.network = network, .cloud = cloud, .root = place, .scope = place, .arena = arena};
    bucket->name = strstr(bucket->root, "://") + 3;
    *out = bucket;
    TRY(arena_init_lock(&bucket->probing, arena, error));
    TRY(storage_options_read(&bucket->options, cloud, given, true, arena, error));
    TRY(credentials_settle_options(bucket, error));
    TRY(http_settle_options(&bucket->options, arena, error));
    TRY(request_headers_check_options(bucket, error));
    if (cloud == CLOUD_AZURE)
        return find_azure_host(bucket, error);
    if (cloud == CLOUD_S3 && text_ends_with(root, "--x-s3"))
        return FAIL(error, STATUS_UNSUPPORTED,
                    "%s is a directory bucket of S3 Express, which Shoal can't use. Keep the table in a general "
                    "purpose bucket",
                    bucket->root);
    bucket->region = bucket->options.region ? bucket->options.region : AWS_DEFAULT_REGION;
    if (!is_host_name(bucket->name) || !is_host_name(bucket->region))
        return FAIL(error, STATUS_INVALID, "%s: a bucket or region has only letters, digits and \"-._\"", bucket->root);
    return STATUS_OK;
}

Status bucket_narrow(Bucket **out, const Bucket *whole, Text scope, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    **out = (Bucket){.network = whole->network,
                     .cloud = whole->cloud,
                     .root = whole->root,
                     .scope = arena_copy(arena, scope.data, scope.size),
                     .name = whole->name,
                     .azure_host = whole->azure_host,
                     .options = whole->options,
                     .arena = arena,
                     .region = whole->region};
    NEED((*out)->scope, arena, error);
    return arena_init_lock(&(*out)->probing, arena, error);
}

const char *bucket_key(const Bucket *bucket, const char *path)
{
    path += strlen(bucket->root);
    return path + (*path == '/');
}

static void append_address(Buffer *url, const Bucket *bucket, const char *region)
{
    const char *endpoint = bucket->options.endpoint;
    const char *style = bucket->options.addressing_style;
    bool is_in_host = option_is_on(bucket->options.virtual_hosted) || option_is(style, "virtual");
    if (endpoint) {
        const char *host = url_host(endpoint).data;
        bool names_bucket = text_starts_with(text_of(host), bucket->name) && host[strlen(bucket->name)] == '.';
        if (option_is(style, "virtual") && !names_bucket) {
            buffer_printf(url, "%.*s%s.", (int)(host - endpoint), endpoint, bucket->name);
            endpoint = host;
        }
        buffer_append(url, endpoint, strlen(endpoint) - text_ends_with(text_of(endpoint), "/"));
    } else if (bucket->cloud == CLOUD_S3) {
        is_in_host = !option_is_off(bucket->options.virtual_hosted) && !option_is(style, "path") &&
                     !strpbrk(bucket->name, "._"); /* which no certificate would match */
        buffer_printf(url, "https://%s%ss3.%s.%s", is_in_host ? bucket->name : "", is_in_host ? "." : "", region,
                      aws_domain(region));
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
                     .service = "s3",
                     .signs_body = option_is_off(bucket->options.unsigned_payload),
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
    if (code == 412 || code == 304 || !strcmp(fault, "BlobAlreadyExists") || !strcmp(fault, "PathAlreadyExists"))
        return FAIL(error, STATUS_EXISTS, "%s already exists", request->path);
    const Credential *credential = bucket->credential;
    bool names_way = is_about_credentials(reply, fault);
    bool has_expired = credential->expires_ms && credential->expires_ms <= clock_now_ms();
    bool may_lack_key = (code == 400 && bucket->cloud == CLOUD_S3) || strstr(fault, "Encryption");
    const char *remedy = !strcmp(fault, "RequestTimeTooSkewed") ? "Set this machine's clock"
                         : names_way && has_expired             ? "Those credentials have expired; give new ones"
                         : names_way                  ? "Check the credentials, and what they are allowed to do"
                         : is_transient(reply, fault) ? "Try again later"
                         : may_lack_key ? "Check the address and the storage options, those of encryption included"
                                        : "Check the address and the storage options";
    error_set(error, STATUS_IO, NULL, "the store refused %s of %s with HTTP %ld%s%.60s%s%.200s. %s", request->method,
              request->path, code, *fault ? " " : "", fault, names_way ? ", given " : "",
              names_way ? credential->way : "", remedy);
    error->http_code = (uint32_t)code;
    return STATUS_IO;
}

/* S3 says where a bucket really is in a header, or else in the body. A reply to HEAD may have neither, and then the
 * bucket itself is asked, which names its region even when it refuses.
 */
static bool move_region(Bucket *bucket, const char *tried, const Credential *credential, const Reply *reply,
                        Arena *arena)
{
    static const char HEADER[] = "x-amz-bucket-region";
    if (bucket->cloud != CLOUD_S3 || (reply->code != 400 && (reply->code / 100 != 3 || reply->code == 304)))
        return false;
    const char *region = string_map_get(&reply->headers, HEADER);
    region = region ? region : xml_find(reply->body, "Region", arena);
    Reply of_bucket;
    Error ignored;
    if (!region && (!reply->body.size || reply->code != 400 || strstr(reply->body.data, "LocationConstraint")) &&
        !send_once(&of_bucket, bucket, credential, &(Request){.method = "HEAD", .path = bucket->root}, arena, &ignored))
        region = string_map_get(&of_bucket.headers, HEADER);
    if (!region || !is_host_name(region) || !strcmp(region, tried))
        return false;
    pthread_mutex_lock(&bucket->network->signing_in);
    region = arena_strdup(bucket->arena, region);
    pthread_mutex_unlock(&bucket->network->signing_in);
    if (region)
        bucket->region = region;
    return region != NULL;
}

static Status choose_pause(int64_t *out_ms, int64_t retry, const Reply *reply, const StorageOptions *options,
                           Error *error)
{
    uint32_t random = 0;
    double grown_ms = (double)option_ms(options->first_pause, FIRST_PAUSE_MS) *
                      pow(option_number(options->pause_factor, 2), (double)retry);
    int64_t asked_s = 0, most_ms = (int64_t)MIN(grown_ms, (double)option_ms(options->most_pause, MOST_PAUSE_MS));
    const char *asked = string_map_get(&reply->headers, "retry-after");
    TRY(random_bytes(&random, sizeof random, error));
    *out_ms = most_ms / 2 + random % (most_ms / 2 + 1);
    if (asked && parse_int64(text_of(asked), &asked_s))
        *out_ms = MAX(*out_ms, CLAMP(asked_s, 0, 60) * 1000);
    return STATUS_OK;
}

static Status pause_for(int64_t left_ms, const Request *request, const Bucket *bucket, Error *error)
{
    for (; left_ms > 0; left_ms -= 100) {
        clock_sleep_ms(MIN(left_ms, 100));
        if (!request->outlasts_cancel || left_ms > 1000)
            TRY(runtime_check(bucket->network->runtime, error));
    }
    return STATUS_OK;
}

Status bucket_send(Reply *out, Bucket *bucket, Request *request, Arena *arena, Error *error)
{
    int64_t most_retries =
        bucket->options.max_retries ? strtoll(bucket->options.max_retries, NULL, 10) : DEFAULT_RETRIES;
    const Credential *credential = bucket->credential, *refused = NULL;
    int64_t last_try_ms = clock_now_ms() + option_ms(bucket->options.retry_timeout, INT32_MAX);
    bool has_moved = false;
    *out = (Reply){0};
    TRY(request_headers_add(request, bucket, arena, error));
    for (int64_t retry = 0;;) {
        if (!request->is_optional)
            TRY(credential_get(&credential, bucket, refused, error));
        if (!credential)
            return FAIL(error, STATUS_IO, "not signed in yet");
        const char *region = bucket->region;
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
        if (fault && !has_moved && (has_moved = move_region(bucket, region, credential, out, arena)))
            continue;
        bool may_hide_expiry = out->code == 400 && !out->body.size; /* S3's reply to HEAD can't say ExpiredToken */
        if (fault && !refused && credential->can_renew && (is_about_credentials(out, fault) || may_hide_expiry)) {
            refused = credential;
            continue;
        }
        int64_t pause_ms = 0;
        TRY(choose_pause(&pause_ms, retry, out, &bucket->options, error));
        bool is_hopeless =
            (!bucket->has_answered && retry >= FIRST_CONTACT_RETRIES) || clock_now_ms() + pause_ms > last_try_ms;
        if (!(fault ? is_transient(out, fault) : out->is_transient) || retry >= most_retries || is_hopeless)
            return status;
        TRY(pause_for(pause_ms, request, bucket, error));
        retry++;
    }
}
