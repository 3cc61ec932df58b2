"""A `Document` is a file on its way through the passes, with a ledger of what they did to it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from freeze_tool.origins import Origin
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import line_at, splice, tidy


class TextChange(NamedTuple):
    """What a pass asks for: `text` in place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: str
    rules: tuple[str, ...]


class LedgerEntry(NamedTuple):
    """One entry of the ledger. `line` counts in the file as it was before any pass."""

    line: int
    rules: tuple[str, ...]
    old: str
    new: str


@dataclass(frozen=True, eq=False)
class Document:
    """Equal only to itself, so that each pass can remember its result for one it has seen."""

    source: str
    """The path by which findings name it."""
    original: str
    text: str
    # The origins are kept as two columns, which a pass can slice without making an object a line.
    source_lines: tuple[int, ...]
    """For each line of `text`, the line of `original` that it came from."""
    line_rules: tuple[tuple[str, ...], ...]
    """For each line of `text`, the ids of the rules that wrote or rewrote it."""
    edits: tuple[LedgerEntry, ...] = ()

    @staticmethod
    @lru_cache(maxsize=512)
    def of(source: str, text: str) -> "Document":
        text = tidy(text)
        lines = text.count("\n") + 1
        return Document(source, text, text, tuple(range(1, lines + 1)), ((),) * lines)

    def changed(self, changes: Iterable[TextChange]) -> "Document":
        ordered = sorted(changes)
        if not ordered:
            return self
        text, old_rules = self.text, list(self.line_rules)
        lines: list[int] = []
        rules: list[tuple[str, ...]] = []
        edits = list(self.edits)
        done = offset = 0
        for start, end, new, because in ordered:
            first = done + text.count("\n", offset, start)
            last = first + text.count("\n", start, end)
            lines += self.source_lines[done:first]
            rules += old_rules[done:first]
            for index in range(new.count("\n")):
                lines.append(self.source_lines[min(first + index, max(first, last - 1))])
                rules.append(because)
            ends_line = (new or text[start - 1 : start])[-1:] in ("", "\n")
            if not (ends_line and text[end - 1 : end] in ("", "\n")):
                old_rules[last] = tuple(dict.fromkeys(old_rules[last] + because))
            edits.append(LedgerEntry(self.source_lines[first], because, text[start:end], new))
            done, offset = last, end
        return replace(
            self,
            text=splice(text, [change[:3] for change in ordered]),
            source_lines=(*lines, *self.source_lines[done:]),
            line_rules=(*rules, *old_rules[done:]),
            edits=tuple(edits),
        )

    def source_line(self, line: int) -> int:
        return self.source_lines[min(line, len(self.source_lines)) - 1] if line else 0

    def origin(self, line: int) -> Origin:
        """Say where a line of `text` came from."""
        return Origin(self.source, self.source_line(line), self.line_rules[line - 1])

    def finding(
        self,
        kind: str,
        offset: int,
        message: str,
        hint: str,
        severity: Literal["error", "warning"] = "error",
    ) -> Finding:
        line = self.source_line(line_at(self.text, offset))
        return Finding(kind, message, self.source, line, hint, severity)
