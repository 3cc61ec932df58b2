"""Cut a difference down to a few lines that are safe to quote in a report or a mail."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from freeze_tool.support import linediff
from freeze_tool.support.text import readable, split_lines


def excerpt(old: str, new: str) -> list[str]:
    """Give the lines that differ in more than white space, each with its + or - sign."""
    before, after = ([line for line in text.split("\n") if line.strip()] for text in (old, new))
    squeezed = (["".join(line.split()) for line in side] for side in (before, after))
    signed = []
    for hunk in linediff.hunks(*squeezed):
        signed += [("-", line) for line in before[hunk.start : hunk.end]]
        signed += [("+", line) for line in after[hunk.new_start : hunk.new_end]]
    flush = textwrap.dedent("\n".join(line.expandtabs() for _, line in signed)).split("\n")
    return [sign + line.rstrip() for (sign, _), line in zip(signed, flush, strict=False)]


def excerpts(old: str, new: str) -> Iterator[tuple[int, list[str]]]:
    """Give an excerpt of each place where two files differ, with its line in the new one."""
    before, after = split_lines(old), split_lines(new)
    for hunk in linediff.hunks(before, after):
        minus, plus = before[hunk.start : hunk.end], after[hunk.new_start : hunk.new_end]
        if lines := excerpt("".join(minus), "".join(plus)):
            yield min(hunk.new_start + 1, len(after)), lines


def _shortened(lines: list[str], limit: int | None) -> list[str]:
    """Keep about `limit` lines, with room for both the removed and the added ones."""
    if limit is None or len(lines) <= limit + 1:
        return lines
    added = [at for at, line in enumerate(lines) if line.startswith("+")]
    others = [at for at, line in enumerate(lines) if not line.startswith("+")]
    share = max(limit // 2, limit - len(added))
    chosen = sorted([*others[:share], *added[: limit - len(others[:share])]])
    return [*(lines[at] for at in chosen), f" [{len(lines) - limit} more lines]"]


def visible(text: str) -> str:
    """Spell out the characters that would hide or reorder code, as <U+202E> does."""
    text = readable(text)
    if text.replace("\t", " ").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\t" else f"<U+{ord(c):04X}>" for c in text)


def quoted(lines: Sequence[str], limit: int | None = None) -> list[str]:
    """Put a bar before each line, so that git and patch(1) do not take it for a diff.

    A `$` shows where trailing blanks end.
    """
    shown = (visible(line) for line in _shortened(list(lines), limit))
    return ["  | " + re.sub(r"(?<=.[ \t])$", "$", line) for line in shown]
