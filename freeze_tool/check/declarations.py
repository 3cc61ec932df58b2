"""Read every declaration of a module with libclang, and compare two such readings."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from freeze_tool.csource import libclang
from freeze_tool.recipe.schema import Owned
from freeze_tool.support import cache, compilers, files
from freeze_tool.support.errors import Finding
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


def read_declarations(tree: Tree, sources: Sequence[str], flags: Sequence[str]) -> Reading:
    with files.scratch() as root:
        files.write_tree(root, tree)
        return _read(root, sources, flags)


def visible(tree: Tree, sources: Sequence[str], units: Sequence[str]) -> Tree:
    """What `sources` could include: all but the other `units` and the harness."""
    hidden = set(units) - set(sources)
    return {p: text for p, text in tree.items() if p not in hidden and not p.startswith("check/")}


def trees_key(*trees: Tree) -> str:
    """The cache key of a result that was read from these trees."""
    parts = (part for tree in trees for item in sorted(tree.items()) for part in item)
    return cache.digest(*parts)


# Comparing two readings, one declaration at a time.

# Neither a keyword nor a built-in, which have a meaning without being declared.
_ORDINARY = re.compile(
    r"(?!(?:asm|auto|break|case|char|const|continue|default|do|double|else|enum|extern|float|for"
    r"|goto|if|inline|int|long|register|restrict|return|short|signed|sizeof|static|struct|switch"
    r"|typedef|typeof|union|unsigned|void|volatile|while)$)[A-Za-z]\w*"
)


class Mismatch(NamedTuple):
    entity: Entity
    """Upstream's, unless only the generated code has it."""
    message: str
    words: tuple[str, ...] = ()
    """Those that only one side has, in the first line that differs."""


def _renamed(reading: Reading, paths: Collection[str], renames: Mapping[str, str]) -> list[Entity]:
    """Upstream's side under the renames that give a thing of its own a name not yet in use."""
    everything = "\n".join(entity.text for entity in reading.entities)
    foreign = {entity.name for entity in reading.entities if entity.path not in paths}
    uses = Counter(renames.values())
    fresh = {
        old: new
        for old, new in renames.items()
        if old in everything and old not in foreign and uses[new] == 1
        if _ORDINARY.fullmatch(old) and _ORDINARY.fullmatch(new)
        if not re.search(rf"\b{new}\b", everything)
    }
    if not fresh:
        return reading.entities
    word = re.compile(rf"{STRING}|(?<![\w.])(?<!->)(?:{'|'.join(fresh)})\b")

    def respelt(text: str) -> str:
        return word.sub(lambda match: fresh.get(match[0], match[0]), text)

    return [e._replace(name=respelt(e.name), text=respelt(e.text)) for e in reading.entities]


def without_static(reading: Reading, paths: Collection[str]) -> Reading:
    """Drop `static` in the files whose functions a rule makes static.

    The build stage checks their linkage.
    """
    entities = [
        e._replace(text=e.text.removeprefix("static ")) if e.path in paths else e
        for e in reading.entities
    ]
    return Reading(entities, reading.errors)


def _by_name(entities: Iterable[Entity], paths: Collection[str]) -> dict[str, dict[str, Entity]]:
    found: dict[str, dict[str, Entity]] = {}
    for entity in entities:
        if entity.path in paths:
            found.setdefault(entity.name, {}).setdefault(entity.text, entity)
    return found


def _contrast(theirs: Entity, ours: Entity) -> Mismatch:
    pairs = zip_longest(theirs.text.split("\n"), ours.text.split("\n"), fillvalue="")
    old, new = (line.strip() for line in next(pair for pair in pairs if pair[0] != pair[1]))
    words = set(re.findall(r"\w+", old)) ^ set(re.findall(r"\w+", new))
    same = next((n for n, pair in enumerate(zip_longest(old, new)) if pair[0] != pair[1]), 0)
    start = max(0, same - 40)
    old, new = (("..." if start else "") + line[start : start + 100] for line in (old, new))
    contrast = f"upstream has `{old}` and the generated code `{new}`"
    return Mismatch(theirs, f"{theirs.name} has changed its meaning: {contrast}", tuple(words))


def differences(
    upstream: Reading, generated: Reading, origins: Mapping[str, str], renames: Mapping[str, str]
) -> Iterator[Mismatch]:
    """Find the declarations that differ between upstream and the generated code.

    `origins` gives upstream's path for each generated file that is to be compared.
    """
    imported = set(origins.values())
    theirs = _by_name(_renamed(upstream, imported, renames), imported)
    ours = _by_name(generated.entities, origins)
    for name in {**theirs, **ours}:
        old, new = theirs.get(name, {}), ours.get(name, {})
        lost, gained = (
            sorted((a[text] for text in a if text not in b), key=lambda e: not e.is_definition)
            for a, b in ((old, new), (new, old))
        )
        if lost and gained:
            yield _contrast(lost[0], gained[0])
        elif lost:
            yield Mismatch(lost[0], f"{name} is missing from the generated code")
        elif gained:
            yield Mismatch(gained[0], f"{name} is in the generated code and not in upstream's")


# A shim is other code than the header that it replaces, so the two are compared by results. clang
# folds each accessor over bytes that all differ, which works for machines that cannot be run here.

_VALUE = "0xf1e2d3c4b5a69788ULL"
_BUFFER = "unsigned char b[16] = { 1, 0x92, 0xa3, 0xb4, 0xc5, 0xd6, 0xe7, 0xf8, 0x89, 10 };"
_FUNCTION = re.compile(r"[^{]*?(\bvoid )?\b(\w+)\(([\w *,]*)\)[^{]*\{")
_FOLDED = re.compile(r"@probe(\d+)_(\d)\([^\n]*\{\n\s*ret i64 (-?\d+)\n")


def _probes(entity: Entity) -> list[str]:
    """Function bodies whose constant results tell what a type or an accessor does."""
    name = entity.name
    if re.fullmatch(r"typedef [\w ]+", entity.text):
        return [f"return sizeof({name}) * 2 + (({name})-1 < 0);"]
    match = _FUNCTION.match(entity.text)
    if not match or match[2] != name:
        return []
    parameters = [word for word in match[3].split(",") if word not in ("", "void")]
    call = f"{name}({', '.join('b + 1' if '*' in word else _VALUE for word in parameters)})"
    if not match[1]:
        return [f"{_BUFFER} return {call};"]
    after = (
        "unsigned long long v = 0; for (int i = 0; i < 8; i++) v = v << 8 | b[i + {}]; return v;"
    )
    return [f"{_BUFFER} {call}; {after.format(start)}" for start in (0, 8)]


def _results(
    tree: Tree, header: str, probes: Sequence[list[str]], flags: Sequence[str]
) -> dict[tuple[int, int], int]:
    code = f'#include "{header}"\n' + "".join(
        f"unsigned long long probe{index}_{part}(void) {{ {body} }}\n"
        for index, bodies in enumerate(probes)
        for part, body in enumerate(bodies)
    )
    with files.scratch() as root:
        files.write_tree(root, {**tree, "probe.c": code})
        argv = ["clang", *flags, "-O2", "-w", "-nostdinc", "-Iinclude", "-Istandin", "-S"]
        argv += ["-include", "linux/compiler.h", "-emit-llvm", "-o", "-", "probe.c"]
        listing = compilers.run(argv, cwd=root).out
    return {(int(i), int(part)): int(value) % 2**64 for i, part, value in _FOLDED.findall(listing)}


def shim_differences(
    rule: Owned, upstream: Tree, generated: Tree, target: Sequence[str], macros: Sequence[str]
) -> Iterator[Finding]:
    """Compare a shim with the header that it replaces, which is read with `macros`."""
    theirs = read_declarations(upstream, [rule.replaces], [*target, *macros]).entities
    ours = {e.name for e in read_declarations(generated, [rule.path], target).entities}
    shared = [e for e in theirs if e.path == rule.replaces and e.name in ours and _probes(e)]
    if not shared:
        return
    probes = [_probes(entity) for entity in shared]
    wanted = _results(upstream, rule.replaces, probes, [*target, *macros])
    got = _results(generated, rule.path, probes, target)
    for index, entity in enumerate(shared):
        for at in ((index, part) for part in range(len(probes[index]))):
            if at not in wanted or at not in got:
                message = f"{entity.name} cannot be compared with the one in {rule.path}"
                hint = "clang does not fold it to a constant. Compare the two by reading them."
                yield Finding("shim", message, entity.path, entity.line, hint, "warning")
            elif wanted[at] != got[at]:
                message = (
                    f"{entity.name} gives {wanted[at]:#x} upstream and {got[at]:#x} "
                    f"in the kernel's {rule.path}"
                )
                hint = "The kernel replaces this header. Give the new behaviour a new name."
                yield Finding("meaning", message, entity.path, entity.line, hint)
