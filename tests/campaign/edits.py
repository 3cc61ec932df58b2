"""The edits that can be planted in a tree. Each compiles, and carries a number of its own."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import combinations

from tests.campaign import flow
from tests.campaign.reading import definitions

FIRST_MARK = 7_700_000
MAKEFILE = "lib/zstd/Makefile"
# How often each kind is drawn. Most of a kernel's own changes are to functions.
WEIGHTS = {
    ("function", "insert"): 8,
    ("function", "read"): 22,
    ("function", "exit"): 5,
    ("function", "pair"): 10,
    ("function", "swap"): 5,
    ("function", "change"): 20,
    ("function", "delete"): 15,
    ("function", "comment"): 3,
    ("macro", "insert"): 3,
    ("macro", "change"): 6,
    ("macro", "delete"): 1,
    ("type", "insert"): 4,
    ("type", "change"): 4,
    ("type", "delete"): 1,
    ("wrapper", "insert"): 3,
    ("wrapper", "change"): 2,
    ("wrapper", "delete"): 1,
    ("wrapper", "comment"): 2,
    ("export", "change"): 1,
    ("Makefile", "insert"): 2,
    ("Makefile", "change"): 1,
    ("Makefile", "delete"): 1,
}
ADDED = ("insert", "read", "exit")
"""The actions that add one statement."""
# This builtin stands for a lock: it is a call that needs no header.
ENTER, LEAVE = (f'\n    __builtin_prefetch("{word} @");' for word in ("enter", "leave"))
_ACTION = re.compile(r"if \(|\*? ?\w+ (?:\(|\[|->|\.|[-+|&]?=|\+\+|--)")
_LABEL = re.compile(r"case |default |\w+ :")
_BEFORE_NUMBER = ("+", "-", "*", "<", ">", "<=", ">=", "==", "!=", "<<", ">>", "=", "[")


@dataclass(frozen=True)
class Edit:
    place: str
    action: str
    path: str
    name: str
    """The definition. For the Makefile, the line that is edited."""
    index: int
    """Of the definition's statement that is edited, or after which something is inserted."""
    start: int
    end: int
    text: str
    """What replaces the span. Until the edit is drawn, `@` stands for its mark."""
    mark: str = ""
    more: tuple[tuple[str, int, int, str], ...] = ()
    """Other spans that it replaces, each as path, start, end and text."""
    variable: str = ""
    """What an added statement reads."""


def _numbers(statement):
    """Each plain number that is an operand, and so is not pasted or quoted by a macro."""
    words = statement.words
    for at, word in enumerate(words[1:], 1):
        is_value = words[0] == "#" and at > 2 and set(words[3:at]) <= {"("}
        if word.isdigit() and (is_value or words[at - 1] in _BEFORE_NUMBER):
            yield "change", *statement.spans[at], f"({word} + 0 * @)"


def _takes_a_statement(code, index):
    """Say whether a statement can be added after this one, and would be reached."""
    words = code[index]
    if words[0] == "#" or index + 1 == len(code) or code[index + 1][0] == "else":
        return False
    if words[-2:] == (")", "{"):
        return words[0] != "switch"
    jumps = re.match(r"return|break|goto|continue|\w*(?i:fall)", " ".join(words))
    return words[-1] == ";" and not jumps


def _blocks(code):
    """Group the places for a new statement by the block, and the `#if` branch, that they are in."""
    blocks, open_now = defaultdict(list), [None]
    for index, words in enumerate(code):
        keyword = words[1] if words[0] == "#" else ""
        if words[-1] == "}" or keyword.startswith(("el", "endif")):
            open_now.pop()
        if words[-1] == "{" or keyword.startswith(("if", "el")):
            open_now.append(index)
        if _takes_a_statement(code, index):
            blocks[tuple(open_now)].append(index)
    return blocks.values()


def _relying(definition):
    """Make the edits that rely on the rest of a function: reads, exits and pairs."""
    code, path, name = definition.code, definition.path, definition.name
    if sum(words[-2:] == (")", "{") and name in words for words in code) > 1:
        return  # Each branch of an `#if` defines it.
    ends = [statement.end for statement in definition.statements]
    result = code[0][code[0].index(name) - 1]
    leaves = {"void": "return;", "size_t": "return 0;", "int": "return 0;"}.get(result)

    def added(action, index, text, **more):
        return Edit("function", action, path, name, index, ends[index], ends[index], text, **more)

    for index, variables in enumerate(flow.in_scope(definition)):
        if _takes_a_statement(code, index):
            for each in variables:
                yield added("read", index, f"\n    (void)@, (void){each};", variable=each)
            if leaves:
                yield added("exit", index, f"\n    if (!@) {leaves}")
    for block in _blocks(code):
        for first, last in combinations(block, 2):
            yield added("pair", first, ENTER, more=((path, ends[last], ends[last], LEAVE),))


def _swapped(text, path, statement, one, other):
    """Exchange two runs of a statement's words."""
    a, b = ((statement.spans[s.start][0], statement.spans[s.stop - 1][1]) for s in (one, other))
    return (path, *a, text[slice(*b)]), (path, *b, text[slice(*a)])


def _swaps(definition, tree, every):
    """Swap two parameters of one type, and each call to match. A call that is missed compiles."""
    name, head = definition.name, definition.statements[0]
    users = [each for each in every.values() if name in each.words]
    calls = [(user, *call) for user in users for call in flow.calls(user, name)]
    mentions = sum(words.count(name) for user in users for words in user.code)
    is_plain = all(user.kind == "function" for user in users) and mentions == len(calls) + 1
    if not calls or not is_plain or len({call[1].start for call in calls}) < len(calls):
        return
    spans = flow.arguments(head.words, head.words.index(name))
    types = [
        [word for word in each[:-1] if word != "const"] for each in flow.parameters(definition)
    ]
    if any(len(given) != len(spans) for _, _, given in calls):
        return
    for i, j in combinations(range(len(spans)), 2):
        if types[i] == types[j]:
            more = _swapped(tree[definition.path], definition.path, head, spans[i], spans[j])
            for user, statement, given in calls:
                more += _swapped(tree[user.path], user.path, statement, given[i], given[j])
            at, text = head.spans[spans[-1].stop][0], " /* Planted @. */"
            yield Edit("function", "swap", definition.path, name, 0, at, at, text, more=more)


def _in_function(definition, index):
    statement = definition.statements[index]
    words, code = statement.words, definition.code
    line = " ".join(words)
    following = code[index + 1][0] if index + 1 < len(code) else None
    if words[0] == "#" or following is None:
        return
    if _takes_a_statement(code, index):
        yield "insert", statement.end, statement.end, "\n    (void)@;"
        yield "comment", statement.end, statement.end, "\n    /* Planted @. */"
    if index == 0 or code.count(words) > 1:
        return
    yield from _numbers(statement)
    if words[:2] == ("if", "("):
        yield "change", *statement.spans[1], "(@ && "
    if words[0] == "return" and len(words) > 2:
        yield "change", *statement.spans[0], "return (void)@,"
    if words[-1] == ")" or words[-2:] == (")", ";"):
        yield "comment", *statement.spans[-2], " /* Planted @. */)"
    stands_alone = following != "else" and not _LABEL.match(line)
    if words[-1] == ";" and _ACTION.match(line) and stands_alone:
        yield "delete", statement.start, statement.end, ""


def _in_type(definition, index, unused):
    statement = definition.statements[index]
    words = statement.words
    if words[0] == "#" or definition.code.count(words) > 1:
        return
    yield from _numbers(statement)
    if words[-1] == ";" and 0 < index < len(definition.statements) - 1:
        # An assertion may stand among members, and moves none of them.
        yield "insert", statement.end, statement.end, '\n    _Static_assert(@, "");'
        yield "change", *statement.spans[-1], " __attribute__((aligned(1 + 0 * @)));"
        if words[-2].isidentifier() and unused(words[-2]):
            yield "delete", statement.start, statement.end, ""


def _in_macro(definition, index, unused, text):
    statement = definition.statements[index]
    # The version is read by its spelling.
    if "VERSION" in definition.name or definition.code.count(statement.words) > 1:
        return
    yield from _numbers(statement)
    if text[statement.end] == "\n":
        yield "insert", statement.end, statement.end, "\n#define PLANTED_@ @"
        if unused(definition.name):
            yield "delete", statement.start, statement.end, ""


def _in_exports(definition):
    for index, statement in enumerate(definition.statements):
        if statement.words[0].startswith("EXPORT_SYMBOL"):
            export = "".join(statement.words)
            text = f"#if @ && defined(CONFIG_SMP)\n{export}\n#endif"
            span = statement.start, statement.end
            yield Edit("export", "change", definition.path, statement.words[2], index, *span, text)


def _in_makefile(text):
    objects = re.findall(r"\w+/\w+\.o", text)
    for match in re.finditer(r"(?m)^.+$", text):
        line, end = match[0], match.end()
        options = []
        if line.startswith("obj-"):
            for name in objects:
                options.append(("insert", end, end, f"\nCFLAGS_{name} += -DPLANTED=@"))
                options.append(("insert", end, end, f"\nPLANTED_@ := {name}"))
            options.append(("change", end, end, " $(PLANTED_@)"))
        elif line.endswith(":= \\"):
            options.append(("change", end - 1, end, "$(PLANTED_@) \\"))
            options.append(("insert", match.start(), match.start(), "# Planted @.\n"))
        elif re.match(r"# (?!SPDX)\w", line):
            options.append(("delete", match.start(), end + 1, ""))
        yield from (Edit("Makefile", action, MAKEFILE, line, 0, *rest) for action, *rest in options)


def possible(tree, clean):
    """Every edit, by kind and then by definition. `clean` is the import of the unedited tree."""
    uses = [Counter(re.findall(r"\w+", "\n".join(side.values()))) for side in (tree, clean)]

    def unused(name):
        return all(count[name] <= 1 for count in uses)

    edits = list(_in_makefile(tree[MAKEFILE]))
    every = definitions(tree)
    for (path, name), definition in every.items():
        place = definition.kind
        if path.endswith("_module.c") and place == "function":
            place = "wrapper"
        if place == "other":
            edits += _in_exports(definition)
            continue
        if place == "function":
            edits += [*_relying(definition), *_swaps(definition, tree, every)]
        for index in range(len(definition.statements)):
            if place == "type":
                found = _in_type(definition, index, unused)
            elif place == "macro":
                found = _in_macro(definition, index, unused, tree[path])
            else:
                found = _in_function(definition, index)
            edits += [Edit(place, action, path, name, index, *rest) for action, *rest in found]
    by_kind = defaultdict(lambda: defaultdict(list))
    for edit in edits:
        by_kind[edit.place, edit.action][edit.path, edit.name].append(edit)
    return by_kind


def draw(by_kind, random, count, family):
    """Edits that cannot meet: no two are in definitions that `family` gives a name in common."""
    chosen, taken = [], set()
    kinds = [kind for kind in WEIGHTS if kind in by_kind]
    while len(chosen) < count:
        (kind,) = random.choices(kinds, [WEIGHTS[kind] for kind in kinds])
        places = list(by_kind[kind].values())
        # A long function has more places, but must not crowd out the short ones.
        (edits,) = random.choices(places, [len(edits) ** 0.5 for edits in places])
        edit = random.choice(edits)
        if not taken & family(edit):
            taken |= family(edit)
            mark = str(FIRST_MARK + len(chosen))
            more = tuple((*span, text.replace("@", mark)) for *span, text in edit.more)
            chosen.append(replace(edit, text=edit.text.replace("@", mark), mark=mark, more=more))
    return chosen


def planted(tree, edits):
    files = dict(tree)
    spans = [span for e in edits for span in ((e.path, e.start, e.end, e.text), *e.more)]
    for path, start, end, text in sorted(spans, reverse=True):
        files[path] = files[path][:start] + text + files[path][end:]
    return files
