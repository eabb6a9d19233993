#include "store/remote/onelake.h"

#include <strings.h>

#include "store/remote/objects.h"

bool bucket_is_onelake(const Bucket *bucket)
{
    const StorageOptions *options = &bucket->options;
    return bucket->cloud == CLOUD_AZURE &&
           (!strcasecmp(options->account, "onelake") || url_find_in_host(bucket->azure_host, ".fabric.microsoft.com") ||
            (options->endpoint && url_find_in_host(options->endpoint, ".fabric.microsoft.com")));
}

size_t onelake_managed_bytes(const char *key)
{
    size_t item_bytes = strcspn(key, "/");
    return key[item_bytes] ? item_bytes + 1 + strcspn(key + item_bytes + 1, "/") : item_bytes;
}

/* The DFS endpoint is known to mark a shortcut, and the blob endpoint, which is used for all else, is not. So only from
 * the first does the lack of a mark mean anything.
 */
Status onelake_is_shortcut(Bucket *bucket, const char *folder, bool *out, Arena *scratch, Error *error)
{
    const char *key = bucket_key(bucket, folder);
    *out = false;
    if (!bucket_is_onelake(bucket) || !key[onelake_managed_bytes(key)])
        return STATUS_OK;
    Reply reply;
    Status status =
        bucket_send(&reply, bucket, &(Request){.method = "HEAD", .path = folder, .is_for_dfs = true}, scratch, error);
    bool is_refused = reply.code == 400 || reply.code == 401 || reply.code == 403 || reply.code == 404;
    if (status && !is_refused)
        return status;
    const char *mark = string_map_get(&reply.headers, "x-ms-onelake-shortcut-path");
    const char *host = bucket->options.endpoint ? bucket->options.endpoint : bucket->azure_host;
    bool is_from_dfs = (url_find_in_host(host, ".dfs.") || url_find_in_host(host, ".blob.")) &&
                       string_map_get(&reply.headers, "x-ms-resource-type");
    *out = mark && strcasecmp(mark, "false") != 0;
    if (*out || (!status && is_from_dfs) || option_is_on(bucket->options.assume_no_shortcuts))
        return STATUS_OK;
    if (status == STATUS_NOT_FOUND) {
        StoreEntry entry;
        Status of_blob = objects_stat(bucket, folder, &entry, scratch, error);
        if (of_blob)
            return of_blob == STATUS_NOT_FOUND ? STATUS_OK : of_blob;
    }
    return FAIL(error, STATUS_UNSUPPORTED,
                "cannot tell whether %s is a OneLake shortcut to files that belong elsewhere: the reply, HTTP %ld, "
                "doesn't say. Check the endpoint and your permission to read that folder, or set the storage option "
                "assume_no_shortcuts if you are sure that there is none",
                folder, reply.code);
}
