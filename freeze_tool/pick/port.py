"""Follow upstream's commits into a copy that was ported by hand.

    upstream, in lib/get.c      n = MEM_read(p);  TRACE(n);  if (n>max) return ERR;
    the port, in lib/all.c      n = LIB_read(p);
                                if (n > max)
                                        return ERR;

The merge finds a function by its name in any file, and ignores layout. What is left to do here is
to put a commit in the port's words first, and to lay out the lines that it brings afterwards.

Nobody knows what else the porter changed. So where a commit has no place in a function that the
port has, the answer is "unknown", with the line at which to look.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from freeze_tool.csource import formatter, lexer
from freeze_tool.csource.statements import code_of, join, statements
from freeze_tool.glue import objects
from freeze_tool.glue.adapt import Wired, check
from freeze_tool.merge.outline import code, outline
from freeze_tool.passes.run import transform
from freeze_tool.pick.commits import CommitChange
from freeze_tool.pick.edits import idle_macros, is_idle, lines_of
from freeze_tool.pick.place import Placed
from freeze_tool.support import linediff
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, indent_of, is_c, splice, split_lines
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.vendored.base import releases
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.ported import most_like

_SYSTEMATIC = 4
"""A prefix that took another's place in this many names was replaced on purpose."""


def _prefixed_names(files: Tree) -> set[tuple[str, str]]:
    names = {name for text in files.values() for name in lexer.names(text)}
    return {
        (prefix, rest) for prefix, _, rest in (n.partition("_") for n in names) if prefix and rest
    }


def _renames(upstream: Tree, port: Tree) -> dict[str, str]:
    """Find the names to which the port gave another prefix, as from MEM_read to LIB_read."""
    theirs, ours = _prefixed_names(upstream), _prefixed_names(port)
    prefixes = defaultdict(list)
    for new, rest in ours - theirs:
        prefixes[rest].append(new)
    pairs = [(old, new, rest) for old, rest in theirs - ours for new in prefixes[rest]]
    times = Counter((old, new) for old, new, _ in pairs)
    found = sorted(pairs, key=lambda pair: (times[pair[:2]], pair))  # the commonest wins
    return {f"{a}_{rest}": f"{b}_{rest}" for a, b, rest in found if times[a, b] >= _SYSTEMATIC}


def _respelt(text: str, renames: Mapping[str, str]) -> str:
    found = lexer.IDENTIFIER.finditer(lexer.mask(text)) if renames else ()
    return splice(text, [(*name.span(), renames[name[0]]) for name in found if name[0] in renames])


def _formatted(path: str, old: str, new: str, style: str) -> str:
    """Lay out only the new lines. One that takes another's place keeps its indent and its end."""
    lines = split_lines(new)
    hunks = linediff.hunks(split_lines(old), lines)
    changed = [at + 1 for hunk in hunks for at in range(hunk.new_start, hunk.new_end)]
    whole = formatter.format_lines(path, new, style, changed)
    # clang-format lays out whole statements. A line is found again by counting what is not space.
    solid = [match.start() for match in re.finditer(r"\S", whole)]
    before = list(accumulate((len("".join(line.split())) for line in lines), initial=0))
    if len(solid) != before[-1]:
        return whole  # it broke the lines of a macro anew
    for start, end, first, last in reversed(hunks):
        if before[first] == before[last]:
            continue
        begin = solid[before[first]]
        text, lead = whole[begin : solid[before[last] - 1] + 1], whole[:begin].rpartition("\n")[2]
        is_edit = end - start == last - first == 1
        if is_edit:
            text = re.sub(r"\s*\n\s*", " ", text)
        filled = [at for at in range(first, last) if lines[at].strip()]
        lead = indent_of(lines[filled[0]]) if is_edit or lead.strip() else lead
        lines[filled[0] : filled[-1] + 1] = [f"{lead}{text}\n"]
    return "".join(lines) if lexer.program("".join(lines)) == lexer.program(new) else whole


class PortedCopy:
    def __init__(self, vendored: Vendored) -> None:
        self.vendored, self.copy, self.recipe = vendored, vendored.copy, vendored.recipe
        self._changes: dict[CommitChange, CommitChange] = {}

    @cached_property
    def base(self) -> Snapshot:
        """The release that --base names, or else the one that the port is most like."""
        vendored, source = self.vendored, self.vendored.upstream
        if vendored.base_ref:
            return source.snapshot(vendored.base_ref)
        candidates = releases([source]) or [source.snapshot()]
        return most_like(self.copy, candidates, self.recipe).release

    @cached_property
    def form(self) -> Tree:
        """The base as an import would write it."""
        return transform(self.base.files, self.recipe).files

    @cached_property
    def _renamed(self) -> Mapping[str, str]:
        return _renames(self.form, self.copy)

    @cached_property
    def _codes(self) -> set[str]:
        return {line.code for line in lines_of(self.copy)}

    def in_upstreams_words(self) -> Tree:
        back = {ours: theirs for theirs, ours in self._renamed.items()}
        return {path: _respelt(text, back) for path, text in self.copy.items() if is_c(path)}

    def in_its_words(self, change: CommitChange) -> CommitChange:
        if change not in self._changes:
            self._changes[change] = self._adapted(change)
        return self._changes[change]

    def _adapted(self, change: CommitChange) -> CommitChange:
        """Give a commit the port's prefixes, and leave out the assertions and traces that it lacks.

        A port has no wrappers, though it may use their paths. All its C files are upstream's code.
        """
        macros = idle_macros(change.before.files) & idle_macros(change.after.files)

        def is_wanted(key: str) -> bool:
            return key in self._codes or not (re.match(r"\w+ \(", key) and is_idle(key, macros))

        def adapted(path: str, text: str) -> str:
            if path not in change.paths or not is_c(path):
                return text
            every = statements(_respelt(text, self._renamed))
            return join(each.text for each in every if is_wanted(code_of(each)))

        old, new = (
            {path: adapted(path, text) for path, text in side.files.items()}
            for side in (change.before, change.after)
        )
        lists = frozenset(path for path in change.kernels_own if not is_c(path))
        return replace(change, old=old, new=new, kernels_own=lists)

    def may_have_it_reworded(self, placed: Placed) -> Finding | None:
        """Doubt that the port has a commit which only deletes: it may spell that code otherwise."""
        parts = [part for part in placed.parts if not part.comment_only]
        if not parts or any(code(statements(part.new)) for part in parts):
            return None
        return Finding("port", "the port lacks what the commit deletes, at least in those words")

    def laid_out(self, placed: Placed, copy: Tree) -> Placed:
        """Put the lines that a commit changes in the kernel's style, which a port is in."""
        files, style = dict(placed.files), self.vendored.tree.style
        for path, text in placed.files.items():
            if text and is_c(path):
                files[path] = _formatted(path, copy.get(path, ""), text, style)
        return replace(placed, files=files)

    def wired(self, result: Tree) -> Wired:
        """Read the symbols of a result. The port's exports and object lists stay as they are."""
        own = {rule.path for rule in self.recipe.owned}
        modules = objects.module_sources(result, result.keys() - own, self.recipe)
        symbols, problems = check(result, modules, self.recipe)
        return Wired({}, modules, symbols, (), problems, ())

    @cached_property
    def _places(self) -> Mapping[str, str]:
        sides = ((path, outline(text)) for path, text in self.copy.items() if is_c(path))
        return {
            each.name: f"{path}:{side.line(each.start)}"
            for path, side in sides
            for each in side.definitions
            if each.kind != "prototype"
        }

    def where_to_look(self, names: Iterable[str]) -> str:
        """Say where the port has some definitions, or give "" if it has none of them."""
        ours = dict.fromkeys(self._renamed.get(name, name) for name in names)
        found = [f"{name} ({self._places[name]})" for name in ours if name in self._places]
        return " and ".join(found[:3])

    def files_like(self, paths: Iterable[str]) -> str:
        """Name the port's file that has the most functions of some files of the base."""
        defined = (d for path in paths for d in outline(self.form.get(path, "")).definitions)
        ours = (self._renamed.get(d.name, d.name) for d in defined if d.kind == "function")
        homes = Counter(self._places[n].rpartition(":")[0] for n in ours if n in self._places)
        return homes.most_common(1)[0][0] if homes else self.recipe.lib.folder
