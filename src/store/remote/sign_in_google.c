/* Signing in to Google Cloud. A key is a JSON object whose `type` says how to trade it for a token. */
#include <openssl/pem.h>
#include <stdlib.h>

#include "base/system.h"
#include "store/remote/sign_in.h"
#include "store/remote/signature.h"

#define STORAGE_SCOPE "https://www.googleapis.com/auth/devstorage.read_write"
#define CLOUD_SCOPE "https://www.googleapis.com/auth/cloud-platform"

/* The given key, or else the one that `gcloud auth application-default login` left. *json is NULL if there is none. */
static Status read_key(const char **json, const StorageOptions *options, Arena *arena, Error *error)
{
    *json = options->key_json;
    if (*json)
        return STATUS_OK;
    if (options->key_file)
        return sign_in_read_file(json, options->key_file, "the service account's file", arena, error);
    const char *home = getenv("HOME"), *folder = getenv("CLOUDSDK_CONFIG");
    const char *path = arena_printf(arena, "%s%s/application_default_credentials.json",
                                    folder ? folder
                                    : home ? home
                                           : "",
                                    folder ? "" : "/.config/gcloud");
    NEED(path, arena, error);
    Text text = {0};
    Status status = store_read_all(store_local(), path, &text, arena, error);
    *json = status ? NULL : text.data;
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* A key for an emulator names it. One that can't be read is reported if it comes to be used. */
Status google_settle_options(Bucket *bucket, Error *error)
{
    StorageOptions *options = &bucket->options;
    const char *json = NULL;
    StringMap key;
    if (options->endpoint || !(options->key_json || options->key_file) ||
        read_key(&json, options, bucket->arena, error))
        return STATUS_OK;
    TRY(sign_in_parse(&key, text_of(json), bucket->arena, error));
    options->endpoint = string_map_get(&key, "gcs_base_url");
    return STATUS_OK;
}

static const char *member_or(const StringMap *key, const char *name, const char *otherwise)
{
    const char *value = string_map_get(key, name);
    return value ? value : otherwise;
}

static Status need_members(SignIn *sign_in, const StringMap *key, const char *first, const char *second)
{
    if (string_map_get(key, first) && string_map_get(key, second))
        return STATUS_OK;
    return FAIL(sign_in->error, STATUS_INVALID, "the Google key lacks %s or %s; download or create it again", first,
                second);
}

static Status append_base64url(Buffer *out, Text bytes, Arena *arena, Error *error)
{
    const char *text = base64_of(bytes, arena);
    NEED(text, arena, error);
    for (; *text && *text != '='; text++)
        buffer_append_byte(out, *text == '+' ? '-' : *text == '/' ? '_' : *text);
    return buffer_check(out, error);
}

static Status append_rsa_signature(Buffer *token, const char *pem, Arena *arena, Error *error)
{
    unsigned char signature[1024];
    size_t size = sizeof signature;
    BIO *input = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = input ? PEM_read_bio_PrivateKey(input, NULL, NULL, "") : NULL;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_signed = key && context && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
                     EVP_DigestSign(context, signature, &size, (const unsigned char *)token->data, token->size) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(input);
    if (!is_signed)
        return FAIL(error, STATUS_INVALID, "the service account's private_key is not an RSA key; download it again");
    buffer_append_byte(token, '.');
    return append_base64url(token, (Text){(const char *)signature, size}, arena, error);
}

static Status use_service_account(SignIn *sign_in, const StringMap *key, const char *scope)
{
    TRY(need_members(sign_in, key, "client_email", "private_key"));
    const char *email = string_map_get(key, "client_email"), *pem = string_map_get(key, "private_key");
    const char *url = member_or(key, "token_uri", "https://oauth2.googleapis.com/token");
    Arena *arena = sign_in->arena;
    Error *error = sign_in->error;
    Buffer *claims = NULL, *token = NULL;
    Text assertion;
    TRY(buffer_in(&claims, arena, error));
    TRY(buffer_in(&token, arena, error));
    json_open(claims, NULL, '{');
    json_put_string(claims, "iss", email);
    json_put_string(claims, "scope", scope);
    json_put_string(claims, "aud", url);
    json_put_int64(claims, "iat", clock_now_ms() / 1000);
    json_put_int64(claims, "exp", clock_now_ms() / 1000 + 600);
    json_close(claims, '}');
    TRY(buffer_check(claims, error));
    TRY(append_base64url(token, text_of("{\"alg\":\"RS256\",\"typ\":\"JWT\"}"), arena, error));
    buffer_append_byte(token, '.');
    TRY(append_base64url(token, buffer_view(claims), arena, error));
    TRY(append_rsa_signature(token, pem, arena, error));
    TRY(buffer_take_text(token, &assertion, arena, error));
    const char *way = arena_printf(arena, "the service account %s", email);
    NEED(way, arena, error);
    return sign_in_post_for_token(
        sign_in, way, url,
        PAIRS({"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"}, {"assertion", assertion.data}));
}

static Status use_login(SignIn *sign_in, const StringMap *key)
{
    TRY(need_members(sign_in, key, "refresh_token", "client_id"));
    return sign_in_post_for_token(sign_in, "the login of gcloud auth application-default login",
                                  member_or(key, "token_uri", "https://oauth2.googleapis.com/token"),
                                  PAIRS({"grant_type", "refresh_token"},
                                        {"client_id", string_map_get(key, "client_id")},
                                        {"client_secret", string_map_get(key, "client_secret")},
                                        {"refresh_token", string_map_get(key, "refresh_token")}));
}

/* What another provider, such as Kubernetes or a CI service, says about who this is. */
static Status read_subject_token(const char **out, SignIn *sign_in, const StringMap *key)
{
    StringMap source, headers, format, members;
    TRY(sign_in_parse_member(&source, sign_in, key, "credential_source"));
    const char *file = string_map_get(&source, "file"), *url = string_map_get(&source, "url");
    if (string_map_get(&source, "environment_id") || (!file && !url))
        return FAIL(sign_in->error, STATUS_UNSUPPORTED,
                    "an external account's credential_source must be a file or a URL, not AWS, a program or a "
                    "certificate. Give a bearer_token, or a credentials callback, instead");
    if (file) {
        TRY(sign_in_read_file(out, file, "the external account's token file", sign_in->arena, sign_in->error));
    } else {
        Text reply;
        TRY(sign_in_parse_member(&headers, sign_in, &source, "headers"));
        Exchange exchange = sign_in_get(sign_in, url, (StringMap){0}, headers);
        exchange.is_local = text_starts_with(text_of(url), "http://");
        TRY_IN(sign_in_ask(&reply, sign_in, exchange), sign_in->error, "with an external account");
        *out = reply.data;
    }
    TRY(sign_in_parse_member(&format, sign_in, &source, "format"));
    if (!option_is(string_map_get(&format, "type"), "json"))
        return STATUS_OK;
    TRY(sign_in_parse(&members, text_of(*out), sign_in->arena, sign_in->error));
    if ((*out = string_map_get(&members, member_or(&format, "subject_token_field_name", ""))))
        return STATUS_OK;
    return FAIL(sign_in->error, STATUS_INVALID,
                "the external account's token source lacks the subject_token_field_name of its format; correct that");
}

static Status use_external_account(SignIn *sign_in, const StringMap *key, const char *scope)
{
    const char *subject = NULL, *project = string_map_get(key, "workforce_pool_user_project"), *options = NULL;
    TRY(need_members(sign_in, key, "audience", "subject_token_type"));
    TRY(read_subject_token(&subject, sign_in, key));
    if (project) {
        TRY(json_format_string(&project, project, sign_in->arena, sign_in->error));
        NEED(options = arena_printf(sign_in->arena, "{\"userProject\":%s}", project), sign_in->arena, sign_in->error);
    }
    return sign_in_post_for_token(
        sign_in, "an external account", member_or(key, "token_url", "https://sts.googleapis.com/v1/token"),
        PAIRS({"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
              {"audience", string_map_get(key, "audience")}, {"scope", scope},
              {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"}, {"subject_token", subject},
              {"subject_token_type", string_map_get(key, "subject_token_type")}, {"options", options}));
}

/* Trades the token found so far for a service account's. */
static Status impersonate(SignIn *sign_in, const char *url, const StringMap *key)
{
    Arena *arena = sign_in->arena;
    const char *way = arena_printf(arena, "%s, as a service account", sign_in->found.way);
    const char *bearer = arena_printf(arena, "Bearer %s", sign_in->found.token);
    const char *body =
        arena_printf(arena, "{\"scope\":[\"" STORAGE_SCOPE "\"],\"delegates\":%s}", member_or(key, "delegates", "[]"));
    NEED(way && bearer && body, arena, sign_in->error);
    Exchange exchange = {.method = "POST",
                         .url = url,
                         .headers = PAIRS({"authorization", bearer}, {"content-type", "application/json"}),
                         .body = text_of(body)};
    Text reply;
    StringMap members;
    TRY_IN(sign_in_ask(&reply, sign_in, exchange), sign_in->error, "with %s", way);
    TRY(sign_in_parse(&members, reply, arena, sign_in->error));
    return sign_in_take_token(sign_in, way, string_map_get(&members, "accessToken"),
                              http_time_ms(string_map_get(&members, "expireTime")));
}

static Status use_key(SignIn *sign_in, const StringMap *key, const char *scope)
{
    const char *type = member_or(key, "type", "service_account");
    if (!key->count)
        return FAIL(sign_in->error, STATUS_INVALID, "the Google key is no JSON object; download or create it again");
    if (option_is(type, "service_account"))
        return use_service_account(sign_in, key, scope);
    if (option_is(type, "authorized_user"))
        return use_login(sign_in, key);
    if (option_is(type, "external_account"))
        return use_external_account(sign_in, key, scope);
    return FAIL(sign_in->error, STATUS_UNSUPPORTED,
                "a Google key of the type %.60s is not supported. Give the bearer_token that gcloud auth "
                "print-access-token prints",
                type);
}

static Status ask_instance(SignIn *sign_in)
{
    const char *url = sign_in_instance_url(sign_in, "/computeMetadata/v1/instance/service-accounts/default/token");
    Exchange exchange = sign_in_get(sign_in, url, (StringMap){0}, PAIRS({"metadata-flavor", "Google"}));
    exchange.is_local = true;
    return sign_in_ask_token(sign_in, "the instance's service account", exchange);
}

Status sign_in_to_google(SignIn *sign_in)
{
    const char *json = NULL;
    StringMap key, source;
    TRY(sign_in_take_plain(sign_in, sign_in->options));
    if (sign_in_is_done(sign_in))
        return STATUS_OK;
    if (option_is_on(sign_in->options->instance_metadata))
        return ask_instance(sign_in);
    TRY(read_key(&json, sign_in->options, sign_in->arena, sign_in->error));
    if (!json)
        return STATUS_OK;
    TRY(sign_in_parse(&key, text_of(json), sign_in->arena, sign_in->error));
    if (option_is_on(string_map_get(&key, "disable_oauth"))) {
        sign_in->found.way = "no credentials, as the key's disable_oauth asks";
        return STATUS_OK;
    }
    const char *url = string_map_get(&key, "service_account_impersonation_url");
    if (!url)
        return use_key(sign_in, &key, STORAGE_SCOPE);
    TRY(sign_in_parse_member(&source, sign_in, &key, "source_credentials"));
    TRY(use_key(sign_in, source.count ? &source : &key, CLOUD_SCOPE));
    return impersonate(sign_in, url, &key);
}
