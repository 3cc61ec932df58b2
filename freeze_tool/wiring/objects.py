"""The Makefile's object lists and the pre-boot unit, computed from the sources.

    before    name-y := a.o old.o vendor.o        upstream removed old.c and added new.c
    after     name-y := a.o new.o vendor.o

A list kept by hand misses new files. Every other line of the Makefile is left as it is.
"""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence

from freeze_tool.csource import includes
from freeze_tool.recipe.schema import Library, Module, Owned, Recipe, matches
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import Tree, count, line_at, splice
from freeze_tool.wiring.note import Adaptation, Kind

_WORD = re.compile(r"[^\s\\]+")
_VARIABLE = re.compile(r"(?m)^[ \t]*([^\s:=]+?)[ \t]*[:+?]?=(.*)")


def _assignment(module: Module) -> re.Pattern[str]:
    return re.compile(rf"(?m)^{module.name}-(?:y|objs)[ \t]*:?=((?:.*\\\n)*.*\n?)")


def _listed(makefile: str, module: Module) -> list[str]:
    match = _assignment(module).search(makefile)
    words = _WORD.findall(re.sub(r"#.*", "", match[1])) if match else []
    if match and (operator := next((w for w in words if w.endswith("=") or w == ":"), None)):
        line = line_at(makefile, makefile.index(operator, match.start(1)))
        problem = f"a backslash makes this line part of the list {module.name}-y"
        raise SourceError(problem, line, "the library's Makefile", "Put a blank line above it.")
    return words


def describe(rule: Owned, old: str, new: str) -> Adaptation:
    """Which sources a Makefile or a pre-boot unit gains and loses."""
    before, after = (set(re.findall(r"[\w/.+-]+\.[co]\b", text)) for text in (old, new))
    parts = [
        f"{verb} {', '.join(sorted(names)) if len(names) < 7 else count(len(names), 'file')}"
        for verb, names in (("now lists", after - before), ("no longer lists", before - after))
        if names
    ]
    what = " and ".join(parts) or "moves objects between the modules"
    return Adaptation(rule.path, rule.id, what, Kind.SOURCES_LISTED, tuple(sorted(before ^ after)))


def _object(path: str, library: Library) -> str:
    return path.removeprefix(library.folder).removesuffix(".c") + ".o"


def _refuse_shared(module: Module, sources: list[str], others: Mapping[str, list[str]]) -> None:
    for other, theirs in others.items():
        if shared := sorted({*sources} & {*theirs}):
            raise SourceError(
                f"{shared[0]} would be linked into both {other} and {module.name}",
                module.place[1],
                module.place[0],
                "Give each module that shares a folder its own `sources`.",
            )


def module_sources(
    tree: Tree, upstream: Collection[str], makefile: str, rules: Recipe
) -> dict[str, list[str]]:
    """Each module's `.c` files: its main file, upstream's, and those that the kernel links in."""
    included = {
        includes.target(path, directive.argument)
        for path in (*upstream, *(module.main for module in rules.module))
        for directive in includes.directives(tree.get(path, ""))
    }
    mains = {module.main for module in rules.module}
    result: dict[str, list[str]] = {}
    for module in rules.module:
        listed = _listed(makefile, module)
        sources = [module.main] if module.main in tree else []
        for path in sorted(tree):
            if not path.endswith(".c") or path in mains or path in included:
                continue
            if module.takes(path) if path in upstream else _object(path, rules.lib) in listed:
                sources.append(path)
        _refuse_shared(module, [path for path in sources if path in upstream], result)
        result[module.name] = sources
    return result


def _linked_otherwise(makefile: str, modules: Sequence[Module]) -> set[str]:
    """The objects that are linked by other lines than the lists which an import rewrites.

    lib-$(CONFIG_FAST) += fast.o      links fast.o
    EXTRA := a.o                      links a.o only if such a line or a list has $(EXTRA)
    CFLAGS_b.o := -O3                 links nothing
    """
    pending = [word for module in modules for word in _listed(makefile, module) if "$" in word]
    for module in modules:
        makefile = _assignment(module).sub("", makefile)
    values: dict[str, list[str]] = {}
    for name, value in _VARIABLE.findall(re.sub(r"#.*", "", makefile).replace("\\\n", " ")):
        values.setdefault(name, []).extend(value.split())
    lists = tuple(f"{name}-" for name in ("obj", "lib", *(module.name for module in modules)))
    for name in [name for name in values if name.startswith(lists)]:
        pending += values.pop(name)
    for word in pending:
        for name in re.findall(r"\$[({]([\w-]+)", word):
            # `$(extra-y)` is also whatever `extra-$(CONFIG_X)` names.
            spellings = (name, f"{name.removesuffix('-y')}-$(CONFIG_*)")
            for each in [each for each in values if matches(each, spellings)]:
                pending += values.pop(each)
    return {word.strip("()") for word in pending}


def update_makefile(
    makefile: str, modules: Mapping[str, Sequence[str]], gone: Collection[str], rules: Recipe
) -> str:
    """Rewrite each list that is out of date. `gone` are the sources that the import removes."""
    managed = {_object(p, rules.lib) for p in (*gone, *(p for ps in modules.values() for p in ps))}
    conditional = _linked_otherwise(makefile, rules.module)
    for module in rules.module:
        line = f"obj-$(CONFIG_{module.config}) += {module.name}.o\n"
        if f"{module.name}.o" not in conditional:
            last = [*re.finditer(r"(?m)^obj-.*\n", makefile)][-1:]
            at = last[0].end() if last else len(makefile)
            makefile = makefile[:at] + line + makefile[at:]
    for module in rules.module:
        old = _listed(makefile, module)
        new = [_object(path, rules.lib) for path in modules[module.name]]
        if f"{module.name}.o" in new:
            # kbuild makes such a module from its one source, and a list would name itself.
            if len(new) > 1:
                problem = f"{module.name} has several sources, and one of them has its name"
                raise SourceError(problem, module.place[1], module.place[0], "Rename that file.")
            continue
        new = [
            word
            for word in (*new, *(w for w in old if w not in managed))
            if word not in conditional
        ]
        if sorted(old) != sorted(new):
            block = f"{module.name}-y := \\\n" + "".join(f"\t\t{word} \\\n" for word in new)
            match = _assignment(module).search(makefile)
            if match:
                # Each line ends in a backslash, so a blank one has to end the list.
                blank = "\n" if match.end() < len(makefile) else ""
                makefile = splice(makefile, [(*match.span(), block + blank)])
            else:
                makefile += block if makefile.endswith("\n\n") else f"\n{block}"
    return makefile


def update_preboot(
    path: str, text: str, module: Module, modules: Mapping[str, Sequence[str]], rules: Recipe
) -> str:
    """Include every source of the module and of those it needs, but only its own main file."""
    mains = {other.main for other in rules.module}
    sources = [s for name in (*module.needs, module.name) for s in modules[name] if s not in mains]
    folder = posixpath.dirname(path)
    wanted = [f'"{posixpath.relpath(source, folder)}"' for source in (*sources, module.main)]
    if text.endswith("*/\n") and not includes.directives(text):
        text += "\n"
    old = [d for d in includes.directives(text) if d.argument.endswith('.c"')]
    library = tuple(other.folder for other in rules.module)
    stale = [
        (d.start, d.end, "")
        for d in old
        if d.argument not in wanted and includes.target(path, d.argument).startswith(library)
    ]
    present = {d.argument: d.start for d in old}
    added, at = [], len(text)
    for header in reversed(wanted):
        if header in present:
            at = present[header]
        else:
            added.append((at, at, f"#include {header}\n"))
    return splice(text, [*stale, *reversed(added)])
