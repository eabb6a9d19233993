#include "exec/join/join.h"

#include "base/reservation.h"
#include "exec/join/scatter.h"
#include "exec/join/streams.h"

enum { MARKED_SPLIT_ROWS = 4 * BATCH_ROWS, LEAST_PART_BYTES = 2 << 20 };

static Status make_probe(Probe *out, const RowJoin *join, JoinPart part, Arena *arena, Error *error)
{
    const HashJoin *first = join->hash.alternative_count ? join->hash.alternatives : &join->hash;
    *out = (Probe){.join = first, .needs_matches = join_gives_pairs(join->kind) || part.side == RIGHT_SIDE};
    TRY(join_part_hash(&out->part, first, part, arena, error));
    if (join_gives_alone(join->kind, part.side))
        ALLOC(out->marks, DIV_UP(out->part.rows.count, 8), arena, error);
    Probe *last = out;
    for (size_t i = 1; i < join->hash.alternative_count; i++) {
        Probe *next;
        ALLOC(next, 1, arena, error);
        *next = (Probe){.join = &first[i], .needs_matches = out->needs_matches, .marks = out->marks};
        TRY(join_part_rehash(&next->part, next->join, &out->part, arena, error));
        TRY(probe_prepare(next, arena, error));
        last->alternative = next;
        last = next;
    }
    return probe_prepare(out, arena, error);
}

/* ---- In memory ---- */

/* Its splits are those of `probing`, and then ranges of the hashed rows if those are marked. */
typedef struct {
    Source source;
    const RowJoin *join;
    Probe probe;
    Source *probing;
} HashedSource;

static Status open_hashed(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    const HashedSource *self = (HashedSource *)source;
    if (split >= self->probing->split_count) {
        size_t first = (split - self->probing->split_count) * MARKED_SPLIT_ROWS;
        return join_marked_open(out, self->join, &self->probe, first,
                                MIN(first + MARKED_SPLIT_ROWS, self->probe.part.rows.count), arena, error);
    }
    JoinPass pass = {.join = self->join, .probe = &self->probe};
    TRY(self->probing->open(self->probing, split, allow_coded, &pass.input, arena, error));
    return join_pass_open(out, pass, arena, error);
}

typedef struct {
    const HashedSource *hashed;
    Buckets *kept;
} Marking;

static Status mark_batch(void *context, SourceBatch *batch, Error *error)
{
    const Marking *marking = context;
    const Probe *probe = &marking->hashed->probe;
    uint8_t *has_match;
    ALLOC(has_match, batch->rows.count, batch->arena, error);
    TRY(probe_alternatives(has_match, probe, &batch->rows, batch->arena, error));
    if (!join_gives_unmatched(marking->hashed->join->kind, !probe->part.side) &&
        memchr(has_match, 0, batch->rows.count))
        TRY(vector_filter(&batch->rows, &batch->rows, has_match, batch->arena, error));
    return buckets_scatter(marking->kept, batch, NULL, error);
}

/* Replaces self->probing by those of its rows that the result needs. */
static Status mark_hashed_rows(HashedSource *self, Arena *arena, Error *error)
{
    Runtime *runtime = self->join->hash.runtime;
    Marking marking = {.hashed = self};
    Reservation *memory;
    TRY(reservation_new(&memory, arena, error));
    size_t memory_bytes = self->probe.needs_matches ? reservation_share(memory, LEAST_PART_BYTES, SIZE_MAX) / 4 * 3 : 0;
    TRY(buckets_new(&marking.kept, self->probing->schema, memory_bytes, runtime, arena, error));
    TRY(source_visit(self->probing, (SourceVisitor){.visit = mark_batch, .context = &marking, .allow_coded = true},
                     runtime, error));
    TRY(buckets_seal(marking.kept, error));
    reservation_shrink(memory, MIN(memory_bytes, buckets_size_bytes(marking.kept)));
    return buckets_split_source(&self->probing, marking.kept, 0, arena, error);
}

static Status join_in_memory(Source **out, const RowJoin *join, JoinPart whole, Source *other, Arena *arena,
                             Error *error)
{
    HashedSource *self;
    ALLOC(self, 1, arena, error);
    *self = (HashedSource){.source = {.schema = join->schema, .open = open_hashed}, .join = join, .probing = other};
    *out = &self->source;
    TRY(make_probe(&self->probe, join, whole, arena, error));
    if (self->probe.marks) {
        TRY(mark_hashed_rows(self, arena, error));
        self->source.split_count = DIV_UP(self->probe.part.rows.count, MARKED_SPLIT_ROWS);
    }
    self->source.split_count += self->probing->split_count;
    return STATUS_OK;
}

/* ---- In parts ---- */

/* A split is a bucket of each side. */
typedef struct {
    Source source;
    const RowJoin *join;
    Buckets *sides[2];
    size_t part_bytes;
} PartedSource;

typedef struct {
    Stream stream;
    const PartedSource *source;
    bool allow_coded;
    JoinPart rest; /* of the hashed side's bucket */
    Source *probing;
    uint64_t probing_count;
    Arena *arena, *piece_arena;
    Probe probe;
    JoinPass pass;
    Stream *open; /* the pass, or after it the piece's marked rows; NULL at the end */
    bool is_probing;
} BucketPairStream;

static Status begin_piece(BucketPairStream *self, Error *error)
{
    const RowJoin *join = self->source->join;
    arena_release(self->piece_arena);
    TRY(make_probe(&self->probe, join, join_part_take(&join->hash, &self->rest, self->source->part_bytes),
                   self->piece_arena, error));
    self->pass.has_more_parts = self->rest.first < self->rest.end;
    if (self->pass.has_more_parts && !self->pass.earlier)
        ALLOC(self->pass.earlier, DIV_UP(self->probing_count, 8), self->arena, error);
    self->is_probing = true;
    TRY(self->probing->open(self->probing, 0, self->allow_coded, &self->pass.input, self->piece_arena, error));
    return join_pass_open(&self->open, self->pass, self->piece_arena, error);
}

static Status next_of_buckets(Stream *stream, Vector *rows, Arena *arena, Error *error)
{
    BucketPairStream *self = (BucketPairStream *)stream;
    while (self->open) {
        TRY(self->open->next(self->open, rows, arena, error));
        if (rows->count)
            return STATUS_OK;
        bool gives_marked = self->is_probing && self->probe.marks;
        self->is_probing = false;
        self->open = NULL;
        if (gives_marked)
            TRY(join_marked_open(&self->open, self->source->join, &self->probe, 0, self->probe.part.rows.count,
                                 self->piece_arena, error));
        else if (self->pass.has_more_parts)
            TRY(begin_piece(self, error));
    }
    arena_release(self->piece_arena);
    return vector_init(rows, self->source->source.schema, 0, arena, error);
}

static Status open_buckets(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    const PartedSource *parted = (PartedSource *)source;
    const RowJoin *join = parted->join;
    JoinPart parts[2];
    for (size_t side = 0; side < 2; side++)
        parts[side] = join_part_of(parted->sides[side], split, split + 1, side);
    size_t hashed = join->kind == JOIN_SINGLE ||
                    join_part_bytes(&join->hash, parts[RIGHT_SIDE]) <= join_part_bytes(&join->hash, parts[LEFT_SIDE]);
    BucketPairStream *self;
    ALLOC(self, 1, arena, error);
    *self = (BucketPairStream){.stream = {.next = next_of_buckets},
                               .source = parted,
                               .allow_coded = allow_coded,
                               .rest = parts[hashed],
                               .probing_count = buckets_row_count(parted->sides[!hashed], split),
                               .arena = arena,
                               .pass = {.join = join, .probe = &self->probe}};
    *out = &self->stream;
    TRY(arena_child(&self->piece_arena, arena, error));
    for (size_t side = 0; side < 2; side++)
        if (parts[side].first == parts[side].end && !join_gives_unmatched(join->kind, !side))
            return STATUS_OK;
    TRY(buckets_source(&self->probing, parted->sides[!hashed], split, 1, arena, error));
    return begin_piece(self, error);
}

/* Each side's buckets get a quarter of the memory, and the pieces that the threads have hashed share the rest. */
static Status join_in_parts(Source **out, const RowJoin *join, JoinSources inputs, uint64_t whole_bytes,
                            size_t memory_bytes, Arena *arena, Error *error)
{
    Source *rows[2];
    PartedSource *self;
    ALLOC(self, 1, arena, error);
    *self = (PartedSource){.source = {.schema = join->schema, .open = open_buckets},
                           .join = join,
                           .part_bytes =
                               MAX(memory_bytes / 2 / pool_thread_count(join->hash.runtime->pool), LEAST_PART_BYTES)};
    *out = &self->source;
    rows[!inputs.side] = inputs.other;
    TRY(buckets_range_source(&rows[inputs.side], inputs.kept, 0, buckets_count(inputs.kept), inputs.arena, error));
    for (size_t side = 0; side < 2; side++) {
        JoinScatter how = {.side = side,
                           .bucket_count = join_bucket_count(whole_bytes, self->part_bytes),
                           .memory_bytes = memory_bytes / 4,
                           .drops_repeats = side == RIGHT_SIDE && !join_gives_pairs(join->kind) && !join->hash.of_both,
                           .keeps_keyless = join_gives_unmatched(join->kind, side)};
        TRY(join_scatter(&self->sides[side], &join->hash, how, rows[side], arena, error));
        self->source.split_count = MAX(self->source.split_count, buckets_count(self->sides[side]));
    }
    arena_release(inputs.arena);
    return STATUS_OK;
}

Status source_join(Source **out, const RowJoin *join, JoinSources inputs, Arena *arena, Error *error)
{
    JoinPart whole = join_part_of(inputs.kept, 0, buckets_count(inputs.kept), inputs.side);
    uint64_t whole_bytes = join_part_bytes(&join->hash, whole);
    size_t memory_bytes;
    TRY(join_part_reserve(&memory_bytes, &join->hash, whole, arena, error));
    return memory_bytes == whole_bytes ? join_in_memory(out, join, whole, inputs.other, arena, error)
                                       : join_in_parts(out, join, inputs, whole_bytes, memory_bytes, arena, error);
}
