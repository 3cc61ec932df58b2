"""Infer the rules that turned upstream's files into the tree's.

    upstream                    tree
    #include <string.h>         #include <linux/string.h>       an [[include]] rule
    #ifdef LIB_TRACE                                            a [[resolve]] rule
        trace(p);
    #endif
    use(p);                     if (p) use(p);                  the kernel's own change

A rule also edits every later release, so it reaches no further than the tree follows it. A macro
that the tree still tests gets none, and a header that it still includes elsewhere gets one for
single files. What no rule explains is merged as the kernel's own change, which is always safe.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial

from freeze_tool.csource import groups, includes, lexer, strip
from freeze_tool.csource.condition import UNDEFINED, Macro, Macros
from freeze_tool.passes import rewrites
from freeze_tool.passes.document import Document, TextChange
from freeze_tool.passes.leftovers import FROM_KBUILD
from freeze_tool.recipe.schema import (
    Comment,
    Fallthrough,
    Include,
    Licence,
    Recipe,
    Redefine,
    Rename,
    Resolve,
    Rule,
    Varying,
    matches,
)
from freeze_tool.support import linediff
from freeze_tool.support.text import Tree, splice

_SPDX = re.compile(r"(?://|/\*)\s*SPDX-License-Identifier:\s*(.*?)\s*(?:\*/)?\n")
_HEADER = re.compile(r'<[\w./+-]+>|"[\w./+-]+"')
_NEW_NAME = re.compile(r"(?:struct |union |enum )?[A-Za-z_]\w*", re.ASCII)
_OPENER = re.compile(r"/\*[*!]*")
_LICENCES = ("GPL", "General Public", "BSD", "MIT", "Apache", "public domain", "Redistribution")


@lru_cache(maxsize=256)
def _lines_of(text: str) -> list[str]:
    """Give the lines that are not blank, without regard to their spacing."""
    return ["".join(line.split()) for line in text.split("\n") if line.strip()]


def distance(one: str, other: str) -> int:
    """Count the lines that only one of two texts has."""
    lines = Counter(_lines_of(one))
    lines.subtract(_lines_of(other))
    return sum(map(abs, lines.values()))


def _edited(text: str, changes: Iterable[TextChange]) -> str:
    return splice(text, [change[:3] for change in changes])


def _tested(texts: Iterable[str]) -> set[str]:
    directives = (directive for text in texts for directive in lexer.directives(text))
    return {name for directive in directives for name in groups.tested(directive)}


def _headers(text: str) -> list[str]:
    return [directive.argument for directive in includes.directives(text)]


@dataclass
class _Sides:
    """The tree's C files, and upstream's as the rules so far leave them, by the same paths."""

    ours: Tree
    theirs: Tree

    @cached_property
    def our_names(self) -> set[str]:
        return {name for text in self.ours.values() for name in lexer.names(text)}

    @cached_property
    def used_in_their_code(self) -> set[str]:
        """The names that upstream has outside its directives."""
        found: set[str] = set()
        for text in self.theirs.values():
            code = splice(text, [(each.start, each.end, "") for each in lexer.directives(text)])
            found.update(lexer.names(code))
        return found

    @cached_property
    def our_macros(self) -> list[groups.MacroDefinition]:
        return [macro for text in self.ours.values() for macro in groups.definitions(text)]

    def distance(self, theirs: Tree) -> int:
        return sum(distance(text, self.ours[path]) for path, text in theirs.items())

    def take_if_closer(self, edit: Callable[[str, str], Iterable[TextChange]]) -> bool:
        """Run a pass on upstream's files, and keep the result if it is more like the tree's."""
        edited = {path: _edited(text, edit(path, text)) for path, text in self.theirs.items()}
        is_closer = self.distance(edited) < self.distance(self.theirs)
        if is_closer:
            self.theirs = edited
        return is_closer

    def edited_lines(self) -> Iterator[tuple[str, str]]:
        """Yield each line of upstream's that the tree has replaced, one for one."""
        for path, text in self.theirs.items():
            old, new = text.split("\n"), self.ours[path].split("\n")
            for a, b, c, d in linediff.hunks(old, new):
                if b - a == d - c:
                    yield from zip(old[a:b], new[c:d], strict=True)


def _redefinitions(sides: _Sides) -> Iterator[Rule]:
    """Find each `#ifndef` block that chose among definitions, where the tree has one of its own."""
    theirs = [macro for text in sides.theirs.values() for macro in groups.definitions(text)]
    times = Counter(macro.name for macro in sides.our_macros)
    untested = _tested(sides.theirs.values()) - _tested(sides.ours.values())
    define = {}
    for macro in sides.our_macros:
        is_plain = macro.parameters is None and times[macro.name] == 1
        if is_plain and macro.name in untested and macro not in theirs:
            rule = Redefine(id="", reason="", define={macro.name: macro.body})
            if sides.take_if_closer(partial(_redefine, rule)):
                define[macro.name] = macro.body
    if define:
        yield Redefine(id="redefined", reason="The tree has its own definitions.", define=define)


def _redefine(rule: Redefine, _path: str, text: str) -> Iterable[TextChange]:
    return rewrites.redefine(text, [rule])


def _known_of_linux(linux: Sequence[Rule]) -> Macros:
    return Recipe(resolve=tuple(rule for rule in linux if isinstance(rule, Resolve))).macros


def _varies(name: str, linux: Sequence[Rule]) -> bool:
    """A tree may give up one block for an option or an architecture, and still want the next."""
    patterns = (name for rule in linux if isinstance(rule, Varying) for name in rule.names)
    return matches(name, (*patterns, *FROM_KBUILD))


def _possible_values(name: str, testing: Tree, sides: _Sides, of_linux: Macros) -> list[Macro]:
    """Say what a macro may have been taken for, the likeliest first. `testing` are its files."""
    if name in of_linux:
        return [of_linux[name]]
    values = [UNDEFINED, Macro(True, "1"), Macro(True, "0")]
    # A rule's value also replaces the name in the code.
    if name in sides.our_names:
        own = {Macro(True, m.body or "1") for m in sides.our_macros if m.name == name}
        values = [UNDEFINED, *(value for value in values if {value} == own)]
    elif name in sides.used_in_their_code:
        values.append(Macro(True, ""))

    def is_overridden(value: Macro) -> bool:
        """A header that sets it otherwise would change what it means in the other files."""
        setting = (p for p, text in sides.theirs.items() if p.endswith(".h") and name in text)
        return any(
            strip.plan(sides.theirs[path], {name: value}).overridden and testing.keys() - {path}
            for path in setting
        )

    return [value for value in values if not is_overridden(value)]


def _as_rule(known: Macros) -> Resolve:
    return Resolve(
        id="resolved",
        reason="The tree's copy has only the code for these settings, and tests none of them.",
        define={name: macro.body for name, macro in known.items() if macro.body is not None},
        undefine=tuple(name for name, macro in known.items() if not macro.defined),
        predefined=tuple(name for name, macro in known.items() if macro == Macro(defined=True)),
    )


def _resolved(text: str, known: Macros) -> str:
    text = strip.strip(text, known)
    return _edited(text, rewrites.spell_out(text, [_as_rule(known)]))


def _macros(sides: _Sides, linux: Sequence[Rule]) -> Macros:
    """Give each macro that the tree no longer tests the value that best reproduces its code."""
    testing: dict[str, dict[str, str]] = defaultdict(dict)
    for path, text in sides.theirs.items():
        for name in _tested([text]):
            testing[name][path] = text
    of_linux = _known_of_linux(linux)
    # What is true of every kernel build is safe to assume, even where the tree still tests it.
    gone = testing.keys() - (_tested(sides.ours.values()) - of_linux.keys())
    values = {
        name: _possible_values(name, testing[name], sides, of_linux)
        for name in sorted(gone)
        if not _varies(name, linux)
    }
    names = [name for name in values if values[name]]
    # They start out all set, as `#if A || B` goes only when both are known.
    known = {name: values[name][0] for name in names}

    mentioning = {name: {p for p, text in sides.theirs.items() if name in text} for name in names}

    @cache
    def distance_of(path: str, macros: frozenset[tuple[str, Macro]]) -> int:
        return distance(_resolved(sides.theirs[path], dict(macros)), sides.ours[path])

    def distance_with(name: str, value: Macro | None) -> int:
        macros = {other: macro for other, macro in known.items() if other != name}
        macros |= {name: value} if value else {}
        total = 0
        for path in mentioning[name]:
            relevant = (each for each in macros.items() if path in mentioning[each[0]])
            total += distance_of(path, frozenset(relevant))
        return total

    # One value can bring to light the conditionals inside its branch, so go round twice.
    for name in names * 2:
        known[name] = min(values[name], key=partial(distance_with, name))
    for name in names:
        if distance_with(name, None) <= distance_with(name, known[name]):
            del known[name]
    return known


def _resolve(sides: _Sides, linux: Sequence[Rule]) -> Iterator[Rule]:
    if known := _macros(sides, linux):
        sides.theirs = {path: _resolved(text, known) for path, text in sides.theirs.items()}
        yield _as_rule(known)


def _respelt(sides: _Sides) -> dict[tuple[str, str], list[str]]:
    """List the files in which the tree has one header in the place of another."""
    found = defaultdict(list)
    for path, text in sides.theirs.items():
        old, new = _headers(text), _headers(sides.ours[path])
        for a, b, c, d in linediff.hunks(old, new):
            pairs = zip(old[a:b], new[c:d], strict=True) if b - a == d - c else ()
            for was, now in pairs:
                if was not in new and now not in old and all(map(_HEADER.fullmatch, (was, now))):
                    found[was, now].append(path)
    return found


def _includes(sides: _Sides) -> Iterator[Rule]:
    respelt = _respelt(sides)
    still_used = {header for text in sides.ours.values() for header in _headers(text)}
    spellings = Counter(was for was, _ in respelt)
    headers: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for (was, now), paths in sorted(respelt.items()):
        is_general = len(paths) > 1 and was not in still_used and spellings[was] == 1
        headers[now, ("*",) if is_general else tuple(paths)].append(was)
    reason = "The tree spells these includes otherwise."
    rules = [
        Include(id=to, reason=reason, headers=tuple(old), to=to, paths=paths)
        for (to, paths), old in headers.items()
    ]
    if sides.take_if_closer(lambda path, text: rewrites.rewrite_includes(path, text, rules)):
        yield from rules


def _is_respelling(old: str, new: str) -> bool:
    """`HASH` may become `hash` or `lib_hash`. `strncpy` that becomes `memcpy` is a fix."""
    one, other = old.lower(), new.rpartition(" ")[2].lower()
    return bool(_NEW_NAME.fullmatch(new)) and (one in other or other in one)


def _renames(sides: _Sides) -> Iterator[Rule]:
    """One edited line may be a fix, so a name must have been replaced on several."""
    became: dict[str, list[str]] = defaultdict(list)
    for old, new in sides.edited_lines():
        was, now = lexer.words(old), lexer.words(new)
        hunks = () if old.lstrip().startswith("#") else linediff.hunks(was, now)
        # A type's name may become two words, as in `struct name`.
        pairs = {(" ".join(was[a:b]), " ".join(now[c:d])) for a, b, c, d in hunks}
        # A call that also gains an argument is more than renamed.
        for name, other in pairs if all(one and other for one, other in pairs) else ():
            became[name].append(other)
    their_names = {name for text in sides.theirs.values() for name in lexer.names(text)}
    names = {
        name: others[0]
        for name, others in sorted(became.items())
        if len(others) > 1 and len(set(others)) == 1 and _is_respelling(name, others[0])
        if name in their_names - sides.our_names and others[0] not in their_names
    }
    rule = Rename(id="renamed", reason="The tree has these names throughout.", names=names)
    if sides.take_if_closer(lambda _, text: rewrites.rename(text, [rule])):
        yield rule


def _openers(files: Tree) -> Counter[str]:
    comments = (comment for text in files.values() for comment in lexer.comments(text))
    return Counter(found[0] for comment in comments if (found := _OPENER.match(comment.text)))


def _comments(sides: _Sides, linux: Sequence[Rule]) -> Iterator[Rule]:
    """Find the kernel-doc openers that were demoted, and the fallthrough comments made code."""
    ours, theirs = _openers(sides.ours), _openers(sides.theirs)
    gone = {opener for opener in ("/**", "/*!") if theirs[opener] and not ours[opener]}
    openers = dict.fromkeys(sorted(gone), "/*")
    if "/**" in gone:
        # A row of stars starts alike, and stays as it is unless the tree changed that too.
        stars = "/***"
        openers[stars] = stars if any(each.startswith(stars) for each in ours) else "/* *"
    rule = Comment(id="comments", reason="These are not kernel-doc.", openers=openers)
    if sides.take_if_closer(lambda _, text: rewrites.rewrite_comments(text, [rule], [])):
        yield rule
    markers = [each for each in linux if isinstance(each, Fallthrough)]
    if sides.take_if_closer(lambda _, text: rewrites.rewrite_comments(text, [], markers)):
        yield from markers


def _licences(sides: _Sides) -> Iterator[Rule]:
    added: dict[str, list[str]] = defaultdict(list)
    for path, text in sides.ours.items():
        if (tag := _SPDX.match(text)) and "SPDX-License" not in sides.theirs[path]:
            added[tag[1]].append(path)
    is_everywhere = len(added) == 1 and all(map(_SPDX.match, sides.ours.values()))
    rules = []
    for spdx, paths in added.items():
        # A later file gets the line only if its notice names the same licences as these do.
        notices = [rewrites.notice_of(sides.theirs[path]) for path in paths]
        common = Counter(name for name in _LICENCES for notice in notices if name in notice)
        named = tuple(name for name, times in common.items() if 2 * times > len(notices))
        rules.append(
            Licence(
                id=spdx,
                reason="The tree adds an SPDX line to files whose notice has these words.",
                spdx=spdx,
                notice=named,
                paths=("*",) if is_everywhere and named else tuple(paths),
            )
        )
    # A rule that would stop an import of the very files that it came from is of no use.
    documents = {path: Document.of(path, text) for path, text in sides.theirs.items()}
    found = (f for p, each in documents.items() for f in rewrites.check_licence(p, each, rules))
    if any(finding.severity == "error" for finding in found):
        return
    if sides.take_if_closer(lambda path, text: rewrites.add_spdx(path, text, rules)):
        yield from rules


def infer(ours: Tree, theirs: Tree, linux: Sequence[Rule]) -> Sequence[Rule]:
    """Both sides are C files, by their paths in the tree. `linux` says what is true of a kernel."""
    sides = _Sides(ours, theirs)
    return [
        *_redefinitions(sides),
        *_resolve(sides, linux),
        *_includes(sides),
        *_renames(sides),
        *_comments(sides, linux),
        *_licences(sides),
    ]
