/* AND and OR on filters that are kept as alternatives of terms (optimize/advise/workload.h).
 *
 * Here a filter that no row passes has no alternatives, and one that every row passes has one without terms. A filter
 * that would have too many alternatives is widened to one that covers them all.
 */
#pragma once

#include "delta/schema.h"
#include "optimize/advise/workload.h"

enum { MOST_ALTERNATIVES = 64 };

/* The shares of rows that are assumed to pass a range whose ends aren't known. */
#define OPEN_RANGE_SHARE (1.0 / 3)
#define CLOSED_RANGE_SHARE 0.1

typedef LIST_OF(WorkloadTerms) TermFilter;

typedef struct {
    const ColumnPathList *paths;
    Arena *arena;
    Error *error;
} FilterMaker;

MUST_CHECK Status filter_of_all_rows(TermFilter *out, FilterMaker maker);
/* The term's values need not be in order or distinct, and it may be empty. */
MUST_CHECK Status filter_of_term(TermFilter *out, WorkloadTerm term, FilterMaker maker);
MUST_CHECK Status filter_and(TermFilter *out, TermFilter other, FilterMaker maker);
/* For an OR, add each operand's alternatives to one filter, and then simplify it. */
MUST_CHECK Status filter_add_alternatives(TermFilter *out, TermFilter other, FilterMaker maker);
MUST_CHECK Status filter_simplify(TermFilter *filter, FilterMaker maker);
