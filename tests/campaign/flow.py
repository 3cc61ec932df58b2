"""What the campaign knows of variables, exits and calls. It imports nothing of freeze."""

import re
from collections import Counter

_DECLARATION = re.compile(r"(?!return|else|goto|case|typedef)(?:\w+ (?:\* )*)+(\w+) [=;]")
_SAYS_NOTHING = re.compile(r"[A-Za-z_]\w*|[()*]")
_ASSIGNS = re.compile(r"(?:[-+*/|&^]?=|\+\+|--)")


def arguments(words, at):
    """Give the range of words of each argument, for the name at `at`."""
    found, depth, start = [], 0, at + 2
    for index in range(at + 1, len(words)):
        depth += (words[index] in ("(", "[")) - (words[index] in (")", "]"))
        if not depth or (depth == 1 and words[index] == ","):
            found.append(range(start, index))
            start = index + 1
        if not depth:
            break
    return found


def parameters(definition, name=None):
    """List the words of each of a function's parameters."""
    head = definition.code[0]
    spans = arguments(head, head.index(name or definition.name))
    return [head[span.start : span.stop] for span in spans]


def in_scope(definition):
    """For each statement of a function, list the variables that are known after it."""
    names = [each[-1] for each in parameters(definition) if len(each) > 1]
    scopes, conditionals = [[name for name in names if name.isidentifier()]], 0
    for words in definition.code:
        if words[0] == "#":
            conditionals += words[1].startswith("if") - (words[1] == "endif")
        elif (match := _DECLARATION.match(" ".join(words))) and not conditionals:
            scopes[-1].append(match[1])
        if words[-1] == "{":
            scopes.append([])
        elif words[-1] == "}" and len(scopes) > 1:
            scopes.pop()
        yield [name for scope in scopes for name in scope]


def assignments(code, variable):
    """Count how a variable is set. Names and casts are left out, since they change no value."""
    found = Counter()
    for words in code:
        for at, word in enumerate(words[:-1]):
            is_own = word == variable and words[at - 1] not in (".", "->") and words[:at] != ("*",)
            if is_own and _ASSIGNS.fullmatch(words[at + 1]):
                value = words[at + 1 : at + 2] if words[at + 1] != "=" else words[at + 1 :]
                found[tuple(each for each in value if not _SAYS_NOTHING.fullmatch(each))] += 1
    return found


def exiting_macros(definitions):
    """Name the macros that return, by themselves or through another."""
    macros = [each for each in definitions.values() if each.kind == "macro"]
    names = {"return", "goto"}
    while more := {macro.name for macro in macros if macro.words & names} - names:
        names |= more
    return names


def calls(definition, name):
    """Give each statement that calls a function, with the range of words of each argument."""
    for statement in definition.statements[definition.name == name :]:
        words = statement.words
        for at in range(len(words) - 1):
            if words[at : at + 2] == (name, "("):
                yield statement, arguments(words, at)


def values(definitions, name):
    """Count the lists of arguments with which a function is called."""
    return Counter(
        tuple(statement.words[span.start : span.stop] for span in spans)
        for definition in definitions.values()
        if name in definition.words
        for statement, spans in calls(definition, name)
    )
