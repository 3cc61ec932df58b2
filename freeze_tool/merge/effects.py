"""Say what each statement of a function does: what it reads, sets, tests and calls.

    if (n > max) return -1;     tests n and max, reads both, and exits
    t->size = n + 1;            sets t->size, and reads t and n
    FAIL_IF(!p, memory);        tests p and exits, if that is what the macro does

This reads tokens, and knows neither types nor scopes. A variable is known by its spelling, with
`[]` for an element or for what a pointer points to. Assertions and traces do nothing.
"""

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from freeze_tool.csource.items import tokens_of
from freeze_tool.csource.tokens import CLOSING, MEMBER_OF, OPENING
from freeze_tool.merge.guards import JUMPS, WRITES, closer, split
from freeze_tool.merge.outline import Definition, Outline, Tokens, nesting
from freeze_tool.merge.statements import is_assertion_or_trace
from freeze_tool.merge.successors import Lineage

_CONTROL = {"if", "else", "for", "while", "do", "switch", "case", "default", "sizeof", *JUMPS}
_LOOPS = {"for", "while", "do"}
_QUALIFIERS = {"const", "register", "restrict", "__restrict"}
_ENDS_CLAUSE = {",", ";", "&&", "||", "?", ":", "=", "{", "}"}
_JOINTS = ("&&", "||")
_STEPS = ("++", "--")
# These match tokens with a space between each two.
_CAST = re.compile(r"(?<!\w )\( (?:[A-Za-z_]\w* )+(?:\* )*\) (?=[\w(])")
_WHOLE_VALUE = re.compile(r"(^|[=,(] )\( ([^()]*) \)(?= [,)]|$)")
# These are defined outside any library, so only their names say what they do.
_KERNEL_TRACE = re.compile(r"printk|pr_[a-z_]+|WARN(?:_ON)?(?:_ONCE)?|BUILD_BUG_ON")
_SOUNDS_LIKE_AN_EXIT = re.compile(r"[A-Z_]*(?:RETURN|GOTO|_IF_ERR)[A-Z_]*")


class Act(Enum):
    DECLARES = auto()
    READS = auto()
    SETS = auto()
    TESTS = auto()
    CALLS = auto()
    """Only a call that may leave something behind, such as a lock."""
    EXITS = auto()


class Effect(NamedTuple):
    act: Act
    name: str
    """The variable, the callee, or the keyword or macro that exits."""
    how: Tokens = ()
    """The type, value, condition or expression. Two effects differ if this does."""


class Declared(NamedTuple):
    name: str
    type: Tokens


def declared(tokens: Tokens) -> Declared | None:
    """Read `const T *name`, with whatever follows the name, as a declaration."""
    end = next(
        (at for at, word in enumerate(tokens) if not word.isidentifier() and word != "*"),
        len(tokens),
    )
    words = tuple(word for word in tokens[:end] if word not in _QUALIFIERS)
    if len(words) < 2 or "*" in (words[0], words[-1]) or words[0] in _CONTROL:
        return None
    if tokens[end : end + 1] not in ((), ("=",), (";",), ("[",), (":",)):
        return None
    return Declared(words[-1], words[:-1])


def declarations(tokens: Tokens) -> list[Declared]:
    """List what one statement declares, as `int a = 0, *b;` does."""
    if tokens[:2] == ("for", "("):
        tokens = split(tokens[2:], ";")[0]
    head, *others = split(tokens, ",")
    if (first := declared(head)) is None:
        return []
    shared = tuple(word for word in first.type if word != "*")
    return [first, *filter(None, (declared(shared + other) for other in others))]


def arguments(tokens: Tokens, name_at: int) -> list[Tokens]:
    """Cut up what stands in the brackets after a name."""
    inside = tokens[name_at + 2 : closer(tokens, name_at + 1)]
    return split(inside, ",") if inside else []


def parameters(definition: Definition) -> list[Tokens] | None:
    """List the parameters of a function, prototype or macro. A plain constant gives None."""
    tokens, name = definition.tokens, definition.name
    if definition.kind == "macro" and not re.search(rf"\b{name}\(", definition.parts[0].text):
        return None
    at = next((at for at in range(len(tokens)) if tokens[at : at + 2] == (name, "(")), None)
    return None if at is None else [each for each in arguments(tokens, at) if each != ("void",)]


def calls(tokens: Tokens) -> Iterator[int]:
    """Find each name that is followed by arguments."""
    for at, word in enumerate(tokens[:-1]):
        if tokens[at + 1] == "(" and word.isidentifier() and word not in _CONTROL:
            yield at


def _conditions(tokens: Tokens) -> Iterator[Tokens]:
    for at, word in enumerate(tokens[:-1]):
        if word in ("if", "while", "switch", "for") and tokens[at + 1] == "(":
            clauses = split(tokens[at + 2 : closer(tokens, at + 1)], ";")
            yield clauses[len(clauses) // 2]


def _operands(condition: Tokens) -> list[Tokens]:
    """Cut a condition at each `&&` and `||`, in whatever brackets."""
    if condition[:1] == ("(",) and closer(condition, 0) == len(condition) - 1:
        return _operands(condition[1:-1])
    for joint in _JOINTS:
        if len(parts := split(condition, joint)) > 1:
            return [operand for part in parts for operand in _operands(part)]
    return [condition]


def _without_casts(tokens: Tokens) -> Tokens:
    """Take out the casts, which mostly come to quiet a warning, and the brackets they bring."""
    text = _CAST.sub("", " ".join(tokens))
    return tuple(_WHOLE_VALUE.sub(r"\1\2", text).split())


def _clause_end(tokens: Tokens, at: int, step: int, ends: Set[str]) -> int:
    """Walk one way from a token, up to one of `ends` or to the bracket around it."""
    inward, outward = (OPENING, CLOSING) if step > 0 else (CLOSING, OPENING)
    depth = 0
    while 0 <= at < len(tokens) and (depth or tokens[at] not in ends):
        depth += (tokens[at] in inward) - (tokens[at] in outward)
        if depth < 0:
            break
        at += step
    return at


def _clause(tokens: Tokens, at: int) -> Tokens:
    """Give the operand or argument around a token, led by the word before its bracket."""
    start, end = (_clause_end(tokens, at, step, _ENDS_CLAUSE) for step in (-1, 1))
    opening = _clause_end(tokens, at, -1, set())
    return (*tokens[max(0, opening - 1) : max(0, opening)], *tokens[start + 1 : end])


class _Mention(NamedTuple):
    """One place where tokens name a variable, such as `t->rows[i].size`."""

    start: int
    end: int
    names: list[str]
    """Each step of the way: `t`, `t->rows`, `t->rows[]` and `t->rows[].size`."""


def _is_prefix(tokens: Tokens, at: int) -> bool:
    """Tell the `*` of `*p` and the `&` of `&n` from those that have two operands."""
    before = tokens[at - 1] if at else ";"
    if before == "*":
        return _is_prefix(tokens, at - 1)
    is_operand = before[0].isalnum() or before[0] == "_" or before in ("]", *_STEPS)
    return before in _CONTROL or not is_operand


def _mentions(tokens: Tokens) -> Iterator[_Mention]:
    padded = (*tokens, "", "")
    for start, word in enumerate(tokens):
        if not word.isidentifier() or word in _CONTROL or padded[start - 1] in MEMBER_OF:
            continue
        names, end = [word], start + 1
        while padded[end] in ("[", *MEMBER_OF):
            is_element = padded[end] == "["
            names.append(names[-1] + ("[]" if is_element else padded[end] + padded[end + 1]))
            end = closer(tokens, end) + 1 if is_element else end + 2
        if padded[start - 1] == "*" and _is_prefix(tokens, start - 1) and padded[end] not in _STEPS:
            names.append(f"{names[-1]}[]")
        if padded[start + 1] == "(":
            continue
        # A macro puts its parameter in brackets, as in `(out) = 1`.
        is_bracketed = (padded[start - 1], padded[end]) == ("(", ")")
        grown = int(is_bracketed and not padded[start - 2].isidentifier())
        yield _Mention(start - grown, end + grown, names)


def _setting(tokens: Tokens, mention: _Mention) -> Tokens | None:
    """Give the tokens that say how a variable is set here, if it is."""
    padded = (*tokens, "", "")
    before, after = padded[mention.start - 1], padded[mention.end]
    if after in _STEPS or before in _STEPS:
        return (after if after in _STEPS else before,)
    if after in WRITES:
        return tokens[mention.end : _clause_end(tokens, mention.end, 1, {",", ";"})]
    # A callee that is given the address of a variable may well set it.
    is_argument = before == "&" and padded[mention.start - 2] in ("(", ",")
    if is_argument and "->" not in mention.names[-1]:
        opening = _clause_end(tokens, mention.start, -1, set())
        return tokens[max(0, opening - 1) : closer(tokens, max(0, opening))]
    return None


def root(name: str) -> str:
    """Give the `t` of `t->rows[]`."""
    return re.split(r"\W", name)[0]


class _Macro(NamedTuple):
    """What the use of a macro does. The numbers count its arguments."""

    exits: bool
    tests: set[int]
    sets: set[int]


@dataclass
class Callees:
    """Knows what the library's macros and functions do, on whichever side they are defined."""

    lineage: Lineage
    _macros: dict[str, _Macro] = field(default_factory=dict)

    def macro(self, name: str) -> _Macro:
        if name not in self._macros:
            # A macro that names itself is not expanded again.
            self._macros[name] = _Macro(False, set(), set())
            self._macros[name] = self._read_macro(name)
        return self._macros[name]

    def _read_macro(self, name: str) -> _Macro:
        definitions = self.lineage.macros_of_any_side(name)
        exits = not definitions and bool(_SOUNDS_LIKE_AN_EXIT.fullmatch(name))
        tests, sets = {0} if exits else set(), set()
        for definition in definitions:
            body = definition.tokens[3:]
            exits |= not {"return", "goto"}.isdisjoint(body)
            exits |= any(self.macro(word).exits for word in body if word.isidentifier())
            tested = {word for condition in self.conditions(body) for word in condition}
            written = {each.names[-1] for each in _mentions(body) if _setting(body, each)}
            for number, parameter in enumerate(parameters(definition) or ()):
                if tested.intersection(parameter):
                    tests.add(number)
                if written.intersection(parameter):
                    sets.add(number)
        return _Macro(exits, tests, sets)

    def conditions(self, tokens: Tokens) -> Iterator[Tokens]:
        yield from _conditions(tokens)
        for at in calls(tokens):
            tests = self.macro(tokens[at]).tests
            yield from (each for n, each in enumerate(arguments(tokens, at)) if n in tests)

    def only_computes(self, name: str) -> bool:
        """Say whether the library defines a callee so that it has nothing to write to."""
        if macros := self.lineage.macros_of_any_side(name):
            return all(WRITES.isdisjoint(macro.tokens) for macro in macros)
        functions = self.lineage.functions(name)
        taken = (each for function in functions for each in parameters(function) or ())
        writable = (
            each for each in taken if "*" in each and "const" not in each[: each.index("*")]
        )
        return bool(functions) and not any(writable)


@dataclass
class FunctionVersion:
    """One version of a function. The numbers count the statements of its file."""

    side: Outline
    definition: Definition
    callees: Callees
    old_names: Mapping[str, str] = field(default_factory=dict)
    """What the base calls the things that this version has renamed."""

    def _written(self, at: int) -> Tokens:
        statement = self.side.statements[at]
        is_inside = self.definition.start <= at < self.definition.end
        return tuple(tokens_of([statement])) if is_inside and statement.kind == "code" else ()

    def _as_in_the_base(self, tokens: Tokens) -> Tokens:
        return tuple(self.old_names.get(word, word) for word in tokens if word not in _QUALIFIERS)

    def _type(self, tokens: Tokens) -> Tokens:
        return self.callees.lineage.spelt_out(self._as_in_the_base(tokens))

    def _declares(self, at: int) -> list[Declared]:
        if at == self.definition.start:
            return list(filter(None, map(declared, parameters(self.definition) or ())))
        return declarations(self._written(at))

    @cached_property
    def declarations(self) -> set[Declared]:
        body = range(self.definition.start, self.definition.end)
        return {
            Declared(name, self._type(kind)) for at in body for name, kind in self._declares(at)
        }

    @cached_property
    def locals(self) -> set[str]:
        return {each.name for each in self.declarations}

    def _block_end(self, at: int) -> int:
        """Find the statement that closes the block which this one opens."""
        depth = 0
        for index in range(at, self.definition.end):
            depth += nesting(self.side.keys[index]) if self._written(index) else 0
            if depth <= 0:
                return index
        return self.definition.end

    def _branches(self, at: int) -> range:
        """Find the statements of an `if`, with those of each `else`."""
        end = self._block_end(at) + 1
        while end < self.definition.end and self._written(end)[:1] == ("else",):
            end = self._block_end(end) + 1
        return range(at, min(end, self.definition.end))

    @cached_property
    def loops(self) -> list[range]:
        """List the statements of each loop, and the next one, which may be a `do`'s test."""
        body = range(self.definition.start, self.definition.end)
        starts = (at for at in body if _LOOPS.intersection(self._written(at)))
        found = [range(at, self._block_end(at) + 2) for at in starts]
        # A jump back to a label makes a loop too.
        jumps = ((self._label(at), at) for at in body if "goto" in self._written(at))
        return found + [range(label, at + 1) for label, at in jumps if label <= at]

    def _label(self, at: int) -> int:
        """Find where the `goto` in this statement goes."""
        tokens, body = self._written(at), range(self.definition.start, self.definition.end)
        label = (*tokens[tokens.index("goto") + 1 :][:1], ":")
        return next((index for index in body if self._written(index)[:2] == label), body.stop)

    def lands(self, at: int) -> int:
        """Find where the function goes on, after the exit in this statement."""
        tokens, end = self._written(at), self.definition.end
        if "goto" in tokens:
            return self._label(at) if self._label(at) > at else end
        if "return" in tokens or {"break", "continue"}.isdisjoint(tokens):
            return end
        left = _LOOPS | ({"switch"} if "break" in tokens else set())
        around = range(at, self.definition.start, -1)
        ends = (self._block_end(i) for i in around if left.intersection(self._written(i)))
        return next((each for each in ends if each >= at), end)

    def _does_nothing(self, at: int) -> bool:
        tokens = self._written(at)
        if not tokens or _KERNEL_TRACE.fullmatch(tokens[0]):
            return True
        return is_assertion_or_trace(self.side.statements[at], self.callees.lineage)

    def _accesses(self, at: int) -> Iterator[Effect]:
        """Find what a statement reads and sets."""
        tokens = self._as_in_the_base(self._written(at))
        unset = {each.name for each in declarations(tokens)}
        for mention in _mentions(tokens):
            *way, name = mention.names
            setting = _setting(tokens, mention)
            if setting:
                yield Effect(Act.SETS, name, _without_casts(setting))
            is_read = setting[0] != "=" if setting else name not in unset
            clause = _clause(tokens, mention.start)
            yield from (Effect(Act.READS, each, clause) for each in way + [name] * is_read)
        for call in calls(tokens):
            given = arguments(tokens, call)
            for number in self.callees.macro(tokens[call]).sets.intersection(range(len(given))):
                yield Effect(Act.SETS, "".join(given[number]), tokens[call:])

    def _tests(self, at: int) -> Iterator[Effect]:
        tokens = self._as_in_the_base(self._written(at))
        for condition in self.callees.conditions(tokens):
            # An operand's test changes with its own words, or if `&&` or `||` comes or goes.
            joints = tuple(joint for joint in _JOINTS if joint in condition)
            for operand in _operands(condition):
                how = (*_without_casts(operand), *joints)
                yield from (Effect(Act.TESTS, each.names[-1], how) for each in _mentions(operand))
        if "if" not in tokens:
            return
        # The condition is part of how the variables in its branches are set.
        branches = [index for index in self._branches(at) if not self._does_nothing(index)]
        inner = {each.name for index in branches for each in self._declares(index)}
        accesses = (effect for index in branches for effect in self._accesses(index))
        for name in sorted({effect.name for effect in accesses if effect.act is Act.SETS}):
            if root(name) not in inner:
                yield Effect(Act.SETS, name, ("if", *next(_conditions(tokens), ())))

    def _calls_and_exits(self, at: int) -> Iterator[Effect]:
        tokens = self._as_in_the_base(self._written(at))
        for word in filter(str.isidentifier, tokens):
            if word in JUMPS or self.callees.macro(word).exits:
                yield Effect(Act.EXITS, word)
        for call in calls(tokens):
            name, end = tokens[call], closer(tokens, call + 1)
            if self.callees.macro(name).exits:
                continue
            is_first = call == 0 or tokens[call - 1] in (")", "else", ":")
            if is_first and tokens[end + 1 :] == (";",):
                yield Effect(Act.CALLS, name, tokens[call + 1 : end])
            elif not self.callees.only_computes(name):
                yield Effect(Act.CALLS, name)

    def effects(self, at: int) -> Iterator[Effect]:
        """List what one statement does."""
        if self._does_nothing(at):
            return
        for name, kind in self._declares(at):
            yield Effect(Act.DECLARES, name, self._type(kind))
        if at != self.definition.start:
            yield from self._accesses(at)
            yield from self._tests(at)
            yield from self._calls_and_exits(at)
