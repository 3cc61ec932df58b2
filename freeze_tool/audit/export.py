"""Turn the changes that upstream lacks into patches for `git am` in upstream's repository."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC

from freeze_tool.audit.builds import build_problems
from freeze_tool.audit.library import Sides
from freeze_tool.audit.owned import shipped_folder
from freeze_tool.audit.port import ByHand, port_library, port_owned
from freeze_tool.audit.report import Audit, AuditedChange, AuditedEdit, Upstream
from freeze_tool.csource import includes
from freeze_tool.git.commit import Commit
from freeze_tool.patch import mail, words
from freeze_tool.patch.series import Sending
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import Tree, count, tidy


@dataclass(frozen=True)
class UpstreamPatches:
    mails: Tree
    """By file name."""
    by_hand: Sequence[tuple[AuditedChange, str]]
    """What could not be ported, and why."""
    warnings: Sequence[Finding] = ()


def _is_named(change: AuditedChange, name: str) -> bool:
    path = posixpath.normpath(name)
    return name == change.name or any(f"{e.path}/".startswith(f"{path}/") for e in change.edits)


def to_export(audit: Audit, only: Sequence[str]) -> list[AuditedChange]:
    """Choose the changes that upstream lacks: all, or those in some files, folders or functions."""
    lacked = [change for change in audit.changes if change.upstream == Upstream.LACKS]
    for name in only:
        if not any(_is_named(change, name) for change in lacked):
            raise FreezeError(
                f"--only {name} names none of the changes that {audit.newest.name} lacks",
                "Give a function, or a path in the kernel tree, as `freeze audit` lists it.",
            )
    return [c for c in lacked if not only or any(_is_named(c, name) for name in only)]


def _commit_of(change: AuditedChange) -> Commit | None:
    """Give the oldest commit of a change, which is the one that brought it."""
    return next((commit for commit in reversed(change.commits) if commit.hash), None)


def _is_addition(change: AuditedChange) -> bool:
    return all(edit.key and not edit.old for edit in change.edits)


def _groups(changes: Sequence[AuditedChange]) -> list[list[AuditedChange]]:
    """Group the changes into patches: one for each kernel commit, oldest first.

    New wrappers that have no commit share one patch with their types.
    """
    groups: dict[object, list[AuditedChange]] = {}
    for change in changes:
        alone = "additions" if _is_addition(change) else change.place
        groups.setdefault(_commit_of(change) or alone, []).append(change)
    commits = [key for key in groups if isinstance(key, Commit)]
    commits.sort(key=lambda commit: commit.author.date)
    return [groups[key] for key in dict.fromkeys([*commits, *groups])]


class _Porter:
    """Upstream's files, as the patches so far leave them."""

    def __init__(self, audit: Audit, sides: Sides, copy: Tree, recipe: Recipe) -> None:
        self.upstream, self.sides, self.copy, self.recipe = audit.newest.files, sides, copy, recipe
        self.shipped = {rule.path: rule.shipped for rule in recipe.owned}
        self.files: dict[str, str] = {}
        self.done: list[AuditedEdit] = []

    def _file(self, path: str, edits: Sequence[AuditedEdit]) -> tuple[str, str]:
        if path not in self.shipped:
            base, ours = (side.files.get(path, "") for side in (self.sides.base, self.sides.ours))
            newest = self.sides.newest
            text = port_library(edits, base, ours, newest, self.upstream, self.recipe)
            return newest.documents[path].source, text
        if (source := self.shipped[path]) not in self.upstream:
            raise ByHand(f"this release has no {source}")
        text = tidy(self.upstream[source])
        for edit in sorted(edits, key=lambda edit: edit.line):
            text = port_owned(edit, self.copy[path], text)
        return source, text

    def add(self, change: AuditedChange) -> None:
        """Port all of a change, or raise `ByHand` and port none of it."""
        edits = [*self.done, *change.edits]
        paths = sorted({edit.path for edit in change.edits})
        made = dict(self._file(path, [e for e in edits if e.path == path]) for path in paths)
        for source, text in made.items():
            crlf = self.upstream[source].count("\r\n") * 2 > self.upstream[source].count("\n")
            self.files[source] = text.replace("\n", "\r\n") if crlf else text
        self.done = edits


def _subject(group: Sequence[AuditedChange], wrappers_folder: str) -> str:
    if not all(map(_is_addition, group)):
        what = group[0].name or posixpath.basename(group[0].edits[0].path)
        return f"Take Linux's change to {what}"
    keys = [edit.key for change in group for edit in change.edits if edit.key]
    functions = sum(kind == "function" for kind, _ in keys)
    what = count(functions, "wrapper") if functions > 1 else ", ".join(c.name for c in group[:3])
    return f"{posixpath.basename(wrappers_folder)}: Add {what} from Linux"


def _body(audit: Audit, group: Sequence[AuditedChange], added: str) -> str:
    commit = _commit_of(group[0])
    linux = f"Linux {audit.kernel}".strip()
    where = f'Linux commit {commit.hash[:12]} ("{commit.subject}")' if commit else linux
    places = [mail.wrap(": ".join(filter(None, [c.edits[0].path, c.name])), "- ") for c in group]
    paragraphs = ["\n".join([mail.wrap(f"Ported from {where}:"), *places])]
    if audit.identity.confidence == "low":
        paragraphs.append(mail.wrap(audit.identity.why))
    if headers := [
        d.argument for d in includes.directives(added) if d.argument.startswith("<linux/")
    ]:
        paragraphs.append(mail.wrap(f"It includes {', '.join(headers)}, which only Linux has."))
    if commit and commit.body.strip():
        paragraphs.append(words.quoted_message(commit.body.strip()))
    return "\n\n".join(paragraphs)


def export(
    audit: Audit,
    chosen: Sequence[AuditedChange],
    sides: Sides,
    copy: Tree,
    recipe: Recipe,
    sender: mail.Sender,
) -> UpstreamPatches:
    """Make the patches, which apply to `audit.newest` in order. Each keeps its kernel author."""
    porter = _Porter(audit, sides, copy, recipe)
    steps = []
    by_hand = []
    for group in _groups(chosen):
        before, ported = dict(porter.files), []
        for change in group:
            try:
                porter.add(change)
                ported.append(change)
            except ByHand as reason:
                by_hand.append((change, str(reason)))
        if not ported:
            continue
        old = {source: before.get(source) or audit.newest.files[source] for source in porter.files}
        changes = {source: text for source, text in porter.files.items() if text != old[source]}
        subject, author = _subject(ported, shipped_folder(recipe.owned)), None
        if commit := _commit_of(ported[0]):
            subject = commit.subject
            author = replace(commit.author, date=commit.author.date.astimezone(UTC))
        added = "".join(edit.new for change in ported for edit in change.edits if edit.hunk)
        written = "".join(changes.values())
        foreign = "".join(line for line in added.splitlines(True) if line.strip() in written)
        steps.append(mail.Step(subject, _body(audit, ported, foreign), changes, author=author))
    upstream = audit.newest.files
    mails = Sending(sender).series(upstream.get, steps, audit.newest.commit).files
    return UpstreamPatches(mails, by_hand, build_problems(upstream, porter.files, recipe))
