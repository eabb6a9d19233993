#include "store/remote/signature.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define AZURE_VERSION "2023-11-03"
/* TLS guards the body on its way, and Parquet's page checksums from there on. */
#define UNSIGNED_BODY "UNSIGNED-PAYLOAD"

typedef struct {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
} Digest;

static Text bytes_of(const Digest *digest)
{
    return (Text){(const char *)digest->bytes, sizeof digest->bytes};
}

static Digest hmac(Text key, Text message)
{
    Digest digest = {0};
    HMAC(EVP_sha256(), key.data, (int)key.size, (const unsigned char *)message.data, message.size, digest.bytes, NULL);
    return digest;
}

static void append_hex(Buffer *out, const Digest *digest)
{
    for (size_t i = 0; i < sizeof digest->bytes; i++)
        buffer_printf(out, "%02x", digest->bytes[i]);
}

char *base64_of(Text bytes, Arena *arena)
{
    unsigned char *text = arena_alloc(arena, bytes.size / 3 * 4 + 5, 1);
    if (text)
        EVP_EncodeBlock(text, (const unsigned char *)bytes.data, (int)bytes.size);
    return (char *)text;
}

Text base64_decode(Text text, Arena *arena)
{
    text = text_trim(text);
    while (text_ends_with(text, "="))
        text.size--;
    size_t size = DIV_UP(text.size, 4) * 4;
    unsigned char *padded = arena_alloc(arena, size, 1), *bytes = arena_alloc(arena, size, 1);
    if (!padded || !bytes || size > INT32_MAX)
        return (Text){0};
    memset(padded, '=', size);
    for (size_t i = 0; i < text.size; i++)
        padded[i] = (unsigned char)(text.data[i] == '-' ? '+' : text.data[i] == '_' ? '/' : text.data[i]);
    return EVP_DecodeBlock(bytes, padded, (int)size) > 0 ? (Text){(const char *)bytes, text.size * 3 / 4} : (Text){0};
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const StringPair *)a)->key, ((const StringPair *)b)->key);
}

static Status sort_pairs(StringMap *map, Arena *arena, Error *error)
{
    StringPair *items = NULL;
    ALLOC_RAW(items, map->count, arena, error);
    copy_bytes(items, map->items, map->count * sizeof *items);
    qsort(items, map->count, sizeof *items, by_key);
    *map = (StringMap){.items = items, .count = map->count, .capacity = map->count};
    return STATUS_OK;
}

static Status set_header(Exchange *exchange, const char *name, const char *value, Arena *arena, Error *error)
{
    NEED(value, arena, error);
    TRY(string_map_set(&exchange->headers, name, value, arena, error));
    return sort_pairs(&exchange->headers, arena, error);
}

static const char *path_of(const char *url)
{
    Text host = url_host(url);
    return host.data[host.size] ? host.data + host.size : "/";
}

static struct tm time_of(const Signer *signer)
{
    struct tm time = {0};
    gmtime_r(&(time_t){signer->now_ms / 1000}, &time);
    return time;
}

static void append_header_names(Buffer *out, const StringMap *headers)
{
    for (size_t i = 0; i < headers->count; i++)
        buffer_printf(out, "%s%s", i ? ";" : "", headers->items[i].key);
}

static Status sign_aws(Exchange *exchange, const StringMap *query, const Signer *signer, Buffer *text, Arena *arena,
                       Error *error)
{
    const Credential *credential = signer->credential;
    struct tm time = time_of(signer);
    char now[24];
    Text host = url_host(exchange->url), header;
    (void)strftime(now, sizeof now, "%Y%m%dT%H%M%SZ", &time);
    TRY(set_header(exchange, "host", arena_copy(arena, host.data, host.size), arena, error));
    TRY(set_header(exchange, "x-amz-date", arena_strdup(arena, now), arena, error));
    Text body = text_of(UNSIGNED_BODY);
    if (signer->signs_body) {
        Digest digest;
        SHA256((const unsigned char *)exchange->body.data, exchange->body.size, digest.bytes);
        append_hex(text, &digest);
        TRY(buffer_take_text(text, &body, arena, error));
    }
    TRY(set_header(exchange, "x-amz-content-sha256", body.data, arena, error));
    if (credential->token)
        TRY(set_header(exchange, "x-amz-security-token", credential->token, arena, error));

    buffer_printf(text, "%s\n%s\n", exchange->method, path_of(exchange->url));
    url_append_query(text, query);
    for (size_t i = 0; i < exchange->headers.count; i++)
        buffer_printf(text, "\n%s:%s", exchange->headers.items[i].key, exchange->headers.items[i].value);
    buffer_append_string(text, "\n\n");
    append_header_names(text, &exchange->headers);
    buffer_printf(text, "\n%s", body.data);
    Digest request;
    SHA256((const unsigned char *)text->data, text->size, request.bytes);

    const char *scope = arena_printf(arena, "%.8s/%s/%s/aws4_request", now, signer->region, signer->service);
    const char *secret = arena_printf(arena, "AWS4%s", credential->secret);
    NEED(scope && secret, arena, error);
    text->size = 0;
    buffer_printf(text, "AWS4-HMAC-SHA256\n%s\n%s\n", now, scope);
    append_hex(text, &request);
    Text steps[] = {text_of(signer->region), text_of(signer->service), text_of("aws4_request"), buffer_view(text)};
    Digest key = hmac(text_of(secret), (Text){now, 8});
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        key = hmac(bytes_of(&key), steps[i]);

    text->size = 0;
    buffer_printf(text, "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=", credential->key_id, scope);
    append_header_names(text, &exchange->headers);
    buffer_append_string(text, ", Signature=");
    append_hex(text, &key);
    TRY(buffer_take_text(text, &header, arena, error));
    return set_header(exchange, "authorization", header.data, arena, error);
}

static Status sign_azure(Exchange *exchange, const StringMap *query, const Signer *signer, Buffer *text, Arena *arena,
                         Error *error)
{
    static const char *const STANDARD[] = {"content-md5",         "content-type", "date",
                                           "if-modified-since",   "if-match",     "if-none-match",
                                           "if-unmodified-since", "range"};
    const StringMap *headers = &exchange->headers;
    buffer_printf(text, "%s\n\n\n%.0zu\n", exchange->method, exchange->body.size); /* a length of 0 is left out */
    for (size_t i = 0; i < COUNT_OF(STANDARD); i++) {
        const char *value = string_map_get(headers, STANDARD[i]);
        buffer_printf(text, "%s\n", value ? value : "");
    }
    for (size_t i = 0; i < headers->count; i++)
        if (text_starts_with(text_of(headers->items[i].key), "x-ms-"))
            buffer_printf(text, "%s:%s\n", headers->items[i].key, headers->items[i].value);
    buffer_printf(text, "/%s%s", signer->account, path_of(exchange->url));
    for (size_t i = 0; i < query->count; i++) {
        buffer_append_byte(text, '\n');
        for (const char *at = query->items[i].key; *at; at++)
            buffer_append_byte(text, (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at));
        buffer_printf(text, ":%s", query->items[i].value);
    }
    TRY(buffer_check(text, error));

    Text key = base64_decode(text_of(signer->credential->secret), arena);
    if (!key.size)
        return FAIL(error, STATUS_INVALID, "the storage option account_key is not base64; copy it again");
    Digest digest = hmac(key, buffer_view(text));
    const char *signature = base64_of(bytes_of(&digest), arena);
    NEED(signature, arena, error);
    text->size = 0;
    return set_header(exchange, "authorization", arena_printf(arena, "SharedKey %s:%s", signer->account, signature),
                      arena, error);
}

/* In English whatever the host's locale. */
static const char *http_date(const Signer *signer, Arena *arena)
{
    struct tm time = time_of(signer);
    return arena_printf(arena, "%.3s, %02d %.3s %d %02d:%02d:%02d GMT", &"SunMonTueWedThuFriSat"[3 * time.tm_wday],
                        time.tm_mday, &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * time.tm_mon], time.tm_year + 1900,
                        time.tm_hour, time.tm_min, time.tm_sec);
}

Status signature_add(Exchange *exchange, StringMap query, const Signer *signer, Arena *arena, Error *error)
{
    const Credential *credential = signer->credential;
    Buffer *text = NULL;
    Text url;
    TRY(buffer_in(&text, arena, error));
    TRY(sort_pairs(&query, arena, error));
    if (signer->cloud == CLOUD_AZURE) {
        TRY(set_header(exchange, "x-ms-date", http_date(signer, arena), arena, error));
        TRY(set_header(exchange, "x-ms-version", AZURE_VERSION, arena, error));
    }
    if (credential->secret)
        TRY((signer->cloud == CLOUD_S3 ? sign_aws : sign_azure)(exchange, &query, signer, text, arena, error));
    else if (credential->token)
        TRY(set_header(exchange, "authorization", arena_printf(arena, "Bearer %s", credential->token), arena, error));

    buffer_printf(text, "%s%s", exchange->url, query.count || credential->sas ? "?" : "");
    url_append_query(text, &query);
    if (credential->sas) {
        buffer_append_string(text, query.count ? "&" : "");
        url_append(text, credential->sas + (*credential->sas == '?'), "%&=");
    }
    TRY(buffer_take_text(text, &url, arena, error));
    exchange->url = url.data;
    return STATUS_OK;
}
