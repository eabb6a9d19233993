/* Which credentials a path gets. Each Bucket has its own, for its scope: a whole bucket, or a place in one. */
#pragma once

#include "store/remote/bucket.h"

/* In order of scope. */
typedef LIST_OF(Bucket *) BucketList;

MUST_CHECK Status scope_insert(BucketList *buckets, Bucket *bucket, Arena *arena, Error *error);
/* The one with exactly this scope, or NULL. */
Bucket *scope_find(Text scope, const BucketList *buckets);
/* The one for `path` when each table has credentials of its own. If it is NULL, a new one should have *scope. */
Bucket *scope_find_table(Text *scope, const BucketList *buckets, const char *path);
/* Whether the use of `path` shows that its scope is a table. */
bool scope_shows_table(const BucketList *buckets, const char *path);
