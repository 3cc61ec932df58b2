"""Run the pinned clang-format, and check that it changed no token."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from freeze_tool.csource import lexer
from freeze_tool.support import cache, files, linediff, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import encode, split_lines

# Whatever the style says, these would reorder or split tokens, or rewrite comments.
_FORCED = {"SortIncludes": "false", "BreakStringLiterals": "false", "ReflowComments": "false"}


def executable() -> Path:
    """Find the program inside the pinned wheel. One from PATH is never used."""
    spec = find_spec("clang_format")
    if spec is None or spec.origin is None:
        raise FreezeError("the clang-format package is missing", "Reinstall freeze with pip.")
    return Path(spec.origin).parent / "data/bin/clang-format"


def _restrained(style: str) -> str:
    names = "|".join(_FORCED)
    kept = re.sub(rf"(?m)^(?:(?:{names})\s*:.*|\.\.\.\s*)$", "", style)
    return kept + "\n" + "".join(f"{name}: {value}\n" for name, value in _FORCED.items())


def _run(path: str, text: str, style: str, flags: list[str]) -> str:
    key = cache.digest(text, style, *flags)
    return cache.remember("format", key, lambda: _clang_format(path, text, style, flags))


def _clang_format(path: str, text: str, style: str, flags: list[str]) -> str:
    with files.scratch() as folder:
        (folder / "style").write_bytes(encode(_restrained(style)))
        argv = [str(executable()), f"--style=file:{folder}/style", "--assume-filename=a.c"]
        result = tools.run([*argv, "--Wno-error=unknown", *flags], stdin=encode(text))
    if result.status:
        raise FreezeError(
            f"clang-format failed on {path}: {result.err.strip()}",
            "Fix the tree's .clang-format, or pass --format none.",
        )
    if lexer.program(result.out) != lexer.program(text):
        raise FreezeError(
            f"clang-format would change the tokens of {path}, not only their layout",
            "Remove options that insert or move tokens from .clang-format, or pass --format none.",
        )
    return result.out


def format_file(path: str, text: str, style: str) -> str:
    """Lay out a whole file by `style`, which is the content of a `.clang-format`."""
    return _run(path, text, style, [])


def format_lines(path: str, text: str, style: str, lines: Sequence[int]) -> str:
    """Lay out the statements on these lines (from 1), and leave the rest byte for byte."""
    if not lines:
        return text
    wanted = set(lines)
    flags = [f"--lines={line}:{line}" for line in sorted(wanted)]
    old, new = split_lines(text), split_lines(_run(path, text, style, flags))
    result = list(old)
    for hunk in reversed(linediff.hunks(old, new)):
        if wanted.intersection(range(hunk.start + 1, max(hunk.end, hunk.start + 1) + 1)):
            result[hunk.start : hunk.end] = new[hunk.new_start : hunk.new_end]
    narrowed = "".join(result)
    return narrowed if lexer.program(narrowed) == lexer.program(text) else "".join(new)
