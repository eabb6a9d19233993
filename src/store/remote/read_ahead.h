/* Ranges of objects that are fetched before they are read, within an eighth of the memory limit. Any thread may call.
 *
 * It is only a short cut: a range that finds no room, or whose one try fails, is fetched when it is read.
 */
#pragma once

#include "store/remote/bucket.h"

typedef struct ReadAhead ReadAhead;

/* It must be made before the network's background threads, so that it is released after them. */
MUST_CHECK Status read_ahead_new(ReadAhead **out, Arena *arena, Error *error);
void read_ahead_expect(ReadAhead *ahead, Bucket *bucket, const char *path, int64_t offset, int64_t size_bytes);
MUST_CHECK Status read_ahead_read(ReadAhead *ahead, Bucket *bucket, const char *path, int64_t offset, size_t size_bytes,
                                  char *out, Error *error);
/* What it holds of the files below `folder`, or of all if that is NULL. */
void read_ahead_forget(ReadAhead *ahead, const char *folder);
