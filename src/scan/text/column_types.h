/* The types of a text file's columns: the target table's where it has the name, and otherwise what all values fit. */
#pragma once

#include "scan/text/values.h"

typedef struct Shape Shape;

struct Shape {
    const char *name;
    uint64_t name_hash;
    const Type *given; /* NULL when it is to be inferred */
    TypeId seen;
    const Type *target; /* its fields give the children their types; may be NULL */
    bool extends;       /* a struct at any depth in the target may gain fields */
    LIST_OF(Shape *) children;
};

/* The child of a struct, which is added if it is new. Names match without case. */
MUST_CHECK Status shape_child(Shape **out, Shape *parent, const char *name, Arena *arena, Error *error);
/* Takes in a JSON value. */
MUST_CHECK Status shape_see_json(Shape *shape, Text value, const TextOptions *options, Arena *arena, Arena *scratch,
                                 Error *error);
/* Takes in all that another shape with the same target has seen. */
MUST_CHECK Status shape_merge(Shape *shape, const Shape *other, Arena *arena, Error *error);
/* A struct whose names are all the target's has them in the target's order. */
MUST_CHECK Status shape_type(const Type **out, const Shape *shape, Arena *arena, Error *error);
