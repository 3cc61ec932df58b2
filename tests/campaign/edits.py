"""The edits that can be planted in a tree. Each compiles, and carries a number of its own."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from tests.campaign.reading import definitions

FIRST_MARK = 7_700_000
MAKEFILE = "lib/zstd/Makefile"
# How often each kind is drawn. Most of a kernel's own changes are to functions.
WEIGHTS = {
    ("function", "insert"): 30,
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


def _numbers(statement):
    """Each plain number that is an operand, and so is not pasted or quoted by a macro."""
    words = statement.words
    for at, word in enumerate(words[1:], 1):
        is_value = words[0] == "#" and at > 2 and set(words[3:at]) <= {"("}
        if word.isdigit() and (is_value or words[at - 1] in _BEFORE_NUMBER):
            yield "change", *statement.spans[at], f"({word} + 0 * @)"


def _in_function(definition, index):
    statement = definition.statements[index]
    words, code = statement.words, definition.code
    line = " ".join(words)
    following = code[index + 1][0] if index + 1 < len(code) else None
    if words[0] == "#" or following is None:
        return
    opens_block = words[-2:] == (")", "{") and words[0] != "switch"
    falls_on = words[-1] == ";" and not re.match(r"return|break|goto|continue|\w*(?i:fall)", line)
    if (opens_block or falls_on) and following != "else":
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
    for (path, name), definition in definitions(tree).items():
        place = definition.kind
        if path.endswith("_module.c") and place == "function":
            place = "wrapper"
        if place == "other":
            edits += _in_exports(definition)
            continue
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
            chosen.append(replace(edit, text=edit.text.replace("@", mark), mark=mark))
    return chosen


def planted(tree, edits):
    files = dict(tree)
    for edit in sorted(edits, key=lambda edit: -edit.start):
        text = files[edit.path]
        files[edit.path] = text[: edit.start] + edit.text + text[edit.end :]
    return files
