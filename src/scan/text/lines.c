#include "scan/text/lines.h"

#include <errno.h>
#include <iconv.h>
#include <strings.h>
#include <zlib.h>

enum { CHUNK_BYTES = 256 << 10, EXPECTED_BYTES = 8 << 20, HELD_BACK_BYTES = 16 };

struct Lines {
    Store *store;
    LinesRequest request;
    int64_t offset, next_expect_offset;
    int64_t taken_bytes, lines_above;
    bool is_gzip, is_within_member, has_ended, is_undecodable;
    bool is_after_cr, has_marks;
    z_stream gzip;
    char *stored;
    iconv_t decoder;
    Buffer *bytes; /* not yet decoded */
    Buffer *text;  /* a NUL follows it, and none is within */
    size_t start;  /* of what has not been taken of `text` */
};

static void close_lines(void *object)
{
    Lines *lines = object;
    iconv_close(lines->decoder);
    if (lines->is_gzip)
        inflateEnd(&lines->gzip);
}

static Status read_stored(Lines *lines, Error *error)
{
    const FoundFile *file = lines->request.file;
    size_t size = (size_t)MIN(file->size_bytes - lines->offset, CHUNK_BYTES);
    int64_t likely_bytes = MIN(lines->request.likely_end + CHUNK_BYTES, file->size_bytes) - lines->offset;
    if (lines->offset >= lines->next_expect_offset && likely_bytes > 0) {
        lines->store->expect(lines->store, file->path, lines->offset, MIN(likely_bytes, 2 * (int64_t)EXPECTED_BYTES));
        lines->next_expect_offset = lines->offset + EXPECTED_BYTES;
    }
    TRY(lines->store->read(lines->store, file->path, lines->offset, size, lines->stored, error));
    lines->offset += (int64_t)size;
    lines->gzip.next_in = (Bytef *)lines->stored;
    lines->gzip.avail_in = (uInt)size;
    return STATUS_OK;
}

static bool is_utf8(const char *encoding)
{
    return !strcasecmp(encoding, "UTF-8") || !strcasecmp(encoding, "UTF8");
}

Status lines_open(Lines **out, Store *store, LinesRequest request, Arena *arena, Error *error)
{
    Lines *lines = NULL;
    ALLOC(lines, 1, arena, error);
    *lines = (Lines){.store = store,
                     .request = request,
                     .offset = request.start.offset,
                     .lines_above = request.start.lines_above,
                     .has_marks = !request.is_raw || is_utf8(request.encoding),
                     .decoder = iconv_open("UTF-8", request.encoding)};
    if ((intptr_t)lines->decoder == -1)
        return FAIL(error, STATUS_INVALID, "there is no encoding %s; `iconv -l` lists them", request.encoding);
    TRY(arena_defer(arena, close_lines, lines, error));
    TRY(buffer_in(&lines->bytes, arena, error));
    TRY(buffer_in(&lines->text, arena, error));
    ALLOC_RAW(lines->stored, (size_t)MIN(request.file->size_bytes, CHUNK_BYTES), arena, error);
    if (!lines->offset)
        TRY(read_stored(lines, error));
    if (text_starts_with((Text){lines->stored, lines->gzip.avail_in}, "\x1f\x8b"))
        NEED(lines->is_gzip = inflateInit2(&lines->gzip, MAX_WBITS + 16) == Z_OK, arena, error);
    *out = lines;
    return STATUS_OK;
}

bool lines_can_seek(const Lines *lines)
{
    static const char *const ONE_BYTE_FAMILIES[] = {"ISO-8859-", "latin", "windows-125", "cp125", "ASCII", "US-ASCII"};
    bool extends_ascii = is_utf8(lines->request.encoding);
    for (size_t i = 0; i < COUNT_OF(ONE_BYTE_FAMILIES); i++)
        extends_ascii |= !strncasecmp(lines->request.encoding, ONE_BYTE_FAMILIES[i], strlen(ONE_BYTE_FAMILIES[i]));
    return extends_ascii && !lines->is_gzip;
}

static Status inflate_some(Lines *lines, Error *error)
{
    z_stream *gzip = &lines->gzip;
    NEED(gzip->next_out = (Bytef *)buffer_reserve(lines->bytes, CHUNK_BYTES), lines->bytes, error);
    gzip->avail_out = CHUNK_BYTES;
    int code = inflate(gzip, Z_NO_FLUSH);
    lines->bytes->size += CHUNK_BYTES - gzip->avail_out;
    lines->is_within_member = code != Z_STREAM_END;
    if (code == Z_OK || (code == Z_STREAM_END && inflateReset(gzip) == Z_OK))
        return STATUS_OK;
    return FAIL(error, STATUS_CORRUPT, "its gzip data is damaged or cut short; fetch the file again");
}

/* Up to a NUL or a number past the end of Unicode, which iconv lets through. */
static size_t measure_sound_text(const char *text)
{
    for (size_t size = 0;; size++) {
        size += strcspn(text + size, "\xF4\xF5\xF6\xF7\xF8\xF9\xFA\xFB\xFC\xFD");
        if (text[size] != '\xF4' || (uint8_t)text[size + 1] >= 0x90)
            return size;
    }
}

/* Some decoders hold a letter back in case an accent follows it, until they are told that the bytes have ended. */
static Status decode_bytes(Lines *lines, Error *error)
{
    Buffer *bytes = lines->bytes;
    size_t room = 4 * bytes->size + HELD_BACK_BYTES;
    char *from = bytes->data, *first = buffer_reserve(lines->text, room + 1), *to = first;
    NEED(first && !bytes->failed, bytes, error);
    if (lines->has_ended) {
        (void)iconv(lines->decoder, NULL, NULL, &to, &room);
    } else if (lines->request.is_raw) {
        copy_bytes(to, from, bytes->size);
        to += bytes->size;
        bytes->size = 0;
    } else if (bytes->size) {
        lines->is_undecodable = iconv(lines->decoder, &from, &bytes->size, &to, &room) == (size_t)-1 && errno != EINVAL;
        memmove(bytes->data, from, bytes->size);
    }
    *to = '\0';
    size_t size = lines->request.is_raw ? strlen(first) : measure_sound_text(first);
    first[size] = '\0';
    lines->is_undecodable |= first + size < to;
    lines->text->size += size;
    return STATUS_OK;
}

/* Decoding stops at a fault, which is reported once the text before it has been used. */
static Status decode_more(Lines *lines, Error *error)
{
    Buffer *bytes = lines->bytes;
    if (lines->is_undecodable)
        return FAIL(error, STATUS_INVALID,
                    "this is not %s text, or holds a NUL. Set the option encoding, for example to 'windows-1252' or "
                    "'UTF-16'",
                    lines->request.encoding);
    if (!lines->gzip.avail_in && lines->offset < lines->request.file->size_bytes)
        TRY(read_stored(lines, error));
    if (!lines->gzip.avail_in && !lines->is_within_member) {
        lines->is_undecodable = bytes->size > 0;
        lines->has_ended = !bytes->size;
        return lines->has_ended ? decode_bytes(lines, error) : STATUS_OK;
    }
    if (lines->is_gzip) {
        TRY(inflate_some(lines, error));
    } else {
        buffer_append(bytes, lines->stored, lines->gzip.avail_in);
        lines->gzip.avail_in = 0;
    }
    return decode_bytes(lines, error);
}

Status lines_peek(Lines *lines, size_t least_bytes, Text *out, Error *error)
{
    Buffer *text = lines->text;
    while (text->size - lines->start < least_bytes && !lines->has_ended) {
        if (lines->start) {
            text->size -= lines->start;
            memmove(text->data, text->data + lines->start, text->size + 1);
            lines->start = 0;
        }
        Status status = decode_more(lines, error);
        if (status) {
            lines_skip(lines, text->size);
            return status;
        }
    }
    *out = text->size ? (Text){text->data + lines->start, text->size - lines->start} : text_of("");
    return STATUS_OK;
}

void lines_skip(Lines *lines, size_t size_bytes)
{
    ASSERT(size_bytes <= lines->text->size - lines->start);
    if (!size_bytes)
        return;
    const char *text = lines->text->data + lines->start, *end = text + size_bytes;
    for (const char *at = text; (at = memchr(at, '\r', (size_t)(end - at))); at++)
        lines->lines_above++;
    for (const char *at = text; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        lines->lines_above += at == text ? !lines->is_after_cr : at[-1] != '\r';
    lines->is_after_cr = text[size_bytes - 1] == '\r';
    lines->start += size_bytes;
    lines->taken_bytes += (int64_t)size_bytes;
}

Status lines_next(Lines *lines, Text *out, Error *error)
{
    Text held;
    size_t size = 0;
    for (size_t least_bytes = 1;; least_bytes = held.size + 1) {
        TRY(lines_peek(lines, least_bytes, &held, error));
        size += strcspn(held.data + size, "\r\n");
        if (held.size < least_bytes || held.data[size] == '\n' || size + 1 < held.size)
            break;
        if (held.size > MAX_RECORD_BYTES)
            return FAIL(error, STATUS_UNSUPPORTED, "the line is over %s long", format_size(MAX_RECORD_BYTES).text);
    }
    lines->lines_above += size < held.size;
    size += held.data[size] == '\r' && held.data[size + 1] == '\n';
    *out = (Text){held.data, MIN(size + 1, held.size)};
    lines->start += out->size;
    lines->taken_bytes += (int64_t)out->size;
    return STATUS_OK;
}

size_t lines_measure_mark(const Lines *lines, Text text)
{
    return lines->has_marks && text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
}

int64_t lines_number(const Lines *lines)
{
    return lines->lines_above + 1;
}

LinePlace lines_place(const Lines *lines)
{
    ASSERT(lines->request.is_raw && !lines->is_gzip);
    return (LinePlace){.offset = lines->request.start.offset + lines->taken_bytes, .lines_above = lines->lines_above};
}
