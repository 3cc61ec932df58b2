"""Name the release that a tree's library came from, and each change made on top of it.

The tree is only read. With --export, the changes that upstream lacks become patches for it.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from freeze_tool.audit import advisories, decisions, missing_report, report
from freeze_tool.audit.decisions import Decisions
from freeze_tool.audit.export import UpstreamPatches, export, to_export
from freeze_tool.audit.missing import find_missing
from freeze_tool.audit.run import audit
from freeze_tool.audit.vex import as_vex
from freeze_tool.cli import options
from freeze_tool.cli.console import Console
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.mail import Sender
from freeze_tool.patch.series import check_destination, spare_sources, write_series
from freeze_tool.pick.named import commits_named
from freeze_tool.pick.plan import Picker
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import files
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import count
from freeze_tool.upstream.advisories import Advisory, of_recipe, read_osv

EXAMPLE = """
freeze audit --upstream ~/src/zstd --kernel ~/src/linux
freeze audit --upstream ~/src/zstd --tag dev --kernel ~/src/linux --export for-upstream
freeze audit --upstream ~/src/zstd --kernel ~/src/linux --missing
freeze audit --upstream ~/src/zstd --kernel ~/src/linux --advisories osv/ --vex zstd.vex.json
"""

_LISTED = object()
"""Stands for the recipe's own advisories, when --advisories has no path."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_upstream(parser)
    add("--tag", metavar="REF", help="what to compare with (default: the newest release)")
    add("--kernel", type=Path, required=True, metavar="TREE", help="a kernel source tree")
    options.add_base(parser)
    add("--export", type=Path, metavar="DIR", help="write what upstream lacks as patches for it")
    add(
        "--only",
        action="append",
        default=[],
        metavar="PATH|FUNCTION",
        help="export only the changes to this; may be repeated",
    )
    add("--missing", action="store_true", help="list upstream's fixes that the tree needs")
    add(
        "--advisories",
        type=Path,
        nargs="?",
        const=_LISTED,
        metavar="PATH",
        help="say which of these OSV records affect the tree (default: the recipe's CVEs)",
    )
    add("--vex", type=Path, metavar="FILE", help="write those answers as OpenVEX")
    add("--all", action="store_true", help="quote each change in full, or show every commit")
    add(
        "--decisions",
        type=Path,
        metavar="FILE",
        help=f"unwanted commits (default: {decisions.FILE_NAME} in the library's folder)",
    )
    add(
        "--not-for-us",
        action="append",
        default=[],
        metavar="COMMIT",
        help="add this to the --decisions file; may be repeated",
    )
    add("--reason", default="", metavar="TEXT", help="why, for --not-for-us")


def _check_destination(path: Path) -> None:
    try:
        check_destination(path, series=True)
    except FreezeError as error:
        problem = error.message.replace("a series", "the patches")
        raise FreezeError(problem, "Give --export a folder for the patches alone.") from error


def _write(path: Path, made: UpstreamPatches, release: str, console: Console) -> str:
    if made.mails:
        write_series(path, made.mails)
        patches = count(len(made.mails), "patch", "patches")
        return "\n  ".join([f"Wrote {patches} to {path}, for `git am` on {release}:", *made.mails])
    if any(path.glob("*.patch")):
        console.warn(f"{path} is stale: it is from an earlier run")
    return "There is nothing to export. No file was written."


def _decisions(args: argparse.Namespace, picker: Picker, console: Console) -> Decisions:
    path = args.decisions or picker.tree.root / picker.recipe.lib.folder / decisions.FILE_NAME
    if args.not_for_us:
        commits = commits_named(picker.source, args.not_for_us, console.warn).commits
        decisions.record(path, commits, args.reason)
    found = decisions.load(path) if args.decisions or path.exists() else Decisions()
    for each in found.not_for_us:
        if picker.source.hash_of(each.commit) is None:
            console.warn(f"{path} names {each.commit}, which is no commit of upstream's")
    return found


def _advisories(args: argparse.Namespace, recipe: Recipe) -> Sequence[Advisory]:
    if isinstance(args.advisories, Path):
        return read_osv(args.advisories, recipe)
    listed = of_recipe(recipe)
    if not listed and (args.advisories or args.vex):
        raise FreezeError(
            f"the recipe lists no advisory of {recipe.name}",
            "Give --advisories a file or folder of OSV records.",
        )
    return listed


def _fixes(args: argparse.Namespace, console: Console) -> int:
    """Answer --missing and --advisories, which are both about upstream's fixes."""
    if args.export:
        raise FreezeError(
            "--export is about the tree's own changes, and not about upstream's fixes",
            "Run audit once with --export alone, and once without it.",
        )
    if bool(args.not_for_us) != bool(args.reason) or (args.not_for_us and not args.decisions):
        raise FreezeError(
            "--not-for-us goes together with --reason and --decisions",
            "Give the commit, why it is not wanted, and the file that keeps this.",
        )
    vendored = options.open_vendored(args, KernelTree.open(args.kernel), console)
    spare_sources(args.vex, vendored.tree.root)
    asked = _advisories(args, vendored.recipe)
    picker = Picker(vendored, console.progress)
    blocks, data = [], {}
    if args.missing:
        newest = vendored.upstream.snapshot(args.tag)
        found = find_missing(picker, newest, _decisions(args, picker, console))
        blocks.append(missing_report.as_text(found, whole=args.all))
        data = missing_report.as_json(found)
    if answers := advisories.judge_advisories(picker, asked):
        blocks.append(advisories.as_text(answers, picker))
    if args.vex:
        files.write_whole(args.vex, as_vex(answers, picker, Sender.of(picker.tree.root)))
        blocks.append(f"Wrote {args.vex}.")
    data |= {"advisories": [answer.as_json() for answer in answers], "vex": args.vex}
    console.result("\n\n".join(blocks), {"ok": True, **data, "findings": []})
    return 0


def run(args: argparse.Namespace, console: Console) -> int:
    if args.only and not args.export:
        raise FreezeError("--only chooses what --export writes", "Add --export, or drop --only.")
    if (args.decisions or args.not_for_us or args.reason) and not args.missing:
        raise FreezeError("decisions are about the commits that a tree lacks", "Add --missing.")
    if args.missing or args.advisories or args.vex:
        return _fixes(args, console)
    if args.export:
        _check_destination(args.export)
    tree = KernelTree.open(args.kernel)
    vendored = options.open_vendored(args, tree, console)
    newest = vendored.upstream.snapshot(args.tag)
    result, sides = audit(vendored, newest, console.progress)
    text, made = report.as_text(result, whole=args.all), UpstreamPatches({}, ())
    if args.export:
        chosen, sender = to_export(result, args.only), Sender.of(tree.root)
        if sides:
            made = export(result, chosen, sides, vendored.copy, vendored.recipe, sender)
        text += "\n\n" + _write(args.export, made, newest.name, console)
    findings = [
        Finding(
            "by-hand",
            f"{change.name or 'this change'} is not exported, as {reason}",
            change.edits[0].path,
            change.edits[0].line,
            "Port it by hand.",
        )
        for change, reason in made.by_hand
    ]
    findings += made.warnings
    console.findings(findings)
    console.result(
        text,
        {
            "ok": not made.by_hand,
            **report.as_json(result),
            "exported": [args.export / name for name in made.mails],
            "findings": [finding.as_json() for finding in findings],
        },
    )
    return 1 if made.by_hand else 0
