"""Say whether upstream's working tree, a ref or each commit of a range imports cleanly and works.

Needs no kernel tree. The behaviour and fuzz stages run the code that they check.
"""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from freeze_tool.check.candidates import Candidate, candidates, commits_in, shard
from freeze_tool.check.report import (
    error_summary,
    github_error_log,
    github_log,
    job_summary,
    junit_document,
    junit_error_document,
    text_report,
)
from freeze_tool.check.result import Report
from freeze_tool.check.run import DEFAULT_STAGES, STAGES, Checker, CheckOptions
from freeze_tool.cli import options
from freeze_tool.cli.console import Console, printable
from freeze_tool.cli.options import whole_number
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.plain import PlainSource
from freeze_tool.upstream.snapshot import Source

if TYPE_CHECKING:
    from freeze_tool.check.kernel import KernelCheck

EXAMPLE = """
freeze check --upstream .
freeze check --upstream ~/src/upstream --range v1.5.6..dev --stage import,build --shard 2/4
freeze check --upstream ~/src/upstream --tag v1.5.7 --kernel ~/src/linux --fuzz 60
"""

_FORMATS = {"text": text_report, "junit": junit_document, "github": github_log}
_NEEDS = {
    "shard": "range",
    "first_parent": "range",
    "base": "kernel",
    "base_upstream": "kernel",
    "resolutions": "kernel",
    "discard_local": "kernel",
    "arch": "kernel",
}


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N")
    return int(match[1]), int(match[2])


def _stages(text: str) -> list[str]:
    names = [name.strip() for name in text.replace("behavior", "behaviour").split(",")]
    if unknown := [name for name in names if name not in STAGES]:
        raise ArgumentTypeError(
            f"there is no stage {unknown[0]!r}; choose from {', '.join(STAGES)}"
        )
    return names


def configure(parser: ArgumentParser) -> None:
    options.add_upstream(parser)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--tag", metavar="REF", help="what to check (default: the working tree)")
    what.add_argument("--range", metavar="A..B", help="check each commit after A, up to B")
    add = parser.add_argument
    add("--shard", metavar="I/N", type=_shard, help="only the I-th of N stretches of the range")
    add("--first-parent", action="store_true", help="leave out the commits of merged branches")
    add(
        "--stage",
        metavar="NAME",
        type=_stages,
        action="extend",
        help=f"{', '.join(STAGES)}; repeat it or use commas (default: the first four)",
    )
    add("--strict", action="store_true", help="fail on a stale rule, and on any other warning")
    add("--fail-fast", action="store_true", help="stop at the first stage that fails")
    add("--fuzz", metavar="SECONDS", type=whole_number, help="also fuzz each target for this long")
    add("--artifacts", metavar="DIR", type=Path, help="keep reproducers here (default: the cache)")
    add("--kernel", metavar="TREE", type=Path, help="also merge into this tree and run its kbuild")
    options.add_base(parser)
    add("--resolutions", metavar="FILE", type=Path, help="conflicts that `import` has settled")
    add("--discard-local", action="store_true", help="merge none of the tree's own changes")
    add("--arch", metavar="NAME", help="what kbuild compiles for (default: x86_64)")
    add("--format", choices=_FORMATS, help="of standard output (default: text)")
    add("--junit", metavar="FILE", type=Path, help="also write JUnit XML here")
    add("-j", "--jobs", metavar="N", type=whole_number, default=0, help="default: one a core")


def _check_usage(args: Namespace) -> None:
    for name, needed in _NEEDS.items():
        if getattr(args, name) and getattr(args, needed) is None:
            flag = name.replace("_", "-")
            raise FreezeError(f"--{flag} needs --{needed}", f"Add it, or leave out --{flag}.")
    if "kernel" in (args.stage or ()) and not args.kernel:
        raise FreezeError("the kernel stage needs a tree", "Name one with --kernel.")
    if args.json and args.format:
        raise FreezeError(
            "--json and --format both set the output", "Use --junit FILE with --json."
        )
    if args.junit and args.junit.is_dir():
        raise FreezeError(f"{args.junit} is a folder", "Give --junit the name of a file.")
    if args.artifacts and args.artifacts.is_file():
        raise FreezeError(f"{args.artifacts} is a file", "Give --artifacts a folder.")
    if args.resolutions and not args.resolutions.is_file():
        raise FreezeError(f"{args.resolutions} is not a file", "`freeze import` writes one.")


def _kernel(args: Namespace, recipe: Recipe, source: Source, console: Console) -> "KernelCheck":
    from freeze_tool.check.kernel import KernelCheck
    from freeze_tool.kernel.tree import KernelTree
    from freeze_tool.update.options import Options
    from freeze_tool.vendored.resolutions import load_resolutions

    settled = load_resolutions(args.resolutions) if args.resolutions else {}
    choices = Options(
        args.base,
        discard_local=args.discard_local,
        cleanups=False,
        allow_downgrade=True,
        resolutions=settled,
    )
    base_source = options.open_base_source(args, recipe.lib, console)
    tree = KernelTree.open(args.kernel)
    return KernelCheck.open(tree, source, base_source, choices, args.arch, console.progress)


def _range(args: Namespace, recipe: Recipe, source: Source) -> tuple[list[Candidate], bool]:
    """The shard's commits, and whether the range has earlier ones."""
    from freeze_tool.upstream.repository import GitSource

    if not isinstance(source, GitSource):
        raise FreezeError(f"{source.label} has no history", "--range needs a git repository.")
    commits = commits_in(source, args.range, first_parent=args.first_parent)
    ours = shard(commits, *(args.shard or (1, 1)))
    return candidates(source, ours, recipe), ours[:1] != commits[:1]


def _single(args: Namespace, recipe: Recipe, source: Source) -> Candidate:
    snapshot = source.working_tree() if args.tag is None else source.snapshot(args.tag)
    loose = not snapshot.commit and not isinstance(source, PlainSource)
    return Candidate.of(snapshot, recipe, f"The working tree ({snapshot.name})" if loose else "")


def _report(args: Namespace, console: Console) -> Report:
    recipe, source = options.open_upstream(args, console)
    asked = [*(args.stage or DEFAULT_STAGES), *(n for n in ("fuzz", "kernel") if getattr(args, n))]
    if args.range is None:
        chosen, continued = [_single(args, recipe, source)], False
    else:
        chosen, continued = _range(args, recipe, source)
    request = CheckOptions(
        stages=asked,
        strict=args.strict,
        fail_fast=args.fail_fast,
        jobs=args.jobs,
        fuzz_seconds=args.fuzz or CheckOptions.fuzz_seconds,
        artifacts=args.artifacts,
        kernel=_kernel(args, recipe, source, console) if args.kernel else None,
    )
    span = (args.range or "") + (", shard {}/{}".format(*args.shard) if args.shard else "")
    result = Checker(recipe, request, console.progress).report(chosen, span)
    return replace(result, continued=continued)


def _add_to_job_summary(markdown: str, console: Console) -> None:
    """Append to the job's summary.

    GitHub's runner names a file for each step, to which other commands may have written.
    """
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as stream:
                stream.write(printable(markdown))
        except OSError as error:
            console.warn(f"cannot write the job summary to {path}: {error.strerror}")


def _report_failure(error: FreezeError, args: Namespace, console: Console) -> None:
    """Write an error in the chosen format too, for the machines that expect a report."""
    # An earlier run's file must not pass for this one's.
    if args.junit:
        files.write_whole(args.junit, junit_error_document(error))
    if args.format == "junit":
        console.result(junit_error_document(error), {})
    elif args.format == "github":
        console.result(github_error_log(error), {})
        _add_to_job_summary(error_summary(error), console)


def run(args: Namespace, console: Console) -> int:
    _check_usage(args)
    try:
        result = _report(args, console)
    except FreezeError as error:
        _report_failure(error, args, console)
        raise
    if args.junit:
        files.write_whole(args.junit, junit_document(result))
    console.result(_FORMATS[args.format or "text"](result), result.as_json())
    if args.format == "github":
        _add_to_job_summary(job_summary(result), console)
    return 0 if result.ok else 1
