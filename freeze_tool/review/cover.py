"""The mail that goes with an update whose diff travels as a pull request."""

from collections.abc import Sequence

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import mail
from freeze_tool.patch.diff import effective, make_diff
from freeze_tool.patch.provenance import MARK
from freeze_tool.pipeline import message
from freeze_tool.pipeline.update import Update
from freeze_tool.review.attention import attention
from freeze_tool.review.text import needs_eyes


def cover_letter(
    tree: KernelTree, update: Update, series: Sequence[mail.Commit], author: mail.Author
) -> str:
    """The import's message, the part that needs eyes and the diffstat. It holds no diff."""
    main = next((commit for commit in series if MARK in dict(commit.trailers)), series[-1])
    changes = effective(tree.read, update.changes)
    listing = [mail.wrap(commit.subject, f"  {n}. ") for n, commit in enumerate(series, 1)]
    commits = f"HEAD~{len(series)}..HEAD" if len(series) > 1 else "HEAD"
    paragraphs = [
        main.description.rstrip("\n"),
        *["\n".join(["The patches:", *listing])] * (len(series) > 1),
        "To check that the diff is what freeze generates, apply it and run:",
        f"  freeze review --kernel . --commit {commits}",
        "Needs eyes\n==========",
        needs_eyes(attention(tree, update, changes), whole=True) or "Nothing.",
        make_diff(tree.read, changes).stat,
    ]
    head = mail.envelope(author, message.subject(update), 0, len(series))
    return head + "\n\n".join(paragraphs) + "\n-- \nfreeze\n\n"
