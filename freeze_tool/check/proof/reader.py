"""Every declaration of a module, as libclang understands it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from freeze_tool.csource import libclang
from freeze_tool.support import cache, files
from freeze_tool.support.text import Tree

_FLAGS = (
    "-ffreestanding",
    "-D__KERNEL__",
    "-w",
    "-D__LINE__=0",
    '-D__FILE__=""',
    "-Werror=implicit-function-declaration",
)
# String literals come first in each, so that nothing inside one is touched.
STRING = r'"(?:[^"\\\n]|\\.)*"'
_ATTRIBUTE = r'__attribute__\(\((?:visibility\("\w+"\)|unused|gnu_inline)\)\)'
_IDLE = re.compile(
    rf"({STRING})"
    rf"| {_ATTRIBUTE}|{_ATTRIBUTE} ?"
    r"|(?<=\n) *(?:__attribute__\(\(fallthrough\)\) *)?;\n"
    r"|__builtin_(?=mem(?:cpy|move|set|cmp)\()"
    r"| at [^\n]*?:\d+:\d+(?=\))"
)
_RECORDS = ("STRUCT_DECL", "UNION_DECL")


class Entity(NamedTuple):
    name: str
    path: str
    line: int
    text: str
    """Macros expanded, and without what cannot change the meaning."""
    is_definition: bool


@dataclass(frozen=True)
class Reading:
    entities: list[Entity]
    errors: list[libclang.Diagnostic]


def _parse(root: Path, main: str, flags: Sequence[str]) -> Reading:
    unit = libclang.Unit(root, main, flags)
    entities = []
    for cursor in unit.parsed.cursor.get_children():
        text = _IDLE.sub(r"\1", libclang.pretty(cursor))
        name = cursor.spelling
        if text.startswith(("struct", "union")) and cursor.kind.name in _RECORDS:
            text += f" /* {cursor.type.get_size()} bytes */"  # #pragma pack is not printed
        name = name if name.isidentifier() else "an unnamed declaration"
        entities.append(Entity(name, *unit.place(cursor.location), text, "{" in text))
    return Reading(entities, [item for item in unit.diagnostics() if item.is_error])


def _read(root: Path, sources: Sequence[str], flags: Sequence[str]) -> Reading:
    flags = [*_FLAGS, *flags, f"-I{root}/include", f"-I{root}/standin"]
    flags += ["-include", f"{root}/standin/linux/compiler.h"]
    files.write_tree(root, {"unit.c": "".join(f'#include "{path}"\n' for path in sources)})
    whole = _parse(root, "unit.c", flags)
    if not whole.errors or len(sources) == 1:
        return whole
    # One unit is several times quicker, but two files may each have a static of one name.
    parts = [_parse(root, path, flags) for path in sources]
    return Reading(
        list(dict.fromkeys(entity for part in parts for entity in part.entities)),
        list(dict.fromkeys(error for part in parts for error in part.errors)),
    )


def read(tree: Tree, sources: Sequence[str], flags: Sequence[str]) -> Reading:
    with files.scratch() as root:
        files.write_tree(root, tree)
        return _read(root, sources, flags)


def visible(tree: Tree, sources: Sequence[str], units: Sequence[str]) -> Tree:
    """What `sources` could include: all but the other `units` and the harness."""
    hidden = set(units) - set(sources)
    return {p: text for p, text in tree.items() if p not in hidden and not p.startswith("check/")}


def key(*trees: Tree) -> str:
    """For a result that was read from these trees."""
    parts = (part for tree in trees for item in sorted(tree.items()) for part in item)
    return cache.digest(cache.code_digest("check/proof", "csource"), *parts)
