"""Recognise a fix that a tree has in other words.

    parent   p = make();   if (init(p)) return NULL;
    commit   p = make();   if (!p || init(p)) return NULL;
    tree     p = make();   if (!p) return NULL;   if (init(p)) return NULL;

The commit's edit would merge, and test `p` twice. An import sees that upstream makes the tree's
test. Here the converse must hold too: the commit adds nothing but that test.
"""

from collections.abc import Sequence

from freeze_tool.csource.items import tokens_of
from freeze_tool.csource.statements import statements
from freeze_tool.merge import guards
from freeze_tool.merge.outline import Tokens, code
from freeze_tool.merge.three_way import merge
from freeze_tool.merge.verdicts import Verdict, Why
from freeze_tool.pick.commits import CommitChange
from freeze_tool.pick.edits import idle_macros, is_idle
from freeze_tool.pick.place import Part, Placed
from freeze_tool.support.text import Tree, is_c


def _tokens(text: str) -> Tokens:
    return tuple(tokens_of([each for each in statements(text) if each.kind != "comment"]))


def _added_tests(part: Part) -> list[Tokens]:
    """List the tests that an edit puts in front, provided that it does nothing else."""
    old, new = _tokens(part.old), _tokens(part.new)
    if not old:
        guard = guards.guard_at(new)
        return guard.tests if guard and not guard.rest else []
    (was, after), (now, still_after) = guards.split_if(old), guards.split_if(new)
    return now[: -len(was)] if was and now[-len(was) :] == was and after == still_after else []


def _tree_makes_tests(change: CommitChange, parts: Sequence[Part], copy: Tree) -> bool:
    if not all(_added_tests(part) and part.hunk and part.path in copy for part in parts):
        return False
    ours = {part.path: copy[part.path] for part in parts}
    as_an_import = merge(change.old, ours, change.new, seeks_moves=False, tests_dependence=False)
    made = [
        (each.path, each.hunk.start, _added_tests(each))
        for each in as_an_import.changes
        if each.why == Why.SAME_TEST and each.hunk
    ]
    return all((p.path, p.hunk.start, _added_tests(p)) in made for p in parts if p.hunk)


def lacking(change: CommitChange, placed: Placed) -> list[Part]:
    """List the edits that the tree does not have as they are, but for comments and assertions."""
    macros = idle_macros(change.new)

    def is_compiled(part: Part) -> bool:
        if not is_c(part.path):
            return True
        return not all(is_idle(each, macros) for each in code(statements(part.old + part.new)))

    compiled = [part for part in placed.parts if not part.comment_only and is_compiled(part)]
    return [part for part in compiled or placed.parts if part.verdict != Verdict.SAME]


def has_in_other_words(change: CommitChange, placed: Placed, copy: Tree) -> bool:
    """Say whether the tree does all that a commit does. A backport often lacks the assertions."""
    rest = lacking(change, placed)
    return bool(placed.parts) and (not rest or _tree_makes_tests(change, rest, copy))
