/* Listing a bucket, and asking about one object.
 *
 * A listing that wants only the names after some name asks the store to start there, but takes nothing on trust: it
 * filters and sorts what comes, so a store may ignore the request. Azure may also refuse it, and OneLake has answered
 * it with an empty page. After either the folder is listed from its beginning, since otherwise a commit could be
 * missed.
 */
#include <stdlib.h>
#include <strings.h>

#include "store/path.h"
#include "store/remote/objects.h"
#include "store/remote/onelake.h"
#include "store/remote/xml.h"

typedef struct {
    Bucket *bucket;
    const char *prefix; /* the folder's key and a slash */
    const char *below;  /* as visit_below's prefix; NULL for the folder's own entries */
    const char *after;
    const char *marker; /* of the next page; NULL after the last */
    bool asks_start;    /* the store is asked to start at `after` */
    bool wants_one, has_any;
    StoreEntryList entries;
    Arena *arena;
    EntryVisitor visit; /* optional: it gets the entries, and none is kept */
    void *context;
} Listing;

#define BUCKET_TRAITS                                                                                     \
    .reads_ahead = true, .may_hide_parents = true, .removal_batch_files = 8000, .parallel_requests = 128, \
    .time_slack_ms = 1000, .uri_prefix = ""

/* On OneLake, a flat listing could lead through a shortcut. */
const StoreTraits *objects_traits(const Bucket *bucket)
{
    static const StoreTraits FLAT = {BUCKET_TRAITS, .lists_flat = true};
    static const StoreTraits AZURE = {BUCKET_TRAITS, .lists_flat = true, .may_keep_empty_folders = true};
    static const StoreTraits BY_FOLDER = {BUCKET_TRAITS, .may_keep_empty_folders = true};
    return !bucket || bucket_is_onelake(bucket) ? &BY_FOLDER : bucket->cloud == CLOUD_AZURE ? &AZURE : &FLAT;
}

static bool is_named(const XmlElement *element, const char *in_s3, const char *in_azure)
{
    return !strcmp(element->name, in_s3) || !strcmp(element->name, in_azure);
}

/* Neither may be guessed: a commit of size 0 would conflict with nothing, and VACUUM would delete a file of time 0. */
static Status describe(StoreEntry *entry, const char *path, const char *size, const char *time, Error *error)
{
    bool has_size = size && parse_int64(text_of(size), &entry->size_bytes) && entry->size_bytes >= 0;
    bool has_time = http_parse_time(time, &entry->modified_ms);
    if (entry->is_folder || (has_size && has_time))
        return STATUS_OK;
    return FAIL(error, STATUS_IO, "the store gave no valid %s for %s. Check the endpoint, and any proxy before it",
                has_size ? "time of last change" : "size", path);
}

/* One entry of a page, as it is written there. What it lacks is NULL. */
typedef struct {
    const char *key, *size, *time;
    bool is_folder;
} Listed;

/* OneLake takes the name of an item, and of a folder at its top, in any case, and may answer in its own. */
static bool is_in_folder(const Listing *listing, const char *key)
{
    const char *prefix = listing->prefix;
    size_t loose_bytes = bucket_is_onelake(listing->bucket) ? onelake_managed_bytes(prefix) : 0;
    return !strncasecmp(key, prefix, loose_bytes) && text_starts_with(text_of(key + loose_bytes), prefix + loose_bytes);
}

/* A name that no path can spell, such as that of a folder's own marker, is left out. */
static Status add_entry(Listing *listing, const Listed *listed, Arena *scratch, Error *error)
{
    const char *key = listed->key;
    if (!key || !is_in_folder(listing, key))
        return FAIL(error, STATUS_IO, "the store listed an object outside the folder. Check the endpoint");
    key += strlen(listing->prefix);
    listing->has_any = true;
    size_t size = listing->below ? strlen(key) - text_ends_with(text_of(key), "/") : strcspn(key, "/");
    StoreEntry entry = {.is_folder = listed->is_folder || key[size]};
    NEED(entry.name = arena_copy(listing->visit ? scratch : listing->arena, key, size), listing->arena, error);
    if (!path_is_name(entry.name) || (listing->after && strcmp(entry.name, listing->after) <= 0))
        return STATUS_OK;
    TRY(describe(&entry, listed->key, listed->size, listed->time, error));
    if (listing->visit)
        return listing->visit(listing->context, &entry, error);
    PUSH(listing->entries, listing->arena, error, entry);
    return STATUS_OK;
}

static Status read_page(Listing *listing, Text page, Arena *scratch, Error *error)
{
    XmlElements elements;
    Listed listed = {0};
    bool is_cut_short = false;
    TRY(xml_parse(&elements, page, scratch, error));
    if (!elements.count || !is_named(&elements.items[elements.count - 1], "ListBucketResult", "EnumerationResults"))
        return FAIL(error, STATUS_IO, "the store's reply is no listing. Check the endpoint");
    listing->marker = NULL;
    for (const XmlElement *element = elements.items; element < elements.items + elements.count; element++) {
        if (is_named(element, "Key", "Name") || !strcmp(element->name, "Prefix")) {
            listed.key = element->text;
        } else if (is_named(element, "Size", "Content-Length")) {
            listed.size = element->text;
        } else if (is_named(element, "LastModified", "Last-Modified")) {
            listed.time = element->text;
        } else if (!strcmp(element->name, "ResourceType")) {
            listed.is_folder = !strcmp(element->text, "directory");
            listing->bucket->folders = FOLDERS_REAL;
        } else if (is_named(element, "Contents", "Blob") || is_named(element, "CommonPrefixes", "BlobPrefix")) {
            /* Only an account with real folders gives a blob a ResourceType. */
            if (!strcmp(element->name, "Blob") && listing->bucket->folders == FOLDERS_UNKNOWN)
                listing->bucket->folders = FOLDERS_IMPLIED;
            TRY(add_entry(listing, &listed, scratch, error));
            listed = (Listed){0};
        } else if (is_named(element, "NextContinuationToken", "NextMarker") && *element->text) {
            NEED(listing->marker = arena_strdup(listing->arena, element->text), listing->arena, error);
        } else if (!strcmp(element->name, "IsTruncated")) {
            is_cut_short = !strcmp(element->text, "true");
        }
    }
    if (is_cut_short && !listing->marker)
        return FAIL(error, STATUS_UNSUPPORTED, "the store cuts a listing short, and gives no way to go on");
    return STATUS_OK;
}

static Status list_page(Listing *listing, Arena *scratch, Error *error)
{
    bool is_azure = listing->bucket->cloud == CLOUD_AZURE;
    bool starts = listing->asks_start && !listing->marker;
    const char *prefix = arena_printf(scratch, "%s%s", listing->prefix, listing->below ? listing->below : "");
    const char *start = arena_printf(scratch, "%s%s", listing->prefix, starts ? listing->after : "");
    NEED(prefix && start, scratch, error);
    Request request = {.method = "GET", .path = listing->bucket->root};
    /* With a delimiter, Azure's startFrom is documented to take only one level of a path. */
    bool is_flat = listing->below || (is_azure && listing->asks_start);
    StringPair more[] = {
        {"delimiter", is_flat ? NULL : "/"},
        {"prefix", *prefix ? prefix : NULL},
        {"restype", is_azure ? "container" : NULL},
        {is_azure ? "comp" : "list-type", is_azure ? "list" : "2"},
        {is_azure ? "marker" : "continuation-token", listing->marker},
        {is_azure ? "maxresults" : "max-keys", listing->wants_one ? "1" : NULL},
        {is_azure ? "startFrom" : "start-after", starts ? start : NULL},
    };
    for (size_t i = 0; i < COUNT_OF(more); i++)
        if (more[i].value)
            PUSH(request.query, scratch, error, more[i]);
    Reply reply;
    Status status = bucket_send(&reply, listing->bucket, &request, scratch, error);
    /* OneLake says so of a folder that isn't there. */
    if (status == STATUS_NOT_FOUND && is_azure && !listing->marker)
        return STATUS_OK;
    /* A refusal to start at a key is taken as an empty answer, which is then checked. */
    if (reply.code == 400 && is_azure && starts)
        return STATUS_OK;
    if (status == STATUS_NOT_FOUND)
        return FAIL(error, STATUS_IO, "%s can't be listed (HTTP 404). Check the endpoint", request.path);
    return status ? status : read_page(listing, reply.body, scratch, error);
}

static Status list_folder(Listing *listing, const char *folder, Error *error)
{
    const char *key = bucket_key(listing->bucket, folder);
    NEED(listing->prefix = arena_printf(listing->arena, "%s%s", key, *key ? "/" : ""), listing->arena, error);
    Status status = STATUS_OK;
    do {
        Arena scratch = arena_on(listing->arena->budget);
        status = list_page(listing, &scratch, error);
        arena_release(&scratch);
    } while (!status && listing->marker && !(listing->wants_one && listing->has_any));
    return status;
}

static int by_name_then_folder(const void *a, const void *b)
{
    const StoreEntry *x = a, *y = b;
    int order = strcmp(x->name, y->name);
    return order ? order : y->is_folder - x->is_folder;
}

Status objects_list(Bucket *bucket, const char *folder, const char *after, StoreEntryList *out, Arena *arena,
                    Error *error)
{
    Listing listing = {
        .bucket = bucket, .after = after, .asks_start = after && !bucket->mishandles_start, .arena = arena};
    TRY(list_folder(&listing, folder, error));
    if (listing.asks_start && !listing.entries.count && bucket->cloud == CLOUD_AZURE) {
        listing.asks_start = false;
        TRY(list_folder(&listing, folder, error));
        if (listing.entries.count)
            bucket->mishandles_start = true;
    }
    StoreEntry *entries = listing.entries.items;
    if (listing.entries.count)
        qsort(entries, listing.entries.count, sizeof *entries, by_name_then_folder);
    /* Some tools mark a folder with an object of the same name. */
    *out = (StoreEntryList){.items = entries, .capacity = listing.entries.capacity};
    for (size_t i = 0; i < listing.entries.count; i++)
        if (!out->count || strcmp(entries[out->count - 1].name, entries[i].name) != 0)
            entries[out->count++] = entries[i];
    return STATUS_OK;
}

Status objects_visit_folder(Bucket *bucket, const char *folder, EntryVisitor visit, void *context, Arena *scratch,
                            Error *error)
{
    return list_folder(&(Listing){.bucket = bucket, .arena = scratch, .visit = visit, .context = context}, folder,
                       error);
}

Status objects_visit_below(Bucket *bucket, const char *folder, const char *prefix, EntryVisitor visit, void *context,
                           Arena *scratch, Error *error)
{
    ASSERT(objects_traits(bucket)->lists_flat);
    Listing listing = {.bucket = bucket, .below = prefix, .arena = scratch, .visit = visit, .context = context};
    return list_folder(&listing, folder, error);
}

/* NULL when there is none, or when there are several that differ. */
static const char *length_of(const Reply *reply)
{
    const char *first = string_map_get(&reply->headers, "content-length");
    for (size_t i = 0; first && i < reply->headers.count; i++)
        if (!strcmp(reply->headers.items[i].key, "content-length") && strcmp(reply->headers.items[i].value, first))
            return NULL;
    return first;
}

static Status stat_object(Bucket *bucket, const char *path, bool seeks_folder, StoreEntry *out, Arena *scratch,
                          Error *error)
{
    *out = (StoreEntry){.name = path_name(path)};
    bool is_root = !*bucket_key(bucket, path);
    Reply reply = {0};
    Status status = is_root ? STATUS_NOT_FOUND
                            : bucket_send(&reply, bucket, &(Request){.method = "HEAD", .path = path}, scratch, error);
    if (!status) {
        const char *type = string_map_get(&reply.headers, "x-ms-resource-type");
        if (type)
            bucket->folders = FOLDERS_REAL;
        out->is_folder = (type && !strcmp(type, "directory")) ||
                         option_is_on(string_map_get(&reply.headers, "x-ms-meta-hdi_isfolder"));
        return describe(out, path, length_of(&reply), string_map_get(&reply.headers, "last-modified"), error);
    }
    if (status == STATUS_NOT_FOUND && !is_root && !seeks_folder)
        return status;
    /* A reply to HEAD has no body to say why it is a refusal, and S3 refuses it for a name that isn't there. */
    if (status != STATUS_NOT_FOUND && reply.code / 100 != 4)
        return status;
    Listing listing = {.bucket = bucket, .wants_one = true, .arena = scratch};
    Error of_head = *error;
    TRY(list_folder(&listing, path, error));
    out->is_folder = listing.has_any || is_root;
    *error = of_head;
    return out->is_folder ? STATUS_OK : status;
}

Status objects_stat(Bucket *bucket, const char *path, StoreEntry *out, Arena *scratch, Error *error)
{
    return stat_object(bucket, path, true, out, scratch, error);
}

Status objects_stat_entry(Bucket *bucket, const char *path, StoreEntry *out, Arena *scratch, Error *error)
{
    return stat_object(bucket, path, false, out, scratch, error);
}
