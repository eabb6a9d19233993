#include "base/arena.h"

#include <stdio.h>

#include "base/text.h"

/* Small allocations share blocks, which get larger as the arena grows. In sanitized builds each allocation has its own
 * block, so that an overrun is detected.
 */
#ifdef SHOAL_SANITIZED
#define SHARES_BLOCKS false
#else
#define SHARES_BLOCKS true
#endif
enum { ALIGNMENT = 16, FIRST_BLOCK_BYTES = 2 << 10, LARGEST_SHARED_BLOCK_BYTES = 2 << 20 };

struct ArenaBlock {
    ArenaBlock *next;
    size_t size_bytes;
};

_Static_assert(sizeof(ArenaBlock) == ALIGNMENT, "a block's header keeps what follows it aligned");

struct ArenaCleanup {
    ArenaCleanup *next;
    void (*run)(void *object);
    void *object;
};

void arena_release(Arena *arena)
{
    while (arena->cleanups) {
        ArenaCleanup *cleanup = arena->cleanups;
        arena->cleanups = cleanup->next;
        cleanup->run(cleanup->object);
    }
    Arena old = *arena; /* it may lie in one of its own blocks */
    *arena = arena_on(old.budget);
    while (old.blocks) {
        ArenaBlock *block = old.blocks;
        old.blocks = block->next;
        budget_give_back(old.budget, block, block->size_bytes);
    }
}

void arena_adopt(Arena *arena, Arena *from)
{
    ASSERT(arena != from && arena->budget == from->budget);
    ArenaBlock **last_block = &from->blocks;
    while (*last_block)
        last_block = &(*last_block)->next;
    *last_block = arena->blocks;
    arena->blocks = from->blocks;

    ArenaCleanup **last_cleanup = &from->cleanups;
    while (*last_cleanup)
        last_cleanup = &(*last_cleanup)->next;
    *last_cleanup = arena->cleanups;
    arena->cleanups = from->cleanups;

    arena->size_bytes += from->size_bytes;
    *from = arena_on(from->budget);
}

Status arena_defer(Arena *arena, void (*cleanup)(void *object), void *object, Error *error)
{
    ArenaCleanup *entry = arena_alloc(arena, 1, sizeof *entry);
    if (!entry) {
        cleanup(object);
        return FAIL_NO_MEMORY(error, arena->budget);
    }
    *entry = (ArenaCleanup){.next = arena->cleanups, .run = cleanup, .object = object};
    arena->cleanups = entry;
    return STATUS_OK;
}

static void release_child(void *child)
{
    arena_release(child);
}

Status arena_children(Arena **out, size_t count, Arena *parent, Error *error)
{
    ALLOC(*out, count, parent, error);
    for (size_t i = 0; i < count; i++) {
        (*out)[i] = arena_on(parent->budget);
        TRY(arena_defer(parent, release_child, &(*out)[i], error));
    }
    return STATUS_OK;
}

Status arena_child(Arena **out, Arena *parent, Error *error)
{
    return arena_children(out, 1, parent, error);
}

static void *alloc_in_new_block(Arena *arena, size_t size_bytes)
{
    size_t shared_bytes = CLAMP(arena->size_bytes / 2, FIRST_BLOCK_BYTES, LARGEST_SHARED_BLOCK_BYTES);
    bool is_shared = SHARES_BLOCKS && size_bytes <= shared_bytes / 2;
    size_t block_bytes = is_shared ? shared_bytes : sizeof(ArenaBlock) + size_bytes;
    ArenaBlock *block = budget_take(arena->budget, &block_bytes);
    if (!block)
        return NULL;
    *block = (ArenaBlock){.next = arena->blocks, .size_bytes = block_bytes};
    arena->blocks = block;
    arena->size_bytes += block_bytes;

    char *start = (char *)(block + 1);
    size_t left_bytes = block_bytes - sizeof(ArenaBlock) - size_bytes;
    if (SHARES_BLOCKS && left_bytes > (size_t)(arena->end - arena->next)) {
        arena->next = start + size_bytes;
        arena->end = arena->next + left_bytes;
    }
    return start;
}

void *arena_alloc(Arena *arena, size_t count, size_t item_bytes)
{
    size_t size = 0;
    if (__builtin_mul_overflow(count, item_bytes, &size) || size > SIZE_MAX / 2)
        return NULL;
    if (SHARES_BLOCKS)
        size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (!arena->next || size > (size_t)(arena->end - arena->next))
        return alloc_in_new_block(arena, size);
    arena->next += size;
    return arena->next - size;
}

void *arena_alloc_zeroed(Arena *arena, size_t count, size_t item_bytes)
{
    void *memory = arena_alloc(arena, count, item_bytes);
    return memory ? memset(memory, 0, count * item_bytes) : NULL;
}

char *arena_copy(Arena *arena, const void *data, size_t size_bytes)
{
    char *copy = arena_alloc(arena, size_bytes + 1, 1);
    if (copy) {
        copy_bytes(copy, data, size_bytes);
        copy[size_bytes] = '\0';
    }
    return copy;
}

char *arena_strdup(Arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string));
}

char *arena_vprintf(Arena *arena, const char *format, va_list arguments)
{
    va_list measured;
    va_copy(measured, arguments);
    int size = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    char *text = size < 0 ? NULL : arena_alloc(arena, (size_t)size + 1, 1);
    if (text)
        vsnprintf(text, (size_t)size + 1, format, arguments);
    return text;
}

char *arena_printf(Arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_grow_list(Arena *arena, void *items, size_t count, size_t *capacity, size_t item_bytes)
{
    size_t wanted = MAX(count * 2, 4);
    void *grown = arena_alloc(arena, wanted, item_bytes);
    if (grown) {
        copy_bytes(grown, items, count * item_bytes);
        *capacity = wanted;
    }
    return grown;
}

static void destroy_lock(void *lock)
{
    pthread_mutex_destroy(lock);
}

Status arena_init_lock(pthread_mutex_t *lock, Arena *arena, Error *error)
{
    pthread_mutex_init(lock, NULL);
    return arena_defer(arena, destroy_lock, lock, error);
}
