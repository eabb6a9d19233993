#include "layout/positions.h"

#include <math.h>

#include "base/time.h"

bool type_has_ages(const Type *type)
{
    return type->id == TYPE_DATE || type->id == TYPE_TIMESTAMP || type->id == TYPE_TIMESTAMP_NTZ;
}

static double seconds_of(const Type *type, Value value)
{
    return type->id == TYPE_DATE ? (double)value.integer * SECONDS_PER_DAY : (double)value.integer / 1e6;
}

static double seconds_at(const Positions *positions, size_t rank)
{
    return seconds_of(positions->values.type, vector_get(&positions->values, MAX(rank, positions->first_value)));
}

/* A few rows that are dated far in the future must not count, since one sample would have them and the next not. */
static double find_newest_s(const Positions *positions)
{
    size_t rank = positions_find_percentile(positions, 0.999);
    double late_s = seconds_at(positions, rank);
    double gap_s = late_s - seconds_at(positions, positions_find_percentile(positions, 0.99));
    while (rank + 1 < positions->values.count && seconds_at(positions, rank + 1) <= late_s + gap_s + SECONDS_PER_DAY)
        rank++;
    return seconds_at(positions, rank);
}

Status positions_make(Positions *out, const RankedKey *key, size_t row_count, Arena *arena, Error *error)
{
    size_t count = key->values.count;
    uint32_t *row_counts = NULL;
    float *edges = NULL, *percentiles = NULL;
    ALLOC(row_counts, count, arena, error);
    ALLOC(edges, count + 1, arena, error);
    ALLOC_RAW(percentiles, count, arena, error);
    for (size_t row = 0; row < row_count; row++)
        row_counts[key->ranks[row]]++;
    for (size_t rank = 0, through = 0; rank < count; rank++) {
        through += row_counts[rank];
        edges[rank + 1] = (float)through / (float)row_count;
        percentiles[rank] = (edges[rank] + edges[rank + 1]) / 2;
    }
    *out = (Positions){.values = key->values,
                       .first_value = vector_is_null(&key->values, 0),
                       .edges = edges,
                       .percentiles = percentiles};
    if (type_has_ages(key->values.type) && out->first_value < count)
        out->newest_s = find_newest_s(out);
    return STATUS_OK;
}

void positions_add_file(Positions *positions, const Bounds *bounds, double share)
{
    const Vector *values = &positions->values;
    if (positions->first_value == values->count || !bounds->has_min || !bounds->has_max)
        return;
    if (value_compare(values->type, bounds->max, vector_get(values, positions->first_value)) < 0)
        positions->share_below += share;
    if (value_compare(values->type, bounds->min, vector_get(values, values->count - 1)) <= 0)
        return;
    positions->share_above += share;
    if (type_has_ages(values->type))
        positions->newest_s = fmax(positions->newest_s, seconds_of(values->type, bounds->max));
}

double positions_age_s(const Positions *positions, Value value)
{
    return positions->newest_s - seconds_of(positions->values.type, value);
}

size_t positions_find_value(const Positions *positions, Value value, bool is_after, size_t prefix_bytes)
{
    const Type *type = positions->values.type;
    size_t low = positions->first_value, high = positions->values.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        Value own = vector_get(&positions->values, middle);
        if (type->id == TYPE_STRING) {
            own.text.size = MIN(own.text.size, prefix_bytes);
            value.text.size = MIN(value.text.size, prefix_bytes);
        }
        if (value_compare(type, own, value) < (int)is_after)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t positions_find_age(const Positions *positions, double age_s, bool is_after)
{
    double seconds = positions->newest_s - age_s;
    double units = positions->values.type->id == TYPE_DATE ? seconds / SECONDS_PER_DAY : seconds * 1e6;
    return positions_find_value(positions, (Value){.integer = llround(CLAMP(units, -9e18, 9e18))}, is_after, 0);
}

size_t positions_find_percentile(const Positions *positions, double percentile)
{
    size_t rank = 0;
    for (size_t left = positions->values.count; left > 1; left -= left / 2)
        rank += positions->edges[rank + left / 2] <= percentile ? left / 2 : 0;
    return rank;
}
