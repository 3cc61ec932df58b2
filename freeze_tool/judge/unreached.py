"""Deal with code that the usual configurations leave out.

#ifdef CONFIG_DEBUG_FS      is compiled in one more configuration, which turns that on
#ifdef CONFIG_ARM64         is compiled for arm64, if this machine has a compiler for it
#ifdef CONFIG_S390          cannot be compiled here, so only its names are checked
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import mkdtemp

from freeze_tool.csource import includes, lexer
from freeze_tool.csource.branches import Stretch, masked_lines
from freeze_tool.csource.condition import UNDEFINED, Macro, Macros
from freeze_tool.csource.units import without_dead_branches
from freeze_tool.judge.build import Build, Comparison
from freeze_tool.judge.compiler import Compiler
from freeze_tool.judge.includes import architectures_of, macros_of
from freeze_tool.judge.patched import Patched
from freeze_tool.judge.prepare import SOURCE
from freeze_tool.kbuild import kconfig
from freeze_tool.kbuild.diagnostics import Message, quoted_names
from freeze_tool.kbuild.toolchain import Arch
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, tidy

Settings = dict[str, bool]
"""The options that must be on, and those that must be off. `MODULE` counts as an option."""

_EMPTY = ".freeze-empty"
_PLAIN_HEADER = re.compile(r"[\w-]+(/[\w-]+)*\.h")
_SUGGESTION = re.compile(r"; did you mean .*")


def reached_in(build: Build, stretch: Stretch) -> str:
    """A unit that compiled these lines, if one did."""
    for path, unit in build.units.items():
        live = unit.lines.get(stretch.path)
        if live is None or unit.failed:
            continue
        if not stretch.conditions or any(line in stretch.within for line in live):
            return path
    return ""


def reader_of(build: Build, patched: Patched, stretch: Stretch) -> str:
    """A unit that reads this file. One that includes it under some condition may not."""
    readers = [path for path, unit in build.units.items() if stretch.path in unit.lines]
    return next(iter(readers or patched.includers.get(stretch.path, ())), stretch.path)


def _fixed_macros(patched: Patched, arch: Arch, stretch: Stretch) -> Macros:
    """What no option can change on this architecture, of the macros that a condition tests."""
    tree = patched.after
    own = macros_of(tree, arch.source)
    foreign = {name for other in architectures_of(tree) for name in macros_of(tree, other)} - own
    fixed = {}
    for name in lexer.names(stretch.condition):
        if options := kconfig.named_in(name):
            if options[0] not in patched.options_of(arch):
                fixed[name] = UNDEFINED
        elif name in foreign:
            fixed[name] = UNDEFINED
    return {
        **fixed,
        "BITS_PER_LONG": Macro(True, str(arch.bits)),
        "CONFIG_64BIT": Macro(True, "1") if arch.bits == 64 else UNDEFINED,
    }


def can_hold(patched: Patched, arch: Arch, stretch: Stretch) -> bool:
    return stretch.solve(_fixed_macros(patched, arch, stretch)) is not None


def settings_for(patched: Patched, arch: Arch, stretch: Stretch) -> Settings | None:
    """What would get these lines compiled for an architecture, or None if nothing can."""
    folders = stretch.path.split("/")
    if folders[0] == "arch" and folders[1] != arch.source:
        return None
    macros = stretch.solve(_fixed_macros(patched, arch, stretch))
    if macros is None:
        return None
    settings = kconfig.settings_for(macros)
    for unit in patched.includers.get(stretch.path, ())[:1]:
        settings = {**dict.fromkeys(kconfig.asked_for(patched.after, unit), True), **settings}
    known = patched.options_of(arch)
    if any(is_on and name not in known for name, is_on in settings.items()):
        return None
    if "MODULE" in macros:
        settings["MODULE"] = macros["MODULE"].defined
    return settings


def is_meant_for(patched: Patched, arch: Arch, stretch: Stretch) -> bool:
    """Whether the code, or the Makefile for it, names this architecture or one of its options."""
    named = set(lexer.names(stretch.condition))
    for unit in patched.includers.get(stretch.path, ())[:1]:
        named.update(f"CONFIG_{option}" for option in kconfig.asked_for(patched.after, unit))
    is_its_file = stretch.path.startswith(f"arch/{arch.source}/")
    return is_its_file or not named.isdisjoint(macros_of(patched.after, arch.source))


def grouped(wanted: Mapping[Stretch, Settings]) -> list[tuple[Settings, list[Stretch]]]:
    """Few configurations that between them have each of these settings."""
    groups: list[tuple[Settings, list[Stretch]]] = []
    for stretch, settings in wanted.items():
        for joined, members in groups:
            if all(joined.get(name, is_on) == is_on for name, is_on in settings.items()):
                joined.update(settings)
                members.append(stretch)
                break
        else:
            groups.append((dict(settings), [stretch]))
    return groups


def _vanished(patched: Patched, left: Sequence[Stretch]) -> Iterator[Finding]:
    """Names with the library's prefix that it had, and now has only in code that is left out."""
    texts = {path: tidy(patched.after.read(path) or "") for path in {each.path for each in left}}
    lines = {path: masked_lines(text) for path, text in texts.items()}
    code = {(each.path, at): lines[each.path][at - 1] for each in left for at in each.lines}
    left_out = {line for (path, _), line in code.items() if path in patched.new}

    def names(library: Tree) -> set[str]:
        every = (line for text in library.values() for line in masked_lines(text))
        return set(re.findall(r"\w+", " ".join(line for line in every if line not in left_out)))

    gone = set(filter(patched.is_own_name, names(patched.old) - names(patched.new)))
    public = " ".join(text for path, text in patched.new.items() if path.startswith("include/"))
    # A function that became a macro or an inline one needs no export.
    unexported = {
        name
        for name in patched.lost_exports
        if not re.search(rf"#\s*define\s+{name}\b|\b{name}\s*\([^;{{]*\)\s*{{", public)
    }
    for (path, number), line in code.items():
        lacking = gone if path in patched.new else gone | unexported
        for name in sorted(lacking.intersection(re.findall(r"\w+", line))):
            message = f"{patched.recipe.name} no longer offers {name}"
            yield Finding("undefined-name", message, path, number)


def _forced_errors(build: Build, stretch: Stretch, unit: str, scratch: Path) -> list[Message]:
    """What the compiler says of a file when a branch is forced on it that was not meant for it."""
    tree = build.compiler.tree
    text = tidy(tree.read(stretch.path) or "")
    if not text or not build.sources:
        return []
    forced = without_dead_branches(text, stretch.macros or {})
    # Another architecture's headers are missing, which would end the run at the first of them.
    headers = (directive.argument[1:-1] for directive in includes.directives(forced))
    empty = {f"{_EMPTY}/{name}": "" for name in headers if _PLAIN_HEADER.fullmatch(name)}
    cached = build.compiler.cached.of(tree.overlaid({**empty, stretch.path: forced}))
    folder = Path(mkdtemp(dir=scratch))
    users = {unit, *build.compiler.users}
    compiler = Compiler(cached, build.compiler.toolchain, build.prepared, folder, users)
    flags = ["-idirafter", f"{SOURCE}/{_EMPTY}", "-Werror=implicit-function-declaration"]
    flags += ["-ferror-limit=0"] if compiler.toolchain.llvm else []
    unit = unit if tree.exists(unit) else stretch.path
    if unit in build.prepared.commands:
        return compiler.errors(unit, flags, None)
    return compiler.errors(build.sources[0], flags, f'#include "{SOURCE}/{unit}"\n')


def _misfits(first: Comparison, stretch: Stretch) -> Iterator[Finding]:
    """Errors about the library's names that the forced branch gets only after the patch.

    This finds a renamed member or a changed signature, where the name alone still exists. Errors
    about the other architecture's own names are the same before and after, and cancel out.
    """
    patched = first.patched
    unit = reader_of(first.after, patched, stretch)
    new = {}
    for message in _forced_errors(first.after, stretch, unit, first.scratch):
        places = [each for each in (message, *message.notes) if each.path == stretch.path]
        line = next((each.line for each in places if each.line in stretch.within), 0)
        text = _SUGGESTION.sub("", message.text)
        if line and patched.names & quoted_names(text):
            new[text] = Finding("undefined-name", message.text, stretch.path, line)
    for message in _forced_errors(first.before, stretch, unit, first.scratch) if new else ():
        new.pop(_SUGGESTION.sub("", message.text), None)
    yield from new.values()


def check_names(first: Comparison, left: Sequence[Stretch]) -> list[Finding]:
    """Hold code that no compiler here reaches against the library as the patch leaves it."""
    if not left:
        return []
    misfits = tools.in_parallel(lambda stretch: list(_misfits(first, stretch)), left)
    found = {(f.path, f.line): f for some in misfits for f in some}
    found.update({(f.path, f.line): f for f in _vanished(first.patched, left)})
    return list(found.values())
