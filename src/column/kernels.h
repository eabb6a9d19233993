/* The inner loops over codes and numbers, in a portable, an AVX2 and a NEON form. */
#pragma once

#include "base/common.h"

/* out[i] = table[indexes[i]]. With gather32, `out` may be `indexes`. These two have one form for every CPU. */
void gather32(uint32_t *out, const uint32_t *table, const uint32_t *indexes, size_t count);
void gather64(uint64_t *out, const uint64_t *table, const uint32_t *indexes, size_t count);

typedef struct {
    /* `count` is at least 1. */
    void (*min_max_uint32)(const uint32_t *values, size_t count, uint32_t *min, uint32_t *max);
    void (*min_max_int32)(const int32_t *values, size_t count, int32_t *min, int32_t *max);
    void (*min_max_int64)(const int64_t *values, size_t count, int64_t *min, int64_t *max);
    /* These leave NaNs out, and return their number. Of no other values, *min is infinity and *max its negative. */
    size_t (*min_max_float)(const float *values, size_t count, double *min, double *max);
    size_t (*min_max_double)(const double *values, size_t count, double *min, double *max);
    size_t (*sum_bytes)(const uint8_t *bytes, size_t count);
} Kernels;

/* The fastest set that this CPU runs. */
const Kernels *kernels(void);
/* The set without vector instructions, which the fastest set is tested against. */
const Kernels *kernels_portable(void);
