"""Read commits of the tree as the patch under review, whatever its work tree holds."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from freeze_tool.git.repository import Entry, Repository
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.review.model import Point
from freeze_tool.review.submission import PLAIN, Part, Submission, mode_point
from freeze_tool.support import files, gitenv, limits
from freeze_tool.support.errors import FreezeError

# Written out because they are read most. Any other file comes from git when it is asked for.
_WRITTEN = "/Makefile\n/include/linux/\n/lib/\n"
_MOST_FILES = 5000


@cache
def _grep(root: Path, needle: str, folders: tuple[str, ...]) -> frozenset[str]:
    words = ("--literal-pathspecs", "grep", "--cached", "-lFz", "-e", needle, "--", *folders)
    return frozenset(gitenv.pristine(root, *words, answers=gitenv.YES_OR_NO).out.split("\0")[:-1])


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
        if status != "D" and mode != (PLAIN if status == "A" else was):
            faults.append(mode_point(path, mode))
        if status == "D" or mode == "160000":
            changes[path] = None if status == "D" else f"Subproject commit {blob}\n"
        else:
            changes[path] = repo.read(Entry(path, mode, blob))
    brought = repo.log(f"{commit}^..{commit}")
    subject, _, message = "".join(f"{each.message}\n" for each in brought).partition("\n")
    return Part(subject, message, changes, brought[0].author.email)


def _check_out(repo: Repository, commit: str, folder: Path) -> None:
    objects, shallow = repo.git_path("objects").resolve(), repo.git_path("shallow")
    gitenv.pristine(folder, "init", "-q", "--template=", f"--object-format={repo.object_format}")
    settings = {
        "objects/info/alternates": f"{objects}\n",
        "info/sparse-checkout": _WRITTEN,
        "info/attributes": "* -text -ident -filter -working-tree-encoding\n",
    }
    files.write_tree(folder / ".git", settings)
    if shallow.is_file():
        shutil.copy(shallow, folder / ".git")
    # Git 3 keeps refs in tables, and does not read a HEAD that is written as a file.
    gitenv.pristine(folder, "update-ref", "--no-deref", "HEAD", commit)
    gitenv.pristine(folder, "config", "core.sparseCheckout", "true")
    gitenv.pristine(folder, "-c", "core.symlinks=false", "read-tree", "-mu", commit)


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
        except gitenv.GitError:
            raise
        except FreezeError as error:
            problem = f"the parent of {spec} in {kernel} is not a Linux source tree"
            raise FreezeError(problem, error.hint) from error
        yield Submission(tree, parts, faults)
