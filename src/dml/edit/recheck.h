/* Whether a statement that has found its rows would also have found some others, had they been in the table. */
#pragma once

#include "dml/edit/edits.h"
#include "dml/edit/merge_source.h"

/* What a statement's first pass went by. */
typedef struct {
    Edits *edits;
    const MergeSource *source; /* NULL for UPDATE and DELETE */
    JoinConditions on;
} FirstPass;

typedef struct {
    const AddFile *file;
    const DeletedRows *rows; /* some of its live rows; NULL for them all */
    size_t number;           /* the caller's */
} Suspect;

typedef LIST_OF(Suspect) Suspects;

typedef enum {
    FIND_MATCHED, /* rows that MERGE's source matches */
    FIND_ANY,     /* those, and the rows that meet a WHERE or a WHEN NOT MATCHED BY SOURCE */
} RecheckGoal;

/* Sets *out to the first suspect that has such a row, or to NULL. The statement itself is left as it is. */
MUST_CHECK Status recheck_rows(const Suspect **out, const FirstPass *pass, Suspects suspects, RecheckGoal goal,
                               Error *error);
