"""Decide, for --keep-exports, whether a module that was built before a patch is safe after it.

Such a module must either work, or be refused for a symbol whose CRC has changed. The CRCs come from
the tree's own kbuild and genksyms. They decide the verdict, and have no part in the patch or its
message, which are the same on every machine.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from freeze_tool.csource import includes
from freeze_tool.glue import frozen
from freeze_tool.glue.abi import PART, AbiChange, AbiComparison
from freeze_tool.kbuild import diagnostics, toolchain
from freeze_tool.kbuild.build import HEADERS, Builder, is_whole
from freeze_tool.kbuild.toolchain import Toolchain
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import files
from freeze_tool.support.errors import Finding, FreezeError, Refusal
from freeze_tool.support.files import shipped
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree, count, line_at
from freeze_tool.vendored.library import read_copy

INTERFACE = "Every export stays, but the interface changes:"
# genksyms writes `#SYMVER name 0x...` from Linux 5.19, and a line of a linker script before that.
_CRC = re.compile(r"(?:#SYMVER |__crc_)(\w+)[ =]+(0x[0-9a-f]{8})")
_OPTIONS = ("MODVERSIONS=y", "GENKSYMS=y?")
_UNSAFE = (
    "Keep it as it was, or rebuild every module and leave out --keep-exports. If no module can "
    f"rely on it, say why in the recipe's commands/{PART}.toml."
)


class NewCrc(NamedTuple):
    symbol: str
    old: str
    new: str


@dataclass(frozen=True)
class Abi:
    """What a patch changes for old modules. All of it is safe, as far as it was compared."""

    types: Sequence[Finding]
    """The signatures and layouts that change."""
    constants: Sequence[Finding]
    crcs: Sequence[NewCrc]
    compared: int
    """How many CRCs were compared."""
    not_compared: str
    """Which CRCs were not, and why."""
    warnings: Sequence[Finding]
    """All of the above, for the terminal."""

    @property
    def described(self) -> list[Finding]:
        """The changes that a commit's message lists."""
        return [*self.types, *self.constants]

    def __str__(self) -> str:
        if not self.compared:
            return self.not_compared or "the patch changes no file that a CRC depends on"
        names = ", ".join(each.symbol for each in self.crcs)
        text = f"{len(self.crcs)} of {count(self.compared, 'CRC')} changed"
        return "; ".join(filter(None, [f"{text}: {names}" if names else text, self.not_compared]))

    def as_json(self) -> dict[str, object]:
        return {
            "constants": [finding.as_json() for finding in self.constants],
            "crcs": [each._asdict() for each in self.crcs],
            "crcs_compared": self.compared,
            "not_compared": self.not_compared,
        }


class _NoCrcs(Exception):
    """This tree or machine cannot give CRCs, which is no failure. The argument says why."""


def _toolchain_for(tree: KernelTree) -> Toolchain:
    if not is_whole(tree):
        raise _NoCrcs("the tree is not whole")
    if not tree.exists("scripts/genksyms/Makefile"):
        raise _NoCrcs("the tree has no scripts/genksyms")
    try:
        return toolchain.choose()[0]
    except FreezeError as error:
        raise _NoCrcs(error.message) from error


def _failure(problem: str) -> FreezeError:
    return FreezeError(
        f"kbuild cannot give the CRCs of the exports: {problem}",
        "If the tree needs another compiler or architecture, set LLVM, CROSS_COMPILE or ARCH.",
    )


def read_crcs(
    builder: Builder, chosen: Toolchain, tree: KernelTree, recipe: Recipe
) -> dict[str, str]:
    """Ask kbuild for the CRC of each export of the library in `tree`, built as modules."""
    exported = frozen.exported(read_copy(tree, recipe))
    targets = sorted({f"{path.removesuffix('.c')}.crcs" for path, _ in exported.values()})
    if not targets:
        return {}
    with builder.open(chosen, tree.changes, folder="crcs") as build:
        made = build.configure([*_OPTIONS, *(f"{module.config}=m!?" for module in recipe.module)])
        if made.ok:
            build.forget(targets)
            folder = recipe.lib.folder.rstrip("/")
            variables = {"freeze_folder": folder, "freeze_targets": " ".join(targets)}
            made = build.ask(shipped("templates", "linux", "crcs.mk"), "freeze-crcs", variables)
        # The preprocessor writes into a pipe, so make does not see it fail.
        said = diagnostics.parse(made.log, str(build.source))
        in_c = [f for f in said if f.severity == "error" and f.path.endswith((".c", ".h"))]
        for error in (*made.errors, *in_c):
            raise _failure(f"{error.place}: {error.message}" if error.line else error.message)
        answers = "".join(files.read_text(build.path / target) for target in targets)
    found = dict(_CRC.findall(answers))
    # genksyms passes over a declaration that it cannot parse, and still exits with 0.
    for name, (path, export) in exported.items():
        if name not in found and not export.is_conditional:
            raise _failure(f"genksyms gives none for {name} in {path}")
    return found


def _behind_crcs(copy: Tree) -> Tree:
    """Keep the files that genksyms reads, and the Makefile that gives it their flags."""
    read = includes.closure(copy, {path for path, _ in frozen.exported(copy).values()})
    return {path: copy[path] for path in copy if path in read or not path.endswith((".c", ".h"))}


def _crcs(
    before: KernelTree, after: KernelTree, recipe: Recipe, progress: Progress
) -> dict[str, NewCrc]:
    """Give the old and new CRC of each export that both trees have in the configuration tried."""
    chosen = _toolchain_for(before)
    progress("comparing the CRCs of the exports")
    builder = Builder(KernelTree(before.root), purpose=HEADERS, progress=progress)
    old, new = (read_crcs(builder, chosen, tree, recipe) for tree in (before, after))
    return {name: NewCrc(name, old[name], new[name]) for name in sorted(old) if name in new}


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more


def _unsafe(changes: Sequence[AbiChange], crcs: Mapping[str, NewCrc]) -> Iterator[Finding]:
    """Find the changes that an old module can meet through an export whose CRC stays."""
    # Without genksyms' word, a CRC is known to change only if a type in its signature does.
    refused = {name for change in changes for name in change.new_crcs} - crcs.keys()
    refused |= {name for name, each in crcs.items() if each.old != each.new}
    for change in changes:
        if loading := sorted(set(change.through) - refused):
            message = (
                f"{change.finding.message}, but old modules that use {_some(loading)} still load"
            )
            yield replace(change.finding, message=message, hint=_UNSAFE, severity="error")


def _crc_warnings(crcs: Sequence[NewCrc], copy: Tree) -> Iterator[Finding]:
    exported = frozen.exported(copy)
    for name, old, new in crcs:
        path, export = exported.get(name, ("", None))
        line = line_at(copy[path], export.start) if export else 0
        message = f"the CRC of {name} goes from {old} to {new}: old modules that use it do not load"
        yield Finding("crc", message, path, line, severity="warning")


def confirm(
    before: KernelTree, after: KernelTree, recipe: Recipe, compiles: bool, progress: Progress
) -> Abi:
    """Compare the library in two trees. Raises `Refusal` if an old module could misbehave.

    Without `compiles`, as in a review, nothing of the tree's is run and nothing is refused.
    """
    old, new = read_copy(before, recipe), read_copy(after, recipe)
    copies = AbiComparison(old, new, recipe)
    types, constants = [*copies.signatures(), *copies.layouts()], list(copies.constants())
    crcs: dict[str, NewCrc] = {}
    not_compared = ""
    if compiles and _behind_crcs(old) != _behind_crcs(new):
        try:
            crcs = _crcs(before, after, recipe, progress)
            if left := [name for name in copies.exports if name not in crcs]:
                not_compared = f"not compared, as their condition is off: {', '.join(left)}"
        except _NoCrcs as reason:
            not_compared = f"no CRC was compared, as {reason}"

    changed = [each for each in crcs.values() if each.old != each.new]
    warnings = list(_crc_warnings(changed, new))
    if not_compared:
        warnings.append(Finding("not-compared", not_compared, severity="warning"))
    if compiles and (unsafe := list(_unsafe([*types, *constants], crcs))):
        what = count(len(unsafe), "finding")
        message = f"modules that were built before would load and misbehave: {what}"
        raise Refusal(message, [*unsafe, *warnings], "Nothing was written.")
    of_types, of_constants = ([each.finding for each in some] for some in (types, constants))
    warnings = [*of_types, *of_constants, *warnings]
    return Abi(of_types, of_constants, changed, len(crcs), not_compared, warnings)
