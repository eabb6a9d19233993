#include "store/remote/credentials.h"

#include <stdlib.h>

#include "base/system.h"
#include "store/remote/xml.h"

enum { RENEW_EARLY_MS = 5 * 60 * 1000, RENEW_AGAIN_MS = 10 * 1000, HAND_OVER_MS = 30 * 60 * 1000 };
enum { ANSWER_BYTES = 64 << 10, ASK_TRIES = 3 };

Status sign_in_read_file(const char **out, const char *path, const char *what, Arena *arena, Error *error)
{
    Text text;
    Status status = store_read_all(store_local(), path, &text, arena, error);
    if (status)
        return FAIL(error, status == STATUS_NOT_FOUND ? STATUS_INVALID : status, "cannot read %s; check its path",
                    what);
    text = text_trim(text);
    NEED(*out = arena_copy(arena, text.data, text.size), arena, error);
    return STATUS_OK;
}

Status sign_in_parse(StringMap *out, Text json, Arena *arena, Error *error)
{
    json_object *root = NULL;
    const char *wrapped = arena_printf(arena, "{\"all\":%.*s}", TEXT_ARG(json));
    NEED(wrapped, arena, error);
    *out = (StringMap){0};
    Status status = json_parse(&root, text_of(wrapped), arena, error);
    if (!status)
        status = json_get_map(out, root, "all", arena, error);
    return status == STATUS_CORRUPT ? STATUS_OK : status;
}

Status sign_in_ask(Text *out, SignIn *sign_in, Exchange exchange, const StringMap *form)
{
    const Bucket *bucket = sign_in->bucket;
    Arena *arena = sign_in->arena;
    Error *error = sign_in->error;
    NEED(exchange.url, arena, error);
    if (form) {
        Buffer *body = NULL;
        TRY(buffer_in(&body, arena, error));
        url_append_query(body, form);
        TRY(buffer_take_text(body, &exchange.body, arena, error));
        TRY(string_map_set(&exchange.headers, "content-type", "application/x-www-form-urlencoded", arena, error));
    }
    Reply reply;
    for (int tries = 1;; tries++) {
        Status status = http_send(&reply, bucket->network->http, &bucket->options, &exchange, arena, error);
        if (tries < ASK_TRIES && (status ? reply.is_transient : reply.code >= 500 || reply.code == 429)) {
            clock_sleep_ms(200 * (int64_t)tries);
            continue;
        }
        TRY(status);
        break;
    }
    *out = reply.body;
    if (reply.code == 200)
        return STATUS_OK;
    StringMap members;
    TRY(sign_in_parse(&members, reply.body, arena, error));
    const char *fault = members.count ? string_map_get(&members, "error") : xml_find(reply.body, "Code", arena);
    return FAIL(error, STATUS_IO, "%.*s answered HTTP %ld %.60s. Check the credentials",
                TEXT_ARG(url_host(exchange.url)), reply.code, fault && *fault != '{' ? fault : "");
}

Status sign_in_ask_instance(Text *out, SignIn *sign_in, const char *method, const char *path, StringMap headers)
{
    const char *endpoint = sign_in->bucket->options.metadata_endpoint;
    const char *url = arena_printf(sign_in->arena, "%s%s", endpoint ? endpoint : "http://169.254.169.254", path);
    return sign_in_ask(out, sign_in, (Exchange){.method = method, .url = url, .headers = headers, .is_local = true},
                       NULL);
}

/* Those that need no asking. */
static Status take_plain(SignIn *sign_in, const StorageOptions *options)
{
    Credential *found = &sign_in->found;
    if (sign_in->bucket->cloud == CLOUD_S3 && (options->key_id || options->secret)) {
        if (!options->key_id || !options->secret)
            return FAIL(sign_in->error, STATUS_INVALID, "give both access_key_id and secret_access_key");
        *found = (Credential){.key_id = options->key_id, .secret = options->secret, .token = options->token};
    } else if (sign_in->bucket->cloud != CLOUD_S3 && options->token) {
        found->token = options->token;
    } else if (options->secret) {
        found->secret = options->secret;
    } else {
        found->sas = options->sas;
    }
    return STATUS_OK;
}

static Status ask_callback(SignIn *sign_in)
{
    const Bucket *bucket = sign_in->bucket;
    CredentialCallback callback = bucket->network->callback;
    char *answer = NULL;
    StringMap members;
    StorageOptions options;
    ALLOC(answer, ANSWER_BYTES + 1, sign_in->arena, sign_in->error);
    if (callback.call(callback.context, bucket->scope, answer, ANSWER_BYTES))
        return FAIL(sign_in->error, STATUS_IO, "the credentials callback failed: %.300s", answer);
    TRY(sign_in_parse(&members, text_of(answer), sign_in->arena, sign_in->error));
    TRY(storage_options_read(&options, bucket->cloud, &members, false, sign_in->arena, sign_in->error));
    const char *expires = string_map_get(&members, "expires_at");
    sign_in->expires_ms = expires ? CLAMP(strtoll(expires, NULL, 10), 1, INT64_MAX / 2000) * 1000 : 0;
    TRY(take_plain(sign_in, &options));
    sign_in->found.can_renew = true;
    return STATUS_OK;
}

static bool is_found(const Credential *credential)
{
    return credential->secret || credential->token || credential->sas;
}

static Status find_credential(SignIn *sign_in)
{
    static Status (*const ASKERS[])(SignIn *) = {sign_in_to_aws, sign_in_to_azure, sign_in_to_google};
    static const char *const WAYS[] = {"aws_access_key_id and aws_secret_access_key, or aws_profile",
                                       "account_key, sas_token, bearer_token or client_secret",
                                       "service_account or bearer_token"};
    const Bucket *bucket = sign_in->bucket;
    if (option_is_on(bucket->options.anonymous))
        return STATUS_OK;
    if (bucket->network->callback.call)
        TRY(ask_callback(sign_in));
    if (!is_found(&sign_in->found)) {
        *sign_in = (SignIn){.bucket = bucket, .arena = sign_in->arena, .error = sign_in->error};
        TRY(take_plain(sign_in, &bucket->options));
    }
    if (!is_found(&sign_in->found)) {
        TRY(ASKERS[bucket->cloud](sign_in));
        sign_in->found.can_renew = true;
    }
    if (is_found(&sign_in->found))
        return STATUS_OK;
    return FAIL(sign_in->error, STATUS_INVALID,
                "there are no credentials. Set the storage option %s; or instance_metadata on a cloud machine, or "
                "skip_signature for public data",
                WAYS[bucket->cloud]);
}

static Status renew(Bucket *bucket, Arena *scratch, Error *error)
{
    SignIn sign_in = {.bucket = bucket, .arena = scratch, .error = error, .found.way = "credentials"};
    Credential *kept = NULL;
    TRY_IN(find_credential(&sign_in), error, "signing in to %s", bucket->scope);
    ALLOC(kept, 1, bucket->arena, error);
    *kept = sign_in.found;
    kept->expires_ms = sign_in.expires_ms;
    const char **texts[] = {&kept->key_id, &kept->secret, &kept->token, &kept->sas, &kept->way};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i])
            NEED(*texts[i] = arena_strdup(bucket->arena, *texts[i]), bucket->arena, error);
    int64_t now_ms = clock_now_ms(), life_ms = MAX(kept->expires_ms - now_ms, 1000);
    bucket->credential = kept;
    bucket->renew_ms = kept->expires_ms ? now_ms + MAX(life_ms / 2, life_ms - RENEW_EARLY_MS) : INT64_MAX;
    return STATUS_OK;
}

static bool is_good(const Bucket *bucket, const Credential *refused, int64_t until_ms)
{
    return until_ms < bucket->renew_ms && bucket->credential != refused;
}

/* While the old credential still works, a failure to renew it only means trying again a little later. */
static Status renew_or_keep(Bucket *bucket, const Credential *refused, Arena *scratch, Error *error)
{
    const Credential *old = bucket->credential;
    Status status = renew(bucket, scratch, error);
    int64_t now_ms = clock_now_ms();
    if (!status || status == STATUS_CANCELLED || !old || old == refused || now_ms >= old->expires_ms)
        return status;
    bucket->renew_ms = MAX(bucket->renew_ms, MIN(now_ms + RENEW_AGAIN_MS, old->expires_ms));
    return STATUS_OK;
}

static Status get_until(const Credential **out, Bucket *bucket, const Credential *refused, int64_t until_ms,
                        Error *error)
{
    Status status = STATUS_OK;
    if (!is_good(bucket, refused, until_ms)) {
        Arena scratch = arena_on(bucket->arena->budget);
        pthread_mutex_lock(&bucket->network->signing_in);
        if (!is_good(bucket, refused, until_ms))
            status = renew_or_keep(bucket, refused, &scratch, error);
        pthread_mutex_unlock(&bucket->network->signing_in);
        arena_release(&scratch);
    }
    *out = bucket->credential;
    return status;
}

Status credential_get(const Credential **out, Bucket *bucket, const Credential *refused, Error *error)
{
    return get_until(out, bucket, refused, clock_now_ms(), error);
}

Status credential_hand_over(const Credential **out, StringMap *options, Bucket *bucket, Arena *arena, Error *error)
{
    TRY(get_until(out, bucket, NULL, clock_now_ms() + HAND_OVER_MS - RENEW_EARLY_MS, error));
    const Credential *credential = *out;
    StorageOptions resolved = bucket->options;
    resolved.region = bucket->region;
    TRY(storage_options_list(options, bucket->cloud, &resolved, arena, error));
    bool is_s3 = bucket->cloud == CLOUD_S3;
    StringPair plain[] = {{"access_key_id", credential->key_id},
                          {is_s3 ? "secret_access_key" : "account_key", credential->secret},
                          {is_s3 ? "session_token" : "bearer_token", credential->token},
                          {"sas_token", credential->sas},
                          {"skip_signature", is_found(credential) ? NULL : "true"}};
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (plain[i].value)
            PUSH(*options, arena, error, plain[i]);
    return STATUS_OK;
}
