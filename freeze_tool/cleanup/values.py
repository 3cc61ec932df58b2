"""Work out the value of an expression, and the paths on which a condition holds.

An expression that can go several ways gives one result for each, with the path that leads to it:

    min(n, 64)              n, where n < 64;  64, where n >= 64
    offset_in_page(pos)     a new unknown from 0 to PAGE_SIZE - 1
    f(x)                    an unknown of no type, which bounds nothing
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from freeze_tool.cleanup.arithmetic import Arithmetic, Machine, Path, Results, Sum, Value
from freeze_tool.cleanup.context import Context
from freeze_tool.cleanup.nodes import CType, Expr, Variable
from freeze_tool.cleanup.parser import parse_expression
from freeze_tool.cleanup.typeinfo import INT, Integer, integer, size_of

_OPPOSITE = {"<": ">=", ">": "<=", "<=": ">", ">=": "<", "==": "!=", "!=": "=="}
_NUMBER = re.compile(r"(0x[0-9a-f]+|0[0-7]*|[1-9][0-9]*)(u?)(l{0,2})(u?)")
_PASS_THEIR_TEST = ("likely", "unlikely", "WARN", "WARN_ON", "WARN_ON_ONCE", "WARN_ONCE")
# For each operand after the first, the test under which the result so far is kept.
_CHOICES = {"min": "<", "max": ">", "min3": "<<", "max3": ">>", "clamp": "><"}
ZERO = Value(Sum(), INT)


class Place(NamedTuple):
    """Memory that an expression reads."""

    words: tuple[str, ...]
    variables: frozenset[Variable]


class Evaluator(Arithmetic):
    """Evaluates expressions on symbolic values.

    Expressions must write to no variable. Only `tracked` variables keep their values.
    """

    def __init__(self, machine: Machine, context: Context, tracked: set[Variable]) -> None:
        super().__init__(machine)
        self.context = context
        self.tracked = tracked
        self.memory_steady = True
        """False within an expression that calls something, which may store between two reads."""
        self._open: set[tuple[str, ...]] = set()

    def integer(self, of: CType) -> Integer | None:
        return integer(self.context.types.resolve(of), self.machine.word_bits)

    def key(self, variable: Variable) -> Hashable:
        in_memory = self.context.in_memory(variable)
        return Place((variable.name,), frozenset({variable})) if in_memory else variable

    def _is_page_mask(self, operand: Expr) -> bool:
        is_named = operand.bare.words == ("PAGE_MASK",)
        return is_named and bool(self.context.standard_name("PAGE_MASK"))

    def constant(self, expression: Expr) -> int | None:
        """The value of an array's length or an enumerator, or None.

        In broken code it may be defined in terms of itself.
        """
        words = expression.words
        if words in self._open or expression.variables() or self.context.may_regroup(expression):
            return None
        self._open.add(words)
        found = {value.sum for _, value in self.value(Path(), expression)}
        self._open.remove(words)
        only = found.pop()
        return None if found or only.terms else only.constant

    def value(self, path: Path, expression: Expr) -> Results:
        node = expression.bare
        kind, sign, parts = node.kind, node.text, node.parts
        if kind == "number":
            yield path, self._number(sign)
        elif kind == "name":
            yield from self._name(path, node)
        elif kind in ("member", "index") or (kind, sign) == ("unary", "*"):
            yield self._read(path, node)
        elif kind == "call":
            yield from self._call(path, node)
        elif kind == "sizeof":
            yield path, self._sizeof(parts[0].bare)
        elif kind == "cast":
            for after, inner in self.value(path, parts[0]):
                yield from self.convert(after, inner, self.integer(node.type))
        elif kind == "ternary":
            yield from self._ternary(path, *parts)
        elif sign in ("!", "||", *_OPPOSITE) or (kind, sign) == ("binary", "&&"):
            for truth in (False, True):
                for after in self.assume(path, node, truth):
                    yield after, Value(Sum(int(truth)), INT)
        elif sign == "~" and self._is_page_mask(parts[0]):
            # PAGE_MASK is an int on powerpc.
            for of in (self.machine.word, INT):
                yield path, Value(Sum(self.machine.page_size - 1), of)
        elif kind == "unary" and sign in ("-", "+", "~"):
            # ~x is -1 - x.
            start = Value(Sum(-1), INT) if sign == "~" else ZERO
            for after, inner in self.value(path, parts[0]):
                yield from self.binary(after, "+" if sign == "+" else "-", start, inner)
        elif kind == "binary" and sign != ",":
            for after, (left, right) in self.values(path, parts):
                yield from self.binary(after, sign, left, right)
        else:
            yield path, self.anything(None)

    def values(self, path: Path, parts: Sequence[Expr]) -> Iterator[tuple[Path, list[Value]]]:
        if not parts:
            yield path, []
            return
        for after, first in self.value(path, parts[0]):
            for last, rest in self.values(after, parts[1:]):
                yield last, [first, *rest]

    def assume(self, path: Path, test: Expr, truth: bool) -> Iterator[Path]:
        node = test.bare
        if (node.kind, node.text) == ("unary", "!"):
            yield from self.assume(path, node.parts[0], not truth)
        elif self.context.standard_name(node.callee) in _PASS_THEIR_TEST and node.arguments:
            yield from self.assume(path, node.arguments[0], truth)
        elif node.kind == "binary" and node.text in ("&&", "||"):
            decides = node.text == "||"
            if truth == decides:
                yield from self.assume(path, node.parts[0], decides)
            for after in self.assume(path, node.parts[0], not decides):
                yield from self.assume(after, node.parts[1], truth)
        elif node.text in _OPPOSITE:
            sign = node.text if truth else _OPPOSITE[node.text]
            for after, (left, right) in self.values(path, node.parts):
                yield from self.compare(after, sign, left, right)
        else:
            for after, value in self.value(path, node):
                yield from self.compare(after, "!=" if truth else "==", value, ZERO)

    def _number(self, text: str) -> Value:
        if not (match := _NUMBER.fullmatch(text.lower())):
            return self.anything(None)
        digits, unsigned = match[1], bool(match[2] or match[4])
        number = int(digits, 16 if "x" in digits else 8 if digits[0] == "0" else 10)
        # A literal has the first type that holds it. Only hex and octal may turn unsigned.
        signs = [False] if unsigned else [True, False] if digits[0] == "0" else [True]
        for bits in (32, self.machine.word_bits, 64)[len(match[3]) :]:
            for signed in signs:
                if number <= (of := Integer.of(bits, signed=signed)).high:
                    return Value(Sum(number), of)
        return self.anything(None)

    def _name(self, path: Path, node: Expr) -> Results:
        name, context = node.text, self.context
        standard_name = "" if node.variable else context.standard_name(name)
        if standard_name == "PAGE_SIZE":
            yield path, Value(Sum(self.machine.page_size), self.machine.word)
        elif standard_name == "PAGE_SHIFT":
            yield path, Value(Sum(self.machine.page_shift), INT)
        elif any(macro.parameters is None for macro in context.visible.macros(name)):
            yield from self._macro(path, node)
        elif node.variable and context.may_redeclare(name):
            yield path, self.anything(None)
        elif node.variable or not name.isupper():
            yield self._read(path, node)
        else:
            written = parse_expression(context.types.enumerator(name))
            number = self.constant(written) if written else None
            if number is not None and INT.low <= number <= INT.high:
                yield path, Value(Sum(number), INT)
            else:
                yield self._read(path, node)

    def _macro(self, path: Path, node: Expr) -> Results:
        if expanded := self.context.expansion(node):
            yield from self.value(path, expanded)
        else:
            yield path, self.anything(None)

    def _read(self, path: Path, node: Expr) -> tuple[Path, Value]:
        of, local = self.context.types.of(node), node.variable
        key = self.key(local) if local else Place(node.words, frozenset(node.variables()))
        if isinstance(key, Place) and not self.memory_steady:
            return path, self.anything(self.integer(of))
        if key in path.values:
            return path, path.values[key]
        value = self.anything(self.integer(of))
        # Remember it, so that a guard on `r->len` holds for the next read of `r->len`.
        steady = "volatile" not in of.qualifiers and not self.context.effects([node])
        keep = steady and node.variables() <= self.tracked
        return (path.with_value(key, value) if keep else path), value

    def folio_size(self, path: Path, folio: Expr) -> tuple[Path, Value]:
        key = Place(("folio_size", *folio.bare.words), frozenset(folio.variables()))
        if key in path.values:
            return path, path.values[key]
        word = self.machine.word
        size = Value(self.unknown(self.machine.page_size, word.high // 2), word)
        keep = key.variables <= self.tracked and not self.context.effects([folio])
        return (path.with_value(key, size) if keep else path), size

    def _sizeof(self, node: Expr) -> Value:
        types, word = self.context.types, self.machine.word
        of = types.of(node)
        if node.kind == "name" and not node.variable and of.kind == "unknown":
            of = types.resolve(CType("named", node.text))
        if node.kind == "literal" and node.text.isascii() and node.text[0] == '"':
            return Value(self.unknown(1, len(node.text), node.text), word)
        hidden = any(self.context.may_redeclare(v.name) for v in node.variables())
        size = None if hidden else size_of(of, types, word.bits, self.constant)
        if size and size.exact:
            return Value(Sum(size.most), word)
        key = (of,) if size else (node.words, frozenset(node.variables()))
        return Value(self.unknown(0, size.most if size else word.high // 2, *key), word)

    def _ternary(self, path: Path, test: Expr, then: Expr, otherwise: Expr) -> Results:
        for truth, taken, other in ((True, then, otherwise), (False, otherwise, then)):
            # The arm that is not taken still has a say in the type of the result.
            types = dict.fromkeys(value.type for _, value in self.value(path, other))
            for inside in self.assume(path, test, truth):
                for after, value in self.value(inside, taken):
                    for of in types:
                        common = value.type.common(of) if value.type and of else None
                        yield from self.convert(after, value, common)

    def _call(self, path: Path, node: Expr) -> Results:
        name, given, word = (
            self.context.standard_name(node.callee),
            node.arguments,
            self.machine.word,
        )
        cast = name.endswith("_t")
        signs = _CHOICES.get(name.removesuffix("_t"), "")
        skipped = 1 if cast else 0  # The first argument of min_t() is a type.
        if signs and len(given) == skipped + len(signs) + 1:
            named = given[0].type if given[0].kind == "type" else CType("named", given[0].text)
            of = named if cast else None
            yield from self._choose(path, signs, given[skipped:], of)
            if signs == _CHOICES["clamp"]:
                yield from self._crossed_limits(path, given[-2:], of)
        elif name == "offset_in_page" and len(given) == 1:
            for after, inner in self.value(path, given[0]):
                offset = self.unknown(0, self.machine.page_size - 1, name, inner.sum)
                yield after, Value(offset, word)
        elif name == "folio_size" and len(given) == 1:
            yield self.folio_size(path, given[0])
        elif name == "offset_in_folio" and len(given) == 2:
            known, size = self.folio_size(path, given[0])
            for after, inner in self.value(known, given[1]):
                offset = self.unknown(0, word.high // 2, name, size.sum, inner.sum)
                for inside in self.given(after, size.sum - 1 - offset):
                    yield inside, Value(offset, word)
        elif name == "ARRAY_SIZE" and len(given) == 1:
            length = self.context.types.of(given[0]).length
            number = self.constant(length) if length else None
            yield path, self.anything(word) if number is None else Value(Sum(number), word)
        else:
            yield from self._macro(path, node)

    def _crossed_limits(self, path: Path, limits: Sequence[Expr], cast: CType | None) -> Results:
        """The paths on which clamp()'s limits are crossed.

        Kernels differ on what clamp() gives when its lower limit is above its upper one.
        """
        for known, larger in self._choose(path, ">", limits, cast):
            for after, upper in self._choose(known, "", limits[-1:], cast):
                for crossed in self.compare(after, ">", larger, upper):
                    yield crossed, self.anything(None)

    def _choose(self, path: Path, signs: str, given: Sequence[Expr], cast: CType | None) -> Results:
        """Evaluate min(), max() or clamp(): each later operand replaces the result or does not."""
        for known, last in self.value(path, given[-1]):
            typed = self.convert(known, last, self.integer(cast)) if cast else [(known, last)]
            for after, b in typed:
                if not signs:
                    yield after, b
                    continue
                for before, a in self._choose(after, signs[:-1], given[:-1], cast):
                    for both, left, right in self.in_common_type(before, a, b):
                        for sign, chosen in ((signs[-1], left), (_OPPOSITE[signs[-1]], right)):
                            yield from ((p, chosen) for p in self.compare(both, sign, left, right))
