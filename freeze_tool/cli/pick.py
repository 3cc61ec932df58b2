"""Backport upstream commits onto a kernel tree as it stands, each as one patch for `git am`.

A commit that rests on others, or that upstream fixed later, stops the run with the series that it
needs. Nothing else in the tree's copy changes. The tree is only read, unless --apply is given.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from freeze_tool.cli import conflicts, options, outbox
from freeze_tool.cli.console import Console
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.mail import Step
from freeze_tool.patch.series import check_destination
from freeze_tool.pick import advice, report
from freeze_tool.pick.commits import with_history
from freeze_tool.pick.in_mainline import in_mainline
from freeze_tool.pick.named import commits_named
from freeze_tool.pick.plan import Pick, Picker
from freeze_tool.pick.portion import Portion, portions_named
from freeze_tool.pick.run import Incomplete, Others, PickResult, pick_named
from freeze_tool.pick.survey import Survey
from freeze_tool.support.errors import FreezeError
from freeze_tool.update.citing import cite, with_recipe
from freeze_tool.update.options import Options
from freeze_tool.upstream.advisories import of_recipe, read_osv
from freeze_tool.vendored.resolutions import Conflicts, Resolutions

EXAMPLE = """
freeze pick --upstream ~/src/zstd --kernel ~/src/linux 468bb1737 -o fix.patch
freeze pick --upstream ~/src/zstd --kernel ~/src/linux 3732a08f5 --complete -o fixes -s
freeze pick --upstream ~/src/zstd --kernel ~/src/linux CVE-2019-11922 -o fix.patch
"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("commits", nargs="+", metavar="COMMIT", help="commits, ranges A..B, merges or CVEs")
    add("--advisories", type=Path, metavar="PATH", help="OSV records, whose ids may then be named")
    others = parser.add_mutually_exclusive_group().add_argument
    others("--complete", action="store_true", help="also take what they rest on, and later fixes")
    others("--alone", action="store_true", help="take no others, even if an edit depends on one")
    add(
        "--only",
        action="append",
        default=[],
        metavar="PATH|FUNCTION",
        help="take only the changes to this; may be repeated",
    )
    options.add_upstream(parser)
    add("--kernel", type=Path, required=True, metavar="TREE", help="a kernel source tree")
    add("-o", "--output", type=Path, metavar="FILE", help="the patch; for several, a folder")
    add("--apply", action="store_true", help="commit to a clean git tree, or patch a plain one")
    outbox.add_options(parser)
    add("--keep-author", action="store_true", help="keep upstream's author, signed off or not")
    add("--base", metavar="REF", help="the release that the tree came from (default: detected)")
    add("--keep-exports", action="store_true", help="keep old modules safe to load, or stop")
    conflicts.add_options(parser)


def _check_destination(output: Path, *, folder: bool) -> None:
    try:
        check_destination(output, series=folder or output.is_dir())
    except FreezeError as error:
        hint = "For several commits, give -o a folder for the patches alone. For one, give a file."
        raise FreezeError(error.message, hint) from error


def _report(incomplete: Incomplete, survey: Survey, console: Console) -> int:
    series, stop = incomplete.series, incomplete.stop
    if series.stop:
        survey.index.require_whole()  # the commit that it needs may be one that the clone lacks
    settle = [stop.conflicts.hint] if stop and stop.conflicts else []
    hint = "\n  ".join([*advice.way_out(survey, series), *settle])
    console.findings(incomplete.findings)
    console.note(f"freeze: error: {incomplete.message}\n  {hint}")
    console.result(
        "",
        {
            "ok": False,
            "error": {"message": incomplete.message, "hint": hint},
            "blocked": advice.blocked(series, stop).as_json(),
            "earlier": [commit.as_json() for commit in advice.behind(survey, stop)],
            "applies_as": [] if series.stop else [commit.as_json() for commit in series.commits],
            **advice.as_json(series),
            "findings": [finding.as_json() for finding in incomplete.findings],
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


def run(args: argparse.Namespace, console: Console) -> int:
    if not (args.output or args.apply):
        raise FreezeError("there is nowhere to put the patch", "Give -o FILE, or --apply.")
    if args.output:
        _check_destination(args.output, folder=len(args.commits) > 1)
    tree = KernelTree.open(args.kernel)
    out = outbox.Outbox(args, tree, console)
    vendored = options.open_vendored(args, tree, console)
    source = with_history(vendored.upstream)
    known = [*(read_osv(args.advisories, vendored.recipe) if args.advisories else ())]
    known += of_recipe(vendored.recipe)
    commits, are_several = commits_named(source, args.commits, console.warn, known)
    if args.output and are_several:
        _check_destination(args.output, folder=True)
    picker = Picker(vendored, console.progress)
    named = list(map(Portion, commits))
    if args.only:
        named = portions_named([picker.change(commit) for commit in commits], args.only)
    survey = Survey(picker, [commit.hash for commit in commits])
    others = Others.TAKE if args.complete else Others.LEAVE_OUT if args.alone else Others.STOP
    chosen = Options(prefer=args.prefer, keep_exports=args.keep_exports)
    stops: list[Incomplete] = []

    def plan(resolutions: Resolutions) -> PickResult:
        survey.choose(replace(chosen, resolutions=resolutions))
        try:
            return pick_named(survey, named, others)
        except Incomplete as incomplete:
            stops.append(incomplete)
            raise (incomplete.stop and incomplete.stop.conflicts) or incomplete from None

    try:
        result = conflicts.settled(args, tree.root, console, plan)
    except (Incomplete, Conflicts):
        return _report(stops[-1], survey, console)

    picks = result.picks
    made = [pick for pick in picks if pick.changes]
    folder = bool(args.output) and (are_several or len(made) > 1 or args.output.is_dir())
    if folder:
        _check_destination(args.output, folder=True)
    if made:
        steps = [_step(pick, picker, chosen, out, keep_author=args.keep_author) for pick in made]
        done = out.deliver(out.series(steps), folder=folder)
    else:
        done = ["No file was written."]
        out.leave_empty()
    findings = list(dict.fromkeys(finding for pick in picks for finding in pick.warnings))
    console.findings(findings)
    console.result(
        "\n".join([report.as_text(picks), *advice.nearby(result.series), *done]),
        {
            "ok": True,
            "up_to_date": not made,
            "output": args.output if made else None,
            "applied": bool(args.apply and made),
            "picks": [report.as_json(pick) for pick in picks],
            **advice.as_json(result.series),
            "findings": [finding.as_json() for finding in findings],
        },
    )
    return 0
