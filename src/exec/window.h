/* Window functions that share one PARTITION BY and ORDER BY. */
#pragma once

#include "exec/operators.h"

typedef enum {
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_PERCENT_RANK,
    WINDOW_CUME_DIST,
    WINDOW_NTILE,
    WINDOW_PICK, /* the value in one row of the frame: lag, first_value and the like */
    WINDOW_AGGREGATE,
} WindowKind;

typedef enum {
    EDGE_PARTITION,
    EDGE_ROWS,  /* `offset` rows after the current one */
    EDGE_PEERS, /* the rows that tie with the current one */
    EDGE_VALUE, /* the rows whose `key_column` is not beyond the current row's `limit_column`, which has its type */
} EdgeKind;

/* The first or the last row of a frame. */
typedef struct {
    EdgeKind kind;
    int32_t offset;
    size_t key_column, limit_column;
} FrameEdge;

typedef struct {
    WindowKind kind;
    FrameEdge start, end;
    /* FIRST or LAST exactly when it is a pick. Only a count or a list may be distinct. */
    Aggregate aggregate;
    uint64_t number; /* of tiles; or which row to pick, from 1 */
    bool from_end, ignores_nulls, has_default;
    size_t default_column; /* what is picked when the frame has no such row */
} WindowFunction;

typedef struct {
    const Type *schema;     /* of the result: the input's first columns, then the functions */
    const SortColumn *keys; /* those of PARTITION BY, then those of ORDER BY */
    size_t partition_key_count, key_count;
    const WindowFunction *functions;
    size_t function_count;
    const BoundExpr *filter; /* on the result; NULL for none */
} Windowing;

/* The partitions come in no particular order. */
MUST_CHECK Status source_window(Source **out, Source *input, Windowing windowing, Runtime *runtime, Arena *arena,
                                Error *error);
