#include "column/identical.h"

static bool nested_identical(const Vector *a, size_t a_row, const Vector *b, size_t b_row)
{
    size_t count = 1;
    if (a->type->id != TYPE_STRUCT) {
        count = a->offsets[a_row + 1] - a->offsets[a_row];
        if (count != b->offsets[b_row + 1] - b->offsets[b_row])
            return false;
        a_row = a->offsets[a_row];
        b_row = b->offsets[b_row];
    }
    for (size_t field = 0; field < a->type->field_count; field++)
        for (size_t i = 0; i < count; i++)
            if (!vector_identical(&a->children[field], a_row + i, &b->children[field], b_row + i))
                return false;
    return true;
}

static Text stored_bytes(const Vector *vector, size_t row)
{
    if (vector->dictionary)
        return stored_bytes(vector->dictionary, vector->codes[row]);
    if (type_storage(vector->type) == STORAGE_TEXT)
        return vector->texts[row];
    size_t width = type_width(vector->type);
    return (Text){(const char *)vector->values + row * width, width};
}

bool vector_identical(const Vector *a, size_t a_row, const Vector *b, size_t b_row)
{
    if (vector_is_null(a, a_row) || vector_is_null(b, b_row))
        return vector_is_null(a, a_row) && vector_is_null(b, b_row);
    if (type_is_nested(a->type))
        return nested_identical(a, a_row, b, b_row);
    return text_equal(stored_bytes(a, a_row), stored_bytes(b, b_row));
}
