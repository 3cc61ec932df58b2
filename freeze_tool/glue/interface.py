"""Read the types that a module relies on when it is built against the library.

libclang reads both copies against the stand-in headers, so every machine gives the same answer.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from freeze_tool.csource import groups, includes
from freeze_tool.csource.libclang import TARGETS, Target, Unit
from freeze_tool.glue.exports import exports_in, without_exports
from freeze_tool.glue.symbols import contained, standins
from freeze_tool.support import files
from freeze_tool.support.text import Tree

Place = tuple[str, int]
_RECORDS = ("STRUCT_DECL", "UNION_DECL")


def _declarator(kind: str, name: str) -> str:
    """Put a name into a type: `char *` gives `char *p`, `void (*)()` gives `void (*p)()`."""
    if "(*" in kind:
        return kind.replace(")", f" {name})", 1).replace("* ", "*", 1)
    element, bracket, sizes = kind.partition("[")
    return f"{element}{'' if element.endswith('*') else ' '}{name}{bracket}{sizes}"


class Prototype(NamedTuple):
    canonical: str
    """The type without typedefs, so that renaming one is no change."""
    result: str
    parameters: Sequence[tuple[str, str]]
    """Each one's type and name."""
    is_variadic: bool
    place: Place

    def head(self, name: str) -> str:
        declared = [_declarator(*parameter) for parameter in self.parameters]
        if self.is_variadic:
            declared.append("...")
        return _declarator(self.result, f"{name}({', '.join(declared) or 'void'})")


class Layout(NamedTuple):
    size: int
    members: Mapping[str, tuple[int, str]]
    """Each one's offset in bits, and its type."""
    place: Place


class Enumerator(NamedTuple):
    enumeration: str
    place: Place


@dataclass(frozen=True)
class Interface:
    functions: dict[str, Prototype] = field(default_factory=dict)
    structures: dict[str, Layout] = field(default_factory=dict)
    """Those of the public headers."""
    aliases: dict[str, str] = field(default_factory=dict)
    """The structure or enumeration that each typedef, or macro for one, stands for."""
    enumerators: dict[str, Enumerator] = field(default_factory=dict)
    """Those of the public headers."""
    types: dict[str, set[str]] = field(default_factory=dict)
    """The public types that each export or public function takes or gives, at any depth."""


def _signature(unit: Unit, cursor: Any) -> Prototype:
    parameters = [
        (argument.type.spelling, argument.spelling or f"arg{number}")
        for number, argument in enumerate(cursor.get_arguments(), 1)
    ]
    kind = cursor.type.get_canonical()
    is_variadic = kind.kind.name == "FUNCTIONPROTO" and kind.is_function_variadic()
    place = unit.place(cursor.location)
    return Prototype(kind.spelling, cursor.result_type.spelling, parameters, is_variadic, place)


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


def public_headers(tree: Tree) -> list[str]:
    return [path for path in sorted(tree) if path.startswith("include/")]


def parsed(tree: Tree, sources: Sequence[str], target: Target = TARGETS[0]) -> Iterator[Unit]:
    """Parse each of these files with libclang. A unit is good until the loop over them ends."""
    visible = includes.closure(tree, sources)
    with files.scratch() as root:
        safe = {path: contained(path, without_exports(tree[path]), tree) for path in visible}
        files.write_tree(root, {**standins(), **safe})
        flags = [*target.flags, "-ffreestanding", "-D__KERNEL__", "-xc"]
        flags += [f"-I{root}/{folder}" for folder in ("include", "standin")]
        for path in sources:
            yield Unit(root, path, flags)


def _is_public(unit: Unit, cursor: Any) -> bool:
    return unit.place(cursor.location)[0].startswith("include/")


def _public_types(unit: Unit, cursor: Any) -> set[str]:
    """Name the structures and enumerations that a declaration leads to, at any depth."""
    found: set[str] = set()
    pending = [cursor.type]
    while pending:
        kind = pending.pop().get_canonical()
        if kind.kind.name == "POINTER":
            pending.append(kind.get_pointee())
        elif kind.kind.name.endswith("ARRAY"):
            pending.append(kind.get_array_element_type())
        elif kind.kind.name == "FUNCTIONPROTO":
            pending += [kind.get_result(), *kind.argument_types()]
        elif kind.kind.name in ("RECORD", "ENUM"):
            declaration = kind.get_declaration()
            name = declaration.type.spelling
            if name not in found and _is_public(unit, declaration):
                found.add(name)
                if kind.kind.name == "RECORD":
                    pending += [member.type for member in kind.get_fields()]
    return found


def _read_type(unit: Unit, cursor: Any, found: Interface) -> None:
    """Note a public structure or enumeration, and those that are defined inside it."""
    kind = cursor.type
    if cursor.kind.name == "ENUM_DECL":
        for constant in cursor.get_children():
            if constant.kind.name == "ENUM_CONSTANT_DECL":
                enumerator = Enumerator(kind.spelling, unit.place(constant.location))
                found.enumerators.setdefault(constant.spelling, enumerator)
    elif cursor.kind.name in _RECORDS and cursor.is_definition():
        if "(" not in kind.spelling:
            layout = Layout(kind.get_size(), dict(_members(kind)), unit.place(cursor.location))
            found.structures.setdefault(kind.spelling, layout)
        for inner in cursor.get_children():
            _read_type(unit, inner, found)


def read_interface(tree: Tree, sources: Sequence[str]) -> Interface:
    """Read all that these files declare or include."""
    found = Interface()
    exported = {export.symbol for path in sources for export in exports_in(tree[path])}
    for unit in parsed(tree, sources):
        for cursor in unit.parsed.cursor.get_children():
            what, name = cursor.kind.name, cursor.spelling
            if what in ("FUNCTION_DECL", "VAR_DECL"):
                if what == "FUNCTION_DECL" and name not in found.functions:
                    found.functions[name] = _signature(unit, cursor)
                if name not in found.types and (name in exported or _is_public(unit, cursor)):
                    found.types[name] = _public_types(unit, cursor)
            elif what == "TYPEDEF_DECL":
                kind = cursor.underlying_typedef_type.get_canonical()
                if kind.kind.name in ("RECORD", "ENUM"):
                    found.aliases[name] = kind.spelling
            elif _is_public(unit, cursor):
                _read_type(unit, cursor, found)
    for path in includes.closure(tree, sources):
        for macro in groups.definitions(tree[path]):
            if macro.body in found.aliases:
                found.aliases[macro.name] = found.aliases[macro.body]
    return found


def of_library(tree: Tree) -> Interface:
    """Read the files that export something, and the public headers."""
    exporting = [path for path in sorted(tree) if path.endswith(".c") and exports_in(tree[path])]
    seen = includes.closure(tree, exporting)
    return read_interface(tree, [*exporting, *(p for p in public_headers(tree) if p not in seen)])
