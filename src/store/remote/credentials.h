/* Signing in. No message from here holds a secret. */
#pragma once

#include "store/remote/bucket.h"

/* The bucket's credential, which is renewed when it nears its end or is `refused`. It lasts as long as the bucket. */
MUST_CHECK Status credential_get(const Credential **out, Bucket *bucket, const Credential *refused, Error *error);
/* The same, renewed if a long task might outlast it, and the storage options with which another process can use it. */
MUST_CHECK Status credential_hand_over(const Credential **out, StringMap *options, Bucket *bucket, Arena *arena,
                                       Error *error);
/* Leaves *out as it is when the AWS profile names no region. */
MUST_CHECK Status aws_profile_region(const char **out, const StorageOptions *options, Arena *arena, Error *error);

/* The rest is for the clouds' own files. */

typedef struct {
    const Bucket *bucket;
    Credential found;
    int64_t expires_ms; /* 0 when unknown */
    Arena *arena;
    Error *error;
} SignIn;

/* Each leaves `found` empty when the options give no way that it knows. */
MUST_CHECK Status sign_in_to_aws(SignIn *sign_in);
MUST_CHECK Status sign_in_to_azure(SignIn *sign_in);
MUST_CHECK Status sign_in_to_google(SignIn *sign_in);

/* The body of a successful reply. With a `form`, that is posted. */
MUST_CHECK Status sign_in_ask(Text *out, SignIn *sign_in, Exchange exchange, const StringMap *form);
/* The same from the instance's metadata service. */
MUST_CHECK Status sign_in_ask_instance(Text *out, SignIn *sign_in, const char *method, const char *path,
                                       StringMap headers);
/* A file's text, without blanks at its ends. `what` names it in a message, since its path may be a secret. */
MUST_CHECK Status sign_in_read_file(const char **out, const char *path, const char *what, Arena *arena, Error *error);
/* Its members, or none when it is no JSON object. */
MUST_CHECK Status sign_in_parse(StringMap *out, Text json, Arena *arena, Error *error);
