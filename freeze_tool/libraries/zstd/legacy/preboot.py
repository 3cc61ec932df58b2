"""The second patch: the pre-boot stubs, made ready for other sources.

    #include "zstd/huf_decompress.c"
    #include "zstd/decompress.c"        ->    #include "zstd/decompress_sources.h"

The list then lives with the library, and the import replaces it with the rest.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from freeze_tool.csource import includes, lexer
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.libraries.zstd.legacy.api import OldLibrary
from freeze_tool.libraries.zstd.legacy.header import template
from freeze_tool.libraries.zstd.legacy.source import with_line_ends_of
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.text import splice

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
