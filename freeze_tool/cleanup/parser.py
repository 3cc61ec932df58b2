"""Parse a file's functions as they are written, before preprocessing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from freeze_tool.cleanup.nodes import UNKNOWN, CType, Expr, Scope, Stmt, Unreadable, Variable
from freeze_tool.csource import items, lexer
from freeze_tool.csource.lexer import Token
from freeze_tool.csource.tokens import closing, parser_tokens

# Step through tokens, and parse C's types and declarators.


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


# Parse C expressions as they are written, before preprocessing.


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


# Parse a function's statements, and resolve each name to its declaration.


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


@dataclass(frozen=True)
class Function:
    source: str
    """The whole file."""
    name: str
    parameters: tuple[int, int] | None
    """What lies between their brackets. None if an `#if` chooses among several heads."""
    start: int
    end: int
    """Of the body, braces included."""

    def parse(self) -> Stmt:
        if not self.parameters:
            raise Unreadable("its parameters are not plain")
        head = parser_tokens(self.source, *self.parameters)
        return parse_function(head, parser_tokens(self.source, self.start, self.end))


def _parameters(text: str, item: items.Item, body: int) -> tuple[int, int] | None:
    head = parser_tokens(text, item.code_start, body)
    words = [token.text for token in head]
    # From the end: a macro with no semicolon may stand above the function, in the same item.
    for at in reversed(range(len(head))):
        if head[at].kind == "directive" and words.count(item.name) > 1:
            break
        if words[at : at + 2] == [item.name, "("] and (length := closing(words[at + 1 :])):
            return head[at + 1].end, head[at + 1 + length].start
    return None


def _function(text: str, item: items.Item) -> Function:
    masked = lexer.mask(text)
    start = masked.index("{", item.code_start)
    end = masked.rindex("}", start, item.end) + 1
    return Function(text, item.name, _parameters(text, item, start), start, end)


def functions(text: str) -> list[Function]:
    return [_function(text, item) for item in items.items(text) if item.kind == "function"]


def function_names(text: str) -> set[str]:
    return {item.name for item in items.items(text) if item.kind == "function"}


def function_at(text: str, offset: int) -> Function | None:
    """Find the function whose body holds the character at an offset."""
    item = items.enclosing(text, offset)
    found = _function(text, item) if item and item.kind == "function" else None
    return found if found and found.start < offset < found.end else None


def conditions_at(text: str, offset: int) -> list[lexer.Directive]:
    """List the arm of each #if that a place lies in, apart from a header's include guard.

    Unlike `groups.parse`, it takes a file whose conditionals do not balance.
    """
    found: list[lexer.Directive] = []
    directives = lexer.directives(text)
    for directive in directives:
        if directive.start >= offset:
            break
        if directive.keyword.startswith(("el", "endif")):
            del found[-1:]
        if directive.keyword.startswith(("if", "el")):
            found.append(directive)
    if found and found[0] is directives[0] and directives[0].keyword == "ifndef":
        guard = [(d.keyword, d.argument) for d in directives[1:2]]
        if guard == [("define", directives[0].argument)]:
            return found[1:]
    return found
