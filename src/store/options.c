#include "store/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum {
    SIGNS_IN = 1,
    SECRET = 2,
    FLAG = 4,
    DURATION = 8,
    COUNT = 16,
    NAME_ONLY = 32,  /* its name is kept in place of its value */
    UNPREFIXED = 64, /* its variable in the environment has no prefix */
    NOT_LISTED = 256,
    GIVEN_ONLY = 128 /* it is not read from the environment */
};
enum { S3 = 1 << CLOUD_S3, AZURE = 1 << CLOUD_AZURE, GCS = 1 << CLOUD_GCS, ANY = S3 | AZURE | GCS };
enum { MOUNT = 1 << CLOUD_MOUNT };

/* Each name may also be written after one of its cloud's prefixes, and only so in the environment. */
static const char *const PREFIXES[][3] = {
    [CLOUD_S3] = {"", "aws_"},
    [CLOUD_AZURE] = {"", "azure_storage_", "azure_"},
    [CLOUD_GCS] = {"", "google_"},
    [CLOUD_MOUNT] = {"", "mount_"},
};

typedef struct {
    size_t offset;
    unsigned clouds, traits;
    const char *names[4];
} OptionRule;

#define OPTION(member) offsetof(StorageOptions, member)

static const OptionRule RULES[] = {
    {OPTION(endpoint), ANY, 0, {"endpoint_url_s3", "endpoint_url", "endpoint", "base_url"}},
    {OPTION(region), S3, 0, {"region", "default_region"}},
    {OPTION(account), AZURE, 0, {"account_name"}},
    {OPTION(allow_http), ANY, FLAG, {"allow_http"}},
    {OPTION(virtual_hosted), S3, FLAG, {"virtual_hosted_style_request"}},
    {OPTION(use_fabric), AZURE, FLAG, {"use_fabric_endpoint"}},
    {OPTION(certificates), ANY, 0, {"certificate_path", "ca_bundle"}},
    {OPTION(timeout), ANY, DURATION, {"timeout"}},
    {OPTION(connect_timeout), ANY, DURATION, {"connect_timeout"}},
    {OPTION(max_retries), ANY, COUNT, {"max_retries"}},
    {OPTION(disable_bulk_delete), S3, FLAG, {"disable_bulk_delete"}},
    {OPTION(credentials_file), S3, 0, {"shared_credentials_file"}},
    {OPTION(config_file), S3, 0, {"config_file"}},
    {OPTION(session_name), S3, 0, {"role_session_name"}},
    {OPTION(sts_endpoint), S3, 0, {"endpoint_url_sts"}},
    {OPTION(authority_host), AZURE, 0, {"authority_host"}},
    {OPTION(metadata_endpoint), ANY, 0, {"metadata_endpoint"}},
    {OPTION(client_id), AZURE, 0, {"client_id"}},
    {OPTION(tenant_id), AZURE, 0, {"tenant_id", "authority_id"}},
    {OPTION(key_id), S3, SIGNS_IN | SECRET, {"access_key_id"}},
    {OPTION(secret), S3, SIGNS_IN | SECRET, {"secret_access_key"}},
    {OPTION(secret), AZURE, SIGNS_IN | SECRET, {"account_key", "access_key", "master_key"}},
    {OPTION(token), S3, SIGNS_IN | SECRET, {"session_token", "token"}},
    {OPTION(token), AZURE | GCS, SIGNS_IN | SECRET, {"bearer_token", "token"}},
    {OPTION(sas), AZURE, SIGNS_IN | SECRET, {"sas_token", "sas_key"}},
    {OPTION(client_secret), AZURE, SIGNS_IN | SECRET, {"client_secret"}},
    {OPTION(profile), S3, SIGNS_IN, {"profile"}},
    {OPTION(token_file), S3, SIGNS_IN, {"web_identity_token_file"}},
    {OPTION(token_file), AZURE, SIGNS_IN, {"federated_token_file"}},
    {OPTION(role), S3, NOT_LISTED, {"role_arn"}},
    /* Secret, since people put the key itself here by mistake. */
    {OPTION(key_file), GCS, SIGNS_IN | SECRET, {"service_account", "service_account_path", "application_credentials"}},
    {OPTION(key_json), GCS, SIGNS_IN | SECRET, {"service_account_key"}},
    {OPTION(anonymous), ANY, SIGNS_IN | FLAG, {"skip_signature"}},
    {OPTION(instance_metadata), ANY, SIGNS_IN | FLAG, {"instance_metadata"}},
    {OPTION(allow_unsafe_rename), MOUNT, FLAG, {"allow_unsafe_rename"}},
    {OPTION(assume_no_shortcuts), AZURE | MOUNT, FLAG, {"assume_no_shortcuts"}},
    {OPTION(locking_provider), S3, 0, {"s3_locking_provider"}},
    {OPTION(lock_option), S3, NAME_ONLY | UNPREFIXED, {"DELTA_DYNAMO_BILLING_MODE"}},
    {OPTION(lock_option), S3, NAME_ONLY | UNPREFIXED, {"DELTA_DYNAMO_MAX_ELAPSED_REQUEST_TIME"}},
    {OPTION(lock_option), S3, NAME_ONLY | UNPREFIXED, {"DELTA_DYNAMO_TABLE_NAME"}},
    {OPTION(lock_option), S3, NAME_ONLY | UNPREFIXED, {"DYNAMO_LOCK_ADDITIONAL_TIME_TO_WAIT_MILLIS"}},
    {OPTION(lock_option), S3, NAME_ONLY | UNPREFIXED, {"DYNAMO_LOCK_LEASE_DURATION"}},
    {OPTION(lock_option), S3, NAME_ONLY | UNPREFIXED, {"DYNAMO_LOCK_OWNER_NAME"}},
    {OPTION(lock_option), S3, NAME_ONLY | UNPREFIXED, {"DYNAMO_LOCK_PARTITION_KEY_VALUE"}},
    {OPTION(lock_option), S3, NAME_ONLY | UNPREFIXED, {"DYNAMO_LOCK_REFRESH_PERIOD_MILLIS"}},
    {OPTION(lock_option), S3, NAME_ONLY | UNPREFIXED, {"DYNAMO_LOCK_TABLE_NAME"}},
    /* In the environment, these may be meant for any other use of DynamoDB. */
    {OPTION(lock_option), S3, NAME_ONLY | GIVEN_ONLY, {"AWS_ENDPOINT_URL_DYNAMODB"}},
    {OPTION(lock_option), S3, NAME_ONLY | GIVEN_ONLY, {"AWS_REGION_DYNAMODB"}},
    {OPTION(lock_option), S3, NAME_ONLY | GIVEN_ONLY | SECRET, {"AWS_ACCESS_KEY_ID_DYNAMODB"}},
    {OPTION(lock_option), S3, NAME_ONLY | GIVEN_ONLY | SECRET, {"AWS_SECRET_ACCESS_KEY_DYNAMODB"}},
    {OPTION(lock_option), S3, NAME_ONLY | GIVEN_ONLY | SECRET, {"AWS_SESSION_TOKEN_DYNAMODB"}},
    /* Commits are always conditional. */
    {OPTION(ignored), S3, 0, {"conditional_put", "s3_allow_unsafe_rename", "ec2_metadata_disabled"}},
};

static bool has_name(const OptionRule *rule, Cloud cloud, const char *name)
{
    for (size_t p = 0; rule->clouds & 1U << cloud && p < COUNT_OF(*PREFIXES) && PREFIXES[cloud][p]; p++) {
        size_t size = strlen(PREFIXES[cloud][p]);
        for (size_t i = 0; i < COUNT_OF(rule->names) && rule->names[i]; i++)
            if (!strncasecmp(name, PREFIXES[cloud][p], size) && !strcasecmp(name + size, rule->names[i]))
                return true;
    }
    return false;
}

static const OptionRule *find_rule(const char *name)
{
    for (const OptionRule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++)
        for (Cloud cloud = CLOUD_S3; cloud <= CLOUD_MOUNT; cloud++)
            if (has_name(rule, cloud, name))
                return rule;
    return NULL;
}

bool option_is_on(const char *value)
{
    bool is_on = false;
    return value && (!strcmp(value, "1") || (parse_bool(text_of(value), &is_on) && is_on));
}

/* "30", "30s", "500ms" or "2m"; 0 for anything else. */
int64_t option_ms(const char *value, int64_t default_ms)
{
    if (!value)
        return default_ms;
    char *unit = NULL;
    int64_t count = strtoll(value, &unit, 10);
    unit += strspn(unit, " ");
    int64_t unit_ms = !strcmp(unit, "ms") ? 1 : !*unit || *unit == 's' ? 1000 : *unit == 'm' ? 60000 : 0;
    return CLAMP(count, 0, INT32_MAX) * unit_ms;
}

static Status check_value(const OptionRule *rule, const char *name, const char *value, Error *error)
{
    bool flag = false;
    int64_t count = 0;
    if (rule->traits & FLAG && !parse_bool(text_of(value), &flag) && !parse_int64(text_of(value), &count))
        return FAIL(error, STATUS_INVALID, "the storage option %s takes true or false", name);
    if (rule->traits & DURATION && !option_ms(value, 0))
        return FAIL(error, STATUS_INVALID, "the storage option %s takes a time such as 30s or 500ms", name);
    if (rule->traits & COUNT && (!parse_int64(text_of(value), &count) || count < 0))
        return FAIL(error, STATUS_INVALID, "the storage option %s takes a whole number, at least 0", name);
    return STATUS_OK;
}

Status storage_option_check(const char *name, const char *value, Error *error)
{
    const OptionRule *rule = find_rule(name);
    if (!rule)
        return FAIL(error, STATUS_INVALID, "there is no storage option %.60s; docs/stores.md lists them", name);
    return value ? check_value(rule, name, value, error) : STATUS_OK;
}

bool storage_option_is_secret(const char *name)
{
    const OptionRule *rule = find_rule(name);
    return !rule || rule->traits & SECRET;
}

static const char *from_environment(const OptionRule *rule, Cloud cloud)
{
    if (rule->traits & GIVEN_ONLY)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(rule->names) && rule->names[i]; i++) {
        for (size_t p = rule->traits & UNPREFIXED ? 0 : 1; p < COUNT_OF(*PREFIXES) && PREFIXES[cloud][p]; p++) {
            char name[80];
            (void)snprintf(name, sizeof name, "%s%s", PREFIXES[cloud][p], rule->names[i]);
            for (char *at = name; *at; at++)
                *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
            const char *value = getenv(name);
            if (value && *value)
                return value;
        }
    }
    return NULL;
}

static const char *from_given(const OptionRule *rule, Cloud cloud, const StringMap *given)
{
    for (size_t i = given->count; i-- > 0;)
        if (given->items[i].value && *given->items[i].value && has_name(rule, cloud, given->items[i].key))
            return given->items[i].value;
    return NULL;
}

Status storage_options_read(StorageOptions *out, Cloud cloud, const StringMap *given, bool use_environment,
                            Arena *arena, Error *error)
{
    bool signs_in = false;
    *out = (StorageOptions){0};
    for (const OptionRule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++) {
        const char *value = from_given(rule, cloud, given);
        signs_in |= rule->traits & SIGNS_IN && value && (!(rule->traits & FLAG) || option_is_on(value));
    }
    for (const OptionRule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++) {
        const char *value = from_given(rule, cloud, given);
        if (!value && use_environment && rule->clouds & 1U << cloud && !(signs_in && rule->traits & SIGNS_IN))
            value = from_environment(rule, cloud);
        if (!value)
            continue;
        TRY(check_value(rule, rule->names[0], value, error));
        if (rule->traits & NAME_ONLY)
            value = rule->names[0];
        NEED(*(const char **)((char *)out + rule->offset) = arena_strdup(arena, value), arena, error);
    }
    return STATUS_OK;
}

Status storage_options_list(StringMap *out, Cloud cloud, const StorageOptions *options, Arena *arena, Error *error)
{
    *out = (StringMap){0};
    for (const OptionRule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++) {
        const char *value = *(const char *const *)((const char *)options + rule->offset);
        if (value && rule->clouds & 1U << cloud && !(rule->traits & (SIGNS_IN | NOT_LISTED | NAME_ONLY)))
            PUSH(*out, arena, error, (StringPair){rule->names[0], value});
    }
    return STATUS_OK;
}
