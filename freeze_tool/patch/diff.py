"""Make diffs with real git, with every setting that could vary fixed."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from freeze_tool.support import files, gitenv
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Changes, encode

Reader = Callable[[str], str | None]


@dataclass(frozen=True)
class Diff:
    text: str
    stat: str

    @property
    def totals(self) -> str:
        """Give the diffstat's summary, such as "2 files changed, 1 insertion(+)"."""
        return "".join(re.findall(r"(?m)^ (\d+ files? changed.*)", self.stat)[-1:])


def effective(read: Reader, changes: Changes) -> dict[str, str | None]:
    """Leave out the changes that would change nothing."""
    return {path: changes[path] for path in sorted(changes) if changes[path] != read(path)}


def make_diff(read: Reader, changes: Changes) -> Diff:
    """Make the diff that applies `changes` to the files that `read` gives."""
    changes = effective(read, changes)
    if not changes:
        return Diff("", "")
    stream = []
    for name, content in (("old", read), ("new", changes.__getitem__)):
        stream.append(f"commit refs/heads/{name}\ncommitter - <-> 0 +0000\ndata 0\n".encode())
        for path in changes:
            if "\n" in path or path.startswith('"'):
                raise FreezeError(f"cannot put the file name {path!r} into a patch", "Rename it.")
            if (text := content(path)) is not None:
                data = encode(text)
                stream += [b"M 100644 inline %s\ndata %d\n" % (encode(path), len(data)), data]
    with files.scratch() as folder:
        # Git 3 defaults to SHA-256, which would change the `index` lines, and it does not look
        # for a bare repository.
        gitenv.pristine(folder, "init", "-q", "--template=", "--object-format=sha1")
        load = ("-c", "core.compression=0", "-c", "fastimport.unpackLimit=0", "fast-import")
        gitenv.pristine(folder, *load, "--quiet", "--depth=0", stdin=b"".join(stream))
        output = gitenv.pristine(
            folder,
            *("diff-tree", "-r", "-p", "--text", "--no-renames", "--abbrev=12", "--stat=72"),
            *("--summary", "--diff-algorithm=myers", "--indent-heuristic", "old", "new"),
        ).out
    stat, _, text = output.partition("\n\n")
    return Diff(text, stat + "\n")
