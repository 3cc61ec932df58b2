"""The kernel commit behind a change, where the tree has history."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from freeze_tool.audit.excerpt import excerpt
from freeze_tool.audit.model import Change, Edit, KernelCommit
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.provenance import MARK
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import gitenv, tools
from freeze_tool.support.text import Tree

UNCOMMITTED = KernelCommit("", "not committed yet", "", "", 0, "")
_NO_COMMIT = "0"
"""Blame names a line that is not committed by a hash of zeros."""


def _squeezed(line: str) -> str:
    return "".join(line.split())


class History:
    def __init__(self, tree: KernelTree, copy: Tree, rules: Recipe) -> None:
        self.tree, self.copy = tree, copy
        self.paths = [rules.lib.folder, *(p for p in copy if not p.startswith(rules.lib.folder))]

    def _git(self, *words: str) -> str:
        return gitenv.in_repository(self.tree.root, "--literal-pathspecs", *words).out

    @cached_property
    def commits(self) -> dict[str, KernelCommit]:
        """Those to the library, newest first. One without a parent changed nothing: it began."""
        shape = "--format=%H%x00%P%x00%s%x00%an%x00%ae%x00%at%x00%b"
        fields = self._git(
            "log", "-z", "--no-patch", "--no-merges", shape, "--", *self.paths
        ).split("\0")
        rows = (fields[at : at + 7] for at in range(0, len(fields) - 6, 7))
        return {
            commit: KernelCommit(commit, subject, author, email, int(time or 0), body)
            for commit, parents, subject, author, email, time, body in rows
            if parents
        }

    @cached_property
    def _imports(self) -> list[str]:
        """They carry the kernel's changes along, and are never their source."""
        return [commit.hash for commit in self.commits.values() if MARK in commit.body]

    def _blame(self, path: str, lines: Sequence[int]) -> list[str]:
        if not self._git("ls-tree", "HEAD", "--", path):
            return [_NO_COMMIT]  # blame fails on a file that was never committed
        ignored = [f"--ignore-rev={commit}" for commit in self._imports]
        words = ["blame", "-w", "--incremental", "--no-textconv", "--ignore-revs-file=", *ignored]
        output = self._git(*words, *(f"-L{line},{line}" for line in lines), "--", path)
        return re.findall(r"(?m)^([0-9a-f]{40,64}) \d+ \d+ \d+$", output)

    def _behind(self, edit: Edit) -> list[str]:
        signed = excerpt(edit.old, edit.new)
        added = {_squeezed(line[1:]) for line in signed if line[0] == "+"}
        there = self.copy.get(edit.path, "").split("\n")
        if not edit.line and edit.key is None:
            kind = "--diff-filter=A" if edit.new else "--diff-filter=D"
            return self._git(
                "log", "-1", "--no-patch", "--format=%H", kind, "--", edit.path
            ).split()
        if added:
            span = range(edit.line, min(len(there), edit.line + edit.new.count("\n") + 1))
            lines = [n for n in span if _squeezed(there[n - 1]) in added]
            # A brace may be matched with any other, so it speaks only if nothing else does.
            telling = [n for n in lines if re.search(r"\w", there[n - 1])]
            return self._blame(edit.path, telling or lines or [max(1, edit.line)])
        longest = max((line[1:].strip() for line in signed), key=len, default="")
        search = (
            "log",
            "--no-patch",
            "--no-merges",
            "--no-textconv",
            "--format=%H",
            gitenv.pickaxe(longest),
        )
        found = self._git(*search, "--", edit.path).split() if longest else []
        return [commit for commit in found if commit not in self._imports][:1]

    def _attributed(self, change: Change) -> Change:
        hashes = {commit for edit in change.edits for commit in self._behind(edit)}
        found = [c for c in self.commits.values() if c.hash in hashes - {*self._imports}]
        if any(not commit.strip(_NO_COMMIT) for commit in hashes):
            found.insert(0, UNCOMMITTED)
        return replace(change, commits=tuple(found))

    def attribute(self, changes: Sequence[Change]) -> list[Change]:
        if not self.tree.has_history:
            return list(changes)
        self._imports  # noqa: B018 (read the log once, before the threads do)
        return tools.in_parallel(self._attributed, changes)

    def since_arrival(self, header: str) -> list[tuple[KernelCommit, list[str]]]:
        """Each commit after the one that brought the copy, with the library's files in it."""
        if not self.tree.has_history:
            return []
        added = self._git(
            "log", "--no-patch", "--format=%H", "--diff-filter=A", "--", header
        ).split()
        listing = ("diff-tree", "-r", "-z", "--name-only", "--no-commit-id")
        return [
            (commit, self._git(*listing, commit.hash, "--", *self.paths).split("\0")[:-1])
            for commit in self.commits.values()
            if commit.hash not in added[-1:]
        ]
