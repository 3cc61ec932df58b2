"""Running the tree's compiler, with kbuild's flags, on files that are not in the tree."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.judge.prepare import SOURCE, Prepared
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import files, tools
from freeze_tool.support.errors import FreezeError

_FOREIGN_PATHS = dict.fromkeys(("CPATH", "C_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "GCC_COLORS"))


def _mirror(tree: KernelTree, top: Path) -> None:
    """Write the tree's pending changes, and link to everything else.

    Only a compiler that writes nothing runs here, so the links cannot harm the tree.
    """
    files.write_tree(top, {path: text for path, text in tree.changes.items() if text is not None})
    changed = {parent for path in tree.changes for parent in Path(path).parents}
    for folder in {Path(), *changed}:
        if not (tree.root / folder).is_dir():
            continue
        (top / folder).mkdir(parents=True, exist_ok=True)
        taken = set(os.listdir(top / folder))
        for name in os.listdir(tree.root / folder):
            path = posixpath.normpath(f"{folder}/{name}")
            # A build in the tree itself leaves these behind, for another configuration.
            is_output = name in ("generated", "config") and folder.name == "include"
            if name not in taken and path not in tree.changes and not is_output:
                os.symlink(f"{tree.root}/{path}", f"{top}/{path}")


@dataclass(frozen=True)
class Compiler:
    prepared: Prepared
    source: Path
    build: Path

    def run(self, path: str, *flags: str, text: str | None = None) -> tools.Result:
        """Run the command for `path` on that file, or on `text` in its place."""
        top = str(self.source)
        command = [word.replace(SOURCE, top) for word in self.prepared.commands[path]]
        source: Sequence[str] = [f"{top}/{path}"] if text is None else ["-xc", "-"]
        stdin = (text or "").encode()
        result = tools.run(
            [*command, *flags, *source], cwd=self.build, env=_FOREIGN_PATHS, stdin=stdin
        )
        if result.status < 0:
            raise FreezeError(f"{command[0]} was killed on {path}", "Free some memory.")
        return result


@contextmanager
def compiler_for(tree: KernelTree, prepared: Prepared) -> Iterator[Compiler]:
    with files.scratch() as root:
        compiler = Compiler(prepared, root / "linux", root / "build")
        compiler.build.mkdir()
        files.write_tree(compiler.build, prepared.generated)
        # Each folder that could hold a stale generated/ must be one of the mirror's own.
        folders = {path.partition("generated/")[0] for path in prepared.generated}
        _mirror(tree.overlaid({f"{folder}.freeze": "" for folder in folders}), compiler.source)
        yield compiler
