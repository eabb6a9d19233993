/* OneLake's shortcuts. One is listed as an ordinary folder, but what is deleted in it is deleted where it points. */
#pragma once

#include "store/remote/bucket.h"

bool bucket_is_onelake(const Bucket *bucket);
/* How much of a key is Fabric's own: an item, and a folder at its top such as Tables. */
size_t onelake_managed_bytes(const char *key);
/* The store's is_shortcut. Only OneLake is asked. */
MUST_CHECK Status onelake_is_shortcut(Bucket *bucket, const char *folder, bool *out, Arena *scratch, Error *error);
