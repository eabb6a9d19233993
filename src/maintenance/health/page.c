#include "maintenance/health/page.h"

#include <utf8proc.h>

#include "base/system.h"
#include "column/value_text.h"
#include "delta/history.h"
#include "exec/result.h"
#include "maintenance/health/partitions.h"
#include "store/path.h"

enum {
    MOST_DRAWN_FILES = 5000,
    MOST_DRAWN_PARTITIONS = 12,
    SIZE_CLASSES = 42,
    SEARCHED_COMMITS = 1000,
    LABEL_BYTES = 24,
    AXIS_STEPS = 2000,
};

static const char TEMPLATE[] = {
#include <health_page.inc> /* the bytes of page.html, from the build */
    0};

/* What the versions' maps have in common. */
typedef struct {
    const Snapshot *latest;
    ColumnPathList columns;
    size_t skipped[MOST_HEALTH_COLUMNS];
    size_t most_drawn;
    StringList partitions; /* the labels of those that can be drawn; none unless the table has keys within partitions */
} Maps;

/* One column of one map: its least and greatest bounds. */
typedef struct {
    const Type *type;
    size_t skipped_bytes;
    Bounds ends;
} MapAxis;

static bool has_both(const Bounds *bounds)
{
    return bounds->has_min && bounds->has_max;
}

static long double axis_number(const MapAxis *axis, Value value)
{
    return spread_number(axis->type, value, axis->skipped_bytes);
}

static void axis_include(MapAxis *axis, const Bounds *bounds)
{
    if (!has_both(bounds))
        return;
    if (!has_both(&axis->ends))
        axis->ends = *bounds;
    if (axis_number(axis, bounds->min) < axis_number(axis, axis->ends.min))
        axis->ends.min = bounds->min;
    if (axis_number(axis, bounds->max) > axis_number(axis, axis->ends.max))
        axis->ends.max = bounds->max;
}

/* Where a value lies between the ends, from 0 to AXIS_STEPS. */
static int64_t axis_step(const MapAxis *axis, Value value)
{
    long double low = axis_number(axis, axis->ends.min), length = axis_number(axis, axis->ends.max) - low;
    return length > 0 ? (int64_t)(CLAMP((axis_number(axis, value) - low) / length, 0, 1) * AXIS_STEPS + 0.5L) : 0;
}

/* [number, text] */
static void put_end(Buffer *json, const MapAxis *axis, Value value)
{
    ValueText space;
    Text text = value_format(&space, axis->type, value, NULL);
    for (size_t most = LABEL_BYTES; text.size > most || !text_is_utf8(text);)
        text.size = MIN(text.size - 1, most);
    json_open(json, NULL, '[');
    json_put_key(json, NULL);
    buffer_printf(json, "%.17Lg", axis_number(axis, value));
    json_put_text(json, NULL, text);
    json_close(json, ']');
}

/* The number of the `i`th of `drawn` files, which are evenly spread over the partition's, or else the table's. */
static size_t drawn_file(const MeasuredPartition *partition, size_t count, size_t i, size_t drawn)
{
    return partition ? partition->files.items[i * count / drawn] : i * count / drawn;
}

/* The files of one map: the whole table's, or one partition's. To keep a page of many tables small, a file is a flat
 * list: its size, and for each column the steps of its two bounds, which are -1 if it has none.
 */
static void put_map(Buffer *json, const Maps *maps, const Snapshot *table, const SpreadFile *files,
                    const MeasuredPartition *partition, size_t most)
{
    size_t count = partition ? partition->files.count : table->files.count, drawn = MIN(count, most);
    MapAxis axes[MOST_HEALTH_COLUMNS];
    json_open(json, NULL, '{');
    json_put_int64(json, "count", (int64_t)count);
    json_open(json, "ends", '[');
    for (size_t k = 0; k < maps->columns.count; k++) {
        axes[k] = (MapAxis){.type = maps->columns.items[k].type, .skipped_bytes = maps->skipped[k]};
        for (size_t i = 0; i < drawn; i++)
            axis_include(&axes[k], &files[k * table->files.count + drawn_file(partition, count, i, drawn)].bounds);
        json_open(json, NULL, '[');
        if (has_both(&axes[k].ends)) {
            put_end(json, &axes[k], axes[k].ends.min);
            put_end(json, &axes[k], axes[k].ends.max);
        }
        json_close(json, ']');
    }
    json_close(json, ']');
    json_open(json, "files", '[');
    for (size_t i = 0; i < drawn; i++) {
        size_t file = drawn_file(partition, count, i, drawn);
        json_open(json, NULL, '[');
        json_put_int64(json, NULL, table->files.items[file].size_bytes);
        for (size_t k = 0; k < maps->columns.count; k++) {
            const Bounds *bounds = &files[k * table->files.count + file].bounds;
            json_put_int64(json, NULL, has_both(bounds) ? axis_step(&axes[k], bounds->min) : -1);
            json_put_int64(json, NULL, has_both(bounds) ? axis_step(&axes[k], bounds->max) : -1);
        }
        json_close(json, ']');
    }
    json_close(json, ']');
    json_close(json, '}');
}

/* Counts by the powers of two, without the empty classes at the end. */
static void put_histogram(Buffer *json, const char *key, const int64_t counts[SIZE_CLASSES])
{
    size_t used = SIZE_CLASSES;
    while (used && !counts[used - 1])
        used--;
    json_open(json, key, '[');
    for (size_t i = 0; i < used; i++)
        json_put_int64(json, NULL, counts[i]);
    json_close(json, ']');
}

static size_t size_class(int64_t size)
{
    return bit_width((uint64_t)CLAMP(size, 1, TIB)) - 1;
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
        put_map(json, maps, table, files, drawn[i] ? drawn[i] : &NO_FILES, maps->most_drawn / count);
    if (!count)
        put_map(json, maps, table, files, NULL, maps->most_drawn);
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
        histogram[size_class(table.files.items[i].size_bytes)]++;
    put_histogram(json, "histogram", histogram);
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
    int64_t histogram[SIZE_CLASSES] = {0};
    for (size_t i = 0; i < sample->files.count; i++)
        for (size_t group = 0; group < sample->files.items[i].group_rows.count; group++)
            histogram[size_class(sample->files.items[i].group_rows.items[group])]++;
    json_open(json, "sample", '{');
    put_histogram(json, "histogram", histogram);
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

static void put_findings(Buffer *json, const FindingList *findings)
{
    json_open(json, "findings", '[');
    for (size_t i = 0; i < findings->count; i++) {
        json_open(json, NULL, '{');
        json_put_string(json, "kind", findings->items[i].kind);
        json_put_string(json, "text", findings->items[i].text);
        json_put_string(json, "fix", findings->items[i].fix);
        json_put_int64(json, "rewritten", findings->items[i].rewritten_bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* Each is [version, seconds since 1970, operation, files, bytes]. */
static void put_history(Buffer *json, const RecentCommits *commits)
{
    json_open(json, "history", '[');
    for (size_t i = 0; i < commits->versions.count; i++) {
        const VersionTotals *version = &commits->versions.items[i];
        json_open(json, NULL, '[');
        json_put_int64(json, NULL, version->version);
        json_put_int64(json, NULL, version->timestamp_ms / 1000);
        json_put_string(json, NULL, version->operation);
        json_put_int64(json, NULL, version->file_count);
        json_put_int64(json, NULL, version->size_bytes);
        json_close(json, ']');
    }
    json_close(json, ']');
}

Status page_put_table(Buffer *json, const PageTable *table, Arena *arena, Error *error)
{
    const Health *health = table->health;
    Maps maps = {
        .latest = health->table, .columns = health->columns, .most_drawn = MIN(table->most_drawn, MOST_DRAWN_FILES)};
    TRY(choose_partitions(&maps.partitions, health, arena, error));
    json_open(json, NULL, '{');
    json_put_string(json, "name", table->name);
    json_put_string(json, "path", health->table->table.path);
    json_put_int64(json, "rows", health->row_count);
    json_put_int64(json, "gain", health_gain_bytes(health->plan));
    json_put_int64(json, "garbage", health->garbage.size_bytes);
    put_findings(json, table->findings);
    put_history(json, &health->commits);
    json_open(json, "columns", '[');
    for (size_t k = 0; k < health->columns.count; k++) {
        json_put_string(json, NULL, health->columns.items[k].dotted);
        maps.skipped[k] = health->spreads[k].shared_bytes;
    }
    json_close(json, ']');
    json_put_strings(json, "partitions", &maps.partitions);
    put_footers(json, &health->footers);
    put_shut_out(json, &health->shut_out);
    json_open(json, "versions", '[');
    if (table->earlier)
        TRY(put_version(json, &maps, table->earlier, arena, error));
    TRY(put_version(json, &maps, health->table, arena, error));
    json_close(json, ']');
    json_close(json, '}');
    return buffer_check(json, error);
}

void page_put_failure(Buffer *json, const FoundTable *table, const char *problem)
{
    json_open(json, NULL, '{');
    json_put_string(json, "name", table->name);
    json_put_string(json, "path", table->path);
    json_put_string(json, "error", problem);
    json_close(json, '}');
}

/* Nothing in the data can end its element, and the page stays UTF-8 whatever bytes a folder's name has. */
static void append_data(Buffer *page, Text json)
{
    for (size_t i = 0, size = 0; i < json.size; i += MAX(size, 1)) {
        utf8proc_int32_t code;
        size = (size_t)MAX(utf8proc_iterate((const uint8_t *)json.data + i, (ptrdiff_t)(json.size - i), &code), 0);
        if (!size || code == '<')
            buffer_append_string(page, size ? "\\u003c" : "\\ufffd");
        else
            buffer_append(page, json.data + i, size);
    }
}

Status page_finish(Source **out, const char *root, const Buffer *tables, Arena *arena, Error *error)
{
    static const char MARK[] = "@DATA@";
    const char *mark = strstr(TEMPLATE, MARK);
    Buffer *head = NULL, *page = NULL;
    ResultBuilder *result = NULL;
    Text text;
    TRY(buffer_in(&head, arena, error));
    TRY(buffer_in(&page, arena, error));
    json_open(head, NULL, '{');
    json_put_string(head, "root", root);
    json_put_int64(head, "time", clock_now_ms() / 1000);
    json_put_int64(head, "steps", AXIS_STEPS);
    json_open(head, "tables", '[');
    TRY(buffer_check(head, error));
    TRY(buffer_check(tables, error));
    buffer_append(page, TEMPLATE, (size_t)(mark - TEMPLATE));
    append_data(page, buffer_view(head));
    append_data(page, buffer_view(tables));
    buffer_append_string(page, "]}");
    buffer_append_string(page, mark + strlen(MARK));
    TRY(buffer_take_text(page, &text, arena, error));
    TRY(result_new(&result, "html string", arena, error));
    result_value(result, (Value){.text = text});
    return result_finish(result, out, error);
}

Status health_page(Source **out, const Snapshot *table, const Snapshot *earlier, const char *name,
                   const Settings *settings, Arena *arena, Error *error)
{
    Health health;
    FindingList findings;
    Buffer *json = NULL;
    if (!earlier)
        TRY(load_earlier(&earlier, table, arena, error));
    TRY(health_measure(&health, table, settings, arena, error));
    TRY(health_find(&findings, &health, name, settings, arena, error));
    PageTable only = {.name = path_name(table->table.path),
                      .health = &health,
                      .findings = &findings,
                      .earlier = earlier,
                      .most_drawn = MOST_DRAWN_FILES};
    TRY(buffer_in(&json, arena, error));
    TRY(page_put_table(json, &only, arena, error));
    return page_finish(out, NULL, json, arena, error);
}
