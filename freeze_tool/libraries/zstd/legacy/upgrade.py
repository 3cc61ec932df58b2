"""Make the patches that bring an old tree to where a release can be imported into it."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from freeze_tool.csource import includes, lexer
from freeze_tool.kernel import history
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.libraries.zstd.legacy import header, members
from freeze_tool.libraries.zstd.legacy.api import Caller, OldLibrary, load_api, with_line_ends_of
from freeze_tool.libraries.zstd.legacy.header import template
from freeze_tool.libraries.zstd.legacy.migrate import Migration, migrate
from freeze_tool.patch.mail import Step, wrap
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import count, splice

# The second patch: the pre-boot stubs, made ready for other sources.
#
#     #include "zstd/huf_decompress.c"
#     #include "zstd/decompress.c"        ->    #include "zstd/decompress_sources.h"
#
# The list then lives with the library, and the import replaces it with the rest.


SOURCES = "decompress_sources.h"
ALLOCATOR = "include/linux/decompress/mm.h"
_FOUR_BYTES = re.compile(r"(\(malloc_ptr \+ )3(\) & ~)3\b")
_LINKS_HELPER = re.compile(r"(?m)^vmlinuzobjs-y .*/bswapsi\.o.*(?<!\\)\n")
_COPIES_HELPER = re.compile(
    r"(?m)^(?:extra-y|targets) \+= bswapsi\.c\r?\n\$\(obj\)/bswapsi\.c:.*\n\t.*\n"
)
_HELPERS = ("{arch}/lib/bswapdi.c", "lib/ashldi3.c", "lib/clz_ctz.c")


@dataclass(frozen=True)
class Stubs:
    changes: Mapping[str, str]
    includers: tuple[str, ...]
    makefiles: tuple[str, ...]


def _refuse(path: str, line: int, problem: str) -> Refusal:
    hint = "Include all of the decompressor's sources, and only those, in one run of lines."
    finding = Finding("pre-boot", problem, path, line, hint)
    return Refusal(f"{path} cannot be moved to {SOURCES}", [finding], "Nothing was written.")


def _redirect(path: str, text: str, folder: str, old: OldLibrary) -> tuple[str, list[str]]:
    """The text with one include for the library's sources, and what those were."""
    targets = {d: includes.target(path, d.argument) for d in includes.directives(text)}
    found = [d for d, to in targets.items() if to.startswith(folder) and to.endswith(".c")]
    names = [targets[directive].removeprefix(folder) for directive in found]
    for directive, name in zip(found, names, strict=True):
        if name in old.compressor:
            raise _refuse(path, directive.line, f"{name} is part of the compressor")
    if not found:
        return text, []
    between = lexer.directives(text[found[0].start : found[-1].end])
    if len(between) != len(found):
        raise _refuse(path, found[0].line, "other directives stand among the library's sources")
    header = found[0].argument.removesuffix(f'{names[0]}"') + f'{SOURCES}"'
    edits = [includes.respelt(text, found[0], header)]
    edits += [includes.respelt(text, directive, "") for directive in found[1:]]
    return splice(text, edits), names


def _with_helpers(tree: KernelTree, path: str) -> dict[str, str]:
    """The new decoder swaps, shifts and counts the bits of 64-bit words, through libgcc.

    A stub that links no libgcc borrows the kernel's helpers, by a rule that copies each or by a
    file that includes it. Whichever way it gets bswapsi.c, it gets the others.
    """
    text, folder = tree.read(path) or "", posixpath.dirname(path)
    sources = [name.format(arch="/".join(path.split("/")[:2])) for name in _HELPERS]
    sources = [source for source in sources if tree.exists(source)]
    rule = _COPIES_HELPER.search(text)
    model = rule or (tree.exists(f"{folder}/bswapsi.c") and _LINKS_HELPER.search(text))
    if not model or not sources or "bswapdi.o" in text:
        return {}
    objects = " ".join(f"$(obj)/{posixpath.basename(source)[:-2]}.o" for source in sources)
    added, files = f"\nvmlinuzobjs-$(CONFIG_KERNEL_ZSTD) += {objects}\n", {}
    for source in sources:
        home, name = posixpath.split(source)
        if f"$(obj)/{name}:" in text or tree.exists(f"{folder}/{name}"):
            continue
        if rule:
            copied = re.sub(r"(?<=\$\(srctree\)/)\S+(?=/)", home, rule[0])
            added += "\n" + copied.replace("bswapsi.c", name)
        else:
            include = f'#include "{posixpath.relpath(source, folder)}"'
            files[f"{folder}/{name}"] = f"// SPDX-License-Identifier: GPL-2.0-only\n{include}\n"
    return {
        path: with_line_ends_of(text, text[: model.end()] + added + text[model.end() :]),
        **files,
    }


def _stub_makefiles(
    tree: KernelTree, mentions: Sequence[str], wrapped: Sequence[str]
) -> Iterator[str]:
    for path in mentions:
        included = {
            includes.target(path, d.argument) for d in includes.directives(tree.read(path) or "")
        }
        if path.startswith("arch/") and not included.isdisjoint(wrapped):
            yield posixpath.join(posixpath.dirname(path), "Makefile")


def prepare_stubs(tree: KernelTree, old: OldLibrary, folder: str, mentions: Sequence[str]) -> Stubs:
    """`mentions` are the files that could include the library's sources."""
    changes: dict[str, str] = {}
    listed: list[str] = []
    for path in mentions:
        text, names = _redirect(path, tree.read(path) or "", folder, old)
        if names and listed and set(names) != set(listed):
            raise _refuse(path, 0, f"it includes other sources than {next(iter(changes))} does")
        if names:
            changes[path], listed = text, names
    includers = tuple(changes)
    if not includers:
        return Stubs({}, (), ())
    lines = "".join(f'#include "{name}"\n' for name in listed)
    changes[folder + SOURCES] = f"{template('kernel/' + SOURCES)}\n{lines}"
    allocator = tree.read(ALLOCATOR) or ""
    # The new library rejects a workspace that is not aligned to 8 bytes.
    if _FOUR_BYTES.search(allocator):
        changes[ALLOCATOR] = _FOUR_BYTES.sub(r"\g<1>7\g<2>7", allocator)
    stubs = _stub_makefiles(tree, mentions, includers)
    helpers = {path: files for path in stubs if (files := _with_helpers(tree, path))}
    for files in helpers.values():
        changes |= files
    return Stubs(changes, includers, tuple(helpers))


_WRAPPER_SUBJECT = "zstd: Add the kernel-style API and move callers to it"
_PREBOOT_SUBJECT = f"zstd: Put the pre-boot decompressor behind {SOURCES}"


@dataclass(frozen=True)
class PreparedTree:
    steps: tuple[Step, ...]
    obsolete: tuple[str, ...]
    """The old library's files, as they are after the steps."""
    history: tuple[str, ...]
    """One line for each of the tree's own commits to those files, newest first."""
    warnings: tuple[Finding, ...] = ()


def is_legacy(tree: KernelTree, recipe: Recipe) -> bool:
    old = load_api().library
    declared = old.marker in lexer.words(tree.read(old.header) or "")
    return declared and any(tree.exists(recipe.lib.folder + name) for name in old.files)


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
        about = f"{header.PATH} keeps the old signature or result where a caller depends on it:"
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


def _preboot_step(stubs: Stubs) -> Step:
    parts = [
        "The pre-boot decompressor includes zstd's source files by name, and those are about "
        f"to change. List them in {SOURCES}, next to the sources, and include that "
        f"from {', '.join(stubs.includers)}."
    ]
    if ALLOCATOR in stubs.changes:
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
        source = Caller(path, tree.read(path) or "")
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
    recipe: Recipe,
    progress: Progress = silent,
    *,
    incoming: str = "",
    formatting: bool = True,
) -> PreparedTree:
    """`incoming` is upstream's public headers, whose names the callers must leave free."""
    api, folder = load_api(), recipe.lib.folder
    library = [path for path in tree.below(folder) if not path.endswith(".mod.c")]
    library = [path for path in library if path.endswith((".c", ".h", ".S", "/Makefile"))]
    own = list(_own_files(tree, (p for p in library if p[len(folder) :] not in api.library.files)))
    if any(finding.severity == "error" for finding in own):
        raise Refusal(f"{folder} holds code of the tree's own", own, "Nothing was written.")
    done = migrate(tree, api, folder, incoming, formatting, progress)
    stubs = prepare_stubs(tree.overlaid(done.changes), api.library, folder, done.mentions)
    obsolete = {api.library.header, *library, *(p for p in stubs.changes if p.startswith(folder))}
    return PreparedTree(
        tuple(step for step in (_wrapper_step(done), _preboot_step(stubs)) if step.changes),
        tuple(sorted(obsolete)),
        _history(tree, api.library, [api.library.header, folder]),
        (*done.warnings, *own, *history.uncommitted(tree, [api.library.header, *library])),
    )
