#include "scan/text/rejects.h"

#include <inttypes.h>
#include <utf8proc.h>

#include "delta/digest_set.h"
#include "store/path.h"

enum { REJECT_FILE_BYTES = 1 << 20, MOST_NAME_BYTES = 100 };

Status rejects_check_folder(const TextOptions *options, const char *location, FoundFileList files, Arena *arena,
                            Error *error)
{
    const char *folder = options->reject_folder, *source = NULL;
    if (!folder)
        return STATUS_OK;
    TRY(path_locate(&source, location, arena, error));
    const char *inside = path_within(folder, source);
    bool is_hidden = inside && (strchr("._", *inside) || strstr(inside, "/.") || strstr(inside, "/_"));
    bool is_read = (inside && !is_hidden) || !strcmp(folder, source);
    for (size_t i = 0; !is_read && i < files.count; i++) {
        const char *name = path_within(files.items[i].path, folder);
        is_read = name && !strchr(name, '/') && strstr(name, ".rejected.json");
    }
    if (is_read)
        return FAIL(error, STATUS_INVALID,
                    "badRecordsPath lies within %s, so rejected rows would be read as new ones. Choose a folder "
                    "elsewhere, or one whose name starts with _",
                    source);
    return STATUS_OK;
}

/* A path need not be UTF-8, and a message may quote half a character. Such bytes become "?". */
static const char *mend_utf8(char *text)
{
    for (char *at = text; text && *at;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)at, (utf8proc_ssize_t)strnlen(at, 4), &point);
        if (size < 0)
            *at = '?';
        at += MAX(size, 1);
    }
    return text;
}

static Status put_row(Buffer *out, const PieceReader *reader, const char *cause, Arena *scratch, Error *error)
{
    const char *path = mend_utf8(arena_strdup(scratch, reader->piece->file->path));
    const char *reason = mend_utf8(arena_strdup(scratch, cause));
    NEED(path && reason, scratch, error);
    Text record = reader->record.text;
    record.size -= text_ends_with(record, "\n");
    record.size -= text_ends_with(record, "\r");
    json_open(out, NULL, '{');
    json_put_string(out, "path", path);
    json_put_int64(out, "line", reader->record.line);
    json_put_string(out, "reason", reason);
    json_put_text(out, "record", record);
    buffer_append_string(out, "}\n");
    return buffer_check(out, error);
}

Status rejects_add(Rejects *rejects, const PieceReader *reader, const char *cause, Error *error)
{
    rejects->count++;
    if (!reader->records.options->reject_folder)
        return STATUS_OK;
    if (!rejects->lines->size)
        rejects->first_line = reader->record.line;
    Arena scratch = arena_on(rejects->lines->budget);
    Status status = put_row(rejects->lines, reader, cause, &scratch, error);
    arena_release(&scratch);
    TRY(status);
    return rejects->lines->size < REJECT_FILE_BYTES ? STATUS_OK : rejects_flush(rejects, reader, error);
}

static Status write_file(const Rejects *rejects, const PieceReader *reader, Arena *scratch, Error *error)
{
    /* An array on one line may have the same bad rows in several places, which the place tells apart. */
    const int64_t place[] = {reader->piece->start.offset, rejects->count};
    TextDigest digest = digest_append((TextDigest){0}, (Text){(const char *)place, sizeof place});
    digest = digest_append(digest, buffer_view(rejects->lines));
    const char *source = path_name(reader->piece->file->path);
    source = mend_utf8(arena_printf(scratch, "%.*s", MOST_NAME_BYTES, source + strspn(source, "._")));
    NEED(source, scratch, error);
    const char *name = arena_printf(scratch, "%s-%010" PRId64 "-%016" PRIx64 ".rejected.json", source,
                                    rejects->first_line, digest.low);
    const char *path = name ? path_join(scratch, reader->records.options->reject_folder, name) : NULL;
    NEED(path, scratch, error);
    TRY_IN(store_write_all(rejects->store, path, WRITE_REPLACE, buffer_view(rejects->lines), scratch->budget, error),
           error, "badRecordsPath");
    return STATUS_OK;
}

Status rejects_flush(Rejects *rejects, const PieceReader *reader, Error *error)
{
    Arena scratch = arena_on(rejects->lines->budget);
    Status status = rejects->lines->size ? write_file(rejects, reader, &scratch, error) : STATUS_OK;
    arena_release(&scratch);
    rejects->lines->size = 0;
    return status;
}
