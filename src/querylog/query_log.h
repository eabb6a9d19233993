/* A log of queries from any engine, and what it asks of a table. docs/query-logs.md says what is understood. */
#pragma once

#include "optimize/advise/workload.h"

typedef struct QueryLog QueryLog;
