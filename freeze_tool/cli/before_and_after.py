"""Read the inputs and save the result of `verify` and `bench`, which both try a patch."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from freeze_tool.cli.console import Console
from freeze_tool.cli.options import add_recipe, whole_number
from freeze_tool.kbuild.runs import PatchedState, read_steps
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.verify.result import Result, result_json, store

Judge = Callable[[KernelTree, list[PatchedState]], int]

SKIP = 125
"""The exit code by which `freeze bisect`, like git's, is told that there is no verdict."""


def bisecting() -> bool:
    return os.environ.get("FREEZE_BISECT") == "1"


def failure_code(usual: int) -> int:
    """Give the exit code of a run that failed. A bisection must not read that as "bad"."""
    return SKIP if bisecting() else usual


def add_options(parser: ArgumentParser) -> None:
    for name, metavar, about in (
        ("kernel", "TREE", "the kernel tree without the patch; it is only read"),
        ("patch", "FILE", "a patch, an mbox or a folder of patches"),
    ):
        variable = f"FREEZE_{name.upper()}"
        preset = os.environ.get(variable) or None
        parser.add_argument(
            f"--{name}",
            metavar=metavar,
            type=Path,
            default=preset,
            required=preset is None,
            help=f"{about} (default: ${variable})",
        )
    add_recipe(parser)
    # `freeze bisect` sets these too.
    parser.set_defaults(
        library=os.environ.get("FREEZE_LIBRARY") or None,
        rules=os.environ.get("FREEZE_RULES") or None,
    )
    add = parser.add_argument
    add("-j", "--jobs", metavar="N", type=whole_number, default=0, help="default: one a core")
    add("-o", "--output", metavar="FILE", type=Path, help="save the result, for import --attach")
    add("--logs", metavar="DIR", type=Path, help="keep the logs here (default: in the cache)")


def command_line(command: str, args: Namespace, *words: object) -> str:
    """Give the command that repeats this run from any folder."""
    names = ("ARCH", "CROSS_COMPILE", "LLVM")
    variables = [f"{n}={shlex.quote(os.environ[n])}" for n in names if os.environ.get(n)]
    inputs = ["--kernel", args.kernel.absolute(), "--patch", args.patch.absolute()]
    if args.library:
        inputs += ["--library", args.library]
    if args.rules:
        inputs += ["--rules", args.rules.absolute()]
    return " ".join([*variables, "freeze", command, shlex.join(map(str, (*inputs, *words)))])


def deliver(args: Namespace, console: Console, text: str, result: Result) -> None:
    """Save the result beside the logs and at -o, and show it."""
    store(result)
    if args.output:
        files.write_whole(args.output, result_json(result))
    console.result(text, result.as_json())


def run(args: Namespace, console: Console, judge: Judge) -> int:
    tree = KernelTree.open(args.kernel)
    if bisecting() and args.patch.is_file() and not args.patch.stat().st_size:
        console.result("This candidate changes nothing.", {"ok": True, "findings": []})
        return 0
    if args.output and (args.output.is_dir() or args.output.resolve() == args.patch.resolve()):
        raise FreezeError(f"cannot save the result as {args.output}", "Give -o a new file.")
    return judge(tree, read_steps(tree, args.patch))
