/* Finds where a statement names what its error is about, so that a caret can point there. */
#pragma once

#include "base/text.h"

/* `statement` begins with it, and may go on with others. NULL if the error names nothing in it. */
const char *find_culprit(Text statement, const Error *error);
