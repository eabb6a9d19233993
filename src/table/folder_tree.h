/* Everything under a folder. No link is followed, and a OneLake shortcut counts as a link. */
#pragma once

#include "table/folder_walk.h"

/* Spark's rule for what is not data: a name that begins with "." or with "_", but for partition folders. */
bool is_hidden_name(const void *context, const char *name);

/* What lies under `root->path`, which may be missing. `is_hidden` may be NULL. It fails at a folder of which
 * the store can't tell whether it is a shortcut.
 */
MUST_CHECK Status folder_tree_list(FolderTree *out, const DeltaTable *root, HiddenTest is_hidden, const void *context,
                                   Arena *arena, Error *error);
/* The folders under `root->path` that aren't hidden, without those inside tables. A folder whose _delta_log holds no
 * file, as other tools leave a dropped table where folders are real, is no table.
 */
MUST_CHECK Status folder_tree_seek_tables(FolderTree *out, const DeltaTable *root, Arena *arena, Error *error);
/* Fails when the tree holds a table, or a shortcut, which may lead to one. */
MUST_CHECK Status folder_tree_refuse_tables(const FolderTree *tree, Error *error);
/* The shortcut that `folder->path` is or lies in; NULL when there is none. It fails where the store can't tell. */
MUST_CHECK Status find_enclosing_shortcut(const char **out, const DeltaTable *folder, Arena *arena, Error *error);
/* The same for a `folder` within `root->path`, leaving out that path and what is above it. */
MUST_CHECK Status find_shortcut_below(const char **out, const DeltaTable *root, const char *folder, Arena *arena,
                                      Error *error);
/* The store's stat, where a missing file is no error. */
MUST_CHECK Status stat_if_present(bool *is_present, StoreEntry *out, Store *store, const char *path, Error *error);
