"""Run real kbuild on a scratch copy of a kernel tree.

    compile_files(tree.overlaid(changes), ["fs/btrfs/inode.c"], "i386")   # .ok .errors .warnings

    with View(TreeSnapshot.of(tree), "bisect", keep_output=True).holding(changes) as folder:
        ...  # run anything in `folder`

`Builder` is the general form: any options, any make targets.
"""

from freeze_tool.kbuild.build import Builder, BuildFolder, Made
from freeze_tool.kbuild.objects import CompiledFiles, compile_files
from freeze_tool.kbuild.toolchain import Arch, Toolchain, architectures, find_arch
from freeze_tool.kbuild.view import TreeSnapshot, View

__all__ = [
    "Arch",
    "BuildFolder",
    "Builder",
    "CompiledFiles",
    "Made",
    "Toolchain",
    "TreeSnapshot",
    "View",
    "architectures",
    "compile_files",
    "find_arch",
]
