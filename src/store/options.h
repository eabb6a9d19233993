/* Storage options, under the names that delta-rs gives them. Names match without case. */
#pragma once

#include "base/json.h"

/* The last is no bucket's: it is for the options of a FUSE mount. */
typedef enum { CLOUD_S3, CLOUD_AZURE, CLOUD_GCS, CLOUD_MOUNT } Cloud;

typedef struct {
    const char *endpoint, *region, *account, *allow_http, *virtual_hosted, *use_fabric, *certificates;
    const char *timeout, *connect_timeout, *max_retries;
    const char *credentials_file, *config_file, *session_name, *sts_endpoint, *authority_host, *metadata_endpoint;
    const char *client_id, *tenant_id;
    /* Ways to sign in */
    const char *key_id, *secret, *token, *sas, *client_secret, *profile, *token_file, *role;
    const char *key_file, *key_json, *anonymous, *instance_metadata;
    const char *allow_unsafe_rename, *assume_no_shortcuts, *locking_provider;
    const char *lock_option; /* the name, not the value, of an option that only a DynamoDB lock has a use for */
    const char *disable_bulk_delete;
    const char *ignored;
} StorageOptions;

/* Fails for an unknown name or a value of the wrong kind, without repeating the value. `value` may be NULL. */
MUST_CHECK Status storage_option_check(const char *name, const char *value, Error *error);
bool storage_option_is_secret(const char *name);

/* Copies a cloud's options from `given`, and with `use_environment` the rest from variables such as AWS_REGION.
 * If `given` has a way to sign in, none is taken from the environment.
 */
MUST_CHECK Status storage_options_read(StorageOptions *out, Cloud cloud, const StringMap *given, bool use_environment,
                                       Arena *arena, Error *error);

/* The other way round, but without those that have to do with signing in or name a file of this machine. */
MUST_CHECK Status storage_options_list(StringMap *out, Cloud cloud, const StorageOptions *options, Arena *arena,
                                       Error *error);

/* These take a member of StorageOptions, which may be NULL. */
bool option_is_on(const char *value);
int64_t option_ms(const char *value, int64_t default_ms);
