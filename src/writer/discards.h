/* Deleting new files that no commit names. What can't be deleted is left for VACUUM. */
#pragma once

#include "delta/snapshot.h"

/* Gathers the files of many lists, so that a bucket is asked about them together. Begin with only `table` set. */
typedef struct {
    const DeltaTable *table;
    StringList paths;
    Arena arena;
} Discards;

void discards_add(Discards *discards, const AddFileList *files);
void discards_finish(Discards *discards);
/* The two together. */
void data_files_discard(const DeltaTable *table, const AddFileList *files);
