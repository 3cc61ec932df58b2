"""Write the update of a kernel tree's zstd as one patch for `git am`.

The kernel's own changes are kept. The tree is only read, unless --apply is given.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from freeze_tool.cli import conflicts, options, outbox
from freeze_tool.cli.console import Console
from freeze_tool.from_kernel.read import read_other
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.series import Series, check_destination, spare_sources
from freeze_tool.support import files
from freeze_tool.support.errors import Finding, FreezeError, Refusal
from freeze_tool.update import layout, message, summary
from freeze_tool.update.message import Unrepeatable
from freeze_tool.update.options import Options
from freeze_tool.update.plan import plan_update
from freeze_tool.update.result import Update
from freeze_tool.upstream.snapshot import Signature
from freeze_tool.vendored.resolutions import Resolutions

EXAMPLE = """
freeze import --upstream ~/src/zstd --tag v1.5.7 --kernel ~/src/linux -o zstd.patch
freeze import --kernel ~/src/linux --resolutions zstd-resolutions.toml --apply -s
"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_upstream(parser)
    options.add_release(parser)
    add("--kernel", type=Path, required=True, metavar="TREE", help="a kernel source tree")
    add("-o", "--output", type=Path, metavar="FILE", help="the patch; with --series, a folder")
    add("--apply", action="store_true", help="commit it to a clean git tree, or patch a plain one")
    add("--series", action="store_true", help="write each step as a patch of its own")
    add("--cover-letter", type=Path, metavar="FILE", help="also write a mail for reviewers")
    outbox.add_options(parser)
    options.add_base(parser)
    add("--allow-downgrade", action="store_true", help="accept a release older than the tree's")
    add("--from-kernel", type=Path, metavar="TREE", help="also take that kernel's own changes")
    add("--keep-exports", action="store_true", help="keep old modules safe to load, or stop")
    conflicts.add_options(parser)
    add("--discard-local", action="store_true", help="keep no kernel change to upstream's files")
    add("--no-cleanups", action="store_true", help="leave out the kmap cleanups")
    add("--format", choices=layout.MODES, default="touched", help="what clang-format lays out")
    add("--verify", action="store_true", help="run verify --boot and bench, for the message")
    add("--arch", action="append", default=[], metavar="NAME", help="an architecture for --verify")
    add(
        "--attach",
        action="append",
        default=[],
        type=Path,
        metavar="RESULT",
        help="tell of a saved result of verify or bench",
    )


def _plan(args: argparse.Namespace, tree: KernelTree, console: Console) -> tuple[Update, Signature]:
    chosen = Options(
        base=args.base,
        format=args.format,
        prefer=args.prefer,
        discard_local=args.discard_local,
        cleanups=not args.no_cleanups,
        allow_downgrade=args.allow_downgrade,
        keep_exports=args.keep_exports,
    )
    other = options.open_other_kernel(args)
    vendored = options.open_vendored(args, tree, console)
    release, signature = options.open_release(args, vendored.upstream, console)
    if other:
        console.progress(f"reading the changes of {other.root}")
        record, warnings = read_other(other, vendored, release)
        chosen = replace(chosen, from_kernel=record.packed())
        for warning in warnings:
            console.warn(warning)

    def plan(resolutions: Resolutions) -> Update:
        answered = replace(chosen, resolutions=resolutions)
        return plan_update(vendored, release, answered, console.progress)

    return conflicts.settled(args, tree.root, console, plan), signature


def _tested(
    args: argparse.Namespace, tree: KernelTree, update: Update, console: Console
) -> tuple[str, list[Finding]]:
    if not (args.verify or args.attach):
        return "", []
    from freeze_tool.verify import attach

    patches = message.changes_by_patch(update, series=args.series)
    results, found = attach.saved(tree, patches, args.attach)
    if args.verify:
        measured = attach.measure(
            tree, patches, update.recipe, archs=args.arch, progress=console.progress
        )
        results += measured
        found += [*attach.findings(measured), *attach.keep(measured)]
    return attach.describe(tree, patches, results), found


def _write(
    args: argparse.Namespace, out: outbox.Outbox, update: Update, series: Series, console: Console
) -> list[str]:
    """Write all that was asked for, and say what was done."""
    done, cover = [], None
    in_folder = args.output and args.series and len(series.mails) > 1
    if args.cover_letter or in_folder:
        from freeze_tool.review.cover import cover_letter

        letter, warnings = cover_letter(update, series)
        for warning in warnings:
            console.warn(warning)
        cover = series.cover_file(letter)
        if args.cover_letter:
            files.write_whole(args.cover_letter, cover[1])
            done.append(f"Wrote {args.cover_letter}.")
    return done + out.deliver(series, folder=args.series, cover=cover if in_folder else None)


def run(args: argparse.Namespace, console: Console) -> int:
    if not (args.output or args.apply):
        raise FreezeError("there is nowhere to put the patch", "Give -o FILE, or --apply.")
    if args.arch and not args.verify:
        raise FreezeError("--arch only says what --verify builds", "Add --verify, or drop --arch.")
    if args.output:
        check_destination(args.output, series=args.series)
    tree = KernelTree.open(args.kernel)
    spare_sources(args.cover_letter, tree.root)
    if args.message and args.cover_letter and args.message.resolve() == args.cover_letter.resolve():
        raise FreezeError(f"the cover letter would overwrite {args.message}", "Name another file.")
    out = outbox.Outbox(args, tree, console)
    update, signature = _plan(args, tree, console)
    findings = list(update.warnings)
    text = summary.as_text(update, signature)
    if update.changes:
        cited = None
        if out.mainline:
            cited = out.mainline.of_release(update.release, update.vendored.upstream, update.recipe)
        tested, found = _tested(args, tree, update, console)
        findings += found
        if args.apply and any(finding.severity == "error" for finding in findings):
            raise Refusal("the patch failed its tests", findings, "Nothing was written or applied.")
        given = Unrepeatable(signature.description, tested, update.history)
        series = out.series(message.commits(update, given, cited, series=args.series))
        done = _write(args, out, update, series, console)
    else:
        done = [f"The tree is up to date with {update.release.name}. No file was written."]
        out.leave_empty()
    console.findings(findings)
    ok = not any(finding.severity == "error" for finding in findings)
    console.result(
        "\n".join([text, "", *done]),
        {
            "ok": ok,
            "up_to_date": not update.changes,
            "output": args.output if update.changes else None,
            "applied": bool(args.apply and update.changes),
            **summary.as_json(update, signature),
            "findings": [finding.as_json() for finding in findings],
        },
    )
    return 0 if ok else 1
