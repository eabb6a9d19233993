#include "base/visible.h"

#include <utf8proc.h>

/* The size of the character at `at`. For a byte that is not UTF-8, *code is negative. */
static size_t read_character(int32_t *code, Text text, size_t at)
{
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text.data + at, (utf8proc_ssize_t)(text.size - at), code);
    return size > 0 ? (size_t)size : 1;
}

static bool must_escape(int32_t code)
{
    return code < 0 || utf8proc_category(code) == UTF8PROC_CATEGORY_CC || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t append_visible(Buffer *out, Text text)
{
    size_t width = 0;
    for (size_t at = 0, size; at < text.size; at += size) {
        int32_t code;
        size = read_character(&code, text, at);
        if (!must_escape(code)) {
            buffer_append(out, text.data + at, size);
            width += (size_t)utf8proc_charwidth(code);
            continue;
        }
        size_t before = out->size;
        if (code < 0)
            buffer_printf(out, "\\x%02x", (uint8_t)text.data[at]);
        else if (code == '\n' || code == '\r' || code == '\t')
            buffer_append_string(out, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
        else
            buffer_printf(out, "\\u%04x", (unsigned)code);
        width += out->size - before;
    }
    return width;
}

bool text_is_visible(Text text)
{
    int32_t code = ' ';
    for (size_t at = 0; at < text.size && !must_escape(code);)
        at += read_character(&code, text, at);
    return !must_escape(code);
}
