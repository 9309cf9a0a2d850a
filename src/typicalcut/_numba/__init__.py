"""SIMD vectors, the compile cache and the thread pool."""
