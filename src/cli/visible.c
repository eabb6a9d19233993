#include "visible.h"

#include <string.h>
#include <utf8proc.h>

enum { REPLACEMENT_CHARACTER = 0xFFFD };

Character character_at(const char *text, size_t size_bytes)
{
    int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)size_bytes, &code);
    if (size <= 0)
        return (Character){.code = -1, .size_bytes = 1};
    bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return (Character){.code = code,
                       .size_bytes = (size_t)size,
                       .is_visible = !reorders && utf8proc_category(code) != UTF8PROC_CATEGORY_CC,
                       .width = utf8proc_charwidth(code)};
}

void put_visible(FILE *to, const char *text, size_t size_bytes, const char *kept)
{
    for (size_t at = 0; at < size_bytes;) {
        Character next = character_at(text + at, size_bytes - at);
        if (next.is_visible || (text[at] && strchr(kept, text[at])))
            fwrite(text + at, 1, next.size_bytes, to);
        else
            fprintf(to, "\\u%04x", (unsigned)(next.code < 0 ? REPLACEMENT_CHARACTER : next.code));
        at += next.size_bytes;
    }
}

void put_json_string(FILE *to, const char *text)
{
    if (!text) {
        fputs("null", to);
        return;
    }
    fputc('"', to);
    while (*text) {
        size_t size = strcspn(text, "\"\\");
        put_visible(to, text, size, "");
        text += size;
        if (*text)
            fprintf(to, "\\%c", *text++);
    }
    fputc('"', to);
}
