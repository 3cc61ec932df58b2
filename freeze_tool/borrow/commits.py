"""The other kernel's commit behind a change, where that tree has history."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from freeze_tool.git.repository import Repository
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.provenance import MARK
from freeze_tool.support import gitenv


@dataclass
class Commits:
    tree: KernelTree
    paths: Sequence[str]
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def _repository(self) -> Repository:
        return Repository(self.tree.root, replacements=True)

    @cached_property
    def _candidates(self) -> list[str]:
        """A kernel's history is long, so it is walked once. Imports only carry changes along."""
        some = ("--min-parents=1", "--max-parents=1", "--invert-grep", f"--grep=^{MARK}:")
        return self._repository.hashes(*some, "HEAD", paths=self.paths)

    @cached_property
    def _uncommitted(self) -> list[str]:
        return self._repository.uncommitted_files(self.paths)

    def behind(self, path: str, old: str, new: str) -> str:
        """The latest commit to add or remove the change's longest line. Empty if none is known."""
        was, now = ({line.strip() for line in text.split("\n")} - {""} for text in (old, new))
        line = max(sorted(now - was or was - now), key=len, default="")
        if not (line and self._has_history) or self.warnings:
            return ""
        try:
            if path in self._uncommitted:
                return ""
            found = self._repository.log(among=self._candidates, paths=[path], changing=line)
        except gitenv.GitError as error:
            # A partial clone lacks old files. The changes can be taken without their commits.
            self.warnings.append(f"no commit is named for its changes, as {error.message}")
            return ""
        return f"commit {found[0]}" if found else ""

    @cached_property
    def _has_history(self) -> bool:
        return self.tree.has_history
