/* Finds appends that arrived in the order of one clustering key, and so left another key unclustered. */
#pragma once

#include "maintenance/health/survey.h"

typedef struct {
    const ColumnPath *ordered, *scattered; /* NULL when nothing is found */
    double share_read, fresh_share;        /* of a lookup on `scattered`: now, and after OPTIMIZE FULL */
} DateOrder;

MUST_CHECK Status date_order_find(DateOrder *out, const Health *health, Arena *arena, Error *error);
