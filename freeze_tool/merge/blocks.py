"""Keeping the two ends of a block together, though every `}` and `#endif` looks the same.

    base     {  step();  }
    left     {  if (ready) {  step();  }  }
    right    {  step();  done();  }

A plain diff may say that the left side added the last brace, which would put `done()` under its
test. The end of a block is new if its start is, so it is given a mark that matches nothing.
"""

from collections.abc import Hashable, Iterator, Sequence

from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk

Keys = Sequence[str]


def nesting(key: str) -> int:
    """1 for a statement that opens a block or a conditional, and -1 for one that closes it."""
    code = key.partition("\0")[0]
    if code.startswith("# "):
        return int(code.startswith("# if")) - int(code.startswith("# endif"))
    return int(code.endswith("{")) - int(code.endswith("}"))


def diff(old: Sequence[Hashable], new: Sequence[Hashable], span: Hunk) -> list[Hunk]:
    """The differences within `span`, numbered as in the whole."""
    a, c = span.start, span.new_start
    found = linediff.hunks(old[a : span.end], new[c : span.new_end])
    return [Hunk(a + h.start, a + h.end, c + h.new_start, c + h.new_end) for h in found]


def _left_open(keys: Keys, start: int, end: int) -> int:
    """How many blocks a stretch opens and does not close."""
    depth = 0
    for key in keys[start:end]:
        depth = max(0, depth + nesting(key))
    return depth


def _mark_ends(keys: list[str], at: int, blocks: int, mark: str) -> None:
    """Mark the ends of the innermost `blocks` that are open at a place."""
    depth = 0
    for index in range(at, len(keys)):
        depth += nesting(keys[index])
        if depth < 0:
            keys[index] += f"\0{mark}"
            depth, blocks = 0, blocks - 1
        if not blocks:
            return


def marked(old: Keys, new: Keys, hunks: Sequence[Hunk]) -> tuple[list[str], list[str]]:
    """Both sides, with a mark on the end of each block whose start the other side lacks."""
    was, now = list(old), list(new)
    for hunk in hunks:
        removed, added = _left_open(old, *hunk[:2]), _left_open(new, *hunk[2:])
        if removed and not added:
            _mark_ends(was, hunk.end, removed, "removed")
        elif added and not removed:
            _mark_ends(now, hunk.new_end, added, "added")
    return was, now


def block_diff(old: Keys, new: Keys, span: Hunk) -> list[Hunk]:
    """As `diff`, with each end of a block that was added or removed in its true place."""
    if old[span.start : span.end] == new[span.new_start : span.new_end]:
        return []
    first = diff(old, new, span)
    if not any(_left_open(old, *hunk[:2]) != _left_open(new, *hunk[2:]) for hunk in first):
        return first
    return diff(*marked(old[: span.end], new[: span.new_end], first), span)


def split_blocks(old: Keys, new: Keys, hunks: Sequence[Hunk]) -> Iterator[list[Hunk]]:
    """Each run of hunks that balances only as a whole, such as `#ifdef X` and its `#endif`."""
    run, depth = [], 0
    for hunk in sorted(hunks):
        gained = sum(map(nesting, new[hunk.new_start : hunk.new_end]))
        if change := gained - sum(map(nesting, old[hunk.start : hunk.end])):
            run.append(hunk)
            depth += change
        if run and not depth:
            yield run
            run = []
