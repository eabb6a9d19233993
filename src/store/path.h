/* Paths, and the URI coding that a Delta log puts on them. Nothing here touches a file. */
#pragma once

#include "base/buffer.h"
#include "store/store.h"

/* Whether it begins with a URL scheme and a slash, as "s3://..." and "file:/..." do. */
bool path_has_scheme(const char *location);

/* The "s3://bucket" that a path in an object store begins with; empty for any other. */
Text path_root(const char *path);

/* For the store's own use. Code above it asks for the StoreTraits that it needs. */
static inline bool path_is_remote(const char *path)
{
    return path_root(path).size > 0;
}

/* Whether a part of an object's key is one that a path can spell. */
static inline bool path_is_name(const char *part)
{
    return *part && strcmp(part, ".") != 0 && strcmp(part, "..") != 0;
}

/* Whether a whole path has nothing above it. */
bool path_is_top(const char *path);

/* The whole path for what a user calls a place: a path (a relative one starts at the working directory), a file: URI,
 * or a place in a bucket, which is taken as it is spelled. Other schemes are refused by name. The path has no ".",
 * "..", doubled or trailing slash.
 */
MUST_CHECK Status path_locate(const char **path, const char *location, Arena *arena, Error *error);
/* The whole path for a URI reference in a log: relative to `folder`, or absolute. It is decoded exactly once.
 * A log in a bucket can't name a local file, nor a local one an object.
 */
MUST_CHECK Status path_resolve_uri(const char **out, const char *folder, const char *uri, Arena *arena, Error *error);
/* `path` with all that a URI's path may not hold as %XX; slashes stay. */
MUST_CHECK Status path_encode_uri(const char **out, const char *path, Arena *arena, Error *error);
/* The same, escaping only what Hadoop's Path does. Spark compares an absolute URI in a log with that spelling. */
MUST_CHECK Status path_encode_as_hadoop(const char **out, const char *path, Arena *arena, Error *error);
/* Undoes %XX. A "%" without two hexadecimal digits stays, as does "+". */
MUST_CHECK Status path_decode_uri(const char **out, Text uri, Arena *arena, Error *error);

/* These two return NULL when out of memory: `NEED(p = path_join(arena, a, b), arena, error);` */
char *path_join(Arena *arena, const char *folder, const char *name);
/* Of a whole path. A top is its own parent. */
char *path_parent(Arena *arena, const char *path);
/* Shortens a local path in place to its folder. */
void path_cut_to_parent(char *path);
/* The last part, within `path`. */
const char *path_name(const char *path);
/* What follows "folder/" in `path`, or NULL when it lies elsewhere. Both are whole paths. */
const char *path_within(const char *path, const char *folder);
