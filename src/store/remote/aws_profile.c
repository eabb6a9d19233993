#include "store/remote/aws_profile.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "store/remote/http.h"
#include "store/store.h"

/* Whether a line such as "[profile  lake]" begins the section of this kind, which may be empty, and name. */
static bool begins_section(Text line, const char *kind, const char *name)
{
    Text title = text_trim((Text){line.data + 1, strcspn(line.data + 1, "]\n")});
    size_t size = strlen(kind);
    if (!text_starts_with(title, kind) || (size && (title.size == size || !strchr(" \t", title.data[size]))))
        return false;
    title = text_trim((Text){title.data + size, title.size - size});
    if (title.size > 1 && *title.data == '"' && text_ends_with(title, "\""))
        title = (Text){title.data + 1, title.size - 2};
    return text_equal(title, text_of(name));
}

/* Adds the keys of one section of an INI file, after those that `out` has. A missing file has none, nor has one in
 * a folder that can't be entered, as when a container's user is left with root's HOME.
 */
static Status read_section(StringMap *out, const char *path, const char *kind, const char *name, Arena *arena,
                           Error *error)
{
    Text file;
    NEED(path, arena, error);
    if (access(path, F_OK))
        return STATUS_OK;
    TRY(store_read_all(store_local(), path, &file, arena, error));
    bool is_inside = false;
    Text parent = {0}; /* a key without a value, which holds those that are indented further */
    size_t parent_indent = 0;
    for (const char *at = file.data; *at; at += MAX(strcspn(at, "\n"), 1)) {
        Text line = text_trim((Text){at, strcspn(at, "\n")});
        const char *equals = line.size ? memchr(line.data, '=', line.size) : NULL;
        if (text_starts_with(line, "[")) {
            is_inside = begins_section(line, kind, name);
            parent.size = 0;
        } else if (is_inside && equals && !strchr("#;", *line.data)) {
            Text key = text_trim((Text){line.data, (size_t)(equals - line.data)});
            Text value = text_trim((Text){equals + 1, (size_t)(line.data + line.size - equals - 1)});
            if (!parent.size || strspn(at, " \t") <= parent_indent) {
                parent = value.size ? (Text){0} : key;
                parent_indent = strspn(at, " \t");
            }
            char *name_in_full =
                arena_printf(arena, "%.*s%s%.*s", TEXT_ARG(parent), parent.size ? "." : "", TEXT_ARG(key));
            StringPair pair = {name_in_full, arena_copy(arena, value.data, value.size)};
            NEED(pair.key && pair.value, arena, error);
            for (char *letter = name_in_full; *letter; letter++)
                *letter = (char)(*letter >= 'A' && *letter <= 'Z' ? *letter - 'A' + 'a' : *letter);
            if (value.size)
                PUSH(*out, arena, error, pair);
        }
    }
    return STATUS_OK;
}

const char *aws_home_path(const char *name, Arena *arena)
{
    const char *home = getenv("HOME");
    return arena_printf(arena, "%s/.aws/%s", home ? home : "", name);
}

static const char *config_path(const StorageOptions *options, Arena *arena)
{
    return options->config_file ? options->config_file : aws_home_path("config", arena);
}

Status aws_read_profile(StringMap *out, const StorageOptions *options, const char *name, Arena *arena, Error *error)
{
    const char *credentials = options->credentials_file;
    *out = (StringMap){0};
    TRY(read_section(out, credentials ? credentials : aws_home_path("credentials", arena), "", name, arena, error));
    if (!strcmp(name, "default"))
        TRY(read_section(out, config_path(options, arena), "", name, arena, error));
    return read_section(out, config_path(options, arena), "profile", name, arena, error);
}

Status aws_read_section(StringMap *out, const StorageOptions *options, const char *kind, const char *name, Arena *arena,
                        Error *error)
{
    *out = (StringMap){0};
    return name ? read_section(out, config_path(options, arena), kind, name, arena, error) : STATUS_OK;
}

const char *aws_domain(const char *region)
{
    return text_starts_with(text_of(region), "cn-")     ? "amazonaws.com.cn"
           : text_starts_with(text_of(region), "eusc-") ? "amazonaws.eu"
                                                        : "amazonaws.com";
}

bool aws_is_container_url(const char *url)
{
    static const char *const HOSTS[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"};
    Text host = url_host(url);
    host.size = MIN(host.size, *host.data == '[' ? strcspn(host.data, "]") + 1 : strcspn(host.data, ":"));
    for (size_t i = 0; i < COUNT_OF(HOSTS); i++)
        if (text_equal(host, text_of(HOSTS[i])))
            return true;
    return !strncasecmp(url, "https://", 8) ||
           (text_starts_with(host, "127.") && strspn(host.data, "0123456789.") == host.size);
}
