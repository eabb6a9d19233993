/* MERGE's ON condition, taken apart for hash joins (exec/join/condition.h). The target is the left side. */
#pragma once

#include "dml/edit/clauses.h"
#include "exec/join/condition.h"

MUST_CHECK Status join_conditions_bind(JoinConditions *out, const Clauses *clauses, const Expr *on, Error *error);
/* Adds the columns that the condition reads to `columns`. */
void join_condition_mark(const JoinCondition *condition, PairColumns *columns);
