"""A tree just large enough to be opened, for tests of copying that compile nothing."""

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import files

FILES = {
    "Makefile": "VERSION = 9\nPATCHLEVEL = 1\nSUBLEVEL = 0\n",
    "lib/Kconfig": "config A\n",
    "lib/a.c": "int a;\n",
    "lib/b.c": "int b;\n",
    "scripts/run.sh": "#!/bin/sh\n",
}


def small_tree(root, more=None):
    files.write_tree(root, {**FILES, **(more or {})})
    (root / "scripts/run.sh").chmod(0o755)
    return KernelTree.open(root)
