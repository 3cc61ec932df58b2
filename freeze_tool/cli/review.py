"""Explain a patch that updates a library, and find what in it was not generated.

The import is made again, from the patch's trailers or from --tag, and the two are compared.
"""

import argparse
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from freeze_tool.cli import options
from freeze_tool.cli.console import Console
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Recipe
from freeze_tool.review import page, report
from freeze_tool.review.carried import carried_recipe
from freeze_tool.review.regenerate import Request
from freeze_tool.review.run import review
from freeze_tool.review.submission import Submission, from_commit, from_patch
from freeze_tool.support import files, limits
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.locate import open_source
from freeze_tool.upstream.snapshot import Source

EXAMPLE = """
freeze review --upstream ~/src/zstd --kernel ~/src/linux --patch zstd.mbox -o review.html
freeze review --upstream ~/src/zstd --kernel ~/src/linux --commit FETCH_HEAD --tag v1.5.7
"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_upstream(parser)
    add("--kernel", type=Path, required=True, metavar="TREE", help="a kernel source tree")
    what = parser.add_mutually_exclusive_group(required=True).add_argument
    what("--patch", type=Path, metavar="FILE", help="a patch, an mbox or a folder, not yet applied")
    what("--commit", metavar="REV", help="a commit of the tree, or a range A..B")
    add("--tag", metavar="REF", help="the release that it imports (default: as its trailers say)")
    options.add_base(parser)
    add("--from-kernel", type=Path, metavar="TREE", help="the kernel that it takes changes from")
    add("-o", "--output", type=Path, metavar="FILE", help="also write the review as a web page")
    add("--all", action="store_true", help="fold nothing in the text")
    add(
        "--attach",
        action="append",
        default=[],
        type=Path,
        metavar="RESULT",
        help="show a saved result of verify or bench",
    )


def _submission(args: argparse.Namespace) -> AbstractContextManager[Submission]:
    if args.commit is not None:
        return from_commit(args.kernel.resolve(), args.commit)
    if args.patch.is_file() or args.patch.is_dir():
        return nullcontext(from_patch(KernelTree.open(args.kernel), args.patch))
    with files.scratch() as folder:  # a pipe can be read only once
        copy = folder / args.patch.name
        files.write_whole(copy, files.read_text(args.patch, limits.PATCH_BYTES), durable=False)
        return nullcontext(from_patch(KernelTree.open(args.kernel), copy))


def _open_upstream(
    args: argparse.Namespace, submission: Submission, scratch: Path, console: Console
) -> tuple[Recipe, Source]:
    """Use the patch's rules unless the reviewer gives some. A patch never chooses upstream."""
    carried = None if args.rules else carried_recipe(submission, scratch)
    if carried is None:
        return options.open_upstream(args, console)
    if args.library not in (None, carried.name):
        problem = f"the patch carries rules for {carried.name}, not {args.library}"
        raise FreezeError(problem, "Leave out --library.")
    upstream = options.upstream_of(args, carried)
    if upstream is None:
        trusted = options.open_recipe(args)
        if trusted.name != carried.name:
            problem = f"the patch carries rules for {carried.name}, whose address is not trusted"
            raise FreezeError(problem, "Say where its source is, with --upstream.")
        upstream = trusted.lib.url
    return carried, open_source(upstream, carried.lib, console.progress, console.warn)


def _check_output(args: argparse.Namespace) -> None:
    if args.output.is_dir():
        raise FreezeError(f"{args.output} is a folder", "Give -o a file, such as review.html.")
    inputs = [path.resolve() for path in (args.patch, *args.attach) if path]
    if args.output.resolve() in inputs:
        raise FreezeError(f"the page would overwrite {args.output}", "Give -o another file.")


def run(args: argparse.Namespace, console: Console) -> int:
    if args.output:
        _check_output(args)
    results = []
    if args.attach:
        from freeze_tool.verify.result import load

        results = [load(path) for path in args.attach]
    with _submission(args) as submission, files.scratch() as scratch:
        recipe, source = _open_upstream(args, submission, scratch, console)
        base_source = options.open_base_source(args, recipe.lib, console)
        request = Request(source, recipe, args.tag, args.base, base_source, console.progress)
        request = replace(request, other_kernel=options.open_other_kernel(args))
        result = review(submission, request, results)
    if args.output:
        files.write_whole(args.output, page.render(result, results))
        console.note(f"Wrote {args.output}.")
    console.result(
        report.render(result, whole=args.all), {**report.as_json(result), "output": args.output}
    )
    return 0 if result.ok else 1
