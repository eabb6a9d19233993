/* An engine refuses a table by the features in its protocol, whether or not the table makes use of them. So each
 * feature has a row here, with the engines that refuse it. A feature without a row is one that Shoal doesn't know. It
 * can only be a writer feature, since the table was read, and every writer is taken to refuse it.
 *
 * One row is no protocol feature: absolutePaths stands for a log that names files by their whole paths, as a shallow
 * clone's does.
 */
#include "delta/engines.h"

#include <inttypes.h>
#include <strings.h>

#include "delta/features.h"
#include "store/path.h"

enum {
    DELTALAKE = 1 << 0,
    POLARS = 1 << 1,
    DUCKDB = 1 << 2,
    SPARK = 1 << 3,
    DIRECT_LAKE = 1 << 4,
    SQL_ENDPOINT = 1 << 5,
    DELTA_RS = DELTALAKE | POLARS, /* Polars writes through deltalake, but has a reader of its own */
    FABRIC = DIRECT_LAKE | SQL_ENDPOINT,
    WRITERS = DELTA_RS | DUCKDB | SPARK,
};

/* In the order of the bits. */
static const char *const ENGINES[] = {
    "deltalake", "Polars", "DuckDB", "Delta Spark", "Fabric Direct Lake", "Fabric SQL endpoint",
};

typedef struct {
    const char *feature;
    unsigned cannot_read, cannot_write;
} FeatureSupport;

static const FeatureSupport SUPPORT[] = {
    {"absolutePaths", POLARS, 0},
    {"allowColumnDefaults", 0, DELTA_RS | DUCKDB},
    {"appendOnly", 0, 0},
    {"changeDataFeed", 0, 0},
    {"checkConstraints", 0, DUCKDB},
    {"checkpointProtection", 0, DUCKDB},
    {"clustering", 0, DELTA_RS},
    {"collations", FABRIC, WRITERS},
    {"collations-preview", FABRIC, WRITERS},
    {"columnMapping", POLARS, 0},
    {"deletionVectors", 0, 0},
    {"domainMetadata", 0, 0},
    {"generatedColumns", 0, DUCKDB},
    {"icebergCompatV1", 0, DELTA_RS | DUCKDB},
    {"icebergCompatV2", 0, DELTA_RS | DUCKDB},
    {"icebergCompatV3", 0, DELTA_RS | DUCKDB},
    {"identityColumns", 0, DELTA_RS | DUCKDB},
    {"inCommitTimestamp", 0, 0},
    {"invariants", 0, 0},
    {"materializePartitionColumns", 0, DELTA_RS},
    {"rowTracking", 0, DELTA_RS},
    {"timestampNtz", FABRIC, 0},
    {"typeWidening", DELTA_RS, DUCKDB},
    {"typeWidening-preview", DELTA_RS, DUCKDB},
    {"v2Checkpoint", POLARS | FABRIC, 0},
    {"vacuumProtocolCheck", POLARS, 0},
    {"variantShredding", DELTA_RS | DUCKDB | FABRIC, 0},
    {"variantShredding-preview", DELTA_RS | FABRIC, 0},
    {"variantType", FABRIC, 0},
    {"variantType-preview", FABRIC, 0},
};

static FeatureSupport support_of(const char *feature, const Snapshot *table)
{
    FeatureSupport support = {.feature = feature, .cannot_write = WRITERS};
    for (size_t i = 0; i < COUNT_OF(SUPPORT); i++)
        if (strcasecmp(feature, SUPPORT[i].feature) == 0)
            support = SUPPORT[i];
    if (strcasecmp(feature, "columnMapping") == 0 && table->schema.mapping == MAPPING_ID)
        support.cannot_read |= SQL_ENDPOINT;
    return support;
}

static bool has_absolute_paths(const AddFileList *files)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].path[0] == '/' || path_has_scheme(files->items[i].path))
            return true;
    return false;
}

Status engines_shut_out(ShutOutList *out, const Snapshot *table, Arena *arena, Error *error)
{
    StringList features;
    TRY(protocol_features(&features, &table->protocol, arena, error));
    if (has_absolute_paths(&table->files))
        PUSH(features, arena, error, "absolutePaths");
    *out = (ShutOutList){0};
    for (size_t engine = 0; engine < COUNT_OF(ENGINES); engine++) {
        StringList unread = {0}, unwritten = {0};
        for (size_t i = 0; i < features.count; i++) {
            FeatureSupport support = support_of(features.items[i], table);
            if (support.cannot_read & 1U << engine)
                PUSH(unread, arena, error, features.items[i]);
            if (support.cannot_write & 1U << engine)
                PUSH(unwritten, arena, error, features.items[i]);
        }
        ShutOut entry = {
            .engine = ENGINES[engine], .can_read = !unread.count, .features = unread.count ? unread : unwritten};
        if (entry.features.count)
            PUSH(*out, arena, error, entry);
    }
    return STATUS_OK;
}

/* "a, b and c" */
static Status join_words(const char **out, const StringList *words, Arena *arena, Error *error)
{
    *out = "";
    for (size_t i = 0; i < words->count; i++) {
        const char *joint = i + 1 < words->count ? ", " : " and ";
        NEED(*out = arena_printf(arena, "%s%s%s", *out, i ? joint : "", words->items[i]), arena, error);
    }
    return STATUS_OK;
}

const ShutOut *engines_find(const ShutOutList *list, const char *engine)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].engine, engine) == 0)
            return &list->items[i];
    return NULL;
}

Status engines_delta_rs_obstacles(const char **out, const Snapshot *table, Arena *arena, Error *error)
{
    ShutOutList list;
    TRY(engines_shut_out(&list, table, arena, error));
    const ShutOut *entry = engines_find(&list, ENGINES[0]);
    *out = NULL;
    return entry ? join_words(out, &entry->features, arena, error) : STATUS_OK;
}

/* Engines that lose the same for the same reason share a sentence. */
typedef struct {
    bool can_read;
    const char *features;
    StringList engines;
} EngineLoss;

typedef LIST_OF(EngineLoss) EngineLossList;

static Status note_loss(EngineLossList *losses, const ShutOut *entry, Arena *arena, Error *error)
{
    EngineLoss loss = {.can_read = entry->can_read};
    size_t at = 0;
    TRY(join_words(&loss.features, &entry->features, arena, error));
    while (at < losses->count &&
           (losses->items[at].can_read != loss.can_read || strcmp(losses->items[at].features, loss.features) != 0))
        at++;
    if (at == losses->count)
        PUSH(*losses, arena, error, loss);
    PUSH(losses->items[at].engines, arena, error, entry->engine == ENGINES[0] ? "delta-rs" : entry->engine);
    return STATUS_OK;
}

static Status find_losses(EngineLossList *out, const Snapshot *before, const Snapshot *after, Arena *arena,
                          Error *error)
{
    ShutOutList earlier, later;
    TRY(engines_shut_out(&earlier, before, arena, error));
    TRY(engines_shut_out(&later, after, arena, error));
    for (size_t i = 0; i < later.count; i++) {
        const ShutOut *was = engines_find(&earlier, later.items[i].engine);
        if (!was || (was->can_read && !later.items[i].can_read))
            TRY(note_loss(out, &later.items[i], arena, error));
    }
    return STATUS_OK;
}

static Status find_gains(StringList *out, const Snapshot *before, const Snapshot *after, Arena *arena, Error *error)
{
    StringList features;
    TRY(protocol_features(&features, &after->protocol, arena, error));
    for (size_t i = 0; before->version >= 0 && i < features.count; i++)
        if (!protocol_has(&before->protocol, features.items[i]))
            PUSH(*out, arena, error, features.items[i]);
    return STATUS_OK;
}

Status engines_describe_change(const char **out, const Snapshot *before, const Snapshot *after, Arena *arena,
                               Error *error)
{
    const Protocol *protocol = &after->protocol;
    EngineLossList losses = {0};
    StringList gains = {0};
    *out = NULL;
    TRY(find_losses(&losses, before, after, arena, error));
    TRY(find_gains(&gains, before, after, arena, error));
    if (!losses.count && !gains.count)
        return STATUS_OK;
    Buffer *text = NULL;
    const char *words = NULL;
    TRY(buffer_in(&text, arena, error));
    TRY(join_words(&words, &gains, arena, error));
    buffer_printf(text, "the table's protocol is %sreader %" PRId64 ", writer %" PRId64 "%s%s",
                  gains.count ? "upgraded to " : "", protocol->reader_version, protocol->writer_version,
                  gains.count ? ", with " : "", words);
    for (size_t i = 0; i < losses.count; i++) {
        TRY(join_words(&words, &losses.items[i].engines, arena, error));
        buffer_printf(text, ". %s can't %s it, because of %s", words, losses.items[i].can_read ? "write to" : "read",
                      losses.items[i].features);
    }
    if (!losses.count)
        buffer_printf(text, ". An engine that lacks such a feature can no longer %s it",
                      protocol->reader_version > before->protocol.reader_version ||
                              protocol->reader_features.count > before->protocol.reader_features.count
                          ? "read"
                          : "write to");
    if (protocol_has(protocol, "clustering") && !protocol_has(&before->protocol, "clustering"))
        buffer_append_string(text, ". ALTER TABLE ... DROP FEATURE clustering takes that feature away, and keeps the "
                                   "keys as portable ones");
    Text whole;
    TRY(buffer_take_text(text, &whole, arena, error));
    *out = whole.data;
    return STATUS_OK;
}
