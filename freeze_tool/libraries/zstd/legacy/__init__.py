"""Moving a tree off the hand-edited zstd that kernels had before the wrapper API."""
