/* A single row gains nothing from the blocks of pack.h. Each of its values is a byte that says whether it is NULL, and
 * then a copy, which for a string starts with its length. Only its arrays and maps are packed as vectors are.
 */
#include "exec/row_pack.h"

#include "exec/pack.h"

static bool is_list(const Type *type)
{
    return type->id == TYPE_ARRAY || type->id == TYPE_MAP;
}

void row_pack(const Vector *vector, size_t row, Buffer *out)
{
    const Type *type = vector->type;
    ASSERT(!vector->dictionary);
    if (is_list(type)) {
        vector_pack(vector, row, 1, out);
        return;
    }
    buffer_append_byte(out, vector_is_null(vector, row));
    if (type->id == TYPE_STRUCT) {
        for (size_t i = 0; i < type->field_count; i++)
            row_pack(&vector->children[i], row, out);
    } else if (type_storage(type) == STORAGE_TEXT) {
        size_t size = vector->texts[row].size;
        buffer_append(out, &size, sizeof size);
        buffer_append(out, vector->texts[row].data, size);
    } else {
        buffer_append(out, vector->bytes + row * type_width(type), type_width(type));
    }
}

static Status unpack_lists(Vector *out, const Type *type, const char **places, size_t count, Arena *arena, Error *error)
{
    Vector *rows;
    ALLOC_RAW(rows, count, arena, error);
    for (size_t row = 0; row < count; row++)
        TRY(vector_unpack(&rows[row], type, 1, (PackedCodes){0}, &places[row], arena, error));
    return vector_concat(out, type, rows, count, arena, error);
}

Status rows_unpack(Vector *out, const Type *type, const char **places, size_t count, Arena *arena, Error *error)
{
    if (is_list(type))
        return unpack_lists(out, type, places, count, arena, error);
    *out = (Vector){.type = type, .count = count};
    ALLOC_RAW(out->nulls, count, arena, error);
    for (size_t row = 0; row < count; row++)
        out->nulls[row] = (uint8_t)*places[row]++;
    if (!vector_null_count(out))
        out->nulls = NULL;
    if (type->id == TYPE_STRUCT) {
        ALLOC_RAW(out->children, type->field_count, arena, error);
        for (size_t i = 0; i < type->field_count; i++)
            TRY(rows_unpack(&out->children[i], type->fields[i].type, places, count, arena, error));
        return STATUS_OK;
    }
    size_t width = type_width(type);
    NEED(out->values = arena_alloc(arena, count, width), arena, error);
    if (type_storage(type) != STORAGE_TEXT) {
        for (size_t row = 0; row < count; places[row++] += width)
            memcpy(out->bytes + row * width, places[row], width);
        return STATUS_OK;
    }
    for (size_t row = 0, size; row < count; row++) {
        memcpy(&size, places[row], sizeof size);
        out->texts[row] = (Text){places[row] + sizeof size, size};
        places[row] += sizeof size + size;
    }
    return STATUS_OK;
}
