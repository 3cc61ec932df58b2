"""Find what changes under a module that was built against the old copy of a library.

The kernel refuses a module that uses a symbol whose CRC has changed. So each change comes with
the exports through which a module could meet it, and it is safe once all of those have a new CRC:

    struct header grows      only get_header() takes one, and its CRC changes     safe
    WORKSPACE_SIZE grows      compress() takes a `void *`, and its CRC stays       overruns

This module needs no compiler. Where it cannot tell which exports a change comes through, it says
all of them.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from freeze_tool.csource import definitions
from freeze_tool.glue import frozen, interface
from freeze_tool.glue.constants import Constant, Value, holds_a_value, read_constants
from freeze_tool.glue.interface import Layout, Place
from freeze_tool.recipe.schema import Names, Recipe, matches
from freeze_tool.support import tomlfile
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree

PART = "keep-exports"
# The usual names for how much memory a caller must bring. LOG or MAX makes it a limit instead.
_ROOM = re.compile(r"(?i)(?!.*(?:MAX|MIN|LIMIT|LOG))(?:.*(?:WORK|WKSP|_MEM(?:_|$)|BOUND|MARGIN))")


@dataclass(frozen=True)
class Advice:
    """What a recipe knows of some public constants or types, and the headers cannot say."""

    names: Names
    reason: str
    room: bool = False
    """They are sizes of memory that a caller brings, so a smaller one does no harm."""
    passed_with: Names = ()
    """They mean something only to a function that takes one of these types."""

    @property
    def is_harmless(self) -> bool:
        return not (self.room or self.passed_with)


@dataclass(frozen=True)
class _AdviceFile:
    advice: tuple[Advice, ...] = ()


def load_advice(recipe: Recipe) -> tuple[Advice, ...]:
    if not recipe.places.has_part(PART):
        return ()
    return tomlfile.load(_AdviceFile, recipe.places.part(PART)).advice


@dataclass(frozen=True)
class AbiChange:
    finding: Finding
    """A warning that says what changes. Neither the advice nor a compiler has a part in it."""
    through: Collection[str] = ()
    """The exports whose old callers would misbehave. A harmless change has none."""
    new_crcs: Collection[str] = ()
    """The exports whose CRC it changes, unless it is hidden from genksyms."""


def _warning(kind: str, message: str, place: Place) -> Finding:
    return Finding(kind, message, *place, severity="warning")


def _shown(value: Value) -> str:
    return str(value) if isinstance(value, int) else f"`{value}`"


def _shrinks(was: Value, now: Value) -> bool:
    """Say whether a size gets smaller. Zero or less is no size: it is how an input is refused."""
    return isinstance(was, int) and isinstance(now, int) and 0 < now < was


class AbiComparison:
    """A library before and after a patch."""

    def __init__(self, before: Tree, after: Tree, recipe: Recipe) -> None:
        self.before, self.after, self.recipe = before, after, recipe
        self.old, self.new = interface.of_library(before), interface.of_library(after)
        self.exports = sorted(frozen.exported(before))
        self.advice = load_advice(recipe)
        # A typedef that both copies have shows what became of a type that was renamed.
        self._new_names = {
            kind: self.new.aliases[name]
            for name, kind in self.old.aliases.items()
            if name in self.new.aliases
        }

    def _renamed(self, kind: str) -> str:
        """Spell an old type in the new names."""
        word = r"(?:(?:struct|union|enum) )?\w+"
        return re.sub(word, lambda found: self._new_names.get(found[0], found[0]), kind)

    @cached_property
    def _uses(self) -> dict[str, set[str]]:
        return definitions.uses(self.before)

    @cached_property
    def _reach(self) -> dict[str, set[str]]:
        """Every name that the code behind each export uses, in either copy."""
        new_uses = definitions.uses(self.after)
        return {
            name: definitions.reached_from([name], self._uses)
            | definitions.reached_from([name], new_uses)
            for name in self.exports
        }

    def _taking(self, kind: str) -> set[str]:
        """Name the exports that have an old type in their signature, at any depth."""
        return {name for name in self.exports if kind in self.old.types.get(name, ())}

    def _passing(self, types: Names) -> set[str]:
        """Name the exports that take one of these types, or wrap a function that does."""
        kinds = {self.old.aliases.get(name, name) for name in types}
        takers = {name for name, taken in self.old.types.items() if kinds & taken}
        if not takers:  # The advice is for another release, and says nothing of this one.
            return set(self.exports)
        return {name for name in self.exports if takers & {name, *self._uses.get(name, ())}}

    def _advice_on(self, name: str) -> Advice | None:
        return next((each for each in self.advice if matches(name, each.names)), None)

    def _through(self, name: str, found: Collection[str] = ()) -> Collection[str]:
        """Name the exports that a change comes through: by the advice, as found, or else all."""
        advice = self._advice_on(name)
        if advice and advice.is_harmless:
            return ()
        if advice and advice.passed_with:
            return self._passing(advice.passed_with)
        return found or self.exports

    def signatures(self) -> Iterator[AbiChange]:
        for name in self.exports:
            was, now = self.old.functions.get(name), self.new.functions.get(name)
            if not was or not now or self._renamed(was.canonical) == now.canonical:
                continue
            heads = was.head(name), now.head(name)
            # Only a typedef changed, which the heads would not show.
            if heads[0] == heads[1]:
                heads = was.canonical, now.canonical
            message = f"{name} was `{heads[0]}`, and is `{heads[1]}`"
            yield AbiChange(_warning("signature", message, now.place), [name], [name])

    def _how_it_differs(self, old: Layout, new: Layout) -> str:
        shared = [name for name in old.members if name in new.members]
        verbs = {
            "loses": [name for name in old.members if name not in new.members],
            "gains": [name for name in new.members if name not in old.members],
            "moves": [name for name in shared if old.members[name][0] != new.members[name][0]],
            "retypes": [
                name
                for name in shared
                if self._renamed(old.members[name][1]) != new.members[name][1]
            ],
        }
        parts = [f"goes from {old.size} to {new.size} bytes"] if old.size != new.size else []
        parts += [f"{verb} {', '.join(names)}" for verb, names in verbs.items() if names]
        return "; ".join(parts)

    def layouts(self) -> Iterator[AbiChange]:
        for name, layout in sorted(self.old.structures.items()):
            successor, takers = self.new.structures.get(self._renamed(name)), self._taking(name)
            if successor is None:
                message = f"{name} is no longer in the public headers"
                through = self._through(name, takers) if takers else ()
                yield AbiChange(_warning("layout", message, (layout.place[0], 0)), through, takers)
            elif how := self._how_it_differs(layout, successor):
                finding = _warning("layout", f"{name} {how}", successor.place)
                yield AbiChange(finding, self._through(name, takers), takers)

    def _is_room(self, name: str) -> bool:
        advice = self._advice_on(name)
        if name in self.old.enumerators and not advice:
            return False
        return advice.room if advice else bool(_ROOM.match(name))

    def _of_constant(self, name: str, finding: Finding) -> AbiChange:
        """Work out which exports a changed constant comes through.

        An enumerator can be passed as a plain integer too, so each export whose code uses it
        counts.
        """
        if name not in self.old.enumerators:
            return AbiChange(finding, self._through(name))
        takers = self._taking(self.old.enumerators[name].enumeration)
        users = {export for export in self.exports if name in self._reach[export]}
        return AbiChange(finding, self._through(name, takers and takers | users), takers)

    def _constant(self, name: str, old: Constant, new: Constant | None) -> AbiChange | None:
        pairs = old.paired_with(new) if new else {}
        if new is None or not pairs:
            finding = _warning("constant", f"{name} is gone", (old.place[0], 0))
            # The library has no more use for the macro. But it may still need room, by any name.
            if name in self.old.enumerators or self._is_room(name):
                return self._of_constant(name, finding)
            return AbiChange(finding)
        changed = {
            use: (was, now)
            for use, (was, now) in pairs.items()
            if was != now and (holds_a_value(was) or holds_a_value(now))
        }
        if not changed:
            return None
        worse = [use for use, pair in changed.items() if not _shrinks(*pair)]
        use = (worse or list(changed))[0]
        was, now = map(_shown, changed[use])
        finding = _warning("constant", f"{use} goes from {was} to {now}", new.place)
        if self._is_room(name) and not worse:
            return AbiChange(finding)
        return self._of_constant(name, finding)

    def constants(self) -> Iterator[AbiChange]:
        """Find the constants that change or go. A new one is nothing to an old module."""
        versions = self.recipe.lib.version_macros
        old = read_constants(self.before, self.old, versions)
        new = read_constants(self.after, self.new, versions)
        for name in sorted(old):
            if change := self._constant(name, old[name], new.get(name)):
                yield change
