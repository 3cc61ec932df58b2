"""Parse C expressions as they are written, before preprocessing."""

from collections.abc import Sequence

from freeze_tool.csource.lexer import Token
from freeze_tool.csource.syntax.declarations import DeclarationParser
from freeze_tool.csource.syntax.nodes import UNKNOWN, CType, Expr, Scope, Unreadable, Variable

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {word: level for level, words in enumerate(_LEVELS) for word in words.split()}
ASSIGNMENTS = frozenset({"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="})


class ExpressionParser(DeclarationParser):
    def node(self, kind: str, text: str, start: int, *parts: Expr, of: CType = UNKNOWN) -> Expr:
        return Expr(kind, text, self.since(start), parts, of, self.scope)

    def opaque(self, start: int) -> Expr:
        """Make one node of the tokens since `start`, of which only the names are known."""
        passed = self.since(start)
        if any(token.kind == "directive" for token in passed):
            raise Unreadable("a directive inside an expression")
        names = [
            Expr("name", token.text, (token,), scope=self.scope)
            for index, token in enumerate(passed)
            if token.kind == "name" and (not index or passed[index - 1].text not in (".", "->"))
        ]
        return self.node("opaque", "", start, *names)

    def expression(self) -> Expr:
        start, left = self.at, self.assignment()
        while self.accept(","):
            left = self.node("binary", ",", start, left, self.assignment())
        return left

    def assignment(self) -> Expr:
        start = self.at
        if self.peek().text == "{":
            self.group()
            return self.opaque(start)
        left = self.conditional()
        if self.peek().text in ASSIGNMENTS:
            return self.node("assign", self.take().text, start, left, self.assignment())
        return left

    def conditional(self) -> Expr:
        start, test = self.at, self._binary(0)
        if not self.accept("?"):
            return test
        # GNU C: `a ?: b` is `a ? a : b`.
        then = test if self.peek().text == ":" else self.expression()
        self.expect(":")
        return self.node("ternary", "?", start, test, then, self.conditional())

    def _binary(self, lowest: int) -> Expr:
        start, left = self.at, self._unary()
        while (level := _PRECEDENCE.get(self.peek().text, -1)) >= lowest:
            left = self.node("binary", self.take().text, start, left, self._binary(level + 1))
        return left

    def _parenthesised_type(self) -> CType | None:
        start = self.at
        if not self.accept("("):
            return None
        name, after = self.peek(), self.peek(2)
        if name.kind == "name" and name.text not in self.scope:
            stars = 1
            while self.peek(stars).text in ("*", "const", "__user", "__iomem", "__force"):
                stars += 1
            # `(name)&x` takes an address if the name is a typedef; assuming so is the safe side.
            operand = after.kind in ("name", "number") or (
                after.text == "&" and name.text.islower()
            )
            if self.starts_type() or (self.peek(stars).text == ")" and (stars > 1 or operand)):
                try:
                    found = self.type_name()
                    self.expect(")")
                    return found
                except Unreadable:
                    pass
        self.at = start
        return None

    def _unary(self) -> Expr:
        start = self.at
        if self.peek().text in ("-", "+", "!", "~", "*", "&", "&&", "++", "--"):
            return self.node("unary", self.take().text, start, self._unary())
        sizeof = self.accept("sizeof")
        of = self._parenthesised_type()
        if sizeof:
            named = self.node("type", "", start + 1, of=of) if of else self._unary()
            return self.node("sizeof", "", start, named)
        if of:
            operand = self.assignment() if self.peek().text == "{" else self._unary()
            return self.node("cast", "", start, operand, of=of)
        return self._postfix()

    def _postfix(self) -> Expr:
        start, found = self.at, self._primary()
        while True:
            if self.accept("["):
                index = self.expression()
                self.expect("]")
                found = self.node("index", "", start, found, index)
            elif self.accept("("):
                arguments: list[Expr] = []
                while not self.accept(")"):
                    if arguments:
                        self.expect(",")
                    arguments.append(self._argument())
                found = self.node("call", "", start, found, *arguments)
            elif self.peek().text in (".", "->"):
                found = self.node("member", self.take().text + self.take().text, start, found)
            elif self.peek().text in ("++", "--"):
                found = self.node("postfix", self.take().text, start, found)
            else:
                return found

    def _argument(self) -> Expr:
        """A macro's argument may be a type, or any tokens at all."""
        start = self.at
        try:
            if self.starts_type():
                of = self.type_name()
                found = self.node("type", "", start, of=of)
            else:
                found = self.assignment()
            if self.peek().text in (",", ")"):
                return found
        except Unreadable:
            pass
        self.at = start
        while self.peek().text not in (",", ")"):
            self.skip()
        return self.opaque(start)

    def _primary(self) -> Expr:
        start, token = self.at, self.peek()
        # A statement expression, `({ ... })`.
        if token.text == "(" and self.peek(1).text == "{":
            self.group()
            return self.opaque(start)
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return self.node("paren", "", start, inner)
        if token.kind not in ("name", "number", "literal"):
            raise self.unexpected()
        self.take()
        # Adjacent strings, some of which may be macros: KERN_ERR "text".
        if token.kind != "number" and self.peek().text.startswith('"'):
            while self.peek().kind in ("name", "literal"):
                self.take()
            return self.opaque(start)
        return self.node(token.kind, token.text, start)

    def declaration(self) -> list[Variable]:
        """Parse up to the semicolon. Each name is in scope from its own initialiser on."""
        base = self.specifiers()
        found: list[Variable] = []
        while not self.accept(";"):
            if found:
                self.expect(",")
            variable = self.declarator(base)
            if self.accept(":"):
                self.conditional()
                variable.type = UNKNOWN
            elif not variable.name:
                raise self.unexpected()
            self.scope = {**self.scope, variable.name: variable}
            if self.accept("="):
                variable.value = self.assignment()
            found.append(variable)
        anonymous = base.body is not None and not base.name
        return found or ([Variable("", base)] if anonymous else [])


def parse_expression(tokens: Sequence[Token], scope: Scope | None = None) -> Expr | None:
    """Parse the tokens, if they are exactly one expression."""
    parser = ExpressionParser(tokens, scope)
    try:
        found = parser.expression()
    except Unreadable:
        return None
    return found if parser.at == len(tokens) else None
