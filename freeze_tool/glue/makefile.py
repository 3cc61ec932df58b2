"""Read the lists of objects in a library's makefiles, and edit them a word at a time.

    obj-$(CONFIG_LIB) += lib.o                  names a module, as lib-y gives it parts
    lib-y := main.o $(addprefix src/,a.o b.o)   names main.c, src/a.c and src/b.c
    lib-$(CONFIG_FAST) += $(FAST:.c=.o)         makes FAST a list of objects too
    FAST := fast.c                              names fast.c
    SLOW := src/b.o                             is no such list, as nothing links it

make is not run, because the edit is part of the patch and every machine must make the same one.
Every branch of an `ifdef` is read. Whether kbuild then builds the result is for the judge to say.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from freeze_tool.recipe.schema import matches
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import Tree, line_at, splice

_NAMES = ("Makefile*", "Kbuild*", "*.mk")
_LEFTOVERS = ("*.orig", "*.rej", "*.bak", "*~")
_LINKED_BY_KBUILD = ("obj", "lib")

_STATEMENT = re.compile(r"(?:.*\\\n)*.*\n?")
_COMMENT = re.compile(r"(?<!\\)#(?:.*\\\n)*.*")
_ASSIGNMENT = re.compile(r"\s*(?:(?:export|override)\s+)?([^\s:=]+?)\s*(:{0,2}=|[+?]=)")
_CONDITIONAL = re.compile(r"\s*(ifn?eq|ifn?def|else|endif)\b")
_VARIABLE = r"\$[({][^\s(){}]*[)}]"
_TOKEN = re.compile(
    rf"(?P<word>(?:{_VARIABLE}|[^\s\\,(){{}}$])+)|\$?[({{](?P<function>[\w-]*)|(?P<close>[)}}])"
)
_FILE_NAME = re.compile(rf"(?:{_VARIABLE}/?)*(?P<stem>[\w./+-]+?)(?:\.[oc])?")
# The arguments of these functions say what to look for, and are not themselves in the list.
_SEARCHES = ("wildcard", "shell", "filter", "filter-out", "findstring")


def is_makefile(path: str) -> bool:
    name = posixpath.basename(path)
    return matches(name, _NAMES) and not matches(name, _LEFTOVERS)


def _family(variable: str) -> str:
    """Give the name that `lib-y`, `lib-objs` and `lib-$(CONFIG_X)` have in common."""
    return re.sub(r"-(?:y|m|objs|\$.*)?$", "", variable)


@dataclass(frozen=True)
class Assignment:
    makefile: str
    variable: str
    operator: str
    branch: tuple[int, ...]
    """Where each `ifdef` or `else` around it starts."""
    start: int
    value_start: int
    value: str
    """With blanks in place of a comment."""

    @property
    def family(self) -> str:
        return _family(self.variable)

    @property
    def end(self) -> int:
        return self.value_start + len(self.value)

    @property
    def has_wildcard(self) -> bool:
        return bool(re.search(r"\$[({](?:wildcard|shell)\s", self.value))

    def words(self) -> Iterator[re.Match[str]]:
        functions: list[str] = []
        for token in _TOKEN.finditer(self.value):
            if token["close"]:
                del functions[-1:]
            elif not token["word"]:
                functions.append(token["function"])
            elif not any(name in _SEARCHES for name in functions):
                yield token


@dataclass(frozen=True)
class ListedSource:
    """A word of a list that names a source file."""

    source: str
    assignment: Assignment
    start: int
    word: str
    stem: str
    """The part of the word that is the end of the source's path, without `.c`."""

    @property
    def end(self) -> int:
        return self.start + len(self.word)

    def word_for(self, source: str) -> str:
        """Spell another source as this word spells its own."""
        implied_folder = self.source.removesuffix(f"{self.stem}.c")
        stem = posixpath.relpath(source.removesuffix(".c"), implied_folder)
        suffix = self.word[-2:] if self.word.endswith((".o", ".c")) else ""
        return self.word.removesuffix(self.stem + suffix) + stem + suffix


def _assignments(path: str, text: str) -> Iterator[Assignment]:
    code = _COMMENT.sub(lambda comment: " " * len(comment[0]), text)
    branch: list[int] = []
    for statement in _STATEMENT.finditer(code):
        start = statement.start()
        if conditional := _CONDITIONAL.match(statement[0]):
            if conditional[1] in ("else", "endif"):
                del branch[-1:]
            if conditional[1] != "endif":
                branch.append(start)
        elif head := _ASSIGNMENT.match(statement[0]):
            value = statement[0][head.end() :]
            yield Assignment(path, head[1], head[2], (*branch,), start, start + head.end(), value)


class Lists:
    """The assignments through which a library's objects are linked."""

    def __init__(self, files: Tree, modules: Collection[str]) -> None:
        """`files` are the makefiles and the sources, and `modules` the recipe's names."""
        self._sources = [path for path in files if path.endswith(".c")]
        self._modules = modules
        self._all = [
            assignment
            for path in sorted(filter(is_makefile, files))
            for assignment in _assignments(path, files[path])
        ]
        for assignment in self._all:
            if assignment.family in modules:
                _refuse_swallowed_line(assignment, files[assignment.makefile])
        self.assignments = self.reached_from([*_LINKED_BY_KBUILD, *modules])
        self.entries = [entry for each in self.assignments for entry in self._entries(each)]

    def reached_from(self, families: Iterable[str]) -> list[Assignment]:
        """Find the assignments to these lists, to the variables in them, and to modules' parts."""
        pending, seen = list(families), set()
        while pending:
            family = pending.pop()
            if family in seen:
                continue
            seen.add(family)
            for assignment in (each for each in self._all if each.family == family):
                # $(obj) is the output folder, and not the list obj-y.
                used = re.findall(r"\$[({](?!obj\b)([\w-]+)", assignment.value)
                pending += map(_family, used)
                if family in _LINKED_BY_KBUILD:
                    pending += re.findall(r"([\w-]+)\.o\b", assignment.value)
        return [assignment for assignment in self._all if assignment.family in seen]

    def links(self, module: str) -> bool:
        """Say whether some list has the module's own object."""
        words = (word[0] for assignment in self.assignments for word in assignment.words())
        return f"{module}.o" in words

    @property
    def have_wildcard(self) -> bool:
        return any(assignment.has_wildcard for assignment in self.assignments)

    def _source_named(self, stem: str, assignment: Assignment) -> str | None:
        exact = posixpath.join(posixpath.dirname(assignment.makefile), f"{stem}.c")
        if exact in self._sources:
            return exact
        # The module lib.o is not the source src/lib.c.
        has_parts = stem in self._modules or any(each.family == stem for each in self._all)
        if has_parts and assignment.family in _LINKED_BY_KBUILD:
            return None
        found = [path for path in self._sources if path.endswith(f"/{stem}.c")]
        return found[0] if len(found) == 1 else None

    def _entries(self, assignment: Assignment) -> Iterator[ListedSource]:
        for word in assignment.words():
            if name := _FILE_NAME.fullmatch(word[0]):
                stem = re.sub(r"^(?:\.\.?/)+", "", name["stem"])
                if source := self._source_named(stem, assignment):
                    start = assignment.value_start + word.start()
                    yield ListedSource(source, assignment, start, word[0], stem)


def _refuse_swallowed_line(assignment: Assignment, text: str) -> None:
    """Stop at a line that was appended below a list whose last line ends in a backslash."""
    if swallowed := re.search(r"\\\n[ \t]*([^\s$]\S*[ \t]*[:+?]?=|\S+ :\s)", assignment.value):
        line = line_at(text, assignment.value_start + swallowed.start(1))
        problem = f"a backslash makes this line part of the list {assignment.variable}"
        raise SourceError(problem, line, assignment.makefile, "Put a blank line above it.")


def _around(text: str, entry: ListedSource) -> tuple[str, str]:
    """Give what stands before and after the word on its line."""
    line_start = text.rfind("\n", 0, entry.start) + 1
    return text[line_start : entry.start], text[entry.end :].partition("\n")[0]


def _is_whole_addition(entry: ListedSource) -> bool:
    """Say whether the entry is all of a line such as `lib-y += a.o`."""
    return entry.assignment.operator == "+=" and entry.assignment.value.strip() == entry.word


def with_source(text: str, neighbour: ListedSource, source: str, *, after: bool) -> str:
    """Name a source before or after its neighbour, laid out as that is."""
    word, assignment = neighbour.word_for(source), neighbour.assignment
    if _is_whole_addition(neighbour):
        at = assignment.end if after else assignment.start
        return splice(text, [(at, at, f"{text[assignment.start : neighbour.start]}{word}\n")])
    left, right = _around(text, neighbour)
    gap = " "
    if not left.strip() and re.fullmatch(r"[\s)]*(\\|#.*)?", right):
        line_end = right if right.strip() == "\\" else " \\"
        gap = f"{line_end}\n{left}"
    if after:
        return splice(text, [(neighbour.end, neighbour.end, gap + word)])
    return splice(text, [(neighbour.start, neighbour.start, word + gap)])


def without(text: str, entry: ListedSource) -> str:
    """Take a word out of its list, with its line if that holds nothing else."""
    assignment = entry.assignment
    left, right = _around(text, entry)
    start, end = entry.start, entry.end
    if _is_whole_addition(entry):
        comment = text[end : assignment.end].lstrip()
        return splice(text, [(assignment.start, assignment.end, comment)])
    if not left.strip() and right.strip() == "\\":
        start, end = start - len(left), end + len(right) + 1
    elif left.strip()[-1:] in ("", ",") and re.match(r"[ \t]+[^\s#)]", right):
        end += len(right) - len(right.lstrip())
    else:
        # If the word is on the list's last line, the backslash before it goes too.
        start = len(text[:start].rstrip(" \t\n\\"))
    return splice(text, [(start, end, "")])
