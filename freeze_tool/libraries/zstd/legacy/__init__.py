"""Moving a kernel from before 5.16 off its hand-edited zstd 1.3.1, so that an import can follow.

    ZSTD_initCStream(params, 0, ws, size)    ->    zstd_init_cstream(&params, 0, ws, size)

Callers are read as tokens, since macros and inactive `#if` arms have to move too. A use that
cannot keep its meaning is an error, and one that might not is a warning.

    upgrade, migrate            the two patches, and the first one in detail
    api, header, reach          the rules, the tree's header, and the files that see it
    names, calls, members       the rewrites, with `adapters` where none fits in place
    clashes                     callers' names that the new API takes
    renumbering, presets        code that depends on numbers that change
    selects, preboot            Kconfig, and the decompressor of the kernel itself

`related` always means the files that share a translation unit with a caller, itself included.
"""
