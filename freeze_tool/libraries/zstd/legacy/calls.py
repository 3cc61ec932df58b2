"""Rewrite the calls whose arguments change, by cocci/legacy/calls.cocci.

spatch cannot parse every macro, and skips a function that it cannot parse. So it is given each
call alone, with the arguments reduced to their form, and its answer is laid over the real call.

    the call    ZSTD_initCStream(ws->params, 0, mem + 8, size)
    its form    ZSTD_initCStream(a0, 0, a2(), a3);              `a2()` has no address
    the answer  zstd_init_cstream(&a0, 0, a2(), a3);
    the result  zstd_init_cstream(&ws->params, 0, mem + 8, size)
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from freeze_tool.csource import coccinelle, groups, lexer
from freeze_tool.csource.tokens import MEMBER_OF, code_tokens
from freeze_tool.libraries.zstd.legacy.api import Caller
from freeze_tool.support import cache, tools
from freeze_tool.support.files import shipped

SCRIPT = "cocci/legacy/calls.cocci"
_PACKED = re.compile(r"\b__packed|__attribute__\s*\(\([^;{]*\bpacked\b|#\s*pragma\s+pack\b")
_ZERO = re.compile(r"0[uUlL]*|NULL")
# A rule is known to match this, so it shows whether the script ran.
_CANARY = "ZSTD_getParams(a0, a1, 0);"
_SECONDS = 120


@dataclass(frozen=True)
class Call:
    index: int
    """Of the function's name among the file's tokens."""
    form: str
    """The statement that spatch sees."""


def _rules() -> str:
    return shipped(SCRIPT).read_text()


def functions() -> frozenset[str]:
    return frozenset(re.findall(r"(?m)^-.*?\b(ZSTD_\w+)\(", _rules()))


def _is_object(source: Caller, start: int, end: int, unsure: Collection[str], packed: bool) -> bool:
    """Whether the tokens are a name, then only members and subscripts."""
    if source.tokens[start].kind != "name" or source.word(start) in unsure:
        return False
    at = start + 1
    while at < end:
        if source.word(at) == "[":
            at = (source.closer(at) or end) + 1
        # A member of a packed structure may be misaligned, so its address is not taken.
        elif source.word(at) in MEMBER_OF and (not packed or source.word(at + 1) == "cParams"):
            at += 2
        else:
            return False
    return at == end


def _is_discarded(source: Caller, index: int, end: int) -> bool:
    """Whether nothing but a test for an error looks at a call's value."""
    before, after = source.word(index - 1), source.words(end + 1, end + 4)
    if source.words(index - 2, index) == ["ZSTD_isError", "("]:
        return after[0] == ")"
    cast = source.words(index - 3, index) == ["(", "void", ")"]
    statement = cast or before in (";", "{", "}", "else")
    if before == ")" and (opener := source.opener(index - 1)):
        statement |= source.word(opener - 1) in ("if", "for", "while")
    # Not the `else` of an #else, the middle of a `for`, or what may end a statement expression.
    block = source.opener(index) or 0
    valued = "(" in source.words(block - 1, block + 1)
    return statement and after[0] == ";" and not source.follows_directive_edge(index) and not valued


def _qualified_variables(tokens: Sequence[str]) -> Iterator[str]:
    """Find the variables that are `register` or `volatile`, and are not pointers."""
    runs = [list(run) for _, run in groupby(tokens, str.isidentifier)]
    for words, punctuation in pairwise(runs):
        is_qualified = not {"register", "volatile"}.isdisjoint(words)
        if is_qualified and len(words) > 2 and punctuation[0] in (";", "=", ",", ")"):
            yield words[-1]


def _unaddressable(source: Caller, index: int) -> set[str]:
    """Names at this place that `&` may not suit: a macro's parameters, and some variables."""
    found = {"__VA_ARGS__"}
    macro = source.macro(index)
    if macro and macro.parameters:
        found.update(lexer.words(macro.parameters))
    if source.names & {"register", "volatile"} and (item := source.item(index)):
        found.update(_qualified_variables(item.tokens))
    return found


def find_calls(source: Caller, related: Sequence[Caller]) -> Iterator[Call]:
    """`related` are the files that could define a macro or a structure used here."""
    macros = {macro.name for other in related for macro in groups.definitions(other.text)}
    packed = any(_PACKED.search(lexer.mask(other.text)) for other in related)
    for index, token in source.find(functions()):
        is_call = source.word(index + 1) == "(" and source.word(index - 1) not in MEMBER_OF
        if not is_call or not (separators := source.separators(index + 1)):
            continue
        unsure = macros | _unaddressable(source, index)
        forms = []
        for number, (before, end) in enumerate(pairwise(separators)):
            start = before + 1
            star = "*" if source.word(start) == "*" else ""
            if end == start + 1 and _ZERO.fullmatch(source.word(start)):
                forms.append("0")
            elif _is_object(source, start + len(star), end, unsure, packed):
                forms.append(f"{star}a{number}")
            else:
                forms.append(f"a{number}()")
        form = f"{token.text}({', '.join(forms)});"
        # Its successor returns another value, so the rule matches only behind a `(void)`.
        if token.text == "ZSTD_resetDStream" and _is_discarded(source, index, separators[-1]):
            form = f"(void){form}"
        yield Call(index, form)


def _spatch(forms: Sequence[str]) -> list[str]:
    text = "".join(f"void f{number}(void)\n{{\n\t{form}\n}}\n" for number, form in enumerate(forms))
    result, (output,) = coccinelle.transform(_rules(), {"calls.c": text}, ["calls.c"], _SECONDS)
    bodies = [" ".join(body.split()) for body in re.findall(r"\{([^{}]*)\}", output)]
    if result.status or len(bodies) != len(forms) or "ZSTD_" in bodies[forms.index(_CANARY)]:
        reason = "it timed out" if result.timed_out else result.err.strip()
        raise coccinelle.failure(SCRIPT, reason or "it rewrote nothing")
    return bodies


def answers(forms: Collection[str]) -> dict[str, str]:
    """The new form of each call that a rule rewrites."""
    tools.require("spatch")
    asked = sorted({*forms, _CANARY})
    bodies = cache.remember("spatch", cache.digest(_rules(), *asked), lambda: _spatch(asked))
    pairs = zip(asked, bodies, strict=True)
    return {form: new for form, new in pairs if "ZSTD_" not in new}


def _arguments(source: Caller, opener: int) -> list[str]:
    """Each argument with the space and comments around it."""
    marks = [source.tokens[at] for at in source.separators(opener) or ()]
    return [source.text[before.end : after.start] for before, after in pairwise(marks)]


def _adapted(argument: str, old: str, new: str) -> str:
    """An argument of the form `old`, made into the form `new`."""
    at = code_tokens(argument)[0].start
    if old.startswith("*") and not new.startswith("*"):
        return argument[:at] + argument[at + 1 :]
    if new.startswith("&"):
        return f"{argument[:at]}&{argument[at:]}"
    return argument


def _form_arguments(form: str) -> list[str]:
    inside = re.split(r"\w\(", form, maxsplit=1)[1].removesuffix(");")
    return [part.strip() for part in inside.split(",")]


def rewrite(source: Caller, index: int, form: str, answer: str) -> str:
    """The file's text with one call changed as spatch changed its form."""
    old, new = _form_arguments(form), _form_arguments(answer)
    given, arguments = _arguments(source, index + 1), []
    for position, wanted in enumerate(new):
        if number := re.search(r"a(\d+)", wanted):
            arguments.append(_adapted(given[int(number[1])], old[int(number[1])], wanted))
        else:
            arguments.append(given[position] if old[position] == wanted else f" {wanted}")
    name, opener = source.tokens[index], source.tokens[index + 1]
    end = source.tokens[source.closer(index + 1) or index].start
    head = answer[: answer.index("(")] + source.text[name.end : opener.end]
    return source.text[: name.start] + head + ",".join(arguments) + source.text[end:]


def rewrite_all(path: str, text: str, forms: Sequence[str], known: Mapping[str, str]) -> str:
    """`forms` are those of the calls that still have an old name, in order."""
    # From the last, so that a call among another's arguments is done before it.
    for form in reversed(forms):
        source = Caller(path, text)
        index = max(index for index, _ in source.find(functions()))
        text = rewrite(source, index, form, known[form])
    return text
