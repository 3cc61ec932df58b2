"""Treat files as text, without losing a byte.

Content is UTF-8 with surrogate escapes, so Latin-1 in a comment survives a round trip.
"""

from collections.abc import Iterable, Mapping

Tree = Mapping[str, str]
"""File contents by relative POSIX path. Never changed in place."""

Changes = Mapping[str, str | None]
"""New contents by path; None deletes the file."""

Splice = tuple[int, int, str]
"""Replace the characters from start up to end."""


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def readable(text: str) -> str:
    """Make text fit for display, by taking bytes that are not UTF-8 as Latin-1."""
    if text.isascii():
        return text
    return "".join(chr(ord(c) - 0xDC00) if "\udc80" <= c <= "\udcff" else c for c in text)


def one_line(text: str) -> str:
    """Make untrusted text safe for a header, a trailer or a list item."""
    return " ".join("".join(c if c.isprintable() else " " for c in readable(text)).split())


def tidy(text: str) -> str:
    """Undo what editors do: a byte-order mark, other line ends, a missing final newline.

    A lone CR ends a line for the compiler, so it must for freeze too.
    """
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text if not text or text.endswith("\n") else text + "\n"


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def is_c(path: str) -> bool:
    """Say whether a file is read as C. Any other is only lines of text."""
    return path.endswith((".c", ".h"))


def is_script(text: str | None) -> bool:
    """Say whether a new file is to be executable. The text decides, so all sources agree."""
    return text is not None and text.startswith("#!")


def only_c(files: Tree) -> Tree:
    return {path: text for path, text in files.items() if is_c(path)}


def split_lines(text: str) -> list[str]:
    """Split into lines that keep their ends. `str.splitlines` would also split at a form feed."""
    *whole, last = text.split("\n")
    lines = [line + "\n" for line in whole]
    return [*lines, last] if last else lines


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def splice(text: str, splices: Iterable[Splice]) -> str:
    """Make edits that do not overlap, given in any order."""
    pieces, done = [], 0
    for start, end, new in sorted(splices, key=lambda edit: edit[:2]):
        if start < done:
            raise ValueError(f"edits overlap on line {line_at(text, start)}")
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
