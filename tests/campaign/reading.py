"""The campaign's own reader of C. It imports nothing of freeze, whose faults it must not share."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_TOKEN = re.compile(
    rf"(?P<comment>/\*.*?\*/|//[^\n]*)"
    rf"|(?P<directive>^[ \t]*#(?:\\\n|/\*.*?\*/|{_STRING}|[^\n])*)"
    rf"|{_STRING}|\w+|->|<<|>>|[-+*/&|^<>=!]=|&&|\|\||\+\+|--|[^\s\\]",
    re.DOTALL | re.MULTILINE,
)


@dataclass
class Statement:
    """The tokens up to a `;` or a brace, or one directive."""

    words: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]

    @property
    def start(self):
        return self.spans[0][0]

    @property
    def end(self):
        return self.spans[-1][1]


@dataclass
class Definition:
    """All that one file defines under one name: the branches of an `#if` count as one."""

    path: str
    name: str
    kind: str
    """One of function, macro, type and other."""
    statements: list[Statement] = field(default_factory=list)

    @cached_property
    def code(self):
        return [statement.words for statement in self.statements]

    @cached_property
    def words(self):
        return {word for statement in self.statements for word in statement.words}


def _statement(tokens):
    return Statement(tuple(word for word, _ in tokens), tuple(span for _, span in tokens))


def statements(text):
    pending, depth = [], 0
    for match in _TOKEN.finditer(text):
        if match["directive"]:
            sign = text.index("#", match.start())
            rest = _TOKEN.finditer(text, sign + 1, match.end())
            tokens = [(m[0], m.span()) for m in rest if not m["comment"]]
            yield _statement([("#", (sign, sign + 1)), *tokens])
        elif not match["comment"]:
            pending.append((match[0], match.span()))
            depth = max(0, depth + (match[0] == "(") - (match[0] == ")"))
            if match[0] in ("{", "}", ";") and not depth:
                yield _statement(pending)
                pending = []


def _name_and_kind(parts):
    head = " ".join(parts[0].words)
    head = re.sub(r"__attribute__ \( \(.*?\) \)", "", head)
    if head.endswith(") {") and "=" not in head:
        while (shorter := re.sub(r"\([^()]*\)", "@", head)) != head:
            head = shorter
        return re.findall(r"(\w+) @", head)[-1], "function"
    if head.endswith("{") and "=" not in head:
        names = re.findall(r"\w+", " ".join(parts[-1].words)) or re.findall(r"\w+", head)
        return names[-1], "type"
    return "", "other"


@lru_cache(maxsize=512)
def _read(path, text):
    found = {}

    def add(name, kind, parts):
        found.setdefault(name, Definition(path, name, kind)).statements += parts

    parts, depth, depths = [], 0, []
    for statement in statements(text):
        words = statement.words
        if words[0] == "#":
            keyword = "".join(words[1:2])
            if keyword.startswith("if"):
                depths.append(depth)
            elif keyword.startswith("el"):
                depth = depths[-1]
            elif keyword == "endif":
                depths.pop()
            if parts:
                parts.append(statement)
            elif keyword == "define":
                add(words[2], "macro", [statement])
            else:
                add("", "other", [statement])
            continue
        parts.append(statement)
        depth += (words[-1] == "{") - (words[-1] == "}")
        if depth == 0 and (words[-1] == ";" or parts[0].words[-2:] == (")", "{")):
            add(*_name_and_kind(parts), parts)
            parts = []
    assert not parts, f"the campaign cannot read {path} from offset {parts[0].start}"
    return list(found.values())


def definitions(files):
    """By path and name. What has no name of interest, such as prototypes, is under ""."""
    sources = (path for path in sorted(files) if path.endswith((".c", ".h")))
    return {(path, d.name): d for path in sources for d in _read(path, files[path])}
