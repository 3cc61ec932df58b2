"""What a module that was built against the library relies on: signatures and layouts.

libclang reads both copies against the stand-in headers, so every machine gives the same answer.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from freeze_tool.csource import groups, includes
from freeze_tool.csource.libclang import TARGETS, Unit
from freeze_tool.support import files
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree
from freeze_tool.wiring.exports import exports_in, without_exports
from freeze_tool.wiring.symbols import contained, standins

_RECORDS = ("STRUCT_DECL", "UNION_DECL")


def _declarator(kind: str, name: str) -> str:
    """`char *` and `p` give `char *p`, and `void (*)(int)` gives `void (*p)(int)`."""
    if "(*" in kind:
        return kind.replace(")", f" {name})", 1).replace("* ", "*", 1)
    element, bracket, sizes = kind.partition("[")
    return f"{element}{'' if element.endswith('*') else ' '}{name}{bracket}{sizes}"


class Signature(NamedTuple):
    canonical: str
    """The type without typedefs, so that renaming one is no change."""
    result: str
    parameters: Sequence[tuple[str, str]]
    """Each one's type and name."""
    is_variadic: bool
    place: tuple[str, int]

    def head(self, name: str) -> str:
        declared = [_declarator(*parameter) for parameter in self.parameters]
        if self.is_variadic:
            declared.append("...")
        return _declarator(self.result, f"{name}({', '.join(declared) or 'void'})")


class Layout(NamedTuple):
    size: int
    members: Mapping[str, tuple[int, str]]
    """Each one's offset in bits, and its type."""
    place: tuple[str, int]


@dataclass(frozen=True)
class Interface:
    functions: dict[str, Signature] = field(default_factory=dict)
    structures: dict[str, Layout] = field(default_factory=dict)
    """Those of the public headers."""
    aliases: dict[str, str] = field(default_factory=dict)
    """The structure or enumeration that each typedef, or macro for one, stands for."""


def _signature(unit: Unit, cursor: Any) -> Signature:
    parameters = [
        (argument.type.spelling, argument.spelling or f"arg{number}")
        for number, argument in enumerate(cursor.get_arguments(), 1)
    ]
    kind = cursor.type.get_canonical()
    is_variadic = kind.kind.name == "FUNCTIONPROTO" and kind.is_function_variadic()
    place = unit.place(cursor.location)
    return Signature(kind.spelling, cursor.result_type.spelling, parameters, is_variadic, place)


def _members(
    record: Any, prefix: str = "", start: int = 0
) -> Iterator[tuple[str, tuple[int, str]]]:
    for member in record.get_fields():
        kind, offset = member.type.get_canonical(), start + member.get_field_offsetof()
        # clang names a type that has no name by its file and line, which say nothing of a layout.
        is_unnamed = "(unnamed " in kind.spelling or "(anonymous " in kind.spelling
        name = prefix + member.spelling if member.spelling.isidentifier() else prefix.rstrip(".")
        if is_unnamed and kind.kind.name == "RECORD":
            yield from _members(kind, f"{name}." if name else "", offset)
        else:
            width = f":{member.get_bitfield_width()}" if member.is_bitfield() else ""
            yield (
                name,
                (offset, f"{kind.get_size()} bytes" if is_unnamed else kind.spelling + width),
            )


def read_interface(tree: Tree, sources: Sequence[str]) -> Interface:
    """Of all that these files declare or include."""
    found = Interface()
    visible = includes.closure(tree, sources)
    with files.scratch() as root:
        safe = {path: contained(path, without_exports(tree[path]), tree) for path in visible}
        files.write_tree(root, {**standins(), **safe})
        flags = [*TARGETS[0].flags, "-ffreestanding", "-D__KERNEL__", "-xc"]
        flags += [f"-I{root}/{folder}" for folder in ("include", "standin")]
        for unit in (Unit(root, path, flags) for path in sources):
            for cursor in unit.parsed.cursor.get_children():
                if cursor.kind.name == "FUNCTION_DECL":
                    found.functions.setdefault(cursor.spelling, _signature(unit, cursor))
                elif cursor.kind.name == "TYPEDEF_DECL":
                    kind = cursor.underlying_typedef_type.get_canonical()
                    if kind.kind.name in ("RECORD", "ENUM"):
                        found.aliases[cursor.spelling] = kind.spelling
                elif cursor.kind.name in _RECORDS and cursor.is_definition():
                    place, kind = unit.place(cursor.location), cursor.type
                    if place[0].startswith("include/") and "(" not in kind.spelling:
                        layout = Layout(kind.get_size(), dict(_members(kind)), place)
                        found.structures.setdefault(kind.spelling, layout)
    for macro in (macro for path in visible for macro in groups.definitions(tree[path])):
        if macro.body in found.aliases:
            found.aliases[macro.name] = found.aliases[macro.body]
    return found


def _of_library(tree: Tree) -> Interface:
    exporting = [path for path in sorted(tree) if path.endswith(".c") and exports_in(tree[path])]
    seen = includes.closure(tree, exporting)
    public = [path for path in sorted(tree) if path.startswith("include/") and path not in seen]
    return read_interface(tree, [*exporting, *public])


def _renaming(old: Interface, new: Interface) -> Callable[[str], str]:
    """Spells an old type in the new names. A typedef that both have shows what became of one."""
    names = {kind: new.aliases[name] for name, kind in old.aliases.items() if name in new.aliases}
    word = re.compile(r"(?:(?:struct|union|enum) )?\w+")
    return lambda kind: word.sub(lambda found: names.get(found[0], found[0]), kind)


def _how_it_differs(old: Layout, new: Layout, renamed: Callable[[str], str]) -> str:
    shared = [name for name in old.members if name in new.members]
    verbs = {
        "loses": [name for name in old.members if name not in new.members],
        "gains": [name for name in new.members if name not in old.members],
        "moves": [name for name in shared if old.members[name][0] != new.members[name][0]],
        "retypes": [
            name for name in shared if renamed(old.members[name][1]) != new.members[name][1]
        ],
    }
    parts = [f"goes from {old.size} to {new.size} bytes"] if old.size != new.size else []
    parts += [f"{verb} {', '.join(names)}" for verb, names in verbs.items() if names]
    return "; ".join(parts)


def changes(before: Tree, after: Tree) -> Iterator[Finding]:
    """Warnings for the exported functions and public structures that are not as they were."""
    old, new = _of_library(before), _of_library(after)
    renamed = _renaming(old, new)
    exported = {export.symbol for text in before.values() for export in exports_in(text)}
    for name in sorted(exported & old.functions.keys() & new.functions.keys()):
        was, now = old.functions[name], new.functions[name]
        if renamed(was.canonical) != now.canonical:
            heads = was.head(name), now.head(name)
            # Only a typedef changed, which the heads would not show.
            if heads[0] == heads[1]:
                heads = was.canonical, now.canonical
            message = f"{name} was `{heads[0]}`, and is `{heads[1]}`"
            yield Finding("signature", message, *now.place, severity="warning")
    for name, layout in sorted(old.structures.items()):
        successor = new.structures.get(renamed(name))
        if successor is None:
            message = f"{name} is no longer in the public headers"
            yield Finding("layout", message, layout.place[0], severity="warning")
        elif how := _how_it_differs(layout, successor, renamed):
            yield Finding("layout", f"{name} {how}", *successor.place, severity="warning")
