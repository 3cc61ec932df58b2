"""Write the cover letter of a series, or of an update whose diff travels as a pull request."""

from collections.abc import Sequence

from freeze_tool.kernel import subsystems
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import mail
from freeze_tool.patch.diff import Diff, effective, make_diff
from freeze_tool.patch.series import Series
from freeze_tool.review.attention import attention
from freeze_tool.review.report import needs_eyes
from freeze_tool.support import tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import one_line
from freeze_tool.update.result import Update


def recipients(
    tree: KernelTree, series: Sequence[mail.Mail], callers: Sequence[str] = ()
) -> tuple[str, list[str]]:
    """List the people to send each patch to, with a warning if they could not be found."""

    def ask(diff: str) -> list[str] | FreezeError:
        try:
            return subsystems.maintainers(tree, diff)
        except FreezeError as error:
            return error

    titles = [mail.wrap(each.subject, f"  {n}. ") for n, each in enumerate(series, 1)]
    diffs = [each.diff.text for each in series]
    if callers:
        # An import changes what the callers run, though it seldom touches their files.
        titles.append("And for the library's callers:")
        diffs.append("".join(f"diff --git a/{p} b/{p}\n--- a/{p}\n+++ b/{p}\n" for p in callers))
    lines, problems = ["Whom get_maintainer.pl names for each patch:"], []
    for title, answer in zip(titles, tools.in_parallel(ask, diffs), strict=True):
        lines.append(title)
        if isinstance(answer, FreezeError):
            problems.append(f"the cover letter lacks maintainers: {answer.message}")
            lines.append(mail.wrap(f"Not known: {answer.message}.", " " * 7))
        else:
            lines += [f"       {one_line(name)}" for name in answer or ["Nobody."]]
    return "\n".join(lines), sorted(set(problems))


def cover_letter(update: Update, series: Series) -> tuple[mail.Mail, list[str]]:
    """Join the import's message, the recipients, what needs eyes and the diffstat in one mail."""
    tree, mails, sending = update.tree, series.mails, series.sending
    main = next(each for step, each in zip(series.steps, mails, strict=True) if step.main)
    changes = effective(tree.read, update.changes)
    commits = f"HEAD~{len(mails)}..HEAD" if len(mails) > 1 else "HEAD"
    above = mail.paragraphs(
        main.body,
        "To check that the diff is what freeze generates, apply it and run:",
        f"  freeze review --kernel . --commit {commits}",
    )
    people, warnings = recipients(tree, mails, update.vendored.callers)
    below = mail.paragraphs(
        main.notes,
        people,
        "Needs eyes\n==========",
        needs_eyes(attention(update, changes), whole=True) or "Nothing.",
    )
    trailers = [line for line in main.trailers if line in sending.own.all_trailers]
    diff = Diff("", make_diff(tree.read, changes).stat)
    return mail.Mail(sending.sender, main.subject, above, diff, trailers, below), warnings
