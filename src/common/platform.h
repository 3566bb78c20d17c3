/* What this build and this machine offer: vector kernels by instruction set, and OpenMP. */
#ifndef ORDINAL_PLATFORM_H
#define ORDINAL_PLATFORM_H

#include <stddef.h>

#if defined(HAVE_AVX512) && defined(_WIN32)
#include <intrin.h>

/* MSVC has no __builtin_cpu_supports. The bits are those of Intel's manual. */
static inline int widest_simd(void) {
    const unsigned fma_xsave_avx = 1u << 12 | 1u << 27 | 1u << 28, avx2 = 1u << 5;
    const unsigned avx512_f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    const unsigned saved_for_avx = 0x06, saved_for_avx512 = 0xe6;
    static int simd; /* a virtual machine takes long to answer; threads can only agree on it */
    int basic[4], extended[4], highest[4];
    unsigned saved = 0;
    if (simd) return simd;
    __cpuid(highest, 0);
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    if (highest[0] >= 7 && (basic[2] & fma_xsave_avx) == fma_xsave_avx)
        saved = (unsigned)_xgetbv(0);
    if ((saved & saved_for_avx) != saved_for_avx || !(extended[1] & avx2)) return simd = 1;
    if ((saved & saved_for_avx512) != saved_for_avx512) return simd = 2;
    return simd = (extended[1] & avx512_f_dq_bw_vl) == avx512_f_dq_bw_vl ? 3 : 2;
}
#elif defined(HAVE_AVX512)
static inline int widest_simd(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 1;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                   __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")
               ? 3
               : 2;
}
#else
static inline int widest_simd(void) { return 1; }
#endif

/* Tell whether instruction set 1 (baseline), 2 (AVX2) or 3 (AVX-512) can run here: the processor has the
   features of INSTRUCTION_SETS in setup.py, and the operating system saves their registers. */
static inline int can_run(int simd) { return simd >= 1 && simd <= widest_simd(); }

/* VECTOR_KERNEL gives this extension's entry point for an instruction set, or null if it cannot run. */
#define PASTED(prefix, name) prefix##name
#define ENTRY(prefix, name) PASTED(prefix, name)
#if defined(HAVE_AVX512)
#define VECTOR_KERNEL(simd)                                                                       \
    (!can_run(simd) ? NULL                                                                        \
     : (simd) == 3  ? ENTRY(KERNEL_PREFIX, avx512)                                                \
     : (simd) == 2  ? ENTRY(KERNEL_PREFIX, avx2)                                                  \
                     : ENTRY(KERNEL_PREFIX, baseline))
#elif defined(HAVE_BASELINE)
#define VECTOR_KERNEL(simd) (can_run(simd) ? ENTRY(KERNEL_PREFIX, baseline) : NULL)
#else
#define VECTOR_KERNEL(simd) NULL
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
