"""Step through tokens, and parse C's types and declarators."""

import re
from collections.abc import Sequence
from dataclasses import replace

from freeze_tool.csource.lexer import Token
from freeze_tool.csource.syntax.nodes import UNKNOWN, CType, Expr, Scope, Unreadable, Variable

_BASIC = {"void", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "_Bool"}
_TAGS = {"struct", "union", "enum"}
_TYPEOF = {"typeof", "__typeof__", "__typeof"}
_QUALIFIER = re.compile(
    r"const|volatile|static|extern|register|inline|restrict|typedef|__(?:user|iomem|force|rcu"
    r"|percpu|maybe_unused|always_unused|packed|aligned|attribute__|free|restrict|bitwise"
    r"|extension__|read_mostly)"
)
# Without the headers, only a name's spelling can say that it is a type.
_TYPEDEF = re.compile(r"\w+_t|bool|(?:__)?(?:[us]|le|be)(?:8|16|32|64)|u_?(?:char|short|int|long)")
_CLOSER = {"(": ")", "[": "]", "{": "}"}
_END = Token("end", "", -1)


class DeclarationParser:
    def __init__(self, tokens: Sequence[Token], scope: Scope | None = None) -> None:
        self.tokens = tuple(tokens)
        self.at = 0
        self.scope: Scope = scope or {}

    def peek(self, ahead: int = 0) -> Token:
        index = self.at + ahead
        return self.tokens[index] if index < len(self.tokens) else _END

    def take(self) -> Token:
        token = self.peek()
        if token is _END or token.kind == "directive":
            raise self.unexpected()
        self.at += 1
        return token

    def accept(self, text: str) -> bool:
        found = self.peek().text == text
        if found:
            self.at += 1
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected()

    def unexpected(self) -> Unreadable:
        word = self.peek().text
        return Unreadable(f"unexpected `{word}`" if word else "unexpected end")

    def since(self, start: int) -> tuple[Token, ...]:
        return self.tokens[start : self.at]

    def group(self) -> tuple[Token, ...]:
        """Pass a bracketed group, and give what is inside it."""
        start = self.at
        pending = [_CLOSER[self.take().text]]
        while pending:
            word = self.peek().text
            if word in _CLOSER:
                pending.append(_CLOSER[word])
            elif not word or (word in _CLOSER.values() and pending.pop() != word):
                raise self.unexpected()
            self.at += 1
        return self.tokens[start + 1 : self.at - 1]

    def skip(self) -> None:
        """Pass one token, or a whole bracketed group."""
        if self.peek().text in _CLOSER:
            self.group()
        else:
            self.take()

    def conditional(self) -> Expr:
        """The length of an array is an expression, which `ExpressionParser` reads."""
        raise NotImplementedError

    def starts_type(self) -> bool:
        word = self.peek().text
        if word in _BASIC or word in _TAGS or word in _TYPEOF or _QUALIFIER.fullmatch(word):
            return True
        return (
            bool(_TYPEDEF.fullmatch(word)) and word not in self.scope and self.peek(1).text != "("
        )

    def qualifiers(self, *, trailing: bool = False) -> frozenset[str]:
        """After a declarator, any name is an attribute."""
        found = set()
        while _QUALIFIER.fullmatch(self.peek().text) or (trailing and self.peek().kind == "name"):
            found.add(word := self.take().text)
            if self.peek().text == "(" and (trailing or word in ("__aligned", "__attribute__")):
                self.group()
        return frozenset(found)

    def specifiers(self) -> CType:
        qualifiers = self.qualifiers()
        basic = []
        while self.peek().text in _BASIC:
            basic.append(self.take().text)
            qualifiers |= self.qualifiers()
        if basic:
            return CType("named", " ".join(sorted(basic)), qualifiers=qualifiers)
        if self.peek().kind != "name":
            raise self.unexpected()
        word = self.take().text
        found = CType("named", word)
        if word in _TAGS:
            qualifiers |= self.qualifiers()
            tag = self.take().text if self.peek().kind == "name" else ""
            body = self.group() if self.peek().text == "{" else None
            found = CType("unknown" if word == "enum" else word, tag, body=body)
        elif word in _TYPEOF and self.peek().text == "(":
            self.group()
            found = UNKNOWN
        return replace(found, qualifiers=qualifiers | self.qualifiers())

    def declarator(self, base: CType) -> Variable:
        """Parse a declarator. In a cast, its name is empty."""
        start, found, name = self.at, base, ""
        while self.accept("*"):
            found = CType("pointer", target=found, qualifiers=self.qualifiers())
        if self.peek().text == "(":
            # A pointer to a function or to an array: only its name matters.
            inner = DeclarationParser([t for t in self.group() if t.kind == "name"])
            inner.qualifiers()
            name, found = inner.peek().text, UNKNOWN
        elif self.peek().kind == "name":
            name = self.take().text
        lengths: list[Expr | None] = []
        while self.peek().text in ("[", "("):
            if self.accept("["):
                lengths.append(None if self.peek().text == "]" else self.conditional())
                self.expect("]")
            else:
                self.group()
                found = UNKNOWN
        for length in reversed(lengths):
            found = CType("array", target=found, length=length)
        if name:
            found = replace(found, qualifiers=found.qualifiers | self.qualifiers(trailing=True))
        is_static = bool(base.qualifiers & {"static", "extern"})
        return Variable(name, found, self.since(start), is_static=is_static)

    def type_name(self) -> CType:
        declared = self.declarator(self.specifiers())
        if declared.name:
            raise self.unexpected()
        return declared.type
