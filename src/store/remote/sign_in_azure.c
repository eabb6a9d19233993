/* Signing in to Azure Storage and OneLake. */
#include "base/system.h"
#include "store/remote/sign_in.h"

#define RESOURCE "https://storage.azure.com"
/* Microsoft publishes these two, and they are the same in every copy of the emulator. */
#define EMULATOR_ACCOUNT "devstoreaccount1"
#define EMULATOR_KEY "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="

enum { FABRIC_SPARE_MS = 5 * 60 * 1000 };

static Status use_emulator(StorageOptions *options, Arena *arena, Error *error)
{
    const char *url = options->emulator_url ? options->emulator_url : "http://127.0.0.1:10000";
    options->allow_http = "true";
    if (!options->account)
        options->account = EMULATOR_ACCOUNT;
    if (!options->endpoint)
        NEED(options->endpoint =
                 arena_printf(arena, "%s%s%s", url, text_ends_with(text_of(url), "/") ? "" : "/", options->account),
             arena, error);
    if (!options->gives_way && !options->secret && !options->token && !options->sas)
        options->secret = EMULATOR_KEY;
    return STATUS_OK;
}

/* A credential_type leaves only the way that it names. */
Status azure_settle_options(Bucket *bucket, Error *error)
{
    StorageOptions *options = &bucket->options;
    if (option_is_on(options->use_emulator))
        TRY(use_emulator(options, bucket->arena, error));
    const char *type = options->credential_type;
    if (!type || option_is(type, "auto"))
        return STATUS_OK;
    options->use_cli = options->instance_metadata = "true";
    options->fabric_token = NULL;
    const struct {
        const char *type, *option, **value;
    } ways[] = {{"bearer_token", "bearer_token", &options->token},
                {"access_key", "account_key", &options->secret},
                {"sas_token", "sas_token", &options->sas},
                {"client_secret", "client_secret", &options->client_secret},
                {"workload_identity", "federated_token_file", &options->token_file},
                {"azure_cli", "use_azure_cli", &options->use_cli},
                {"managed_identity", "instance_metadata", &options->instance_metadata}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        if (!option_is(type, ways[i].type))
            *ways[i].value = NULL;
        else if (!*ways[i].value)
            return FAIL(error, STATUS_INVALID, "the credential_type %s needs the storage option %s too", type,
                        ways[i].option);
    }
    return STATUS_OK;
}

static Status ask_fabric(SignIn *sign_in)
{
    static const char WAY[] = "the Fabric session";
    const StorageOptions *options = sign_in->options;
    if (!options->fabric_url || !options->fabric_host || !options->fabric_cluster)
        return FAIL(sign_in->error, STATUS_INVALID,
                    "fabric_session_token needs the storage options fabric_token_service_url, fabric_workload_host and "
                    "fabric_cluster_identifier too");
    Exchange exchange = sign_in_get(
        sign_in, options->fabric_url, PAIRS({"resource", RESOURCE}),
        PAIRS({"x-ms-partner-token", options->fabric_token}, {"x-ms-cluster-identifier", options->fabric_cluster},
              {"x-ms-workload-resource-moniker", options->fabric_cluster}, {"x-ms-proxy-host", options->fabric_host}));
    Text reply;
    TRY_IN(sign_in_ask(&reply, sign_in, exchange), sign_in->error, "with %s", WAY);
    reply = text_trim(reply);
    return sign_in_take_token(sign_in, WAY, arena_copy(sign_in->arena, reply.data, reply.size), 0);
}

static Status ask_as_client(SignIn *sign_in)
{
    const StorageOptions *options = sign_in->options;
    const char *host = options->authority_host ? options->authority_host : "https://login.microsoftonline.com";
    const char *assertion = NULL;
    if (!options->client_id || !options->tenant_id)
        return FAIL(sign_in->error, STATUS_INVALID, "a client needs the storage options client_id and tenant_id too");
    if (!options->client_secret)
        TRY(sign_in_read_file(&assertion, options->token_file, "federated_token_file", sign_in->arena, sign_in->error));
    const char *url = arena_printf(sign_in->arena, "%s%s%s%s/oauth2/v2.0/token", strstr(host, "://") ? "" : "https://",
                                   host, text_ends_with(text_of(host), "/") ? "" : "/", options->tenant_id);
    return sign_in_post_for_token(
        sign_in, assertion ? "a workload identity" : "a client secret", url,
        PAIRS({"grant_type", "client_credentials"}, {"client_id", options->client_id}, {"scope", RESOURCE "/.default"},
              {"client_secret", options->client_secret}, {"client_assertion", assertion},
              {"client_assertion_type", assertion ? "urn:ietf:params:oauth:client-assertion-type:jwt-bearer" : NULL}));
}

static Status ask_cli(SignIn *sign_in)
{
    StringMap members;
    TRY(sign_in_run(&members, sign_in,
                    "az account get-access-token --output json --scope " RESOURCE "/.default </dev/null 2>/dev/null",
                    "the Azure CLI gave no token. Check that az is installed and on the PATH, and run az login"));
    return sign_in_take_token(sign_in, "the Azure CLI", string_map_get(&members, "accessToken"),
                              sign_in_seconds_ms(string_map_get(&members, "expires_on")));
}

/* App Service, Functions and Container Apps announce a service of their own, whose parameters differ a little from
 * those of a virtual machine's.
 */
static Status ask_managed_identity(SignIn *sign_in)
{
    const StorageOptions *options = sign_in->options;
    bool is_app = options->identity_header && options->identity_endpoint;
    const char *url = options->identity_endpoint ? options->identity_endpoint
                                                 : sign_in_instance_url(sign_in, "/metadata/identity/oauth2/token");
    /* Scripts set AZURE_OBJECT_ID for many purposes, so in the environment it counts for less than a client's id. */
    StringPair identity = options->client_id && !options->given_identity ? (StringPair){"client_id", options->client_id}
                          : options->resource_id
                              ? (StringPair){is_app ? "mi_res_id" : "msi_res_id", options->resource_id}
                              : (StringPair){is_app ? "principal_id" : "object_id", options->object_id};
    Exchange exchange =
        sign_in_get(sign_in, url,
                    PAIRS({"api-version", is_app ? "2019-08-01" : "2018-02-01"}, {"resource", RESOURCE "/"}, identity),
                    PAIRS({"metadata", "true"}, {"x-identity-header", is_app ? options->identity_header : NULL}));
    exchange.is_local = true;
    return sign_in_ask_token(sign_in, "a managed identity", exchange);
}

Status sign_in_to_azure(SignIn *sign_in)
{
    const StorageOptions *options = sign_in->options;
    Credential *found = &sign_in->found;
    TRY(sign_in_take_plain(sign_in, options));
    /* A notebook starts with a token, and its session gives the later ones. */
    if (found->token && options->fabric_token) {
        found->can_renew = true;
        if (sign_in->bucket->credential)
            return ask_fabric(sign_in);
        bool ends_soon = found->expires_ms && found->expires_ms < sign_in->needed_until_ms + FABRIC_SPARE_MS;
        Status status = ends_soon ? ask_fabric(sign_in) : STATUS_OK;
        return status != STATUS_CANCELLED && found->expires_ms > clock_now_ms() ? STATUS_OK : status;
    }
    if (sign_in_is_done(sign_in))
        return STATUS_OK;
    if (option_is_on(options->instance_metadata))
        return ask_managed_identity(sign_in);
    if (options->client_secret || options->token_file)
        return ask_as_client(sign_in);
    if (options->fabric_token)
        return ask_fabric(sign_in);
    if (option_is_on(options->use_cli))
        return ask_cli(sign_in);
    return options->identity_endpoint ? ask_managed_identity(sign_in) : STATUS_OK;
}
