/* GROUP BY and DISTINCT, by hashing, within a reservation.
 *
 * 1. Each thread adds its batches to a hash table of its own (group_table.h).
 * 2. A table that has used its share of memory takes no new groups, and if an aggregate's state can grow, no more rows
 *    at all. The rows that it refuses are scattered to buckets by the hash of their keys, and may be spilled.
 * 3. When the input ends, a few groups are simply merged into one table. Otherwise each table's groups are divided into
 *    partitions by the same hash.
 * 4. The partitions are then finished by many threads at once. Each gets a grouper of its own, which takes in that
 *    partition of every table, and then the rows of its bucket. If it fills up too, it goes through the same steps with
 *    the next bits of the hash.
 *
 * An aggregate with DISTINCT has a second grouper, whose keys are the group's keys and the aggregated value. That
 * removes the duplicates, and its output is then added to the main grouper as another input.
 */
#include "base/reservation.h"
#include "exec/buckets.h"
#include "exec/group_table.h"

enum {
    FIRST_BITS = 7,
    LATER_BITS = 4,
    MOST_USED_BITS = 40, /* groups that so many bits don't part are kept together, whatever they take */
    LEAST_GROUPING_BYTES = 2 << 20,
    LEAST_TABLE_BYTES = 64 << 10,
    LEAST_GROUPS = 64, /* that a table has room for, or else making it would cost more than filling it */
    FEW_GROUPS_BYTES = 1 << 20,
};

typedef struct Grouper Grouper;

/* One source of rows for a grouper. Its batches start with the key columns, and feed some of the aggregates. */
typedef struct {
    const Type *schema;
    size_t aggregate;  /* as for group_table_add */
    Grouper *distinct; /* that the rows come from, if any */
    Buckets *spilled;  /* NULL until a row is refused */
} GroupInput;

/* A grouper's memory is in eighths: four for its tables, one for its buckets, and three for finishing partitions. */
struct Grouper {
    Source partitions;
    Grouping grouping;
    const Type *key_type;
    Runtime *runtime;
    Partitioning partitioning;
    bool state_grows;
    size_t table_bytes, buckets_bytes, finishing_bytes;
    GroupTable *tables; /* one for each lane */
    size_t lane_count, finishing_lanes;
    LIST_OF(GroupInput) inputs; /* the first is the query's own */

    pthread_mutex_t lock; /* guards the making of each input's buckets in `arena` */
    Arena *arena;
};

static bool is_full(const Grouper *self, const GroupTable *table)
{
    return self->grouping.key_count && self->partitioning.used_bits < MOST_USED_BITS && group_table_count(table) &&
           group_table_size_bytes(table) > self->table_bytes;
}

static Status spill_rows(Grouper *self, GroupInput *input, const SourceBatch *batch, Error *error)
{
    Vector keys = {.type = self->key_type, .count = batch->rows.count, .children = batch->rows.children};
    uint32_t *partitions;
    Status status = STATUS_OK;
    TRY(partitions_of(&partitions, &keys, self->partitioning, batch->arena, error));
    pthread_mutex_lock(&self->lock);
    Buckets *spilled = input->spilled;
    if (!spilled)
        status = buckets_new(&spilled, input->schema, self->buckets_bytes / self->inputs.count, self->runtime,
                             self->arena, error);
    input->spilled = status ? NULL : spilled;
    pthread_mutex_unlock(&self->lock);
    return status ? status : buckets_scatter(spilled, batch, partitions, error);
}

/* Every row may start a group, so with many aggregates a batch is added in slices. */
static Status add_or_spill(Grouper *self, GroupInput *input, SourceBatch batch, Error *error)
{
    GroupTable *table = &self->tables[batch.lane];
    Vector *rows = &batch.rows;
    size_t slice_rows = MAX(self->table_bytes / 2 / group_bytes(&self->grouping), LEAST_GROUPS / 2), done = 0;
    while (done < rows->count && !is_full(self, table)) {
        Vector slice = *rows;
        if (self->grouping.key_count && slice_rows < rows->count)
            TRY(vector_slice(&slice, rows, done, MIN(slice_rows, rows->count - done), batch.arena, error));
        done += slice.count;
        TRY(group_table_add(table, input->aggregate, &slice, true, batch.arena, error));
    }
    if (done == rows->count)
        return STATUS_OK;
    TRY(vector_slice(rows, rows, done, rows->count - done, batch.arena, error));
    /* One group has to be in memory as a whole in the end, so spilling its rows would gain nothing. */
    if (!self->state_grows || group_table_count(table) == 1)
        TRY(group_table_add(table, input->aggregate, rows, false, batch.arena, error));
    return rows->count ? spill_rows(self, input, &batch, error) : STATUS_OK;
}

typedef struct {
    Grouper *grouper;
    GroupInput *input;
} Feed;

static Status feed_batch(void *context, SourceBatch *batch, Error *error)
{
    const Feed *feed = context;
    return add_or_spill(feed->grouper, feed->input, *batch, error);
}

static Status feed_input(Grouper *self, size_t input, Source *rows, size_t lanes, Error *error)
{
    Feed feed = {.grouper = self, .input = &self->inputs.items[input]};
    SourceVisitor visitor = {.visit = feed_batch, .context = &feed, .allow_coded = true, .lanes = lanes};
    return source_visit(rows, visitor, self->runtime, error);
}

/* Making a grouper */

static size_t least_table_bytes(const Grouping *grouping)
{
    return MAX(LEAST_GROUPS * group_bytes(grouping), LEAST_TABLE_BYTES);
}

/* A batch of wide rows is short, and each of its parts costs something for every column. So it gets fewer parts. */
static unsigned first_bits(const Type *input)
{
    enum { NARROW_BITS = 6, LEAST_BITS = 3 };
    unsigned spare_bits = bit_width(input->field_count >> NARROW_BITS);
    return FIRST_BITS - MIN(spare_bits, (unsigned)(FIRST_BITS - LEAST_BITS));
}

/* `shape` has the grouping, the runtime, the partitioning and the number of lanes. */
static Status grouper_new(Grouper **out, Grouper shape, const Type *input, size_t memory_bytes, Arena *parent,
                          Error *error)
{
    ALLOC(*out, 1, parent, error);
    Grouper *self = *out;
    *self = shape;
    self->table_bytes = MAX(memory_bytes / 2 / self->lane_count, least_table_bytes(&self->grouping));
    self->buckets_bytes = memory_bytes / 8;
    self->finishing_bytes = MAX(memory_bytes / 8 * 3, LEAST_GROUPING_BYTES / 2);
    for (size_t i = 0; i < self->grouping.aggregate_count; i++)
        self->state_grows |= aggregate_grows(&self->grouping.aggregates[i]);
    TRY(arena_init_lock(&self->lock, parent, error));
    TRY(arena_child(&self->arena, parent, error));
    TRY(type_struct(&self->key_type, input->fields, self->grouping.key_count, parent, error));
    ALLOC(self->tables, self->lane_count, self->arena, error);
    for (size_t lane = 0; lane < self->lane_count; lane++)
        TRY(group_table_init(&self->tables[lane], &self->grouping, self->key_type, self->arena, error));
    PUSH(self->inputs, self->arena, error, (GroupInput){.schema = input, .aggregate = PLAIN_AGGREGATES});
    return STATUS_OK;
}

/* Once the input has been read */

static Status grouper_finish(Source **out, Grouper *self, Error *error);

static Status fill_from_partition(Grouper *self, const Grouper *parent, size_t partition, Arena *scratch, Error *error)
{
    for (size_t lane = 0; lane < parent->lane_count; lane++, arena_release(scratch))
        TRY(group_table_merge(self->tables, &parent->tables[lane], partition, scratch, error));
    for (size_t i = 0; i < parent->inputs.count; i++, arena_release(scratch)) {
        Source *rows;
        if (!parent->inputs.items[i].spilled)
            continue;
        TRY(buckets_source(&rows, parent->inputs.items[i].spilled, partition, 1, scratch, error));
        TRY(feed_input(self, i, rows, 1, error));
    }
    return STATUS_OK;
}

static Status open_partition(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    (void)allow_coded;
    const Grouper *parent = (Grouper *)source;
    Grouper shape = {.grouping = parent->grouping,
                     .runtime = parent->runtime,
                     .partitioning = {.used_bits = parent->partitioning.used_bits + parent->partitioning.bits,
                                      .bits = MIN(parent->partitioning.bits, (unsigned)LATER_BITS)},
                     .lane_count = 1};
    Grouper *self;
    Arena *scratch;
    Source *groups;
    TRY(runtime_check(parent->runtime, error));
    TRY(grouper_new(&self, shape, parent->inputs.items->schema, parent->finishing_bytes / parent->finishing_lanes,
                    arena, error));
    for (const GroupInput *input = parent->inputs.items + 1; input < parent->inputs.items + parent->inputs.count;
         input++)
        PUSH(self->inputs, self->arena, error, (GroupInput){.schema = input->schema, .aggregate = input->aggregate});
    TRY(arena_child(&scratch, arena, error));
    TRY(fill_from_partition(self, parent, split, scratch, error));
    TRY(grouper_finish(&groups, self, error));
    return source_open_all(groups, out, arena, error);
}

static Status seal_table(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    Grouper *self = context;
    return group_table_seal(&self->tables[item], self->partitioning, error);
}

static Status merge_few_groups(Grouper *self, Error *error)
{
    for (GroupTable *table = self->tables + 1; table < self->tables + self->lane_count; table++) {
        TRY(group_table_seal(table, (Partitioning){0}, error));
        TRY(group_table_merge(self->tables, table, 0, table->arena, error));
        arena_release(table->arena);
    }
    self->lane_count = 1;
    return STATUS_OK;
}

/* At most self->finishing_lanes of the result's splits should be open at once. */
static Status grouper_finish(Source **out, Grouper *self, Error *error)
{
    size_t merged_count = 0;
    bool has_spilled = false;
    for (size_t lane = 1; lane < self->lane_count; lane++)
        merged_count += group_table_count(&self->tables[lane]);
    for (size_t i = 0; i < self->inputs.count; i++) {
        if (self->inputs.items[i].spilled) {
            has_spilled = true;
            TRY(buckets_seal(self->inputs.items[i].spilled, error));
        }
    }
    self->finishing_lanes = 1;
    if (!self->grouping.key_count ||
        (!has_spilled && merged_count * group_bytes(&self->grouping) <= FEW_GROUPS_BYTES)) {
        TRY(merge_few_groups(self, error));
        return group_table_source(out, self->tables, error);
    }
    TRY(pool_run(self->runtime->pool, self->lane_count, 0, seal_table, self, error));
    self->partitions = (Source){
        .schema = self->grouping.schema, .split_count = (size_t)1 << self->partitioning.bits, .open = open_partition};
    if (!self->partitioning.used_bits)
        self->finishing_lanes = lanes_that_fit(self->finishing_bytes, self->partitions.split_count, self->runtime);
    *out = &self->partitions;
    return STATUS_OK;
}

/* The operator */

typedef struct {
    Source source;
    Source *input;
    Grouping grouping;
    Runtime *runtime;
} GroupSource;

static Status add_batch(void *context, SourceBatch *batch, Error *error)
{
    Grouper *self = context;
    size_t key_count = self->grouping.key_count;
    for (size_t i = 1; i < self->inputs.count; i++) {
        const GroupInput *input = &self->inputs.items[i];
        SourceBatch pairs = *batch;
        pairs.rows.type = input->schema;
        ALLOC_RAW(pairs.rows.children, key_count + 1, batch->arena, error);
        copy_bytes(pairs.rows.children, batch->rows.children, key_count * sizeof(Vector));
        pairs.rows.children[key_count] = batch->rows.children[self->grouping.aggregates[input->aggregate].column];
        TRY(add_or_spill(input->distinct, input->distinct->inputs.items, pairs, error));
    }
    return add_or_spill(self, self->inputs.items, *batch, error);
}

static Status add_distinct_input(Grouper *self, Grouper shape, size_t aggregate, size_t memory_bytes, Error *error)
{
    const Type *schema = self->inputs.items->schema;
    size_t key_count = self->grouping.key_count;
    GroupInput input = {.aggregate = aggregate};
    Field *fields;
    ALLOC(fields, key_count + 1, self->arena, error);
    copy_bytes(fields, schema->fields, key_count * sizeof *fields);
    fields[key_count] = schema->fields[self->grouping.aggregates[aggregate].column];
    TRY(type_struct(&input.schema, fields, key_count + 1, self->arena, error));
    shape.grouping = (Grouping){.schema = input.schema, .key_count = key_count + 1};
    TRY(grouper_new(&input.distinct, shape, input.schema, memory_bytes, self->arena, error));
    PUSH(self->inputs, self->arena, error, input);
    return STATUS_OK;
}

static Status add_distinct_values(Grouper *self, size_t input, Error *error)
{
    Grouper *distinct = self->inputs.items[input].distinct;
    Source *pairs;
    TRY(grouper_finish(&pairs, distinct, error));
    TRY(feed_input(self, input, pairs, MIN(distinct->finishing_lanes, self->lane_count), error));
    arena_release(distinct->arena);
    return STATUS_OK;
}

/* What a finished grouper may still take. */
static size_t held_bytes(const Grouper *self, bool has_partitions)
{
    size_t table_bytes = 0, spilled_bytes = 0;
    for (size_t lane = 0; lane < self->lane_count; lane++)
        table_bytes += group_table_size_bytes(&self->tables[lane]);
    for (size_t i = 0; i < self->inputs.count; i++)
        spilled_bytes += self->inputs.items[i].spilled ? self->buckets_bytes / self->inputs.count : 0;
    if (!has_partitions)
        return table_bytes;
    return table_bytes + spilled_bytes +
           (spilled_bytes ? self->finishing_bytes : MIN(self->finishing_bytes, table_bytes));
}

static Status open_groups(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    (void)split, (void)allow_coded;
    const GroupSource *group = (GroupSource *)source;
    const Grouping *grouping = &group->grouping;
    size_t distinct_count = 0;
    for (size_t i = 0; i < grouping->aggregate_count; i++)
        distinct_count += grouping->aggregates[i].is_distinct;
    size_t grouper_count = distinct_count + (grouping->key_count > 0);

    /* One group needs no more than room for the batches. */
    Reservation *memory;
    size_t batches_bytes = lanes_that_fit(SIZE_MAX, group->input->split_count, group->runtime) * 2 * BATCH_BYTES;
    TRY(reservation_new(&memory, arena, error));
    size_t memory_bytes = reservation_share(memory, LEAST_GROUPING_BYTES, grouper_count ? SIZE_MAX : batches_bytes);
    size_t bytes_each = memory_bytes / MAX(grouper_count, 1);
    Grouper shape = {.grouping = *grouping,
                     .runtime = group->runtime,
                     .partitioning.bits = first_bits(group->input->schema),
                     .lane_count = CLAMP(bytes_each / 2 / least_table_bytes(grouping), 1,
                                         lanes_that_fit(memory_bytes, group->input->split_count, group->runtime))};
    Grouper *self;
    TRY(grouper_new(&self, shape, group->input->schema, bytes_each, arena, error));
    for (size_t i = 0; i < grouping->aggregate_count; i++)
        if (grouping->aggregates[i].is_distinct)
            TRY(add_distinct_input(self, shape, i, bytes_each, error));

    SourceVisitor visitor = {.visit = add_batch, .context = self, .allow_coded = true, .lanes = self->lane_count};
    Source *groups;
    TRY(source_visit(group->input, visitor, group->runtime, error));
    for (size_t i = 1; i < self->inputs.count; i++)
        TRY(add_distinct_values(self, i, error));
    TRY(grouper_finish(&groups, self, error));
    reservation_shrink(memory, held_bytes(self, groups == &self->partitions));
    return source_open_ahead(out, groups, self->finishing_lanes, group->runtime, arena, error);
}

Status source_group(Source **out, Source *input, Grouping grouping, Runtime *runtime, Arena *arena, Error *error)
{
    GroupSource *self;
    ALLOC(self, 1, arena, error);
    *self = (GroupSource){.source = {.schema = grouping.schema, .split_count = 1, .open = open_groups},
                          .input = input,
                          .grouping = grouping,
                          .runtime = runtime};
    *out = &self->source;
    return STATUS_OK;
}
