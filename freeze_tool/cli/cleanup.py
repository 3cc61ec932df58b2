"""Write the safe kmap cleanups as a patch, and list each mapping that was left.

A map, one copy or fill, and an unmap become one call of the kernel's helper, where the function
itself shows that this is the same. The tree is only read.
"""

import argparse
import posixpath
from pathlib import Path

from freeze_tool.cleanup.outcome import Cleanup
from freeze_tool.cleanup.run import clean
from freeze_tool.cli.console import Console
from freeze_tool.cli.options import add_recipe, open_recipe
from freeze_tool.kernel.callers import find_callers, with_module_siblings
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.mail import Sender, Step
from freeze_tool.patch.series import Sending, spare_sources
from freeze_tool.patch.words import OwnWords
from freeze_tool.support import files, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import count

EXAMPLE = """
freeze cleanup --kernel ~/linux -o kmap.patch
freeze cleanup --kernel ~/linux fs mm drivers/block -o kmap.patch
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kernel", type=Path, required=True, metavar="TREE", help="a kernel source tree"
    )
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="files or folders in the tree (default: the library's callers and their modules)",
    )
    add_recipe(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the patch to write"
    )
    parser.add_argument("-s", "--signoff", action="store_true", help="add Signed-off-by")


def _subject(result: Cleanup) -> str:
    shared = posixpath.commonpath([posixpath.dirname(path) for path in result.changes])
    area = posixpath.basename(shared) or "treewide"
    return f"{area}: Use highmem helpers for single copies and fills"


def run(args: argparse.Namespace, console: Console) -> int:
    recipe = open_recipe(args)
    tree = KernelTree.open(args.kernel)
    if args.output.is_dir():
        raise FreezeError(f"{args.output} is a folder", "Give -o the name of a file.")
    spare_sources(args.output, tree.root)
    sender = Sender.of(tree.root)
    sending = Sending(sender, OwnWords(sign_off=sender.sign_off() if args.signoff else ""))
    tools.require("spatch")  # before the search of the whole tree
    paths = args.paths or with_module_siblings(tree, find_callers(tree, recipe))
    result = clean(tree, paths, console.progress)
    left = f"{count(len(result.left), 'mapping')} left"
    if result.changes:
        step = Step(_subject(result), result.describe(), result.changes)
        files.write_whole(args.output, sending.series(tree.read, [step]).mbox)
        done = f"{count(len(result.rewrites), 'rewrite')} in {count(len(result.changes), 'file')}"
        summary = f"Wrote {args.output}: {done}, {left}."
    else:
        summary = f"Nothing to change: {left}. No file was written."
        if args.output.is_file():
            console.warn(f"{args.output} is stale: it is from an earlier run")
    console.result(
        "\n".join([*map(str, result.left), *map(str, result.rewrites), summary]),
        {"ok": True, "output": args.output if result.changes else None, **result.as_json()},
    )
    return 0
