/* A JSON object as a row. */
#pragma once

#include "base/json_scan.h"
#include "exec/result.h"
#include "scan/text/options.h"

/* Adds the fields of `type`, a struct, from an object that has no others. Strings go into `arena`. */
MUST_CHECK Status json_row_add(ResultBuilder *rows, const Type *type, Text object, const TextOptions *options,
                               Arena *arena, Error *error);
/* Fails unless the object follows JSON's grammar. */
MUST_CHECK Status json_row_check(Text object, Error *error);
/* For a scan that has failed. */
MUST_CHECK Status fail_not_json(JsonScan scan, Error *error);
