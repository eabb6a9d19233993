/* Some of one side of a join, loaded into memory and hashed by its keys. */
#pragma once

#include "exec/buckets.h"
#include "exec/join/keys.h"
#include "exec/join/table.h"

/* In `stored_as`: the column isn't stored, and is a long that counts the part's rows from 0. */
#define ROW_NUMBER_COLUMN SIZE_MAX

/* A range of fragments. */
typedef struct {
    const Buckets *buckets;
    size_t first, end;
    size_t side;
    const size_t *stored_as; /* for each of the side's columns, its number in the buckets; NULL if those are the same */
} JoinPart;

typedef struct {
    size_t side;
    Vector rows;      /* flat */
    size_t row_bytes; /* about, as they were stored */
    JoinTable *table; /* of the rows that can match */
    size_t entry_count;
    uint32_t *places; /* for each row of the table, its place in `rows` */
} HashedPart;

/* The fragments of buckets [low, high). */
JoinPart join_part_of(const Buckets *buckets, size_t low, size_t high, size_t side);
/* About the memory that the part takes once it is hashed. */
uint64_t join_part_bytes(const HashJoin *join, JoinPart part);
/* Takes fragments off the front of *rest, until they fill `size_bytes` or there are no more. */
JoinPart join_part_take(const HashJoin *join, JoinPart *rest, size_t size_bytes);
/* Reserves memory for hashing the part, for as long as `arena` lasts. *out_bytes is less than join_part_bytes if there
 * is not enough.
 */
MUST_CHECK Status join_part_reserve(size_t *out_bytes, const HashJoin *join, JoinPart part, Arena *arena, Error *error);
/* Hashes the rows of a part again, by the keys of another condition on the same columns. It borrows them. */
MUST_CHECK Status join_part_rehash(HashedPart *out, const HashJoin *join, const HashedPart *loaded, Arena *arena,
                                   Error *error);
MUST_CHECK Status join_part_hash(HashedPart *out, const HashJoin *join, JoinPart part, Arena *arena, Error *error);
