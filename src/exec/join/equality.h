/* Recognises the terms of ON that a hash join can answer: those that mean `a = b` or `a <=> b`, however they are
 * spelled, where a reads only the left side and b only the right.
 */
#pragma once

#include "exec/join/condition.h"

/* `term` has been bound once without an error. If it is no such equality, out->sides are NULL. */
MUST_CHECK Status equality_bind(JoinKey *out, const JoinBinder *binder, const Expr *term, Error *error);
