/* What this build and this machine offer: vector kernels by SIMD level, and OpenMP. */
#ifndef ORDINAL_PLATFORM_H
#define ORDINAL_PLATFORM_H

#include <stddef.h>

/* Tell whether SIMD level 1 (baseline), 2 (AVX2) or 3 (AVX-512) can run here.
   __builtin_cpu_supports also checks that the operating system saves the registers. The features
   are those of INSTRUCTION_SETS in setup.py. */
static inline int can_run(int level) {
#if defined(HAVE_AVX512)
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (level == 2) return avx2;
    if (level == 3)
        return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
#endif
    return level == 1;
}

/* VECTOR_KERNEL gives this extension's entry point for a SIMD level, or null if it cannot run. */
#define PASTED(prefix, name) prefix##name
#define ENTRY(prefix, name) PASTED(prefix, name)
#if defined(HAVE_AVX512)
#define VECTOR_KERNEL(level)                                                                       \
    (!can_run(level) ? NULL                                                                        \
     : (level) == 3  ? ENTRY(KERNEL_PREFIX, avx512)                                                \
     : (level) == 2  ? ENTRY(KERNEL_PREFIX, avx2)                                                  \
                     : ENTRY(KERNEL_PREFIX, baseline))
#elif defined(HAVE_BASELINE)
#define VECTOR_KERNEL(level) (can_run(level) ? ENTRY(KERNEL_PREFIX, baseline) : NULL)
#else
#define VECTOR_KERNEL(level) NULL
#endif

#ifdef _OPENMP
#include <omp.h>
#define WITH_OPENMP 1
static inline int openmp_threads(void) {
    int wanted = omp_get_max_threads(), processors = omp_get_num_procs();
    return wanted < processors ? wanted : processors;
}
#else
#define WITH_OPENMP 0
static inline int openmp_threads(void) { return 1; }
#endif

#if defined(__clang__)
#define ORDINAL_COMPILER "clang " __clang_version__
#elif defined(__GNUC__)
#define ORDINAL_COMPILER "gcc " __VERSION__
#elif defined(_MSC_VER)
#define ORDINAL_COMPILER "msvc"
#else
#define ORDINAL_COMPILER "unknown"
#endif

#endif
