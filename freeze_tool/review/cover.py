"""Write the cover letter of a series, or of an update whose diff travels as a pull request."""

from collections.abc import Sequence

from freeze_tool.kernel import subsystems
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import mail
from freeze_tool.patch.diff import Diff, effective, make_diff
from freeze_tool.patch.provenance import MARK
from freeze_tool.review.attention import attention
from freeze_tool.review.report import needs_eyes
from freeze_tool.support import tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import one_line
from freeze_tool.update.result import Update


def recipients(tree: KernelTree, series: Sequence[mail.Mail]) -> tuple[str, list[str]]:
    """List the people to send each patch to, with a warning if they could not be found."""

    def ask(commit: mail.Mail) -> list[str] | FreezeError:
        try:
            return subsystems.maintainers(tree, commit.diff.text)
        except FreezeError as error:
            return error

    lines, problems = ["Whom get_maintainer.pl names for each patch:"], []
    answers = tools.in_parallel(ask, series)
    for number, (commit, answer) in enumerate(zip(series, answers, strict=True), 1):
        lines.append(mail.wrap(commit.subject, f"  {number}. "))
        if isinstance(answer, FreezeError):
            problems.append(f"the cover letter lacks maintainers: {answer.message}")
            lines.append(mail.wrap(f"Not known: {answer.message}.", " " * 7))
        else:
            lines += [f"       {one_line(name)}" for name in answer or ["Nobody."]]
    return "\n".join(lines), sorted(set(problems))


def cover_letter(
    tree: KernelTree, update: Update, series: Sequence[mail.Mail], author: mail.Sender
) -> tuple[str, list[str]]:
    """Join the import's message, the recipients, what needs eyes and the diffstat in one mail."""
    main = next(commit for commit in series if MARK in dict(commit.trailers))
    changes = effective(tree.read, update.changes)
    commits = f"HEAD~{len(series)}..HEAD" if len(series) > 1 else "HEAD"
    above = mail.paragraphs(
        main.body,
        "To check that the diff is what freeze generates, apply it and run:",
        f"  freeze review --kernel . --commit {commits}",
    )
    people, warnings = recipients(tree, series)
    below = mail.paragraphs(
        main.notes,
        people,
        "Needs eyes\n==========",
        needs_eyes(attention(update, changes), whole=True) or "Nothing.",
    )
    trailers = [(key, value) for key, value in main.trailers if not key.startswith("Freeze-")]
    diff = Diff("", make_diff(tree.read, changes).stat)
    letter = mail.Mail(main.subject, above, diff, trailers, below)
    return mail.render(letter, author, 0, len(series)), warnings
