/* The hash table of a join. It is built once, by all the threads, and then gives the rows that have a key. Keys are
 * equal as vector_compare has it, so NULL equals NULL. Many threads may read it at once.
 */
#pragma once

#include "base/runtime.h"
#include "column/vector.h"

/* The memory that the table takes for each row, beyond the keys themselves. */
enum { JOIN_TABLE_ROW_BYTES = 48 };

typedef struct JoinTable JoinTable;

/* It borrows `keys`, which may have any type, and fewer than 2^31 rows. */
MUST_CHECK Status join_table_build(JoinTable **out, const Vector *keys, Runtime *runtime, Arena *arena, Error *error);
/* (*first_rows)[i] is the table's first row whose key equals keys[i], or NO_ROW. */
MUST_CHECK Status join_table_find(uint32_t **first_rows, const JoinTable *table, const Vector *keys, Arena *arena,
                                  Error *error);
/* For each of the table's rows, the next with the same key, or NO_ROW. */
const uint32_t *join_table_next_rows(const JoinTable *table);
