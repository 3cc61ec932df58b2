"""Search upstream's history for the state that is closest to a copy. No recipe is needed.

    states = states_in(repository, ["libfdt/"], {"libfdt/fdt.c": "lib/fdt.c"}.get)
    match = Search(copy).closest(states)
    match.state.commit, match.unexplained, match.share

Files are compared as lists of pieces: statements for C, so that layout does not count, and lines
for any other text. A history has thousands of states and most commits change few files, so the
search has two steps. It estimates each state as the sum of its blobs, scoring each blob once and
only when a state that has it is in the lead. Then it compares the leaders in full.
"""

import heapq
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from freeze_tool.csource import lexer
from freeze_tool.git.repository import Entry, Repository
from freeze_tool.support import cache, linediff
from freeze_tool.support.text import Tree, is_c, tidy
from freeze_tool.upstream.snapshot import Version, is_release

Place = Callable[[str], str | None]
"""Gives the path in the copy for one of upstream's paths, or None for a file that is not copied."""

Cut = Callable[[str, str], list[str]]
"""Cuts a file, given by its path and its text, into the pieces that are compared."""

# A comment, a directive, or code up to the next `;` or brace. This is far quicker than the lexer.
_C_PIECE = re.compile(
    r"\s*+(?:/\*(?s:.*?)(?:\*/|\Z)|//.*|#(?:\\\n|[^\n/]|/(?![*/]))*"
    r"|(?:[^;{}#/]++|/(?![*/]))+[;{}]?|\S)"
)
_LINE = re.compile(r"\s*+.+")

_ALIAS = re.compile(r"(?m)^typedef +(\w+) +(\w+);")


def _spelt_pieces(path: str, text: str) -> list[str]:
    return (_C_PIECE if is_c(path) else _LINE).findall(text)


def pieces(path: str, text: str) -> list[str]:
    """Cut a file into statements or lines, without their white space."""
    return ["".join(piece.split()) for piece in _spelt_pieces(path, text.replace("\\\n", " "))]


def identifiers(path: str, text: str) -> list[str]:
    """List the names in a file. They are what is left of upstream in a copy reworked by hand."""
    return sorted(set(lexer.IDENTIFIER.findall(lexer.mask(text))))


@dataclass(eq=False)
class State:
    """The copied files, as one or more of upstream's commits have them."""

    files: Mapping[str, Entry]
    """By their paths in the copy."""
    read: Callable[[Entry], str]
    commit: str = ""
    """A tagged commit that has these files, or else the first."""
    tag: str = ""
    parent: "State | None" = field(default=None, repr=False)
    """What the first commit that has these files changed them from."""

    @classmethod
    def of(cls, files: Tree, tag: str = "") -> "State":
        """Make a state with no history from files that are at hand, by their paths in the copy."""
        entries = {path: Entry(path, "100644", cache.digest(files[path])) for path in files}
        return cls(entries, lambda entry: files[entry.path], tag=tag)

    def text(self, path: str) -> str:
        return tidy(self.read(self.files[path])) if path in self.files else ""

    def ancestors(self) -> Iterator["State"]:
        state = self.parent
        while state:
            yield state
            state = state.parent


def _rank(tag: str) -> tuple[bool, bool, bool]:
    """Order names for the same files: a release, a tag with a version, any tag, no tag."""
    return not is_release(tag), Version.of_name(tag) is None, not tag


def states_in(repository: Repository, roots: Sequence[str], place: Place) -> list[State]:
    """List each state that the copied files have had on any branch or tag, oldest first."""

    def read(entry: Entry) -> str:
        return repository.read(entry, keep=False)

    tags = repository.tags_by_commit()
    places: dict[str, str | None] = {}
    by_files: dict[frozenset[Entry], State] = {}
    by_commit: dict[str, State] = {}
    for commit, parent, changed in repository.every_change(roots):
        state = before = by_commit.get(parent)
        for entry in changed:
            if entry.path not in places:
                places[entry.path] = place(entry.path)
        if copied := [(path, entry) for entry in changed if (path := places[entry.path])]:
            files = dict(before.files) if before else {}
            # A file that upstream moves leaves one path, and arrives at another with one place.
            for path, entry in copied:
                if path in files and files[path].path == entry.path:
                    del files[path]
            files |= {path: entry for path, entry in copied if entry.is_file}
            new = State(files, read, commit, parent=before)
            state = by_files.setdefault(frozenset(files.values()), new)
        if state is not None:
            by_commit[commit] = state
            for tag in tags.get(commit, ()):
                if _rank(tag) < _rank(state.tag):
                    state.commit, state.tag = commit, tag
    return [state for state in by_files.values() if state.files]


def _lines_in(spelt: Sequence[str], spans: Iterable[tuple[int, int]]) -> Counter[str]:
    """Collect the lines on which some runs of pieces stand, without their white space."""
    lines = "".join(spelt).split("\n")
    ends = list(accumulate(piece.count("\n") for piece in spelt))
    numbers: set[int] = set()
    for start, end in spans:
        for at in range(start, end):
            numbers.update(range(ends[at] - spelt[at].lstrip().count("\n"), ends[at] + 1))
    return Counter(filter(None, ("".join(lines[number].split()) for number in numbers)))


def _without_aliases(texts: Sequence[str]) -> Sequence[str]:
    """Spell out each `typedef TYPE NAME;` that all the texts have, and leave the typedef out.

    To move it, or to write the one name for the other, changes no code and so dates no copy.
    """
    for found in _ALIAS.finditer(texts[0]):
        if all(found[0] in text for text in texts):
            name = re.compile(rf"\b{found[2]}\b")
            texts = [name.sub(found[1], text.replace(found[0], "")) for text in texts]
    return texts


def _run(some: Sequence[str]) -> str:
    return "\n" + "".join(f"{piece}\n" for piece in some)


def _puts_back(old: Sequence[str], theirs: Sequence[str], ours: Sequence[str]) -> bool:
    """Say whether a change from `theirs` to `ours` gives a run of pieces that `old` has."""
    earlier = _run(old)
    for start, end, new_start, new_end in linediff.hunks(theirs, ours):
        if _run(theirs[start - 1 : end + 1]) in earlier:
            continue  # upstream changed nothing here
        # One neighbour places the copy's text. If there is no text, it takes both.
        above, *own, below = ours[new_start - 1 : new_end + 1]
        runs = [[above, *own], [*own, below]] if own else [[above, below]]
        if any(_run(run) in earlier and _run(run) not in _run(theirs) for run in runs):
            return True
    return False


def _undoes(
    old: Sequence[str], new: Sequence[str], theirs: Sequence[str], ours: Sequence[str]
) -> bool:
    """Say whether a change from `theirs` to `ours` is just the reverse of one from `old` to `new`.

    This finds a commit that the copy skipped, even if later commits changed the code around it.
    """
    was_at, made = linediff.matches(new, theirs), linediff.hunks(old, new)
    # A copy that has some of the commit's statements took it, and removed this one afterwards.
    written = {at for hunk in made for at in range(hunk.new_start, hunk.new_end)}
    held = (was_at.get(at) for at in linediff.matches(theirs, ours).values())
    if any(at in written and new[at] not in old for at in held if at is not None):
        return False
    for start, end, new_start, new_end in linediff.hunks(theirs, ours):
        lacked, own = Counter(theirs[start:end]), Counter(ours[new_start:new_end])
        places = {was_at.get(at) for at in range(start - 1, end + 1)}
        for hunk in made:
            added, removed = new[hunk.new_start : hunk.new_end], old[hunk.start : hunk.end]
            is_there = not places.isdisjoint(range(hunk.new_start - 1, hunk.new_end + 1))
            if is_there and (Counter(added), Counter(removed)) == (lacked, own):
                return True
    return False


@dataclass(frozen=True)
class Match:
    """A state beside the copy. A file that the copy does not have is left out."""

    state: State
    theirs: Tree
    ours: Tree
    cut: Cut = pieces

    @cached_property
    def _unlike(self) -> list[str]:
        return [path for path, text in self.ours.items() if text != self.theirs.get(path, "")]

    def _sides(self, path: str) -> tuple[str, str]:
        return self.theirs.get(path, ""), self.ours[path]

    @cached_property
    def _hunks(self) -> dict[str, list[linediff.Hunk]]:
        return {
            path: linediff.hunks(*(self.cut(path, text) for text in self._sides(path)))
            for path in self._unlike
        }

    @cached_property
    def distance(self) -> int:
        """The number of pieces that only one side has."""
        found = (hunk for hunks in self._hunks.values() for hunk in hunks)
        return sum(h.end - h.start + h.new_end - h.new_start for h in found)

    @cached_property
    def layout_distance(self) -> int:
        """The number of lines that only one side has, with white space counted."""
        total = 0
        for path in self._unlike:
            theirs, ours = (Counter(text.split("\n")) for text in self._sides(path))
            total += (theirs - ours).total() + (ours - theirs).total()
        return total

    @cached_property
    def unexplained(self) -> int:
        """The number of lines that the copy adds or removes, leaving out changes of layout."""
        total = 0
        for path, hunks in self._hunks.items():
            old, new = (_spelt_pieces(path, t.replace("\\\n", " ")) for t in self._sides(path))
            theirs = _lines_in(old, ((h.start, h.end) for h in hunks))
            ours = _lines_in(new, ((h.new_start, h.new_end) for h in hunks))
            total += (theirs - ours).total() + (ours - theirs).total()
        return total

    @cached_property
    def share(self) -> float:
        """The percentage of pieces that both have. It is rounded down, so 100 means all."""
        total = sum(len(self.cut(path, text)) for path in self.ours for text in self._sides(path))
        return 1000 * (total - self.distance) // max(1, total) / 10

    def restores(self, older: State) -> list[str]:
        """List the files in which a change of the copy's only puts an older state's code back.

            older    p = alloc(n);                        use(p);
            state    p = alloc(n); if (!p) return NULL;   use(p);
            copy     p = alloc(n);                        use(p);

        Such a copy most likely never had the change, and so is older than this state.
        """
        line = (self.state, *self.state.ancestors())
        newer = next((state for state in line if state.parent is older), self.state)
        found = []
        for path in self._unlike:
            if path not in older.files or older.files[path] == self.state.files.get(path):
                continue
            texts = _without_aliases([older.text(path), newer.text(path), *self._sides(path)])
            old, new, theirs, ours = (
                ["<", *pieces(path, lexer.logical(text) if is_c(path) else text), ">"]
                for text in texts
            )
            has_moved_on = newer is not self.state
            if _puts_back(old, theirs, ours) or (has_moved_on and _undoes(old, new, theirs, ours)):
                found.append(path)
        return found


class Search:
    """One copy, to be compared with upstream's states.

    `form` gives a state's files as they would stand in the copy, where rules rewrite them.
    """

    def __init__(
        self, copy: Tree, form: Callable[[State], Tree] | None = None, cut: Cut = pieces
    ) -> None:
        self._copy = {path: tidy(text) for path, text in copy.items()}
        self._form, self._cut = form, cut
        self._ours = {path: Counter(cut(path, text)) for path, text in self._copy.items()}
        self._matches: dict[State, Match] = {}
        # For each blob, the pieces that only the copy has, and those that only the blob has.
        self._unshared: dict[tuple[str, str], tuple[Counter[str], set[str]]] = {}
        # Blobs are scored as upstream wrote them. What the rules do is learnt from each state that
        # is compared in full: which pieces they let through, and which they write themselves.
        self._kept: dict[str, set[str]] = defaultdict(set)
        self._written: dict[str, set[str]] = defaultdict(set)

    def match(self, state: State) -> Match:
        """Compare one state with the copy in full."""
        if state not in self._matches:
            raw = {path: state.text(path) for path in state.files if path in self._copy}
            formed = self._form(state) if self._form else raw
            for path in raw.keys() & formed.keys() if self._form else ():
                after = Counter(self._cut(path, formed[path]))
                self._kept[path].update(after)
                self._written[path].update(after - Counter(self._cut(path, raw[path])))
            self._matches[state] = Match(state, formed, self._copy, self._cut)
        return self._matches[state]

    def _score(self, state: State, path: str) -> int:
        """Count what sets one file apart, leaving out all that the rules may account for."""
        key = _key(state, path)
        if key not in self._unshared:
            theirs, ours = Counter(self._cut(path, state.text(path))), self._ours[path]
            self._unshared[key] = ours - theirs, theirs.keys() - ours.keys()
        only_ours, only_theirs = self._unshared[key]
        if self._form is None:
            return only_ours.total() + len(only_theirs)
        written = self._written[path]
        added = sum(times for piece, times in only_ours.items() if piece not in written)
        return added + len(only_theirs & self._kept[path])

    def _by_estimate(self, states: Sequence[State]) -> Iterator[tuple[int, State]]:
        """Yield the states with their estimates, lowest first, and read as few blobs as may be."""
        keys = [[_key(state, path) for path in self._copy] for state in states]
        uses = Counter(key for some in keys for key in some)
        scores: dict[tuple[str, str], int] = {}
        queue = [(0, number) for number in range(len(states))]
        while queue:
            bound, number = heapq.heappop(queue)
            known = sum(scores.get(key, 0) for key in keys[number])
            if known == bound:
                unknown = [key for key in keys[number] if key not in scores]
                if not unknown:
                    yield known, states[number]
                    continue
                # The blob that most states have can rule out the most.
                key = max(unknown, key=uses.__getitem__)
                scores[key] = self._score(states[number], key[0])
                known += scores[key]
            heapq.heappush(queue, (known, number))

    def _absent(self, state: State) -> int:
        """Count the files that the copy lacks. A folder that it lacks whole says nothing."""
        folders = set(map(posixpath.dirname, self._copy))
        return sum(posixpath.dirname(path) in folders for path in state.files.keys() - self._copy)

    def closest(self, states: Sequence[State]) -> Match:
        """Find the state that leaves the least unexplained. Of equals, a tag, or else the first."""
        if len(states) == 1:
            return self.match(states[0])
        order = {state: number for number, state in enumerate(states)}

        def badness(state: State) -> tuple[object, ...]:
            match = self.match(state)
            closeness = match.distance, match.layout_distance, self._absent(state)
            return *closeness, _rank(state.tag), order[state]

        tried: list[State] = []
        while True:
            best = min(tried, key=badness, default=None)
            limit = sum(self._score(best, path) for path in self._copy) if best else None
            rivals = []
            for estimate, state in self._by_estimate(states):
                if limit is not None and estimate > limit:
                    break
                if state not in tried:
                    rivals.append(state)
                    # What the rules do to this one may change the estimates of the others.
                    if self._form or best is None:
                        break
            if best and not rivals:
                return self.match(best)
            tried += rivals


def _key(state: State, path: str) -> tuple[str, str]:
    return path, state.files[path].blob if path in state.files else ""
