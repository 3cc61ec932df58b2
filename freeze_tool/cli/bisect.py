"""Find the upstream commit behind a kernel regression.

Each candidate is imported, with the kernel's own changes, into a scratch copy of the tree, and
COMMAND runs there. As for `git bisect run`: 0 is good, 125 skips, any other status up to 127 is
bad, and the rest stop the search. Both repositories are only read. After an interruption, the
same command line goes on where it stopped.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from freeze_tool.bisect.run import BisectOptions, bisect
from freeze_tool.cli import options
from freeze_tool.cli.console import Console
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import silent
from freeze_tool.update.options import SIDES, Options
from freeze_tool.vendored.resolutions import load_resolutions

EXAMPLE = """
freeze bisect --upstream zstd --kernel linux --good v1.5.5 --bad v1.5.7 -- ./boot-and-test.sh
freeze bisect --upstream zstd --kernel linux --good v1.5.5 --bad v1.5.7 -- freeze bench
"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_upstream(parser)
    add("--kernel", type=Path, required=True, metavar="TREE", help="before the update, or after")
    add("--good", required=True, metavar="REF", help="an upstream commit without the fault")
    add("--bad", required=True, metavar="REF", help="an upstream commit with it")
    options.add_base(parser)
    add("--resolutions", type=Path, metavar="FILE", help="replay these, as saved by import")
    add("--prefer", choices=SIDES, help="the side to take in every other conflict")
    add("--restart", action="store_true", help="forget the results of an interrupted search")
    add("words", nargs="+", metavar="COMMAND", help="what to run, after --")


def run(args: argparse.Namespace, console: Console) -> int:
    if args.resolutions and not args.resolutions.is_file():
        raise FreezeError(
            f"{args.resolutions} does not exist", "`freeze import --resolutions` writes one."
        )
    tree = KernelTree.open(args.kernel)
    resolutions = load_resolutions(args.resolutions) if args.resolutions else {}
    request = BisectOptions(
        args.good,
        args.bad,
        args.words,
        subprocess.DEVNULL if args.quiet else sys.stderr.buffer,
        Options(base=args.base, prefer=args.prefer, resolutions=resolutions),
        args.restart,
    )
    recipe, source = options.open_upstream(args, console)
    base_source = options.open_base_source(args, recipe.lib, console)
    say = silent if args.quiet else console.note
    outcome = bisect(tree, source, base_source, recipe, request, console.progress, say)
    console.result(outcome.as_text(), outcome.as_json())
    return 0 if outcome.found else 1
