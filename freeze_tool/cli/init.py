"""Write the recipe for a library that a tree already holds a copy of.

It matches the files with upstream's, finds their base, infers the rules that edited them, and
prints what remains, which is the kernel's own. Give the folder to other commands as --rules.
"""

import argparse
import re
import shlex
from pathlib import Path

from freeze_tool.cli.console import Console
from freeze_tool.init import report
from freeze_tool.init.run import ANY_LIBRARY, InitOptions, initialise
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.locate import open_source

EXAMPLE = """
freeze init --kernel ~/src/linux --upstream ~/src/xz-embedded lib/xz include/linux/xz.h -o xz
freeze import --rules xz --kernel ~/src/linux --upstream ~/src/xz-embedded -o xz.patch
"""


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w+-]{0,63}", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name of letters, digits and _ + -")
    return text


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="the copy's folders and files, in the tree")
    add("--kernel", type=Path, required=True, metavar="TREE", help="a kernel source tree")
    add("--upstream", required=True, metavar="SRC", help="a git URL or clone, with its history")
    add("--name", type=_name, help="what to call the library (default: its folder's name)")
    add("--base", metavar="REF", help="the state that the copy came from (default: detected)")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the recipe's folder")


def _check_destination(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise FreezeError(f"{folder} is not a folder", "Give -o a folder for the recipe.")
    if taken := sorted([*folder.glob("*.toml"), *folder.glob("*/*.toml")]):
        raise FreezeError(
            f"{folder} already holds a recipe, in {taken[0].relative_to(folder)}",
            "Give -o another folder, or remove that recipe first.",
        )


def run(args: argparse.Namespace, console: Console) -> int:
    _check_destination(args.output)
    request = InitOptions(KernelTree.open(args.kernel), args.paths, args.name, args.base)
    source = open_source(args.upstream, ANY_LIBRARY, console.progress, console.warn)
    result = initialise(request, source, console.progress)
    path = args.output / f"{result.recipe.name}.toml"
    files.write_whole(path, result.text)
    console.findings(result.warnings)
    words = ["--rules", args.output, "--kernel", args.kernel, "--upstream", source.label]
    words += ["--base", args.base] if args.base else []
    next_step = f"freeze audit {shlex.join(map(str, words))}"
    console.result(
        f"{report.as_text(result)}\n\nWrote {path}. Try it with:\n  {next_step}",
        {
            "ok": True,
            "output": str(path),
            **report.as_json(result),
            "findings": [finding.as_json() for finding in result.warnings],
        },
    )
    return 0
