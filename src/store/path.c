#include "store/path.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>
#include <utf8proc.h>

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

bool path_has_scheme(const char *location)
{
    size_t size = strspn(location, LETTERS DIGITS "+-.");
    return strspn(location, LETTERS) && location[size] == ':' && location[size + 1] == '/';
}

Text path_root(const char *path)
{
    static const char *const SCHEMES[] = {"s3://",    "s3a://", "gs://",   "az://",
                                          "azure://", "adl://", "abfs://", "abfss://"};
    for (size_t i = 0; *path != '/' && i < COUNT_OF(SCHEMES); i++) {
        size_t size = strlen(SCHEMES[i]);
        if (!strncasecmp(path, SCHEMES[i], size))
            return (Text){path, size + strcspn(path + size, "/")};
    }
    return (Text){path, 0};
}

bool path_is_top(const char *path)
{
    return !strcmp(path + path_root(path).size, path_is_remote(path) ? "" : "/");
}

/* In place, on a whole path, by its spelling alone. */
static void normalise(char *path)
{
    size_t root_size = path_root(path).size;
    for (char *at = path; root_size && *at != ':'; at++)
        *at |= 0x20;
    path += root_size;
    char *end = path;
    for (const char *part = path; *part;) {
        part += strspn(part, "/");
        size_t size = strcspn(part, "/");
        if (size == 2 && part[0] == '.' && part[1] == '.') {
            while (end > path && *--end != '/')
                ;
        } else if (size > 1 || (size == 1 && *part != '.')) {
            *end++ = '/';
            memmove(end, part, size);
            end += size;
        }
        part += size;
    }
    if (end == path && !root_size)
        *end++ = '/';
    *end = '\0';
}

/* The path in "file:/p", "file:///p" or "file://localhost/p", still encoded. */
static Status strip_scheme(const char **out, const char *uri, Error *error)
{
    int scheme_size = (int)strcspn(uri, ":");
    if (strncasecmp(uri, "file:", 5) != 0)
        return FAIL(error, STATUS_UNSUPPORTED,
                    "%.*s: locations are not supported here. A table and its files are all on a mounted disk, or all "
                    "under s3://, gs://, az:// or abfss://",
                    scheme_size, uri);
    const char *path = uri + 5;
    if (strncasecmp(path, "//localhost/", 12) == 0)
        path += 11;
    else if (path[1] == '/' && path[2] != '/')
        return FAIL(error, STATUS_UNSUPPORTED, "%s names another host. A local file is spelled file:///path", uri);
    *out = path;
    return STATUS_OK;
}

static Status make_whole(const char **out, const char *folder, const char *path, Arena *arena, Error *error)
{
    char *whole = *path == '/' ? arena_printf(arena, "%.*s%s", TEXT_ARG(path_root(folder)), path)
                               : path_join(arena, folder, path);
    NEED(whole, arena, error);
    normalise(whole);
    *out = whole;
    return STATUS_OK;
}

static Status locate_remote(const char **out, const char *location, Arena *arena, Error *error)
{
    Text root = path_root(location);
    const char *authority = strstr(location, "://") + 3;
    size_t size = (size_t)(root.data + root.size - authority);
    if (!size || strcspn(authority, ":?") < size || strstr(location, "&sig=") || strstr(location, "?sig="))
        return FAIL(error, STATUS_INVALID,
                    "a place in an object store is written like s3://bucket/path. An endpoint, a password or a "
                    "signature goes in the storage options");
    return make_whole(out, "", location, arena, error);
}

/* https://ACCOUNT.dfs.core.windows.net/CONTAINER/PATH, its twin on the blob endpoint, and OneLake's, become the
 * abfss:// address of the same place. They are URLs, and so are decoded.
 */
static Status locate_azure_url(const char **out, const char *url, Arena *arena, Error *error)
{
    const char *host = url + strlen("https://"), *path = host + strcspn(host, "/");
    char *name = arena_copy(arena, host, (size_t)(path - host));
    NEED(name, arena, error);
    for (char *at = name; *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    const char *service = strstr(name, ".dfs.") ? strstr(name, ".dfs.") : strstr(name, ".blob.");
    if (!service || strchr(name, '@'))
        return strip_scheme(out, url, error);
    if (strpbrk(path, "?#") || !path[strspn(path, "/")])
        return FAIL(error, STATUS_INVALID,
                    "a URL in Azure is written https://ACCOUNT.dfs.core.windows.net/CONTAINER/PATH, without a query. A "
                    "signature goes in the storage option sas_token");
    TRY(path_decode_uri(&path, text_of(path + strspn(path, "/")), arena, error));
    int container_size = (int)strcspn(path, "/");
    const char *address = arena_printf(arena, "abfss://%.*s@%.*s.dfs%s%s", container_size, path, (int)(service - name),
                                       name, strchr(service + 1, '.'), path + container_size);
    NEED(address, arena, error);
    return locate_remote(out, address, arena, error);
}

Status path_resolve_uri(const char **out, const char *folder, const char *uri, Arena *arena, Error *error)
{
    bool is_remote = path_is_remote(folder) && path_is_remote(uri);
    if (path_has_scheme(uri) && !is_remote && path_is_remote(folder))
        return FAIL(error, STATUS_UNSUPPORTED, "a table in an object store can't have the file %s", uri);
    if (path_has_scheme(uri) && !is_remote)
        TRY(strip_scheme(&uri, uri, error));
    const char *path;
    TRY(path_decode_uri(&path, text_of(uri), arena, error));
    return is_remote ? locate_remote(out, path, arena, error) : make_whole(out, folder, path, arena, error);
}

Status path_locate(const char **path, const char *location, Arena *arena, Error *error)
{
    if (!*location)
        return FAIL(error, STATUS_INVALID, "the path is empty");
    if (path_is_remote(location))
        return locate_remote(path, location, arena, error);
    if (!strncasecmp(location, "https://", strlen("https://")))
        return locate_azure_url(path, location, arena, error);
    if (path_has_scheme(location))
        return path_resolve_uri(path, "/", location, arena, error);
    char folder[PATH_MAX] = "/";
    if (*location != '/' && !getcwd(folder, sizeof folder))
        return error_from_errno(error, errno, "cannot find the working directory");
    return make_whole(path, folder, location, arena, error);
}

/* The number of bytes at `at` that Hadoop leaves as they are, though a strict URI doesn't. */
static size_t lenient_size(const unsigned char *at)
{
    utf8proc_int32_t character = 0;
    if (*at < 0x80)
        return *at == '+' || *at == ':';
    utf8proc_ssize_t size = utf8proc_iterate(at, (utf8proc_ssize_t)strnlen((const char *)at, 4), &character);
    utf8proc_category_t category = size > 0 ? utf8proc_category(character) : UTF8PROC_CATEGORY_CC;
    return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CC ? 0 : (size_t)size;
}

static Status encode(const char **out, const char *path, bool is_lenient, Arena *arena, Error *error)
{
    char *end;
    ALLOC_RAW(end, strlen(path) * 3 + 1, arena, error);
    *out = end;
    for (const unsigned char *at = (const unsigned char *)path; *at;) {
        /* "+" is legal here, but some readers would take it for a space. */
        size_t size = strchr(LETTERS DIGITS "/-._~=!$&'()*,;@", *at) ? 1 : is_lenient ? lenient_size(at) : 0;
        if (size) {
            memcpy(end, at, size);
            end += size;
            at += size;
        } else {
            *end++ = '%';
            *end++ = "0123456789ABCDEF"[*at >> 4];
            *end++ = "0123456789ABCDEF"[*at++ & 15];
        }
    }
    *end = '\0';
    return STATUS_OK;
}

Status path_encode_uri(const char **out, const char *path, Arena *arena, Error *error)
{
    return encode(out, path, false, arena, error);
}

Status path_encode_as_hadoop(const char **out, const char *path, Arena *arena, Error *error)
{
    return encode(out, path, true, arena, error);
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

Status path_decode_uri(const char **out, Text uri, Arena *arena, Error *error)
{
    char *end;
    ALLOC_RAW(end, uri.size + 1, arena, error);
    *out = end;
    for (size_t i = 0; i < uri.size; i++) {
        char c = uri.data[i];
        if (c == '%' && uri.size - i > 2 && hex_digit(uri.data[i + 1]) >= 0 && hex_digit(uri.data[i + 2]) >= 0) {
            c = (char)(hex_digit(uri.data[i + 1]) * 16 + hex_digit(uri.data[i + 2]));
            i += 2;
        }
        if (!c)
            return FAIL(error, STATUS_INVALID, "the path %.*s holds a NUL character", TEXT_ARG(uri));
        *end++ = c;
    }
    *end = '\0';
    return STATUS_OK;
}

char *path_join(Arena *arena, const char *folder, const char *name)
{
    bool needs_slash = *folder && *name && !text_ends_with(text_of(folder), "/");
    return arena_printf(arena, "%s%s%s", folder, needs_slash ? "/" : "", name);
}

char *path_parent(Arena *arena, const char *path)
{
    if (path_is_top(path))
        return arena_strdup(arena, path);
    size_t size = (size_t)(path_name(path) - path);
    return arena_copy(arena, path, size > 1 ? size - 1 : size);
}

void path_cut_to_parent(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        slash[slash == path] = '\0';
    else
        memcpy(path, ".", 2);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_within(const char *path, const char *folder)
{
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/' && path[size + 1] ? path + size + 1 : NULL;
}
