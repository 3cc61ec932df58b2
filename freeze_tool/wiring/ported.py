"""Keep the exports of a hand port, by name and kind, in the files that replace it."""

from collections.abc import Iterator

from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, line_at, splice
from freeze_tool.wiring.exports import exports_in


def with_kinds_of(port: Tree, text: str) -> str:
    """Spell each export in `text` as the port spells it."""
    old = {each.symbol: each.statement for code in port.values() for each in exports_in(code)}
    edits = [
        (each.start, each.start + len(each.statement), old[each.symbol])
        for each in exports_in(text)
        if each.symbol in old
    ]
    return splice(text, edits)


def lost_exports(port: Tree, files: Tree) -> Iterator[Finding]:
    kept = {each.symbol for text in files.values() for each in exports_in(text)}
    for path, text in port.items():
        for each in exports_in(text):
            if each.symbol not in kept:
                yield Finding(
                    "no-equivalent",
                    f"{each.symbol} is exported by the old copy, and the new one would lack it",
                    path,
                    line_at(text, each.start),
                    "Take it out for the import, and add it to the new file afterwards.",
                )
