/* Sealed buckets as a source. */
#include "column/batches.h"
#include "exec/buckets.h"

typedef struct {
    Source source;
    const Buckets *buckets;
    const size_t *bounds; /* split i is fragments [bounds[i], bounds[i + 1]) */
} BucketSource;

typedef struct {
    Stream stream;
    const Buckets *buckets;
    size_t next, end;
    bool allow_coded;
} BucketStream;

/* Fragments can be tiny, so several are joined into a batch. This gives the end of the batch that starts at fragment
 * `first`.
 */
static size_t batch_end(const Buckets *buckets, size_t first, size_t end)
{
    for (size_t rows = 0, bytes = 0; first < end && rows < BATCH_ROWS / 2 && bytes < BATCH_BYTES / 2; first++) {
        FragmentSize size = buckets_fragment_size(buckets, first);
        rows += size.row_count;
        bytes += size.size_bytes;
    }
    return first;
}

static Status next_fragments(Stream *stream, Vector *rows, Arena *arena, Error *error)
{
    BucketStream *self = (BucketStream *)stream;
    VectorList parts = {0};
    for (size_t end = batch_end(self->buckets, self->next, self->end); self->next < end; self->next++) {
        TRY(buckets_load(self->buckets, self->next, rows, arena, error));
        PUSH(parts, arena, error, *rows);
    }
    if (parts.count == 1)
        return self->allow_coded ? STATUS_OK : vector_flatten(rows, rows, arena, error);
    if (parts.count && self->allow_coded)
        return batches_join(rows, parts, arena, error);
    return vector_concat(rows, buckets_schema(self->buckets), parts.items, parts.count, arena, error);
}

static Status open_split(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    const BucketSource *self = (BucketSource *)source;
    BucketStream *stream = NULL;
    ALLOC(stream, 1, arena, error);
    *stream = (BucketStream){.stream = {.next = next_fragments},
                             .buckets = self->buckets,
                             .next = self->bounds[split],
                             .end = self->bounds[split + 1],
                             .allow_coded = allow_coded};
    *out = &stream->stream;
    return STATUS_OK;
}

static Status new_source(Source **out, const Buckets *buckets, const size_t *bounds, size_t split_count, Arena *arena,
                         Error *error)
{
    BucketSource *source = NULL;
    ALLOC(source, 1, arena, error);
    *source =
        (BucketSource){.source = {.schema = buckets_schema(buckets), .split_count = split_count, .open = open_split},
                       .buckets = buckets,
                       .bounds = bounds};
    *out = &source->source;
    return STATUS_OK;
}

Status buckets_source(Source **out, Buckets *buckets, size_t first, size_t count, Arena *arena, Error *error)
{
    size_t *bounds = NULL;
    ALLOC_RAW(bounds, count + 1, arena, error);
    for (size_t i = 0; i <= count; i++)
        bounds[i] = buckets_first_fragment(buckets, first + i);
    return new_source(out, buckets, bounds, count, arena, error);
}

Status buckets_split_source(Source **out, Buckets *buckets, size_t bucket, Arena *arena, Error *error)
{
    LIST_OF(size_t) bounds = {0};
    size_t end = buckets_first_fragment(buckets, bucket + 1);
    for (size_t at = buckets_first_fragment(buckets, bucket); at < end; at = batch_end(buckets, at, end))
        PUSH(bounds, arena, error, at);
    PUSH(bounds, arena, error, end);
    return new_source(out, buckets, bounds.items, bounds.count - 1, arena, error);
}

Status buckets_range_source(Source **out, Buckets *buckets, size_t low, size_t high, Arena *arena, Error *error)
{
    Source **parts = NULL;
    ALLOC(parts, high - low, arena, error);
    for (size_t i = low; i < high; i++)
        TRY(buckets_split_source(&parts[i - low], buckets, i, arena, error));
    return source_concat(out, buckets_schema(buckets), parts, high - low, arena, error);
}
