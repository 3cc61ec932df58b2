"""Define the options that several commands share, and open what they name.

Git's settings stand in for some options: `freeze.NAME.upstream`, `freeze.style` and
`freeze.mainline`. They are read in the kernel tree, or with none in the current folder.
"""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from freeze_tool.cli.console import Console
from freeze_tool.git.command import YES_OR_NO
from freeze_tool.git.repository import Repository
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from freeze_tool.recipe.places import default_library
from freeze_tool.recipe.schema import Library, Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.locate import is_url, open_source
from freeze_tool.upstream.snapshot import Signature, Snapshot, Source

if TYPE_CHECKING:
    from freeze_tool.vendored.library import Vendored


def add_recipe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--library", metavar="NAME", help=f"which library (default: {default_library()})"
    )
    parser.add_argument(
        "--rules", type=Path, metavar="PATH", help="a recipe of your own: a folder, or one file"
    )


def open_recipe(args: argparse.Namespace) -> Recipe:
    return load_recipe(args.rules, args.library)


def add_upstream(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--upstream",
        metavar="SRC",
        help="a git URL or checkout, a tarball or a folder (default: the public repository)",
    )
    add_recipe(parser)


def add_release(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tag", metavar="REF", help="what to take (default: the newest release)")
    parser.add_argument(
        "--require-signature",
        action="store_true",
        help="refuse anything but a tag whose signature git verifies",
    )


def add_base(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--base", metavar="REF", help="the release that the tree came from (default: detected)"
    )
    parser.add_argument(
        "--base-upstream", metavar="SRC", help="where to find the base, if not in --upstream"
    )


def _home_of_settings(args: argparse.Namespace) -> Path:
    kernel: Path | None = getattr(args, "kernel", None)
    return kernel if kernel and kernel.is_dir() else Path()


def configured(args: argparse.Namespace, key: str, *how: str) -> str | None:
    """Read git's setting `freeze.<key>`."""
    question = ("config", "--null", *how, "--get", f"freeze.{key}")
    answer = Repository(_home_of_settings(args)).run(*question, answers=YES_OR_NO)
    return answer.out.removesuffix("\0") or None


def configured_place(args: argparse.Namespace, key: str) -> str | None:
    """Read a setting that is a URL or a path. A relative path starts where the setting is read."""
    value = configured(args, key, "--type=path")
    if value is None or is_url(value):
        return value
    path = _home_of_settings(args) / value
    if not path.exists():
        raise FreezeError(
            f"git's setting freeze.{key} names {path}, which does not exist",
            f"Change it with `git config`, or give --{key.rpartition('.')[2]}.",
        )
    return str(path)


def upstream_of(args: argparse.Namespace, recipe: Recipe) -> str | None:
    """Say where the user has a library's upstream. None stands for its public repository."""
    if args.upstream is not None:
        return str(args.upstream)
    return configured_place(args, f"{recipe.name}.upstream")


def open_upstream(args: argparse.Namespace, console: Console) -> tuple[Recipe, Source]:
    recipe = open_recipe(args)
    upstream = upstream_of(args, recipe)
    return recipe, open_source(upstream, recipe.lib, console.progress, console.warn)


def open_base_source(args: argparse.Namespace, library: Library, console: Console) -> Source | None:
    if getattr(args, "base_upstream", None) is None:
        return None
    return open_source(args.base_upstream, library, console.progress, console.warn)


def open_vendored(args: argparse.Namespace, tree: KernelTree, console: Console) -> "Vendored":
    # This brings the merge along, and `generate` should not have to wait for that.
    from freeze_tool.vendored.library import Vendored

    recipe, source = open_upstream(args, console)
    base_source = open_base_source(args, recipe.lib, console)
    return Vendored(tree, recipe, [*filter(None, [base_source]), source], args.base)


def open_another_tree(path: Path, option: str) -> KernelTree:
    try:
        return KernelTree.open(path)
    except FreezeError as error:
        error.hint = error.hint.replace("--kernel", option)
        raise


def open_other_kernel(args: argparse.Namespace) -> KernelTree | None:
    return open_another_tree(args.from_kernel, "--from-kernel") if args.from_kernel else None


def open_release(
    args: argparse.Namespace, source: Source, console: Console
) -> tuple[Snapshot, Signature]:
    release = source.snapshot(args.tag)
    signature = source.signature(release)
    if args.require_signature and not signature.verified:
        raise FreezeError(
            f"{release.name} has no verified signature: {signature.description}",
            "Import the signer's key into your keyring, or leave out --require-signature.",
        )
    if signature.description.startswith("BAD"):
        console.warn(f"the signature of {release.name} is {signature.description}")
    if beside := source.kernel_tag(release):
        console.note(f"note: upstream also has {beside}, made for Linux. --tag {beside} takes it.")
    return release, signature


def whole_number(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", text):
        problem = f"{text!r} is not a whole number above 0, of at most nine digits"
        raise argparse.ArgumentTypeError(problem)
    return int(text)
