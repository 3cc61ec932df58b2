"""Build one state of a tree in one configuration, measure it, and compare two such builds.

A build that succeeds is cached by the content that it was made from.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from freeze_tool.csource import lexer
from freeze_tool.judge.patched import Patched
from freeze_tool.kbuild import diagnostics, host
from freeze_tool.kbuild.build import Builder, BuildFolder, Made
from freeze_tool.kbuild.kconfig import Option, asked_for
from freeze_tool.kbuild.objects import (
    configure_for,
    object_of,
    read_exports,
    read_frames,
    read_modules,
    read_symbols,
)
from freeze_tool.kbuild.toolchain import Toolchain
from freeze_tool.kernel.callers import find_callers, with_users_of_headers
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.schema import Library, Recipe
from freeze_tool.support import cache, tools
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Changes
from freeze_tool.verify.setup import VerifyConfiguration, linked_options

_CHECKED = re.compile(r"(?m)^  CHECK +(.*)")
_NOT_FOR_THE_KERNEL = ("tools/", "scripts/", "Documentation/", "usr/")


@dataclass(frozen=True)
class MeasuredBuild:
    errors: tuple[Finding, ...] = ()
    skipped: str = ""
    warnings: tuple[Finding, ...] = ()
    built: tuple[str, ...] = ()
    not_built: dict[str, str] = field(default_factory=dict)
    """The reason, by file."""
    code: int = 0
    frames: dict[str, int] = field(default_factory=dict)
    frame_limit: int = 0
    defined: tuple[str, ...] = ()
    exports: dict[str, str] = field(default_factory=dict)
    needs: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Undefined symbols, by file."""
    sparse: bool = False
    log: str = ""
    cached: bool = False


def watched_files(tree: KernelTree, changes: Changes, recipe: Recipe) -> list[str]:
    """The C files of `callers`: those that the judge of an import finds, and every other caller."""
    after = tree.overlaid(changes)
    named = [rule.to for rule in recipe.select if not rule.to.endswith("/")]
    patched = Patched(tree, after, recipe, [*named, *(rule.path for rule in recipe.owned)])
    paths = {*find_callers(tree, recipe), *find_callers(after, recipe), *patched.callers}
    paths = {*with_users_of_headers(after, paths, patched.uses_library), *patched.wrappers}
    if not recipe.module:
        # No configuration of the kind `library` is likely to build these.
        paths.update(path for path in patched.new if path[-1] == "c" and asked_for(after, path))
    return sorted(p for p in paths if p.endswith(".c") and not p.startswith(_NOT_FOR_THE_KERNEL))


def _measure(build: BuildFolder, made: Sequence[Made], sources: Sequence[str]) -> MeasuredBuild:
    built = [path for path in sources if (build.path / object_of(path)).is_file()]
    objects = [object_of(path) for path in built]
    found = read_symbols(build, objects)
    return MeasuredBuild(
        errors=tuple(dict.fromkeys(error for each in made for error in each.errors)),
        warnings=made[0].warnings,
        built=tuple(built),
        code=sum(symbol.size for symbol in found if symbol.kind in "tT"),
        frames=read_frames(build, objects),
        frame_limit=int(build.config.get("FRAME_WARN", "0")),
        defined=tuple(sorted({symbol.name for symbol in found if symbol.is_global})),
        needs={
            path: tuple(s.name for s in found if s.kind == "U" and s.object == object_of(path))
            for path in built
        },
    )


def _about_library(warning: Finding, recipe: Recipe) -> bool:
    """Whether a warning is about the library.

    A build's other warnings depend on what happened to be out of date.
    """
    if warning.kind == "modpost":
        return recipe.name.lower() in warning.message.lower()
    return recipe.owns(warning.path)


def _linkable(build: BuildFolder) -> list[str]:
    return build.known(linked_options(build.toolchain.arch))


def _library(
    build: BuildFolder, config: VerifyConfiguration, recipe: Recipe, sparse: bool
) -> MeasuredBuild:
    folder = recipe.lib.folder
    made = build.configure([*_linkable(build), *config.options])
    if not made.ok:
        return MeasuredBuild(made.errors)
    build.forget(
        ["Module.symvers", *(f"{folder}{ko.name}" for ko in (build.path / folder).glob("*.ko"))]
    )
    sources = [path for path in build.tree.below(folder) if re.search(r"(?<!\.mod)\.c$", path)]
    runs = []
    if config.measure:
        build.forget([folder])
        runs.append(build.make(folder, sparse=sparse))
    if all(each.ok for each in runs):
        runs.append(build.make("vmlinux", "modules", checks=False))
    survey = _measure(build, runs, sources) if config.measure else MeasuredBuild(runs[0].errors)
    modular = any(build.config.get(module.config) == "m" for module in recipe.module)
    modules = [name for name in read_modules(build) if name.startswith(folder)]
    if not survey.errors and not (modules if modular else survey.built or not config.measure):
        return MeasuredBuild((Finding("not-built", "kbuild built nothing here", folder),))
    if not config.measure:
        return survey
    exports = read_exports(build)
    compiled = runs[0].ok and all(error.kind != "compile" for error in survey.errors)
    # A source that another includes needs no object.
    read = {name for path in survey.built for name in (path, *build.sources_of(object_of(path)))}
    absent = [path for path in sources if compiled and path not in read]
    # In older trees a folder as the target leaves modules out, and the second make compiles them.
    warnings = dict.fromkeys(w for each in runs for w in each.warnings if _about_library(w, recipe))
    return replace(
        survey,
        warnings=tuple(warnings),
        not_built=dict.fromkeys(absent, "no Makefile lists its object"),
        exports={name: exports[name] for name in survey.defined if name in exports},
        needs={},
        sparse=sparse and f"{build.source}/{folder}" in "".join(_CHECKED.findall(build.log)),
    )


def _preboot(build: BuildFolder, config: VerifyConfiguration, library: Library) -> MeasuredBuild:
    arch, name = build.toolchain.arch, library.name
    unable = MeasuredBuild(skipped=f"the tree cannot compress this kernel with {name}")
    candidates = arch.preboot.candidates if arch.preboot else ()
    sources = [path.replace("{library}", name) for path in candidates]
    source = next(filter(build.tree.exists, sources), None)
    if not arch.preboot or not source:
        return unable
    base = _linkable(build) if arch.preboot.target else []
    made = build.configure([*base, *arch.preboot.options, *config.options])
    if not made.ok:
        return MeasuredBuild(made.errors)
    wanted = [option for option in map(Option.parse, config.options) if option.value != "n"]
    if any(option.name not in build.config for option in wanted):
        return unable
    build.forget([object_of(source)])
    made = build.make(arch.preboot.target or object_of(source), checks=False)
    read = build.sources_of(object_of(source))
    if made.ok and not any(path.startswith(library.folder) for path in read):
        return MeasuredBuild((Finding("not-built", f"it was compiled without {name}", source),))
    return replace(
        _measure(build, [made], [source]),
        warnings=tuple(w for w in made.warnings if w.path == source or name in w.path),
        defined=(),
        needs={},
        frames={},
    )


def _callers(
    build: BuildFolder,
    config: VerifyConfiguration,
    watched: Sequence[str],
    library: str,
    sparse: bool,
) -> MeasuredBuild:
    paths = list(filter(build.tree.exists, watched))
    made, reasons = configure_for(build, paths, config.options, library)
    if not made.ok:
        return MeasuredBuild(made.errors)
    paths = [path for path in paths if path not in reasons]
    if not paths:
        return MeasuredBuild(skipped="no caller can be built here", not_built=reasons)
    build.forget(map(object_of, paths))
    made = build.make(*map(object_of, paths), sparse=sparse)
    survey = _measure(build, [made], paths)
    absent = [
        Finding("not-built", "kbuild made no object", p) for p in paths if p not in survey.built
    ]
    read = {name for path in survey.built for name in build.sources_of(object_of(path))}
    return replace(
        survey,
        errors=survey.errors or tuple(absent),
        warnings=tuple(w for w in survey.warnings if w.path in read or w.kind == "objtool"),
        not_built=reasons,
        defined=(),
        sparse=sparse,
    )


def _host(build: BuildFolder, config: VerifyConfiguration, recipe: Recipe) -> MeasuredBuild:
    folder = host.host_folder(build.tree, recipe.lib.folder)
    if not folder:
        return MeasuredBuild(skipped=f"no host program is made of {recipe.name}")
    made = build.configure(config.options)
    if not made.ok:
        return MeasuredBuild(made.errors)
    made, read = host.build_programs(build, folder)
    runs = [made, build.make(*config.targets)] if made.ok and config.targets else [made]
    errors = tuple(error for each in runs for error in each.errors)
    if not errors and not read:
        errors = (Finding("not-built", "kbuild built nothing here", folder),)
    sources = {path for paths in read.values() for path in paths if path.endswith(".c")}
    return MeasuredBuild(errors, warnings=made.warnings, built=tuple(sorted(sources)))


def survey(
    builder: Builder,
    toolchain: Toolchain,
    changes: Changes,
    config: VerifyConfiguration,
    recipe: Recipe,
    watched: Sequence[str],
    label: str,
) -> MeasuredBuild:
    sparse = tools.find("sparse") is not None
    key = cache.digest(
        builder.view.digest(changes),
        repr((toolchain, config, linked_options(toolchain.arch), sparse)),
        repr((recipe.name, recipe.lib.folder, recipe.lib.api_headers)),
        *(module.config for module in recipe.module),
        *(watched if config.kind == "callers" else ()),
    )
    cached = True

    def work() -> MeasuredBuild:
        nonlocal cached
        cached = False
        preboot = toolchain.arch.preboot
        links_stub = config.kind == "preboot" and preboot and preboot.target
        folder = "linked" if config.kind == "library" or links_stub else "objects"
        with builder.open(toolchain, changes, folder, label) as build:
            if config.kind == "library":
                result = _library(build, config, recipe, sparse)
            elif config.kind == "host":
                result = _host(build, config, recipe)
            elif config.kind == "preboot":
                result = _preboot(build, config, recipe.lib)
            else:
                result = _callers(build, config, watched, recipe.name, sparse)
            return replace(result, log=build.log)

    result = cache.remember("surveys", key, work, keep=lambda made: not made.errors)
    return replace(result, cached=cached)


# Comparing before with after. Only what got worse is a finding.


def _export_hint(name: str, folder: str) -> str:
    return f"Add EXPORT_SYMBOL({name}) where {folder.rstrip('/')} defines it."


def _headers(recipe: Recipe) -> tuple[list[str], list[str]]:
    """The public headers: those that the kernel owns, and those that come from upstream."""
    owned = [rule.path for rule in recipe.owned if rule.path.startswith("include/")]
    taken = [rule.to for rule in recipe.select if rule.to.startswith("include/")]
    return owned, [path for path in dict.fromkeys(taken) if path.endswith(".h")]


def _new(before: Sequence[Finding], after: Sequence[Finding], tree: KernelTree) -> list[Finding]:
    """The findings of `after` that `before` lacks, even if lines have moved or a file is gone."""
    gone = {f.path for f in before if f.line and not tree.exists(f.path)}

    def key(path: str, finding: Finding) -> tuple[str, str]:
        return path, re.sub(r"\b\d+\b", "N", finding.message)

    old = Counter(key("" if f.path in gone else f.path, f) for f in before)
    same_place = set(before)
    new = []
    for finding in sorted(after, key=lambda f: f not in same_place):
        known = next((k for k in (key(finding.path, finding), key("", finding)) if old[k]), None)
        if known:
            old[known] -= 1
        else:
            new.append(finding)
    return new


def _explained(error: Finding, after: MeasuredBuild, folder: str) -> Finding:
    symbol = diagnostics.symbol_of(error)
    if error.kind == "undefined" and symbol in after.defined:
        message = f"`{symbol}` is used here, but another module defines it and does not export it"
        return Finding("missing-export", message, error.path, hint=_export_hint(symbol, folder))
    return error


def _frames(before: MeasuredBuild, after: MeasuredBuild) -> Iterator[Finding]:
    old: dict[str, int] = {}
    for place, size in before.frames.items():
        function = place.rpartition(":")[2]
        old[function] = max(old.get(function, 0), size)
    for place, size in after.frames.items():
        path, _, function = place.rpartition(":")
        was = before.frames.get(place, old.get(function, 0))
        if 0 < after.frame_limit < size and size > was:
            yield Finding(
                "stack-frame",
                f"the stack frame of {function}() is {size} bytes"
                f"{f' (it was {was})' if was else ''}, over the limit of {after.frame_limit}",
                path,
                hint="Move the large locals to the workspace, or keep a callee from being inlined.",
            )


def worsened(
    before: MeasuredBuild, after: MeasuredBuild, tree: KernelTree, recipe: Recipe
) -> list[Finding]:
    """What got worse from one build to the next. `tree` is the patched one."""
    folder = recipe.lib.folder
    if after.skipped:
        lost = not before.skipped and not before.errors
        return [Finding("config", f"after the patch, {after.skipped}")] if lost else []
    found = [
        Finding(
            "not-built",
            f"this file is not compiled: {reason}",
            path,
            hint=f"Add its object to {folder}Makefile." if path.startswith(folder) else "",
        )
        for path, reason in after.not_built.items()
        if path in before.built or (path.startswith(folder) and path not in before.not_built)
    ]
    errors = _new(before.errors, after.errors, tree)
    found += diagnostics.foremost([_explained(error, after, folder) for error in errors])
    if before.errors:
        return found  # A build that stopped has not shown all its warnings and frames.
    frames = list(_frames(before, after))
    for warning in _new(before.warnings, after.warnings, tree):
        if not (frames and "frame-larger-than" in warning.message):
            new = replace(warning, kind="warning", message=f"new warning: {warning.message}")
            # Upstream does not run sparse, and its remarks break no build, even with CONFIG_WERROR.
            advice = warning.kind == "sparse" and recipe.upstream_path(warning.path)
            found.append(new if advice else replace(new, severity="error"))
    for path, needs in after.needs.items():
        for name in filter(diagnostics.DIVISION.fullmatch, needs):
            if name not in before.needs.get(path, ()):
                found.append(diagnostics.undefined(name, f"it now needs `{name}`", path))
    if not after.errors:
        found += _lost_exports(before, after, tree, recipe)
    return found + frames


def _lost_exports(
    before: MeasuredBuild, after: MeasuredBuild, tree: KernelTree, recipe: Recipe
) -> Iterator[Finding]:
    # Where the kernel has headers of its own, upstream's declare much that is never exported.
    owned, taken = _headers(recipe)
    declared = {
        word: path for path in owned or taken for word in lexer.words(tree.read(path) or "")
    }
    for name, kind in before.exports.items():
        if name not in after.exports and name in after.defined and name in declared:
            message = f"`{name}` is still declared here, but is no longer exported"
            yield Finding(
                "missing-export",
                message,
                declared[name],
                hint=_export_hint(name, recipe.lib.folder),
            )
        elif kind == "EXPORT_SYMBOL" and after.exports.get(name) == "EXPORT_SYMBOL_GPL":
            message = f"`{name}` is now exported to GPL modules only"
            yield Finding("export-kind", message, severity="warning")


def unexported(
    library: MeasuredBuild, callers: MeasuredBuild, tree: KernelTree, recipe: Recipe
) -> list[Finding]:
    """What a caller needs of the library and could not get as a module. Callers are not linked."""
    owned, taken = _headers(recipe)
    folder, prefix = recipe.lib.folder, recipe.name.lower()
    declared = {word for path in owned + taken for word in lexer.words(tree.read(path) or "")}
    ours = {*library.defined, *(word for word in declared if word.lower().startswith(prefix))}
    return [
        Finding(
            "missing-export",
            f"it calls `{name}`, which {folder.rstrip('/')} does not "
            + ("export" if name in library.defined else "define"),
            path,
            hint=_export_hint(name, folder) if name in library.defined else "",
        )
        for path, needs in callers.needs.items()
        for name in needs
        if name in ours and name not in library.exports
    ]


def difference(before: Iterable[str], after: Iterable[str]) -> dict[str, tuple[str, ...]]:
    old, new = set(before), set(after)
    return {"added": tuple(sorted(new - old)), "removed": tuple(sorted(old - new))}
