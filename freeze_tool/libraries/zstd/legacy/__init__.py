"""Move a kernel from before 5.16 off its hand-edited zstd 1.3.1, so that an import can follow.

    ZSTD_initCStream(params, 0, ws, size)    ->    zstd_init_cstream(&params, 0, ws, size)

Callers are read as tokens, since macros and inactive `#if` arms have to move too. A use that
cannot keep its meaning is an error, and one that might not is a warning.

    upgrade         the two patches; the second is for the kernel's own decompressor
    migrate         the first patch: which files see the old header, their edits, and Kconfig
    api, header     the rules, and the tree's header with its adapters
    names           the rewrites of names, and callers' own names that the new API takes
    calls, members  the rewrites of arguments and of structure members
    renumbering     code that depends on numbers that change, with `enumerations` and `presets`

`related` always means the files that share a translation unit with a caller, itself included.
"""
