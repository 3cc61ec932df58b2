"""Check that the tree has, on every architecture, each kernel header that no rule vouches for."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache

from freeze_tool.csource import includes, units
from freeze_tool.csource.lexer import Directive
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree

# A compiler defines __NAME__ or __NAME for the folder arch/NAME, except for these.
_COMPILERS_NAMES = {"x86": ("x86_64", "i386"), "arm64": ("aarch64",), "parisc": ("hppa",)}


def unvouched(files: Tree, known: Collection[str]) -> Iterator[tuple[str, Directive]]:
    """Includes of `linux/` and `asm/` headers that are neither the library's nor `known`."""
    for path, text in files.items():
        for directive in includes.directives(text):
            header = directive.argument
            is_own = includes.target(path, header) in files
            if includes.is_kernel_header(header) and header[1:-1] not in known and not is_own:
                yield path, directive


def unchecked(path: str, directive: Directive) -> Finding:
    header = directive.argument
    return Finding(
        "unchecked-include",
        f"#include {header} cannot be checked without a whole kernel tree",
        path,
        directive.line,
        "Give --kernel one. If every kernel has this header, add a [[provided]] rule with "
        f"headers = ['{header[1:-1]}'].",
        "warning",
    )


def architectures_of(tree: KernelTree) -> list[str]:
    return sorted(path.parent.name for path in tree.root.glob("arch/*/Kconfig"))


def _offers(tree: KernelTree, arch: str, header: str) -> bool:
    """Whether `asm/NAME` is a file of this architecture's, or one that kbuild generates for it."""
    name = header.removeprefix("asm/")
    listed = re.compile(rf"(?m)^\s*(?:generic|generated|mandatory)-y\b.*\s{re.escape(name)}\s*$")
    for top in ("include", "include/uapi"):
        own = f"arch/{arch}/{top}/asm"
        lists = (tree.read(f"{folder}/Kbuild") or "" for folder in (own, f"{top}/asm-generic"))
        if tree.exists(f"{own}/{name}") or any(map(listed.search, lists)):
            return True
    return False


def _lacking(tree: KernelTree, header: str) -> list[str]:
    """The architectures on which an include of `header` fails."""
    every = architectures_of(tree)
    if header.startswith("linux/"):
        found = tree.exists(f"include/{header}") or tree.exists(f"include/uapi/{header}")
        is_generated = header == "linux/version.h"
        return [] if found or is_generated else every
    return [arch for arch in every if not _offers(tree, arch, header)]


def compilers_macros(arch: str) -> set[str]:
    names = _COMPILERS_NAMES.get(arch, (arch,))
    return {form.format(name) for name in names for form in ("__{}", "__{}__")}


def macros_of(tree: KernelTree, arch: str) -> set[str]:
    """The macros that say that a build is for this architecture, and some that it shares."""
    symbols = re.findall(r"(?m)^config (\w+)", tree.read(f"arch/{arch}/Kconfig") or "")
    return {f"CONFIG_{symbol}" for symbol in symbols} | compilers_macros(arch)


def _reached(
    files: Tree, roots: Collection[str], undefined: Collection[str]
) -> set[tuple[str, int]]:
    """The places of the includes that a build reaches in which these macros are undefined."""
    live = units.live_code(files, undefined.__contains__)
    read = includes.closure(live, roots)
    return {(path, found.line) for path in read for found in includes.directives(live[path])}


def against_tree(
    tree: KernelTree, files: Tree, found: Collection[tuple[str, Directive]]
) -> Iterator[Finding]:
    """`found` are includes in `files`, the library as `tree` will have it."""
    every = architectures_of(tree)
    roots = [path for path in files if path.endswith(".c") or path.startswith("include/")]
    macros: Mapping[str, set[str]] = {arch: macros_of(tree, arch) for arch in every if found}

    @cache
    def reached_on(lacking: tuple[str, ...]) -> set[tuple[str, int]]:
        others = set().union(*(macros[arch] for arch in every if arch not in lacking))
        return _reached(files, roots, others.difference(*(macros[arch] for arch in lacking)))

    for path, directive in found:
        header = directive.argument
        lacking = _lacking(tree, header[1:-1])
        if not lacking:
            continue
        if lacking == every:
            message = f"#include {header} names a header that this tree does not have"
            hint = (
                f"If the tree has it under another name, add an [[include]] rule with headers = "
                f"['{header}'] and that name as `to`."
            )
            yield Finding("foreign-include", message, path, directive.line, hint)
        elif (path, directive.line) in reached_on(tuple(lacking)):
            having = [arch for arch in every if arch not in lacking]
            message = (
                f"#include {header} must be guarded: only {', '.join(having)} "
                f"{'has' if len(having) == 1 else 'have'} it, and not {lacking[0]}, for one"
            )
            hint = "Put it under a condition that holds only there, such as #ifdef CONFIG_X86."
            yield Finding("unguarded-include", message, path, directive.line, hint)
