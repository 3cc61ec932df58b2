"""Work out the types and sizes of expressions, as far as the source shows them.

    struct req { u8 len; };
    void f(struct req *r)       `r->len` is a u8, and so at most 255

A type counts only if the visible files define it once, in the same way for every configuration.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from freeze_tool.cleanup.headers import Visible, is_public
from freeze_tool.cleanup.nodes import UNKNOWN, CType, Expr, Unreadable, Variable
from freeze_tool.cleanup.parser import ExpressionParser, conditions_at
from freeze_tool.csource import items, lexer
from freeze_tool.csource.lexer import Token
from freeze_tool.csource.tokens import parser_tokens

_SIZED = re.compile(r"(?:__)?([us]|le|be)(8|16|32|64)|(u?)(?:_?int)(8|16|32|64)_t")
_SAME_AS = {
    **dict.fromkeys(("size_t", "pgoff_t", "uintptr_t", "ulong", "u_long"), "long unsigned"),
    **dict.fromkeys(("ssize_t", "off_t", "ptrdiff_t"), "long"),
    **dict.fromkeys(("uint", "u_int"), "unsigned"),
    **dict.fromkeys(("ushort", "u_short"), "short unsigned"),
    **dict.fromkeys(("u_char", "unchar"), "char unsigned"),
    "loff_t": "long long",
    "bool": "_Bool",
}
_DECLARATIONS = ("declaration", "prototype", "invocation")
_FALLBACK = re.compile(r"ifndef|el|if 0$|.*!")
_INTEGER_WORDS = {"char", "short", "int", "long", "signed", "unsigned"}


@dataclass(frozen=True)
class Integer:
    bits: int
    low: int
    high: int

    @classmethod
    def of(cls, bits: int, *, signed: bool) -> "Integer":
        low = -(1 << bits - 1) if signed else 0
        return cls(bits, low, low + (1 << bits) - 1)

    @property
    def promoted(self) -> "Integer":
        return self if self.bits >= 32 else INT

    def common(self, other: "Integer") -> "Integer":
        """C's usual arithmetic conversions."""
        return max(self.promoted, other.promoted, key=lambda one: (one.bits, one.high))


INT = Integer.of(32, signed=True)
BOOL = Integer(8, 0, 1)
# Signed on some machines and unsigned on others.
CHAR = Integer(8, -128, 255)


def integer(of: CType, word_bits: int) -> Integer | None:
    """What a resolved type is on a machine with this width of `long`."""
    if of.kind != "named":
        return None
    if sized := _SIZED.fullmatch(of.name):
        return Integer.of(int(sized[2] or sized[4]), signed=sized[1] == "s" or sized[3] == "")
    words = _SAME_AS.get(of.name, of.name).split()
    if words in (["_Bool"], ["char"]):
        return CHAR if words == ["char"] else BOOL
    if not words or not _INTEGER_WORDS.issuperset(words):
        return None
    longs = (32, word_bits, 64)[min(words.count("long"), 2)]
    bits = 8 if "char" in words else 16 if "short" in words else longs
    return Integer.of(bits, signed="unsigned" not in words)


def is_byte(of: CType) -> bool:
    """Whether a pointer to this resolved type counts bytes, and passes as `char *`."""
    number = integer(of, 64)
    return of.name == "void" if number is None else number.bits == 8 and number != BOOL


def members(body: tuple[Token, ...]) -> tuple[list[Variable], bool]:
    """The members of a struct that can be read, and whether that is all of them for certain."""
    parser, found, complete = ExpressionParser(body), [], True
    while parser.peek().text:
        start = parser.at
        try:
            declared = parser.declaration()
            found += declared
            complete &= bool(declared)
        except Unreadable:
            # A macro or an #if among the members: go on with the next one.
            parser.at, complete = start, False
            while parser.peek().text not in ("", ";") and parser.peek().kind != "directive":
                parser.skip()
            parser.at += 1
        parser.scope = {}
    return found, complete


class Types:
    def __init__(self, visible: Visible) -> None:
        self.visible = visible
        self._found: dict[tuple[str, str], CType] = {}

    def _declarations(self, word: str, pattern: str, private: bool) -> list[tuple[Token, ...]]:
        """Each declaration outside a function that matches; () for one that an #if decides."""
        found = []
        wanted = re.compile(pattern)
        for path, text in self.visible.files_containing(word):
            if (private and is_public(path)) or not wanted.search(text):
                continue
            code = lexer.mask(text)
            for item in items.items(text):
                start, end = item.code_start, item.end
                if item.kind in _DECLARATIONS and wanted.search(code, start, end):
                    tokens, arms = parser_tokens(text, start, end), conditions_at(text, start)
                    # A fallback may give way to an architecture's own.
                    fallback = any(_FALLBACK.match(f"{a.keyword} {a.argument}") for a in arms)
                    varies = arms and tokens[0].text == "typedef"
                    found.append(() if fallback or varies else tuple(tokens))
        return found

    def _named(self, kind: str, name: str) -> CType:
        """The only definition of a struct, a union, a typedef or a variable of the file."""
        if (kind, name) in self._found:
            return self._found[kind, name]
        # Set first, so that a typedef in terms of itself comes to an end.
        self._found[kind, name] = UNKNOWN
        word = re.escape(name)
        tagged = kind in ("struct", "union")
        pattern = rf"{kind}\s+{word}\s*\{{" if tagged else rf"\b{word}\s*[;=,\[]"
        found = []
        for tokens in self._declarations(name, pattern, private=kind == "variable"):
            words = {token.text for token in tokens}
            parser = ExpressionParser(tokens)
            try:
                if tagged:
                    base = parser.specifiers()
                    # A name after the brace may be an attribute that changes the size.
                    plain = parser.peek().text == ";"
                    base = (
                        base
                        if plain
                        else replace(base, qualifiers=base.qualifiers | {"__attribute__"})
                    )
                    found.append(base if (base.kind, base.name) == (kind, name) else UNKNOWN)
                elif not tokens or ("typedef" in words) == (kind == "typedef"):
                    found += [v.type for v in parser.declaration() if v.name == name]
            except Unreadable:
                found.append(UNKNOWN)
        if len(found) == 1 and not self.visible.macros(name):
            self._found[kind, name] = self.resolve(found[0])
        return self._found[kind, name]

    def resolve(self, of: CType) -> CType:
        """A type with its typedef followed, and a struct with its body."""
        if of.kind == "named" and self.visible.is_private_macro(of.name):
            return UNKNOWN
        if of.kind == "named" and of.name != "void" and not integer(of, 64):
            found = self._named("typedef", of.name)
        elif of.kind in ("struct", "union") and of.body is None:
            found = self._named(of.kind, of.name)
        else:
            return of
        return replace(found, qualifiers=found.qualifiers | of.qualifiers)

    def pointee(self, of: CType) -> CType:
        target = self.resolve(of).target
        return self.resolve(target) if target else UNKNOWN

    def _member(self, holder: CType, name: str) -> list[CType]:
        found = []
        for member in members(holder.body or ())[0]:
            if member.name == name:
                found.append(
                    replace(member.type, qualifiers=member.type.qualifiers | holder.qualifiers)
                )
            elif not member.name:
                found += self._member(member.type, name)
        return found

    def of(self, expression: Expr) -> CType:
        """The resolved type of an lvalue or a pointer. Arithmetic is for `values` to judge."""
        node = expression.bare
        kind, parts = node.kind, node.parts
        if kind == "name" and not self.visible.macros(node.text):
            if not (local := node.variable):
                return self._named("variable", node.text)
            own = self.resolve(local.type)
            # A parameter `char buf[8]` is a pointer, and says nothing of a length.
            decays = local.parameter and own.kind == "array"
            return replace(own, kind="pointer", length=None) if decays else own
        if kind in ("cast", "type"):
            return self.resolve(node.type)
        if kind == "literal" and node.text.startswith('"'):
            return CType("array", target=CType("named", "char"))
        if kind == "index" or (kind, node.text) == ("unary", "*"):
            return self.pointee(self.of(parts[0]))
        if (kind, node.text) == ("unary", "&"):
            return CType("pointer", target=self.of(parts[0]))
        if kind == "member" and not self.visible.macros(name := node.tokens[-1].text):
            holder = self.of(parts[0])
            found = self._member(holder if node.text[0] == "." else self.pointee(holder), name)
            return self.resolve(found[0]) if len(found) == 1 else UNKNOWN
        if kind == "binary" and node.text in ("+", "-"):
            left, right = self.of(parts[0]), self.of(parts[1])
            if left.target and (node.text == "+" or integer(right, 64)):
                return CType("pointer", target=left.target)
        return UNKNOWN

    def enumerator(self, name: str) -> tuple[Token, ...]:
        """The tokens of the value that an enum gives a name."""
        pattern = rf"[{{,]\s*{re.escape(name)}\s*=[^=]"
        found = self._declarations(name, pattern, private=False)
        words = [token.text for token in found[0]] if len(found) == 1 else []
        if "enum" not in words[:2] or any(word[0] == "#" for word in words):
            return ()
        start = next(i + 2 for i in range(len(words)) if words[i : i + 2] == [name, "="])
        end = next(i for i in range(start, len(words)) if words[i] in (",", "}"))
        return found[0][start:end]


# A size is an upper bound, which holds for every architecture of one word size. Each member is
# given its strictest alignment, so `struct { u8 a; u64 b; }` takes at most 16 bytes.

_NO_EFFECT_ON_SIZE = frozenset(
    {"const", "volatile", "static", "extern", "typedef", "__packed", "__user", "__rcu", "__bitwise"}
)
# Some ABIs round every struct up to a word.
_STRUCT_ALIGNMENT = 4
_DEEPEST = 16


class Size(NamedTuple):
    most: int
    alignment: int
    exact: bool


def _round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def size_of(
    of: CType, types: Types, word_bits: int, constant: Callable[[Expr], int | None], depth: int = 0
) -> Size | None:
    def inner(part: CType) -> Size | None:
        return size_of(part, types, word_bits, constant, depth + 1)

    of = types.resolve(of)
    if depth > _DEEPEST or not of.qualifiers <= _NO_EFFECT_ON_SIZE:
        return None
    number = integer(of, word_bits)
    if number or of.kind == "pointer":
        size = (number.bits if number else word_bits) // 8
        return Size(size, size, exact=True)
    if of.kind == "array" and of.target and of.length:
        length, element = constant(of.length), inner(of.target)
        return element._replace(most=element.most * length) if element and length else None
    declared, complete = members(of.body or ())
    if of.kind not in ("struct", "union") or not (declared and complete):
        return None
    end, alignment = 0, _STRUCT_ALIGNMENT
    for member in declared:
        # A flexible array, `u64 data[]`, takes no room but is still aligned.
        flexible = member.type.kind == "array" and not member.type.length
        part = inner(member.type.target if flexible and member.type.target else member.type)
        if not part or member.type.qualifiers - _NO_EFFECT_ON_SIZE:
            return None
        start = _round_up(end, part.alignment) if of.kind == "struct" else 0
        end = max(end, start if flexible else start + part.most)
        alignment = max(alignment, part.alignment)
    return Size(_round_up(end, alignment), alignment, exact=False)
