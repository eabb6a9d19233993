/* Signing in. No message from here holds a secret. */
#pragma once

#include "store/remote/bucket.h"

/* Completes a new bucket's options from what goes with its way of signing in, such as a profile's region. */
MUST_CHECK Status credentials_settle_options(Bucket *bucket, Error *error);
/* The bucket's credential, which is renewed when it nears its end or is `refused`. It lasts as long as the bucket. */
MUST_CHECK Status credential_get(const Credential **out, Bucket *bucket, const Credential *refused, Error *error);
/* The same, renewed if a long task might outlast it, and the storage options with which another process can use it. */
MUST_CHECK Status credential_hand_over(const Credential **out, StringMap *options, Bucket *bucket, Arena *arena,
                                       Error *error);
