/* Table features: what Shoal can do to a table that has them, and the protocol that a table needs. */
#pragma once

#include "delta/snapshot.h"

typedef enum {
    ACCESS_READ,
    ACCESS_METADATA, /* a commit without files; a checkpoint; VACUUM */
    ACCESS_REWRITE,  /* the same rows in other files: OPTIMIZE */
    ACCESS_APPEND,
    ACCESS_CHANGE, /* removing or changing rows, overwriting included; refused under delta.appendOnly */
} TableAccess;

/* Refuses, naming the feature, what Shoal can't do safely. Call it before writing any file; a commit checks again. */
MUST_CHECK Status features_check(const Snapshot *snapshot, TableAccess access, Error *error);
/* The part of that which needs only the protocol, and comes before the schema is parsed. */
MUST_CHECK Status protocol_check_readable(const Protocol *protocol, Error *error);

/* Listed, or implied by a legacy version. `feature` is the protocol's name for it. */
bool protocol_has(const Protocol *protocol, const char *feature);
/* A feature that only `after` has, and that says what data files must hold; NULL when there is none. */
const char *protocol_gained_file_rule(const Protocol *before, const Protocol *after);
/* All that protocol_has finds, sorted, as DESCRIBE DETAIL shows them. */
MUST_CHECK Status protocol_features(StringList *out, const Protocol *protocol, Arena *arena, Error *error);
/* Raises `protocol` as little as gives it the feature and those it depends on. None that it had is lost. */
MUST_CHECK Status protocol_add(Protocol *protocol, const char *feature, Arena *arena, Error *error);
/* Takes away a writer feature that the protocol lists. If a legacy version implies just what is left, it becomes that.
 */
MUST_CHECK Status protocol_remove(Protocol *protocol, const char *feature, Arena *arena, Error *error);
/* A feature of the protocol that needs the feature `name`; NULL when there is none. */
const char *protocol_dependent(const Protocol *protocol, const char *name);
/* Whether a writer version below 7 implies it. */
bool feature_is_legacy(const char *feature);
/* Raises the snapshot's protocol so that it has every feature that the schema and properties use. The requests
 * delta.feature.*, delta.minReaderVersion and delta.minWriterVersion are honoured, and taken out of the configuration.
 */
MUST_CHECK Status protocol_serve(Snapshot *snapshot, Arena *arena, Error *error);
