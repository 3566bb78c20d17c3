// The compiler's header of x86 intrinsics. Include it outside any namespace.
#ifdef __SSE2__

// gcc 12's AVX-512 header makes an undefined register by setting it to itself, and then warns of
// that wherever such an intrinsic is inlined (its bug 105593). This silences only that header.
#pragma GCC diagnostic push
#if !defined(__clang__) && __GNUC__ == 12
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#endif
