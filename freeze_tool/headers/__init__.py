"""Judging a library by the kernel's own headers. They give a verdict, and never shape the diff.

    prepare.py    a tree's generated headers, and kbuild's command for each source
    compile.py    the tree's compiler on the result, and its messages as findings
    includes.py   which of the included headers the tree has, and on which architectures
    macros.py     with no tree: clashes with the macros that real kernels define
"""
