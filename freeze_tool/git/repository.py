"""Ask a user's repository questions, so that none of their settings changes an answer.

    repo = Repository(path)
    repo.log("--no-merges", "v1.0..v1.1", paths=["lib/"])     the commits, newest first
    repo.log("HEAD", paths=["lib/a.c"], changing="n += 2;")   those that add or remove this text
    repo.log("--all", f"--find-object={blob}")                those that add or remove this file
    repo.blame("lib/a.c", "v1.1", lines=range(10, 20))        the commit that wrote each line

The caller chooses commits in git's own words. This class chooses the format, and reads it.

GitPython runs the commands. Its `Repo` and `Commit` objects are not used, since they take only
SHA-1 names and drop git's reason for a failure.
"""

import os
import re
import subprocess
import threading
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from freeze_tool.git.command import REPOSITORY_VARIABLES, YES_OR_NO, GitError, answered, reason
from freeze_tool.git.commit import Author, Commit
from freeze_tool.support import limits, tools
from freeze_tool.support.text import decode, encode, one_line

# A partial clone fetches what it lacks as soon as it is read. The first setting stops that. A git
# from before May 2024 does not know it, and is left with no protocol to fetch by.
NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}

_SETTINGS = (
    "color.ui=never",
    "core.quotePath=false",
    "diff.suppressBlankEmpty=false",
    "log.showSignature=false",
)
# Each of these options overrides a setting that would change what the log lists or shows.
_PLAIN_LOG = (
    *("--root", "--no-notes", "--no-follow", "--no-mailmap", "--encoding=UTF-8"),
    *("--no-renames", "--no-textconv", "--no-ext-diff", "--no-relative", f"-O{os.devnull}"),
)
_PLAIN_PATCH = ("--patch", "--no-prefix", "--diff-algorithm=myers", "--inter-hunk-context=0")
# An empty `--ignore-revs-file=` is not enough: git would still open the file that
# blame.ignoreRevsFile names, and fail in each repository that lacks it.
_PLAIN_BLAME = ("--incremental", "--root", "--no-textconv", "--no-ignore-revs-file")

# A commit stands between two NULs. No message holds one, and no line of a diff starts with one.
_FORMAT = "--format=%x00%H%n%P%n%an%n%ae%n%aI%n%B%x00"
_FORMATTED = re.compile(r"(?m)^\0([^\0]*)\0")
_BLAMED = re.compile(r"(?m)^(?:([0-9a-f]{40,64}) \d+ (\d+) (\d+)|boundary)$")


class Entry(NamedTuple):
    """A file in one of git's trees."""

    path: str
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


def is_bare(path: Path) -> bool:
    looks_like_one = (path / "HEAD").is_file() and (path / "objects").is_dir()
    return looks_like_one and not (path / ".git").exists()


def _parse_commit(text: str) -> Commit:
    name, parents, who, email, when, message = text.split("\n", 5)
    try:
        date = datetime.fromisoformat(when)
    except ValueError:
        date = datetime.fromtimestamp(0, UTC)  # as git itself shows a date that it cannot read
    author = Author(one_line(who), one_line(email), date)
    return Commit(name, tuple(parents.split()), author, message)


def _lines(names: Iterable[str]) -> str:
    return "".join(f"{name}\n" for name in names)


def _paths(listing: str) -> list[str]:
    return listing.split("\0")[:-1]


def _execute(words: Sequence[str], **options: Any) -> Any:
    """Hand a command to GitPython."""
    program = tools.require("git")
    try:
        import git  # This takes as long as reading a release, and a tarball never needs it.

        return git.Git().execute([program, *words], **options)
    except (ImportError, OSError) as error:
        # GitPython runs `git version` while it is imported.
        raise GitError(f"cannot run {program}", "Check that `git version` works.") from error


def _over_the_network(*words: str) -> None:
    """Run git with the user's own settings and terminal, as it may have to ask for a password."""
    status, _, stderr = _execute(words, with_extended_output=True, with_exceptions=False)
    if status:
        raise GitError(reason(stderr) or "git gave no reason")


def clone_bare(url: str, path: Path) -> None:
    _over_the_network("clone", "--bare", "--quiet", "--", url, str(path))


def fetch_into_bare(url: str, path: Path) -> None:
    """Bring a clone of freeze's own up to date. A user's repository is never fetched into."""
    quiet = ("-c", "gc.auto=0", "-c", "maintenance.auto=0")
    refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
    _over_the_network(f"--git-dir={path}", *quiet, "fetch", "--quiet", "--", url, *refs)


class Repository:
    """A checkout or a bare repository. Making one runs nothing."""

    def __init__(self, path: Path, *, replacements: bool = False) -> None:
        """With `replacements`, `git replace` counts, as where old history is grafted on."""
        self.path = path
        self._replacements = replacements
        self._blobs: dict[str, str] = {}
        self._blob_reader: Any = None
        self._blob_lock = threading.Lock()

    # Running git

    def _start(self, *words: str) -> Any:
        """Start git, and give GitPython's handle, which ends the process when it is dropped."""
        # GitPython can add to the environment that git inherits, but cannot take from it.
        for name in REPOSITORY_VARIABLES:
            os.environ.pop(name, None)
        env = {**NO_FETCHING, "GIT_OPTIONAL_LOCKS": "0"}
        settings = list(_SETTINGS)
        if is_bare(self.path):
            # This one was named, not stumbled upon. `--git-dir` says that too, but would also
            # skip git's check of the owner.
            settings.append("safe.bareRepository=all")
        if is_bare(self.path) or (self.path / ".git").exists():
            # Git passes over a damaged repository, and would answer for one that lies around it.
            env["GIT_CEILING_DIRECTORIES"] = str(self.path.resolve().parent)
        options = [word for setting in settings for word in ("-c", setting)]
        command = ["-C", str(self.path), *options, *words]
        return _execute(
            command, istream=subprocess.PIPE, as_process=True, env=env, start_new_session=True
        )

    def run(
        self, *words: str, stdin: bytes = b"", answers: Collection[int] = (0,), check: bool = True
    ) -> tools.Result:
        """Run any command, with the user's identity and keys.

        An exit code that is not among `answers` is a `GitError`. Without `check`, it is for the
        caller to tell a failure from an answer.
        """
        handle = self._start(*words)
        with tools.supervised(handle.proc) as process:
            stdout, stderr = process.communicate(stdin)
        result = tools.Result(process.returncode, stdout, stderr)
        if check and not answered(result, answers):
            raise self.failure(result.err)
        return result

    def git(self, *words: str, stdin: str = "", answers: Collection[int] = (0,)) -> str:
        """Give the output of a command that only reads. No path in it is taken for a pattern."""
        options = ["--literal-pathspecs"]
        if not self._replacements:
            options.append("--no-replace-objects")
        return self.run(*options, *words, stdin=encode(stdin), answers=answers).out

    def failure(self, stderr: str) -> GitError:
        """Word git's reason for not reading the repository, with the way out."""
        problem = f"git cannot read {self.path}: {reason(stderr) or 'it gave no reason'}"
        if exception := re.search(r"git config .*safe\.directory .*", stderr):
            return GitError(problem, f"If you trust its owner, run `{exception[0]}`.")
        promisors = r"^(remote\..*\.promisor|extensions\.partialclone)$"
        if self.run("config", "--get-regexp", promisors, check=False).out:
            return GitError(
                problem,
                "It is a partial clone, and freeze fetches nothing into your repository. "
                "Run `git fetch --refetch --no-filter` there, or give a full clone.",
            )
        return GitError(problem, "Check it with `git fsck`, or clone it again.")

    # The repository as a whole

    @cached_property
    def shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository").strip() == "true"

    @cached_property
    def object_format(self) -> str:
        """The hash by which it names objects: "sha1" or "sha256"."""
        return self.git("rev-parse", "--show-object-format").strip()

    def git_path(self, name: str) -> Path:
        """Find one of git's own files, which a worktree shares with its main repository."""
        return self.path / self.git("rev-parse", "--git-path", name).removesuffix("\n")

    def tag_names(self) -> list[str]:
        return self.git("for-each-ref", "--format=%(refname:strip=2)", "refs/tags").split()

    def tags_by_commit(self) -> dict[str, list[str]]:
        rows = self.git(
            "for-each-ref", "--format=%(refname:strip=2) %(objectname) %(*objectname)", "refs/tags"
        )
        found: dict[str, list[str]] = {}
        for tag, *objects in map(str.split, rows.splitlines()):
            found.setdefault(objects[-1], []).append(tag)
        return found

    def describe(self, commit: str) -> str:
        """Name a commit by the last tag before it, as in v1.2-14-g0123456789ab."""
        return self.git("describe", "--tags", "--always", "--abbrev=12", commit).strip()

    # Commits

    def hash_of(self, name: str) -> str | None:
        """Find the commit that a name stands for, or None if there is no such commit."""
        question = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        found = self.git(*question, answers=YES_OR_NO).strip()
        return found if found.isalnum() else None  # "^A" and "A..B" give more than a hash

    def _log(
        self, words: Sequence[str], paths: Iterable[str], stdin: str = ""
    ) -> list[tuple[Commit, str]]:
        """Give each commit with whatever git prints below it."""
        output = self.git("log", *_PLAIN_LOG, _FORMAT, *words, "--", *paths, stdin=stdin)
        pieces = _FORMATTED.split(output)[1:]
        return list(zip(map(_parse_commit, pieces[::2]), pieces[1::2], strict=True))

    def log(
        self,
        *selection: str,
        paths: Iterable[str] = (),
        changing: str | None = None,
        among: Sequence[str] | None = None,
    ) -> list[Commit]:
        """List the commits that `git log` selects for these revisions and options.

        With `changing`, list only those that add or remove that text. With `among`, look at those
        hashes alone, in their order, and walk no history.
        """
        words = ["--no-patch", *selection]
        if changing is not None:
            words.append(os.fsdecode(encode(f"-S{changing}")))  # byte for byte, in any locale
        if among is not None:
            if not among:
                return []  # git would look at HEAD instead
            words += ["--no-walk=unsorted", "--stdin"]
        return [commit for commit, _ in self._log(words, paths, _lines(among or ()))]

    def commit(self, name: str) -> Commit:
        (found,) = self.log(among=[name])
        return found

    def hashes(self, *selection: str, paths: Iterable[str] = ()) -> list[str]:
        """Select commits as `log` does, without reading their messages."""
        return self.git("rev-list", *selection, "--", *paths).split()

    def parents(self, *selection: str) -> dict[str, list[str]]:
        """Give the parents of each selected commit, with the oldest commit first."""
        rows = self.git("rev-list", "--reverse", "--parents", *selection, "--").splitlines()
        return {commit: parents for commit, *parents in map(str.split, rows)}

    def log_with_diffs(
        self, *selection: str, paths: Iterable[str], context: int, renames: bool = False
    ) -> list[tuple[Commit, str]]:
        """List commits with their diffs to `paths`. File names have no a/ or b/ before them."""
        words = [*_PLAIN_PATCH, f"--unified={context}", *selection]
        if renames:
            words.append("--find-renames")
        return self._log(words, paths)

    def log_with_files(
        self, *selection: str, paths: Iterable[str]
    ) -> list[tuple[Commit, list[str]]]:
        """List the commits to `paths`, each with all the files that it changes anywhere."""
        found = self._log(["--name-only", "--full-diff", *selection], paths)
        return [(commit, list(filter(None, names.split("\n")))) for commit, names in found]

    def changed_files(self, commit: str, paths: Iterable[str]) -> list[str]:
        """List the files that a commit changes; for a merge, those unlike every parent's."""
        listing = ("diff-tree", "-r", "-z", "-c", "--root", "--name-only", "--no-commit-id")
        return _paths(self.git(*listing, commit, "--", *paths))

    def every_change(self, paths: Iterable[str]) -> list[tuple[str, str, list[Entry]]]:
        """List the commits of all branches and tags: HEAD's first, and parents before children.

        Each comes with its first parent, and the files among `paths` that differ from that
        parent's. A file that is removed has the mode 000000.
        """
        others = ("--branches", "--tags", "--remotes")
        spans = [("HEAD",), (*others, "^HEAD")] if self.hash_of("HEAD") else [others]
        walked = (self.parents("--date-order", *span) for span in spans)
        pairs = [(commit, *parents[:1]) for some in walked for commit, parents in some.items()]
        listing = ("diff-tree", "--stdin", "-r", "-z", "--root", "--no-renames", "--no-abbrev")
        output = self.git(*listing, "--", *paths, stdin=_lines(map(" ".join, pairs)))
        changed: dict[str, list[Entry]] = {}
        fields, commit = iter(_paths(output)), ""
        for field in fields:
            if field.startswith(":"):
                _, mode, _, blob, _ = field.split()
                changed.setdefault(commit, []).append(Entry(next(fields), mode, blob))
            else:
                commit = field
        return [(name, "".join(parent), changed.get(name, [])) for name, *parent in pairs]

    def renames(self, revisions: str, paths: Iterable[str]) -> list[tuple[str, str]]:
        """List the old and the new path of each rename by a commit that adds or removes `paths`."""
        commits = self.log("--no-renames", "--diff-filter=AD", revisions, paths=paths)
        listing = ("diff-tree", "--stdin", "-r", "-z", "-M", "--diff-filter=R", "--name-status")
        stdin = _lines(commit.hash for commit in commits)
        fields = _paths(self.git(*listing, "--no-commit-id", stdin=stdin))
        return list(zip(fields[1::3], fields[2::3], strict=True))

    def has_edits_of_its_own(self, merge: str, paths: Iterable[str]) -> bool:
        """Tell whether a merge has a run of lines that is unlike every parent's."""
        listing = ("diff-tree", "--cc", "--no-textconv", "--no-ext-diff", "--no-commit-id")
        return "\n@@@" in self.git(*listing, merge, "--", *paths)

    def files_unlike(self, commit: str, paths: Iterable[str]) -> list[str]:
        """List the tracked files that the work tree has otherwise than a commit."""
        return _paths(self.git("diff", "--name-only", "--no-renames", "-z", commit, "--", *paths))

    def blame(
        self,
        path: str,
        revision: str | None = None,
        *,
        lines: Iterable[int] = (),
        ignoring: Iterable[str] = (),
        ignore_space: bool = False,
    ) -> dict[int, str]:
        """Give the hash of the commit that wrote each of `lines`, or each line of the file.

        For a range A..B, lines that A already had are left out. With no revision the work tree's
        file is read, and a line that is not committed has an empty hash. The commits in
        `ignoring` pass a line on to whichever wrote it before them.
        """
        words = [*_PLAIN_BLAME, *(f"--ignore-rev={commit}" for commit in ignoring)]
        words += [f"-L{line},{line}" for line in lines]
        if ignore_space:
            words.append("-w")
        if revision:
            words.append(revision)
        written: dict[int, str] = {}
        older, commit = set(), ""
        for name, first, size in _BLAMED.findall(self.git("blame", *words, "--", path)):
            if name:
                commit = name if name.strip("0") else ""
                written |= dict.fromkeys(range(int(first), int(first) + int(size)), commit)
            else:
                # Git says "boundary" once, below the first lines that it gives to such a commit.
                older.add(commit)
        return {line: commit for line, commit in written.items() if commit not in older}

    def merge_bases(self, one: str, other: str) -> list[str]:
        """List the last commits that two have in common, newest first."""
        return self.git("merge-base", "--all", one, other, answers=YES_OR_NO).split()

    def is_cut(self, commits: Iterable[str]) -> bool:
        """Tell whether a shallow clone hides the parents of any of these commits.

        Git ends a log where a shallow clone ends, and says nothing of it.
        """
        if not self.shallow:
            return False
        ends = set(self.git_path("shallow").read_text().split()).intersection(commits)
        # The first commit of all is listed too, if the depth just reaches it.
        headers = (self.git("cat-file", "commit", end).partition("\n\n")[0] for end in ends)
        return any("\nparent " in header for header in headers)

    # Files

    def entries(self, commit: str, paths: Iterable[str]) -> list[Entry]:
        """List the files that a commit has at or below `paths`."""
        found = []
        for row in _paths(self.git("ls-tree", "-rz", commit, "--", *paths)):
            about, _, path = row.partition("\t")
            mode, _, blob = about.split()
            found.append(Entry(path, mode, blob))
        return found

    def states(
        self, commits: Sequence[str], folders: Sequence[str]
    ) -> Iterable[tuple[list[str], list[Entry]]]:
        """Give each state of some folders once, with all the commits that have it."""
        roots = [folder.rstrip("/") for folder in folders]
        asked = _lines(f"{commit}:{root}" for commit in commits for root in roots)
        answers = self.git("cat-file", "--batch-check=%(objectname)", stdin=asked).split("\n")
        trees = ["" if answer.endswith(" missing") else answer for answer in answers[:-1]]
        if "" in trees:
            # "Missing" is also what git says of a tree that it cannot read. This walk fails then.
            walk = ("--quiet", "--objects", "--filter=blob:none", "--no-walk", "--stdin")
            self.git("rev-list", *walk, stdin=_lines(commits))
        by_state: dict[tuple[str, ...], list[str]] = {}
        for number, commit in enumerate(commits):
            state = tuple(trees[number * len(roots) : (number + 1) * len(roots)])
            by_state.setdefault(state, []).append(commit)
        return ((same, self.entries(same[0], folders)) for same in by_state.values())

    def require(self, files: Iterable[Entry]) -> None:
        """Stop before any work if these cannot be read, so that no commit is blamed for it."""
        paths = {file.blob: file.path for file in files if file.is_file}
        for answer in self.git("cat-file", "--batch-check", stdin=_lines(paths)).splitlines():
            blob, kind, *_ = answer.split()
            if kind != "blob":
                raise self.failure(f"it lacks the content of {paths[blob]}")

    def read(self, file: Entry, *, keep: bool = True) -> str:
        """Give a file's content. One long-lived `git cat-file` serves all such calls.

        Without `keep` it does not stay in memory, as suits a search through many.
        """
        with self._blob_lock:
            text = self._blobs.get(file.blob) or decode(self._read_blob(file))
            if keep:
                self._blobs[file.blob] = text
            return text

    def stop_reading(self) -> None:
        """End that process before a fork, as two cannot share it. The next read starts another."""
        with self._blob_lock:
            self._blob_reader = None

    def _read_blob(self, file: Entry) -> bytes:
        # Only a process whose last answer was read to its end is used again.
        reader, self._blob_reader = self._blob_reader, None
        if reader is None:
            reader = self._start("--no-replace-objects", "cat-file", "--batch")
        with suppress(BrokenPipeError):
            reader.stdin.write(f"{file.blob}\n".encode())
            reader.stdin.flush()
        header = reader.stdout.readline().split()
        if header[1:2] == [b"blob"]:
            size = int(header[2])
            limits.check_size(f"{file.path} in {self.path}", size)
            data: bytes = reader.stdout.read(size + 1)  # a line feed follows the content
            if len(data) == size + 1:
                self._blob_reader = reader
                return data[:size]
        stderr = decode(reader.communicate()[1])
        raise self.failure(f"{stderr}\nerror: it lacks the content of {file.path}")
