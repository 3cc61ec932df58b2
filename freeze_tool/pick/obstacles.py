"""What keeps a commit out of a tree: its conflicts, and the names that it counts on.

    parent   int limit = t->max;  n = head(t);
    commit   int limit = t->max;  n = head(t);  CHECK(n < limit);
    tree     n = head(t);

This merges cleanly and cannot compile. The compiler has the last word on a pick. But the text
tells most such cases in no time, and also which of upstream's lines the tree is without.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.csource.items import name_at
from freeze_tool.glue.symbols import line_of_use
from freeze_tool.merge.outline import outline
from freeze_tool.merge.verdicts import Verdict
from freeze_tool.pick.place import Change, Part, Placed, applied
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, is_c, split_lines

# A type or the end of a structure, then the name, then what can follow a declarator.
_DECLARED = re.compile(
    r"(?:\b(?!(?:return|else|goto|case|do|sizeof)\b)[A-Za-z_]\w*(?:\s*\*+\s*|\s+)|\}[ \t]*)"
    r"(?=([A-Za-z_]\w*)\s*[=;,:()\[])"
)
_ENUMERATION = re.compile(r"\benum\b[\w\s]*\{([^}]*)\}")
_MEMBER = re.compile(r"(?:\.|->)\s*\w+")
_STATEMENTS = frozenset(("if", "while", "for", "switch", "return", "sizeof", "else", "break"))


@dataclass(frozen=True)
class Obstacle:
    finding: Finding
    where: frozenset[str]
    """The definitions in which the two texts stand. Empty if that is not known."""
    upstream: str
    """Lines as the commit expects them."""
    tree: str
    """What the tree has in their place."""


@lru_cache(maxsize=512)
def _declared(text: str) -> frozenset[str]:
    masked = lexer.mask(text)
    names = {*_DECLARED.findall(masked), *(macro.name for macro in groups.definitions(text))}
    for body in _ENUMERATION.findall(masked):
        names.update(re.findall(r"(?:^|,)\s*(\w+)", body))
    return frozenset(names - _STATEMENTS)


def _having(files: Tree, name: str) -> list[str]:
    return [text for text in files.values() if name in text and name in lexer.names(text)]


def _lines_with(name: str, texts: Sequence[str]) -> list[str]:
    word = re.compile(rf"\b{re.escape(name)}\b")
    return [line for text in texts for line in split_lines(text) if word.search(line)]


def _definition(files: Tree, path: str, name: str) -> str:
    side = outline(files.get(path, ""))
    return "".join(side.text_of(d.start, d.end) for d in side.definitions if d.name == name)


def _missing(name: str, part: Part, result: Tree, declaring: Sequence[str]) -> Obstacle:
    path = part.went_to[0].path
    message = f"the commit uses {name}, which the tree does not have"
    finding = Finding("prerequisite", message, path, line_of_use(result.get(path, ""), name, 1))
    lines = _lines_with(name, declaring)
    declarations = [line for line in lines if name in _declared(line)] or lines
    return Obstacle(finding, frozenset(), "".join(declarations), "")


def _lacking(part: Part, change: Change, copy: Tree, result: Tree) -> Iterator[Obstacle]:
    """Names that a part brings into use, and that upstream declared before the commit."""
    to = part.went_to[0]
    theirs = _definition(change.old, part.path, part.where)
    ours = _definition(result, to.path, to.name)
    plain = lexer.names(_MEMBER.sub("", part.new))
    for name in sorted(lexer.names(part.new) - lexer.names(part.old) - _STATEMENTS):
        if name in plain and ours and name in _declared(theirs) - _declared(ours):
            if name not in lexer.names(_definition(copy, to.path, to.name)):
                yield _missing(name, part, result, [theirs])
        elif not _having(copy, name):
            declaring = [text for text in _having(change.old, name) if name in _declared(text)]
            if declaring and not any(name in _declared(text) for text in _having(result, name)):
                yield _missing(name, part, result, declaring)
    for directive in includes.directives(part.new):
        header = includes.target(to.path, directive.argument)
        if header in change.new and header not in result:
            message = f"the commit includes {directive.argument}, which the tree does not have"
            finding = Finding("prerequisite", message, to.path)
            yield Obstacle(finding, frozenset(), change.new[header], "")


def _stranded(part: Part, change: Change, result: Tree) -> Iterator[Obstacle]:
    """Names that a part does away with, and that the tree has more uses for than upstream had."""
    for name in sorted(_declared(part.old) - lexer.names(part.new)):
        users = [] if _having(change.new, name) else _having(result, name)
        if users and not any(name in _declared(text) for text in users):
            path = next(path for path, text in result.items() if text == users[0])
            message = f"the commit removes {name}, which the tree still uses"
            finding = Finding("prerequisite", message, path, line_of_use(users[0], name, 1))
            yield Obstacle(finding, frozenset(), "", "".join(_lines_with(name, users)))


def _name_at_line(text: str, line: int) -> str:
    return name_at(text, len("".join(split_lines(text)[:line])) - 1) if line else ""


def obstacles(change: Change, placed: Placed, copy: Tree) -> list[Obstacle]:
    if placed.conflicts:
        found = []
        for conflict in placed.conflicts:
            names = conflict.where, _name_at_line(copy.get(conflict.path, ""), conflict.line)
            # Between definitions, it is their neighbours that are in the way.
            beside = (d.name for d in outline(conflict.base + conflict.kernel).definitions)
            where = frozenset(filter(None, [*names, *beside]))
            upstream, tree = conflict.base, conflict.kernel
            if conflict.meetings:
                # The lines in the way are those of the tree's edit, which may be far off.
                upstream = "\n".join(each.right.old.text for each in conflict.meetings)
                tree = "\n".join(each.right.new.text for each in conflict.meetings)
                where |= {each.name for each in conflict.meetings}
            found.append(Obstacle(conflict.finding(), where, upstream, tree))
        return found
    result = applied(copy, placed.files)
    by_message: dict[str, Obstacle] = {}
    for part in placed.parts:
        if part.verdict == Verdict.MERGES and not part.comment_only and is_c(part.path):
            for each in (*_lacking(part, change, copy, result), *_stranded(part, change, result)):
                by_message.setdefault(each.finding.message, each)
    return list(by_message.values())


def from_compiler(finding: Finding, change: Change, result: Tree) -> Obstacle:
    """Suspect the definition that does not compile, and those that the error names."""
    quoted = re.findall(r"['‘](\w+)['’]", finding.message)  # noqa: RUF001 (gcc's quotes)
    names = {*quoted, _name_at_line(result.get(finding.path, ""), finding.line)}
    upstream, tree = (
        "".join(
            _definition(files, path, name)
            for name in sorted(filter(None, names))
            for path in files
            if name in files[path]
        )
        for files in (change.new, result)
    )
    # In a long function, the lines with a name from the error are the likeliest.
    theirs, ours = (
        "".join(line for name in quoted for line in _lines_with(name, [text]))
        for text in (upstream, tree)
    )
    if theirs.split() != ours.split():
        upstream, tree = theirs, ours
    return Obstacle(finding, frozenset(names - {""}), upstream, tree)
