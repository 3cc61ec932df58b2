"""What keeps a commit out of a tree: its conflicts, and the names that it counts on.

    parent   int limit = t->max;  n = head(t);
    commit   int limit = t->max;  n = head(t);  CHECK(n < limit);
    tree     n = head(t);

This merges cleanly and cannot compile. The compiler has the last word on a pick. But the text
tells most such cases in no time, and also which of upstream's lines the tree is without.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.csource.items import name_at
from freeze_tool.csource.statements import statements
from freeze_tool.glue.symbols import line_of_use
from freeze_tool.kbuild.diagnostics import quoted_names
from freeze_tool.merge.outline import code, outline
from freeze_tool.merge.verdicts import Verdict
from freeze_tool.pick.commits import CommitChange
from freeze_tool.pick.edits import Line, lines_of, names_in
from freeze_tool.pick.place import Part, Placed, applied
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, is_c, split_lines, tidy
from freeze_tool.vendored.resolutions import Conflict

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
    """Where the statements stand, in the terms of `Line.where`."""
    upstream: frozenset[str] = frozenset()
    """The code of statements, as the commit expects them."""
    tree: frozenset[str] = frozenset()
    """What the tree has in their place."""
    needs: str = ""
    """A name or a file that the tree lacks."""
    is_local: bool = False
    """That name is a variable of the function in `where`."""
    is_dependence: bool = False
    """The text merges, but the commit's edit depends on a difference of the tree's."""
    place: str = ""
    """The definition of the commit's edit."""


@lru_cache(maxsize=512)
def _declared(text: str) -> frozenset[str]:
    masked = lexer.mask(text)
    names = {*_DECLARED.findall(masked), *(macro.name for macro in groups.definitions(text))}
    for body in _ENUMERATION.findall(masked):
        names.update(re.findall(r"(?:^|,)\s*(\w+)", body))
    return frozenset(names - _STATEMENTS)


def _having(files: Tree, name: str) -> list[str]:
    return [text for text in files.values() if name in lexer.names(text)]


def _codes(path: str, text: str) -> frozenset[str]:
    found = code(statements(text)) if is_c(path) else text.split("\n")
    return frozenset(each for each in found if names_in(each))


def _definition(files: Tree, path: str, name: str) -> str:
    side = outline(files.get(path, ""))
    return "".join(side.text_of(d.start, d.end) for d in side.definitions if d.name == name)


def _about(finding: Finding, upstream: Collection[Line], tree: Collection[Line]) -> Obstacle:
    where = frozenset(line.where for line in (*upstream, *tree))
    theirs, ours = (frozenset(line.code for line in side) for side in (upstream, tree))
    return Obstacle(finding, where, theirs, ours)


def _missing(name: str, part: Part, result: Tree, *within: str) -> Obstacle:
    path = part.went_to[0].path
    message = f"the commit uses {name}, which the tree does not have"
    finding = Finding("prerequisite", message, path, line_of_use(result.get(path, ""), name, 1))
    return Obstacle(finding, frozenset(within), needs=name, is_local=bool(within), place=part.where)


def _lacking(part: Part, change: CommitChange, copy: Tree, result: Tree) -> Iterator[Obstacle]:
    """Names that a part brings into use, and that upstream declared before the commit."""
    to = part.went_to[0]
    theirs = _definition(change.old, part.path, part.where)
    plain = lexer.names(_MEMBER.sub("", part.new))
    for name in sorted(lexer.names(part.new) - lexer.names(part.old) - _STATEMENTS):
        is_local = name in plain and name in _declared(theirs)
        ours = _definition(result, to.path, to.name) if is_local else ""
        if ours and name not in _declared(ours):
            if name not in lexer.names(_definition(copy, to.path, to.name)):
                yield _missing(name, part, result, part.where)
        elif not _having(copy, name):
            declaring = [text for text in _having(change.old, name) if name in _declared(text)]
            if declaring and not any(name in _declared(text) for text in _having(result, name)):
                yield _missing(name, part, result)
    for directive in includes.directives(part.new):
        header = includes.target(to.path, directive.argument)
        if header in change.new and header not in result:
            message = f"the commit includes {directive.argument}, which the tree does not have"
            finding = Finding("prerequisite", message, to.path)
            yield Obstacle(finding, frozenset(), needs=header)


def _stranded(part: Part, change: CommitChange, result: Tree) -> Iterator[Obstacle]:
    """Names that a part does away with, and that the tree has more uses for than upstream had."""
    for name in sorted(_declared(part.old) - lexer.names(part.new)):
        users = [] if _having(change.new, name) else _having(result, name)
        if users and not any(name in _declared(text) for text in users):
            path = next(path for path, text in result.items() if text == users[0])
            message = f"the commit removes {name}, which the tree still uses"
            finding = Finding("prerequisite", message, path, line_of_use(users[0], name, 1))
            uses = [line for line in lines_of({path: users[0]}) if name in names_in(line.code)]
            yield _about(finding, [], uses)


def _name_at_line(text: str, line: int) -> str:
    return name_at(text, len("".join(split_lines(text)[:line])) - 1) if line else ""


def _absent(conflict: Conflict, change: CommitChange, copy: Tree) -> str:
    """Name the definition or the file of a conflict, if upstream had it and the tree does not."""
    name = conflict.where
    if name and _having(change.old, name) and not _having(copy, name):
        return name
    return conflict.path if conflict.path in change.old.keys() - copy.keys() else ""


def _of_conflict(conflict: Conflict, change: CommitChange, copy: Tree) -> Obstacle:
    path = conflict.path
    names = {conflict.where, path}
    if is_c(path):
        # Between definitions, it is their neighbours that are in the way.
        names.update(d.name for d in outline(conflict.base + conflict.kernel).definitions)
        names.add(_name_at_line(copy.get(path, ""), conflict.line))
    where = frozenset(filter(None, names))
    if meetings := conflict.meetings:
        # The statements in the way are those of the tree's edit, which may be far off.
        theirs = _codes(path, "".join(tidy(each.right.old.text) for each in meetings))
        ours = _codes(path, "".join(tidy(each.right.new.text) for each in meetings))
        where |= {each.name for each in meetings}
        return Obstacle(
            conflict.finding(), where, theirs, ours, is_dependence=True, place=conflict.where
        )
    theirs, ours = _codes(path, conflict.base), _codes(path, conflict.kernel)
    needs = _absent(conflict, change, copy)
    return Obstacle(conflict.finding(), where, theirs, ours, needs, place=conflict.where)


def obstacles(change: CommitChange, placed: Placed, copy: Tree) -> list[Obstacle]:
    if placed.conflicts:
        return [_of_conflict(conflict, change, copy) for conflict in placed.conflicts]
    result = applied(copy, placed.files)
    by_message: dict[str, Obstacle] = {}
    for part in placed.parts:
        if part.verdict == Verdict.MERGES and not part.comment_only and is_c(part.path):
            for each in (*_lacking(part, change, copy, result), *_stranded(part, change, result)):
                by_message.setdefault(each.finding.message, each)
    return list(by_message.values())


def from_compiler(finding: Finding, change: CommitChange, result: Tree) -> Obstacle:
    """Suspect the definition that does not compile, and those that the error names."""
    quoted = quoted_names(finding.message)
    names = {*quoted, _name_at_line(result.get(finding.path, ""), finding.line)}

    def statements_of(files: Tree) -> set[Line]:
        having = {
            path: text for path, text in files.items() if not names.isdisjoint(lexer.names(text))
        }
        return {line for line in lines_of(having) if line.where in names}

    theirs, ours = statements_of(change.new), statements_of(result)
    differing = theirs ^ ours
    # In a long function, the statements with a name from the error are the likeliest.
    suspects = {line for line in differing if names_in(line.code) & quoted} or differing
    return _about(finding, theirs & suspects, ours & suspects)
