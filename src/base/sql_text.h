/* For the statements that messages suggest. */
#pragma once

#include "base/arena.h"

/* `text` as a string literal of SQL, with its quotes. NULL when out of memory. */
const char *sql_string(Arena *arena, const char *text);
