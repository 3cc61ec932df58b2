"""The files that the kernel owns, brought into line with a new set of upstream's sources.

    adapt.py        the steps, in order
    shims.py        headers that stand in for upstream's
    wrappers.py     the kernel's API over upstream's (placing.py, deprecated.py)
    objects.py      the makefiles' lists and the pre-boot unit, with makefile.py to edit them
    symbols.py      what each module defines and needs (unknown.py)
    exports.py      the exports that follow from that, and from every branch (uses.py)
    reachable.py    what would not compile or link

Each starts from the tree's copy and makes the least change, so a vendor's edits stay.
"""
