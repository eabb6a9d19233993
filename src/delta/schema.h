/* A table's schema: its JSON, its physical form under column mapping, and paths to its columns. */
#pragma once

#include "base/time.h"
#include "column/vector.h"
#include "delta/actions.h"

#define MAPPING_ID_KEY "delta.columnMapping.id"
#define MAPPING_NAME_KEY "delta.columnMapping.physicalName"
#define IDENTITY_MARK_KEY "delta.identity.highWaterMark"

typedef enum { MAPPING_NONE, MAPPING_NAME, MAPPING_ID } ColumnMapping;

/* A column, or a field reached from one through structs alone. */
typedef struct {
    size_t depth;             /* 1 for a column */
    const size_t *fields;     /* the field's number at each level, in the logical and physical schemas */
    const char *const *names; /* as stored */
    const char *const *physical_names;
    const char *dotted; /* "s.x", with backticks around unusual parts */
    const Type *type;
    size_t leaf; /* the number of its first leaf in the whole schema, in Parquet's order */
} ColumnPath;

typedef LIST_OF(ColumnPath) ColumnPathList;

typedef struct {
    ColumnMapping mapping; /* with MAPPING_ID, data files are read by field id; otherwise by physical name */
    const Type *logical;   /* every column, partition columns included, with each field's metadata_json */
    const Type *physical;  /* the same shape, with physical names, and with field ids under column mapping */

    size_t partition_count;
    const size_t *partition_columns; /* column numbers, in the order of PARTITIONED BY */
    const TimeZone *partition_zone;  /* as in DeltaTable */

    const Type *data;           /* what a data file holds: `physical` without the partition columns */
    const size_t *data_columns; /* the column number of each of its fields */

    /* Where files store a row's id and commit version: two fields. NULL unless row tracking is enabled. */
    const Field *row_id_fields;

    /* Every path that ends in something other than a struct, in order: what statistics are kept on. */
    ColumnPathList paths;
} TableSchema;

/* Delta's schemaString. A type that Shoal lacks gets a stand-in: see Type.annotation_json. */
MUST_CHECK Status schema_from_json(const Type **out, const char *json, Arena *arena, Error *error);
MUST_CHECK Status schema_to_json(const char **out, const Type *schema, Arena *arena, Error *error);

MUST_CHECK Status table_schema_init(TableSchema *out, const Metadata *metadata, ColumnMapping mapping, Arena *arena,
                                    Error *error);
/* Refuses, by name, a column that holds a type whose values Shoal can't read. */
MUST_CHECK Status column_check_known(const Field *column, Error *error);
/* The column's place among the partition columns, or -1. */
ptrdiff_t schema_partition_index(const TableSchema *schema, size_t column);

/* Follows logical names (matched without case) or physical ones through structs. STATUS_NOT_FOUND when it can't. */
MUST_CHECK Status schema_find_path(ColumnPath *out, const TableSchema *schema, const StringList *names, bool physical,
                                   Arena *arena, Error *error);
/* The entry of `paths` that is the leaf numbered `leaf`; NULL when the leaf lies in an array or map. */
const ColumnPath *schema_path_of_leaf(const TableSchema *schema, size_t leaf);

/* The path's values, given those of its column. */
static inline const Vector *schema_path_values(const Vector *column, const ColumnPath *path)
{
    for (size_t level = 1; level < path->depth; level++)
        column = &column->children[path->fields[level]];
    return column;
}

typedef LIST_OF(StringList) NamePathList;

/* Splits "a, s.`x y`" into paths of names. */
MUST_CHECK Status schema_parse_names(NamePathList *out, const char *text, Arena *arena, Error *error);
/* The columns of such a list, which may be NULL. With `must_exist`, a name that the schema lacks is STATUS_INVALID.
 * Otherwise it is left out, since another engine may have dropped the column without knowing of the list.
 */
MUST_CHECK Status schema_find_listed(ColumnPathList *out, const TableSchema *schema, const char *text, bool must_exist,
                                     Arena *arena, Error *error);

bool field_metadata_has(const Field *field, const char *key);
/* One key of a field's metadata, such as "comment": a string's content or another value's JSON; NULL when absent. */
MUST_CHECK Status field_metadata_get(const char **out, const Field *field, const char *key, Arena *arena, Error *error);
/* Sets the key to `json`, a JSON value; NULL removes it. */
MUST_CHECK Status field_metadata_set(Field *field, const char *key, const char *json, Arena *arena, Error *error);
/* Sets the key to a string. */
MUST_CHECK Status field_set_text(Field *field, const char *key, const char *text, Arena *arena, Error *error);
