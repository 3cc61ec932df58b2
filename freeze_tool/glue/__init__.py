"""This package fits the files that the kernel owns to a new set of upstream's sources.

    adapt.py        the steps, in order
    shims.py        headers that stand in for upstream's
    wrappers.py     the kernel's API over upstream's
    objects.py      the makefiles' lists and the pre-boot unit, with makefile.py to edit them
    symbols.py      what each module defines and needs
    exports.py      the exports that follow from that, and from every branch (uses.py)
    buildable.py    what would not compile or link
    frozen.py       for --keep-exports, the exports that upstream has made inline
    abi.py          for --keep-exports, what changes under old modules (interface.py, constants.py)

Each step starts from the tree's copy and makes the least change, so a vendor's edits stay.
"""
