"""What a `return` means once the right side has moved the code around it.

    base     T *make(int n) { if (n < 0) return NULL; p = alloc(n); init(p); return p; }
    left     ... p = alloc(n); if (!p) return NULL; init(p); ...
    right    int fill(T **out, int n) { FAIL_IF(n < 0, range); p = alloc(n); init(p); ... }
             T *make(int n) { T *p; int err = fill(&p, n); if (failed(err)) return NULL; ... }

The left side's test merges cleanly into `fill`, where `return NULL` would mean success. So a change
that returns follows its code only if the value still reaches the same callers as the same type.

Had the right side written `FAIL_IF(!p, memory)` at that place, it would have the left side's test: that is
how it put the base's own `return NULL`, and `make` turns it back into one.
"""

from freeze_tool.merge.guards import closer, guard_at, is_pure, split, tests_of
from freeze_tool.merge.outline import Definition, Tokens
from freeze_tool.merge.successors import Lineage
from freeze_tool.merge.verdicts import Relation

_NOT_OF_THE_TYPE = {"static", "inline", "extern", "const", "__inline", "__inline__"}


def may_return(tokens: Tokens, lineage: Lineage) -> bool:
    """Whether the code has a `return`, be it in a macro that it uses."""
    if "return" in tokens:
        return True
    called = {word for at, word in enumerate(tokens) if tokens[at + 1 : at + 2] == ("(",)}
    return any("return" in macro.names for name in called for macro in lineage.macros(name))


def _return_type(function: Definition, lineage: Lineage) -> list[str]:
    head = function.tokens[: function.tokens.index(function.name)]
    # What stands before the last word is storage, attributes or `unsigned`.
    plain = [word for word in head if word not in _NOT_OF_THE_TYPE]
    while len(plain) > 1 and plain[-1].isidentifier() and lineage.macros(plain[-1]):
        plain.pop()
    return [word.lower() for word in plain[-1 - plain.count("*") :]]


def _after_calls(caller: Definition, name: str) -> list[tuple[Tokens, Tokens]]:
    """For each call of `name`, the caller's tokens before and after it."""
    tokens = caller.tokens
    calls = [at for at in range(len(tokens)) if tokens[at : at + 2] == (name, "(")]
    return [(tokens[:at], tokens[closer(tokens, at + 1) + 1 :]) for at in calls]


def _ends_function(after: Tokens) -> bool:
    """Whether nothing runs after a call but the ends of blocks. Other branches do not run."""
    while after[:1] in ((";",), ("}",), ("else",)):
        if after[0] != "else":
            after = after[1:]
        elif after[1:2] == ("{",):
            after = after[closer(after, 1) + 1 :]
        else:
            after = after[1 + len(split(after[1:], ";")[0]) :]
    return not after


def _passes_on(caller: Definition, helper: Definition) -> bool:
    """Whether the caller returns as soon as the helper does, and with its value."""
    is_loop_free = caller.names.isdisjoint(("for", "while"))
    calls = _after_calls(caller, helper.name)
    for before, after in calls:
        is_returned = before[-1] == "return" and after[:1] == (";",)
        is_last = is_loop_free and before[-1] in ("{", "}", ";", ")", "else")
        if not is_returned and not (is_last and _ends_function(after)):
            return False
    return bool(calls)


def returns_alike(old: Definition, new: Definition, relation: Relation, lineage: Lineage) -> bool:
    """Whether a `return` in `new` is to the callers of `old` what it was."""
    if old.kind != "function" or new.kind != "function":
        return old.kind == new.kind
    if _return_type(old, lineage) != _return_type(new, lineage):
        return False
    if relation not in (Relation.EXTRACTED, Relation.SPLIT):
        return True
    return all(_passes_on(caller, new) for caller in lineage.functions(old.name))


def _fails_if_first_argument(macro: Definition) -> bool:
    """Whether it is `M(test, ...) if (test) { ...; return CODE(...); }`."""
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
    """As `guards.makes_same_test`, where the code went to a helper that returns an error code."""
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
