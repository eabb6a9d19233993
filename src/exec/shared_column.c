#include "exec/shared_column.h"

#include "column/kernels.h"

/* A dictionary is closed when it has over MOST_ENTRIES, or has seen TRIAL_VALUES of which nine in ten were new. */
enum { TRIAL_VALUES = 1 << 18, MOST_ENTRIES = 1 << 20 };

static void destroy_lock(void *lock)
{
    pthread_rwlock_destroy(lock);
}

Status shared_column_init(SharedColumn *column, const Type *type, Arena *arena, Error *error)
{
    pthread_rwlock_init(&column->lock, NULL);
    TRY(arena_defer(arena, destroy_lock, &column->lock, error));
    if (type_is_nested(type) || type_storage(type) == STORAGE_BYTE)
        return STATUS_OK;
    TRY(arena_child(&column->arena, arena, error));
    return dictionary_new(&column->dictionary, type, column->arena, error);
}

/* Strings are always worth hashing. Numbers pack well as they are, so they are coded only when they come with a short
 * dictionary, whose entries are all that has to be hashed.
 */
bool shared_column_wants(const SharedColumn *column, const Vector *values)
{
    if (!column->dictionary || column->is_closed || vector_null_count(values) == values->count)
        return false;
    return type_storage(values->type) == STORAGE_TEXT ||
           (values->dictionary && values->dictionary->count <= values->count / 4);
}

static Status add_new(SharedColumn *column, const Vector *values, uint32_t *codes, atomic_size_t *size_bytes,
                      Error *error)
{
    pthread_rwlock_wrlock(&column->lock);
    size_t before = dictionary_size_bytes(column->dictionary);
    Status status = dictionary_add(column->dictionary, values, codes, error);
    *size_bytes += dictionary_size_bytes(column->dictionary) - before;
    size_t entry_count = dictionary_count(column->dictionary), value_count = column->value_count;
    if (entry_count > MOST_ENTRIES || (value_count >= TRIAL_VALUES && entry_count > value_count / 10 * 9))
        column->is_closed = true;
    pthread_rwlock_unlock(&column->lock);
    return status;
}

static Status code_flat(uint32_t **out, SharedColumn *column, const Vector *values, atomic_size_t *size_bytes,
                        Arena *scratch, Error *error)
{
    uint32_t *codes = NULL, *new_rows = NULL, *new_codes = NULL;
    size_t new_count = 0;
    ALLOC_RAW(codes, values->count, scratch, error);
    *out = codes;
    ALLOC_RAW(new_rows, values->count, scratch, error);
    pthread_rwlock_rdlock(&column->lock);
    dictionary_find(column->dictionary, values, codes);
    pthread_rwlock_unlock(&column->lock);
    for (size_t i = 0; i < values->count; i++) {
        new_rows[new_count] = (uint32_t)i;
        new_count += codes[i] == NO_ROW;
    }
    if (!new_count)
        return STATUS_OK;
    Vector new_values;
    ALLOC_RAW(new_codes, new_count, scratch, error);
    TRY(vector_take(&new_values, values, new_rows, new_count, scratch, error));
    TRY(add_new(column, &new_values, new_codes, size_bytes, error));
    for (size_t i = 0; i < new_count; i++)
        codes[new_rows[i]] = new_codes[i];
    return STATUS_OK;
}

Status shared_column_code(SharedColumn *column, Vector *values, atomic_size_t *size_bytes, Arena *scratch, Error *error)
{
    ASSERT(column->dictionary);
    uint32_t *codes = NULL, *entry_codes = NULL;
    column->value_count += values->count - vector_null_count(values);
    if (values->dictionary && values->dictionary->count <= values->count) {
        TRY(code_flat(&entry_codes, column, values->dictionary, size_bytes, scratch, error));
        ALLOC_RAW(codes, values->count, scratch, error);
        gather32(codes, entry_codes, values->codes, values->count);
    } else {
        TRY(vector_flatten(values, values, scratch, error));
        TRY(code_flat(&codes, column, values, size_bytes, scratch, error));
    }
    /* `sorted` is not filled yet: until the seal it only marks the vector as coded. */
    *values = (Vector){.type = values->type,
                       .count = values->count,
                       .nulls = values->nulls,
                       .codes = codes,
                       .dictionary = &column->sorted};
    return STATUS_OK;
}

static Status sort_entries(SharedColumn *column, Arena *arena, Error *error)
{
    Vector entries = dictionary_view(column->dictionary);
    uint32_t *new_codes = NULL;
    ALLOC_RAW(new_codes, entries.count, arena, error);
    TRY(dictionary_sort(&column->sorted, new_codes, &entries, column->arena, error));
    TRY(vector_clone(&column->sorted, &column->sorted, arena, error));
    column->sorted.is_sorted_set = true;
    column->codes = (PackedCodes){.dictionary = &column->sorted, .new_codes = new_codes};
    return STATUS_OK;
}

Status shared_column_seal(SharedColumn *column, Error *error)
{
    if (!column->dictionary || !dictionary_count(column->dictionary))
        return STATUS_OK;
    Arena sealed = arena_on(column->arena->budget);
    Status status = sort_entries(column, &sealed, error);
    column->dictionary = NULL;
    arena_release(column->arena);
    arena_adopt(column->arena, &sealed);
    return status;
}
