/* The function by which a program supplies a bucket's credentials whenever they are needed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* As shoal_credentials_callback. */
typedef struct {
    int (*call)(void *context, const char *bucket, char *answer, size_t answer_bytes);
    void *context;
    bool is_per_table; /* it is asked about each table, not each bucket */
} CredentialCallback;
