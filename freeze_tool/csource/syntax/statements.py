"""Parse a function's statements, and resolve each name to its declaration."""

from collections.abc import Sequence
from dataclasses import replace

from freeze_tool.csource.lexer import Token
from freeze_tool.csource.syntax.expressions import ExpressionParser
from freeze_tool.csource.syntax.nodes import Expr, Stmt, Unreadable, Variable

_OPENS = ("#if", "#ifdef", "#ifndef")
_CONTINUES = ("#elif", "#elifdef", "#elifndef", "#else")


class StatementParser(ExpressionParser):
    def _made(self, kind: str, start: int, *children: Stmt, test: Expr | None = None) -> Stmt:
        return Stmt(kind, self.since(start), expression=test, children=children)

    def block(self) -> Stmt:
        start, outer = self.at, self.scope
        self.expect("{")
        children = self._list()
        self.expect("}")
        self.scope = outer
        return self._made("block", start, *children)

    def _list(self) -> list[Stmt]:
        found = []
        while (word := self.peek().text) not in ("}", "#endif", *_CONTINUES):
            if word in _OPENS:
                found.append(self._ifdef())
            elif label := self._label():
                found.append(label)
            else:
                found.append(self._declaration() if self._declares() else self._statement())
        return found

    def _ifdef(self) -> Stmt:
        start = self.at
        arms: list[Stmt] = []
        while not arms or self.peek().text in _CONTINUES:
            arm, outer = self.at, self.scope
            self.at += 1
            arms.append(self._made("block", arm, *self._list()))
            for name, variable in outer.items():
                if self.scope[name] is not variable:
                    raise Unreadable(f"#if decides which `{name}` is meant")
        self.expect("#endif")
        return self._made("ifdef", start, *arms)

    def _label(self) -> Stmt | None:
        start, token = self.at, self.peek()
        if self.accept("case"):
            self.conditional()
            if self.accept("..."):
                self.conditional()
        elif token.kind == "name" and self.peek(1).text == ":":
            self.take()
        else:
            return None
        self.expect(":")
        kind = "case" if token.text in ("case", "default") else "label"
        return Stmt(kind, self.since(start), token.text)

    def _declares(self) -> bool:
        first = self.peek()
        if self.starts_type():
            return True
        keyword = first.text in ("return", "goto", "do", "else", "asm", "__asm__", "sizeof")
        if first.kind != "name" or keyword or first.text in self.scope:
            return False
        # `a b` and `a *b` can only be declarations, as `a` is no variable here.
        ahead = 1
        while self.peek(ahead).text == "*":
            ahead += 1
        return self.peek(ahead).kind == "name"

    def _declaration(self) -> Stmt:
        start, outer = self.at, self.scope
        declared = self.declaration()
        # `LOCKED p = q;` may declare a new `p`, or assign to the old one.
        if self.tokens[start].text.isupper() and any(v.name in outer for v in declared):
            raise Unreadable(f"`{self.tokens[start].text}` may be a type or a macro")
        if any(token.text == "typedef" for token in self.since(start)):
            raise Unreadable("a local typedef")
        words = [token.text for token in self.since(start)]
        if "{" in words[: words.index("=") if "=" in words else None]:
            tag = words[words.index("{") - 1]
            if "enum" in words or tag not in ("struct", "union"):
                raise Unreadable("a local type definition")
        return Stmt("declaration", self.since(start), declared=tuple(declared))

    def _test(self) -> Expr:
        self.expect("(")
        test = self.expression()
        self.expect(")")
        return test

    def _optional(self, closer: str) -> Expr | None:
        found = None if self.peek().text == closer else self.expression()
        self.expect(closer)
        return found

    def _for(self, start: int) -> Stmt:
        outer = self.scope
        self.expect("(")
        first = self._declaration() if self._declares() else self._statement()
        test, step = self._optional(";"), self._optional(")")
        loop = self._made("loop", start, self._statement(), test=test)
        loop.step = step
        self.scope = outer
        whole = self._made("block", start, first, loop)
        whole.text = "for"
        return whole

    def _statement(self) -> Stmt:
        start, word = self.at, self.peek().text
        if word == "{":
            return self.block()
        if self.accept("if"):
            test, arms = self._test(), [self._statement()]
            if self.accept("else"):
                arms.append(self._statement())
            return self._made("if", start, *arms, test=test)
        if self.accept("while") or self.accept("switch"):
            test = self._test()
            kind = "loop" if word == "while" else word
            return self._made(kind, start, self._statement(), test=test)
        if self.accept("for"):
            return self._for(start)
        if self.accept("do"):
            body = self._statement()
            self.expect("while")
            test = self._test()
            self.expect(";")
            return self._made("do", start, body, test=test)
        if self.accept("goto"):
            label = self.take().text
            self.expect(";")
            return Stmt("goto", self.since(start), label)
        if word in ("return", "break", "continue"):
            self.take()
            value = self._optional(";")
            return Stmt("jump", self.since(start), word, value)
        if word in ("asm", "__asm__", "__asm"):
            while self.peek().text != "(":
                self.take()
            self.group()
            code = self.opaque(start)
            self.expect(";")
            return self._made("expression", start, test=code)
        if word == "else":
            raise self.unexpected()
        whole = None if word == ";" else self.expression()
        if self.accept(";"):
            return self._made("expression", start, test=whole)
        if whole and whole.callee and self.peek().text != "}":
            # An iterator such as list_for_each(). It may do anything with its arguments.
            header = replace(self.opaque(start), text="iterator")
            return self._made("loop", start, self._statement(), test=header)
        raise self.unexpected()


def parse_function(parameters: Sequence[Token], body: Sequence[Token]) -> Stmt:
    """Parse a function's body. The parameters count as declared by it."""
    head = StatementParser(parameters)
    declared: list[Variable] = []
    while head.peek().text:
        if declared:
            head.expect(",")
        if not head.accept("..."):
            declared.append(variable := head.declarator(head.specifiers()))
            variable.parameter = True
            if not variable.name and variable.type.name != "void":
                raise Unreadable("a macro declares its parameters")
    parser = StatementParser(body, {variable.name: variable for variable in declared})
    try:
        block = parser.block()
    except RecursionError as error:
        raise Unreadable("it is nested too deeply") from error
    if parser.peek().text:
        raise parser.unexpected()
    block.declared = tuple(declared)
    return block
