/* Lets a task's outputs follow the rows that other commits deleted from its inputs. */
#pragma once

#include "optimize/catch_up/ledger.h"

/* A task's new files, and the rows of them that deletion vectors must hide. The caller sets the first four members. */
typedef struct {
    const Snapshot *snapshot; /* that the task read */
    AddFileList files;
    ColumnPathList keys; /* that the rows were laid out by; without any, the row groups follow the inputs' order */
    bool is_vordered;

    DeletedRows **hidden; /* one for each file; NULL until a row is deleted */
    int64_t hidden_count;
    int64_t *first_rows; /* for each input, the number of rows that the task read before it; NULL until needed */
} TaskOutputs;

/* Afterwards either a task is lost, or its outputs less their hidden rows hold exactly the live rows of its inputs as
 * the ledger has them. Each call reads only the rows that were deleted since the last. `arena` holds `outputs`' lists.
 */
MUST_CHECK Status catch_up_tasks(Ledger *ledger, TaskOutputs *outputs, Arena *arena, Error *error);
