/* A small block comes from malloc. A large one is mapped, with its size rounded up to a class so that it can be reused.
 *
 * Taking a block first counts its bytes as used, so that threads can't pass the ceiling together, and takes the count
 * back on failure. It prefers a kept block of the same class or a little larger, and maps a new one only if there is
 * none. A large block that is given back is kept on its class's list. Kept blocks don't count as used, so both steps
 * then unmap the largest of them until the rest fit in what the limit has left.
 *
 * The lists are divided into shards, each with its own lock. A thread keeps blocks in its own shard, and looks there
 * first, so threads seldom wait for each other.
 */
#include "base/budget.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "base/platform.h"
#include "base/text.h"

/* Blocks from MAPPED_BYTES up are mapped, in four sizes to each doubling. The sanitizers only watch malloc. */
#ifdef SHOAL_SANITIZED
#define MAPPED_BYTES SIZE_MAX
#else
#define MAPPED_BYTES ((size_t)(32 * KIB))
#endif
#define HUGE_PAGE_BYTES ((size_t)(2 * MIB))
#define MOST_KEPT_BYTES ((size_t)GIB)
enum { SIZE_CLASSES = 64 * 4, SHARDS = 16 };

typedef struct KeptBlock {
    struct KeptBlock *next;
    size_t size_bytes;
} KeptBlock;

typedef struct {
    pthread_mutex_t lock;                     /* guards changes to the lists */
    _Atomic(KeptBlock *) lists[SIZE_CLASSES]; /* without the lock, a thread may only see whether one is empty */
} KeptShard;

static _Thread_local BudgetMeter *current_meter;

struct Budget {
    atomic_size_t limit_bytes, used_bytes, kept_bytes, refusal_count;
    atomic_size_t kept_counts[SIZE_CLASSES];
    _Atomic(KeptShard *) shards[SHARDS]; /* each is made when it is first needed, so that an idle session is small */

    pthread_mutex_t reservation_lock; /* guards what follows */
    size_t reserved_bytes, uncovered_bytes;
};

Budget *budget_new(size_t limit_bytes)
{
    Budget *budget = calloc(1, sizeof *budget);
    if (budget) {
        budget->limit_bytes = limit_bytes;
        pthread_mutex_init(&budget->reservation_lock, NULL);
    }
    return budget;
}

static void free_shard(KeptShard *shard)
{
    if (shard)
        pthread_mutex_destroy(&shard->lock);
    free(shard);
}

void budget_free(Budget *budget)
{
    if (!budget)
        return;
    budget_trim(budget);
    ASSERT(!budget->reserved_bytes);
    for (size_t i = 0; i < SHARDS; i++)
        free_shard(budget->shards[i]);
    pthread_mutex_destroy(&budget->reservation_lock);
    free(budget);
}

void budget_set_limit(Budget *budget, size_t limit_bytes)
{
    budget->limit_bytes = limit_bytes;
}

size_t budget_limit(const Budget *budget)
{
    return budget->limit_bytes;
}

size_t budget_used(const Budget *budget)
{
    return budget->used_bytes;
}

static size_t unused_bytes(const Budget *budget)
{
    size_t limit = budget->limit_bytes, used = budget->used_bytes;
    return used < limit ? limit - used : 0;
}

/* Blocks don't say whose they are, so the use that no reservation covers has to be inferred. It is exact while nothing
 * is reserved. After that it is taken to stay the same, unless the total in use shows that it can't have.
 */
static size_t free_bytes(Budget *budget, size_t held_bytes)
{
    size_t used = budget->used_bytes, reserved = budget->reserved_bytes;
    budget->uncovered_bytes = CLAMP(budget->uncovered_bytes, used - MIN(used, reserved), used);
    size_t taken = budget->uncovered_bytes + reserved - held_bytes, limit = budget->limit_bytes;
    return taken < limit ? limit - taken : 0;
}

size_t budget_available(Budget *budget)
{
    pthread_mutex_lock(&budget->reservation_lock);
    size_t size_bytes = free_bytes(budget, 0);
    pthread_mutex_unlock(&budget->reservation_lock);
    return size_bytes;
}

size_t budget_reserve(Budget *budget, size_t held_bytes, size_t least_bytes, size_t wanted_bytes, size_t parts)
{
    pthread_mutex_lock(&budget->reservation_lock);
    ASSERT(held_bytes <= budget->reserved_bytes);
    size_t share_bytes = free_bytes(budget, held_bytes) / parts;
    size_t granted_bytes = MAX(MIN(wanted_bytes, share_bytes), least_bytes);
    budget->reserved_bytes = budget->reserved_bytes - held_bytes + granted_bytes;
    pthread_mutex_unlock(&budget->reservation_lock);
    return granted_bytes;
}

static size_t round_to_class(size_t size_bytes, size_t *size_class)
{
    unsigned shift = bit_width(size_bytes - 1) - 3;
    size_t steps = ((size_bytes - 1) >> shift) + 1; /* 5 to 8 */
    *size_class = (size_t)shift * 4 + steps - 5;
    ASSERT(*size_class < SIZE_CLASSES);
    return steps << shift;
}

/* Threads' own variables lie far apart, which tells the threads apart without asking the system. */
static size_t own_shard(void)
{
    return hash_word((uintptr_t)&current_meter) % SHARDS;
}

static KeptBlock *take_kept(Budget *budget, size_t size_class)
{
    KeptBlock *block = NULL;
    for (size_t i = 0, first = own_shard(); !block && i < SHARDS && budget->kept_counts[size_class]; i++) {
        KeptShard *shard = budget->shards[(first + i) % SHARDS];
        if (!shard || !shard->lists[size_class])
            continue;
        pthread_mutex_lock(&shard->lock);
        if ((block = shard->lists[size_class]))
            shard->lists[size_class] = block->next;
        pthread_mutex_unlock(&shard->lock);
    }
    if (block) {
        budget->kept_counts[size_class]--;
        budget->kept_bytes -= block->size_bytes;
    }
    return block;
}

/* NULL when out of memory. */
static KeptShard *find_own_shard(Budget *budget)
{
    _Atomic(KeptShard *) *place = &budget->shards[own_shard()];
    KeptShard *made = *place ? NULL : calloc(1, sizeof *made), *none = NULL;
    if (made) {
        pthread_mutex_init(&made->lock, NULL);
        if (!atomic_compare_exchange_strong(place, &none, made))
            free_shard(made);
    }
    return *place;
}

static void keep(Budget *budget, KeptBlock *block, size_t size_bytes, size_t size_class)
{
    KeptShard *shard = find_own_shard(budget);
    if (!shard) {
        munmap(block, size_bytes);
        return;
    }
    budget->kept_bytes += size_bytes;
    budget->kept_counts[size_class]++;
    pthread_mutex_lock(&shard->lock);
    *block = (KeptBlock){.next = shard->lists[size_class], .size_bytes = size_bytes};
    shard->lists[size_class] = block;
    pthread_mutex_unlock(&shard->lock);
}

void budget_start_meter(BudgetMeter *meter)
{
    *meter = (BudgetMeter){.outer = current_meter};
    current_meter = meter;
}

void budget_stop_meter(BudgetMeter *meter)
{
    ASSERT(current_meter == meter);
    current_meter = meter->outer;
}

BudgetMeter *budget_current_meter(void)
{
    return current_meter;
}

/* Only this thread writes to its meters. */
static void measure(int64_t size_bytes)
{
    for (BudgetMeter *meter = current_meter; meter; meter = meter->outer) {
        int64_t held_bytes = atomic_load_explicit(&meter->held_bytes, memory_order_relaxed) + size_bytes;
        atomic_store_explicit(&meter->held_bytes, held_bytes, memory_order_relaxed);
        if (held_bytes > atomic_load_explicit(&meter->peak_bytes, memory_order_relaxed))
            atomic_store_explicit(&meter->peak_bytes, held_bytes, memory_order_relaxed);
    }
}

/* One up to twice as large will do, while the limit has room for it. */
static KeptBlock *take_near(Budget *budget, size_t size_class, size_t *size_bytes)
{
    KeptBlock *block = NULL;
    size_t last_class = size_class + (unused_bytes(budget) > budget_limit(budget) / 4 + *size_bytes ? 4 : 0);
    for (; !block && size_class <= last_class; size_class++)
        block = take_kept(budget, size_class);
    if (block) {
        budget->used_bytes += block->size_bytes - *size_bytes;
        measure((int64_t)(block->size_bytes - *size_bytes));
        *size_bytes = block->size_bytes;
    }
    return block;
}

static void unmap_kept(Budget *budget, size_t allowed_bytes)
{
    for (size_t size_class = SIZE_CLASSES; size_class > 0 && budget->kept_bytes > allowed_bytes;) {
        KeptBlock *block = take_kept(budget, size_class - 1);
        if (block)
            munmap(block, block->size_bytes);
        else
            size_class--;
    }
}

void budget_trim(Budget *budget)
{
    unmap_kept(budget, 0);
}

/* One fault fills a huge page, but only an aligned one. */
static void *map_block(size_t size_bytes)
{
    size_t slack = size_bytes >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0;
    char *start = mmap(NULL, size_bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (!slack)
        return start;
    size_t before = -(uintptr_t)start % HUGE_PAGE_BYTES;
    if (before)
        munmap(start, before);
    munmap(start + before + size_bytes, slack - before);
    platform_prefer_huge_pages(start + before, size_bytes);
    return start + before;
}

static size_t ceiling_bytes(const Budget *budget)
{
    return MIN(budget_limit(budget), SIZE_MAX / 16) * 2 + 256 * MIB;
}

bool budget_count(Budget *budget, size_t size_bytes)
{
    size_t ceiling = ceiling_bytes(budget);
    if (size_bytes > ceiling)
        return false;
    if (atomic_fetch_add(&budget->used_bytes, size_bytes) + size_bytes > ceiling) {
        budget->used_bytes -= size_bytes;
        budget->refusal_count++;
        return false;
    }
    measure((int64_t)size_bytes);
    return true;
}

bool budget_count_up_to(Budget *budget, size_t *counted_bytes, size_t size_bytes)
{
    if (size_bytes <= *counted_bytes)
        return true;
    if (!budget_count(budget, size_bytes - *counted_bytes))
        return false;
    *counted_bytes = size_bytes;
    return true;
}

void budget_uncount(Budget *budget, size_t size_bytes)
{
    ASSERT(budget->used_bytes >= size_bytes);
    budget->used_bytes -= size_bytes;
    measure(-(int64_t)size_bytes);
}

size_t budget_refusal_count(const Budget *budget)
{
    return budget->refusal_count;
}

void *budget_take(Budget *budget, size_t *size_bytes)
{
    size_t size = MAX(*size_bytes, 1), size_class = 0;
    if (size > ceiling_bytes(budget))
        return NULL;
    bool is_mapped = size >= MAPPED_BYTES;
    if (is_mapped)
        size = round_to_class(size, &size_class);
    if (!budget_count(budget, size))
        return NULL;

    void *block = is_mapped ? take_near(budget, size_class, &size) : malloc(size);
    if (is_mapped && !block) {
        unmap_kept(budget, unused_bytes(budget));
        block = map_block(size);
    }
    ASSERT(!block || size >= *size_bytes);
    ASSERT(size < 16 || (uintptr_t)block % 16 == 0);
    if (block)
        *size_bytes = size;
    else
        budget_uncount(budget, size);
    return block;
}

void budget_give_back(Budget *budget, void *block, size_t size_bytes)
{
    if (!block)
        return;
    budget_uncount(budget, size_bytes);
    if (size_bytes < MAPPED_BYTES) {
        free(block);
        return;
    }
    size_t size_class = 0;
    size_t class_bytes = round_to_class(size_bytes, &size_class);
    ASSERT(class_bytes == size_bytes); /* the size that budget_take gave, and not the one that was asked for */
    (void)class_bytes;
    keep(budget, block, size_bytes, size_class);
    size_t available = unused_bytes(budget);
    unmap_kept(budget, MIN(available, MOST_KEPT_BYTES));
}

void budget_describe_failure(const Budget *budget, Error *error)
{
    error_set(error, STATUS_NO_MEMORY, NULL,
              "out of memory, with %s in use and shoal.memory.limit at %s; raise the limit, or lower shoal.threads",
              format_size((int64_t)budget_used(budget)).text, format_size((int64_t)budget_limit(budget)).text);
}
