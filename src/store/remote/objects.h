/* The operations of store.h on a bucket. A folder is whatever has objects below it, and on ADLS and OneLake also a
 * thing of its own, which stays when it is empty. Times are whole seconds, since not every reply has more.
 */
#pragma once

#include "store/remote/bucket.h"

/* listing.c */

/* With NULL, those that are safe for any bucket. */
const StoreTraits *objects_traits(const Bucket *bucket);
MUST_CHECK Status objects_list(Bucket *bucket, const char *folder, const char *after, StoreEntryList *out, Arena *arena,
                               Error *error);
MUST_CHECK Status objects_visit_folder(Bucket *bucket, const char *folder, EntryVisitor visit, void *context,
                                       Arena *scratch, Error *error);
MUST_CHECK Status objects_visit_below(Bucket *bucket, const char *folder, const char *prefix, EntryVisitor visit,
                                      void *context, Arena *scratch, Error *error);
MUST_CHECK Status objects_stat(Bucket *bucket, const char *path, StoreEntry *out, Arena *scratch, Error *error);
MUST_CHECK Status objects_stat_entry(Bucket *bucket, const char *path, StoreEntry *out, Arena *scratch, Error *error);

/* objects.c */

/* `is_optional` as in Request. */
MUST_CHECK Status objects_read(Bucket *bucket, const char *path, int64_t offset, size_t size_bytes, void *out,
                               bool is_optional, Error *error);
MUST_CHECK Status objects_put(Bucket *bucket, const char *path, Text content, Arena *scratch, Error *error);
MUST_CHECK Status objects_create(Bucket *bucket, const char *path, Text content, bool *may_exist, Arena *scratch,
                                 Error *error);
/* Refuses when the options say that the bucket's writers take turns by a lock, which Shoal can't take. */
MUST_CHECK Status objects_refuse_lock(const Bucket *bucket, Error *error);
/* Refuses that, and an endpoint of the user's own that would let one commit overwrite another. It tries beside `path`,
 * once. */
MUST_CHECK Status objects_probe(Bucket *bucket, const char *path, Arena *scratch, Error *error);

/* removal.c */

MUST_CHECK Status objects_remove(Bucket *bucket, const char *const *paths, size_t count, Arena *scratch, Error *error);
MUST_CHECK Status objects_remove_folder(Bucket *bucket, const char *folder, Arena *scratch, Error *error);

/* upload.c */

MUST_CHECK Status objects_write(Bucket *bucket, const char *path, Upload **out, Arena *arena, Error *error);
