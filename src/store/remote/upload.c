/* An object is sent whole if it is small, and otherwise in equal parts while its writer goes on. Nobody sees it before
 * it is finished.
 */
#include <stdio.h>

#include "base/reservation.h"
#include "base/system.h"
#include "store/remote/objects.h"
#include "store/remote/request_headers.h"
#include "store/remote/signature.h"
#include "store/remote/xml.h"

enum { PART_BYTES = 8 << 20, MOST_PARTS = 10000, MOST_SLOTS = 6 };

typedef struct ObjectUpload ObjectUpload;

/* Holds one part at a time. */
typedef struct {
    BackgroundJob job;
    ObjectUpload *upload;
    Buffer *bytes;
    size_t number; /* from 1 */
    bool is_sending;
} PartSlot;

struct ObjectUpload {
    Upload upload;
    Bucket *bucket;
    const char *path;
    Arena *arena;
    const char *id; /* NULL until the first part */
    size_t part_count, slot_count;
    int64_t size_bytes;
    bool is_finished;
    PartSlot slots[MOST_SLOTS];

    pthread_mutex_t lock; /* guards what follows, and is_sending */
    pthread_cond_t sent;
    Arena *tag_arena;
    StringList tags; /* by part: what names it when the object is put together */
    Status status;
    Error error;
};

/* Gives the part's entry in the list that puts the object together. */
static Status send_part(const char **tag, const PartSlot *slot, Arena *scratch, Error *error)
{
    const ObjectUpload *upload = slot->upload;
    bool is_azure = upload->bucket->cloud == CLOUD_AZURE;
    const char *number = is_azure ? arena_printf(scratch, "%s-%05zu", upload->id, slot->number)
                                  : arena_printf(scratch, "%zu", slot->number);
    NEED(number && (!is_azure || (number = base64_of(text_of(number), scratch))), scratch, error);
    Request request = {.method = "PUT", .path = upload->path, .body = buffer_view(slot->bytes)};
    request.query = is_azure ? PAIRS({"comp", "block"}, {"blockid", number})
                             : PAIRS({"partNumber", number}, {"uploadId", upload->id});
    Reply reply;
    TRY(bucket_send(&reply, upload->bucket, &request, scratch, error));
    const char *etag = string_map_get(&reply.headers, "etag");
    StringPair checksum = request_headers_checksum(&request, upload->bucket);
    if (!is_azure && !etag)
        return FAIL(error, STATUS_IO, "the store gave no ETag for a part of %s", upload->path);
    Buffer *entry = NULL;
    Text text = {0};
    TRY(buffer_in(&entry, scratch, error));
    if (is_azure) {
        xml_put(entry, "Latest", number);
    } else {
        buffer_printf(entry, "<Part><PartNumber>%s</PartNumber>", number);
        xml_put(entry, "ETag", etag);
        if (checksum.value)
            buffer_printf(entry, "<Checksum%s>%s</Checksum%s>", checksum.key, checksum.value, checksum.key);
        buffer_append_string(entry, "</Part>");
    }
    TRY(buffer_take_text(entry, &text, scratch, error));
    *tag = text.data;
    return STATUS_OK;
}

static void run_part(BackgroundJob *job)
{
    PartSlot *slot = (PartSlot *)job;
    ObjectUpload *upload = slot->upload;
    Arena scratch = arena_on(slot->bytes->budget);
    const char *tag = NULL;
    Error error;
    Status status = send_part(&tag, slot, &scratch, &error);
    pthread_mutex_lock(&upload->lock);
    if (!status && !(upload->tags.items[slot->number - 1] = arena_strdup(upload->tag_arena, tag)))
        status = FAIL_NO_MEMORY(&error, scratch.budget);
    if (status && !upload->status) {
        upload->status = status;
        upload->error = error;
    }
    arena_release(&scratch);
    slot->bytes->size = 0;
    slot->is_sending = false;
    pthread_cond_broadcast(&upload->sent);
    pthread_mutex_unlock(&upload->lock);
}

static Status wait_for(ObjectUpload *upload, const PartSlot *slot, Error *error)
{
    pthread_mutex_lock(&upload->lock);
    while (slot->is_sending)
        pthread_cond_wait(&upload->sent, &upload->lock);
    Status status = upload->status;
    if (status)
        *error = upload->error;
    pthread_mutex_unlock(&upload->lock);
    return status;
}

static Status begin_parts(ObjectUpload *upload, Error *error)
{
    Uuid id;
    Reply reply;
    if (upload->bucket->cloud == CLOUD_AZURE) {
        TRY(uuid_random(&id, error));
        NEED(upload->id = arena_strdup(upload->arena, id.text), upload->arena, error);
        return STATUS_OK;
    }
    Request request = {.method = "POST", .path = upload->path, .query = PAIRS({"uploads", ""})};
    TRY(bucket_send(&reply, upload->bucket, &request, upload->arena, error));
    upload->id = xml_find(reply.body, "UploadId", upload->arena);
    return upload->id ? STATUS_OK : FAIL(error, STATUS_IO, "the store began no upload of %s", upload->path);
}

static PartSlot *filling_slot(ObjectUpload *upload)
{
    return &upload->slots[upload->part_count % upload->slot_count];
}

static Status add_tag(ObjectUpload *upload, Error *error)
{
    PUSH(upload->tags, upload->tag_arena, error, NULL);
    return STATUS_OK;
}

static Status start_part(ObjectUpload *upload, Error *error)
{
    if (upload->part_count == MOST_PARTS)
        return FAIL(error, STATUS_UNSUPPORTED, "%s would pass %s, the most that Shoal puts in one object", upload->path,
                    format_size((int64_t)MOST_PARTS * PART_BYTES).text);
    if (!upload->id)
        TRY(begin_parts(upload, error));
    PartSlot *slot = filling_slot(upload);
    pthread_mutex_lock(&upload->lock);
    Status status = add_tag(upload, error);
    slot->is_sending = !status;
    pthread_mutex_unlock(&upload->lock);
    TRY(status);
    slot->number = ++upload->part_count;
    background_start(upload->bucket->network->background, &slot->job);
    return wait_for(upload, filling_slot(upload), error);
}

static Status append(Upload *base, const void *data, size_t size_bytes, Error *error)
{
    ObjectUpload *upload = (ObjectUpload *)base;
    for (size_t done = 0; done < size_bytes;) {
        if (filling_slot(upload)->bytes->size == PART_BYTES)
            TRY(start_part(upload, error));
        Buffer *bytes = filling_slot(upload)->bytes;
        size_t size = MIN(size_bytes - done, PART_BYTES - bytes->size);
        if (upload->part_count)
            NEED(buffer_reserve(bytes, PART_BYTES - bytes->size), bytes, error);
        buffer_append(bytes, (const char *)data + done, size);
        TRY(buffer_check(bytes, error));
        done += size;
        upload->size_bytes += (int64_t)size;
    }
    return STATUS_OK;
}

static Status join_parts(ObjectUpload *upload, Error *error)
{
    bool is_azure = upload->bucket->cloud == CLOUD_AZURE;
    const char *list = is_azure ? "BlockList" : "CompleteMultipartUpload";
    Buffer *body = NULL;
    TRY(buffer_in(&body, upload->arena, error));
    buffer_printf(body, "<?xml version=\"1.0\" encoding=\"utf-8\"?><%s>", list);
    for (size_t i = 0; i < upload->tags.count; i++)
        buffer_append_string(body, upload->tags.items[i]);
    buffer_printf(body, "</%s>", list);
    TRY(buffer_check(body, error));
    Request request = {.method = is_azure ? "PUT" : "POST", .path = upload->path, .body = buffer_view(body)};
    request.query = is_azure ? PAIRS({"comp", "blocklist"}) : PAIRS({"uploadId", upload->id});
    Reply reply;
    StoreEntry entry;
    Status status = bucket_send(&reply, upload->bucket, &request, upload->arena, error);
    if (status != STATUS_NOT_FOUND)
        return status;
    /* An earlier try, whose reply was lost, may have ended the upload. */
    status = objects_stat(upload->bucket, upload->path, &entry, upload->arena, error);
    if (status == STATUS_NOT_FOUND || (!status && entry.size_bytes != upload->size_bytes))
        return FAIL(error, STATUS_IO, "the store has dropped the upload of %s. Try again", upload->path);
    return status;
}

static Status finish(Upload *base, Error *error)
{
    ObjectUpload *upload = (ObjectUpload *)base;
    if (!upload->part_count) {
        TRY(objects_put(upload->bucket, upload->path, buffer_view(upload->slots->bytes), upload->arena, error));
    } else {
        TRY(start_part(upload, error));
        for (size_t i = 0; i < upload->slot_count; i++)
            TRY(wait_for(upload, &upload->slots[i], error));
        TRY(join_parts(upload, error));
    }
    upload->is_finished = true;
    return STATUS_OK;
}

/* Azure drops loose blocks by itself. */
static void discard(void *object)
{
    ObjectUpload *upload = object;
    Error ignored;
    for (size_t i = 0; i < upload->slot_count; i++)
        (void)!wait_for(upload, &upload->slots[i], &ignored);
    if (upload->is_finished || !upload->id || upload->bucket->cloud == CLOUD_AZURE)
        return;
    Arena scratch = arena_on(upload->slots->bytes->budget);
    Request request = {
        .method = "DELETE", .path = upload->path, .query = PAIRS({"uploadId", upload->id}), .outlasts_cancel = true};
    Reply reply;
    (void)!bucket_send(&reply, upload->bucket, &request, &scratch, &ignored);
    arena_release(&scratch);
}

Status objects_write(Bucket *bucket, const char *path, Upload **out, Arena *arena, Error *error)
{
    Reservation *parts = NULL;
    TRY(reservation_new(&parts, arena, error));
    size_t share_bytes = reservation_share(parts, 2 * (size_t)PART_BYTES, MOST_SLOTS * (size_t)PART_BYTES);
    ObjectUpload *upload = NULL;
    ALLOC(upload, 1, arena, error);
    *upload = (ObjectUpload){.upload = {.append = append, .finish = finish},
                             .bucket = bucket,
                             .path = arena_strdup(arena, path),
                             .slot_count = share_bytes / PART_BYTES,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .sent = PTHREAD_COND_INITIALIZER};
    NEED(upload->path, arena, error);
    TRY(arena_child(&upload->arena, arena, error));
    TRY(arena_child(&upload->tag_arena, arena, error));
    for (size_t i = 0; i < upload->slot_count; i++) {
        upload->slots[i] = (PartSlot){.job = {.run = run_part}, .upload = upload};
        TRY(buffer_in(&upload->slots[i].bytes, arena, error));
    }
    *out = &upload->upload;
    return arena_defer(arena, discard, upload, error);
}
