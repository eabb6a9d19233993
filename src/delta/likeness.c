#include "delta/likeness.h"

#include "delta/clustering.h"

bool strings_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool holds_values(const StringMap *all, const StringMap *some)
{
    for (size_t i = 0; i < some->count; i++) {
        const char *wanted = some->items[i].value, *found = string_map_get(all, some->items[i].key);
        if (strcmp(wanted ? wanted : "", found ? found : "") != 0)
            return false;
    }
    return true;
}

/* A value that is absent, null or empty is the same. */
static bool maps_agree(const StringMap *a, const StringMap *b)
{
    return holds_values(a, b) && holds_values(b, a);
}

static bool same_row_ids(RowIds a, RowIds b)
{
    return a.has_base_row_id == b.has_base_row_id && a.has_commit_version == b.has_commit_version &&
           (!a.has_base_row_id || a.base_row_id == b.base_row_id) &&
           (!a.has_commit_version || a.default_commit_version == b.default_commit_version);
}

bool files_read_alike(const AddFile *a, const AddFile *b)
{
    return a->size_bytes == b->size_bytes && same_row_ids(a->row_ids, b->row_ids) &&
           maps_agree(&a->partition_values, &b->partition_values);
}

/* Steps over an identity column's mark and one comma beside it, if `json` is at either. */
static const char *skip_mark(const char *json)
{
    static const char key[] = "\"" IDENTITY_MARK_KEY "\":";
    bool follows_comma = *json == ',';
    if (strncmp(json + follows_comma, key, strlen(key)) != 0)
        return json;
    json += follows_comma + strlen(key);
    json += strspn(json, "-0123456789");
    return json + (!follows_comma && *json == ',');
}

/* The texts are compared, so a schema that was written out in another way counts as changed. */
static bool same_but_for_marks(const char *a, const char *b)
{
    for (;; a++, b++) {
        a = skip_mark(a);
        b = skip_mark(b);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static bool same_columns(const Metadata *old, const Metadata *new)
{
    bool same = strings_equal(old->id, new->id) && old->schema_json &&
                new->schema_json &&same_but_for_marks(old->schema_json, new->schema_json) &&
                old->partition_columns.count == new->partition_columns.count;
    for (size_t i = 0; same && i < old->partition_columns.count; i++)
        same = strings_equal(old->partition_columns.items[i], new->partition_columns.items[i]);
    return same;
}

bool metadata_keeps_layout(const Metadata *old, const Metadata *new)
{
    static const char *const keys[] = {
        PROPERTY_MAPPING_MODE,         "delta.enableRowTracking",     PROPERTY_ROW_ID_COLUMN,
        PROPERTY_ROW_VERSION_COLUMN,   PROPERTY_CLUSTERING_COLUMNS,   PROPERTY_STORED_PARTITIONS,
        "delta.enableIcebergCompatV1", "delta.enableIcebergCompatV2", "delta.enableIcebergCompatV3"};
    bool same = same_columns(old, new);
    for (size_t i = 0; same && i < COUNT_OF(keys); i++)
        same =
            strings_equal(string_map_get(&old->configuration, keys[i]), string_map_get(&new->configuration, keys[i]));
    return same;
}

bool metadata_only_moves_marks(const Metadata *old, const Metadata *new)
{
    return same_columns(old, new) && !strings_equal(old->schema_json, new->schema_json) &&
           maps_agree(&old->configuration, &new->configuration);
}
