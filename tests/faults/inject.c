#include "inject.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/budget.h"

static _Atomic FaultKind armed;
static atomic_size_t count, first_failing, leaked_bytes;
static atomic_bool lasts;
static _Thread_local bool is_in_budget;
static void (*before_commit)(void);

void inject_arm(FaultKind kind, size_t number, bool is_lasting)
{
    count = 0;
    first_failing = number;
    lasts = is_lasting;
    armed = kind;
}

size_t inject_disarm(void)
{
    armed = FAULT_NONE;
    return count;
}

size_t inject_leaked_bytes(void)
{
    return leaked_bytes;
}

void inject_before_commit(void (*step_in)(void))
{
    before_commit = step_in;
}

static void let_test_step_in(const char *new_name)
{
    void (*step_in)(void) = before_commit;
    const char *extension = strrchr(new_name, '.');
    if (!step_in || !extension || strcmp(extension, ".json") != 0)
        return;
    FaultKind kind = atomic_exchange(&armed, FAULT_NONE);
    before_commit = NULL;
    step_in();
    before_commit = step_in;
    armed = kind;
}

static bool fails(FaultKind kind)
{
    if (kind != armed || is_in_budget)
        return false;
    size_t number = ++count;
    if (number < first_failing || (number > first_failing && !lasts))
        return false;
    errno = kind == FAULT_STORE ? EIO : ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses): the linker's names
 */
#define WRAPPER(Result, name, parameters) \
    Result __real_##name parameters;      \
    Result __wrap_##name parameters;      \
    Result __wrap_##name parameters

#define FAILING(kind, Result, failure, name, parameters, ...)      \
    WRAPPER(Result, name, parameters)                              \
    {                                                              \
        return fails(kind) ? failure : __real_##name(__VA_ARGS__); \
    }

FAILING(FAULT_MEMORY, void *, NULL, malloc, (size_t size), size)
FAILING(FAULT_MEMORY, void *, NULL, calloc, (size_t items, size_t size), items, size)
FAILING(FAULT_MEMORY, char *, NULL, strdup, (const char *text), text)
FAILING(FAULT_MEMORY, char *, NULL, strndup, (const char *text, size_t size), text, size)
FAILING(FAULT_STORE, DIR *, NULL, opendir, (const char *path), path)
FAILING(FAULT_STORE, struct dirent *, NULL, readdir, (DIR * folder), folder)
FAILING(FAULT_STORE, int, -1, fstatat, (int at, const char *path, struct stat *out, int flags), at, path, out, flags)
FAILING(FAULT_STORE, ssize_t, -1, pread, (int file, void *out, size_t size, off_t at), file, out, size, at)
FAILING(FAULT_STORE, ssize_t, -1, write, (int file, const void *data, size_t size), file, data, size)
FAILING(FAULT_STORE, ssize_t, -1, pwrite, (int file, const void *data, size_t size, off_t at), file, data, size, at)
FAILING(FAULT_STORE, int, -1, mkdir, (const char *path, mode_t mode), path, mode)
FAILING(FAULT_STORE, int, -1, symlink, (const char *from, const char *to), from, to)
FAILING(FAULT_STORE, int, -1, rename, (const char *from, const char *to), from, to)
FAILING(FAULT_STORE, int, -1, remove, (const char *path), path)

WRAPPER(int, open, (const char *path, int flags, ...))
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return fails(FAULT_STORE) ? -1 : __real_open(path, flags, mode);
}

WRAPPER(int, link, (const char *from, const char *to))
{
    let_test_step_in(to);
    return fails(FAULT_STORE) ? -1 : __real_link(from, to);
}

/* No power is cut here, so the disk is spared. */
WRAPPER(int, fsync, (int file))
{
    (void)file;
    return fails(FAULT_STORE) ? -1 : 0;
}

WRAPPER(void *, budget_take, (Budget * budget, size_t *size_bytes))
{
    if (fails(FAULT_MEMORY))
        return NULL;
    is_in_budget = true;
    void *block = __real_budget_take(budget, size_bytes);
    is_in_budget = false;
    return block;
}

WRAPPER(void, budget_free, (Budget * budget))
{
    leaked_bytes += budget ? budget_used(budget) : 0;
    __real_budget_free(budget);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
