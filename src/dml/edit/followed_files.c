#include "dml/edit/followed_files.h"

#include <inttypes.h>

#include "delta/conflicts.h"

static Status index_file(FollowedFiles *files, size_t number, Error *error)
{
    FileKey key;
    TRY(file_index_key(&key, &files->index, files->all.items[number].path, error));
    *file_index_put(&files->index, key, NULL) = number;
    return STATUS_OK;
}

static Status index_all(FollowedFiles *files, Error *error)
{
    enum { SPARE_FILES = 64 };
    files->index_capacity = files->all.count + files->all.count / 4 + SPARE_FILES;
    TRY(file_index_init(&files->index, files->index_capacity, files->arena, error));
    for (size_t i = 0; i < files->all.count; i++)
        TRY(index_file(files, i, error));
    return STATUS_OK;
}

Status followed_files_init(FollowedFiles *out, const Snapshot *table, Arena *arena, Error *error)
{
    ASSERT(!table->lacks_files);
    *out = (FollowedFiles){.all = {.count = table->files.count, .capacity = table->files.count}, .arena = arena};
    ALLOC_RAW(out->all.items, table->files.count, arena, error);
    for (size_t i = 0; i < table->files.count; i++) {
        const AddFile *file = &table->files.items[i];
        out->all.items[i] = (FollowedFile){.path = file->path, .before = file, .after = file};
    }
    return index_all(out, error);
}

Status followed_files_find(size_t *out, const FollowedFiles *files, const char *path, Error *error)
{
    FileKey key;
    TRY(file_index_key(&key, &files->index, path, error));
    *out = file_index_get(&files->index, key, NULL);
    return STATUS_OK;
}

static Status touch(FollowedFile **out, FollowedFiles *files, const char *path, Winner winner, Error *error)
{
    size_t number = NO_FILE;
    TRY(followed_files_find(&number, files, path, error));
    if (number == NO_FILE) {
        number = files->all.count;
        PUSH(files->all, files->arena, error, (FollowedFile){.path = path});
        TRY(files->all.count > files->index_capacity ? index_all(files, error) : index_file(files, number, error));
    }
    FollowedFile *file = *out = &files->all.items[number];
    file->last = winner;
    if (!file->first_version) {
        file->first_version = winner.version;
        PUSH(files->touched, files->arena, error, number);
    }
    return STATUS_OK;
}

Status followed_files_apply(FollowedFiles *files, Winner winner, Error *error)
{
    FollowedFile *file = NULL;
    for (size_t i = 0; i < winner.actions->removes.count; i++) {
        const RemoveFile *remove = &winner.actions->removes.items[i];
        TRY(touch(&file, files, remove->path, winner, error));
        if (!file->after || !deletion_vector_same(file->after->deletion_vector, remove->deletion_vector))
            return conflict_with(winner, "ConcurrentDeleteReadException",
                                 "removed a file in a state that the table didn't have, ", remove->path, error);
        file->after = NULL;
    }
    for (size_t i = 0; i < winner.actions->adds.count; i++) {
        const AddFile *add = &winner.actions->adds.items[i];
        TRY(touch(&file, files, add->path, winner, error));
        if (file->after && !deletion_vector_same(file->after->deletion_vector, add->deletion_vector))
            return conflict_with(winner, "ConcurrentAppendException", "added a file that the table still has, ",
                                 add->path, error);
        file->after = add;
    }
    return STATUS_OK;
}

void followed_files_settle(FollowedFiles *files)
{
    for (size_t i = 0; i < files->touched.count; i++) {
        FollowedFile *file = &files->all.items[files->touched.items[i]];
        file->before = file->after;
        file->first_version = 0;
    }
    files->touched.count = 0;
}

Status followed_file_conflict(const FollowedFile *file, const char *exception, const char *deed, Error *error)
{
    if (file->first_version == file->last.version)
        return conflict_with(file->last, exception, deed, file->path, error);
    return FAIL_CLASS(error, STATUS_CONFLICT, exception,
                      "a concurrent commit (one of versions %" PRId64 " to %" PRId64 ") %s%s. Nothing was committed; "
                      "run the statement again",
                      file->first_version, file->last.version, deed, file->path);
}
