"""Write the recipe for a copy that is in a tree, and show what it does not explain.

    read the copy -> match its files and find their base -> infer the rules -> try the recipe

The recipe is tried as any other command would use it: loaded from its text, with the base that an
import would find.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from freeze_tool.audit.excerpt import excerpts
from freeze_tool.csource import includes, lexer
from freeze_tool.csource.items import items
from freeze_tool.git.command import GitError
from freeze_tool.init import copy
from freeze_tool.init.infer import infer
from freeze_tool.init.origin import ComparedCommit, find_origin, origin_at, other_names
from freeze_tool.init.report import DifferingLines, InitResult, size
from freeze_tool.init.write import recipe_text
from freeze_tool.kernel.probe import probe
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.passes.leftovers import stale_rules
from freeze_tool.passes.run import transform
from freeze_tool.recipe.load import linux_rules, parse_rules
from freeze_tool.recipe.schema import TOP, Include, Library, Moved, Port, Recipe, Rule, Select
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Tree, is_c, only_c, splice
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Source, Version, is_release
from freeze_tool.vendored import matching
from freeze_tool.vendored.base import Base
from freeze_tool.vendored.library import Vendored

ANY_LIBRARY = Library(id="the library", reason="", folder="", roots=(TOP,))
"""What upstream is opened as, before there is a recipe."""
_MUCH_CHANGED = 0.9
_MANY_LINES = 300
_VERSION = re.compile(r"(?m)^#\s*define\s+(\w*VER\w*_(?:MAJOR|MINOR|RELEASE|PATCH\w*|MICRO))\s+\d")


@dataclass(frozen=True)
class InitOptions:
    tree: KernelTree
    paths: Sequence[str]
    name: str | None = None
    base: str | None = None


def _with_history(source: Source) -> GitSource:
    if not isinstance(source, GitSource) or source.hash_of("HEAD") is None:
        raise FreezeError(
            f"{source.label} has no history, and the copy's base can only be found in one",
            "Give --upstream a git clone of the library, or its URL.",
        )
    if source.shallow:
        raise FreezeError(
            f"{source.label} is a shallow clone, whose history may end after the copy's base",
            "Run `git fetch --unshallow` there.",
        )
    return source


def _public_url(upstream: GitSource) -> str:
    """Find the address that anyone could clone. A path or a login is of no use to others."""
    remote = upstream.git("config", "--default=", "--get", "remote.origin.url").strip()
    url = re.sub(r"(?<=://)[^/@]*@", "", remote)
    return url if re.fullmatch(r"(https?|git)://[!-~]+", url) else ""


def _with_version(library: Library, origin: ComparedCommit, upstream: GitSource) -> Library:
    """Name the header that has the newest release's version, if upstream has not moved it."""
    tag = next(filter(is_release, reversed(upstream.tags())), "")
    for name in (name for name in origin.matches.values() if tag and name.endswith(".h")):
        if macros := tuple(_VERSION.findall(origin.files[name])):
            stated = replace(library, version_header=name, version_macros=macros)
            texts = (upstream.snapshot(ref).files.get(name, "") for ref in (tag, "HEAD"))
            released, newest = (Version.of_header(text, stated) for text in texts)
            if newest and released == Version.of_name(tag):
                return stated
    return library


def _without_own_functions(ours: str, theirs: str) -> str:
    own = (i for i in items(ours) if i.kind == "function" and i.name not in lexer.names(theirs))
    return splice(ours, [(item.start, item.end, "") for item in own])


def _takes(selects: Sequence[Select], name: str) -> bool:
    return any(rule.in_tree(name) for rule in selects)


def _differences(ours: Tree, theirs: Tree) -> list[DifferingLines]:
    return [
        DifferingLines(path, line, lines)
        for path in sorted(theirs.keys() & ours.keys())
        for line, lines in excerpts(theirs[path], ours[path])
    ]


class _Writer:
    def __init__(self, request: InitOptions, upstream: GitSource) -> None:
        self.request, self.upstream = request, upstream
        self.ours = copy.read_paths(request.tree, request.paths)

    def _library(self, origin: ComparedCommit) -> Library:
        paths = origin.matches
        folders = copy.named_folders(self.request.tree, self.request.paths)
        headers = (path for path in paths if path.startswith("include/") and path.endswith(".h"))
        return Library(
            id="",
            reason="",
            name=self.request.name or copy.default_name(paths, folders),
            url=_public_url(self.upstream),
            folder=copy.main_folder(paths, folders),
            api_headers=tuple(path.removeprefix("include/") for path in headers),
        )

    def _after_moves(self, origin: ComparedCommit, selects: Sequence[Select]) -> Iterator[Select]:
        """Select the files under the names that upstream gave them after the base."""
        names = other_names(self.upstream, origin.matches, f"{origin.commit}..HEAD")
        names = {name: path for name, path in names.items() if not _takes(selects, name)}
        newest = self.upstream.snapshot("HEAD").files
        current = {path: name for name, path in names.items() if name in newest}
        found, _ = matching.selection(current, self.request.tree, newest)
        yield from found
        for name, path in names.items():
            if not _takes(found, name):
                yield Select(id=name, reason="", source=name, to=path)

    def _file_rules(self, origin: ComparedCommit) -> Iterator[Rule]:
        selects, drops = matching.selection(origin.matches, self.request.tree, origin.files)
        later = list(self._after_moves(origin, selects))
        for rule in selects:
            may_go = any(each.to.startswith(rule.to) for each in later)
            yield replace(rule, reason="", optional=may_go)
        for rule in later:
            yield replace(rule, reason="Upstream has since moved these.", optional=True)
        for drop in drops:
            # What the tree does without, it does not want from the new place either.
            places = (rule.in_tree(name) for name in drop.paths for rule in selects)
            moved = (rule.in_upstream(path) for path in filter(None, places) for rule in later)
            yield replace(drop, paths=(*drop.paths, *filter(None, moved)), optional=False)

    def _result(
        self, origin: ComparedCommit, library: Library, rules: list[Rule], what: str
    ) -> InitResult:
        base = self.upstream.describe(origin.commit)
        text = recipe_text(f"{library.name}, {what}. Written by `freeze init`.", library, rules)
        recipe = parse_rules({f"{library.name}.toml": text})
        formed = transform(origin.files, recipe).files
        code = [path for path in origin.matches if is_c(path)]
        # A function that upstream lacks is the kernel's as a file is, and no rule's to explain.
        shared = {**self.ours}
        shared |= {p: _without_own_functions(self.ours[p], origin.theirs[p]) for p in code}
        return InitResult(
            text=text,
            recipe=recipe,
            base=base,
            commit=origin.commit,
            matches=origin.matches,
            own_files=sorted(self.ours.keys() - origin.matches.keys()),
            likeness=matching.likeness((self.ours[path], formed[path]) for path in code) or 1,
            differing=size(_differences(shared, origin.theirs)),
            unexplained=size(_differences(shared, formed)),
            remaining=_differences(self.ours, formed),
        )

    def _fit_for_newest(self, library: Library, rules: Sequence[Rule]) -> list[Rule]:
        """Look ahead to upstream's newest state, which is what the recipe is for.

        It may have no more use for a rule, or include a header that came after this kernel.
        """
        recipe = parse_rules({"draft": recipe_text("", library, rules)})
        try:
            newest = transform(self.upstream.snapshot("HEAD").files, recipe)
        except GitError:
            raise
        except FreezeError:
            return list(rules)  # an import of that state will say what is wrong with it
        stale = {finding.line for finding in stale_rules(newest, recipe)}
        # Loading keeps the order of the rules in their file.
        loaded = sorted(recipe, key=lambda rule: rule.place)[1:]
        fitted = [
            replace(rule, optional=rule.optional or placed.place[1] in stale)
            for rule, placed in zip(rules, loaded, strict=True)
        ]
        moved = Recipe(moved=tuple(rule for rule in linux_rules() if isinstance(rule, Moved)))
        code = only_c(newest.files).values()
        included = {each.argument for text in code for each in includes.directives(text)}
        for new, old in probe(self.request.tree, moved).headers.items():
            if f"<{new}>" in included:
                reason = (
                    "Upstream now includes this header, which this tree has under another name."
                )
                fitted.append(Include(id=new, reason=reason, headers=(f"<{new}>",), to=f"<{old}>"))
        return fitted

    def as_copy(self, origin: ComparedCommit) -> InitResult:
        code = [path for path in origin.matches if is_c(path)]
        ours, theirs = ({path: side[path] for path in code} for side in (self.ours, origin.theirs))
        library = self._library(origin)
        stated = _with_version(library, origin, self.upstream)
        if any(Version.of_header(text, stated) for text in ours.values()):
            library = stated
        rules = [*self._file_rules(origin), *infer(ours, theirs, linux_rules())]
        rules = self._fit_for_newest(library, rules)
        return self._result(origin, library, rules, "copied verbatim but for the rules below")

    def as_port(self, origin: ComparedCommit) -> InitResult:
        # The first is the public header, whose history is the port's.
        files = sorted(origin.matches, key=lambda path: not path.startswith("include/"))
        reason = "These were reworked by hand, so no merge can follow them. `freeze audit` can."
        rules = [*self._file_rules(origin), Port(id="port", reason=reason, files=tuple(files))]
        return self._result(origin, self._library(origin), rules, "ported by hand")

    def base_for_import(self, recipe: Recipe) -> Base:
        """Find the base with the rules, as every other command will."""
        source = GitSource(self.upstream.path, recipe.lib, self.upstream.label)
        return Vendored(self.request.tree, recipe, [source], self.request.base).base


def _is_port(result: InitResult) -> bool:
    """A few changes weigh much in a small library, so a moderate share must be many lines too."""
    is_much = result.likeness < _MUCH_CHANGED and result.unexplained > _MANY_LINES
    return is_much or result.likeness < matching.REWORKED


def _origin(writer: _Writer) -> tuple[ComparedCommit, list[str]]:
    request, upstream = writer.request, writer.upstream
    if request.base is None:
        origin, stale = find_origin(upstream, writer.ours)
    else:
        origin, stale = origin_at(upstream, upstream.snapshot(request.base).commit, writer.ours), []
    if not origin.matches:
        raise FreezeError(
            f"nothing in {', '.join(request.paths)} is like any file of {upstream.label}",
            "Check that these paths hold a copy of that library, and that --upstream is its clone.",
        )
    return origin, stale


def initialise(request: InitOptions, source: Source, progress: Progress = silent) -> InitResult:
    """Work out the recipe. Nothing is written."""
    writer = _Writer(request, _with_history(source))
    progress("matching the files, and searching upstream's history")
    origin, stale = _origin(writer)
    progress("inferring the rules")
    result = writer.as_copy(origin)
    if _is_port(result):
        return writer.as_port(origin)
    try:
        base = writer.base_for_import(result.recipe)
    except GitError:
        raise
    except FreezeError as error:
        doubt = Finding("base", error.message, hint=error.hint, severity="warning")
        return replace(result, stale=stale, warnings=[doubt])
    # The rules may bring out a closer state. An import may also start from further back, to be
    # safe, which its warning then says.
    if base.snapshot.commit != origin.commit:
        matched = {path: writer.ours[path] for path in origin.matches}
        again = writer.as_copy(origin_at(writer.upstream, base.snapshot.commit, matched))
        result = min(again, result, key=lambda each: each.unexplained)
    return replace(result, stale=stale, warnings=base.warnings)
