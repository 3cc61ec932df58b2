"""The patches that bring an old tree to where a release can be imported into it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from freeze_tool.csource import lexer
from freeze_tool.kernel import history
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.libraries.zstd.legacy import adapters, members, preboot
from freeze_tool.libraries.zstd.legacy.api import OldLibrary, load_api
from freeze_tool.libraries.zstd.legacy.migrate import Migration, migrate
from freeze_tool.libraries.zstd.legacy.source import Source
from freeze_tool.patch.mail import wrap
from freeze_tool.patch.step import Step
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import count

_WRAPPER_SUBJECT = "zstd: Add the kernel-style API and move callers to it"
_PREBOOT_SUBJECT = f"zstd: Put the pre-boot decompressor behind {preboot.SOURCES}"


@dataclass(frozen=True)
class Prepared:
    steps: tuple[Step, ...]
    obsolete: tuple[str, ...]
    """The old library's files, as they are after the steps."""
    history: tuple[str, ...]
    """One line for each of the tree's own commits to those files, newest first."""
    warnings: tuple[Finding, ...] = ()


def is_legacy(tree: KernelTree, rules: Recipe) -> bool:
    old = load_api().library
    declared = old.marker in lexer.words(tree.read(old.header) or "")
    return declared and any(tree.exists(rules.lib.folder + name) for name in old.files)


def _listed(items: Iterable[str]) -> str:
    return "\n".join(wrap(item, "- ") for item in items)


def _wrapper_step(done: Migration) -> Step:
    parts = [
        wrap(
            "Callers use the ZSTD_* functions of the in-tree copy, whose signatures upstream "
            "does not have. Add the zstd_* API of current kernels on top of them, so that the "
            "library can be replaced without touching its callers again. Parameters are now "
            "passed by pointer."
        )
    ]
    if done.moved:
        parts += [f"Moved with Coccinelle and libclang, {count(len(done.moved), 'file')}:"]
        parts += [_listed(done.moved)]
    if done.adapters:
        about = f"{adapters.PATH} keeps the old signature or result where a caller depends on it:"
        parts += [wrap(f"{about} {', '.join(done.adapters)}.")]
    if done.renamed_member:
        parts += [
            f"The parameter {members.OLD_MEMBER} takes upstream's name, {members.NEW_MEMBER}."
        ]
    if done.kconfigs:
        about = "zstd_is_error() will live in zstd_decompress, so callers that only compress"
        parts += [wrap(f"{about} now select ZSTD_DECOMPRESS too, in {', '.join(done.kconfigs)}.")]
    if done.warnings:
        parts += ["To check, at lines from before this patch:"]
        parts += [_listed(f"{f.path}:{f.line}: {f.message}" for f in done.warnings)]
    return Step(_WRAPPER_SUBJECT, "\n\n".join(parts), done.changes)


def _preboot_step(stubs: preboot.Stubs) -> Step:
    parts = [
        "The pre-boot decompressor includes zstd's source files by name, and those are about "
        f"to change. List them in {preboot.SOURCES}, next to the sources, and include that "
        f"from {', '.join(stubs.includers)}."
    ]
    if preboot.ALLOCATOR in stubs.changes:
        parts += [
            "Align the pre-boot malloc() to 8 bytes. Upstream's zstd rejects a workspace that "
            "is aligned to only 4, and the kernel would then fail to decompress itself."
        ]
    if stubs.makefiles:
        parts += [
            "The new decoder needs more of the compiler's helpers for 64-bit words. Link them "
            f"in {', '.join(stubs.makefiles)}."
        ]
    return Step(_PREBOOT_SUBJECT, "\n\n".join(map(wrap, parts)), stubs.changes)


def _own_files(tree: KernelTree, paths: Iterable[str]) -> Iterator[Finding]:
    """Files that a vendor put into the library's folder. The new Makefile will not build them."""
    for path in paths:
        source = Source(path, tree.read(path) or "")
        exports = source.find({name for name in source.names if name.startswith("EXPORT_SYMBOL")})
        for index, _ in exports:
            message = f"{source.word(index + 2)} is exported by a file that goes with the library"
            yield source.finding(index, "no-equivalent", message, "Move the file out of lib/zstd.")
        message = "this file is the tree's own, and is removed with the old library"
        yield Finding("removed", message, path, severity="warning")


def _history(tree: KernelTree, old: OldLibrary, paths: Sequence[str]) -> tuple[str, ...]:
    ours = tuple(f'("{subject}")' for subject in (_WRAPPER_SUBJECT, _PREBOOT_SUBJECT))
    commits = history.own_commits(tree, old.header, paths)
    return tuple(each for each in commits if not each.endswith(ours))


def prepare(
    tree: KernelTree,
    rules: Recipe,
    progress: Progress = silent,
    *,
    incoming: str = "",
    formatting: bool = True,
) -> Prepared:
    """`incoming` is upstream's public headers, whose names the callers must leave free."""
    api, folder = load_api(), rules.lib.folder
    library = [path for path in tree.below(folder) if not path.endswith(".mod.c")]
    library = [path for path in library if path.endswith((".c", ".h", ".S", "/Makefile"))]
    own = list(_own_files(tree, (p for p in library if p[len(folder) :] not in api.library.files)))
    if any(finding.severity == "error" for finding in own):
        raise Refusal(f"{folder} holds code of the tree's own", own, "Nothing was written.")
    done = migrate(tree, api, folder, incoming, formatting, progress)
    stubs = preboot.prepare_stubs(tree.overlaid(done.changes), api.library, folder, done.mentions)
    obsolete = {api.library.header, *library, *(p for p in stubs.changes if p.startswith(folder))}
    return Prepared(
        tuple(step for step in (_wrapper_step(done), _preboot_step(stubs)) if step.changes),
        tuple(sorted(obsolete)),
        _history(tree, api.library, [api.library.header, folder]),
        (*done.warnings, *own, *history.uncommitted(tree, [api.library.header, *library])),
    )
