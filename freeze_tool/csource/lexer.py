"""Cut C into tokens, losing no byte and seeing inactive branches too."""

import re
from functools import lru_cache
from typing import NamedTuple

from freeze_tool.support.text import encode

# No group is possessive: before Python 3.11.5 those give wrong matches.
_SPLICE = r"\\[ \t]*\r?\n"
_JOIN = rf"(?:{_SPLICE})*"
_COMMENT = (
    rf"/{_JOIN}(?:\*(?:[^*]++|\*(?!{_JOIN}/))*(?:\*{_JOIN}/)?"
    rf"|/(?:[^\\\r\n]++|{_SPLICE}|\\|\r(?!\n))*)"
)
# As in gcc, a quote that is never closed runs to the end of its line.
_LITERAL = "|".join(
    rf"{quote}(?:[^{quote}\\\n]++|{_SPLICE}|\\{_JOIN}[^\n]?)*{quote}?" for quote in "\"'"
)
# gcc and clang read R"x(...)x" in GNU C too. Nothing in it is special, not even a new line.
_RAW = r'R"(?P<end>[^\s()\\]{0,16})\((?s:.*?)\)(?P=end)"'
_NAME = r"[A-Za-z_$\x80-\U0010ffff][\w$]*+"
_NUMBER = r"\.?[0-9](?:[eEpP][+-]|[\w.])*"
_PUNCT = r"\.\.\.|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||\#\#|[-+*/%&|^<>=!]=|."
_SPACE = rf"(?:[ \t\n\r\f\v]++|{_SPLICE})+"

_TOKEN = re.compile(
    rf"(?P<space>{_SPACE})|(?P<comment>{_COMMENT})|(?P<literal>(?:u8|[LuU])?(?:{_RAW}|{_LITERAL}))"
    rf"|(?P<name>{_NAME})|(?P<number>{_NUMBER})|(?P<punct>{_PUNCT})",
    re.DOTALL,
)
_WORD = re.compile(
    rf"{_SPACE}|{_COMMENT}|((?:u8|[LuU])?(?:{_LITERAL})|{_NAME}|{_NUMBER}|{_PUNCT})", re.DOTALL
)
_NOT_CODE = re.compile(f"{_COMMENT}|{_LITERAL}|{_SPLICE}")
# Several times slower, so it is kept for the rare text that has R" in it.
_NOT_CODE_OR_RAW = re.compile(rf"(?:(?<![\w$])|(?<=\b[LuU])|(?<=\bu8)){_RAW}|{_NOT_CODE.pattern}")
_SPLICES = re.compile(_SPLICE)
_DIRECTIVE = re.compile(r"\n[ \t\f\v\ufeff]*+(?:#|%:)[^\n]*+")
_KEYWORD = re.compile(r"[\s\ufeff]*(?:#|%:)\s*(\w*)(.*)", re.DOTALL)
_ONLY_WORDS = bytes(c if bytes([c]).isalnum() or c in b"_$" else 32 for c in range(256))
IDENTIFIER = re.compile(r"(?<![\w$])[A-Za-z_][\w$]*")


class Token(NamedTuple):
    kind: str
    """One of space, comment, literal, name, number and punct."""
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Directive(NamedTuple):
    keyword: str
    argument: str
    """What follows the keyword, on one line and without comments."""
    start: int
    end: int
    """Whole physical lines, the last newline included."""
    line: int


def lex(text: str) -> list[Token]:
    """Give every token, white space and comments included. Joined, they are `text` again."""
    return [Token(str(m.lastgroup), m[0], m.start()) for m in _TOKEN.finditer(text)]


def words(text: str) -> list[str]:
    """Give only the tokens that the compiler sees."""
    if 'R"' in text:
        return [token.text for token in lex(text) if token.kind not in ("space", "comment")]
    return list(filter(None, _WORD.findall(text)))


def _not_code(text: str) -> re.Pattern[str]:
    return _NOT_CODE_OR_RAW if 'R"' in text else _NOT_CODE


def comments(text: str) -> list[Token]:
    found = _not_code(text).finditer(text)
    return [Token("comment", m[0], m.start()) for m in found if m[0][0] == "/"]


def _blank(match: re.Match[str]) -> str:
    piece = match[0]
    if piece[0] in "/\\":
        return " " * len(piece)
    quote = '"' if piece[0] == "R" else piece[0]
    return quote.ljust(len(piece) - 1) + quote if len(piece) > 1 else quote


@lru_cache(maxsize=2048)
def mask(text: str) -> str:
    """Blank out comments, line splices and the inside of literals, and keep every offset.

    A pattern that matches here matches code, and each line is a logical line. Count physical
    lines in `text`.
    """
    return _not_code(text).sub(_blank, text)


@lru_cache(maxsize=2048)
def names(text: str) -> frozenset[str]:
    """Collect every identifier and number outside comments and literals."""
    return frozenset(encode(mask(text)).translate(_ONLY_WORDS).decode().split())


def logical(text: str) -> str:
    """Join continued lines, and turn each comment into a space."""
    return _not_code(text).sub(lambda m: " " if m[0][0] == "/" else m[0], _SPLICES.sub("", text))


@lru_cache(maxsize=1 << 14)
def _split_directive(text: str) -> tuple[str, str] | None:
    parts = _KEYWORD.match(logical(text) if "/" in text or "\\" in text else text)
    return (parts[1], parts[2].strip()) if parts else None


@lru_cache(maxsize=2048)
def directives(text: str) -> tuple[Directive, ...]:
    found = []
    line, counted = 1, 0
    for match in _DIRECTIVE.finditer("\n" + mask(text)):
        start, end = match.start(), min(match.end(), len(text))
        line += text.count("\n", counted, start)
        counted = start
        if parts := _split_directive(text[start:end]):
            found.append(Directive(*parts, start, end, line))
    return tuple(found)


def program(text: str) -> list[str]:
    """Give all that decides what `text` means: its tokens, and where each directive ends."""
    result: list[str] = []
    done = 0
    for directive in directives(text):
        result += words(text[done : directive.start])
        result += ["#", directive.keyword, *words(directive.argument)]
        # `#define f(x)` and `#define f (x)` have the same tokens.
        takes_arguments = directive.keyword == "define" and re.match(r"\w+\(", directive.argument)
        result.append("()\n" if takes_arguments else "\n")
        done = directive.end
    return result + words(text[done:])
