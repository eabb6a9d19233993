/* A fallible function returns a Status and fills its caller's Error. Each layer adds its context once. */
#pragma once

#include "base/common.h"

typedef enum {
    STATUS_OK,
    STATUS_INVALID, /* the statement, setting or value is wrong */
    STATUS_NOT_FOUND,
    STATUS_EXISTS,
    STATUS_CORRUPT,     /* stored bytes break their format */
    STATUS_UNSUPPORTED, /* valid, but refused by name */
    STATUS_IO,
    STATUS_NO_MEMORY,
    STATUS_CONFLICT, /* a concurrent commit won */
    STATUS_CANCELLED,
    STATUS_INTERNAL, /* one of Shoal's checks on itself failed */
} Status;

/* A stretch of a message, and the string literal that it was formatted by. Its %s tell what the error is about. */
typedef struct {
    const char *format;
    uint32_t start, size;
} MessagePart;

typedef struct {
    Status status;
    const char *error_class;    /* Delta's or Spark's name for it, a string literal; NULL when there is none */
    char message[1024];         /* the cause, then the remedy */
    uint32_t line, column;      /* in the script, from 1, of a fault in its syntax or in an expression; otherwise 0 */
    uint32_t http_code;         /* with which a store refused a request; otherwise 0 */
    MessagePart cause, context; /* the latter is the first that was added; zeroed if none was */
} Error;

void error_set(Error *error, Status status, const char *error_class, const char *format, ...) PRINTF_LIKE(4, 5);
/* Puts "context: " before the message. */
void error_add_context(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Describes the errno value `code` after the formatted text, with the status and remedy that fit it. */
Status error_from_errno(Error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* `return FAIL(error, STATUS_INVALID, "...", ...);` */
#define FAIL(error, status, ...) (error_set(error, status, NULL, __VA_ARGS__), status)
#define FAIL_CLASS(error, status, error_class, ...) (error_set(error, status, error_class, __VA_ARGS__), status)

#define TRY(call)                   \
    do {                            \
        Status try_status = (call); \
        if (try_status)             \
            return try_status;      \
    } while (0)

/* TRY that says what was being done: `TRY_IN(parse(...), error, "reading %s", path);` */
#define TRY_IN(call, error, ...)                   \
    do {                                           \
        Status try_status = (call);                \
        if (try_status) {                          \
            error_add_context(error, __VA_ARGS__); \
            return try_status;                     \
        }                                          \
    } while (0)
