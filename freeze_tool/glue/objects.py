"""Keep the makefiles' lists and the pre-boot unit in step with the sources.

    before    lib-y := a.o old.o vendor.o        upstream removed old.c and added new.c
    after     lib-y := a.o new.o vendor.o

Only the sources that come or go in this update are touched. A new one goes where its neighbours
are, in their form, so the tree keeps its own way of building the library.
"""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence

from freeze_tool.csource import includes
from freeze_tool.glue import makefile
from freeze_tool.glue.editing import Adaptation, AdaptationKind
from freeze_tool.glue.makefile import Assignment, ListedSource, Lists
from freeze_tool.recipe.schema import Module, Recipe
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.support.text import Tree, count, splice

Modules = Mapping[str, Sequence[str]]
"""The sources of each module, its main file first."""


def describe(path: str, rule_id: str, old: str, new: str, sources: Collection[str]) -> Adaptation:
    """Say which of the `sources` a makefile or a pre-boot unit gains and loses."""

    def names(text: str) -> set[str]:
        stems = re.findall(r"[\w/.+-]+", text)
        bare = {stem for stem in stems if any(each.endswith(f"/{stem}.c") for each in sources)}
        return bare | set(re.findall(r"[\w/.+-]+\.[co]\b", text))

    before, after = names(old), names(new)
    parts = [
        f"{verb} {', '.join(sorted(words)) if len(words) < 7 else count(len(words), 'file')}"
        for verb, words in (("now lists", after - before), ("no longer lists", before - after))
        if words
    ]
    what = " and ".join(parts) or "moves objects between the modules"
    return Adaptation(
        path, rule_id, what, AdaptationKind.SOURCES_LISTED, tuple(sorted(before ^ after))
    )


def _lists(files: Tree, recipe: Recipe) -> Lists:
    return Lists(files, [module.name for module in recipe.module])


def _is_unconditional(assignment: Assignment, module: Module) -> bool:
    """Say whether a list counts whenever the module is built."""
    variable = assignment.variable.replace(f"$(CONFIG_{module.config})", "y")
    return not assignment.branch and "$" not in variable


def _included(tree: Tree, upstream: Collection[str], recipe: Recipe) -> set[str]:
    return {
        includes.target(path, directive.argument)
        for path in (*upstream, *(module.main for module in recipe.module))
        for directive in includes.directives(tree.get(path, ""))
    }


def _refuse_shared(module: Module, sources: list[str], others: Mapping[str, list[str]]) -> None:
    for other, theirs in others.items():
        if shared := sorted({*sources} & {*theirs}):
            raise SourceError(
                f"{shared[0]} would be linked into both {other} and {module.name}",
                module.place[1],
                module.place[0],
                "Give each module that shares a folder its own `sources`.",
            )


def _linked_into(module: Module, lists: Lists, recipe: Recipe) -> set[str]:
    """Find the sources that the makefiles make part of a module, under any option."""
    if parts := lists.reached_from([module.name]):
        return {entry.source for entry in lists.entries if entry.assignment in parts}
    # Plain objects belong with the main file that shares their list, or with their folder.
    with_main = {_list_of(entry) for entry in lists.entries if entry.source == module.main}
    subfolder = module.folder != recipe.lib.folder
    return {
        entry.source
        for entry in lists.entries
        if _list_of(entry) in with_main or (subfolder and module.takes(entry.source))
    }


def module_sources(tree: Tree, upstream: Collection[str], recipe: Recipe) -> dict[str, list[str]]:
    """Give each module's `.c` files: its main file, upstream's, and the kernel's own parts."""
    lists = _lists(tree, recipe)
    named = {entry.source for entry in lists.entries}
    not_parts = _included(tree, upstream, recipe) | {module.main for module in recipe.module}
    result: dict[str, list[str]] = {}
    for module in recipe.module:
        linked = _linked_into(module, lists, recipe)
        sources = [module.main] if module.main in tree else []
        for path in sorted(tree):
            if not path.endswith(".c") or path in not_parts:
                continue
            goes_by_folder = path in upstream or (lists.have_wildcard and path not in named)
            if module.takes(path) if goes_by_folder else path in linked:
                sources.append(path)
        _refuse_shared(module, [path for path in sources if path in upstream], result)
        result[module.name] = sources
    return result


def always_linked(tree: Tree, recipe: Recipe) -> set[str]:
    """Find the sources in a module's folder that its own list names under no condition."""
    return {
        entry.source
        for entry in _lists(tree, recipe).entries
        for module in recipe.module
        if entry.assignment.family == module.name and module.takes(entry.source)
        if _is_unconditional(entry.assignment, module)
    }


def _list_of(entry: ListedSource) -> tuple[str, str, tuple[int, ...]]:
    """Identify an entry's list, which may be made of many `+=` lines."""
    return entry.assignment.makefile, entry.assignment.variable, entry.assignment.branch


def _lists_to_join(neighbours: Sequence[ListedSource], module: Module) -> list[list[ListedSource]]:
    """Choose the list that is the module's usual one, and any that stand in for it."""
    by_list: dict[object, list[ListedSource]] = {}
    for entry in neighbours:
        by_list.setdefault(_list_of(entry), []).append(entry)

    def sources(entries: list[ListedSource]) -> set[str]:
        return {entry.source for entry in entries}

    def rank(entries: list[ListedSource]) -> tuple[bool, int]:
        has_parts = sources(entries) != {module.main}
        return has_parts and _is_unconditional(entries[0].assignment, module), len(entries)

    usual = sources(max(by_list.values(), key=rank))
    # A list that repeats most of the usual one is its `else`, or serves another option.
    return [each for each in by_list.values() if 2 * len(sources(each) & usual) > len(usual)]


class _Editor:
    """The makefiles, as they are edited one source at a time."""

    def __init__(self, files: Tree, recipe: Recipe) -> None:
        self.files, self.recipe = dict(files), recipe

    @property
    def lists(self) -> Lists:
        return _lists(self.files, self.recipe)

    def entries(self, sources: Collection[str]) -> list[ListedSource]:
        return [entry for entry in self.lists.entries if entry.source in sources]

    def remove(self, sources: Collection[str]) -> None:
        while entries := self.entries(sources):
            path = entries[0].assignment.makefile
            self.files[path] = makefile.without(self.files[path], entries[0])

    def add(self, source: str, module: Module, neighbours: Sequence[ListedSource]) -> None:
        """Name a new source in the order of paths, or first if it is the main file."""
        self.files[source] = ""
        places = []
        for entries in _lists_to_join(neighbours, module):
            parts = [entry for entry in entries if entry.source != module.main]
            earlier = [each for each in parts if source != module.main and each.source < source]
            if earlier:
                places.append((max(earlier, key=lambda entry: entry.source), True))
            else:
                places.append((parts[0], False) if parts else (entries[0], True))
        # From the end, so that an edit does not move the places that are still to come.
        for neighbour, after in sorted(places, key=lambda place: -place[0].start):
            path = neighbour.assignment.makefile
            self.files[path] = makefile.with_source(
                self.files[path], neighbour, source, after=after
            )

    def create(self, module: Module, sources: Sequence[str]) -> None:
        """Write a module that the makefiles do not have."""
        folder = self.recipe.lib.folder
        # kbuild reads a Makefile only where there is no Kbuild file.
        path = f"{folder}Kbuild" if f"{folder}Kbuild" in self.files else f"{folder}Makefile"
        text = self.files[path]
        if not self.lists.links(module.name):
            lines = [each for each in self.lists.assignments if each.makefile == path]
            ends = [each.end for each in lines if each.family == "obj" and not each.branch]
            at = ends[-1] if ends else len(text)
            line = f"obj-$(CONFIG_{module.config}) += {module.name}.o\n"
            text = splice(text, [(at, at, f"\n{line}" if text[:at].endswith("\\\n") else line)])
        objects = [source.removeprefix(folder).removesuffix(".c") + ".o" for source in sources]
        # kbuild makes a module from the one source of its name, and a list would name itself.
        if objects != [f"{module.name}.o"]:
            text += "" if text.endswith("\n\n") else "\n"
            text += f"{module.name}-y := \\\n" + "".join(f"\t\t{word} \\\n" for word in objects)
        self.files |= {path: text, **dict.fromkeys(sources, "")}

    def is_inside_other_modules(self, module: Module, sources: Collection[str]) -> bool:
        """Say whether shared code is still linked into each module that needs it."""
        users = {other.name for other in self.recipe.module if module.name in other.needs}
        families = {entry.assignment.family for entry in self.entries(sources)}
        return bool(families) and families <= users and not self.lists.links(module.name)

    def update(self, module: Module, old: Sequence[str], new: Sequence[str]) -> None:
        """`old` and `new` are the module's sources, but for the kernel's own."""
        if self.is_inside_other_modules(module, old):
            self.remove(old)
            self.create(module, new)
            return
        # The tree may name a source before it has the file.
        whole = _lists({**self.files, **dict.fromkeys(new, "")}, self.recipe)
        named = {entry.source for entry in whole.entries}
        self.files |= dict.fromkeys(named.intersection(new), "")
        added = [source for source in new if source not in old and source not in named]
        if not added:
            return
        if len(new) > 1 and f"{self.recipe.lib.folder}{module.name}.c" in new:
            problem = f"{module.name} has several sources, and one of them has its name"
            raise SourceError(problem, module.place[1], module.place[0], "Rename that file.")
        if not old and not named.intersection(new):
            self.create(module, new)
            return
        parts = {*old} - {module.main}
        left_to_wildcard = whole.have_wildcard and len(parts - named) > len(parts & named)
        for source in added:
            if left_to_wildcard and module.takes(source):
                continue
            if neighbours := self.entries({*old, *new}):
                self.add(source, module, neighbours)
            elif whole.links(module.name) and not whole.have_wildcard:
                raise FreezeError(
                    f"{source} is new, and no makefile in {self.recipe.lib.folder} names the "
                    f"other sources of {module.name}, so freeze cannot tell where to list it",
                    f"Add its object to {module.name}-y there, and run this again.",
                )


def update_makefiles(
    before: Tree, after: Tree, upstream: Collection[str], recipe: Recipe
) -> dict[str, str]:
    """Give the makefiles of `after`, with the sources that came and went since `before`.

    `upstream` are the files of `after` that are not the kernel's own.
    """
    makefiles = {path: text for path, text in after.items() if makefile.is_makefile(path)}
    if not makefiles:
        return {}
    if not makefiles.keys() & before.keys():
        before = {}  # the Makefile is the template, which lists nothing
    modules = module_sources(after, upstream, recipe)
    own = after.keys() - {*upstream, *(module.main for module in recipe.module)}
    gone = before.keys() - after.keys()
    was = module_sources({**before, **makefiles}, before.keys() - own - makefiles.keys(), recipe)
    editor = _Editor({**before, **makefiles}, recipe)
    for module in recipe.module:
        old, new = (
            [path for path in side[module.name] if path not in own] for side in (was, modules)
        )
        editor.update(module, old, new)
    editor.remove(gone)
    return {path: editor.files[path] for path in makefiles}


def update_preboot(
    path: str, text: str, module: Module, modules: Modules, own: Collection[str], recipe: Recipe
) -> str:
    """Include every source of the module and of those it needs, but only its own main file.

    Whether the stub has one of the kernel's `own` files is left as the tree has it.
    """
    skipped = {*own, *(other.main for other in recipe.module)}
    parts = (source for name in (*module.needs, module.name) for source in modules[name])
    sources = [source for source in parts if source not in skipped]
    folder = posixpath.dirname(path)
    wanted = [f'"{posixpath.relpath(source, folder)}"' for source in (*sources, module.main)]
    if text.endswith("*/\n") and not includes.directives(text):
        text += "\n"
    old = [d for d in includes.directives(text) if d.argument.endswith('.c"')]
    library = tuple(other.folder for other in recipe.module)
    stale = [
        (d.start, d.end, "")
        for d in old
        if d.argument not in wanted and includes.target(path, d.argument).startswith(library)
        if includes.target(path, d.argument) not in own
    ]
    present = {d.argument: d.start for d in old}
    added, at = [], len(text)
    for header in reversed(wanted):
        if header in present:
            at = present[header]
        else:
            added.append((at, at, f"#include {header}\n"))
    return splice(text, [*stale, *reversed(added)])


# Give each module a Kconfig symbol, in a tree from before the library had a common module.


PATH = "lib/Kconfig"


def _entry(text: str, symbol: str) -> re.Match[str] | None:
    return re.search(rf"(?m)^config {symbol}\n(?:[ \t].*\n)*", text)


def update_kconfig(text: str, modules: Sequence[Module]) -> str:
    """Add the missing symbols. A new one takes over the selects that all its users have."""
    for module in modules:
        users = [_entry(text, user.config) for user in modules if module.name in user.needs]
        entries = sorted(filter(None, users), key=lambda match: match.start())
        if _entry(text, module.config) or not entries:
            continue
        selects = [re.findall(r"(?m)^\s+select .*\n", entry[0]) for entry in entries]
        shared = [line for line in selects[0] if all(line in other for other in selects)]
        first = entries[0].start()
        edits = [(first, first, f"config {module.config}\n{''.join(shared)}\ttristate\n\n")]
        for entry in entries:
            head, *rest = [
                line for line in entry[0].splitlines(keepends=True) if line not in shared
            ]
            edits.append((*entry.span(), f"{head}\tselect {module.config}\n{''.join(rest)}"))
        text = splice(text, edits)
    return text


def add_symbols(text: str, modules: Sequence[Module]) -> tuple[Tree, list[Adaptation]]:
    """Give the new Kconfig by its path, or nothing if `text` has every symbol."""
    new = update_kconfig(text, modules)
    if new == text:
        return {}, []
    what = "gains a symbol for the common module"
    return {PATH: new}, [Adaptation(PATH, "kconfig", what, AdaptationKind.KCONFIG)]
