"""The search alone, over every place that a fault could be."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from freeze_tool.bisect.search import Mark, Suspects
from tests.bisect.histories import FAULT, LIBC, Graph, code, prose, two_hundred


def play(graph):
    """The suspects at the end, and the trees that the command ran on besides the ends."""
    keys = {
        name: repr(sorted(edit for edit in edits if edit[0].startswith("lib/")))
        for name, edits in graph.edits.items()
    }
    search = Suspects({name: p for name, p in graph.parents.items() if name != "start"}, keys)
    search.record("start", Mark.GOOD)
    tried, runs = [keys["start"], keys[list(keys)[-1]]], []
    while commit := search.next():
        assert keys[commit] not in tried
        tried.append(keys[commit])
        if LIBC in graph.edits[commit]:
            search.record(commit, Mark.SKIP)
        else:
            runs.append(commit)
            search.record(commit, Mark.BAD if FAULT in graph.edits[commit] else Mark.GOOD)
    return search.suspects, runs, len(tried) - 2 - len(runs)


@pytest.mark.parametrize("seed", [1, 2])
def test_any_of_200_commits_is_found_in_twelve_runs(seed):
    for number in range(200):
        graph = two_hundred(number, seed)
        suspects, runs, _ = play(graph)
        name = f"c{number}"
        hidden = any(LIBC in graph.edits[each] for each in (name, *graph.parents[name]))
        assert name in suspects if hidden else suspects == [name]
        assert all(LIBC in graph.edits[each] for each in suspects[:-1])
        assert len(runs) + 2 <= 12, number


@st.composite
def graphs(draw):
    graph, size = Graph(), draw(st.integers(1, 25))
    guilty = draw(st.integers(0, size - 1))
    for number in range(size):
        earlier = st.sampled_from(list(graph.parents))
        parents = draw(st.lists(earlier, min_size=1, max_size=3, unique=True))
        edit = FAULT if number == guilty else draw(st.sampled_from([code, prose]))(number)
        broken = draw(st.integers(0, 4)) == 0
        graph.commit(
            f"c{number}", *parents, add=[edit] + [LIBC] * broken, remove=[LIBC] * (not broken)
        )
    graph.commit("end", *list(graph.parents)[1:], remove=[LIBC])
    return graph, f"c{guilty}"


@given(graphs())
def test_the_guilty_commit_is_never_lost(case):
    graph, guilty = case
    suspects, _, _ = play(graph)
    assert guilty in suspects
    assert all(LIBC in graph.edits[name] for name in suspects[:-1])


def test_commits_that_change_nothing_cost_nothing():
    graph = Graph()
    graph.chain("start", **{f"c{n}": FAULT if n == 70 else prose(n) for n in range(100)})
    assert play(graph) == (["c70"], [], 0)


def test_a_long_broken_stretch_is_left_quickly():
    graph, tip = Graph(), "start"
    for n in range(300):
        broken = 100 <= n < 200
        add = [FAULT if n == 250 else code(n)] + [LIBC] * broken
        tip = graph.commit(f"c{n}", tip, add=add, remove=[LIBC] * (not broken))
    suspects, _, skips = play(graph)
    assert suspects == ["c250"]
    assert skips <= 8
