"""The passes turn upstream's files into the kernel's form, as a recipe's rules say.

    run.py            all the passes, in order
    select.py         which files are imported, and where they go
    conditionals.py   each `#if` that the rules decide
    rewrites.py       includes, names, comments, linkage and the SPDX line
    document.py       a file on its way, with a ledger of its edits
    leftovers.py      what the passes missed

Each pass is pure, changes nothing when it is run again, and knows no library.
"""
