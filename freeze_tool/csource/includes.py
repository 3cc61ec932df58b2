"""Follow and edit `#include` lines."""

import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache

from freeze_tool.csource import lexer
from freeze_tool.csource.lexer import Directive
from freeze_tool.support.text import Splice, Tree

_KERNEL_HEADER = re.compile(r"<(?:linux|asm)(?:/\w[\w.+-]*)+>")


def is_kernel_header(header: str) -> bool:
    return bool(_KERNEL_HEADER.fullmatch(header))


def directives(text: str) -> list[Directive]:
    return [d for d in lexer.directives(text) if d.keyword in ("include", "include_next", "import")]


@lru_cache(maxsize=4096)
def target(path: str, header: str) -> str:
    """Give the path that `"header"` or `<header>` names, when the file `path` includes it."""
    folder = posixpath.dirname(path) if header.startswith('"') else "include"
    return posixpath.normpath(posixpath.join(folder, header[1:-1]))


def closure(tree: Tree, paths: Iterable[str]) -> list[str]:
    """List these files and all of `tree` that they could include, under any condition."""
    found = [path for path in paths if path in tree]
    seen = set(found)
    for path in found:
        for directive in directives(tree[path]):
            if (other := target(path, directive.argument)) in tree and other not in seen:
                seen.add(other)
                found.append(other)
    return found


def respelt(text: str, directive: Directive, header: str) -> Splice:
    """Give the edit that makes a directive include `header`. An empty one removes the line."""
    at = text.find(directive.argument, directive.start, directive.end)
    if not header or at < 0 or lexer.mask(text)[at] == " ":
        return directive.start, directive.end, f"#include {header}\n" if header else ""
    return at, at + len(directive.argument), header
