"""Find the highmem helpers that a tree has, and ask Coccinelle to write calls to them.

The semantic patches run on one small file for each function. That way a function that spatch
cannot parse or finish costs only itself, and its answer can be cached whatever happens to the rest
of its file.
"""

import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from freeze_tool.cleanup.nodes import CType, Unreadable
from freeze_tool.cleanup.parser import Function, conditions_at, functions
from freeze_tool.csource import coccinelle, lexer
from freeze_tool.csource.tokens import closing
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.support import cache, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped

HIGHMEM = "include/linux/highmem.h"
_HEADERS = (HIGHMEM, "include/linux/pagemap.h")
# A helper that takes anything else is not the one that is known here.
SIGNATURES = {
    "memzero_page": ("page", "size_t", "size_t"),
    "memset_page": ("page", "size_t", "int", "size_t"),
    "memcpy_to_page": ("page", "size_t", "buffer", "size_t"),
    "memcpy_from_page": ("buffer", "page", "size_t", "size_t"),
    "memcpy_page": ("page", "size_t", "page", "size_t", "size_t"),
    "memcpy_to_folio": ("folio", "size_t", "buffer", "size_t"),
    "memcpy_from_folio": ("buffer", "folio", "size_t", "size_t"),
}


@dataclass(frozen=True)
class Helper:
    name: str
    header: str
    flush: str
    """What it calls to flush its first argument after the write, or ""."""
    takes_any_pointer: bool


def _role(of: CType) -> str:
    name = of.target.name if of.target else of.name
    return "buffer" if of.target and name in ("char", "void") else name


def _helper(function: Function, header: str) -> Helper | None:
    try:
        body = function.parse()
    except Unreadable:
        return None
    if tuple(_role(v.type) for v in body.declared) != SIGNATURES[function.name]:
        return None
    # One that sleeps could not stand in for an atomic mapping.
    if any(node.callee in ("kmap", "might_sleep", "cond_resched") for node in body.nodes()):
        return None
    flush = ""
    for statement in body.children:
        call, inner = statement.call, list(statement.walk())
        # A flush counts only if it runs on every path, and after the last write.
        if any(s.kind in ("jump", "goto") for s in inner):
            break
        if any(node.callee in ("memcpy", "memset") for node in statement.nodes()):
            flush = ""
        elif call and call.callee.startswith("flush_dcache_") and call.arguments:
            flush = call.callee if call.arguments[0].variable is body.declared[0] else flush
    takes_void = any(v.type.target and v.type.target.name == "void" for v in body.declared)
    return Helper(function.name, header, flush, takes_void)


def find_helpers(tree: KernelTree) -> dict[str, Helper]:
    """The helpers that every configuration of the tree has."""
    found: dict[str, Helper] = {}
    for header in _HEADERS:
        text = tree.read(header) or ""
        for function in functions(text):
            wanted = function.name in SIGNATURES and not conditions_at(text, function.start)
            if wanted and (helper := _helper(function, header)):
                found.setdefault(helper.name, helper)
    return found


# Running the semantic patches.

PAGE_SCRIPT = "kmap_page.cocci"
FOLIO_SCRIPT = "kmap_folio.cocci"
OPERATIONS = frozenset({"memcpy", "memset", *SIGNATURES})
# The scripts delete this call, so it is still there if they never reached the function.
_CANARY = "freeze_unparsed"
_LARGEST_BATCH = 24
_SECONDS = 60
TIMED_OUT = "spatch timed out on this function"


@dataclass(frozen=True)
class SpatchOutput:
    calls: Sequence[Sequence[str]] = ()
    """The tokens of each copy, fill and helper call in the rewritten function, in order."""
    problem: str = ""


def calls_in(words: Sequence[str]) -> list[tuple[int, Sequence[str]]]:
    """Each call of an operation or a helper, and the index of its first token."""
    found = []
    for start, word in enumerate(words[:-1]):
        if word in OPERATIONS and words[start + 1] == "(":
            length = closing(words[start + 1 :]) or len(words)
            found.append((start, words[start : start + length + 2]))
    return found


def _alone(function: Function) -> str:
    """The function as a file of its own, with the canary as its first statement."""
    head = function.source[slice(*function.parameters)] if function.parameters else "void"
    body = function.source[function.start + 1 : function.end]
    return lexer.logical(f"void f({head})\n{{ {_CANARY}();{body}\n").replace("\r", "")


def _seconds() -> int:
    chosen = os.environ.get("FREEZE_SPATCH_TIMEOUT", str(_SECONDS))
    if not re.fullmatch(r"[1-9][0-9]{0,5}", chosen):
        raise FreezeError(
            f"FREEZE_SPATCH_TIMEOUT is {chosen!r}", "Set it to a number of seconds, or unset it."
        )
    return int(chosen)


def identity() -> str:
    """Give a key that changes when another spatch is installed, or its time limit is changed."""
    program = tools.require("spatch")
    found = os.stat(program)
    return repr((program, found.st_size, found.st_mtime_ns, _seconds()))


class Spatch:
    """Runs spatch in the background, and caches its answers by content."""

    def __init__(self, pool: ThreadPoolExecutor, flags: Sequence[str]) -> None:
        self._identity = repr((identity(), *flags))
        self._pool = pool
        self._flags = flags
        self._seconds = _seconds()
        self._answers: dict[tuple[str, Function], SpatchOutput] = {}
        self._pending: dict[tuple[str, Function], tuple[Future[list[SpatchOutput]], int]] = {}

    def start(self, script: str, functions: Sequence[Function]) -> None:
        rules = shipped("cocci", script).read_bytes()
        work = []
        for function in functions:
            text = _alone(function)
            key = cache.digest(self._identity, rules, text)
            if (known := cache.load("spatch", key)) is not None:
                self._answers[script, function] = known
            else:
                work.append((function, (key, text)))
        # spatch is slow to start, so each run gets several functions.
        size = max(4, min(_LARGEST_BATCH, math.ceil(len(work) / tools.cores())))
        for first in range(0, len(work), size):
            batch = work[first : first + size]
            future = self._pool.submit(self._run, script, [job for _, job in batch])
            for index, (function, _) in enumerate(batch):
                self._pending[script, function] = future, index

    def answer(self, script: str, function: Function) -> SpatchOutput:
        if (script, function) in self._pending:
            future, index = self._pending[script, function]
            return future.result()[index]
        return self._answers.get((script, function), SpatchOutput())

    def _run(self, script: str, jobs: Sequence[tuple[str, str]]) -> list[SpatchOutput]:
        sources = {f"in/f{index}.c": text for index, (_, text) in enumerate(jobs)}
        arguments = ["-D", "rewrite", *self._flags, "--dir", "in", "--timeout", str(self._seconds)]
        rules = shipped("cocci", script).read_text()
        result, outputs = coccinelle.transform(rules, sources, arguments, self._seconds * 2)
        if (result.status and not result.timed_out) or "Sys_error" in result.err:
            reason = result.err.strip() or f"exit {result.status}"
            raise coccinelle.failure(f"cocci/{script}", reason)
        timed_out = result.timed_out or "timeout" in (result.out + result.err).lower()
        answers = []
        for job, name, output in zip(jobs, sources, outputs, strict=True):
            if timed_out and len(jobs) > 1 and (result.timed_out or _CANARY in output):
                # Another function of the batch may have used up the time.
                answers += self._run(script, [job])
            elif result.timed_out or (timed_out and _CANARY in output):
                answers.append(SpatchOutput(problem=TIMED_OUT))
            elif re.search(rf"(?s)EXN:.* in {name}", result.err) and _CANARY in output:
                answers.append(
                    SpatchOutput(problem="spatch could not parse or transform this function")
                )
            elif _CANARY in output or not output:
                answers.append(SpatchOutput(problem="spatch could not parse this function"))
            else:
                calls = [call for _, call in calls_in(lexer.words(output))]
                answers.append(SpatchOutput(calls))
                cache.store("spatch", job[0], answers[-1])
        return answers
