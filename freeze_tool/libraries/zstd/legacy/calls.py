"""Calls whose arguments change, rewritten by cocci/legacy/calls.cocci.

spatch cannot parse every macro, and skips a function that it cannot parse. So it is given each
call alone, with the arguments reduced to their form, and its answer is laid over the real call.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from freeze_tool.csource import groups, lexer
from freeze_tool.libraries.zstd.legacy.source import MEMBER_OF, Source
from freeze_tool.support import cache, files, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.resources import shipped
from freeze_tool.support.text import decode, encode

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


def _is_object(source: Source, start: int, end: int, unsure: Collection[str], packed: bool) -> bool:
    """Whether the tokens are a name, then only members and subscripts."""
    if source.tokens[start].kind != "name" or source.word(start) in unsure:
        return False
    at = start + 1
    while at < end:
        if source.word(at) == "[":
            at = (source.closer(at) or end) + 1
        elif source.word(at) in MEMBER_OF and (not packed or source.word(at + 1) == "cParams"):
            at += 2
        else:
            return False
    return at == end


def _is_discarded(source: Source, index: int, end: int) -> bool:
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
    return statement and after[0] == ";" and not source.is_cut_off(index) and not valued


def find_calls(source: Source, around: Sequence[Source]) -> Iterator[Call]:
    """`around` are the files that could define a macro or a structure used here."""
    macros = {macro.name for other in around for macro in groups.definitions(other.text)}
    packed = any(_PACKED.search(lexer.mask(other.text)) for other in around)
    for index, token in source.find(functions()):
        is_call = source.word(index + 1) == "(" and source.word(index - 1) not in MEMBER_OF
        if not is_call or not (separators := source.separators(index + 1)):
            continue
        macro = source.macro(index)
        unsure = {*macros, "__VA_ARGS__", *lexer.words(macro.parameters or "" if macro else "")}
        if source.names & {"register", "volatile"} and (item := source.item(index)):
            unsure |= set(re.findall(r"(?:register|volatile) (?:\w+ )+?(\w+) [;=,)]", item.code))
        forms = []
        for number, (before, end) in enumerate(pairwise(separators)):
            start = before + 1
            if end == start + 1 and _ZERO.fullmatch(source.word(start)):
                forms.append("0")
            elif _is_object(source, start + (source.word(start) == "*"), end, unsure, packed):
                forms.append(f"{'*' * (source.word(start) == '*')}a{number}")
            else:
                forms.append(f"a{number}()")
        unused = token.text == "ZSTD_resetDStream" and _is_discarded(source, index, separators[-1])
        yield Call(index, f"{'(void)' * unused}{token.text}({', '.join(forms)});")


def _spatch(forms: Sequence[str]) -> list[str]:
    text = "".join(f"void f{number}(void)\n{{\n\t{form}\n}}\n" for number, form in enumerate(forms))
    with files.scratch() as folder:
        files.write_tree(folder, {"calls.c": text, "calls.cocci": _rules()})
        argv = ["spatch", "--sp-file", "calls.cocci", "calls.c", "--in-place", "--no-includes"]
        argv += ["--no-show-diff", "--very-quiet", "--temp-files", "."]
        # HOME, because spatch takes more options from a .cocciconfig there.
        result = tools.run(argv, cwd=folder, env={"HOME": str(folder)}, timeout=_SECONDS)
        output = decode((folder / "calls.c").read_bytes())
    bodies = [" ".join(body.split()) for body in re.findall(r"\{([^{}]*)\}", output)]
    if result.status or len(bodies) != len(forms) or "ZSTD_" in bodies[forms.index(_CANARY)]:
        reason = " ".join(result.err.split())[-300:] or "it rewrote nothing"
        raise FreezeError(
            f"spatch failed on {SCRIPT}: {'it timed out' if result.timed_out else reason}",
            "Check that `spatch --version` is 1.1.1 or later, and that TMPDIR has room.",
        )
    return bodies


def answers(forms: Collection[str]) -> dict[str, str]:
    """The new form of each call that a rule rewrites."""
    tools.require("spatch")
    asked = sorted({*forms, _CANARY})
    key = cache.digest(cache.code_digest("libraries"), _rules(), *asked)
    if (known := cache.load("spatch", key)) is None:
        known = encode(json.dumps(_spatch(asked)))
        cache.store("spatch", key, known)
    pairs = zip(asked, json.loads(known), strict=True)
    return {form: new for form, new in pairs if "ZSTD_" not in new}


def _arguments(source: Source, opener: int) -> list[str]:
    """Each argument with the space and comments around it."""
    marks = [source.tokens[at] for at in source.separators(opener) or ()]
    return [source.text[before.end : after.start] for before, after in pairwise(marks)]


def _adapted(argument: str, old: str, new: str) -> str:
    """An argument of the form `old`, made into the form `new`."""
    at = next(t.start for t in lexer.lex(argument) if t.kind not in ("space", "comment"))
    if old.startswith("*") and not new.startswith("*"):
        return argument[:at] + argument[at + 1 :]
    return argument[:at] + "&" * new.startswith("&") + argument[at:]


def rewrite(source: Source, index: int, form: str, answer: str) -> str:
    """The file's text with one call changed as spatch changed its form."""
    old, new = (
        [part.strip() for part in re.split(r"\w\(", text, maxsplit=1)[1][:-2].split(",")]
        for text in (form, answer)
    )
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
    for form in reversed(forms):
        source = Source(path, text)
        index = max(index for index, _ in source.find(functions()))
        text = rewrite(source, index, form, known[form])
    return text
