/* A bucket keeps one credential, and replaces it shortly before it expires or when the store refuses it. The callback
 * is asked for it first, and then the cloud's own ways of signing in are tried.
 */
#include "store/remote/credentials.h"

#include "base/system.h"
#include "store/remote/sign_in.h"

enum { RENEW_EARLY_MS = 5 * 60 * 1000, RENEW_AGAIN_MS = 10 * 1000, HAND_OVER_MS = 30 * 60 * 1000 };
enum { ANSWER_BYTES = 64 << 10 };
static const int64_t YEAR_5000_MS = 95617584000000;

static const struct {
    Status (*settle_options)(Bucket *, Error *);
    Status (*sign_in)(SignIn *);
    const char *remedy;
} CLOUDS[] = {
    [CLOUD_S3] = {aws_settle_options, sign_in_to_aws,
                  "Set the storage options aws_access_key_id and aws_secret_access_key, or aws_profile"},
    [CLOUD_AZURE] = {azure_settle_options, sign_in_to_azure,
                     "Set the storage option account_key, sas_token, bearer_token or client_secret, or use_azure_cli "
                     "after az login"},
    [CLOUD_GCS] = {google_settle_options, sign_in_to_google,
                   "Run gcloud auth application-default login, or set the storage option service_account or "
                   "bearer_token"},
};

Status credentials_settle_options(Bucket *bucket, Error *error)
{
    return CLOUDS[bucket->cloud].settle_options(bucket, error);
}

/* It should be in seconds since 1970, but catalogs give milliseconds, or a time in ISO 8601. */
static int64_t read_expiry_ms(const char *expires)
{
    if (strchr(expires, ':'))
        return http_time_ms(expires);
    int64_t end_ms = sign_in_seconds_ms(expires);
    return end_ms > YEAR_5000_MS ? end_ms / 1000 : end_ms;
}

/* An answer that is a default is for when the options give no way to sign in. */
static Status ask_callback(bool *is_default, SignIn *sign_in)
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
    TRY(sign_in_take_plain(sign_in, &options));
    if (!sign_in_is_done(sign_in)) {
        if (!callback.is_per_table || !members.count)
            return STATUS_OK;
        return FAIL(sign_in->error, STATUS_INVALID,
                    "the credentials callback gave no keys, token or signature for this store. Name them as storage "
                    "options, or answer with nothing to use the settings");
    }
    const char *expires = string_map_get(&members, "expires_at");
    if (expires)
        sign_in->found.expires_ms = read_expiry_ms(expires);
    sign_in->found.can_renew = true;
    *is_default = option_is_on(string_map_get(&members, "is_default"));
    NEED(sign_in->found.way = arena_printf(sign_in->arena, "%s from the credentials callback", sign_in->found.way),
         sign_in->arena, sign_in->error);
    return STATUS_OK;
}

static Status find_credential(SignIn *sign_in)
{
    const Bucket *bucket = sign_in->bucket;
    SignIn called = *sign_in;
    bool is_default = false;
    if (option_is_on(bucket->options.anonymous)) {
        sign_in->found.way = "no credentials, as skip_signature asks";
        return STATUS_OK;
    }
    if (bucket->network->callback.call)
        TRY(ask_callback(&is_default, &called));
    if (!sign_in_is_done(&called) || is_default)
        TRY(CLOUDS[bucket->cloud].sign_in(sign_in));
    const Credential *found = &sign_in->found;
    bool runs_out =
        found->expires_ms && found->expires_ms <= sign_in->needed_until_ms + RENEW_EARLY_MS && !found->can_renew;
    if (sign_in_is_done(&called) && (!sign_in_is_done(sign_in) || (runs_out && !bucket->options.gives_way)))
        sign_in->found = called.found;
    if (sign_in_is_done(sign_in))
        return STATUS_OK;
    return FAIL(sign_in->error, STATUS_INVALID,
                "there are no credentials. %s. On a cloud machine set instance_metadata, and for public data "
                "skip_signature",
                CLOUDS[bucket->cloud].remedy);
}

static Status renew(Bucket *bucket, int64_t until_ms, Arena *scratch, Error *error)
{
    SignIn sign_in = {
        .bucket = bucket, .options = &bucket->options, .needed_until_ms = until_ms, .arena = scratch, .error = error};
    Credential *kept = NULL;
    TRY_IN(find_credential(&sign_in), error, "signing in to %s", bucket->scope);
    ALLOC(kept, 1, bucket->arena, error);
    *kept = sign_in.found;
    const char **texts[] = {&kept->key_id, &kept->secret, &kept->token, &kept->sas, &kept->way};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i])
            NEED(*texts[i] = arena_strdup(bucket->arena, *texts[i]), bucket->arena, error);
    int64_t now_ms = clock_now_ms(), life_ms = MAX(kept->expires_ms - now_ms, 1000);
    bucket->credential = kept;
    bool will_change = kept->expires_ms && (kept->can_renew || kept->expires_ms > now_ms);
    bucket->renew_ms = will_change ? now_ms + MAX(life_ms / 2, life_ms - RENEW_EARLY_MS) : INT64_MAX;
    return STATUS_OK;
}

static bool is_good(const Bucket *bucket, const Credential *refused, int64_t until_ms)
{
    return until_ms < bucket->renew_ms && bucket->credential != refused;
}

/* While the old credential still works, a failure to renew it only means trying again a little later. */
static Status renew_or_keep(Bucket *bucket, const Credential *refused, int64_t until_ms, Arena *scratch, Error *error)
{
    const Credential *old = bucket->credential;
    Status status = renew(bucket, until_ms, scratch, error);
    int64_t now_ms = clock_now_ms();
    if (!status || status == STATUS_CANCELLED || !old || old == refused || now_ms >= old->expires_ms)
        return status;
    bucket->renew_ms = MAX(bucket->renew_ms, MIN(now_ms + RENEW_AGAIN_MS, old->expires_ms));
    return STATUS_OK;
}

/* Threads that waited for an attempt share its failure, or else each in turn would wait for the same time-out. */
static Status renew_in_turn(Bucket *bucket, const Credential *refused, int64_t until_ms, Arena *scratch, Error *error)
{
    Network *network = bucket->network;
    size_t failure_count = network->failure_count;
    Status status = STATUS_OK;
    pthread_mutex_lock(&network->signing_in);
    if (network->failure_count != failure_count && network->failed_scope == bucket->scope) {
        *error = network->failure;
        status = error->status;
    } else if (!is_good(bucket, refused, until_ms) &&
               (status = renew_or_keep(bucket, refused, until_ms, scratch, error))) {
        network->failure = *error;
        network->failed_scope = bucket->scope;
        network->failure_count++;
    }
    pthread_mutex_unlock(&network->signing_in);
    return status;
}

static Status get_until(const Credential **out, Bucket *bucket, const Credential *refused, int64_t until_ms,
                        Error *error)
{
    Status status = STATUS_OK;
    if (!is_good(bucket, refused, until_ms)) {
        Arena scratch = arena_on(bucket->arena->budget);
        status = renew_in_turn(bucket, refused, until_ms, &scratch, error);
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
    StringPair plain[] = {
        {"access_key_id", credential->key_id},
        {is_s3 ? "secret_access_key" : "account_key", credential->secret},
        {is_s3 ? "session_token" : "bearer_token", credential->token},
        {"sas_token", credential->sas},
        {"skip_signature", credential->secret || credential->token || credential->sas ? NULL : "true"}};
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (plain[i].value)
            PUSH(*options, arena, error, plain[i]);
    return STATUS_OK;
}
