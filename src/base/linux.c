/* platform.h on Linux. No other file of the library uses a call or a path that only Linux has. */
#include "base/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifdef SHOAL_BUNDLED
#include <curl/curl.h>
#include <dlfcn.h>
#include <pthread.h>
#endif

#include "base/text.h"

size_t platform_allowed_cores(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 0 : (size_t)CPU_COUNT(&allowed);
}

/* A control file holds "amount" or "amount period". Anything else, such as "max" or -1, is no limit. */
static uint64_t read_limit(const char *group, const char *name)
{
    char path[PATH_MAX + 64], line[64], *rest = NULL;
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    long long amount = strtoll(line, &rest, 10), period = strtoll(rest, NULL, 10);
    if (amount <= 0)
        return UINT64_MAX;
    return period > 0 ? DIV_UP((uint64_t)amount, (uint64_t)period) : (uint64_t)amount;
}

/* A group of version 1 keeps its period in a file of its own. */
static uint64_t read_old_core_limit(const char *group, const char *name)
{
    uint64_t quota = read_limit(group, name), period = read_limit(group, "cpu.cfs_period_us");
    return quota == UINT64_MAX ? quota : quota / period + (quota % period != 0);
}

/* This process's group, below /sys/fs/cgroup. Each line is "number:controllers:path", and version 2 names none. */
static void find_group(char *out, size_t size, const char *controller)
{
    char line[PATH_MAX], wanted[32], listed[sizeof line + 2];
    int start = snprintf(out, size, "%s%s", *controller ? "/" : "", controller);
    snprintf(wanted, sizeof wanted, ",%s,", controller);
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return;
    while (fgets(line, sizeof line, file)) {
        const char *names = strchr(line, ':'), *path = names ? strchr(++names, ':') : NULL;
        if (!path)
            continue;
        snprintf(listed, sizeof listed, ",%.*s,", (int)(path - names), names);
        if (strstr(listed, wanted))
            snprintf(out + start, size - (size_t)start, "%.*s", TEXT_ARG(text_trim(text_of(path + 1))));
    }
    fclose(file);
}

/* The lowest limit of this process's group and those above it. A container may see only its own, as the topmost. */
static uint64_t group_limit(const char *controller, const char *name, uint64_t (*read)(const char *, const char *))
{
    char group[PATH_MAX];
    find_group(group, sizeof group, controller);
    uint64_t limit = read(group, name);
    for (char *slash = strrchr(group, '/'); slash; slash = strrchr(group, '/')) {
        *slash = '\0';
        uint64_t above = read(group, name);
        limit = MIN(limit, above);
    }
    return limit;
}

/* A machine has control groups of version 1 or 2, so each quota is the lower of what the two say. */
uint64_t platform_core_quota(void)
{
    uint64_t quota = group_limit("", "cpu.max", read_limit);
    uint64_t old_quota = group_limit("cpu", "cpu.cfs_quota_us", read_old_core_limit);
    return MIN(quota, old_quota);
}

uint64_t platform_memory_quota_bytes(void)
{
    uint64_t limit = group_limit("", "memory.max", read_limit);
    uint64_t old_limit = group_limit("memory", "memory.limit_in_bytes", read_limit);
    return MIN(limit, old_limit);
}

int platform_random_bytes(void *out, size_t size_bytes)
{
    enum { MOST_AT_ONCE = 256 };
    for (size_t at = 0; at < size_bytes; at += MOST_AT_ONCE)
        if (getentropy((char *)out + at, MIN(size_bytes - at, MOST_AT_ONCE)))
            return errno;
    return 0;
}

void platform_prefer_huge_pages(void *start, size_t size_bytes)
{
    madvise(start, size_bytes, MADV_HUGEPAGE);
}

/* A kernel that doesn't know O_TMPFILE takes it for an attempt to write to the folder, and says EISDIR. */
int platform_open_nameless(int *out, const char *folder)
{
    *out = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (*out >= 0)
        return 0;
    return errno == EISDIR ? ENOTSUP : errno;
}

void platform_start_write_back(int file, int64_t offset, int64_t size_bytes)
{
    (void)sync_file_range(file, offset, size_bytes, SYNC_FILE_RANGE_WRITE);
}

/* Here fsync also empties the drive's own cache, which it doesn't on every system. */
int platform_sync(int file)
{
    return fsync(file) == 0 ? 0 : errno;
}

int platform_rename_unless_taken(const char *from, const char *to)
{
#ifdef RENAME_NOREPLACE
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0 ? 0 : errno;
#else /* an older C library */
    (void)from, (void)to;
    return ENOTSUP;
#endif
}

int platform_is_on_fuse(bool *out, const char *path)
{
    enum { FUSE_MAGIC = 0x65735546 };
    struct statfs info;
    if (statfs(path, &info) != 0)
        return errno;
    *out = info.f_type == FUSE_MAGIC;
    return 0;
}

const char *platform_libcurl_name(void)
{
    return "libcurl.so.4";
}

static const char *find_system_certificates(void)
{
    static const char *const PLACES[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL, Amazon Linux, Azure Linux */
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* older ones of those */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
        "/etc/ssl/cert.pem",                                 /* Alpine */
    };
    for (size_t i = 0; i < COUNT_OF(PLACES); i++)
        if (access(PLACES[i], R_OK) == 0)
            return PLACES[i];
    return NULL;
}

#ifdef SHOAL_BUNDLED
static char bundled_zones[PATH_MAX], bundled_certificates[PATH_MAX];

/* The program and the extension lie in different folders, but both find their libraries in shoal.libs. */
static void find_bundled_data(void)
{
    Dl_info library;
    if (!dladdr((void *)curl_easy_init, &library))
        return;
    int size = (int)(strrchr(library.dli_fname, '/') - library.dli_fname);
    snprintf(bundled_zones, PATH_MAX, "%.*s/../shoal/data/zoneinfo", size, library.dli_fname);
    snprintf(bundled_certificates, PATH_MAX, "%.*s/../shoal/data/cacert.pem", size, library.dli_fname);
}

static pthread_once_t bundle_is_found = PTHREAD_ONCE_INIT;

/* The bundled libcurl knows no system's place for them. */
const char *platform_certificates(void)
{
    const char *found = find_system_certificates();
    if (found)
        return found;
    pthread_once(&bundle_is_found, find_bundled_data);
    return bundled_certificates;
}

const char *platform_spare_time_zones(void)
{
    pthread_once(&bundle_is_found, find_bundled_data);
    return bundled_zones;
}
#else
const char *platform_certificates(void)
{
    return find_system_certificates();
}

const char *platform_spare_time_zones(void)
{
    return NULL;
}
#endif
