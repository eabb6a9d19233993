/* An arena is memory with one lifetime: allocations are never freed one by one, but all at once when it is released. It
 * can also run clean-ups then, such as closing a file, so a function may return early without leaking anything. An
 * arena belongs to one thread at a time.
 *
 * `Arena scratch = arena_on(budget);` ... `arena_release(&scratch);`
 */
#pragma once

#include <pthread.h>
#include <stdarg.h>

#include "base/budget.h"

typedef struct ArenaBlock ArenaBlock;
typedef struct ArenaCleanup ArenaCleanup;

typedef struct {
    Budget *budget;
    ArenaBlock *blocks;
    ArenaCleanup *cleanups;
    char *next, *end;
    size_t size_bytes; /* taken from the budget */
} Arena;

static inline Arena arena_on(Budget *budget)
{
    return (Arena){.budget = budget};
}

/* Runs the clean-ups, newest first, and frees everything. The arena can then be used again. */
void arena_release(Arena *arena);
/* Moves all that `from` holds into `arena`, leaving `from` empty. Both must draw on the same budget. */
void arena_adopt(Arena *arena, Arena *from);
/* Calls cleanup(object) at release, or at once if this fails. It makes early returns safe while owning `object`. */
MUST_CHECK Status arena_defer(Arena *arena, void (*cleanup)(void *object), void *object, Error *error);
/* Initialises a lock that lasts as long as the arena. */
MUST_CHECK Status arena_init_lock(pthread_mutex_t *lock, Arena *arena, Error *error);
/* An arena that is released with `parent`, if not before. */
MUST_CHECK Status arena_child(Arena **out, Arena *parent, Error *error);
/* An array of such arenas, for example one for each lane of a parallel loop. */
MUST_CHECK Status arena_children(Arena **out, size_t count, Arena *parent, Error *error);

/* Aligned to 16. NULL only on failure or overflow, never for a count of 0. */
void *arena_alloc(Arena *arena, size_t count, size_t item_bytes);
void *arena_alloc_zeroed(Arena *arena, size_t count, size_t item_bytes);

/* These return a copy that ends with a NUL, or NULL on failure. */
char *arena_copy(Arena *arena, const void *data, size_t size_bytes);
char *arena_strdup(Arena *arena, const char *string);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vprintf(Arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Returns from the function when an allocation gave NULL: `NEED(name = arena_strdup(arena, s), arena, error);` */
#define NEED(pointer, arena, error)                        \
    do {                                                   \
        if (!(pointer))                                    \
            return FAIL_NO_MEMORY(error, (arena)->budget); \
    } while (0)

/* Points `pointer` at `count` zeroed items, or returns from the function. ALLOC_RAW leaves them unset. */
#define ALLOC(pointer, count, arena, error) \
    NEED((pointer) = arena_alloc_zeroed(arena, count, sizeof(__typeof__(*(pointer)))), arena, error)
#define ALLOC_RAW(pointer, count, arena, error) \
    NEED((pointer) = arena_alloc(arena, count, sizeof(__typeof__(*(pointer)))), arena, error)

/* A growing array in an arena: `typedef LIST_OF(Field) FieldList;`. Zeroed is empty. Items move as it grows. */
#define LIST_OF(Item)           \
    struct {                    \
        Item *items;            \
        size_t count, capacity; \
    }

void *arena_grow_list(Arena *arena, void *items, size_t count, size_t *capacity, size_t item_bytes);

/* Appends to a list (not a pointer to one), or returns from the function: `PUSH(fields, arena, error, field);` */
#define PUSH(list, arena, error, ...)                                                                       \
    do {                                                                                                    \
        if ((list).count >= (list).capacity) {                                                              \
            void *push_items = arena_grow_list(arena, (void *)(list).items, (list).count, &(list).capacity, \
                                               sizeof(__typeof__(*(list).items)));                          \
            NEED(push_items, arena, error);                                                                 \
            (list).items = push_items;                                                                      \
        }                                                                                                   \
        (list).items[(list).count] = __VA_ARGS__;                                                           \
        (list).count++;                                                                                     \
    } while (0)

typedef LIST_OF(const char *) StringList;
