/* Builds the few rows that a command returns. Values are added depth first, in the order of the schema:
 *
 *     TRY(result_new(&r, "path string, sizes array<bigint>, metrics struct<files:bigint,ratio:double>", arena, error));
 *     result_string(r, path);
 *     result_begin(r), result_integer(r, 1), result_integer(r, 2), result_end(r);
 *     result_begin(r), result_integer(r, files), result_null(r), result_end(r);
 *     return result_finish(r, out, error);
 *
 * A row ends with its last column. A map takes key, value, key, value. Strings are copied. A failure, or a value that
 * doesn't suit its place, is remembered and reported by result_finish.
 */
#pragma once

#include "column/source.h"

typedef struct ResultBuilder ResultBuilder;

/* `columns` is SQL: "name type, name type". The builder and its rows live in `arena`. */
MUST_CHECK Status result_new(ResultBuilder **out, const char *columns, Arena *arena, Error *error);
MUST_CHECK Status result_of_type(ResultBuilder **out, const Type *schema, Arena *arena, Error *error);

/* For a place of any type, nested ones too. */
void result_null(ResultBuilder *builder);
void result_boolean(ResultBuilder *builder, bool value);
/* For integers, dates (days) and timestamps (microseconds). */
void result_integer(ResultBuilder *builder, int64_t value);
void result_double(ResultBuilder *builder, double value);
/* A double to four significant digits, for an estimate. */
void result_ratio(ResultBuilder *builder, double value);
/* One of the place's own type. A string is borrowed. */
void result_value(ResultBuilder *builder, Value value);
/* A NULL pointer gives NULL. */
void result_string(ResultBuilder *builder, const char *value);
/* A whole array<string>. */
void result_strings(ResultBuilder *builder, const char *const *values, size_t count);
/* Around the values of a struct, an array or a map. */
void result_begin(ResultBuilder *builder);
void result_end(ResultBuilder *builder);
/* Takes back the values of a row that was begun but not completed. */
void result_drop_partial_row(ResultBuilder *builder);

MUST_CHECK Status result_finish(ResultBuilder *builder, Source **out, Error *error);
/* The same as a batch. */
MUST_CHECK Status result_rows(ResultBuilder *builder, Vector *rows, Error *error);
