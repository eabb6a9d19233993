/* Signs a request: AWS Signature Version 4, an Azure shared key or SAS, or a bearer token. */
#pragma once

#include "store/remote/bucket.h"

typedef struct {
    Cloud cloud;
    const Credential *credential;
    const char *region, *account;
    const char *service; /* of AWS, such as s3 */
    bool signs_body;     /* on AWS */
    int64_t now_ms;
} Signer;

/* Adds the query to the exchange's URL, and to its headers those that the cloud wants. */
MUST_CHECK Status signature_add(Exchange *exchange, StringMap query, const Signer *signer, Arena *arena, Error *error);

/* NULL when out of memory. */
char *base64_of(Text bytes, Arena *arena);
/* Of either alphabet, with or without padding. Empty for anything else, and when out of memory. */
Text base64_decode(Text text, Arena *arena);
