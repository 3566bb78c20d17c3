"""The compiled extensions, and the instruction set, threads and memory that they run with."""
