"""Read the mails or the commits under review: what they do to the tree, and what is odd in them."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from freeze_tool.git import command
from freeze_tool.git.repository import Entry, Repository
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import diff
from freeze_tool.patch.diff import effective
from freeze_tool.patch.reader import Patch, read_series
from freeze_tool.review import form
from freeze_tool.review.model import Point
from freeze_tool.support import files, limits
from freeze_tool.support.errors import Finding, FreezeError, Refusal, SourceError
from freeze_tool.support.text import Changes, is_script, split_lines

PLAIN = "100644"
_MODES = {"100755": "executable", "120000": "a symbolic link", "160000": "a submodule"}


@dataclass(frozen=True)
class Part:
    """One patch of a series, or one commit."""

    subject: str
    message: str
    changes: Changes
    """On top of the parts before it."""
    email: str = ""
    """The author's address."""


@dataclass(frozen=True)
class Submission:
    tree: KernelTree
    """As it is before the first part."""
    parts: Sequence[Part]
    faults: Sequence[Point] = ()
    remarks: Sequence[Point] = ()
    """Text around the diffs that no tool acts on."""
    mails: Sequence[Patch] = field(default=(), repr=False)
    """There is one for each part, unless the parts are commits."""

    @property
    def changes(self) -> dict[str, str | None]:
        merged = {path: text for part in self.parts for path, text in part.changes.items()}
        return effective(self.tree.read, merged)

    def locate(self, path: str, line: int, signed: str) -> str:
        """Say where the patch has this line of a diff, nearest to `line` of the file."""
        found = [
            (abs(hunk.new_start + at - line), patch.place(hunk.line + at + 1))
            for patch in self.mails
            for file in patch.files
            if file.path == path
            for hunk in file.hunks
            for at, text in enumerate(hunk.lines)
            if text.rstrip("\n") == signed
        ]
        return min(found)[1] if found else ""


def _suits_new_file(mode: str, text: str | None) -> bool:
    return mode == PLAIN or (mode == "100755" and is_script(text))


def mode_point(path: str, mode: str) -> Point:
    return Point(f"the patch makes this file {_MODES.get(mode, 'a plain one')} (mode {mode})", path)


# From mails


def _mismatch(text: str, path: str, hunk: diff.PatchHunk, place: str) -> Point:
    there, old = split_lines(text)[max(0, hunk.old_start - 1) :], hunk.side("-")
    at = next((i for i, line in enumerate(old) if there[i : i + 1] != [line]), 0)
    lines = [f"-{''.join(there[at : at + 1])}", f"+{''.join(old[at : at + 1])}"]
    problem = f"the hunk at {place} does not apply: the tree has the - line, it expects the + line"
    return Point(problem, path, hunk.old_start + at, [s.rstrip("\n") for s in lines], "old")


def _salvage(tree: KernelTree, file: diff.FilePatch, mail: Patch) -> tuple[Changes, list[Point]]:
    """Apply the hunks that do apply, and say where the others fail."""

    def attempt(patch: diff.FilePatch) -> Changes | None:
        try:
            return diff.apply(tree.read, [patch])
        except diff.DoesNotApply:
            return None

    text = tree.read(file.path)
    if text is None or file.old_path is None:
        reason = "there is no such file" if text is None else "the file exists already"
        return {}, [Point(f"{mail.place(file.line)} does not apply: {reason}", file.path)]
    kept = replace(file, old_path=file.path, new_path=file.path)
    good = [hunk for hunk in file.hunks if attempt(replace(kept, hunks=(hunk,))) is not None]
    bad = [hunk for hunk in file.hunks if hunk not in good]
    points = [_mismatch(text, file.path, hunk, mail.place(hunk.line)) for hunk in bad]
    whole = Point(f"{mail.place(file.line)} does not apply", file.path)
    return attempt(replace(kept, hunks=tuple(good))) or {}, points or [whole]


def _read(path: Path) -> tuple[list[Patch], list[Patch]]:
    try:
        return read_series(path)
    except SourceError as error:
        if not re.search(r"as a binary file$|not a file inside the tree$", error.problem):
            raise
        finding = Finding("unexplained", error.problem, error.path, error.line)
        raise Refusal("no import holds such a change", [finding], "Do not apply it.") from error


def from_mails(
    tree: KernelTree, patches: Sequence[Patch], covers: Sequence[Patch] = ()
) -> Submission:
    """Apply mails in memory. A damaged hunk is a finding; if most fail, the tree is wrong."""
    state, parts = tree, []
    faults: list[Point] = []
    remarks: list[Point] = []
    failures: list[diff.DoesNotApply] = []

    def look_around(mail: Patch) -> None:
        for point, is_fault in form.skipped_text(mail, state):
            (faults if is_fault else remarks).append(point)

    for patch in patches:
        changes: dict[str, str | None] = {}
        for file in patch.files:
            added = "".join(line for hunk in file.hunks[:1] for line in hunk.side("+"))
            if file.new_mode and (file.old_path or not _suits_new_file(file.new_mode, added)):
                faults.append(mode_point(file.path, file.new_mode))
            file, now = replace(file, new_mode=""), state.overlaid(changes)
            try:
                changes |= diff.apply(now.read, [file])
            except diff.DoesNotApply as error:
                failures.append(error)
                salvaged, points = _salvage(now, file, patch)
                changes |= salvaged
                faults += points
        parts.append(Part(patch.subject, patch.message, changes, patch.email))
        state = state.overlaid(changes)
        look_around(patch)
    if len(failures) * 2 > sum(len(patch.files) for patch in patches):
        raise FreezeError(
            failures[0].message,
            "Give the tree as it was before the patch. If it is committed there, use --commit.",
        )
    for cover in covers:
        look_around(cover)
        if not form.leads_to(state, cover.files):
            text = f"the interdiff at {cover.place(1)} does not lead to the result of the series"
            faults.append(Point(text))
    if not faults:
        faults += form.applied_differently(tree, patches, state)
    return Submission(tree, parts, faults, remarks, patches)


def from_patch(tree: KernelTree, path: Path) -> Submission:
    return from_mails(tree, *_read(path))


# From commits, whatever the work tree holds

# Written out because they are read most. Any other file comes from git when it is asked for.
_WRITTEN = "/Makefile\n/include/linux/\n/lib/\n"
_MOST_FILES = 5000


@cache
def _grep(root: Path, needle: str, folders: tuple[str, ...]) -> frozenset[str]:
    words = ("--literal-pathspecs", "grep", "--cached", "-lFz", "-e", needle, "--", *folders)
    return frozenset(command.pristine(root, *words, answers=command.YES_OR_NO).out.split("\0")[:-1])


@dataclass(frozen=True)
class _CommitTree(KernelTree):
    """A sparse checkout of one commit, which borrows its objects from the user's repository."""

    def _search(self, needle: str, folders: Sequence[str], suffixes: Sequence[str]) -> set[str]:
        return set(_grep(self.root, needle, tuple(folders)))


def _resolve(repo: Repository, name: str, hint: str) -> str:
    found = repo.hash_of(name)
    if found is None:
        raise FreezeError(f"{repo.path} has no commit {name}", hint)
    return found


def _commits(repo: Repository, spec: str) -> tuple[str, list[str]]:
    """Find the commit to start from, and the ones after it in order."""
    hint = "Give --commit a commit of the tree, or a range such as HEAD~2..HEAD."
    first, dots, last = spec.partition("..")
    tip = _resolve(repo, (last or "HEAD") if dots else spec, hint)
    if not dots:
        deepen = "A commit is reviewed against its parent; in a shallow clone, fetch that too."
        _resolve(repo, f"{spec}^", deepen)
    start = _resolve(repo, first or "HEAD", hint) if dots else f"{tip}^"
    commits = repo.hashes("--reverse", "--first-parent", f"{start}..{tip}")
    if not commits:
        raise FreezeError(f"{spec} holds no commit", hint)
    return _resolve(repo, f"{commits[0]}^", hint), commits


def _part(repo: Repository, commit: str, faults: list[Point]) -> Part:
    """Read one commit. A merge brings its whole branch, messages included."""
    listing = ("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none")
    fields = repo.git(*listing, f"{commit}^", commit).split("\0")[:-1]
    if len(fields) > 2 * _MOST_FILES:
        raise FreezeError(
            f"{commit[:12]} changes more than {_MOST_FILES:,} files, so it is no import",
            "Give --commit the import's own commits.",
        )
    changes: dict[str, str | None] = {}
    for meta, path in zip(fields[::2], fields[1::2], strict=True):
        was, mode, _, blob, status = meta[1:].split()
        if not limits.is_safe_path(path) or path.startswith('"'):
            faults.append(Point(f"the commit changes a file with the unsafe name {path!r}"))
            continue
        if status == "D" or mode == "160000":
            changes[path] = None if status == "D" else f"Subproject commit {blob}\n"
        else:
            changes[path] = repo.read(Entry(path, mode, blob))
        is_usual = _suits_new_file(mode, changes[path]) if status == "A" else mode == was
        if status != "D" and not is_usual:
            faults.append(mode_point(path, mode))
    brought = repo.log(f"{commit}^..{commit}")
    subject, _, message = "".join(f"{each.message}\n" for each in brought).partition("\n")
    return Part(subject, message, changes, brought[0].author.email)


def _check_out(repo: Repository, commit: str, folder: Path) -> None:
    objects, shallow = repo.git_path("objects").resolve(), repo.git_path("shallow")
    command.pristine(folder, "init", "-q", "--template=", f"--object-format={repo.object_format}")
    settings = {
        "objects/info/alternates": f"{objects}\n",
        "info/sparse-checkout": _WRITTEN,
        "info/attributes": "* -text -ident -filter -working-tree-encoding\n",
    }
    files.write_tree(folder / ".git", settings)
    if shallow.is_file():
        shutil.copy(shallow, folder / ".git")
    # Git 3 keeps refs in tables, and does not read a HEAD that is written as a file.
    command.pristine(folder, "update-ref", "--no-deref", "HEAD", commit)
    command.pristine(folder, "config", "core.sparseCheckout", "true")
    command.pristine(folder, "-c", "core.symlinks=false", "read-tree", "-mu", commit)


@contextmanager
def from_commit(kernel: Path, spec: str) -> Iterator[Submission]:
    """Read one commit or a range. The submission's tree lasts as long as the block."""
    if not (kernel / ".git").exists():
        raise FreezeError(f"{kernel} is not the top of a git tree", "Give one, or use --patch.")
    repo = Repository(kernel)
    start, commits = _commits(repo, spec)
    faults: list[Point] = []
    parts = [_part(repo, commit, faults) for commit in commits]
    with files.scratch() as folder:
        _check_out(repo, start, folder)
        try:
            tree = _CommitTree.open(folder)
        except command.GitError:
            raise
        except FreezeError as error:
            problem = f"the parent of {spec} in {kernel} is not a Linux source tree"
            raise FreezeError(problem, error.hint) from error
        yield Submission(tree, parts, faults)
