"""Find the command, run it, and turn every failure into one message and an exit code.

A command's module has a docstring, `EXAMPLE`, `configure(parser)` and `run(args, console)`. It may
have `failure_code(usual)`, to choose its exit code when it fails. It is imported only when asked
for, which keeps start-up short.
"""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from types import FrameType, ModuleType
from typing import NoReturn

from freeze_tool import __version__
from freeze_tool.cli.console import Console
from freeze_tool.git.command import REPOSITORY_VARIABLES
from freeze_tool.support import cache, pruning, tools
from freeze_tool.support.errors import FreezeError, Refusal

COMMANDS = {
    "import": "write a library's update for a kernel tree as one patch",
    "generate": "write the kernel's form of a release, with no kernel at hand",
    "strip": "simplify the conditionals of one C file",
    "cleanup": "write the safe kmap cleanups as a patch",
    "check": "say whether upstream still imports cleanly and works",
    "verify": "build, and boot, a tree with a patch",
    "bench": "compare a tree's library before and after a patch",
    "audit": "name a tree's base release and each change made on top",
    "pick": "backport upstream commits, each as one patch",
    "review": "explain a patch, and find what in it was not generated",
    "bisect": "find the upstream commit behind a kernel regression",
    "init": "write the recipe for a library that a tree holds a copy of",
    "cache": "show what the cache holds, or empty it",
    "rules": "print where the shipped rules are, or copy them",
    "doctor": "list the outside tools and how to install the missing ones",
    "completion": "print a completion script for bash, zsh or fish",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise FreezeError(message, f"See `{self.prog} --help`.")


def _module_name(command: str) -> str:
    return f"freeze_tool.cli.{'import_' if command == 'import' else command}"


def _module(command: str) -> ModuleType:
    return import_module(_module_name(command))


def command_parser(command: str) -> Parser:
    module = _module(command)
    example = "\n".join(f"  {line}" for line in module.EXAMPLE.strip().split("\n"))
    parser = Parser(
        prog=f"freeze {command}",
        description=module.__doc__,
        epilog=f"example:\n{example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    module.configure(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    return parser


def _top_parser() -> Parser:
    listing = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
    parser = Parser(
        prog="freeze",
        description="Carry upstream zstd, or another library, into the Linux kernel.",
        epilog=f"commands:\n{listing}\n\nexit codes: 0 done, 1 a finding, 2 could not run",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"freeze {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those below")
    return parser


def _interrupt(_signal: int, _frame: FrameType | None) -> None:
    raise KeyboardInterrupt


def _set_up_process() -> None:
    gc.set_threshold(100_000)  # a run makes many small objects and hardly any cycles
    # Python would otherwise spend a tenth of a second on freeing them one by one as it exits.
    atexit.register(gc.freeze)
    # A thread that writes files or starts compilers would wait 5 ms for the GIL at each call.
    sys.setswitchinterval(0.001)
    for name in REPOSITORY_VARIABLES:
        os.environ.pop(name, None)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    tools.end_programs_on_signals()


def _run(words: Sequence[str], console: Console) -> int:
    # argparse prints --help and --version by itself, and would hide a write that fails.
    try:
        with redirect_stdout(io.StringIO()) as printed:
            command = _top_parser().parse_args(words[:1]).command
            args = command_parser(command).parse_args(words[1:])
    except SystemExit:
        console.raw(printed.getvalue())
        return 0
    console.quiet = args.quiet
    cache_size = pruning.limit()
    try:
        return int(_module(command).run(args, console))
    finally:
        if not isinstance(sys.exception(), KeyboardInterrupt):
            pruning.after_run(cache_size)


def _as_failure(error: Exception) -> FreezeError:
    if isinstance(error, FreezeError):
        return error
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        others = f"in {cache.root()} and in {os.environ.get('TMPDIR', '/tmp')}"
        hint = f"Check the permissions and the free space there, {others}."
        return FreezeError(f"{place}{error.strerror or error}", hint)
    if os.environ.get("FREEZE_DEBUG"):
        raise error
    hint = "This is a bug in freeze. Run it again with FREEZE_DEBUG=1 and report the output."
    return FreezeError(f"internal error: {error!r}", hint)


def _fail(console: Console, error: FreezeError) -> int:
    findings = error.findings if isinstance(error, Refusal) else ()
    console.findings(findings)
    console.note(f"freeze: error: {error.message}" + (f"\n  {error.hint}" if error.hint else ""))
    data = {
        "ok": False,
        "error": {"message": error.message, "hint": error.hint},
        "findings": [finding.as_json() for finding in findings],
    }
    try:
        console.result("", data)
    except FreezeError as unwritable:
        # Standard output is now thrown away, so this happens only once.
        return _fail(console, unwritable)
    # The module is not imported again here, as importing it may be what failed.
    own_code = getattr(sys.modules.get(_module_name(console.command)), "failure_code", None)
    return int(own_code(error.exit_code)) if own_code else error.exit_code


def main(argv: Sequence[str] | None = None) -> int:
    _set_up_process()
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["--json"]:
        words[:2] = words[:2][::-1]
    own = words[: words.index("--")] if "--" in words else words
    console = Console(words[0] if words else "", as_json="--json" in own)
    try:
        try:
            return _run(words, console)
        except BrokenPipeError:
            raise
        except Exception as error:
            return _fail(console, _as_failure(error))
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        console.note("freeze: interrupted")
        return 128 + signal.SIGINT
