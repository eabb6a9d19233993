/* Joins some of MERGE's source, held in memory, with rows of the target. */
#pragma once

#include "dml/edit/edits.h"
#include "dml/edit/merge_source.h"

typedef struct {
    Edits *edits;
    MergeSource *source;
    HashJoin hash;
    PairColumns target_columns, source_columns; /* those that the join reads */
    unsigned noted_sides;                       /* the sides whose matched rows some clause needs to know */
    bool meets_rows_again;                      /* another probe may match the same target rows */
} Join;

/* Hashes the part, looks up each row of `target`, which has the join's `target_columns`, and notes the matches. */
MUST_CHECK Status probe_part(const Join *join, JoinPart part, Source *target, Error *error);
