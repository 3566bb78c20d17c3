"""The compiled extensions, and the SIMD level, threads and memory that they run with."""
