"""An update as one commit, or as a series."""

from collections.abc import Sequence
from dataclasses import dataclass

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import mail
from freeze_tool.patch.diff import make_diff
from freeze_tool.patch.mail import Author, Commit
from freeze_tool.patch.step import Step
from freeze_tool.pipeline import message
from freeze_tool.pipeline.update import Update
from freeze_tool.upstream.snapshot import Signature


@dataclass(frozen=True)
class Wording:
    """What the messages say besides the update itself."""

    signature: Signature
    series: bool = False
    own_rules: bool = False
    tested: str = ""
    trailers: Sequence[tuple[str, str]] = ()


def steps(update: Update, wording: Wording) -> list[Step]:
    """The patches, without any that would be empty."""
    flags = ["--series"] * wording.series + ["--rules RULES"] * wording.own_rules
    body = message.import_body(update, wording.signature, flags)
    main = Step(message.subject(update), body, update.library)
    cleanup = Step(message.CLEANUP_SUBJECT, update.cleanup.describe(), update.cleanup.changes)
    parts = [step for step in (*update.preparation, main, cleanup) if step.changes]
    if wording.series or len(parts) < 2:
        return parts
    bodies = [main.body, *(step.body for step in parts if step is not main)]
    return [Step(main.subject, "\n\n".join(bodies), update.changes)]


def commits(tree: KernelTree, update: Update, wording: Wording) -> list[Commit]:
    """The import's own commit carries the provenance and what was tested."""
    parts = steps(update, wording)
    subjects = [step.subject for step in parts]
    main = message.subject(update) if message.subject(update) in subjects else subjects[-1]
    result = []
    for step in parts:
        body, trailers = step.body, list(wording.trailers)
        if step.subject == main:
            body = "\n\n".join(filter(None, [body, wording.tested]))
            trailers[:0] = message.provenance(update).trailers()
        result.append(Commit(step.subject, body, make_diff(tree.read, step.changes), trailers))
        tree = tree.overlaid(step.changes)
    return result


def series_cover(tree: KernelTree, update: Update, series: Sequence[Commit], author: Author) -> str:
    listing = [mail.wrap(commit.subject, f"  {n}. ") for n, commit in enumerate(series, 1)]
    opening = f"This series updates zstd to upstream {update.release.name}."
    paragraphs = [mail.wrap(f"{opening} {'' if update.base else message.NO_BASE}")]
    paragraphs += ["\n".join(listing), make_diff(tree.read, update.changes).stat]
    head = mail.envelope(author, message.subject(update), 0, len(series))
    return head + "\n\n".join(paragraphs) + "\n-- \nfreeze\n\n"
