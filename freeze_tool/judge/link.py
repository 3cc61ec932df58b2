"""Check that the symbols resolve, as they must when each part is a module of its own.

Nothing is linked, since that takes a whole kernel. A symbol that an object needs must be defined in
the same module, exported by another of the library's, or exported by the rest of the tree.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from freeze_tool.judge.build import CHANGE_THE_CALLER, FROM_LIBGCC, Build, Comparison
from freeze_tool.judge.patched import Patched, global_functions
from freeze_tool.kbuild import diagnostics
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import line_at

_IN_EVERY_MODULE = ("init_module", "cleanup_module")
_CORE = ("lib", "kernel", "mm")


class Need(NamedTuple):
    """A symbol that a unit needs and cannot have."""

    unit: str
    symbol: str
    defined_in: str
    """The library's file that defines it without exporting it, if any does."""


def _exported_by_tree(patched: Patched, symbols: Collection[str], folders: list[str]) -> set[str]:
    root = patched.after.root
    present = [folder for folder in folders if (root / folder).is_dir()]
    if not symbols or not present:
        return set()
    pattern = rf"EXPORT_\w+\(\s*({'|'.join(map(re.escape, sorted(symbols)))})\s*[,)]"
    search = ["grep", "-RHoZE", "--include=*.[cS]", "-e", pattern, "--", *present]
    result = tools.run(search, cwd=root)
    if result.status not in (0, 1):
        problem = result.err.partition("\n")[0]
        raise FreezeError(f"cannot search {root} for exports: {problem}", "Make it readable.")
    found = re.findall(r"(?m)^(.*)\0EXPORT_\w+\(\s*(\w+)", result.out)
    return {symbol for path, symbol in found if path not in patched.old}


def _unmet_in_library(build: Build, patched: Patched) -> Iterator[Need]:
    library = {path: build.units[path] for path in build.sources}
    definers = {symbol: path for path, unit in library.items() for symbol in unit.defines}
    exported = {symbol for unit in library.values() for symbol in unit.exports}
    modules = build.prepared.modules
    for path, unit in build.units.items():
        for symbol in set(unit.needs) - exported:
            definer = definers.get(symbol, "")
            if definer and set(modules[path]) <= set(modules[definer]):
                continue
            # Any other symbol comes from the kernel's own headers, which answer for it.
            is_ours = symbol in patched.names or (path in library and patched.is_own_name(symbol))
            if is_ours or FROM_LIBGCC.fullmatch(symbol):
                yield Need(path, symbol, definer)


def _unmet(build: Build, patched: Patched) -> list[Need]:
    core = [*_CORE, f"arch/{build.compiler.toolchain.arch.source}"]
    needs = sorted(_unmet_in_library(build, patched))
    offered = _exported_by_tree(patched, {n.symbol for n in needs if not n.defined_in}, core)
    doubted = sorted({need.unit for need in needs if need.symbol not in offered})
    # In the quick build, code that inlining would remove and a division by a constant need symbols.
    build.compile_exactly(doubted)
    needs = sorted(_unmet_in_library(build, patched))
    doubts = {need.symbol for need in needs if not need.defined_in} - offered
    offered |= _exported_by_tree(patched, doubts, core)
    return [need for need in needs if need.symbol not in offered]


def _new_needs(comparison: Comparison) -> list[Need]:
    """Leave out what the tree got by with before, as code that is always built in does."""
    patched, after = comparison.patched, comparison.after
    needs = _unmet(after, patched)
    if not needs:
        return []
    before = comparison.before
    before.compile([*before.sources, *(need.unit for need in needs)])
    old = _unmet(before, patched)
    had = {(need.symbol, bool(need.defined_in)) for need in old if need.unit in before.sources}
    is_built_in = any(is_defined for _, is_defined in had)

    def is_new(need: Need) -> bool:
        if need.unit not in after.sources:
            return (*need[:2], bool(need.defined_in)) not in {
                (*each[:2], bool(each.defined_in)) for each in old
            }
        return not is_built_in if need.defined_in else (need.symbol, False) not in had

    needs = list(filter(is_new, needs))
    root = patched.after.root
    rest = [path.name for path in root.iterdir() if path.name not in (*_CORE, "arch", "tools")]
    outside = {need.symbol for need in needs if not need.defined_in}
    offered = _exported_by_tree(patched, outside, [name for name in rest if name[0] != "."])
    return [need for need in needs if need.symbol not in offered]


def _as_finding(need: Need, comparison: Comparison) -> Finding:
    patched, after = comparison.patched, comparison.after
    among = {need.unit, *patched.new} if need.unit in after.sources else {need.unit}
    path, line = after.compiler.place_of_use(need.unit, need.symbol, among)
    if need.defined_in:
        message = f"`{need.symbol}` is in another module, and {need.defined_in} does not export it"
    else:
        message = f"`{need.symbol}` is undefined"
    finding = replace(diagnostics.undefined(need.symbol, message, path), line=line)
    if need.unit in after.sources:
        return finding
    return replace(finding, kind="caller", hint=CHANGE_THE_CALLER)


def _defined_twice(build: Build) -> dict[str, tuple[str, str]]:
    first: dict[str, str] = {}
    twice = {}
    for path in build.sources:
        for symbol in build.units[path].defines:
            if first.setdefault(symbol, path) != path and symbol not in _IN_EVERY_MODULE:
                twice[symbol] = first[symbol], path
    return twice


def _defined_by_tree(build: Build, patched: Patched) -> Iterator[Finding]:
    """Find new functions that the tree has too. Both cannot be built in."""
    new = patched.new_globals & {name for p in build.sources for name in build.units[p].defines}
    for path, text in patched.naming_symbols.items():
        is_linked_apart = path.startswith("arch/") and "/boot/" in path
        if is_linked_apart or not path.endswith(".c") or path in patched.wrappers:
            continue
        for item in global_functions(text):
            if item.name in new:
                message = f"`{item.name}` is defined here, and now by {patched.recipe.name} too"
                hint = "Make this one static, rename it, or remove it if upstream's will do."
                yield Finding("link", message, path, line_at(text, item.code_start), hint)


def check_symbols(comparison: Comparison) -> list[Finding]:
    """The library must have compiled."""
    needs = _new_needs(comparison)
    findings = [_as_finding(need, comparison) for need in needs[:10]]
    findings += _defined_by_tree(comparison.after, comparison.patched)
    if twice := _defined_twice(comparison.after):
        comparison.before.compile(comparison.before.sources)
        for symbol in sorted(twice.keys() - _defined_twice(comparison.before).keys()):
            first, second = twice[symbol]
            hint = "If upstream now has it, remove the tree's own."
            findings.append(Finding("link", f"`{symbol}` is also in {first}", second, hint=hint))
    return list(dict.fromkeys(findings))
