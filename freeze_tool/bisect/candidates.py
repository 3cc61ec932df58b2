"""Importing one upstream commit into the tree, with the kernel's own changes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from freeze_tool.kernel.probe import probe
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.base import closest, find_base, header_path
from freeze_tool.merge.normalise import read_copy
from freeze_tool.pipeline.options import Options
from freeze_tool.pipeline.update import plan_update
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import cache, gitenv, tools
from freeze_tool.support.errors import FreezeError, Refusal
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.resources import shipped
from freeze_tool.support.text import Changes
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Snapshot, Source


@dataclass(frozen=True)
class Unimportable:
    reason: str


def _reason(error: FreezeError) -> str:
    findings = error.findings if isinstance(error, Refusal) else ()
    errors = [finding for finding in findings if finding.severity == "error"]
    if not errors:
        return error.message
    place = ":".join(str(part) for part in (errors[0].path, errors[0].line) if part)
    more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    return ": ".join(filter(None, [place, errors[0].message.splitlines()[0] + more]))


def _own_digest() -> str:
    """Of all the code and data that decide what an import gives."""
    folders = (shipped("templates"), shipped("rules"), shipped("cocci"))
    data = sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())
    return cache.digest(cache.code_digest("."), *map(Path.read_bytes, data))


def settle_base(
    tree: KernelTree,
    sources: Sequence[Source],
    rules: Recipe,
    given: str | None,
    ends: Sequence[Snapshot],
) -> Snapshot | None:
    """What the tree's copy came from. None for a tree from before the wrapper API.

    A version number cannot tell a release from the commits after it. If the tree has already
    taken an end of the range, the commits up to there must not pass for the kernel's own changes.
    """
    if not tree.exists(header_path(rules)):
        return None
    copy, tailored = read_copy(tree, rules), probe(tree, rules).tailor(rules)
    base = find_base(tree, copy, sources, tailored, given)
    rivals = [end for end in ends if end.version == base.tree_version]
    rivals = [end for end in rivals if end.digest(rules) != base.snapshot.digest(rules)]
    if base.how != "version" or not rivals:
        return base.snapshot
    return closest([base.snapshot, *rivals], copy, tailored)


@dataclass(frozen=True)
class Importer:
    tree: KernelTree
    source: GitSource
    base_source: Source | None
    rules: Recipe
    options: Options
    identity: str
    """A key for all but the commit that an import depends on."""
    progress: Progress = silent

    @classmethod
    def of(
        cls,
        tree: KernelTree,
        tree_digest: str,
        sources: tuple[GitSource, Source | None],
        rules: Recipe,
        options: Options,
        base: Snapshot | None,
        progress: Progress,
    ) -> "Importer":
        """Cleanups and formatting are left out, as they are the same for every commit."""
        options = replace(options, allow_downgrade=True, cleanups=False, format="none")
        options = replace(options, base=base.name if base else None)
        origin = (base.commit, base.digest(rules)) if base else ()
        parts = (tree_digest, rules.digest, repr(options), *origin, *sources[0].tags())
        return cls(tree, *sources, rules, options, cache.digest(_own_digest(), *parts), progress)

    def changes(self, commit: str) -> Changes:
        """Raises what `freeze import` would."""
        key = cache.digest(self.identity, commit)
        if (known := cache.load("candidates", key)) is not None:
            return dict(json.loads(known))
        release = self.source.at_commit(commit)
        self.progress(f"importing {release.name}")
        inputs = (self.tree, self.source, release, self.rules, self.options, self.base_source)
        changes = dict(plan_update(*inputs).changes)
        cache.store("candidates", key, json.dumps(changes).encode())
        return changes

    def attempt(self, commit: str) -> Changes | Unimportable:
        try:
            return self.changes(commit)
        except (tools.MissingTool, gitenv.GitError):
            raise
        except FreezeError as error:
            return Unimportable(_reason(error))
