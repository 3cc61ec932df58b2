"""Judging a library by the kernel's own headers. They give a verdict, and never shape the diff.

judge.py      the verdict, or why this tree or machine cannot give one
prepare.py    a tree's generated headers, and kbuild's command for each source
stub.py       the pre-boot unit
compiler.py   the tree's compiler on files that are not in the tree
messages.py   its messages as findings
includes.py   which of the included headers the tree has, and on which architectures
macros.py     with no tree: clashes with the macros that real kernels define
"""
