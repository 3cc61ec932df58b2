"""Reason about early returns: whether two tests are the same, and what a `return` means.

    left     if (!p) return NULL;
    right    if (p == NULL || init(p)) { release(p); return NULL; }

The right side makes the left side's test if, whenever that holds, its own holds before it
evaluates anything else, and it leaves in the same way. Here that needs `release` to begin with
`if (!p) return`. Whatever cannot be shown from the tokens counts as different.

    base     T *make(int n) { if (n < 0) return NULL; p = alloc(n); init(p); return p; }
    left     ... p = alloc(n); if (!p) return NULL; init(p); ...
    right    int fill(T **out, int n) { FAIL_IF(n < 0, range); p = alloc(n); init(p); ... }
             T *make(int n) { T *p; int err = fill(&p, n); if (failed(err)) return NULL; ... }

This test merges cleanly into `fill`, where `return NULL` would mean success. So a change that
returns follows its code only if the value still reaches the same callers as the same type. Had
the right side written `FAIL_IF(!p, memory)` at that place, it would have the test: that is how it
put the base's own `return NULL`, and `make` turns it back into one.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from freeze_tool.csource.tokens import OPENING, closing
from freeze_tool.merge.outline import Definition, Tokens
from freeze_tool.merge.successors import Lineage
from freeze_tool.merge.verdicts import Relation

Functions = Callable[[str], Sequence[Tokens]]
"""Gives the tokens of each definition of a name in the right side."""

JUMPS = ("return", "goto", "break", "continue")
WRITES = {"++", "--", "=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
_NOT_OF_THE_TYPE = {"static", "inline", "extern", "const", "__inline", "__inline__"}


class Guard(NamedTuple):
    """`if (tests[0] || tests[1] ...) { steps }`"""

    tests: list[Tokens]
    steps: list[Tokens]
    rest: Tokens


def closer(tokens: Tokens, opening: int) -> int:
    """Find the index of the matching bracket, or the length if there is none."""
    if tokens[opening : opening + 1] and tokens[opening] not in OPENING:
        return opening
    distance = closing(tokens[opening:])
    return len(tokens) if distance is None else opening + distance


def split(tokens: Tokens, mark: str) -> list[Tokens]:
    """Cut the tokens at each mark that stands outside all brackets."""
    parts, start, at = [], 0, 0
    while at < len(tokens):
        if tokens[at] == mark:
            parts.append(tokens[start:at])
            start = at + 1
        at = closer(tokens, at) + 1
    return [*parts, tokens[start:]]


def _is_operand(tokens: Tokens) -> bool:
    return bool(tokens) and all(token.isidentifier() or token in (".", "->") for token in tokens)


def tests_of(condition: Tokens) -> list[Tokens]:
    """List the operands of `||`, with one spelling for a test against null."""
    if condition[:1] == ("(",) and closer(condition, 0) == len(condition) - 1:
        return tests_of(condition[1:-1])
    # These bind less tightly than `||`, so its operands would not decide the whole.
    if any(len(split(condition, mark)) > 1 for mark in ("?", ",", *WRITES - {"++", "--"})):
        return [condition]
    if len(parts := split(condition, "||")) > 1:
        return [test for part in parts for test in tests_of(part)]
    sides = [side for side in split(condition, "==") if side not in (("NULL",), ("0",))]
    if "==" in condition and len(sides) == 1 and _is_operand(sides[0]):
        return [("!", *sides[0])]
    return [condition]


def split_if(tokens: Tokens) -> tuple[list[Tokens], Tokens]:
    """Split an `if` into the operands of its `||`, and all that follows them."""
    if tokens[:2] != ("if", "("):
        return [], tokens
    close = closer(tokens, 1)
    return tests_of(tokens[2:close]), tokens[close + 1 :]


def guard_at(tokens: Tokens) -> Guard | None:
    """Read the `if` that `tokens` start with, provided that it ends by jumping."""
    if tokens[:2] != ("if", "("):
        return None
    close = closer(tokens, 1)
    after = tokens[close + 1 :]
    if after[:1] == ("{",):
        end = closer(after, 0)
        steps = split(after[1:end], ";")[:-1]
    else:
        steps = split(after, ";")[:1]
        end = len(steps[0])
    if not steps or not steps[-1] or steps[-1][0] not in JUMPS:
        return None
    return Guard(tests_of(tokens[2:close]), steps, after[end + 1 :])


def is_pure(tokens: Tokens) -> bool:
    """Say whether an expression neither writes nor calls anything."""
    before_brackets = (word for word, after in pairwise(tokens) if after == "(")
    has_call = any(word.isidentifier() or word in (")", "]") for word in before_brackets)
    return WRITES.isdisjoint(tokens) and not has_call


def _does_nothing(step: Tokens, test: Tokens, functions: Functions) -> bool:
    """Say whether `step` is `f(p)`, where `test` says that `p` is null and `f` then returns."""
    if test[:1] != ("!",) or not _is_operand(test[1:]) or step[1:] != ("(", *test[1:], ")"):
        return False
    bodies = functions(step[0])
    for tokens in bodies:
        if "{" not in tokens or tokens[0] == "#":
            return False
        opening = tokens.index("{")
        parameter = tokens[closer(tokens, tokens.index(step[0]) + 1) - 1]
        first = guard_at(tokens[opening + 1 :])
        if not first or first.tests[0] != ("!", parameter) or len(first.steps) > 1:
            return False
        if first.steps[0][0] != "return" or not is_pure(first.steps[0][1:]):
            return False
    return bool(bodies)


def makes_same_test(added: Tokens, following: Tokens, functions: Functions) -> bool:
    """Say whether the right side's code, from the place of an added test on, begins with it."""
    ours = guard_at(added)
    theirs = guard_at(following)
    if not ours or not theirs or ours.rest or not all(map(is_pure, ours.tests)):
        return False
    # A later operand would run after others, which the left side's test was there to prevent.
    if theirs.tests[: len(ours.tests)] != ours.tests:
        return False
    extra = len(theirs.steps) - len(ours.steps)
    if extra < 0 or theirs.steps[extra:] != ours.steps:
        return False
    return all(
        _does_nothing(step, test, functions) for step in theirs.steps[:extra] for test in ours.tests
    )


def may_return(tokens: Tokens, lineage: Lineage) -> bool:
    """Say whether the code has a `return`, be it in a macro that it uses."""
    if "return" in tokens:
        return True
    called = {word for at, word in enumerate(tokens) if tokens[at + 1 : at + 2] == ("(",)}
    return any("return" in macro.names for name in called for macro in lineage.macros(name))


def return_type(function: Definition, lineage: Lineage) -> list[str]:
    head = function.tokens[: function.tokens.index(function.name)]
    # What stands before the last word is storage, attributes or `unsigned`.
    plain = [word for word in head if word not in _NOT_OF_THE_TYPE]
    while len(plain) > 1 and plain[-1].isidentifier() and lineage.macros(plain[-1]):
        plain.pop()
    return plain[-1 - plain.count("*") :]


def _after_calls(caller: Definition, name: str) -> list[tuple[Tokens, Tokens]]:
    """Give the caller's tokens before and after each call of `name`."""
    tokens = caller.tokens
    calls = [at for at in range(len(tokens)) if tokens[at : at + 2] == (name, "(")]
    return [(tokens[:at], tokens[closer(tokens, at + 1) + 1 :]) for at in calls]


def _ends_function(after: Tokens) -> bool:
    """Say whether nothing runs after a call but the ends of blocks. Other branches do not."""
    while after[:1] in ((";",), ("}",), ("else",)):
        if after[0] != "else":
            after = after[1:]
        elif after[1:2] == ("{",):
            after = after[closer(after, 1) + 1 :]
        else:
            after = after[1 + len(split(after[1:], ";")[0]) :]
    return not after


def _passes_on(caller: Definition, helper: Definition) -> bool:
    """Say whether the caller returns as soon as the helper does, and with its value."""
    is_loop_free = caller.names.isdisjoint(("for", "while"))
    calls = _after_calls(caller, helper.name)
    for before, after in calls:
        is_returned = before[-1] == "return" and after[:1] == (";",)
        is_last = is_loop_free and before[-1] in ("{", "}", ";", ")", "else")
        if not is_returned and not (is_last and _ends_function(after)):
            return False
    return bool(calls)


def returns_alike(old: Definition, new: Definition, relation: Relation, lineage: Lineage) -> bool:
    """Say whether a `return` in `new` is to the callers of `old` what it was."""
    if old.kind != "function" or new.kind != "function":
        return old.kind == new.kind
    was, now = (" ".join(return_type(each, lineage)).lower() for each in (old, new))
    if was != now:
        return False
    if relation not in (Relation.EXTRACTED, Relation.SPLIT):
        return True
    return all(_passes_on(caller, new) for caller in lineage.functions(old.name))


def _fails_if_first_argument(macro: Definition) -> bool:
    """Say whether a macro is `M(test, ...) if (test) { ...; return CODE(...); }`."""
    tokens = macro.tokens
    opening = tokens.index(macro.name) + 1
    body = tokens[closer(tokens, opening) + 1 :]
    guard = guard_at(body[2:] if body[:2] == ("do", "{") else body)
    if guard is None or guard.tests != [tokens[opening + 1 : opening + 2]]:
        return False
    last = guard.steps[-1]
    return last[0] == "return" and last[2:3] == ("(",)


def _first_argument(call: Tokens) -> Tokens:
    return split(call[2 : closer(call, 1)], ",")[0]


def _bare(tests: list[Tokens]) -> list[str]:
    return [word for test in tests for word in test if word not in ("(", ")")]


def makes_same_test_in_helper(
    added: Tokens, following: Tokens, old: Definition, helper: Definition, lineage: Lineage
) -> bool:
    """Ask what `makes_same_test` does, of code now in a helper that returns an error code."""
    ours, theirs = guard_at(added), following
    if not ours or ours.rest or not all(map(is_pure, ours.tests)) or theirs[1:2] != ("(",):
        return False
    macros = lineage.macros(theirs[0])
    if not macros or not all(map(_fails_if_first_argument, macros)):
        return False
    if tests_of(_first_argument(theirs))[: len(ours.tests)] != ours.tests:
        return False

    # The right side put one of the base's own tests, with this very outcome, in these same words.
    was, now = old.tokens, helper.tokens
    guards = filter(None, (guard_at(was[at:]) for at in range(len(was)) if was[at] == "if"))
    alike = [_bare(guard.tests) for guard in guards if guard.steps == ours.steps]
    uses = (now[at:] for at in range(len(now)) if now[at : at + 2] == theirs[:2])
    if not any(_bare(tests_of(_first_argument(use))) in alike for use in uses):
        return False

    # And the old name turns the helper's failure straight back into that outcome.
    calls = [call for f in lineage.functions(old.name) for call in _after_calls(f, helper.name)]
    for before, after in calls:
        check = guard_at(after[1:])
        if before[-1] != "=" or not check or check.steps != ours.steps:
            return False
        if [test[1:] for test in check.tests] != [("(", before[-2], ")")]:
            return False
    return bool(calls)
