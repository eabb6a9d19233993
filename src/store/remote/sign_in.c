#include "store/remote/sign_in.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/system.h"
#include "store/remote/signature.h"
#include "store/remote/xml.h"

enum { ASK_TRIES = 3, MOST_OUTPUT_BYTES = 64 << 10 };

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

Status sign_in_parse_member(StringMap *out, SignIn *sign_in, const StringMap *members, const char *name)
{
    const char *json = string_map_get(members, name);
    return sign_in_parse(out, text_of(json ? json : ""), sign_in->arena, sign_in->error);
}

Status sign_in_run(StringMap *out, SignIn *sign_in, const char *command, const char *failure)
{
    char *output = NULL;
    NEED(command && failure, sign_in->arena, sign_in->error);
    ALLOC(output, MOST_OUTPUT_BYTES, sign_in->arena, sign_in->error);
    FILE *process = popen(command, "re");
    size_t size = process ? fread(output, 1, MOST_OUTPUT_BYTES, process) : 0;
    if (!process || pclose(process) > 0)
        return FAIL(sign_in->error, STATUS_IO, "%s", failure);
    return sign_in_parse(out, (Text){output, size}, sign_in->arena, sign_in->error);
}

int64_t sign_in_seconds_ms(const char *seconds)
{
    return seconds ? CLAMP(strtoll(seconds, NULL, 10), 1, INT64_MAX / 4000) * 1000 : 0;
}

int64_t sign_in_token_end_ms(const char *token, Arena *arena)
{
    const char *dot = strchr(token, '.');
    StringMap claims;
    Error ignored;
    if (!dot || sign_in_parse(&claims, base64_decode((Text){dot + 1, strcspn(dot + 1, ".")}, arena), arena, &ignored))
        return 0;
    return sign_in_seconds_ms(string_map_get(&claims, "exp"));
}

/* `start` and then the pairs that have a value; NULL when out of memory. */
static const char *with_pairs(const char *start, const char *separator, StringMap pairs, Arena *arena)
{
    Buffer *text = NULL;
    Text whole;
    Error ignored;
    if (!start || buffer_in(&text, arena, &ignored))
        return NULL;
    buffer_append_string(text, start);
    for (size_t i = 0; i < pairs.count; i++) {
        if (!pairs.items[i].value)
            continue;
        buffer_append_string(text, separator);
        url_append_query(text, &PAIRS(pairs.items[i]));
        separator = "&";
    }
    return buffer_take_text(text, &whole, arena, &ignored) ? NULL : whole.data;
}

Exchange sign_in_get(SignIn *sign_in, const char *url, StringMap query, StringMap headers)
{
    Exchange exchange = {.method = "GET",
                         .url = with_pairs(url, url && strchr(url, '?') ? "&" : "?", query, sign_in->arena)};
    for (size_t i = 0; i < headers.count; i++)
        if (headers.items[i].value && string_map_set(&exchange.headers, headers.items[i].key, headers.items[i].value,
                                                     sign_in->arena, sign_in->error))
            exchange.url = NULL;
    return exchange;
}

Exchange sign_in_post(SignIn *sign_in, const char *url, StringMap form)
{
    const char *body = with_pairs("", "", form, sign_in->arena);
    Exchange exchange = sign_in_get(sign_in, body ? url : NULL, (StringMap){0},
                                    PAIRS({"content-type", "application/x-www-form-urlencoded"}));
    exchange.method = "POST";
    exchange.body = text_of(body ? body : "");
    return exchange;
}

const char *sign_in_instance_url(SignIn *sign_in, const char *path)
{
    const StorageOptions *options = sign_in->options;
    const char *host = options->metadata_endpoint   ? options->metadata_endpoint
                       : options->instance_endpoint ? options->instance_endpoint
                                                    : "169.254.169.254";
    return arena_printf(sign_in->arena, "%s%s%s", strstr(host, "://") ? "" : "http://", host,
                        path + text_ends_with(text_of(host), "/"));
}

/* The service's own name for what went wrong. Its longer message is left out, since that may repeat a secret. */
static Status find_fault(const char **out, SignIn *sign_in, Text body)
{
    StringMap members, details;
    TRY(sign_in_parse(&members, body, sign_in->arena, sign_in->error));
    TRY(sign_in_parse_member(&details, sign_in, &members, "error"));
    *out = details.count   ? string_map_get(&details, "status")
           : members.count ? string_map_get(&members, "error")
                           : xml_find(body, "Code", sign_in->arena);
    return STATUS_OK;
}

Status sign_in_ask(Text *out, SignIn *sign_in, Exchange exchange)
{
    Error *error = sign_in->error;
    NEED(exchange.url, sign_in->arena, error);
    Reply reply;
    /* A renewal outlasts a cancel, since a commit or clearing up may be waiting for it. */
    exchange.stops = sign_in->bucket->credential ? NULL : &sign_in->bucket->network->runtime->cancelled;
    for (int tries = 1;; tries++) {
        Status status =
            http_send(&reply, sign_in->bucket->network->http, sign_in->options, &exchange, sign_in->arena, error);
        sign_in->reply_code = reply.code;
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
    const char *fault = NULL;
    TRY(find_fault(&fault, sign_in, reply.body));
    return FAIL(error, STATUS_IO, "%.*s answered HTTP %ld%s%.60s. %s", TEXT_ARG(url_host(exchange.url)), reply.code,
                fault ? " " : "", fault ? fault : "",
                reply.code >= 500 || reply.code == 429 ? "Try again later" : "Check the credentials");
}

Status sign_in_take_plain(SignIn *sign_in, const StorageOptions *options)
{
    Credential *found = &sign_in->found;
    if (sign_in->bucket->cloud == CLOUD_S3) {
        if (!options->key_id != !options->secret)
            return FAIL(sign_in->error, STATUS_INVALID, "give both access_key_id and secret_access_key");
        if (options->secret)
            *found = (Credential){
                .way = "an access key", .key_id = options->key_id, .secret = options->secret, .token = options->token};
    } else if (options->token) {
        *found = (Credential){.way = "a bearer token",
                              .token = options->token,
                              .expires_ms = sign_in_token_end_ms(options->token, sign_in->arena)};
    } else if (options->secret) {
        *found = (Credential){.way = "an account key", .secret = options->secret};
    } else if (options->sas) {
        *found = (Credential){.way = "a SAS token", .sas = options->sas};
    }
    return STATUS_OK;
}

Status sign_in_take_token(SignIn *sign_in, const char *way, const char *token, int64_t expires_ms)
{
    if (!token || !*token)
        return FAIL(sign_in->error, STATUS_IO, "the answer for %s has no token. Check the address that was asked", way);
    sign_in->found = (Credential){.way = way,
                                  .token = token,
                                  .expires_ms = expires_ms ? expires_ms : sign_in_token_end_ms(token, sign_in->arena),
                                  .can_renew = true};
    return STATUS_OK;
}

Status sign_in_ask_token(SignIn *sign_in, const char *way, Exchange exchange)
{
    Text reply;
    StringMap members;
    TRY_IN(sign_in_ask(&reply, sign_in, exchange), sign_in->error, "with %s", way);
    TRY(sign_in_parse(&members, reply, sign_in->arena, sign_in->error));
    /* Azure's managed identities give expires_on. Where they give expires_in too, it can be a cached token's. */
    int64_t end_s = 0, life_ms = sign_in_seconds_ms(string_map_get(&members, "expires_in"));
    const char *end = string_map_get(&members, "expires_on");
    int64_t expires_ms = end && parse_int64(text_of(end), &end_s) ? sign_in_seconds_ms(end)
                         : life_ms                                ? clock_now_ms() + life_ms
                                                                  : 0;
    return sign_in_take_token(sign_in, way, string_map_get(&members, "access_token"), expires_ms);
}

Status sign_in_post_for_token(SignIn *sign_in, const char *way, const char *url, StringMap form)
{
    return sign_in_ask_token(sign_in, way, sign_in_post(sign_in, url, form));
}
