/* One attempt to sign in, and the steps that the clouds' ways of doing so share. */
#pragma once

#include "store/remote/bucket.h"

typedef struct {
    const Bucket *bucket;
    const StorageOptions *options;
    int64_t needed_until_ms;
    Credential found;
    long reply_code; /* of the latest answer */
    Arena *arena;
    Error *error;
} SignIn;

/* Each leaves `found` empty when the options give no way that it knows. */
MUST_CHECK Status sign_in_to_aws(SignIn *sign_in);
MUST_CHECK Status sign_in_to_azure(SignIn *sign_in);
MUST_CHECK Status sign_in_to_google(SignIn *sign_in);

MUST_CHECK Status aws_settle_options(Bucket *bucket, Error *error);
MUST_CHECK Status azure_settle_options(Bucket *bucket, Error *error);
MUST_CHECK Status google_settle_options(Bucket *bucket, Error *error);

static inline bool sign_in_is_done(const SignIn *sign_in)
{
    return sign_in->found.way != NULL;
}

/* The keys, token or signature that `options` hold as they are, if any. */
MUST_CHECK Status sign_in_take_plain(SignIn *sign_in, const StorageOptions *options);
/* A token that can be fetched again. If `expires_ms` is 0, its end is read from the token, when that is a JWT. */
MUST_CHECK Status sign_in_take_token(SignIn *sign_in, const char *way, const char *token, int64_t expires_ms);
/* The same from an OAuth reply to `exchange`. */
MUST_CHECK Status sign_in_ask_token(SignIn *sign_in, const char *way, Exchange exchange);
/* The same, by posting a form. */
MUST_CHECK Status sign_in_post_for_token(SignIn *sign_in, const char *way, const char *url, StringMap form);

/* These make an exchange, whose URL is NULL when out of memory. Pairs without a value are left out. */
Exchange sign_in_get(SignIn *sign_in, const char *url, StringMap query, StringMap headers);
Exchange sign_in_post(SignIn *sign_in, const char *url, StringMap form);
/* A path of the instance's metadata service; NULL when out of memory. */
const char *sign_in_instance_url(SignIn *sign_in, const char *path);
/* The body of a successful reply. */
MUST_CHECK Status sign_in_ask(Text *out, SignIn *sign_in, Exchange exchange);

/* A file's text, without blanks at its ends. `what` names it in a message, since its path may be a secret. */
MUST_CHECK Status sign_in_read_file(const char **out, const char *path, const char *what, Arena *arena, Error *error);
/* The members of what a shell command prints. `failure` is the whole message for when it fails. */
MUST_CHECK Status sign_in_run(StringMap *out, SignIn *sign_in, const char *command, const char *failure);
/* Its members, or none when it is no JSON object. One that is no string is given as JSON. */
MUST_CHECK Status sign_in_parse(StringMap *out, Text json, Arena *arena, Error *error);
/* The members of one of those. */
MUST_CHECK Status sign_in_parse_member(StringMap *out, SignIn *sign_in, const StringMap *members, const char *name);
/* A count of seconds in milliseconds; 0 for NULL. */
int64_t sign_in_seconds_ms(const char *seconds);
/* When a JWT expires; 0 for any other token. */
int64_t sign_in_token_end_ms(const char *token, Arena *arena);
