"""Find the kernel commit behind each change, where the tree has history."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from freeze_tool.audit.excerpt import excerpt
from freeze_tool.audit.report import AuditedChange, AuditedEdit
from freeze_tool.git.commit import Author, Commit
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.provenance import MARK
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import tools
from freeze_tool.support.text import Tree

UNCOMMITTED = Commit("", (), Author("", "", datetime.fromtimestamp(0, UTC)), "not committed yet")


def _squeezed(line: str) -> str:
    return "".join(line.split())


class KernelHistory:
    def __init__(self, tree: KernelTree, copy: Tree, recipe: Recipe) -> None:
        self.tree, self.copy = tree, copy
        self.paths = [recipe.lib.folder, *(p for p in copy if not p.startswith(recipe.lib.folder))]
        self.repository = tree.repository

    @cached_property
    def commits(self) -> dict[str, Commit]:
        """The commits to the library, newest first, apart from the one that began the history."""
        found = self.repository.log("--no-merges", paths=self.paths)
        return {commit.hash: commit for commit in found if commit.parents}

    @cached_property
    def _imports(self) -> list[str]:
        """The imports by freeze. They carry the kernel's changes along, but never make one."""
        return [commit.hash for commit in self.commits.values() if MARK in commit.body]

    def _blame(self, path: str, lines: Sequence[int]) -> list[str]:
        if not self.repository.entries("HEAD", [path]):
            return [UNCOMMITTED.hash]  # blame fails on a file that was never committed
        found = self.repository.blame(path, lines=lines, ignoring=self._imports, ignore_space=True)
        return list(found.values())

    def _behind(self, edit: AuditedEdit) -> list[str]:
        signed = excerpt(edit.old, edit.new)
        added = {_squeezed(line[1:]) for line in signed if line[0] == "+"}
        there = self.copy.get(edit.path, "").split("\n")
        if not edit.line and edit.key is None:
            kind = "--diff-filter=A" if edit.new else "--diff-filter=D"
            return [commit.hash for commit in self.repository.log("-1", kind, paths=[edit.path])]
        if added:
            span = range(edit.line, min(len(there), edit.line + edit.new.count("\n") + 1))
            lines = [n for n in span if _squeezed(there[n - 1]) in added]
            # A brace may be matched with any other, so it speaks only if nothing else does.
            telling = [n for n in lines if re.search(r"\w", there[n - 1])]
            return self._blame(edit.path, telling or lines or [max(1, edit.line)])
        longest = max((line[1:].strip() for line in signed), key=len, default="")
        if not longest:
            return []
        found = self.repository.log("--no-merges", paths=[edit.path], changing=longest)
        return [commit.hash for commit in found if commit.hash not in self._imports][:1]

    def _attributed(self, change: AuditedChange) -> AuditedChange:
        hashes = {commit for edit in change.edits for commit in self._behind(edit)}
        found = [c for c in self.commits.values() if c.hash in hashes - {*self._imports}]
        if UNCOMMITTED.hash in hashes:
            found.insert(0, UNCOMMITTED)
        return replace(change, commits=tuple(found))

    def attribute(self, changes: Sequence[AuditedChange]) -> list[AuditedChange]:
        if not self.tree.has_history:
            return list(changes)
        self._imports  # noqa: B018 (read the log once, before the threads do)
        return tools.in_parallel(self._attributed, changes)

    def since_arrival(self, header: str) -> list[tuple[Commit, list[str]]]:
        """List each commit after the one that brought the copy, with its files of the library."""
        if not self.tree.has_history:
            return []
        added = self.repository.log("--diff-filter=A", paths=[header])
        return [
            (commit, self.repository.changed_files(commit.hash, self.paths))
            for commit in self.commits.values()
            if commit not in added[-1:]
        ]
