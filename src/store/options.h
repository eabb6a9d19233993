/* Storage options, under the names that delta-rs gives them. Names match without case. */
#pragma once

#include "base/json.h"

/* The last is no bucket's: it is for the options of a FUSE mount. */
typedef enum { CLOUD_S3, CLOUD_AZURE, CLOUD_GCS, CLOUD_MOUNT } Cloud;

/* By the scheme of a path in a bucket. */
Cloud cloud_of_path(const char *path);

/* option_rules.c has the names of each. */
typedef struct {
    /* Where the store is */
    const char *endpoint, *region, *account, *virtual_hosted, *addressing_style, *use_fabric;
    const char *use_emulator, *emulator_url;
    /* Connections and retries */
    const char *allow_http, *certificates, *given_certificates, *no_system_certificates, *user_agent;
    const char *proxy_url, *proxy_excludes, *proxy_certificate;
    const char *timeout, *read_timeout, *connect_timeout, *max_concurrency;
    const char *max_retries, *retry_timeout, *first_pause, *most_pause, *pause_factor;
    /* What requests carry */
    const char *encryption, *kms_key, *bucket_key, *customer_key;
    const char *checksum, *unsigned_payload, *request_payer, *content_type, *disable_bulk_delete;
    /* Signing in, anywhere */
    const char *secret, *token, *token_file, *anonymous;
    const char *instance_metadata, *metadata_endpoint, *instance_endpoint;
    /* On AWS. `role` is a web identity's, and `assumed_role` is taken on after signing in by any way. */
    const char *key_id, *profile, *credentials_file, *config_file, *imds_v1;
    const char *role, *given_role, *assumed_role, *session_name, *sts_endpoint, *sso_endpoint;
    const char *container_path, *container_url, *container_token, *container_token_file;
    /* On Azure */
    const char *sas, *client_id, *client_secret, *tenant_id, *authority_host, *credential_type, *use_cli;
    const char *identity_endpoint, *identity_header, *object_id, *resource_id, *given_identity;
    const char *fabric_url, *fabric_host, *fabric_token, *fabric_cluster;
    /* On Google */
    const char *key_file, *key_json;
    /* Safety */
    const char *allow_unsafe_rename, *assume_no_shortcuts, *locking_provider;
    const char *lock_option; /* the name, not the value, of an option that only a DynamoDB lock has a use for */

    const char *unused;      /* the value of any option that makes no difference to Shoal */
    const char *trusted_pem; /* no option: http_settle_options makes it */
    bool gives_way;          /* to sign in, apart from the environment */
} StorageOptions;

/* Fails for an unknown name, a value of the wrong kind, and one that Shoal can't honour, without repeating the value.
 * `value` may be NULL.
 */
MUST_CHECK Status storage_option_check(const char *name, const char *value, Error *error);
bool storage_option_is_secret(const char *name);

/* Copies a cloud's options from `given`, and with `use_environment` the rest from variables such as AWS_REGION.
 * If `given` has a way to sign in, none is taken from the environment.
 */
MUST_CHECK Status storage_options_read(StorageOptions *out, Cloud cloud, const StringMap *given, bool use_environment,
                                       Arena *arena, Error *error);
/* The other way round, for another machine: without those for signing in, and the environment's file names. */
MUST_CHECK Status storage_options_list(StringMap *out, Cloud cloud, const StorageOptions *options, Arena *arena,
                                       Error *error);

/* These take a member of StorageOptions, which may be NULL. An option that is not set is neither on nor off. */
bool option_is_on(const char *value);
bool option_is_off(const char *value);
bool option_is(const char *value, const char *word);
int64_t option_ms(const char *value, int64_t default_ms);
double option_number(const char *value, double default_value);
