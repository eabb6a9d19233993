/* Every storage option of delta-rs, and of the object_store library that it uses. Each is honoured, or can make no
 * difference to Shoal, or is refused. Only those that are honoured are read from the environment, so a variable that is
 * meant for another program can't fail a statement for no purpose.
 */
#include "store/option_rules.h"

enum { S3 = 1 << CLOUD_S3, AZURE = 1 << CLOUD_AZURE, GCS = 1 << CLOUD_GCS, ANY = S3 | AZURE | GCS };
enum { MOUNT = 1 << CLOUD_MOUNT };
enum {
    SECRET = OPTION_SECRET,
    FLAG = OPTION_FLAG,
    DURATION = OPTION_DURATION,
    GIVEN_ONLY = OPTION_GIVEN_ONLY,
    PRIVATE = OPTION_PRIVATE,
    SIGNS_IN = OPTION_GIVES_WAY | OPTION_YIELDS | PRIVATE,
    /* A platform sets these. They are tried last, so they needn't yield, and another way may build on them. */
    SIGNS_IN_LAST = OPTION_GIVES_WAY | PRIVATE,
    LOCK = OPTION_NAME_ONLY | GIVEN_ONLY | PRIVATE,
};

#define RULE(member, of, with, ...) \
    .offset = offsetof(StorageOptions, member), .clouds = (of), .traits = (with), .names = {__VA_ARGS__}
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define LOCK_VARIABLE(name) RULE(lock_option, S3, LOCK, name), .variable = (name)
#define HARMLESS(of, ...) RULE(unused, of, GIVEN_ONLY | PRIVATE, __VA_ARGS__)
#define REFUSED(of, name, why) RULE(unused, of, FLAG | GIVEN_ONLY | PRIVATE, name), .refusal = (why)

const OptionRule OPTION_RULES[] = {
    /* Where the store is */
    {RULE(endpoint, ANY, PRIVATE, "endpoint_url_s3")},
    {RULE(endpoint, ANY, 0, "endpoint_url", "endpoint", "base_url")},
    {RULE(region, S3, 0, "region")},
    {RULE(region, S3, PRIVATE, "default_region")},
    {RULE(account, AZURE, 0, "account_name")},
    {RULE(virtual_hosted, S3, FLAG, "virtual_hosted_style_request")},
    {RULE(addressing_style, S3, GIVEN_ONLY, "s3_addressing_style"), CHOICES("auto", "path", "virtual")},
    {RULE(use_fabric, AZURE, FLAG, "use_fabric_endpoint")},
    {RULE(use_emulator, AZURE, FLAG | PRIVATE, "use_emulator")},
    {RULE(emulator_url, AZURE, PRIVATE, NULL), .variable = "AZURITE_BLOB_STORAGE_URL"},

    /* Connections and retries */
    {RULE(allow_http, ANY, FLAG, "allow_http")},
    {RULE(certificates, ANY, PRIVATE, "certificate_path", "ca_bundle"), .variable = "SSL_CERT_FILE"},
    {RULE(given_certificates, ANY, GIVEN_ONLY, "certificate_path", "ca_bundle")},
    {RULE(no_system_certificates, ANY, FLAG, "disable_system_certificates")},
    {RULE(user_agent, ANY, 0, "user_agent")},
    {RULE(proxy_url, ANY, SECRET, "proxy_url")},
    {RULE(proxy_excludes, ANY, 0, "proxy_excludes")},
    {RULE(proxy_certificate, ANY, 0, "proxy_ca_certificate")},
    {RULE(timeout, ANY, DURATION, "timeout")},
    {RULE(read_timeout, ANY, DURATION, "read_timeout")},
    {RULE(connect_timeout, ANY, DURATION, "connect_timeout")},
    {RULE(max_concurrency, ANY, OPTION_COUNT | OPTION_POSITIVE | GIVEN_ONLY, "max_concurrency", "concurrency_limit",
          "object_store_concurrency_limit"),
     .variable = "OBJECT_STORE_CONCURRENCY_LIMIT"},
    {RULE(max_retries, ANY, OPTION_COUNT, "max_retries")},
    {RULE(retry_timeout, ANY, DURATION | GIVEN_ONLY, "retry_timeout")},
    {RULE(first_pause, ANY, DURATION | GIVEN_ONLY, "init_backoff", "backoff.init_backoff",
          "backoff_config.init_backoff")},
    {RULE(most_pause, ANY, DURATION | GIVEN_ONLY, "max_backoff", "backoff.max_backoff", "backoff_config.max_backoff")},
    {RULE(pause_factor, ANY, OPTION_POSITIVE | GIVEN_ONLY, "backoff.base", "backoff_config.base", "base")},

    /* What requests carry */
    {RULE(encryption, S3, 0, "server_side_encryption"), CHOICES("AES256", "aws:kms", "aws:kms:dsse", "sse-c")},
    {RULE(kms_key, S3, 0, "sse_kms_key_id")},
    {RULE(bucket_key, S3, FLAG, "sse_bucket_key_enabled")},
    {RULE(customer_key, S3, SECRET, "sse_customer_key_base64")},
    /* Not AZURE_ENCRYPTION_KEY, which may be any program's: a table written with it could not be read without it. */
    {RULE(customer_key, AZURE, SECRET | GIVEN_ONLY, "encryption_key"), .variable = "AZURE_STORAGE_ENCRYPTION_KEY"},
    {RULE(checksum, S3, 0, "checksum_algorithm"), CHOICES("CRC32", "SHA256", "CRC64NVME")},
    {RULE(unsigned_payload, S3, FLAG, "unsigned_payload")},
    {RULE(request_payer, S3, FLAG, "request_payer"), CHOICES("requester")},
    {RULE(content_type, ANY, 0, "default_content_type")},
    {RULE(disable_bulk_delete, S3, FLAG, "disable_bulk_delete")},

    /* Signing in, anywhere */
    {RULE(anonymous, ANY, SIGNS_IN | FLAG, "skip_signature")},
    {RULE(instance_metadata, ANY, SIGNS_IN | FLAG, "instance_metadata")},
    {RULE(metadata_endpoint, ANY, PRIVATE, "metadata_endpoint")},
    {RULE(instance_endpoint, S3, PRIVATE, "ec2_metadata_service_endpoint")},
    {RULE(instance_endpoint, GCS, PRIVATE, NULL), .variable = "GCE_METADATA_HOST"},
    {RULE(instance_endpoint, GCS, PRIVATE, NULL), .variable = "GCE_METADATA_ROOT"},
    {RULE(instance_endpoint, GCS, PRIVATE, NULL), .variable = "GCE_METADATA_IP"},

    /* On AWS */
    {RULE(key_id, S3, SIGNS_IN | SECRET, "access_key_id")},
    {RULE(secret, S3, SIGNS_IN | SECRET, "secret_access_key")},
    {RULE(token, S3, SIGNS_IN | SECRET, "session_token", "token")},
    {RULE(profile, S3, SIGNS_IN, "profile")},
    {RULE(credentials_file, S3, PRIVATE, "shared_credentials_file")},
    {RULE(config_file, S3, PRIVATE, "config_file")},
    {RULE(token_file, S3, SIGNS_IN, "web_identity_token_file")},
    {RULE(role, S3, PRIVATE, "role_arn")},
    {RULE(given_role, S3, PRIVATE | GIVEN_ONLY, "role_arn")},
    {RULE(assumed_role, S3, PRIVATE | OPTION_YIELDS, "iam_role_arn", "s3_assume_role_arn")},
    {RULE(session_name, S3, PRIVATE, "role_session_name", "iam_role_session_name", "s3_role_session_name")},
    {RULE(sts_endpoint, S3, PRIVATE, "endpoint_url_sts")},
    {RULE(sts_endpoint, S3, PRIVATE | GIVEN_ONLY, "sts_endpoint")},
    {RULE(sso_endpoint, S3, PRIVATE, "endpoint_url_sso")},
    {RULE(container_path, S3, SIGNS_IN_LAST, "container_credentials_relative_uri")},
    {RULE(container_url, S3, SIGNS_IN_LAST, "container_credentials_full_uri")},
    {RULE(container_token, S3, PRIVATE | SECRET, "container_authorization_token")},
    {RULE(container_token_file, S3, PRIVATE, "container_authorization_token_file")},
    {RULE(imds_v1, S3, PRIVATE | FLAG, "imdsv1_fallback")},

    /* On Azure */
    {RULE(secret, AZURE, SIGNS_IN | SECRET, "account_key", "access_key", "master_key")},
    {RULE(token, AZURE | GCS, SIGNS_IN | SECRET, "bearer_token", "token")},
    {RULE(sas, AZURE, SIGNS_IN | SECRET, "sas_token", "sas_key")},
    {RULE(client_id, AZURE, PRIVATE, "client_id")},
    {RULE(tenant_id, AZURE, PRIVATE, "tenant_id", "authority_id")},
    {RULE(authority_host, AZURE, PRIVATE, "authority_host")},
    {RULE(client_secret, AZURE, SIGNS_IN | SECRET, "client_secret")},
    {RULE(token_file, AZURE, SIGNS_IN, "federated_token_file")},
    {RULE(use_cli, AZURE, SIGNS_IN | FLAG, "use_azure_cli")},
    {RULE(identity_endpoint, AZURE, SIGNS_IN_LAST, "msi_endpoint", "identity_endpoint"),
     .variable = "IDENTITY_ENDPOINT"},
    {RULE(identity_header, AZURE, PRIVATE | SECRET, NULL), .variable = "IDENTITY_HEADER"},
    {RULE(object_id, AZURE, PRIVATE, "object_id")},
    {RULE(resource_id, AZURE, PRIVATE, "msi_resource_id")},
    {RULE(given_identity, AZURE, PRIVATE | GIVEN_ONLY, "object_id", "msi_resource_id")},
    {RULE(fabric_token, AZURE, SIGNS_IN | SECRET, "fabric_session_token")},
    {RULE(fabric_url, AZURE, PRIVATE, "fabric_token_service_url")},
    {RULE(fabric_host, AZURE, PRIVATE, "fabric_workload_host")},
    {RULE(fabric_cluster, AZURE, PRIVATE, "fabric_cluster_identifier")},
    /* Not AZURE_CREDENTIAL_TYPE, by which many programs choose their own way to sign in to any of Azure. */
    {RULE(credential_type, AZURE, PRIVATE | OPTION_YIELDS | GIVEN_ONLY, "credential_type"),
     .variable = "AZURE_STORAGE_CREDENTIAL_TYPE",
     CHOICES("auto", "bearer_token", "access_key", "sas_token", "client_secret", "workload_identity", "azure_cli",
             "managed_identity")},

    /* On Google. The path is secret, since people put the key itself there by mistake. */
    {RULE(key_file, GCS, SIGNS_IN | SECRET, "service_account", "service_account_path", "application_credentials")},
    {RULE(key_json, GCS, SIGNS_IN | SECRET, "service_account_key")},

    /* Safety */
    {RULE(allow_unsafe_rename, MOUNT, FLAG, "allow_unsafe_rename")},
    {RULE(assume_no_shortcuts, AZURE | MOUNT, FLAG, "assume_no_shortcuts")},
    {RULE(locking_provider, S3, 0, "s3_locking_provider")},
    {LOCK_VARIABLE("DELTA_DYNAMO_BILLING_MODE")},
    {LOCK_VARIABLE("DELTA_DYNAMO_MAX_ELAPSED_REQUEST_TIME")},
    {LOCK_VARIABLE("DELTA_DYNAMO_TABLE_NAME")},
    {LOCK_VARIABLE("DYNAMO_LOCK_ADDITIONAL_TIME_TO_WAIT_MILLIS")},
    {LOCK_VARIABLE("DYNAMO_LOCK_LEASE_DURATION")},
    {LOCK_VARIABLE("DYNAMO_LOCK_OWNER_NAME")},
    {LOCK_VARIABLE("DYNAMO_LOCK_PARTITION_KEY_VALUE")},
    {LOCK_VARIABLE("DYNAMO_LOCK_REFRESH_PERIOD_MILLIS")},
    {LOCK_VARIABLE("DYNAMO_LOCK_TABLE_NAME")},
    /* In the environment, these may be meant for any other use of DynamoDB. */
    {RULE(lock_option, S3, LOCK, "AWS_ENDPOINT_URL_DYNAMODB")},
    {RULE(lock_option, S3, LOCK, "AWS_REGION_DYNAMODB")},
    {RULE(lock_option, S3, LOCK | SECRET, "AWS_ACCESS_KEY_ID_DYNAMODB")},
    {RULE(lock_option, S3, LOCK | SECRET, "AWS_SECRET_ACCESS_KEY_DYNAMODB")},
    {RULE(lock_option, S3, LOCK | SECRET, "AWS_SESSION_TOKEN_DYNAMODB")},
    /* With any other value these make no difference: commits are always conditional, and nothing is copied. */
    {RULE(lock_option, S3, LOCK & ~GIVEN_ONLY, "conditional_put"), .value_prefix = "dynamo"},
    {RULE(lock_option, S3, LOCK & ~GIVEN_ONLY, "copy_if_not_exists"), .value_prefix = "dynamo"},

    /* docs/storage-options.md says why these make no difference. */
    {HARMLESS(ANY, "bucket", "bucket_name", "container_name", "disable_tagging")},
    {HARMLESS(ANY, "http1_only", "http2_keep_alive_interval", "http2_keep_alive_timeout", "http2_keep_alive_while_idle",
              "http2_max_frame_size")},
    {HARMLESS(ANY, "pool_idle_timeout", "pool_max_idle_per_host", "randomize_addresses")},
    {HARMLESS(ANY, "multi_threaded", "worker_threads", "thread_name", "enable_io", "enable_time")},
    {HARMLESS(S3, "s3_allow_unsafe_rename", "force_credential_load", "ec2_metadata_disabled", "ec2_metadata_timeout",
              "ec2_metadata_v1_disabled")},
    {HARMLESS(S3, "s3_pool_idle_timeout_seconds", "sts_pool_idle_timeout_seconds",
              "s3_get_internal_server_error_retries")},

    {REFUSED(ANY, "allow_invalid_certificates",
             "Shoal always verifies certificates. Give the server's own, or its authority's, in certificate_path")},
    {REFUSED(ANY, "http2_only", "Shoal speaks HTTP/1.1, as every cloud does. Leave the option out")},
    {REFUSED(S3, "s3_express", "Shoal can't use S3 Express. Keep the table in a general purpose bucket")},
    {0},
};
