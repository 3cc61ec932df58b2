"""Find where the target may have the code of one of the base's definitions.

    base     fill(t) { A; B; }
    target   fill_dict(t) { A; B; }   fill_plain(t) { A; B; }
             fill(t) { if (dict) fill_dict(t); else fill_plain(t); }

The successors of `fill` are itself and the new functions that it calls. An old function that only
looks like it is not one. The merge matches definitions with far more care; this only has to tell a
possible answer from an impossible one.
"""

from difflib import SequenceMatcher
from functools import cache, cached_property, lru_cache

from freeze_tool.accounting.claims import Inputs
from freeze_tool.accounting.reading import (
    Entries,
    Place,
    by_definition,
    definition,
    keys,
    tokens,
    without,
)
from freeze_tool.csource import lexer


@lru_cache(maxsize=4096)
def _phrases(text: str, name: str) -> set[tuple[str, ...]]:
    """Collect each run of three tokens in a definition."""
    words = [token for entry in by_definition(text).get(name, ()) for token in entry.tokens]
    return set(zip(words, words[1:], words[2:], strict=False))


class Successors:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.of = cache(self._of)

    @cached_property
    def _old_names(self) -> frozenset[str]:
        return frozenset().union(*map(lexer.names, self.inputs.base.values()))

    def _wording(self, old: Place) -> set[tuple[str, ...]]:
        # A backport is in the tree alone.
        side = self.inputs.base if definition(self.inputs.base, old) else self.inputs.tree
        return _phrases(side.get(old[0], ""), old[1])

    def share(self, old: Place, new: Place) -> float:
        """Measure how much of the old definition's wording the new one has, from 0 to 1."""
        was, now = self._wording(old), _phrases(self.inputs.target.get(new[0], ""), new[1])
        return len(was & now) / max(1, len(was))

    def _named(self, name: str) -> list[Place]:
        files = self.inputs.target.items()
        return [
            (p, name)
            for p, text in files
            if name in lexer.names(text) and name in by_definition(text)
        ]

    def _namesakes(self, old: Place) -> list[Place]:
        """Find the same name, either in the same file or in a file that it is new to."""
        places = self._named(old[1])
        return [new for new in places if new == old or not definition(self.inputs.base, new)]

    def _renamed(self, old: Place) -> list[Place]:
        """Find the new or changed definition that is closest in wording and in name."""
        scores = {}
        names = {word for phrase in self._wording(old) for word in phrase if word.isidentifier()}
        for path, text in self.inputs.target.items():
            if len(names & lexer.names(text)) * 2 < len(names):
                continue  # not worth parsing
            for name, body in by_definition(text).items():
                share = self.share(old, (path, name)) if name else 0
                if share >= 0.4 and keys(body) != keys(definition(self.inputs.base, (path, name))):
                    scores[path, name] = share + SequenceMatcher(None, old[1], name).ratio()
        return [new for new, score in scores.items() if score > max(scores.values()) - 0.02]

    def _of(self, old: Place) -> list[Place]:
        """List the successors of a definition, with the definition itself or its new name first."""
        if not old[1]:
            return [old]
        found = self._namesakes(old) or self._renamed(old)
        for successor in found:  # which grows, so a helper's helpers are found too
            names = filter(str.isidentifier, tokens(definition(self.inputs.target, successor)))
            for name in sorted(set(names) - self._old_names):
                found += [new for new in self._named(name) if new not in found]
        return found

    def _replaces(self, old: Place, name: str) -> bool:
        """Say whether something that used the old definition has started to use `name`."""
        for path, text in self.inputs.base.items():
            for user, body in by_definition(text).items() if old[1] in lexer.names(text) else ():
                was, now = tokens(body), tokens(definition(self.inputs.target, (path, user)))
                if old[1] in was and now[name] > was[name]:
                    return True
        return False

    def may_be(self, old: Place, new: Place) -> bool:
        """Say whether a change to the old definition can belong in the new one."""
        if new == old or new in self.of(old):
            return True
        if new[1] not in self._old_names:
            rivals = (self.share(old, rival) for rival in (old, *self._namesakes(old)))
            return self.share(old, new) > max(rivals)
        return self._replaces(old, new[1])

    def taken_over(self, old: Place, new: Place) -> Entries:
        """Give the statements of a successor that can have come from the old definition."""
        body = definition(self.inputs.target, new)
        if new[1] == old[1]:
            return body
        is_close = self.share(old, new) >= 0.7 or self._namesakes(old)
        return without(body, definition(self.inputs.base, new)) if is_close else ()

    def twins(self, old: Place, new: Place) -> list[Place]:
        """If `new` has most of the old definition's code, find the others that have it too."""
        copies = [h for h in self.of(old) if h[1] != old[1] and self.share(old, h) >= 0.7]
        others = [twin for twin in copies if twin[1] != new[1]] if new in copies else []
        return [twin for twin in others if not self._has_a_closer_source(twin, old)]

    def _has_a_closer_source(self, new: Place, old: Place) -> bool:
        """Say whether `new` is rather what became of a neighbour of `old` that is gone too."""
        names = by_definition(self.inputs.base.get(old[0], "")).keys() - {"", old[1]}
        gone = [(old[0], name) for name in names if not self._named(name)]
        return any(self.share(other, new) > self.share(old, new) for other in gone)
