"""Bring every file that the kernel owns into line with a new set of sources."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from freeze_tool.csource import includes
from freeze_tool.csource.groups import definitions
from freeze_tool.csource.libclang import TARGETS
from freeze_tool.csource.strip import strip
from freeze_tool.glue import buildable, exports, objects, shims, wrappers
from freeze_tool.glue.editing import Adaptation, AdaptationKind, Amendment
from freeze_tool.glue.makefile import is_makefile
from freeze_tool.glue.symbols import Symbols, analyse
from freeze_tool.kernel.probe import Facts
from freeze_tool.recipe.schema import Owned, Recipe, matches
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, splice, tidy


@dataclass(frozen=True)
class Existing:
    """What a tree brings. With no kernel at hand, all of it is empty."""

    files: Tree = field(default_factory=dict)
    """Its whole copy of the library, before the import."""
    extra: Tree = field(default_factory=dict)
    """The sources among those that are the kernel's alone."""
    base: Tree = field(default_factory=dict)
    """The release that it came from, in upstream's paths."""
    facts: Facts = field(default_factory=Facts)
    reconcile: wrappers.Reconcile = lambda _path, _line, _base, kernel, _upstream: kernel
    used_by_callers: Callable[[str], bool] = lambda _symbol: False
    port: Tree = field(default_factory=dict)
    """The hand port that the import replaces."""
    amendments: Sequence[Callable[[Tree], Iterable[Amendment]]] = ()
    """What the user's options do to the kernel's own files. Each is given the whole library."""
    adds_wrappers: bool = True
    """New wrappers bring includes, which change the CRCs of the exports beside them."""


@dataclass(frozen=True)
class Wired:
    files: Tree
    """The files that the kernel owns."""
    modules: Mapping[str, list[str]]
    """Each module's sources."""
    symbols: Mapping[str, Symbols]
    adaptations: tuple[Adaptation, ...]
    problems: buildable.Problems
    """In the kernel's paths and lines."""
    own_wrappers: tuple[str, ...]
    """The tree's wrappers that a release which ships wrappers does not have."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (*self.problems.certain, *self.problems.by_standins)


def template(rule: Owned, recipe: Recipe, facts: Facts) -> str:
    text = recipe.template(rule.template)
    return strip(text, facts.macros(recipe)) if rule.path.endswith((".c", ".h")) else text


class _Adapter:
    def __init__(self, sources: Tree, upstream: Tree, recipe: Recipe, existing: Existing) -> None:
        self.sources, self.upstream, self.recipe, self.existing = (
            sources,
            upstream,
            recipe,
            existing,
        )
        self.notes: list[Adaptation] = []
        self.files: dict[str, str] = {}
        self.own_wrappers: list[str] = []
        for rule in recipe.owned:
            if rule.path not in existing.files:
                if rule.path == f"{recipe.lib.folder}Makefile" and self._has_kbuild_file():
                    continue
                verb = "is replaced" if rule.path in existing.port else "is new"
                what = f"{verb}, from freeze's template"
                self.notes.append(Adaptation(rule.path, rule.id, what, AdaptationKind.NEW_FILE))
            self.files[rule.path] = existing.files.get(rule.path) or self.template(rule)

    def _has_kbuild_file(self) -> bool:
        return f"{self.recipe.lib.folder}Kbuild" in self.existing.files

    def template(self, rule: Owned) -> str:
        text = template(rule, self.recipe, self.existing.facts)
        return wrappers.with_kinds_of(self.existing.port, text)

    def put(self, path: str, outcome: tuple[str, list[Adaptation]]) -> None:
        self.files[path] = outcome[0]
        self.notes += outcome[1]

    @property
    def tree(self) -> Tree:
        makefiles = {path: text for path, text in self.existing.files.items() if is_makefile(path)}
        return {**makefiles, **self.existing.extra, **self.sources, **self.files}

    def fit_shims(self) -> None:
        for rule in (rule for rule in self.recipe.owned if rule.replaces):
            path, usual = rule.path, self.template(rule)
            replaced = tidy(self.upstream.get(rule.replaces, ""))
            donors = [usual, tidy(self.upstream.get(rule.shipped, ""))]
            self.put(path, shims.add_needed(rule, self.files[path], self.sources, replaced, donors))
            self.put(path, shims.remove_clashes(rule, self.files[path], self.sources))

    def fit_shim_includes(self, modules: Mapping[str, list[str]]) -> None:
        sources = [path for paths in modules.values() for path in paths]
        for rule in (rule for rule in self.recipe.owned if rule.replaces):
            usual = self.with_trees_headers(rule.path, self.template(rule))[0]
            self.put(rule.path, shims.add_includes(rule, self.tree, sources, usual))

    def fit_wrappers(self) -> None:
        owned = [rule for rule in self.recipe.owned if rule.shipped and not rule.replaces]
        base, target = (
            {rule.path: tidy(tree[rule.shipped]) for rule in owned if rule.shipped in tree}
            for tree in (self.existing.base, self.upstream)
        )
        ours = {**self.existing.extra, **self.files}
        removed_here = {path: text for path, text in base.items() if path in self.existing.files}
        if self.existing.adds_wrappers:
            names = wrappers.missing_functions(ours, removed_here, target)
            names = wrappers.with_dependencies(names, ours, target)
        else:
            names = wrappers.needed_by_changes(ours, removed_here, target)
        if target:
            mine = {p: text for p, text in self.existing.files.items() if p in target}
            self.own_wrappers = sorted(wrappers.missing_functions(target, {}, mine))

        def migrated(code: str) -> str:
            return wrappers.migrate_calls("", code, self.sources, self.recipe.deprecated)[0]

        for rule in owned:
            path = rule.path
            if path in target and path in removed_here:
                sides = self.files[path], base[path], target[path]
                self.put(
                    path, wrappers.merge_changed(rule, *sides, self.existing.reconcile, migrated)
                )
            if path in target:
                self.put(
                    path,
                    wrappers.add_missing(rule, self.files[path], target[path], names, self.tree),
                )
            text = self.files[path]
            self.put(path, wrappers.migrate_calls(path, text, self.sources, self.recipe.deprecated))
        gone = wrappers.withdrawn({path: self.files[path] for path in base}, base, self.is_missing)
        # One that a caller uses stays, and is then reported as not compiling.
        if gone and not any(map(self.existing.used_by_callers, gone)):
            for rule in owned:
                self.put(rule.path, wrappers.remove(rule, self.files[rule.path], gone))

    def is_missing(self, name: str) -> bool:
        """Say whether this is a name of upstream's that the new sources do not have."""
        if not matches(name, self.recipe.lib.own_macros):
            return False
        defined = any(m.name == name for text in self.files.values() for m in definitions(text))
        return not defined and not shims.mentions(self.sources, name)

    def with_trees_headers(self, path: str, text: str) -> tuple[str, list[Adaptation]]:
        """Include each header that has moved under the name that this tree has for it."""
        notes = []
        for rule in self.recipe.moved:
            edits = [
                includes.respelt(text, directive, f"<{new}>")
                for directive in includes.directives(text)
                if directive.argument[1:-1] in rule.headers
                if (new := self.existing.facts.headers.get(directive.argument[1:-1]))
            ]
            if edits:
                header = edits[0][2]
                what = f"includes {header}, as this tree has it"
                notes.append(
                    Adaptation(path, rule.id, what, AdaptationKind.INCLUDE_MOVED, (header,))
                )
                text = splice(text, edits)
        return text, notes

    def fit_headers(self) -> None:
        for path, text in self.files.items():
            self.put(path, self.with_trees_headers(path, text))

    def list_objects(self) -> dict[str, list[str]]:
        recipe, tree = self.recipe, self.tree
        modules = objects.module_sources(tree, self.sources, recipe)
        new = objects.update_makefiles(self.existing.files, tree, self.sources, recipe)
        new |= {
            path: objects.update_preboot(
                path, tree[path], module, modules, self.existing.extra, recipe
            )
            for module in recipe.module
            for path in module.preboot
            if path in self.files and path != module.main
        }
        # A makefile of the kernel's own is edited under the rule of the library's Makefile.
        rule_ids = {rule.path: rule.id for rule in recipe.owned}
        usual = rule_ids.get(f"{recipe.lib.folder}Makefile", "")
        sources = self.existing.files.keys() | tree.keys()
        for path in dict.fromkeys([*rule_ids, *new]):
            if path in new and new[path] != tree[path]:
                rule_id = rule_ids.get(path, usual)
                note = objects.describe(path, rule_id, tree[path], new[path], sources)
                self.put(path, (new[path], [note]))
        return modules

    def export(self, modules: Mapping[str, list[str]], symbols: Mapping[str, Symbols]) -> None:
        old, used_outside = self.existing.files, self.existing.used_by_callers
        exporter = exports.Exporter(old, self.tree, modules, symbols, used_outside, self.recipe)
        for module in self.recipe.module:
            if module.main in self.files:
                self.put(module.main, exporter.update(module))


def check(
    tree: Tree, modules: Mapping[str, list[str]], recipe: Recipe
) -> tuple[dict[str, Symbols], buildable.Problems]:
    """Find the symbols of a whole copy of the library, and any reason that it would not build."""
    code = {p: exports.without_exports(t) for p, t in tree.items() if p.endswith((".c", ".h"))}
    symbols = buildable.survey(code, modules, recipe)
    return symbols, buildable.problems(code, symbols, recipe)


def wire(sources: Tree, upstream: Tree, recipe: Recipe, existing: Existing) -> Wired:
    """Fit the kernel's own files to `sources`, which are upstream's files after the passes.

    `upstream` is the release as it ships.
    """
    if not (recipe.module or recipe.owned):
        return Wired({}, {}, {}, (), buildable.Problems([], []), ())
    adapter = _Adapter(sources, upstream, recipe, existing)
    adapter.fit_shims()
    adapter.fit_wrappers()
    for amend in existing.amendments:
        for path, text, note in amend(adapter.tree):
            adapter.put(path, (text, [note]))
    adapter.fit_headers()
    modules = adapter.list_objects()
    adapter.fit_shim_includes(modules)
    symbols, problems = check(adapter.tree, modules, recipe)
    unexported = dict(adapter.files)
    adapter.export(modules, symbols)
    compiled = not problems.certain and not problems.by_standins
    for module in recipe.module:
        if compiled and adapter.files.get(module.main) != unexported.get(module.main):
            problems.by_standins.extend(
                Finding("export", item.message, item.path, item.line, "Declare it in a header.")
                for item in analyse(adapter.tree, [module.main], TARGETS[0]).diagnostics
                if item.is_error
            )
    return Wired(
        adapter.files,
        modules,
        symbols,
        tuple(adapter.notes),
        problems,
        tuple(adapter.own_wrappers),
    )
