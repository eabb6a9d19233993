/* The inner loops of page decoding, in a portable, an AVX2 and a NEON form. */
#pragma once

#include "base/common.h"

/* Decoders load whole words, so this many bytes after their input must be readable. */
enum { UNPACK_PADDING = 32 };

typedef struct {
    /* Values [first, first + count) of those packed at `in`, lowest bit first. `width` is 0 to 32. */
    void (*bits)(uint32_t *out, const uint8_t *in, unsigned width, size_t first, size_t count);
    /* Joins BYTE_STREAM_SPLIT: byte b of value i is in[b * stride + i]. */
    void (*streams)(uint8_t *out, const uint8_t *in, size_t width, size_t stride, size_t count);
} Unpackers;

/* The fastest set that this CPU runs. */
const Unpackers *unpackers(void);
/* The set without vector instructions, which the fastest set is tested against. */
const Unpackers *unpackers_portable(void);
