"""Read the sender's options, and write or apply the patches. `import` and `pick` share this."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from freeze_tool.cli import options
from freeze_tool.cli.console import Console
from freeze_tool.kernel import apply, history
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import words
from freeze_tool.patch.mail import Sender, Step
from freeze_tool.patch.series import Sending, Series, Style, spare_sources, write_series
from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import count, one_line, tidy
from freeze_tool.update.mainline import Mainline

_STYLES = [style.value for style in Style]


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--message", type=Path, metavar="FILE", help="your own words, which go first")
    add("--subject", metavar="TEXT", help="your own subject, without [PATCH]")
    add("--link", action="append", default=[], metavar="URL", help="add a Link: trailer")
    add("-s", "--signoff", action="store_true", help="add Signed-off-by")
    add("-v", "--reroll-count", type=options.whole_number, metavar="N", help="mark it as version N")
    add("--style", choices=_STYLES, help="whose rules the mail follows (default: mainline)")
    add("--mainline", type=Path, metavar="TREE", help="where to find the Linux commit to name")


def _own_words(args: argparse.Namespace, sender: Sender) -> words.OwnWords:
    own = words.read_words(args.message) if args.message else words.OwnWords()
    if args.message and args.output and args.output.resolve() == args.message.resolve():
        raise FreezeError(f"the patch would overwrite {args.message}", "Give -o another file.")
    links = [line for line in dict.fromkeys(map(words.link, args.link)) if line not in own.trailers]
    sign_off = sender.sign_off() if args.signoff else ""
    return replace(own, trailers=[*links, *own.trailers], sign_off=sign_off)


def _style(args: argparse.Namespace) -> Style:
    name = args.style or options.configured(args, "style") or Style.MAINLINE
    if name not in _STYLES:
        raise FreezeError(
            f"git's setting freeze.style is {name!r}", f"Set it to one of {', '.join(_STYLES)}."
        )
    return Style(name)


def _stable_branch(tree: KernelTree) -> str:
    if not tree.version:
        raise FreezeError(
            f"{tree.root} has no Makefile with a version, which stable wants in the subject",
            "Give --kernel a tree with its top-level Makefile.",
        )
    return ".".join([*tree.version.split(".")[:2], "y"])


def _open_mainline(args: argparse.Namespace, style: Style) -> Mainline | None:
    if style == Style.MAINLINE:
        if args.mainline:
            raise FreezeError(
                "--mainline finds the commit that a backport names, and this style names none",
                "Add --style stable or --style android, or leave out --mainline.",
            )
        return None
    path = args.mainline or options.configured_place(args, "mainline")
    if path:
        tree = options.open_another_tree(Path(path), "--mainline")
        return Mainline(tree, required=style == Style.STABLE)
    if style == Style.STABLE:
        raise FreezeError(
            "a patch for stable names the mainline commit that has its change",
            "Give --mainline a clone of Linus's tree. A change that it lacks goes there first.",
        )
    return None


class Outbox:
    """Making one checks the options, so that a mistake in them shows before the slow work."""

    def __init__(self, args: argparse.Namespace, tree: KernelTree, console: Console) -> None:
        self._args, self._tree, self._console = args, tree, console
        spare_sources(args.output, tree.root)
        sender, style = Sender.of(tree.root), _style(args)
        subject = one_line(args.subject or "")
        if args.subject is not None and not subject:
            raise FreezeError("--subject is empty", "Give it some words, or leave it out.")
        branch = _stable_branch(tree) if style == Style.STABLE else ""
        own = _own_words(args, sender)
        self.sending = Sending(sender, own, style, branch, args.reroll_count, subject)
        self.mainline = _open_mainline(args, style)
        if args.apply:
            apply.prepare(tree, identity_known=sender.known)

    def _base_commit(self, steps: Sequence[Step]) -> str:
        """Name HEAD, unless the patches rest on something that is not committed."""
        tree = self._tree
        if not tree.has_history:
            return ""
        paths = sorted({path for step in steps for path in step.changes})
        read = {path: tidy(text) for path in paths if (text := tree.read(path)) is not None}
        if read != history.files_at(tree, "HEAD", paths):
            return ""
        return tree.repository.hash_of("HEAD") or ""

    def series(self, steps: Sequence[Step]) -> Series:
        return self.sending.series(self._tree.read, steps, self._base_commit(steps))

    def deliver(
        self, series: Series, *, folder: bool, cover: tuple[str, str] | None = None
    ) -> list[str]:
        """Write and apply the patches as asked, and say what was done."""
        output, done = self._args.output, []
        for warning in series.warnings():
            self._console.warn(warning)
        if output and folder:
            write_series(output, series.files | dict([cover] if cover else []))
            done.append(f"Wrote {count(len(series.mails), 'patch', 'patches')} to {output}.")
        elif output:
            files.write_whole(output, series.mbox)
            done.append(f"Wrote {output}: {series.mails[0].diff.totals}.")
        if self._args.apply:
            changes = [step.changes for step in series.steps]
            done.append(apply.apply(self._tree, changes, series.mbox))
        return done

    def leave_empty(self) -> None:
        """With nothing to send, warn of any older patch that could be sent by mistake."""
        output = self._args.output
        if output and (output.is_file() or any(output.glob("*.patch"))):
            self._console.warn(f"{output} is stale: it is from an earlier run")
