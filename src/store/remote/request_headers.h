/* The headers that storage options add to a request: encryption, checksums, the content's type and who pays. */
#pragma once

#include "store/remote/bucket.h"

/* Refuses options of encryption that don't go together. */
MUST_CHECK Status request_headers_check_options(const Bucket *bucket, Error *error);
/* Which of them a request takes follows from its method and its query. */
MUST_CHECK Status request_headers_add(Request *request, const Bucket *bucket, Arena *arena, Error *error);
/* The name of the algorithm, and the checksum among a request's headers. Both are NULL for MD5. */
StringPair request_headers_checksum(const Request *request, const Bucket *bucket);
