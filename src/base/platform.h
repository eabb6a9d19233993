/* All that Shoal asks of the operating system beyond POSIX. linux.c implements it, and a port replaces that file.
 *
 * A function here that returns an int gives 0 or an errno value.
 */
#pragma once

#include "base/common.h"

/* The cores that this process may run on; 0 when the system doesn't say. */
size_t platform_allowed_cores(void);
/* The limits that a container puts on this process; UINT64_MAX for none. Part of a core counts as a whole one. */
uint64_t platform_core_quota(void);
uint64_t platform_memory_quota_bytes(void);

int platform_random_bytes(void *out, size_t size_bytes);

/* Only a hint: this mapped memory is better backed by huge pages. */
void platform_prefer_huge_pages(void *start, size_t size_bytes);

/* Opens a new file that has no name, to read and write; *out is -1 on failure. It gives ENOTSUP where the file system
 * has no such files.
 */
int platform_open_nameless(int *out, const char *folder);
/* Only a hint: the disk may begin to write these bytes, which won't change again. A failure shows at the next sync. */
void platform_start_write_back(int file, int64_t offset, int64_t size_bytes);
/* Returns once the file or folder would survive a power cut. */
int platform_sync(int file);
/* Renames in one step, but gives EEXIST instead of replacing a file. Not every file system can. */
int platform_rename_unless_taken(const char *from, const char *to);
/* Whether an existing path lies on a file system that a program provides through FUSE. */
int platform_is_on_fuse(bool *out, const char *path);

/* The name by which dlopen finds libcurl. */
const char *platform_libcurl_name(void);
/* The file of trusted certificates, where libcurl may not find it by itself; otherwise NULL. */
const char *platform_certificates(void);
/* The wheel's own folder of time zones, for a system that lacks them; NULL in other builds. */
const char *platform_spare_time_zones(void);
