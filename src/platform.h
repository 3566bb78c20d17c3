/* What this build and this machine offer: block kernels by level, and OpenMP. */
#ifndef ORDINAL_PLATFORM_H
#define ORDINAL_PLATFORM_H

#include <stddef.h>

#include "simd/block.h"

/* The kernel of level 1 (baseline), 2 (AVX2) or 3 (AVX-512); null if it cannot run here.
   __builtin_cpu_supports also checks that the operating system saves the registers. The features
   are those of INSTRUCTION_SETS in setup.py. */
static BlockKernel block_kernel(int level) {
#ifdef HAVE_BASELINE
    if (level == 1) return ordinal_block_baseline;
#endif
#ifdef HAVE_AVX2
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (level == 2 && avx2) return ordinal_block_avx2;
#ifdef HAVE_AVX512
    if (level == 3 && avx2 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw"))
        return ordinal_block_avx512;
#endif
#endif
    return NULL;
}

#ifdef _OPENMP
#include <omp.h>
#define WITH_OPENMP 1
static int openmp_threads(void) {
    int wanted = omp_get_max_threads(), processors = omp_get_num_procs();
    return wanted < processors ? wanted : processors;
}
#else
#define WITH_OPENMP 0
static int openmp_threads(void) { return 1; }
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
