/* The machine: its clock, randomness, cores, memory and instruction sets. */
#pragma once

#include "base/error.h"

/* Since 1970, UTC. */
int64_t clock_now_us(void);
int64_t clock_now_ms(void);
void clock_sleep_ms(int64_t duration_ms);

MUST_CHECK Status random_bytes(void *out, size_t size_bytes, Error *error);

typedef struct {
    uint8_t bytes[16];
    char text[37];
} Uuid;

MUST_CHECK Status uuid_random(Uuid *out, Error *error);
Uuid uuid_from_bytes(const uint8_t bytes[16]);

/* Within the limits that the system or a container puts on this process. */
size_t system_usable_cores(void);
size_t system_usable_memory_bytes(void);

/* A kernel marked TARGET_AVX2 is compiled under `#if HAVE_AVX2` and called when cpu_has_avx2(). */
#if defined(__x86_64__)
#define HAVE_AVX2 1
#define TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
static inline bool cpu_has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}
#else
#define HAVE_AVX2 0
static inline bool cpu_has_avx2(void)
{
    return false;
}
#endif

/* Every arm64 processor has NEON, so a kernel under `#if HAVE_NEON` needs no check. */
#if defined(__aarch64__)
#define HAVE_NEON 1
#else
#define HAVE_NEON 0
#endif
