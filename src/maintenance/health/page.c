#include "maintenance/health/page.h"

#include "column/value_text.h"
#include "delta/history.h"
#include "exec/result.h"
#include "maintenance/health/partitions.h"

enum {
    MOST_DRAWN_FILES = 5000,
    MOST_DRAWN_PARTITIONS = 12,
    SIZE_CLASSES = 42,
    SEARCHED_COMMITS = 1000,
    LABEL_BYTES = 24
};

static const char TEMPLATE[] = {
#include <health_page.inc> /* the bytes of page.html, from the build */
    0};

static void put_bound(Buffer *json, const Type *type, Value value, size_t skipped_bytes)
{
    ValueText space;
    Text text = value_format(&space, type, value, NULL);
    for (size_t most = LABEL_BYTES; text.size > most || !text_is_utf8(text);)
        text.size = MIN(text.size - 1, most);
    json_open(json, NULL, '[');
    json_put_key(json, NULL);
    buffer_printf(json, "%.17Lg", spread_number(type, value, skipped_bytes));
    json_put_text(json, NULL, text);
    json_close(json, ']');
}

/* What the versions' maps have in common. */
typedef struct {
    const Snapshot *latest;
    ColumnPathList columns;
    size_t skipped[MOST_HEALTH_COLUMNS];
    StringList partitions; /* the labels of those that can be drawn; none unless the table has keys within partitions */
} Maps;

/* The files of one map: the whole table's, or one partition's. At most `most` are drawn, evenly spread. */
static void put_map(Buffer *json, const Maps *maps, const Snapshot *table, const SpreadFile *files,
                    const MeasuredPartition *partition, size_t most)
{
    size_t count = partition ? partition->files.count : table->files.count, drawn = MIN(count, most);
    json_open(json, NULL, '{');
    json_put_int64(json, "count", (int64_t)count);
    json_open(json, "files", '[');
    for (size_t i = 0; i < drawn; i++) {
        size_t file = partition ? partition->files.items[i * count / drawn] : i * count / drawn;
        json_open(json, NULL, '{');
        json_put_int64(json, "size", table->files.items[file].size_bytes);
        json_open(json, "bounds", '[');
        for (size_t k = 0; k < maps->columns.count; k++) {
            const Bounds *bounds = &files[k * table->files.count + file].bounds;
            if (!bounds->has_min || !bounds->has_max) {
                json_put_string(json, NULL, NULL);
                continue;
            }
            json_open(json, NULL, '[');
            put_bound(json, maps->columns.items[k].type, bounds->min, maps->skipped[k]);
            put_bound(json, maps->columns.items[k].type, bounds->max, maps->skipped[k]);
            json_close(json, ']');
        }
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

/* One map for each of maps->partitions, which is empty if the version lacks it; or else one of the whole table. */
static Status put_maps(Buffer *json, const Maps *maps, const Snapshot *table, const SpreadFile *files,
                       MeasuredPartitions partitions, Arena *arena, Error *error)
{
    static const MeasuredPartition NO_FILES = {0};
    const MeasuredPartition *drawn[MOST_DRAWN_PARTITIONS] = {0};
    size_t count = partitions.count ? maps->partitions.count : 0;
    for (size_t p = 0; p < partitions.count; p++) {
        const char *label = NULL;
        TRY(partition_label(&label, table, &partitions.items[p], arena, error));
        for (size_t i = 0; i < count; i++)
            drawn[i] = strcmp(label, maps->partitions.items[i]) == 0 ? &partitions.items[p] : drawn[i];
    }
    json_put_bool(json, "byPartition", count > 0);
    json_open(json, "maps", '[');
    for (size_t i = 0; i < count; i++)
        put_map(json, maps, table, files, drawn[i] ? drawn[i] : &NO_FILES, MOST_DRAWN_FILES / count);
    if (!count)
        put_map(json, maps, table, files, NULL, MOST_DRAWN_FILES);
    json_close(json, ']');
    return STATUS_OK;
}

/* The files of any version are read by the latest schema, whose columns the page names. Where only the partitioning
 * differs they are read by their own, so that a former partition column has its bounds.
 */
static Status put_version(Buffer *json, const Maps *maps, const Snapshot *version, Arena *arena, Error *error)
{
    Snapshot table = *maps->latest;
    SpreadFile *files = NULL;
    MeasuredPartitions partitions = {0};
    int64_t histogram[SIZE_CLASSES] = {0};
    table.files = version->files;
    if (type_equal(table.schema.physical, version->schema.physical))
        table.schema = version->schema;
    if (maps->partitions.count && version->schema.partition_count)
        TRY(list_partition_files(&partitions, version, arena, error));
    TRY(health_read_bounds(&files, &table, maps->columns, arena, error));
    json_open(json, NULL, '{');
    json_put_int64(json, "version", version->version);
    json_put_int64(json, "count", (int64_t)table.files.count);
    json_put_int64(json, "size", snapshot_size_bytes(&table));
    json_open(json, "shares", '[');
    for (size_t k = 0; k < maps->columns.count; k++) {
        Spread spread;
        TRY(spread_within_partitions(&spread, maps->columns.items[k].type, files + k * table.files.count,
                                     table.files.count, partitions, arena, error));
        json_put_int64(json, NULL, (int64_t)(spread.share_read * 10000 + 0.5));
    }
    json_close(json, ']');
    for (size_t i = 0; i < table.files.count; i++)
        histogram[bit_width((uint64_t)CLAMP(table.files.items[i].size_bytes, 1, TIB)) - 1]++;
    json_open(json, "histogram", '[');
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        json_put_int64(json, NULL, histogram[i]);
    json_close(json, ']');
    TRY(put_maps(json, maps, version, files, partitions, arena, error));
    json_close(json, '}');
    return STATUS_OK;
}

/* NULL when the log has none from before an OPTIMIZE, or from before the partitions were replaced. */
static Status load_earlier(const Snapshot **out, const Snapshot *table, Arena *arena, Error *error)
{
    History history;
    TRY(history_read(&history, table, SEARCHED_COMMITS, arena, error));
    for (size_t i = 0; i + 1 < history.count; i++) {
        const char *operation = history.items[i].info.operation;
        if (!operation ||
            (strcmp(operation, "OPTIMIZE") != 0 && !text_starts_with(text_of(operation), "REPLACE PARTITIONED BY")))
            continue;
        Status status = snapshot_load(out, &table->table, history.items[i].version - 1, arena, error);
        *out = status ? NULL : *out;
        return status == STATUS_INVALID ? STATUS_OK : status;
    }
    return STATUS_OK;
}

static void put_shares(Buffer *json, const char *key, const ColumnShareList *columns)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < columns->count; i++) {
        json_open(json, NULL, '{');
        json_put_string(json, "name", columns->items[i].name);
        json_put_int64(json, "millionths", (int64_t)(columns->items[i].share * 1e6 + 0.5));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_footers(Buffer *json, const FooterSample *sample)
{
    json_open(json, "sample", '{');
    json_put_int64(json, "files", (int64_t)sample->files.count);
    json_put_int64(json, "unreadable", sample->unreadable_count);
    json_put_int64(json, "groups", sample->group_count);
    json_put_int64(json, "least", sample->group_rows.least);
    json_put_int64(json, "median", sample->group_rows.median);
    json_put_int64(json, "most", sample->group_rows.most);
    json_put_int64(json, "withoutEncodingStats", sample->without_encoding_stats);
    json_put_int64(json, "withoutPageIndex", sample->without_page_index);
    put_shares(json, "plain", &sample->plain);
    put_shares(json, "bloomFilters", &sample->bloom_filters);
    json_close(json, '}');
}

static void put_shut_out(Buffer *json, const ShutOutList *engines)
{
    json_open(json, "shutOut", '[');
    for (size_t i = 0; i < engines->count; i++) {
        json_open(json, NULL, '{');
        json_put_string(json, "engine", engines->items[i].engine);
        json_put_bool(json, "canRead", engines->items[i].can_read);
        json_put_strings(json, "features", &engines->items[i].features);
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* Boxes from several partitions would overlap however well each is clustered, so the largest are drawn one at a time.
 */
static Status choose_partitions(StringList *out, const Health *health, Arena *arena, Error *error)
{
    MeasuredPartitions partitions = {0};
    if (health->is_clustered && health->partition_count)
        TRY(list_partition_files(&partitions, health->table, arena, error));
    for (size_t p = 0; p < MIN(partitions.count, MOST_DRAWN_PARTITIONS); p++) {
        const char *label = NULL;
        TRY(partition_label(&label, health->table, &partitions.items[p], arena, error));
        PUSH(*out, arena, error, label);
    }
    return STATUS_OK;
}

static Status put_data(Buffer *json, const Snapshot *table, const Snapshot *earlier, const Settings *settings,
                       Arena *arena, Error *error)
{
    Health health;
    TRY(health_measure_layout(&health, table, settings, arena, error));
    Maps maps = {.latest = table, .columns = health.columns};
    TRY(choose_partitions(&maps.partitions, &health, arena, error));
    json_open(json, NULL, '{');
    json_put_string(json, "table", table->table.path);
    json_open(json, "columns", '[');
    for (size_t k = 0; k < health.columns.count; k++) {
        json_put_string(json, NULL, health.columns.items[k].dotted);
        maps.skipped[k] = health.spreads[k].shared_bytes;
    }
    json_close(json, ']');
    json_put_strings(json, "partitions", &maps.partitions);
    put_footers(json, &health.footers);
    json_put_int64(json, "uncutFiles", health.uncut.file_count);
    json_put_int64(json, "uncutBytes", health.uncut.size_bytes);
    put_shut_out(json, &health.shut_out);
    json_open(json, "versions", '[');
    if (earlier)
        TRY(put_version(json, &maps, earlier, arena, error));
    TRY(put_version(json, &maps, table, arena, error));
    json_close(json, ']');
    json_close(json, '}');
    return buffer_check(json, error);
}

Status health_page(Source **out, const Snapshot *table, const Snapshot *earlier, const Settings *settings, Arena *arena,
                   Error *error)
{
    static const char MARK[] = "@DATA@";
    Buffer *json = NULL, *page = NULL;
    ResultBuilder *result = NULL;
    Text text;
    TRY(buffer_in(&json, arena, error));
    TRY(buffer_in(&page, arena, error));
    if (!earlier)
        TRY(load_earlier(&earlier, table, arena, error));
    TRY(put_data(json, table, earlier, settings, arena, error));
    const char *mark = strstr(TEMPLATE, MARK);
    buffer_append(page, TEMPLATE, (size_t)(mark - TEMPLATE));
    /* So that nothing in the data can end its element. */
    for (size_t i = 0; i < json->size; i++)
        buffer_append(page, json->data[i] == '<' ? "\\u003c" : &json->data[i], json->data[i] == '<' ? 6 : 1);
    buffer_append_string(page, mark + strlen(MARK));
    TRY(buffer_take_text(page, &text, arena, error));
    TRY(result_new(&result, "html string", arena, error));
    result_string(result, text.data);
    return result_finish(result, out, error);
}
