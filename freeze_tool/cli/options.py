"""Define the options that several commands share, and open what they name."""

import argparse
import re
from dataclasses import replace
from pathlib import Path

from freeze_tool.cli.console import Console
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import words
from freeze_tool.patch.mail import Sender
from freeze_tool.recipe.load import load_recipe
from freeze_tool.recipe.places import default_library
from freeze_tool.recipe.schema import Library, Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.locate import open_source
from freeze_tool.upstream.snapshot import Signature, Snapshot, Source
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


def add_message(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--message", type=Path, metavar="FILE", help="your own words, which go first")
    add("--link", action="append", default=[], metavar="URL", help="add a Link: trailer")
    add("-s", "--signoff", action="store_true", help="add Signed-off-by")


def own_words(args: argparse.Namespace, author: Sender) -> words.OwnWords:
    own = words.read_words(args.message) if args.message else words.OwnWords()
    output = args.output.resolve() if args.output else None
    if args.message and output == args.message.resolve():
        raise FreezeError(f"the patch would overwrite {args.message}", "Give -o another file.")
    return replace(
        own,
        trailers=[*map(words.link, args.link), *own.trailers],
        sign_off=[author.sign_off()] if args.signoff else [],
    )


def open_upstream(args: argparse.Namespace, console: Console) -> tuple[Recipe, Source]:
    recipe = open_recipe(args)
    return recipe, open_source(args.upstream, recipe.lib, console.progress, console.warn)


def open_base_source(args: argparse.Namespace, library: Library, console: Console) -> Source | None:
    if getattr(args, "base_upstream", None) is None:
        return None
    return open_source(args.base_upstream, library, console.progress, console.warn)


def open_vendored(args: argparse.Namespace, tree: KernelTree, console: Console) -> Vendored:
    recipe, source = open_upstream(args, console)
    base_source = open_base_source(args, recipe.lib, console)
    return Vendored(tree, recipe, [*filter(None, [base_source]), source], args.base)


def open_other_kernel(args: argparse.Namespace) -> KernelTree | None:
    try:
        return KernelTree.open(args.from_kernel) if args.from_kernel else None
    except FreezeError as error:
        error.hint = error.hint.replace("--kernel", "--from-kernel")
        raise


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
    return release, signature


def whole_number(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", text):
        problem = f"{text!r} is not a whole number above 0, of at most nine digits"
        raise argparse.ArgumentTypeError(problem)
    return int(text)
