#include "base/sql_text.h"

#include <string.h>

const char *sql_string(Arena *arena, const char *text)
{
    char *literal = arena_alloc(arena, strlen(text) + 2, 2), *next = literal;
    if (!literal)
        return NULL;
    *next++ = '\'';
    for (; *text; text++) {
        if (*text == '\'' || *text == '\\')
            *next++ = '\\';
        *next++ = *text;
    }
    *next++ = '\'';
    *next = '\0';
    return literal;
}
