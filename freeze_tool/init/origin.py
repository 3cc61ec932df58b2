"""Find which of upstream's files a copy has, and the state that they came from.

The two depend on each other, as upstream moves and removes files. So a first match, against the
newest state, says which files' history to search. The match is then made again against the closest
state, until it holds.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename, dirname

from freeze_tool.git.repository import Repository
from freeze_tool.glue.makefile import is_makefile
from freeze_tool.init.infer import distance
from freeze_tool.recipe.load import is_plain_path
from freeze_tool.support.text import Tree, is_c, tidy
from freeze_tool.upstream.search import Search, State, states_in
from freeze_tool.upstream.snapshot import LazyFiles
from freeze_tool.vendored import matching
from freeze_tool.vendored.matching import Matches

_MOST_ROUNDS = 3
# A file that lacks this many of upstream's changes in a row is not updated with the others.
_STALE_AFTER = 4


@dataclass(frozen=True)
class ComparedCommit:
    """A copy's files, beside one commit of upstream's."""

    commit: str
    files: Tree
    """All that upstream has there."""
    matches: Matches

    @cached_property
    def theirs(self) -> Tree:
        """The matched files, by their paths in the tree."""
        return {path: self.files[name] for path, name in self.matches.items()}


def origin_at(upstream: Repository, commit: str, ours: Tree) -> ComparedCommit:
    """Match the copy with one commit. Of files that are not C, only namesakes are read."""
    listed = upstream.entries(commit, ["."])
    entries = {each.path: each for each in listed if each.is_file and is_plain_path(each.path)}
    files = LazyFiles(entries, lambda name: tidy(upstream.read(entries[name])))
    names = set(map(basename, ours))
    offered = (n for n in files if is_c(n) or is_makefile(n) or basename(n) in names)
    return ComparedCommit(
        commit, files, matching.match(ours, {name: files[name] for name in offered})
    )


def _first_match(upstream: Repository, ours: Tree) -> ComparedCommit:
    """Try the newest state, and older ones if that leaves much of the code unmatched."""
    code = {path: text for path, text in ours.items() if is_c(path)} or ours

    def coverage(origin: ComparedCommit) -> float:
        matched = sum(len(text) for path, text in code.items() if path in origin.matches)
        return matched / max(1, sum(map(len, code.values())))

    line = upstream.hashes("--first-parent", "HEAD")
    tried = []
    for commit in dict.fromkeys(line[len(line) * fifth // 5] for fifth in range(5)):
        tried.append(origin_at(upstream, commit, ours))
        if coverage(tried[-1]) > 0.8:
            break
    best = max(tried, key=coverage)
    return best if coverage(best) else ComparedCommit(best.commit, best.files, {})


def other_names(upstream: Repository, matches: Matches, span: str) -> dict[str, str]:
    """Give the tree's path for each other name that a file has in a span of history."""
    places = {name: path for path, name in matches.items()}
    pending = list(places)
    while pending:
        renames, pending = upstream.renames(span, pending), []
        for pair in renames:
            for known, other in (pair, pair[::-1]):
                if known in places and other not in places and is_plain_path(other):
                    places[other] = places[known]
                    pending.append(other)
    return {name: path for name, path in places.items() if matches[path] != name}


def _closest(upstream: Repository, ours: Tree, matches: Matches) -> State:
    places = {name: path for path, name in matches.items()}
    places |= other_names(upstream, matches, "HEAD")
    states = states_in(upstream, sorted(places), places.get)
    return Search({path: ours[path] for path in matches}).closest(states).state


def _is_unused(path: str, ours: Tree) -> bool:
    """Say whether a source stands beside a makefile, and neither that nor any file names it."""
    has_makefile = any(is_makefile(each) and dirname(each) == dirname(path) for each in ours)
    stem = re.escape(basename(path).removesuffix(".c"))
    is_named = any(re.search(rf"\b{stem}\.[co]\b|\$\(wildcard", ours[p]) for p in ours if p != path)
    return path.endswith(".c") and has_makefile and not is_named


def _stale(state: State, ours: Tree) -> Iterator[str]:
    """Find the sources that nothing builds, and that the tree stopped updating long ago."""
    for path in (path for path in state.files if _is_unused(path, ours)):
        having = (each for each in (state, *state.ancestors()) if path in each.files)
        versions = {each.files[path].blob: each for each in having}.values()
        distances = [distance(each.text(path), ours[path]) for each in versions]
        if distances.index(min(distances)) >= _STALE_AFTER and 2 * min(distances) < distances[0]:
            yield path


def find_origin(upstream: Repository, ours: Tree) -> tuple[ComparedCommit, list[str]]:
    """Give the closest state, and the stale files, which are left out of its matches."""
    origin = _first_match(upstream, ours)
    stale: list[str] = []
    for _ in range(_MOST_ROUNDS if origin.matches else 0):
        state = _closest(upstream, ours, origin.matches)
        stale += _stale(state, ours)
        current = {path: text for path, text in ours.items() if path not in stale}
        searched, origin = origin.matches, origin_at(upstream, state.commit, current)
        if origin.matches == searched or not origin.matches:
            break
    return origin, stale
