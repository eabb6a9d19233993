/* A message, a script or a result may hold anyone's text, which must not get to drive the terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    int32_t code; /* negative for a byte that is not UTF-8 */
    size_t size_bytes;
    bool is_visible; /* false too for control characters, and those that reorder text */
    int width;       /* on a terminal */
} Character;

/* `size_bytes` is at least 1. */
Character character_at(const char *text, size_t size_bytes);
/* What is not visible becomes an escape that JSON reads too, such as \u001b, unless it is one of the bytes in `kept`.
 */
void put_visible(FILE *to, const char *text, size_t size_bytes, const char *kept);
/* In quotes, or null for NULL. */
void put_json_string(FILE *to, const char *text);
