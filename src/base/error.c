#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = sizeof((Error *)0)->message };

static void append(char *message, const char *text)
{
    size_t used = strlen(message);
    size_t size = MIN(strlen(text), MESSAGE_BYTES - 1 - used);
    memcpy(message + used, text, size);
    message[used + size] = '\0';
}

/* The arguments may point into the error's own message. */
static MessagePart set_message(Error *error, const char *after, const char *format, va_list arguments)
{
    char message[MESSAGE_BYTES];
    ASSUME(error);
    vsnprintf(message, sizeof message, format, arguments);
    MessagePart part = {.format = format, .size = (uint32_t)strlen(message)};
    if (after) {
        append(message, ": ");
        append(message, after);
    }
    memcpy(error->message, message, strlen(message) + 1);
    return part;
}

void error_set(Error *error, Status status, const char *error_class, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error->cause = set_message(error, NULL, format, arguments);
    error->context = (MessagePart){0};
    va_end(arguments);
    error->status = status;
    error->error_class = error_class;
    error->line = error->column = error->http_code = 0;
}

void error_add_context(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    MessagePart added = set_message(error, error->message, format, arguments);
    va_end(arguments);
    error->cause.start += added.size + strlen(": ");
    error->context.start += added.size + strlen(": ");
    if (!error->context.format)
        error->context = added;
}

Status error_from_errno(Error *error, int code, const char *format, ...)
{
    static const struct {
        int code;
        Status status;
        const char *remedy;
    } known[] = {
        {ENOENT, STATUS_NOT_FOUND, ""},
        {EEXIST, STATUS_EXISTS, ""},
        {ENOMEM, STATUS_NO_MEMORY, ""},
        {ENOSPC, STATUS_IO, "; the disk is full: free some space and run the statement again"},
        {EDQUOT, STATUS_IO, "; free some space or raise the quota, and run the statement again"},
        {EFBIG, STATUS_IO, "; raise the file size limit (ulimit -f), or write smaller files"},
        {EMFILE, STATUS_IO, "; raise the open file limit (ulimit -n), or lower shoal.threads"},
        {EACCES, STATUS_IO, "; check the permissions of the file and its folders"},
    };
    va_list arguments;
    va_start(arguments, format);
    error->cause = set_message(error, strerror(code), format, arguments);
    error->context = (MessagePart){0};
    va_end(arguments);
    error->status = STATUS_IO;
    error->error_class = NULL;
    error->line = error->column = error->http_code = 0;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i].code == code) {
            error->status = known[i].status;
            append(error->message, known[i].remedy);
        }
    }
    return error->status;
}
