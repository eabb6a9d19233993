/* Signing in to AWS has two steps. The first finds keys: given ones, a web identity's, the instance's, a profile's or
 * the container's. The second, if a role is named, trades them for that role's. A profile can itself name a role and
 * another profile to assume it from, so there the steps repeat.
 */
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/system.h"
#include "store/remote/aws_profile.h"
#include "store/remote/sign_in.h"
#include "store/remote/signature.h"
#include "store/remote/xml.h"

enum { MOST_CHAINED_PROFILES = 16 };

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

Status aws_settle_options(Bucket *bucket, Error *error)
{
    StorageOptions *options = &bucket->options;
    StringMap profile, services;
    /* The default profile's endpoint is not meant for keys that come from elsewhere. */
    bool has_other_way = options->key_id || options->token_file || option_is_on(options->instance_metadata) ||
                         options->gives_way || bucket->network->callback.call;
    bool is_in_use = options->profile || !has_other_way;
    if (options->region && !is_in_use)
        return STATUS_OK;
    TRY(aws_read_profile(&profile, options, either(options->profile, "default"), bucket->arena, error));
    options->region = either(options->region, string_map_get(&profile, "region"));
    if (!is_in_use || option_is_on(either(getenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"),
                                          string_map_get(&profile, "ignore_configured_endpoint_urls"))))
        return STATUS_OK;
    TRY(aws_read_section(&services, options, "services", string_map_get(&profile, "services"), bucket->arena, error));
    const char *endpoint =
        either(string_map_get(&services, "s3.endpoint_url"), string_map_get(&profile, "endpoint_url"));
    options->endpoint = either(options->endpoint, endpoint);
    options->sts_endpoint = either(options->sts_endpoint, string_map_get(&services, "sts.endpoint_url"));
    return STATUS_OK;
}

static Status take_keys(SignIn *sign_in, const char *way, const StringMap *members)
{
    NEED(way, sign_in->arena, sign_in->error);
    sign_in->found =
        (Credential){.way = way,
                     .key_id = string_map_get(members, "AccessKeyId"),
                     .secret = string_map_get(members, "SecretAccessKey"),
                     .token = either(string_map_get(members, "SessionToken"), string_map_get(members, "Token")),
                     .expires_ms = http_time_ms(string_map_get(members, "Expiration")),
                     .can_renew = true};
    if (sign_in->found.key_id && sign_in->found.secret)
        return STATUS_OK;
    return FAIL(sign_in->error, STATUS_IO,
                "the answer for %s has no AccessKeyId and SecretAccessKey. Check what was asked", way);
}

static Status ask_keys(SignIn *sign_in, const char *way, Exchange exchange)
{
    Text reply;
    StringMap members;
    TRY_IN(sign_in_ask(&reply, sign_in, exchange), sign_in->error, "with %s", way);
    TRY(sign_in_parse(&members, reply, sign_in->arena, sign_in->error));
    return take_keys(sign_in, way, &members);
}

/* Roles */

/* Not the bucket's, which S3 may correct: a renewal must go where the first request went, and be signed for it. */
static const char *sts_region(const SignIn *sign_in)
{
    return either(sign_in->options->region, AWS_DEFAULT_REGION);
}

/* Keys for a compatible store mean nothing to AWS, so its own endpoint is asked for their role. */
static const char *sts_url(SignIn *sign_in, bool has_keys)
{
    const char *endpoint = sign_in->options->endpoint, *region = sts_region(sign_in);
    if (sign_in->options->sts_endpoint)
        return sign_in->options->sts_endpoint;
    if (has_keys && endpoint && !url_find_in_host(endpoint, ".amazonaws."))
        return endpoint;
    return arena_printf(sign_in->arena, "https://sts.%s.%s", region, aws_domain(region));
}

/* With the web identity in `token_file`, or if that is NULL with the keys found so far. `profile` may be empty. */
static Status assume_role(SignIn *sign_in, const char *role, const char *token_file, const StringMap *profile)
{
    Arena *arena = sign_in->arena;
    Error *error = sign_in->error;
    const char *token = NULL;
    const char *name = either(string_map_get(profile, "role_session_name"), sign_in->options->session_name);
    if (token_file)
        TRY(sign_in_read_file(&token, token_file, "web_identity_token_file", arena, error));
    Exchange exchange =
        sign_in_post(sign_in, sts_url(sign_in, !token),
                     PAIRS({"Action", token ? "AssumeRoleWithWebIdentity" : "AssumeRole"}, {"Version", "2011-06-15"},
                           {"RoleArn", role}, {"RoleSessionName", either(name, "shoal")}, {"WebIdentityToken", token},
                           {"ExternalId", token ? NULL : string_map_get(profile, "external_id")},
                           {"DurationSeconds", string_map_get(profile, "duration_seconds")}));
    NEED(exchange.url, arena, error);
    Signer signer = {.cloud = CLOUD_S3,
                     .credential = &sign_in->found,
                     .service = "sts",
                     .region = sts_region(sign_in),
                     .signs_body = true,
                     .now_ms = clock_now_ms()};
    if (!token)
        TRY(signature_add(&exchange, (StringMap){0}, &signer, arena, error));
    const char *way = arena_printf(arena, "%s, as the role %s", token ? "a web identity" : sign_in->found.way, role);
    NEED(way, arena, error);
    Text reply;
    XmlElements elements;
    StringMap members = {0};
    TRY_IN(sign_in_ask(&reply, sign_in, exchange), error, "with %s", way);
    TRY(xml_parse(&elements, reply, arena, error));
    for (size_t i = 0; i < elements.count; i++)
        PUSH(members, arena, error, (StringPair){elements.items[i].name, elements.items[i].text});
    return take_keys(sign_in, way, &members);
}

/* Machines and containers */

static Exchange instance_exchange(SignIn *sign_in, const char *path, StringPair header)
{
    Exchange exchange =
        sign_in_get(sign_in, path ? sign_in_instance_url(sign_in, path) : NULL, (StringMap){0}, PAIRS(header));
    exchange.is_local = true;
    return exchange;
}

static Status ask_instance(SignIn *sign_in)
{
    static const char ROLES[] = "/latest/meta-data/iam/security-credentials/", WAY[] = "the instance's role";
    Text token = {0}, role;
    Exchange opening =
        instance_exchange(sign_in, "/latest/api/token", (StringPair){"x-aws-ec2-metadata-token-ttl-seconds", "600"});
    opening.method = "PUT";
    Status status = sign_in_ask(&token, sign_in, opening);
    bool lacks_version_2 = sign_in->reply_code >= 403 && sign_in->reply_code <= 405;
    if (!(lacks_version_2 && option_is_on(sign_in->options->imds_v1)))
        TRY_IN(status, sign_in->error, "with %s", WAY);
    StringPair header = {"x-aws-ec2-metadata-token", status ? NULL : token.data};
    TRY_IN(sign_in_ask(&role, sign_in, instance_exchange(sign_in, ROLES, header)), sign_in->error, "with %s", WAY);
    const char *path = arena_printf(sign_in->arena, "%s%.*s", ROLES, TEXT_ARG(text_trim(role)));
    return ask_keys(sign_in, WAY, instance_exchange(sign_in, path, header));
}

/* ECS gives a path, and EKS Pod Identity a URL and a file whose token it replaces now and then. */
static Status ask_container(SignIn *sign_in)
{
    const StorageOptions *options = sign_in->options;
    const char *url = options->container_url, *token = options->container_token;
    if (options->container_path) {
        if (*options->container_path != '/')
            return FAIL(sign_in->error, STATUS_INVALID, "container_credentials_relative_uri must begin with a slash");
        url = arena_printf(sign_in->arena, "%s%s", either(options->metadata_endpoint, "http://169.254.170.2"),
                           options->container_path);
    } else if (!url) {
        return STATUS_OK;
    } else if (!aws_is_container_url(url)) {
        return FAIL(sign_in->error, STATUS_INVALID,
                    "container_credentials_full_uri must begin with https://, or name this machine or the agent of ECS "
                    "or EKS");
    }
    if (options->container_token_file)
        TRY(sign_in_read_file(&token, options->container_token_file, "container_authorization_token_file",
                              sign_in->arena, sign_in->error));
    Exchange exchange = sign_in_get(sign_in, url, (StringMap){0}, PAIRS({"authorization", token}));
    exchange.is_local = true;
    return ask_keys(sign_in, "the container's role", exchange);
}

/* Profiles */

static void append_shell_word(Buffer *out, const char *before, const char *word)
{
    buffer_printf(out, "%s'", before);
    for (; *word; word++) {
        if (*word == '\'')
            buffer_append_string(out, "'\\'");
        buffer_append_byte(out, *word);
    }
    buffer_append_string(out, "' ");
}

/* Renewing a login replaces the tokens in the AWS CLI's cache, so it is left to the CLI. */
static Status ask_cli(SignIn *sign_in, const char *name, const char *way, const char *login)
{
    Buffer *command = NULL;
    Text text;
    StringMap members;
    TRY(buffer_in(&command, sign_in->arena, sign_in->error));
    if (sign_in->options->config_file)
        append_shell_word(command, "AWS_CONFIG_FILE=", sign_in->options->config_file);
    append_shell_word(command, "aws configure export-credentials --profile=", name);
    buffer_append_string(command, "</dev/null 2>/dev/null");
    TRY(buffer_take_text(command, &text, sign_in->arena, sign_in->error));
    const char *failure = arena_printf(
        sign_in->arena, "%s is not logged in, and the AWS CLI couldn't renew its login. Run aws %s --profile %s", way,
        login, name);
    TRY(sign_in_run(&members, sign_in, text.data, failure));
    return take_keys(sign_in, way, &members);
}

/* The token that `aws sso login` left, or NULL if there is none that still holds. */
static Status read_sso_token(const char **out, SignIn *sign_in, const char *session)
{
    unsigned char digest[SHA_DIGEST_LENGTH];
    char hex[2 * sizeof digest + 1];
    SHA1((const unsigned char *)session, strlen(session), digest);
    for (size_t i = 0; i < sizeof digest; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    const char *folder = aws_home_path("sso/cache", sign_in->arena), *json = NULL;
    const char *path = folder ? arena_printf(sign_in->arena, "%s/%s.json", folder, hex) : NULL;
    NEED(path, sign_in->arena, sign_in->error);
    StringMap cached = {0};
    if (!sign_in_read_file(&json, path, "the login", sign_in->arena, sign_in->error))
        TRY(sign_in_parse(&cached, text_of(json), sign_in->arena, sign_in->error));
    bool holds = http_time_ms(string_map_get(&cached, "expiresAt")) > clock_now_ms() + 60000;
    *out = holds ? string_map_get(&cached, "accessToken") : NULL;
    return STATUS_OK;
}

static Status use_sso(SignIn *sign_in, const char *name, const char *way, const StringMap *profile)
{
    Arena *arena = sign_in->arena;
    StringMap section, members, keys;
    const char *session = string_map_get(profile, "sso_session"), *token = NULL;
    TRY(aws_read_section(&section, sign_in->options, "sso-session", session, arena, sign_in->error));
    session = either(session, string_map_get(profile, "sso_start_url"));
    const char *region = either(string_map_get(&section, "sso_region"), string_map_get(profile, "sso_region"));
    const char *account = string_map_get(profile, "sso_account_id");
    if (!session || !region || !account)
        return FAIL(sign_in->error, STATUS_INVALID,
                    "%s lacks its sso_session, sso_region or sso_account_id. Run aws configure sso", way);
    TRY(read_sso_token(&token, sign_in, session));
    if (!token)
        return ask_cli(sign_in, name, way, "sso login");
    const char *host = either(sign_in->options->sso_endpoint,
                              arena_printf(arena, "https://portal.sso.%s.%s", region, aws_domain(region)));
    Exchange exchange =
        sign_in_get(sign_in, host ? arena_printf(arena, "%s/federation/credentials", host) : NULL,
                    PAIRS({"account_id", account}, {"role_name", string_map_get(profile, "sso_role_name")}),
                    PAIRS({"x-amz-sso_bearer_token", token}));
    Text reply;
    TRY_IN(sign_in_ask(&reply, sign_in, exchange), sign_in->error, "with %s, which may need aws sso login", way);
    TRY(sign_in_parse(&members, reply, arena, sign_in->error));
    TRY(sign_in_parse_member(&keys, sign_in, &members, "roleCredentials"));
    TRY(take_keys(sign_in, way,
                  &PAIRS({"AccessKeyId", string_map_get(&keys, "accessKeyId")},
                         {"SecretAccessKey", string_map_get(&keys, "secretAccessKey")},
                         {"SessionToken", string_map_get(&keys, "sessionToken")})));
    sign_in->found.expires_ms = (int64_t)option_number(string_map_get(&keys, "expiration"), 0);
    return STATUS_OK;
}

static Status use_credential_source(SignIn *sign_in, const char *source)
{
    StorageOptions environment;
    if (option_is(source, "Ec2InstanceMetadata"))
        return ask_instance(sign_in);
    if (option_is(source, "EcsContainer"))
        return ask_container(sign_in);
    if (!option_is(source, "Environment"))
        return STATUS_OK;
    TRY(storage_options_read(&environment, CLOUD_S3, &(StringMap){0}, true, sign_in->arena, sign_in->error));
    return sign_in_take_plain(sign_in, &environment);
}

/* `depth` counts the profiles that led here. A profile that another assumes its role from must have credentials. */
static Status use_profile(SignIn *sign_in, const char *name, size_t depth)
{
    Error *error = sign_in->error;
    StringMap profile, members;
    const char *way = arena_printf(sign_in->arena, "the AWS profile %s", name);
    NEED(way, sign_in->arena, error);
    TRY(aws_read_profile(&profile, sign_in->options, name, sign_in->arena, error));
    Credential keys = {.way = way,
                       .key_id = string_map_get(&profile, "aws_access_key_id"),
                       .secret = string_map_get(&profile, "aws_secret_access_key"),
                       .token = string_map_get(&profile, "aws_session_token"),
                       .can_renew = true};
    const char *role = string_map_get(&profile, "role_arn"), *source = string_map_get(&profile, "source_profile");
    const char *token_file = string_map_get(&profile, "web_identity_token_file");
    bool has_sso = string_map_get(&profile, "sso_role_name"); /* keys beside it are some tool's old copy */
    if (keys.key_id && keys.secret && !has_sso && (depth || !role)) {
        sign_in->found = keys;
        return STATUS_OK;
    }
    if (role && token_file)
        return assume_role(sign_in, role, token_file, &profile);
    if (role && string_map_get(&profile, "mfa_serial"))
        return FAIL(error, STATUS_UNSUPPORTED,
                    "%s needs an MFA code, which Shoal can't ask for. Export its keys first, with aws configure "
                    "export-credentials --profile %s --format env",
                    way, name);
    if (role && depth == MOST_CHAINED_PROFILES)
        return FAIL(error, STATUS_INVALID, "the source_profile of %s leads round in a circle; correct it", way);
    if (role) {
        TRY(source ? use_profile(sign_in, source, depth + 1)
                   : use_credential_source(sign_in, string_map_get(&profile, "credential_source")));
        if (!sign_in_is_done(sign_in))
            return FAIL(error, STATUS_INVALID,
                        "%s has no credentials to assume its role with. Check its source_profile or credential_source",
                        way);
        return assume_role(sign_in, role, NULL, &profile);
    }
    if (has_sso)
        return use_sso(sign_in, name, way, &profile);
    if (string_map_get(&profile, "login_session"))
        return ask_cli(sign_in, name, way, "login");
    const char *command = string_map_get(&profile, "credential_process"); /* the user's own */
    if (!command)
        return STATUS_OK;
    TRY(sign_in_run(&members, sign_in, command, "the profile's credential_process failed; run it by hand to see why"));
    return take_keys(sign_in, way, &members);
}

static Status find_keys(SignIn *sign_in)
{
    const StorageOptions *options = sign_in->options;
    if (option_is_on(options->instance_metadata))
        return ask_instance(sign_in);
    bool is_container_given = options->gives_way && (options->container_path || options->container_url);
    if (options->profile || !is_container_given)
        TRY(use_profile(sign_in, either(options->profile, "default"), 0));
    if (sign_in_is_done(sign_in))
        return STATUS_OK;
    if (options->profile)
        return FAIL(sign_in->error, STATUS_INVALID, "the profile %s is missing, or has no credentials",
                    options->profile);
    return ask_container(sign_in);
}

/* As in AWS's own libraries, the variable AWS_ROLE_ARN goes only with a web identity. EKS sets it in every pod. */
Status sign_in_to_aws(SignIn *sign_in)
{
    const StorageOptions *options = sign_in->options;
    const char *role = either(options->assumed_role, options->given_role);
    const StringMap no_profile = {0};
    TRY(sign_in_take_plain(sign_in, options));
    if (!sign_in_is_done(sign_in) && options->token_file && (options->role || role)) {
        TRY(assume_role(sign_in, either(options->role, role), options->token_file, &no_profile));
        role = options->role ? options->assumed_role : NULL;
    }
    if (!sign_in_is_done(sign_in))
        TRY(find_keys(sign_in));
    return role && sign_in_is_done(sign_in) ? assume_role(sign_in, role, NULL, &no_profile) : STATUS_OK;
}
