"""Simplify the condition of one `#if`, given what is known of some macros."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from freeze_tool.csource import expression, lexer
from freeze_tool.csource.expression import Node, NotAnExpression, Word
from freeze_tool.support import limits

_MOST_WORDS = 10_000


@dataclass(frozen=True)
class Macro:
    defined: bool
    body: str | None = None
    """What it expands to. None if that is not known."""


UNDEFINED = Macro(defined=False)
Macros = Mapping[str, Macro]


@dataclass(frozen=True)
class Simplified:
    truth: bool | None
    text: str
    """What is left of the condition, while `truth` is None."""
    used: frozenset[str] = frozenset()
    """The known macros that it depended on. With none, it is left alone."""


def _split(text: str) -> tuple[list[Word], str]:
    words, lead = [], ""
    for token in lexer.lex(text):
        if token.kind in ("space", "comment"):
            lead += token.text
        else:
            words.append(Word(token.kind, token.text, lead))
            lead = ""
    return words, lead


def _join(words: Sequence[Word]) -> str:
    text, last = "", ""
    for word in words:
        glued = last and not word.lead and lexer.words(last + word.text) != [last, word.text]
        text += (" " if glued else word.lead) + word.text
        last = word.text
    return text


def _led(words: Sequence[Word], lead: str) -> list[Word]:
    return [words[0]._replace(lead=lead), *words[1:]] if words else []


def _substitute(
    words: Sequence[Word], macros: Macros, used: set[str], open_macros: tuple[str, ...] = ()
) -> list[Word]:
    """Put in each known macro's tokens, as the preprocessor does before it parses."""
    if len(open_macros) > limits.NESTING:
        raise expression.TooDeep
    result: list[Word] = []
    at = 0
    while at < len(words):
        word, length = words[at], 1
        name, new = word.text, None
        macro = macros.get(name) if word.kind == "name" else None
        if name == "defined":
            length = expression.defined_length(words, at)
            name = words[at + length // 2].text
            if name in macros:
                new = [Word("number", str(int(macros[name].defined)))]
        elif macro and macro.body is not None and name not in open_macros:
            new = _substitute(_split(macro.body)[0], macros, used, (*open_macros, name))
        elif word.kind == "name" and at + 1 < len(words) and words[at + 1].text == "(":
            # The macro may paste or quote its arguments, so they stay as they are.
            length = expression.closing(words, at + 1) + 1 - at
        elif macro and (not macro.defined or name in open_macros):
            new = [Word("number", "0")]
        if new is not None:
            used.add(name)
        result += words[at : at + length] if new is None else _led(new, word.lead)
        if len(result) > _MOST_WORDS:
            raise expression.TooDeep
        at += length
    return result


def _is_boolean(node: Node) -> bool:
    if node.kind == "group":
        return _is_boolean(node.operands[0])
    return node.kind == "defined" or node.op in ("!", "&&", "||", *expression.COMPARISONS)


def _in_place_of(old: Node, new: Node) -> Node:
    return expression.parse(_led(new.flatten(), old.flatten()[0].lead))


def _prune(node: Node, *, as_truth: bool) -> Node:
    """Drop the known parts. Unless `as_truth`, the value is used and must stay the same."""
    logical = node.kind == "binary" and node.op in ("&&", "||")
    if logical and (known := expression.truth(node)) is not None:
        return _in_place_of(node, Node("atom", (Word("number", str(int(known))),)))
    if logical:
        unknown = [side for side in node.operands if expression.truth(side) is None]
        if len(unknown) == 1:
            rest = _prune(unknown[0], as_truth=True)
            if as_truth or _is_boolean(rest):
                return _in_place_of(node, rest)
    if node.kind == "choice" and as_truth:
        test, yes, no = node.operands
        if (known := expression.truth(test)) is not None:
            return _in_place_of(node, _prune(yes if known else no, as_truth=True))
    tested = logical or node.op == "!" or (node.kind == "group" and as_truth)
    operands = tuple(
        _prune(operand, as_truth=tested or (node.kind == "choice" and index == 0))
        for index, operand in enumerate(node.operands)
    )
    shrank = node.kind == "group" and operands != node.operands
    if shrank and operands[0].kind in ("group", "defined"):
        return _in_place_of(node, operands[0])
    return replace(node, operands=operands)


def simplify(text: str, macros: Macros, loose: Collection[str] = ()) -> Simplified:
    """Simplify what follows `#if`, keeping the layout and comments of what remains.

    An unknown macro is taken to be one operand, unless it is in `loose`.
    """
    words, tail = _split(text)
    if len(words) != len(lexer.words(lexer.logical(text))):  # a token is split over two lines
        words, tail = _split(lexer.logical(text))
    used: set[str] = set()
    try:
        words = _substitute(words, macros, used)
    except NotAnExpression:
        return Simplified(None, text)
    if not used:
        return Simplified(None, text)
    try:
        node = expression.parse(words)
    except NotAnExpression:
        node = None
    if node and not any(word.text in loose for word in words):
        if (known := expression.truth(node)) is not None:
            return Simplified(known, "", frozenset(used))
        words = _prune(node, as_truth=True).flatten()
    if words and not words[0].lead and words[0].text != "(":
        words = _led(words, " ")
    return Simplified(None, _join(words) + tail, frozenset(used))
