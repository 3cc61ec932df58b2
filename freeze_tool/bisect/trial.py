"""Try one upstream commit: import it into a scratch copy of the tree, and run the command."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from freeze_tool.git.command import GitError
from freeze_tool.kbuild.build import Running
from freeze_tool.kbuild.view import TreeSnapshot, View
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.diff import Diff, make_diff
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import cache, files, tools
from freeze_tool.support.errors import FreezeError, Refusal
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Changes, encode
from freeze_tool.update.options import Options
from freeze_tool.update.plan import plan_update
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Snapshot, Source
from freeze_tool.vendored.library import Vendored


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


@dataclass(frozen=True)
class Importer:
    tree: KernelTree
    source: GitSource
    base_source: Source | None
    recipe: Recipe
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
        recipe: Recipe,
        options: Options,
        base: Snapshot | None,
        progress: Progress,
    ) -> "Importer":
        """Make the importer for one search.

        Cleanups and formatting are left out, as they are the same for every commit.
        """
        options = replace(options, allow_downgrade=True, cleanups=False, format="none")
        options = replace(options, base=base.name if base else None)
        origin = (base.commit, base.digest(recipe)) if base else ()
        parts = (tree_digest, recipe.digest, repr(options), *origin, *sources[0].tags())
        return cls(tree, *sources, recipe, options, cache.digest(*parts), progress)

    def changes(self, commit: str) -> Changes:
        """Import a commit, and return the changed files. Raises what `freeze import` would."""

        def plan() -> Changes:
            release = self.source.at_commit(commit)
            self.progress(f"importing {release.name}")
            sources = [*filter(None, [self.base_source]), self.source]
            vendored = Vendored(self.tree, self.recipe, sources)
            return dict(plan_update(vendored, release, self.options).changes)

        return cache.remember("candidates", cache.digest(self.identity, commit), plan)

    def attempt(self, commit: str) -> Changes | Unimportable:
        try:
            return self.changes(commit)
        except (tools.MissingTool, GitError):
            raise
        except FreezeError as error:
            return Unimportable(_reason(error))


# Running the user's command.

# These would send a build in the view to the user's own output folder.
_UNSET = ("KBUILD_OUTPUT", "KCONFIG_CONFIG", "OLDPWD")


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    identity: str
    """Changes with the words, and with any script that they name."""

    @classmethod
    def of(cls, words: Sequence[str], tree: KernelTree) -> "Command":
        """Find the user's program, or refuse it.

        A relative program is the tree's if the tree has it, and else the current folder's.
        """
        program, *rest = words
        if program == "freeze":
            head = [sys.executable, "-P", "-m", "freeze_tool"]
        elif "/" not in program:
            head = [tools.find(program) or ""]
        elif not os.path.isabs(program) and tree.exists(os.path.normpath(program)):
            head = [program]
        else:
            head = [os.path.abspath(program)]
        if not os.path.isfile(tree.root / head[0]):
            raise FreezeError(
                f"cannot run {shlex.quote(program)}: there is no such program",
                "Check its path. For shell syntax, use sh -c '...'.",
            )
        if not os.access(tree.root / head[0], os.X_OK):
            raise FreezeError(
                f"cannot run {shlex.quote(program)}: it is not executable",
                "Use chmod +x, or put its interpreter before it.",
            )
        argv = (*head, *rest)
        stamps = [_stamp(tree.root / word) for word in argv]
        return cls(argv, cache.digest(*argv, *stamps))


def _stamp(path: Path) -> str:
    """The size and time of a program or a script, and "" for any other file.

    Only a program or a script counts: the command may well write to another file it names.
    """
    try:
        if path.is_file() and (os.access(path, os.X_OK) or path.suffix in (".sh", ".py", ".pl")):
            return f"{path.stat().st_size} {path.stat().st_mtime_ns}"
    except (OSError, ValueError):
        pass
    return ""


def without_logs(earlier: TreeSnapshot) -> TreeSnapshot:
    """A snapshot without the files that changed since `earlier`, such as this run's log."""
    now = TreeSnapshot.of(earlier.tree).entries
    kept = {path: entry for path, entry in now.items() if earlier.entries.get(path) == entry}
    sources = {path: now[path] for path in now.keys() - kept.keys() if path.endswith((".c", ".h"))}
    return TreeSnapshot(earlier.tree, kept | sources)


def difference(tree: KernelTree, old: Changes, new: Changes) -> Diff:
    """The diff from the tree with one set of changes to the tree with another."""
    after = tree.overlaid(new)
    return make_diff(tree.overlaid(old).read, {path: after.read(path) for path in {*old, *new}})


class ScratchTree:
    """A scratch copy of the tree, in which what the command builds stays for the next candidate."""

    def __init__(
        self,
        snapshot: TreeSnapshot,
        command: Command,
        variables: Mapping[str, str],
        output: int | IO[bytes],
        progress: Progress,
    ) -> None:
        """Prepare the copy. The command gets `variables`, besides those of the candidate."""
        self.variables = variables
        self.tree, self.command, self.output = snapshot.tree, command, output
        name = f"bisect-{cache.digest(str(self.tree.root))[:8]}"
        self.view = View(snapshot, name, keep_output=True, progress=progress)
        self._unpatched = View(snapshot, f"{name}-good", progress=progress)
        config = self.tree.root / ".config"
        self.config = files.read_text(config) if config.is_file() else None
        self._configured = False

    @contextmanager
    def _kernel(self, baseline: Changes) -> Iterator[Path]:
        if not baseline:
            yield self.tree.root
            return
        with self._unpatched.holding(baseline) as folder:
            yield folder

    def _configure(self, folder: Path) -> None:
        """Copy in the tree's `.config`, which a view leaves out with the build's output."""
        if self.config is not None and not self._configured:
            target = folder / ".config"
            if not target.is_file() or target.read_bytes() != encode(self.config):
                target.unlink(missing_ok=True)
                files.write_whole(target, self.config, durable=False)
        self._configured = True

    def run(self, commit: str, changes: Changes, baseline: Changes) -> int:
        """Run the command and return its status. The patch is made against `baseline`."""
        patch = self.view.home / "candidate.patch"
        running = Running(self.view.path, self.view.home / "running", f"FREEZE_PATCH={patch}")
        running.clear_up()
        with self.view.holding(changes) as folder, self._kernel(baseline) as kernel:
            self._configure(folder)
            files.write_whole(patch, difference(self.tree, baseline, changes).text, durable=False)
            env = {
                **dict.fromkeys(_UNSET),
                **self.variables,
                "FREEZE_BISECT": "1",
                "FREEZE_KERNEL": str(kernel),
                "FREEZE_PATCH": str(patch),
                "FREEZE_COMMIT": commit,
                "FREEZE_CACHE_DIR": str(cache.root()),
                "GIT_CEILING_DIRECTORIES": str(self.view.home),
                "LC_ALL": os.environ.get("LC_ALL"),
                "PWD": str(folder),
            }
            streams = {"stdout": self.output, "stderr": self.output}
            running.begin()
            with tools.spawn(self.command.argv, cwd=folder, env=env, **streams) as process:
                running.note(process.pid)
                status = process.wait()
            if 0 <= status < 128:
                running.end()
            return status
