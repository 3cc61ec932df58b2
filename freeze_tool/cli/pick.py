"""Backport upstream commits onto a kernel tree as it stands, each as one patch for `git am`.

Nothing else in the tree's copy changes. The tree is only read, unless --apply is given.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from freeze_tool.cli import conflicts, options, outbox
from freeze_tool.cli.console import Console
from freeze_tool.git.commit import Commit
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.mail import Step
from freeze_tool.patch.series import check_destination
from freeze_tool.pick import report
from freeze_tool.pick.earlier import Earlier, Search
from freeze_tool.pick.in_mainline import in_mainline
from freeze_tool.pick.place import find, with_history
from freeze_tool.pick.plan import Blocked, Pick, Picker
from freeze_tool.support.errors import FreezeError
from freeze_tool.update.citing import cite, with_recipe
from freeze_tool.update.options import Options
from freeze_tool.vendored.resolutions import Conflicts, Resolutions

EXAMPLE = """
freeze pick --upstream ~/src/zstd --kernel ~/src/linux 468bb1737 -o fix.patch
freeze pick --upstream ~/src/zstd --kernel ~/src/linux a91e7ec17 468bb1737 -o fixes -s
"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("commits", nargs="+", metavar="COMMIT", help="upstream's, in the order to apply them")
    options.add_upstream(parser)
    add("--kernel", type=Path, required=True, metavar="TREE", help="a kernel source tree")
    add("-o", "--output", type=Path, metavar="FILE", help="the patch; for several, a folder")
    add("--apply", action="store_true", help="commit to a clean git tree, or patch a plain one")
    outbox.add_options(parser)
    add("--keep-author", action="store_true", help="keep upstream's author, signed off or not")
    add("--base", metavar="REF", help="the release that the tree came from (default: detected)")
    add("--keep-exports", action="store_true", help="keep old modules safe to load, or stop")
    conflicts.add_options(parser)


def _is_folder(args: argparse.Namespace) -> bool:
    return len(args.commits) > 1 or args.output.is_dir()


def _check_destination(args: argparse.Namespace) -> None:
    try:
        check_destination(args.output, series=_is_folder(args))
    except FreezeError as error:
        hint = "For several commits, give -o a folder for the patches alone. For one, give a file."
        raise FreezeError(error.message, hint) from error


def _report(blocked: Blocked, earlier: Earlier, base: str, console: Console) -> int:
    settle = blocked.conflicts.hint if blocked.conflicts else ""
    hint = "\n  ".join(filter(None, [report.way_out(blocked, earlier, base), settle]))
    console.findings(blocked.findings)
    console.note(f"freeze: error: {blocked.message}\n  {hint}")
    console.result(
        "",
        {
            "ok": False,
            "error": {"message": blocked.message, "hint": hint},
            "blocked": blocked.commit.as_json(),
            "earlier": [commit.as_json() for commit in earlier.touching],
            "applies_as": [commit.as_json() for commit in earlier.series],
            "findings": [finding.as_json() for finding in blocked.findings],
        },
    )
    return 1


def _step(
    pick: Pick, picker: Picker, chosen: Options, out: outbox.Outbox, *, keep_author: bool
) -> Step:
    recipe = picker.vendored.written_recipe
    author = report.author(pick.commit, out.sending.sender, keep=keep_author)
    cited = cite(picker.tree, recipe)
    step = report.step(pick, recipe, report.record(pick, recipe, chosen, cited), author)
    step = with_recipe(step, cited, recipe)
    if out.mainline is None:
        return step
    return replace(step, in_mainline=in_mainline(pick, picker, out.mainline))


def _refuse_repeats(commits: Sequence[Commit]) -> None:
    if twice := next((each for at, each in enumerate(commits) if each in commits[:at]), None):
        raise FreezeError(f"{twice} is named twice", "Name each commit once.")


def run(args: argparse.Namespace, console: Console) -> int:
    if not (args.output or args.apply):
        raise FreezeError("there is nowhere to put the patch", "Give -o FILE, or --apply.")
    if args.output:
        _check_destination(args)
    tree = KernelTree.open(args.kernel)
    out = outbox.Outbox(args, tree, console)
    vendored = options.open_vendored(args, tree, console)
    source = with_history(vendored.upstream)
    commits = [find(source, name) for name in args.commits]
    _refuse_repeats(commits)
    picker = Picker(vendored, console.progress)
    chosen = Options(prefer=args.prefer, keep_exports=args.keep_exports)
    stops: list[tuple[Blocked, Options]] = []

    def plan(resolutions: Resolutions) -> list[Pick]:
        answered = replace(chosen, resolutions=resolutions)
        try:
            return picker.series(commits, answered)
        except Blocked as stop:
            stops.append((stop, answered))
            raise (stop.conflicts or stop) from None

    try:
        picks = conflicts.settled(args, tree.root, console, plan)
    except (Blocked, Conflicts):
        console.progress("looking for earlier commits that it needs")
        earlier = Search(picker, *stops[-1]).run(commits)
        return _report(stops[-1][0], earlier, picker.base.name, console)

    made = [pick for pick in picks if pick.changes]
    if made:
        steps = [_step(pick, picker, chosen, out, keep_author=args.keep_author) for pick in made]
        done = out.deliver(out.series(steps), folder=bool(args.output and _is_folder(args)))
    else:
        done = ["No file was written."]
        out.leave_empty()
    findings = list(dict.fromkeys(finding for pick in picks for finding in pick.warnings))
    console.findings(findings)
    console.result(
        "\n".join([report.as_text(picks), *done]),
        {
            "ok": True,
            "up_to_date": not made,
            "output": args.output if made else None,
            "applied": bool(args.apply and made),
            "picks": [report.as_json(pick) for pick in picks],
            "findings": [finding.as_json() for finding in findings],
        },
    )
    return 0
