"""Kconfig for callers that only compress.

ZSTD_isError() was inline. Its successor is in the zstd_decompress module, so they need that too.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from freeze_tool.kernel.tree import KernelTree

_ENTRY = re.compile(r"(?m)^(?=(?:menu)?config[ \t])")
_COMPRESS = re.compile(
    r"(?m)^([ \t]+)(?:select[ \t]+ZSTD_COMPRESS\b([^#\r\n]*?)[ \t]*(?:#[^\r\n]*)?"
    r"|depends on\b[^#\r\n\\]*\bZSTD_COMPRESS\b[^\r\n\\]*)(\r?\n)"
)


def _completed(entry: str) -> str:
    def add(line: re.Match[str]) -> str:
        condition = line[2] or ""
        present = re.findall(r"select[ \t]+ZSTD_DECOMPRESS\b([^#\r\n]*)", entry)
        if any(other.split() in ([], condition.split()) for other in present):
            return line[0]
        if re.search(r"depends on\b.*\bZSTD_DECOMPRESS\b", entry):
            return line[0]
        return f"{line[0]}{line[1]}select ZSTD_DECOMPRESS{condition}{line[3]}"

    return _COMPRESS.sub(add, entry)


def select_decompressor(tree: KernelTree, callers: Iterable[str]) -> dict[str, str]:
    """The Kconfig files, beside or above these callers, that have to change."""
    changes = {}
    for folder in {parent for path in callers for parent in PurePosixPath(path).parents}:
        found = {path.name for path in (tree.root / folder).glob("Kconfig*")} | {"Kconfig"}
        for path in (str(folder / name) for name in found):
            text = tree.read(path) or ""
            if (new := "".join(map(_completed, _ENTRY.split(text)))) != text:
                changes[path] = new
    return dict(sorted(changes.items()))
