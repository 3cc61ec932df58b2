"""The other kernel's commit behind a change, where that tree has history."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.mail import one_line
from freeze_tool.patch.provenance import MARK
from freeze_tool.support import gitenv


@dataclass
class Commits:
    tree: KernelTree
    paths: Sequence[str]
    warnings: list[str] = field(default_factory=list)

    def _git(self, *words: str, stdin: str = "") -> str:
        root = self.tree.root
        return gitenv.in_repository(root, "--literal-pathspecs", *words, stdin=stdin.encode()).out

    @cached_property
    def _candidates(self) -> str:
        """A kernel's history is long, so it is walked once. Imports only carry changes along."""
        some = ("--min-parents=1", "--max-parents=1", "--invert-grep", f"--grep=^{MARK}:")
        return self._git("rev-list", *some, "HEAD", "--", *self.paths)

    @cached_property
    def _uncommitted(self) -> list[str]:
        return self._git("diff", "--name-only", "-z", "HEAD", "--", *self.paths).split("\0")

    def behind(self, path: str, old: str, new: str) -> str:
        """The latest commit to add or remove the change's longest line. Empty if none is known."""
        was, now = ({line.strip() for line in text.split("\n")} - {""} for text in (old, new))
        line = max(sorted(now - was or was - now), key=len, default="")
        if not (line and self._has_history) or self.warnings:
            return ""
        search = ("log", "--no-walk=unsorted", "--stdin", "--no-patch", "--no-textconv")
        try:
            if path in self._uncommitted or not self._candidates:
                return ""
            words = (*search, "--format=%H %s", gitenv.pickaxe(line), "--", path)
            latest = self._git(*words, stdin=self._candidates).partition("\n")[0]
        except gitenv.GitError as error:
            # A partial clone lacks old files. The changes can be taken without their commits.
            self.warnings.append(f"no commit is named for its changes, as {error.message}")
            return ""
        commit, _, subject = latest.partition(" ")
        return f'commit {commit[:12]} ("{one_line(subject)}")' if commit else ""

    @cached_property
    def _has_history(self) -> bool:
        return self.tree.has_history
